//! Gives an object a turn when it changes, when something that it looked up does, and after a swap.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use kube::runtime::WatchStreamExt;
use kube::runtime::controller::{Action, Config, applier};
use kube::runtime::reflector::{ObjectRef, Store, reflector, store::Writer};
use kube::runtime::watcher::{self, Event, watcher};
use parking_lot::Mutex;
use sartor_server::{Live, Server};
use tokio::task::{AbortHandle, JoinSet};

use crate::WORKERS;
use crate::notes::Notes;
use crate::reconcile::{Reconciler, Setback};
use crate::stored::Stored;
use crate::watched::{self, Watched};

/// How often new kinds are looked for.
const DISCOVERY_TIME: Duration = Duration::from_secs(15);
const RETRY_TIME: Duration = Duration::from_secs(1);
/// The wait after an object's failure doubles from the first to the second.
const BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(300)];

pub(crate) async fn loaded(server: &Server) -> Arc<Live> {
    let mut swaps = server.swaps();
    loop {
        match server.live() {
            Some(live) => return live,
            None => drop(swaps.changed().await),
        }
    }
}

/// Watches whatever the current policies cover. Dropping this stops all work.
pub(crate) async fn keep_in_line(reconciler: &Arc<Reconciler>) -> Result<()> {
    let (mut tasks, mut running, mut swaps) =
        (JoinSet::new(), HashMap::<Watched, AbortHandle>::new(), reconciler.server.swaps());
    loop {
        let live = loaded(&reconciler.server).await;
        let found = tokio::time::timeout(DISCOVERY_TIME * 2, watched::by(&live.set, reconciler)).await;
        drop(live);
        let pause = match found.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(wanted) => {
                running
                    .extract_if(|watched, task| task.is_finished() || !wanted.contains(watched))
                    .for_each(|(_, task)| task.abort());
                for watched in wanted {
                    running
                        .entry(watched.clone())
                        .or_insert_with(|| tasks.spawn(Queue::run(watched, reconciler.clone())));
                }
                DISCOVERY_TIME
            }
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "cannot watch");
                RETRY_TIME
            }
        };
        while tasks.try_join_next().is_some() {}
        let _ = tokio::time::timeout(pause, swaps.changed()).await;
    }
}

type Name = ObjectRef<Stored>;

struct Queue {
    watched: Watched,
    reconciler: Arc<Reconciler>,
    store: Store<Stored>,
    notes: Mutex<HashMap<Name, Arc<Mutex<Notes>>>>,
}

impl Queue {
    async fn run(watched: Watched, reconciler: Arc<Reconciler>) {
        let writer = Writer::new(watched.resource.clone());
        let events = watcher(watched.api(&reconciler.client), watcher::Config::default()).default_backoff();
        let queue =
            Arc::new(Self { watched, reconciler, store: writer.as_reader(), notes: Mutex::default() });
        let shared = queue.clone();
        let due = reflector(writer, events).map(move |event| shared.due_after(event));
        let due = stream::select(due, queue.clone().due_otherwise())
            .flat_map(stream::iter)
            .map(Ok::<_, Infallible>);
        let turn = |stored: Arc<Stored>, queue: Arc<Self>| async move { queue.turn(&stored).await }.boxed();
        let (store, config) = (queue.store.clone(), Config::default().concurrency(WORKERS));
        applier(turn, |stored, _, queue| queue.back_off(&stored), queue, store, due, config)
            .for_each(|_| async {})
            .await;
    }

    fn name(&self, stored: &Stored) -> Name {
        ObjectRef::from_obj_with(stored, self.watched.resource.clone())
    }

    fn all(&self) -> Vec<Name> {
        self.store.state().iter().map(|stored| self.name(stored)).collect()
    }

    fn due_after(&self, event: watcher::Result<Event<Stored>>) -> Vec<Name> {
        match event {
            Ok(Event::Apply(stored)) => return vec![self.name(&stored)],
            Ok(Event::Delete(stored)) => drop(self.notes.lock().remove(&self.name(&stored))),
            // After an expired version or a restart, the watcher has listed again.
            Ok(Event::InitDone) => {
                self.notes.lock().retain(|name, _| self.store.get(name).is_some());
                return self.all();
            }
            Ok(Event::Init | Event::InitApply(_)) => {}
            Err(error) => {
                tracing::warn!(resource = self.watched.resource.plural, %error, "cannot watch; trying again")
            }
        }
        Vec::new()
    }

    fn due_otherwise(self: Arc<Self>) -> impl Stream<Item = Vec<Name>> {
        let news = (self.reconciler.server.swaps(), self.reconciler.server.changes());
        stream::unfold((self, news), async |(queue, (mut swaps, mut changes))| {
            let change = tokio::select! {
                _ = swaps.changed() => None,
                // Having missed some, it cannot know which.
                change = changes.recv() => change.ok(),
            };
            let dependents = |change| {
                let notes = queue.notes.lock();
                notes
                    .iter()
                    .filter(|(_, notes)| notes.lock().depend_on(&change))
                    .map(|(name, _)| name.clone())
                    .collect()
            };
            Some((change.map_or_else(|| queue.all(), dependents), (queue, (swaps, changes))))
        })
    }

    fn notes(&self, stored: &Stored) -> Arc<Mutex<Notes>> {
        let notes = self.notes.lock().entry(self.name(stored)).or_default().clone();
        notes.lock().belong_to(&stored.metadata.uid);
        notes
    }

    async fn turn(&self, stored: &Stored) -> Result<Action, Setback> {
        let notes = self.notes(stored);
        self.reconciler.turn(&self.watched.resource, stored, &notes).await?;
        notes.lock().failures = 0;
        Ok(Action::await_change())
    }

    fn back_off(&self, stored: &Stored) -> Action {
        let notes = self.notes(stored);
        let mut notes = notes.lock();
        notes.failures += 1;
        Action::requeue((BACKOFF[0] * (1 << (notes.failures - 1).min(16))).min(BACKOFF[1]))
    }
}
