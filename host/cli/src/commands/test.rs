//! `sartor test`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use sartor::engine::{Json, Runtime, read_text};
use sartor::manifest::decode::decode;
use sartor::manifest::text::Document;
use serde::Deserialize;

use super::diff::Hunks;
use crate::files::input::Input;
use crate::files::rendered::Rendered;
use crate::files::{FileArgs, Job};
use crate::present::{OutputArg, has_colour};
use crate::report::{Report, Status, print_results, printable};
use crate::session::{self, PolicyArgs};

/// Runs each example case under a folder, and again on its own output
#[derive(Args)]
#[command(after_help = "A case is a folder POLICIES/tests/NAME with these files:
  input.*       the manifests
  expected.*    the output, byte for byte
  case.yaml     optional: target, namespace, denied (part of the message), delete, client, once
  context.yaml  optional: objects to look up
  old.yaml      optional: the objects that the input updates

Example:
  sartor test policies/")]
pub struct Test {
    /// The folder to search
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Writes each case's output as its expected file
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    output: OutputArg,
    #[command(flatten)]
    registry: sartor_registry::RegistryArgs,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    target: Option<String>,
    namespace: Option<String>,
    denied: Option<String>,
    delete: bool,
    client: Option<String>,
    /// Skips the second pass, which another project's policy need not survive.
    once: bool,
}

impl Test {
    pub fn run(self) -> Result<Status> {
        let runtime = session::runtime(&self.registry)?;
        let (mut lines, mut failed, mut status) = (Vec::new(), 0, Status::Success);
        // The last case's modules stay loaded for the next.
        let mut previous = None;
        for folder in self.cases()? {
            let (own, why) = match self.case(&runtime, &folder, &mut previous) {
                Ok(None) => (Status::Success, String::new()),
                Ok(Some(why)) => (Status::Objection, why),
                Err(error) => {
                    let mut report = Report::default();
                    (report.fail(error), report.text())
                }
            };
            let (name, passed) = (printable(&folder.display().to_string()), own == Status::Success);
            (status, failed) = (status.max(own), failed + usize::from(!passed));
            lines.push(match self.output.is_json() {
                true => format!(
                    "{}\n",
                    Json::object([
                        ("case", Json::from(name)),
                        ("passed", passed.into()),
                        ("message", why.into())
                    ])
                ),
                false => format!("{} {name}\n{why}", if passed { "ok    " } else { "FAILED" }),
            });
        }
        let summary = format!("{} passed, {failed} failed\n", lines.len() - failed);
        lines.extend((!self.output.is_json()).then_some(summary));
        print_results(lines).map(|()| status)
    }

    fn cases(&self) -> Result<Vec<PathBuf>> {
        let mut cases = Vec::new();
        let is_visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0
                || !(entry.file_name().to_string_lossy().starts_with('.')
                    || entry.path().join("CACHEDIR.TAG").exists())
        };
        for entry in
            walkdir::WalkDir::new(&self.directory).sort_by_file_name().into_iter().filter_entry(is_visible)
        {
            let path = entry?.into_path();
            cases.extend(
                (path.is_dir()
                    && path.canonicalize()?.parent().is_some_and(|parent| parent.ends_with("tests")))
                .then_some(path),
            );
        }
        ensure!(
            !cases.is_empty(),
            "{} holds no cases; `sartor test --help` shows their layout",
            self.directory.display()
        );
        Ok(cases)
    }

    /// Why the case fails, if it does.
    fn case(&self, runtime: &Runtime, folder: &Path, previous: &mut Option<Job>) -> Result<Option<String>> {
        let present = |name: &str| Some(folder.join(name)).filter(|path| path.exists());
        let read = |path: &Path| {
            std::fs::read(path)
                .and_then(read_text)
                .map(|(text, _)| text)
                .with_context(|| path.display().to_string())
        };
        let case: Case = match present("case.yaml") {
            Some(path) => decode(&Document::parse_yaml(&read(&path)?)?.value().text())
                .with_context(|| path.display().to_string())?,
            None => Case::default(),
        };
        let mut entries = folder.read_dir()?.flatten().map(|entry| entry.path());
        let input = entries
            .find(|path| path.file_stem().is_some_and(|stem| stem == "input"))
            .context("the case has no input file")?;
        let expected = folder.join("expected").with_extension(input.extension().unwrap_or_default());
        let policies =
            folder.ancestors().nth(2).filter(|policies| policies.is_dir() && policies.join("tests").is_dir());
        let arguments = FileArgs {
            policy: PolicyArgs {
                policies: vec![policies.map_or(folder.join("../.."), Into::into)],
                target: case.target,
                ..Default::default()
            },
            namespace: case.namespace,
            context: present("context.yaml").into_iter().collect(),
            files: vec![input],
            old: present("old.yaml"),
            delete: case.delete,
            client: case.client,
            strict: false,
        };

        let mut report = Report::default();
        let tailors = arguments.tailors(runtime, &arguments.policy.sources()?, false, &mut report)?;
        let job =
            previous.insert(arguments.job_for(tailors, arguments.inputs(&[], &mut report), &mut report));
        let render =
            |job: &Job, report: &mut Report| Some(Rendered::of(job, None, report)?.stream().concat());
        let output = match (render(job, &mut report), &case.denied) {
            _ if report.status() == Status::Failed => {
                bail!("{}", report.text().trim_start_matches("error: ").trim_end())
            }
            (None, Some(wanted)) if report.text().contains(wanted) => return Ok(None),
            (None, _) => return Ok(Some(report.text())),
            (Some(_), Some(wanted)) => {
                return Ok(Some(printable(&format!("no policy denied it with {wanted:?}")) + "\n"));
            }
            (Some(output), None) => output,
        };
        if self.update {
            std::fs::write(&expected, &output).with_context(|| expected.display().to_string())?;
        }
        ensure!(expected.exists(), "{} is missing; write it, or run with --update", expected.display());
        let colour = has_colour() && !self.output.is_json();
        let differs = |what: &str, before: &str, after: &str| {
            (before != after).then(|| format!("{what}:\n{}", Hunks::of_streams(before, after).bodies(colour)))
        };
        // Git may have changed the line ends of one file and not of the other.
        let [wanted, found] = [read(&expected)?, output.clone()]
            .map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        let mismatch = differs("the output differs from the expected", &wanted, &found);
        if mismatch.is_some() || case.once {
            return Ok(mismatch);
        }
        job.inputs = vec![Input::of_text(&job.inputs[0].name, output.clone())];
        let mut report = Report::default();
        Ok(match render(job, &mut report) {
            Some(again) => differs("a second pass changes the output", &output, &again),
            None => Some(format!("a second pass fails:\n{}", report.text())),
        })
    }
}
