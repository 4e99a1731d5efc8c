//! Server settings in the forms that people keep them.
//!
//! No form has to be named, and no tool has a reader of its own. A setting's name that is followed by a value is a
//! setting, wherever the pair stands. Only what changes the meaning of a pair is looked for apart: the columns of a
//! table, a `name` and a `value` on two lines, SQL that is about one table, and a section that is about a replica.

mod file;
mod item;
mod json;
mod pairs;
mod reader;
mod record;
mod scan;
mod section;
mod sql;
mod table;
mod value;
mod version;

pub use file::{Entry, Place, SettingsError, SettingsFile};
pub use reader::FILE_BYTES;
pub use version::stated_version;

/// Whether a line or a cell names a setting that is modelled, or states the server's version.
pub(crate) fn is_mentioned(text: &str) -> bool {
    let mut words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let is_name = |word: &str| (word.contains('_') || word == text.trim()) && value::prefixed_name(word).is_some();
    words.any(is_name) || version::stated(text).is_some()
}
