//! The API server, which is contacted only once something needs it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::config::Kubeconfig;
use kube::core::ApiResource;
use kube::discovery::ApiCapabilities;
use kube::{Client, Config, Discovery};
use tokio::sync::OnceCell;

/// A way to an API server.
#[derive(Clone)]
pub struct Cluster {
    kubeconfig: Option<PathBuf>,
    client: Arc<OnceCell<Client>>,
}

impl Cluster {
    /// Uses this kubeconfig or, without one, `KUBECONFIG`, the user's, or the Pod's own account.
    pub fn new(kubeconfig: Option<PathBuf>) -> Self {
        Self { kubeconfig, client: Arc::default() }
    }

    /// The client. Making it sends nothing.
    pub async fn client(&self) -> Result<Client> {
        let make = async || -> Result<Client> {
            let config = match &self.kubeconfig {
                Some(path) => {
                    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &Default::default()).await?
                }
                None => Config::infer()
                    .await
                    .map_err(|_| anyhow::anyhow!("there is no kubeconfig; pass --kubeconfig"))?,
            };
            Ok(config.try_into()?)
        };
        self.client.get_or_try_init(make).await.cloned().context("cannot reach an API server")
    }

    /// Every kind that the API server has, each in its most stable version.
    pub async fn resources(&self) -> Result<Vec<ApiResource>> {
        Ok(self.discover().await?.into_iter().map(|(resource, _)| resource).collect())
    }

    /// The same, each with its scope and verbs.
    pub async fn discover(&self) -> Result<Vec<(ApiResource, ApiCapabilities)>> {
        let discovery = Discovery::new(self.client().await?)
            .run_aggregated()
            .await
            .context("cannot list the cluster's kinds")?;
        let groups = discovery.groups_alphabetical().into_iter();
        Ok(groups.flat_map(|group| group.resources_by_stability()).collect())
    }
}
