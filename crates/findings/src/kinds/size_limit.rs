//! A table or an index outgrows what PostgreSQL can address, or all of them outgrow the disk.

use vacsim::scenario::limits;
use vacsim_pg::human::{bytes, pages};
use vacsim_pg::page::PAGE_BYTES;

use crate::facts::{Facts, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::remedy::Remedy;

/// On a real server, this share of the limit leaves time to act.
const NEAR_SHARE: f64 = 0.9;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    [too_large(facts), full_disk(facts)].into_iter().flatten().collect()
}

fn full_disk(facts: &Facts<'_>) -> Option<Finding> {
    let (capacity_bytes, full_s) = facts.full_disk?;
    let symptom = format!("The disk of {} is full, and the server stops.", bytes(capacity_bytes));
    let finding = Finding::new(FindingKind::SizeLimit, Severity::Critical, symptom)
        .stating(Figure::Bytes, capacity_bytes)
        .since(Some(full_s));
    let remedy = Remedy::new("Enlarge the disk or remove old rows before then, and mend any bloat or stalled slot.");
    Some(finding.because("The tables, their indexes and the WAL need more than that.").mended_by(facts, remedy))
}

fn too_large(facts: &Facts<'_>) -> Option<Finding> {
    let largest = |table: &Table| {
        let sizes = table.indexes.iter().map(|index| index.size).chain([table.heap]);
        sizes.flatten().map(|size| size.pages).fold(0.0, f64::max)
    };
    let bar = limits::PAGES as f64 * if facts.is_run() { 1.0 } else { NEAR_SHARE };
    let tables = facts.worst(|table| largest(table) > bar, largest);
    let worst = tables.first()?;
    let symptom =
        format!("{} {} 32 TB, and writes to it would then fail", worst.label, facts.tense("outgrows", "is near"));
    let remedy = Remedy::new("Partition the table or remove old rows, long before: moving that much data takes weeks.");
    let finding = Finding::about(FindingKind::SizeLimit, Severity::Critical, &symptom, &tables)
        .stating(Figure::Bytes, largest(worst) * f64::from(PAGE_BYTES))
        .because("A page's number has 32 bits, so no table, TOAST table or index can be larger.")
        .shown_by([format!(
            "Its heap or its largest index {} {}.",
            facts.tense("ends at", "has"),
            pages(largest(worst) as u64)
        )]);
    Some(finding.mended_by(facts, remedy))
}
