//! `sartor diff`.

mod hunks;
mod matrix;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sartor::engine::{Json, Runtime};

use crate::files::FileArgs;
use crate::files::pipeline::{Evaluated, Pipeline};
use crate::present::{Found, OutputArg, change_json, changes, has_colour};
use crate::report::{Report, Status, print_results};
use crate::session::{self, PolicyArgs, Tailor};
pub use hunks::Hunks;

/// Shows what policies would change, and exits 1 if anything
#[derive(Args)]
#[command(after_help = "Examples:
  sartor diff -p policies/ --target edge-1 manifests/
  sartor diff -p policies/ --against old-policies/ --all-targets manifests/")]
pub struct Diff {
    #[command(flatten)]
    files: FileArgs,
    /// Compares with the result of these policies, and not with the input; may be repeated
    #[arg(long, value_name = "OLD_POLICIES")]
    against: Vec<PathBuf>,
    /// Compares for every loaded target, and groups identical results
    #[arg(long, conflicts_with = "target")]
    all_targets: bool,
    #[command(flatten)]
    output: OutputArg,
}

/// One way in which an object changes, and the targets for which it does.
struct Variant {
    targets: Vec<usize>,
    /// As JSON, or as the text of a diff.
    shown: String,
}

impl Diff {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        report.strict = self.files.strict;
        let runtime = session::runtime(&self.files.policy.registry)?;
        let new = self.files.tailors(&runtime, &self.files.policy.sources()?, self.all_targets, report)?;
        let mut tailors = self.baselines(&runtime, &new)?;
        let baselines = tailors.len();
        tailors.extend(new);
        let job = self.files.job_for(tailors, self.files.inputs(&self.against, report), report);
        let targets: Vec<&str> = job.tailors[baselines..].iter().map(|tailor| tailor.name()).collect();
        let mut pipeline = Pipeline::new(&job, report);
        pipeline.baselines = baselines;
        let colour = has_colour();

        let parts = if self.all_targets || self.output.is_json() {
            let rows =
                pipeline.run(report, |evaluated| self.variants(&evaluated, baselines, &targets, colour));
            let Some(files) = rows else { return Ok(Status::Failed) };
            let rows: Vec<_> =
                files.into_iter().flat_map(|file| file.pieces).flat_map(|(_, rows)| rows).collect();
            if self.output.is_json() {
                rows.into_iter().flat_map(|(_, variants)| variants).map(|variant| variant.shown).collect()
            } else {
                matrix::text(&rows, &targets, colour)
            }
        } else {
            let Some(files) = pipeline.run(report, |evaluated| Hunks::of_document(&evaluated, baselines))
            else {
                return Ok(Status::Failed);
            };
            files.iter().filter_map(|file| hunks::of_file(file, colour)).collect()
        };
        print_results(&parts)?;
        Ok(if parts.is_empty() { Status::Success } else { Status::Objection })
    }

    /// The old policies for each new set's target, as the old files define that if they do.
    fn baselines(&self, runtime: &Runtime, new: &[Tailor]) -> Result<Vec<Tailor>> {
        if self.against.is_empty() {
            return Ok(Vec::new());
        }
        let old = PolicyArgs { policies: self.against.clone(), target: None, ..self.files.policy.clone() };
        let policies = sartor::engine::Policies::load(runtime, &old.sources()?)?;
        let targets = new.iter().map(|tailor| {
            let defined = policies.targets().iter().find(|target| target.name == tailor.name());
            defined.map(|target| target.clone().with(&old.labels, &old.vars)).or(tailor.target.clone())
        });
        Ok(Tailor::prepare_all(&policies, targets.collect(), &self.files.scope())?)
    }

    /// Each object that changes for any target, with its distinct changes.
    fn variants(
        &self,
        evaluated: &Evaluated,
        baselines: usize,
        targets: &[&str],
        colour: bool,
    ) -> Vec<(String, Vec<Variant>)> {
        let rows = evaluated.objects.iter().map(|(object, outcomes)| {
            let found: Found = evaluated.found(object);
            let mut distinct: Vec<((&Json, &Json), Vec<usize>)> = Vec::new();
            for (at, outcome) in outcomes[baselines..].iter().enumerate() {
                let pair =
                    (if baselines == 0 { &object.value } else { &outcomes[at].object }, &outcome.object);
                match distinct.iter_mut().find(|(other, _)| *other == pair) {
                    Some((_, targets)) => targets.push(at),
                    None => distinct.extend((pair.0 != pair.1).then(|| (pair, vec![at]))),
                }
            }
            let variant = |((before, after), own): ((&Json, &Json), Vec<usize>)| {
                let shown = if self.output.is_json() {
                    let names = own.iter().map(|at| targets[*at]).filter(|name| !name.is_empty()).collect();
                    found.json_line([
                        ("targets", names),
                        ("changes", changes(before, after).iter().map(change_json).collect()),
                    ])
                } else {
                    Hunks::of_values(before, after).bodies(colour)
                };
                Variant { targets: own, shown }
            };
            (found.heading(), distinct.into_iter().map(variant).collect::<Vec<_>>())
        });
        rows.filter(|(_, variants)| !variants.is_empty()).collect()
    }
}
