//! Multixact IDs and their members. Mirrors `GetNewMultiXactId`, `SetMultiXactIdLimit` and
//! `MultiXactMemberFreezeThreshold`.
//!
//! When several transactions lock one row at once, as the checks of a foreign key do, the row is marked with a
//! multixact: an ID for the list of those transactions, its members. Both the IDs and the members are counted in 32 bits
//! (the members up to version 18), and both are kept back to the oldest `datminmxid`. So either can run out:
//!
//! ```text
//! members in each   vacuums are forced at an age of     new multixacts are refused at an age of
//!        2          400 million (the setting)           2,144 million (IDs)
//!       20          107 million (half of the members)   215 million (members)
//! ```
//!
//! Multixacts flow at a rate, and no tuple carries one. A vacuum that skips no unfrozen page is taken to clear them all.

use std::collections::VecDeque;

use vacsim_pg::{Rules, SimTime};

/// The age at which an ID would seem to lie in the future.
const WRAP_AGE: f64 = i32::MAX as f64;

/// A place in both counters.
#[derive(Clone, Copy, Debug, Default)]
struct Position {
    ids: f64,
    members: f64,
}

/// How near the limits a cluster has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MultixactHistory {
    /// The peak age of the oldest `datminmxid`.
    pub age_peak: u64,
    /// The most members that were kept at once.
    pub members_peak: u64,
    /// When the server began to warn.
    pub warning_s: Option<f64>,
    /// When it first refused a new multixact.
    pub stop_s: Option<f64>,
    /// For how long in all it did.
    pub stopped_s: f64,
}

/// The cluster's multixacts.
#[derive(Clone, Debug)]
pub struct Multixacts {
    /// What has been used since the start, and what is used each second.
    used: Position,
    rate: Position,
    /// The places at which the rate changed, from the last one before `oldest` on.
    changes: VecDeque<Position>,
    /// Members in each multixact from before the start.
    members_before: f64,
    /// The place of the oldest `datminmxid`, which is negative if it is from before the start.
    oldest: Position,
    /// What can be in use when the warnings begin, and when new multixacts are refused.
    warn_limit: Position,
    stop_limit: Position,
    /// Members in use from which vacuums are forced sooner, and from which they are forced at any age.
    member_thresholds: (f64, f64),
    history: MultixactHistory,
}

impl Multixacts {
    /// The first ID of a simulation, one epoch in so that older ones exist.
    pub const FIRST: u64 = 1 << 32;
    /// The members of a multixact if nothing says how many it has. It can have no fewer.
    pub const DEFAULT_MEMBERS: f64 = 2.0;

    /// A cluster that makes `rate` multixacts a second, and has always put `members_each` members in them.
    pub fn new(rules: &Rules, rate: f64, members_each: f64) -> Self {
        let (warn_members, stop_members) = rules.multixact_member_limits.unwrap_or((f64::INFINITY, f64::INFINITY));
        Self {
            used: Position::default(),
            rate: Position { ids: rate, members: rate * members_each },
            changes: VecDeque::from([Position::default()]),
            members_before: members_each,
            oldest: Position::default(),
            warn_limit: Position { ids: WRAP_AGE - rules.multixact_warn_margin as f64, members: warn_members },
            stop_limit: Position { ids: WRAP_AGE - rules.multixact_stop_margin as f64, members: stop_members },
            member_thresholds: rules.multixact_member_thresholds,
            history: MultixactHistory::default(),
        }
    }

    pub(crate) fn set_rules(&mut self, rules: &Rules) {
        let Self { warn_limit, stop_limit, member_thresholds, .. } = Self::new(rules, 0.0, self.members_before);
        (self.warn_limit, self.stop_limit, self.member_thresholds) = (warn_limit, stop_limit, member_thresholds);
    }

    /// The next ID to be given out.
    pub fn next(&self) -> u64 {
        Self::FIRST + self.used.ids as u64
    }

    /// IDs asked for each second at present.
    pub fn rate(&self) -> f64 {
        self.rate.ids
    }

    /// Changes the IDs and the members that are asked for each second, from now on.
    pub fn add_rate(&mut self, ids_per_s: f64, members_per_s: f64) {
        self.rate.ids = (self.rate.ids + ids_per_s).max(0.0);
        self.rate.members = (self.rate.members + members_per_s).max(0.0);
        if self.changes.back().is_some_and(|last| last.ids < self.used.ids) {
            self.changes.push_back(self.used);
        }
    }

    /// The age of the oldest `datminmxid`.
    pub fn age(&self) -> u64 {
        self.in_use().ids as u64
    }

    /// Members that must still be kept.
    pub fn members(&self) -> u64 {
        self.in_use().members as u64
    }

    /// Whether new multixacts are refused.
    pub fn is_stopped(&self) -> bool {
        let in_use = self.in_use();
        in_use.ids + 1.0 > self.stop_limit.ids || in_use.members + 1.0 > self.stop_limit.members
    }

    /// How near the limits it has come.
    pub fn history(&self) -> MultixactHistory {
        let MultixactHistory { age_peak, members_peak, .. } = self.history;
        MultixactHistory {
            age_peak: age_peak.max(self.age()),
            members_peak: members_peak.max(self.members()),
            ..self.history
        }
    }

