//! What tuning found, as plain data.

use serde::Serialize;
use vacsim::Scenario;
use vacsim::report::RelationName;
use vacsim_change::Target;
use vacsim_findings::FindingKind;

use super::freeze::Freeze;
use crate::compare::Comparison;
use crate::metric::Unit;

/// The changes that tuning advises, and the evidence for them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Tuning {
    /// Whether the changes meet every goal within the budget.
    pub met: bool,
    /// All that is missed comes from a held horizon, which no setting cures.
    pub no_setting_helps: bool,
    /// The changes; none if the goals are met as things are, or if nothing helps.
    pub changes: Vec<Advice>,
    /// Where the server's settings are made. This and the next five are as in [`Scripts`](vacsim_change::Scripts).
    pub target: Target,
    /// The psql script that makes the changes.
    pub sql: String,
    /// The one that takes them back.
    pub undo: String,
    /// The server's settings, for a target other than psql.
    pub settings: String,
    /// What takes those back.
    pub settings_undo: String,
    /// What to know before deploying them, a sentence each.
    pub deployment: Vec<String>,
    /// With busy hours, the scheduled freeze that keeps forced vacuums out of them.
    pub freeze: Option<Freeze>,
    /// Each goal and each limit of the budget, before and after.
    pub goals: Vec<GoalResult>,
    /// What keeps the goals from being met, a sentence each.
    pub binds: Vec<String>,
    /// The advice tried on other seeds, at a higher load and in other states of the server.
    pub confirmations: Vec<Confirmation>,
    /// Before against after: two variants.
    pub comparison: Comparison,
    /// The findings that remain, apart from those that only dispute a goal that was given.
    pub still_found: Vec<FindingKind>,
    /// For each of those, why it remains.
    pub still_found_why: Vec<String>,
    /// What else to know before applying it, a sentence each.
    pub notes: Vec<String>,
    /// Simulations run.
    pub runs: usize,
    /// It was stopped. The changes are the best so far, and nothing confirms them.
    pub interrupted: bool,
    /// The scenario with the changes made.
    #[serde(skip)]
    pub scenario: Option<Scenario>,
}

/// One setting or storage parameter to change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Advice {
    /// The table; none for a server setting.
    pub table: Option<String>,
    /// That table by its full name.
    pub relation: Option<RelationName>,
    /// The setting or storage parameter.
    pub name: String,
    /// The value in force now.
    pub from: String,
    /// The value advised; `default` for a storage parameter that is reset.
    pub to: String,
    /// Whether it takes a restart.
    pub needs_restart: bool,
    /// What goes wrong if this change alone is left out.
    pub reason: String,
}

/// A goal, or a limit of the budget, where it is hardest to meet.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct GoalResult {
    /// What is limited, in words.
    pub name: String,
    /// The table that was furthest from it; none for the whole server.
    pub table: Option<String>,
    /// That table by its full name.
    pub relation: Option<RelationName>,
    /// What the three figures count.
    pub unit: Unit,
    /// The most allowed.
    pub limit: f64,
    /// The figure without the changes.
    pub before: f64,
    /// The figure with them.
    pub after: f64,
    /// Whether it is met with them.
    pub met: bool,
}

/// The advice tried under conditions that the search did not see.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Confirmation {
    /// What sets it apart, such as `another seed`.
    pub label: String,
    /// The seed.
    pub seed: u64,
    /// The factor on every rate.
    pub load: f64,
    /// Whether every goal was met.
    pub met: bool,
    /// The goals missed and the harm done, a sentence each.
    pub misses: Vec<String>,
}
