//! The commands that take requests, and those for the webhook's registration.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sartor::Json;
use sartor::manifest::text::to_yaml;
use sartor_gateway::{Gateway, RuleArgs, Rules};
use sartor_server::{FrontEnd, ListenArgs, OwnNamespace, ServerArgs};
use sartor_webhook::Webhook;
use sartor_webhook::registration::{self, Registration};

use crate::report::{Report, Status, print_results};
use crate::session::{self, PolicyArgs};

/// Serves policies as an admission webhook at /mutate and /validate, and swaps them as they change
#[derive(Args)]
#[command(
    mut_arg("policies", |argument| argument.required(false)),
    after_help = "Example:
  sartor serve -p policies/ --target edge-1 --listen :8443 --tls-cert tls.crt --tls-key tls.key --admin-listen :8080"
)]
pub struct Serve {
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    listening: ListenArgs,
    #[command(flatten)]
    server: ServerArgs,
    /// Keeps the MutatingWebhookConfiguration of this name in step with the policies
    #[arg(long, value_name = "NAME")]
    register: Option<String>,
    #[command(flatten)]
    registration: Registration,
}

impl Serve {
    pub fn run(self) -> Result<Status> {
        let registration = self
            .register
            .map(|name| self.registration.check().map(|()| (name, self.registration)))
            .transpose()?;
        sartor_server::serve(self.server, self.listening, self.policy, Webhook::new(registration))
            .map(|()| Status::Success)
    }
}

/// Proxies a Kubernetes API server, gives clients their own views, and applies policies to their writes
#[derive(Args)]
#[command(
    mut_arg("policies", |argument| argument.required(false)),
    after_help = "Example:
  sartor gateway -p policies/ --upstream https://10.0.0.1:6443 --upstream-ca ca.crt --tls-cert tls.crt --tls-key tls.key"
)]
pub struct RunGateway {
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    listening: ListenArgs,
    #[command(flatten)]
    server: ServerArgs,
}

impl RunGateway {
    pub fn run(self) -> Result<Status> {
        let gateway = Gateway(Rules::new(self.rules)?);
        sartor_server::serve(self.server, self.listening, self.policy, gateway).map(|()| Status::Success)
    }
}

/// Prints the MutatingWebhookConfiguration that these policies need
#[derive(Args)]
#[command(after_help = "Example:
  sartor registration -p policies/ --webhook-service sartor-system/sartor --webhook-ca ca.crt | kubectl apply -f -")]
pub struct PrintRegistration {
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    own: OwnNamespace,
    /// The configuration's name
    #[arg(long, default_value = "sartor")]
    name: String,
    #[command(flatten)]
    registration: Registration,
}

impl PrintRegistration {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        self.registration.check()?;
        let (runtime, scope) = (session::runtime(&self.policy.registry)?, self.own.scope(Webhook::STAGES));
        let tailors = self.policy.tailors(&runtime, &self.policy.sources()?, &scope, false, report)?;
        let configuration = self.registration.configuration(&self.name, &tailors[0].set, &[])?;
        print_results([to_yaml(&Json::encode(&configuration))]).map(|()| Status::Success)
    }
}

/// Deletes a MutatingWebhookConfiguration, if it exists
#[derive(Args)]
#[command(after_help = "Example:\n  sartor unregister sartor")]
pub struct Unregister {
    name: String,
    /// By default, the usual ones are tried
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Unregister {
    pub fn run(self) -> Result<Status> {
        registration::unregister(&self.name, self.kubeconfig).map(|()| Status::Success)
    }
}
