//! A table's columns: their types, and the widths and NULLs that were measured.

use vacsim::Scenario;
use vacsim::scenario::{Column, ColumnType, Index, Table, Values, limits};
use vacsim_ingest::statistics::Attribute;

use super::remarks::{Guess, Remark};
use super::{toast, values, widths};
use crate::hypothesis::Hypothesis;
use crate::math::{ratio, rounded};
use crate::observed::Observed;

/// Widths that differ by less than this many bytes are taken to be equal.
const NOTABLE_DEVIATION_BYTES: f64 = 2.0;
/// The header and the three fixed columns of the rows of a history, and the header of its fourth.
const ASSUMED_FIXED_BYTES: u32 = 49;

/// The shape of a table in a history: a key, a column with an index if any update was not HOT, and some without.
pub(super) fn assume(observed: &Observed<'_>, hypothesis: &Hypothesis, table: &mut Table, remarks: &mut Vec<Remark>) {
    let sized = widths::tuple_bytes_by_size(observed).map(|bytes| (f64::from(bytes) * (1.0 - hypothesis.slack)) as u32);
    let sized = sized.map(|bytes| bytes.max(ASSUMED_FIXED_BYTES + 7));
    let bytes = sized.unwrap_or(widths::ASSUMED_TUPLE_BYTES);
    table.columns = vec![
        Column::new("id", ColumnType::Int8).with_values(Values::Serial),
        Column::new("key", ColumnType::Int8).with_values(Values::Random),
        Column::new("value", ColumnType::Int8),
        Column::new("padding", ColumnType::Text).with_width(bytes - ASSUMED_FIXED_BYTES),
    ];
    table.indexes = vec![Index::on(["id"]).unique()];
    let counts = &observed.totals.counts;
    let known = &observed.definition.indexes[..observed.definition.indexes.len().min(limits::INDEXES)];
    table.indexes.resize(known.len().max(1 + usize::from(counts.hot_updates < counts.updates)), Index::on(["key"]));
    for (index, known) in table.indexes.iter_mut().zip(known) {
        (index.name, index.pages) =
            (Some(known.name.clone()), Some((known.pages as u64).min(limits::PAGES)).filter(|pages| *pages > 0));
    }
    remarks.push(Remark::guess(Guess::Shape, ".columns", format!("rows of {bytes} bytes")));
    remarks.extend(sized.map(|_| Remark::guess(Guess::Width, ".columns[3]", "width, from the size of the table")));
    remarks.push(Remark::guess(Guess::Shape, ".indexes", "a primary key, and one more if some updates were not HOT"));
}

pub(super) fn describe(
    observed: &Observed<'_>,
    hypothesis: &Hypothesis,
    server: &Scenario,
    table: &mut Table,
    remarks: &mut Vec<Remark>,
) {
    // Workloads find rows through the first column.
    let key = observed.definition.primary_column().map(|column| column.number);
    let mut attributes: Vec<_> = observed.definition.columns.iter().collect();
    attributes.sort_by_key(|attribute| Some(attribute.number) != key);

    let mut unknown = Vec::new();
    for (at, attribute) in attributes.into_iter().enumerate() {
        let (mut column, profile) = (typed(attribute), observed.widths(attribute));
        column.null_frac = observed.null_frac(attribute).map_or(0.0, rounded);
        let is_indexed = observed.is_indexed(attribute);
        if column.kind.fixed_layout().is_none() && column.width.is_none() {
            column.width = profile.map(|profile| widths::without_header(profile.width));
            unknown.extend(profile.is_none().then_some((at, attribute)));
            let deviation = profile.and_then(|profile| profile.width_deviation).unwrap_or_default();
            if deviation >= NOTABLE_DEVIATION_BYTES && !is_indexed {
                // Even widths within d of their mean have a deviation of d over the root of 3.
                let spread = ratio(3f64.sqrt() * deviation, column.width.unwrap_or_default().into());
                column.width_spread = (spread.min(1.0) * 100.0).round() / 100.0;
            }
        }
        hypothesis.values_of(attribute.number).into_iter().for_each(|values| values::describe(values, &mut column));
        if is_indexed && observed.distinct(attribute).is_none() && !attribute.rises && !observed.is_serial(attribute) {
            remarks.push(Remark::guess(Guess::Keys, format!(".columns[{at}]"), "values, from the type and the index"));
        }
        table.columns.push(column);
    }
    if !unknown.is_empty() {
        widths::share_out_room(
            observed,
            hypothesis,
            observed.fillfactor(server.postgres),
            &mut table.columns,
            &unknown,
        );
        remarks.extend(unknown.iter().map(|(at, _)| {
            Remark::guess(Guess::Width, format!(".columns[{at}]"), "width, from the size of the table")
        }));
    }
    widths::pad(observed, hypothesis.padding, &mut table.columns);
    widths::keep_in_line(&mut table.columns);
    let toasted = toast::columns(observed, &table.columns);
    widths::leave_out_pointers(observed, &toasted, &mut table.columns);
    for column in toasted {
        let key = format!(".columns[{}]", table.columns.len());
        remarks.push(Remark::guess(Guess::Toast, key, "what is in TOAST, from its rows and size"));
        table.columns.push(column);
    }
    if table.columns.is_empty() {
        table.columns.push(Column::new("(none)", ColumnType::Bool));
    }
}

/// A type of the same size and alignment, which a B-tree deduplicates if it does the real one.
fn typed(attribute: &Attribute) -> Column {
    let kind = match (attribute.type_name.as_str(), attribute.bytes) {
        ("float4", _) => ColumnType::Float4,
        ("float8", _) => ColumnType::Float8,
        ("date", _) => ColumnType::Date,
        ("timestamp" | "timestamptz", _) => ColumnType::Timestamptz,
        ("uuid", _) => ColumnType::Uuid,
        ("numeric", _) => ColumnType::Numeric,
        ("text" | "varchar" | "bpchar" | "citext", _) => ColumnType::Text,
        ("bytea", _) => ColumnType::Bytea,
        (_, 1) => ColumnType::Bool,
        (_, 2) => ColumnType::Int2,
        (_, 4) => ColumnType::Int4,
        (_, 8) => ColumnType::Int8,
        (_, 16) => ColumnType::Interval,
        (_, ..=0) => ColumnType::Jsonb,
        (_, bytes) => {
            return Column::new(&attribute.name, ColumnType::Bytea).with_width(widths::without_header(bytes.into()));
        }
    };
    Column::new(&attribute.name, kind)
}
