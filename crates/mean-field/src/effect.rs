//! What one statement does to one row of a relation, worked out once from the table's definition.

use vacsim_pg::Rules;
use vacsim_relation::{Access, ColumnDef, Condition, Definition, Draw, IndexDef, Layout, Method};

use crate::index::Order;
use crate::{Action, Statement};

#[derive(Clone, Debug)]
pub(crate) struct Effect {
    /// Never an upsert. On a TOAST table an update is a replacement.
    pub(crate) action: Action,
    /// The share of a row's tuples that it reaches. In a TOAST table, only the chunks of the columns that it sets.
    pub(crate) reach: f64,
    pub(crate) commits: f64,
    /// The chance that it changes no indexed value.
    pub(crate) may_be_hot: f64,
    pub(crate) growth: Option<Growth>,
    /// Neighbouring tuples that it takes at once.
    pub(crate) clump: f64,
    /// The ends of pages that fall among those on average, if they were written together too.
    pub(crate) page_breaks: Option<f64>,
    /// The position of the index through which it finds its rows.
    pub(crate) via: Option<usize>,
    pub(crate) is_seq_scan: bool,
    /// For each index.
    pub(crate) entries: Vec<EntryEffect>,
}

/// How an update lengthens a tuple.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Growth {
    pub(crate) by_bytes: f64,
    pub(crate) to_bytes: f64,
    /// The updates that take a new row there.
    pub(crate) updates: f64,
}

/// What a statement does to a row's entry in one index.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EntryEffect {
    /// The chance that the entry ends, and none takes its place on the same leaf.
    pub(crate) ends: f64,
    /// The row then gets an entry at the end of the index.
    pub(crate) is_renewed: bool,
    /// The chance that a row without an entry gets one.
    pub(crate) begins: f64,
    /// The chance that a row which it inserts gets one.
    pub(crate) of_new_rows: f64,
    /// The entry of a new version has the key of the old one.
    pub(crate) keeps_key: bool,
    /// The index is told so, rightly or not, which calls for bottom-up deletion.
    pub(crate) is_hinted: bool,
}

/// The table whose statements these are.
pub(crate) struct Subject<'a> {
    pub(crate) definition: &'a Definition,
    pub(crate) rules: &'a Rules,
    pub(crate) orders: &'a [Order],
    /// The index through which rows are found by their id.
    pub(crate) lookup: Option<usize>,
}

impl Effect {
    /// On the table itself. `earlier` are the SET lists that every row has met before it, if that is known.
    pub(crate) fn on_table(statement: &Statement, earlier: Option<&[&[usize]]>, subject: &Subject<'_>) -> Self {
        let (definition, set) = (subject.definition, &statement.set[..]);
        let blocks_hot = |column: &usize| {
            let is_summary = |index: &IndexDef| index.method == Method::Brin && subject.rules.brin_allows_hot;
            definition.indexes.iter().any(|index| index.uses(*column) && !is_summary(index))
        };
        let stays_same = |column: &usize| if statement.shifts { 0.0 } else { repeats(&definition.columns[*column]) };
        let entries = definition.indexes.iter().zip(subject.orders);
        Self {
            action: if matches!(statement.action, Action::Upsert { .. }) { Action::Update } else { statement.action },
            reach: 1.0,
            commits: 1.0 - statement.rollback,
            may_be_hot: set.iter().filter(|column| blocks_hot(column)).map(stays_same).product(),
            growth: Growth::of(definition, set, earlier),
            clump: statement.batch_rows,
            page_breaks: None,
            via: match statement.access {
                Access::ById => subject.lookup,
                Access::Index(position) => Some(position),
                Access::SeqScan => None,
            },
            is_seq_scan: statement.access == Access::SeqScan,
            entries: entries
                .map(|(index, order)| EntryEffect::of(statement, earlier, index, *order, subject.rules))
                .collect(),
        }
    }

    /// On the TOAST table of a table whose rows have so many `chunks` there.
    pub(crate) fn on_toast(statement: &Statement, definition: &Definition, chunks: f64, chunks_per_page: f64) -> Self {
        let (action, reached) = match statement.action {
            Action::Update | Action::Upsert { .. } => (Action::Replace, chunks_of(definition, &statement.set)),
            Action::Read | Action::Lock => (Action::Read, 0.0),
            action => (action, chunks),
        };
        let ends = f64::from(action == Action::Replace);
        Self {
            action,
            reach: reached / chunks,
            commits: 1.0 - statement.rollback,
            may_be_hot: 0.0,
            growth: None,
            clump: statement.batch_rows * reached.max(1.0),
            page_breaks: Some(page_breaks(statement.batch_rows * reached.max(1.0), chunks_per_page)),
            via: Some(0),
            is_seq_scan: false,
            entries: vec![EntryEffect {
                ends,
                is_renewed: action == Action::Replace,
                of_new_rows: 1.0,
                ..EntryEffect::default()
            }],
        }
    }
}

