//! The admin port.

use std::sync::atomic::Ordering;

use hyper::StatusCode;
use sartor::engine::Policy;
use serde_json::json;

use crate::body::{Response, respond as with};
use crate::{Live, Server};

const TEXT: &str = "text/plain; charset=utf-8";

pub(crate) fn respond(server: &Server, path: &str) -> Response {
    let unready = |why: &str| with(StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{why}\n"));
    match path {
        "/readyz" if server.is_draining.load(Ordering::Relaxed) => unready("draining"),
        "/readyz" if server.live().is_none() => unready("the policies are not loaded yet"),
        "/healthz" | "/readyz" => with(StatusCode::OK, TEXT, "ok\n".into()),
        "/metrics" => with(
            StatusCode::OK,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
            server.metrics.text(),
        ),
        "/policies" => with(StatusCode::OK, "application/json", format!("{:#}\n", policies(server))),
        _ => with(
            StatusCode::NOT_FOUND,
            TEXT,
            "the paths are /healthz, /readyz, /metrics and /policies\n".into(),
        ),
    }
}

fn policies(server: &Server) -> serde_json::Value {
    let live = server.live();
    let describe = |live: &Live, policy: &Policy| {
        let module = json!({"name": policy.module.name, "version": policy.module.version, "digest": policy.module.digest});
        let candidate = policy.trial.as_ref().map(|trial| {
            let mut candidate = live.tallies[policy.position].json();
            (candidate["module"], candidate["error"]) = (json!(trial.module), json!(trial.error()));
            candidate
        });
        let mode = if policy.is_audit { "audit" } else { "enforce" };
        json!({"name": policy.name, "module": module, "mode": mode, "idle": policy.why_idle, "candidate": candidate})
    };
    let policies = live.iter().flat_map(|live| {
        live.set.policies().iter().filter(|policy| policy.is_document()).map(|policy| describe(live, policy))
    });
    let generation = live.as_ref().map_or(0, |live| live.generation);
    json!({"generation": generation, "policies": policies.collect::<Vec<_>>(), "errors": server.errors()})
}
