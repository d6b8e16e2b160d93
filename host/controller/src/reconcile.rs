//! Brings one object in line.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::header::{CONTENT_TYPE, HeaderValue};
use kube::api::{Patch, PatchParams};
use kube::core::ApiResource;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Client, Resource, ResourceExt};
use parking_lot::Mutex;
use prometheus_client::metrics::{counter::Counter, family::Family};
use sartor::engine::{Json, PolicySet, Request, Stage, Subject, secrets};
use sartor::manifest::patch::{pinned, put};
use sartor::manifest::{diff, pointer};
use sartor_server::{Circumstances, Live, Server};
use tokio::time::{Interval, MissedTickBehavior};

use crate::notes::{Notes, Noting};
use crate::stored::Stored;
use crate::watched::Watched;
use crate::{ControllerArgs, Finding, Tell, ownership};

/// The manager of the fields that it sets, and the source of its Events.
const MANAGER: &str = "sartor";
/// It makes one change this many times, if each comes within this time of the last.
const MAX_REPEATS: u32 = 5;
const REPEAT_TIME: Duration = Duration::from_secs(600);
const WRITE_TIME: Duration = Duration::from_secs(30);

/// Why an object must have another turn.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Setback {
    #[error("it keeps changing")]
    Stale,
    #[error("{0}")]
    Failed(String),
}

pub(crate) struct Reconciler {
    pub server: Arc<Server>,
    pub client: Client,
    pub arguments: ControllerArgs,
    tell: Tell,
    events: Recorder,
    pace: tokio::sync::Mutex<Interval>,
    counts: Family<[(&'static str, &'static str); 1], Counter>,
    said: Mutex<HashSet<String>>,
}

impl Reconciler {
    pub fn new(server: Arc<Server>, client: Client, arguments: ControllerArgs, tell: Tell) -> Self {
        let period = Duration::from_secs(1) / arguments.writes_per_second.get();
        let mut pace = tokio::time::interval(period.max(Duration::from_micros(1)));
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let counts =
            server.metrics.add("findings", "What the controller did or left, by result", Family::default());
        let events = Recorder::new(client.clone(), MANAGER.into());
        Self { server, client, arguments, tell, events, pace: pace.into(), counts, said: Mutex::default() }
    }

    /// Gives an object its turn, and more while it changes under that. Reports a failure, and goes no further.
    pub async fn settle(&self, watched: &Watched, mut stored: Stored) {
        let (notes, resource) = (Arc::default(), &watched.resource);
        for _ in 0..MAX_REPEATS {
            let Err(Setback::Stale) = self.turn(resource, &stored, &notes).await else { return };
            let request = kube::core::Request::new(Stored::url_path(resource, stored.namespace().as_deref()));
            let Ok(request) = request.get(&stored.name_any(), &Default::default()) else { break };
            match self.client.request(request).await {
                Ok(newer) => stored = newer,
                Err(kube::Error::Api(status)) if status.code == 404 => return,
                Err(_) => break,
            }
        }
        self.say(
            &Subject::of(&stored.object(resource), &Request::default()),
            &Finding::Failed(Setback::Stale.to_string()),
        );
    }

    /// Writes only if the policies want something else, and only over this version.
    pub async fn turn(
        &self,
        resource: &ApiResource,
        stored: &Stored,
        notes: &Arc<Mutex<Notes>>,
    ) -> Result<(), Setback> {
        let Some(live) =
            self.server.live().filter(|_| notes.lock().replaced != stored.metadata.resource_version)
        else {
            return Ok(());
        };
        let (object, mut findings) = (stored.object(resource), Vec::new());
        let result = self.improve(&live, resource, &object, notes, &mut findings).await;
        if let Err(Setback::Failed(why)) = &result {
            findings.push(Finding::Failed(why.clone()));
        }
        let subject = Subject::of(&object, &Request::default());
        let said = std::mem::replace(&mut notes.lock().said, findings.iter().map(Finding::key).collect());
        for finding in &findings {
            let is_done = matches!(finding, Finding::Change { .. }) && !self.arguments.dry_run;
            if is_done || !said.contains(&finding.key()) {
                self.say(&subject, finding);
                self.publish(resource, stored, finding).await;
            }
        }
        result
    }

