//! Refusals and warnings, as Kubernetes' clients expect them.

use sartor_manifest::pointer;

use crate::{Denial, Json};

/// The API server asks for warnings no longer than this, and drops those past about this many.
const WARNING_CHARACTERS: usize = 120;
const MAX_WARNINGS: usize = 30;

/// The Status of a failed request.
pub fn failure(code: u16, message: &str) -> Json {
    let mut status =
        Json::object([("apiVersion", "v1"), ("kind", "Status"), ("status", "Failure"), ("message", message)]);
    status.set("code", i64::from(code));
    let reason = match code {
        400 => "BadRequest",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        413 => "RequestEntityTooLarge",
        415 => "UnsupportedMediaType",
        _ => return status,
    };
    status.set("reason", reason);
    status
}

/// The Status by which `policy` refuses `object`.
pub fn denial(policy: &str, denial: &Denial, object: &Json) -> Json {
    let mut status = failure(denial.code, &format!("policy {policy}: {denial}"));
    // kubectl shows an Invalid status through its causes.
    if denial.code == 422 {
        let message = format!("{} (policy {policy})", denial.message);
        let cause = Json::object([("field", pointer::dotted(&denial.field)), ("message", message)]);
        let mut details =
            Json::object([("kind", object["kind"].clone()), ("name", object["metadata"]["name"].clone())]);
        details.set("causes", vec![cause]);
        status.set("reason", "Invalid");
        status.set("details", details);
    }
    status
}

/// The first warnings, each as one short line.
pub fn warnings(all: impl IntoIterator<Item = impl ToString>) -> impl Iterator<Item = String> {
    all.into_iter().take(MAX_WARNINGS).map(|warning| {
        let mut characters: Vec<char> =
            warning.to_string().chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
        if characters.len() > WARNING_CHARACTERS {
            characters.splice(WARNING_CHARACTERS - 3.., "...".chars());
        }
        characters.into_iter().collect()
    })
}

/// The same as values of the header `Warning`, which kubectl prints.
pub fn warning_headers(all: &[String]) -> impl Iterator<Item = String> {
    warnings(all).map(|warning| format!("299 - \"{}\"", warning.replace('\\', "\\\\").replace('"', "\\\"")))
}
