//! `vacsim run`.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::Serialize;
use vacsim::{Report, Simulation};
use vacsim_advisor::{Finding, Headroom, Milestone, Runner, add_ranges, findings_among, timeline};
use vacsim_pg::human;
use vacsim_render::pages::{self, Forecast};
use vacsim_render::{csv, log};

use crate::args::{EngineArgs, ScenarioArgs, table_position};
use crate::fail_on::FailOn;
use crate::failure::{Result, Status};
use crate::interrupt::Interrupt;
use crate::pages::PageArgs;
use crate::progress::Progress;
use crate::{output, runs};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// Findings, and a summary of each table
    #[default]
    Text,
    /// The same, for a ticket
    Markdown,
    /// The whole report
    Json,
    /// A row for each table
    Csv,
    /// The entries that PostgreSQL would log
    Log,
}

#[derive(clap::Args)]
#[command(after_help = "\
Ctrl-C stops a long run and gives the result so far.

Examples:
  vacsim run shop.toml --for 30d --html report.html
  vacsim run shop.toml --postgres 18 --set orders.autovacuum_vacuum_scale_factor=0.02
  vacsim run shop.toml --format log")]
pub(crate) struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    flags: Flags,
}

/// How to run, and what to write.
#[derive(clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    engine: EngineArgs,
    /// Show every finding in full, and every table, stall and note
    #[arg(long)]
    all: bool,
    /// Describe this table in full, and leave the others out of the output; may be repeated
    #[arg(long, value_name = "NAME")]
    table: Vec<String>,
    /// Find how much more load brings the first warning, which takes several runs [default: in text, if that is quick]
    #[arg(long)]
    headroom: bool,
    #[command(flatten)]
    fail_on: FailOn,
    #[command(flatten)]
    pages: PageArgs,
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub(super) format: Format,
}

/// The result of a run.
#[derive(Serialize, schemars::JsonSchema)]
pub(super) struct Json<'a> {
    /// What is wrong, the worst first.
    findings: &'a [Finding],
    /// What happens when.
    timeline: &'a [Milestone],
    /// How much more load the server can take, if that was found.
    headroom: Option<&'a Headroom>,
    #[serde(flatten)]
    report: &'a Report,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    simulate(&args.scenario, &args.flags)
}

pub(super) fn simulate(input: &ScenarioArgs, flags: &Flags) -> Result<Status> {
    let (scenario, inputs, source) = (input.load()?, input.inputs(), input.source());
    flags.pages.check(&inputs)?;
    let wanted = flags.table.iter().map(|name| table_position(&scenario, name)).collect::<Result<Vec<_>>>()?;
    // Until the tables are loaded there is no result to keep, so Ctrl-C just ends the process.
    let (simulation, interrupt) = (Simulation::new(&scenario, flags.engine.options())?, Interrupt::catch()?);
    let mut report = runs::drive(simulation, || interrupt.is_requested());
    let mut others = Vec::new();
    if report.interrupted {
        output::note(format_args!("stopped at {}; this is the result so far", human::duration(report.duration_s)));
    } else if !matches!(flags.format, Format::Csv | Format::Log) || flags.pages.is_wanted() {
        let progress = Progress::new("Finding ranges");
        let watcher = |done: vacsim_advisor::Progress<'_>| {
            progress.update(Some(done.done / done.runs as f64), String::new);
            !interrupt.is_requested()
        };
        others = add_ranges(&scenario, &mut report, &Runner::new(flags.engine.options()).watched_by(&watcher))?;
    }
    let findings = findings_among(&scenario, &report, &others);
    let mut headroom = Headroom::shown_by(&scenario, &findings);
    let is_wanted =
        flags.headroom || matches!(flags.format, Format::Text | Format::Markdown) && Headroom::is_quick_after(&report);
    if headroom.is_none() && is_wanted && !report.interrupted {
        let watcher = |_: vacsim_advisor::Progress<'_>| !interrupt.is_requested();
        headroom = Headroom::search(&scenario, Runner::new(flags.engine.options()).watched_by(&watcher))?;
    }
    let forecast = Forecast {
        headroom: headroom.as_ref(),
        only: &wanted,
        ..Forecast::new(&scenario, &report, &findings, &source)
    };
    let (document, part) = (|detail| pages::run(forecast, detail), only(&report, &wanted));
    match flags.format {
        Format::Text => output::text(&document(output::detail(flags.all)))?,
        Format::Markdown => output::print(&document(output::detail(flags.all)).markdown())?,
        Format::Json => {
            let timeline = timeline(&scenario, &report, &findings);
            output::json(&Json {
                findings: &findings,
                timeline: &timeline,
                headroom: forecast.headroom,
                report: &part,
            })?;
        }
        Format::Csv => output::print(&csv::run(&part))?,
        Format::Log => output::print(&log::entries(&scenario, &part))?,
    }
    flags.pages.write(&inputs, document)?;
    Ok(flags.fail_on.status(&findings))
}

/// The report with only the scenario's tables at these positions, and their vacuums. With no position, all.
fn only<'a>(report: &'a Report, wanted: &[usize]) -> Cow<'a, Report> {
    if wanted.is_empty() {
        return Cow::Borrowed(report);
    }
    let mut part = report.clone();
    part.tables.retain(|table| wanted.contains(&table.source));
    let names: HashSet<_> = part.tables.iter().map(|table| (&table.database, &table.table)).collect();
    part.vacuums.retain(|vacuum| names.contains(&(&vacuum.database, &vacuum.table)));
    Cow::Owned(part)
}
