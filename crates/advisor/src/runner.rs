//! Many simulations at once, on rayon's threads. Results keep the order of their jobs, so threads change nothing.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rayon::iter::{ParallelBridge, ParallelIterator};
use vacsim::{Report, RunOptions, Scenario, Simulation};

use crate::error::Error;

/// Progress is summed over threads in these parts of a run.
const PARTS: u64 = 1000;
const MAX_SEEDS: u64 = 1000;

/// How far the present stage of some work has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done.
    pub stage: &'a str,
    /// The simulations that it takes.
    pub runs: usize,
    /// Those that are done, with fractions for the ones under way.
    pub done: f64,
}

/// How simulations are run, and who watches them.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub(crate) options: RunOptions,
    seeds: u64,
    watcher: &'a (dyn Fn(Progress<'_>) -> bool + Sync),
}

impl<'a> Runner<'a> {
    /// Runs each scenario once, with these options.
    pub fn new(options: RunOptions) -> Self {
        Self { options, seeds: 1, watcher: &|_| true }
    }

    /// Runs each scenario with this many seeds, counting up from the one in the options.
    pub fn with_seeds(self, seeds: u64) -> Self {
        Self { seeds: seeds.max(1), ..self }
    }

    /// Tells `watcher` of progress, often and from any thread. Once it returns false, the result so far is given.
    pub fn watched_by(self, watcher: &'a (dyn Fn(Progress<'_>) -> bool + Sync)) -> Self {
        Self { watcher, ..self }
    }

    pub(crate) fn seeds(&self) -> Result<Vec<u64>, Error> {
        Error::unless_at_most("seeds", self.seeds, MAX_SEEDS)?;
        Ok((0..self.seeds).map(|at| self.options.seed.wrapping_add(at)).collect())
    }

    /// Runs what `job` makes of each number below `runs`, and keeps what `digest` makes of its report. A run that the
    /// watcher stopped gives `None`.
    pub(crate) fn batch<T: Send>(
        &self,
        stage: &str,
        runs: usize,
        job: impl Fn(usize) -> Result<(Scenario, RunOptions), Error> + Sync,
        digest: impl Fn(usize, Scenario, Report) -> T + Sync,
    ) -> Result<Vec<Option<T>>, Error> {
        let (parts, failed) = (AtomicU64::new(0), AtomicBool::new(false));
        let goes_on = |more: u64| {
            let done = (parts.fetch_add(more, Relaxed) + more) as f64 / PARTS as f64;
            (self.watcher)(Progress { stage, runs, done }) && !failed.load(Relaxed)
        };
        let run = |at: usize| -> Result<Option<T>, Error> {
            if !goes_on(0) {
                return Ok(None);
            }
            let (scenario, options) = job(at)?;
            Ok(simulate(&scenario, options, goes_on)?.map(|report| digest(at, scenario, report)))
        };
        // The bridge hands jobs out one at a time and in order, which evens out runs of unequal length.
        let mut results: Vec<_> =
            (0..runs).par_bridge().map(|at| (at, run(at).inspect_err(|_| failed.store(true, Relaxed)))).collect();
        results.sort_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

fn simulate(scenario: &Scenario, options: RunOptions, goes_on: impl Fn(u64) -> bool) -> Result<Option<Report>, Error> {
    let mut simulation = Simulation::new(scenario, options)?;
    let mut told = 0;
    while simulation.run_some() {
        let share = simulation.end().map_or(0.0, |end| simulation.now().as_secs_f64() / end.as_secs_f64());
        let parts = ((share * PARTS as f64) as u64).clamp(told, PARTS);
        if !goes_on(parts - std::mem::replace(&mut told, parts)) {
            return Ok(None);
        }
    }
    goes_on(PARTS - told);
    Ok(Some(simulation.report()))
}

/// What a report rests on, a sentence each.
pub(crate) fn cautions(report: &Report) -> Vec<String> {
    let is_sampled = report.tables.iter().any(|table| table.sampling.scale > 1.0 || table.sampling.skipped_share > 0.0);
    let sampling = is_sampled.then(|| {
        "Not every row was simulated, so a difference counts only if it exceeds the model's error.".to_owned()
    });
    report.warnings.iter().map(|warning| warning.message.clone()).chain(sampling).collect()
}
