//! The scenario that variants change.

use std::collections::BTreeMap;

use vacsim::Scenario;
use vacsim::scenario::TriggerKind;
use vacsim_change::{Change, ChangeError, LeftOut, Variant, handle, keywords_before_names, name_and_value};

use crate::error::Error;

/// A scenario, and the others that its variants can name.
///
/// A variant is a list of [`Change`]s, each written `NAME=VALUE`, joined by commas.
#[derive(Clone, Debug)]
pub struct Baseline {
    pub(crate) scenario: Scenario,
    files: BTreeMap<String, Scenario>,
}

impl Baseline {
    /// The scenario that variants change.
    pub fn new(scenario: Scenario) -> Self {
        Self { scenario, files: BTreeMap::new() }
    }

    /// Makes `file=NAME` stand for a scenario.
    pub fn add_file(&mut self, name: impl Into<String>, scenario: Scenario) {
        self.files.insert(name.into(), scenario);
    }

    /// The scenario that a written variant stands for, validated.
    pub fn variant(&self, written: &str) -> Result<Scenario, Error> {
        self.changed(&self.parse(written)?).map_err(|reason| Error::variant(written, reason))
    }

    /// Reads a variant. It takes the baseline to tell the commas between changes from those in a name.
    pub fn parse(&self, written: &str) -> Result<Variant, Error> {
        let usage = "write NAME=VALUE, with commas between several, as in autovacuum_naptime=10s,load=2";
        let change = |part| {
            let (name, value) = name_and_value(part).ok_or_else(|| ChangeError::new(usage))?;
            Change::named(name, value)
        };
        let changes: Result<_, _> = self.parts(written).into_iter().map(change).collect();
        changes.map_err(|reason| Error::variant(written, reason))
    }

    /// Splits at commas, but not at those in the name of a table or a file.
    fn parts<'a>(&self, written: &'a str) -> Vec<&'a str> {
        let tables = self.scenario.tables.iter().enumerate();
        let odd = tables.filter(|(_, table)| table.name.contains(',') || table.database().contains(','));
        let files = self.files.keys().map(|name| format!("file={name}"));
        let with_keywords = |name: String| {
            keywords_before_names().map(|keyword| format!("{keyword}={name}")).chain([name.clone()]).collect::<Vec<_>>()
        };
        let names: Vec<_> =
            odd.map(|(at, _)| handle(&self.scenario, at)).flat_map(with_keywords).chain(files).collect();
        let (mut parts, mut rest) = (Vec::new(), written.trim());
        loop {
            let name = names.iter().filter(|name| rest.starts_with(*name)).map(String::len).max().unwrap_or(0);
            let end = rest[name..].find(',').map_or(rest.len(), |comma| name + comma);
            parts.push(&rest[..end]);
            rest = rest.get(end + 1..).unwrap_or_default().trim_start();
            if rest.is_empty() {
                return parts;
            }
        }
    }

    /// The scenario with a variant's changes made, validated.
    pub fn changed(&self, variant: &Variant) -> Result<Scenario, ChangeError> {
        let mut changes: Vec<_> = variant.0.iter().collect();
        // What the other changes mean depends on the file and the version.
        changes.sort_by_key(|change| (!matches!(change, Change::File(_)), !matches!(change, Change::Postgres(_))));
        let mut scenario = self.scenario.clone();
        let mut left_out = LeftOut::default();
        for change in changes {
            match change {
                Change::File(name) if self.files.contains_key(name) => scenario = self.files[name].clone(),
                // Steps keep their numbers until the end.
                Change::Without(more) => {
                    left_out.steps.extend(more.positions(&scenario)?);
                    left_out.holds |= more.holds;
                }
                _ => change.apply(&mut scenario)?,
            }
        }
        Change::Without(left_out).apply(&mut scenario)?;
        scenario.validate().map_err(ChangeError::new)?;
        Ok(scenario)
    }
}

pub(crate) fn is_hypothetical(scenario: &Scenario) -> bool {
    scenario.trigger != TriggerKind::DeadRows
}
