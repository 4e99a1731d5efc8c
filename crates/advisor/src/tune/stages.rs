//! The stages of tuning, in the order in which they run.

use std::sync::Arc;

use vacsim_change::Edits;
use vacsim_findings::FindingKind;

use super::case::{Case, CaseKind};
use super::goals::Goals;
use super::search::{CaseId, Reasons, Search};
use super::trial::{Simulated, Trial, Verdict};
use crate::error::Error;
use crate::runner::Runner;

const ROUNDS: usize = 6;
const HEADROOM_ROUNDS: usize = 2;
const REPAIR_ROUNDS: usize = 3;
/// With more vacuums than this a run takes seconds, so the search begins on the first of so many parts of it.
const MANY_VACUUMS: u64 = 100_000;
const PARTS: u64 = 6;
const FRESH_SEEDS: u64 = 2;

/// The advice so far, and what it has been tried on.
pub(super) struct Tuner<'a> {
    pub(super) search: Search<'a>,
    /// The goals as they were given, without the defaults of the budget.
    pub(super) asked: Goals,
    pub(super) edits: Edits,
    pub(super) reasons: Reasons,
    /// Why changes that would have helped are not advised, a sentence each.
    pub(super) withdrawn: Vec<String>,
    /// The scenario as it was given.
    pub(super) given: CaseId,
    /// The same without the holders of the horizon, if they do harm.
    pub(super) unheld: CaseId,
    /// The cases that the advice is confirmed on.
    pub(super) confirmations: Vec<CaseId>,
    /// The advice in the cases that have shaped it, which shows the misses to expect elsewhere.
    pub(super) expected: Trial,
    /// Those cases.
    shaping: Vec<CaseId>,
    /// Other states that the server may be in, in which the advice must hold too.
    other_states: Vec<Case>,
    has_many_vacuums: bool,
}

impl<'a> Tuner<'a> {
    /// Runs the scenario as it is, which fixes the budget's defaults and the cases.
    pub(super) fn start(given: Case, goals: Goals, runner: Runner<'a>) -> Result<Self, Error> {
        let job = |_| Ok((given.scenario.clone(), given.options));
        let digest = |_, scenario, report| Arc::new(Simulated::new(scenario, report));
        let before = runner.batch("Running it as it is", 1, job, digest)?.pop().flatten().ok_or(Error::Stopped)?;
        let run = before.run();
        let mut search = Search::new(Arc::clone(&before), goals.with_budget_for(&run), runner);
        let given_id = search.add(given.clone());
        let as_it_is = search.verdict(given_id, &Edits::new()).ok_or(Error::Stopped)?;
        let is_held = !as_it_is.is_met()
            && vacsim_findings::held_by(&run.facts())
                .and_then(|holder| holder.step.as_ref())
                .is_some_and(|step| step.action.is_hold());
        let unheld = if is_held { given.without_holders() } else { given };
        let is_starved = before.findings.iter().any(|finding| finding.kind == FindingKind::Starved);
        let other_states = unheld.all_due(&run, is_starved).into_iter().chain(unheld.alternatives()).collect();
        Ok(Self {
            unheld: if is_held { search.add(unheld) } else { given_id },
            given: given_id,
            search,
            asked: goals,
            edits: Edits::new(),
            reasons: Reasons::new(),
            withdrawn: Vec::new(),
            confirmations: Vec::new(),
            expected: Trial { edits: Edits::new(), verdicts: vec![as_it_is] },
            shaping: Vec::new(),
            other_states,
            has_many_vacuums: before.report.tables.iter().map(|table| table.autovacuums).sum::<u64>() > MANY_VACUUMS,
        })
    }

    pub(super) fn is_held(&self) -> bool {
        self.unheld != self.given
    }

    /// Finds the changes on coarse runs, and makes them hold in the other states too.
    pub(super) fn search_coarsely(&mut self) -> Result<(), Error> {
        const STATES: &str = "Trying other states";
        if self.expected.verdicts.iter().all(Verdict::is_met) {
            return Ok(());
        }
        let coarse = self.search.case(self.unheld).coarse();
        let opening = if self.has_many_vacuums { self.search_first_part(&coarse)? } else { None };
        self.search.exhausted.clone_from(&opening);
        self.shaping = vec![self.search.add(coarse)];
        let trials = self.search.attempt_each("Searching", &self.shaping, &[self.edits.clone(), Edits::new()])?;
        // The search goes on only if the whole duration has a trouble that its first part has not.
        match trials.into_iter().find(|trial| trial.edits == self.edits).zip(opening) {
            Some((whole, part)) if !whole.verdicts[0].is_worse_than(&part) => self.expected = whole,
            _ => self.improve("Searching", ROUNDS)?,
        }

        let others: Vec<_> = self.other_states.iter().map(|case| self.search.add(case.coarse())).collect();
        if !others.is_empty() && !self.edits.is_empty() {
            // The next stage begins with this run, unless a repair is needed. Here it keeps another core busy.
            let all = [&[self.coarse_at_higher_load()][..], &others].concat();
            self.search.attempt(STATES, &all, &self.edits)?;
        }
        self.repair(STATES, &others)
    }

    /// The trial of the changes that the first part of a case calls for, if it calls for any.
    fn search_first_part(&mut self, case: &Case) -> Result<Option<Trial>, Error> {
        const STAGE: &str = "Searching the first part";
        let part = [self.search.add(case.first_part(PARTS))];
        let edits = self.search.climb(STAGE, &part, Edits::new(), ROUNDS, |_| true)?;
        (self.edits, self.reasons) = self.search.prune(&part, edits)?;
        Ok(self.search.attempt(STAGE, &part, &self.edits)?.filter(|trial| !trial.edits.is_empty()))
    }

