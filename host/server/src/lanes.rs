//! Keeps slow work off the threads that serve everyone, and each slow policy away from the others.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use sartor::Failure;
use tokio::sync::{Semaphore, oneshot};

/// Handing work to another thread costs as much as evaluating a Pod. So an input up to this size is first tried
/// where it arrived, with little patience; modules are pure, and it can be tried again.
const SMALL_BYTES: usize = 128 << 10;
const SMALL_BUDGET: Duration = Duration::from_millis(5);
const LARGE_BUDGET: Duration = Duration::from_millis(200);

/// How many jobs one lane runs at once, and how many may wait for that.
const PER_LANE: usize = 4;
const MAX_WAITING: usize = 128;
const WAIT_TIME: Duration = Duration::from_secs(3);

/// With each call's memory limit, this bounds what slow policies can take together.
static SLOW_JOBS: Semaphore = Semaphore::const_new(3 * PER_LANE);

/// Whose work a job is.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Lane {
    /// A large object's, with well-behaved policies.
    Large,
    /// That of the policy with this name, which may run to its time limit.
    Slow(String),
}

/// The name of a policy that needs more than its budget.
pub struct SlowPolicy(pub String);

impl SlowPolicy {
    /// Gives one if `failure` is only that of running over `budget`.
    pub fn of(failure: &Failure, budget: Option<Duration>) -> Result<(), Self> {
        if failure.timed_out && budget.is_some() { Err(Self(failure.policy.clone())) } else { Ok(()) }
    }
}

/// Runs `job`, on an input of `bytes`, with a time budget for each call, and again without one if it runs over.
/// Gives `None` if there is no room for that.
pub async fn run<T: Send + 'static>(
    bytes: usize,
    job: impl Fn(Option<Duration>) -> Result<T, SlowPolicy> + Send + Sync + 'static,
) -> Option<T> {
    static LANES: LazyLock<Lanes> = LazyLock::new(Lanes::default);
    let job = Arc::new(job);
    let first = match job.clone() {
        job if bytes <= SMALL_BYTES => job(Some(SMALL_BUDGET)),
        job => LANES.run(Lane::Large, move || job(Some(LARGE_BUDGET))).await?,
    };
    match first {
        Ok(done) => Some(done),
        Err(SlowPolicy(name)) => LANES.run(Lane::Slow(name), move || job(None)).await?.ok(),
    }
}

/// A queue for each [`Lane`].
#[derive(Default)]
struct Lanes(Mutex<HashMap<Lane, Arc<Semaphore>>>);

impl Lanes {
    /// Runs `job` on another thread, or gives `None` if its lane is full.
    async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let queue = {
            let mut lanes = self.0.lock();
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
