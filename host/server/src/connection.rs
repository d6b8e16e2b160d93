//! Accepts connections, speaks HTTP/1.1 or HTTP/2 on each, and drops those that stall.

use std::convert::Infallible;
use std::io::IoSlice;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::{Request, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rustix::net::sockopt::{set_socket_keepalive, set_tcp_keepidle};
use tokio::io::{self, AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_rustls::TlsAcceptor;

use crate::body::{self, BoxError};
use crate::{Response, tls};

/// For a handshake, and for a request's headers from their first byte.
const STALL_SECONDS: u64 = 5;
/// Longer than an API server keeps an idle connection, so that it never sends on one that is being closed.
const IDLE_SECONDS: u64 = 120;
const KEEPALIVE_TIME: Duration = Duration::from_secs(30);

/// What a listener's connections may take.
#[derive(Clone, Copy)]
pub struct Capacity {
    /// How many it holds at once.
    pub connections: usize,
    /// The size of a buffer for each below TLS. With 0, TLS reads 4 KiB at a time.
    pub read_bytes: usize,
}

pub(crate) async fn accept<H, F>(
    listener: TcpListener,
    tls: Option<tls::Current>,
    capacity: Capacity,
    mut stop: watch::Receiver<()>,
    handle: H,
) where
    H: Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    let room = Arc::new(Semaphore::new(capacity.connections));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = stop.changed() => return,
        };
        let Ok((stream, peer)) =
            accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection"))
        else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Ok(permit) = room.clone().try_acquire_owned() else { continue };
        let _ = stream.set_nodelay(true);
        // A client that vanishes during a quiet watch must not hold its place for ever.
        let _ = set_socket_keepalive(&stream, true).and_then(|()| set_tcp_keepidle(&stream, KEEPALIVE_TIME));
        let (acceptor, stop, handle) =
            (tls.as_ref().map(|tls| TlsAcceptor::from(tls.load_full())), stop.clone(), handle.clone());
        tokio::spawn(async move {
            let Some(acceptor) = acceptor else { return serve(stream, permit, stop, handle).await };
            match tokio::time::timeout(
                Duration::from_secs(STALL_SECONDS),
                acceptor.accept(io::BufReader::with_capacity(capacity.read_bytes.max(1), stream)),
            )
            .await
            {
                Ok(Ok(stream)) => serve(stream, permit, stop, handle).await,
                Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    tracing::warn!(%peer, %error, "TLS failed")
                }
                // Port probes end here.
                _ => {}
            }
        });
    }
}

async fn serve<H, F>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    permit: OwnedSemaphorePermit,
    mut stop: watch::Receiver<()>,
    handle: H,
) where
    H: Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    let activity = Arc::new(Activity { has_unanswered_bytes: true.into(), ..Activity::default() });
    let for_service = activity.clone();
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        let under_way = UnderWay::new(&for_service, request.version());
        // Made outside, its future would be held twice, and hyper keeps that room while the connection lasts.
        let handle = handle.clone();
        async move {
            Ok::<_, Infallible>(handle(request).await.map(|body| Answer { body, _under_way: under_way }))
        }
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(128 << 10).header_read_timeout(None);
    builder.http2().max_concurrent_streams(250).max_header_list_size(64 << 10);
    let mut connection = pin!(builder.serve_connection_with_upgrades(
        TokioIo::new(Watched { stream, activity: activity.clone(), _permit: permit }),
        service
    ));
    let mut stalled = pin!(activity.stall());
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = &mut stalled => return,
        _ = stop.changed() => connection.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        _ = connection => {}
        () = stalled => {}
    }
}

/// hyper's own header timeout also runs while a connection is idle, so this tells the two apart.
#[derive(Default)]
struct Activity {
    started: AtomicU64,
    finished: AtomicU64,
    has_unanswered_bytes: AtomicBool,
    /// HTTP/2 has frames that are no part of a request.
    is_multiplexed: AtomicBool,
}

impl Activity {
    /// Ends when the client has sent part of a request, or nothing, for too long.
    async fn stall(&self) {
        let (mut seen, mut idle, mut partial) = (0, 0, 0);
        while idle < IDLE_SECONDS && partial < STALL_SECONDS {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let started = self.started.load(Relaxed);
            if std::mem::replace(&mut seen, started) != started || self.finished.load(Relaxed) != started {
                (idle, partial) = (0, 0);
            } else {
                idle += 1;
                partial +=
                    u64::from(self.has_unanswered_bytes.load(Relaxed) && !self.is_multiplexed.load(Relaxed));
            }
        }
    }
}

struct UnderWay(Arc<Activity>);

impl UnderWay {
    fn new(activity: &Arc<Activity>, version: Version) -> Self {
        activity.started.fetch_add(1, Relaxed);
        activity.is_multiplexed.store(version == Version::HTTP_2, Relaxed);
        Self(activity.clone())
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.0.has_unanswered_bytes.store(false, Relaxed);
        self.0.finished.fetch_add(1, Relaxed);
    }
}

/// A request is under way for as long as its answer streams.
struct Answer {
    body: body::Body,
    _under_way: UnderWay,
}

impl Body for Answer {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A stream that notes when bytes arrive. It counts as a connection even after an upgrade.
struct Watched<S> {
    stream: S,
    activity: Arc<Activity>,
    _permit: OwnedSemaphorePermit,
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let result = Pin::new(&mut self.stream).poll_read(context, buffer);
        if result.is_ready() {
            self.activity.has_unanswered_bytes.store(true, Relaxed);
        }
        result
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    /// Otherwise hyper copies answers into a buffer that never shrinks.
    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
