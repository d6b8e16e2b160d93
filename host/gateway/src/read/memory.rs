//! What a client's list leaves behind for the watch that follows it. It holds hashes alone.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use hyper::StatusCode;
use parking_lot::Mutex;
use sartor::engine::{Json, Stage};
use sartor_server::Refusal;

use crate::Exchange;
use crate::caller::credentials;
use crate::route::{Verb, is_set, parameter};

/// When a table is full, it starts afresh.
pub(super) const MAX_ENTRIES: usize = 100_000;

#[derive(Default)]
pub(crate) struct Memory {
    hasher: RandomState,
    /// The fingerprint of the policies under which each client last listed each collection.
    listings: Mutex<HashMap<u64, u64>>,
    /// Each client with each object that is being kept from it, and since which version.
    hidden: Mutex<HashMap<u64, u64>>,
}

/// Makes a client list again.
pub(super) fn outdated() -> Refusal {
    Refusal::new(StatusCode::GONE, "the policies for this resource have changed; list it again")
}

impl Memory {
    fn key(&self, exchange: &Exchange, what: impl Hash) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        credentials(&exchange.headers).for_each(|header| header.hash(&mut hasher));
        (&exchange.client, what).hash(&mut hasher);
        hasher.finish()
    }

    /// Refuses a watch that would go on from a list made under other policies.
    pub fn note_listing(&self, exchange: &Exchange) -> Result<(), Refusal> {
        let (route, uri) = (&exchange.route, &exchange.uri);
        // A later page belongs to the list that the first began.
        if !matches!(route.verb, Verb::List | Verb::Watch)
            || parameter(uri, "continue").is_some_and(|it| !it.is_empty())
        {
            return Ok(());
        }
        let selectors = ["labelSelector", "fieldSelector"].map(|name| parameter(uri, name));
        let key = self.key(exchange, (&route.api_version, &route.plural, &route.namespace, selectors));
        let resumes = exchange.is_watch()
            && !is_set(uri, "sendInitialEvents")
            && parameter(uri, "resourceVersion").is_some_and(|version| !matches!(&*version, "" | "0"));
        let now = exchange.reach(Stage::Read).fingerprint();
        let mut listings = self.listings.lock();
        if listings.len() >= MAX_ENTRIES {
            listings.clear();
        }
        if listings.insert(key, now).is_some_and(|before| before != now) && resumes {
            Err(outdated())
        } else {
            Ok(())
        }
    }

    pub(super) fn object_key(&self, exchange: &Exchange, object: &Json) -> u64 {
        self.key(exchange, ["uid", "namespace", "name"].map(|key| object["metadata"][key].as_str()))
    }

    /// Notes whether the client has been shown this version of `object`.
    pub(super) fn note(&self, exchange: &Exchange, object: &Json, is_shown: bool) {
        let mut hidden = self.hidden.lock();
        if hidden.len() >= MAX_ENTRIES {
            hidden.clear();
        }
        if !is_shown {
            hidden.entry(self.object_key(exchange, object)).or_insert(version(object).unwrap_or_default());
        } else if !hidden.is_empty() {
            hidden.remove(&self.object_key(exchange, object));
        }
    }

    /// Whether an earlier version was kept from the client. Another of its watches may have got to this one first.
    pub(super) fn was_hidden(&self, object_key: u64, object: &Json) -> bool {
        self.hidden
            .lock()
            .get(&object_key)
            .is_some_and(|since| version(object).is_none_or(|now| *since < now))
    }
}

pub(super) fn version(object: &Json) -> Option<u64> {
    object["metadata"]["resourceVersion"].as_str()?.parse().ok()
}
