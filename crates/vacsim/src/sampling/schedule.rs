//! When a table is simulated and when it sleeps, and the rates that a probe measures for the sleep after it.

use vacsim_buffers::Meter;
use vacsim_pg::{SimTime, Xid};

use super::budget::{Allowance, Budgets};
use super::probe::{PartMark, Probe, Rates};
use crate::flow::Flow;

/// The part of its effort that a table may spend at once, to reach a steady state.
const FIRST_PART: f64 = 0.35;
/// How far a growing table may overspend, since a coarser miniature serves it better than sleep.
const GROWING_FACTOR: f64 = 4.0;
/// Vacuums that a probe must see after a change, and at other times. The first of each only warms up.
const SETTLING_VACUUMS: u32 = 8;
const PROBE_VACUUMS: u32 = 3;
/// So many are enough even if they do not span a period of the checkpoints.
const MANY_VACUUMS: u32 = 32;
/// A table is on a plateau after so many operations for each simulated tuple, and so many naptimes, with no vacuum.
const PLATEAU_EFFORT: f64 = 40.0;
const PLATEAU_NAPTIMES: f64 = 6.0;
/// A sleep ends at the latest when the time since the last change has grown by this factor.
const SLEEP_GROWTH: f64 = 16.0;

/// The effort after which a table is reviewed even if no worker has come by.
const REVIEW_EFFORT: f64 = 5000.0;

/// The running totals of a table at some moment of a probe.
#[derive(Clone, Debug)]
pub(crate) struct Mark {
    pub(crate) time: SimTime,
    pub(crate) traffic: f64,
    pub(crate) spent: f64,
    pub(crate) meter: Meter,
    /// Picks of the oldest row, and the entries that they walked past.
    pub(crate) walks: (f64, f64),
    pub(crate) parts: Vec<PartMark>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sleep {
    /// The next XID when it began.
    pub(crate) xid: Xid,
    /// The traffic and the time that the counters have been brought up to.
    pub(crate) reached: (f64, SimTime),
    /// The traffic that the miniature, as it stands, corresponds to.
    pub(crate) simulated_traffic: f64,
    /// The bytes of WAL a second that the server has been told of.
    pub(crate) wal_rate: f64,
}

/// A stretch of simulated time.
#[derive(Clone, Copy, Debug, Default)]
struct Stretch {
    began: SimTime,
    spent_before: f64,
    vacuums: u32,
    /// The time and the effort spent at its latest vacuum, or else its start.
    quiet_since: (SimTime, f64),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    allowance: Allowance,
    /// Simulated row operations so far, and what vacuums have cost in the same unit.
    pub(crate) spent: f64,
    pub(crate) sleep: Option<Sleep>,
    /// It is awake for one vacuum that no recorded one could stand in for.
    pub(crate) on_errand: bool,
    /// Its rate is 1 while the table sleeps.
    pub(crate) skipped: Flow,
    pub(crate) probes: u64,
    /// The next XID when the latest probe began.
    pub(crate) probe_xid: Option<Xid>,
    /// Each feed's share of the traffic that the probes met.
    pub(crate) mix: Vec<f64>,
    /// What a unit of traffic costs, and does at the head of a queue.
    pub(crate) meter: Meter,
    pub(crate) walks: (f64, f64),
    changed: SimTime,
    is_settled: bool,
    next_review: f64,
    stretch: Stretch,
    last_probe_effort: f64,
    marks: Vec<Mark>,
}

impl Schedule {
    /// The schedule of a table with so many rows, and its weight.
    pub(crate) fn new(budgets: &Budgets, source: usize, live: f64, dead: f64) -> (Self, f64) {
        let allowance = budgets.allowances[source];
        (Self { allowance, probes: 1, ..Self::default() }, allowance.weight(live, dead, 0.0))
    }

    #[inline]
    pub(crate) fn is_asleep(&self) -> bool {
        self.sleep.is_some()
    }

    /// Whether it may ever sleep or change its weight.
    #[inline]
    pub(crate) fn adapts(&self) -> bool {
        self.allowance.effort.is_finite()
    }

    /// The weight that suits a table of so many live and dead rows, whose horizon is held for `held_s` more.
    pub(crate) fn weight(&self, live: f64, dead: f64, held_s: f64) -> f64 {
        self.allowance.weight(live, dead, held_s)
    }

