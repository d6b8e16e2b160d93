//! Renders one stream of manifests that is in memory, and stops at the first thing that is wrong.

use std::sync::Arc;

use sartor_manifest::text::{self, Document, Note};

use crate::{
    Error, Failure, Gathered, Json, Lookup, Object, Outcome, PolicySet, Request, Subject, Verdict, read_text,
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
        let pieces = text::split(stream);
        let documents = pieces.iter().map(manifests).collect::<Result<Vec<_>, _>>()?;
        if documents.iter().all(|(document, _)| document.value().is_null()) {
            return Err(Error::Input("it holds no manifest".into()));
        }
        let (kinds, mut known) = (self.lookups(), Gathered::before(request.lookup.cloned()));
        for (document, objects) in documents.iter().filter(|_| !kinds.is_empty()) {
            known.add(&kinds, Gathered::pick(&kinds, document, objects, request));
        }
        let lookup: Arc<dyn Lookup> = Arc::new(known);
        let request = Request { lookup: Some(&lookup), ..request.clone() };

        let (mut texts, mut warnings) = (Vec::new(), Vec::new());
        for (document, objects) in &documents {
            let mut changed = None;
            for object in objects {
                let (mut outcome, subject) =
                    (evaluate(&object.value, &request)?, || Subject::of(&object.value, &request));
                if let Verdict::Deny(policy, denial) = outcome.verdict {
                    let (policy, object) = (policy.name.clone(), subject().to_string());
                    return Err(Error::Denied { policy, object, denial });
                }
                let said = outcome.warnings.iter().map(ToString::to_string).chain(object.mistaken_kind());
                warnings.extend(
                    said.map(|warning| format!("{}: {warning}", subject()).replace(char::is_control, " ")),
                );
                object.restore_bookkeeping(&mut outcome.object);
                if outcome.is_changed() {
                    object
                        .replace_in(changed.get_or_insert_with(|| document.value().clone()), outcome.object);
                }
            }
            texts.push(changed.map(|value| document.rewrite(&value)));
        }
        let text = text::join(stream, pieces.iter().zip(texts.iter().map(Option::as_deref))).concat();
        Ok(Rendered { text, warnings })
    }
}

/// What the command line only warns of is refused here, since it would pass a proxy unseen by any policy.
fn manifests<'a>(piece: &text::Piece<'a>) -> Result<(Document<'a>, Vec<Object>), Error> {
    let document = piece.parse().map_err(|note| bad(note.line, note.message))?;
    let objects = Object::all_in(&document);
    if let Some(repeat) = document.warnings().first() {
        return Err(bad(repeat.line, &repeat.message));
    }
    match objects.iter().find(|object| !object.is_manifest()) {
        Some(other) => Err(bad(other.line, "this is no manifest, which is a map with apiVersion and kind")),
        None => Ok((document, objects)),
    }
}
