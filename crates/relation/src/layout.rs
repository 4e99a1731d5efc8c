//! The bytes of heap and index tuples. Mirrors `heap_compute_data_size` and `heap_toast_insert_or_update`.
//!
//! Widths are taken as they are after compression. A row's id decides which of its values are NULL, how wide they are,
//! and which are out of line. Only a column that grows or is born NULL changes that later, and one that grows stays
//! in line.

use std::ops::Range;

use vacsim_btree::Shape;
use vacsim_pg::page::{
    HEAP_USABLE_BYTES, LINE_POINTER_BYTES, MAX_LINE_POINTERS, align8, fillfactor_reserve, tuples_per_page,
};
use vacsim_pg::tuple::{
    Field, TOAST_CHUNK_HEADER_BYTES, TOAST_MAX_CHUNK_SIZE, TOAST_TUPLE_THRESHOLD, heap_header_bytes,
};

use crate::values::{ValueSource, mix, unit};
use crate::{ColumnDef, Definition, IndexDef};

const MAX_TUPLE_BYTES: u32 = 8160;
/// Rows whose NULLs and widths are drawn; the others repeat them. Cubes modulo this prime take every value once.
pub(crate) const PATTERNS: u64 = 251;

/// The lengths of a table's tuples, and what it keeps out of line.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// By id, over and over. In a TOAST table, 0 for a chunk that its row does not need.
    lengths: Vec<u16>,
    /// The values behind each of those, if updates can change a row's length. NULL is `None`.
    fields: Vec<Vec<Option<Field>>>,
    toasted: Vec<Toasted>,
    chunks: Vec<u16>,
}

/// A column that may be out of line.
#[derive(Clone, Debug)]
struct Toasted {
    column: usize,
    /// The positions of its chunks among those of a row.
    chunks: Range<u64>,
    /// The share of the ids whose value is always NULL.
    null_frac: f64,
}

impl Toasted {
    /// Values lie evenly over the ids, so that even a very few of them come to their share.
    fn has_value(&self, id: u64) -> bool {
        const ROOT_OF_2_FRACTION: u64 = 0x6A09_E667_F3BC_C909;
        unit(id.wrapping_mul(ROOT_OF_2_FRACTION).wrapping_add(mix(self.column as u64))) >= self.null_frac
    }
}

fn field_of(column: &ColumnDef) -> Field {
    Field::of(column.fixed, column.width)
}

/// Bytes of some values, each padded to its alignment.
fn data_bytes(fields: impl Iterator<Item = Field>) -> u32 {
    fields.fold(0, |offset, field| field.end(offset)).min(u64::from(u32::MAX / 2)) as u32
}

fn tuple_length(fields: impl ExactSizeIterator<Item = Option<Field>> + Clone) -> u16 {
    let header_bytes = heap_header_bytes(fields.len(), fields.clone().any(|field| field.is_none()));
    align8(header_bytes + data_bytes(fields.flatten())).min(MAX_TUPLE_BYTES) as u16
}

/// One row's values, after the widest have been moved out of line.
struct Row {
    fields: Vec<Field>,
    /// Their columns and widths, in the order of moving.
    moved: Vec<(usize, u32)>,
}

impl Row {
    fn new(definition: &Definition, pattern: u64) -> Self {
        let with_width = |(at, column): (usize, &ColumnDef)| {
            let rank = ((pattern + 37 * at as u64) % PATTERNS).pow(3) % PATTERNS;
            let factor = 1.0 + column.width_spread * (2.0 * rank as f64 / (PATTERNS - 1) as f64 - 1.0);
            ColumnDef { width: (f64::from(column.width) * factor).round() as u32, ..*column }
        };
        let mut columns: Vec<ColumnDef> = definition.columns.iter().enumerate().map(with_width).collect();
        let (mut moved, mut limit_bytes) = (Vec::new(), TOAST_TUPLE_THRESHOLD.max(definition.toast_target_bytes));
        while heap_header_bytes(columns.len(), false) + data_bytes(columns.iter().map(field_of)) > limit_bytes {
            limit_bytes = definition.toast_target_bytes;
            let can_move = |column: &ColumnDef| column.fixed.is_none() && column.width > 24 && column.growth.is_none();
            let movable = columns.iter_mut().enumerate().filter(|(_, column)| can_move(column));
            let Some((position, column)) = movable.max_by_key(|(_, column)| column.width) else { break };
            moved.push((position, column.width));
            column.fixed = Some((Field::TOAST_POINTER.bytes, Field::TOAST_POINTER.alignment));
        }
        Self { fields: columns.iter().map(field_of).collect(), moved }
    }

