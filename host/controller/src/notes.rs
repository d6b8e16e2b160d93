//! What the controller remembers of each object.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sartor::engine::{Json, Kind, Lookup, Query};
use sartor_server::Change;

/// What is remembered of an object between its turns.
#[derive(Default)]
pub(crate) struct Notes {
    uid: Option<String>,
    /// What its last evaluation looked up.
    pub asked: Vec<(Kind, Option<String>)>,
    /// Its failures since it last had none.
    pub failures: u32,
    /// The version that was last written over, which a cache may still hold.
    pub replaced: Option<String>,
    /// The last change under this generation of policies, how often it has been made, and when last.
    pub repeated: Option<((u64, String), u32, Instant)>,
    /// What has been said of it and still holds.
    pub said: HashSet<String>,
}

impl Notes {
    /// Starts afresh for another object of the same name.
    pub fn belong_to(&mut self, uid: &Option<String>) {
        if self.uid != *uid {
            *self = Self { uid: uid.clone(), ..Self::default() };
        }
    }

    pub fn depend_on(&self, change: &Change) -> bool {
        self.asked.iter().any(|(kind, name)| {
            *kind == change.kind && (name.is_none() || change.name.is_none() || *name == change.name)
        })
    }
}

/// Notes each lookup before it is answered, so that no change can fall between the two.
pub(crate) struct Noting(pub Arc<Mutex<Notes>>, pub Arc<dyn Lookup>);

impl Lookup for Noting {
    fn find(&self, query: &Query) -> Result<Vec<Json>, String> {
        self.0.lock().asked.push((query.kind.clone(), query.name.map(Into::into)));
        self.1.find(query)
    }
}
