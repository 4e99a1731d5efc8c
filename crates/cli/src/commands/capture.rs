//! `vacsim capture`.

use std::time::Duration;

use clap::ArgAction;
use vacsim::SimTime;
use vacsim_infer::Inference;
use vacsim_live::capture::Options;

use crate::args::span;
use crate::connection::{ConnectionArgs, DatabaseArgs};
use crate::draft::DraftArgs;
use crate::failure::{Result, Status};
use crate::interrupt::Interrupt;
use crate::output;

/// The bounds of the window, unless it is given.
const SHORTEST: Duration = Duration::from_secs(60);
const LONGEST: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(
    disable_help_flag = true,
    after_help = "\
It connects as psql does, with the PG* variables, ~/.pgpass and service files. It only reads, and any login will do;
one with pg_monitor sees more. Ctrl-C keeps what was sampled.

Examples:
  vacsim capture -d shop --for 10min -o shop.toml
  vacsim capture 'postgres://monitor@db.example.com/shop?sslmode=verify-full' -o shop.toml"
)]
pub(crate) struct Args {
    /// A URL, key=value pairs or a database's name
    #[arg(value_name = "CONNINFO")]
    conninfo: Option<String>,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// How long to sample [default: 1min, and up to 10min until the jobs that were seen have come again]
    #[arg(long = "for", value_name = "DURATION", value_parser = span)]
    window: Option<SimTime>,
    #[command(flatten)]
    databases: DatabaseArgs,
    /// Read about N pages of each busy table that the role may read, for its widths and where its updates land; 0 reads none
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=100_000), default_value_t = 300)]
    sample_pages: u32,
    #[command(flatten)]
    draft: DraftArgs,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    args.draft.check_output(&[])?;
    let window = args.window.map(|window| Duration::from_nanos(window.as_nanos()));
    let mut options = Options::new(window.unwrap_or(SHORTEST));
    options.longest = window.unwrap_or(LONGEST);
    (options.all_databases, options.sample_pages) =
        (args.databases.are_all(), Some(args.sample_pages).filter(|pages| *pages > 0));
    let interrupt = Interrupt::catch()?;
    let Some(statistics) = args.connection.capture(args.conninfo.clone(), &options, &interrupt)? else {
        output::note("interrupted before the first sample; nothing was written");
        return Ok(Status::NotMet);
    };
    args.draft.deliver(Inference::new(&statistics)?, &[], &interrupt, |_| {})
}
