//! The size that a table or a B-tree would have after a rebuild, from the widths of its columns.
//!
//! A column of variable length needs its width from `pg_stats`. Without that nothing is estimated, because a wide row
//! and free space look alike.

use vacsim_ingest::statistics::{Attribute, CatalogTable, ColumnProfile, Definition, IndexDefinition, Relation};
use vacsim_pg::catalog::TOAST_SCHEMA;
use vacsim_pg::page::{HEAP_USABLE_BYTES, LINE_POINTER_BYTES, PAGE_BYTES, align8, tuples_per_page};
use vacsim_pg::tuple::{
    Field, INDEX_HEADER_BYTES, TID_BYTES, TOAST_CHUNK_HEADER_BYTES, TOAST_MAX_CHUNK_SIZE, heap_header_bytes,
    mean_data_bytes,
};

/// A page's header, and the B-tree's special space.
const BTREE_OVERHEAD_BYTES: f64 = 40.0;
/// The types whose equal values are the same bytes, so that a B-tree keeps one copy. Enums are too.
const DEDUPLICATED_TYPES: &str = "bool bpchar bytea char date inet int2 int4 int8 money name oid text time timestamp timestamptz timetz uuid varchar";
/// A page of a large object has this many bytes, and three rows of those fit on a page of the heap.
const LARGE_OBJECT_ROW_BYTES: f64 = 2048.0;

fn profile(relation: &Relation, column: &Attribute) -> Option<ColumnProfile> {
    let sampled = relation.rows.as_ref().and_then(|rows| rows.columns.get(&column.name));
    let fixed = (column.bytes > 0).then(|| ColumnProfile { width: column.bytes.into(), ..ColumnProfile::default() });
    relation.profile.get(&column.name).or(sampled).copied().or(fixed)
}

fn data_bytes<'a>(relation: &Relation, columns: impl Iterator<Item = &'a Attribute>) -> Option<u32> {
    let field = |column: &Attribute| {
        let profile = profile(relation, column)?;
        // The width in pg_stats has the value's header in it.
        let bytes = profile.width.round() as u32;
        let alignment = match column.bytes {
            _ if ["uuid", "name"].contains(&column.type_name.as_str()) => 1,
            ..0 => Field::varlena(bytes.saturating_sub(1)).alignment,
            6 => 4,
            length => length.clamp(1, 8).unsigned_abs(),
        };
        Some((Field { bytes, alignment }, profile.null_frac))
    };
    Some(mean_data_bytes(columns.map(field).collect::<Option<Vec<_>>>()?))
}

fn option<'a>(options: &'a [String], name: &str) -> Option<&'a str> {
    options.iter().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
}

fn fillfactor(options: &[String], default: u32) -> u32 {
    option(options, "fillfactor").and_then(|value| value.parse().ok()).unwrap_or(default).clamp(10, 100)
}

fn heap_pages(rows: f64, tuple_bytes: f64, fillfactor: u32) -> f64 {
    (rows / f64::from(tuples_per_page(tuple_bytes.round() as u32, fillfactor))).ceil()
}

pub(super) fn packed_heap_pages(table: &Definition, relation: &Relation, rows: f64) -> Option<f64> {
    if rows == 0.0 {
        return Some(0.0);
    }
    let all_set: f64 =
        table.columns.iter().filter_map(|column| profile(relation, column)).map(|p| 1.0 - p.null_frac).product();
    let header = |has_nulls| f64::from(heap_header_bytes(table.columns.len(), has_nulls));
    let data = f64::from(data_bytes(relation, table.columns.iter())?);
    Some(heap_pages(
        rows,
        header(false) * all_set + header(true) * (1.0 - all_set) + data,
        fillfactor(&table.options, 100),
    ))
}

/// A TOAST table's rows are chunks of one size, but for the last of each value, which is half full on average. A value
/// that is out of line has two chunks or more, unless it was compressed or its row is wide.
pub(super) fn packed_toast_pages(chunks: f64, owner_rows: f64) -> f64 {
    let data_bytes = (chunks - owner_rows.min(chunks / 2.0) / 2.0) * f64::from(TOAST_MAX_CHUNK_SIZE);
    ((data_bytes + chunks * f64::from(TOAST_CHUNK_HEADER_BYTES + LINE_POINTER_BYTES)) / f64::from(HEAP_USABLE_BYTES))
        .ceil()
}

pub(super) fn packed_catalog_pages(catalog: &CatalogTable, rows: f64) -> Option<f64> {
    if catalog.schema == TOAST_SCHEMA {
        return Some(packed_toast_pages(rows, 0.0));
    }
    let data_bytes = catalog.data_bytes.or((catalog.name == "pg_largeobject").then_some(LARGE_OBJECT_ROW_BYTES))?;
    // The wide catalogs have NULLs, and up to 40 columns.
    Some(heap_pages(rows, (heap_header_bytes(40, true) + align8(data_bytes as u32)).into(), 100))
}

/// `None` for another kind of index, and for one on an expression.
pub(super) fn packed_index_pages(
    index: &IndexDefinition,
    table: &Definition,
    relation: &Relation,
    rows: f64,
) -> Option<f64> {
    let column = |number: &i32| table.columns.iter().find(|column| column.number == *number);
    let columns: Vec<_> =
        index.columns.iter().map(column).collect::<Option<_>>().filter(|_| index.method == "btree")?;
    let entries = if index.predicate_columns.is_empty() { rows } else { index.tuples.max(0.0) };
    let entry = f64::from(INDEX_HEADER_BYTES + data_bytes(relation, columns.iter().copied())? + LINE_POINTER_BYTES);
    // Equal keys share one entry, with a list of TIDs.
    let distinct = |column: &&Attribute| {
        let distinct = profile(relation, column)?.distinct.filter(|count| *count != 0.0)?;
        Some(if distinct < 0.0 { -distinct * rows } else { distinct })
    };
    let is_on = |value: &str| ["on", "1"].contains(&value) || value.starts_with(['t', 'y']);
    let deduplicates = index.key_count == columns.len()
        && option(&index.options, "deduplicate_items").is_none_or(|value| is_on(&value.to_ascii_lowercase()))
        && columns.iter().all(|it| it.is_enum || DEDUPLICATED_TYPES.split(' ').any(|name| name == it.type_name));
    let keys = columns.iter().map(distinct).product::<Option<f64>>().filter(|_| deduplicates).unwrap_or(entries);
    let bytes = (entries * entry).min(keys * entry + entries * f64::from(TID_BYTES));
    let room = (f64::from(PAGE_BYTES) - BTREE_OVERHEAD_BYTES) * f64::from(fillfactor(&index.options, 90)) / 100.0;
    // The metapage, and a share for the pages above the leaves.
    Some((1.0 + bytes / room * (1.0 + entry / room)).ceil())
}
