//! `vacsim run`.

use vacsim::simulate;

use crate::args::{EngineArgs, ScenarioArgs};
use crate::failure::{Result, Status};
use crate::output;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Log,
    Json,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    engine: EngineArgs,
    /// PostgreSQL's log entries, or the whole report as JSON
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let scenario = args.scenario.load()?;
    let report = simulate(&scenario, args.engine.options())?;
    match args.format {
        Format::Log => output::print(&vacsim_render::log::entries(&scenario, &report))?,
        Format::Json => output::json(&report)?,
    }
    Ok(Status::Done)
}
