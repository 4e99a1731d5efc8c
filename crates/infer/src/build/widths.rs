//! The bytes of a row, where they were not measured or do not add up.

use vacsim::scenario::Column;
use vacsim_ingest::statistics::{Attribute, IndexDefinition};
use vacsim_pg::page::{HEAP_USABLE_BYTES, LINE_POINTER_BYTES, tuples_per_page};
use vacsim_pg::tuple::{Field, heap_header_bytes, mean_data_bytes};

use super::toast;
use crate::hypothesis::Hypothesis;
use crate::math::{ratio, rounded, share};
use crate::observed::{Observed, window};

/// Bytes of a row of which nothing is known.
pub(super) const ASSUMED_TUPLE_BYTES: u32 = 128;
/// The planner's own guess at a value of variable length.
const USUAL_WIDTH: u32 = 32;
/// A longer tuple would be sent to TOAST, which has a column of its own here.
pub(super) const MAX_TUPLE_BYTES: u32 = 2000;
/// A smaller table's size says little about its rows.
const TELLING_PAGES: f64 = 10.0;

pub(super) fn without_header(bytes: f64) -> u32 {
    let bytes = (bytes.round() as u32).min(MAX_TUPLE_BYTES);
    bytes.saturating_sub(if bytes > 127 { 4 } else { 1 })
}

/// The bytes that a table's size leaves for each of its live and dead rows.
pub(super) fn tuple_bytes_by_size(observed: &Observed<'_>) -> Option<u32> {
    let (pages, rows) = (f64::from(observed.relation.pages?), observed.rows() + observed.last().state.dead);
    let bytes = ratio(pages * f64::from(HEAP_USABLE_BYTES), rows) as u32;
    (pages >= TELLING_PAGES && rows >= pages)
        .then(|| (bytes.saturating_sub(LINE_POINTER_BYTES) / 8 * 8).min(MAX_TUPLE_BYTES))
}

/// Adds a share of the row's bytes, or 4 if that is more, to the widest value that is seldom NULL, and no key if it can.
pub(super) fn pad(observed: &Observed<'_>, share: f64, columns: &mut [Column]) {
    let bytes =
        if share == 0.0 { 0 } else { (share.abs() * f64::from(tuple_bytes(columns))).max(4.0).copysign(share) as i32 };
    let is_key = |column: &Column| observed.attribute_named(&column.name).is_some_and(|it| observed.is_key(it));
    let variable = columns.iter_mut().filter(|column| column.kind.fixed_layout().is_none() && column.null_frac < 0.5);
    if let Some(column) = variable.max_by_key(|column| (!is_key(column), column.width)) {
        column.width = column.width.map(|width| width.saturating_add_signed(bytes));
    }
}

/// The aligned size of a usual row, with its header.
fn tuple_bytes(columns: &[Column]) -> u32 {
    bytes_with(columns, |column| column.null_frac)
}

fn bytes_with(columns: &[Column], null_frac: fn(&Column) -> f64) -> u32 {
    let field = |column: &Column| (Field::of(column.kind.fixed_layout(), column.width.unwrap_or(0)), null_frac(column));
    heap_header_bytes(columns.len(), columns.iter().any(|column| column.null_frac > 0.0))
        + mean_data_bytes(columns.iter().map(field))
}

