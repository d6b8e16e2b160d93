//! Asks the API server things in a client's name. The gateway has no credentials of its own for this.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue, SEC_WEBSOCKET_PROTOCOL, USER_AGENT,
};
use hyper::{HeaderMap, Method, Request, StatusCode};
use parking_lot::Mutex;
use sartor::engine::{Json, User};
use sartor_server::Refusal;

use crate::route::Route;
use crate::upstream::{Outgoing, Upstreams};
use crate::{JSON, MAX_OBJECT_BYTES};

const ANSWER_TIME: Duration = Duration::from_secs(60);
/// How long a user's groups and a group's resources are remembered, and how many of each.
const FRESH_TIME: Duration = Duration::from_secs(30);
const MAX_REMEMBERED: usize = 10_000;

/// The API servers, and what they have said.
pub(crate) struct Api {
    pub upstreams: Upstreams,
    /// By a digest of the credentials.
    users: Recent<String, User>,
    /// Each `apiVersion`'s list of resources.
    resources: Recent<String, Json>,
}

impl Api {
    pub fn new(upstreams: Upstreams) -> Self {
        Self { upstreams, users: Recent(Mutex::default()), resources: Recent(Mutex::default()) }
    }
}

struct Recent<K, V>(Mutex<HashMap<K, (Instant, V)>>);

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    fn get(&self, key: &K) -> Option<V> {
        self.0
            .lock()
            .get(key)
            .filter(|(since, _)| since.elapsed() < FRESH_TIME)
            .map(|(_, value)| value.clone())
    }

    fn put(&self, key: K, value: V) -> V {
        let mut all = self.0.lock();
        if all.len() >= MAX_REMEMBERED {
            all.clear();
        }
        all.insert(key, (Instant::now(), value.clone()));
        value
    }
}

/// What a resource holds.
#[derive(Clone)]
pub(crate) struct Resource {
    pub kind: String,
    pub is_namespaced: bool,
}

/// The headers that say who asks.
pub(crate) fn credentials(headers: &HeaderMap) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
    let names_user = |name: &HeaderName| name == AUTHORIZATION || name.as_str().starts_with("impersonate-");
    headers.iter().filter(move |(name, _)| names_user(name))
}

/// The User-Agent up to its first slash, in lower case.
pub(crate) fn client_of(headers: &HeaderMap) -> String {
    let agent = headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    agent.split('/').next().unwrap_or_default().to_ascii_lowercase()
}

pub(crate) struct Caller<'a> {
    pub api: &'a Arc<Api>,
    /// Those of the client's request.
    pub headers: &'a HeaderMap,
}

impl Caller<'_> {
    pub async fn get(&self, path: &str) -> Result<Json, Refusal> {
        self.ask(Method::GET, path, JSON, Bytes::new()).await
    }

    /// The answer, or the API server's refusal.
    pub async fn ask(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Bytes,
    ) -> Result<Json, Refusal> {
        let failed = |why: &dyn std::fmt::Display| {
            Refusal::new(StatusCode::BAD_GATEWAY, format!("sartor got no usable answer for {path}: {why}"))
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(ACCEPT, JSON)
            .header(CONTENT_TYPE, content_type);
        let (mut head, ()) = request.body(()).map_err(|error| failed(&error))?.into_parts();
        // The agent names the manager of the fields that a write sets.
        for (name, value) in
            credentials(self.headers).chain(self.headers.get(USER_AGENT).map(|it| (&USER_AGENT, it)))
        {
            head.headers.append(name, value.clone());
        }
        let ask = async {
            let (head, body) = self.api.upstreams.send(&head, Outgoing::Whole(body)).await?.into_parts();
            let body = Limited::new(body, MAX_OBJECT_BYTES)
                .collect()
                .await
                .map_err(|error| failed(&error))?
                .to_bytes();
            match Json::checked(&String::from_utf8_lossy(&body)) {
                Ok(answer) if head.status.is_success() => Ok(answer),
                Ok(status) if status["kind"] == "Status" => Err(Refusal(status)),
                Err(why) if head.status.is_success() => Err(failed(&why)),
                _ => Err(Refusal::new(
                    head.status,
                    format!("the API server answers {} for {path}", head.status),
                )),
            }
        };
        tokio::time::timeout(ANSWER_TIME, ask).await.map_err(|error| failed(&error))?
    }

    /// Who the API server takes the client for, impersonation included.
    pub async fn user(&self) -> Result<User, Refusal> {
        if !self.headers.contains_key(AUTHORIZATION) {
            if self.headers.contains_key(SEC_WEBSOCKET_PROTOCOL) {
                let why = "a policy may cover this request, so its token must be in the header Authorization";
                return Err(Refusal::new(StatusCode::UNAUTHORIZED, why));
            }
            return Ok(User {
                name: "system:anonymous".into(),
                groups: vec!["system:unauthenticated".into()],
            });
        }
        let lines = credentials(self.headers)
            .flat_map(|(name, value)| [name.as_str().as_bytes(), b":", value.as_bytes(), b"\n"]);
        let key = sartor::engine::stored::digest(&lines.collect::<Vec<&[u8]>>().concat());
        if let Some(user) = self.api.users.get(&key) {
            return Ok(user);
        }
        const PATH: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let review = self.ask(Method::POST, PATH, JSON, "{}".into()).await?;
        Ok(self.api.users.put(key, User::of(&review["status"]["userInfo"])))
    }

    /// The resource that `route` names, if the API server has it. A plural cannot be told from its kind.
    pub async fn resource(&self, route: &Route) -> Result<Option<Resource>, Refusal> {
        let find = |list: Json| {
            let entry = list["resources"].items().iter().find(|entry| entry["name"] == *route.plural)?;
            Some(Resource {
                kind: entry["kind"].as_str()?.into(),
                is_namespaced: entry["namespaced"].as_bool()?,
            })
        };
        if let Some(resource) = self.api.resources.get(&route.api_version).and_then(find) {
            return Ok(Some(resource));
        }
        // A node that joins reads cluster-info with no token, and may not ask for kinds.
        if !self.headers.contains_key(AUTHORIZATION)
            && (&*route.api_version, &*route.plural) == ("v1", "configmaps")
        {
            return Ok(Some(Resource { kind: "ConfigMap".into(), is_namespaced: true }));
        }
        match self.get(&route.version_path()).await {
            Ok(list) => Ok(find(self.api.resources.put(route.api_version.clone(), list))),
            Err(refusal) if refusal.code() == StatusCode::NOT_FOUND => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }
}
