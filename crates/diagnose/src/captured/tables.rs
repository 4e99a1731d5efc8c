//! The tables that a look shows in one database.

use std::collections::{BTreeMap, HashMap};

use vacsim_findings::limits::FEW_PAGES;
use vacsim_ingest::import::TableName;
use vacsim_ingest::statistics::{self, Counters, Database, Definition, Oid, Relation, Server};
use vacsim_pg::catalog::TOAST_SCHEMA;

use super::bloat;
use crate::state::{IndexState, MANY_ROWS, TableState, Trend, Writes};

/// The user's tables with their TOAST tables, and the large partitioned ones that were never analyzed.
pub(super) fn of<'a>(name: &str, database: &Database) -> Vec<(Oid, TableState<'a>)> {
    let is_there =
        |relation: &Relation| relation.readings.last().is_some_and(|last| Some(last.at_s) >= database.sampled_at_s);
    let named = |schema: &str, table: &str| TableName {
        database: Some(name.to_owned()),
        schema: schema.to_owned(),
        name: table.to_owned(),
    };
    let mut namesakes = HashMap::<&str, u32>::new();
    database.tables().for_each(|(definition, _)| *namesakes.entry(&definition.name).or_default() += 1);
    let (mut tables, mut unanalyzed_parents) = (Vec::new(), BTreeMap::<_, (TableName, f64)>::new());
    for (definition, relation) in database.tables().filter(|(_, relation)| is_there(relation)) {
        let own = named(&definition.schema, &definition.name);
        let of_toast = definition.toast_options.iter().map(|option| format!("toast.{option}"));
        let options = definition.options.iter().cloned().chain(of_toast).collect();
        let mut table = TableState { name: own.clone(), options, ..figures(relation) };
        let parent = definition.parent.as_ref().filter(|parent| parent.strategy.is_some());
        table.partition_of = parent.map(|parent| named(&parent.schema, &parent.name).qualified());
        let is_loading = database.view.as_ref().is_some_and(|view| view.uncommitted.contains(&definition.oid));
        let rows = table.rows().filter(|_| is_counted(&table) && !is_loading);
        let uncounted_pages = uncounted_pages(&table, relation);
        table.packed_pages = rows
            .and_then(|rows| bloat::packed_heap_pages(definition, relation, rows))
            .map(|pages| pages + uncounted_pages);
        table.most_packed_pages = rows.map(|rows| rows + uncounted_pages);
        table.is_never_analyzed =
            !is_counted(&table) && !is_loading && table.pages >= Some(FEW_PAGES) && table.last_analyze_s == Some(0.0);
        let rows = rows.filter(|_| uncounted_pages < FEW_PAGES);
        table.indexes = indexes(definition, relation, database, rows);
        table.index_pages = Some(table.indexes.iter().filter_map(|index| index.pages).sum());
        if let Some(parent) = parent.filter(|parent| parent.analyzed == Some(false)) {
            let (_, rows) =
                unanalyzed_parents.entry(parent.oid).or_insert_with(|| (named(&parent.schema, &parent.name), 0.0));
            *rows += table.rows().unwrap_or(0.0);
        }
        tables.push((definition.oid, table));

        let toast =
            definition.toast.and_then(|oid| Some((oid, database.relations.get(&oid).filter(|toast| is_there(toast))?)));
        // An empty TOAST table is vacuumed in an instant, and says nothing that its owner does not.
        if let Some((oid, relation)) = toast.filter(|(_, toast)| toast.pages != Some(0)) {
            let name = match namesakes[definition.name.as_str()] {
                1 => format!("{}_toast", definition.name),
                _ => format!("pg_toast_{}", definition.oid),
            };
            let mut toast = TableState { name: named(TOAST_SCHEMA, &name), owner: Some(own), ..figures(relation) };
            let chunks = toast.rows().filter(|_| is_counted(&toast));
            let packed = chunks.zip(rows).map(|(chunks, rows)| bloat::packed_toast_pages(chunks, rows));
            toast.packed_pages = packed.map(|pages| pages + self::uncounted_pages(&toast, relation));
            // ANALYZE does not reach it.
            toast.rows_since_reset = None;
            tables.push((oid, toast));
        }
    }
    let parents = unanalyzed_parents.into_iter().filter(|(_, (_, rows))| *rows >= 10.0 * MANY_ROWS);
    tables.extend(parents.map(|(oid, (name, _))| {
        (oid, TableState { name, is_unlisted: true, is_never_analyzed: true, ..TableState::default() })
    }));
    tables
}

/// Pages that were added since the last vacuum or ANALYZE, beyond one for each change that is counted. They hold rows
/// that are not committed yet, or whose counts were lost.
fn uncounted_pages(table: &TableState<'_>, relation: &Relation) -> f64 {
    let measured = relation.readings.last().and_then(|last| last.state.class).map_or(0.0, |class| class.pages);
    let changes: f64 = [table.dead, table.inserts_since_vacuum, table.mods_since_analyze].into_iter().flatten().sum();
    (table.pages.unwrap_or(0.0) - measured - changes).max(0.0)
}

