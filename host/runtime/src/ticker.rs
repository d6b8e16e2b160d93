//! A thread that does one thing again and again, in whichever process needs it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

/// Once started, it ticks until it is dropped.
pub struct Ticker {
    name: &'static str,
    period: Duration,
    tick: Arc<dyn Fn() + Send + Sync>,
    is_stopped: Arc<AtomicBool>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// The process that has the thread.
    process: AtomicU32,
}

impl Ticker {
    /// One that has not been started.
    pub fn new(name: &'static str, period: Duration, tick: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            name,
            period,
            tick: Arc::new(tick),
            is_stopped: Arc::default(),
            thread: Mutex::default(),
            process: 0.into(),
        }
    }

    /// Whether this process has the thread, as the child of a fork does not.
    pub fn is_running(&self) -> bool {
        self.process.load(Relaxed) == std::process::id()
    }

    /// Starts the thread, unless this process has it.
    pub fn keep_running(&self) -> io::Result<()> {
        if self.is_running() {
            return Ok(());
        }
        let mut thread = self.thread.lock();
        if !self.is_running() {
            let (period, tick, is_stopped) = (self.period, self.tick.clone(), self.is_stopped.clone());
            let started = std::thread::Builder::new().name(self.name.into()).spawn(move || {
                while !is_stopped.load(Relaxed) {
                    tick();
                    std::thread::park_timeout(period);
                }
            })?;
            // Another process's thread can be neither joined nor detached.
            std::mem::forget(thread.replace(started));
            self.process.store(std::process::id(), Relaxed);
        }
        Ok(())
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.is_stopped.store(true, Relaxed);
        match self.thread.get_mut().take() {
            Some(thread) if self.is_running() => {
                thread.thread().unpark();
                let _ = thread.join();
            }
            other => std::mem::forget(other),
        }
    }
}
