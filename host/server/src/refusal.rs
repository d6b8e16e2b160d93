//! Refusals and warnings, in the form that Kubernetes' clients print.

use hyper::header::{HeaderValue, RETRY_AFTER, WARNING};
use hyper::{HeaderMap, StatusCode};
use sartor::Json;
use sartor::engine::status;

use crate::body::{Response, respond};

/// A request's failure, as a Kubernetes Status.
#[derive(Clone, Debug)]
pub struct Refusal(pub Json);

impl Refusal {
    /// One with this code and message.
    pub fn new(code: StatusCode, message: impl AsRef<str>) -> Self {
        Self(status::failure(code.as_u16(), message.as_ref()))
    }

    /// That of a request that there is no room for.
    pub fn overloaded() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "sartor is overloaded; try again")
    }

    /// Its HTTP status.
    pub fn code(&self) -> StatusCode {
        let code = self.0["code"].as_number().and_then(|code| code.parse().ok());
        code.unwrap_or(StatusCode::BAD_GATEWAY)
    }

    /// What it tells the user.
    pub fn message(&self) -> &str {
        self.0["message"].str_or_empty()
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        let mut response = respond(refusal.code(), "application/json", refusal.0.to_string());
        if refusal.code() == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

/// Adds policies' warnings to an answer's headers.
pub fn warn(headers: &mut HeaderMap, warnings: &[String]) {
    for value in status::warning_headers(warnings).filter_map(|value| value.try_into().ok()) {
        headers.append(WARNING, value);
    }
}
