//! What sartor's servers share: hot swap, TLS, metrics, the admin port and shutdown.
//!
//! [`run`] loads the policies, listens, and hands each request to a [`FrontEnd`].

mod admin;
pub mod body;
mod cluster;
mod connection;
mod files;
pub mod lanes;
mod metrics;
mod mirror;
mod reload;
mod resources;
mod shadow;
mod stamp;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use arc_swap::ArcSwapOption;
use clap::Args;
use hyper::body::Incoming;
use sartor::{Limits, Lookup, Options, PolicySet, Runtime, Scope, Stage, Target};
use sartor_registry::{Modules, WatchArgs};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

pub use body::Response;
pub use cluster::Cluster;
pub use metrics::{Metrics, PolicyMetrics};

/// How long requests that are under way get to finish after a signal.
const FINISH_TIME: Duration = Duration::from_secs(15);

/// The options that every server has.
#[derive(Args)]
pub struct ServerArgs {
    /// The address to serve on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8443", value_parser = address)]
    listen: SocketAddr,
    /// The address of /healthz, /readyz, /metrics and /policies, in plain HTTP
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = address)]
    admin_listen: SocketAddr,
    #[command(flatten)]
    tls: tls::TlsArgs,
    /// Takes Policies and Targets from the cluster too, and reports on them in their status
    #[arg(long)]
    resources: bool,
    /// The kubeconfig for resources, lookups and registration; by default, the usual ones are tried
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    own: OwnNamespace,
    /// How long one call of a module may take
    #[arg(long, value_name = "MILLISECONDS", default_value = "1000")]
    time_limit: std::num::NonZeroU32,
    /// How much memory one call of a module may take
    #[arg(long, value_name = "MIB", default_value = "128", value_parser = clap::value_parser!(u16).range(4..=4096))]
    memory_limit: u16,
    /// How long to go on accepting requests after SIGTERM, while the cluster stops sending them
    #[arg(long, value_name = "SECONDS", default_value = "0")]
    drain_seconds: u32,
    #[command(flatten)]
    registries: WatchArgs,
}

/// The option that names sartor's own namespace.
#[derive(Args)]
pub struct OwnNamespace {
    /// The namespace that sartor runs in, which no policy covers; by default, its Pod's, or sartor-system
    #[arg(long, value_name = "NAME")]
    own_namespace: Option<String>,
}

impl OwnNamespace {
    /// The scope of policies that run at `stages` in this cluster.
    pub fn scope(&self, stages: &[Stage]) -> Scope {
        let of_pod =
            || std::fs::read_to_string("/var/run/secrets/kubernetes.io/serviceaccount/namespace").ok();
        let namespace = self.own_namespace.clone().or_else(of_pod).unwrap_or("sartor-system".into());
        Scope { stages: stages.into(), own_namespace: Some(namespace.trim().into()), ..Scope::files() }
    }
}

/// Reads `HOST:PORT`, or `:PORT` for every interface.
fn address(text: &str) -> std::io::Result<SocketAddr> {
    let text = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.into() };
    std::net::ToSocketAddrs::to_socket_addrs(&text)?
        .next()
        .ok_or_else(|| std::io::Error::other("it names no address"))
}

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

/// What a server does with requests.
pub trait FrontEnd: Send + Sync + 'static {
    /// The stages at which it evaluates objects.
    const STAGES: &'static [Stage];

    /// Answers one request.
    fn handle(
        &self,
        server: &Server,
        request: hyper::Request<Incoming>,
    ) -> impl Future<Output = Response> + Send;

    /// Runs from when the server listens until it is told to stop. An error stops the server.
    fn accompany(&self, server: &Server) -> impl Future<Output = Result<()>>;
}

/// One generation of policies. A request holds one from start to end.
pub struct Live {
    /// The policies.
    pub set: PolicySet,
    /// Where they look up other objects.
    pub lookup: Arc<dyn Lookup>,
    /// The metrics of each policy, by its position.
    pub metrics: Vec<PolicyMetrics>,
    generation: u64,
    tallies: Vec<shadow::Tally>,
}

