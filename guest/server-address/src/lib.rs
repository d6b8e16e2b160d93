//! Points manifests at another API server address, whatever the old one was.

mod address;
mod configs;
mod pods;
mod service;
mod settings;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sartor_sdk::manifest::text::edit_stream;
use sartor_sdk::{Context, Invalid, Json, Module, Rule, Setup, Stop};

use settings::{Plan, Settings, Site};

/// The module.
pub struct ServerAddress;

sartor_sdk::export!(ServerAddress);

impl Module for ServerAddress {
    const NAME: &str = "server-address";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Settings = Settings;
    type Plan = Plan;

    fn prepare(settings: Settings, setup: &Setup) -> Result<Vec<Rule<Plan>>, Invalid> {
        let plan = settings.plan(setup)?;
        let selectors = plan.selectors();
        Ok(vec![Rule::new(plan, selectors)])
    }

    fn evaluate(plan: &Plan, object: &mut Json, context: &Context) -> Result<(), Stop> {
        let rewrite = Rewrite { plan, context, found: Cell::new(false) };
        match object["kind"].clone().str_or_empty() {
            "ConfigMap" => rewrite.texts(object, "data", false)?,
            "Secret" => {
                rewrite.texts(object, "stringData", false)?;
                rewrite.texts(object, "data", true)?;
            }
            "Service" if context.pod_specs.is_empty() => rewrite.service(object),
            "EndpointSlice" => rewrite.endpoint_slice(object),
            "SystemdUnit" => rewrite.unit(object),
            _ => {
                context.each_pod_spec(object, |spec, _| {
                    rewrite.pod_spec(spec);
                    Ok(())
                })?;
                rewrite.config(object, plan.has(Site::Kubeconfig));
            }
        }
        if rewrite.found.get() {
            return Ok(());
        }
        let from = if plan.from.is_empty() { "" } else { " that matches `from`" };
        let sites = plan.sites.iter().map(|site| Json::encode(site).str_or_empty().to_owned());
        let places: Vec<String> = sites.chain(plan.flags.iter().cloned()).collect();
        Err(Stop::NotApplicable(format!("it has no address{from} at {}", places.join(", "))))
    }
}

struct Rewrite<'a> {
    plan: &'a Plan,
    context: &'a Context,
    /// Whether any place had an address to replace, or had the new one already.
    found: Cell<bool>,
}

impl Rewrite<'_> {
    /// Whether a place that holds `old` is to hold `new`. Every place asks here.
    fn accepts(&self, old: &str, new: &str) -> bool {
        let accepts = self.plan.from.is_empty() || self.plan.from.iter().any(|from| address::fits(old, from));
        self.found.set(self.found.get() || accepts || old == new);
        accepts
    }

    /// Rewrites the YAML documents that a ConfigMap or Secret holds as strings.
    fn texts(&self, object: &mut Json, field: &str, is_base64: bool) -> Result<(), Stop> {
        let name = object["metadata"]["name"].clone();
        for entry in object[field].clone().members() {
            let decoded = is_base64
                .then(|| String::from_utf8(BASE64_STANDARD.decode(entry.value.as_str()?).ok()?).ok());
            let text = decoded.as_ref().map_or(entry.value.as_str(), Option::as_deref).unwrap_or_default();
            let own_site = match (name.str_or_empty(), entry.key()) {
                ("kube-proxy", "kubeconfig.conf") => Some(Site::KubeProxy),
                ("cluster-info", "kubeconfig") => Some(Site::ClusterInfo),
                ("kubeadm-config", "ClusterConfiguration") => Some(Site::Kubeadm),
                (_, "yurthub") => Some(Site::Yurthub),
                _ => None,
            };
            // A rewritten view of cluster-info would not fit its signatures.
            if own_site == Some(Site::ClusterInfo) && self.context.stage == sartor_sdk::Stage::Read {
                continue;
            }
            let own_site = own_site.filter(|site| self.plan.has(*site));
            if own_site.is_none() && !self.plan.may_concern(text) {
                continue;
            }
            let kubeconfigs = matches!(own_site, Some(Site::KubeProxy | Site::ClusterInfo))
                || self.plan.has(Site::Kubeconfig);
            let edited = edit_stream(text, |document| {
                self.embedded_pod(document);
                self.config(document, kubeconfigs);
            });
            match edited {
                Ok(edited) if edited == text => {}
                Ok(edited) if is_base64 => {
                    object.child(field).set(entry.key(), BASE64_STANDARD.encode(edited))
                }
                Ok(edited) => object.child(field).set(entry.key(), edited),
                Err(note) if own_site.is_some() => {
                    return Err(format!("{field}[{}], {note}", entry.key()).into());
                }
                // Other keys hold all sorts of text.
                Err(_) => {}
            }
        }
        Ok(())
    }
}
