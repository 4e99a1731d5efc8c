//! Exports of earlier releases, brought up to today's form as they are read. No other code knows how they differ.
//!
//! | Release | Lacks |
//! |---|---|
//! | 0.1.0 | The names of holders, the ages of databases, and the marks of a prepared transaction and of an upsert |
//! | 0.2.0 | The index of a TOAST table |

use std::collections::HashSet;

use super::{Database, Holder, HolderKind, Oid, State, Statistics, Verb};

/// Statements and counters are read at slightly different times, so fewer inserts for each update show nothing.
const TELLING_INSERTS: f64 = 0.15;
/// Updates that report this share of the inserts beside their own rows have made those too.
const UPSERTED_SHARE: f64 = 0.8;

impl Statistics {
    pub(crate) fn upgrade(&mut self) {
        self.pulses.iter_mut().flat_map(|pulse| &mut pulse.holders).for_each(name_holder);
        for (name, database) in &mut self.databases {
            let Some(view) = &database.view else { continue };
            let (version, catalog_xid_age) = (view.version, view.catalog_xid_age);
            // Only release 0.1.0 did not export the server's clock.
            if view.at_s.is_none() {
                mark_upserts(database);
            }
            for entry in self.server.iter_mut().flat_map(|server| &mut server.databases).filter(|it| it.name == *name) {
                entry.xid_age = entry.xid_age.or(oldest(database, |state| state.xid_age).max(Some(catalog_xid_age)));
                entry.multixact_age = entry.multixact_age.or(oldest(database, |state| state.multixact_age));
            }
            find_toast_indexes(database, version);
        }
    }
}

fn name_holder(holder: &mut Holder) {
    if holder.kind == HolderKind::Writer && holder.who.starts_with("prepared ") {
        holder.kind = HolderKind::Prepared;
    }
    if holder.name.is_empty() {
        holder.name = holder.who.rsplit(' ').next().unwrap_or_default().to_owned();
    }
}

fn oldest(database: &Database, age: fn(&State) -> u32) -> Option<u32> {
    database.relations.values().filter_map(|relation| relation.readings.last()).map(|last| age(&last.state)).max()
}

/// An upsert reports its inserts with its updates, so the statements of its table report too many rows.
fn mark_upserts(database: &mut Database) {
    let (by_table, mut upserts) = (database.statements_by_table(), HashSet::new());
    for (table, relation) in database.tables().filter(|(table, _)| table.ancestors.is_empty()) {
        let Some((first, last)) = relation.readings.first().zip(relation.readings.last()) else { continue };
        let counts = last.state.counters.combine(&first.state.counters, |last, first| last - first);
        let recent = || by_table.get(&table.oid).into_iter().flatten().map(|[recent, _]| recent);
        let (reported, upserted) = (recent().map(|it| it.rows).sum::<f64>(), UPSERTED_SHARE * counts.inserts);
        if counts.inserts > TELLING_INSERTS * counts.updates && reported > counts.updates + upserted {
            let widest = recent().filter(|it| it.rows >= upserted).max_by_key(|it| it.columns.len());
            upserts.extend(widest.map(|it| (it.id.clone(), it.oid)));
        }
    }
    for statement in database.statements.iter_mut().flatten().filter(|it| upserts.contains(&(it.id.clone(), it.oid))) {
        statement.verb = Verb::Upsert;
    }
}

/// The index is created just after its TOAST table, so it has the next OID. Up to PostgreSQL 13 a row type comes between.
fn find_toast_indexes(database: &mut Database, version: u32) {
    let step = if version < 140_000 { 2 } else { 1 };
    let of_tables: HashSet<Oid> = database.tables().flat_map(|(table, _)| &table.indexes).map(|it| it.oid).collect();
    let unclaimed = database.relations.iter().filter(|(oid, it)| it.readings.is_empty() && !of_tables.contains(oid));
    let unclaimed: HashSet<Oid> = unclaimed.map(|(oid, _)| *oid).collect();
    for table in database.relations.values_mut().filter_map(|relation| relation.definition.as_mut()) {
        let next = table.toast.and_then(|toast| toast.checked_add(step)).filter(|oid| unclaimed.contains(oid));
        table.toast_index = table.toast_index.or(next);
    }
}
