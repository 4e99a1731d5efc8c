//! `vacsim validate`.

use std::path::PathBuf;

use crate::args::{Format, ScenarioArgs};
use crate::failure::{Result, Status};
use crate::{files, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  vacsim validate shop.toml
  vacsim validate shop.toml --postgres 18 --conf postgresql.conf -o shop-18.toml")]
pub(crate) struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Write the scenario with the flags applied; comments are not kept
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// A line of text, or the whole scenario as JSON
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let scenario = args.scenario.load()?;
    if let Some(path) = &args.output {
        files::check_scenario_output(path, &args.scenario.inputs(), args.force)?;
        files::write(path, scenario.to_toml(), &args.scenario.inputs())?;
    }
    match args.format {
        Format::Text => output::print(&format!(
            "Valid for PostgreSQL {}. Tables: {}, steps: {}, workloads: {}.\n",
            scenario.postgres,
            scenario.tables.len(),
            scenario.steps.len(),
            scenario.workloads.len()
        ))?,
        Format::Json => output::json(&scenario)?,
    }
    Ok(Status::Done)
}
