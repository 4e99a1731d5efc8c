//! How long a probe lasts, when the next is due, and the rates that it measures for the extrapolation after it.

use vacsim_buffers::Meter;
use vacsim_heap::Heap;
use vacsim_pg::{SimTime, Xid};
use vacsim_relation::Writes;

use super::allowance::Allowance;
use super::cycles::{CycleModel, Rates};
use super::policy::SamplingPolicy;
use crate::workload::QueueWalks;

/// The running totals of one relation at some moment of a probe.
#[derive(Clone, Debug)]
pub(super) struct RelationMark {
    pub(super) writes: Writes,
    pub(super) live: f64,
    pub(super) dead_seconds: f64,
    pub(super) visible_seconds: f64,
    /// The greatest sizes so far, of the heap and then of each index.
    pub(super) sizes: Vec<f64>,
}

/// What a probe has found a table to settle into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SteadyState {
    /// It is vacuumed again and again.
    Cycles,
    /// It gets by without vacuums.
    Plateau,
}

/// The running totals of a table at some moment of a probe.
#[derive(Clone, Debug)]
pub(super) struct Mark {
    pub(super) time: SimTime,
    pub(super) traffic: f64,
    pub(super) spent: f64,
    pub(super) meter: Meter,
    pub(super) walks: QueueWalks,
    pub(super) relations: Vec<RelationMark>,
}

/// A stretch of simulated time.
#[derive(Clone, Copy, Debug, Default)]
struct Stretch {
    began: SimTime,
    spent_before: f64,
    vacuums: u32,
    /// Simulated rows that its workloads have worked on.
    rows: f64,
    /// The time and the rows at its latest vacuum, or else its start.
    last_vacuum: SimTime,
    rows_at_last_vacuum: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Probes {
    pub(super) allowance: Allowance,
    /// Simulated row operations so far, and what vacuums have cost in the same unit.
    pub(super) spent: f64,
    /// Stretches that have been simulated in detail.
    pub(super) count: u64,
    /// The next XID when the latest probe began.
    pub(super) first_xid: Option<Xid>,
    /// When something last changed how the table behaves, and whether a probe has ended since.
    changed: SimTime,
    is_settled: bool,
    next_review: f64,
    stretch: Stretch,
    last_probe_effort: f64,
    marks: Vec<Mark>,
}

impl Probes {
    pub(super) fn new(allowance: Allowance) -> Self {
        Self { allowance, count: 1, ..Self::default() }
    }

    /// Whether it may ever be extrapolated or change its weight.
    #[inline]
    pub(super) fn adapts(&self) -> bool {
        self.allowance.effort.is_finite()
    }

    /// Starts a probe; after a change, one that must find a new steady state.
    pub(super) fn begin_probe(&mut self, now: SimTime, next: Xid, after_change: bool) {
        self.stretch = Stretch {
            began: now,
            spent_before: self.spent,
            vacuums: 0,
            rows: 0.0,
            last_vacuum: now,
            rows_at_last_vacuum: 0.0,
        };
        (self.marks, self.first_xid) = (Vec::new(), Some(next));
        if after_change {
            (self.changed, self.is_settled) = (now, false);
        }
    }

    /// Counts simulated rows that a workload has worked on, each of so many tuples.
    #[inline]
    pub(super) fn count_rows(&mut self, rows: f64, tuples_per_row: f64) {
        self.stretch.rows += rows;
        self.spent += rows * tuples_per_row;
    }

    pub(super) fn count_vacuum(&mut self, now: SimTime) {
        self.stretch.vacuums += 1;
        (self.stretch.last_vacuum, self.stretch.rows_at_last_vacuum) = (now, self.stretch.rows);
    }

    /// Whether the probe has come far enough for another mark. They grow rarer, so a long probe has few; but they must
    /// be dense enough to find whole periods of the routine steps between two of them.
    pub(super) fn wants_mark(&self, now: SimTime) -> bool {
        let period_s = self.allowance.periods.routine.as_secs_f64();
        self.marks.last().is_none_or(|last| {
            self.spent - last.spent > 100.0 + (last.spent - self.stretch.spent_before) / 8.0
                || (period_s > 0.0 && (now - last.time).as_secs_f64() > period_s / 16.0)
        })
    }

    pub(super) fn add_mark(&mut self, mut mark: Mark) {
        for (part, before) in
            mark.relations.iter_mut().zip(self.marks.last().into_iter().flat_map(|last| &last.relations))
        {
            part.sizes.iter_mut().zip(&before.sizes).for_each(|(pages, before)| *pages = pages.max(*before));
        }
        self.marks.push(mark);
    }

    /// The effort that it may have spent by now.
    fn allowed(&self, now: SimTime) -> f64 {
        let elapsed = now.as_secs_f64() / self.allowance.periods.end.as_secs_f64().max(1.0);
        let share = SamplingPolicy::FIRST_PART + (1.0 - SamplingPolicy::FIRST_PART) * elapsed.min(1.0);
        self.allowance.effort * share * if self.allowance.grows { SamplingPolicy::GROWING_FACTOR } else { 1.0 }
    }

