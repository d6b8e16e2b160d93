//! Watch caches: a copy of all objects of one kind, kept current.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use kube::Api;
use kube::core::{DynamicObject, TypeMeta};
use kube::runtime::watcher::{self, Event, watcher};
use parking_lot::Mutex;
use sartor::engine::{Json, Kind, Lookup, Objects, Query};
use tokio::sync::broadcast;
use tokio::task::AbortHandle;

use crate::Cluster;

const RETRY_TIME: Duration = Duration::from_secs(1);
/// A list that takes longer counts as failed.
const LIST_TIME: Duration = Duration::from_secs(30);

/// News of objects that policies look up.
#[derive(Clone)]
pub struct Change {
    /// Their kind, as it is looked up.
    pub kind: Kind,
    /// The name of the one that changed; absent if any may have.
    pub name: Option<String>,
}

#[derive(Default)]
struct State {
    /// Absent until the first list has ended, one way or the other.
    objects: Option<Result<Objects, String>>,
    version: u64,
}

/// Watches until it is dropped.
pub(crate) struct Mirror {
    state: Arc<Mutex<State>>,
    task: AbortHandle,
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Mirror {
    pub fn start(cluster: Cluster, kind: Kind, changes: broadcast::Sender<Change>) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let task = tokio::spawn(async move {
            loop {
                let mut has_listed = false;
                let Err(error) = follow(&cluster, &kind, &shared, &changes, &mut has_listed).await else {
                    continue;
                };
                // Watches end now and then. The copy is given up only if listing again fails too.
                if !has_listed {
                    let why = format!("{kind} objects are unavailable: {error}: {}", error.root_cause());
                    if shared.lock().objects.replace(Err(why.clone())).is_none_or(|earlier| earlier.is_ok()) {
                        tracing::error!(error = why, "cannot watch");
                    }
                }
                tokio::time::sleep(if has_listed { RETRY_TIME / 10 } else { RETRY_TIME }).await;
            }
        });
        Self { state, task: task.abort_handle() }
    }

    /// Whether the first list has ended.
    pub fn has_settled(&self) -> bool {
        self.state.lock().objects.is_some()
    }

    /// All objects and their version, if they are known and differ from version `seen`.
    pub fn changes_since(&self, seen: u64) -> Option<(u64, Vec<Json>)> {
        let state = self.state.lock();
        let objects = state.objects.as_ref()?.as_ref().ok().filter(|_| state.version != seen)?;
        Some((state.version, objects.iter().cloned().collect()))
    }
}

async fn follow(
    cluster: &Cluster,
    kind: &Kind,
    state: &Mutex<State>,
    changes: &broadcast::Sender<Change>,
    has_listed: &mut bool,
) -> Result<()> {
    let mut resources = tokio::time::timeout(LIST_TIME, cluster.resources()).await??.into_iter();
    let resource = resources
        .find(|resource| kind.includes(&resource.group, &resource.kind))
        .context("the cluster has no such kind")?;
    let json = |mut object: DynamicObject| {
        // Items of a list have no type, and field ownership would double the memory.
        object.types =
            Some(TypeMeta { api_version: resource.api_version.clone(), kind: resource.kind.clone() });
        object.metadata.managed_fields = None;
        Json::encode(&object)
    };
    let mut events = pin!(watcher(
        Api::<DynamicObject>::all_with(cluster.client().await?, &resource),
        watcher::Config::default()
    ));
    let mut listed = Objects::default();
    while let Some(event) = events.try_next().await.context("cannot watch them")? {
        let changed = match &event {
            Event::Apply(object) | Event::Delete(object) => Some(object.metadata.name.clone()),
            Event::InitDone => Some(None),
            Event::Init | Event::InitApply(_) => None,
        };
        let mut state = state.lock();
        match (event, &mut state.objects) {
            (Event::Init, _) => listed = Objects::default(),
            (Event::InitApply(object), _) => listed.insert(json(object)),
            (Event::InitDone, objects) => {
                (*objects, *has_listed) = (Some(Ok(std::mem::take(&mut listed))), true)
            }
            (Event::Apply(object), Some(Ok(objects))) => objects.insert(json(object)),
            (Event::Delete(object), Some(Ok(objects))) => objects.remove(&json(object)),
            _ => {}
        }
        state.version += 1;
        changed.map(|name| changes.send(Change { kind: kind.clone(), name }));
    }
    Ok(())
}

/// The mirrors of the kinds that one set looks up.
#[derive(Default)]
pub(crate) struct Mirrors(pub HashMap<Kind, Arc<Mirror>>);

impl Lookup for Mirrors {
    fn find(&self, query: &Query) -> Result<Vec<Json>, String> {
        let unknown = || format!("{} objects are not loaded yet", query.kind);
        let state = self.0.get(query.kind).ok_or_else(unknown)?.state.lock();
        Ok(state.objects.as_ref().ok_or_else(unknown)?.as_ref()?.find(query))
    }
}