/// Gives the columns of unknown width the room that the table's size leaves for them, up to their declared lengths.
pub(super) fn share_out_room(
    observed: &Observed<'_>,
    hypothesis: &Hypothesis,
    fillfactor: u32,
    columns: &mut [Column],
    unknown: &[(usize, &Attribute)],
) {
    let sized = window::reading_at(observed.readings, observed.relation.sizes.last().map_or(f64::MAX, |size| size.0));
    let pages = observed.relation.pages_at(sized.at_s).or(sized.state.class.map(|class| class.pages));
    let (pages, mut rows) = (pages.unwrap_or_default(), window::rows(&sized.state));
    if hypothesis.deletes_in_order() {
        // Its pages also held the deleted rows that waited for a vacuum.
        let (counts, dead) = (&observed.totals.counts, observed.readings.iter().map(|reading| reading.state.dead));
        rows += dead.fold(0.0, f64::max) * share(counts.deletes, counts.changes());
    }
    let is_telling = pages >= TELLING_PAGES && rows >= pages;
    let limit = |attribute: &Attribute| {
        let declared = u32::try_from(attribute.modifier.saturating_sub(4)).ok();
        match (attribute.type_name.as_str(), declared) {
            ("bpchar", Some(length)) => length.min(MAX_TUPLE_BYTES),
            ("numeric", _) => 8,
            ("varchar", Some(length)) => length.min(if is_telling { MAX_TUPLE_BYTES } else { USUAL_WIDTH }),
            _ if is_telling => MAX_TUPLE_BYTES,
            _ => USUAL_WIDTH,
        }
    };
    // If a column that must have a value can take all the room, those that may be NULL are taken to be.
    let is_main = |attribute: &Attribute| {
        !attribute.nullable && limit(attribute) == MAX_TUPLE_BYTES && !observed.is_key(attribute)
    };
    let has_main = unknown.iter().any(|(_, attribute)| is_main(attribute));
    // At level 0 whatever may be NULL is; each level above allows the columns one more byte.
    let fill = |columns: &mut [Column], level: u32| {
        for (at, attribute) in unknown {
            let is_padded = attribute.type_name == "bpchar" && !attribute.nullable;
            let width = if is_padded { limit(attribute) } else { level.saturating_sub(1).min(limit(attribute)) };
            columns[*at].width = Some(width.min(key_bytes(observed, attribute)));
            columns[*at].null_frac = f64::from(
                attribute.nullable
                    && (level == 0
                        || has_main && (!observed.is_key(attribute) || key_bytes(observed, attribute) < USUAL_WIDTH)),
            );
        }
    };
    let pointer = if observed.toast.is_some() { toast::POINTER_BYTES } else { 0 };
    let highest = unknown.iter().map(|(_, attribute)| limit(attribute) + 1).max().unwrap_or_default();
    let levels: Vec<_> = (1..=highest).collect();
    let level = levels.partition_point(|level| {
        fill(columns, *level);
        let bytes = (tuple_bytes(columns) + pointer).min(HEAP_USABLE_BYTES - LINE_POINTER_BYTES);
        rows <= 0.0 || pages <= 0.0 || f64::from(tuples_per_page(bytes, fillfactor)) * pages >= rows
    });
    fill(columns, (level as f64 * (1.0 - hypothesis.slack)).round() as u32);
}

/// The most bytes that a column can have, by the size of the B-trees that hold it for every row.
fn key_bytes(observed: &Observed<'_>, attribute: &Attribute) -> u32 {
    const ENTRY_OVERHEAD_BYTES: f64 = 13.0;
    let holds = |index: &&IndexDefinition| {
        index.method == "btree"
            && index.unique
            && index.predicate_columns.is_empty()
            && index.columns.contains(&attribute.number)
    };
    let telling = observed.definition.indexes.iter().filter(holds).filter(|index| index.tuples >= 500.0);
    let bytes = telling
        .map(|index| (index.pages as f64 - 2.0) * f64::from(HEAP_USABLE_BYTES) / index.tuples - ENTRY_OVERHEAD_BYTES);
    bytes.fold(f64::MAX, f64::min).max(1.0) as u32
}

/// A measured width counts the pointers of values in TOAST, which here belong to the `toasted` columns.
pub(super) fn leave_out_pointers(observed: &Observed<'_>, toasted: &[Column], columns: &mut [Column]) {
    let pointers: f64 = toasted.iter().map(|column| 1.0 - column.null_frac).sum();
    let profile = |column: &Column| observed.widths(observed.attribute_named(&column.name)?);
    let likelihood = |column: &Column| (profile(column).and_then(|it| it.toasted_share), column.width);
    let is_free = |column: &Column| {
        observed.attribute_named(&column.name).is_some_and(|it| it.bytes < 0 && !observed.is_primary(it))
    };
    let measured = columns.iter_mut().filter(|column| profile(column).is_some() && is_free(column));
    if let Some(column) = measured.reduce(|a, b| if likelihood(b) > likelihood(a) { b } else { a }) {
        let bytes = ratio(pointers * f64::from(toast::POINTER_BYTES), 1.0 - column.null_frac).round() as u32;
        column.width = column.width.map(|width| width.saturating_sub(bytes));
    }
}

/// Narrows the variable columns of a row that would be too long to stay in the heap if it had no NULL. Fewer of the
/// values are then NULL, so that the mean row keeps its bytes.
pub(super) fn keep_in_line(columns: &mut [Column]) {
    let full_bytes = |columns: &[Column]| bytes_with(columns, |_| 0.0);
    while full_bytes(columns) > MAX_TUPLE_BYTES && columns.iter().any(|column| column.width > Some(0)) {
        for column in columns.iter_mut().filter(|column| column.width > Some(0)) {
            column.width = column.width.map(|width| width * 19 / 20);
            column.null_frac = rounded(1.0 - share(1.0 - column.null_frac, 0.95));
        }
    }
    // The widest rows must stay in line too.
    let room = f64::from(MAX_TUPLE_BYTES.saturating_sub(full_bytes(columns)));
    let beyond: f64 =
        columns.iter().map(|column| column.width_spread * f64::from(column.width.unwrap_or_default())).sum();
    if beyond > room {
        columns
            .iter_mut()
            .for_each(|column| column.width_spread = (column.width_spread * room / beyond * 100.0).floor() / 100.0);
    }
}
