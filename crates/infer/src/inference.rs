//! Leading a server's tables from their observations to a scenario.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use vacsim::scenario::Step;
use vacsim::{Scenario, SimTime};
use vacsim_ingest::statistics::Statistics;

use crate::build::model::Model;
use crate::build::period::Period;
use crate::build::remarks::{Guesses, Remark};
use crate::build::table::{self, Written};
use crate::build::{families, holders, origin, server, xids};
use crate::doubt;
use crate::draft::{Draft, Seen};
use crate::math::whole_millis;
use crate::observed::holds::{self, Hold};
use crate::observed::partitions::Rotation;
use crate::observed::{self, Observed};
use crate::priors::Priors;
use crate::rhythm::{self, History, Start};
use crate::sampler::{self, Posterior};
use crate::score::{self, Score};
use crate::summaries::marks::Marks;
use crate::summaries::replay::Replay;

/// How long a scenario made from a server's present state runs.
const FORECAST: SimTime = SimTime::from_secs(86_400);
/// The most tables that are simulated, and the writes that one must have. The others rest on their priors and marks.
const SIMULATED_TABLES: usize = 40;
const TELLING_WRITES: f64 = 100.0;
/// The row operations that all their runs may take, and those of one table. The test of the window gets a share on top.
const EFFORT: f64 = 12e6;
const TABLE_EFFORT: f64 = 3e6;
const TEST_EFFORT_SHARE: f64 = 0.25;
/// A table gets at least so many runs, on a smaller model if need be, and at most so many.
const RUNS: [f64; 2] = [10.0, 48.0];

/// There is nothing to make a scenario of.
#[derive(Debug, thiserror::Error)]
#[error("no table was seen with its statistics; name the database that has the tables, and let the sampling begin")]
#[non_exhaustive]
pub struct NoTables;

/// A scenario in the making.
#[derive(Debug)]
pub struct Inference<'a> {
    statistics: &'a Statistics,
    /// The version, settings and machine of the server that was seen.
    server: Scenario,
    notes: Vec<String>,
    tables: Vec<(Observed<'a>, Posterior)>,
    rotations: Vec<Rotation>,
    xid_rate: Option<f64>,
    holds: Vec<Hold<'a>>,
    /// What monitoring has of the same server.
    monitored: Option<History>,
    score: Option<Score>,
}

impl<'a> Inference<'a> {
    /// Weighs the evidence that needs no simulation.
    pub fn new(statistics: &'a Statistics) -> Result<Self, NoTables> {
        let mut notes = statistics.notes.clone();
        let server = server::scenario(statistics, &mut notes);
        let (observed, rotations) = observed::all(statistics, server.postgres, &mut notes);
        if observed.is_empty() {
            return Err(NoTables);
        }
        let xid_rate = server::xid_rate(statistics, &observed);
        let holds = holds::all(&statistics.pulses, xid_rate.unwrap_or_default());
        let infer = |observed| {
            let posterior = sampler::without_runs(&Priors::of(&observed, &server), &Marks::of(&observed, &server));
            (observed, posterior)
        };
        let tables = observed.into_par_iter().map(infer).collect();
        Ok(Self { statistics, server, notes, tables, rotations, xid_rate, holds, monitored: None, score: None })
    }

    /// Takes the rates and their rhythm from a longer history of the same server.
    pub fn follow(&mut self, history: History) {
        self.monitored = Some(history).filter(|history| history.ends_s().is_some());
    }

    /// Takes the version, settings, machine and storage parameters of a changed [`outline`](Self::outline) as those of
    /// the server that was seen. A history does not state them.
    pub fn assume(&mut self, changed: &Scenario) {
        self.server.postgres = changed.postgres;
        self.server.settings.clone_from(&changed.settings);
        self.server.machine.clone_from(&changed.machine);
        for ((observed, _), table) in self.tables.iter_mut().zip(&changed.tables) {
            observed.options.clone_from(&table.options);
        }
    }

