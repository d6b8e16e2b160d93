//! sartor's admission webhook.

pub mod registration;

use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use sartor::engine::{Review, Stage};
use sartor_server::lanes::{self, SlowPolicy};
use sartor_server::{FrontEnd, Handler, Live, Refusal, Response, Server, body};

use registration::Registration;

/// A review holds two objects of up to 3 MiB, and comes from nearby.
const REVIEW_LIMITS: body::Limits = body::Limits { mib: 7, seconds: 5 };

/// Answers AdmissionReviews at `/mutate` and `/validate`.
pub struct Webhook {
    /// With its name, the registration to keep current.
    registration: Option<(String, Registration)>,
}

impl Webhook {
    /// A webhook that keeps the named registration current, if it is given one.
    pub fn new(registration: Option<(String, Registration)>) -> Self {
        Self { registration }
    }
}

impl Handler for Webhook {
    async fn handle(
        self: Arc<Self>,
        server: Arc<Server>,
        request: Request<Incoming>,
    ) -> Result<Response, Refusal> {
        let mutates = match request.uri().path() {
            "/mutate" | "/validate" if request.method() != Method::POST => {
                return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview"));
            }
            "/mutate" => true,
            "/validate" => false,
            _ => return Err(Refusal::new(StatusCode::NOT_FOUND, "the paths are /mutate and /validate")),
        };
        let (body, live) = (body::read(request.into_body(), REVIEW_LIMITS).await?, server.ready()?);
        // Under load, requests then move through reading, evaluating and writing in bursts. That keeps each step's
        // code in the processor's caches, and wakes a client once for many answers.
        tokio::task::yield_now().await;
        let answer =
            lanes::run(body.bytes.len(), move |budget| answer(&live, body.as_ref(), mutates, budget)).await;
        tokio::task::yield_now().await;
        answer.ok_or_else(Refusal::overloaded)
    }
}

impl FrontEnd for Webhook {
    const NAME: &str = "webhook";
    const STAGES: &[Stage] = &Stage::ADMISSION;

    async fn accompany(&self, server: &Arc<Server>) -> anyhow::Result<()> {
        match &self.registration {
            Some((name, registration)) => registration.keep_current(name, server).await,
            None => std::future::pending().await,
        }
    }
}

fn answer(
    live: &Arc<Live>,
    body: &[u8],
    mutates: bool,
    time_budget: Option<Duration>,
) -> Result<Response, SlowPolicy> {
    let review = match Review::parse(body) {
        Ok(review) => review,
        Err(why) => return Ok(Refusal::new(StatusCode::BAD_REQUEST, &why).into()),
    };
    let request = sartor::engine::Request { lookup: Some(&live.lookup), time_budget, ..review.request() };
    let result = review.object.as_ref().map(|object| live.evaluate(object, &request));
    if let Some(Err(failure)) = &result {
        SlowPolicy::of(failure, time_budget)?;
    }
    Ok(body::respond(StatusCode::OK, "application/json", review.answer(result, mutates)))
}