    /// The live rows that a miniature keeps.
    pub(crate) fn least_rows(&self, weight: f64, dead: f64, held_s: f64) -> f64 {
        self.allowance.least_live_rows(weight, dead, held_s)
    }

    /// Starts a probe; after a change, one that must find a new steady state.
    pub(crate) fn begin_probe(&mut self, now: SimTime, next: Xid, after_change: bool) {
        self.stretch = Stretch { began: now, spent_before: self.spent, vacuums: 0, quiet_since: (now, self.spent) };
        (self.marks, self.on_errand, self.probe_xid) = (Vec::new(), false, Some(next));
        if after_change {
            (self.changed, self.is_settled) = (now, false);
        }
    }

    pub(crate) fn count_vacuum(&mut self, now: SimTime) {
        (self.stretch.vacuums, self.stretch.quiet_since) = (self.stretch.vacuums + 1, (now, self.spent));
    }

    /// Whether the probe has come far enough for another mark. They grow rarer, so a long probe has few.
    pub(crate) fn wants_mark(&self) -> bool {
        self.marks
            .last()
            .is_none_or(|last| self.spent - last.spent > 100.0 + (last.spent - self.stretch.spent_before) / 8.0)
    }

    pub(crate) fn add_mark(&mut self, mut mark: Mark) {
        for (part, before) in mark.parts.iter_mut().zip(self.marks.last().into_iter().flat_map(|last| &last.parts)) {
            part.sizes.iter_mut().zip(&before.sizes).for_each(|(pages, before)| *pages = pages.max(*before));
        }
        self.marks.push(mark);
    }

    /// The effort that it has to spare by now; negative if it has overspent.
    fn credit(&self, now: SimTime, end: SimTime) -> f64 {
        let share = FIRST_PART + (1.0 - FIRST_PART) * now.as_secs_f64() / end.as_secs_f64();
        self.allowance.effort * share * if self.allowance.grows { GROWING_FACTOR } else { 1.0 } - self.spent
    }

    /// Whether a table of so many simulated tuples should go to sleep now, and if so whether on a plateau.
    pub(crate) fn should_sleep(
        &self,
        now: SimTime,
        after_vacuum: bool,
        tuples: f64,
        budgets: &Budgets,
    ) -> Option<bool> {
        let (quiet_s, quiet_effort) =
            ((now - self.stretch.quiet_since.0).as_secs_f64(), self.spent - self.stretch.quiet_since.1);
        let on_plateau = quiet_effort >= PLATEAU_EFFORT * tuples.max(100.0)
            && quiet_s >= PLATEAU_NAPTIMES * budgets.naptime.as_secs_f64();
        let has_cycles =
            after_vacuum && self.stretch.vacuums >= if self.is_settled { PROBE_VACUUMS } else { SETTLING_VACUUMS };
        let warm_up = budgets.naptime + budgets.naptime;
        let can_go_on =
            self.stretch.vacuums < MANY_VACUUMS && self.spent - self.stretch.spent_before < self.allowance.effort;
        let least_time = budgets.least_probe.max(if has_cycles && can_go_on {
            budgets.checkpoints + warm_up
        } else {
            SimTime::ZERO
        });
        let is_long_enough = now - self.stretch.began >= least_time && self.marks.len() >= 2;
        ((has_cycles || on_plateau) && is_long_enough && self.credit(now, budgets.end) < 0.0).then_some(on_plateau)
    }

    /// Whether a probe has run so long without the vacuums that it waits for that the earlier rates had better serve.
    pub(crate) fn gives_up(&self, now: SimTime, budgets: &Budgets) -> bool {
        self.is_settled
            && self.spent - self.stretch.spent_before > 2.0 * self.last_probe_effort
            && self.credit(now, budgets.end) < 0.0
    }

    /// Whether so much has been simulated since this last said so that the table should be reviewed.
    #[inline]
    pub(crate) fn is_review_due(&mut self) -> bool {
        let is_due = self.spent >= self.next_review;
        if is_due {
            self.next_review = self.spent + REVIEW_EFFORT;
        }
        is_due
    }

