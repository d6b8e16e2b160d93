//! One generation of policies, and evaluating with it as every server does: counted, logged and shadowed.

use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use sartor::engine::{
    Effect, Failure, Json, Lookup, Outcome, PolicySet, Request, Stage, Subject, User, Verdict, status,
};

use crate::Refusal;
use crate::lanes::{self, SlowPolicy};
use crate::metrics::PolicyMetrics;
use crate::shadow::Tally;

/// One generation of policies. A request holds one from start to end.
pub struct Live {
    /// The policies.
    pub set: PolicySet,
    /// Where they look up other objects.
    pub lookup: Arc<dyn Lookup>,
    /// Counts the swaps so far.
    pub generation: u64,
    /// By each policy's position.
    pub(crate) metrics: Vec<PolicyMetrics>,
    pub(crate) tallies: Vec<Tally>,
}

/// A [`Request`] that owns its parts, so that it can move to another thread.
#[derive(Clone, Default)]
#[allow(missing_docs, reason = "as in Request")]
pub struct Circumstances {
    pub stage: Stage,
    pub old_object: Option<Json>,
    pub namespace: String,
    pub subresource: String,
    pub user: Option<User>,
    pub client: String,
    /// In place of the generation's own.
    pub lookup: Option<Arc<dyn Lookup>>,
}

impl Circumstances {
    pub(crate) fn of(request: &Request) -> Self {
        let [namespace, subresource, client] =
            [request.namespace, request.subresource, request.client].map(String::from);
        let (old_object, user) = (request.old_object.cloned(), request.user.cloned());
        Self { stage: request.stage, old_object, namespace, subresource, user, client, lookup: None }
    }

    pub(crate) fn request<'a>(&'a self, live: &'a Live, time_budget: Option<Duration>) -> Request<'a> {
        Request {
            stage: self.stage,
            old_object: self.old_object.as_ref(),
            namespace: &self.namespace,
            subresource: &self.subresource,
            user: self.user.as_ref(),
            client: &self.client,
            lookup: Some(self.lookup.as_ref().unwrap_or(&live.lookup)),
            time_budget,
        }
    }
}

/// What the policies made of an object that they did not refuse.
pub struct Judgement {
    /// The object after every change.
    pub object: Json,
    /// Whether the client must not see it.
    pub is_hidden: bool,
    /// The names of the policies that changed it, with commas between; absent if they left it as it was.
    pub changed_by: Option<String>,
    /// For the user.
    pub warnings: Vec<String>,
}

impl Live {
    /// Evaluates on this thread. A policy that runs over the request's time budget has not failed yet.
    pub fn evaluate<'a>(
        self: &'a Arc<Self>,
        object: &Json,
        request: &Request,
    ) -> Result<Outcome<'a>, Failure> {
        let log = |policy: &str, reason: &dyn std::fmt::Display, what: &str| {
            let Subject { kind, namespace, name, .. } = Subject::of(object, request);
            tracing::warn!(policy, kind, namespace, name, stage = %request.stage, %reason, "{what}");
        };
        let outcome = match self.set.evaluate(object, request) {
            Ok(outcome) => outcome,
            Err(failure) if SlowPolicy::of(&failure, request.time_budget).is_err() => return Err(failure),
            Err(failure) => {
                self.metrics[failure.position].count_failure();
                log(&failure.policy, &failure.message, "failed");
                return Err(failure);
            }
        };
        for step in &outcome.steps {
            self.metrics[step.policy.position].count(step);
            if let Effect::Skipped(why) = &step.effect {
                log(&step.policy.name, why, "skipped");
            }
        }
        for (policy, found) in outcome.trials() {
            self.shadow(policy.position, found.clone(), request);
        }
        if let Verdict::Deny(policy, denial) = &outcome.verdict {
            log(&policy.name, denial, "denied");
        }
        Ok(outcome)
    }

    /// Evaluates without holding up other requests. A denial or a failure is a refusal.
    pub async fn judge(
        self: &Arc<Self>,
        object: &Json,
        circumstances: &Arc<Circumstances>,
    ) -> Result<Judgement, Refusal> {
        let (live, object, circumstances) = (self.clone(), object.clone(), circumstances.clone());
        let judge = lanes::run(object.text().len(), move |budget| {
            match live.evaluate(&object, &circumstances.request(&live, budget)) {
                Ok(outcome) => Ok(judgement(outcome)),
                Err(failure) => SlowPolicy::of(&failure, budget)
                    .map(|()| Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, failure.to_string()))),
            }
        });
        judge.await.ok_or_else(Refusal::overloaded)?
    }
}

fn judgement(outcome: Outcome) -> Result<Judgement, Refusal> {
    if let Verdict::Deny(policy, denial) = &outcome.verdict {
        return Err(Refusal(status::denial(&policy.name, denial, &outcome.original)));
    }
    let changers = || {
        let steps = outcome
            .steps
            .iter()
            .filter(|step| matches!(step.effect, Effect::Changed { .. }) && !step.policy.is_audit);
        let mut names: Vec<&str> = steps.map(|step| &*step.policy.name).collect();
        names.dedup();
        names.join(",")
    };
    Ok(Judgement {
        is_hidden: matches!(outcome.verdict, Verdict::Hide),
        changed_by: outcome.is_changed().then(changers),
        warnings: outcome.warnings.iter().map(ToString::to_string).collect(),
        object: outcome.object,
    })
}
