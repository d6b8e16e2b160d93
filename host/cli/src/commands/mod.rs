//! A module for each subcommand.

mod check;
mod controller;
mod diff;
mod explain;
mod ext_proc;
mod helm;
mod krm;
mod module;
mod place;
mod render;
mod schema;
mod serve;
mod test;

use anyhow::Result;
use clap::{CommandFactory, Subcommand};

use crate::report::{Report, Status, print_results};

#[derive(Subcommand)]
pub enum Command {
    Render(render::Render),
    Diff(diff::Diff),
    Explain(explain::Explain),
    Check(check::Check),
    Test(test::Test),
    Place(place::Place),
    Serve(Box<serve::Serve>),
    Gateway(Box<serve::RunGateway>),
    Controller(Box<controller::RunController>),
    ExtProc(Box<ext_proc::RunExtProc>),
    Registration(serve::PrintRegistration),
    Unregister(serve::Unregister),
    Module(module::Module),
    Krm(krm::Krm),
    #[command(subcommand)]
    Helm(helm::Helm),
    /// Prints the JSON Schema of policy files, for editors
    #[command(after_help = "Example:\n  sartor schema > sartor.schema.json")]
    Schema,
    /// Prints a shell's completion script
    #[command(after_help = "Example:\n  source <(sartor completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        match self {
            Self::Render(command) => command.run(report),
            Self::Diff(command) => command.run(report),
            Self::Explain(command) => command.run(report),
            Self::Check(command) => command.run(report),
            Self::Test(command) => command.run(),
            Self::Place(command) => command.run(report),
            Self::Serve(command) => command.run(),
            Self::Gateway(command) => command.run(),
            Self::Controller(command) => command.run(report),
            Self::ExtProc(command) => command.run(),
            Self::Registration(command) => command.run(report),
            Self::Unregister(command) => command.run(),
            Self::Module(command) => command.run(),
            Self::Krm(command) => command.run(report),
            Self::Helm(command) => command.run(report),
            Self::Schema => print_results([schema::text()?]).map(|()| Status::Success),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "sartor", &mut script);
                print_results([String::from_utf8(script)?]).map(|()| Status::Success)
            }
        }
    }
}
