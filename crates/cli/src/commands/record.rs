//! `vacsim record`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueHint;
use vacsim::scenario::limits;
use vacsim::{Scenario, SimTime};
use vacsim_live::cluster::Binaries;
use vacsim_live::record::{Observed, Phase, Recorder, Take, Watcher};
use vacsim_pg::human;
use vacsim_render::terminal::{Align, Style, Table};

use crate::args::{Format, ScenarioArgs};
use crate::failure::{About, Result, Status};
use crate::interrupt::Interrupt;
use crate::progress::Progress;
use crate::{files, output};

const FILES: [&str; 3] = ["observed.json", "server.log", "ran.sql"];
/// An interrupted recording neither replaces a whole one nor passes for one.
const PARTIAL_FILES: [&str; 3] = ["observed.partial.json", "server.partial.log", "ran.partial.sql"];

#[derive(clap::Args)]
#[command(after_help = "\
The server is made in a private directory under TMPDIR, and always removed. The run takes real time.

Examples:
  vacsim record shop.toml --for 2min -o real
  vacsim record shop.toml --pg-bin /usr/lib/postgresql/17/bin --runs 3 -o real
  vacsim check real/scenario.toml real/server.log")]
pub(crate) struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The directory of initdb and postgres [default: $VACSIM_PG_BIN, or the nearest version on this machine]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pg_bin: Option<PathBuf>,
    /// The directory for observed.json, server.log, ran.sql and scenario.toml
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// Run it this many times, to see how far real runs differ
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=100))]
    runs: u16,
    /// A summary, or observed.json
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

struct Terminal<'a> {
    progress: Progress,
    interrupt: &'a Interrupt,
    label: String,
    duration: Option<SimTime>,
}

impl Watcher for Terminal<'_> {
    fn progress(&self, phase: Phase) {
        match phase {
            Phase::Running(now) => {
                let share = self.duration.map(|end| now.as_secs_f64() / end.as_secs_f64());
                self.progress.update(share, || format!("{}: {}", self.label, human::duration(now.as_secs_f64())));
            }
            _ => self.progress.update(None, || format!("{}: loading", self.label)),
        }
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.is_requested()
    }
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let recorder = recorder(args)?;
    let inputs = args.scenario.inputs();
    fs::create_dir_all(&args.output)
        .and_then(|()| tempfile::tempfile_in(&args.output))
        .about(format_args!("cannot write in {}; give -o a directory", args.output.display()))?;
    FILES.iter().try_for_each(|name| files::check_output(&args.output.join(name), &inputs))?;

    let takes = takes(args, &recorder)?;
    let Some(first) = takes.first() else {
        output::note("interrupted before the clock started; the server is removed, and nothing was written");
        return Ok(Status::NotMet);
    };
    let is_whole = takes.len() == usize::from(args.runs) && takes.iter().all(|take| !take.run.interrupted);
    let observed = recorder.observed(takes.iter().map(|take| take.run.clone()).collect());
    let names = if is_whole { FILES } else { PARTIAL_FILES };
    let json = serde_json::to_string_pretty(&observed)? + "\n";
    for (name, contents) in names.iter().zip([&json, &first.log, &first.sql]) {
        files::write(&args.output.join(name), contents, &inputs)?;
    }
    keep_scenario(recorder.scenario(), &args.output.join("scenario.toml"))?;

    observed.runs.iter().flat_map(|run| &run.notes).for_each(output::note);
    if !is_whole {
        output::note(format_args!("interrupted; what was recorded so far is in {}", names[0]));
    }
    match args.format {
        Format::Text => output::print(&format!(
            "{}\nWrote {} in {}\n",
            summary(&observed),
            names.join(", "),
            vacsim_render::terminal::safe(&args.output.display().to_string())
        ))?,
        Format::Json => output::print(&json)?,
    }
    Ok(if is_whole { Status::Done } else { Status::NotMet })
}

fn recorder(args: &Args) -> Result<Recorder> {
    let scenario = args.scenario.load()?;
    let binaries = Binaries::find(args.pg_bin.as_deref(), Some(scenario.postgres))?;
    if binaries.major() != scenario.postgres {
        output::note(format_args!(
            "the scenario is for PostgreSQL {}, but it is recorded on {}, from {}; --pg-bin chooses another server",
            scenario.postgres,
            binaries.version(),
            binaries.directory().display()
        ));
    }
    Recorder::new(scenario, binaries).about(args.scenario.path.display())
}

/// The runs that were begun before any interruption.
fn takes(args: &Args, recorder: &Recorder) -> Result<Vec<Take>> {
    let interrupt = Interrupt::catch()?;
    let mut takes = Vec::new();
    for number in (1..=args.runs).take_while(|_| !interrupt.is_requested()) {
        let (label, duration) = (format!("run {number} of {}", args.runs), recorder.scenario().duration);
        let terminal = Terminal { progress: Progress::new("Recording"), interrupt: &interrupt, label, duration };
        takes.extend(recorder.run(&terminal).about(args.scenario.path.display())?);
    }
    Ok(takes)
}

/// Puts the scenario beside its recording. One that is there already is the user's, and stays.
fn keep_scenario(scenario: &Scenario, path: &Path) -> Result<()> {
    if !path.exists() {
        return files::write(path, scenario.to_toml(), &[]);
    }
    let there = files::read_text(path, limits::FILE_BYTES).ok().and_then(|text| Scenario::from_toml(&text).ok());
    if there.as_ref() != Some(scenario) {
        output::note(format_args!("{} was left as it is, and is not the scenario that was run", path.display()));
    }
    Ok(())
}

fn summary(observed: &Observed) -> String {
    let figures =
        ["Vacuums", "Vacuum time", "Mean dead", "Peak dead", "Heap", "Indexes"].map(|name| (name, Align::Right));
    let mut text = String::new();
    for (number, run) in (1..).zip(&observed.runs) {
        let mut table = Table::new([("Table", Align::Left)].into_iter().chain(figures));
        for one in &run.tables {
            table.row([
                one.table.clone(),
                human::count(run.vacuums_of(one).count() as u64),
                human::duration(one.vacuum_seconds),
                human::count(one.dead_tuples_mean),
                human::count(one.dead_tuples_peak),
                human::pages(one.heap_pages),
                human::pages(one.index_pages),
            ]);
        }
        let (version, length) = (&observed.server_version, human::duration(run.duration_s));
        text += &format!("Run {number}: {length} on PostgreSQL {version}\n{}", table.render(Style::default(), 2));
    }
    text
}
