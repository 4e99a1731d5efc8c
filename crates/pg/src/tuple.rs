//! The layout of a tuple. Mirrors `heap_form_tuple` and `heap_compute_data_size`.

use crate::page::align8;

/// An index tuple's header.
pub const INDEX_HEADER_BYTES: u32 = 8;
/// A TID, in a posting list or in vacuum's array of dead items.
pub const TID_BYTES: u32 = 6;
/// A longer tuple has values compressed or moved out of line.
pub const TOAST_TUPLE_THRESHOLD: u32 = 2032;
/// The most bytes of a value that one row of a TOAST table holds.
pub const TOAST_MAX_CHUNK_SIZE: u32 = 1996;
/// The rest of that row.
pub const TOAST_CHUNK_HEADER_BYTES: u32 = 36;

/// A heap tuple's header, with the bitmap of its columns if one of them is NULL.
pub const fn heap_header_bytes(columns: usize, has_nulls: bool) -> u32 {
    align8(23 + if has_nulls { columns.div_ceil(8) as u32 } else { 0 })
}

/// The room that a value takes in a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its length, with its header.
    pub bytes: u32,
    /// It starts at a multiple of this.
    pub alignment: u32,
}

impl Field {
    /// What is left in the row of a value that is out of line.
    pub const TOAST_POINTER: Self = Self { bytes: 18, alignment: 1 };

    /// A value of variable length, with so many bytes of data. A short one has a header of one byte, and no padding.
    pub const fn varlena(width: u32) -> Self {
        match width {
            ..127 => Self { bytes: width + 1, alignment: 1 },
            _ => Self { bytes: width.saturating_add(4), alignment: 4 },
        }
    }

    /// A value of a type with this fixed length and alignment, or else one of variable length.
    pub fn of(fixed: Option<(u32, u32)>, width: u32) -> Self {
        fixed.map_or(Self::varlena(width), |(bytes, alignment)| Self { bytes, alignment })
    }

    /// Where it ends, if the value before it ends at `offset`.
    pub const fn end(self, offset: u64) -> u64 {
        offset.next_multiple_of(self.alignment as u64) + self.bytes as u64
    }
}

/// The mean bytes of some values with their padding, up to the next tuple's start. Each has its share of NULLs.
pub fn mean_data_bytes(fields: impl IntoIterator<Item = (Field, f64)>) -> u32 {
    let end = fields.into_iter().fold(0.0, |offset: f64, (field, null_share)| {
        offset + (field.end(offset.ceil() as u64) as f64 - offset) * (1.0 - null_share)
    });
    align8((end.ceil() as u32).min(u32::MAX / 2))
}
