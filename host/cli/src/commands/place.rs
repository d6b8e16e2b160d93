//! `sartor place`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use rayon::prelude::*;
use sartor::engine::{Json, Verdict};
use sartor::manifest::workload::pod_spec_path;
use sartor_place::{NOT_MODELLED, Nodes, Options, place};

use crate::files::pipeline::Pipeline;
use crate::files::{FileArgs, input, objects};
use crate::present::OutputArg;
use crate::report::{Report, Severity, Status, print_results, printable};

/// Shows where each workload may run, and when a failed node loses it
#[derive(Args)]
#[command(
    mut_arg("policies", |argument| argument.required(false)),
    after_help = "Example:
  kubectl get nodes -o yaml > nodes.yaml
  sartor place --nodes nodes.yaml -p policies/ --target edge-1 app.yaml"
)]
pub struct Place {
    /// A file or folder of Nodes; policies may look up its other objects too
    #[arg(long, value_name = "FILE")]
    nodes: PathBuf,
    /// The controller manager's --node-monitor-grace-period, which is 40 before Kubernetes 1.32
    #[arg(long, value_name = "SECONDS", default_value = "50")]
    grace_period: u32,
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    output: OutputArg,
}

impl Place {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        let mut job = self.files.job(false, std::slice::from_ref(&self.nodes), report)?;
        let given = input::read_all(std::slice::from_ref(&self.nodes), &[], report);
        let read: Vec<Json> =
            objects::all(&given, report).into_iter().filter(|object| object["kind"] == "Node").collect();
        if report.status() == Status::Failed {
            return Ok(Status::Failed);
        }
        ensure!(
            !read.is_empty(),
            "{} holds no Node; save `kubectl get nodes -o yaml` there",
            self.nodes.display()
        );
        let nodes = Nodes::new(&read).map_err(|error| anyhow!("{}: {error}", self.nodes.display()))?;
        if !job.tailors[0].set.lookups().is_empty() {
            job.context.extend(given);
        }

        let pipeline = Pipeline::new(&job, report);
        let Some(workloads) = pipeline.describe(report, |found, _, outcome| {
            let path = pod_spec_path(found.subject.group(), &found.subject.kind)
                .filter(|_| matches!(outcome.verdict, Verdict::Allow));
            path.map(|path| (found.heading(), outcome.object.clone(), path))
        }) else {
            return Ok(Status::Failed);
        };
        let options = Options { grace_period_seconds: self.grace_period.into() };
        let described = workloads.into_par_iter().flatten().map(|(heading, workload, path)| {
            let placement = place(&nodes, &workload, path, &options)
                .map_err(|invalid| format!("{heading}: {invalid}"))?;
            if self.output.is_json() {
                return Ok(placement.to_json() + "\n");
            }
            let lines = placement.to_table().into_iter().map(|line| format!("  {}\n", printable(&line)));
            Ok(format!("{heading}\n{}\n", lines.collect::<String>()))
        });
        let described: Vec<Result<String, String>> = described.collect();
        let parts: Vec<String> = described
            .into_iter()
            .filter_map(|part| part.map_err(|why| report.add(Severity::Error, why)).ok())
            .collect();
        if parts.is_empty() && report.status() == Status::Success {
            report.add(Severity::Warning, "the input holds no workload");
        }
        if report.status() != Status::Failed {
            print_results(
                parts
                    .iter()
                    .map(String::as_str)
                    .chain([NOT_MODELLED, "\n"].into_iter().filter(|_| !self.output.is_json())),
            )?;
        }
        Ok(Status::Success)
    }
}
