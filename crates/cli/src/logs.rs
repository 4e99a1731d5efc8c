//! Reading log files, for the commands that take them.

use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;

use vacsim_ingest::input;
use vacsim_ingest::log::{LogReader, LoggedVacuum, Summary, Throttle};
use vacsim_pg::human;

use crate::failure::{About, Failure, Result};
use crate::progress::Progress;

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
