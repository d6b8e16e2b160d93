//! The MutatingWebhookConfiguration that sends sartor just the requests that its policies cover.

mod conditions;
mod rules;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::core::ApiResource;
use sartor::engine::{Coverage, PolicySet};
use sartor_server::{Cluster, Server};
use serde_json::{Value, json};

/// How often it is applied without a swap, for a renewed CA, new kinds and others' edits.
const REFRESH_TIME: Duration = Duration::from_secs(30);
const RETRY_TIME: Duration = Duration::from_secs(2);

/// How the API server reaches sartor.
#[derive(Args, Clone)]
pub struct Registration {
    /// The Service that leads to sartor, on port 443
    #[arg(long, value_name = "NAMESPACE/NAME", conflicts_with = "webhook_url")]
    webhook_service: Option<String>,
    /// In place of a Service, the URL that leads to sartor
    #[arg(long, value_name = "URL")]
    webhook_url: Option<String>,
    /// The CA of the serving certificate, in PEM
    #[arg(long, value_name = "FILE")]
    webhook_ca: Option<PathBuf>,
}

impl Registration {
    /// Refuses options that make no registration.
    pub fn check(&self) -> Result<()> {
        self.client_config().map(drop)
    }

    fn client_config(&self) -> Result<Value> {
        let mut config = match (&self.webhook_service, &self.webhook_url) {
            (Some(service), _) => {
                let (namespace, name) =
                    service.split_once('/').context("write --webhook-service as NAMESPACE/NAME")?;
                json!({"service": {"namespace": namespace, "name": name, "path": "/mutate", "port": 443}})
            }
            (None, url) => {
                let url = url.as_ref().context("a registration needs --webhook-service or --webhook-url")?;
                ensure!(url.starts_with("https://"), "--webhook-url must start with https://");
                json!({"url": format!("{}/mutate", url.trim_end_matches('/').trim_end_matches("/mutate"))})
            }
        };
        if let Some(path) = &self.webhook_ca {
            config["caBundle"] = BASE64_STANDARD
                .encode(std::fs::read(path).with_context(|| format!("--webhook-ca {}", path.display()))?)
                .into();
        }
        Ok(config)
    }

    /// The configuration for `set`. The resource of a kind that is not in `known` is guessed from its name.
    pub fn configuration(&self, name: &str, set: &PolicySet, known: &[ApiResource]) -> Result<Value> {
        let coverage = conditions::simplified(set.coverage());
        let (required, optional): (Vec<&Coverage>, Vec<&Coverage>) =
            coverage.iter().partition(|coverage| !coverage.is_optional);
        // The conditions exclude each other, so one call runs all of an object's policies.
        let is_required = format!("({}) && !({})", conditions::any(&required), conditions::is_vital());
        let is_optional =
            format!("({}) && !({is_required})", conditions::any(&[&*required, &optional].concat()));
        let (vital, ordinary) = rules::split_vital(&required);
        let optional = optional.into_iter().cloned().chain(vital).collect();

        let mut webhooks = Vec::new();
        for (name, failure_policy, coverage, condition) in
            [("required", "Fail", ordinary, is_required), ("optional", "Ignore", optional, is_optional)]
        {
            let rules = rules::of(&coverage, known);
            if !rules.is_empty() {
                webhooks.push(json!({
                    "name": format!("{name}.sartor.dev"),
                    "admissionReviewVersions": ["v1"],
                    "clientConfig": self.client_config()?,
                    "failurePolicy": failure_policy,
                    "reinvocationPolicy": "IfNeeded",
                    "sideEffects": "None",
                    "timeoutSeconds": 10,
                    "rules": rules,
                    "namespaceSelector": rules::namespace_selector(&coverage),
                    "matchConditions": [{"name": "covered", "expression": condition}],
                }));
            }
        }
        Ok(
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": name}, "webhooks": webhooks}),
        )
    }

    /// Applies the configuration after each swap, and now and then. Ends only if there is no API server to ask.
    pub(crate) async fn keep_current(&self, name: &str, server: &Server) -> Result<()> {
        let api = Api::<MutatingWebhookConfiguration>::all(server.cluster.client().await?);
        let mut swaps = server.swaps();
        loop {
            let apply = async || -> Result<()> {
                let known = server.cluster.resources().await?;
                let Some(configuration) =
                    server.live().map(|live| self.configuration(name, &live.set, &known))
                else {
                    return Ok(());
                };
                api.patch(name, &PatchParams::apply("sartor").force(), &Patch::Apply(configuration?)).await?;
                Ok(())
            };
            let result = tokio::time::timeout(REFRESH_TIME, apply())
                .await
                .unwrap_or_else(|elapsed| Err(elapsed.into()));
            let result = result
                .inspect_err(|error| tracing::error!(name, error = format!("{error:#}"), "cannot register"));
            let _ =
                tokio::time::timeout(if result.is_ok() { REFRESH_TIME } else { RETRY_TIME }, swaps.changed())
                    .await;
        }
    }
}

/// Deletes the named configuration, if it exists.
pub fn unregister(name: &str, kubeconfig: Option<PathBuf>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let api = Api::<MutatingWebhookConfiguration>::all(Cluster::new(kubeconfig).client().await?);
        match api.delete(name, &Default::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            result => result.map(drop).with_context(|| format!("cannot delete the registration {name}")),
        }
    })
}
