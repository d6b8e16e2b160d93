//! A reverse proxy before Kubernetes API servers, which gives clients views of their own and edits their writes.
//!
//! [`Rules`] decide what is covered, and an [`Exchange`] does the work on bodies. Neither sends the client's
//! request, so other proxies can use them too.

mod answer;
mod caller;
mod exchange;
mod protobuf;
mod read;
mod route;
mod upstream;
mod write;

use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_TYPE, EXPECT, HOST, HeaderValue, TE, TRANSFER_ENCODING, UPGRADE};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{HeaderMap, Request, StatusCode};
use hyper_util::rt::TokioIo;
use sartor::engine::Stage;
use sartor_server::{Capacity, FrontEnd, Handler, Refusal, Response, Server, body};

pub use exchange::{Exchange, RuleArgs, Rules};
pub use read::{Filter, error_event};
use upstream::Outgoing;
pub use write::Write;

const JSON: &str = "application/json";

/// A covered request's. The size is the API server's own limit.
pub const BODY_LIMITS: body::Limits = body::Limits { mib: 3, seconds: 60 };
/// One object of an answer. JSON can be several times as long as what is stored.
const MAX_OBJECT_BYTES: usize = 16 << 20;
/// Of patches that race for one object, one wins each round.
const MAX_TRIES: u64 = 20;

/// The proxy.
pub struct Gateway(pub Arc<Rules>);

impl FrontEnd for Gateway {
    const NAME: &str = "gateway";
    const STAGES: &[Stage] = &[Stage::Create, Stage::Update, Stage::Delete, Stage::Read];
}

impl Handler for Gateway {
    /// Most connections are watches, whose clients send nothing more.
    const CAPACITY: Capacity = Capacity { connections: 10_000, read_bytes: 0 };

    async fn handle(
        self: Arc<Self>,
        server: Arc<Server>,
        request: Request<Incoming>,
    ) -> Result<Response, Refusal> {
        let (mut head, body) = request.into_parts();
        drop_hop_headers(&mut head.headers);
        let exchange = match self.0.begin(&server, &head).await {
            Ok(Some(exchange)) => exchange,
            Ok(None) => return Ok(answer::untouched(self.pass(head, body).await?)),
            Err(refusal) => {
                body::discard(body);
                return Err(refusal);
            }
        };
        exchange.adjust(&mut head);
        // Boxed, so that requests which pass do not carry the room for this.
        Box::pin(async move {
            let response = match exchange.inspects_body() {
                true => self.write(&exchange, head, body).await?,
                false => self.pass(head, body).await?,
            };
            answer::of(exchange, server, response).await
        })
        .await
    }
}

impl Gateway {
    async fn send(&self, head: &Parts, body: Outgoing) -> Result<hyper::Response<Incoming>, Refusal> {
        let mut response = self.0.api.upstreams.send(head, body).await?;
        drop_hop_headers(response.headers_mut());
        Ok(response)
    }

    async fn pass(&self, mut head: Parts, body: Incoming) -> Result<hyper::Response<Incoming>, Refusal> {
        let mut response = self.send(&head, Outgoing::streaming(body)).await?;
        if let (StatusCode::SWITCHING_PROTOCOLS, Some(client)) = (response.status(), head.extensions.remove())
        {
            tokio::spawn(tunnel(client, hyper::upgrade::on(&mut response)));
        }
        Ok(response)
    }

    async fn write(
        &self,
        exchange: &Exchange,
        head: Parts,
        body: Incoming,
    ) -> Result<hyper::Response<Incoming>, Refusal> {
        let (received, mut tries) = (body::read(body, BODY_LIMITS).await?, 0);
        loop {
            let (write, mut head) = (exchange.write(received.bytes.clone()).await?, head.clone());
            write.describe(&mut head.headers);
            let mut response = self.send(&head, Outgoing::Whole(write.body.clone())).await?;
            tries += 1;
            if !(write.is_pinned && response.status() == StatusCode::CONFLICT && tries < MAX_TRIES) {
                write.warn(response.headers_mut());
                return Ok(response);
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..10 * tries))).await;
        }
    }
}

async fn tunnel(client: OnUpgrade, upstream: OnUpgrade) {
    if let Ok((client, upstream)) = tokio::try_join!(client, upstream) {
        // Either side may simply hang up.
        let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(upstream)).await;
    }
}

/// Whether an API server would answer this request with a watch.
pub fn is_watch(head: &Parts) -> bool {
    route::Route::parse(&head.method, &head.uri)
        .is_ok_and(|route| route.is_some_and(|it| it.verb == route::Verb::Watch))
}

/// Leaves out what holds for one connection alone, but for an upgrade.
fn drop_hop_headers(headers: &mut HeaderMap) {
    let upgrade = headers.remove(UPGRADE);
    let named = headers
        .get_all(CONNECTION)
        .iter()
        .filter_map(|names| names.to_str().ok())
        .flat_map(|names| names.split(','));
    for name in named.map(|name| name.trim().to_owned()).collect::<Vec<_>>() {
        headers.remove(name);
    }
    for name in [CONNECTION, EXPECT, HOST, TE, TRANSFER_ENCODING] {
        headers.remove(name);
    }
    if let Some(protocol) = upgrade {
        headers.extend([(CONNECTION, HeaderValue::from_static("Upgrade")), (UPGRADE, protocol)]);
    }
}

/// The Content-Type without its parameters; empty if there is none.
fn media_type(headers: &HeaderMap) -> &str {
    let whole = headers.get(CONTENT_TYPE).map_or("", |value| value.to_str().unwrap_or("?"));
    whole.split(';').next().unwrap_or_default().trim()
}
