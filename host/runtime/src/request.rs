//! The circumstances of an evaluation.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Json, Lookup};

/// Why an object is being evaluated.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// It is in a file or a pipe.
    #[default]
    Render,
    /// It is being created in a cluster.
    Create,
    /// It is replacing a stored object.
    Update,
    /// It is being deleted.
    Delete,
    /// It is on its way to a client.
    Read,
    /// It is stored, and a controller is bringing it in line.
    Reconcile,
}

impl Stage {
    /// Those of an AdmissionReview.
    pub const ADMISSION: [Self; 3] = [Self::Create, Self::Update, Self::Delete];
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Where a set of policies will run.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The stages of the requests that it will get.
    pub stages: Vec<Stage>,
    /// The namespace of foreign policies that name none.
    pub default_namespace: String,
    /// In a cluster, the namespace that sartor runs in. Setting it brings the defaults that keep a cluster safe.
    pub own_namespace: Option<String>,
}

impl Scope {
    /// For manifests that no API server has seen.
    pub fn files() -> Self {
        Self { stages: vec![Stage::Render], default_namespace: "default".into(), own_namespace: None }
    }

    /// For a cluster in which sartor runs in `own_namespace`.
    pub fn cluster(stages: &[Stage], own_namespace: String) -> Self {
        Self { stages: stages.into(), own_namespace: Some(own_namespace), ..Self::files() }
    }
}

/// Who made an API request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct User {
    /// The user's name.
    pub name: String,
    /// The user's groups.
    pub groups: Vec<String>,
}

impl User {
    /// The user that the API server describes in a `userInfo`.
    pub fn of(info: &Json) -> Self {
        let text = |value: &Json| value.str_or_empty().to_owned();
        Self { name: text(&info["username"]), groups: info["groups"].items().iter().map(text).collect() }
    }
}

/// All that a policy may know beside the object. The default is a manifest in a file.
#[derive(Clone, Default)]
pub struct Request<'a> {
    /// Why the object is being evaluated.
    pub stage: Stage,
    /// The stored object, on an update. At `create`, the one that a manifest is applied to again, for the guard.
    pub old_object: Option<&'a Json>,
    /// The namespace of an object that names none.
    pub namespace: &'a str,
    /// The subresource that is written; empty for the object itself.
    pub subresource: &'a str,
    /// Who asks.
    pub user: Option<&'a User>,
    /// The client's User-Agent up to its first slash, in lower case.
    pub client: &'a str,
    /// Where modules look up other objects. Without it, every lookup is an error.
    pub lookup: Option<&'a Arc<dyn Lookup>>,
    /// A shorter time for each call than the runtime's limit. Running over it is always a [`crate::Failure`],
    /// whatever the policy's `onError`, so that the caller can try again with more patience. A policy that
    /// ran over fails at once, until a call without a budget has been quick again.
    pub time_budget: Option<Duration>,
}
