//! The parts of an input that were not understood. Beside them, nothing can be called healthy.

use std::fmt;

use serde::Serialize;

/// A block, a column or a message that was not understood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Unread {
    /// The file.
    pub file: String,
    /// From 1; none in a document of JSON.
    pub line: Option<u64>,
    /// What it is. It quotes no value of a row.
    pub what: String,
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.what),
            None => write!(f, "{}: {}", self.file, self.what),
        }
    }
}
