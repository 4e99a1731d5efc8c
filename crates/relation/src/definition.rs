//! What CREATE TABLE and CREATE INDEX say, how the columns' values are drawn, and what becomes of the rows.

use vacsim_pg::SimTime;

/// A table.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Its columns, in order.
    pub columns: Vec<ColumnDef>,
    /// Its indexes, in the order of their creation.
    pub indexes: Vec<IndexDef>,
    /// The different operator classes that their keys use.
    pub operator_classes: usize,
    /// The heap's fillfactor.
    pub fillfactor: u32,
    /// `toast_tuple_target`.
    pub toast_target_bytes: u32,
    /// What happens to every row after its insert.
    pub life: LifeDef,
    /// Whether it is UNLOGGED.
    pub unlogged: bool,
}

/// The updates and deletes that every row meets once.
#[derive(Clone, Debug, Default)]
pub struct LifeDef {
    /// From young to old.
    pub stages: Vec<StageDef>,
    /// Rows that were inserted a second before the clock started, which gives the first rows their ages.
    pub past_inserts_per_s: f64,
}

/// One stage of a life.
#[derive(Clone, Debug)]
pub struct StageDef {
    /// The columns that it updates; none if it deletes.
    pub set: Option<Vec<usize>>,
    /// When a row is due.
    pub due: Due,
    /// For how long rows have become due, at the start, without a batch to take them.
    pub since_last_batch: SimTime,
    /// Share of all rows that meet it.
    pub share: f64,
    /// It deletes any live rows, as many as are due.
    pub random: bool,
    /// How it finds its rows.
    pub access: Access,
}

/// When a row is due for a stage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    /// At this age.
    After(SimTime),
    /// Once so many newer real rows have been inserted.
    Keep(f64),
}

/// How a statement finds its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// Through the first B-tree that starts with the first column and is not partial, if there is one.
    #[default]
    ById,
    /// Through the B-tree at this position.
    Index(usize),
    /// By reading the whole heap.
    SeqScan,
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
    /// It is NULL until an update sets it. `null_frac` then describes only the rows that are loaded.
    pub born_null: bool,
    /// How updates lengthen it. `width` then describes only the rows that are loaded.
    pub growth: Option<Growth>,
    /// Widths differ evenly within this share of `width` to either side.
    pub width_spread: f64,
    /// How neighbouring rows share values.
    pub runs: Option<Runs>,
}

/// How updates lengthen a value.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    /// In a new row.
    pub from_bytes: u32,
    /// With each update.
    pub by_bytes: u32,
    /// At the most.
    pub to_bytes: u32,
}

/// Rows that are inserted close together and share a value.
#[derive(Clone, Copy, Debug)]
pub struct Runs {
    /// Rows that share one.
    pub rows: u64,
    /// Values that take new rows at the same time.
    pub open: u64,
}

impl ColumnDef {
    /// A column of a fixed size and alignment that nothing updates, and that is never NULL.
    pub const fn fixed(bytes: u32, alignment: u32, draw: Draw) -> Self {
        Self {
            fixed: Some((bytes, alignment)),
            width: 0,
            deduplicates: true,
            draw,
            null_frac: 0.0,
            mutation: Mutation::None,
            born_null: false,
            growth: None,
            width_spread: 0.0,
            runs: None,
        }
    }

    /// Whether an update can change the length of its row.
    pub fn changes_length(&self) -> bool {
        self.born_null || self.growth.is_some()
    }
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
    /// A new row has the first of `count` states, and each update gives it the next.
    States {
        /// How many there are.
        count: u64,
        /// The average state, counted from 0, of the rows that are loaded.
        loaded: f64,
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
    /// Makes it a partial index.
    pub predicate: Option<Predicate>,
    /// Bytes of a key that is an expression.
    pub key_bytes: Option<u32>,
    /// Entries that one row gives.
    pub keys_per_row: f64,
    /// The leaves' fillfactor.
    pub fillfactor: u32,
    /// `deduplicate_items`.
    pub deduplicates: bool,
    /// Whether some statement reads it from its low end, as the reader of a queue does.
    pub is_queue: bool,
}

/// The WHERE clause of a partial index.
#[derive(Clone, Copy, Debug)]
pub struct Predicate {
    /// The position of the column that it tests.
    pub column: usize,
    /// The values that pass.
    pub condition: Condition,
}

/// The values that meet a predicate.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    /// The highest ones, which make up this share of the draws.
    Highest(f64),
    /// Some states. A column that is born NULL is in state 0 while it is NULL, and else in state 1.
    States {
        /// A bit for each that passes.
        passing: u64,
        /// How many the column has.
        count: u32,
    },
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
    pub fn uses(&self, column: usize) -> bool {
        self.columns.contains(&column)
            || self.include.contains(&column)
            || self.predicate.is_some_and(|predicate| predicate.column == column)
    }

    /// Share of the tuples that it holds, if a row leaves one in each state.
    pub fn share(&self) -> f64 {
        match self.predicate.map(|predicate| predicate.condition) {
            None => 1.0,
            Some(Condition::Highest(share)) => share,
            Some(Condition::States { passing, count }) => f64::from(passing.count_ones()) / f64::from(count),
        }
    }

    /// Whether it holds the rows in some states.
    pub(crate) fn follows_states(&self) -> bool {
        self.predicate.is_some_and(|predicate| matches!(predicate.condition, Condition::States { .. }))
    }
}

impl Definition {
    /// A TOAST table. Its chunks have sizes of their own, and a key that is new whenever their value is.
    pub(crate) fn of_toast(index_name: String, unlogged: bool) -> Self {
        let chunk_id = ColumnDef { mutation: Mutation::Redrawn, ..ColumnDef::fixed(8, 4, Draw::Serial) };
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
            is_queue: false,
        };
        Self {
            columns: vec![chunk_id],
            indexes: vec![index],
            operator_classes: 2,
            fillfactor: 100,
            toast_target_bytes: u32::MAX,
            life: LifeDef::default(),
            unlogged,
        }
    }
}
