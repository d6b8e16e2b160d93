//! Leader election. Replicas time a Lease by their own clocks from when they saw it change, as those of edge
//! sites disagree, and every write is pinned to the version that was read.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

pub(crate) struct Lease {
    api: Api<api::Lease>,
    name: String,
    identity: String,
    seconds: u16,
    /// The version that was last seen, and since when.
    seen: Mutex<(Option<String>, Instant)>,
}

impl Lease {
    pub fn new(client: Client, name: &str, seconds: u16) -> Self {
        let (namespace, name) = name.split_once('/').unwrap_or((client.default_namespace(), name));
        let identity =
            format!("{}_{:016x}", rustix::system::uname().nodename().to_string_lossy(), fastrand::u64(..));
        let (api, seen) = (Api::namespaced(client.clone(), namespace), (None, Instant::now()).into());
        Self { api, name: name.into(), identity, seconds, seen }
    }

    fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    /// Ends once this replica leads.
    pub async fn acquire(&self) {
        while self.claim().await != Some(true) {
            sleep(self.duration() / 6).await;
        }
    }

    /// Ends before another replica could take over.
    pub async fn hold(&self) {
        let renew = async || loop {
            sleep(self.duration() / 6).await;
            if let Some(leads) = self.claim().await {
                return leads;
            }
        };
        while timeout(self.duration() * 2 / 3, renew()).await == Ok(true) {}
    }

    /// Lets the next replica lead at once.
    pub async fn release(&self) {
        if let Ok(mut lease) = self.api.get(&self.name).await
            && let Some(spec) =
                lease.spec.as_mut().filter(|spec| spec.holder_identity.as_ref() == Some(&self.identity))
        {
            spec.holder_identity = None;
            // If this fails, the Lease runs out.
            let _ = self.api.replace(&self.name, &Default::default(), &lease).await;
        }
    }

    /// Whether this replica holds the Lease now, if the API server says.
    async fn claim(&self) -> Option<bool> {
        let error = match timeout(self.duration() / 3, self.write()).await {
            Ok(Ok(leads)) => return Some(leads),
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => return None,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::error!(lease = self.name, error, "cannot claim the Lease");
        None
    }

    async fn write(&self) -> kube::Result<bool> {
        let mut lease = self.api.get_opt(&self.name).await?.unwrap_or_default();
        let (spec, now) = (lease.spec.get_or_insert_default(), Some(MicroTime(Timestamp::now())));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            let mut seen = self.seen.lock();
            if seen.0 != lease.metadata.resource_version {
                *seen = (lease.metadata.resource_version.clone(), Instant::now());
            }
            let is_held = spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty());
            if is_held
                && seen.1.elapsed().as_secs_f64() < spec.lease_duration_seconds.unwrap_or_default().into()
            {
                return Ok(false);
            }
            (spec.holder_identity, spec.acquire_time) = (Some(self.identity.clone()), now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(self.seconds.into()));
        match lease.metadata.name.replace(self.name.clone()) {
            Some(_) => self.api.replace(&self.name, &Default::default(), &lease).await?,
            None => self.api.create(&Default::default(), &lease).await?,
        };
        Ok(true)
    }
}
