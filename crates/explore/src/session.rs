//! The scenario that is explored, and the runs that have been made of it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use vacsim::{RunOptions, Scale, Scenario};
use vacsim_advisor::{Baseline, Error, Evaluation, Goals, Progress, Runner};
use vacsim_change::Variant;

use crate::edits::{self, Edit};
use crate::event::Event;
use crate::jobs::Job;
use crate::view::{self, Precision};

/// If the baseline took longer than this on pages, a variant is first run in the mean-field model, so that the charts follow the slider.
const SLOW_RUN: Duration = Duration::from_millis(400);
/// Enough to go back a few changes without running them again.
const KEPT_EVALUATIONS: usize = 18;
const KEPT_RESULTS: usize = 12;

pub(crate) struct Session {
    baseline: Baseline,
    scenario: Scenario,
    options: RunOptions,
    source: String,
    is_slow: OnceLock<bool>,
    /// The one last used comes last.
    evaluations: Mutex<VecDeque<(Variant, Precision, Arc<Evaluation>)>>,
    results: Mutex<VecDeque<Shown>>,
}

/// A result that a page was given, and may ask more about.
#[derive(Clone)]
pub(crate) struct Shown {
    id: u64,
    pub(crate) baseline: Arc<Evaluation>,
    /// None while no control is changed.
    pub(crate) variant: Option<Arc<Evaluation>>,
}

impl Shown {
    /// The side that the controls stand at.
    pub(crate) fn latest(&self) -> &Evaluation {
        self.variant.as_ref().unwrap_or(&self.baseline)
    }
}

impl Session {
    pub(crate) fn new(scenario: Scenario, options: RunOptions, source: String) -> Self {
        Self {
            baseline: Baseline::new(scenario.clone()),
            scenario,
            options,
            source,
            is_slow: OnceLock::new(),
            evaluations: Mutex::default(),
            results: Mutex::default(),
        }
    }

    pub(crate) fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn shown(&self, id: u64) -> Option<Shown> {
        lock(&self.results).iter().find(|shown| shown.id == id).cloned()
    }

    /// Sends the result of some edits at each precision in turn. Both sides are always run alike.
    pub(crate) fn forecast(&self, edits: &[Edit], job: &Job) -> Result<(), Event> {
        let ((variant, _), unchanged) = (edits::resolve(&self.baseline, edits)?, Variant::default());
        let began = Instant::now();
        let baseline = self.evaluate(&unchanged, Precision::Full, job)?;
        let is_on_pages = baseline.outcome().report.tables.iter().any(|table| table.sampling.effort > 0);
        let is_slow = *self
            .is_slow
            .get_or_init(|| self.options.scale == Scale::Auto && is_on_pages && began.elapsed() > SLOW_RUN);
        let mut ladder = [Precision::Full, Precision::Ranged].into_iter();
        let known = ladder.rfind(|precision| self.recall(&variant, *precision).is_some());
        let first = known.unwrap_or(if is_slow { Precision::Rough } else { Precision::Full });
        for precision in [Precision::Rough, Precision::Full, Precision::Ranged].into_iter().filter(|it| *it >= first) {
            let baseline = self.evaluate(&unchanged, precision, job)?;
            let changed = (variant != unchanged).then(|| self.evaluate(&variant, precision, job)).transpose()?;
            let shown = self.keep(baseline, changed);
            let overview = view::overview(shown.id, precision, &shown.baseline, shown.variant.as_deref());
            job.send(Event::Result(Box::new(overview)));
            if is_slow && precision == Precision::Full {
                // The next change will want it.
                self.evaluate(&unchanged, Precision::Rough, job)?;
            }
        }
        Ok(())
    }

    fn rough_options(&self) -> RunOptions {
        if self.options.scale == Scale::Auto { self.options.with_scale(Scale::Quick) } else { self.options }
    }

    /// Searches for settings from the scenario's own, under the version, load and maintenance that the edits give.
    pub(crate) fn tune(&self, edits: &[Edit], job: &Job) -> Result<(), Event> {
        let mut edits: Vec<_> = edits.iter().filter(|edit| !edits::is_parameter(edit)).cloned().collect();
        let (_, scenario) = edits::resolve(&self.baseline, &edits)?;
        let watcher = |progress: Progress<'_>| job.watch(progress);
        let tuning = vacsim_advisor::tune(&scenario, Goals::default(), Runner::new(self.options).watched_by(&watcher))?;
        if tuning.interrupted {
            return Err(Error::Stopped.into());
        }
        edits.extend(tuning.scenario.iter().flat_map(|tuned| edits::between(&scenario, tuned)));
        job.send(Event::Tuned { edits, met: tuning.met, sentences: view::advice(&tuning) });
        Ok(())
    }

    fn evaluate(&self, variant: &Variant, precision: Precision, job: &Job) -> Result<Arc<Evaluation>, Error> {
        if let Some(known) = self.recall(variant, precision) {
            return Ok(known);
        }
        let watcher = |progress: Progress<'_>| job.watch(progress);
        let options = if precision == Precision::Rough { self.rough_options() } else { self.options };
        let runner = Runner::new(options).watched_by(&watcher);
        let stage = if variant.0.is_empty() { "Simulating the baseline" } else { "Simulating your changes" };
        let evaluation = Arc::new(match precision {
            Precision::Ranged => {
                self.evaluate(variant, Precision::Full, job)?.with_range("Finding the range", runner)?
            }
            _ => Evaluation::run(&self.baseline, variant, stage, runner)?,
        });
        let mut evaluations = lock(&self.evaluations);
        evaluations.push_back((variant.clone(), precision, Arc::clone(&evaluation)));
        if evaluations.len() > KEPT_EVALUATIONS {
            let oldest_variant = evaluations.iter().position(|(variant, ..)| !variant.0.is_empty());
            evaluations.remove(oldest_variant.unwrap_or_default());
        }
        Ok(evaluation)
    }

    fn recall(&self, variant: &Variant, precision: Precision) -> Option<Arc<Evaluation>> {
        let mut evaluations = lock(&self.evaluations);
        let position = evaluations.iter().position(|known| (&known.0, known.1) == (variant, precision))?;
        let known = evaluations.remove(position)?;
        evaluations.push_back(known.clone());
        Some(known.2)
    }

    fn keep(&self, baseline: Arc<Evaluation>, variant: Option<Arc<Evaluation>>) -> Shown {
        let mut results = lock(&self.results);
        let shown = Shown { id: results.back().map_or(1, |last| last.id + 1), baseline, variant };
        results.push_back(shown.clone());
        if results.len() > KEPT_RESULTS {
            results.pop_front();
        }
        shown
    }
}

/// The lists are sound at every moment, so a panic elsewhere does not spoil them.
fn lock<T>(list: &Mutex<T>) -> MutexGuard<'_, T> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}
