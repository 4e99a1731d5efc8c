//! `vacsim tune`.

use std::path::PathBuf;

use clap::ValueHint;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use vacsim::SimTime;
use vacsim_advisor::{DeadLimit, Goals, Tuning, tune};
use vacsim_change::Target;
use vacsim_pg::{Hours, Unit};
use vacsim_render::pages;

use crate::args::{ReportFormat, ScenarioArgs, span};
use crate::batch::BatchArgs;
use crate::failure::{Failure, Result, Status};
use crate::pages::PageArgs;
use crate::rewrite::rewritten;
use crate::{files, output};

const HELP: &str = "\
It only prints statements, and never touches a server. Exit status 1 means that the goals cannot be met.

Examples:
  vacsim tune demo:throttle-bound
  vacsim tune my.toml --max-dead 5% --max-io 50MB/s --sql apply.sql --undo undo.sql
  vacsim tune my.toml --target rds --settings apply.sh --sql apply.sql
  vacsim tune my.toml --busy-hours 'Mon-Fri 08:00-20:00'
  vacsim tune my.toml -o tuned.toml --html advice.html";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    batch: BatchArgs,
    /// Also write the scenario with the advice applied
    #[arg(short, long, value_name = "SCENARIO", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Also write the psql script that makes the changes
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    sql: Option<PathBuf>,
    /// Also write the psql script that takes them back
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    undo: Option<PathBuf>,
    /// Where the server's settings are made [default: what capture saw, or else psql]
    #[arg(long, value_name = "TARGET", ignore_case = true, value_parser = target())]
    target: Option<Target>,
    /// Also write the server's settings in the form of a target other than psql
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    settings: Option<PathBuf>,
    /// Also write what takes those back
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    settings_undo: Option<PathBuf>,
    /// The form of the result
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: ReportFormat,
    /// List every figure, and not only those that differ
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pages: PageArgs,
    #[command(flatten)]
    goals: GoalArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Goals for every table, and the budget")]
struct GoalArgs {
    /// Mean dead tuples: a share of the rows (5%) or a number (100k) [default: 15%, less for big tables]
    #[arg(long, value_name = "SHARE|N", value_parser = dead)]
    max_dead: Option<DeadLimit>,
    /// Needless space gained in the run, as a share of the space needed [default: 100%]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_bloat: Option<f64>,
    /// The peak of XID age, such as 500M [default: 1B]
    #[arg(long, value_name = "N", value_parser = count)]
    max_xid_age: Option<f64>,
    /// The peak of multixact age [default: 1B]
    #[arg(long, value_name = "N", value_parser = count)]
    max_multixact_age: Option<f64>,
    /// The longest vacuum [default: 4h]
    #[arg(long, value_name = "DURATION", value_parser = span)]
    max_vacuum: Option<SimTime>,
    /// Vacuum's reads and writes over any ten seconds, such as 50MB/s [default: half the device's, if the scenario names one]
    #[arg(long, value_name = "RATE", value_parser = |text: &str| bytes(text.trim().trim_end_matches("/s")))]
    max_io: Option<f64>,
    /// Memory for dead TIDs, of all workers together [default: 1GB, or more on a big server]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    max_memory: Option<f64>,
    /// Autovacuum workers [default: 8, or as many as there are]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_workers: Option<u16>,
    /// Keep forced vacuums out of these hours with a scheduled freeze, such as 'Mon-Fri 08:00-20:00'
    #[arg(long, value_name = "HOURS")]
    busy_hours: Option<Hours>,
}

