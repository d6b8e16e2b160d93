//! Where modules find other objects.

use std::collections::BTreeMap;

use sartor_manifest::selector::{Requirement, first_unmet};

use crate::{Json, Kind, Request, Subject};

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
