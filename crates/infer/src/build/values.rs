//! How the values of a column are drawn, and how updates change them.

use std::collections::HashSet;

use vacsim::scenario::{Column, ColumnType, Growth, Index, Table, Values, limits};
use vacsim_ingest::statistics::Attribute;

use super::remarks::{Guess, Remark};
use super::widths::MAX_TUPLE_BYTES;
use crate::hypothesis::KeyValues;
use crate::math::{ratio, rounded};
use crate::observed::forms::Form;
use crate::observed::sample::{width_gap, young_and_old};
use crate::observed::waiting::ALWAYS_NULL;
use crate::observed::{Observed, keys};

/// With this many values, drawing a key anew nearly always changes it.
const CHANGING_VALUES: u64 = 100;

pub(super) fn describe(values: KeyValues, column: &mut Column) {
    let groups = match values {
        KeyValues::Rising(groups) | KeyValues::Fresh(groups) => groups,
        KeyValues::Recurring { count, common } => {
            (column.distinct, column.common) =
                (Some((count as u64).clamp(1, limits::ROWS)), if count >= 2.0 { rounded(common) } else { 0.0 });
            return;
        }
    };
    column.values = Some(if matches!(values, KeyValues::Rising(_)) { Values::Serial } else { Values::Random });
    if let Some(groups) = groups.filter(|_| column.null_frac < 1.0) {
        let whole = |count: f64| (count.round() as u32).clamp(1, limits::STATEMENT_ROWS);
        column.rows_per_value = Some(whole(groups.rows_per_value));
        column.interleave = Some(whole(groups.interleave)).filter(|open| *open > 1);
    }
}

/// In a key such as (district, order, line), the lines of an order are inserted together and share all before them.
/// `rows_at_once` stands in for their number if there is no sample.
pub(super) fn group_prefixes(observed: &Observed<'_>, rows_at_once: f64, table: &mut Table) {
    for (index, definition) in table.indexes.iter().zip(&observed.definition.indexes).filter(|(index, _)| index.unique)
    {
        let rises =
            |name: &String| table.columns.iter().any(|it| it.name == *name && it.values == Some(Values::Serial));
        let Some(last) = index.columns.iter().position(rises).filter(|at| at + 1 < index.columns.len()) else {
            continue;
        };
        let rows = keys::rows_per_prefix(observed, definition.oid, last + 1).unwrap_or(rows_at_once).round();
        if !(2.0..=100.0).contains(&rows) || observed.inserts_s() == 0.0 {
            continue;
        }
        for column in &mut table.columns {
            match index.columns.iter().position(|name| *name == column.name) {
                Some(at) if at <= last => column.rows_per_value = column.rows_per_value.or(Some(rows as u32)),
                // The lines are numbered in the order of their inserts.
                Some(_) if column.distinct > Some(1) && column.null_frac == 0.0 => {
                    (column.values, column.distinct, column.common) = (Some(Values::Serial), None, 0.0);
                }
                _ => {}
            }
        }
    }
}

/// Makes the columns that these updates set change as they were seen to.
pub(super) fn follow_updates(
    observed: &Observed<'_>,
    grow: bool,
    forms: &[Form],
    table: &mut Table,
    remarks: &mut Vec<Remark>,
) {
    for form in forms {
        let set: Vec<_> = (0..table.columns.len()).filter(|at| form.set.contains(&table.columns[*at].name)).collect();
        let is_key = |column: &Column| observed.attribute_named(&column.name).is_some_and(|it| observed.is_key(it));
        for &at in &set {
            let others: u32 = table.columns.iter().filter_map(|column| column.width).sum();
            let column = &mut table.columns[at];
            let Some(attribute) = observed.attribute_named(&column.name) else { continue };
            column.born_null |= is_filled_by(observed, form, attribute);
            let most = MAX_TUPLE_BYTES.saturating_sub(200 + others) + column.width.unwrap_or_default();
            if let Some(growth) = growth(observed, form, attribute, column, most).filter(|_| grow && !is_key(column)) {
                (column.grow, column.width_spread) = (Some(growth), 0.0);
                remarks.push(Remark::guess(
                    Guess::Growth,
                    format!(".columns[{at}]"),
                    "grow, from the widths of young and old rows",
                ));
            }
        }
        let keys: Vec<_> = set.into_iter().filter(|at| is_key(&table.columns[*at])).collect();
        if let Some(&at) = keys.first().filter(|_| !form.shifts && keys.iter().all(|at| may_stay(&table.columns[*at])))
        {
            let_change(&mut table.columns[at]);
            let text = "more even values than it has, so that each update changes it";
            remarks.push(Remark { guess: None, ..Remark::guess(Guess::Keys, format!(".columns[{at}]"), text) });
        }
    }
}

