//! Runs policies over files: what every command that reads manifests shares.

mod context;
pub mod input;
pub mod objects;
pub mod pipeline;
mod progress;
pub mod rendered;
mod unused;
pub mod write;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sartor::engine::{Runtime, Scope, Source, Stage};

use crate::report::Report;
use crate::session::{self, PolicyArgs, Tailor};
use input::Input;

#[derive(Args, Clone, Default)]
pub struct FileArgs {
    #[command(flatten)]
    pub policy: PolicyArgs,
    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// A file or folder of objects that policies may look up; may be repeated
    #[arg(long, value_name = "PATH")]
    pub context: Vec<PathBuf>,
    /// Treats warnings as errors
    #[arg(long)]
    pub strict: bool,
    /// Manifests to read; by default, stdin
    #[arg(value_name = "FILE|DIR|-")]
    pub files: Vec<PathBuf>,
    /// The stored objects that the input updates.
    #[arg(skip)]
    pub old: Option<PathBuf>,
    /// Whether the input is being deleted.
    #[arg(skip)]
    pub delete: bool,
    /// The user agent that is reading it through a gateway.
    #[arg(skip)]
    pub client: Option<String>,
}

/// Manifests, and the sets to run them through.
pub struct Job {
    pub inputs: Vec<Input>,
    pub context: Vec<Input>,
    pub tailors: Vec<Tailor>,
    pub namespace: String,
    pub old: Vec<Input>,
    pub delete: bool,
    pub client: Option<String>,
}

impl FileArgs {
    pub fn scope(&self) -> Scope {
        let mut scope = Scope::files();
        scope.stages.extend(
            self.old.as_ref().map(|_| Stage::Update).into_iter().chain(self.delete.then_some(Stage::Delete)),
        );
        if self.client.is_some() {
            scope.stages = vec![Stage::Read];
        }
        scope.default_namespace = self.namespace.clone().unwrap_or(scope.default_namespace);
        scope
    }

    /// Loads everything. Policies, context and what is under `spared` are no input when a folder holds them.
    pub fn job(&self, all_targets: bool, spared: &[PathBuf], report: &mut Report) -> Result<Job> {
        report.strict = self.strict;
        let runtime = session::runtime(&self.policy.registry)?;
        let tailors = self.tailors(&runtime, &self.policy.sources()?, all_targets, report)?;
        Ok(self.job_for(tailors, self.inputs(spared, report), report))
    }

    pub fn tailors(
        &self,
        runtime: &Runtime,
        sources: &[Source],
        all_targets: bool,
        report: &mut Report,
    ) -> Result<Vec<Tailor>> {
        self.policy.tailors(runtime, sources, &self.scope(), all_targets, report)
    }

    pub fn inputs(&self, spared: &[PathBuf], report: &mut Report) -> Vec<Input> {
        let stdin = [PathBuf::from("-")];
        let spared: Vec<&PathBuf> = self.policy.policies.iter().chain(&self.context).chain(spared).collect();
        input::read_all(if self.files.is_empty() { &stdin } else { &self.files }, &spared, report)
    }

    pub fn job_for(&self, tailors: Vec<Tailor>, inputs: Vec<Input>, report: &mut Report) -> Job {
        let (context, old) =
            (input::read_all(&self.context, &[], report), input::read_all(self.old.as_slice(), &[], report));
        Job {
            inputs,
            context,
            tailors,
            namespace: self.namespace.clone().unwrap_or_default(),
            old,
            delete: self.delete,
            client: self.client.clone(),
        }
    }
}
