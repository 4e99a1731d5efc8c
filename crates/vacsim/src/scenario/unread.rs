//! `unread`: what a migration does that the scenario lacks.

use serde::{Deserialize, Serialize};

use super::is_default;

/// A statement that may bear on vacuum, and was not understood. It gets the finding `unexplained`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Unread {
    /// Its file.
    pub file: String,
    /// Its first line, from 1.
    pub line: u64,
    /// How it begins, and what is missing.
    pub what: String,
    /// A table of the scenario that it names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Option<String>,
}