/// Gives changing values to the columns that no index reads, and that the table's life or some statements `set`.
/// That changes no forecast until an index is added, which would otherwise seem to leave every update HOT.
pub(super) fn let_set_columns_change<'a>(set: impl Iterator<Item = &'a String>, table: &mut Table) {
    let mut set: HashSet<&String> = set.collect();
    set.extend(table.life.iter().flat_map(|stage| &stage.set));
    table.indexes.iter().flat_map(Index::read_columns).for_each(|name| _ = set.remove(name));
    for column in table.columns.iter_mut().filter(|column| set.contains(&column.name) && column.states.is_empty()) {
        column.common = 0.0;
        match column.distinct {
            Some(count) => column.distinct = Some(count.max(CHANGING_VALUES)),
            // A bool has too few values to be drawn anew.
            None if column.kind == ColumnType::Bool => (column.values, column.distinct) = (None, Some(CHANGING_VALUES)),
            None => column.values = column.values.or(Some(Values::Random)),
        }
        (column.rows_per_value, column.interleave) = (None, None);
    }
}

/// An update draws a column anew, which leaves a key of few values unchanged too often.
pub(super) fn may_stay(column: &Column) -> bool {
    let is_varied = matches!(column.values, Some(Values::Serial | Values::Random));
    let has_many = is_varied || column.distinct >= Some(CHANGING_VALUES);
    !has_many || column.common > 0.1 || (column.null_frac > 0.1 && !column.born_null)
}

fn let_change(column: &mut Column) {
    (column.common, column.null_frac, column.born_null) = (0.0, 0.0, false);
    if column.values.is_none() {
        column.distinct = column.distinct.max(Some(CHANGING_VALUES));
    }
    if column.kind == ColumnType::Bool {
        column.kind = ColumnType::Int2;
    }
}

/// Whether the update gives a value to a column that is NULL until then.
fn is_filled_by(observed: &Observed<'_>, form: &Form, attribute: &Attribute) -> bool {
    let is_partly_null = observed.null_frac(attribute).is_some_and(|nulls| nulls > 0.0 && nulls < 1.0);
    is_partly_null
        && !observed.is_tested(attribute)
        && match young_and_old(observed, attribute, 1.0) {
            Some([filled, _]) if observed.inserts_s() == 0.0 => filled.young > ALWAYS_NULL,
            _ => !form.saves_row && !form.is_upsert() && form.set.len() <= 2,
        }
}

/// A value grows if it is narrower in the newest rows, or, where no rows are new, wider in those that were updated.
fn growth(observed: &Observed<'_>, form: &Form, attribute: &Attribute, column: &Column, most: u32) -> Option<Growth> {
    let (width, deviation) = (f64::from(column.width?), observed.widths(attribute)?.width_deviation?);
    let updates_per_row = ratio(form.rows, observed.totals.counts.inserts);
    let (gap, widths) = width_gap(observed, form, attribute)?;
    let (from, by, to) = if updates_per_row >= 0.5 && gap < 0.0 {
        // A row's count of updates is taken to be Poisson, whose deviation is the root of its mean.
        let by = (deviation / updates_per_row.sqrt()).min(width / updates_per_row);
        (width - by * updates_per_row, by, width + 5.0 * deviation)
    } else if updates_per_row == 0.0 && gap > 0.0 {
        (width.min(widths.old), gap, widths.young + 2.0 * deviation)
    } else {
        return None;
    };
    let to = (to as u32).min(most).min(MAX_TUPLE_BYTES);
    (f64::from(to) > width).then(|| Growth::new(from.max(0.0) as u32, (by.round() as u32).clamp(1, to), to))
}
