//! What a check found, as plain data.

use serde::Serialize;

use super::figure::Figure;

/// The result of a check.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// Every figure is within its tolerance, and the log is about these tables.
    pub agrees: bool,
    /// The inputs that most likely explain the gaps, the likeliest first.
    pub causes: Vec<Cause>,
    /// The tables that either side vacuums, those with gaps first.
    pub tables: Vec<TableCheck>,
    /// The seeds of the predictions.
    pub seeds: Vec<u64>,
    /// Simulated time.
    pub run_s: f64,
    /// From the log's first message to its last.
    pub log_s: Option<f64>,
    /// What was allowed for, and what was left out.
    pub notes: Vec<String>,
}

/// One table's figures.
#[derive(Clone, Debug, PartialEq, Serialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Which.
    pub figure: Figure,
    /// Over what.
    pub basis: Basis,
    /// The median of the seeds.
    pub predicted: f64,
    /// The log's.
    pub real: f64,
    /// Predicted less real, as a share of real; `None` if that is 0.
    pub error: Option<f64>,
    /// Whether the real one is within the tolerance of the seeds' range; `None` for a figure that is not judged.
    pub agrees: Option<bool>,
}

impl TableCheck {
    /// The figures that are off.
    pub fn gaps(&self) -> impl Iterator<Item = &Comparison> {
        self.figures.iter().filter(|figure| figure.agrees == Some(false))
    }
}

/// An input that may be wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The key or setting.
    pub input: &'static str,
    /// The table that shows it best.
    pub table: Option<String>,
    /// The evidence, and what to change.
    pub explanation: String,
    /// Arguments that try the change; empty if it takes editing the scenario.
    pub arguments: Vec<String>,
}

impl Cause {
    pub(super) fn new(input: &'static str, explanation: impl Into<String>) -> Self {
        Self { input, table: None, explanation: explanation.into(), arguments: Vec::new() }
    }

    pub(super) fn trying(self, flag: &str, value: String) -> Self {
        Self { arguments: vec![flag.to_owned(), value], ..self }
    }
}