/// The state that a front end shares with the admin port and the reloader.
pub struct Server {
    live: ArcSwapOption<Live>,
    swaps: watch::Sender<()>,
    /// Why each source that is not serving as written is not.
    errors: std::sync::Mutex<Vec<String>>,
    is_draining: AtomicBool,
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

    /// Changes with each swap.
    pub fn swaps(&self) -> watch::Receiver<()> {
        self.swaps.subscribe()
    }
}

/// Serves until SIGTERM or SIGINT.
pub fn run<F: FrontEnd>(arguments: ServerArgs, choice: impl Choice, front_end: F) -> Result<()> {
    anyhow::ensure!(
        arguments.resources || !choice.paths().is_empty(),
        "there are no policies; pass -p, --resources or both"
    );
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_writer(std::io::stderr)
        .init();
    let executor = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let time = Duration::from_millis(arguments.time_limit.get().into());
    let limits = Limits { time, memory: usize::from(arguments.memory_limit) << 20, ..Limits::default() };
    let server = Arc::new(Server {
        live: ArcSwapOption::empty(),
        swaps: watch::Sender::new(()),
        errors: Default::default(),
        is_draining: false.into(),
        metrics: Metrics::new(),
        cluster: Cluster::new(arguments.kubeconfig.clone()),
    });
    // Whatever is wrong with the files is found before anything listens.
    let certificates = tls::Certificates::load(&arguments.tls, &server.metrics)?;
    let modules = choice.modules();
    modules.watch(arguments.registries.clone());
    let runtime = Runtime::new(Options { limits, registry: Some(modules.clone()), ..Options::default() })?;
    let _context = executor.enter();
    let reloader = reload::Reloader::start(
        server.clone(),
        runtime,
        modules,
        Box::new(choice),
        arguments.own.scope(F::STAGES),
        arguments.resources,
    )?;
    let tls = certificates.current();
    std::thread::Builder::new().name("sartor-reload".into()).spawn(move || reloader.watch(certificates))?;
    let result = executor.block_on(listen(&arguments, server, Arc::new(front_end), tls));
    // A module that loops is not waited for.
    drop(_context);
    executor.shutdown_background();
    result
}

async fn listen<F: FrontEnd>(
    arguments: &ServerArgs,
    server: Arc<Server>,
    front_end: Arc<F>,
    tls: tls::Current,
) -> Result<()> {
    let bind = async |address: SocketAddr| {
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
    };
    let (main, admin) = (bind(arguments.listen).await?, bind(arguments.admin_listen).await?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tracing::info!(address = %main.local_addr()?, admin = %admin.local_addr()?, "listening");

    let (stop, never) = (watch::Sender::new(()), watch::Sender::new(()));
    let (for_main, for_admin, handler) = (server.clone(), server.clone(), front_end.clone());
    tokio::spawn(connection::accept(main, Some(tls), stop.subscribe(), move |request| {
        let (server, front_end) = (for_main.clone(), handler.clone());
        async move {
            let response = front_end.handle(&server, request).await;
            server.metrics.count_response(response.status());
            response
        }
    }));
    tokio::spawn(connection::accept(admin, None, never.subscribe(), move |request| {
        std::future::ready(admin::respond(&for_admin, request.uri().path()))
    }));
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        Err(error) = front_end.accompany(&server) => return Err(error),
    }

    server.is_draining.store(true, Ordering::Relaxed);
    tracing::info!("draining");
    tokio::time::sleep(Duration::from_secs(arguments.drain_seconds.into())).await;
    stop.send_replace(());
    // Each connection holds a receiver.
    if tokio::time::timeout(FINISH_TIME, stop.closed()).await.is_err() {
        tracing::warn!("stopped with requests under way");
    }
    Ok(())
}

/// Nothing that is guarded here can be left half-changed, so a panic elsewhere need not spread.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
