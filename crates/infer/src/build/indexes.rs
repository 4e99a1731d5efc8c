//! A table's indexes.

use vacsim::scenario::{Column, Index, IndexMethod, Predicate, Table, Values, limits};
use vacsim_ingest::statistics::{IndexDefinition, Relation};
use vacsim_pg::page::HEAP_USABLE_BYTES;

use super::period::Period;
use super::remarks::{Guess, Remark};
use crate::hypothesis::{Hypothesis, Shape};
use crate::math::{ratio, rounded, share};
use crate::observed::Observed;
use crate::observed::gin::Merges;

/// The header and line pointer of an entry.
const ENTRY_OVERHEAD: f64 = 12.0;
/// How full a B-tree is after random insertions.
const USUAL_FILL: f64 = 0.7;
/// How full it is when it is built.
const BUILT_FILL: f64 = 0.9;
/// A smaller index's size says little about its keys.
const TELLING_PAGES: u64 = 10;
/// A GIN key is a part of a value, such as a word, an element or a hash.
const GIN_KEY_BYTES: u32 = 8;
/// A key with its header and line pointer, as the pending list has one for each row.
const GIN_ENTRY_BYTES: f64 = GIN_KEY_BYTES as f64 + ENTRY_OVERHEAD;
/// The room for a key that is new, with its first TID, on leaves that are half full; and for each further TID.
const GIN_NEW_KEY_BYTES: f64 = 2.0 * (GIN_ENTRY_BYTES + 8.0);
const GIN_ITEM_BYTES: f64 = 4.0;
/// In a shorter pending list, the empty part of the last page is too much of it.
const TELLING_PENDING_PAGES: f64 = 3.0;

/// Ties are broken by position, so rows in random order have a correlation of 1/n with a column of n values. Rows that
/// are sorted by it get at least this share of the way from there to 1.
const SORTED: f64 = 0.6;

pub(super) fn describe(
    observed: &Observed<'_>,
    hypothesis: &Hypothesis,
    period: Period<'_>,
    table: &mut Table,
    remarks: &mut Vec<Remark>,
) {
    // A table that keeps its size keeps its indexes through the swings of its rows.
    let is_growing =
        matches!(period, Period::Window { .. }) && !matches!(hypothesis.shape, Shape::Steady(_) | Shape::Replaced);
    let rows_share = if is_growing { share(table.rows as f64 + 1.0, observed.rows() + 1.0) } else { 1.0 };
    for (at, definition) in observed.definition.indexes.iter().take(limits::INDEXES).enumerate() {
        let mut guessed = Vec::new();
        let mut index = index(observed, rows_share, definition, &table.columns, &mut guessed);
        let factor = hypothesis.gin_keys.get(&at).unwrap_or(&1.0);
        index.keys_per_row = index.keys_per_row.map(|keys| (keys * factor).clamp(1.0, 10_000.0).round());
        index.uneven = hypothesis.uneven.get(&at).copied().unwrap_or_default();
        let deleted =
            index.pages.zip(hypothesis.deleted_index_shares.get(at)).filter(|_| index.method == IndexMethod::Btree);
        index.deleted_pages =
            deleted.map_or(0, |(pages, part)| ((pages as f64 * part).round() as u64).min(pages.saturating_sub(3)));
        index.clustered = table.indexes.iter().all(|other| !other.clustered) && orders_rows(observed, &index, table);
        table.indexes.push(index);
        remarks.extend(guessed.iter().map(|text| Remark::guess(Guess::Keys, format!(".indexes[{at}]"), text)));
    }
}

/// Whether the rows lie in the order of a key that starts with a group, such as a district, and rises within each.
/// Its oldest rows are then at as many places as there are groups.
fn orders_rows(observed: &Observed<'_>, index: &Index, table: &Table) -> bool {
    let mut columns = index.columns.iter().filter_map(|name| table.columns.iter().find(|column| column.name == *name));
    let Some(first) = columns.find(|column| column.distinct != Some(1)) else { return false };
    let correlation = observed.relation.profile.get(&first.name).and_then(|profile| profile.correlation);
    let is_sorted = first.distinct.zip(correlation).is_some_and(|(count, correlation)| {
        let by_chance = first.common.powi(2).max(1.0 / count as f64);
        first.common < 0.5 && correlation > by_chance + SORTED * (1.0 - by_chance)
    });
    let is_whole = index.method == IndexMethod::Btree && index.predicate.is_none() && index.unique;
    is_whole && is_sorted && columns.any(|column| column.values == Some(Values::Serial))
}

