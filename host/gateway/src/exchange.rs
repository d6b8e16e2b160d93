//! Decides from a request's head what policies have to do with it, and what must be refused.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use hyper::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode, Uri};
use sartor::engine::{Json, Prospect, Reach, Stage, User};
use sartor_server::{Circumstances, Live, Refusal, Server};

use crate::caller::{Api, Caller, Resource, client_of};
use crate::read::memory::Memory;
use crate::route::{Route, Verb};
use crate::upstream::{Upstreams, authority};

/// The options that say how the API server is spoken to.
#[derive(Args)]
pub struct RuleArgs {
    /// An API server, as https://HOST:PORT; with several, the next takes over from one that cannot be reached
    #[arg(long, value_name = "URL", required = true, value_delimiter = ',', value_parser = authority, requires = "upstream_ca")]
    upstream: Vec<Authority>,
    /// The CA of the API servers' certificates, in PEM
    #[arg(long, value_name = "FILE", required = false, requires = "upstream")]
    upstream_ca: PathBuf,
    /// Lets clients patch what they see rewritten. A kubelet and a scheduler need `status`
    #[arg(long, value_name = "WHAT")]
    allow_view_patches: Option<ViewPatches>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ViewPatches {
    Status,
    All,
}

/// What is covered and what is refused, for any proxy before an API server.
pub struct Rules {
    pub(crate) api: Arc<Api>,
    pub(crate) memory: Memory,
    view_patches: Option<ViewPatches>,
}

/// A request that policies may have to do with, now or, for a watch, after a swap.
#[derive(Clone)]
pub struct Exchange {
    pub(crate) rules: Arc<Rules>,
    pub(crate) live: Arc<Live>,
    pub(crate) route: Route,
    /// As the client sent them.
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) client: String,
    /// These two are found out only once they matter.
    resource: Option<Resource>,
    user: Option<User>,
}

impl Rules {
    /// Contacts nobody yet.
    pub fn new(arguments: RuleArgs) -> Result<Arc<Self>> {
        let api = Api::new(Upstreams::new(arguments.upstream, &arguments.upstream_ca)?).into();
        Ok(Arc::new(Self { api, memory: Memory::default(), view_patches: arguments.allow_view_patches }))
    }

    /// Gives `None` for a request that passes as it is, with its answer.
    pub async fn begin(self: &Arc<Self>, server: &Server, head: &Parts) -> Result<Option<Exchange>, Refusal> {
        let Some(route) = Route::parse(&head.method, &head.uri)? else { return Ok(None) };
        require_token(&route, &head.headers)?;
        if route.verb == Verb::Other || (route.verb == Verb::Get && route.subresource == "scale") {
            return Ok(None);
        }
        let mut exchange = Exchange {
            rules: self.clone(),
            live: server.ready()?,
            route,
            uri: head.uri.clone(),
            headers: head.headers.clone(),
            client: client_of(&head.headers),
            resource: None,
            user: None,
        };
        exchange.inquire().await?;
        exchange.refuse_what_cannot_be_covered()?;
        self.memory.note_listing(&exchange)?;
        Ok((exchange.is_watch() || exchange.has_view() || exchange.inspects_body()).then_some(exchange))
    }
}

/// Without this, a user with a client certificate would be told of some anonymous user's rights.
fn require_token(route: &Route, headers: &HeaderMap) -> Result<(), Refusal> {
    let is_public = route.namespace.as_deref() == Some("kube-public") && route.verb == Verb::Get;
    if headers.contains_key(AUTHORIZATION) || headers.contains_key(SEC_WEBSOCKET_PROTOCOL) || is_public {
        return Ok(());
    }
    // With the reason Unauthorized, kubectl would not show the message.
    let message =
        "the request has no token, and a client certificate cannot pass through sartor; use a bearer token";
    Err(Refusal::new(StatusCode::UNAUTHORIZED, message))
}

impl Exchange {
    /// Whether the answer has no end, and must never be held back.
    pub fn is_watch(&self) -> bool {
        self.route.verb == Verb::Watch
    }

    /// Whether the answer must go through [`Exchange::filter`].
    pub fn has_view(&self) -> bool {
        self.route.subresource != "scale" && !self.reach(Stage::Read).is_empty()
    }

    /// Whether the request must go through [`Exchange::write`].
    pub fn inspects_body(&self) -> bool {
        self.is_covered_write() || self.may_carry_view()
    }

    pub(crate) fn is_covered_write(&self) -> bool {
        self.write_stages().iter().any(|stage| !self.reach(*stage).is_empty())
    }

    /// Whether any client sees this kind rewritten, and so could have handed on such an object.
    pub(crate) fn may_carry_view(&self) -> bool {
        let anyone = Prospect {
            stage: Stage::Read,
            group: self.route.group(),
            kind: self.prospect(Stage::Read).kind,
            ..Prospect::default()
        };
        matches!(self.route.verb, Verb::Create | Verb::Update | Verb::Patch)
            && self.live.set.reach(&anyone).enforcer().is_some()
    }