    /// The effort that it has to spare by now; negative if it has spent more.
    fn credit(&self, now: SimTime) -> f64 {
        self.allowed(now) - self.spent
    }

    /// The factor by which it must save effort: 1 until it has overspent, and then steeply more.
    pub(super) fn thrift(&self, now: SimTime) -> f64 {
        (self.spent / (SamplingPolicy::OVERSPEND * self.allowed(now))).max(1.0).powi(4)
    }

    /// Whether it has spent so little that it need not save on vacuums that do nothing.
    pub(super) fn has_ample_credit(&self, now: SimTime) -> bool {
        self.credit(now) > self.spent
    }

    pub(super) fn is_overspent(&self, now: SimTime) -> bool {
        self.thrift(now) > 1.0
    }

    /// Whether it could go on in detail to the end without overspending. Extrapolation would then save little, and
    /// add its error.
    fn can_afford_the_rest(&self, now: SimTime) -> bool {
        let periods = self.allowance.periods;
        let effort_per_s = (self.spent - self.stretch.spent_before) / (now - self.stretch.began).as_secs_f64();
        self.spent + effort_per_s * periods.left_s(now) <= SamplingPolicy::AFFORDABLE * self.allowed(periods.end)
    }

    /// The steady state at which the probe should end now, if it should.
    pub(super) fn conclusion(
        &self,
        now: SimTime,
        after_vacuum: bool,
        heap: &Heap,
        is_sparse: impl Fn() -> bool,
    ) -> Option<SteadyState> {
        let (stretch, periods) = (self.stretch, self.allowance.periods);
        let (elapsed, is_overspent) = (now - stretch.began, self.is_overspent(now));
        let spans_routine = elapsed.as_secs_f64() >= SamplingPolicy::PROBE_PERIODS * periods.routine.as_secs_f64();
        let converges = self.allowance.converges_at(heap.weight());
        let has_credit = self.credit(now) >= 0.0 && !converges;
        if has_credit || self.marks.len() < 2 || !spans_routine || self.can_afford_the_rest(now) {
            return None;
        }
        let quiet_naptimes = (now - stretch.last_vacuum).as_secs_f64() / periods.naptime.as_secs_f64();
        let (quiet_rows, tuples) =
            (stretch.rows - stretch.rows_at_last_vacuum, (heap.live_tuples() + heap.garbage()) as f64);
        if quiet_rows >= SamplingPolicy::PLATEAU_EFFORT * tuples.max(100.0)
            && (quiet_naptimes >= SamplingPolicy::PLATEAU_NAPTIMES || is_overspent)
        {
            return Some(SteadyState::Plateau);
        }
        let vacuums = if self.is_settled || is_overspent {
            SamplingPolicy::PROBE_VACUUMS
        } else {
            SamplingPolicy::SETTLING_VACUUMS
        };
        // Checkpoints make vacuums dearer, so a probe spans a period of them if it can.
        let spans_checkpoints = elapsed >= periods.checkpoints + periods.naptime + periods.naptime
            || stretch.vacuums >= SamplingPolicy::MANY_VACUUMS
            || self.spent - stretch.spent_before >= self.allowance.effort;
        let turnovers = if is_overspent || converges {
            SamplingPolicy::MIN_SETTLING_TURNOVERS
        } else {
            SamplingPolicy::SETTLING_TURNOVERS
        };
        let has_settled =
            self.is_settled || self.allowance.grows || stretch.rows >= turnovers * heap.live_tuples() as f64;
        let may_shrink = !self.is_settled
            && stretch.rows < SamplingPolicy::DRAINING_TURNOVERS * heap.live_tuples() as f64
            && self.spent - stretch.spent_before < SamplingPolicy::DRAINING_PART * self.allowance.effort
            && is_sparse();
        (after_vacuum && has_settled && !may_shrink && stretch.vacuums >= vacuums && spans_checkpoints)
            .then_some(SteadyState::Cycles)
    }

    /// Whether a probe has run so long without the vacuums that it waits for that the earlier rates had better serve.
    pub(super) fn gives_up(&self, now: SimTime) -> bool {
        self.is_settled
            && self.spent - self.stretch.spent_before > 2.0 * self.last_probe_effort
            && self.credit(now) < 0.0
            && !self.can_afford_the_rest(now)
    }

    /// Whether so much has been simulated since this last said so that the table should be reviewed.
    #[inline]
    pub(super) fn is_review_due(&mut self) -> bool {
        let is_due = self.spent >= self.next_review;
        if is_due {
            self.next_review = self.spent + SamplingPolicy::REVIEW_EFFORT;
        }
        is_due
    }

    /// Whether an extrapolated table should be probed again.
    pub(super) fn is_probe_due(&self, now: SimTime, weight: f64) -> bool {
        let probed_s =
            (self.stretch.last_vacuum.max(self.stretch.began) - self.changed + SimTime::from_secs(600)).as_secs_f64();
        (self.credit(now) >= self.last_probe_effort && !self.allowance.converges_at(weight))
            || (now - self.changed).as_secs_f64() >= SamplingPolicy::SKIP_GROWTH * probed_s
    }

