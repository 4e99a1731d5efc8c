//! `doubt`: what a table's statistics left open.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::is_default;

/// How far a table that was inferred from statistics can be trusted. A run gives its figures a range from this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Doubt {
    /// The other readings of its statistics that fit them.
    #[serde(skip_serializing_if = "is_default")]
    pub fits: Vec<Fit>,
    /// How far a run of a reading that fits may still be from the server.
    #[serde(skip_serializing_if = "is_default")]
    pub errors: Errors,
    /// In place of `fits`: the rates of its workloads may be lower or higher by this share.
    #[serde(skip_serializing_if = "is_default")]
    pub rate: f64,
    /// In place of `fits`: the least and the greatest factor on the number of rows that take its updates.
    #[serde(skip_serializing_if = "is_default")]
    pub hot_set: Option<[f64; 2]>,
    /// In place of `fits`: the least and the greatest factor on its values of variable width.
    #[serde(skip_serializing_if = "is_default")]
    pub width: Option<[f64; 2]>,
    /// A share that comes on top of the `errors` of its vacuums and dead tuples.
    #[serde(skip_serializing_if = "is_default")]
    pub error: f64,
    /// No statement showed which columns its updates set, so the effect of a new index on them is not known.
    #[serde(skip_serializing_if = "is_default")]
    pub set_is_guessed: bool,
    /// The one grant or longer window that would narrow its ranges most.
    #[serde(skip_serializing_if = "is_default")]
    pub narrowed_by: Option<String>,
    /// What was seen of it that the scenario does not reproduce. It gets the finding `unexplained`.
    #[serde(skip_serializing_if = "is_default")]
    pub unexplained: Option<String>,
}

/// One reading of a table's statistics, as factors on what the scenario says. Each is 1 if left out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Fit {
    /// On the rates of its workloads.
    #[serde(skip_serializing_if = "is_one")]
    pub rate: f64,
    /// On the share of its new rows that are deleted.
    #[serde(skip_serializing_if = "is_one")]
    pub deletes: f64,
    /// On the number of rows that take its updates.
    #[serde(skip_serializing_if = "is_one")]
    pub hot_set: f64,
    /// On the neighbouring rows that one update takes.
    #[serde(skip_serializing_if = "is_one")]
    pub together: f64,
    /// On its values of variable width.
    #[serde(skip_serializing_if = "is_one")]
    pub width: f64,
    /// On the interval of its recurring updates.
    #[serde(skip_serializing_if = "is_one")]
    pub period: f64,
}

/// The standard error of each figure of a run. The default is that of a scenario which reproduces what was seen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Errors {
    /// As a share of the autovacuums.
    pub autovacuums: f64,
    /// As a share of `n_dead_tup`.
    pub dead_tuples: f64,
    /// As a share of all updates.
    pub hot_share: f64,
    /// As a share of the pages that the heap gains.
    pub heap_growth: f64,
    /// As a share of the pages that the indexes gain.
    pub index_growth: f64,
    /// As a share of the hits and reads by its vacuums.
    pub buffer_accesses: f64,
}

/// A figure of a table that has a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    /// Autovacuums.
    Autovacuums,
    /// `n_dead_tup`.
    DeadTuples,
    /// The share of the updates that are HOT.
    HotShare,
    /// The pages that the heap gains.
    HeapGrowth,
    /// The pages that the indexes gain.
    IndexGrowth,
    /// Hits and reads by its vacuums.
    BufferAccesses,
}

fn is_one(factor: &f64) -> bool {
    *factor == 1.0
}

impl Doubt {
    /// Its `fits`, or else the two ends of its `rate`, `hot_set` and `width`; none if it leaves nothing open.
    pub(super) fn members(&self) -> Vec<Fit> {
        let end = |end: usize| Fit {
            rate: [1.0 - self.rate, 1.0 + self.rate][end],
            hot_set: self.hot_set.map_or(1.0, |factors| factors[end]),
            width: self.width.map_or(1.0, |factors| factors[end]),
            ..Fit::default()
        };
        let has_ends = self.rate > 0.0 || self.hot_set.or(self.width).is_some();
        if self.fits.is_empty() && has_ends { vec![end(0), end(1)] } else { self.fits.clone() }
    }

    /// The standard deviation of a figure about the value that a run gives it.
    pub fn deviation(&self, figure: Figure, value: f64) -> f64 {
        let is_widened = matches!(figure, Figure::Autovacuums | Figure::DeadTuples | Figure::BufferAccesses);
        figure.deviation(self.errors[figure] + if is_widened { self.error } else { 0.0 }, value)
    }

    /// Whether its rows may be much narrower than the scenario says, and the rest of the table bloat.
    pub fn leaves_bloat_open(&self) -> bool {
        self.members().iter().any(|fit| fit.width != 1.0)
    }
}

impl Default for Fit {
    fn default() -> Self {
        Self { rate: 1.0, deletes: 1.0, hot_set: 1.0, together: 1.0, width: 1.0, period: 1.0 }
    }
}

impl Fit {
    pub(super) fn factors(self) -> [(&'static str, f64); 6] {
        let Self { rate, deletes, hot_set, together, width, period } = self;
        [
            ("rate", rate),
            ("deletes", deletes),
            ("hot_set", hot_set),
            ("together", together),
            ("width", width),
            ("period", period),
        ]
    }
}

impl Default for Errors {
    fn default() -> Self {
        Self {
            autovacuums: 0.08,
            dead_tuples: 0.1,
            hot_share: 0.05,
            heap_growth: 0.14,
            index_growth: 0.3,
            buffer_accesses: 0.17,
        }
    }
}

impl Index<Figure> for Errors {
    type Output = f64;

    fn index(&self, figure: Figure) -> &f64 {
        let Self { autovacuums, dead_tuples, hot_share, heap_growth, index_growth, buffer_accesses } = self;
        [autovacuums, dead_tuples, hot_share, heap_growth, index_growth, buffer_accesses][figure as usize]
    }
}

impl IndexMut<Figure> for Errors {
    fn index_mut(&mut self, figure: Figure) -> &mut f64 {
        match figure {
            Figure::Autovacuums => &mut self.autovacuums,
            Figure::DeadTuples => &mut self.dead_tuples,
            Figure::HotShare => &mut self.hot_share,
            Figure::HeapGrowth => &mut self.heap_growth,
            Figure::IndexGrowth => &mut self.index_growth,
            Figure::BufferAccesses => &mut self.buffer_accesses,
        }
    }
}

impl Figure {
    /// In the order of their keys.
    pub const ALL: [Self; 6] = [
        Self::Autovacuums,
        Self::DeadTuples,
        Self::HotShare,
        Self::HeapGrowth,
        Self::IndexGrowth,
        Self::BufferAccesses,
    ];

    pub(super) fn key(self) -> &'static str {
        ["autovacuums", "dead_tuples", "hot_share", "heap_growth", "index_growth", "buffer_accesses"][self as usize]
    }

    /// The standard deviation about a value that has one of the [`Errors`]. Chance comes on top: a vacuum falls on
    /// either side of the end, and dead tuples and new pages come one by one.
    pub fn deviation(self, error: f64, value: f64) -> f64 {
        let value = value.abs();
        match self {
            Self::HotShare => error,
            Self::Autovacuums => (error * value).hypot(0.35),
            Self::DeadTuples | Self::BufferAccesses => (error * value).hypot((value + 100.0).sqrt()),
            Self::HeapGrowth | Self::IndexGrowth => (error * value).hypot((value + 4.0).sqrt()),
        }
    }
}
