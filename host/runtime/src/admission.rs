//! Translates between an AdmissionReview v1 and an evaluation.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sartor_manifest::diff;

use crate::{Effect, Failure, Json, Outcome, Request, Stage, Step, User, Verdict, status};

const API_VERSION: &str = "admission.k8s.io/v1";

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
        let text = str::from_utf8(bytes).map_err(|error| error.to_string());
        let review = text.and_then(Json::checked).and_then(|review| Ok(Self::read(&review)?));
        review.map_err(|why| format!("this is not an AdmissionReview v1: {why}"))
    }

    fn read(review: &Json) -> Result<Self, &'static str> {
        let request = &review["request"];
        if review["apiVersion"] != API_VERSION {
            return Err("its apiVersion is another");
        }
        let object = |key: &str, missing| Some(request[key].clone()).filter(Json::is_object).ok_or(missing);
        let (new, old) = (object("object", "it has no object"), object("oldObject", "it has no oldObject"));
        let (stage, object, old_object) = match request["operation"].str_or_empty() {
            "CREATE" => (Stage::Create, Some(new?), None),
            "UPDATE" => (Stage::Update, Some(new?), Some(old?)),
            "DELETE" => (Stage::Delete, old.ok(), None),
            "CONNECT" => (Stage::Create, None, None),
            _ => return Err("its request has no known operation"),
        };
        let text = |value: &Json| value.str_or_empty().to_owned();
        Ok(Self {
            uid: request["uid"].as_str().ok_or("its request has no uid")?.into(),
            object,
            old_object,
            stage,
            namespace: text(&request["namespace"]),
            subresource: text(&request["subResource"]),
            user: request.get("userInfo").map(User::of),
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

    /// The answer, given what the policies made of its object if it has one. Without `mutates` it has no patch,
    /// as a validating webhook's must not.
    pub fn answer(&self, result: Option<Result<Outcome, Failure>>, mutates: bool) -> String {
        match result {
            None => self.text(true, Vec::new()),
            Some(Ok(outcome)) => self.respond(&outcome, mutates),
            Some(Err(failure)) => {
                self.text(false, vec![("status", status::failure(500, &failure.to_string()))])
            }
        }
    }

    fn respond(&self, outcome: &Outcome, mutates: bool) -> String {
        let mut fields = Vec::new();
        let is_allowed = matches!(outcome.verdict, Verdict::Allow);
        if let Verdict::Deny(policy, denial) = &outcome.verdict {
            fields.push(("status", status::denial(&policy.name, denial, &outcome.original)));
        } else if let Some(patch) = diff::patch(&outcome.original, &outcome.object).filter(|_| mutates) {
            fields
                .extend([("patchType", "JSONPatch".into()), ("patch", BASE64_STANDARD.encode(patch).into())]);
        }
        let annotations = audit_annotations(outcome, is_allowed && !fields.is_empty());
        fields.extend(annotations.has_children().then_some(("auditAnnotations", annotations)));
        fields.extend(
            (!outcome.warnings.is_empty())
                .then(|| ("warnings", status::warnings(&outcome.warnings).collect())),
        );
        self.text(is_allowed, fields)
    }

    fn text(&self, allowed: bool, fields: Vec<(&str, Json)>) -> String {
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
