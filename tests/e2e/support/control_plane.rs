//! A real etcd, API server and controller manager on loopback.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;

use super::server::{Server, eventually, free_address};
use crate::support::*;

/// Two cores carry one control plane at a time.
static TURN: Mutex<()> = Mutex::new(());

pub struct ControlPlane {
    pub scratch: Scratch,
    tools: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        self.down();
    }
}

impl ControlPlane {
    pub fn start() -> Option<Self> {
        let tools = ["etcd", "kubectl", "helm", "kube-apiserver"]
            .into_iter()
            .map(tool)
            .collect::<Option<Vec<_>>>()?;
        let _turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let plane = Self { scratch: Scratch::with(&[]), tools: tools[0].parent().unwrap().into(), _turn };
        plane.up();
        plane.kubectl("create namespace shop", "").passed();
        eventually("Pods can be created", || {
            plane.kubectl("get -n shop serviceaccount default", "").code == 0
        });
        Some(plane)
    }

    pub fn up(&self) {
        self.devcluster(&["up", "cluster", "--disable-admission-plugins=TaintNodesByCondition"]).passed();
    }

    pub fn down(&self) {
        self.devcluster(&["down", "cluster"]);
    }

    pub fn url(&self) -> String {
        self.scratch.read("cluster/url").trim().into()
    }

    pub fn token(&self) -> String {
        self.scratch.read("cluster/token").trim().into()
    }

    /// The path of a kubeconfig that has this server and token.
    pub fn kubeconfig(&self, name: &str, url: &str, token: &str) -> String {
        let admin = self.scratch.read("cluster/kubeconfig");
        self.scratch.write(name, admin.replace(&self.token(), token.trim()).replace(&self.url(), url));
        self.scratch.path(name).display().to_string()
    }

    /// A gateway with the policies `p.yaml`, which may name the test module as `./m.wasm`.
    pub fn gateway(&self, policies: &str, arguments: &str) -> Server {
        let scratch = Scratch::with(&[("p.yaml", policies)]);
        scratch.write("m.wasm", &*UNRULY);
        let [certificate, key, authority] =
            ["server.crt", "server.key", "ca.crt"].map(|name| self.file(name));
        let own = format!(
            "--tls-cert {certificate} --tls-key {key} --upstream {} --upstream-ca {authority}",
            self.url()
        );
        Server::run(scratch, "gateway", &format!("-p p.yaml {own} {arguments}"))
    }

    fn devcluster(&self, arguments: &[&str]) -> Run {
        let mut command = self.scratch.command(repository().join("scripts/devcluster"));
        command.args(arguments).env("KUBE_BIN", &self.tools).env("DEVCLUSTER_WITH", "controller-manager");
        Run::of(command.env("DEVCLUSTER_CONTROLLER_FLAGS", "--controllers=*,-node-lifecycle-controller"), "")
    }

    pub fn file(&self, name: &str) -> String {
        self.scratch.path("cluster").join(name).display().to_string()
    }

    /// Runs a client with arguments that have no spaces in them.
    pub fn client(&self, program: &str, arguments: &str, stdin: &str) -> Run {
        let mut command = self.scratch.command(self.tools.join(program));
        Run::of(command.args(arguments.split_whitespace()).env("KUBECONFIG", self.file("kubeconfig")), stdin)
    }

    pub fn kubectl(&self, arguments: &str, stdin: &str) -> Run {
        self.client("kubectl", arguments, stdin)
    }

    #[track_caller]
    pub fn apply(&self, manifest: &str) {
        self.kubectl("apply -n shop -f -", manifest).passed();
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        values(&self.kubectl(&format!("get -n shop -o json {what}"), "").passed()).remove(0)
    }

    /// What the API server would store for a new object, or null if it refuses it.
    pub fn would_store(&self, manifest: &str) -> Value {
        values(&self.kubectl("create -n shop --dry-run=server -o json -f -", manifest).stdout)
            .pop()
            .unwrap_or_default()
    }

    /// A server that registers itself as `sartor`.
    pub fn serve(&self, scratch: Scratch, kubeconfig: &str, arguments: &str) -> Server {
        let address = free_address();
        let [certificate, key, authority] =
            ["server.crt", "server.key", "ca.crt"].map(|name| self.file(name));
        let own =
            format!("--listen {address} --tls-cert {certificate} --tls-key {key} --kubeconfig {kubeconfig}");
        Server::start(
            scratch,
            &format!(
                "{arguments} {own} --register sartor --webhook-url https://{address} --webhook-ca {authority}"
            ),
        )
    }
}

pub const NODE_POOL_DEFINITION: &str = include_str!("../../cases/nodepool-crd.yaml");
