//! Tells the entries that the API server gave a Pod from those that its author chose.

use sartor_sdk::manifest::toleration::{NOT_READY, injected_tail, is_timed};
use sartor_sdk::{Json, Stage};

use crate::settings::ServerDefaults;

/// With `"true"`, marks a Pod's entries as its own even if they look injected.
const KEEP_ANNOTATION: &str = "sartor.dev/keep-tolerations";

pub struct Injected {
    defaults: ServerDefaults,
    /// The object's metadata, if the API server may have given it entries.
    metadata: Option<Json>,
}

impl Injected {
    pub fn new(object: &Json, defaults: ServerDefaults, stage: Stage) -> Self {
        let possible = object["kind"] == "Pod"
            && matches!(stage, Stage::Create | Stage::Reconcile)
            && object["metadata"]["annotations"][KEEP_ANNOTATION] != "true";
        Self { defaults, metadata: possible.then(|| object["metadata"].clone()) }
    }

    /// How many entries at the end of `list` are injected.
    pub fn trailing(&self, list: &[Json]) -> usize {
        let ServerDefaults { not_ready_seconds, unreachable_seconds } = self.defaults;
        self.metadata.as_ref().map_or(0, |_| injected_tail(list, not_ready_seconds, unreachable_seconds))
    }

    /// The position of the injected entry for `key`.
    pub fn position(&self, list: &[Json], key: &str) -> Option<usize> {
        let metadata = self.metadata.as_ref()?;
        let seconds = if key == NOT_READY {
            self.defaults.not_ready_seconds
        } else {
            self.defaults.unreachable_seconds
        };
        let at = list.iter().rposition(|entry| is_timed(entry, key, seconds))?;
        (at >= list.len() - self.trailing(list) || client_sent_none(metadata)).then_some(at)
    }
}

/// Field ownership is recorded before admission, so a list that nobody owns came from admission alone.
fn client_sent_none(metadata: &Json) -> bool {
    let managers = metadata["managedFields"].items();
    !managers.is_empty()
        && managers.iter().all(|manager| manager["fieldsV1"]["f:spec"].get("f:tolerations").is_none())
}
