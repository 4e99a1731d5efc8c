//! How statements reach their rows. A scan marks an index's dead entries and prunes pages, so the way matters.

use vacsim::scenario::{Column, Index, Statement, Table};
use vacsim_ingest::statistics::{IndexDefinition, StatementCount};

use super::toast;
use crate::observed::Observed;
use crate::observed::forms::Form;

/// Scans of the whole heap are written for up to this many pages a second; more would prune nothing more.
const MAX_SCANNED_PAGES_S: f64 = 1000.0;

/// The columns that a form sets, and whether it only sets a key to the value that it has, for want of another column.
pub(super) fn columns_to_set(table: &Table, form: &Form) -> (Vec<String>, bool) {
    if !form.set.is_empty() {
        return (form.set.clone(), false);
    }
    let is_read =
        |column: &&Column| table.indexes.iter().flat_map(Index::read_columns).any(|name| *name == column.name);
    let free = table.columns.iter().filter(|column| !toast::is_toasted(column) && !is_read(column));
    match free.max_by_key(|column| column.kind.fixed_layout().is_some()) {
        Some(column) => (vec![column.name.clone()], false),
        None => (vec![table.columns[0].name.clone()], true),
    }
}

/// The index that was scanned about as often as a statement ran, and that starts with one of these columns.
pub(super) fn index_for(observed: &Observed<'_>, statement: &StatementCount, columns: &[String]) -> Option<String> {
    let calls_s = observed.statements.per_s(statement.calls);
    let fits = |(index, scans_s): &(&IndexDefinition, f64)| {
        let first = index.keys().first().and_then(|number| observed.attribute(*number));
        *scans_s >= calls_s / 2.0 && first.is_some_and(|first| columns.contains(&first.name))
    };
    let best =
        observed.scanned().filter(fits).max_by_key(|(index, _)| (index.predicate_columns.is_empty(), index.unique));
    best.map(|(index, _)| index.name.clone())
}

/// The index that a queue's reader walks: the most scanned, with a partial one first and a unique one last.
pub(super) fn queue_index(observed: &Observed<'_>) -> Option<String> {
    let rank = |(index, scans_s): &(&IndexDefinition, f64)| {
        (!index.unique, !index.predicate_columns.is_empty(), *scans_s as u64)
    };
    observed.scanned().max_by_key(rank).map(|(index, _)| index.name.clone())
}

/// Whether the heap was scanned about as often as a statement ran, and no index that it could use was.
pub(super) fn scans_heap(observed: &Observed<'_>, statement: &StatementCount) -> bool {
    let calls_s = observed.statements.per_s(statement.calls);
    let columns = if statement.ranged.is_empty() { &statement.filter } else { &statement.ranged };
    observed.scans_s(observed.definition.oid).is_some_and(|scans_s| scans_s > 0.0 && scans_s >= calls_s / 2.0)
        && index_for(observed, statement, columns).is_none()
}

/// Scans of the whole heap a second, as far as they are worth simulating.
pub(super) fn heap_scans_s(observed: &Observed<'_>, wanted_s: f64) -> f64 {
    wanted_s.min(MAX_SCANNED_PAGES_S / f64::from(observed.relation.pages.unwrap_or(u32::MAX).max(1)))
}

/// Gives a statement the way by which the real one found its rows.
pub(super) fn follow(observed: &Observed<'_>, real: &StatementCount, statement: &mut Statement) {
    let calls_s = observed.statements.per_s(real.calls);
    statement.via = index_for(observed, real, &real.filter);
    statement.seq_scan =
        statement.via.is_none() && scans_heap(observed, real) && heap_scans_s(observed, calls_s) >= calls_s;
}
