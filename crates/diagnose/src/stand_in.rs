//! A scenario's table that has the sizes and counts of a real one, with made-up columns and keys.

use vacsim::scenario::{Column, ColumnType, Index, Start, Table, Values, limits};
use vacsim_pg::page::{HEAP_USABLE_BYTES, LINE_POINTER_BYTES, MAX_LINE_POINTERS};
use vacsim_pg::tuple::heap_header_bytes;

use crate::state::TableState;

/// A tuple's header and line pointer, and the three columns of eight bytes that every table is given.
const FIXED_BYTES: f64 = (heap_header_bytes(4, false) + LINE_POINTER_BYTES + 3 * 8) as f64;
const USUAL_PAYLOAD_BYTES: f64 = 80.0;
/// Where the rows are not known, a page is taken to have this many.
const USUAL_ROWS_PER_PAGE: f64 = 50.0;
/// A wider row would be moved to TOAST.
const MAX_PAYLOAD_BYTES: f64 = 1900.0;

/// What a vacuum meets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    pub(crate) pages: Option<f64>,
    pub(crate) rows: f64,
    pub(crate) dead: f64,
    /// The shares of the pages that are all-visible and all-frozen.
    pub(crate) all_visible: Option<f64>,
    pub(crate) all_frozen: Option<f64>,
    /// Of each index.
    pub(crate) index_pages: Vec<Option<f64>>,
    pub(crate) xid_age: f64,
    /// The share of its heap that is in shared buffers, if that was measured.
    pub(crate) resident: Option<f64>,
    /// It skips only frozen pages.
    pub(crate) is_aggressive: bool,
}

impl Shape {
    pub(crate) fn of(table: &TableState<'_>) -> Self {
        Self::with_pages(table, table.pages)
    }

    pub(crate) fn with_pages(table: &TableState<'_>, pages: Option<f64>) -> Self {
        let mut index_pages: Vec<_> = table.indexes.iter().map(|index| index.pages).collect();
        if index_pages.iter().all(Option::is_none) {
            index_pages.extend(table.index_pages.filter(|pages| *pages > 0.0).map(Some));
        }
        let mut shape = Self { pages, index_pages, xid_age: table.xid_age.unwrap_or(0.0), ..Self::default() };
        (shape.rows, shape.dead) =
            (table.rows().unwrap_or(pages.unwrap_or(0.0) * USUAL_ROWS_PER_PAGE), table.dead.unwrap_or(0.0));
        let share = |marked: Option<f64>| Some((marked? / pages?.max(1.0)).min(1.0));
        let not_new = table.inserts_since_vacuum.map(|new| (1.0 - new / shape.rows.max(1.0)).max(0.0));
        (shape.all_visible, shape.all_frozen) = (
            share(table.all_visible_pages).or(not_new).or(table.rows().is_none().then_some(0.0)),
            share(table.all_frozen_pages),
        );
        Self { resident: resident_share(&table.in_buffers), ..shape }
    }
}

pub(crate) fn resident_share(in_buffers: &[bool]) -> Option<f64> {
    (!in_buffers.is_empty())
        .then(|| in_buffers.iter().filter(|is_there| **is_there).count() as f64 / in_buffers.len() as f64)
}

/// Gives a table that has only a name and options the columns, the indexes and the start of a shape.
pub(crate) fn table(mut table: Table, shape: &Shape) -> Table {
    let count = |figure: f64, limit: u64| (figure as u64).min(limit);
    let tuples = (shape.rows + shape.dead).max(1.0);
    let payload_bytes = shape.pages.map_or(USUAL_PAYLOAD_BYTES, |pages| {
        (f64::from(HEAP_USABLE_BYTES) / (tuples / pages.max(1.0)).ceil() - FIXED_BYTES - 8.0)
            .clamp(1.0, MAX_PAYLOAD_BYTES)
    });
    let number = |name: &str, values| Column::new(name, ColumnType::Int8).with_values(values);
    table.rows = count(shape.rows, limits::ROWS);
    table.columns = vec![number("id", Values::Serial), number("key", Values::Random)];
    if payload_bytes > 1.0 {
        table.columns.push(number("counter", Values::Random));
        table.columns.push(Column::new("payload", ColumnType::Text).with_width(payload_bytes as u32));
    }
    let index = |(position, pages): (usize, &Option<f64>)| {
        let mut index = if position == 0 { Index::on(["id"]).unique() } else { Index::on(["key"]) };
        (index.name, index.pages) =
            (Some(format!("{position}_idx")), pages.map(|pages| count(pages.max(1.0), limits::PAGES)));
        index
    };
    table.indexes = shape.index_pages.iter().take(limits::INDEXES).enumerate().map(index).collect();
    let mut start = Start::default();
    start.heap_pages =
        shape.pages.map(|pages| count(pages.max(tuples / MAX_LINE_POINTERS as f64).ceil(), limits::PAGES));
    (start.dead_tuples, start.xid_age) = (count(shape.dead, limits::ROWS), count(shape.xid_age, limits::AGE));
    // The map is as the last vacuum left it, and a page with a dead tuple has lost its bit since.
    let untouched = (-shape.dead / shape.pages.unwrap_or(f64::MAX).max(1.0)).exp();
    start.all_visible = shape.all_visible.map(|share| share * untouched);
    start.all_frozen = Some(shape.all_frozen.unwrap_or(0.0).min(shape.all_visible.unwrap_or(1.0)) * untouched)
        .filter(|_| shape.is_aggressive);
    table.start = Some(start);
    table
}
