//! Whether the locks of a migration meet a forced vacuum, which gives way to nobody.

use std::collections::BTreeMap;

use serde::Serialize;
use vacsim::report::{ForcedVacuum, RelationName, Stall, StallKind};
use vacsim::{Report, Scenario};
use vacsim_pg::human::{duration, percent};

use crate::run::ratio;
use crate::timeline::on_or_after;

/// What comes of the locks that a migration takes on one table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct LockForecast {
    /// The table, as its steps name it.
    pub table: String,
    /// That table by its full name.
    pub relation: RelationName,
    /// Whether one of them meets a forced vacuum, at the time at which the migration runs.
    pub meets_forced_vacuum: bool,
    /// For how long they wait.
    pub wait_s: f64,
    /// For how long they block queries, waiting and working.
    pub blocked_s: f64,
    /// The share of the run in which they would meet one.
    pub forced_share: f64,
    /// When the table's next forced vacuum after them is due, also past the end of the run.
    pub next_forced_s: Option<f64>,
    /// The same in words.
    pub summary: String,
}

impl LockForecast {
    /// One for each table that a step with a label locks; those that meet a forced vacuum first.
    pub(crate) fn all(scenario: &Scenario, report: &Report) -> Vec<Self> {
        let (names, mut steps) = (scenario.table_names(), BTreeMap::<usize, Vec<usize>>::new());
        for (position, step) in scenario.steps.iter().enumerate() {
            let locks = step.label.is_some() && step.action.keys().1.contains(&"lock_timeout");
            let source = step.table.as_ref().filter(|_| locks).and_then(|name| names.position(name));
            source.into_iter().for_each(|source| steps.entry(source).or_default().push(position));
        }
        let mut all: Vec<_> =
            steps.into_iter().map(|(source, steps)| Self::of(scenario, report, source, &steps)).collect();
        all.sort_by(|a, b| b.meets_forced_vacuum.cmp(&a.meets_forced_vacuum).then(b.blocked_s.total_cmp(&a.blocked_s)));
        all
    }

    fn of(scenario: &Scenario, report: &Report, source: usize, steps: &[usize]) -> Self {
        let stalls = || report.stalls.iter().filter(|stall| stall.step.is_some_and(|step| steps.contains(&step)));
        let total_s =
            |counts: fn(&&Stall) -> bool| stalls().filter(counts).fold(0.0, |sum, stall| sum + stall.duration_s);
        let forced = || report.forced_vacuums.iter().filter(|vacuum| vacuum.source == source);
        let length_s = |vacuum: &ForcedVacuum| vacuum.end_s.unwrap_or(report.duration_s) - vacuum.start_s;
        let start_s = scenario.earliest_start(steps[0]).unwrap_or_default().as_secs_f64();
        let (met, next) =
            (stalls().find(|it| it.kind == StallKind::BehindForcedVacuum), forced().find(|it| it.start_s > start_s));
        let later_s =
            report.tables.iter().filter(|it| it.source == source).filter_map(|it| it.next_forced_s).reduce(f64::min);
        let mut lock = Self {
            table: scenario.steps[steps[0]].table.clone().unwrap_or_default(),
            relation: (&scenario.tables[source]).into(),
            meets_forced_vacuum: met.is_some(),
            wait_s: total_s(|stall| stall.kind != StallKind::ExclusiveLock),
            blocked_s: total_s(|stall| stall.blocks_queries),
            forced_share: ratio(forced().map(length_s).fold(0.0, |a, b| a + b), report.duration_s).min(1.0),
            next_forced_s: next.map(|vacuum| vacuum.start_s).or(later_s),
            summary: String::new(),
        };
        let (table, when) = (&lock.table, |at_s| on_or_after(&scenario.calendar(), at_s));
        let blocked = match lock.blocked_s {
            ..0.001 => String::new(),
            blocked_s => format!(", and blocks queries for {}", duration(blocked_s)),
        };
        let outcome = match met {
            _ if start_s > report.duration_s => "comes after the end of the run; --for makes the run longer".to_owned(),
            Some(stall) if stall.timed_out => {
                format!("meets a forced vacuum, and gives up after {}", duration(stall.duration_s))
            }
            Some(_) => format!("meets a forced vacuum, waits {}{blocked}", duration(lock.wait_s)),
            None => format!("meets no forced vacuum{blocked}"),
        };
        let coming = match (next, later_s) {
            (Some(vacuum), _) => format!(
                " The next begins {} and takes {}; one runs for {} of the time.",
                when(vacuum.start_s),
                duration(length_s(vacuum)),
                percent(lock.forced_share)
            ),
            (None, Some(due_s)) if crate::timeline::is_foreseeable(due_s) => {
                format!(" The next is due {} at the earliest.", when(due_s))
            }
            _ => String::new(),
        };
        lock.summary = format!("The lock on {table} {outcome}.{coming}");
        lock
    }
}
