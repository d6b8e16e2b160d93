//! Renders one stream of manifests that is in memory, and stops at the first thing that is wrong.

use std::sync::Arc;

use sartor_manifest::text::{self, Document, Note, Piece};

use crate::{
    Denial, Error, Failure, Gathered, Json, Lookup, Object, Outcome, PolicySet, Request, Subject, Verdict,
    read_text,
};

/// Manifests with policies applied.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rendered {
    /// What `sartor render` would print: the input in its own format and in UTF-8, with only the policies' edits.
    pub text: String,
    /// For the user, a line each.
    pub warnings: Vec<String>,
}

fn bad(line: usize, message: impl Into<String>) -> Error {
    Error::Input(Note { line, message: message.into() }.to_string())
}

impl PolicySet {
    /// Gives each object in `bytes` to `evaluate`, which must evaluate it with this set.
    pub fn render<'a>(
        &'a self,
        bytes: &[u8],
        request: &Request,
        evaluate: impl Fn(&Json, &Request) -> Result<Outcome<'a>, Failure>,
    ) -> Result<Rendered, Error> {
        let (stream, encoding) = read_text(bytes.into()).map_err(|error| Error::Input(error.to_string()))?;
        let stream =
            if encoding == encoding_rs::UTF_8 { &stream } else { stream.trim_start_matches('\u{feff}') };
        let (pieces, kinds) = (text::split(stream), self.lookups());
        let mut known = Gathered::before(request.lookup.cloned());
        if !kinds.is_empty() {
            let pick =
                |document: &Document, all: &[Object]| Ok(Gathered::pick(&kinds, document, all, request));
            map_manifests(&pieces, pick)?.into_iter().for_each(|(_, picked)| known.add(&kinds, picked));
        }
        let lookup: Arc<dyn Lookup> = Arc::new(known);
        let request = Request { lookup: Some(&lookup), ..request.clone() };

        let rewritten = map_manifests(&pieces, |document, objects| {
            let (mut changed, mut warnings) = (None, Vec::new());
            for object in objects {
                let subject = || one_line(Subject::of(&object.value, &request));
                let mut outcome = evaluate(&object.value, &request)
                    .map_err(|failure| Failure { message: one_line(&failure.message), ..failure })?;
                if let Verdict::Deny(policy, Denial { field, message, code }) = outcome.verdict {
                    let denial = Denial { field: one_line(field), message: one_line(message), code };
                    return Err(Error::Denied { policy: policy.name.clone(), object: subject(), denial });
                }
                let said = outcome.warnings.iter().map(one_line).chain(object.mistaken_kind());
                warnings.extend(said.map(|warning| format!("{}: {warning}", subject())));
                object.restore_bookkeeping(&mut outcome.object);
                if outcome.is_changed() {
                    object
                        .replace_in(changed.get_or_insert_with(|| document.value().clone()), outcome.object);
                }
            }
            Ok((changed.map(|value| document.rewrite(&value)), warnings))
        })?;
        if rewritten.is_empty() {
            return Err(Error::Input("it holds no manifest".into()));
        }
        let texts = rewritten.iter().map(|(piece, (text, _))| (piece, text.as_deref()));
        let text = text::join(stream, texts).concat();
        Ok(Rendered {
            text,
            warnings: rewritten.into_iter().flat_map(|(_, (_, warnings))| warnings).collect(),
        })
    }
}

/// What `each` makes of the documents that are not empty, one at a time. A large List goes item by item.
fn map_manifests<'a, T>(
    pieces: &[Piece<'a>],
    each: impl Fn(&Document, &[Object]) -> Result<T, Error>,
) -> Result<Vec<(Piece<'a>, T)>, Error> {
    let mut results = Vec::new();
    for whole in pieces {
        let (mut parts, start) =
            (whole.items().unwrap_or_else(|| vec![whole.clone()]).into_iter(), results.len());
        while let Some(part) = parts.next() {
            match part.parse() {
                Ok(empty) if empty.value().is_null() => {}
                Ok(document) => results.push((part, each(&document, &manifests(&document)?)?)),
                Err(note) if part.text.len() == whole.text.len() => return Err(bad(note.line, note.message)),
                // Its items cannot be read apart.
                Err(_) => {
                    results.truncate(start);
                    parts = vec![whole.clone()].into_iter();
                }
            }
        }
    }
    Ok(results)
}

/// What the command line only warns of is refused here, since it would pass a proxy unseen by any policy.
fn manifests(document: &Document) -> Result<Vec<Object>, Error> {
    let objects = Object::all_in(document);
    if let Some(repeat) = document.warnings().first() {
        return Err(bad(repeat.line, &repeat.message));
    }
    let fault = |object: &Object| {
        let no_kind =
            (!object.is_manifest()).then_some("this is no manifest, which is a map with apiVersion and kind");
        no_kind.or(object.hidden_items()).map(|why| bad(object.line, why))
    };
    objects.iter().find_map(fault).map_or(Ok(objects), Err)
}

/// Names and modules' words go into the host's logs.
fn one_line(text: impl ToString) -> String {
    text.to_string().replace(char::is_control, " ")
}
