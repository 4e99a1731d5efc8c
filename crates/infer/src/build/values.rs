//! How the values of a column are drawn, and how updates change them.

use std::collections::HashSet;

use vacsim::scenario::{Column, ColumnType, Growth, Index, Table, Values, limits};
use vacsim_ingest::statistics::{Attribute, IndexDefinition};
use vacsim_pg::page::HEAP_USABLE_BYTES;

use super::remarks::{Guess, Remark};
use super::widths::MAX_TUPLE_BYTES;
use crate::choices::turnover::Turnover;
use crate::choices::updates::Form;
use crate::choices::{Choices, KeyValues};
use crate::math::{ratio, rounded};
use crate::observed::Observed;
use crate::observed::ages::young_and_old;
use crate::observed::keys::{self, Groups};

/// With this many values, drawing a key anew nearly always changes it.
const CHANGING_VALUES: u64 = 100;
/// A value of this many bytes or more that leads a unique key names a thing, such as a session, and not a category.
const IDENTIFIER_BYTES: u32 = 16;

/// Describes the values of a column. Says whether that took a guess.
pub(super) fn describe(observed: &Observed<'_>, choices: &Choices, attribute: &Attribute, column: &mut Column) -> bool {
    let shape = keys::shape(observed, attribute);
    let profile = observed.relation.profile.get(&attribute.name).filter(|profile| profile.distinct.is_some());
    let distinct = observed.distinct(attribute);
    let is_varied = distinct.is_none_or(|count| count > observed.rows() / 2.0);
    let is_inserted = observed.inserts_s() > 0.0 && choices.turnover != Turnover::Replaced;
    // An update gives a row a new xmin, and moves it in the heap, whatever its key is.
    let is_shuffled = observed.totals.counts.updates > 0.0 && !is_time(attribute);
    let rises = match shape.rises {
        Some(true) if is_inserted || is_time(attribute) => true,
        Some(false) if is_inserted && !is_shuffled && !attribute.rises => false,
        _ if profile.is_some_and(|it| it.distinct < Some(0.0) && it.correlation > Some(0.9)) => true,
        _ if attribute.rises || is_serial_key(observed, attribute) => true,
        _ if is_time(attribute) => {
            profile.is_none() || (observed.totals.counts.writes() > 0.0 && distinct > Some(100.0))
        }
        _ => is_inserted && shape.rises.is_none() && extends_key(observed, attribute),
    };
    let groups = shape.groups.or_else(|| guessed_groups(observed, choices, attribute, column, rises));
    if rises {
        column.values = Some(Values::Serial);
    } else if profile.is_none() && groups.is_none() {
        guess_values(observed, attribute, column);
    } else if is_varied || groups.is_some() {
        column.values = Some(Values::Random);
    } else {
        let count = distinct.unwrap_or(1.0);
        let common = ratio(profile.and_then(|it| it.common).unwrap_or_default(), 1.0 - column.null_frac).min(1.0);
        column.distinct = Some((count.round() as u64).clamp(1, limits::ROWS));
        if count >= 2.0 && common > (1.5 / count).max(0.01) {
            column.common = rounded(common);
        }
    }
    if let Some(groups) = groups.filter(|_| column.values.is_some() && column.null_frac < 1.0) {
        let whole = |count: f64| (count.round() as u32).clamp(1, limits::STATEMENT_ROWS);
        column.rows_per_value = Some(whole(groups.rows_per_value));
        column.interleave = Some(whole(groups.interleave)).filter(|open| *open > 1);
    }
    profile.is_none() && shape.rises.is_none() && !attribute.rises && !is_serial_key(observed, attribute)
}

/// Draws the values of the key columns as the growth of the indexes has shown. As many rows share a value as before.
pub(super) fn rekey(observed: &Observed<'_>, choices: &Choices, table: &mut Table, remarks: &mut Vec<Remark>) {
    for (at, column) in table.columns.iter_mut().enumerate() {
        let Some(chosen) = choices.keys.get(&column.name) else { continue };
        let sharing =
            column.distinct.map(|count| (observed.rows() / count as f64).min(limits::STATEMENT_ROWS.into()) as u32);
        column.rows_per_value = column.rows_per_value.or(sharing).filter(|rows| *rows > 1);
        (column.values, column.distinct, column.common) = (None, None, 0.0);
        match chosen {
            KeyValues::Rising => column.values = Some(Values::Serial),
            KeyValues::Scattered => column.values = Some(Values::Random),
            KeyValues::Recurring(share) => {
                (column.distinct, column.rows_per_value) =
                    (Some((rounded(share * observed.rows()) as u64).max(1)), None);
            }
        }
        column.interleave = column.interleave.filter(|_| column.rows_per_value.is_some());
        remarks.push(Remark::guess(Guess::Keys, format!(".columns[{at}]"), "values, from the growth of the indexes"));
    }
}

fn is_time(attribute: &Attribute) -> bool {
    attribute.type_name.starts_with("timestamp")
}

fn is_integer(attribute: &Attribute) -> bool {
    ["int2", "int4", "int8"].contains(&attribute.type_name.as_str())
}

