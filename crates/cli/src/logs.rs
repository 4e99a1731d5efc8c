//! Reading log files, for the commands that take them.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use vacsim_change::shell_quote;
use vacsim_check::Trace;
use vacsim_ingest::input;
use vacsim_ingest::log::{LogReader, LoggedVacuum, Summary, Throttle};
use vacsim_ingest::time::Time;
use vacsim_pg::human;

use crate::args::{EngineArgs, ScenarioArgs};
use crate::failure::{About, Failure, Result};
use crate::progress::Progress;

/// A scenario, how to run it, and the log of the real thing.
#[derive(Args)]
pub(crate) struct TraceArgs {
    #[command(flatten)]
    pub(crate) scenario: ScenarioArgs,
    /// The server's log; a folder stands for the files in it, and - reads standard input
    #[arg(value_name = "LOG", required = true, value_hint = ValueHint::AnyPath)]
    logs: Vec<PathBuf>,
    /// Leave out the log's vacuums before this time, such as '2026-03-01 14:30:00', when the settings changed
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    #[command(flatten)]
    pub(crate) engine: EngineArgs,
}

impl TraceArgs {
    pub(crate) fn files(&self) -> Result<Vec<PathBuf>> {
        files(&self.logs)
    }

    /// The files that no output may replace.
    pub(crate) fn inputs<'a>(&'a self, files: &'a [PathBuf]) -> Vec<&'a Path> {
        self.scenario.inputs().into_iter().chain(files.iter().map(PathBuf::as_path)).collect()
    }

    /// These arguments again, quoted for a shell.
    pub(crate) fn source(&self) -> String {
        let logs = self.logs.iter().map(|path| shell_quote(&path.display().to_string()));
        let since = self.since.iter().map(|time| format!("--since {}", shell_quote(time)));
        [self.scenario.source()].into_iter().chain(logs).chain(since).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn read(&self, files: &[PathBuf]) -> Result<Trace> {
        let unreadable =
            || Failure::new("--since takes a date and a time as the log has them, such as '2026-03-01 14:30:00 UTC'");
        let since =
            self.since.as_deref().map(|written| Time::iso(written.trim()).ok_or_else(unreadable)).transpose()?;
        let mut trace = Trace::default();
        let summary = read(files, None, |vacuum| {
            if !vacuum.cut_short {
                trace.add(vacuum);
            }
        })?;
        let since = since.map(|time| summary.place(&time)).transpose().about("--since")?;
        let trace = trace.finish(summary);
        let Some(time_s) = since else { return Ok(trace) };
        let too_late = || Failure::new(format_args!("{}: no message has a time after that of --since", names(files)));
        trace.since(time_s).ok_or_else(too_late)
    }
}

/// The files that some arguments stand for: a folder for the files in it, in name order. Each can be opened.
pub(crate) fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let unreadable = format!("cannot read {}", path.display());
        if path.is_dir() {
            let inside = fs::read_dir(path).about(&unreadable)?.flatten().map(|entry| entry.path());
            let start = files.len();
            files.extend(inside.filter(|file| file.is_file()));
            files[start..].sort();
        } else {
            // Opening a pipe twice would lose what is in it.
            if path.is_file() || !path.exists() {
                input::open(path).about(&unreadable)?;
            }
            files.push(path.clone());
        }
    }
    Ok(files)
}

/// Gives `each` every vacuum of some [`files`]. Refuses what is not a log, or has vacuums and none that can be read.
pub(crate) fn read(files: &[PathBuf], throttle: Option<Throttle>, each: impl FnMut(LoggedVacuum)) -> Result<Summary> {
    let total_bytes = files.iter().filter_map(|file| fs::metadata(file).ok()).map(|metadata| metadata.len()).sum();
    let mut meter = Meter { progress: Progress::new("Reading"), done_bytes: 0, total_bytes };
    let mut reader = LogReader::new(each).with_throttle(throttle);
    for file in files {
        let name = file.display().to_string();
        let outcome = input::open(file).and_then(|source| reader.read(&name, Metered(source, &mut meter)));
        outcome.about(format_args!("cannot read {name}"))?;
    }
    let summary = reader.finish();
    match summary.why_empty() {
        Some(why) if summary.unread > 0 => Err(Failure::new(why)),
        Some(why) if !summary.has_messages => Err(Failure::new(format_args!("{}: {why}", names(files)))),
        _ => Ok(summary),
    }
}

/// The files, for a message.
fn names(files: &[PathBuf]) -> String {
    match files {
        [only] => only.display().to_string(),
        _ => human::counted(files.len() as u64, "file"),
    }
}

struct Meter {
    progress: Progress,
    done_bytes: u64,
    total_bytes: u64,
}

struct Metered<'a, R>(R, &'a mut Meter);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, Meter { progress, done_bytes, total_bytes }) = (self.0.read(buffer)?, &mut *self.1);
        *done_bytes += count as u64;
        let share = (*total_bytes > 0).then(|| *done_bytes as f64 / *total_bytes as f64);
        progress.update(share, || human::bytes(*done_bytes as f64));
        Ok(count)
    }
}
