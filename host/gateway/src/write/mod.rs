//! Makes a covered write obey its policies, or refuses it. The client's verb, credentials and query stay.

mod apply;
mod patch;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::body::Bytes;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use sartor::engine::{Json, Policy, Prospect, Stage};
use sartor::manifest::patch::put;
use sartor::manifest::text::{self, Document};
use sartor_server::{Judgement, Refusal};

use crate::protobuf::{self, PROTOBUF};
use crate::read::MARKER;
use crate::route::{Verb, with_parameter};
use crate::{Exchange, JSON, media_type};

const YAML: &str = "application/yaml";
const APPLY: &str = "application/apply-patch+yaml";
const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

/// What to send in place of the client's body.
#[derive(Default)]
pub struct Write {
    /// The body.
    pub body: Bytes,
    /// Its type, if that is no longer the client's.
    content_type: Option<&'static str>,
    warnings: Vec<String>,
    /// Whether it holds for one version of the object alone, and so is worth making again after a conflict.
    pub(crate) is_pinned: bool,
}

impl Write {
    fn of(body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// Makes the request's headers describe the body.
    pub fn describe(&self, headers: &mut HeaderMap) {
        headers.insert(CONTENT_LENGTH, self.body.len().into());
        self.content_type.map(|it| headers.insert(CONTENT_TYPE, HeaderValue::from_static(it)));
    }

    /// Adds the policies' warnings to the answer's headers, for kubectl to print.
    pub fn warn(&self, headers: &mut HeaderMap) {
        sartor_server::warn(headers, &self.warnings);
    }
}

impl Exchange {
    /// What the policies make of the client's `body`. Nothing is stored yet.
    pub async fn write(&self, body: Bytes) -> Result<Write, Refusal> {
        let media = Some(media_type(&self.headers)).filter(|media| !media.is_empty()).unwrap_or(JSON);
        let result = match self.route.verb {
            Verb::Delete => self.delete(&body).await,
            Verb::DeleteCollection => Ok(Write::of(body.clone())),
            _ if self.route.subresource == "scale" => self.scale(media, &body).await,
            _ if media == PROTOBUF => return self.protobuf(body),
            _ => self.text(media, &body).await,
        };
        let is_audited_alone = self.enforcer(|prospect| prospect).is_none() && !self.may_carry_view();
        result.or_else(|refusal| if is_audited_alone { Ok(Write::of(body)) } else { Err(refusal) })
    }

    /// The first enforcing policy that this write may reach, given whatever more `known` adds.
    fn enforcer<'a>(&'a self, known: impl Fn(Prospect<'a>) -> Prospect<'a>) -> Option<&'a Policy> {
        self.write_stages()
            .iter()
            .find_map(|stage| self.live.set.reach(&known(self.prospect(*stage))).enforcer())
    }

    /// A refusal that names the policy.
    fn refusal(&self, code: StatusCode, why: impl std::fmt::Display) -> Refusal {
        let who = self
            .enforcer(|prospect| prospect)
            .map_or("sartor".into(), |policy| format!("policy {}", policy.name));
        Refusal::new(code, format!("{who} must see this {}, but {why}", self.kind()))
    }