    pub(crate) fn write_stages(&self) -> &'static [Stage] {
        match (self.route.verb, &*self.route.subresource) {
            (Verb::Create, _) => &[Stage::Create],
            // Either may create the object.
            (Verb::Update | Verb::Patch, "") => &[Stage::Update, Stage::Create],
            (Verb::Update | Verb::Patch, "ephemeralcontainers" | "scale") => &[Stage::Update],
            (Verb::Delete | Verb::DeleteCollection, _) => &[Stage::Delete],
            _ => &[],
        }
    }

    /// Learns the kind and the user, each only if a policy may be reached without knowing it.
    pub(crate) async fn inquire(&mut self) -> Result<(), Refusal> {
        if self.resource.is_none() && (self.has_view() || self.inspects_body()) {
            let unknown =
                || Refusal::new(StatusCode::NOT_FOUND, "the server could not find the requested resource");
            self.resource = Some(self.caller().resource(&self.route).await?.ok_or_else(unknown)?);
        }
        if self.user.is_none() && (self.has_view() || self.is_covered_write()) {
            self.user = Some(self.caller().user().await?);
        }
        Ok(())
    }

    fn refuse_what_cannot_be_covered(&self) -> Result<(), Refusal> {
        let (verb, subresource) = (self.route.verb, &*self.route.subresource);
        let viewer = self.reach(Stage::Read).enforcer().filter(|_| subresource != "scale");
        let may_patch =
            self.rules.view_patches.is_some_and(|it| it == ViewPatches::All || subresource == "status");
        let (code, policy, why) = match (verb, viewer) {
            (_, Some(policy)) if self.headers.contains_key(UPGRADE) => (
                StatusCode::BAD_REQUEST,
                policy,
                "gives you a view of this kind, and cannot over a WebSocket; use plain HTTP",
            ),
            (Verb::Update, Some(policy)) => (
                StatusCode::FORBIDDEN,
                policy,
                "gives you a view of this kind, and an update could store that view; write to the API server directly",
            ),
            (Verb::Patch, Some(policy)) if !may_patch => (
                StatusCode::FORBIDDEN,
                policy,
                "gives you a view of this kind, and a patch could store that view; write to the API server directly, or start sartor with --allow-view-patches",
            ),
            (Verb::DeleteCollection, _) if let Some(policy) = self.reach(Stage::Delete).enforcer() => {
                (StatusCode::FORBIDDEN, policy, "must see each of these before it goes; delete them by name")
            }
            _ => return Ok(()),
        };
        Err(Refusal::new(code, format!("policy {} {why}", policy.name)))
    }

    pub(crate) fn prospect(&self, stage: Stage) -> Prospect<'_> {
        let has_no_namespace = !self.is_namespaced();
        Prospect {
            stage,
            group: self.route.group(),
            kind: self.resource.as_ref().map(|resource| &*resource.kind),
            namespace: self.route.namespace.as_deref().or(has_no_namespace.then_some("")),
            name: self.route.name.as_deref(),
            labels: None,
            client: Some(&self.client),
            user: self.user.as_ref(),
        }
    }

    pub(crate) fn reach(&self, stage: Stage) -> Reach<'_> {
        self.live.set.reach(&self.prospect(stage))
    }

    pub(crate) fn caller(&self) -> Caller<'_> {
        Caller { api: &self.rules.api, headers: &self.headers }
    }

    pub(crate) fn kind(&self) -> &str {
        self.resource.as_ref().map_or("", |resource| &resource.kind)
    }

    pub(crate) fn circumstances(&self, stage: Stage, old_object: Option<Json>) -> Arc<Circumstances> {
        let is_ephemeral = stage == Stage::Update && self.route.subresource == "ephemeralcontainers";
        Arc::new(Circumstances {
            stage,
            old_object,
            namespace: self.route.namespace.clone().unwrap_or_default(),
            subresource: if is_ephemeral { self.route.subresource.clone() } else { String::new() },
            user: self.user.clone(),
            client: self.client.clone(),
            lookup: None,
        })
    }

    pub(crate) fn is_namespaced(&self) -> bool {
        self.resource.as_ref().is_none_or(|resource| resource.is_namespaced)
    }

    /// `object` with the type that its route implies, which list items and bodies may leave out.
    pub(crate) fn typed(&self, object: &Json) -> Json {
        let mut typed = object.clone();
        for (key, implied) in [("apiVersion", &*self.route.api_version), ("kind", self.kind())] {
            if object[key].str_or_empty().is_empty() {
                typed.set(key, implied);
            }
        }
        typed
    }
}
