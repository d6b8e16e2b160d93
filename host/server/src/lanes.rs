//! Keeps slow work off the threads that serve everyone, and each slow policy away from the others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

use crate::lock;

/// How many jobs one lane runs at once, and how many may wait for that.
const PER_LANE: usize = 4;
const MAX_WAITING: usize = 128;
const WAIT_TIME: Duration = Duration::from_secs(3);

/// With each call's memory limit, this bounds what slow policies can take together.
static SLOW_JOBS: Semaphore = Semaphore::const_new(3 * PER_LANE);

/// Whose work a job is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Lane {
    /// A large object's, with well-behaved policies.
    Large,
    /// That of the policy with this name, which may run to its time limit.
    Slow(String),
}

/// A queue for each [`Lane`].
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<Lane, Arc<Semaphore>>>);

impl Lanes {
    /// Runs `job` on another thread, or gives `None` if its lane is full.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let queue = {
            let mut lanes = lock(&self.0);
            lanes.retain(|_, queue| Arc::strong_count(queue) > 1);
            let queue = lanes.entry(lane.clone()).or_insert_with(|| Arc::new(Semaphore::new(PER_LANE)));
            (Arc::strong_count(queue) <= PER_LANE + MAX_WAITING).then(|| queue.clone())?
        };
        let turn = tokio::time::timeout(WAIT_TIME, queue.acquire_owned()).await.ok()?.ok()?;
        // A job keeps its turn even if the client goes away, since it runs on.
        if lane == Lane::Large {
            return tokio::task::spawn_blocking(move || (job(), turn).0).await.ok();
        }
        let slot = tokio::time::timeout(WAIT_TIME, SLOW_JOBS.acquire()).await.ok()?.ok()?;
        let (sender, receiver) = oneshot::channel();
        let thread = std::thread::Builder::new().name("sartor-slow".into()).spawn(move || {
            lower_priority();
            let _ = sender.send(job());
            drop((turn, slot));
        });
        thread.ok()?;
        receiver.await.ok()
    }
}

/// On Linux this holds for one thread, and for good; hence a thread for each job.
pub(crate) fn lower_priority() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(10);
    }
}
