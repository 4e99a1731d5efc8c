//! Rows that are updated while their page is still being filled.
//!
//! Under a fillfactor, nothing prunes a page before it is too full for an insert. So the first dead versions take the
//! room of later rows. The page is left with fewer, and the next vacuum offers it again.

use arrayvec::ArrayVec;
use vacsim_relation::Due;

use crate::Action;
use crate::chance::ratio;
use crate::step::Step;

/// No more stages than this come before a page is full.
const EARLY_STAGES: usize = 4;

#[derive(Clone, Debug, Default)]
pub(super) struct Crowding {
    /// The time from one insert to the next on the same page.
    interval_s: f64,
    /// How often a new row is updated by chance, and the ages at which a share of the rows is for sure.
    updates_per_s: f64,
    stages: ArrayVec<(f64, f64), EARLY_STAGES>,
}

impl Crowding {
    pub(super) fn of(step: &Step<'_>) -> Self {
        let (design, activity, born) = (step.design, step.activity, step.activity.born);
        let backends: f64 =
            activity.insertions.iter().map(|insertion| design.statements[insertion.effect].clients).sum();
        let of_newest = activity.picks.iter().filter(|pick| !pick.is_sweep && pick.ids.high >= born.high);
        let updates = of_newest.filter(|pick| step.effect(pick).action == Action::Update);
        // The rows that such a pick ends with have been there for half of their time.
        let per_id = updates.map(|pick| 2.0 * ratio(pick.rows, pick.ids.count() * pick.ids.count().min(born.count())));
        let id_s = ratio(step.seconds, born.count());
        let stages = design.stages.iter().filter(|(stage, batches)| stage.set.is_some() && batches.is_none());
        let ages = stages.filter_map(|(stage, _)| match stage.due {
            Due::After(age) => Some((age.as_secs_f64(), stage.share)),
            Due::Keep(_) => None,
        });
        Self {
            interval_s: id_s * backends / design.tuples_per_row,
            updates_per_s: ratio(per_id.sum(), id_s),
            stages: ages.take(EARLY_STAGES * usize::from(design.tuples_per_row == 1.0)).collect(),
        }
    }

    /// The rows that a page gets, which has `room` for so many tuples.
    pub(super) fn rows_in(&self, room: f64) -> f64 {
        let tuples = |rows: f64| {
            let filling_s = (rows - 1.0).max(0.0) * self.interval_s;
            let by_stages: f64 = self.stages.iter().map(|(age_s, share)| share * (filling_s - age_s).max(0.0)).sum();
            rows + ratio(by_stages, self.interval_s) + rows * self.updates_per_s * filling_s / 2.0
        };
        let mut rows = room;
        for _ in 0..3 {
            let excess = tuples(rows) - room;
            if excess < 1e-3 {
                break;
            }
            rows -= excess / (tuples(rows + 1.0) - tuples(rows));
        }
        // Two updates in a row, just as the page is full, prune it before the next insert has given it up.
        let of_updates = 1.0 - (tuples(rows + 1.0) - tuples(rows)).recip();
        let pruned = of_updates * of_updates;
        rows + (room - rows) * pruned * (1.0 - of_updates) / (1.0 - pruned * of_updates)
    }
}
