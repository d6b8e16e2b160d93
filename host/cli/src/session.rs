//! The options that choose policies and targets, and the sets that they give.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use rayon::prelude::*;
use sartor::engine::{LoadError, Options, Policies, PolicySet, Runtime, Scope, Source, Target};

use sartor_registry::{Modules, RegistryArgs};
use sartor_server::Choice;

use crate::report::{Report, Severity};

#[derive(Args, Clone, Default)]
pub struct PolicyArgs {
    /// A file or folder of policies and targets; may be repeated
    #[arg(short = 'p', long = "policy", value_name = "PATH", required = true)]
    pub policies: Vec<PathBuf>,
    /// The target to tailor for: the name of a loaded one, or a file that holds one
    #[arg(long, value_name = "TARGET")]
    pub target: Option<String>,
    /// Gives the target a label; may be repeated
    #[arg(long = "target-label", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub labels: Vec<(String, String)>,
    /// Gives the target a variable; may be repeated
    #[arg(long = "var", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub vars: Vec<(String, String)>,
    #[command(flatten)]
    pub registry: RegistryArgs,
}

pub fn runtime(registry: &RegistryArgs) -> Result<Runtime> {
    // With this thread as one of the workers, a short run never waits for another to wake. Later calls find it done.
    let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    Ok(Runtime::new(Options { registry: Some(registry.modules()), ..Options::default() })?)
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

/// Policies that are ready for one target.
pub struct Tailor {
    pub target: Option<Target>,
    pub set: PolicySet,
}

impl Tailor {
    /// The target's name; empty if there is none.
    pub fn name(&self) -> &str {
        self.target.as_ref().map_or("", |target| &target.name)
    }

    pub fn prepare_all(
        policies: &Policies,
        targets: Vec<Option<Target>>,
        scope: &Scope,
    ) -> Result<Vec<Self>, LoadError> {
        let prepare =
            |target: Option<Target>| Ok(Self { set: policies.prepare(target.as_ref(), scope)?, target });
        let prepared: Vec<Result<Self, LoadError>> = targets.into_par_iter().map(prepare).collect();
        let problems: Vec<_> =
            prepared.iter().filter_map(|set| set.as_ref().err()).flat_map(|error| error.0.clone()).collect();
        if problems.is_empty() { prepared.into_iter().collect() } else { Err(LoadError(problems)) }
    }
}

impl PolicyArgs {
    /// The policy documents, with the target's file if `--target` names one.
    pub fn sources(&self) -> Result<Vec<Source>, LoadError> {
        Source::read(&self.paths())
    }

    fn target_file(&self) -> Option<&Path> {
        let path = Path::new(self.target.as_ref()?);
        let has_extension =
            path.extension().is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found == *known));
        (path.components().count() > 1 || (has_extension && path.is_file())).then_some(path)
    }

    /// A set for the chosen target or, with `all_targets`, for each loaded one.
    pub fn tailors(
        &self,
        runtime: &Runtime,
        sources: &[Source],
        scope: &Scope,
        all_targets: bool,
        report: &mut Report,
    ) -> Result<Vec<Tailor>> {
        let policies = Policies::load(runtime, sources)?;
        policies.warnings().iter().for_each(|warning| report.add(Severity::Warning, warning));
        if policies.is_empty() && !self.policies.is_empty() {
            report.add(Severity::Warning, "-p holds no policy, so nothing changes");
        }
        let targets: Vec<Option<Target>> = match policies.targets() {
            _ if !all_targets => vec![self.target(runtime, policies.targets())?],
            [] => bail!("--all-targets needs Target documents, and -p holds none"),
            all => all.iter().map(|target| Some(target.clone().with(&self.labels, &self.vars))).collect(),
        };
        Ok(Tailor::prepare_all(&policies, targets, scope)?)
    }
}

impl Choice for PolicyArgs {
    fn paths(&self) -> Vec<PathBuf> {
        self.policies.iter().cloned().chain(self.target_file().map(Into::into)).collect()
    }

    fn modules(&self) -> std::sync::Arc<Modules> {
        self.registry.modules()
    }

    fn target_name(&self) -> Option<&str> {
        self.target.as_deref()
    }

    fn target(&self, runtime: &Runtime, loaded: &[Target]) -> Result<Option<Target>> {
        let is_described = !self.labels.is_empty() || !self.vars.is_empty();
        let target = match self.target_file() {
            Some(file) => match Policies::load(runtime, &Source::read(&[file])?)?.targets() {
                [only] => Some(only.clone()),
                [] => bail!("--target {} holds no target", file.display()),
                all => bail!(
                    "{} holds {} targets; pass it with -p and name one with --target",
                    file.display(),
                    all.len()
                ),
            },
            None => {
                Target::chosen(self.target.as_deref(), is_described, loaded).map_err(anyhow::Error::msg)?
            }
        };
        Ok(target.map(|target| target.with(&self.labels, &self.vars)))
    }
}
