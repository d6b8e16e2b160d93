//! Brings a cluster's stored objects in line with sartor's policies, and keeps them so.

mod finding;
mod lease;
mod notes;
mod ownership;
mod queue;
mod reconcile;
mod stored;
mod watched;

use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use futures_util::StreamExt;
use kube::api::ListParams;
use prometheus_client::metrics::gauge::Gauge;
use sartor::engine::{Kind, Stage, Subject};
use sartor_server::{FrontEnd, Server};

pub use finding::Finding;
use lease::Lease;
use reconcile::Reconciler;

/// How many objects of one kind are worked on at once.
const WORKERS: u16 = 4;
/// How long `--once` waits for policies that are resources.
const LOAD_TIME: Duration = Duration::from_secs(30);

/// The controller's own options.
#[derive(Args, Clone)]
pub struct ControllerArgs {
    /// Prints what it would change, and writes nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Goes through every object once, prints what it changed, and ends
    #[arg(long)]
    pub once: bool,
    /// Edits workloads' pod templates too, which starts rollouts
    #[arg(long)]
    allow_rollouts: bool,
    /// A kind to watch for policies that name none, as KubeAdmiral's; may be repeated
    #[arg(long = "kind", value_name = "KIND", value_parser = Kind::parse)]
    kinds: Vec<Kind>,
    /// The most writes that it makes in a second
    #[arg(long, value_name = "COUNT", default_value = "20")]
    writes_per_second: NonZeroU32,
    /// The Lease by which replicas choose the one that works; by default, in its Pod's or kubeconfig's namespace
    #[arg(long, value_name = "[NAMESPACE/]NAME", default_value = "sartor-controller")]
    lease: String,
    /// How long a silent leader keeps the Lease
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = clap::value_parser!(u16).range(2..))]
    lease_seconds: u16,
}

type Tell = Arc<dyn Fn(&Subject, &Finding) + Send + Sync>;

/// The controller.
pub struct Controller {
    arguments: ControllerArgs,
    tell: Tell,
    lease: OnceLock<Lease>,
}

impl Controller {
    /// One that gives each finding to `tell`, as well as to the log.
    pub fn new(arguments: ControllerArgs, tell: impl Fn(&Subject, &Finding) + Send + Sync + 'static) -> Self {
        Self { arguments, tell: Arc::new(tell), lease: OnceLock::new() }
    }
}

impl FrontEnd for Controller {
    const NAME: &str = "controller";
    const STAGES: &[Stage] = &[Stage::Reconcile];

    fn is_one_off(&self) -> bool {
        self.arguments.once
    }

    fn writes_status(&self) -> bool {
        !self.arguments.once && !self.arguments.dry_run
    }

    async fn accompany(&self, server: &Arc<Server>) -> Result<()> {
        let (arguments, client) = (&self.arguments, server.cluster.client().await?);
        let reconciler =
            Arc::new(Reconciler::new(server.clone(), client.clone(), arguments.clone(), self.tell.clone()));
        if arguments.once {
            return once(&reconciler).await;
        } else if arguments.dry_run {
            return queue::keep_in_line(&reconciler).await;
        }
        let lease = self.lease.get_or_init(|| Lease::new(client, &arguments.lease, arguments.lease_seconds));
        let leads =
            server.metrics.add("leader", "Whether this replica holds the Lease", Gauge::<i64>::default());
        loop {
            lease.acquire().await;
            leads.set(1);
            tracing::info!("leading");
            // A new leader lists everything, and so takes up whatever the last one left.
            tokio::select! {
                () = lease.hold() => tracing::warn!("lost the Lease"),
                result = queue::keep_in_line(&reconciler) => return result,
            }
            leads.set(0);
        }
    }

    async fn finish(&self, _: &Server) {
        if let Some(lease) = self.lease.get() {
            lease.release().await;
        }
    }
}

async fn once(reconciler: &Arc<Reconciler>) -> Result<()> {
    let live = tokio::time::timeout(LOAD_TIME, queue::loaded(&reconciler.server))
        .await
        .context("cannot list the cluster's policies")?;
    for watched in watched::by(&live.set, reconciler).await? {
        let (api, mut page) = (watched.api(&reconciler.client), ListParams::default().limit(500));
        // All pages first, since their token would expire while the writes wait their turns.
        let mut all = Vec::new();
        loop {
            let list =
                api.list(&page).await.with_context(|| format!("cannot list {}", watched.resource.plural))?;
            all.extend(list.items);
            let Some(token) = list.metadata.continue_.filter(|token| !token.is_empty()) else { break };
            page = page.continue_token(&token);
        }
        let objects = futures_util::stream::iter(all);
        objects.for_each_concurrent(usize::from(WORKERS), |stored| reconciler.settle(&watched, stored)).await;
    }
    let errors = reconciler.server.errors();
    anyhow::ensure!(errors.is_empty(), "some policies did not load: {}", errors.join("; "));
    Ok(())
}