impl GoalArgs {
    fn goals(&self, target: Target) -> Goals {
        let mut goals = Goals::default();
        goals.dead = self.max_dead.unwrap_or(goals.dead);
        goals.bloat_share = self.max_bloat.unwrap_or(goals.bloat_share);
        goals.xid_age = self.max_xid_age.unwrap_or(goals.xid_age);
        goals.multixact_age = self.max_multixact_age.unwrap_or(goals.multixact_age);
        goals.longest_vacuum_s = self.max_vacuum.map_or(goals.longest_vacuum_s, SimTime::as_secs_f64);
        goals.io_bytes_s = self.max_io;
        goals.memory_bytes = self.max_memory;
        goals.workers = self.max_workers.map(usize::from);
        goals.busy_hours = self.busy_hours;
        goals.target = Some(target);
        goals
    }
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let ((scenario, original), source) = (args.scenario.load_with_text()?, args.scenario.source());
    let (inputs, target) = (args.scenario.inputs(), args.target.unwrap_or_else(|| Target::of(&scenario)));
    if target == Target::Psql && args.settings.as_ref().or(args.settings_undo.as_ref()).is_some() {
        return Err(Failure::new("for psql, --sql and --undo hold the settings too; name another --target"));
    }
    let outputs = [&args.output, &args.sql, &args.undo, &args.settings, &args.settings_undo].map(Option::as_deref);
    args.pages.check_beside(&outputs.into_iter().flatten().collect::<Vec<_>>(), &inputs)?;
    args.output.iter().try_for_each(|path| files::check_scenario_output(path, &inputs, args.force))?;
    let Some(tuning) = args.batch.run("Tuning", |runner| tune(&scenario, args.goals.goals(target), runner))? else {
        return Ok(Status::NotMet);
    };
    let scripts = [&tuning.sql, &tuning.undo, &tuning.settings, &tuning.settings_undo].map(String::as_str);
    let saved = scripts.into_iter().zip(&outputs[1..]).filter(|_| !tuning.interrupted);
    let saved: Vec<_> =
        saved.filter_map(|(script, path)| Some((script, path.as_ref()?.display().to_string()))).collect();
    let document = |detail| pages::tune(&tuning, &source, &saved, detail);
    match args.format {
        ReportFormat::Text => output::text(&document(output::detail(args.all)))?,
        ReportFormat::Markdown => output::print(&document(output::detail(args.all)).markdown())?,
        ReportFormat::Json => output::json(&tuning)?,
    }
    // Advice that was cut short must not replace a file of finished advice.
    if tuning.interrupted {
        output::note("stopped; no file is written");
        return Ok(Status::NotMet);
    }
    let tuned = if args.output.is_some() { tuned_file(&tuning, &original) } else { String::new() };
    let contents = [&tuned, &tuning.sql, &tuning.undo, &tuning.settings, &tuning.settings_undo];
    for (path, contents) in outputs.into_iter().zip(contents) {
        if let Some(path) = path {
            files::write(path, contents, &inputs)?;
            output::note(format_args!("wrote {}", path.display()));
        }
    }
    args.pages.write(&inputs, document)?;
    Ok(if tuning.met { Status::Done } else { Status::NotMet })
}

/// The scenario's own text with the changes made, under a list of them.
fn tuned_file(tuning: &Tuning, original: &str) -> String {
    let freeze = tuning.freeze.as_ref().filter(|freeze| !freeze.tables.is_empty());
    let title = if tuning.changes.is_empty() && freeze.is_none() {
        "vacsim tune changed nothing."
    } else {
        "Changed by vacsim tune:"
    };
    let mut text = format!("# {title}\n");
    for change in &tuning.changes {
        let table = change.table.as_ref().map(|table| format!("{}.", table.replace(char::is_control, "?")));
        text += &format!("# - {}{} from {} to {}\n", table.unwrap_or_default(), change.name, change.from, change.to);
    }
    text.extend(freeze.map(|_| "# - a scheduled freeze, in the last steps\n"));
    text + &tuning.scenario.as_ref().map(|scenario| rewritten(original, scenario)).unwrap_or_default()
}

fn target() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::ALL.map(Target::name)).try_map(|name| name.parse::<Target>())
}

type Parsed<T> = std::result::Result<T, String>;

fn dead(text: &str) -> Parsed<DeadLimit> {
    let limit = share(text).map(DeadLimit::Share).or_else(|_| count(text).map(DeadLimit::Tuples));
    limit.map_err(|_| "give a share of the rows such as 5%, or a number of tuples such as 100k".to_owned())
}

/// A bare number would leave open whether 5 is 5% or 500%.
fn share(text: &str) -> Parsed<f64> {
    let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let share = percent.filter(|percent| percent.is_finite() && *percent > 0.0).map(|percent| percent / 100.0);
    share.ok_or_else(|| "give a share above 0 with its sign, such as 50%".to_owned())
}

fn count(text: &str) -> Parsed<f64> {
    let count = crate::args::amount(text).ok().filter(|count| *count >= 1.0);
    count.ok_or_else(|| "give a number from 1, such as 500M".to_owned())
}

fn bytes(text: &str) -> Parsed<f64> {
    let has_unit = text.trim().ends_with(|last: char| last.is_ascii_alphabetic());
    let bytes = Unit::Kib.parse(text).filter(|kib| has_unit && *kib > 0.0).map(|kib| kib * 1024.0);
    bytes.ok_or_else(|| "give a size above 0 with its unit, such as 50MB or 2GB".to_owned())
}
