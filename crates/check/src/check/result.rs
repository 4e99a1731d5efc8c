//! What a check found, as plain data.

use serde::Serialize;
use vacsim::report::RelationName;
use vacsim::scenario::Table;

use super::figure::Figure;
use crate::server::{Goal, SettingCheck, UnobservedGoal};

/// What a check comes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Every goal that was observed is met; or without goals, every figure is within its tolerance.
    Agrees,
    /// One is not, or the log is about other tables.
    Disagrees,
    /// The server does not have the scenario's settings.
    NotInForce,
    /// The change would not yet show.
    TooEarly,
    /// The evidence has no figure that the scenario has too.
    #[default]
    NothingCompared,
}

/// The result of a check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Check {
    /// Whether the verdict is [`Verdict::Agrees`].
    pub agrees: bool,
    /// What it comes to.
    pub verdict: Verdict,
    /// Each change that tuning made, and each other setting that is known to differ.
    pub settings: Vec<SettingCheck>,
    /// The goals of a tuned scenario that the evidence shows.
    pub goals: Vec<Goal>,
    /// Its other goals.
    pub unobserved_goals: Vec<UnobservedGoal>,
    /// The Unix time at which the simulation made tuning's changes.
    pub changed_at_s: Option<f64>,
    /// The inputs that most likely explain the gaps, the likeliest first.
    pub causes: Vec<Cause>,
    /// The tables that either side vacuums, those with gaps first.
    pub tables: Vec<TableCheck>,
    /// The seeds of the predictions.
    pub seeds: Vec<u64>,
    /// The simulated time that was compared.
    pub run_s: f64,
    /// From the log's first message to its last.
    pub log_s: Option<f64>,
    /// From the first sample of the statistics that counts to the last.
    pub sampled_s: Option<f64>,
    /// The log's vacuums of catalogs that the scenario lacks.
    pub catalog_vacuums: usize,
    /// What was allowed for, and what was left out.
    pub notes: Vec<String>,
}

/// One table's figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct TableCheck {
    /// Its database in the scenario.
    pub database: String,
    /// `schema.name`, which stands for all partitions together, or `TOAST tables`.
    pub table: String,
    /// Each figure that both sides state, and that is not 0 on both.
    pub figures: Vec<Comparison>,
    /// Some vacuums of the first seed.
    #[serde(skip)]
    pub predicted: Vec<Point>,
    /// Some of the log.
    #[serde(skip)]
    pub real: Vec<Point>,
    /// The longest of the log.
    #[serde(skip)]
    pub(crate) longest_s: f64,
}

/// A vacuum on a chart.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Point {
    /// When it ended, from the start of the run or the log; NaN in a log without times.
    pub end_s: f64,
    /// How long it took.
    pub elapsed_s: f64,
    /// The dead tuples that it met.
    pub dead_tuples: f64,
}

/// What a figure is taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// All vacuums together.
    Total,
    /// The first vacuum.
    First,
    /// The last of several.
    Last,
    /// The mean of a vacuum.
    Mean,
}

/// One figure, predicted and real.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Comparison {
    /// Which.
    pub figure: Figure,
    /// Over what.
    pub basis: Basis,
    /// The median of the seeds.
    pub predicted: f64,
    /// The server's.
    pub real: f64,
    /// Predicted less real, as a share of real; `None` if that is 0.
    pub error: Option<f64>,
    /// Whether the real one is within the tolerance of the seeds' range; `None` for a figure that is not judged.
    pub agrees: Option<bool>,
}

impl Check {
    /// The verdict by the figures alone. A log that is about other tables has a cause that says so.
    pub(crate) fn verdict_of_figures(&self) -> Verdict {
        let judged = || self.tables.iter().flat_map(|table| &table.figures).filter_map(|figure| figure.agrees);
        match judged().min() {
            _ if self.causes.iter().any(|cause| cause.input == "table.name") => Verdict::Disagrees,
            None => Verdict::NothingCompared,
            Some(false) => Verdict::Disagrees,
            Some(true) => Verdict::Agrees,
        }
    }

    pub(crate) fn position_of(&self, table: &Table) -> Option<usize> {
        let name = table.qualified_name();
        self.tables.iter().position(|own| own.table == name && own.database == table.database())
    }
}

impl TableCheck {
    /// The first comparison of a figure.
    pub fn figure(&self, figure: Figure) -> Option<&Comparison> {
        self.figures.iter().find(|comparison| comparison.figure == figure)
    }

    /// The figures that are off.
    pub fn gaps(&self) -> impl Iterator<Item = &Comparison> {
        self.figures.iter().filter(|figure| figure.agrees == Some(false))
    }
}

/// An input that may be wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Cause {
    /// The key or setting.
    pub input: &'static str,
    /// The table that shows it best.
    pub table: Option<String>,
    /// That table by its full name.
    pub relation: Option<RelationName>,
    /// The evidence, and what to change.
    pub explanation: String,
    /// Arguments that try the change; empty if it takes editing the scenario.
    pub arguments: Vec<String>,
}

impl Cause {
    pub(crate) fn new(input: &'static str, explanation: impl Into<String>) -> Self {
        Self { input, table: None, relation: None, explanation: explanation.into(), arguments: Vec::new() }
    }

    pub(crate) fn seen_on(self, database: Option<&str>, table: &str) -> Self {
        let relation = RelationName { database: database.map(str::to_owned), table: table.to_owned() };
        Self { table: Some(table.to_owned()), relation: Some(relation), ..self }
    }

    pub(crate) fn trying(self, flag: &str, value: String) -> Self {
        Self { arguments: vec![flag.to_owned(), value], ..self }
    }
}
