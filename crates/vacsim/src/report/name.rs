//! The one way in which results name a table.

use serde::Serialize;

use super::TableReport;
use crate::scenario::Table;

/// A table, by the two keys that it has in `tables`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RelationName {
    /// Its database; none if the input does not state it.
    pub database: Option<String>,
    /// `schema.name`.
    pub table: String,
}

impl RelationName {
    /// The table `schema.name` of a database.
    pub fn new(database: &str, table: &str) -> Self {
        Self { database: Some(database.to_owned()), table: table.to_owned() }
    }
}

impl From<&Table> for RelationName {
    fn from(table: &Table) -> Self {
        Self::new(table.database(), &table.qualified_name())
    }
}

impl From<&TableReport> for RelationName {
    fn from(table: &TableReport) -> Self {
        Self::new(&table.database, &table.table)
    }
}
