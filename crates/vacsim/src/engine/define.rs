//! From a scenario's table to the engine's definition of it.

use vacsim_pg::{Major, ParameterError, TableOption, TableOptions};
use vacsim_relation::{Churn, ColumnDef, Contents, Definition, Draw, IndexDef, Method, Mutation};

use crate::scenario::{
    Column, ColumnType, Index, IndexMethod, Operation, Parameters, Pick, Start, Statement, Table, Values,
};

const TOAST_PREFIX: &str = "toast.";

/// Adds storage parameters to those of a table and of its TOAST table.
pub(super) fn apply_options(
    given: &Parameters,
    major: Major,
    options: &mut [TableOptions; 2],
) -> Result<(), ParameterError> {
    for (name, value) in given {
        let lower = name.to_ascii_lowercase();
        let of_toast = lower.strip_prefix(TOAST_PREFIX);
        options[usize::from(of_toast.is_some())].set(of_toast.unwrap_or(&lower), value, major)?;
    }
    Ok(())
}

/// The positions of some columns.
pub(super) fn positions(table: &Table, names: &[String]) -> Vec<usize> {
    names.iter().filter_map(|name| table.columns.iter().position(|column| column.name == *name)).collect()
}

/// A table's definition. `updates` are the SET lists that it will meet, each with its shift.
pub(crate) fn definition<'a>(
    table: &Table,
    options: &TableOptions,
    updates: impl Iterator<Item = (&'a [String], Option<i64>)>,
) -> Definition {
    let mut columns: Vec<ColumnDef> = table.columns.iter().map(column).collect();
    for (names, shift) in updates {
        for at in positions(table, names) {
            columns[at].mutation =
                columns[at].mutation.max(if shift.is_some() { Mutation::Shifted } else { Mutation::Redrawn });
        }
    }
    Definition {
        columns,
        indexes: table.indexes.iter().enumerate().map(|(at, given)| index(table, at, given)).collect(),
        fillfactor: options.fillfactor(),
        toast_target_bytes: options.get(TableOption::ToastTupleTarget).map_or(2032, |bytes| bytes as u32),
    }
}

fn column(column: &Column) -> ColumnDef {
    use ColumnType::*;
    let range = match column.kind {
        Bool => 2,
        Int2 | Date => 30_000,
        Int4 | Float4 => 2_000_000_000,
        _ => 1_000_000_000_000_000,
    };
    let draw = match (column.distinct, column.values) {
        (Some(count), _) => Draw::Among { count: count.clamp(1, 1 << 60), common: column.common },
        (_, Some(Values::Serial)) => Draw::Serial,
        (_, Some(Values::Random)) => Draw::Among { count: range, common: 0.0 },
        _ => Draw::Among { count: 1, common: 0.0 },
    };
    ColumnDef {
        fixed: column.kind.fixed_layout(),
        width: column.width.unwrap_or(0),
        deduplicates: !matches!(column.kind, Float4 | Float8 | Interval | Numeric | Jsonb),
        draw,
        null_frac: column.null_frac,
        mutation: Mutation::None,
    }
}

fn index(table: &Table, position: usize, index: &Index) -> IndexDef {
    let tested = |name: &String| positions(table, std::slice::from_ref(name)).first().copied();
    IndexDef {
        name: table.index_name(position),
        method: match index.method {
            IndexMethod::Btree => Method::Btree,
            IndexMethod::Gin => Method::Gin,
            IndexMethod::Gist => Method::Gist,
            IndexMethod::Brin => Method::Brin,
            IndexMethod::Hash => Method::Hash,
        },
        columns: positions(table, &index.columns),
        include: positions(table, &index.include),
        unique: index.unique,
        predicate: index.predicate.as_ref().and_then(|predicate| Some((tested(&predicate.column)?, predicate.share))),
        key_bytes: index.key_bytes,
        keys_per_row: index.keys_per_row.unwrap_or(1.0),
        fillfactor: index.fillfactor.unwrap_or(90),
        deduplicates: index.deduplicate_items.unwrap_or(true),
    }
}

/// Where most of a table's dead tuples arise, given its statements and their rates.
pub(super) fn churn<'a>(statements: impl Iterator<Item = (&'a Statement, f64)>) -> Churn {
    let mut rates = [(Churn::Newest, f64::MIN_POSITIVE), (Churn::Oldest, 0.0), (Churn::Spread, 0.0)];
    let mut any = false;
    for (statement, rate) in statements {
        any = true;
        if matches!(statement.operation, Operation::Update | Operation::Delete) {
            let place = match statement.pick {
                Pick::Newest(_) => 0,
                Pick::Oldest => 1,
                _ => 2,
            };
            rates[place].1 += rate * f64::from(statement.rows.unwrap_or(1));
        }
    }
    rates.into_iter().filter(|_| any).max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Churn::Spread, |(churn, _)| churn)
}

/// The state in which `share` of a table starts: all of it, or one partition.
pub(super) fn contents(rows: f64, start: Option<&Start>, indexes: &[Index], share: f64, churn: Churn) -> Contents {
    let part = |pages: Option<u64>| pages.map(|pages| (pages as f64 * share).ceil());
    let start = start.cloned().unwrap_or_default();
    let dead = (start.dead_tuples as f64 * share).round();
    let ids_gone = if churn == Churn::Oldest { dead } else { 0.0 };
    Contents {
        ids_gone,
        ids: ids_gone + rows,
        dead,
        heap_pages: part(start.heap_pages),
        index_pages: indexes.iter().map(|index| part(index.pages)).collect(),
        all_visible: start.all_visible,
        all_frozen: start.all_frozen,
        churn,
        ..Contents::fresh(rows)
    }
}