    /// Whether so many members are in use that vacuums are forced sooner.
    #[inline]
    pub fn is_short_of_members(&self) -> bool {
        self.in_use().members > self.member_thresholds.0
    }

    /// The age above which a vacuum is forced: `setting`, or less once many members are in use.
    pub fn freeze_max_age(&self, setting: u64) -> u64 {
        let (in_use, (low, high)) = (self.in_use(), self.member_thresholds);
        if !self.is_short_of_members() {
            return setting;
        }
        let share_to_free = (in_use.members - low) / (high - low);
        setting.min((in_use.ids * (1.0 - share_to_free)) as u64)
    }

    /// Takes note of the oldest `datminmxid`, before which IDs and members are free again.
    pub fn set_oldest(&mut self, oldest: u64) {
        self.history = self.history();
        let ids = oldest as f64 - Self::FIRST as f64;
        while self.changes.get(1).is_some_and(|next| next.ids <= ids) {
            self.changes.pop_front();
        }
        let (from, to) = (self.changes[0], self.changes.get(1).copied().unwrap_or(self.used));
        let members_each = if ids < from.ids || to.ids <= from.ids {
            self.members_before
        } else {
            (to.members - from.members) / (to.ids - from.ids)
        };
        // A cluster cannot have started beyond the stop, whatever its age and the size of its multixacts suggest.
        let members = (from.members + (ids - from.ids) * members_each).max(self.used.members - self.stop_limit.members);
        self.oldest = Position { ids, members };
    }

    /// Lets multixacts flow for `seconds` from `since`, as far as the stop allows.
    #[inline]
    pub(crate) fn advance(&mut self, since: SimTime, seconds: f64) {
        if self.rate.ids <= 0.0 {
            return;
        }
        let (to_warning_s, to_stop_s) = (self.seconds_until(self.warn_limit), self.seconds_until(self.stop_limit));
        if to_warning_s < seconds {
            self.history.warning_s.get_or_insert(since.as_secs_f64() + to_warning_s);
        }
        if to_stop_s < seconds {
            self.history.stop_s.get_or_insert(since.as_secs_f64() + to_stop_s);
            self.history.stopped_s += seconds - to_stop_s;
        }
        self.used.ids += self.rate.ids * seconds.min(to_stop_s);
        self.used.members += self.rate.members * seconds.min(to_stop_s);
    }

    fn in_use(&self) -> Position {
        Position { ids: self.used.ids - self.oldest.ids, members: self.used.members - self.oldest.members }
    }

    fn seconds_until(&self, limit: Position) -> f64 {
        let in_use = self.in_use();
        ((limit.ids - in_use.ids) / self.rate.ids).min((limit.members - in_use.members) / self.rate.members).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A thousand multixacts a second for so long, with no vacuum.
    fn after(version: i64, members_each: f64, seconds: f64) -> Multixacts {
        let mut multixacts = Multixacts::new(&Rules::of(version.try_into().unwrap()), 1000.0, members_each);
        multixacts.advance(SimTime::ZERO, seconds);
        multixacts
    }

    #[test]
    fn each_version_warns_and_stops_at_its_own_margins() {
        for (version, warn_margin, stop_margin) in
            [(13, 10_000_100, 100), (14, 40_000_000, 3_000_000), (19, 100_000_000, 3_000_000)]
        {
            let multixacts = after(version, 1.0, 3e6);
            let left_at = |seconds: Option<f64>| (WRAP_AGE - 1000.0 * seconds.unwrap()).round() as u64;
            let history = multixacts.history();
            assert_eq!([history.warning_s, history.stop_s].map(left_at), [warn_margin, stop_margin]);
            assert!(multixacts.is_stopped() && (i32::MAX as u64 - stop_margin).abs_diff(multixacts.age()) <= 1);
        }
    }

    #[test]
    fn members_run_out_first_up_to_18() {
        let (old, new) = (after(18, 20.0, 3e5), after(19, 20.0, 3e5));
        assert!(old.is_stopped() && old.age() / 1_000_000 == 214);
        assert!(!new.is_stopped() && new.members() == 6_000_000_000);
    }

    #[test]
    fn members_in_use_lower_the_age_that_forces_a_vacuum() {
        let ages = [1e5, 1.3e5, 1.7e5].map(|seconds| after(17, 20.0, seconds).freeze_max_age(400_000_000) / 1_000_000);
        assert_eq!(ages, [400, 75, 0]);
    }

    #[test]
    fn a_vacuum_frees_the_members_that_its_multixacts_had() {
        let mut multixacts = after(17, 2.0, 100.0);
        multixacts.add_rate(0.0, 8000.0);
        multixacts.advance(SimTime::from_secs(100), 100.0);
        assert_eq!(multixacts.members(), 1_200_000);
        multixacts.set_oldest(Multixacts::FIRST + 150_000);
        assert_eq!((multixacts.members(), multixacts.history().members_peak), (500_000, 1_200_000));
    }
}
