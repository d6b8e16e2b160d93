//! `sartor krm`.

use anyhow::{Result, bail, ensure};
use clap::Args;
use sartor::engine::Source;
use sartor::manifest::text;

use crate::files::FileArgs;
use crate::files::rendered::Rendered;
use crate::report::{Report, Status, print_results};
use crate::session;

/// Runs as a KRM function: a ResourceList in, a ResourceList out
#[derive(Args)]
#[command(
    mut_arg("policies", |argument| argument.required(false)),
    mut_arg("files", |argument| argument.hide(true)),
    after_help = "A Policy as functionConfig is enough. For kustomize, list it under transformers and annotate it:
  config.kubernetes.io/function: |
    exec: {path: sartor, args: [krm, --target, edge-1]}

Example:
  kustomize build --enable-alpha-plugins --enable-exec"
)]
pub struct Krm {
    #[command(flatten)]
    files: FileArgs,
}

impl Krm {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        report.strict = self.files.strict;
        let inputs = self.files.inputs(&[], report);
        let [input] = &inputs[..] else {
            ensure!(inputs.is_empty(), "a KRM function reads one ResourceList");
            return Ok(Status::Failed);
        };
        let list = match &text::split(&input.text)[..] {
            [only] => only
                .parse()
                .map_err(|note| sartor::engine::Problem::new(&input.name, note.line, note.message))?,
            all => bail!(
                "{} holds {} documents, and a KRM function reads one ResourceList",
                input.name,
                all.len()
            ),
        };
        ensure!(
            list.value()["kind"] == "ResourceList",
            "{} is not a ResourceList; for plain manifests, use `sartor render`",
            input.name
        );

        let mut sources = self.files.policy.sources()?;
        // With -p, the config may be a mere carrier of the function's annotation.
        let config = &list.value()["functionConfig"];
        let is_policy = sources.is_empty()
            || ["Policy", "Target", "List"].iter().any(|kind| config["kind"].str_or_empty().ends_with(kind));
        ensure!(
            !config.is_null() || !sources.is_empty(),
            "there is no policy; give one as functionConfig, or with -p"
        );
        if is_policy {
            sources.push(Source {
                name: "functionConfig".into(),
                text: list.excerpt("/functionConfig"),
                directory: Some(".".into()),
            });
        }
        let tailors =
            self.files.tailors(&session::runtime(&self.files.policy.registry)?, &sources, false, report)?;
        let job = self.files.job_for(tailors, inputs, report);
        Rendered::of(&job, None, report).map_or(Ok(()), |rendered| print_results(rendered.stream()))?;
        Ok(Status::Success)
    }
}
