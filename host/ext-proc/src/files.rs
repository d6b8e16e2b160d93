//! Bodies that are files of manifests, rendered as the command line renders them.

use hyper::header::{ACCEPT_ENCODING, CONTENT_LENGTH, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, RANGE};
use hyper::{Method, StatusCode};
use sartor::engine::{Error, Rendered, Request, Stage};
use sartor_server::lanes::{self, SlowPolicy};
use sartor_server::{Refusal, Server, body, warn};

use crate::Traffic;
use crate::conversation::{BodySendMode, Conversation, Stop};

/// Envoy times the arrival.
const LIMITS: body::Limits = body::Limits { mib: 8, seconds: 0 };

/// Requests whose bodies are manifests.
pub struct Files {
    /// Whether what is downloaded is too.
    pub renders_responses: bool,
    /// The namespace of manifests that name none.
    pub namespace: String,
}

impl Traffic for Files {
    const STAGES: &[Stage] = &[Stage::Render];

    async fn follow(&self, server: &Server, envoy: &mut Conversation) -> Result<(), Stop> {
        let mut head = envoy.request().await?;
        let is_download = self.renders_responses && head.method == Method::GET;
        if is_download && sartor_gateway::is_watch(&head) {
            let why = "this is a watch, which cannot be rendered as a file; start sartor with --upstream";
            return Err(Refusal::new(StatusCode::BAD_REQUEST, why).into());
        }
        // The whole file is needed, as it is: the same one may render differently now.
        for name in
            [ACCEPT_ENCODING, IF_MODIFIED_SINCE, IF_NONE_MATCH, RANGE].into_iter().filter(|_| is_download)
        {
            head.headers.remove(name);
        }
        envoy.pass_request(&head, true).await?;
        let mut warnings = Vec::new();
        if envoy.has_body {
            let mut body = envoy.request_body().await?;
            if !body.is_empty() {
                let rendered = self.render(server, body).await?;
                (body, warnings) = (rendered.text.into(), rendered.warnings);
            }
            head.headers.insert(CONTENT_LENGTH, body.len().into());
            envoy.pass_request_body(&head.headers, body).await?;
        }

        let (code, mut headers) = envoy.response().await?;
        warn(&mut headers, &warnings);
        if !(is_download && code.is_success() && envoy.has_body) {
            return envoy.pass_response(&headers, BodySendMode::None).await;
        }
        headers.remove(ETAG);
        envoy.pass_response(&headers, BodySendMode::Buffered).await?;
        let rendered =
            self.render(server, download(envoy).await?).await.map_err(|refusal| match refusal.code() {
                StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => {
                    Refusal::new(StatusCode::BAD_GATEWAY, refusal.message())
                }
                _ => refusal,
            })?;
        headers.insert(CONTENT_LENGTH, rendered.text.len().into());
        warn(&mut headers, &rendered.warnings);
        envoy.pass_piece(Some(&headers), Some(rendered.text.into())).await
    }
}

impl Files {
    async fn render(&self, server: &Server, body: Vec<u8>) -> Result<Rendered, Refusal> {
        LIMITS.check(body.len())?;
        let (live, namespace) = (server.ready()?, self.namespace.clone());
        let rendered = lanes::run(body.len(), move |time_budget| {
            let request = Request {
                namespace: &namespace,
                lookup: Some(&live.lookup),
                time_budget,
                ..Request::default()
            };
            match live.set.render(&body, &request, |object, request| live.evaluate(object, request)) {
                Err(Error::Failed(failure)) if SlowPolicy::of(&failure, time_budget).is_err() => {
                    Err(SlowPolicy(failure.policy))
                }
                other => Ok(other),
            }
        });
        rendered.await.ok_or_else(Refusal::overloaded)?.map_err(|error| Refusal(error.status()))
    }
}

/// Pieces cannot be held back, since nothing could be sent for them if trailers came in place of a last one.
async fn download(envoy: &mut Conversation) -> Result<Vec<u8>, Stop> {
    let body = envoy.piece().await?;
    let why = "the answer came in parts; --responses needs allow_mode_override in Envoy, and answers with no trailers";
    if envoy.has_body { Err(Refusal::new(StatusCode::BAD_GATEWAY, why).into()) } else { Ok(body) }
}
