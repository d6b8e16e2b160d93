//! Translates between an AdmissionReview v1 and an evaluation.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sartor_manifest::{diff, pointer};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Effect, Failure, Json, Outcome, Request, Stage, Step, User, Verdict};

const API_VERSION: &str = "admission.k8s.io/v1";

/// The API server asks for warnings no longer than this, and drops those past about this many.
const WARNING_CHARACTERS: usize = 120;
const MAX_WARNINGS: usize = 30;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    request: Body<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    uid: String,
    operation: Operation,
    namespace: Option<String>,
    sub_resource: Option<String>,
    user_info: Option<UserInfo>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Deserialize)]
struct UserInfo {
    username: Option<String>,
    groups: Option<Vec<String>>,
}

/// What an API server asks about one request.
pub struct Review {
    uid: String,
    /// The object to evaluate, which for a deletion is the stored one. Some requests have none.
    pub object: Option<Json>,
    old_object: Option<Json>,
    stage: Stage,
    namespace: String,
    subresource: String,
    user: Option<User>,
}

impl Review {
    /// Reads an AdmissionReview. The error never quotes an object.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let invalid = |why: &dyn std::fmt::Display| format!("this is not an AdmissionReview v1: {why}");
        let text = str::from_utf8(bytes).map_err(|error| invalid(&error))?;
        let Envelope { api_version, request } =
            serde_json::from_str(text).map_err(|error| invalid(&error))?;
        if api_version != API_VERSION {
            return Err(invalid(&format!("its apiVersion is not {API_VERSION}")));
        }
        let read = |raw: Option<&RawValue>| match raw
            .map(|raw| Json::from_valid_within_depth(raw.get()))
            .transpose()?
        {
            Some(value) if !value.is_object() => {
                Err(invalid(&format!("its object is {}", value.type_name())))
            }
            value => Ok(value),
        };
        let (new, old) = (read(request.object)?, read(request.old_object)?);
        let (stage, object, old_object) = match request.operation {
            Operation::Create | Operation::Update if new.is_none() => {
                return Err(invalid(&"it has no object"));
            }
            Operation::Update if old.is_none() => return Err(invalid(&"it has no oldObject")),
            Operation::Create => (Stage::Create, new, None),
            Operation::Update => (Stage::Update, new, old),
            Operation::Delete => (Stage::Delete, old, None),
            Operation::Connect => (Stage::Create, None, None),
        };
        Ok(Self {
            uid: request.uid,
            object,
            old_object,
            stage,
            namespace: request.namespace.unwrap_or_default(),
            subresource: request.sub_resource.unwrap_or_default(),
            user: request.user_info.map(|user| User {
                name: user.username.unwrap_or_default(),
                groups: user.groups.unwrap_or_default(),
            }),
        })
    }

    /// The object's circumstances.
    pub fn request(&self) -> Request<'_> {
        Request {
            stage: self.stage,
            old_object: self.old_object.as_ref(),
            namespace: &self.namespace,
            subresource: &self.subresource,
            user: self.user.as_ref(),
            ..Request::default()
        }
    }

    /// The answer that lets the request pass as it is.
    pub fn allow(&self) -> String {
        self.answer(true, Vec::new())
    }

    /// The answer for an outcome. Without `mutates`, it has no patch, as a validating webhook's must not.
    pub fn respond(&self, outcome: &Outcome, mutates: bool) -> String {
        let mut fields = Vec::new();
        let is_allowed = matches!(outcome.verdict, Verdict::Allow);
        if let Verdict::Deny(policy, denial) = &outcome.verdict {
            let mut status = status(denial.code, format!("policy {}: {denial}", policy.name));
            // kubectl shows an Invalid status through its causes.
            if denial.code == 422 {
                let cause = Json::object([
                    ("field", &pointer::dotted(&denial.field)),
                    ("message", &format!("{} (policy {})", denial.message, policy.name)),
                ]);
                let mut details = Json::object([
                    ("kind", outcome.original["kind"].clone()),
                    ("name", outcome.original["metadata"]["name"].clone()),
                ]);
                details.set("causes", vec![cause]);
                status.set("details", details);
            }
            fields.push(("status", status));
        } else if let Some(patch) = diff::patch(&outcome.original, &outcome.object).filter(|_| mutates) {
            fields
                .extend([("patchType", "JSONPatch".into()), ("patch", BASE64_STANDARD.encode(patch).into())]);
        }
        let annotations = audit_annotations(outcome, is_allowed && !fields.is_empty());
        fields.extend(annotations.has_children().then_some(("auditAnnotations", annotations)));
        let warnings =
            outcome.warnings.iter().take(MAX_WARNINGS).map(|warning| one_short_line(&warning.to_string()));
        fields.extend((!outcome.warnings.is_empty()).then(|| ("warnings", warnings.collect())));
        self.answer(is_allowed, fields)
    }

    /// The answer that refuses the request because a policy could not be applied.
    pub fn fail(&self, failure: &Failure) -> String {
        self.answer(false, vec![("status", status(500, failure.to_string()))])
    }

    fn answer(&self, allowed: bool, fields: Vec<(&str, Json)>) -> String {
        let response = Json::object::<_, Json>(
            [("uid", (&self.uid).into()), ("allowed", allowed.into())].into_iter().chain(fields),
        );
        [
            r#"{"apiVersion":""#,
            API_VERSION,
            r#"","kind":"AdmissionReview","response":"#,
            &response.text(),
            "}",
        ]
        .concat()
    }
}

fn status(code: u16, message: String) -> Json {
    let mut status = Json::object::<_, Json>([("code", i64::from(code).into()), ("message", message.into())]);
    match code {
        403 => status.set("reason", "Forbidden"),
        422 => status.set("reason", "Invalid"),
        _ => {}
    }
    status
}

/// The policies that did something, by what they did.
fn audit_annotations(outcome: &Outcome, is_patched: bool) -> Json {
    let key = |step: &Step| match (&step.effect, step.policy.is_audit) {
        (Effect::Changed { .. }, false) => is_patched.then_some("changed-by"),
        (Effect::Changed { .. }, true) => Some("would-change"),
        (Effect::Denied(_), false) => Some("denied-by"),
        (Effect::Denied(_), true) => Some("would-deny"),
        (Effect::Skipped(_), _) => Some("skipped"),
        _ => None,
    };
    let mut annotations = Json::empty_object();
    for (key, name) in outcome.steps.iter().filter_map(|step| Some((key(step)?, &step.policy.name))) {
        let names =
            annotations[key].as_str().map_or_else(|| name.clone(), |earlier| format!("{earlier},{name}"));
        annotations.set(key, names);
    }
    annotations
}

/// A warning travels in an HTTP header.
fn one_short_line(text: &str) -> String {
    let mut characters: Vec<char> = text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    if characters.len() > WARNING_CHARACTERS {
        characters.splice(WARNING_CHARACTERS - 3.., "...".chars());
    }
    characters.into_iter().collect()
}
