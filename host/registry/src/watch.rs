//! What a server adds: tags that move only when asked to, and failed downloads tried again in the background.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use clap::Args;

use crate::Modules;
use crate::reference::{Name, Prefix, Version};

const RETRY_TIME: Duration = Duration::from_secs(3);
/// Retries slow down to this, since a mistyped name fails for good, and is remembered after its policy is mended.
const LONGEST_RETRY_TIME: Duration = Duration::from_secs(60);

/// A server's options for registries.
#[derive(Args, Clone, Debug)]
pub struct WatchArgs {
    /// Lets Policy resources name modules under this prefix; may be repeated
    #[arg(help_heading = "Registries", long, value_name = "PREFIX")]
    allow_registry: Vec<Prefix>,
    /// Follows tags and ranges that no lock file pins, asking this often
    #[arg(help_heading = "Registries", long, value_name = "SECONDS")]
    poll_seconds: Option<std::num::NonZeroU32>,
}

#[derive(Debug)]
pub(crate) struct Watched {
    allowed: Vec<Prefix>,
    /// The manifest digest that each name stands for, or why it could not be had.
    known: HashMap<Name, Result<String, String>>,
    has_news: bool,
    /// When a name first failed, for the last name that did.
    last_failure: Instant,
}

/// How long to wait between retries, this long after the last new failure.
fn retry_time(age: Duration) -> Duration {
    (age / 10).clamp(RETRY_TIME, LONGEST_RETRY_TIME)
}

impl Modules {
    /// From now on each name is resolved once, and later only by a thread that this starts.
    pub fn watch(self: &Arc<Self>, arguments: WatchArgs) {
        *self.watched.lock() = Some(Watched {
            allowed: arguments.allow_registry,
            known: HashMap::new(),
            has_news: false,
            last_failure: Instant::now(),
        });
        let (modules, period) =
            (self.clone(), arguments.poll_seconds.map(|seconds| Duration::from_secs(seconds.get().into())));
        std::thread::spawn(move || {
            let (mut polled, mut retried) = (Instant::now(), Instant::now());
            loop {
                std::thread::sleep(period.unwrap_or(RETRY_TIME).min(RETRY_TIME));
                let polls = period.is_some_and(|period| polled.elapsed() >= period);
                polled = if polls { Instant::now() } else { polled };
                let age = modules.watched.lock().as_ref().map(|watched| watched.last_failure.elapsed());
                if polls || retried.elapsed() >= retry_time(age.unwrap_or_default()) {
                    retried = Instant::now();
                    modules.refresh(polls);
                }
            }
        });
    }

    /// Whether loading policies again would give other modules.
    pub fn take_news(&self) -> bool {
        self.watched.lock().as_mut().is_some_and(|watched| std::mem::take(&mut watched.has_news))
    }

    pub(crate) fn is_allowed_in_resources(&self, name: &Name) -> bool {
        self.watched.lock().iter().flat_map(|watched| &watched.allowed).any(|prefix| prefix.covers(name))
    }

    /// The module that `name` stands for. A failure is remembered too, so that it holds up no later load.
    pub(crate) fn remembered(&self, name: Name) -> Result<(Vec<u8>, String)> {
        let known = self.watched.lock().as_ref().and_then(|watched| watched.known.get(&name).cloned());
        let digest = known.map_or_else(|| self.resolve(&name), |known| known.map_err(|why| anyhow!(why)));
        let result = digest.and_then(|digest| Ok((self.module(&name, &digest)?, digest)));
        if let Some(watched) = &mut *self.watched.lock() {
            let outcome =
                result.as_ref().map(|(_, digest)| digest.clone()).map_err(|error| format!("{error:#}"));
            if outcome.is_err() && !watched.known.contains_key(&name) {
                watched.last_failure = Instant::now();
            }
            watched.known.entry(name).or_insert(outcome);
        }
        result.map(|(module, _)| module)
    }

    fn refresh(&self, polls: bool) {
        let known = self.watched.lock().as_ref().map(|watched| watched.known.clone()).unwrap_or_default();
        for (name, was) in known {
            if was.is_ok() && (!polls || matches!(name.version, Version::Digest(_))) {
                continue;
            }
            let now = self.resolve(&name).and_then(|digest| self.module(&name, &digest).map(|_| digest));
            match (now, &mut *self.watched.lock()) {
                (Ok(digest), Some(watched)) if was.as_ref() != Ok(&digest) => {
                    watched.known.insert(name, Ok(digest));
                    watched.has_news = true;
                }
                (Err(error), _) if was.is_ok() => {
                    tracing::error!(module = %name, error = format!("{error:#}"), "cannot follow; the last good version stays")
                }
                _ => {}
            }
        }
    }
}
