//! Climbing towards the goals one move at a time, and dropping the changes that turn out not to be needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use vacsim::{Report, RunOptions, Scenario};

use super::goals::{Goals, Reading, hardest};
use super::moves::moves;
use crate::levers::{Edits, Knob, edited};
use crate::run::Run;
use crate::{Error, Runner};

/// The search aims at this share of each goal, so that other seeds meet it too.
pub(super) const MARGIN: f64 = 0.9;
/// A change must close this share of the gap to be worth making.
const WORTHWHILE: f64 = 0.05;
/// Of more changes than this, a storage parameter is dropped from all its tables at once, which bounds the runs.
const PRUNED_SINGLY: usize = 8;

/// A simulation of some edits.
pub(super) struct Trial {
    pub(super) edits: Edits,
    pub(super) scenario: Scenario,
    pub(super) report: Report,
    pub(super) readings: Vec<Reading>,
}

impl Trial {
    pub(super) fn new(edits: Edits, scenario: Scenario, report: Report, goals: &Goals) -> Self {
        let readings = goals.read(&Run::new(&scenario, &report));
        Self { edits, scenario, report, readings }
    }

    pub(super) fn run(&self) -> Run<'_> {
        Run::new(&self.scenario, &self.report)
    }

    pub(super) fn misses(&self) -> impl Iterator<Item = &Reading> {
        self.readings.iter().filter(|reading| !reading.is_met())
    }

    pub(super) fn is_met(&self) -> bool {
        self.misses().next().is_none()
    }

    /// How far it is over the budget. Logarithms keep one hopeless figure from hiding the others.
    fn excess(&self) -> f64 {
        self.misses().filter(|reading| reading.aim.is_budget()).map(|reading| reading.strain().ln()).sum()
    }

    /// How far it is from the goals, likewise.
    fn gap(&self) -> f64 {
        let goals = self.readings.iter().filter(|reading| !reading.aim.is_budget());
        goals.map(|reading| (reading.strain() / MARGIN).ln().max(0.0)).sum()
    }

    /// The budget comes before the goals.
    fn beats(&self, other: &Self) -> bool {
        let is_less = |mine: f64, theirs: f64| mine < (1.0 - WORTHWHILE) * theirs;
        is_less(self.excess(), other.excess()) || self.excess() <= other.excess() && is_less(self.gap(), other.gap())
    }

    /// Among trials that are about as near the goals: the fewest changes, then no restart, then the gentlest.
    fn price(&self) -> (usize, bool, u64) {
        let restarts = self.edits.keys().any(|knob| knob.needs_restart(self.scenario.postgres));
        (self.edits.len(), restarts, crate::measure::io_peak(&self.report) as u64)
    }
}

/// A search on one scenario, with one seed and scale.
pub(super) struct Search<'a> {
    scenario: Scenario,
    options: RunOptions,
    goals: Goals,
    runner: Runner<'a>,
    pub(super) tried: Vec<Arc<Trial>>,
    pub(super) stopped: bool,
}

impl<'a> Search<'a> {
    pub(super) fn new(scenario: Scenario, options: RunOptions, goals: Goals, runner: Runner<'a>) -> Self {
        Self { scenario, options, goals, runner, tried: Vec::new(), stopped: false }
    }

    fn known(&self, edits: &Edits) -> Option<Arc<Trial>> {
        self.tried.iter().find(|trial| trial.edits == *edits).cloned()
    }

    /// The trials of these edits, less those that were stopped. None is simulated twice.
    pub(super) fn attempt(&mut self, stage: &str, candidates: &[Edits]) -> Result<Vec<Arc<Trial>>, Error> {
        let mut new: Vec<&Edits> = Vec::new();
        for edits in candidates {
            if self.known(edits).is_none() && !new.contains(&edits) {
                new.push(edits);
            }
        }
        let job = |at: usize| Ok((edited(&self.scenario, new[at]), self.options));
        let digest = |at: usize, scenario, report| Trial::new(new[at].clone(), scenario, report, &self.goals);
        let trials = self.runner.batch(stage, new.len(), job, digest)?;
        self.stopped |= trials.iter().any(Option::is_none);
        self.tried.extend(trials.into_iter().flatten().map(Arc::new));
        Ok(candidates.iter().filter_map(|edits| self.known(edits)).collect())
    }

    /// Makes the best of the moves that `allows` lets through, while that helps and for at most so many rounds.
    pub(super) fn climb(
        &mut self,
        stage: &str,
        start: Edits,
        rounds: usize,
        allows: impl Fn(&Knob) -> bool,
    ) -> Result<Edits, Error> {
        let Some(mut best) = self.attempt(stage, std::slice::from_ref(&start))?.pop() else { return Ok(start) };
        for round in 1..=rounds {
            let with =
                |edits: Edits| best.edits.clone().into_iter().chain(edits.into_iter().filter(|it| allows(&it.0)));
            let candidates: Vec<Edits> =
                moves(&best.run(), &self.goals).into_iter().map(|it| with(it).collect()).collect();
            let mut trials = self.attempt(&format!("{stage}, round {round}"), &candidates)?;
            trials.retain(|trial| trial.beats(&best));
            let front = trials.iter().filter(|trial| !trials.iter().any(|other| other.beats(trial)));
            let Some(next) = front.min_by_key(|trial| trial.price()).or(trials.first()) else { break };
            best = Arc::clone(next);
        }
        Ok(best.edits.clone())
    }

    /// Drops changes that the others can do without, and says of the rest what goes wrong without each.
    pub(super) fn prune(&mut self, mut edits: Edits) -> Result<(Edits, BTreeMap<Knob, String>), Error> {
        const STAGE: &str = "Dropping needless changes";
        let Some(full) = self.attempt(STAGE, std::slice::from_ref(&edits))?.pop() else {
            return Ok((edits, BTreeMap::new()));
        };
        loop {
            let is_many = edits.len() > PRUNED_SINGLY;
            let goes_with =
                |a: &Knob, b: &Knob| a == b || is_many && a.name == b.name && a.table.and(b.table).is_some();
            let without = |knob| edits.clone().into_iter().filter(|(other, _)| !goes_with(knob, other)).collect();
            let candidates: Vec<Edits> = edits.keys().map(without).collect();
            let trials = self.attempt(STAGE, &candidates)?;
            if self.stopped {
                return Ok((edits, BTreeMap::new()));
            }
            match trials.iter().filter(|trial| !full.beats(trial)).min_by_key(|trial| trial.price()) {
                Some(leaner) => edits = leaner.edits.clone(),
                None => {
                    let reasons = edits.keys().cloned().zip(trials.iter().map(|trial| reason(trial, &full))).collect();
                    return Ok((edits, reasons));
                }
            }
        }
    }
}

/// The figure that suffers most from leaving a change out.
fn reason(without: &Trial, with: &Trial) -> String {
    let strains: BTreeMap<_, _> = with.readings.iter().map(|it| ((it.aim, &it.table), it.strain())).collect();
    let loss = |it: &&Reading| it.strain() / strains.get(&(it.aim, &it.table)).map_or(MARGIN, |with| with.max(MARGIN));
    let worst = without.readings.iter().max_by(|a, b| loss(a).total_cmp(&loss(b))).or(hardest(&without.readings));
    worst.map(|reading| format!("Without it, {}.", reading.account())).unwrap_or_default()
}
