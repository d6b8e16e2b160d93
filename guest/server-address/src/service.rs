//! The address in the Service `default/kubernetes` and in its EndpointSlice.

use sartor_sdk::Json;

use crate::{Rewrite, address};

impl Rewrite<'_> {
    /// A kubelet gives its Pods this address in the two service variables.
    pub fn service(&self, service: &mut Json) {
        let (host, spec) = (&self.plan.first.host, service.child("spec"));
        if self.takes_port(spec["clusterIP"].clone().str_or_empty(), spec) {
            spec.set("clusterIP", host);
            for (key, value) in [("clusterIPs", &**host), ("ipFamilies", self.family())] {
                if spec.get(key).is_some() {
                    spec.set(key, vec![Json::from(value)]);
                }
            }
        }
    }

    /// kube-proxy sends the Service's traffic to this address, which must be of the slice's family.
    pub fn endpoint_slice(&self, slice: &mut Json) {
        if slice["addressType"] == self.family()
            && self.takes_port(slice.at("/endpoints/0/addresses/0").clone().str_or_empty(), slice)
        {
            let mut endpoint = Json::object([("addresses", vec![Json::from(&self.plan.first.host)])]);
            endpoint.child("conditions").set("ready", true);
            slice.set("endpoints", vec![endpoint]);
        }
    }

    fn family(&self) -> &'static str {
        if self.plan.first.host.contains(':') { "IPv6" } else { "IPv4" }
    }

    /// Sets the port named https in `holder`, if the old address is to be replaced.
    fn takes_port(&self, old_host: &str, holder: &mut Json) -> bool {
        let at = holder["ports"].items().iter().position(|port| port["name"] == "https");
        let old_port = at.and_then(|at| holder["ports"][at]["port"].as_number()).unwrap_or_default();
        let accepts = self.accepts(&address::endpoint(old_host, old_port), &self.plan.first.endpoint());
        if let Some(at) = at.filter(|_| accepts) {
            holder.child("ports").items_mut()[at].set("port", i64::from(self.plan.first.port));
        }
        accepts
    }
}
