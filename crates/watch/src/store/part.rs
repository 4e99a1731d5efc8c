//! The parts of a sample. Each is stored apart, since each is kept for its own time.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use rusqlite::ToSql;
use rusqlite::types::ToSqlOutput;
use vacsim_live::capture::{Line, Stage, Visit};

use crate::error::{Result, StoreError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    /// The version, settings and ages.
    Server,
    /// The definitions of the tables.
    Tables,
    /// The totals of `pg_stat_statements`.
    Statements,
    /// Sizes, scans and the multixact counters.
    Sizes,
    Counters,
    /// Whatever else a capture reads at the start of its window.
    Opening,
    /// Whatever else it reads at the end.
    Closing,
    /// What went wrong or was left out, a sentence to a line.
    Notes,
}

/// The lines of one part, about one database.
pub(super) struct Batch<'a> {
    pub(super) part: Part,
    pub(super) database: &'a str,
    pub(super) lines: Vec<&'a str>,
    stage: Stage,
}

impl Part {
    /// A kind of line that is not named here is kept with the others of its stage.
    fn of(line: &Line) -> Self {
        match (line.text.split('"').nth(1).unwrap_or_default(), line.stage) {
            ("server", _) => Self::Server,
            ("table", _) => Self::Tables,
            ("statements", _) => Self::Statements,
            ("sizes" | "usage" | "control", _) => Self::Sizes,
            ("sample" | "jobs", _) | (_, Stage::Sample) => Self::Counters,
            (_, Stage::Opening) => Self::Opening,
            (_, Stage::Closing) => Self::Closing,
        }
    }
}

impl ToSql for Part {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::from(match self {
            Self::Server => "server",
            Self::Tables => "tables",
            Self::Statements => "statements",
            Self::Sizes => "sizes",
            Self::Counters => "counters",
            Self::Opening => "opening",
            Self::Closing => "closing",
            Self::Notes => "notes",
        }))
    }
}

/// In the order in which they were read. What one stage repeats of the stage before is left out.
pub(super) fn batches(visit: &Visit) -> Vec<Batch<'_>> {
    let mut batches = Vec::<Batch<'_>>::new();
    for line in &visit.lines {
        let (part, database) = (Part::of(line), line.database.as_str());
        match batches.iter_mut().rfind(|batch| (batch.part, batch.database) == (part, database)) {
            Some(batch) if batch.stage == line.stage || part == Part::Counters => batch.lines.push(&line.text),
            Some(_) => {}
            None => batches.push(Batch { part, database, lines: vec![&line.text], stage: line.stage }),
        }
    }
    if !visit.notes.is_empty() {
        let lines = visit.notes.iter().map(String::as_str).collect();
        batches.push(Batch { part: Part::Notes, database: "", lines, stage: Stage::Sample });
    }
    batches
}

pub(super) fn pack(text: &str) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(text.as_bytes())?;
    Ok(encoder.finish()?)
}

pub(super) fn unpack(bytes: &[u8]) -> Result<String> {
    let mut text = String::new();
    GzDecoder::new(bytes).read_to_string(&mut text).map_err(StoreError::damaged)?;
    Ok(text)
}
