//! `vacsim check`.

use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction;
use vacsim_check::{CheckOptions, changed_names, verify};

use crate::args::{self, ReportFormat};
use crate::connection::ConnectionArgs;
use crate::evidence::EvidenceArgs;
use crate::failure::{Failure, Result, Status};
use crate::output;
use crate::pages::PageArgs;
use crate::progress::Progress;

/// How long a server is sampled, unless --for says otherwise.
const LOOK: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(
    disable_help_flag = true,
    after_help = "\
It says whether the scenario's settings are in force, and whether each goal of `vacsim tune -o` is met. A scenario that was
not tuned is judged by its figures. A live server is only read, for a minute or as long as --for says.
Exit status 1 means that they disagree, or that there was too little to tell.

Examples:
  vacsim check tuned.toml -d shop --for 10min
  vacsim check tuned.toml /var/lib/vacsim
  vacsim check tuned.toml postgresql.log --since '2026-03-01 14:30:00 UTC'
  vacsim check shop.toml /var/log/postgresql --set log_autovacuum_min_duration=1s --html check.html"
)]
pub(crate) struct Args {
    #[command(flatten)]
    input: EvidenceArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// Runs to predict from, with seeds from --seed up [default: 3, or 1 if nothing is left to chance]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: Option<u64>,
    /// The share by which any figure may be off, such as 30% [default: each figure's own]
    #[arg(long, value_name = "SHARE", value_parser = args::share)]
    tolerance: Option<f64>,
    /// Give every cause, setting and note, and every figure of every table
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pages: PageArgs,
    /// The form of the result
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: ReportFormat,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (input, length) = (&args.input, args.input.scenario.changes.duration);
    let is_live = input.names_a_server() || args.connection.names_a_server();
    if !is_live && !input.has_sources() {
        return Err(Failure::new("name a server with -d or -h, or give a log, an export, a history or a store"));
    }
    let scenario = input.scenario.load()?;
    let changed = changed_names(&scenario);
    let mut seen = input.read(&scenario, |name| {
        changed.iter().any(|it| it.trim_start_matches("toast.") == name.trim_start_matches("toast."))
    })?;
    let inputs = input.inputs(&seen);
    let inputs: Vec<_> = inputs.iter().map(PathBuf::as_path).collect();
    args.pages.check(&inputs)?;
    if is_live {
        input.look(
            &mut seen,
            &args.connection,
            length.map_or(LOOK, |length| Duration::from_nanos(length.as_nanos())),
        )?;
    }

    let mut how = CheckOptions::default();
    (how.tolerance, how.seeds, how.keeps_duration) = (args.tolerance, args.seeds, length.is_some() && !is_live);
    let progress = Progress::new("Simulating");
    let check = verify(&scenario, &seen.evidence(), input.engine.options(), how, &mut |done| {
        progress.update(Some(done), String::new)
    })?;
    drop(progress);

    let source = [input.source()].into_iter().chain(args.connection.flags()).collect::<Vec<_>>().join(" ");
    let document = |detail| vacsim_render::pages::check(&check, &source, detail);
    args.pages.write(&inputs, document)?;
    match args.format {
        ReportFormat::Text => output::text(&document(output::detail(args.all)))?,
        ReportFormat::Markdown => output::print(&document(output::detail(args.all)).markdown())?,
        ReportFormat::Json => output::json(&check)?,
    }
    Ok(if check.agrees { Status::Done } else { Status::NotMet })
}
