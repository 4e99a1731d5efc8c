//! Checks of tables, their columns and indexes, and the state they start in.

use std::collections::HashSet;

use vacsim_pg::page::{HEAP_USABLE_BYTES, MAX_LINE_POINTERS, tuples_per_page};
use vacsim_pg::tuple::{Field, TOAST_TUPLE_THRESHOLD, heap_header_bytes};
use vacsim_pg::{Major, SimTime, TableOption, TableOptions};

use super::{Check, at_most, each, name, options, out_of_place, positive_time, require, share, within};
use crate::scenario::error::Within;
use crate::scenario::{
    Column, ColumnType, Doubt, Figure, Index, IndexMethod, Partitions, Predicate, Scenario, ScenarioError, Start,
    Table, limits,
};

const MAX_TUPLE_BYTES: u64 = 8160;
/// The most bytes that a value may reach by `grow`: a row much longer than this has values moved to TOAST.
const MAX_GROWN_BYTES: u32 = 2000;
/// The widest average with a `width_spread`, for which the chunks of many rows are listed.
const MAX_SPREAD_BYTES: u32 = 1 << 20;

pub(super) fn all(scenario: &Scenario) -> Check {
    at_most("table", scenario.tables.len(), limits::TABLES as usize)?;
    // Tables and indexes share the names of their schema.
    let mut relations = HashSet::new();
    let mut heaps = 0;
    each("table", &scenario.tables, |table| {
        check(table, scenario.postgres)?;
        heaps += table.partitions.as_ref().map_or(1, |partitions| partitions_made(partitions, scenario.duration));
        let most = limits::TABLES;
        require!(heaps <= most, at "partitions", "the run would make over {most} tables and partitions; make fewer");
        let (schema, own_name) = table.name_parts();
        let mut is_new = |name: String| relations.insert((table.database(), schema.clone(), name));
        require!(is_new(own_name), at "name", "the name {:?} is already taken; choose another", table.name);
        (0..table.indexes.len()).try_for_each(|position| {
            let name = table.index_name(position);
            let taken = || ScenarioError::new(format_args!("the name {name:?} is already taken; choose another"));
            is_new(name.clone()).then_some(()).ok_or_else(taken).at("name").at_item("indexes", position)
        })
    })
}

fn partitions_made(partitions: &Partitions, duration: Option<SimTime>) -> u64 {
    u64::from(partitions.count) + 1 + duration.unwrap_or_default().as_nanos() / partitions.every.as_nanos()
}

fn check(table: &Table, major: Major) -> Check {
    let (schema, own_name) = table.name_parts();
    name(&schema).and(name(&own_name)).at("name")?;
    name(table.database()).at("database")?;
    require!(table.database() != "template0", at "database", "template0 takes no connections; name another database");
    within("rows", table.rows, 0..=limits::ROWS)?;
    require!(!table.columns.is_empty(), at "columns", "a table needs at least one column");
    at_most("columns", table.columns.len(), limits::COLUMNS)?;
    let mut seen = HashSet::new();
    each("columns", &table.columns, |one| {
        require!(seen.insert(&one.name), at "name", "there is already a column {:?}", one.name);
        column(one)
    })?;
    let bytes = tuple_bytes(table, true);
    require!(
        bytes <= MAX_TUPLE_BYTES,
        at "columns",
        "a row takes {bytes} bytes even with its long values in TOAST, and PostgreSQL allows {MAX_TUPLE_BYTES}"
    );
    at_most("indexes", table.indexes.len(), limits::INDEXES)?;
    each("indexes", &table.indexes, |one| index(one, table))?;
    options(&table.options, major).at("options")?;
    if let Some(given) = &table.partitions {
        partitions(given, table.rows).at("partitions")?;
        let can_detach = major.number() >= 14 || !given.detach_concurrently;
        require!(can_detach, at "partitions", "PostgreSQL {major} has no DETACH CONCURRENTLY; remove `detach_concurrently`");
    }
    let clustered = table.indexes.iter().filter(|index| index.clustered).count();
    require!(clustered <= 1, at "indexes", "rows lie in one order; keep `clustered` on one index");
    let heaps = table.partitions.as_ref().map_or(1, |partitions| u64::from(partitions.count.max(1)));
    fits(table, table.rows.div_ceil(heaps), major).at("rows")?;
    if let Some(given) = &table.start {
        start(given, table.rows, heaps).at("start")?;
        if given.index_pages.is_some() {
            out_of_place("index_pages", "only `toast_start` has it; give each index its `pages`").at("start")?;
        }
        fits(table, (table.rows + given.dead_tuples).div_ceil(heaps), major).at("dead_tuples").at("start")?;
    }
    table.partition_of.iter().try_for_each(|parent| name(parent)).at("partition_of")?;
    table.doubt.iter().try_for_each(doubt).at("doubt")?;
    table.toast_start.iter().try_for_each(|given| start(given, 0, heaps)).at("toast_start")
}

