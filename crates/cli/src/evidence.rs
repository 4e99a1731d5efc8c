//! What `check` and `calibrate` are given of a real server: its log, an export, a history, a store, or the server itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueHint};
use vacsim::Scenario;
use vacsim::scenario::Parameters;
use vacsim_change::shell_quote;
use vacsim_check::{Evidence, Trace};
use vacsim_diagnose::watched::EventKind;
use vacsim_ingest::statistics::Statistics;
use vacsim_ingest::time::{Time, Zone};
use vacsim_live::capture::Options;

use crate::args::{EngineArgs, ScenarioArgs, ServerArgs};
use crate::connection::ConnectionArgs;
use crate::failure::{About, Failure, Result};
use crate::interrupt::Interrupt;
use crate::sources::Sources;
use crate::{output, servers};

/// A scenario, how to run it, and what was seen of the real thing.
#[derive(Args)]
pub(crate) struct EvidenceArgs {
    #[command(flatten)]
    pub(crate) scenario: ScenarioArgs,
    /// The server's log, the export script's output, a history of counters, or the store of `vacsim watch`; a folder stands
    /// for the files in it, and - reads standard input
    #[arg(value_name = "SOURCE", value_hint = ValueHint::AnyPath)]
    sources: Vec<PathBuf>,
    /// When the settings changed, such as '2026-03-01 14:30:00'; what came before is left out [default: what a store saw]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// One of the servers in a store or in an export of monitoring
    #[arg(long = "server", value_name = "NAME")]
    server_name: Option<String>,
    #[command(flatten)]
    pub(crate) engine: EngineArgs,
}

/// What the sources hold.
#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) log: Option<Trace>,
    pub(crate) statistics: Option<Statistics>,
    stated_settings: Parameters,
    pub(crate) changed_at_s: Option<f64>,
    files: Vec<PathBuf>,
}

impl Seen {
    pub(crate) fn evidence(&mut self) -> Evidence<'_> {
        let mut evidence = Evidence::default();
        (evidence.log, evidence.statistics) = (self.log.take(), self.statistics.as_ref());
        (evidence.stated_settings, evidence.changed_at_s) = (self.stated_settings.clone(), self.changed_at_s);
        evidence
    }
}

fn is_conninfo(path: &&PathBuf) -> bool {
    !path.exists() && servers::is_conninfo(&path.to_string_lossy())
}

impl EvidenceArgs {
    /// The files that no output may replace.
    pub(crate) fn inputs(&self, seen: &Seen) -> Vec<PathBuf> {
        self.scenario.inputs().into_iter().map(Path::to_owned).chain(seen.files.iter().cloned()).collect()
    }

    /// These arguments again, quoted for a shell. A connection string is left out, since it may hold a password.
    pub(crate) fn source(&self) -> String {
        let files =
            self.sources.iter().filter(|path| !is_conninfo(path)).map(|path| shell_quote(&path.display().to_string()));
        let flags = [("--since", &self.since), ("--server", &self.server_name)];
        let flags =
            flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", shell_quote(value.as_ref()?))));
        [self.scenario.source()].into_iter().chain(files).chain(flags).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn has_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    pub(crate) fn names_a_server(&self) -> bool {
        self.sources.iter().any(|path| is_conninfo(&path))
    }

    /// Reads the files. A store gives the time at which it last saw a setting change that `is_meant`.
    pub(crate) fn read(&self, scenario: &Scenario, is_meant: impl Fn(&str) -> bool) -> Result<Seen> {
        let unreadable = || Failure::new("--since takes a date and a time, such as '2026-03-01 14:30:00 UTC'");
        let since =
            self.since.as_deref().map(|written| Time::iso(written.trim()).ok_or_else(unreadable)).transpose()?;
        let paths: Vec<_> = self.sources.iter().filter(|path| !is_conninfo(path)).cloned().collect();
        // A history of one table may not name it.
        let only_table =
            scenario.tables.first().filter(|_| scenario.tables.len() == 1).map(|table| table.name.as_str());
        let (no_flags, mut trace) = (ServerArgs::default(), Trace::default());
        let mut sources =
            Sources::read_with(&paths, &no_flags, only_table, self.server_name.as_deref(), &mut |vacuum| {
                trace.add(vacuum)
            })?;
        sources.expect_one_server("a scenario is of one")?;
        sources.evidence.unread.iter().for_each(|part| output::note(format_args!("not read: {part}")));
        let mut stated = Scenario::new(scenario.postgres);
        sources.configure(&mut stated)?;
        let mut seen = Seen {
            stated_settings: stated.settings,
            files: sources.inputs().into_iter().map(Path::to_owned).collect(),
            ..Seen::default()
        };

        let observations = &sources.evidence.observations;
        seen.statistics = match sources.evidence.statistics.take() {
            None if observations.is_history() => Some(observations.statistics().about(paths[0].display())?),
            None if !observations.tables.is_empty() => {
                output::note("one snapshot has no rates, so it is left out; give two readings or more");
                None
            }
            statistics => statistics,
        };
        let offset_s = f64::from(scenario.calendar().offset_s(0.0));
        if let Some(summary) = sources.evidence.log.take() {
            if let Some(why) = summary.why_empty().filter(|_| summary.unread > 0) {
                return Err(Failure::new(why));
            }
            // A log that does not tell its zone is in the server's.
            let shift_s = if matches!(summary.zone, Zone::East(_)) { 0.0 } else { -offset_s };
            seen.changed_at_s =
                since.as_ref().map(|time| summary.place(time)).transpose().about("--since")?.map(|at_s| at_s + shift_s);
            seen.log = Some(trace.finish(summary).shifted(shift_s));
        } else if let Some(time) = &since {
            seen.changed_at_s = Some(match &time.zone {
                Zone::East(_) => time.seconds(),
                Zone::Absent => time.seconds() - offset_s,
                zone => {
                    return Err(Failure::new(format_args!(
                        "--since: the offset of {zone} is not known; write it, as in +08 or -06"
                    )));
                }
            });
        }
        if let Some(stored) = sources.stored.as_ref().filter(|_| since.is_none()) {
            let events = stored.store.events(&stored.servers[0], 0.0).about(stored.store.folder().display())?;
            let changes =
                events.iter().filter(|event| matches!(event.kind, EventKind::Setting | EventKind::StorageParameter));
            seen.changed_at_s = changes
                .filter(|event| event.name.as_deref().is_some_and(&is_meant))
                .map(|event| event.at)
                .reduce(f64::max);
        }
        if let Some((log, at_s)) = seen.log.clone().zip(seen.changed_at_s) {
            seen.log = log.since(at_s);
            if seen.log.is_none() && since.is_some() {
                return Err(Failure::new(format_args!(
                    "{}: no message has a time after that of --since",
                    paths[0].display()
                )));
            }
        }
        Ok(seen)
    }

    /// Adds samples of the server that these arguments and some flags name.
    pub(crate) fn look(&self, seen: &mut Seen, connection: &ConnectionArgs, window: Duration) -> Result<()> {
        if seen.statistics.is_some() {
            return Err(Failure::new("a server was named beside an export, a history or a store; give one of them"));
        }
        let mut options = Options::new(window);
        (options.all_databases, options.workload) = (true, false);
        let conninfo = self.sources.iter().filter(is_conninfo).map(|server| server.to_string_lossy().into_owned());
        let statistics = connection.capture(conninfo, &options, &Interrupt::catch()?)?;
        seen.statistics = Some(statistics.ok_or_else(|| Failure::new("interrupted before the first sample"))?);
        Ok(())
    }
}
