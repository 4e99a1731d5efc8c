//! Each goal of a tuned scenario: what the simulation promises for the time that was seen, and what was observed.

mod effect;
mod gauges;

use std::collections::BTreeMap;

use serde::Serialize;
use vacsim::Scenario;
use vacsim::report::{RelationName, TableReport};
use vacsim::scenario::Promise;

use super::course::{Course, Spread};
use super::timeline::Timeline;
use super::{Evidence, Measured, Part, Window};
use crate::check::{Check, CheckOptions, TableCheck};
pub(super) use effect::Effect;
use gauges::{Gauge, LOG};

/// The share by which an observed figure may exceed a promise that is itself over the limit.
const TOLERANCE: f64 = 0.25;

/// What a goal's figures count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Tuples, transaction IDs or workers.
    Count,
    /// Bytes.
    Bytes,
    /// Bytes a second.
    BytesPerSecond,
    /// Seconds.
    Seconds,
}

/// A goal that the evidence shows. Its figures are for the time that was seen.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Goal {
    /// What is limited, in the words of `vacsim tune`.
    pub name: String,
    /// None for the whole server.
    pub table: Option<String>,
    /// That table by its full name.
    pub relation: Option<RelationName>,
    /// What the figures count.
    pub unit: Unit,
    /// The most allowed.
    pub limit: f64,
    /// The simulation without the changes.
    pub without_change: f64,
    /// The simulation with them.
    pub promised: f64,
    /// The server.
    pub observed: f64,
    /// What was observed is within the limit, or as promised where the promise for this time is itself over it.
    pub met: bool,
    /// How the evidence bounds a figure that it does not state.
    pub precision: Precision,
    /// It follows from the settings, and so is no measurement.
    #[serde(skip)]
    pub is_setting: bool,
}

/// How well a figure was observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// The evidence states it.
    Measured,
    /// It is worked out from other figures.
    Estimated,
    /// It is no more than this.
    AtMost,
}

/// A goal that the evidence does not show.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct UnobservedGoal {
    /// As in [`Goal`].
    pub name: String,
    /// Likewise.
    pub table: Option<String>,
    /// That table by its full name.
    pub relation: Option<RelationName>,
    /// What would show it.
    pub needs: &'static str,
}

pub(super) struct Judge<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) evidence: &'a Evidence<'a>,
    pub(super) measured: &'a BTreeMap<Part, Measured>,
    pub(super) seeds: &'a [Course],
    pub(super) unchanged: &'a Course,
    pub(super) timeline: &'a Timeline,
    pub(super) options: CheckOptions,
}

impl<'a> Judge<'a> {
    fn window(&self) -> Window {
        self.timeline.observed().unwrap_or(Window { from_s: 0.0, to_s: 0.0 })
    }

    /// By the name that a report gives it.
    fn table(&self, name: &str) -> Option<&TableReport> {
        let is_named = |table: &&TableReport| {
            [
                table.table.strip_prefix("public."),
                Some(&table.table),
                Some(&format!("{}.{}", table.database, table.table)),
            ]
            .contains(&Some(name))
        };
        self.seeds[0].last().tables.iter().find(is_named)
    }

    fn part(&self, name: &str) -> Option<Part> {
        self.table(name).map(|table| Part { source: table.source, is_toast: table.is_toast })
    }

    fn logged<'b>(&self, part: Part, check: &'b Check) -> Option<&'b TableCheck> {
        check.position_of(&self.scenario.tables[part.source]).filter(|_| !part.is_toast).map(|at| &check.tables[at])
    }

    pub(super) fn all(&self, promises: &[Promise], check: &Check) -> (Vec<Goal>, Vec<UnobservedGoal>) {
        let (mut goals, mut unobserved) = (Vec::new(), Vec::new());
        for promise in promises {
            let (name, table, limit) = (promise.name.clone(), promise.table.clone(), promise.limit);
            let relation = table.as_ref().and_then(|name| self.table(name)).map(RelationName::from);
            let gauge = match &table {
                Some(table) => self.part(table).and_then(|part| self.of_table(&name, part, check)),
                None => self.of_server(promise, check),
            };
            let Some(Gauge { unit, predicted, observed: Ok((observed, precision)) }) = gauge else {
                let needs = gauge
                    .and_then(|gauge| gauge.observed.err())
                    .unwrap_or("a table or a figure that this time does not have");
                unobserved.push(UnobservedGoal { name, table, relation, needs });
                continue;
            };
            let promised = Spread::of_all(self.seeds.iter().map(&predicted));
            let allowed = if promised.high > limit {
                promised.high * (1.0 + self.options.tolerance.unwrap_or(TOLERANCE))
            } else {
                limit
            };
            if precision == Precision::AtMost && observed > allowed {
                unobserved.push(UnobservedGoal { name, table, relation, needs: LOG });
                continue;
            }
            let (without_change, is_setting) = (predicted(self.unchanged).value, name.contains("workers"));
            goals.push(Goal {
                name,
                table,
                relation,
                unit,
                limit,
                without_change,
                promised: promised.value,
                observed,
                met: observed <= allowed,
                precision,
                is_setting,
            });
        }
        (goals, unobserved)
    }
}
