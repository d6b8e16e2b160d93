//! Reads the objects of whole inputs, on all cores.

use rayon::prelude::*;
use sartor::engine::{Json, Object, Problem};
use sartor::manifest::text::{self, Document, Note, Piece};

use super::input::Input;
use crate::report::{Report, Severity};

/// Every object in `inputs`.
pub fn all(inputs: &[Input], report: &mut Report) -> Vec<Json> {
    map_checked(inputs, report, |_, objects| objects)
        .into_iter()
        .flatten()
        .map(|object| object.value)
        .collect()
}

/// What `pick` makes of each document and its objects. Bad documents and slips in kinds are reported.
pub fn map_checked<T: Send>(
    inputs: &[Input],
    report: &mut Report,
    pick: impl Fn(&Document, Vec<Object>) -> T + Sync,
) -> Vec<T> {
    let slip = |object: &Object| {
        let no_kind = (!object.is_manifest()).then(|| "this has no `kind`, so it is left out".into());
        no_kind.or_else(|| object.mistaken_kind()).map(|why| (object.line, why))
    };
    let read = |document: &Document| {
        let objects = Object::all_in(document);
        (objects.iter().filter_map(slip).collect::<Vec<_>>(), pick(document, objects))
    };
    let mut picked = Vec::new();
    for input in inputs {
        for document in map_documents(std::slice::from_ref(input), read) {
            match document {
                Ok((slips, found)) => {
                    for (line, why) in slips {
                        report.add(Severity::Warning, Problem::new(&input.name, line, why));
                    }
                    picked.push(found);
                }
                Err(problem) => report.add(Severity::Error, problem),
            }
        }
    }
    picked
}

/// What `pick` makes of each document of `inputs`, in order.
pub fn map_documents<T: Send>(
    inputs: &[Input],
    pick: impl Fn(&Document) -> T + Sync,
) -> Vec<Result<T, Problem>> {
    let of_input = |input: &Input| {
        let problem = |note: Note| Problem::new(&input.name, note.line, note.message);
        let results =
            map_pieces(text::split(&input.text), |_, read| read.map(|own| pick(&own)).map_err(problem));
        results.into_iter().map(|(_, result)| result).collect::<Vec<_>>()
    };
    inputs.par_iter().flat_map_iter(of_input).collect()
}

/// What `each` makes of each piece as it reads, in order. A large List gives way to its items if all of those read.
pub fn map_pieces<'a, T: Send>(
    pieces: Vec<Piece<'a>>,
    each: impl Fn(&Piece<'a>, Result<Document<'a>, Note>) -> T + Sync,
) -> Vec<(Piece<'a>, T)> {
    let of_item = |item: Piece<'a>| item.parse().ok().map(|own| each(&item, Ok(own))).map(|own| (item, own));
    let of_piece = |piece: Piece<'a>| {
        let by_item: Option<Vec<_>> =
            piece.items().and_then(|items| items.into_par_iter().map(of_item).collect());
        let whole = by_item.is_none().then(|| each(&piece, piece.parse())).map(|own| (piece, own));
        by_item.into_iter().flatten().chain(whole)
    };
    pieces.into_par_iter().flat_map_iter(of_piece).collect()
}
