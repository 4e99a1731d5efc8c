//! The scenarios of examples/published against the figures that their authors gave. Each scenario names its source.

mod findings;
mod measurements;

use vacsim::{Report, RunOptions, Scenario, simulate};

use super::{Verdict, verdict_table};
use crate::Result;

/// One publication.
#[derive(Default)]
pub struct Section {
    /// Its published figures.
    pub verdicts: Vec<Verdict>,
    /// Its findings in words, each with whether the predictions bear it out.
    pub findings: Vec<(&'static str, bool)>,
    title: &'static str,
    /// Predictions that nothing was published for.
    table: String,
}

/// Runs the scenarios of one publication.
pub type Reproduce = fn() -> Result<Section>;

/// Publications A to E.
pub const SECTIONS: [Reproduce; 5] = [
    measurements::pages_not_tuples,
    measurements::array_against_radix_tree,
    measurements::parallel_autovacuum,
    findings::queue_table,
    findings::tpcc_for_days,
];

impl Section {
    /// Its part of the accuracy page.
    pub fn markdown(&self) -> String {
        let figures = (!self.verdicts.is_empty()).then(|| verdict_table("Published", &self.verdicts));
        let finding = |(text, holds): &(&str, bool)| format!("- {text}: {}\n", if *holds { "yes" } else { "**no**" });
        let parts = [
            format!("### {}\n", self.title),
            figures.unwrap_or_default(),
            self.table.clone(),
            self.findings.iter().map(finding).collect(),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

fn example(name: &str) -> Result<Scenario> {
    crate::scenario(format!("examples/published/{name}.toml"))
}

/// Runs a scenario with some changes, as `--set` makes them.
fn run(scenario: &Scenario, changes: &[&str]) -> Result<Report> {
    let mut scenario = scenario.clone();
    changes.iter().try_for_each(|change| scenario.apply(change))?;
    Ok(simulate(&scenario, RunOptions::default())?)
}
