//! Overrides images, commands, flags, variables, labels and any other field.
//!
//! A Policy's settings, KubeAdmiral's policies and Karmada's are three dialects. Each is translated into one
//! [`Plan`] of edits, and one engine runs those.

mod dialects;
mod edits;
mod plan;
#[cfg(test)]
mod tests;

use sartor_sdk::{Context, Invalid, Json, Module, Rule, Setup, Stop};

use dialects::{karmada, kubeadmiral, native};
use plan::Plan;

/// The module.
pub struct Overrides;

sartor_sdk::export!(Overrides);

impl Module for Overrides {
    const NAME: &str = "overrides";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const FOREIGN_KINDS: &[&str] = &[
        "core.kubeadmiral.io/OverridePolicy",
        "core.kubeadmiral.io/ClusterOverridePolicy",
        "policy.karmada.io/OverridePolicy",
        "policy.karmada.io/ClusterOverridePolicy",
    ];
    type Settings = dialects::overriders::Overriders;
    type Plan = Plan;

    fn prepare(settings: Self::Settings, setup: &Setup) -> Result<Vec<Rule<Plan>>, Invalid> {
        Ok(vec![native::rule(settings, setup)?])
    }

    fn prepare_documents(documents: &[Json], setup: &Setup) -> Result<Vec<Rule<Plan>>, (usize, Invalid)> {
        match documents.first().map(|first| first["apiVersion"].str_or_empty()) {
            Some(version) if version.starts_with("policy.karmada.io/") => karmada::rules(documents, setup),
            _ => kubeadmiral::rules(documents, setup),
        }
    }

    fn evaluate(plan: &Plan, object: &mut Json, context: &Context) -> Result<(), Stop> {
        edits::run(plan, object, context)
    }
}
