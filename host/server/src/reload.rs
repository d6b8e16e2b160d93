//! Prepares each new set of policies aside, on a thread of its own, and swaps it in whole.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use sartor::engine::{
    Files, LoadError, POLL_TIME, Policies, PolicySet, Prepared, Runtime, Scope, Source, Target,
};
use sartor_registry::Modules;
use tokio::runtime::Handle;

use crate::mirror::{Mirror, Mirrors};
use crate::resources::Resources;
use crate::tls::Certificates;
use crate::{Choice, Live, Server};

/// How long a new set waits for the kinds that it looks up. After that, its lookups fail until they arrive.
const LOOKUP_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Reloader {
    server: Arc<Server>,
    runtime: Runtime,
    modules: Arc<Modules>,
    choice: Box<dyn Choice>,
    scope: Scope,
    executor: Handle,
    files: Files,
    /// The newest policies in the files, and why they do not serve if they do not.
    loaded: Result<Policies, LoadError>,
    file_errors: Vec<String>,
    /// The files' last good policies, and the target of all policies.
    prepared: Option<Prepared>,
    target: Option<Target>,
    resources: Option<(Resources<Target>, Resources<Prepared>)>,
    mirrors: Arc<Mirrors>,
}

impl Reloader {
    /// Fails if the files do not load, since there is no earlier set to fall back on.
    pub fn start(
        server: Arc<Server>,
        runtime: Runtime,
        modules: Arc<Modules>,
        choice: Box<dyn Choice>,
        scope: Scope,
        with_resources: bool,
        name: &'static str,
    ) -> Result<Self> {
        let (executor, mut files) = (Handle::current(), Files::new(choice.paths()));
        let loaded = Ok(files.load_when_still(&runtime, &[])?);
        let mut resources = None;
        if with_resources {
            executor.block_on(server.cluster.client())?;
            // A policy may load in one server and not in another, so each has a status of its own.
            let section = (name != "webhook").then_some(name);
            resources = Some((
                Resources::watch(&server.cluster, "Target", section),
                Resources::watch(&server.cluster, "Policy", section),
            ));
        }
        let (file_errors, prepared, target, mirrors) = Default::default();
        let mut reloader = Self {
            server,
            runtime,
            modules,
            choice,
            scope,
            executor,
            files,
            loaded,
            file_errors,
            prepared,
            target,
            resources,
            mirrors,
        };
        if !with_resources {
            reloader.prepare_files()?;
            reloader.swap();
        }
        Ok(reloader)
    }

    pub fn watch(mut self, mut certificates: Option<Certificates>, writes_status: bool) {
        let executor = self.executor.clone();
        let _context = executor.enter();
        loop {
            std::thread::sleep(if self.server.live().is_some() { POLL_TIME } else { POLL_TIME / 10 });
            certificates.iter_mut().for_each(|certificates| certificates.poll(&self.server.metrics));
            self.poll(writes_status);
        }
    }

    fn poll(&mut self, writes_status: bool) {
        let has_new_modules = self.modules.take_news();
        let reloaded =
            (self.files.is_due() || has_new_modules).then(|| self.files.load(&self.runtime, &[])).flatten();
        let mut must_prepare = reloaded.map(|loaded| self.loaded = loaded).is_some();
        if let Some((targets, _)) = &mut self.resources {
            must_prepare |= targets.refresh(false, &|source| load_target(&self.runtime, source));
            if !targets.is_listed() {
                return;
            }
        }
        let earlier_target = self.target.clone();
        let mut must_swap = false;
        if must_prepare {
            self.file_errors = self
                .prepare_files()
                .err()
                .map_or(Vec::new(), |error| format!("{error:#}").lines().map(Into::into).collect());
            must_swap = self.file_errors.is_empty();
        }
        if let Some((_, policies)) = &mut self.resources {
            let load = |source| {
                let prepared = Policies::load(&self.runtime, &[source])?
                    .prepare_part(self.target.as_ref(), &self.scope)?;
                let digest = prepared.policies().next().map(|policy| policy.module.digest.clone());
                Ok((prepared, digest))
            };
            must_swap |= policies.refresh(has_new_modules || self.target != earlier_target, &load);
        }
        if must_swap {
            self.swap();
        }
        if must_prepare || must_swap {
            self.report(writes_status);
        }
    }

    /// Chooses the target, and prepares the files' policies for it.
    fn prepare_files(&mut self) -> Result<()> {
        let policies = self.loaded.as_ref().map_err(Clone::clone)?;
        policies.warnings().iter().for_each(|warning| tracing::warn!(%warning, "in the policy files"));
        let stored = self.resources.iter().flat_map(|(targets, _)| targets.values());
        let own = stored.filter(|target| self.choice.target_name() == Some(&target.name));
        let target =
            self.choice.target(&self.runtime, &own.chain(policies.targets()).cloned().collect::<Vec<_>>())?;
        self.prepared = Some(policies.prepare_part(target.as_ref(), &self.scope)?);
        self.target = target;
        Ok(())
    }

    fn swap(&mut self) {
        let stored = self.resources.as_ref().map(|(_, policies)| policies);
        let Some(prepared) = self.prepared.as_ref().filter(|_| stored.is_none_or(Resources::is_listed))
        else {
            return;
        };
        let set = PolicySet::of(
            [prepared].into_iter().chain(stored.into_iter().flat_map(Resources::values)).cloned(),
        );

        let mirror = |kind| {
            self.mirrors.0.get(&kind).cloned().unwrap_or_else(|| {
                Mirror::start(self.server.cluster.clone(), kind, self.server.changes.clone()).into()
            })
        };
        self.mirrors =
            Arc::new(Mirrors(set.lookups().into_iter().map(|kind| (kind.clone(), mirror(kind))).collect()));
        let started = Instant::now();
        while started.elapsed() < LOOKUP_TIME && !self.mirrors.0.values().all(|mirror| mirror.has_settled()) {
            std::thread::sleep(Duration::from_millis(5));
        }

        let old = self.server.live();
        let metrics = self.server.metrics.of_policies(old.as_ref().map(|old| &old.set), &set);
        let (generation, policies) = (
            self.server.metrics.swaps.inc() + 1,
            set.policies().iter().filter(|policy| policy.is_document()).count(),
        );
        let tallies = set.policies().iter().map(|_| Default::default()).collect();
        self.server.live.store(Some(Arc::new(Live {
            set,
            lookup: self.mirrors.clone(),
            metrics,
            generation,
            tallies,
        })));
        self.server.swaps.send_replace(());
        tracing::info!(generation, policies, "serving new policies");
    }

    fn report(&mut self, writes_status: bool) {
        let mut errors = self.file_errors.clone();
        if let Some((targets, policies)) = &mut self.resources {
            errors.extend(targets.errors().chain(policies.errors()));
            if writes_status {
                targets.report();
                policies.report();
            }
        }
        let mut known = self.server.errors.lock();
        let new: Vec<&String> = errors.iter().filter(|error| !known.contains(error)).collect();
        new.iter().for_each(|error| tracing::error!(error, "cannot load; the last good version stays"));
        self.server.metrics.failed_loads.inc_by((!new.is_empty()).into());
        self.server.metrics.load_errors.set(errors.len() as i64);
        *known = errors;
    }
}

fn load_target(runtime: &Runtime, source: Source) -> Result<(Target, Option<String>), LoadError> {
    let missing = sartor::engine::Problem::new(&source.name, 0, "it is no Target");
    Ok((Policies::load(runtime, &[source])?.targets().first().ok_or(missing)?.clone(), None))
}
