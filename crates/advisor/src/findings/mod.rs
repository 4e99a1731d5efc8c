//! What is wrong in a run, why, and what to do about it.

mod finding;

use vacsim::{Report, Scenario};

pub use finding::{Finding, FindingKind, Severity, shell_quote};

/// What is wrong in a run of a scenario: root causes first, the worst of them leading. A healthy system has none.
pub fn findings(_scenario: &Scenario, _report: &Report) -> Vec<Finding> {
    Vec::new()
}
