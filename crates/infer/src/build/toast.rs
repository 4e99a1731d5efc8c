//! What a table has in TOAST, written as further columns.

use vacsim::scenario::{Column, ColumnType, Table, Values, limits};
use vacsim_ingest::statistics::Relation;
use vacsim_pg::page::HEAP_USABLE_BYTES;

use crate::math::{ratio, share};
use crate::observed::{Observed, window};

/// The names of those columns.
const NAMES: [&str; 2] = ["(toasted)", "(toasted too)"];
const CHUNK_BYTES: f64 = 1996.0;
/// The header, line pointer and keys of a chunk.
const CHUNK_OVERHEAD_BYTES: f64 = 40.0;
/// Fewer sampled values say too little of their mean width.
const TELLING_VALUES: f64 = 100.0;
/// What a value in TOAST leaves in its row.
pub(super) const POINTER_BYTES: u32 = 18;

pub(super) fn is_toasted(column: &Column) -> bool {
    NAMES.contains(&column.name.as_str())
}

/// The names of those that a table has.
pub(super) fn names(table: &Table) -> impl Iterator<Item = String> {
    table.columns.iter().filter(|column| is_toasted(column)).map(|column| column.name.clone())
}

/// TOAST rows for each row of the table.
fn chunks_per_row(observed: &Observed<'_>) -> f64 {
    ratio(observed.toast.map_or(0.0, window::last_rows), observed.rows())
}

/// Columns that give the TOAST table its rows and their size. All values have the same whole number of chunks, and as
/// many rows have one, or a second one, as make up the count.
pub(super) fn columns(observed: &Observed<'_>, others: &[Column]) -> Vec<Column> {
    let has_room = others.len() + NAMES.len() <= limits::COLUMNS && !others.iter().any(is_toasted);
    let Some(toast) = observed.toast.filter(|_| has_room) else { return Vec::new() };
    let per_row = chunks_per_row(observed);
    let sampled = observed.sample().into_iter().flat_map(|sample| sample.columns.values());
    let toasted_share = sampled.filter_map(|column| column.toasted_share).filter(|share| *share > 0.0).reduce(f64::max);
    let per_value = per_row / toasted_share.unwrap_or(1.0).min(1.0);
    let chunks = per_value.round().clamp(2.0, f64::from(limits::VALUE_BYTES) / CHUNK_BYTES - 1.0).floor();
    // The size of the TOAST table leaves open how much of it is free, which a sample of the values shows.
    let room_bytes = chunk_bytes(toast) - CHUNK_OVERHEAD_BYTES;
    let width = (sampled_bytes(observed).map_or(room_bytes, |bytes| room_bytes.min(ratio(bytes, per_row))) * chunks)
        .clamp((chunks - 1.0) * CHUNK_BYTES + 100.0, chunks * CHUNK_BYTES);
    // Enough digits to tell one chunk more from one less.
    let unit = 10f64.powf((observed.rows() * chunks).max(1.0).log10().ceil());
    let column = |(at, name): (usize, &str)| {
        let filled = (per_row / chunks - at as f64).clamp(0.0, 1.0);
        let mut column = Column::new(name, ColumnType::Bytea).with_width(width as u32).with_values(Values::Random);
        column.null_frac = ((1.0 - filled) * unit).round() / unit;
        (at == 0 || column.null_frac < 1.0).then_some(column)
    };
    NAMES.into_iter().enumerate().filter_map(column).collect()
}

/// The bytes that a sampled row has in TOAST on average.
fn sampled_bytes(observed: &Observed<'_>) -> Option<f64> {
    let sample = observed.sample()?;
    let toasted = || sample.columns.values().filter_map(|column| column.toasted_share.zip(column.toasted_bytes));
    let values = sample.count * toasted().map(|(share, _)| share).sum::<f64>();
    (values >= TELLING_VALUES).then(|| toasted().map(|(share, bytes)| share * bytes).sum())
}

/// The room that the TOAST table has for each of its live and dead chunks.
fn chunk_bytes(toast: &Relation) -> f64 {
    let Some(state) = toast.readings.last().map(|last| &last.state) else { return 0.0 };
    let pages = toast.pages.map(f64::from).or(state.class.map(|class| class.pages)).unwrap_or_default();
    ratio(pages * f64::from(HEAP_USABLE_BYTES), window::rows(state) + state.dead)
}

/// The share of the updates that replace what a row has in TOAST: its deleted chunks that no deleted row explains.
pub(super) fn rewritten_share(observed: &Observed<'_>, table: &Table) -> f64 {
    let Some(toast) = observed.toast.filter(|_| table.columns.iter().any(is_toasted)) else { return 0.0 };
    let (own, chunks) = (&observed.totals.counts, window::totals(&toast.readings).counts);
    share(ratio(chunks.deletes, chunks_per_row(observed)) - own.deletes, own.updates)
}
