//! Statistics that people bring: the output of the export script, pasted results of queries, histories of counters,
//! and the exports of monitoring systems.

mod activity;
mod bloat;
mod blocks;
mod cells;
mod columns;
mod error;
mod export;
mod field;
mod gather;
mod grid;
mod history;
mod kinds;
mod monitoring;
mod observations;
mod query;
mod results;
mod row;
mod series;
mod spellings;
mod table_history;
mod waits;

pub use error::ImportError;
pub use export::is_export;
pub use field::Figure;
pub use gather::Added;
pub use observations::{HolderRow, IndexRow, Observations, Progress, SlotRow, TableName};
pub use table_history::{Figures, TableHistory};

use crate::input;
use crate::statistics::Statistics;

/// The largest file of statistics.
pub const FILE_BYTES: usize = 512 << 20;

/// Reads the output of the export script, or a history. A history that does not name its table calls it `table`.
pub fn read(text: &str, table: &str) -> Result<Statistics, ImportError> {
    if is_export(text) {
        return export::read(&text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', ""));
    }
    let mut observations = Observations::default();
    observations.add(&input::plain(text), table)?;
    if observations.tables.is_empty() {
        let message = format!(
            "this is neither the output of `vacsim import --script` nor a history, whose header names {}",
            history::wanted()
        );
        return Err(ImportError::new(None, message));
    }
    observations.statistics()
}
