//! What the buffer accesses of a GIN index show of its keys.
//!
//! An insert only appends to the pending list. The vacuum or ANALYZE that merges the list descends the tree once for
//! each distinct key in it, and that is most of what the vacuum costs.

use vacsim_ingest::statistics::{IndexDefinition, Usage};

use super::table::Observed;
use crate::math::ratio;

/// The accesses of an insert: to the metapage, and to the end of the list.
const INSERT_ACCESSES: f64 = 2.0;
/// The most that a scan is taken to have, which reads the list and descends for a few keys.
const MAX_SCAN_ACCESSES: f64 = 12.0;
/// The children of an inner page.
const FANOUT: f64 = 200.0;
/// Fewer merged rows say too little.
const TELLING_ROWS: f64 = 100.0;

/// The merges of the pending list in the window.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Merges {
    /// The rows of one.
    pub(crate) rows: f64,
    /// The distinct keys in it, for each of those.
    pub(crate) keys_per_row: f64,
}

impl Merges {
    pub(crate) fn of(observed: &Observed<'_>, index: &IndexDefinition) -> Option<Self> {
        let relation = observed.database.relations.get(&index.oid).filter(|_| index.method == "gin")?;
        let (usage, counts, pages) = (&relation.usage, &observed.totals.counts, f64::from(relation.pages?));
        let indexed = if index.predicate_columns.is_empty() { 1.0 } else { observed.indexed_share(index) };
        let rows_s = indexed * observed.totals.per_s(counts.inserts + counts.updates - counts.hot_updates);
        // The scans between two readings, and the accesses that inserts do not explain.
        let between = |(from_s, from): &(f64, Usage), (to_s, to): &(f64, Usage)| {
            let inserts = INSERT_ACCESSES * rows_s * (to_s - from_s);
            (to.scans - from.scans, to.buffer_accesses - from.buffer_accesses - inserts)
        };
        let parts = usage.windows(2).map(|pair| between(&pair[0], &pair[1])).filter(|(scans, _)| *scans > 0.0);
        let per_scan = parts.map(|(scans, accesses)| accesses / scans).fold(MAX_SCAN_ACCESSES, f64::min).max(0.0);
        let (scans, accesses) = between(usage.first()?, usage.last()?);
        let descents = (accesses - scans * per_scan - counts.vacuums() * pages) / (1.0 + pages.log(FANOUT).ceil());

        let merged_s = |(_, it): &(f64, Usage)| {
            [it.last_vacuum_at_s, it.last_autovacuum_at_s, it.last_analyze_at_s].into_iter().flatten().reduce(f64::max)
        };
        let rows = rows_s * (merged_s(observed.relation.usage.last()?)? - merged_s(observed.relation.usage.first()?)?);
        // An ANALYZE often follows a vacuum at once, and then finds the list empty.
        let merges = counts.vacuums().max(counts.analyzes).max(1.0);
        (rows >= TELLING_ROWS && descents > 0.0 && !observed.has_changed_role)
            .then(|| Self { rows: rows / merges, keys_per_row: ratio(descents, rows) })
    }

    /// The same figure for rows that each have so many keys, drawn from so many.
    pub(crate) fn expected(self, keys_per_row: f64, distinct: Option<f64>) -> f64 {
        distinct.map_or(keys_per_row, |keys| -keys * (-self.rows * keys_per_row / keys).exp_m1() / self.rows)
    }
}
