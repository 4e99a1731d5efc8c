//! How some edits fare, and which of two trials is the better.
//!
//! The order is strict: first the budget, then doing no new harm, then a margin on the budget, then the goals.

use std::cmp::Ordering;
use std::sync::Arc;

use vacsim::{Report, Scenario};
use vacsim_change::{Edits, Relation};
use vacsim_findings::{Finding, FindingKind, Severity};
use vacsim_pg::human::duration;

use super::case::CaseKind;
use super::goals::{Goals, IO_ALLOWANCE};
use super::reading::{Aim, Reading};
use crate::facts::findings;
use crate::measure::io_peak;
use crate::run::Run;

/// A change must close this share of the gap to be worth making.
const WORTHWHILE: f64 = 0.05;
/// Under a holder that never lets go, a stop for wraparound within this time counts, though the run ends before it.
const LOOKAHEAD_DAYS: f64 = 90.0;
/// A table that keeps a slow throttle of its own may spend this many times as long in vacuum, or this share of the run.
const SLOW_TABLE_GROWTH: f64 = 1.5;
const SLOW_TABLE_SHARE: f64 = 0.02;

/// One finished simulation.
pub(super) struct Simulated {
    pub(super) scenario: Scenario,
    pub(super) report: Report,
    pub(super) findings: Vec<Finding>,
}

impl Simulated {
    pub(super) fn new(scenario: Scenario, report: Report) -> Self {
        Self { findings: findings(&scenario, &report), scenario, report }
    }

    pub(super) fn run(&self) -> Run<'_> {
        Run::at_end_of_growth(&self.scenario, &self.report)
    }
}

/// Something that fails the goals whatever the figures are.
#[derive(Clone, Debug)]
pub(super) struct Danger {
    pub(super) kind: FindingKind,
    pub(super) tables: Vec<String>,
    pub(super) sentence: String,
}

impl Danger {
    fn of(finding: &Finding, lead: &str) -> Self {
        let sentence = format!("{lead}: {}. {}", finding.kind.title(), finding.symptom);
        Self { kind: finding.kind, tables: finding.tables.clone(), sentence }
    }
}

/// Some edits in one case, judged.
#[derive(Clone)]
pub(super) struct Verdict {
    pub(super) simulated: Arc<Simulated>,
    pub(super) readings: Vec<Reading>,
    pub(super) dangers: Vec<Danger>,
    /// What is worse than without the edits, a sentence each.
    pub(super) harms: Vec<String>,
}

impl Verdict {
    /// `before` is the same case without edits, or else the nearest thing to it that has been run.
    pub(super) fn new(simulated: Arc<Simulated>, before: &Simulated, kind: &CaseKind, goals: &Goals) -> Self {
        let run = simulated.run();
        let mut readings = match kind {
            CaseKind::Held => Vec::new(),
            CaseKind::AllDue { sources, .. } => goals.read(&run, |table| !sources.contains(&table.figures.source)),
            _ => goals.read(&run, |_| true),
        };
        // A guess at the disk keeps the throttle from being opened. It forbids no vacuum under the present throttle.
        let is_free = goals.guesses_the_disk(run.scenario) && !opens_the_throttle(&run, &before.run());
        let present = io_peak(&before.report).max(if is_free { io_peak(run.report) } else { 0.0 });
        readings.extend(goals.read_budget(&run, IO_ALLOWANCE * present));
        let (mut dangers, mut harms) = (Vec::new(), Vec::new());
        // More vacuums are the price of a strict goal, and no harm.
        let is_price =
            |finding: &Finding| finding.kind == FindingKind::TooFrequent && goals.settles(finding, &readings);
        let serious = simulated.findings.iter().filter(|it| it.severity >= Severity::Warning && !is_price(it));
        match kind {
            CaseKind::HigherLoad => {}
            CaseKind::AllDue { must_not_starve, .. } => {
                let starved = serious.filter(|finding| *must_not_starve && finding.kind == FindingKind::Starved);
                dangers.extend(starved.map(|finding| Danger::of(finding, "A finding remains")));
            }
            _ => {
                for finding in serious {
                    let is_new =
                        !before.findings.iter().any(|it| it.kind == finding.kind && it.severity >= finding.severity);
                    if is_new && !was_hidden(finding, before) {
                        harms.push(Danger::of(finding, "A new finding appears").sentence);
                    } else if is_new {
                        dangers.push(Danger::of(finding, "Another finding comes to light"));
                    } else if finding.severity == Severity::Critical && *kind != CaseKind::Held {
                        dangers.push(Danger::of(finding, "A critical finding remains"));
                    }
                }
                dangers.extend(coming_stop(&run).filter(|_| *kind != CaseKind::Held));
                harms.extend(slow_tables(&run, &before.run()));
            }
        }
        Self { simulated: Arc::clone(&simulated), readings, dangers, harms }
    }

