//! All that could be seen of a relation in a stretch of time.

use std::collections::BTreeMap;
use std::sync::Arc;

use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_vacuum::Ledger;

use crate::reading::{Reading, Totals};
use crate::timeline::Point;
use crate::vacuum::Begun;

/// A vacuum in an episode.
#[derive(Clone, Debug)]
pub(crate) struct PastVacuum {
    /// From the start of the episode to its own, and to its effect.
    pub(crate) began_s: f64,
    pub(crate) ended_s: f64,
    pub(crate) vacuum: Arc<Begun>,
    pub(crate) not_removable: u64,
    /// As it left the relation.
    pub(crate) reading: Reading,
}

#[derive(Clone, Debug)]
pub(crate) struct Episode {
    pub(super) began_at: SimTime,
    /// It begins as a vacuum has its effect, and so must end.
    pub(super) follows_vacuum: bool,
    pub(super) done_before: Totals,
    /// The pages that its indexes other than B-trees began with.
    pub(super) counted_pages: f64,
    /// Their readings count the writes since the clock started.
    pub(super) points: Vec<Point>,
    pub(super) vacuums: Vec<PastVacuum>,
    pub(crate) analyzes: Vec<Arc<Ledger>>,
    /// The I/O of each statement of a step, as it last ran.
    pub(crate) work: BTreeMap<usize, Meter>,
    /// The fewest dead tuples, and the highest `n_dead_tup`.
    pub(super) dead_floor: f64,
    pub(super) dead_peak: f64,
}

impl Episode {
    pub(super) fn new(began_at: SimTime, done_before: Totals, counted_pages: f64, follows_vacuum: bool) -> Self {
        Self {
            began_at,
            follows_vacuum,
            done_before,
            counted_pages,
            points: Vec::new(),
            vacuums: Vec::new(),
            analyzes: Vec::new(),
            work: BTreeMap::new(),
            dead_floor: f64::INFINITY,
            dead_peak: 0.0,
        }
    }

    pub(super) fn add(&mut self, point: Point, counted_dead: f64) {
        self.dead_floor = self.dead_floor.min(point.reading.dead);
        self.dead_peak = self.dead_peak.max(counted_dead);
        let seconds = point.seconds.max(self.length_s());
        self.points.push(Point { seconds, ..point });
    }

    pub(super) fn length_s(&self) -> f64 {
        self.points.last().map_or(0.0, |point| point.seconds)
    }
}
