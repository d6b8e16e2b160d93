//! The API servers behind the gateway, and failing over between them.

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::header::UPGRADE;
use hyper::http::request::Parts;
use hyper::http::uri::{Authority, PathAndQuery};
use hyper::{Request, Response, StatusCode, Uri, Version};
use hyper_rustls::HttpsConnector;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use sartor_server::Refusal;

/// For TCP and TLS together.
const CONNECT_TIME: Duration = Duration::from_secs(5);
/// Shorter than an API server's, so that nothing is sent on a connection that it is closing.
const IDLE_TIME: Duration = Duration::from_secs(60);
/// It bounds an answer's headers too. Each watch keeps up to twice this.
const READ_BYTES: usize = 16 << 10;
const KEEPALIVE_TIME: Duration = Duration::from_secs(10);

pub(crate) fn authority(text: &str) -> Result<Authority> {
    let url: Uri = text.trim().parse()?;
    ensure!(
        url.scheme_str() == Some("https") && url.path() == "/",
        "write it as https://HOST:PORT, with no path"
    );
    url.authority().cloned().context("it has no host")
}

pub(crate) struct Upstreams {
    authorities: Vec<Authority>,
    /// The one that answered last.
    current: AtomicUsize,
    /// HTTP/1.1, so that a slow watcher holds up its own connection alone.
    client: Client<TimeoutConnector<HttpsConnector<HttpConnector>>, Outgoing>,
}

impl Upstreams {
    pub fn new(upstream: Vec<Authority>, upstream_ca: &Path) -> Result<Self> {
        let tls = sartor_server::tls::client_config(upstream_ca)
            .with_context(|| format!("--upstream-ca {}", upstream_ca.display()))?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE_TIME));
        tcp.set_keepalive_interval(Some(KEEPALIVE_TIME / 2));
        tcp.set_keepalive_retries(Some(3));
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(KEEPALIVE_TIME * 3));
        let mut connector = TimeoutConnector::new(HttpsConnector::from((tcp, tls)));
        connector.set_connect_timeout(Some(CONNECT_TIME));
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIME).pool_max_idle_per_host(256);
        Ok(Self {
            authorities: upstream,
            current: 0.into(),
            client: builder.http1_max_buf_size(READ_BYTES).build(connector),
        })
    }

    /// Tries each server until one answers. Only a plain read is sent again once it may have arrived.
    pub async fn send(&self, head: &Parts, body: Outgoing) -> Result<Response<Incoming>, Refusal> {
        let is_repeatable =
            head.method.is_safe() && !head.headers.contains_key(UPGRADE) && body.is_end_stream();
        let path = head.uri.path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/"));
        let (first, mut why) = (self.current.load(Relaxed), String::new());
        // The first is tried twice if it is alone, as its pooled connection may be from before a restart.
        for at in (first..).take(self.authorities.len().max(2)).map(|at| at % self.authorities.len()) {
            let upstream = &self.authorities[at];
            let uri = Uri::builder()
                .scheme("https")
                .authority(upstream.clone())
                .path_and_query(path.clone())
                .build();
            let mut request = Request::new(body.again());
            *request.uri_mut() =
                uri.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.to_string()))?;
            (*request.method_mut(), *request.headers_mut()) = (head.method.clone(), head.headers.clone());
            *request.version_mut() = Version::HTTP_11;
            let answered = tokio::select! {
                biased;
                answered = self.client.request(request) => Some(answered),
                () = self.silence(upstream), if self.authorities.len() > 1 => None,
            };
            let (is_unsent, error) = match answered {
                Some(Ok(response)) if at == first => return Ok(response),
                Some(Ok(response)) => {
                    self.current.store(at, Relaxed);
                    tracing::warn!(%upstream, reason = why, "failed over");
                    return Ok(response);
                }
                Some(Err(error)) => (error.is_connect(), anyhow::Error::new(error)),
                None => {
                    self.current.store((at + 1) % self.authorities.len(), Relaxed);
                    (false, anyhow::anyhow!("it has stopped answering"))
                }
            };
            let may_have_arrived = !is_unsent && !is_repeatable;
            why = format!("{upstream}: {error:#}");
            if may_have_arrived {
                let message = format!(
                    "the API server did not answer, and may have done what was asked; check before you try again ({why})"
                );
                return Err(Refusal::new(StatusCode::BAD_GATEWAY, message));
            }
        }
        tracing::error!(error = why, "cannot reach an API server");
        Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("sartor cannot reach an API server ({why})"),
        ))
    }

    /// Ends once `upstream` fails a health check. A request may be slow on a server that is well.
    async fn silence(&self, upstream: &Authority) {
        loop {
            tokio::time::sleep(CONNECT_TIME).await;
            let Ok(check) =
                Request::get(format!("https://{upstream}/livez")).body(Outgoing::Whole(Bytes::new()))
            else {
                continue;
            };
            if tokio::time::timeout(CONNECT_TIME, self.client.request(check)).await.is_err() {
                return;
            }
        }
    }
}

/// A request's body that survives a failure to connect.
pub(crate) enum Outgoing {
    Whole(Bytes),
    Streaming(Arc<Mutex<Incoming>>),
}

impl Outgoing {
    pub fn streaming(body: Incoming) -> Self {
        if body.is_end_stream() { Self::Whole(Bytes::new()) } else { Self::Streaming(Arc::new(body.into())) }
    }

    fn again(&self) -> Self {
        match self {
            Self::Whole(bytes) => Self::Whole(bytes.clone()),
            Self::Streaming(body) => Self::Streaming(body.clone()),
        }
    }
}

impl Body for Outgoing {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Whole(bytes) => {
                Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes)))))
            }
            Self::Streaming(body) => Pin::new(&mut *body.lock()).poll_frame(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Streaming(body) => body.lock().size_hint(),
        }
    }
}