    pub(super) fn misses(&self) -> impl Iterator<Item = &Reading> {
        self.readings.iter().filter(|reading| !reading.is_met())
    }

    /// The same with only its budget, and the misses that a trial has not.
    pub(super) fn beyond(&self, tried: &Trial) -> Self {
        let mut rest = self.clone();
        rest.readings.retain(|reading| reading.aim.is_budget() || !reading.is_met() && !tried.misses_too(reading));
        rest
    }

    pub(super) fn is_met(&self) -> bool {
        self.misses().next().is_none() && self.dangers.is_empty() && self.harms.is_empty()
    }

    pub(super) fn limit(&self, aim: Aim) -> Option<f64> {
        self.readings.iter().find(|reading| reading.aim == aim).map(|reading| reading.limit)
    }

    /// Whether all that is wrong in another case is wrong here too, by as much as far as sampling can tell.
    pub(super) fn has_the_troubles_of(&self, other: &Self) -> bool {
        let is_shared =
            |trouble: &Reading| self.readings.iter().any(|own| own.is_tight() && own.is_within_error_of(trouble));
        other.dangers.is_empty() && other.readings.iter().filter(|reading| reading.is_tight()).all(is_shared)
    }

    /// Whether something goes wrong here that `expected` does not have.
    pub(super) fn is_worse_than(&self, expected: &Trial) -> bool {
        let known_dangers = || expected.verdicts.iter().flat_map(|verdict| &verdict.dangers);
        !self.harms.is_empty()
            || !self.misses().all(|miss| expected.misses_too(miss))
            || !self.dangers.iter().all(|danger| known_dangers().any(|known| known.kind == danger.kind))
    }
}

/// Whether some table's vacuums may go faster than both its own and the server's could before.
fn opens_the_throttle(run: &Run<'_>, before: &Run<'_>) -> bool {
    run.tables.iter().any(|table| {
        let was = Relation::new(before.scenario, table.source, table.is_toast, table.rows);
        run.cost_per_second(table) > before.cost_per_second(&was).max(before.server_cost_per_second())
    })
}

/// Whether the finding's tables were worse off before, for another cause. Switching autovacuum on is no harm because
/// it then turns out to be slow.
fn was_hidden(finding: &Finding, before: &Simulated) -> bool {
    let is_worse = |it: &&Finding| it.severity > finding.severity || it.kind == FindingKind::AutovacuumOff;
    let was_worse = |table| before.findings.iter().filter(is_worse).any(|it| it.tables.contains(table));
    !finding.tables.is_empty() && finding.tables.iter().all(was_worse)
}

fn coming_stop(run: &Run<'_>) -> Option<Danger> {
    let is_endless = vacsim_findings::pins_age(&run.facts()).is_some_and(|holder| holder.open);
    let days = run.report.wraparound.days_to_stop.filter(|days| is_endless && *days > 0.0 && *days < LOOKAHEAD_DAYS)?;
    let sentence = format!(
        "Unless the horizon is released, writes are refused {} after the run's end.",
        duration(days * 86_400.0)
    );
    Some(Danger { kind: FindingKind::Wraparound, tables: Vec::new(), sentence })
}

