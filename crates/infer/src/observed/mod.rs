//! What the statistics show, before anything is inferred from it.

pub(crate) mod forms;
pub(crate) mod gin;
pub(crate) mod holds;
pub(crate) mod jobs;
pub(crate) mod keys;
pub(crate) mod last_vacuum;
pub(crate) mod partitions;
pub(crate) mod sample;
pub(crate) mod statements;
mod table;
pub(crate) mod turnover;
pub(crate) mod waiting;
pub(crate) mod window;

use vacsim::Major;
use vacsim_ingest::statistics::Statistics;

use partitions::Rotation;
pub(crate) use table::{MIN_READS_PER_CHANGE, Observed, scenario_name};

/// Every table that was still there at its database's last sample, and the partitions among them that rotate.
pub(crate) fn all<'a>(
    statistics: &'a Statistics,
    major: Major,
    notes: &mut Vec<String>,
) -> (Vec<Observed<'a>>, Vec<Rotation>) {
    let mut tables = table::all(statistics, major, notes);
    let rotations = partitions::rotations(&mut tables);
    for table in tables.iter_mut().filter(|table| !table.is_shapeless()) {
        table.forms = forms::of(table);
    }
    (tables, rotations)
}