    /// Bytes of a column that are out of line.
    fn moved_bytes(&self, column: usize) -> u32 {
        self.moved.iter().find(|(moved, _)| *moved == column).map_or(0, |(_, width)| *width)
    }
}

impl Layout {
    /// Lays a table's rows out.
    pub fn new(definition: &Definition) -> Self {
        let columns = &definition.columns;
        let widths = if columns.iter().any(|column| column.width_spread > 0.0) { PATTERNS } else { 1 };
        let rows: Vec<Row> = (0..widths).map(|pattern| Row::new(definition, pattern)).collect();
        let fields_of = |pattern: u64| -> Vec<Option<Field>> {
            let is_null =
                |at: usize| !columns[at].born_null && unit(mix(pattern << 16 | at as u64)) < columns[at].null_frac;
            let fields = rows[(pattern % widths) as usize].fields.iter().enumerate();
            fields.map(|(at, field)| (!is_null(at)).then_some(*field)).collect()
        };
        let patterns = if columns.iter().any(|column| column.null_frac > 0.0) { PATTERNS } else { widths };
        let fields: Vec<_> = (0..patterns).map(fields_of).collect();
        let mut layout = Self {
            lengths: fields.iter().map(|fields| tuple_length(fields.iter().copied())).collect(),
            fields: if columns.iter().any(ColumnDef::changes_length) { fields } else { Vec::new() },
            ..Self::default()
        };
        layout.list_chunks(columns, &rows);
        layout
    }

    /// Gives every row as many chunk ids as the longest values need.
    fn list_chunks(&mut self, columns: &[ColumnDef], rows: &[Row]) {
        for (column, _) in rows.iter().flat_map(|row| &row.moved) {
            if self.toasted.iter().all(|listed| listed.column != *column) {
                let longest = rows.iter().map(|row| row.moved_bytes(*column)).max().unwrap_or(0);
                let first = self.chunks_per_row();
                let chunks = first..first + u64::from(longest.div_ceil(TOAST_MAX_CHUNK_SIZE));
                let null_frac = if columns[*column].born_null { 0.0 } else { columns[*column].null_frac };
                self.toasted.push(Toasted { column: *column, chunks, null_frac });
            }
        }
        for (row, Toasted { column, chunks, .. }) in
            rows.iter().flat_map(|row| self.toasted.iter().map(move |toasted| (row, toasted)))
        {
            let length = |chunk: u64| match row.moved_bytes(*column).saturating_sub(chunk as u32 * TOAST_MAX_CHUNK_SIZE)
            {
                0 => 0,
                left => align8(TOAST_CHUNK_HEADER_BYTES + left.min(TOAST_MAX_CHUNK_SIZE)) as u16,
            };
            self.chunks.extend((0..chunks.end - chunks.start).map(length));
        }
    }

    /// The layout of its TOAST table, if any value is out of line.
    pub fn of_toast(&self) -> Option<Self> {
        (!self.chunks.is_empty()).then(|| Self { lengths: self.chunks.clone(), ..Self::default() })
    }

    /// Ids of the TOAST table for each row of this one. A row with shorter values than others leaves some unused.
    pub fn chunks_per_row(&self) -> u64 {
        self.toasted.last().map_or(0, |toasted| toasted.chunks.end)
    }

    /// The chunks that a row has on average, once every column that is born NULL has been set.
    pub fn mean_chunks_per_row(&self) -> f64 {
        let rows = || self.chunks.chunks(self.chunks_per_row().max(1) as usize);
        let of_column = |Toasted { chunks, null_frac, .. }: &Toasted| {
            let lengths = rows().flat_map(|row| &row[chunks.start as usize..chunks.end as usize]);
            (1.0 - null_frac) * lengths.filter(|bytes| **bytes > 0).count() as f64 / rows().len() as f64
        };
        self.toasted.iter().map(of_column).sum()
    }

    /// Whether only some rows ever have a value that is out of line.
    pub(crate) fn has_null_toast(&self) -> bool {
        self.toasted.iter().any(|toasted| toasted.null_frac > 0.0)
    }

