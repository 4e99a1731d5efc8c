//! One module for each command. Each has its `Args` and a `run`.

mod completions;
mod validate;

use clap::Subcommand;

use crate::failure::{Result, Status};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check a scenario without running it, or write it out with the flags applied
    Validate(validate::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<Status> {
        match self {
            Self::Validate(args) => validate::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
