//! Neighbouring leaves of a B-tree that are taken to be alike.
//!
//! A leaf's range of keys decides its share of the entries, and a split halves that. So the number of leaves follows
//! from the most that they have ever had to hold: each is halved until it fits. A leaf goes only once it is empty.

use super::keys::Keys;
use crate::amounts::amounts;
use crate::chance::{NOTHING, at_least_one, normal_below, ratio};
use crate::extents::Extent;
use crate::last_change::Changes;
use crate::recency::{Recency, Visits};
use crate::rows::Rows;
use crate::step::Step;

amounts! {
    pub(super) struct Amounts {
        /// The leaves that there are.
        leaves: f64,
        /// Those that there would be had none been deleted, and before any split.
        undeleted: f64,
        unsplit: f64,
        /// The variance of the binary logarithm of their loads before any split, times their number.
        unevenness: f64,
        /// Dead entries, and those of them that were dead when the running vacuum began.
        dead: f64,
        doomed: f64,
        /// Those of them that have a live entry's key, and those that the horizon keeps.
        versions: f64,
        held: f64,
        /// The versions whose successor is on another heap page.
        moved_versions: f64,
        /// The leaves that have been added at the end in the present step.
        appended: f64,
        /// Entries that have come since the last vacuum without calling for bottom-up deletion.
        plain_entries: f64,
        /// Entries that have died: ever, and each second of the latest step.
        deaths: f64,
        deaths_per_s: f64,
        /// Visits by chance and leaves that are gone through, each second of the latest step.
        visits_per_s: f64,
        writes_per_s: f64,
        swept_per_s: f64,
        changes: Changes,
        used: Recency,
    }
}

#[derive(Clone, Debug)]
pub(super) struct Leaves {
    /// The live rows that have an entry here.
    pub(super) rows: Rows,
    pub(super) sums: Amounts,
}

impl Leaves {
    pub(super) fn new(rows: Rows, leaves: f64, spread: f64) -> Self {
        let unevenness = leaves * spread * spread;
        Self { rows, sums: Amounts { leaves, undeleted: leaves, unsplit: leaves, unevenness, ..Amounts::default() } }
    }

    /// So many leaves that a step has added at the end, for some rows and so many dead tuples.
    pub(super) fn appended(rows: Rows, dead: f64, count: f64, step: &Step<'_>) -> Self {
        let mut leaves = Self::new(rows, count, 0.0);
        let (visits, sums) = (Visits::in_order(count, count, step.seconds), &mut leaves.sums);
        (sums.dead, sums.held) = (dead, if step.is_held { dead } else { 0.0 });
        (sums.appended, sums.swept_per_s) = (count, ratio(count, step.seconds));
        sums.changes.written.visit(&visits);
        sums.used.visit(&visits);
        leaves
    }

    /// Makes room for versions that come `early`, while their leaf is still the last, and returns the leaves that this takes.
    ///
    /// They are there when it splits, unless it is another version that finds the leaf full and `is_hinted` to delete.
    pub(super) fn widen(&mut self, early: f64, is_hinted: bool, keys: &Keys) -> f64 {
        let (rows, room_bytes) = (self.rows.count(), keys.appended_fill * keys.leaf_bytes());
        let plain_share = ratio(rows, rows + early);
        let kept = if is_hinted {
            early * plain_share * if keys.has_few_duplicates() { 1.0 - plain_share } else { 1.0 }
        } else {
            early
        };
        let new = (keys.bytes(rows, kept) - keys.bytes(rows, 0.0)) / room_bytes;
        let sums = &mut self.sums;
        (sums.leaves, sums.undeleted, sums.unsplit) = (sums.leaves + new, sums.undeleted + new, sums.unsplit + new);
        new
    }

    /// Splits the leaves that cannot hold their entries, of which `versions` are more versions of some row. Returns how
    /// many new ones there are.
    pub(super) fn split(&mut self, versions: f64, is_random: bool, keys: &Keys) -> f64 {
        let sums = &mut self.sums;
        let rows = self.rows.count() + (sums.dead - sums.versions).max(0.0);
        let bytes = keys.bytes(rows, versions);
        let per_leaf = (rows + versions) / sums.undeleted;
        if per_leaf < 1.0 {
            return 0.0;
        }
        // The entries of a leaf wander as rows come and go. These are the mean and the variance of the highest point
        // of a random walk, for as long as it is short, in units of the Poisson deviation.
        let turnovers = if is_random { ratio(sums.deaths, rows) } else { 0.0 };
        let (highest, variance) = ((2.0 * (1.0 + 0.64 * turnovers).ln()).sqrt(), at_least_one(0.73 * turnovers));
        let by_chance = variance + ratio(sums.dead.min(versions + sums.dead - sums.versions), rows + versions);
        let load = (bytes * (1.0 + highest / per_leaf.sqrt()) / (sums.unsplit * keys.leaf_bytes())).log2();
        let entry_variance = std::f64::consts::LOG2_E.powi(2) / per_leaf;
        let splits = |halvings: f64| {
            // Each split leaves its halves a little more uneven.
            let variance = sums.unevenness / sums.unsplit + entry_variance * (by_chance + halvings + 0.01);
            halvings.exp2() * normal_below((load - halvings) / variance.sqrt())
        };
        let sure = (load.round() - 1.0).max(0.0);
        let wanted = sums.unsplit * (sure.exp2() + splits(sure) + splits(sure + 1.0) + splits(sure + 2.0));
        let new = (wanted - sums.undeleted).max(0.0) * sums.leaves / sums.undeleted;
        (sums.undeleted, sums.leaves) = (sums.undeleted.max(wanted), sums.leaves + new);
        new
    }

    /// The leaves that have an entry once the doomed ones have gone, if `clump` neighbours live and die together.
    pub(super) fn nonempty(&self, clump: f64) -> f64 {
        let entries = self.rows.count() + self.sums.dead - self.sums.doomed;
        (self.sums.undeleted * at_least_one(entries.max(0.0) / clump / self.sums.undeleted)).min(self.sums.leaves)
    }
}

impl Extent for Leaves {
    /// A queue empties its leaves a little at a time, and those parts must add up.
    const MIN_PAGES: f64 = 1e-3;

    fn pages(&self) -> f64 {
        self.sums.undeleted
    }

    fn rows(&self) -> &Rows {
        &self.rows
    }

    fn take_front(&mut self, share: f64) -> Self {
        let front = Self { rows: self.rows.take_front(share), sums: self.sums * share };
        self.sums = self.sums * (1.0 - share);
        front
    }

    fn absorb(&mut self, next: &Self) {
        self.rows.append(&next.rows, self.pages() / (self.pages() + next.pages()));
        self.sums += next.sums;
        debug_assert!(self.sums.undeleted > NOTHING);
    }
}
