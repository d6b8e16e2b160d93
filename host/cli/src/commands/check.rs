//! `sartor check`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use clap::Args;
use sartor::engine::{Effect, Json, Outcome};

use crate::files::FileArgs;
use crate::files::pipeline::Pipeline;
use crate::present::{Found, OutputArg, change_json, change_text, changes};
use crate::report::{Report, Status, print_results, printable};

/// Exits 1 if any policy, even one in audit mode, would change or refuse an object
#[derive(Args)]
#[command(after_help = "Examples:
  sartor check -p policies/ --target edge-1 rendered/
  sartor check -p nodepool.yaml --old stored.yaml edited.yaml
  sartor check -p nodepool.yaml --delete --context nodes.yaml pool.yaml")]
pub struct Check {
    #[command(flatten)]
    files: FileArgs,
    /// Checks each object as an update of its namesake in this file or folder
    #[arg(long, value_name = "FILE", conflicts_with = "delete")]
    old: Option<PathBuf>,
    /// Checks whether the objects may be deleted
    #[arg(long)]
    delete: bool,
    #[command(flatten)]
    output: OutputArg,
}

impl Check {
    pub fn run(mut self, report: &mut Report) -> Result<Status> {
        (self.files.old, self.files.delete) = (self.old.clone(), self.delete);
        let job = self.files.job(false, self.old.as_slice(), report)?;
        let objects = AtomicBool::new(false);
        let described = Pipeline::new(&job, report).describe(report, |found, _, outcome| {
            let objections = objections(outcome);
            objects.fetch_or(!objections.is_empty(), Relaxed);
            if self.output.is_json() { json(found, objections) } else { text(found, objections) }
        });
        described.map_or(Ok(()), print_results)?;
        Ok(if objects.into_inner() { Status::Objection } else { Status::Success })
    }
}

/// Each as JSON and as text.
fn objections(outcome: &Outcome) -> Vec<(Json, String)> {
    let mut objections = Vec::new();
    for step in &outcome.steps {
        let (policy, first) = (&step.policy.name, objections.len());
        match &step.effect {
            // Policies that undo each other leave nothing to do.
            Effect::Changed { before, after } if step.policy.is_audit || outcome.is_changed() => {
                let described =
                    |change| (change_json(change), format!("would change {}", change_text(change)));
                objections.extend(changes(before, after).iter().map(described).collect::<Vec<_>>());
            }
            Effect::Denied(denial) => {
                let json = Json::object([("path", &denial.field), ("denied", &denial.message)]);
                objections.push((json, printable(&format!("denies it: {denial}"))));
            }
            _ => {}
        }
        for (json, text) in &mut objections[first..] {
            json.set("policy", policy);
            text.insert_str(0, &printable(&format!("policy {policy} ")));
        }
    }
    objections
}

fn text(found: &Found, objections: Vec<(Json, String)>) -> String {
    objections.into_iter().map(|(_, text)| format!("{}: {text}\n", found.heading())).collect()
}

fn json(found: &Found, objections: Vec<(Json, String)>) -> String {
    found.json_line([
        ("ok", objections.is_empty().into()),
        ("objections", objections.into_iter().map(|(json, _)| json).collect()),
    ])
}