fn index(
    observed: &Observed<'_>,
    rows_share: f64,
    definition: &IndexDefinition,
    columns: &[Column],
    guessed: &mut Vec<String>,
) -> Index {
    let (keys, included) = definition.columns.split_at(definition.key_count.min(definition.columns.len()));
    let mut index = Index::on(names(observed, keys.iter().chain(&definition.expression_columns)));
    if index.columns.is_empty() {
        index.columns.push(columns[0].name.clone());
    }
    index.name = Some(definition.name.clone());
    index.method = match definition.method.as_str() {
        "btree" => IndexMethod::Btree,
        "gin" => IndexMethod::Gin,
        "brin" => IndexMethod::Brin,
        "hash" => IndexMethod::Hash,
        "gist" | "spgist" => IndexMethod::Gist,
        other => {
            guessed.push(format!("GiST stands for {other}"));
            IndexMethod::Gist
        }
    };
    let is_btree = index.method == IndexMethod::Btree;
    index.unique = definition.unique && is_btree;
    if is_btree || index.method == IndexMethod::Gist {
        index.include = names(observed, included);
        index.include.truncate(limits::INDEX_COLUMNS - index.columns.len());
    }
    let option = |name: &str| definition.options.iter().find_map(|option| option.strip_prefix(name)?.strip_prefix('='));
    index.fillfactor = option("fillfactor").and_then(|text| text.parse().ok()).filter(|n| (10..=100).contains(n));
    let is_off = |text: &str| {
        text == "0" || text.to_ascii_lowercase().starts_with(['f', 'n']) || text.eq_ignore_ascii_case("off")
    };
    index.deduplicate_items = option("deduplicate_items").filter(|text| is_btree && is_off(text)).map(|_| false);

    // The free space of a used index is spread evenly, and real free space is not. So a run of the window starts as
    // full as the forecast does: keys that give the growth which was seen then go on giving it.
    let size = |relation: &Relation| Some(relation.pages_at(observed.last().at_s)? * rows_share);
    let measured = observed.database.relations.get(&definition.oid).and_then(size);
    let pages = measured.map_or(definition.pages.max(0) as u64, |pages| pages.round() as u64).clamp(1, limits::PAGES);
    index.pages = Some(pages);
    let mut covered = 1.0;
    let is_set = |name: &String| observed.statements.updates().iter().any(|update| update.columns.contains(name));
    if let Some(column) = names(observed, &definition.predicate_columns).into_iter().min_by_key(|name| !is_set(name)) {
        covered = rounded(observed.indexed_share(definition));
        let mut predicate = Predicate::default();
        (predicate.column, predicate.share) = (column, covered);
        index.predicate = Some(predicate);
    }
    let bytes_per_row =
        ratio((pages - 1) as f64 * f64::from(HEAP_USABLE_BYTES), observed.rows() * rows_share * covered);
    if index.method == IndexMethod::Gin {
        let elements = observed.relation.profile.get(&index.columns[0]).and_then(|profile| profile.elements);
        let pending = observed.database.relations.get(&definition.oid).and_then(|relation| relation.pending);
        let pending = pending.filter(|list| list.pages >= TELLING_PENDING_PAGES && list.rows > 0.0);
        let listed =
            pending.map(|list| (list.pages - 0.5) * f64::from(HEAP_USABLE_BYTES) / list.rows / GIN_ENTRY_BYTES);
        let merged = Merges::of(observed, definition).map(|merges| merges.keys_per_row);
        let keys = elements.or(listed).or(merged).unwrap_or_else(|| {
            guessed.push("keys_per_row, from its size".to_owned());
            let distinct =
                columns.iter().find(|column| column.name == index.columns[0]).and_then(|column| column.distinct);
            let rows_per_key =
                distinct.map_or(f64::EPSILON, |count| (observed.rows() * covered).max(1.0) / count as f64);
            let new_share = -(-rows_per_key).exp_m1() / rows_per_key;
            bytes_per_row / (new_share * GIN_NEW_KEY_BYTES + (1.0 - new_share) * GIN_ITEM_BYTES)
        });
        (index.keys_per_row, index.key_bytes) = (Some(keys), Some(GIN_KEY_BYTES));
    } else if keys.contains(&0) || is_btree && is_overfull(&index, columns, bytes_per_row) {
        guessed.push("key_bytes, from its size".to_owned());
        index.key_bytes = Some((bytes_per_row * USUAL_FILL - ENTRY_OVERHEAD).clamp(8.0, 256.0) as u32);
    }
    index
}

/// Whether entries whose keys are all different would need more than the room that each has. Real ones are then
/// compressed or share their keys, or their widths were estimated too high.
fn is_overfull(index: &Index, columns: &[Column], bytes_per_row: f64) -> bool {
    let keys = || columns.iter().filter(|column| index.columns.contains(&column.name));
    let bytes: f64 = keys().map(|column| f64::from(column.width.unwrap_or_default()) * (1.0 - column.null_frac)).sum();
    let is_varied = |column: &Column| column.values.is_some() && column.rows_per_value.is_none();
    index.pages > Some(TELLING_PAGES)
        && bytes > 0.0
        && keys().any(is_varied)
        && bytes + ENTRY_OVERHEAD > BUILT_FILL * bytes_per_row
}

/// Each column once. An expression, a system column and the whole row have no name.
fn names<'a>(observed: &Observed<'_>, numbers: impl IntoIterator<Item = &'a i32>) -> Vec<String> {
    let mut names = Vec::new();
    for number in numbers {
        let column = observed.definition.columns.iter().find(|column| column.number == *number);
        names.extend(column.map(|column| column.name.clone()).filter(|name| !names.contains(name)));
    }
    names.truncate(limits::INDEX_COLUMNS);
    names
}
