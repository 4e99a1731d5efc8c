//! One variant run by itself, for a caller that holds many variants against one baseline, one after another.

use vacsim::Scenario;
use vacsim_change::Variant;

use crate::baseline::Baseline;
use crate::compare::{Comparison, Outcome, Sample};
use crate::error::Error;
use crate::facts::findings_among;
use crate::ranges::add_ranges;
use crate::runner::Runner;
use crate::timeline::timeline;

/// A variant and how it fared.
#[derive(Clone, Debug)]
pub struct Evaluation {
    scenario: Scenario,
    outcome: Outcome,
    awaits_ranges: bool,
}

impl Evaluation {
    /// Runs a variant once. The empty variant is the baseline itself.
    pub fn run(baseline: &Baseline, variant: &Variant, stage: &str, runner: Runner<'_>) -> Result<Self, Error> {
        let label = if variant.0.is_empty() { "baseline".to_owned() } else { variant.to_string() };
        let scenario = baseline.changed(variant).map_err(|reason| Error::variant(&label, reason))?;
        let job = |_| Ok((scenario.clone(), runner.options));
        let outcomes = runner.batch(stage, 1, job, |_, scenario, report| Outcome::of(&label, &scenario, report))?;
        let outcome = outcomes.into_iter().flatten().next().ok_or(Error::Stopped)?.beside(baseline, &scenario);
        Ok(Self { awaits_ranges: !scenario.ensemble().is_empty(), scenario, outcome })
    }

    /// Whether its scenario was inferred, and its figures have no ranges yet.
    pub fn awaits_ranges(&self) -> bool {
        self.awaits_ranges
    }

    /// The same with the ranges that [`add_ranges`] gives; with none if the runner is stopped.
    pub fn with_ranges(&self, runner: Runner<'_>) -> Result<Self, Error> {
        let (scenario, mut outcome) = (self.scenario.clone(), self.outcome.clone());
        let others = add_ranges(&scenario, &mut outcome.report, &runner)?;
        outcome.findings = findings_among(&scenario, &outcome.report, &others);
        outcome.timeline = timeline(&scenario, &outcome.report, &outcome.findings);
        Ok(Self { scenario, outcome, awaits_ranges: false })
    }

    /// The scenario with the variant's changes made.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// Its findings and its report.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }
}

impl Comparison {
    /// A variant beside its baseline.
    pub fn between(baseline: &Evaluation, variant: &Evaluation) -> Self {
        let side = |side: &Evaluation| (side.outcome.clone(), vec![Sample::of(&side.scenario, &side.outcome.report)]);
        Self::of(vec![baseline.outcome.report.seed], vec![side(baseline), side(variant)])
    }
}