/// An integer primary key is taken to be serial without a guess.
fn is_serial_key(observed: &Observed<'_>, attribute: &Attribute) -> bool {
    is_integer(attribute) && observed.definition.primary_column().is_some_and(|key| key.number == attribute.number)
}

/// If a composite key's values nearly all exist, new rows must bring new values: to the column that has most.
fn extends_key(observed: &Observed<'_>, attribute: &Attribute) -> bool {
    let Some(key) = observed.definition.indexes.iter().find(|index| index.primary && index.keys().len() > 1) else {
        return false;
    };
    let counts = key.keys().iter().map(|number| Some((*number, observed.distinct(observed.attribute(*number)?)?)));
    let Some(counts) = counts.collect::<Option<Vec<_>>>() else { return false };
    let is_dense = counts.iter().map(|(_, count)| count).product::<f64>() < 3.0 * observed.rows();
    let most = counts.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(number, _)| *number);
    is_integer(attribute) && is_dense && most == Some(attribute.number)
}

/// Without a sample: in a table whose rows come and go, the rows of one identifier are taken to come and go together.
fn guessed_groups(
    observed: &Observed<'_>,
    choices: &Choices,
    attribute: &Attribute,
    column: &Column,
    rises: bool,
) -> Option<Groups> {
    let leads = |index: &IndexDefinition| index.unique && index.keys().len() > 1 && index.keys()[0] == attribute.number;
    let is_identifier = (column.kind == ColumnType::Uuid || column.width >= Some(IDENTIFIER_BYTES))
        && observed.definition.indexes.iter().any(leads)
        && matches!(choices.turnover, Turnover::Steady(_));
    let rows_per_value = ratio(observed.rows(), observed.distinct(attribute)?);
    (observed.sample().is_none() && (is_identifier || rises) && (1.5..=100.0).contains(&rows_per_value))
        .then_some(Groups { rows_per_value, interleave: if rises { 1.0 } else { rows_per_value } })
}

fn guess_values(observed: &Observed<'_>, attribute: &Attribute, column: &mut Column) {
    // No entry is smaller than 20 bytes with its line pointer, so an index with less for each has merged equal keys.
    let is_deduplicated = observed.definition.indexes.iter().any(|index| {
        let is_telling = index.method == "btree" && index.tuples > 1000.0 && index.columns.contains(&attribute.number);
        is_telling && index.pages as f64 * f64::from(HEAP_USABLE_BYTES) < 18.0 * index.tuples
    });
    // What stands before a time in a key is a priority, a queue's name or the like.
    let leads_to_time = observed.definition.indexes.iter().any(|index| {
        let later = index.keys().iter().skip_while(|number| **number != attribute.number).skip(1);
        !index.unique && later.filter_map(|number| observed.attribute(*number)).any(is_time)
    });
    match column.kind {
        ColumnType::Bool => column.distinct = Some(2),
        ColumnType::Int2 if leads_to_time => column.distinct = Some(1),
        _ if attribute.is_enum => column.distinct = Some(5),
        _ if is_deduplicated || leads_to_time => column.distinct = Some(100),
        _ => column.values = Some(Values::Random),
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
pub(super) fn follow_updates(observed: &Observed<'_>, forms: &[Form], table: &mut Table, remarks: &mut Vec<Remark>) {
    for form in forms {
        let set: Vec<_> = (0..table.columns.len()).filter(|at| form.set.contains(&table.columns[*at].name)).collect();
        let is_key = |column: &Column| observed.attribute_named(&column.name).is_some_and(|it| observed.is_key(it));
        for &at in &set {
            let others: u32 = table.columns.iter().filter_map(|column| column.width).sum();
            let column = &mut table.columns[at];
            let Some(attribute) = observed.attribute_named(&column.name) else { continue };
            column.born_null |= is_filled_by(observed, form, attribute);
            let most = MAX_TUPLE_BYTES.saturating_sub(200 + others) + column.width.unwrap_or_default();
            if let Some(growth) = growth(observed, form, attribute, column, most).filter(|_| !is_key(column)) {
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

pub(super) fn let_change(column: &mut Column) {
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
        && match young_and_old(observed, attribute, 12.0) {
            Some([filled, _]) if observed.inserts_s() == 0.0 => filled.young > 0.98,
            _ => !form.saves_row && !form.is_upsert() && form.set.len() <= 2,
        }
}

/// A value grows if it is narrower in the newest rows, or, where no rows are new, wider in those that were updated.
fn growth(observed: &Observed<'_>, form: &Form, attribute: &Attribute, column: &Column, most: u32) -> Option<Growth> {
    let (width, deviation) = (f64::from(column.width?), observed.widths(attribute)?.width_deviation?);
    let updates_per_row = ratio(form.rows, observed.totals.counts.inserts);
    let [_, widths] = young_and_old(observed, attribute, if updates_per_row > 0.0 { 1.0 } else { 12.0 })?;
    let gap = widths.young - widths.old;
    if gap.abs() < (3.0 * ratio(deviation, widths.rows.sqrt())).max(4.0) || widths.rows < 10.0 || attribute.bytes > 0 {
        return None;
    }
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