/// The ends of pages within a value of so many `chunks`. Values whose length divides a page's never lie across one.
fn page_breaks(chunks: f64, per_page: f64) -> f64 {
    let (mut divisor, mut rest) = (chunks.round().max(1.0), per_page.round());
    while rest > 0.0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (chunks - divisor).max(0.0) / per_page
}

/// The chance that a column's next value equals its last.
fn repeats(column: &ColumnDef) -> f64 {
    match column.draw {
        _ if column.growth.is_some() || column.born_null => 0.0,
        Draw::Among { count, common } if common > 0.0 && count > 1 => {
            common * common + (1.0 - common).powi(2) / (count - 1) as f64
        }
        Draw::Among { count, .. } => 1.0 / count as f64,
        Draw::Serial | Draw::States { .. } => 0.0,
    }
}

/// The chunks that some columns of a row have in the TOAST table.
fn chunks_of(definition: &Definition, columns: &[usize]) -> f64 {
    let mut only_those = definition.clone();
    for (_, column) in only_those.columns.iter_mut().enumerate().filter(|(at, _)| !columns.contains(at)) {
        (column.null_frac, column.born_null) = (1.0, false);
    }
    Layout::new(&only_those).mean_chunks_per_row()
}

/// The mean length of a row, given how often each column has been set. A column without a count is as in the rows that
/// the table starts with.
pub(crate) fn row_bytes(definition: &Definition, times_set: impl Fn(usize) -> Option<u32>) -> f64 {
    let mut definition = definition.clone();
    for (at, column) in definition.columns.iter_mut().enumerate() {
        let was_null = std::mem::take(&mut column.born_null);
        let Some(times) = times_set(at) else { continue };
        if was_null {
            column.null_frac = f64::from(times == 0);
        }
        if let Some(growth) = column.growth {
            let added_bytes = growth.by_bytes.saturating_mul(times.saturating_sub(was_null.into()));
            column.width = growth.from_bytes.saturating_add(added_bytes).min(growth.to_bytes);
        }
    }
    Layout::new(&definition).mean_bytes()
}

/// How many of some SET lists name a column.
pub(crate) fn times_in(sets: &[&[usize]], column: usize) -> u32 {
    sets.iter().filter(|set| set.contains(&column)).count() as u32
}

impl Growth {
    fn of(definition: &Definition, set: &[usize], earlier: Option<&[&[usize]]>) -> Option<Self> {
        let columns = || set.iter().map(|at| &definition.columns[*at]).filter(|column| column.changes_length());
        columns().next()?;
        let after = |times: u32| {
            let of_others = |column| earlier.map(|sets| times_in(sets, column));
            row_bytes(definition, |at| {
                if set.contains(&at) { Some(of_others(at).unwrap_or(0).saturating_add(times)) } else { of_others(at) }
            })
        };
        let steps = |growth: vacsim_relation::Growth| {
            growth.to_bytes.saturating_sub(growth.from_bytes).div_ceil(growth.by_bytes.max(1))
        };
        let to_the_end = columns().map(|column| column.growth.map_or(0, steps) + u32::from(column.born_null)).max()?;
        let updates = if earlier.is_some() { 1 } else { to_the_end.max(1) };
        let (from_bytes, to_bytes, updates) = (after(0), after(updates), f64::from(updates));
        (to_bytes > from_bytes).then_some(Self { by_bytes: (to_bytes - from_bytes) / updates, to_bytes, updates })
    }
}

/// Whether an index holds the rows that have met some SET lists, if its predicate is on their state.
pub(crate) fn holds_after(index: &IndexDef, sets: &[&[usize]]) -> Option<bool> {
    let predicate = index.predicate?;
    let Condition::States { passing, count } = predicate.condition else { return None };
    Some(passing >> times_in(sets, predicate.column).min(count - 1) & 1 == 1)
}

impl EntryEffect {
    fn of(statement: &Statement, earlier: Option<&[&[usize]]>, index: &IndexDef, order: Order, rules: &Rules) -> Self {
        let set = &statement.set[..];
        let is_update = matches!(statement.action, Action::Update | Action::Upsert { .. });
        let keeps_key = !index.columns.iter().any(|column| set.contains(column));
        let plain = Self {
            of_new_rows: holds_after(index, &[]).map_or(index.share(), f64::from),
            keeps_key,
            is_hinted: is_update && (keeps_key || rules.always_hints_unchanged),
            ..Self::default()
        };
        // A statement outside a life is taken to move a row on from its first state.
        let before = earlier.unwrap_or_default();
        match holds_after(index, before).zip(holds_after(index, &[before, &[set]].concat())) {
            Some((true, false)) => Self { ends: 1.0, ..plain },
            Some((false, true)) => Self { begins: 1.0, ..plain },
            _ => {
                let is_renewed =
                    matches!(order, Order::Rising(Some(column)) if set.contains(&column) && !statement.shifts);
                Self { ends: f64::from(is_renewed), is_renewed, ..plain }
            }
        }
    }
}
