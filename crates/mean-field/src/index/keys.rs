//! Where a B-tree's entries go, and how much room they take.

use vacsim_btree::Shape;
use vacsim_btree::sizes::{POSTING_BYTES, SINGLE_VALUE_SHARE, TID_BYTES, USABLE_BYTES};
use vacsim_pg::page::LINE_POINTER_BYTES;
use vacsim_relation::{Definition, Draw, Index};

use crate::Choice;
use crate::chance::{at_least_one, ratio};
use crate::rows::Pick;
use crate::step::Step;

/// What a posting list of n TIDs takes beyond a plain tuple and n - 1 TIDs: the first TID, and padding on average.
const LIST_BYTES: f64 = 9.0;
/// Entries that share their leading keys are appended to a run of their own once that has so many leaves.
const RUN_LEAVES: f64 = 4.0;
/// `_bt_afternewitemoff` takes no longer tuple for the next of a rising run.
const MAX_RUN_TUPLE_BYTES: u32 = 24;

/// Where new entries go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    /// To the end of the index or of a long run in it: by this column, or else by their TIDs.
    Rising(Option<usize>),
    /// Anywhere.
    Random,
}

impl Order {
    pub(crate) fn of(index: &Index, definition: &Definition, rows: f64, replaces_rows: bool) -> Self {
        let (given, mut runs) = (index.definition(), 1.0);
        let are_long = |runs: f64, entry_bytes: u32| {
            runs == 1.0 || rows * given.share() / runs * f64::from(entry_bytes) >= RUN_LEAVES * f64::from(USABLE_BYTES)
        };
        for column in &given.columns {
            match definition.columns[*column].draw {
                Draw::Serial if are_long(runs, index.shape().tuple_bytes) => return Self::Rising(Some(*column)),
                Draw::Serial => return Self::Random,
                Draw::Among { count, .. } | Draw::States { count, .. } => runs *= count as f64,
            }
        }
        let entry_bytes = if index.shape().deduplicates { TID_BYTES } else { index.shape().tuple_bytes };
        // New rows take the places of those that die, so their TIDs rise only if those die in order.
        let dies_anywhere =
            replaces_rows || definition.life.stages.iter().any(|stage| stage.random && stage.set.is_none());
        if are_long(runs, entry_bytes) && !dies_anywhere { Self::Rising(None) } else { Self::Random }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Keys {
    pub(super) shape: Shape,
    pub(super) order: Order,
    /// Infinite if each row has a new one.
    distinct: f64,
    /// Neighbouring rows that share one.
    run_rows: f64,
    /// The values of the columns before the one that rises.
    runs: f64,
    /// How full the leaves are that appending leaves behind.
    pub(super) appended_fill: f64,
}

impl Keys {
    pub(super) fn new(index: &Index, definition: &Definition, order: Order) -> Self {
        let (shape, columns) = (index.shape(), &index.definition().columns);
        let run_rows = columns.iter().map(|at| definition.columns[*at].runs.map_or(1.0, |runs| runs.rows as f64));
        let appended_fill = match order {
            Order::Rising(None) => SINGLE_VALUE_SHARE,
            Order::Rising(Some(column)) if column != columns[0] && shape.tuple_bytes > MAX_RUN_TUPLE_BYTES => 0.5,
            _ => f64::from(shape.fillfactor) / 100.0,
        };
        let leading = columns.iter().map_while(|at| match definition.columns[*at].draw {
            Draw::Among { count, .. } | Draw::States { count, .. } => Some(count as f64),
            Draw::Serial => None,
        });
        Self {
            runs: leading.product(),
            shape,
            order,
            distinct: index.distinct_keys(),
            run_rows: run_rows.fold(f64::INFINITY, f64::min),
            appended_fill,
        }
    }

    /// How full the leaves become that take new entries, of which a share points into old heap pages. Equal keys are in
    /// the order of their TIDs, so those go between the others, and leave them as full as random keys do.
    pub(super) fn fill_of_new_entries(&self, reusing_share: f64) -> f64 {
        let between = if self.order == Order::Rising(None) { reusing_share } else { 0.0 };
        ((1.0 - between) / self.appended_fill + between / std::f64::consts::LN_2).recip()
    }

    /// The share of the entries that have a neighbour on their leaf which points into the same heap page, if the rows
    /// lie in order. A leading column parts the rows of a page among its runs.
    pub(super) fn neighbouring_share(&self, rows_per_page: f64) -> f64 {
        if self.runs > 1.0 { at_least_one(rows_per_page / self.runs) } else { 1.0 }
    }

    /// The share of a pick's rows whose leaf is still the last of its run.
    pub(super) fn share_on_last_leaf(&self, pick: &Pick, step: &Step<'_>) -> f64 {
        let entry_bytes =
            if self.has_few_duplicates() || !self.shape.deduplicates { self.plain_bytes() } else { TID_BYTES.into() };
        let rows = self.runs * self.appended_fill * self.leaf_bytes() / entry_bytes / step.design.tuples_per_row;
        match step.design.statements[pick.effect].choice {
            _ if pick.is_sweep => (1.0 + ((step.activity.born.high - pick.ids.high) / rows / 2.0).powi(2)).recip(),
            Choice::Newest(window) if window > rows => rows / window / 2.0,
            Choice::Newest(window) => 1.0 - window / rows / 2.0,
            _ => 0.0,
        }
    }

    /// Whether a second entry with some key is a sign of a dead version.
    pub(super) fn has_few_duplicates(&self) -> bool {
        self.order != Order::Rising(None)
    }

    /// The entries of one leaf that point into a heap page of so many rows, if those lie in order.
    pub(super) fn entries_per_heap_page(&self, rows: f64) -> f64 {
        if self.has_few_duplicates() { rows } else { rows / self.distinct }
    }

    pub(super) fn plain_bytes(&self) -> f64 {
        f64::from(self.shape.tuple_bytes + LINE_POINTER_BYTES)
    }

    /// The room on a leaf beside its high key.
    pub(super) fn leaf_bytes(&self) -> f64 {
        f64::from(USABLE_BYTES - self.shape.key_bytes - LINE_POINTER_BYTES)
    }

    /// The room for the entries of so many rows, and for so many more `versions` of them with the same keys.
    pub(super) fn bytes(&self, rows: f64, versions: f64) -> f64 {
        let entries = rows + versions;
        let draws = rows / self.run_rows;
        let keys =
            if draws < 1e-6 * self.distinct { draws } else { self.distinct * at_least_one(draws / self.distinct) };
        if !self.shape.deduplicates || entries <= keys {
            return entries * self.plain_bytes();
        }
        let tid_bytes = f64::from(TID_BYTES) * (1.0 + self.plain_bytes() / f64::from(POSTING_BYTES));
        let lists = keys * at_least_one(ratio(entries - keys, keys));
        keys * self.plain_bytes() + lists * LIST_BYTES + (entries - keys) * tid_bytes
    }
}
