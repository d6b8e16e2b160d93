//! Answers lookups from the documents that are at hand.

use std::collections::BTreeMap;
use std::sync::Arc;

use sartor_manifest::text::Document;

use crate::objects::item_kind;
use crate::{Json, Kind, Lookup, Object, Objects, Query, Request, Subject};

/// Objects from files, for each kind of which those say anything.
pub struct Gathered {
    known: BTreeMap<Kind, Objects>,
    others: Option<Arc<dyn Lookup>>,
}

/// What one document adds: the kind that it is a list of, and its objects that may be looked up.
pub type Picked = (Option<String>, Vec<(Subject, Json)>);

impl Gathered {
    /// None yet. The kinds that stay unknown are asked of `others`.
    pub fn before(others: Option<Arc<dyn Lookup>>) -> Self {
        Self { known: BTreeMap::new(), others }
    }

    /// The part of a document that is about `kinds`.
    pub fn pick(kinds: &[Kind], document: &Document, objects: &[Object], request: &Request) -> Picked {
        let all = objects.iter().map(|object| (Subject::of(&object.value, request), object.value.clone()));
        let wanted =
            all.filter(|(subject, _)| kinds.iter().any(|kind| kind.includes(subject.group(), &subject.kind)));
        (item_kind(document.list().unwrap_or(document.value())).map(String::from), wanted.collect())
    }

    /// Adds that, in place of any namesakes.
    pub fn add(&mut self, kinds: &[Kind], (listed, found): Picked) {
        for kind in kinds {
            if listed.as_ref() == Some(&kind.name) {
                self.known.entry(kind.clone()).or_default();
            }
            for (subject, object) in
                found.iter().filter(|(subject, _)| kind.includes(subject.group(), &subject.kind))
            {
                self.known.entry(kind.clone()).or_default().insert_as(subject.clone(), object.clone());
            }
        }
    }
}

impl Lookup for Gathered {
    fn find(&self, query: &Query) -> Result<Vec<Json>, String> {
        let kind = &query.kind.name;
        match (self.known.get(query.kind), &self.others) {
            (Some(all), _) => Ok(all.find(query)),
            (None, Some(others)) => others.find(query),
            (None, None) => Err(format!(
                "it must look up {kind} objects, and none is given; pass them with --context or in the input, or an empty {kind}List if there are none"
            )),
        }
    }
}
