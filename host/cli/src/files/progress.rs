//! A progress bar for long runs, where stderr is a terminal.

use std::io::IsTerminal;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Shorter runs show nothing.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Progress {
    /// Absent if there is no terminal.
    started: Option<Instant>,
    total: u64,
    done: AtomicU64,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    pub fn new(total_bytes: usize) -> Self {
        let started = std::io::stderr().is_terminal().then(Instant::now);
        Self { started, total: total_bytes as u64, done: 0.into(), bar: OnceLock::new() }
    }

    pub fn advance(&self, bytes: usize) {
        let Some(started) = self.started else { return };
        let done = self.done.fetch_add(bytes as u64, Relaxed);
        if started.elapsed() > PATIENCE {
            let style = || {
                ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")
                    .expect("the template is valid")
            };
            let bar =
                || ProgressBar::new(self.total).with_style(style()).with_finish(ProgressFinish::AndClear);
            self.bar.get_or_init(bar).set_position(done);
        }
    }
}