    /// Ends a probe at its latest mark, and hands each relation its rates. Returns the time from which its vacuums are
    /// typical: after the warm-up, and whole periods of the checkpoints before its end, since they make vacuums dearer.
    pub(super) fn end_probe(&mut self, cycles: &mut CycleModel, weight: f64) -> f64 {
        self.last_probe_effort = self.spent - self.stretch.spent_before;
        let mark_at = |share: f64| {
            self.marks.partition_point(|mark| mark.spent < self.stretch.spent_before + share * self.last_probe_effort)
        };
        let last = self.marks.len() - 1;
        let (end_s, routine_s) = (self.marks[last].time.as_secs_f64(), self.allowance.periods.routine.as_secs_f64());
        let checkpoints_s = self.allowance.periods.checkpoints.as_secs_f64();
        let period_s =
            if routine_s > 0.0 { routine_s * (checkpoints_s / routine_s).floor().max(1.0) } else { checkpoints_s };
        let warm_s = self.marks[mark_at(if self.is_settled { 0.25 } else { 0.5 }).min(last - 2)].time.as_secs_f64();
        let typical_from_s = end_s - ((end_s - warm_s) / period_s).floor().max(1.0) * period_s;
        let from_s = if routine_s > 0.0 { typical_from_s } else { warm_s };
        let first = self.marks.partition_point(|mark| mark.time.as_secs_f64() < from_s).min(last - 2);
        let (a, b, c) = (&self.marks[first], &self.marks[(first + last).div_ceil(2)], &self.marks[last]);
        let per_traffic = (c.traffic - a.traffic).max(1.0).recip();
        let mut meter = c.meter;
        meter += a.meter * -1.0;
        cycles.meter = meter * per_traffic;
        cycles.walks.picks = (c.walks.picks - a.walks.picks) * per_traffic;
        cycles.walks.entries = (c.walks.entries - a.walks.entries) * per_traffic;
        for (part, relation) in cycles.relations.iter_mut().enumerate() {
            relation.rates = rates_of([a, b, c], part, weight, &self.allowance);
        }
        self.is_settled = true;
        let cycle_s = (end_s - self.stretch.began.as_secs_f64()) / f64::from(self.stretch.vacuums.max(1));
        typical_from_s + cycle_s.min(period_s) / 2.0
    }
}

/// A trend counts only if both halves of the probe show it beyond what a few simulated rows or pages can.
fn rates_of(marks: [&Mark; 3], part: usize, weight: f64, allowance: &Allowance) -> Rates {
    let [a, b, c] = marks.map(|mark| &mark.relations[part]);
    let halves =
        [marks[1].traffic - marks[0].traffic, marks[2].traffic - marks[1].traffic].map(|traffic| traffic.max(1.0));
    let seconds =
        [marks[1].time - marks[0].time, marks[2].time - marks[1].time].map(|time| time.as_secs_f64().max(1e-9));
    let traffic = halves[0] + halves[1];
    let live_change = c.live - a.live;
    let has_trend = allowance.grows || live_change.abs() > 4.0 * (weight + traffic.sqrt());
    let live = if has_trend && !allowance.is_purged { live_change / traffic } else { 0.0 };
    let mut writes = (c.writes - a.writes) * traffic.recip();
    if allowance.is_purged {
        writes.deletes += live_change / traffic;
    }
    let growth = |at: usize| {
        let gains = [b.sizes[at] - a.sizes[at], c.sizes[at] - b.sizes[at]];
        let slopes = [gains[0] / halves[0], gains[1] / halves[1]];
        let is_sustained = gains[0].min(gains[1]) >= 2.0 * weight && slopes[1] >= 0.8 * slopes[0];
        // The next weighted page may be just about to be added, unless purges leave room to fill first.
        let unseen = if allowance.has_purges { 0.0 } else { weight };
        let with_rows = live.max(0.0) * c.sizes[at] / c.live.max(weight);
        if is_sustained { slopes[0].min(slopes[1]) } else { with_rows.min((gains[0] + gains[1] + unseen) / traffic) }
    };
    let means = [(b.dead_seconds - a.dead_seconds) / seconds[0], (c.dead_seconds - b.dead_seconds) / seconds[1]];
    let creeps = allowance.periods.routine == SimTime::ZERO && means[1] - means[0] > 4.0 * weight + 0.1 * means[1];
    let dead_slope = if creeps { ((means[1] - means[0]) / (traffic / 2.0)).min(1.0) } else { 0.0 };
    Rates {
        writes,
        live,
        growth: (0..c.sizes.len()).map(growth).collect(),
        dead_level: means[1] + dead_slope * halves[1] / 2.0,
        dead_slope,
        visible: (c.visible_seconds - a.visible_seconds) / (seconds[0] + seconds[1]),
    }
}