fn doubt(doubt: &Doubt) -> Check {
    share("rate", doubt.rate)?;
    within("error", doubt.error, 0.0..=10.0)?;
    for (key, ends, allowed) in [("hot_set", doubt.hot_set, 1e-12..=1e12), ("width", doubt.width, 0.0..=2000.0)] {
        let Some([least, greatest]) = ends else { continue };
        within(key, least, allowed.clone()).and(within(key, greatest, allowed))?;
        require!(least <= greatest, at key, "give the lesser figure first");
    }
    at_most("fits", doubt.fits.len(), limits::FITS)?;
    each("fits", &doubt.fits, |fit| {
        fit.factors().into_iter().try_for_each(|(key, factor)| within(key, factor, 1e-12..=1e12))
    })?;
    Figure::ALL.into_iter().try_for_each(|figure| within(figure.key(), doubt.errors[figure], 0.0..=10.0)).at("errors")
}

fn column(column: &Column) -> Check {
    name(&column.name).at("name")?;
    match (column.kind.fixed_layout(), column.width) {
        (Some((bytes, _)), Some(width)) if width != bytes => {
            out_of_place("width", format_args!("this type always has {bytes} bytes"))?;
        }
        (None, None) => return Err(ScenarioError::new("this type needs a `width`: the bytes of an average value")),
        _ => within("width", column.width, 0..=limits::VALUE_BYTES)?,
    }
    if column.values.is_some() && column.distinct.is_some() {
        out_of_place("distinct", "give either `values` or `distinct`")?;
    }
    within("distinct", column.distinct, 1..=limits::ROWS)?;
    share("common", column.common)?;
    if column.common > 0.0 && column.distinct < Some(2) {
        out_of_place("common", "it needs `distinct` of 2 or more")?;
    }
    share("null_frac", column.null_frac)?;
    states(column)?;
    widths(column)?;
    within("rows_per_value", column.rows_per_value, 1..=limits::STATEMENT_ROWS)?;
    within("interleave", column.interleave, 1..=limits::STATEMENT_ROWS)?;
    if column.interleave.is_some() && column.rows_per_value.is_none() {
        out_of_place("interleave", "it needs `rows_per_value`")?;
    }
    Ok(())
}

fn states(column: &Column) -> Check {
    at_most("states", column.states.len(), limits::STATES)?;
    let mut seen = HashSet::new();
    each("states", &column.states, |state| {
        require!(seen.insert(state), "the state {state:?} is listed twice");
        name(state)
    })?;
    let is_drawn = column.values.is_some() || column.distinct.is_some() || column.rows_per_value.is_some();
    if !column.states.is_empty() && (is_drawn || column.null_frac > 0.0 || column.born_null) {
        out_of_place("states", "a column with states has no other values, and no NULLs")?;
    }
    require!(column.kind != ColumnType::Bool || column.states.len() <= 2, at "states", "a bool has only two states");
    Ok(())
}

fn widths(column: &Column) -> Check {
    share("width_spread", column.width_spread)?;
    for (key, given) in [("grow", column.grow.is_some()), ("width_spread", column.width_spread > 0.0)] {
        if given && column.kind.fixed_layout().is_some() {
            out_of_place(key, "this type has a fixed size")?;
        }
    }
    if column.width_spread > 0.0 {
        within("width", column.width, 0..=MAX_SPREAD_BYTES)?;
    }
    let Some(growth) = column.grow else { return Ok(()) };
    if column.width_spread > 0.0 {
        out_of_place("width_spread", "give either `grow` or `width_spread`")?;
    }
    within("from", growth.from, 0..=MAX_GROWN_BYTES).at("grow")?;
    within("by", growth.by, 1..=MAX_GROWN_BYTES).at("grow")?;
    within("to", growth.to, growth.from..=MAX_GROWN_BYTES).at("grow")?;
    within("width", column.width, growth.from..=growth.to)
}

