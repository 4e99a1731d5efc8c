//! An inferred scenario, with what it rests on.

use serde::Serialize;
use vacsim::Scenario;
use vacsim::scenario::{Comments, Step, Table};

use crate::build::model::Model;
use crate::math::share;
use crate::observed::Observed;
use crate::score::Score;

/// A scenario, with what it rests on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Draft {
    /// The scenario.
    pub scenario: Scenario,
    /// Where its values come from, for [`Scenario::to_toml_with`].
    pub comments: Comments,
    /// What was seen of each of its tables.
    pub seen: Vec<Seen>,
    /// The time from the first sample to the last.
    pub window_s: f64,
    /// How well the end of the window was forecast from its start, once it is fitted and if it is long enough.
    pub score: Option<Score>,
}

/// What a table did in the window.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Seen {
    /// Its database.
    pub database: String,
    /// `schema.name`.
    pub table: String,
    /// Live rows at the scenario's start.
    pub rows: u64,
    /// Rows inserted a second.
    pub inserts_s: f64,
    /// Rows updated a second.
    pub updates_s: f64,
    /// Rows deleted a second.
    pub deletes_s: f64,
    /// The share of the updates that were HOT, if there were any.
    pub hot_share: Option<f64>,
    /// Autovacuums that ended.
    pub autovacuums: u64,
    /// The mean of `n_dead_tup`.
    pub dead_tuples_mean: f64,
}

impl Draft {
    pub(crate) fn new(scenario: Scenario, window_s: f64, score: Option<Score>) -> Self {
        Self { scenario, comments: Comments::default(), seen: Vec::new(), window_s, score }
    }

    pub(crate) fn add(&mut self, model: Model) {
        let path = format!("table[{}]", self.scenario.tables.len());
        for remark in &model.remarks {
            self.comments.add(format!("{path}{}", remark.key), &remark.text);
        }
        self.scenario.tables.push(model.table);
        for one in model.workloads {
            let path = format!("workload[{}]", self.scenario.workloads.len());
            for remark in &one.remarks {
                self.comments.add(format!("{path}{}", remark.key), &remark.text);
            }
            self.scenario.workloads.push(one.workload);
        }
        self.scenario.steps.extend(model.steps);
    }

    pub(crate) fn add_hold(&mut self, step: Step, sentence: String) {
        self.comments.add(format!("step[{}]", self.scenario.steps.len()), format!("inferred: {sentence}"));
        self.scenario.steps.push(step);
        self.scenario.inferred.push(sentence);
    }
}

impl Seen {
    pub(crate) fn of(observed: &Observed<'_>, table: &Table) -> Self {
        let (totals, counts) = (&observed.totals, &observed.totals.counts);
        Self {
            database: observed.database_name.to_owned(),
            table: table.qualified_name(),
            rows: table.rows,
            inserts_s: totals.per_s(counts.inserts) / if observed.is_history { 1.0 } else { 1.0 - observed.rollback },
            updates_s: totals.per_s(counts.updates),
            deletes_s: totals.per_s(counts.deletes),
            hot_share: (counts.updates > 0.0).then(|| share(counts.hot_updates, counts.updates)),
            autovacuums: counts.autovacuums as u64,
            dead_tuples_mean: totals.dead_mean,
        }
    }
}
