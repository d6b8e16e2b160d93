//! `sartor controller`.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use parking_lot::Mutex;
use sartor::engine::Subject;
use sartor_controller::{Controller, ControllerArgs, Finding};
use sartor_server::ServerArgs;

use crate::present::{change_text, changes};
use crate::report::{Report, Severity, Status, print_results, printable};
use crate::session::PolicyArgs;

/// Brings the objects that a cluster already has in line with the policies, and keeps them so
#[derive(Args)]
#[command(
    mut_arg("policies", |argument| argument.required(false)),
    after_help = "Examples:
  sartor controller -p policies/ --target edge-1 --once --dry-run
  sartor controller -p policies/ --target edge-1 --kubeconfig admin.conf"
)]
pub struct RunController {
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    controller: ControllerArgs,
    #[command(flatten)]
    server: ServerArgs,
}

impl RunController {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        let gathered = Arc::new(Mutex::new(Report::default()));
        let (shared, ControllerArgs { once, dry_run, .. }) = (gathered.clone(), &self.controller);
        let (once, verb) = (*once, if *dry_run { "would change" } else { "changed" });
        let prints = once || *dry_run;
        let tell = move |subject: &Subject, finding: &Finding| match finding {
            Finding::Change { before, after, policies } if prints => {
                let heading = printable(&format!("{subject}: {verb} (policy {policies})")) + "\n";
                let lines: String = changes(before, after)
                    .iter()
                    .map(|change| format!("  {}\n", change_text(change)))
                    .collect();
                print_results([heading, lines])
                    .unwrap_or_else(|error| shared.lock().add(Severity::Error, error));
            }
            _ if once => {
                let severity = match finding {
                    Finding::Denied(_) => Severity::Denial,
                    Finding::Failed(_) => Severity::Error,
                    _ => Severity::Warning,
                };
                shared.lock().add(severity, format!("{subject}: {finding}"));
            }
            // The log has it.
            _ => {}
        };
        let result = sartor_server::run(self.server, self.policy, &Controller::new(self.controller, tell));
        report.diagnostics.append(&mut gathered.lock().diagnostics);
        result.map(|()| Status::Success)
    }
}
