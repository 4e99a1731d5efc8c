//! A table or an index outgrows what PostgreSQL can address.

use vacsim::scenario::limits;
use vacsim_pg::human::pages;

use crate::facts::{Facts, Table};
use crate::finding::{Finding, FindingKind, Severity};
use crate::remedy::Remedy;

/// On a real server, this share of the limit leaves time to act.
const NEAR_SHARE: f64 = 0.9;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let largest = |table: &Table| {
        let sizes = table.indexes.iter().map(|index| index.size).chain([table.heap]);
        sizes.flatten().map(|size| size.pages).fold(0.0, f64::max)
    };
    let bar = limits::PAGES as f64 * if facts.is_run() { 1.0 } else { NEAR_SHARE };
    let tables = facts.worst(|table| largest(table) > bar, largest);
    let Some(worst) = tables.first() else { return Vec::new() };
    let symptom =
        format!("{} {} 32 TB, and writes to it would then fail", worst.label, facts.tense("outgrows", "is near"));
    let remedy = Remedy::new("Partition the table or remove old rows, long before: moving that much data takes weeks.");
    let finding = Finding::about(FindingKind::SizeLimit, Severity::Critical, &symptom, &tables)
        .because("A page's number has 32 bits, so no table, TOAST table or index can be larger.")
        .shown_by([format!(
            "Its heap or its largest index {} {}.",
            facts.tense("ends at", "has"),
            pages(largest(worst) as u64)
        )]);
    vec![finding.mended_by(facts, remedy)]
}
