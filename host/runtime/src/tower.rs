//! A tower layer that renders the manifests in request bodies.
//!
//! ```
//! use http_body_util::{BodyExt, Full};
//! use tower::{Layer, ServiceExt};
//!
//! # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
//! let policy = "{apiVersion: sartor.dev/v1alpha1, kind: Policy, metadata: {name: mirror},
//!     spec: {module: overrides, settings: {mirrors: {docker.io: m.test}}}}";
//! let layer = sartor::tower::RenderLayer::new(sartor::Sartor::builder().text(policy).load()?);
//! let echo = tower::service_fn(async |request: http::Request<_>| {
//!     Ok::<_, std::io::Error>(http::Response::new(request.into_body()))
//! });
//!
//! let pod = "{apiVersion: v1, kind: Pod, spec: {containers: [{image: nginx}]}}";
//! let answer = layer.layer(echo).oneshot(http::Request::new(Full::new(pod.as_bytes()))).await?;
//! let body = answer.into_body().collect().await.unwrap().to_bytes();
//! assert_eq!(body, pod.replace("nginx", "m.test/library/nginx"));
//! # Ok::<(), Box<dyn std::error::Error>>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, TRANSFER_ENCODING, WARNING};
use http::{Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use tower_layer::Layer;
use tower_service::Service;

use crate::{Error, Rendered, Sartor, status};

/// Renders each request's body before the inner service gets it.
///
/// A body that is too large, is no manifest or is denied gets a Kubernetes Status, and goes no further. A request
/// with no body passes, and answers stream back untouched, with the policies' warnings added.
#[derive(Clone)]
pub struct RenderLayer(Sartor);

impl RenderLayer {
    /// One that uses these policies, and follows their swaps.
    pub fn new(sartor: Sartor) -> Self {
        Self(sartor)
    }
}

impl<S> Layer<S> for RenderLayer {
    type Service = Render<S>;

    fn layer(&self, inner: S) -> Render<S> {
        Render { sartor: self.0.clone(), inner }
    }
}

/// The service of a [`RenderLayer`].
#[derive(Clone)]
pub struct Render<S> {
    sartor: Sartor,
    inner: S,
}

impl<S, In, Out> Service<Request<In>> for Render<S>
where
    S: Service<Request<Full<Bytes>>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Body<Data: Send, Error: std::error::Error + Send + Sync + 'static> + Send + 'static,
{
    type Response = Response<Either<Out, Full<Bytes>>>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The one that was found ready must be the one that is called.
        let (sartor, fresh) = (self.sartor.clone(), self.inner.clone());
        let mut inner = std::mem::replace(&mut self.inner, fresh);
        Box::pin(async move {
            let (mut head, body) = request.into_parts();
            let Rendered { text, warnings } = match render(sartor, body).await {
                Ok(rendered) => rendered,
                Err(error) => return Ok(refusal(&error).map(Either::Right)),
            };
            if head.headers.remove(TRANSFER_ENCODING).is_some() || !text.is_empty() {
                head.headers.insert(CONTENT_LENGTH, text.len().into());
            }
            let mut response = inner.call(Request::from_parts(head, text.into())).await?;
            for value in
                status::warning_headers(&warnings).filter_map(|value| HeaderValue::try_from(value).ok())
            {
                response.headers_mut().append(WARNING, value);
            }
            Ok(response.map(Either::Left))
        })
    }
}

async fn render(
    sartor: Sartor,
    body: impl Body<Error: std::error::Error + Send + Sync + 'static>,
) -> Result<Rendered, Error> {
    let limit = sartor.max_input();
    let bytes = match Limited::new(body, limit).collect().await {
        Ok(collected) => collected.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(Error::TooLarge { limit }),
        Err(error) => return Err(Error::Input(format!("it broke off: {error}"))),
    };
    if bytes.is_empty() {
        return Ok(Rendered { text: String::new(), warnings: Vec::new() });
    }
    // A module may run to its time limit, which must not hold up the executor.
    tokio::task::spawn_blocking(move || sartor.render(&bytes)).await.map_err(std::io::Error::other)?
}

fn refusal(error: &Error) -> Response<Full<Bytes>> {
    let mut response = Response::new(error.status().to_string().into());
    *response.status_mut() =
        StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
