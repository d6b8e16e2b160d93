//! Where modules find other objects.

use sartor_manifest::selector::Requirement;

use crate::{Json, Kind};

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