    /// Moves the same levers further if a higher load needs that, unless the present load suffers.
    pub(super) fn leave_headroom(&mut self) -> Result<(), Error> {
        const STAGE: &str = "Leaving room for more load";
        if self.edits.is_empty() {
            return Ok(());
        }
        let busy = [self.coarse_at_higher_load()];
        let is_set = |knob: &_| self.edits.get(knob).is_some_and(Option::is_some);
        let roomy = self.search.climb(STAGE, &busy, self.edits.clone(), HEADROOM_ROUNDS, is_set)?;
        if let Some(trial) = self.search.attempt(STAGE, &self.shaping, &roomy)?.filter(|it| !self.expected.beats(it)) {
            (self.edits, self.expected) = (roomy, trial);
        }
        Ok(())
    }

    fn coarse_at_higher_load(&mut self) -> CaseId {
        let busy = self.search.case(self.unheld).coarse().at_higher_load();
        self.search.add(if self.has_many_vacuums { busy.first_part(PARTS) } else { busy })
    }

    /// Runs the advice in full and on fresh seeds, and mends what the coarse runs had not shown.
    pub(super) fn confirm(&mut self) -> Result<(), Error> {
        const STAGE: &str = "Confirming";
        let unheld = self.search.case(self.unheld).clone();
        if self.edits.is_empty() && (self.is_held() || !self.expected.verdicts.iter().all(Verdict::is_met)) {
            return self.search.attempt(STAGE, &[self.unheld], &self.edits).map(drop);
        }
        self.confirmations = (1..=FRESH_SEEDS).map(|more| self.search.add(unheld.with_later_seed(more))).collect();
        let busy = self.search.add(unheld.with_later_seed(FRESH_SEEDS + 1).at_higher_load());
        let others: Vec<_> = self.other_states.iter().map(|case| self.search.add(case.clone())).collect();
        let mut binding = [&[self.unheld][..], &self.confirmations, &others].concat();
        if self.is_held() {
            binding.push(self.search.add(Case { kind: CaseKind::Held, ..self.search.case(self.given).clone() }));
        }
        self.confirmations.extend([busy].into_iter().chain(others));
        // The busiest run is the longest, so it goes first.
        let all = [&[busy][..], &binding].concat();
        self.search.attempt(STAGE, &all, &self.edits)?;
        self.repair("Searching in full", &binding)?;
        self.withdraw_if_unsafe(&binding)?;
        self.search.attempt(STAGE, &all, &self.edits).map(drop)
    }

    /// Climbs and prunes on the cases that shape the advice.
    fn improve(&mut self, stage: &str, rounds: usize) -> Result<(), Error> {
        let edits = self.search.climb(stage, &self.shaping, self.edits.clone(), rounds, |_| true)?;
        // One more case makes no change needless that the others need.
        if edits != self.edits || self.reasons.is_empty() {
            (self.edits, self.reasons) = self.search.prune(&self.shaping, edits)?;
        }
        if let Some(trial) = self.search.attempt(stage, &self.shaping, &self.edits)? {
            self.expected = trial;
        }
        Ok(())
    }

    /// Lets the cases in which the advice fares worse than expected shape it too.
    fn repair(&mut self, stage: &str, cases: &[CaseId]) -> Result<(), Error> {
        self.search.attempt(stage, cases, &self.edits)?;
        // The budget's default and what counts as new harm depend on how a case fares without the advice.
        self.search.attempt(stage, &self.surprising(cases), &Edits::new())?;
        let mut surprising = self.surprising(cases);
        // Seeds mostly fail alike, and each case multiplies the runs.
        surprising.dedup_by_key(|case| self.search.case(*case).kind.clone());
        if surprising.is_empty() || self.search.stopped {
            return Ok(());
        }
        self.shaping.extend(surprising);
        self.improve(stage, REPAIR_ROUNDS)
    }

    fn surprising(&self, cases: &[CaseId]) -> Vec<CaseId> {
        let is_worse = |verdict: Verdict| verdict.is_worse_than(&self.expected);
        cases.iter().copied().filter(|case| self.search.verdict(*case, &self.edits).is_some_and(is_worse)).collect()
    }

    /// No advice is better than advice that does harm or breaks a budget. Cutting back to the budget may do harm.
    fn withdraw_if_unsafe(&mut self, cases: &[CaseId]) -> Result<(), Error> {
        const STAGE: &str = "Confirming";
        let over_budget = |trial: &Trial| {
            let over = trial.readings().filter(|reading| reading.aim.is_budget() && !reading.is_met());
            over.map(|reading| format!("With them, {}.", reading.account())).collect::<Vec<_>>()
        };
        for case in cases {
            let faults = |trial: Trial| trial.harms().cloned().chain(over_budget(&trial)).collect::<Vec<_>>();
            if self.search.attempt(STAGE, &[*case], &self.edits)?.map(faults).is_none_or(|faults| faults.is_empty()) {
                continue;
            }
            let was_within =
                self.search.attempt(STAGE, &[*case], &Edits::new())?.is_some_and(|it| over_budget(&it).is_empty());
            let faults = self.search.attempt(STAGE, &[*case], &self.edits)?.map(faults).unwrap_or_default();
            if was_within && !faults.is_empty() {
                (self.edits, self.withdrawn) = (Edits::new(), faults);
                break;
            }
        }
        Ok(())
    }
}
