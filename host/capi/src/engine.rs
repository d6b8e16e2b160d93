//! Loaded policies, with the threads that each process needs for them.

use std::io::Write;

use sartor_runtime::engine::{POLL_TIME, Ticker};
use sartor_runtime::{Error, Sartor};

use crate::host::{between_forks, without_signals};
use crate::options::Options;

/// Loaded policies.
pub struct Engine {
    watcher: Ticker,
    sartor: Sartor,
}

impl Engine {
    pub(crate) fn open(Options { builder, watches }: Options) -> Result<Self, Error> {
        let sartor = without_signals(|| builder.load())?;
        let watched = sartor.clone();
        let watcher = Ticker::new("sartor-reload", POLL_TIME, move || {
            if watches && let Err(error) = between_forks(|| watched.refresh()) {
                let _ = writeln!(std::io::stderr(), "sartor: kept the last good policies: {error}");
            }
        });
        let engine = Self { watcher, sartor };
        engine.sartor()?;
        Ok(engine)
    }

    pub(crate) fn close(self) {
        // The watcher may be waiting for a fork, which would wait for this.
        drop(self.watcher);
        between_forks(|| drop(self.sartor));
    }

    pub(crate) fn sartor(&self) -> Result<&Sartor, Error> {
        if !self.watcher.is_running() {
            without_signals(|| self.sartor.resume().and_then(|()| Ok(self.watcher.keep_running()?)))?;
        }
        Ok(&self.sartor)
    }
}
