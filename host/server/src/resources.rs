//! Policies and Targets as custom resources. Each loads alone, and a bad one keeps its last good version.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use sartor::engine::{API_VERSION, Json, Kind, LoadError, Source};
use serde_json::{Value, json};

use crate::Cluster;
use crate::mirror::Mirror;

const GROUP: &str = "sartor.dev";

/// All resources of one kind, each made into a `T`.
pub(crate) struct Resources<T> {
    kind: &'static str,
    /// The key in `status` under which this server reports, if not in `status` itself.
    section: Option<&'static str>,
    cluster: Cluster,
    mirror: Mirror,
    version: u64,
    /// By name, once they have been listed.
    entries: Option<BTreeMap<String, Entry<T>>>,
}

struct Entry<T> {
    stored: Json,
    /// The document that was last tried, and why it failed.
    tried: String,
    error: Option<String>,
    good: Option<Good<T>>,
    /// The status that this replica last sent. Sending each just once keeps two versions from taking turns.
    reported: Value,
}

struct Good<T> {
    document: String,
    value: T,
    digest: Option<String>,
}

/// Makes a resource's document into a value, and names its module's digest.
pub(crate) type Load<'a, T> = &'a dyn Fn(Source) -> Result<(T, Option<String>), LoadError>;

impl<T> Resources<T> {
    pub fn watch(cluster: &Cluster, kind: &'static str, section: Option<&'static str>) -> Self {
        let mirror = Mirror::start(
            cluster.clone(),
            Kind { name: kind.into(), group: Some(GROUP.into()) },
            tokio::sync::broadcast::Sender::new(1),
        );
        Self { kind, section, cluster: cluster.clone(), mirror, version: 0, entries: None }
    }

    /// Takes up what has changed or, with `again`, everything. Says whether values or errors may differ now.
    pub fn refresh(&mut self, again: bool, load: Load<T>) -> bool {
        let mut changed = false;
        if let Some((version, objects)) = self.mirror.changes_since(self.version) {
            changed = self.entries.is_none();
            let mut earlier = self.entries.take().unwrap_or_default();
            let current = objects.into_iter().map(|stored| {
                let name = stored["metadata"]["name"].str_or_empty().to_owned();
                let entry = match earlier
                    .remove(&name)
                    .filter(|entry| entry.stored["metadata"]["uid"] == stored["metadata"]["uid"])
                {
                    Some(entry) => Entry { stored, ..entry },
                    None => {
                        Entry { stored, tried: String::new(), error: None, good: None, reported: Value::Null }
                    }
                };
                (name, entry)
            });
            (self.entries, self.version) = (Some(current.collect()), version);
            changed |= !earlier.is_empty();
        } else if !again {
            return false;
        }
        for (name, entry) in self.entries.iter_mut().flatten() {
            changed |= entry.refresh(&format!("{}/{name}", self.kind), self.section, again, load);
        }
        changed
    }

    pub fn is_listed(&self) -> bool {
        self.entries.is_some()
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().flatten().filter_map(|(_, entry)| Some(&entry.good.as_ref()?.value))
    }

    pub fn errors(&self) -> impl Iterator<Item = String> {
        self.entries.iter().flatten().filter_map(|(_, entry)| entry.error.clone())
    }

    /// Writes each status that is out of date, in the background.
    pub fn report(&mut self) {
        for (name, entry) in self.entries.iter_mut().flatten() {
            let status = entry.status();
            let stored = |key: &str| {
                serde_json::from_str::<Value>(&own_status(&entry.stored, self.section)[key].text())
                    .unwrap_or_default()
            };
            let is_current =
                status.as_object().into_iter().flatten().all(|(key, value)| stored(key) == *value);
            if std::mem::replace(&mut entry.reported, status.clone()) != status && !is_current {
                let status = self.section.map_or(status.clone(), |section| json!({section: status}));
                let generation = entry.stored["metadata"]["generation"].as_i64();
                let patch =
                    json!({"metadata": {"uid": entry.stored["metadata"]["uid"].as_str()}, "status": status});
                tokio::spawn(write_status(self.cluster.clone(), self.kind, name.clone(), generation, patch));
            }
        }
    }
}

impl<T> Entry<T> {
    fn refresh(&mut self, name: &str, section: Option<&str>, again: bool, load: Load<T>) -> bool {
        let own = |keys: [&str; 2], of: &Json| Json::object(keys.map(|key| (key, of[key].clone())));
        let mut document = own(["kind", "spec"], &self.stored);
        document.set("apiVersion", API_VERSION);
        document.set("metadata", own(["name", "labels"], &self.stored["metadata"]));
        let document = document.to_string();
        if std::mem::replace(&mut self.tried, document.clone()) == document && !again {
            return false;
        }
        let attempt = |document: String| -> Result<Good<T>, LoadError> {
            let (value, digest) = load(Source::inline(name, &document))?;
            Ok(Good { document, value, digest })
        };
        match attempt(document) {
            Ok(good) => (self.good, self.error) = (Some(good), None),
            Err(LoadError(problems)) => {
                self.error =
                    Some(problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("\n"));
                // A replica that starts now must serve what the others do.
                let recorded =
                    || own_status(&self.stored, section)["lastGood"]["document"].as_str().map(String::from);
                let last_good = self.good.as_ref().map(|good| good.document.clone()).or_else(recorded);
                self.good = last_good.and_then(|document| attempt(document).ok()).or(self.good.take());
            }
        }
        true
    }

    fn status(&self) -> Value {
        let good = self.good.as_ref();
        let mut status = json!({
            "observedGeneration": self.stored["metadata"]["generation"].as_i64(),
            "digest": good.and_then(|good| good.digest.as_ref()),
            "error": self.error,
        });
        // As text, since a merge patch would blend two objects.
        good.inspect(|good| status["lastGood"] = json!({"document": good.document}));
        status
    }
}

fn own_status<'a>(stored: &'a Json, section: Option<&str>) -> &'a Json {
    section.map_or(&stored["status"], |section| &stored["status"][section])
}

async fn write_status(cluster: Cluster, kind: &str, name: String, generation: Option<i64>, mut patch: Value) {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1alpha1", kind));
    let Ok(client) = cluster.client().await else { return };
    let api = Api::<DynamicObject>::all_with(client, &resource);
    for seconds in [0, 1, 4, 16, 64] {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        // Pinned to the version, so that a late write cannot hide a newer report.
        let written = match api.get_opt(&name).await {
            Ok(Some(current)) if current.metadata.generation == generation => {
                patch["metadata"]["resourceVersion"] = current.metadata.resource_version.into();
                api.patch_status(&name, &PatchParams::default(), &Patch::Merge(&patch)).await.map(drop)
            }
            other => other.map(drop),
        };
        match written {
            Ok(()) => return,
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            Err(error) => tracing::warn!(kind, name, %error, "cannot write the status"),
        }
    }
}
