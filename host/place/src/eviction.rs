//! The time from a node's failure to a Pod's eviction.

use sartor_manifest::Json;
use sartor_manifest::toleration::{NOT_READY, SECONDS, Taint, UNREACHABLE};

use crate::Options;

/// The controller looks at nodes this often, so everything may come up to this much later.
pub(crate) const CHECK_SECONDS: i64 = 5;

pub(crate) struct Eviction {
    pub name: &'static str,
    pub failure: &'static str,
    /// When the node gets its taint.
    pub tainted_at: i64,
    /// How long the Pod tolerates that; if absent, for ever.
    pub tolerated: Option<i64>,
}

impl Eviction {
    pub fn both(tolerations: &[Json], options: &Options) -> [Self; 2] {
        // The first entry that matches decides, and with none the Pod goes at once.
        let tolerated =
            |key| match tolerations.iter().find(|entry| Taint::failure(key).is_tolerated_by(entry)) {
                Some(entry) => entry[SECONDS].as_i64().map(|seconds| seconds.max(0)),
                None => Some(0),
            };
        [
            Self {
                name: "unreachable",
                failure: "node goes silent",
                tainted_at: options.grace_period_seconds,
                tolerated: tolerated(UNREACHABLE),
            },
            Self {
                name: "notReady",
                failure: "node reports NotReady",
                tainted_at: 0,
                tolerated: tolerated(NOT_READY),
            },
        ]
    }

    pub fn evicted_at(&self) -> Option<i64> {
        self.tolerated.map(|seconds| seconds.saturating_add(self.tainted_at))
    }
}