    async fn improve(
        &self,
        live: &Arc<Live>,
        resource: &ApiResource,
        object: &Json,
        notes: &Arc<Mutex<Notes>>,
        findings: &mut Vec<Finding>,
    ) -> Result<(), Setback> {
        notes.lock().asked.clear();
        let lookup = Some(Arc::new(Noting(notes.clone(), live.lookup.clone())) as _);
        let circumstances = Circumstances { stage: Stage::Reconcile, lookup, ..Default::default() }.into();
        let judged = match live.judge(object, &circumstances).await {
            Ok(judged) => judged,
            Err(refusal) if refusal.code().is_server_error() => {
                return Err(Setback::Failed(refusal.message().into()));
            }
            Err(refusal) => {
                findings.push(Finding::Denied(refusal.message().into()));
                return Ok(());
            }
        };
        findings.extend(judged.warnings.into_iter().map(Finding::Warning));
        let Some(policies) = judged.changed_by else { return Ok(()) };
        let wanted = self.without_rollout(&live.set, object, judged.object.clone(), findings);
        let wanted = ownership::spare(object, wanted, findings);
        // Half a change can make a policy forget the other half, as when it keeps a record of what it added.
        if wanted != judged.object
            && !live.judge(&wanted, &circumstances).await.is_ok_and(|again| again.object == judged.object)
        {
            return Ok(());
        }
        let Some(patch) = diff::patch(object, &wanted) else { return Ok(()) };
        if !self.arguments.dry_run {
            let change = (live.generation, sartor::engine::stored::digest(patch.as_bytes()));
            let earlier = notes.lock().repeated.clone();
            let earlier = earlier.filter(|(same, count, at)| {
                *same == change && (*count >= MAX_REPEATS || at.elapsed() < REPEAT_TIME)
            });
            let repeats = earlier.map_or(0, |(_, count, _)| count);
            if repeats >= MAX_REPEATS {
                findings.push(Finding::Contested(diff::fields(object, &wanted)));
                return Ok(());
            }
            let Some(written) = self.write(resource, object, &patch).await? else { return Ok(()) };
            let (mut notes, version) = (notes.lock(), object["metadata"]["resourceVersion"].as_str());
            if written.metadata.resource_version.as_deref() == version {
                notes.repeated = Some((change, MAX_REPEATS, Instant::now()));
                findings.push(Finding::Contested(diff::fields(object, &wanted)));
                return Ok(());
            }
            (notes.repeated, notes.replaced) =
                (Some((change, repeats + 1, Instant::now())), version.map(Into::into));
        }
        findings.push(Finding::Change { before: object.clone(), after: wanted, policies });
        Ok(())
    }

    fn without_rollout(
        &self,
        set: &PolicySet,
        object: &Json,
        mut wanted: Json,
        findings: &mut Vec<Finding>,
    ) -> Json {
        // A YurtStaticSet has an upgrade strategy of its own, and is where yurthub's address is kept.
        if !self.arguments.allow_rollouts && object["kind"] != "YurtStaticSet" {
            for template in set.templates(object) {
                if wanted.at(&template) != object.at(&template) {
                    findings.push(Finding::NeedsRollout(pointer::dotted(&template)));
                    put(&mut wanted, &template, object.pointer(&template));
                }
            }
        }
        wanted
    }

    /// What is stored afterwards, unless the object is gone.
    async fn write(
        &self,
        resource: &ApiResource,
        object: &Json,
        patch: &str,
    ) -> Result<Option<Stored>, Setback> {
        let metadata = &object["metadata"];
        let failed = |why: &dyn std::fmt::Display| Setback::Failed(format!("cannot write it: {why}"));
        let url = Stored::url_path(resource, metadata["namespace"].as_str());
        let options = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
        let request = kube::core::Request::new(url).patch(
            metadata["name"].str_or_empty(),
            &options,
            &Patch::Merge(pinned(Json::from_valid(patch), object)),
        );
        let mut request = request.map_err(|error| failed(&error))?;
        // kube would want a JSON Patch as a tree.
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json-patch+json"));
        self.pace.lock().await.tick().await;
        match tokio::time::timeout(WRITE_TIME, self.client.request(request))
            .await
            .map_err(|error| failed(&error))?
        {
            Ok(written) => Ok(Some(written)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(kube::Error::Api(status)) if status.code == 409 => Err(Setback::Stale),
            // The API server quotes the whole of an object that it cannot decode.
            Err(kube::Error::Api(status)) if secrets::holds_any(object) && status.code != 403 => {
                Err(failed(&format!(
                    "{} {}; the message is withheld, as the object is a Secret",
                    status.code, status.reason
                )))
            }
            Err(kube::Error::Api(status)) => Err(failed(&secrets::scrub(status.message, object))),
            Err(error) => Err(failed(&error)),
        }
    }

    pub fn say_once(&self, subject: &Subject, finding: Finding) {
        if self.said.lock().insert(finding.to_string()) {
            self.say(subject, &finding);
        }
    }

    fn say(&self, subject: &Subject, finding: &Finding) {
        let (Subject { kind, namespace, name, .. }, (result, _)) = (subject, finding.names());
        self.counts.get_or_create(&[("result", result)]).inc();
        match finding {
            Finding::Change { .. } => {
                tracing::info!(kind, namespace, name, result, dry_run = self.arguments.dry_run, "{finding}")
            }
            _ => tracing::warn!(kind, namespace, name, result, "{finding}"),
        }
        (self.tell)(subject, finding);
    }

    async fn publish(&self, resource: &ApiResource, stored: &Stored, finding: &Finding) {
        let Some(reason) = finding.names().1.filter(|_| !self.arguments.dry_run) else { return };
        let mut note = finding.to_string();
        note.truncate(note.floor_char_boundary(1 << 10));
        let event = Event {
            type_: EventType::Warning,
            reason: reason.into(),
            note: Some(note),
            action: "Reconcile".into(),
            secondary: None,
        };
        self.pace.lock().await.tick().await;
        if let Ok(Err(error)) =
            tokio::time::timeout(WRITE_TIME, self.events.publish(&event, &stored.object_ref(resource))).await
        {
            tracing::warn!(%error, "cannot write an Event");
        }
    }
}