    /// The chunk ids of a row, each with its column and whether the row has a value for it.
    pub(crate) fn chunks_of<'a>(
        &'a self,
        id: u64,
        stored: &'a [u64],
        sources: &'a [ValueSource],
    ) -> impl Iterator<Item = Chunk> + 'a {
        let first = (id - 1) * self.chunks_per_row();
        self.toasted.iter().flat_map(move |toasted| {
            let is_null = sources[toasted.column].is_null(stored) || !toasted.has_value(id);
            toasted.chunks.clone().map(move |chunk| Chunk {
                id: first + chunk + 1,
                column: toasted.column,
                exists: !is_null && self.chunks[((first + chunk) % self.chunks.len() as u64) as usize] > 0,
            })
        })
    }

    /// Whether updates can change the length of a row.
    #[inline]
    pub fn changes_lengths(&self) -> bool {
        !self.fields.is_empty()
    }

    /// Whether two rows can differ in length.
    pub fn has_uneven_lengths(&self) -> bool {
        self.changes_lengths() || self.lengths.iter().any(|bytes| *bytes != self.lengths[0])
    }

    /// The length of a row with these stored values.
    #[inline]
    pub(crate) fn tuple_bytes(&self, id: u64, stored: &[u64], sources: &[ValueSource]) -> u16 {
        let pattern =
            if self.lengths.len() == 1 { 0 } else { (id.saturating_sub(1) % self.lengths.len() as u64) as usize };
        let Some(fields) = self.fields.get(pattern) else { return self.lengths[pattern] };
        tuple_length(fields.iter().zip(sources).map(|(field, source)| {
            let field = field.filter(|_| !source.is_null(stored))?;
            Some(source.width_slot.map_or(field, |slot| Field::varlena(stored[slot] as u32)))
        }))
    }

    /// The mean length of a tuple, if it has the widths of the definition and every column has been set.
    pub fn mean_bytes(&self) -> f64 {
        let lengths = || self.lengths.iter().filter(|bytes| **bytes > 0);
        lengths().copied().map(f64::from).sum::<f64>() / lengths().count().max(1) as f64
    }

    /// Rows on a freshly filled page, if they have the widths of the definition and every column has been set.
    pub fn rows_per_page(&self, fillfactor: u32) -> f64 {
        rows_per_page(&self.lengths, fillfactor)
    }
}

/// A place in the TOAST table that belongs to a row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk {
    pub(crate) id: u64,
    pub(crate) column: usize,
    pub(crate) exists: bool,
}

/// Tuples on a freshly filled page, if their lengths repeat these.
pub(crate) fn rows_per_page(lengths: &[u16], fillfactor: u32) -> f64 {
    if let [only] = lengths[..] {
        return tuples_per_page(only.into(), fillfactor).into();
    }
    let room = HEAP_USABLE_BYTES - fillfactor_reserve(fillfactor);
    let (mut pages, mut used, rows) = (1.0, 0, 8 * MAX_LINE_POINTERS + lengths.len());
    for bytes in lengths.iter().filter(|bytes| **bytes > 0).cycle().take(rows) {
        let bytes = u32::from(*bytes) + LINE_POINTER_BYTES;
        if used > 0 && used + bytes > room {
            (pages, used) = (pages + 1.0, 0);
        }
        used += bytes;
    }
    rows as f64 / (pages - 1.0 + (f64::from(used) / f64::from(room)).min(1.0))
}

/// The shape of an index's tuples, for keys whose first column lies above `lead_shift` bits.
pub(crate) fn shape_of(index: &IndexDef, columns: &[ColumnDef], lead_shift: u32) -> Shape {
    let bytes_of = |positions: &[usize]| data_bytes(positions.iter().map(|at| field_of(&columns[*at])));
    let key = index.key_bytes.unwrap_or_else(|| bytes_of(&index.columns));
    let tuple_bytes = |data: u32| align8(8 + data).min(2704);
    let mergeable = index.include.is_empty() && index.columns.iter().all(|at| columns[*at].deduplicates);
    Shape {
        tuple_bytes: tuple_bytes(key + bytes_of(&index.include)),
        key_bytes: tuple_bytes(key),
        lead_bytes: tuple_bytes(key.min(bytes_of(&index.columns[..1]))),
        lead_shift,
        unique: index.unique,
        deduplicates: index.deduplicates && mergeable,
        fillfactor: index.fillfactor,
    }
}