/// The `via` and `seq_scan` of a statement or a stage.
pub(super) fn access_path(table: &Table, via: Option<&str>, seq_scan: bool) -> Check {
    let Some(via) = via else { return Ok(()) };
    if seq_scan {
        out_of_place("seq_scan", "give either `via` or `seq_scan`")?;
    }
    let position = index_named(table, via).at("via")?;
    require!(table.indexes[position].method == IndexMethod::Btree, at "via", "`via` must name a B-tree");
    Ok(())
}

pub(super) fn index_named(table: &Table, name: &str) -> Result<usize, ScenarioError> {
    table.index_named(name).ok_or_else(|| {
        let names: Vec<String> = (0..table.indexes.len()).map(|position| table.index_name(position)).collect();
        ScenarioError::unknown("index", name, names.iter().map(String::as_str))
    })
}

fn predicate(predicate: &Predicate, table: &Table) -> Check {
    let known = column_named(table, &predicate.column).at("column")?.state_names();
    share("share", predicate.share)?;
    if predicate.states.is_empty() {
        return Ok(());
    }
    if predicate.share > 0.0 {
        out_of_place("share", "give either `states` or `share`")?;
    }
    require!(!known.is_empty(), at "states", "the column {:?} has no `states`, and is not `born_null`", predicate.column);
    each("states", &predicate.states, |state| match known.contains(&state.as_str()) {
        true => Ok(()),
        false => Err(ScenarioError::unknown("state", state, known.iter().copied())),
    })
}

pub(super) fn column_named<'a>(table: &'a Table, name: &str) -> Result<&'a Column, ScenarioError> {
    let names = table.columns.iter().map(|column| column.name.as_str());
    let found = table.columns.iter().find(|column| column.name == name);
    found.ok_or_else(|| ScenarioError::unknown("column", name, names))
}

/// The offset after some values that start at `offset`, with long ones as TOAST pointers if `toasted`.
fn end_of_values<'a>(offset: u64, columns: impl IntoIterator<Item = &'a Column>, toasted: bool) -> u64 {
    columns.into_iter().fold(offset, |offset, column| {
        match (column.kind.fixed_layout(), column.width.unwrap_or(0)) {
            (None, 24..) if toasted => Field::TOAST_POINTER,
            (fixed, width) => Field::of(fixed, width),
        }
        .end(offset)
    })
}

fn tuple_bytes(table: &Table, toasted: bool) -> u64 {
    let has_nulls = table.columns.iter().any(|column| column.null_frac > 0.0);
    end_of_values(heap_header_bytes(table.columns.len(), has_nulls).into(), &table.columns, toasted).next_multiple_of(8)
}

/// Refuses rows that would take one heap, or its TOAST table, past the last block number.
pub(super) fn fits(table: &Table, rows: u64, major: Major) -> Check {
    let mut options = TableOptions::default();
    for (name, value) in table.options.iter().filter(|(name, _)| !name.starts_with("toast.")) {
        options.set(name, value, major)?;
    }
    let target = options.get(TableOption::ToastTupleTarget).map_or(TOAST_TUPLE_THRESHOLD.into(), |bytes| bytes as u64);
    let whole = tuple_bytes(table, false);
    let inline =
        if whole <= target.max(TOAST_TUPLE_THRESHOLD.into()) { whole } else { tuple_bytes(table, true).max(target) };
    let heap_pages = rows.div_ceil(tuples_per_page(inline as u32, options.fillfactor()).into());
    let toast_pages = rows.saturating_mul(whole.saturating_sub(inline)) / u64::from(HEAP_USABLE_BYTES);
    require!(
        heap_pages.max(toast_pages) <= limits::PAGES,
        "these rows need more than the 32 TB that PostgreSQL allows a table; give fewer, or give the table `partitions`"
    );
    Ok(())
}

