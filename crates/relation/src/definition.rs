//! What CREATE TABLE and CREATE INDEX say, and how the columns' values are drawn.

/// A table.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Its columns, in order.
    pub columns: Vec<ColumnDef>,
    /// Its indexes, in the order of their creation.
    pub indexes: Vec<IndexDef>,
    /// The heap's fillfactor.
    pub fillfactor: u32,
    /// `toast_tuple_target`.
    pub toast_target_bytes: u32,
}

/// A column.
#[derive(Clone, Copy, Debug)]
pub struct ColumnDef {
    /// Size and alignment; `None` for a type of variable length.
    pub fixed: Option<(u32, u32)>,
    /// Bytes of a value of variable length, without its header.
    pub width: u32,
    /// Whether a B-tree may merge equal values.
    pub deduplicates: bool,
    /// How values are drawn.
    pub draw: Draw,
    /// Share of the draws that give NULL.
    pub null_frac: f64,
    /// What updates do to it.
    pub mutation: Mutation,
}

/// How a column's values are drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draw {
    /// Each is the highest yet.
    Serial,
    /// From `count` values: the first with the probability `common` if that is above 0, the others evenly.
    Among {
        /// How many there are.
        count: u64,
        /// The first value's share.
        common: f64,
    },
}

/// What updates do to a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mutation {
    /// Nothing.
    None,
    /// They draw it anew.
    Redrawn,
    /// They add to it.
    Shifted,
}

/// An index.
#[derive(Clone, Debug)]
pub struct IndexDef {
    /// Its name.
    pub name: String,
    /// Its access method.
    pub method: Method,
    /// The positions of its key columns.
    pub columns: Vec<usize>,
    /// Those of its `INCLUDE` columns.
    pub include: Vec<usize>,
    /// Whether it is unique.
    pub unique: bool,
    /// The column that a partial index tests, and the share of its draws that pass.
    pub predicate: Option<(usize, f64)>,
    /// Bytes of a key that is an expression.
    pub key_bytes: Option<u32>,
    /// Entries that one row gives.
    pub keys_per_row: f64,
    /// The leaves' fillfactor.
    pub fillfactor: u32,
    /// `deduplicate_items`.
    pub deduplicates: bool,
}

/// An index's access method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// B-tree.
    Btree,
    /// GIN.
    Gin,
    /// GiST or SP-GiST.
    Gist,
    /// BRIN.
    Brin,
    /// Hash.
    Hash,
}

impl IndexDef {
    /// Whether it reads a column, in any way.
    pub(crate) fn uses(&self, column: usize) -> bool {
        self.columns.contains(&column)
            || self.include.contains(&column)
            || self.predicate.is_some_and(|(tested, _)| tested == column)
    }

    /// Share of the rows that it holds.
    pub(crate) fn share(&self) -> f64 {
        self.predicate.map_or(1.0, |(_, share)| share)
    }
}

impl Definition {
    /// A TOAST table. Its chunks have sizes of their own, and a key that is new whenever their value is.
    pub(crate) fn of_toast(index_name: String) -> Self {
        let chunk_id = ColumnDef {
            fixed: Some((8, 4)),
            width: 0,
            deduplicates: true,
            draw: Draw::Serial,
            null_frac: 0.0,
            mutation: Mutation::Redrawn,
        };
        let index = IndexDef {
            name: index_name,
            method: Method::Btree,
            columns: vec![0],
            include: Vec::new(),
            unique: true,
            predicate: None,
            key_bytes: None,
            keys_per_row: 1.0,
            fillfactor: 90,
            deduplicates: true,
        };
        Self { columns: vec![chunk_id], indexes: vec![index], fillfactor: 100, toast_target_bytes: u32::MAX }
    }
}
