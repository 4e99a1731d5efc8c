//! A large index that no query reads.

use vacsim_pg::human::{bytes, duration};
use vacsim_pg::page::PAGE_BYTES;

use crate::facts::{Facts, Index, IndexUse};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::remedy::{MAX_STATEMENTS, Remedy};
use crate::statements;
use crate::wording::also_affected;

/// An index that is smaller (32 MB) costs too little to mention.
const LARGE_INDEX_PAGES: f64 = 4096.0;
/// Counts that have run for less long miss even the nightly jobs.
const MIN_COUNTED_S: f64 = 86_400.0;

fn size(index: &Index) -> f64 {
    index.size.map_or(0.0, |size| size.pages)
}

fn is_unused(index: &Index) -> bool {
    match index.usage {
        IndexUse::Invalid => true,
        // Checks of uniqueness are not counted as scans.
        IndexUse::NeverScanned { counted_s } => {
            !index.is_needed && counted_s.is_none_or(|time_s| time_s >= MIN_COUNTED_S)
        }
        IndexUse::Unremarkable => false,
    }
}

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let all = facts.tables.iter().flat_map(|table| table.indexes.iter().map(move |index| (table, index)));
    let mut found: Vec<_> = all.filter(|(_, index)| is_unused(index) && size(index) >= LARGE_INDEX_PAGES).collect();
    found.sort_by(|a, b| size(b.1).total_cmp(&size(a.1)));
    let Some((table, index)) = found.first() else { return Vec::new() };
    let (state, evidence, remedy) = match index.usage {
        IndexUse::NeverScanned { counted_s } => (
            "has no counted scan",
            format!(
                "Scans are counted on this server only{}. A reset, a crash, a failover and pg_upgrade empty the counts.",
                counted_s
                    .map(|time_s| format!(", and have been for at least {}", duration(time_s)))
                    .unwrap_or_default()
            ),
            "Drop it, if no standby reads it, no rare job needs it and it enforces no constraint.",
        ),
        _ => (
            "is invalid, so no query can read it",
            "A concurrent build failed. Writes still maintain it, and if it is unique it still enforces that."
                .to_owned(),
            "Finish it with REINDEX INDEX CONCURRENTLY, or drop it if nothing needs it.",
        ),
    };
    let names: Vec<_> = found.iter().map(|(_, index)| &index.name).collect();
    let (name, size) = (&index.name, size(index) * f64::from(PAGE_BYTES));
    let symptom =
        format!("The index {name} of {} has {} and {state}{}", table.label, bytes(size), also_affected(&names));
    let finding = Finding::new(FindingKind::UnusedIndex, Severity::Notice, symptom)
        .on(found.iter().map(|(table, _)| *table))
        .stating(Figure::Bytes, size)
        .because("Every vacuum that removes rows reads it whole, and an update of its columns cannot be HOT.")
        .shown_by([evidence]);
    let droppable = found.iter().filter(|(_, index)| !index.is_needed).take(MAX_STATEMENTS);
    let drops = droppable.map(|(table, index)| statements::drop_index(&table.name, &index.name));
    vec![finding.mended_by(facts, Remedy::new(remedy).running(drops))]
}
