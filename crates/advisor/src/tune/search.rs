//! Climbing towards the goals one move at a time, and dropping the changes that turn out not to be needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use vacsim_change::{Edits, Knob, edited};

use super::case::Case;
use super::goals::Goals;
use super::moves::{cuts, moves};
use super::reading::{MARGIN, Reading};
use super::trial::{Simulated, Trial, Verdict};
use crate::error::Error;
use crate::runner::Runner;

/// Of more changes than this, a storage parameter is dropped from all its tables at once, which bounds the runs.
const MAX_PRUNED_SINGLY: usize = 8;

/// What goes wrong if each change alone is left out.
pub(super) type Reasons = BTreeMap<Knob, String>;

/// A case of one search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CaseId(usize);

/// Some cases, and every simulation of them so far. None is run twice.
pub(super) struct Search<'a> {
    pub(super) goals: Goals,
    runner: Runner<'a>,
    /// The scenario as it was given.
    before: Arc<Simulated>,
    cases: Vec<Case>,
    known: Vec<(CaseId, Edits, Arc<Simulated>)>,
    /// A trial that no move improved. What it misses calls for no move in another case.
    pub(super) exhausted: Option<Trial>,
    /// Simulations that ended.
    pub(super) runs: usize,
    /// The watcher has stopped one.
    pub(super) stopped: bool,
}

impl<'a> Search<'a> {
    pub(super) fn new(before: Arc<Simulated>, goals: Goals, runner: Runner<'a>) -> Self {
        Self { goals, runner, before, cases: Vec::new(), known: Vec::new(), exhausted: None, runs: 1, stopped: false }
    }

    pub(super) fn add(&mut self, case: Case) -> CaseId {
        self.cases.push(case);
        CaseId(self.cases.len() - 1)
    }

    pub(super) fn case(&self, id: CaseId) -> &Case {
        &self.cases[id.0]
    }

    /// Cases that differ only in what is judged share their simulations.
    fn simulated(&self, id: CaseId, edits: &Edits) -> Option<&Arc<Simulated>> {
        let case = self.case(id);
        if edits.is_empty() && case.options == self.runner.options && case.scenario == self.before.scenario {
            return Some(&self.before);
        }
        let is_alike = |other: &Case| other.options == case.options && other.scenario == case.scenario;
        let found =
            self.known.iter().find(|(other, known, _)| known == edits && (*other == id || is_alike(self.case(*other))));
        found.map(|(.., simulated)| simulated)
    }

    /// `None` if that has not been simulated.
    pub(super) fn verdict(&self, case: CaseId, edits: &Edits) -> Option<Verdict> {
        let simulated = Arc::clone(self.simulated(case, edits)?);
        Some(Verdict::new(simulated, self.baseline(case), &self.case(case).kind, &self.goals))
    }

    /// A case without edits, or else the nearest that has been run: its scenario on another seed or scale, if possible.
    fn baseline(&self, id: CaseId) -> &Simulated {
        let unedited = self.known.iter().filter(|(_, edits, _)| edits.is_empty()).map(|(.., simulated)| simulated);
        let mut all = std::iter::once(&self.before).chain(unedited);
        let alike = || all.find(|simulated| simulated.scenario == self.case(id).scenario);
        self.simulated(id, &Edits::new()).or_else(alike).unwrap_or(&self.before)
    }

    /// The trials of these edits, less those that were stopped.
    pub(super) fn attempt_each(
        &mut self,
        stage: &str,
        cases: &[CaseId],
        candidates: &[Edits],
    ) -> Result<Vec<Trial>, Error> {
        let mut new = Vec::new();
        for job in candidates.iter().flat_map(|edits| cases.iter().map(move |case| (*case, edits))) {
            if self.simulated(job.0, job.1).is_none() && !new.contains(&job) {
                new.push(job);
            }
        }
        let job = |at: usize| {
            let (case, edits) = (self.case(new[at].0), new[at].1);
            Ok((edited(&case.scenario, edits), case.options))
        };
        let ended = self.runner.batch(stage, new.len(), job, |_, scenario, report| Simulated::new(scenario, report))?;
        for ((case, edits), simulated) in new.into_iter().zip(ended) {
            self.stopped |= simulated.is_none();
            self.runs += usize::from(simulated.is_some());
            self.known.extend(simulated.map(|simulated| (case, edits.clone(), Arc::new(simulated))));
        }
        let trial = |edits: &Edits| {
            let verdicts = cases.iter().map(|case| self.verdict(*case, edits)).collect::<Option<_>>()?;
            Some(Trial { edits: edits.clone(), verdicts })
        };
        Ok(candidates.iter().filter_map(trial).collect())
    }

    /// `None` if it was stopped.
    pub(super) fn attempt(&mut self, stage: &str, cases: &[CaseId], edits: &Edits) -> Result<Option<Trial>, Error> {
        Ok(self.attempt_each(stage, cases, std::slice::from_ref(edits))?.pop())
    }

    /// Makes the best of the moves that `allows` lets through, while that helps and for at most so many rounds.
    pub(super) fn climb(
        &mut self,
        stage: &str,
        cases: &[CaseId],
        start: Edits,
        rounds: usize,
        allows: impl Fn(&Knob) -> bool,
    ) -> Result<Edits, Error> {
        let Some(mut best) = self.attempt(stage, cases, &start)? else { return Ok(start) };
        for round in 1..=rounds {
            let stage = format!("{stage}, round {round}");
            let mut next = self.best_move(&stage, cases, &best, cuts, &allows)?;
            if next.is_none() {
                next = self.best_move(&stage, cases, &best, moves, &allows)?;
            }
            let Some(next) = next else { break };
            best = next;
        }
        Ok(best.edits)
    }

