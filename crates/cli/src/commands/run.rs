//! `vacsim run`.

use serde::Serialize;
use vacsim::report::TableReport;
use vacsim::{Report, Simulation};
use vacsim_advisor::{Finding, Headroom, Milestone, Runner, add_ranges, findings_among, timeline};
use vacsim_pg::human;
use vacsim_render::{csv, html, log, text};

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
    /// List every table, vacuum and note, and not only the worst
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
    } else if matches!(flags.format, Format::Text | Format::Json) {
        let progress = Progress::new("Finding ranges");
        let watcher = |done: vacsim_advisor::Progress<'_>| {
            progress.update(Some(done.done / done.runs as f64), String::new);
            !interrupt.is_requested()
        };
        others = add_ranges(&scenario, &mut report, &Runner::new(flags.engine.options()).watched_by(&watcher))?;
    }
    let findings = findings_among(&scenario, &report, &others);
    let timeline = timeline(&scenario, &report, &findings);
    let mut headroom = Headroom::shown_by(&scenario, &findings);
    let is_wanted = flags.headroom || flags.format == Format::Text && Headroom::is_quick_after(&report);
    if headroom.is_none() && is_wanted && !report.interrupted {
        let watcher = |_: vacsim_advisor::Progress<'_>| !interrupt.is_requested();
        headroom = Headroom::search(&scenario, Runner::new(flags.engine.options()).watched_by(&watcher))?;
    }
    let options = output::text_options().with_all(flags.all);
    let is_wanted = |table: &TableReport| wanted.is_empty() || wanted.contains(&table.source);
    let text = (flags.format == Format::Text)
        .then(|| text::run_of(&scenario, &report, &findings, &source, options, &wanted, headroom.as_ref()));
    if !wanted.is_empty() {
        report.tables.retain(is_wanted);
        let tables = &report.tables;
        report.vacuums.retain(|vacuum| {
            tables.iter().any(|table| (&table.database, &table.table) == (&vacuum.database, &vacuum.table))
        });
    }
    match flags.format {
        Format::Text => output::print(&text.unwrap_or_default())?,
        Format::Json => output::json(&Json {
            findings: &findings,
            timeline: &timeline,
            headroom: headroom.as_ref(),
            report: &report,
        })?,
        Format::Csv => output::print(&csv::run(&report))?,
        Format::Log => output::print(&log::entries(&scenario, &report))?,
    }
    flags.pages.write(&inputs, || html::run(&scenario, &report, &findings, &source))?;
    Ok(flags.fail_on.status(&findings))
}
