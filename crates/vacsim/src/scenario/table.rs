//! `[[table]]`: a table and its partitions.

use serde::{Deserialize, Serialize};
use vacsim_pg::SimTime;

use super::column::Column;
use super::doubt::Doubt;
use super::index::Index;
use super::life::Stage;
use super::start::Start;
use super::{DEFAULT_DATABASE, GrowthRate, Parameters, is_default};

/// A table.
///
/// Rows have a hidden number, their `id`, which counts up from 1 in the order of insertion. Workloads find a row
/// through the first B-tree that starts with the first column, or without index access if there is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Table {
    /// `name` or `schema.name`. A part that holds a dot is written in double quotes, as in SQL.
    pub name: String,
    /// Its database; [`DEFAULT_DATABASE`] if none is given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub database: Option<String>,
    /// Live rows at the start; of a partitioned table, in all partitions together.
    pub rows: u64,
    /// Its columns, in order.
    pub columns: Vec<Column>,
    /// Its indexes, in the order of their creation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub indexes: Vec<Index>,
    /// Storage parameters; those of its TOAST table have the prefix `toast.`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "super::schema::Options"))]
    pub options: Parameters,
    /// A used starting state. Without one the table starts packed, frozen and analyzed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: Option<Start>,
    /// The same for its TOAST table, which exists if a row is too wide to stay in line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub toast_start: Option<Start>,
    /// Makes it a table partitioned by time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partitions: Option<Partitions>,
    /// What happens to every row after its insert, from young to old.
    #[serde(default, skip_serializing_if = "is_default")]
    pub life: Vec<Stage>,
    /// How fast the workloads that reach it grow, in place of the server's `growth`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub growth: Option<GrowthRate>,
    /// Whether it is UNLOGGED, so that neither it nor its indexes write WAL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlogged: bool,
    /// The table that it is a partition of. A storage parameter that is set on that name is set on this table too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partition_of: Option<String>,
    /// How far it can be trusted, if it was inferred from statistics.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubt: Option<Doubt>,
}

/// Range partitions by time of insertion, named `<table>_p1`, `<table>_p2` and so on.
///
/// The table starts with `count` full partitions and an empty one that takes the inserts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Partitions {
    /// Full partitions at the start, which share the table's rows evenly.
    pub count: u32,
    /// How often inserts move on to a new partition.
    #[cfg_attr(feature = "schema", schemars(with = "super::schema::Time"))]
    pub every: SimTime,
    /// Partitions kept, the newest included; older ones are dropped. All are kept if this is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: Option<u32>,
    /// An old partition is detached concurrently before it is dropped, so that the parent is never locked. From 14.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detach_concurrently: bool,
}

impl Table {
    /// A table without indexes.
    pub fn new(name: impl Into<String>, rows: u64, columns: Vec<Column>) -> Self {
        Self {
            name: name.into(),
            database: None,
            rows,
            columns,
            indexes: Vec::new(),
            options: Parameters::new(),
            start: None,
            toast_start: None,
            partitions: None,
            life: Vec::new(),
            growth: None,
            unlogged: false,
            partition_of: None,
            doubt: None,
        }
    }

    /// The name of its database.
    pub fn database(&self) -> &str {
        self.database.as_deref().unwrap_or(DEFAULT_DATABASE)
    }

    /// Its schema and its own name, without quotes. Letter case is kept.
    pub fn name_parts(&self) -> (String, String) {
        let (first, rest) = leading_name(&self.name);
        match rest {
            Some(rest) => match leading_name(rest) {
                (name, None) => (first, name),
                _ => (first, rest.to_owned()),
            },
            None => ("public".to_owned(), first),
        }
    }

    /// `schema.name`, as reports and PostgreSQL's log write it.
    pub fn qualified_name(&self) -> String {
        let (schema, name) = self.name_parts();
        format!("{schema}.{name}")
    }

    /// The name of the index at a position, counted from 0.
    pub fn index_name(&self, position: usize) -> String {
        let given = self.indexes.get(position).and_then(|index| index.name.clone());
        given.unwrap_or_else(|| format!("{}_{}_idx", self.name_parts().1, position + 1))
    }

    /// The position of the index with a name.
    pub fn index_named(&self, name: &str) -> Option<usize> {
        (0..self.indexes.len()).find(|position| self.index_name(*position) == name)
    }
}

/// Splits off the first part of a dotted name. Quotes count only if they enclose the whole part.
fn leading_name(text: &str) -> (String, Option<&str>) {
    if let Some(quoted) = text.strip_prefix('"') {
        let mut open = true;
        for (at, character) in quoted.char_indices() {
            open ^= character == '"';
            let rest = &quoted[at + character.len_utf8()..];
            if !open && character == '"' && (rest.is_empty() || rest.starts_with('.')) {
                return (quoted[..at].replace("\"\"", "\""), rest.strip_prefix('.'));
            }
        }
    }
    text.split_once('.').map_or((text.to_owned(), None), |(first, rest)| (first.to_owned(), Some(rest)))
}
