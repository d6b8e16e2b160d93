//! A registry on loopback, and a user with a cache of their own.

use std::process::{Child, Stdio};

use crate::support::server::{certificate, eventually};
use crate::support::*;

pub const PASSWORD: &str = "correct-horse";
const HTPASSWD: &str = "ann:$2b$04$sg80bjUxlZlSYcqBT1X7OeTK.s5umqqsN6MhPiY90PVT0LfxzxR/O\n";

pub struct Registry {
    pub host: String,
    child: Child,
    pub files: Scratch,
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Registry {
    pub fn open() -> Option<Self> {
        Self::start(Scratch::with(&[]), "", "")
    }

    /// With a password, and with TLS under `tls.crt`.
    pub fn private() -> Option<Self> {
        let files = Scratch::with(&[("htpasswd", HTPASSWD)]);
        certificate(&files, "tls");
        Self::start(
            files,
            "tls: {certificate: tls.crt, key: tls.key}",
            "auth: {htpasswd: {realm: test, path: htpasswd}}",
        )
    }

    fn start(files: Scratch, tls: &str, auth: &str) -> Option<Self> {
        let mut command = files.command(tool("docker-registry")?);
        let host = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        files.write(
            "config.yaml",
            format!("{{version: 0.1, storage: {{inmemory: {{}}}}, http: {{addr: '{host}', {tls}}}, {auth}}}"),
        );
        let child = command
            .args(["serve", "config.yaml"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let registry = Self { host, child, files };
        eventually("the registry listens", || std::net::TcpStream::connect(&registry.host).is_ok());
        Some(registry)
    }

    pub fn reference(&self, rest: &str) -> String {
        format!("oci://{}/{rest}", self.host)
    }
}

/// A scratch folder with `v1.wasm` and `v2.wasm`, which `user_policy` makes give different results.
pub fn user() -> Scratch {
    let scratch = Scratch::with_own_downloads();
    let (module, text) = (sartor::engine::BUNDLED[1].bytes, b"node.kubernetes.io/not-ready");
    let mut second = module.to_vec();
    for at in (0..module.len()).filter(|at| module[*at..].starts_with(text)) {
        second[at..at + 4].copy_from_slice(b"edge");
    }
    scratch.write("v1.wasm", module);
    scratch.write("v2.wasm", second);
    scratch
}

pub fn user_policy(module: &str) -> String {
    policy("p", &format!("module: '{module}', settings: {{notReadySeconds: 7}}"))
}

/// Which of the two modules made `output`.
pub fn version_of(output: &str) -> u8 {
    ["node.kubernetes.io/not-ready", "edge.kubernetes.io/not-ready"]
        .iter()
        .position(|key| output.contains(key))
        .unwrap() as u8
        + 1
}