    /// Whether a sleeping table should be probed again.
    pub(crate) fn should_wake(&self, now: SimTime, end: SimTime) -> bool {
        let probed_s =
            (self.stretch.quiet_since.0.max(self.stretch.began) - self.changed + SimTime::from_secs(600)).as_secs_f64();
        self.credit(now, end) >= self.last_probe_effort || (now - self.changed).as_secs_f64() >= SLEEP_GROWTH * probed_s
    }

    /// Ends a probe at its latest mark, and hands each part its rates. Returns the time from which its vacuums are
    /// typical: after the warm-up, and whole periods of the checkpoints before its end, since they make vacuums dearer.
    pub(crate) fn end_probe<'a>(
        &mut self,
        probes: impl Iterator<Item = &'a mut Probe>,
        weight: f64,
        checkpoints: SimTime,
    ) -> f64 {
        self.last_probe_effort = self.spent - self.stretch.spent_before;
        let mark_at = |share: f64| {
            self.marks.partition_point(|mark| mark.spent < self.stretch.spent_before + share * self.last_probe_effort)
        };
        let last = self.marks.len() - 1;
        let first = mark_at(if self.is_settled { 0.25 } else { 0.5 }).min(last - 2);
        let (a, b, c) = (&self.marks[first], &self.marks[(first + last).div_ceil(2)], &self.marks[last]);
        let per_traffic = (c.traffic - a.traffic).max(1.0).recip();
        let mut meter = c.meter;
        meter += a.meter * -1.0;
        self.meter = meter * per_traffic;
        self.walks = ((c.walks.0 - a.walks.0) * per_traffic, (c.walks.1 - a.walks.1) * per_traffic);
        for (part, probe) in probes.enumerate() {
            probe.rates = rates_of([a, b, c], part, weight, self.allowance.grows);
        }
        self.is_settled = true;
        let (end_s, period_s) = (c.time.as_secs_f64(), checkpoints.as_secs_f64());
        let cycle_s = (end_s - self.stretch.began.as_secs_f64()) / f64::from(self.stretch.vacuums.max(1));
        let typical_s = (end_s - a.time.as_secs_f64()).max(period_s);
        end_s - (typical_s / period_s).floor() * period_s + cycle_s.min(period_s) / 2.0
    }
}

/// A trend counts only if both halves of the probe show it beyond what a few simulated rows or pages can.
fn rates_of(marks: [&Mark; 3], part: usize, weight: f64, grows: bool) -> Rates {
    let [a, b, c] = marks.map(|mark| &mark.parts[part]);
    let halves =
        [marks[1].traffic - marks[0].traffic, marks[2].traffic - marks[1].traffic].map(|traffic| traffic.max(1.0));
    let seconds =
        [marks[1].time - marks[0].time, marks[2].time - marks[1].time].map(|time| time.as_secs_f64().max(1e-9));
    let traffic = halves[0] + halves[1];
    let live_change = c.live - a.live;
    let live = if grows || live_change.abs() > 4.0 * (weight + traffic.sqrt()) { live_change / traffic } else { 0.0 };
    let growth = |at: usize| {
        let gains = [b.sizes[at] - a.sizes[at], c.sizes[at] - b.sizes[at]];
        let slopes = [gains[0] / halves[0], gains[1] / halves[1]];
        let is_sustained = gains[0].min(gains[1]) >= 2.0 * weight && slopes[1] >= 0.8 * slopes[0];
        let with_rows = live.max(0.0) * c.sizes[at] / c.live.max(weight);
        if is_sustained { slopes[0].min(slopes[1]) } else { with_rows.min((gains[0] + gains[1] + weight) / traffic) }
    };
    let means = [(b.dead_seconds - a.dead_seconds) / seconds[0], (c.dead_seconds - b.dead_seconds) / seconds[1]];
    let creeps = means[1] - means[0] > 4.0 * weight + 0.1 * means[1];
    let dead_slope = if creeps { ((means[1] - means[0]) / (traffic / 2.0)).min(1.0) } else { 0.0 };
    Rates {
        writes: (c.writes - a.writes) * traffic.recip(),
        live,
        growth: (0..c.sizes.len()).map(growth).collect(),
        dead_level: means[1] + dead_slope * halves[1] / 2.0,
        dead_slope,
        visible: (c.visible_seconds - a.visible_seconds) / (seconds[0] + seconds[1]),
    }
}
