//! The conditions under which advice is tried.

use std::collections::BTreeSet;

use vacsim::{RunOptions, Scenario, SimTime};
use vacsim_change::{multiply_load, shorten_transactions};
use vacsim_pg::Setting;

use crate::run::{Run, Subject};

pub(super) const HIGHER_LOAD: f64 = 1.5;
/// A vacuum that keeps its worker for more than so many naptimes makes other tables wait.
const LONG_VACUUM_NAPTIMES: f64 = 2.0;

/// A scenario without the advice, and how to run it.
#[derive(Clone)]
pub(super) struct Case {
    pub(super) kind: CaseKind,
    pub(super) scenario: Scenario,
    pub(super) options: RunOptions,
}

/// How a case differs from the scenario that the user gave, which decides what is judged in it.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum CaseKind {
    /// At most by its seed, scale or length, or by lacking a harmful holder of the horizon. Everything is judged.
    Usual,
    /// It is one end of the range of a captured forecast, which has this label. Everything is judged.
    Alternative(String),
    /// It has [`HIGHER_LOAD`] times the load. Findings are not judged.
    HigherLoad,
    /// The tables with long vacuums are all due at the start. Only the other tables and the budget are judged.
    AllDue {
        /// Their positions in the scenario.
        sources: BTreeSet<usize>,
        /// The scenario as given starves a table of workers, so that must not happen here either.
        must_not_starve: bool,
    },
    /// It keeps the holder, which no setting cures. Only the budget and new findings are judged.
    Held,
}

impl Case {
    pub(super) fn new(scenario: Scenario, options: RunOptions) -> Self {
        Self { kind: CaseKind::Usual, scenario, options }
    }

    pub(super) fn coarse(&self) -> Self {
        Self { options: self.options.with_less_effort(), ..self.clone() }
    }

    pub(super) fn with_later_seed(&self, more: u64) -> Self {
        Self { options: self.options.with_seed(self.options.seed.wrapping_add(more)), ..self.clone() }
    }

    pub(super) fn without_holders(&self) -> Self {
        let mut case = self.clone();
        for position in (0..self.scenario.steps.len()).rev().filter(|at| self.scenario.steps[*at].action.is_hold()) {
            case.scenario.remove_step(position);
        }
        shorten_transactions(&mut case.scenario);
        case
    }

    pub(super) fn at_higher_load(&self) -> Self {
        let mut case = Self { kind: CaseKind::HigherLoad, ..self.clone() };
        multiply_load(&mut case.scenario, HIGHER_LOAD);
        case
    }

    /// The first of so many equal parts of its time.
    pub(super) fn first_part(&self, parts: u64) -> Self {
        let mut case = self.clone();
        case.scenario.duration = case.scenario.duration.map(|all| SimTime::from_nanos(all.as_nanos().div_ceil(parts)));
        case
    }

    /// The other scenarios that fit what was captured.
    pub(super) fn alternatives(&self) -> impl Iterator<Item = Self> + use<> {
        let (options, alternatives) = (self.options, self.scenario.alternatives());
        let valid = alternatives.into_iter().filter(|(_, scenario)| scenario.validate().is_ok());
        valid.map(move |(label, scenario)| Self { kind: CaseKind::Alternative(label), scenario, options })
    }

    /// The worst timing: every table with long vacuums is due at once. `None` unless there are several in `before`.
    pub(super) fn all_due(&self, before: &Run<'_>, must_not_starve: bool) -> Option<Self> {
        let (mut case, mut sources) = (self.clone(), BTreeSet::new());
        for table in before.tables.iter().filter(|table| has_long_vacuums(before, table)) {
            let written = &mut case.scenario.tables[table.figures.source];
            // A family has one starting state for all its partitions, and only the newest would really be due.
            if written.partitions.is_none() && !table.figures.is_toast {
                let threshold = table.figures.series.vacuum_threshold.first().copied();
                let start = written.start.get_or_insert_default();
                start.dead_tuples = start.dead_tuples.max(threshold.unwrap_or(table.figures.vacuum_threshold) + 1);
                sources.insert(table.figures.source);
            }
        }
        let is_possible = sources.len() > 1 && case.scenario.validate().is_ok();
        is_possible.then_some(Self { kind: CaseKind::AllDue { sources, must_not_starve }, ..case })
    }

    /// What sets it apart, for the list of confirmations.
    pub(super) fn label(&self) -> String {
        match &self.kind {
            CaseKind::Usual => "another seed".to_owned(),
            CaseKind::Alternative(label) => label.clone(),
            CaseKind::HigherLoad => format!("{HIGHER_LOAD} times the load"),
            CaseKind::AllDue { sources, .. } => {
                format!("the {} tables with long vacuums all due at once", sources.len())
            }
            CaseKind::Held => "the holder".to_owned(),
        }
    }
}

/// A table that was not vacuumed in the run would at least sleep for reading its indexes.
fn has_long_vacuums(run: &Run<'_>, table: &Subject<'_>) -> bool {
    let (limit, delay_ms) = run.throttle(table);
    let cost = table.figures.index_pages as f64 * run.settings.get(Setting::VacuumCostPageMiss);
    let longest_s = if table.longest_s > 0.0 { table.longest_s } else { cost / limit * delay_ms / 1e3 };
    let is_used = table.churn > 0.0 && table.threshold < table.rows;
    is_used && !run.autovacuum_is_off(table) && longest_s > LONG_VACUUM_NAPTIMES * run.naptime_s()
}
