//! `sartor ext-proc`.

use anyhow::Result;
use clap::Args;
use sartor_ext_proc::{Api, ExtProc, Files};
use sartor_gateway::{RuleArgs, Rules};
use sartor_server::{ListenArgs, ServerArgs, serve};

use crate::report::Status;
use crate::session::PolicyArgs;

/// Serves Envoy's external processing: renders the manifests in bodies or, with --upstream, does as the gateway does
#[derive(Args)]
#[command(
    mut_arg("policies", |argument| argument.required(false)),
    mut_arg("upstream", |argument| argument.required(false)),
    mut_arg("tls_cert", |argument| argument.required(false).requires("tls_key")),
    mut_arg("tls_key", |argument| argument.required(false).requires("tls_cert")),
    mut_arg("client_ca", |argument| argument.requires("tls_cert")),
    mut_arg("allow_view_patches", |argument| argument.requires("upstream")),
    after_help = "Examples:
  sartor ext-proc -p policies/ --target edge-1 --listen 127.0.0.1:8002
  sartor ext-proc -p policies/ --listen 127.0.0.1:8002 --upstream https://10.0.0.1:6443 --upstream-ca ca.crt"
)]
pub struct RunExtProc {
    #[command(flatten)]
    policy: PolicyArgs,
    /// Renders the answers to GET requests too
    #[arg(long, conflicts_with = "upstream")]
    responses: bool,
    /// The namespace of manifests that name none
    #[arg(short, long, value_name = "NAME", conflicts_with = "upstream")]
    namespace: Option<String>,
    #[command(flatten)]
    rules: Option<RuleArgs>,
    #[command(flatten)]
    listening: ListenArgs,
    #[command(flatten)]
    server: ServerArgs,
}

impl RunExtProc {
    pub fn run(self) -> Result<Status> {
        let files =
            Files { renders_responses: self.responses, namespace: self.namespace.unwrap_or_default() };
        match self.rules {
            Some(rules) => serve(self.server, self.listening, self.policy, ExtProc(Api(Rules::new(rules)?)))?,
            None => serve(self.server, self.listening, self.policy, ExtProc(files))?,
        }
        Ok(Status::Success)
    }
}
