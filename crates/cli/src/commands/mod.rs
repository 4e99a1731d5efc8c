//! One module for each command. Each has its `Args` and a `run`.

mod calibrate;
mod capture;
mod check;
mod compare;
mod completions;
mod demo;
mod diagnose;
mod explore;
mod import;
mod init;
mod log;
#[cfg(unix)]
mod record;
mod run;
mod schema;
mod settings;
mod sweep;
mod tune;
mod validate;
mod watch;

use clap::Subcommand;

use crate::failure::{Result, Status};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Say what is wrong now, from a server or from any statistics, logs and settings
    Diagnose(diagnose::Args),
    /// Simulate a scenario, and say what autovacuum does and what is wrong
    Run(run::Args),
    /// Open a page on which you move a slider and see the forecast change
    Explore(explore::Args),
    /// Run a built-in example
    Demo(demo::Args),
    /// Write a commented scenario from a few figures
    Init(init::Args),
    /// Say whether a change worked: hold a scenario against its server
    Check(check::Args),
    /// Fit a scenario's machine to a real server
    Calibrate(calibrate::Args),
    /// Run a scenario beside variants of it, and show what they change
    Compare(compare::Args),
    /// Run a grid of variants on all cores
    Sweep(sweep::Args),
    /// Find the fewest changes of settings that meet some goals
    Tune(Box<tune::Args>),
    /// Read the vacuums in server logs, and sum them up by table
    Log(log::Args),
    /// Read server settings in any form
    Settings(settings::Args),
    /// Run a scenario on a throwaway PostgreSQL server, and write down what it did
    #[cfg(unix)]
    Record(record::Args),
    /// Write a scenario from a live server's statistics
    Capture(capture::Args),
    /// Write a scenario from exported statistics, a snapshot or a log
    Import(import::Args),
    /// Sample servers into a store for months, forecast each day, and score those forecasts
    Watch(watch::Args),
    /// Check a scenario without running it, or write it out with the flags applied
    Validate(validate::Args),
    /// Print a JSON Schema of the scenario file, or of the JSON of a command
    Schema(schema::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<Status> {
        match self {
            Self::Diagnose(args) => diagnose::run(&args),
            Self::Run(args) => run::run(&args),
            Self::Explore(args) => explore::run(&args),
            Self::Demo(args) => demo::run(&args),
            Self::Init(args) => init::run(&args),
            Self::Check(args) => check::run(&args),
            Self::Calibrate(args) => calibrate::run(&args),
            Self::Compare(args) => compare::run(&args),
            Self::Sweep(args) => sweep::run(&args),
            Self::Tune(args) => tune::run(&args),
            Self::Log(args) => log::run(&args),
            Self::Settings(args) => settings::run(&args),
            #[cfg(unix)]
            Self::Record(args) => record::run(&args),
            Self::Capture(args) => capture::run(&args),
            Self::Import(args) => import::run(&args),
            Self::Watch(args) => watch::run(&args),
            Self::Validate(args) => validate::run(&args),
            Self::Schema(args) => schema::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
