//! What some files of settings set, and where.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Serialize, Serializer};
use vacsim_pg::{Configurable, Major, Setting, Value};

use super::value;

/// What some files set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct SettingsFile {
    /// `autovacuum*`, `vacuum_*`, `log_autovacuum_min_duration`, `maintenance_work_mem`, `shared_buffers` and
    /// `track_counts`.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub settings: BTreeMap<&'static str, Entry>,
    /// The other settings that vacsim models.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub other: BTreeMap<&'static str, Entry>,
    /// Settings given as a formula or a variable, which only the server can work out.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub unresolved: BTreeMap<&'static str, Entry>,
    /// The version that the files state.
    #[schemars(with = "Option<u8>")]
    pub postgres: Option<Major>,
    /// What was passed over, and why.
    pub notes: Vec<String>,
    /// The files that were read, included ones too.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

/// A setting's value and where it comes from. It is serialized as the value alone.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// As `pg_settings.setting` shows it: in the base unit.
    pub value: Value,
    /// As `SHOW` shows it.
    pub shown: Value,
    /// Where it was last set.
    pub place: Place,
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

/// A file, and a line of it where that is known.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file.
    pub file: PathBuf,
    /// From 1.
    pub line: Option<usize>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// Why settings could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
#[non_exhaustive]
pub struct SettingsError {
    /// Where.
    pub place: Place,
    /// What is wrong, and the fix.
    pub message: String,
}

impl SettingsFile {
    /// Puts the settings into a scenario, and returns a note for each that its version cannot take.
    pub fn apply(&self, scenario: &mut impl Configurable) -> Vec<String> {
        let (major, mut notes) = (scenario.major(), Vec::new());
        for (name, entry) in self.settings.iter().chain(&self.other) {
            match Setting::find(name, major).map(|(_, definition)| definition.parse(&entry.shown)) {
                Ok(Ok(_)) => {
                    scenario.written_settings().retain(|written, _| !written.eq_ignore_ascii_case(name));
                    scenario.written_settings().insert((*name).to_owned(), entry.shown.clone());
                }
                Ok(Err(error)) => notes.push(format!("{}: left out: {error}", entry.place)),
                Err(_) if value::definitions(name).next().is_none() => {}
                Err(_) => notes.push(format!("{}: left out: PostgreSQL {} has no {name}", entry.place, major)),
            }
        }
        notes
    }
}
