//! Which samples are read.

use std::collections::BTreeSet;

/// A stretch of a server's clock, in Unix seconds.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// Its start.
    pub from_s: f64,
    /// Its end. The schema and the settings are those of that time.
    pub until_s: f64,
    /// About so many of its samples are read, if it has more.
    pub samples: usize,
}

impl Span {
    /// Everything that a store has.
    pub const ALL: Self = Self { from_s: f64::MIN, until_s: f64::MAX, samples: usize::MAX };
}

/// About `most` of some rising times: the first, the newest quarter, and the rest at even steps through the list.
pub(super) fn choose(mut times_s: Vec<f64>, most: usize) -> BTreeSet<u64> {
    times_s.dedup();
    let (older, newest) = times_s.split_at(times_s.len().saturating_sub(most / 4 + 1));
    let step = older.len().div_ceil((most - most / 4).max(1)).max(1);
    older.iter().step_by(step).chain(newest).map(|at_s| at_s.to_bits()).collect()
}
