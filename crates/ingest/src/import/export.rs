//! The output of the export script.

use super::error::ImportError;
use crate::statistics::{Statistics, StatisticsError};

/// The server's own complaints that are repeated in the scenario.
const KEPT_ERRORS: usize = 5;

/// Whether the text is the output of the export script.
pub fn is_export(text: &str) -> bool {
    let starts_one = |line: &str| ["{\"server\"", "{\"sample\"", "{\"sizes\""].iter().any(|key| line.starts_with(key));
    text.lines().map(str::trim_start).any(starts_one)
}

fn is_record(line: &str) -> bool {
    line.trim_start().starts_with("{\"")
}

/// What else psql and its start-up file print is passed over.
pub(super) fn read(text: &str) -> Result<Statistics, ImportError> {
    let mut statistics = Statistics::default();
    let mut lines = (1..).zip(text.trim_end().lines()).peekable();
    let mut errors = 0;
    while let Some((number, line)) = lines.next() {
        if is_record(line) {
            match statistics.add(line) {
                Err(StatisticsError::Malformed(_))
                    if lines.peek().is_none() && !text.ends_with('\n') && statistics.is_sampled() =>
                {
                    statistics.note(format!("The export ends in the middle of line {number}, which was left out."));
                }
                outcome => outcome.map_err(|error| ImportError::new(number, error))?,
            }
        } else if let Some((_, error)) = line.split_once("ERROR:").filter(|_| errors < KEPT_ERRORS) {
            errors += 1;
            statistics.note(format!("A query of the export failed: {}.", error.trim()));
        }
    }
    if !statistics.is_sampled() {
        return Err(ImportError::new(None, "the export has no sample of the counters; let the script run to its end"));
    }
    statistics.upgrade();
    Ok(statistics)
}