/// The catalogs that are large, and the temporary tables that are older than a vacuum would let them be.
pub(super) fn of_system<'a>(view: &Server) -> Vec<TableState<'a>> {
    let table = |schema: &str, name: &str, xid_age: u32| TableState {
        name: TableName { database: Some(view.database.clone()), schema: schema.to_owned(), name: name.to_owned() },
        xid_age: Some(xid_age.into()),
        ..TableState::default()
    };
    let catalogs = view.large_catalogs.iter().map(|catalog| {
        let rows = catalog.live.max(if catalog.live + catalog.dead < catalog.reltuples / 2.0 {
            catalog.reltuples
        } else {
            0.0
        });
        TableState {
            live: Some(rows),
            dead: Some(catalog.dead),
            reltuples: Some(catalog.reltuples.max(0.0)),
            pages: Some(catalog.pages),
            packed_pages: bloat::packed_catalog_pages(catalog, rows),
            ..table(&catalog.schema, &catalog.name, catalog.xid_age)
        }
    });
    let forced_at = |name: &str| view.settings.get(name).and_then(|(value, _)| value.parse().ok()).unwrap_or(u32::MAX);
    let old = view.temporary_tables.iter().filter(|it| {
        it.xid_age > forced_at("autovacuum_freeze_max_age")
            || it.multixact_age > forced_at("autovacuum_multixact_freeze_max_age")
    });
    let old = old.map(|it| TableState {
        multixact_age: Some(it.multixact_age.into()),
        ..table(&it.schema, &it.name, it.xid_age)
    });
    catalogs.chain(old).collect()
}

/// Whether its count of rows can be trusted. With its statistics lost and no ANALYZE ever, it has none.
pub(super) fn is_counted(table: &TableState<'_>) -> bool {
    table.rows() > Some(0.0)
        || table.last_vacuum_s > Some(0.0)
        || table.totals.is_some_and(|totals| totals.deletes > 0.0)
}

fn writes(counters: &Counters) -> Writes {
    Writes {
        inserts: counters.inserts,
        updates: counters.updates,
        hot_updates: counters.hot_updates,
        deletes: counters.deletes,
    }
}

fn figures<'a>(relation: &Relation) -> TableState<'a> {
    let Some(last) = relation.readings.last() else { return TableState::default() };
    let (now, class, usage) = (&last.state, last.state.class, relation.last_usage());
    let is_whole = |pair: &[statistics::Reading]| {
        !pair[1].after_reset && !pair[1].state.counters.fell_from(&pair[0].state.counters)
    };
    let since_reset = relation.readings.windows(2).rposition(|pair| !is_whole(pair)).map_or(0, |at| at + 1);
    let readings = &relation.readings[since_reset..];
    let counts = now.counters.combine(&readings[0].state.counters, |last, first| last - first);
    let points: Vec<_> = readings.iter().map(|r| (r.at_s, r.state.dead, Some(r.state.counters.vacuums()))).collect();
    let mut table = TableState {
        live: Some(now.live),
        dead: Some(now.dead),
        reltuples: class.map(|class| class.tuples.max(0.0)),
        inserts_since_vacuum: Some(now.inserts_since_vacuum),
        mods_since_analyze: Some(now.mods_since_analyze),
        xid_age: Some(now.xid_age.into()),
        multixact_age: Some(now.multixact_age.into()),
        pages: relation.pages.map(f64::from).or(class.map(|class| class.pages)),
        all_visible_pages: relation.map.as_ref().map(|map| map.all_visible).or(class.map(|class| class.all_visible)),
        all_frozen_pages: relation.map.as_ref().map(|map| map.all_frozen).or(class.and_then(|class| class.all_frozen)),
        frozen_share: class.and_then(|class| Some(class.all_frozen? / class.pages.max(1.0))),
        in_buffers: relation.in_buffers.clone(),
        totals: Some(writes(&now.counters)),
        autovacuums: Some(now.counters.autovacuums),
        last_autovacuum_s: usage.map(|usage| usage.last_autovacuum_at_s.unwrap_or(0.0)),
        last_vacuum_s: usage
            .map(|usage| usage.last_autovacuum_at_s.unwrap_or(0.0).max(usage.last_vacuum_at_s.unwrap_or(0.0))),
        last_analyze_s: usage.map(|usage| usage.last_analyze_at_s.unwrap_or(0.0)),
        trend: Trend::new(writes(&counts).times(1.0 / (last.at_s - readings[0].at_s)), &points),
        ..TableState::default()
    };
    if now.counters.vacuums() + now.counters.analyzes == 0.0 {
        table.allow_for_reset();
    }
    table
}

fn indexes(table: &Definition, relation: &Relation, database: &Database, rows: Option<f64>) -> Vec<IndexState> {
    let state = |index: &statistics::IndexDefinition| {
        let own = database.relations.get(&index.oid);
        IndexState {
            name: index.name.clone(),
            pages: Some(own.and_then(|own| own.pages).map_or(index.pages as f64, f64::from)),
            packed_pages: rows.and_then(|rows| bloat::packed_index_pages(index, table, relation, rows)),
            scans: own.and_then(Relation::last_usage).map(|usage| usage.scans),
            is_needed: index.unique || index.exclusion,
            is_being_built: index.building,
            is_invalid: index.valid == Some(false),
        }
    };
    table.indexes.iter().map(state).collect()
}
