//! The module's settings, and the plan made from them.

use sartor_sdk::manifest::decode::{OneOrMany, each};
use sartor_sdk::{Invalid, Selector, Setup, Stage, flags};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::address::Address;

pub const HUB_FLAG: &str = "--server-addr";
pub const HOST_VARIABLE: &str = "KUBERNETES_SERVICE_HOST";
pub const PORT_VARIABLE: &str = "KUBERNETES_SERVICE_PORT";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The new addresses. A place that holds one address gets the first.
    servers: OneOrMany<String>,
    /// The places to rewrite. The default is yurthub.
    sites: Option<Vec<Site>>,
    /// More flags to rewrite in any container, such as --master.
    #[serde(default)]
    flags: Vec<String>,
    /// Rewrites only addresses that fit one of these: a URL, host:port or host, with globs.
    #[serde(default)]
    from: OneOrMany<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Site {
    Yurthub,
    KubeProxy,
    ClusterInfo,
    Kubeadm,
    Kubeconfig,
    Env,
    Service,
}

#[derive(Deserialize, Serialize)]
pub struct Plan {
    pub first: Address,
    /// Every URL, with commas between.
    pub list: String,
    pub sites: Vec<Site>,
    pub flags: Vec<String>,
    pub from: Vec<String>,
}

impl Settings {
    pub fn plan(self, setup: &Setup) -> Result<Plan, Invalid> {
        let sites = self.sites.unwrap_or(vec![Site::Yurthub]);
        let listed = each("/servers", &self.servers.0, |list| {
            let parse = |text: &str| match Address::parse(text.trim())? {
                address if sites.contains(&Site::Yurthub) && !address.url.starts_with("https:") => {
                    Err(format!("yurthub refuses {text:?}; use https"))
                }
                address => Ok(address),
            };
            list.split(',').map(parse).collect::<Result<Vec<_>, _>>().map_err(|why| Invalid::new("", why))
        })?;
        let servers: Vec<Address> = listed.into_iter().flatten().collect();
        let list = servers.iter().map(|server| &*server.url).collect::<Vec<_>>().join(",");
        let first = servers
            .into_iter()
            .next()
            .ok_or_else(|| Invalid::new("/servers", "give at least one address"))?;
        each("/flags", &self.flags, |flag| flags::check_name(flag).map_err(|why| Invalid::new("", why)))?;

        let refusal = if sites.is_empty() && self.flags.is_empty() {
            "name a site, or set flags"
        } else if sites.contains(&Site::Kubeconfig) && self.from.0.is_empty() {
            "the kubeconfig site needs `from`, so that another cluster's credentials are never sent to this one"
        } else if sites.contains(&Site::ClusterInfo) && setup.stages.contains(&Stage::Read) {
            "cluster-info cannot be rewritten on reads, as that breaks its signatures; change the stored object"
        } else if sites.contains(&Site::Service) && setup.stages != [Stage::Read] {
            "the API server undoes edits of its Service, so that site needs `match.stages: [read]` and `match.clients`"
        } else if sites.contains(&Site::Service) && !first.is_ip() {
            "the service site needs an IP address, and the first of `servers` is a host name"
        } else {
            return Ok(Plan { first, list, sites, flags: self.flags, from: self.from.0 });
        };
        Err(Invalid::new("/sites", refusal))
    }
}

impl Plan {
    pub fn has(&self, site: Site) -> bool {
        self.sites.contains(&site)
    }

    pub fn selectors(&self) -> Vec<Selector> {
        let config_map = |name: &str| Selector { name: Some(name.into()), ..Selector::kinds(["/ConfigMap"]) };
        let pods = || {
            vec![Selector::pods(), Selector::kinds(["/ConfigMap", "YurtStaticSet", "sartor.dev/SystemdUnit"])]
        };
        let of_site = |site: &Site| match site {
            Site::Yurthub => pods(),
            Site::Env => vec![Selector::pods()],
            Site::Service => vec![Selector {
                namespace: Some("default".into()),
                name: Some("kubernetes".into()),
                ..Selector::kinds(["/Service", "discovery.k8s.io/EndpointSlice"])
            }],
            Site::KubeProxy => vec![config_map("kube-proxy")],
            Site::ClusterInfo => vec![config_map("cluster-info")],
            Site::Kubeadm => {
                let kinds =
                    ["Cluster", "Init", "Join"].map(|kind| format!("kubeadm.k8s.io/{kind}Configuration"));
                vec![config_map("kubeadm-config"), Selector::kinds(kinds)]
            }
            Site::Kubeconfig => vec![Selector::kinds(["/Config", "/ConfigMap", "/Secret"])],
        };
        self.sites
            .iter()
            .flat_map(of_site)
            .chain(if self.flags.is_empty() { Vec::new() } else { pods() })
            .collect()
    }

    /// Whether a string under any key is worth reading as YAML.
    pub fn may_concern(&self, text: &str) -> bool {
        (self.has(Site::Yurthub) && text.contains(HUB_FLAG))
            || (self.has(Site::Kubeconfig) && text.contains("clusters"))
            || self.flags.iter().any(|flag| text.contains(flag))
    }
}
