//! A server's start, and its end on SIGTERM or SIGINT.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sartor::engine::{Limits, Options, Runtime};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{broadcast, watch};

use crate::reload::Reloader;
use crate::tls::{self, Certificates};
use crate::{
    Capacity, Choice, Cluster, FrontEnd, Handler, ListenArgs, Metrics, Server, ServerArgs, admin, connection,
};

/// How long requests that are under way get to finish after a signal.
const FINISH_TIME: Duration = Duration::from_secs(15);
const ADMIN_CAPACITY: Capacity = Capacity { connections: 1024, read_bytes: 0 };

/// Runs a front end that takes no requests.
pub fn run<F: FrontEnd>(arguments: ServerArgs, choice: impl Choice, front_end: &F) -> Result<()> {
    live_through(&arguments, None, choice, front_end, async |_, _| Ok(None))
}

/// Runs a front end that takes requests.
pub fn serve<H: Handler>(
    arguments: ServerArgs,
    listening: ListenArgs,
    choice: impl Choice,
    handler: H,
) -> Result<()> {
    // Shells allow 1,024 open files unless a program asks for more.
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
    let handler = Arc::new(handler);
    live_through(&arguments, Some(&listening), choice, &*handler, async |server, tls| {
        let (listener, server, handler) = (bind(listening.listen).await?, server.clone(), handler.clone());
        let address = listener.local_addr()?;
        tokio::spawn(connection::accept(listener, tls, H::CAPACITY, server.stop(), move |request| {
            let (server, handler) = (server.clone(), handler.clone());
            async move {
                let response = handler.handle(server.clone(), request).await.unwrap_or_else(Into::into);
                server.metrics.count_response(response.status());
                response
            }
        }));
        Ok(Some(address))
    })
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

fn live_through<F: FrontEnd>(
    arguments: &ServerArgs,
    listening: Option<&ListenArgs>,
    choice: impl Choice,
    front_end: &F,
    listen: impl AsyncFnOnce(&Arc<Server>, Option<tls::Current>) -> Result<Option<SocketAddr>>,
) -> Result<()> {
    anyhow::ensure!(
        arguments.resources || !choice.paths().is_empty(),
        "there are no policies; pass -p, --resources or both"
    );
    if !front_end.is_one_off() {
        tracing_subscriber::fmt()
            .json()
            .flatten_event(true)
            .with_target(false)
            .with_writer(std::io::stderr)
            .init();
    }
    let executor = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let server = Arc::new(Server {
        live: None.into(),
        swaps: watch::Sender::new(()),
        changes: broadcast::Sender::new(256),
        errors: Default::default(),
        is_draining: false.into(),
        stop: watch::Sender::new(()),
        metrics: Metrics::new(),
        cluster: Cluster::new(arguments.kubeconfig.clone()),
    });
    // Whatever is wrong with the files is found before anything listens.
    let files = listening.and_then(|listening| listening.tls.as_ref());
    let certificates = files.map(|files| Certificates::load(files, &server.metrics)).transpose()?;
    let tls = certificates.as_ref().map(Certificates::current);
    let context = executor.enter();
    let reloader = reloader::<F>(arguments, choice, &server)?;
    let writes_status = front_end.writes_status();
    std::thread::Builder::new()
        .name("sartor-reload".into())
        .spawn(move || reloader.watch(certificates, writes_status))?;

    let result = executor.block_on(async {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let never = watch::Sender::new(());
        if !front_end.is_one_off() {
            let (listener, shared) = (bind(arguments.admin_listen).await?, server.clone());
            let address = listen(&server, tls).await?.map(tracing::field::display);
            tracing::info!(address, admin = %listener.local_addr()?, "listening");
            tokio::spawn(connection::accept(
                listener,
                None,
                ADMIN_CAPACITY,
                never.subscribe(),
                move |request| std::future::ready(admin::respond(&shared, request.uri().path())),
            ));
        }
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            result = front_end.accompany(&server) => return result,
        }
        anyhow::ensure!(!front_end.is_one_off(), "it was stopped before it had finished");
        drain(&server, front_end, listening.map_or(0, |listening| listening.drain_seconds)).await;
        Ok(())
    });
    // A module that loops is not waited for.
    drop(context);
    executor.shutdown_background();
    result
}

fn reloader<F: FrontEnd>(
    arguments: &ServerArgs,
    choice: impl Choice,
    server: &Arc<Server>,
) -> Result<Reloader> {
    let time = Duration::from_millis(arguments.time_limit.get().into());
    let limits = Limits { time, memory: usize::from(arguments.memory_limit) << 20, ..Limits::default() };
    let modules = choice.modules();
    modules.watch(arguments.registries.clone());
    let runtime = Runtime::new(Options { limits, registry: Some(modules.clone()), ..Options::default() })?;
    let scope = arguments.own.scope(F::STAGES);
    Reloader::start(server.clone(), runtime, modules, Box::new(choice), scope, arguments.resources, F::NAME)
}

async fn drain(server: &Server, front_end: &impl FrontEnd, seconds: u32) {
    server.is_draining.store(true, Ordering::Relaxed);
    tracing::info!("draining");
    tokio::time::sleep(Duration::from_secs(seconds.into())).await;
    server.stop.send_replace(());
    let finished = async { tokio::join!(server.stop.closed(), front_end.finish(server)) };
    if tokio::time::timeout(FINISH_TIME, finished).await.is_err() {
        tracing::warn!("stopped with requests under way");
    }
}
