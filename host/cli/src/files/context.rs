//! Answers modules' lookups from the `--context` files and the input.

use std::collections::BTreeMap;

use sartor::manifest::text::Document;
use sartor::{Json, Kind, Lookup, Objects, Query, Request, Subject};

use super::{Job, objects};
use crate::report::Report;

/// The objects of each kind of which anything is known.
pub struct Context(BTreeMap<Kind, Objects>);

impl Context {
    /// Gathers the objects of `kinds`. One in the input replaces its namesake in the context.
    pub fn gather(job: &Job, kinds: &[Kind], report: &mut Report) -> Self {
        let request = Request { namespace: &job.namespace, ..Request::default() };
        let pick = |document: &Document, all: Vec<objects::Object>| {
            let all = all.into_iter().map(|object| (Subject::of(&object.value, &request), object.value));
            let wanted = all.filter(|(subject, _)| {
                kinds.iter().any(|kind| kind.includes(subject.group(), &subject.kind))
            });
            (objects::item_kind(document.value()).map(String::from), wanted.collect::<Vec<_>>())
        };
        let given = objects::map_checked(&job.context, report, pick).into_iter();
        // The input's faults are reported when it is evaluated.
        let input = objects::map_documents(if kinds.is_empty() { &[] } else { &job.inputs }, |document| {
            pick(document, objects::of(document))
        })
        .into_iter()
        .flatten();

        let mut known = BTreeMap::<Kind, Objects>::new();
        for (listed, found) in given.chain(input) {
            for kind in kinds {
                if listed.as_ref() == Some(&kind.name) {
                    known.entry(kind.clone()).or_default();
                }
                for (subject, object) in
                    found.iter().filter(|(subject, _)| kind.includes(subject.group(), &subject.kind))
                {
                    known.entry(kind.clone()).or_default().insert_as(subject.clone(), object.clone());
                }
            }
        }
        Self(known)
    }
}

impl Lookup for Context {
    fn find(&self, query: &Query) -> Result<Vec<Json>, String> {
        let kind = &query.kind.name;
        let all = self.0.get(query.kind).ok_or_else(|| {
            format!("it must look up {kind} objects, and none is given; pass them with --context, or an empty {kind}List if there are none")
        })?;
        Ok(all.find(query))
    }
}
