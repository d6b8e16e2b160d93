//! What `evaluate` has beside the object, and how it stops.

use std::cell::RefCell;

use sartor_manifest::selector::Requirement;
use sartor_manifest::workload::CONTAINER_LISTS;

use crate::{Json, Stage, User, lookup};

/// An end to evaluation other than an edit.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// The object is refused.
    Deny {
        /// The offending field, as a JSON Pointer.
        field: String,
        /// The offending value, and the remedy.
        message: String,
        /// The HTTP status for a cluster's client.
        code: u16,
    },
    /// The client that reads the object must not see it.
    Hide,
    /// The object has nothing that the policy is about; the text says what is missing.
    NotApplicable(String),
    /// The policy cannot be applied.
    Error(String),
}

impl Stop {
    /// Refuses the object as forbidden (403).
    pub fn deny(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self::Deny { field: field.into(), message: message.into(), code: 403 }
    }
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Error(message)
    }
}

/// An object's circumstances.
pub struct Context {
    /// Why it is being evaluated.
    pub stage: Stage,
    /// The stored object, on an update.
    pub old_object: Option<Json>,
    /// Its namespace, even if it names none itself; empty if it has none.
    pub namespace: String,
    /// The subresource that is written; empty for the object itself.
    pub subresource: String,
    /// Who made the API request, if there is one.
    pub user: Option<User>,
    /// The client's User-Agent up to its first slash, in lower case.
    pub client: String,
    /// The JSON Pointers of the object's pod specs.
    pub pod_specs: Vec<String>,
    pub(crate) warnings: RefCell<Vec<String>>,
    /// What lookups find in a native test.
    pub(crate) others: Vec<Json>,
}

impl Context {
    /// Tells the user something, in a short line.
    pub fn warn(&self, warning: impl Into<String>) {
        let (warning, mut warnings) = (warning.into(), self.warnings.borrow_mut());
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// The warnings so far.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.borrow().clone()
    }

    /// Calls `edit` with each of the object's pod specs and its JSON Pointer.
    pub fn each_pod_spec(
        &self,
        object: &mut Json,
        mut edit: impl FnMut(&mut Json, &str) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.pod_specs
            .iter()
            .try_for_each(|path| object.pointer_mut(path).map_or(Ok(()), |spec| edit(spec, path)))
    }

    /// Calls `edit` with each container: init, ordinary and ephemeral.
    pub fn each_container(
        &self,
        object: &mut Json,
        mut edit: impl FnMut(&mut Json) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.each_pod_spec(object, |spec, _| containers_mut(spec, &CONTAINER_LISTS).try_for_each(&mut edit))
    }

    /// Another object, of a kind in the rule's `lookups`. `namespace` is empty for a cluster-scoped kind.
    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Result<Option<Json>, Stop> {
        Ok(lookup::get(self, kind, namespace, name)?)
    }

    /// The first `limit` objects of such a kind whose labels fit. An empty `namespace` searches all.
    pub fn find(
        &self,
        kind: &str,
        namespace: &str,
        labels: &[Requirement],
        limit: u32,
    ) -> Result<Vec<Json>, Stop> {
        Ok(lookup::find(self, kind, namespace, labels, limit)?)
    }
}

/// The containers in the named lists of a pod spec.
pub fn containers_mut<'a>(spec: &'a mut Json, lists: &'a [&str]) -> impl Iterator<Item = &'a mut Json> {
    let lists =
        spec.members_mut().iter_mut().filter(|list| lists.contains(&list.key()) && list.value.is_array());
    lists.flat_map(|list| list.value.items_mut()).filter(|container| container.is_object())
}
