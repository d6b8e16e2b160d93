//! `sartor render`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;

use crate::files::FileArgs;
use crate::files::rendered::{Format, Rendered};
use crate::files::write::write_all;
use crate::report::{Report, Status, print_results};

/// Applies policies to manifests, and changes no other byte
#[derive(Args)]
#[command(after_help = "Examples:
  sartor render -p policies/ --target edge-1 app.yaml | kubectl apply -f -
  helm template shop ./chart | sartor render -p mirror.yaml -n shop
  sartor render -p hub.yaml -i /etc/kubernetes/manifests/yurthub.yaml
  sartor render -p policies/ --all-targets --out-dir sites/ manifests/")]
pub struct Render {
    #[command(flatten)]
    files: FileArgs,
    /// Converts to this format; by default, each input keeps its own
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Edits the files in place
    #[arg(short, long, conflicts_with_all = ["out_dir", "output"], requires = "files")]
    in_place: bool,
    /// Renders for every loaded target, each into a folder of its name
    #[arg(long, requires = "out_dir", conflicts_with = "target")]
    all_targets: bool,
    /// Writes a file for each input into this folder
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
}

impl Render {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        ensure!(
            !(self.in_place && self.files.files.iter().any(|file| file == "-")),
            "-i cannot edit stdin; name files"
        );
        let job = self.files.job(self.all_targets, self.out_dir.as_slice(), report)?;
        let is_stream = !self.in_place && self.out_dir.is_none();
        if job.inputs.iter().any(|input| input.is_unit)
            && (self.output.is_some() || (is_stream && job.inputs.len() > 1))
        {
            bail!(
                "a systemd unit cannot be converted or joined with other input; render it alone, or use -i"
            );
        }
        let Some(rendered) = Rendered::of(&job, self.output, report) else { return Ok(report.status()) };
        match &self.out_dir {
            Some(directory) => write_all(&rendered.tree(directory, &job, self.all_targets)?)?,
            None if self.in_place => write_all(&rendered.edited_files())?,
            None => print_results(rendered.stream())?,
        }
        // The process ends next, and freeing all this would only delay that.
        std::mem::forget(rendered);
        std::mem::forget(job);
        Ok(Status::Success)
    }
}
