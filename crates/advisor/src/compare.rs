//! A baseline beside its variants, on the same random workload.

use serde::Serialize;
use vacsim::Report;

use crate::{Finding, Metric, Spread};

/// A baseline beside its variants.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The seeds that each variant ran with.
    pub seeds: Vec<u64>,
    /// The baseline, then the variants.
    pub variants: Vec<Outcome>,
    /// Every figure of the whole server, the differences that matter first.
    pub differences: Vec<Difference>,
    /// The figures of single tables that differ notably, in the same order. Empty if there is only one table.
    pub tables: Vec<Difference>,
}

/// How the baseline or one variant fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// `baseline`, or the variant as it was written.
    pub label: String,
    /// It uses something that PostgreSQL lacks.
    pub hypothetical: bool,
    /// What is wrong with it, on the first seed.
    pub findings: Vec<Finding>,
    /// What its result rests on, a sentence each.
    pub notes: Vec<String>,
    /// Its run with the first seed, for charts.
    #[serde(skip)]
    pub report: Report,
}

/// One figure in every variant.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The figure.
    pub metric: Metric,
    /// The table; none for the whole server.
    pub table: Option<String>,
    /// Its values, parallel to [`Comparison::variants`].
    pub values: Vec<Spread>,
    /// Some variant differs from the baseline by enough to matter, and by more than the seeds do.
    pub notable: bool,
}