    /// Simulates the window again for the most written tables, on all cores, to find the hypotheses that reproduce it.
    /// Then it forecasts the end of the window from its start, to show how far the result can be trusted.
    ///
    /// `go_on` is given the share of the work that is done before each table, and may end it.
    pub fn fit(&mut self, go_on: impl Fn(f64) -> bool + Sync) {
        let own = 1.0 / (1.0 + TEST_EFFORT_SHARE);
        if self.search(1.0, &|done| go_on(own * done)) {
            self.score = self.test(&|done| go_on(own + (1.0 - own) * done));
        } else {
            self.notes.push("The fitting was interrupted, so some tables were not simulated.".to_owned());
        }
    }

    /// With a share of the usual effort; with less than all of it, there is no ensemble. False if it was ended.
    fn search(&mut self, effort_share: f64, go_on: &(dyn Fn(f64) -> bool + Sync)) -> bool {
        let scenario = self.outline();
        // A history has no sizes that its inserts could be held against.
        let writes = self.tables.iter().map(|(observed, _)| match observed.totals.counts {
            _ if observed.has_changed_role || observed.readings.len() == 1 => 0.0,
            counts if observed.is_history => counts.updates,
            counts => counts.writes(),
        });
        let mut busiest: Vec<_> = writes.enumerate().filter(|(_, writes)| *writes >= TELLING_WRITES).collect();
        busiest.sort_by(|a, b| b.1.total_cmp(&a.1));
        busiest.truncate(SIMULATED_TABLES);
        let effort = (EFFORT / busiest.len() as f64).min(TABLE_EFFORT);
        let (done, holds) = (AtomicUsize::new(0), |start_s| {
            self.hold_steps(start_s, &scenario).into_iter().map(|(step, _)| step).collect()
        });
        let search = |(at, _): &(usize, f64)| {
            let (observed, start) = &self.tables[*at];
            go_on(done.fetch_add(1, Relaxed) as f64 / busiest.len() as f64).then(|| {
                let (priors, marks) = (Priors::of(observed, &self.server), Marks::of(observed, &self.server));
                let replay = Replay::new(observed, &self.server, &holds, effort / RUNS[0]);
                let runs = (effort_share * (effort / replay.effort).min(RUNS[1])) as usize;
                let has_members = effort_share >= 1.0 && !observed.is_replayed();
                (*at, sampler::with_runs(&priors, &marks, start, &replay, (runs, has_members)))
            })
        };
        let found: Vec<_> = busiest.par_iter().with_max_len(1).map(search).collect();
        let is_whole = found.iter().all(Option::is_some);
        for (at, posterior) in found.into_iter().flatten() {
            posterior.into_iter().for_each(|posterior| self.tables[at].1 = posterior);
        }
        is_whole
    }

    fn test(&self, go_on: &(dyn Fn(f64) -> bool + Sync)) -> Option<Score> {
        let (first_s, last_s) = self.window();
        let middle_s = score::middle_s(self.statistics, (first_s, last_s)).filter(|_| !self.statistics.is_history())?;
        let start = self.statistics.until(middle_s);
        let mut earlier = Inference::new(&start).ok()?;
        let (start_s, tables) = (earlier.window().1, self.tables.iter().map(|(observed, _)| observed));
        let is_whole = earlier.search(TEST_EFFORT_SHARE, go_on);
        is_whole.then(|| score::of(earlier.draft().scenario, tables, (start_s, last_s), start_s - first_s))?
    }

    /// The scenario as it stands. A history's starts at its first row; any other, at the last sample.
    pub fn draft(&self) -> Draft {
        let mut draft = self.at_mean_rates();
        let own = if self.is_replayed() { Start::Replay } else { Start::End };
        let (history, start) = match &self.monitored {
            Some(history) => (history, Start::Apart),
            None => (&History::of_statistics(self.statistics), own),
        };
        rhythm::impose(&mut draft.scenario, &mut draft.comments, history, start, self.start_s());
        draft
    }

    /// The scenario as it stands, without the rhythm of a long history, which takes long to find.
    pub fn outline(&self) -> Scenario {
        self.at_mean_rates().scenario
    }

