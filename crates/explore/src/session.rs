//! The scenario that is explored, and the runs that have been made of it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use vacsim_advisor::{Baseline, Error, Evaluation, Goals, Progress, Runner};
use vacsim_change::Variant;

use crate::edits::{self, Edit, Resolved};
use crate::event::Event;
use crate::input::Input;
use crate::jobs::Job;
use crate::shown::Shown;
use crate::view;

/// Enough to go back a few changes without running them again.
const KEPT_RESULTS: usize = 16;

pub(crate) struct Session {
    pub(crate) input: Input,
    baseline: Baseline,
    /// The run of the scenario as it is, once it has been made.
    unchanged: Mutex<Option<Arc<Evaluation>>>,
    /// The one last used comes last.
    results: Mutex<VecDeque<Shown>>,
}

impl Session {
    pub(crate) fn new(input: Input) -> Self {
        let baseline = Baseline::new(input.scenario.clone());
        Self { input, baseline, unchanged: Mutex::default(), results: Mutex::default() }
    }

    pub(crate) fn shown(&self, id: u64) -> Option<Shown> {
        lock(&self.results).iter().find(|shown| shown.id == id).cloned()
    }

    /// Sends the result of some edits, as `vacsim compare` gives it. If the scenario has ranges, those follow.
    pub(crate) fn forecast(&self, edits: &[Edit], job: &Job) -> Result<(), Event> {
        let resolved = edits::resolve(&self.baseline, edits)?;
        job.send(Event::Accepted { edits: resolved.edits.clone() });
        let watcher = |progress: Progress<'_>| job.tell(progress).is_wanted();
        let runner = Runner::new(self.input.options).watched_by(&watcher);
        let known = lock(&self.results).iter().find(|shown| shown.variant == resolved.variant).cloned();
        let shown = match known {
            Some(known) => known,
            None => {
                let before = self.unchanged(job)?;
                let after = match resolved.variant.0.is_empty() {
                    true => Arc::clone(&before),
                    false => Arc::new(Evaluation::run(&self.baseline, &resolved.variant, "Simulating", runner)?),
                };
                Shown::new(resolved.variant.clone(), before, after)
            }
        };
        self.show(&shown, &resolved, job);
        if shown.after.awaits_ranges() {
            let after = Arc::new(shown.after.with_ranges(runner)?);
            if job.is_wanted() {
                self.show(&Shown { after, ..shown }, &resolved, job);
            }
        }
        Ok(())
    }

    /// Every result needs it, so a change does not cancel it.
    fn unchanged(&self, job: &Job) -> Result<Arc<Evaluation>, Error> {
        let mut known = lock(&self.unchanged);
        if let Some(known) = &*known {
            return Ok(Arc::clone(known));
        }
        let watcher = |progress: Progress<'_>| job.tell(progress).is_in_time();
        let runner = Runner::new(self.input.options).watched_by(&watcher);
        let run = Evaluation::run(&self.baseline, &Variant::default(), "Simulating the server as it is", runner)?;
        Ok(Arc::clone(known.insert(Arc::new(run))))
    }

    fn show(&self, shown: &Shown, resolved: &Resolved, job: &Job) {
        let mut results = lock(&self.results);
        results.retain(|other| other.id != shown.id);
        results.push_back(shown.clone());
        if results.len() > KEPT_RESULTS {
            results.pop_front();
        }
        drop(results);
        job.send(Event::Result(Box::new(view::overview(&self.baseline, resolved, shown))));
    }

    /// Searches for settings from those that the edits give, so every edit stays unless the advice is about it.
    pub(crate) fn tune(&self, edits: &[Edit], job: &Job) -> Result<(), Event> {
        let scenario = edits::resolve(&self.baseline, edits)?.scenario;
        let watcher = |progress: Progress<'_>| job.tell(progress).is_wanted();
        let runner = Runner::new(self.input.options).watched_by(&watcher);
        let tuning = vacsim_advisor::tune(&scenario, Goals::default(), runner)?;
        if tuning.interrupted {
            return Err(Error::Stopped.into());
        }
        job.send(Event::Tuned { edits: view::advised_edits(&tuning), verdict: view::verdict(&tuning) });
        Ok(())
    }
}

/// What is locked is sound at every moment, so a panic elsewhere does not spoil it.
fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
