//! Reads the objects of whole inputs, on all cores.

use rayon::prelude::*;
use sartor::engine::{Json, Object, Problem};
use sartor::manifest::text::{self, Document};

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
    let pieces: Vec<_> = inputs
        .iter()
        .flat_map(|input| text::split(&input.text).into_iter().map(move |piece| (input, piece)))
        .collect();
    let read = pieces.par_iter().map(|(input, piece)| {
        piece
            .parse()
            .map(|document| pick(&document))
            .map_err(|note| Problem::new(&input.name, note.line, note.message))
    });
    read.collect()
}
