//! Answers modules' lookups from the `--context` files and the input.

use sartor::engine::{Gathered, Kind, Object, Request};
use sartor::manifest::text::Document;

use super::{Job, objects};
use crate::report::Report;

/// The objects of `kinds`. One in the input replaces its namesake in the context.
pub fn gather(job: &Job, kinds: &[Kind], report: &mut Report) -> Gathered {
    let request = Request { namespace: &job.namespace, ..Request::default() };
    let pick = |document: &Document, all: Vec<Object>| Gathered::pick(kinds, document, &all, &request);
    let given = objects::map_checked(&job.context, report, pick);
    // The input's faults are reported when it is evaluated.
    let inputs = if kinds.is_empty() { &[][..] } else { &job.inputs };
    let input = objects::map_documents(inputs, |document| pick(document, Object::all_in(document)));
    let mut known = Gathered::before(None);
    given.into_iter().chain(input.into_iter().flatten()).for_each(|picked| known.add(kinds, picked));
    known
}