    /// Policies cannot read protobuf, but its name and labels may show that none is about it.
    fn protobuf(&self, body: Bytes) -> Result<Write, Refusal> {
        let metadata = protobuf::metadata(&body)
            .ok_or_else(|| self.refusal(StatusCode::BAD_REQUEST, "its protobuf is broken"))?;
        refuse_view(metadata.annotations.contains_key(MARKER))?;
        let name = if metadata.name.is_empty() { &metadata.generate_name } else { &metadata.name };
        let Some(policy) =
            self.enforcer(|it| Prospect { name: Some(name), labels: Some(&metadata.labels), ..it })
        else {
            return Ok(Write::of(body));
        };
        let remedy = "send JSON (kubectl: create -f or apply; controllers: --kube-api-content-type=application/json), or use sartor's webhook";
        let message =
            format!("policy {} covers this {}, and cannot read protobuf; {remedy}", policy.name, self.kind());
        Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message))
    }

    async fn text(&self, media: &str, body: &Bytes) -> Result<Write, Refusal> {
        let known: &[&str] = match self.route.verb {
            Verb::Patch => &[APPLY, JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH],
            _ => &[JSON, YAML],
        };
        if !known.contains(&media) {
            let why = format!("it cannot read {media:?}; send {}", known.join(" or "));
            return Err(self.refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, why));
        }
        let document = only_document(body).map_err(|why| self.refusal(StatusCode::BAD_REQUEST, why))?;
        let sent = document.value();
        let sets_marker = |operation: &Json| {
            operation["op"] != "remove" && operation.text().replace("~1", "/").contains(MARKER)
        };
        refuse_view(
            !sent["metadata"]["annotations"][MARKER].is_null() || sent.items().iter().any(sets_marker),
        )?;
        if !self.is_covered_write() {
            return Ok(Write::of(body.clone()));
        }
        if sent.is_object() == (media == JSON_PATCH) {
            return Err(self.refusal(StatusCode::BAD_REQUEST, format!("the body is {}", sent.type_name())));
        }
        if let Some(key) = sent.members().iter().map(|member| member.key()).find(|key| is_miscased_type(key))
        {
            return Err(
                self.refusal(StatusCode::BAD_REQUEST, format!("its key {key:?} is in the wrong case"))
            );
        }
        let judged = match (self.route.verb, media) {
            (Verb::Patch, APPLY) => self.apply(&self.as_understood(sent)).await?,
            (Verb::Patch, _) => return self.patch(media, sent, body).await,
            (Verb::Create, _) => self.judge(sent, None).await?,
            _ => self.judge(sent, self.stored().await?).await?,
        };
        let body =
            if judged.changed_by.is_some() { document.rewrite(&judged.object).into() } else { body.clone() };
        Ok(Write { warnings: judged.warnings, ..Write::of(body) })
    }

    async fn delete(&self, options: &Bytes) -> Result<Write, Refusal> {
        let mut write = Write::of(options.clone());
        if let Some(stored) = self.stored().await? {
            write.warnings =
                self.live.judge(&stored, &self.circumstances(Stage::Delete, None)).await?.warnings;
        }
        Ok(write)
    }

    /// Evaluates `object` as one that is created, or that replaces `stored`.
    async fn judge(&self, object: &Json, stored: Option<Json>) -> Result<Judgement, Refusal> {
        let stage = if stored.is_some() { Stage::Update } else { Stage::Create };
        self.live.judge(&self.as_understood(object), &self.circumstances(stage, stored)).await
    }

    /// `sent` as the API server takes it before admission, so that no field which it drops or folds misleads a policy.
    fn as_understood(&self, sent: &Json) -> Json {
        let mut object = self.typed(sent);
        if !self.is_namespaced() {
            put(&mut object, "/metadata/namespace", None);
        }
        if self.route.group().is_empty() && self.kind() == "Secret" {
            // What is no text must stay wrong, for the API server to refuse.
            let encoded = |value: &Json| {
                value.as_str().map_or(value.clone(), |text| BASE64_STANDARD.encode(text).into())
            };
            if let Some(plain) = object.remove("stringData").filter(Json::has_children) {
                object
                    .child("data")
                    .set_all(plain.members().iter().map(|entry| (entry.key(), encoded(&entry.value))));
            }
        }
        object
    }

    /// The object that the request is about, if it exists.
    async fn stored(&self) -> Result<Option<Json>, Refusal> {
        let (caller, path) = (self.caller(), self.route.object_path());
        let mut stored = caller.get(&path).await;
        let is_forbidden = |stored: &Result<Json, Refusal>| {
            stored.as_ref().is_err_and(|it| it.code() == StatusCode::FORBIDDEN)
        };
        // An empty patch shows the object to a user who may only patch it.
        if is_forbidden(&stored) {
            stored = caller.ask(Method::PATCH, &format!("{path}?dryRun=All"), MERGE_PATCH, "{}".into()).await;
        }
        match stored {
            _ if is_forbidden(&stored) => Err(self.refusal(
                StatusCode::FORBIDDEN,
                "you may not get it; ask for that right, or use sartor's webhook",
            )),
            Err(refusal) if refusal.code() == StatusCode::NOT_FOUND => Ok(None),
            stored => stored.map(Some),
        }
    }

    /// What the API server would store, if the request had this body.
    async fn dry_run(&self, media: &str, body: Bytes) -> Result<Json, Refusal> {
        let method = if self.route.verb == Verb::Patch { Method::PATCH } else { Method::PUT };
        self.caller().ask(method, &with_parameter(&self.uri, "dryRun=All"), media, body).await
    }
}

fn only_document(body: &[u8]) -> Result<Document<'_>, String> {
    let pieces = text::split(str::from_utf8(body).map_err(|_| "the body is not valid UTF-8")?);
    let [piece] = &pieces[..] else {
        return Err(format!("the body holds {} documents; send one", pieces.len()));
    };
    let document = piece.parse().map_err(|note| format!("the body cannot be read: {note}"))?;
    // The API server blends a repeated key's values, and would store what no policy has seen.
    match document.warnings().first() {
        Some(repeat) => Err(format!("the body is ambiguous: {repeat}")),
        None => Ok(document),
    }
}

/// The API server takes a body's type from such a key, where policies would go by the one that is spelled right.
fn is_miscased_type(key: &str) -> bool {
    ["apiVersion", "kind"]
        .iter()
        .any(|right| key != *right && key.to_lowercase().to_uppercase() == right.to_uppercase())
}

fn refuse_view(is_marked: bool) -> Result<(), Refusal> {
    let message = format!(
        "this object is a view that a policy rewrote, as its annotation {MARKER} shows; read the stored one from the API server directly, and write that"
    );
    if is_marked { Err(Refusal::new(StatusCode::FORBIDDEN, message)) } else { Ok(()) }
}
