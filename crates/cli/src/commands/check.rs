//! `vacsim check`.

use vacsim::scenario::Filter;
use vacsim_check::{CheckOptions, check};

use crate::args::{self, Format};
use crate::failure::{Result, Status};
use crate::logs::TraceArgs;
use crate::output;
use crate::pages::PageArgs;
use crate::runs::predict;

#[derive(clap::Args)]
#[command(after_help = "\
Exit status 1 means that they disagree. LOG may be in any form that `vacsim log` reads.

Examples:
  vacsim check shop.toml postgresql.log
  vacsim check tuned.toml postgresql.log --since '2026-03-01 14:30:00 UTC'
  vacsim check shop.toml /var/log/postgresql --set log_autovacuum_min_duration=1s --html check.html")]
pub(crate) struct Args {
    #[command(flatten)]
    input: TraceArgs,
    /// Runs to predict from, with seeds from --seed up [default: 3, or 1 if nothing is left to chance]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: Option<u64>,
    /// The share by which any figure may be off, such as 30% [default: each figure's own]
    #[arg(long, value_name = "SHARE", value_parser = args::share)]
    tolerance: Option<f64>,
    /// Give every figure of every table
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pages: PageArgs,
    /// Text or JSON
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (mut scenario, files) = (args.input.scenario.load()?, args.input.files()?);
    let inputs = args.input.inputs(&files);
    args.pages.check(&inputs)?;
    let (trace, options) = (args.input.read(&files)?, args.input.engine.options());
    if args.input.scenario.changes.duration.is_none() {
        trace.match_duration(&mut scenario);
    }
    let has_chance = !scenario.workloads.is_empty()
        || scenario.steps.iter().any(|step| matches!(step.filter, Some(Filter::Random(_))));
    let seeds = (0..args.seeds.unwrap_or(if has_chance { 3 } else { 1 })).map(|more| options.seed.wrapping_add(more));
    // The ends of a capture's range come last, and widen what the seeds span.
    let alternatives = scenario.alternatives();
    let ends = alternatives.iter().map(|(_, end)| end).filter(|end| end.validate().is_ok());
    let runs = seeds.map(|seed| (&scenario, seed)).chain(ends.map(|end| (end, options.seed)));
    let reports = runs.map(|(scenario, seed)| predict(scenario, options.with_seed(seed)));
    let reports = reports.collect::<std::result::Result<Vec<_>, _>>()?;

    let mut how = CheckOptions::default();
    how.tolerance = args.tolerance;
    let (check, source) = (check(&scenario, &reports, &trace, how), args.input.source());
    args.pages.write(&inputs, || vacsim_render::html::check(&check, &source))?;
    match args.format {
        Format::Json => output::json(&check)?,
        Format::Text => {
            let options = output::text_options().with_all(args.all);
            output::print(&vacsim_render::text::check(&check, &source, options))?;
        }
    }
    Ok(if check.agrees { Status::Done } else { Status::NotMet })
}
