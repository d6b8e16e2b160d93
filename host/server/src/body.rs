//! Reads request bodies within limits of size, time and total memory, and writes answers.

use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use tokio::sync::{Semaphore, SemaphorePermit};

/// An answer with its whole body.
pub type Response = hyper::Response<Full<Bytes>>;

/// A review holds two objects of up to 3 MiB.
const MAX_BYTES: usize = 7 << 20;
const READ_TIME: Duration = Duration::from_secs(5);

/// Each request may hold this much. The rest comes from a share of all, so large ones cannot crowd out small.
const OWN_BYTES: usize = 32 << 10;
static SHARED_BYTES: Semaphore = Semaphore::const_new(64 << 20);
static REQUESTS: Semaphore = Semaphore::const_new(1024);

/// A request's body. Until it is dropped, it counts against the server's limits.
pub struct Received {
    /// The body.
    pub bytes: Bytes,
    _held: [SemaphorePermit<'static>; 2],
}

/// An answer of this type.
pub fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// A refusal, as a Kubernetes Status.
pub fn refuse(status: StatusCode, message: &str) -> Response {
    let body = serde_json::json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.as_u16(), "message": message});
    let mut response = respond(status, "application/json", body.to_string());
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

/// The refusal of a request that there is no room for.
pub fn overloaded() -> Response {
    refuse(StatusCode::SERVICE_UNAVAILABLE, "sartor is overloaded; try again")
}

/// The whole body, or the refusal to send.
pub async fn read(mut body: Incoming) -> Result<Received, Box<Response>> {
    match tokio::time::timeout(READ_TIME, collect(&mut body)).await {
        Ok(Ok(received)) => Ok(received),
        Ok(Err(refusal)) => {
            // Closing with unread data resets the connection, and the client would miss the refusal.
            tokio::spawn(tokio::time::timeout(READ_TIME, async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
            Err(refusal)
        }
        Err(_) => Err(refuse(StatusCode::REQUEST_TIMEOUT, "the body took more than 5 s to arrive").into()),
    }
}

async fn collect(body: &mut Incoming) -> Result<Received, Box<Response>> {
    let too_large = || Box::new(refuse(StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 7 MiB"));
    if body.size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    let request = REQUESTS.try_acquire().map_err(|_| overloaded())?;
    let mut shared = SHARED_BYTES.try_acquire_many(0).map_err(|_| overloaded())?;
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame
            .map_err(|error| refuse(StatusCode::BAD_REQUEST, &format!("the body is broken: {error}")))?;
        let Ok(data) = frame.into_data() else { continue };
        let length = bytes.len() + data.len();
        if length > MAX_BYTES {
            return Err(too_large());
        }
        if let Some(more) = length.checked_sub(OWN_BYTES + shared.num_permits()) {
            shared.merge(SHARED_BYTES.try_acquire_many(more as u32).map_err(|_| overloaded())?);
        }
        if bytes.is_empty() && body.is_end_stream() {
            return Ok(Received { bytes: data, _held: [request, shared] });
        }
        bytes.extend_from_slice(&data);
    }
    Ok(Received { bytes: bytes.into(), _held: [request, shared] })
}
