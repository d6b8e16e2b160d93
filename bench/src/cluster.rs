//! A real API server, and objects in it.

use anyhow::Result;

use crate::measure::Bench;
use crate::server::Server;

pub const CURL: &str = "curl -fsS --noproxy * --cacert cluster/ca.crt -H @cluster/auth-header -A viewer";

/// The options of a sartor server beside the cluster.
pub const SERVING: &str = "--listen ADDRESS --admin-listen 127.0.0.1:0 --kubeconfig cluster/kubeconfig
    --tls-cert cluster/server.crt --tls-key cluster/server.key";

pub struct Cluster<'a> {
    pub bench: &'a Bench,
    pub address: String,
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        let _ = self.bench.output("devcluster down cluster");
        let _ = std::fs::remove_dir_all(self.bench.path("cluster"));
    }
}

impl<'a> Cluster<'a> {
    pub fn start(bench: &'a Bench) -> Result<Self> {
        bench.output("devcluster up cluster --disable-admission-plugins=ServiceAccount")?;
        Ok(Self { bench, address: bench.read("cluster/url")?.trim().trim_start_matches("https://").into() })
    }

    /// Posts `object`, as YAML or JSON, this many times.
    pub fn create(&self, path: &str, object: &str, copies: usize) -> Result<()> {
        self.bench.write("object", object)?;
        let post = "-H content-type:application/yaml --data-binary @object --parallel --parallel-max 8 --retry 3 --retry-all-errors";
        self.bench.output(&format!("{CURL} {post} https://{}{path}?n=[1-{copies}]", self.address)).map(drop)
    }

    /// A new namespace with copies of `pod`. Gives their path.
    pub fn fill(&self, namespace: &str, pod: &str, copies: usize) -> Result<String> {
        self.create("/api/v1/namespaces", &format!("metadata: {{name: {namespace}}}"), 1)?;
        let path = format!("/api/v1/namespaces/{namespace}/pods");
        self.create(&path, pod, copies).map(|()| path)
    }
}

pub fn gateway(bench: &Bench, policies: &str, upstream: &str) -> Result<Server> {
    let upstream = format!("--upstream https://{upstream} --upstream-ca cluster/ca.crt");
    Server::start(bench, &format!("sartor gateway -p {policies} {SERVING} {upstream}"))
}
