//! Several changes that are made together.

use std::fmt;

use vacsim::Scenario;

use crate::change::{Change, keywords_before_names, name_and_value};
use crate::error::ChangeError;
use crate::maintenance::Schedule;
use crate::migration::{self, Migration};
use crate::names::handle;
use crate::version::upgrade;

const USAGE: &str = "write NAME=VALUE, with commas between several, as in autovacuum_naptime=10s,load=2";

/// Several changes that are made together. It is printed with commas between them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variant(pub Vec<Change>);

impl Variant {
    /// Reads one. It takes the scenario and the names of `files` to tell the commas between changes from those in a name.
    pub fn read<'a>(
        written: &str,
        scenario: &Scenario,
        files: impl Iterator<Item = &'a str>,
    ) -> Result<Self, ChangeError> {
        let tables = scenario.tables.iter().enumerate();
        let odd = tables.filter(|(_, table)| table.name.contains(',') || table.database().contains(','));
        let with_keywords = |name: String| {
            keywords_before_names().map(|keyword| format!("{keyword}={name}")).chain([name.clone()]).collect::<Vec<_>>()
        };
        let names = odd.map(|(at, _)| handle(scenario, at)).chain(files.map(str::to_owned));
        let names: Vec<_> = names.flat_map(with_keywords).collect();
        let (mut changes, mut rest) = (Vec::new(), written.trim());
        loop {
            let name = names.iter().filter(|name| rest.starts_with(*name)).map(String::len).max().unwrap_or(0);
            let end = rest[name..].find(',').map_or(rest.len(), |comma| name + comma);
            let (name, value) = name_and_value(&rest[..end]).ok_or_else(|| ChangeError::new(USAGE))?;
            changes.push(Change::named(name, value)?);
            rest = rest.get(end + 1..).unwrap_or_default().trim_start();
            if rest.is_empty() {
                return Ok(Self(changes));
            }
        }
    }

    /// Its migrations, whose files the caller must read.
    pub fn migrations(&mut self) -> impl Iterator<Item = &mut Migration> {
        self.0
            .iter_mut()
            .filter_map(|change| if let Change::Migration(migration) = change { Some(migration) } else { None })
    }

    /// Its changes in the groups that are made as one: a change or some migrations in a row, with the schedule after that.
    pub fn groups(&self) -> impl Iterator<Item = Group<'_>> {
        let belong = |first: &Change, second: &Change| {
            matches!((first, second), (_, Change::Schedule(_)) | (Change::Migration(_), Change::Migration(_)))
        };
        self.0.chunk_by(belong).map(Group)
    }
}

/// Changes that are made as one.
#[derive(Clone, Copy, Debug)]
pub struct Group<'a>(pub &'a [Change]);

impl Group<'_> {
    /// Makes them. The caller validates the result.
    pub fn apply(self, scenario: &mut Scenario) -> Result<(), ChangeError> {
        let (leading, schedule) = self.0.split_at(self.0.partition_point(|it| !matches!(it, Change::Schedule(_))));
        let migrations = leading.iter().filter_map(|it| if let Change::Migration(it) = it { Some(it) } else { None });
        let steps_before = scenario.steps.len();
        match (leading, schedule) {
            ([Change::Postgres(major)], [Change::Schedule(Schedule::At(when)), rest @ ..]) => {
                upgrade(scenario, *major, *when)?;
                return rest.iter().try_for_each(|change| change.apply(scenario));
            }
            ([Change::Migration(_), ..], _) => migration::apply(&migrations.collect::<Vec<_>>(), scenario)?,
            _ => leading.iter().try_for_each(|change| change.apply(scenario))?,
        }
        match (leading, schedule) {
            _ if scenario.steps.len() > steps_before => {}
            // It takes no lock, so its time does not matter.
            ([Change::Migration(_), ..], _) => return Ok(()),
            ([Change::Maintenance(maintenance)], [first, ..]) => {
                return Err(ChangeError::new(format_args!(
                    "{maintenance} holds from the start of the run; remove {first}"
                )));
            }
            _ => {}
        }
        schedule.iter().try_for_each(|change| change.apply(scenario))
    }
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Change::to_string).collect::<Vec<_>>().join(","))
    }
}

impl From<Change> for Variant {
    fn from(change: Change) -> Self {
        Self(vec![change])
    }
}

impl FromIterator<Change> for Variant {
    fn from_iter<I: IntoIterator<Item = Change>>(changes: I) -> Self {
        Self(changes.into_iter().collect())
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Group(&self.0).fmt(f)
    }
}
