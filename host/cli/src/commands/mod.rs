//! A module for each subcommand.

pub mod render;

use anyhow::Result;
use clap::Subcommand;

use crate::report::{Report, Status};

#[derive(Subcommand)]
pub enum Command {
    Render(render::Render),
}

impl Command {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        match self {
            Self::Render(command) => command.run(report),
        }
    }
}