    /// The draft without the rhythm of a long history.
    fn at_mean_rates(&self) -> Draft {
        let ((first_s, last_s), start_s) = (self.window(), self.start_s());
        let window_s = last_s - first_s;
        let duration = if self.is_replayed() { whole_millis(window_s) } else { FORECAST };
        let mut draft = Draft::new(self.server.clone(), window_s, self.score.clone());
        draft.scenario.duration = Some(duration);
        draft.scenario.origin = origin::describe(self.statistics, &self.server, start_s);
        draft.scenario.time_zone = server::time_zone(self.statistics, start_s);
        draft.comments.add("", server::heading(self.statistics, window_s));

        let mut guesses = Guesses::default();
        let models = self.models(start_s, &mut draft.seen);
        let mut namesakes = HashMap::<String, u32>::new();
        models.iter().for_each(|model| *namesakes.entry(model.table.name.clone()).or_default() += 1);
        for mut model in models {
            if namesakes[&model.table.name] > 1 {
                model.refer_as(&format!("{}.{}", model.table.database(), model.table.qualified_name()));
            }
            let rows_s = model.workloads.iter().map(|one| one.workload.rate).sum();
            guesses.count(&model.table, rows_s, model.guesses());
            draft.add(model);
        }
        let scenario = &mut draft.scenario;
        let read = self.statistics.databases.iter().filter(|(_, database)| database.tables().next().is_some());
        scenario.workloads.extend(read.filter_map(|(name, database)| xids::temp_tables(name, database)));
        scenario.add_catalogs();
        self.xid_rate.into_iter().for_each(|xid_rate| xids::share_out(scenario, xid_rate, duration));
        let observed: Vec<_> = self.tables.iter().map(|(observed, _)| observed).collect();
        scenario.cluster.multixact_rate = server::multixact_rate(self.statistics, &observed);
        scenario.cluster.databases = server::other_databases(self.statistics, scenario);
        scenario.inferred = server::assumptions(self.statistics, scenario, window_s);
        scenario.inferred.extend(self.score.as_ref().map(Score::sentence));
        for (step, sentence) in self.hold_steps(start_s, &draft.scenario) {
            draft.add_hold(step, sentence);
        }
        draft.scenario.inferred.extend(guesses.sentences(self.statistics).chain(self.notes.iter().cloned()));
        draft
    }

    /// The tables that were seen, in their order, and then the partitions to come.
    fn models(&self, start_s: f64, seen: &mut Vec<Seen>) -> Vec<Model> {
        let mut models = Vec::new();
        for (observed, posterior) in &self.tables {
            let period = match observed.is_replayed() {
                true => Period::History { readings: observed.readings, start_s },
                false => Period::Future,
            };
            let mut model = table::model(observed, &posterior.best, period, &self.server, Written::AsSeen);
            model.remarks.extend(doubt::remark(posterior).map(|text| Remark::fact("", text)));
            model.table.doubt = doubt::of(observed, posterior, &model.guesses(), self.statistics);
            seen.push(Seen::of(observed, &model.table));
            models.push(model);
        }
        let evidence = |at: usize| (&self.tables[at].0, &self.tables[at].1.best);
        for rotation in &self.rotations {
            let family = families::rotate(rotation, evidence, &self.server, &mut models);
            models.extend(family);
        }
        models
    }

    /// The steps that hold the horizon, for a clock that starts at a Unix time, each with what it rests on.
    fn hold_steps(&self, start_s: f64, scenario: &Scenario) -> Vec<(Step, String)> {
        if self.statistics.is_history() && self.holds.is_empty() {
            let observed: Vec<_> = self.tables.iter().map(|(observed, _)| observed).collect();
            return holders::implied(&observed, self.xid_rate.unwrap_or_default()).into_iter().collect();
        }
        self.holds.iter().map(|hold| holders::step(hold, start_s, scenario)).collect()
    }

    fn is_replayed(&self) -> bool {
        self.tables.iter().any(|(observed, _)| observed.is_replayed())
    }

    /// The Unix time at which the scenario's clock starts.
    fn start_s(&self) -> f64 {
        if self.is_replayed() { self.window().0 } else { self.window().1 }
    }

    fn window(&self) -> (f64, f64) {
        let times = self.tables.iter().flat_map(|(observed, _)| [observed.first().at_s, observed.last().at_s]);
        times.fold((f64::MAX, f64::MIN), |(start, end), time| (start.min(time), end.max(time)))
    }
}
