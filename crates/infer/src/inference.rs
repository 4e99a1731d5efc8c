//! Leading a server's tables through the four stages.

use std::collections::HashMap;

use vacsim::scenario::Step;
use vacsim::{Scenario, SimTime};
use vacsim_ingest::statistics::Statistics;

use crate::build::model::Model;
use crate::build::period::Period;
use crate::build::remarks::Guesses;
use crate::build::table::{self, Lives};
use crate::build::{families, holders, origin, server, xids};
use crate::choices::Choices;
use crate::draft::{Draft, Seen};
use crate::fit::{self, Outcome, doubt};
use crate::math::whole_millis;
use crate::observed::holds::{self, Hold};
use crate::observed::partitions::{self, Rotation};
use crate::observed::{self, Observed};
use crate::rhythm::{self, History, Start};

/// How long a scenario made from a server's present state runs.
const FORECAST: SimTime = SimTime::from_secs(86_400);
/// The most tables that are simulated; the others keep the plainest choices.
const FITTED_TABLES: usize = 20;
/// With fewer writes in the window, chance outweighs any choice.
const TELLING_WRITES: f64 = 500.0;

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
    tables: Vec<InferredTable<'a>>,
    rotations: Vec<Rotation>,
    xid_rate: Option<f64>,
    holds: Vec<Hold<'a>>,
    /// What monitoring has of the same server.
    monitored: Option<History>,
}

#[derive(Debug)]
struct InferredTable<'a> {
    observed: Observed<'a>,
    plainest: Choices,
    /// Once it has been simulated.
    outcome: Option<Outcome>,
}

impl InferredTable<'_> {
    fn choices(&self) -> &Choices {
        self.outcome.as_ref().map_or(&self.plainest, |outcome| &outcome.choices)
    }
}

impl<'a> Inference<'a> {
    /// Weighs the evidence that needs no simulation.
    pub fn new(statistics: &'a Statistics) -> Result<Self, NoTables> {
        let mut notes = statistics.notes.clone();
        let server = server::scenario(statistics, &mut notes);
        let mut observed = observed::tables(statistics, server.postgres, &mut notes);
        if observed.is_empty() {
            return Err(NoTables);
        }
        let rotations = partitions::rotations(&mut observed);
        let xid_rate = server::xid_rate(statistics, &observed);
        let holds = holds::all(&statistics.pulses, xid_rate.unwrap_or_default());
        let infer = |observed| InferredTable { plainest: Choices::plainest(&observed), observed, outcome: None };
        Ok(Self {
            statistics,
            server,
            notes,
            tables: observed.into_iter().map(infer).collect(),
            rotations,
            xid_rate,
            holds,
            monitored: None,
        })
    }

    /// Takes the rates and their rhythm from a longer history of the same server.
    pub fn follow(&mut self, history: History) {
        self.monitored = Some(history).filter(|history| history.ends_s().is_some());
    }

    /// Takes the version, settings, machine and storage parameters of a changed [`draft`](Self::draft) as those of
    /// the server that was seen. A history does not state them.
    pub fn assume(&mut self, changed: &Scenario) {
        self.server.postgres = changed.postgres;
        self.server.settings.clone_from(&changed.settings);
        self.server.machine.clone_from(&changed.machine);
        for (own, table) in self.tables.iter_mut().zip(&changed.tables) {
            own.observed.options.clone_from(&table.options);
        }
    }

