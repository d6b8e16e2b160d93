//! Where modules find other objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use sartor_manifest::selector::{Requirement, first_unmet};

use sartor_manifest::text::Document;

use crate::objects::item_kind;
use crate::{Json, Kind, Object, Request, Subject};

/// A read-only source of objects.
pub trait Lookup: Send + Sync {
    /// The objects that fit, ordered by namespace and name. An error means "not known", never "none".
    fn find(&self, query: &Query) -> Result<Vec<Json>, String>;
}

/// Which objects a module asks for.
#[derive(Debug)]
pub struct Query<'a> {
    /// Their kind.
    pub kind: &'a Kind,
    /// Their namespace; empty for any.
    pub namespace: &'a str,
    /// Their name, if it matters.
    pub name: Option<&'a str>,
    /// Conditions on their labels.
    pub labels: &'a [Requirement],
    /// How many are wanted at most.
    pub limit: usize,
}

/// Objects of one kind, in memory, for a [`Lookup`] to answer from.
#[derive(Default)]
pub struct Objects(BTreeMap<(String, String), (Subject, Json)>);

impl Objects {
    /// Adds `object` in place of any with its name and namespace.
    pub fn insert(&mut self, object: Json) {
        self.insert_as(Subject::of(&object, &Request::default()), object);
    }

    /// As [`Objects::insert`], for an object whose namespace may be implied.
    pub fn insert_as(&mut self, subject: Subject, object: Json) {
        self.0.insert((subject.name.clone(), subject.namespace.clone()), (subject, object));
    }

    /// Removes the object with the name and namespace of this one.
    pub fn remove(&mut self, object: &Json) {
        let subject = Subject::of(object, &Request::default());
        self.0.remove(&(subject.name, subject.namespace));
    }

    /// All of them, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Json> {
        self.0.values().map(|(_, object)| object)
    }

    /// Those that fit `query`, whatever its kind.
    pub fn find(&self, query: &Query) -> Vec<Json> {
        let from_name = self
            .0
            .range((query.name.unwrap_or_default().to_owned(), String::new())..)
            .map(|(_, entry)| entry);
        let mut found: Vec<_> = from_name
            .take_while(|(subject, _)| query.name.is_none_or(|name| subject.name == name))
            .filter(|(subject, _)| query.namespace.is_empty() || subject.namespace == query.namespace)
            .filter(|(subject, _)| first_unmet(query.labels, &subject.labels).is_none())
            .collect();
        found.sort_by_key(|(subject, _)| &subject.namespace);
        found.into_iter().take(query.limit).map(|(_, object)| object.clone()).collect()
    }
}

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
