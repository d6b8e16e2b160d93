//! sartor's admission webhook.

pub mod registration;

use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use sartor::admission::Review;
use sartor::{Effect, Stage, Subject, Verdict};
use sartor_server::body::{self, overloaded, refuse};
use sartor_server::lanes::{Lane, Lanes};
use sartor_server::{FrontEnd, Live, Response, Server};

use registration::Registration;

/// Handing work to another thread costs as much as evaluating a Pod. So a body up to this size is first tried
/// where it arrived, with little patience; modules are pure, and it can be tried again.
const SMALL_BYTES: usize = 128 << 10;
const SMALL_BUDGET: Duration = Duration::from_millis(5);
const LARGE_BUDGET: Duration = Duration::from_millis(200);

/// Answers AdmissionReviews at `/mutate` and `/validate`.
pub struct Webhook {
    lanes: Lanes,
    /// With its name, the registration to keep current.
    registration: Option<(String, Registration)>,
}

impl Webhook {
    /// A webhook that keeps the named registration current, if it is given one.
    pub fn new(registration: Option<(String, Registration)>) -> Self {
        Self { lanes: Lanes::default(), registration }
    }
}

impl FrontEnd for Webhook {
    const STAGES: &[Stage] = &[Stage::Create, Stage::Update, Stage::Delete];

    async fn handle(&self, server: &Server, request: Request<Incoming>) -> Response {
        let mutates = match request.uri().path() {
            "/mutate" | "/validate" if request.method() != Method::POST => {
                return refuse(StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview");
            }
            "/mutate" => true,
            "/validate" => false,
            _ => return refuse(StatusCode::NOT_FOUND, "the paths are /mutate and /validate"),
        };
        let body = match body::read(request.into_body()).await {
            Ok(body) => body,
            Err(refusal) => return *refusal,
        };
        let Some(live) = server.live() else {
            return refuse(StatusCode::SERVICE_UNAVAILABLE, "the policies are not loaded yet");
        };
        // Under load, requests then move through reading, evaluating and writing in bursts. That keeps each step's
        // code in the processor's caches, and wakes a client once for many answers.
        tokio::task::yield_now().await;
        let job = Arc::new(Job { live, body, mutates });
        let first = match job.clone() {
            job if job.body.bytes.len() <= SMALL_BYTES => Some(job.answer(Some(SMALL_BUDGET))),
            job => self.lanes.run(Lane::Large, move || job.answer(Some(LARGE_BUDGET))).await,
        };
        let answer = match first {
            Some(Err(SlowPolicy(name))) => self.lanes.run(Lane::Slow(name), move || job.answer(None)).await,
            done => done,
        };
        tokio::task::yield_now().await;
        answer.and_then(Result::ok).unwrap_or_else(overloaded)
    }

    async fn accompany(&self, server: &Server) -> anyhow::Result<()> {
        match &self.registration {
            Some((name, registration)) => registration.keep_current(name, server).await,
            None => Ok(()),
        }
    }
}

struct Job {
    live: Arc<Live>,
    body: body::Received,
    mutates: bool,
}

/// The name of a policy that needs more than its budget.
struct SlowPolicy(String);

impl Job {
    fn answer(&self, time_budget: Option<Duration>) -> Result<Response, SlowPolicy> {
        let review = match Review::parse(&self.body.bytes) {
            Ok(review) => review,
            Err(why) => return Ok(refuse(StatusCode::BAD_REQUEST, &why)),
        };
        let reply = |text| Ok(body::respond(StatusCode::OK, "application/json", text));
        let Some(object) = &review.object else { return reply(review.allow()) };
        let request = sartor::Request { lookup: Some(&self.live.lookup), time_budget, ..review.request() };
        let log = |policy: &str, reason: &dyn std::fmt::Display, what: &str| {
            let Subject { kind, namespace, name, .. } = Subject::of(object, &request);
            tracing::warn!(policy, kind, namespace, name, stage = %request.stage, %reason, "{what}");
        };
        match self.live.set.evaluate(object, &request) {
            Ok(outcome) => {
                for step in &outcome.steps {
                    self.live.metrics[step.policy.position].count(step);
                    if let Effect::Skipped(why) = &step.effect {
                        log(&step.policy.name, why, "skipped");
                    }
                }
                for (policy, found) in outcome.trials() {
                    self.live.shadow(policy.position, found.clone(), &request);
                }
                if let Verdict::Deny(policy, denial) = &outcome.verdict {
                    log(&policy.name, denial, "denied");
                }
                reply(review.respond(&outcome, self.mutates))
            }
            Err(failure) if failure.timed_out && time_budget.is_some() => Err(SlowPolicy(failure.policy)),
            Err(failure) => {
                self.live.metrics[failure.position].count_failure();
                log(&failure.policy, &failure.message, "failed");
                reply(review.fail(&failure))
            }
        }
    }
}
