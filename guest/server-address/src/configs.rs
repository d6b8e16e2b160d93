//! Addresses in kubeconfigs and kubeadm's configuration.

use sartor_sdk::Json;
use sartor_sdk::manifest::pointer;

use crate::settings::Site;
use crate::{Rewrite, address};

impl Rewrite<'_> {
    /// Rewrites `document` if it is kubeadm's or, with `kubeconfigs`, a kubeconfig.
    pub fn config(&self, document: &mut Json, kubeconfigs: bool) {
        let (first, kubeadm) = (&self.plan.first, self.plan.has(Site::Kubeadm));
        match document["kind"].str_or_empty() {
            "Config" | "" if kubeconfigs => self.replace(document, "/clusters/*/cluster/server", &first.url),
            "ClusterConfiguration" if kubeadm => {
                self.replace(document, "/controlPlaneEndpoint", &first.endpoint())
            }
            "JoinConfiguration" if kubeadm => {
                self.replace(document, "/discovery/bootstrapToken/apiServerEndpoint", &first.endpoint());
            }
            "InitConfiguration" if kubeadm => self.local_endpoint(document),
            _ => {}
        }
    }

    fn replace(&self, document: &mut Json, pattern: &str, new: &str) {
        for path in pointer::expand(document, pattern) {
            if self.accepts(document.at(&path).str_or_empty(), new)
                && let Some(value) = document.pointer_mut(&path)
            {
                *value = new.into();
            }
        }
    }

    fn local_endpoint(&self, document: &mut Json) {
        const DEFAULT_PORT: i64 = 6443;
        let (first, local) = (&self.plan.first, &document["localAPIEndpoint"]);
        let Some(host) = local["advertiseAddress"].as_str() else { return };
        let port = local["bindPort"].as_i64().unwrap_or(DEFAULT_PORT);
        // A node advertises an IP address. A host name is some other machine's, such as a load balancer's.
        if first.is_ip() && self.accepts(&address::endpoint(host, &port.to_string()), &first.endpoint()) {
            let local = document.child("localAPIEndpoint");
            local.set("advertiseAddress", &first.host);
            if port != i64::from(first.port) {
                local.set("bindPort", i64::from(first.port));
            }
        }
    }
}