    /// Simulates the window again for the most written tables. That chooses how much of each is bloat, how many of its
    /// updates change a key and how narrowly they land, and shows how far the result can be trusted.
    ///
    /// `go_on` is given the share of the work that is done before each table, and may end it.
    pub fn fit(&mut self, mut go_on: impl FnMut(f64) -> bool) {
        let scenario = self.draft().scenario;
        // A history has no sizes that its inserts could be held against.
        let writes = self.tables.iter().map(|table| match table.observed.totals.counts {
            counts if table.observed.is_history => counts.updates,
            _ if table.observed.has_changed_role => 0.0,
            counts => counts.writes(),
        });
        let mut busiest: Vec<_> = writes.enumerate().filter(|(_, writes)| *writes >= TELLING_WRITES).collect();
        busiest.sort_by(|a, b| b.1.total_cmp(&a.1));
        busiest.truncate(FITTED_TABLES);
        for (done, (at, _)) in busiest.iter().enumerate() {
            if !go_on(done as f64 / busiest.len() as f64) {
                self.notes.push("The fitting was interrupted, so some tables keep the plainest choices.".to_owned());
                return;
            }
            let holds = |start_s| self.hold_steps(start_s, &scenario).into_iter().map(|(step, _)| step).collect();
            let table = &self.tables[*at];
            self.tables[*at].outcome = fit::table(&table.observed, &table.plainest, &self.server, &holds);
        }
    }

    /// The scenario as it stands. A history's starts at its first row; any other, at the last sample.
    pub fn draft(&self) -> Draft {
        let (first_s, last_s) = self.window();
        let (window_s, is_history) = (last_s - first_s, self.statistics.is_history());
        let (start_s, duration) = if is_history { (first_s, whole_millis(window_s)) } else { (last_s, FORECAST) };
        let mut draft = Draft::new(self.server.clone(), window_s);
        draft.scenario.duration = Some(duration);
        draft.scenario.origin = origin::describe(self.statistics, &self.server, start_s);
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
        let observed: Vec<_> = self.tables.iter().map(|table| &table.observed).collect();
        scenario.cluster.multixact_rate = server::multixact_rate(self.statistics, &observed);
        scenario.cluster.databases = server::other_databases(self.statistics, scenario);
        scenario.inferred = server::assumptions(self.statistics, scenario, window_s);
        for (step, sentence) in self.hold_steps(start_s, &draft.scenario) {
            draft.add_hold(step, sentence);
        }
        draft.scenario.inferred.extend(guesses.sentences(self.statistics).chain(self.notes.iter().cloned()));
        let (history, start) = match &self.monitored {
            Some(history) => (history, Start::Apart),
            None => (&History::of_statistics(self.statistics), if is_history { Start::Replay } else { Start::End }),
        };
        rhythm::impose(&mut draft.scenario, &mut draft.comments, history, start, start_s);
        draft
    }

    /// The tables that were seen, in their order, and then the partitions to come.
    fn models(&self, start_s: f64, seen: &mut Vec<Seen>) -> Vec<Model> {
        let mut models = Vec::new();
        for inferred in &self.tables {
            let (InferredTable { observed, outcome, .. }, choices) = (inferred, inferred.choices());
            let period = match observed.is_history {
                true => Period::History { readings: observed.readings, start_s },
                false => Period::Future,
            };
            let mut model = table::model(observed, choices, period, &self.server, Lives::Allowed);
            model.remarks.extend(outcome.iter().map(|outcome| outcome.remark.clone()));
            model.table.doubt = doubt::of(observed, choices, outcome.as_ref(), &model.guesses(), self.statistics);
            seen.push(Seen::of(observed, &model.table));
            models.push(model);
        }
        let evidence = |at: usize| (&self.tables[at].observed, self.tables[at].choices());
        for rotation in &self.rotations {
            let family = families::rotate(rotation, evidence, &self.server, &mut models);
            models.extend(family);
        }
        models
    }

    /// The steps that hold the horizon, for a clock that starts at a Unix time, each with what it rests on.
    fn hold_steps(&self, start_s: f64, scenario: &Scenario) -> Vec<(Step, String)> {
        if self.statistics.is_history() && self.holds.is_empty() {
            let observed: Vec<_> = self.tables.iter().map(|table| &table.observed).collect();
            return holders::implied(&observed, self.xid_rate.unwrap_or_default()).into_iter().collect();
        }
        self.holds.iter().map(|hold| holders::step(hold, start_s, scenario)).collect()
    }

    fn window(&self) -> (f64, f64) {
        let times = self.tables.iter().flat_map(|table| [table.observed.first().at_s, table.observed.last().at_s]);
        times.fold((f64::MAX, f64::MIN), |(start, end), time| (start.min(time), end.max(time)))
    }
}
