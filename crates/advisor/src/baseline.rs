//! The scenario that variants change.

use std::collections::BTreeMap;
use std::sync::Arc;

use vacsim::Scenario;
use vacsim::scenario::TriggerKind;
use vacsim_change::{Change, ChangeError, Group, LeftOut, SqlFile, Variant};

use crate::error::Error;

/// A scenario, and the others that its variants can name.
///
/// A variant is a list of [`Change`]s, each written `NAME=VALUE`, joined by commas.
#[derive(Clone, Debug)]
pub struct Baseline {
    pub(crate) scenario: Scenario,
    files: BTreeMap<String, Scenario>,
    migrations: BTreeMap<String, Arc<[SqlFile]>>,
}

impl Baseline {
    /// The scenario that variants change.
    pub fn new(scenario: Scenario) -> Self {
        Self { scenario, files: BTreeMap::new(), migrations: BTreeMap::new() }
    }

    /// The scenario without any variant.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// Makes `file=NAME` stand for a scenario.
    pub fn add_file(&mut self, name: impl Into<String>, scenario: Scenario) {
        self.files.insert(name.into(), scenario);
    }

    /// Makes `migration=PATH` stand for some files.
    pub fn add_migration(&mut self, path: impl Into<String>, files: Arc<[SqlFile]>) {
        self.migrations.insert(path.into(), files);
    }

    /// The scenario that a written variant stands for, validated.
    pub fn variant(&self, written: &str) -> Result<Scenario, Error> {
        self.changed(&self.parse(written)?).map_err(|reason| Error::variant(written, reason))
    }

    /// Reads a variant.
    pub fn parse(&self, written: &str) -> Result<Variant, Error> {
        let files = self.files.keys().chain(self.migrations.keys()).map(String::as_str);
        Variant::read(written, &self.scenario, files).map_err(|reason| Error::variant(written, reason))
    }

    /// The scenario with a variant's changes made, validated.
    pub fn changed(&self, variant: &Variant) -> Result<Scenario, ChangeError> {
        let mut variant = variant.clone();
        variant
            .migrations()
            .for_each(|it| it.files = it.files.take().or_else(|| self.migrations.get(&it.path).cloned()));
        let mut groups: Vec<_> = variant.groups().collect();
        // What the other changes mean depends on the file and the version.
        groups.sort_by_key(|group| (!matches!(group.0[0], Change::File(_)), !matches!(group.0, [Change::Postgres(_)])));
        let mut scenario = self.scenario.clone();
        let mut left_out = LeftOut::default();
        for Group(changes) in groups {
            let rest = match &changes[0] {
                Change::File(name) if self.files.contains_key(name) => {
                    scenario = self.files[name].clone();
                    &changes[1..]
                }
                // Steps keep their numbers until the end.
                Change::Without(more) => {
                    left_out.steps.extend(more.positions(&scenario)?);
                    left_out.holds |= more.holds;
                    &changes[1..]
                }
                _ => changes,
            };
            Group(rest).apply(&mut scenario)?;
        }
        Change::Without(left_out).apply(&mut scenario)?;
        scenario.validate().map_err(ChangeError::new)?;
        Ok(scenario)
    }
}

pub(crate) fn is_hypothetical(scenario: &Scenario) -> bool {
    scenario.trigger != TriggerKind::DeadRows
}
