//! The `sartor` command.

mod commands;
mod files;
mod present;
mod report;
mod session;

use std::process::ExitCode;

use clap::Parser;

use commands::Command;
use report::Report;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Tailors Kubernetes manifests to the place where they run.
#[derive(Parser)]
#[command(
    name = "sartor",
    version,
    after_help = "Exit status: 0 success, 1 a denial or difference, 2 could not finish."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let mut report = Report::default();
    let status = match Cli::parse().command.run(&mut report) {
        Ok(status) => status,
        Err(error) => report.fail(error),
    };
    report.print();
    ExitCode::from(status.max(report.status()) as u8)
}
