//! Reads request bodies within limits of size, time and total memory, and writes answers.

use std::time::Duration;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::body::{Body as _, Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Refusal;

/// Why a body broke off.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
/// A body, whole or streaming.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;
/// An answer.
pub type Response = hyper::Response<Body>;

/// Each request may hold this much. The rest comes from a share of all, so large ones cannot crowd out small.
const OWN_BYTES: usize = 32 << 10;
static SHARED_BYTES: Semaphore = Semaphore::const_new(64 << 20);
static REQUESTS: Semaphore = Semaphore::const_new(1024);

/// How large a body may be, and how long it may take to arrive.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names are the units")]
pub struct Limits {
    pub mib: usize,
    pub seconds: u64,
}

impl Limits {
    /// Refuses a body of this length, if it is too large.
    pub fn check(self, length: usize) -> Result<(), Refusal> {
        let refusal = || {
            Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is over the limit of {} MiB", self.mib),
            )
        };
        (length <= self.mib << 20).then_some(()).ok_or_else(refusal)
    }
}

/// A request's body. Until it is dropped, it counts against the server's limits.
pub struct Received {
    /// The body.
    pub bytes: Bytes,
    _held: [SemaphorePermit<'static>; 2],
}

impl AsRef<[u8]> for Received {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A body that is all there.
pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(Into::into).boxed_unsync()
}

/// An answer of this type.
pub fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(whole(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// The whole body, or the refusal to send.
pub async fn read(mut body: Incoming, limits: Limits) -> Result<Received, Refusal> {
    let time = Duration::from_secs(limits.seconds);
    let late = |_| {
        Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            format!("the body took more than {} s to arrive", limits.seconds),
        )
    };
    let received = tokio::time::timeout(time, collect(&mut body, limits)).await.map_err(late)?;
    received.inspect_err(|_| discard(body))
}

/// Closing with unread data resets the connection, and the client would miss its refusal.
pub fn discard(mut body: Incoming) {
    let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(tokio::time::timeout(Duration::from_secs(5), drain));
}

async fn collect(body: &mut Incoming, limits: Limits) -> Result<Received, Refusal> {
    limits.check(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
    let request = REQUESTS.try_acquire().map_err(|_| Refusal::overloaded())?;
    let mut shared = SHARED_BYTES.try_acquire_many(0).map_err(|_| Refusal::overloaded())?;
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame
            .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("the body is broken: {error}")))?;
        let Ok(data) = frame.into_data() else { continue };
        let length = bytes.len() + data.len();
        limits.check(length)?;
        if let Some(more) = length.checked_sub(OWN_BYTES + shared.num_permits()) {
            shared.merge(SHARED_BYTES.try_acquire_many(more as u32).map_err(|_| Refusal::overloaded())?);
        }
        if bytes.is_empty() && body.is_end_stream() {
            return Ok(Received { bytes: data, _held: [request, shared] });
        }
        bytes.extend_from_slice(&data);
    }
    Ok(Received { bytes: bytes.into(), _held: [request, shared] })
}