fn index(index: &Index, table: &Table) -> Check {
    index.name.iter().try_for_each(|given| name(given)).at("name")?;
    require!(!index.columns.is_empty(), at "columns", "an index needs at least one column");
    at_most("columns", index.columns.len() + index.include.len(), limits::INDEX_COLUMNS)?;
    each("columns", &index.columns, |name| column_named(table, name).map(drop))?;
    each("include", &index.include, |name| column_named(table, name).map(drop))?;
    index.predicate.iter().try_for_each(|given| predicate(given, table)).at("where")?;
    within("key_bytes", index.key_bytes, 1..=limits::INDEX_ENTRY_BYTES as u32 - 8)?;
    within("keys_per_row", index.keys_per_row, 0.0..=10_000.0)?;
    within("fillfactor", index.fillfactor, 10..=100)?;
    within("pages", index.pages, 1..=limits::PAGES)?;
    within("uneven", Some(index.uneven), 0.0..=1.0)?;
    let is_btree = index.method == IndexMethod::Btree;
    let is_whole = is_btree && index.predicate.is_none();
    for (key, misplaced, why) in [
        ("deleted_pages", index.deleted_pages > 0 && !is_btree, "only a B-tree has it"),
        ("deleted_pages", index.deleted_pages >= index.pages.unwrap_or(1), "they must be fewer than its `pages`"),
        ("uneven", index.uneven > 0.0 && !is_btree, "only a B-tree has it"),
        ("clustered", index.clustered && !is_whole, "only a B-tree without `where` can order the rows"),
        ("unique", index.unique && !is_btree, "only a B-tree can be unique"),
        ("deduplicate_items", index.deduplicate_items.is_some() && !is_btree, "only a B-tree has it"),
        ("keys_per_row", index.keys_per_row.is_some() && index.method != IndexMethod::Gin, "only GIN has it"),
        (
            "include",
            !index.include.is_empty() && !is_btree && index.method != IndexMethod::Gist,
            "only a B-tree and GiST have it",
        ),
    ] {
        if misplaced {
            out_of_place(key, why)?;
        }
    }
    if is_btree {
        let end = |offset, names: &[String]| {
            end_of_values(offset, names.iter().filter_map(|name| column_named(table, name).ok()), false)
        };
        let key_end = index.key_bytes.map_or_else(|| end(8, &index.columns), |bytes| 8 + u64::from(bytes));
        let (bytes, most) = (end(key_end, &index.include), limits::INDEX_ENTRY_BYTES);
        require!(
            bytes <= most,
            at "columns",
            "an entry takes {bytes} bytes, and a B-tree allows {most}; for an index on an expression, give `key_bytes`"
        );
    }
    Ok(())
}

fn partitions(partitions: &Partitions, rows: u64) -> Check {
    within("count", partitions.count, 0..=limits::TABLES as u32)?;
    require!(partitions.count > 0 || rows == 0, at "count", "the table's rows need at least one full partition");
    positive_time("every", Some(partitions.every))?;
    within("keep", partitions.keep, 1..=limits::TABLES as u32)
}

fn start(start: &Start, rows: u64, heaps: u64) -> Check {
    within("heap_pages", start.heap_pages, 0..=limits::PAGES * heaps)?;
    let least = rows.div_ceil(MAX_LINE_POINTERS as u64);
    require!(
        start.heap_pages.is_none_or(|pages| pages >= least),
        at "heap_pages",
        "{rows} rows cannot fit: a page holds at most {MAX_LINE_POINTERS}. Give more pages, or leave this out"
    );
    require!(start.sparse_pages <= start.heap_pages.unwrap_or(0), at "sparse_pages", "these are among `heap_pages`; give at most as many");
    require!(start.empty_pages <= start.heap_pages.unwrap_or(0), at "empty_pages", "these are among `heap_pages`; give at most as many");
    within("index_pages", start.index_pages, 1..=limits::PAGES * heaps)?;
    within("dead_tuples", start.dead_tuples, 0..=limits::ROWS)?;
    require!(start.hot_dead_tuples <= start.dead_tuples, at "hot_dead_tuples", "these are among `dead_tuples`; give at most as many");
    within("inserts_since_vacuum", start.inserts_since_vacuum, 0..=limits::ROWS)?;
    within("mods_since_analyze", start.mods_since_analyze, 0..=limits::ROWS)?;
    within("reltuples", start.reltuples, -1.0..=limits::ROWS as f64)?;
    share("packed", Some(start.packed))?;
    share("all_visible", start.all_visible)?;
    share("all_frozen", start.all_frozen)?;
    require!(
        start.all_frozen <= Some(start.all_visible.unwrap_or(1.0)),
        at "all_frozen",
        "all_frozen cannot be above all_visible: a frozen page is also visible"
    );
    if let Some(vacuum) = start.vacuum {
        let shares = [("scanned", vacuum.scanned), ("indexes", vacuum.indexes), ("vacuumed", vacuum.vacuumed)];
        shares.into_iter().try_for_each(|(key, value)| share(key, value)).at("vacuum")?;
        require!(heaps == 1, at "vacuum", "a vacuum is of one partition; write that as a table of its own");
    }
    within("xid_age", start.xid_age, 0..=limits::AGE)?;
    within("multixact_age", start.multixact_age, 0..=limits::AGE)
}
