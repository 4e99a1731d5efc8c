//! The changes that make a variant of a scenario, as `compare` and `sweep` are given them.

use std::collections::{BTreeMap, BTreeSet};

use vacsim::Scenario;
use vacsim::scenario::{Step, TriggerKind};

use crate::Error;
use crate::levers::handle;

const MOST_LOAD: f64 = 1000.0;

/// A scenario, and the others that its variants can name.
///
/// A variant is a list of `NAME=VALUE`, joined by commas. Besides all that [`Scenario::apply`] takes:
///
/// - `postgres=N`: another major version;
/// - `load=FACTOR`: every rate multiplied;
/// - `machine=NAME`: another storage profile;
/// - `trigger=modified_pages`, which PostgreSQL lacks, or `trigger=dead_rows`;
/// - `without=holds`, `without=step2+step3` or `without=nothing`: steps left out;
/// - `file=NAME`: another scenario in the baseline's place.
#[derive(Clone, Debug)]
pub struct Baseline {
    pub(crate) scenario: Scenario,
    files: BTreeMap<String, Scenario>,
}

/// A name and its value.
pub(crate) type Change<'a> = (&'a str, &'a str);

impl Baseline {
    /// The scenario that variants change.
    pub fn new(scenario: Scenario) -> Self {
        Self { scenario, files: BTreeMap::new() }
    }

    /// Makes `file=NAME` stand for a scenario.
    pub fn add_file(&mut self, name: impl Into<String>, scenario: Scenario) {
        self.files.insert(name.into(), scenario);
    }

    /// The scenario that a variant stands for, validated.
    pub fn variant(&self, written: &str) -> Result<Scenario, Error> {
        let changes: Option<Vec<_>> = self.parts(written).into_iter().map(change).collect();
        let usage = "write NAME=VALUE, with commas between several, as in autovacuum_naptime=10s,load=2";
        self.changed(changes.ok_or(usage.to_owned()).map_err(|usage| Error::variant(written, usage))?)
            .map_err(|reason| Error::variant(written, reason))
    }

    /// Splits at commas, but not at those in the name of a table or a file.
    fn parts<'a>(&self, written: &'a str) -> Vec<&'a str> {
        let tables = self.scenario.tables.iter().enumerate();
        let odd = tables.filter(|(_, table)| table.name.contains(',') || table.database().contains(','));
        let files = self.files.keys().map(|name| format!("file={name}"));
        let names: Vec<_> = odd.map(|(at, _)| handle(&self.scenario, at)).chain(files).collect();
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

    pub(crate) fn changed(&self, mut changes: Vec<Change<'_>>) -> Result<Scenario, String> {
        // What the other changes mean depends on the file and the version.
        changes.sort_by_key(|(name, _)| ["file", "postgres"].map(|first| !name.eq_ignore_ascii_case(first)));
        let mut scenario = self.scenario.clone();
        let mut left_out = BTreeSet::new();
        for (name, value) in changes {
            match name.to_ascii_lowercase().as_str() {
                "file" => scenario = self.files.get(value).cloned().ok_or(format!("no scenario is named {value:?}"))?,
                "postgres" => scenario.postgres = value.parse()?,
                "load" => multiply_load(&mut scenario, load(value)?),
                "trigger" => scenario.trigger = trigger(value)?,
                "without" => left_out.extend(steps(&scenario.steps, value)?),
                "machine" => scenario.apply(&format!("machine.storage={value}")).map_err(|error| error.to_string())?,
                _ => scenario.apply(&format!("{name}={value}")).map_err(|error| error.to_string())?,
            }
        }
        for position in left_out.into_iter().rev() {
            scenario.steps.remove(position);
        }
        scenario.validate().map_err(|error| error.to_string())?;
        Ok(scenario)
    }
}

/// A table's name may hold `=`, and so may a file's; no other value does.
pub(crate) fn change(written: &str) -> Option<Change<'_>> {
    let first = written.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("file"));
    first.or(written.rsplit_once('=')).map(|(name, value)| (name.trim(), value.trim()))
}

pub(crate) fn is_hypothetical(scenario: &Scenario) -> bool {
    scenario.trigger != TriggerKind::DeadRows
}

/// Multiplies every rate. Steps stay as they are.
pub(crate) fn multiply_load(scenario: &mut Scenario, factor: f64) {
    for workload in &mut scenario.workloads {
        workload.rate *= factor;
        workload.changes.iter_mut().for_each(|change| change.rate *= factor);
    }
    scenario.cluster.xid_rate *= factor;
    scenario.cluster.multixact_rate *= factor;
}

fn load(value: &str) -> Result<f64, String> {
    let factor = value.trim_end_matches(['x', 'X']).parse::<f64>().ok();
    let factor = factor.filter(|factor| *factor > 0.0 && *factor <= MOST_LOAD);
    factor.ok_or_else(|| format!("the load is a factor on every rate, above 0 and up to {MOST_LOAD}, such as 1.5"))
}

fn trigger(value: &str) -> Result<TriggerKind, String> {
    match value.to_ascii_lowercase().replace('-', "_").as_str() {
        "dead_rows" => Ok(TriggerKind::DeadRows),
        "modified_pages" => Ok(TriggerKind::ModifiedPages),
        _ => Err("the trigger is dead_rows, which is PostgreSQL's, or modified_pages".to_owned()),
    }
}

fn steps(steps: &[Step], value: &str) -> Result<Vec<usize>, String> {
    let mut positions = Vec::new();
    for word in value.to_ascii_lowercase().split('+').map(str::trim) {
        match (word, word.strip_prefix("step").and_then(|number| number.trim().parse::<usize>().ok())) {
            ("nothing", _) => {}
            ("holds", _) if !steps.iter().any(|step| step.action.is_hold()) => {
                return Err("no step holds the horizon".to_owned());
            }
            ("holds", _) => positions.extend((0..steps.len()).filter(|at| steps[*at].action.is_hold())),
            (_, Some(number)) if (1..=steps.len()).contains(&number) => positions.push(number - 1),
            (_, Some(number)) => return Err(format!("there is no step {number}; the scenario has {}", steps.len())),
            _ => return Err("leave out holds, or steps by their number from 1, as in step2+step3".to_owned()),
        }
    }
    Ok(positions)
}
