//! What the controller has to say about an object.

use std::fmt;

use sartor::Json;
use sartor::manifest::diff::{self, fields};

/// What the controller did to an object, or why it did not.
pub enum Finding {
    /// It changed the object or, in a dry run, would have.
    Change {
        /// As it was stored.
        before: Json,
        /// As the policies want it.
        after: Json,
        /// Their names.
        policies: String,
    },
    /// A policy wants another value for this field, which this manager owns through server-side apply.
    Owned(String, String),
    /// A policy wants to edit this pod template.
    NeedsRollout(String),
    /// These fields keep being set back.
    Contested(String),
    /// A policy refuses the object.
    Denied(String),
    /// A policy's warning.
    Warning(String),
    /// A policy failed, or the API server refused the change.
    Failed(String),
}

impl Finding {
    /// The same for two findings that need not both be told.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Change { before, after, .. } => {
                sartor::engine::stored::digest(diff::patch(before, after).unwrap_or_default().as_bytes())
            }
            other => other.to_string(),
        }
    }

    /// What the log calls it, and the reason of its Event if it gets one.
    pub(crate) fn names(&self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Change { .. } => ("changed", None),
            Self::Owned(..) => ("owned", Some("FieldOwned")),
            Self::NeedsRollout(_) => ("needs-rollout", None),
            Self::Contested(_) => ("contested", Some("ChangeContested")),
            Self::Denied(_) => ("denied", Some("PolicyDenied")),
            Self::Warning(_) => ("warning", None),
            Self::Failed(_) => ("failed", None),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Change { before, after, policies } => {
                write!(f, "policy {policies} sets {}", fields(before, after))
            }
            Self::Owned(field, manager) => write!(
                f,
                "{field} is left as it is, since {manager} owns it through server-side apply; change that manifest, or apply it through sartor's webhook"
            ),
            Self::NeedsRollout(field) => write!(
                f,
                "{field} is left as it is, since editing it starts a rollout; pass --allow-rollouts"
            ),
            Self::Contested(fields) => write!(
                f,
                "something keeps undoing the change to {fields}, so sartor has stopped making it; exclude the object, or stop the other writer"
            ),
            Self::Denied(text) | Self::Warning(text) | Self::Failed(text) => f.write_str(text),
        }
    }
}
