//! Rows with lives: the updates and deletes that every row meets once.
//!
//! Ids count up with the inserts, so a row's age is its distance from the highest id, and each stage is a cursor that
//! follows that id at some distance, its lag. Take a queue that gets 10 jobs a second, starts each after 1 s, and deletes
//! it after 5 s:
//!
//! ```text
//! ids  1 ... 950 | 951 ... 990 | 991 ... 1000
//!       deleted  |   started   |    waiting
//!           lag 50        lag 10
//! ```
//!
//! No row carries a time, so a miniature needs only the lags divided by its weight, and a table can be built anew with
//! every row in its state.

use vacsim_pg::SimTime;

use crate::values::{mix, unit};
use crate::{Access, Relation, Session, StageDef};

/// A row belongs to a stage's share if the fraction of its id times this is below the share. The golden ratio spreads
/// any share evenly over the ids.
pub const ID_TO_SHARE: f64 = 0.618_033_988_749_895;

/// Whether the row with an id belongs to a share of all rows.
#[inline]
pub fn is_in_share(id: u64, share: f64) -> bool {
    const MULTIPLIER: u64 = (ID_TO_SHARE * (u64::MAX as f64)) as u64;
    unit(id.wrapping_mul(MULTIPLIER)) < share
}

/// Ids that a random delete tries before it takes the next live row.
const MAX_RANDOM_TRIES: u32 = 64;

impl StageDef {
    /// Whether the row with this id belongs to its share.
    #[inline]
    pub(crate) fn takes(&self, id: u64) -> bool {
        is_in_share(id, self.share)
    }

    /// Whether it deletes every row that is left.
    pub(crate) fn is_end(&self) -> bool {
        self.set.is_none() && self.share >= 1.0
    }
}

impl Relation {
    /// Brings the ages of the rows up to `now`. The inserts since the last call are taken to have come evenly.
    #[inline]
    pub fn age_rows(&mut self, now: SimTime) {
        let born = self.statistics.writes.inserts - self.statistics.writes.reinserts;
        for cursor in &mut self.life.cursors {
            if let Some(births) = &mut cursor.births {
                cursor.lag_rows = births.observe(now, born);
            }
        }
    }

    /// Whether its life deletes rows.
    pub fn rows_die(&self) -> bool {
        self.definition.life.stages.iter().any(|stage| stage.set.is_none())
    }

    /// Whether time alone can make a row due for some stage.
    pub fn has_young_rows(&self) -> bool {
        self.life.cursors.iter().any(|cursor| cursor.births.is_some() && cursor.lag_rows > 0.0)
    }

    /// The simulated ids that a stage must stay behind the highest.
    #[inline]
    fn lag_ids(&self, position: usize) -> u64 {
        (self.life.cursors[position].lag_rows / self.weight()).round() as u64
    }

    /// Whether a live row is due for the stage at a position.
    #[inline]
    pub fn has_row_due(&mut self, position: usize) -> bool {
        let (stage, lag) = (&self.definition.life.stages[position], self.lag_ids(position));
        if stage.random {
            return self.heap.live_tuples() > lag;
        }
        let overtakes = position.checked_sub(1).map_or(u64::MAX, |earlier| self.life.cursors[earlier].passed);
        let limit = self.rows.last().saturating_sub(lag).min(overtakes);
        let passed = &mut self.life.cursors[position].passed;
        *passed = (*passed).max(self.rows.first() - 1);
        while *passed < limit && !(stage.takes(*passed + 1) && self.rows.place(*passed + 1).is_some()) {
            *passed += 1;
        }
        *passed < limit
    }

    /// Takes all the rows that are due through a stage, in one statement, and returns how many simulated ones they were.
    pub fn run_stage(&mut self, position: usize, session: &mut Session<'_>) -> u64 {
        let stage = &self.definition.life.stages[position];
        let (access, is_random, deletes) = (stage.access, stage.random, stage.set.is_none());
        if access == Access::SeqScan {
            self.read_heap(session);
        }
        let (set, mut rows) = (std::mem::take(&mut self.life.cursors[position].set), 0);
        while self.has_row_due(position) {
            self.life.cursors[position].passed += u64::from(!is_random);
            let id = if is_random { self.any_live_row() } else { self.life.cursors[position].passed };
            self.find(id, access, session);
            if deletes {
                self.delete(id, session)
            } else {
                self.update(id, &set, true, session)
            }
            rows += 1;
        }
        self.life.cursors[position].set = set;
        rows
    }

    /// A live row, each as likely as the others. There is one.
    fn any_live_row(&mut self) -> u64 {
        let (first, last) = self.ids();
        let mut id = first;
        for _ in 0..MAX_RANDOM_TRIES {
            self.life.random_draws += 1;
            id = first + mix(mix(self.seed) ^ self.life.random_draws) % (last - first + 1);
            if self.has_row(id) {
                break;
            }
        }
        self.rows.live_from(id).next().unwrap_or(first)
    }
}
