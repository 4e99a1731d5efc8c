//! The `vacsim` command.

mod args;
mod batch;
mod commands;
mod connection;
mod demos;
mod draft;
mod evidence;
mod fail_on;
mod failure;
mod files;
mod interrupt;
mod logs;
mod migrations;
mod output;
mod pages;
mod passwords;
mod progress;
mod rewrite;
mod runs;
mod servers;
mod sources;
mod stored;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::failure::{Failure, Result, Status};

/// Simulated pages are many small blocks, all over memory. With this allocator a large server runs a tenth faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Simulates PostgreSQL's autovacuum: what runs when, for how long, and what bloats meanwhile.
#[derive(Parser)]
#[command(name = "vacsim", version, args_override_self = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  vacsim diagnose -d shop                       What is wrong on a server now
  vacsim demo                                   Run a built-in example
  vacsim explore demo:late-trigger              Move a slider, and see the forecast change
  vacsim init --rows 50M --updates 500 -o my.toml
  vacsim run my.toml --for 7d --html report.html
  vacsim run my.toml --set autovacuum_vacuum_cost_limit=1000

Exit status: 0 done, 1 a check or goal not met, 2 bad input.";

fn parse() -> Result<Cli> {
    Cli::try_parse().map_err(|error| {
        let message = error.to_string();
        if passwords::hide(&message) == message {
            error.exit();
        }
        Failure::new(message.trim_start_matches("error: ").trim_end())
    })
}

fn main() -> ExitCode {
    match parse().and_then(|cli| cli.command.run()) {
        Ok(Status::Done) => ExitCode::SUCCESS,
        Ok(Status::NotMet) => ExitCode::from(1),
        Err(failure) => {
            output::error(&failure);
            ExitCode::from(2)
        }
    }
}
