//! A grid of variants, each run with several seeds.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{FindingKind, Metric, Spread};

/// The results of a grid of variants.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sweep {
    /// What was varied.
    pub axes: Vec<Axis>,
    /// The seeds that each point ran with.
    pub seeds: Vec<u64>,
    /// The part of the grid that was run, if not all.
    pub shard: Option<Shard>,
    /// The table that the figures are about; none for the whole server.
    pub table: Option<String>,
    /// The points in grid order: the last axis varies fastest.
    pub points: Vec<Point>,
    /// What the results rest on, a sentence each.
    pub notes: Vec<String>,
}

/// One thing that a sweep varies.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Axis {
    /// A setting, `TABLE.OPTION`, `postgres`, `load`, `machine`, `trigger`, `without` or `file`.
    pub name: String,
    /// Its values, as written.
    pub values: Vec<String>,
}

/// One of several equal parts of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Shard {
    /// Which part, from 1.
    pub index: usize,
    /// Of how many.
    pub count: usize,
}

/// One point of the grid.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// Its position in the whole grid, from 1.
    pub point: usize,
    /// Its value on each axis.
    pub values: Vec<String>,
    /// It uses something that PostgreSQL lacks.
    pub hypothetical: bool,
    /// Its worst finding, on the first seed.
    pub finding: Option<FindingKind>,
    /// Every metric.
    pub figures: BTreeMap<Metric, Spread>,
}