    fn best_move(
        &mut self,
        stage: &str,
        cases: &[CaseId],
        from: &Trial,
        offer: fn(&Verdict) -> Vec<Edits>,
        allows: impl Fn(&Knob) -> bool,
    ) -> Result<Option<Trial>, Error> {
        let (before, target) = (Arc::clone(&self.before), self.goals.target.unwrap_or_default());
        let after = |more: Edits| {
            let mut edits = from.edits.clone();
            edits.extend(target.fit(&before.scenario, more).into_iter().filter(|(knob, _)| allows(knob)));
            edits.retain(|knob, value| knob.written(&before.scenario) != value.as_ref());
            edits
        };
        // A move is tried in every case only if it helps in the one that called for it.
        let mut candidates = Vec::new();
        for (at, verdict) in from.verdicts.iter().enumerate() {
            let is_as_fine =
                |earlier: &usize| self.case(cases[*earlier]).options.scale == self.case(cases[at]).options.scale;
            if (0..at).filter(is_as_fine).any(|earlier| from.verdicts[earlier].has_the_troubles_of(verdict)) {
                continue;
            }
            let open = self.exhausted.as_ref().map_or_else(|| verdict.clone(), |tried| verdict.beyond(tried));
            let offered: Vec<_> = offer(&open).into_iter().map(after).collect();
            let here = Trial { edits: from.edits.clone(), verdicts: vec![verdict.clone()] };
            let trials = self.attempt_each(stage, &cases[at..=at], &offered)?;
            candidates.extend(trials.into_iter().filter(|trial| trial.beats(&here)).map(|trial| trial.edits));
        }
        let mut trials = self.attempt_each(stage, cases, &candidates)?;
        trials.retain(|trial| trial.beats(from));
        Ok(cheapest_of_the_best(&trials).cloned())
    }

    /// Drops changes that the others can do without, and says of the rest what goes wrong without each.
    pub(super) fn prune(&mut self, cases: &[CaseId], mut edits: Edits) -> Result<(Edits, Reasons), Error> {
        const STAGE: &str = "Dropping needless changes";
        let Some(mut best) = self.attempt(STAGE, cases, &edits)? else { return Ok((edits, Reasons::new())) };
        loop {
            let candidates: Vec<_> = edits.keys().map(|knob| without(&edits, knob)).collect();
            let trials = self.attempt_each(STAGE, cases, &candidates)?;
            if self.stopped {
                return Ok((edits, Reasons::new()));
            }
            let as_good: Vec<_> = trials.iter().filter(|trial| !best.beats(trial)).cloned().collect();
            let Some(leaner) = cheapest_of_the_best(&as_good) else {
                let reasons = edits.keys().cloned().zip(trials.iter().map(|trial| reason(trial, &best))).collect();
                return Ok((edits, reasons));
            };
            edits = leaner.edits.clone();
            // The bar never sinks, so that small losses cannot add up.
            if leaner.beats(&best) {
                best = leaner.clone();
            }
        }
    }
}

fn cheapest_of_the_best(trials: &[Trial]) -> Option<&Trial> {
    let unbeaten = trials.iter().filter(|trial| !trials.iter().any(|other| other.beats(trial)));
    unbeaten.min_by_key(|trial| trial.price()).or(trials.first())
}

/// The edits less one, and less those that go with it.
fn without(edits: &Edits, knob: &Knob) -> Edits {
    // A table shares the server's cost limit again only when both its own limit and its own delay are gone.
    let resets_throttle = |knob: &Knob| edits[knob].is_none() && knob.name.contains("_cost_");
    let goes = |other: &Knob| {
        let is_alike =
            edits.len() > MAX_PRUNED_SINGLY && knob.name == other.name && knob.table.and(other.table).is_some();
        knob == other || is_alike || knob.table == other.table && resets_throttle(knob) && resets_throttle(other)
    };
    edits.clone().into_iter().filter(|(other, _)| !goes(other)).collect()
}

/// What suffers most from leaving a change out.
fn reason(without: &Trial, with: &Trial) -> String {
    let mut losses = Vec::new();
    for (without, with) in without.verdicts.iter().zip(&with.verdicts) {
        let ratios: BTreeMap<_, _> =
            with.readings.iter().map(|it| ((it.aim, &it.table), it.ratio_to_limit())).collect();
        let loss = |it: &Reading| it.ratio_to_limit() / ratios.get(&(it.aim, &it.table)).unwrap_or(&0.0).max(MARGIN);
        losses.extend(without.readings.iter().map(|it| (loss(it), it)).filter(|(loss, _)| *loss > 1.0));
    }
    if let Some((_, reading)) = losses.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
        return format!("Without it, {}.", reading.account());
    }
    let dangers = without.verdicts.iter().flat_map(|verdict| &verdict.dangers).map(|danger| &danger.sentence);
    without
        .harms()
        .chain(dangers)
        .next()
        .map(|sentence| format!("Without it, the advice is not safe. {sentence}"))
        .unwrap_or_default()
}
