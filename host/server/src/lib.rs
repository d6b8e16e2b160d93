//! What sartor's servers share: hot swap, TLS, metrics, the admin port and shutdown.
//!
//! [`serve`] loads the policies, listens, and hands each request to a [`Handler`]. [`run`] does the same for a
//! [`FrontEnd`] that takes no requests.

mod admin;
pub mod body;
mod cluster;
mod connection;
pub mod lanes;
mod lifetime;
mod live;
mod metrics;
mod mirror;
mod options;
mod refusal;
mod reload;
mod resources;
mod shadow;
pub mod tls;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use arc_swap::ArcSwapOption;
use hyper::StatusCode;
use hyper::body::Incoming;
use sartor::engine::{Runtime, Stage, Target};
use sartor_registry::Modules;
use tokio::sync::{broadcast, watch};

pub use body::Response;
pub use cluster::Cluster;
pub use connection::Capacity;
pub use lifetime::{run, serve};
pub use live::{Circumstances, Judgement, Live};
pub use metrics::Metrics;
pub use mirror::Change;
pub use options::{ListenArgs, OwnNamespace, ServerArgs};
pub use refusal::{Refusal, warn};

/// The user's choice of policy files and target.
pub trait Choice: Send + 'static {
    /// The files and folders to load.
    fn paths(&self) -> Vec<PathBuf>;
    /// The way to registries.
    fn modules(&self) -> Arc<Modules>;
    /// The name that the target goes by, if it has one.
    fn target_name(&self) -> Option<&str>;
    /// The target, given those that are loaded.
    fn target(&self, runtime: &Runtime, loaded: &[Target]) -> Result<Option<Target>>;
}

/// What a server does with its policies.
pub trait FrontEnd: Send + Sync + 'static {
    /// What a resource's status calls it.
    const NAME: &'static str;
    /// The stages at which it evaluates objects.
    const STAGES: &'static [Stage];

    /// Whether it does one job and ends, with no admin port, and logs for people.
    fn is_one_off(&self) -> bool {
        false
    }

    /// Whether it reports on Policy and Target resources in their status.
    fn writes_status(&self) -> bool {
        true
    }

    /// Runs until the server is told to stop. If it ends sooner, so does the server.
    fn accompany(&self, _server: &Arc<Server>) -> impl Future<Output = Result<()>> {
        std::future::pending()
    }

    /// Runs last.
    fn finish(&self, _server: &Server) -> impl Future<Output = ()> {
        async {}
    }
}

/// A front end that takes requests.
pub trait Handler: FrontEnd {
    /// By default it suits a few callers that send objects.
    const CAPACITY: Capacity = Capacity { connections: 1024, read_bytes: 32 << 10 };

    /// Answers one request.
    fn handle(
        self: Arc<Self>,
        server: Arc<Server>,
        request: hyper::Request<Incoming>,
    ) -> impl Future<Output = Result<Response, Refusal>> + Send;
}

/// The state that a front end shares with the admin port and the reloader.
pub struct Server {
    live: ArcSwapOption<Live>,
    swaps: watch::Sender<()>,
    changes: broadcast::Sender<Change>,
    errors: parking_lot::Mutex<Vec<String>>,
    is_draining: AtomicBool,
    stop: watch::Sender<()>,
    /// The metrics.
    pub metrics: Metrics,
    /// The API server, if anything needs one.
    pub cluster: Cluster,
}

impl Server {
    /// The current policies, once there are any.
    pub fn live(&self) -> Option<Arc<Live>> {
        self.live.load_full()
    }

    /// The current policies, or the refusal of a request that needs them.
    pub fn ready(&self) -> Result<Arc<Live>, Refusal> {
        self.live()
            .ok_or_else(|| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the policies are not loaded yet"))
    }

    /// Why each source of policies that is not serving as written is not.
    pub fn errors(&self) -> Vec<String> {
        self.errors.lock().clone()
    }

    /// Changes with each swap.
    pub fn swaps(&self) -> watch::Receiver<()> {
        self.swaps.subscribe()
    }

    /// Tells of changes to the objects that policies look up.
    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    /// Changes when requests must finish. The server waits a while for each of these to be dropped.
    pub fn stop(&self) -> watch::Receiver<()> {
        self.stop.subscribe()
    }
}
