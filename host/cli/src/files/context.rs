//! Answers modules' lookups from the `--context` files and the input.

use std::collections::BTreeMap;

use sartor::manifest::selector::first_unmet;
use sartor::manifest::text::Document;
use sartor::{Json, Kind, Lookup, Query, Request, Subject};

use super::{Job, objects};
use crate::report::{Report, Severity};

/// Objects by name and namespace, for each kind of which anything is known.
pub struct Context(BTreeMap<Kind, BTreeMap<(String, String), (Subject, Json)>>);

impl Context {
    /// Gathers the objects of `kinds`. One in the input replaces its namesake in the context.
    pub fn gather(job: &Job, kinds: &[Kind], report: &mut Report) -> Self {
        let request = Request { namespace: &job.namespace, ..Request::default() };
        let pick = |document: &Document| {
            let all = objects::of(document)
                .into_iter()
                .map(|object| (Subject::of(&object.value, &request), object.value));
            let wanted = all.filter(|(subject, _)| {
                kinds.iter().any(|kind| kind.includes(subject.group(), &subject.kind))
            });
            (objects::item_kind(document.value()).map(String::from), wanted.collect::<Vec<_>>())
        };
        let given = objects::map_documents(&job.context, pick).into_iter();
        let given =
            given.filter_map(|read| read.map_err(|problem| report.add(Severity::Error, problem)).ok());
        // The input's faults are reported when it is evaluated.
        let input = objects::map_documents(if kinds.is_empty() { &[] } else { &job.inputs }, pick)
            .into_iter()
            .flatten();

        let mut known = BTreeMap::<Kind, BTreeMap<_, _>>::new();
        for (listed, found) in given.chain(input) {
            for kind in kinds {
                let own = found.iter().filter(|(subject, _)| kind.includes(subject.group(), &subject.kind));
                let keyed: Vec<_> = own
                    .map(|entry| ((entry.0.name.clone(), entry.0.namespace.clone()), entry.clone()))
                    .collect();
                if !keyed.is_empty() || listed.as_ref() == Some(&kind.name) {
                    known.entry(kind.clone()).or_default().extend(keyed);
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
        let from_name =
            all.range((query.name.unwrap_or_default().to_owned(), String::new())..).map(|(_, entry)| entry);
        let named = from_name.take_while(|(subject, _)| query.name.is_none_or(|name| subject.name == name));
        let mut found: Vec<_> = named
            .filter(|(subject, _)| query.namespace.is_empty() || subject.namespace == query.namespace)
            .filter(|(subject, _)| first_unmet(query.labels, &subject.labels).is_none())
            .collect();
        found.sort_by_key(|(subject, _)| &subject.namespace);
        Ok(found.into_iter().take(query.limit).map(|(_, object)| object.clone()).collect())
    }
}
