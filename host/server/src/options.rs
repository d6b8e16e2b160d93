//! The options that servers share.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use sartor::engine::{Scope, Stage};
use sartor_registry::WatchArgs;

use crate::tls::TlsArgs;

/// The options that every server has.
#[derive(Args)]
pub struct ServerArgs {
    /// The address of /healthz, /readyz, /metrics and /policies, in plain HTTP
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = address)]
    pub(crate) admin_listen: SocketAddr,
    /// Takes Policies and Targets from the cluster too, and reports on them in their status
    #[arg(long)]
    pub(crate) resources: bool,
    /// The kubeconfig for sartor's own requests; by default, the usual ones are tried
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) own: OwnNamespace,
    /// How long one call of a module may take
    #[arg(long, value_name = "MILLISECONDS", default_value = "1000")]
    pub(crate) time_limit: std::num::NonZeroU32,
    /// How much memory one call of a module may take
    #[arg(long, value_name = "MIB", default_value = "128", value_parser = clap::value_parser!(u16).range(4..=4096))]
    pub(crate) memory_limit: u16,
    #[command(flatten)]
    pub(crate) registries: WatchArgs,
}

/// The options of a server that takes requests.
#[derive(Args)]
pub struct ListenArgs {
    /// The address to serve on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8443", value_parser = address)]
    pub(crate) listen: SocketAddr,
    #[command(flatten)]
    pub(crate) tls: Option<TlsArgs>,
    /// How long to go on accepting requests after SIGTERM, while the cluster stops sending them
    #[arg(long, value_name = "SECONDS", default_value = "0")]
    pub(crate) drain_seconds: u32,
}

/// The option that names sartor's own namespace.
#[derive(Args)]
pub struct OwnNamespace {
    /// The namespace that sartor runs in, which no policy covers; by default, its Pod's, or sartor-system
    #[arg(long, value_name = "NAME")]
    own_namespace: Option<String>,
}

impl OwnNamespace {
    /// The scope of policies that run at `stages`, in this cluster unless they are for files.
    pub fn scope(&self, stages: &[Stage]) -> Scope {
        if stages == [Stage::Render] {
            return Scope::files();
        }
        let of_pod =
            || std::fs::read_to_string("/var/run/secrets/kubernetes.io/serviceaccount/namespace").ok();
        let namespace = self.own_namespace.clone().or_else(of_pod).unwrap_or("sartor-system".into());
        Scope::cluster(stages, namespace.trim().into())
    }
}

/// Reads `HOST:PORT`, or `:PORT` for every interface.
fn address(text: &str) -> std::io::Result<SocketAddr> {
    let text = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.into() };
    std::net::ToSocketAddrs::to_socket_addrs(&text)?
        .next()
        .ok_or_else(|| std::io::Error::other("it names no address"))
}
