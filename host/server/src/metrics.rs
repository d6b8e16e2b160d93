//! Prometheus metrics.

use std::collections::HashSet;

use hyper::StatusCode;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use sartor::engine::{Effect, PolicySet, Step};

const OUTCOMES: [&str; 6] = ["unchanged", "changed", "denied", "hidden", "skipped", "error"];

type Labels<const N: usize> = [(&'static str, String); N];

/// A server's metrics.
pub struct Metrics {
    registry: Mutex<Registry>,
    calls: Family<Labels<2>, Counter>,
    time: Family<Labels<1>, Histogram, fn() -> Histogram>,
    responses: Family<[(&'static str, u16); 1], Counter>,
    pub(crate) swaps: Counter,
    pub(crate) failed_loads: Counter,
    pub(crate) load_errors: Gauge,
    pub(crate) certificate_expiry: Gauge,
}

/// One policy's series, found once so that a request need not look them up.
pub(crate) struct PolicyMetrics {
    calls: [Counter; OUTCOMES.len()],
    time: Histogram,
}

impl PolicyMetrics {
    /// Counts one call that returned.
    pub fn count(&self, step: &Step) {
        let outcome = match step.effect {
            Effect::Unchanged | Effect::NotApplicable(_) => 0,
            Effect::Changed { .. } => 1,
            Effect::Denied(_) => 2,
            Effect::Hidden => 3,
            Effect::Skipped(_) => 4,
        };
        self.calls[outcome].inc();
        self.time.observe(step.elapsed.as_secs_f64());
    }

    /// Counts one call that failed its request.
    pub fn count_failure(&self) {
        self.calls[5].inc();
    }
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("sartor").into(),
            calls: Family::default(),
            time: Family::new_with_constructor(|| Histogram::new(exponential_buckets(25e-6, 4.0, 9))),
            responses: Family::default(),
            swaps: Counter::default(),
            failed_loads: Counter::default(),
            load_errors: Gauge::default(),
            certificate_expiry: Gauge::default(),
        };
        let registry = metrics.registry.get_mut();
        registry.register("policy_calls", "Calls of each policy, by outcome", metrics.calls.clone());
        registry.register("policy_duration_seconds", "The time of each policy's calls", metrics.time.clone());
        registry.register("responses", "Answers, by HTTP status", metrics.responses.clone());
        registry.register("swaps", "Sets of policies put into service", metrics.swaps.clone());
        registry.register(
            "failed_loads",
            "Changes of policies or certificates that did not load",
            metrics.failed_loads.clone(),
        );
        registry.register(
            "load_errors",
            "Errors that keep policies from serving as written",
            metrics.load_errors.clone(),
        );
        registry.register(
            "certificate_expiry_timestamp_seconds",
            "When the serving certificate expires",
            metrics.certificate_expiry.clone(),
        );
        metrics
    }

    /// Adds a front end's own metric, and gives it back.
    pub fn add<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        self.registry.lock().register(name, help, metric.clone());
        metric
    }

    /// The series of each policy in `new`. Those of policies that only `old` has are dropped.
    pub(crate) fn of_policies(&self, old: Option<&PolicySet>, new: &PolicySet) -> Vec<PolicyMetrics> {
        // The encoder writes label values as they are.
        let policy =
            |name: &str| ("policy", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
        let outcomes = |name: &str| OUTCOMES.map(|outcome| [policy(name), ("outcome", outcome.into())]);
        let kept: HashSet<&str> = new.policies().iter().map(|policy| &*policy.name).collect();
        for gone in old.iter().flat_map(|old| old.policies()).filter(|policy| !kept.contains(&*policy.name)) {
            self.time.remove(&[policy(&gone.name)]);
            outcomes(&gone.name).iter().for_each(|labels| _ = self.calls.remove(labels));
        }
        let series = |name: &str| PolicyMetrics {
            calls: outcomes(name).map(|labels| self.calls.get_or_create_owned(&labels)),
            time: self.time.get_or_create_owned(&[policy(name)]),
        };
        new.policies().iter().map(|policy| series(&policy.name)).collect()
    }

    pub(crate) fn count_response(&self, status: StatusCode) {
        self.responses.get_or_create(&[("code", status.as_u16())]).inc();
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry.lock())
            .expect("a String takes any text");
        text
    }
}