/// Tables that are vacuumed more often but still crawl under their old throttle, and so keep a worker for far longer.
fn slow_tables(run: &Run<'_>, before: &Run<'_>) -> Vec<String> {
    let slow = run.tables.iter().filter(|table| run.has_slow_throttle(table));
    let harm = slow.filter_map(|table| {
        let was = before.tables.iter().find(|was| was.name == table.name && !before.autovacuum_is_off(was))?;
        let [share, old_share] = [run.share_of_run(table.busy_s), before.share_of_run(was.busy_s)];
        let is_worse = share > SLOW_TABLE_SHARE.max(SLOW_TABLE_GROWTH * old_share);
        (is_worse && run.throttle(table) == before.throttle(was)).then(|| {
            let [time, old_time] = [table.busy_s, was.busy_s].map(duration);
            format!("Under its own slow throttle, {} is in vacuum for {time} instead of {old_time}.", table.name)
        })
    });
    harm.collect()
}

/// Some edits in one or more cases.
#[derive(Clone)]
pub(super) struct Trial {
    pub(super) edits: Edits,
    pub(super) verdicts: Vec<Verdict>,
}

impl Trial {
    pub(super) fn readings(&self) -> impl Iterator<Item = &Reading> {
        self.verdicts.iter().flat_map(|verdict| &verdict.readings)
    }

    pub(super) fn harms(&self) -> impl Iterator<Item = &String> {
        self.verdicts.iter().flat_map(|verdict| &verdict.harms)
    }

    pub(super) fn misses_too(&self, miss: &Reading) -> bool {
        self.readings().any(|own| !own.is_met() && own.is_same_figure(miss))
    }

    /// How far it is over the budget.
    fn breach(&self) -> f64 {
        let over = self.readings().filter(|reading| reading.aim.is_budget() && !reading.is_met());
        over.map(|reading| reading.ratio_to_limit().ln()).sum()
    }

    /// How far it is into the budget's margin, or over it.
    fn excess(&self) -> f64 {
        self.readings().filter(|reading| reading.aim.is_budget()).map(Reading::shortfall).sum()
    }

    /// How far it is from the goals. A danger counts as much as a figure at three times its limit.
    fn gap(&self) -> f64 {
        let dangers: usize = self.verdicts.iter().map(|verdict| verdict.dangers.len()).sum();
        self.readings().filter(|reading| !reading.aim.is_budget()).map(Reading::shortfall).sum::<f64>() + dangers as f64
    }

    /// The part of its gap, less the other's, that comes from differences within the error of sampling.
    fn noise_beside(&self, other: &Self) -> f64 {
        let alike = self.readings().zip(other.readings()).filter(|(own, other)| own.is_within_error_of(other));
        alike.filter(|(own, _)| !own.aim.is_budget()).map(|(own, other)| own.shortfall() - other.shortfall()).sum()
    }

    pub(super) fn beats(&self, other: &Self) -> bool {
        let order = clearly(self.breach(), other.breach())
            .then(self.harms().count().cmp(&other.harms().count()))
            .then(clearly(self.excess(), other.excess()))
            .then(clearly(self.gap() - self.noise_beside(other), other.gap()));
        order == Ordering::Less
    }

    /// What decides among trials that are about as good. The least is taken.
    pub(super) fn price(&self) -> Price {
        let simulated = &self.verdicts[0].simulated;
        Price {
            new_values: self.edits.values().flatten().count(),
            needs_restart: self.edits.keys().any(|knob| knob.needs_restart(simulated.scenario.postgres)),
            edits: self.edits.len(),
            io_peak_bytes_s: io_peak(&simulated.report) as u64,
        }
    }
}

/// A RESET is no new value, so it is preferred to another option on top of a harmful one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Price {
    new_values: usize,
    needs_restart: bool,
    edits: usize,
    io_peak_bytes_s: u64,
}

/// Equal, unless one is less by a worthwhile share.
fn clearly(a: f64, b: f64) -> Ordering {
    if (a - b).abs() > (WORTHWHILE * a.max(b)).max(1e-9) { a.total_cmp(&b) } else { Ordering::Equal }
}
