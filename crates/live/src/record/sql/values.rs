//! A column's values. Each is a drawn number put into the column's type and width, so that order is kept.

use vacsim::scenario::{Column, ColumnType, Values};

/// Bytes that a `jsonb` string takes besides its characters.
const JSONB_OVERHEAD: u32 = 8;

pub(super) fn type_name(column: &Column) -> String {
    format!("{:?}", column.kind).to_lowercase()
}

pub(in crate::record) fn is_serial(column: &Column) -> bool {
    column.values == Some(Values::Serial)
}

pub(super) fn width(column: &Column) -> u32 {
    column.kind.fixed_layout().map_or(column.width.unwrap_or_default(), |(bytes, _)| bytes)
}

/// Decimal digits that fit a value of variable length.
fn digits(column: &Column) -> u32 {
    match column.kind {
        // A header of two bytes, then four digits in each two bytes. A leading 1 keeps the zeros after it.
        ColumnType::Numeric => (width(column).saturating_sub(2) / 2).max(1) * 4 - 1,
        ColumnType::Jsonb => width(column).saturating_sub(JSONB_OVERHEAD),
        _ => width(column),
    }
}

/// How many values a column is drawn from, unless it is serial.
pub(in crate::record) fn range(column: &Column) -> u64 {
    match (column.distinct, column.values.unwrap_or_default(), column.kind) {
        (Some(distinct), ..) => distinct,
        (_, Values::Constant, _) => 1,
        (.., ColumnType::Bool) => 2,
        (.., ColumnType::Int2) => 32_767,
        (.., ColumnType::Int4 | ColumnType::Float4 | ColumnType::Date) => 2_000_000_000,
        (.., ColumnType::Timestamptz) => 100_000_000_000,
        (.., kind) if kind.fixed_layout().is_some() => 10_u64.pow(15),
        _ => 10_u64.pow(digits(column).min(15)),
    }
}

/// An expression for a new value. A serial column takes its number from `serial`.
pub(super) fn draw(column: &Column, serial: &str) -> String {
    let evenly = |count: u64| format!("floor(random() * {count})::int8");
    let value = match range(column) {
        _ if is_serial(column) => value_of(column, serial),
        1 => value_of(column, "0"),
        count if column.common > 0.0 => {
            let number = format!("CASE WHEN random() < {} THEN 0 ELSE 1 + {} END", column.common, evenly(count - 1));
            value_of(column, &number)
        }
        count => value_of(column, &evenly(count)),
    };
    if column.null_frac > 0.0 { format!("CASE WHEN random() >= {} THEN {value} END", column.null_frac) } else { value }
}

/// The least value of the highest `share` of the draws. For a serial column, of the first `rows` draws.
pub(super) fn least_of_highest(column: &Column, share: f64, rows: u64) -> String {
    let count = if is_serial(column) { rows + 1 } else { range(column) } as f64;
    let share = share / (1.0 - column.null_frac).max(f64::EPSILON);
    let taken = if column.common > 0.0 { share / (1.0 - column.common) * (count - 1.0) } else { share * count };
    value_of(column, &((count - taken.round()).max(0.0) as u64).to_string())
}

/// The value that a number stands for. It is immutable, as the predicate of an index must be, and reads the number once.
fn value_of(column: &Column, number: &str) -> String {
    let padded = format!("lpad(({number})::text, {}, '0')", digits(column));
    match column.kind {
        ColumnType::Bool => format!("(({number}) > 0)"),
        ColumnType::Date => format!("(date '2000-01-01' + ({number})::int4)"),
        ColumnType::Timestamptz => format!("timezone('UTC', timestamp '2026-01-01' + ({number}) * interval '1 ms')"),
        ColumnType::Interval => format!("(({number}) * interval '1 ms')"),
        ColumnType::Uuid => format!("lpad(to_hex(({number})::int8), 32, '0')::uuid"),
        ColumnType::Text => padded,
        ColumnType::Bytea => format!("decode({padded}, 'escape')"),
        // Zeros at the end are not stored, so the number must not be 0.
        ColumnType::Numeric => format!("('1' || lpad((({number}) + 1)::text, {}, '0'))::numeric", digits(column)),
        ColumnType::Jsonb => format!("('\"' || {padded} || '\"')::jsonb"),
        _ => format!("({number})::{}", type_name(column)),
    }
}

/// The step of `shift`, if the type can be added to.
pub(in crate::record) fn shift_by(column: &Column, amount: i64) -> Option<String> {
    match column.kind {
        ColumnType::Timestamptz | ColumnType::Interval => Some(format!("{amount} * interval '1 ms'")),
        ColumnType::Bool | ColumnType::Uuid | ColumnType::Text | ColumnType::Bytea | ColumnType::Jsonb => None,
        _ => Some(amount.to_string()),
    }
}
