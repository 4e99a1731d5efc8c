//! One variant run by itself, for a caller that holds many variants against one baseline, one after another.

use std::collections::BTreeMap;

use vacsim::{Report, Scenario};
use vacsim_change::Variant;

use crate::baseline::Baseline;
use crate::compare::{Comparison, Outcome, Sample};
use crate::error::Error;
use crate::measure::Figures;
use crate::metric::{Metric, Spread};
use crate::runner::Runner;

/// A variant and how it fared.
#[derive(Clone, Debug)]
pub struct Evaluation {
    scenario: Scenario,
    outcome: Outcome,
    others: Vec<Report>,
}

impl Evaluation {
    /// Runs a variant once. The empty variant is the baseline itself.
    pub fn run(baseline: &Baseline, variant: &Variant, stage: &str, runner: Runner<'_>) -> Result<Self, Error> {
        let label = if variant.0.is_empty() { "baseline".to_owned() } else { variant.to_string() };
        let scenario = baseline.changed(variant).map_err(|reason| Error::variant(&label, reason))?;
        let job = |_| Ok((scenario.clone(), runner.options));
        let outcomes = runner.batch(stage, 1, job, |_, scenario, report| Outcome::of(&label, &scenario, report))?;
        let outcome = outcomes.into_iter().flatten().next().ok_or(Error::Stopped)?.beside(baseline, &scenario);
        Ok(Self { scenario, outcome, others: Vec::new() })
    }

    /// The same with the further runs that give its figures a range: those of [`Scenario::alternatives`], or if there
    /// are none, two more seeds.
    pub fn with_range(&self, stage: &str, runner: Runner<'_>) -> Result<Self, Error> {
        let options = runner.options;
        let mut jobs: Vec<_> = self.scenario.alternatives().into_iter().map(|(_, other)| (other, options)).collect();
        if jobs.is_empty() {
            jobs.extend([1, 2].map(|more| (self.scenario.clone(), options.with_seed(options.seed.wrapping_add(more)))));
        }
        let reports = runner.batch(stage, jobs.len(), |at| Ok(jobs[at].clone()), |_, _, report| report)?;
        Ok(Self { others: reports.into_iter().collect::<Option<_>>().ok_or(Error::Stopped)?, ..self.clone() })
    }

    /// Each figure of the whole server over all runs.
    pub fn ranges(&self) -> BTreeMap<Metric, Spread> {
        Figures::spreads(
            self.reports().map(|report| Figures::of_server(&self.scenario, report)).collect::<Vec<_>>().iter(),
        )
    }

    /// The scenario with the variant's changes made.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The findings and the report of the first run.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// Every run, the first one first.
    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        [&self.outcome.report].into_iter().chain(&self.others)
    }
}

impl Comparison {
    /// A variant beside its baseline, by the first run of each.
    pub fn between(baseline: &Evaluation, variant: &Evaluation) -> Self {
        let side = |side: &Evaluation| (side.outcome.clone(), vec![Sample::of(&side.scenario, &side.outcome.report)]);
        Self::of(vec![baseline.outcome.report.seed], vec![side(baseline), side(variant)])
    }
}
