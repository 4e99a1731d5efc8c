//! Whether a change shows in the time that was seen. Where the settings are unknown, that is the only sign of it.

use super::{Judge, Precision};
use crate::check::{Check, Figure};
use crate::server::Part;
use crate::server::course::{Course, Spread};

/// A change shows if it moves a table's vacuums, its dead tuples or a goal's figure by this factor, beyond these amounts.
const SHOWS: f64 = 1.5;
const FEW_VACUUMS: f64 = 2.0;
const FEW_DEAD: f64 = 500.0;
const LITTLE_OF_A_LIMIT: f64 = 0.1;

/// What the change does to the tables in the time that was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::server) enum Effect {
    Unknown,
    /// The simulations with and without it are alike.
    TooSmall,
    /// They differ, and the server is like the one without it.
    Absent,
    Present,
}

impl Judge<'_> {
    /// By the figures in which the change should show: whether most are nearer to the run without it. `check` has its goals.
    pub(in crate::server) fn effect(&self, check: &Check) -> Effect {
        if self.scenario.tuned.as_ref().is_none_or(|tuned| tuned.undo.is_empty()) {
            return Effect::Unknown;
        }
        let (window, change_s) = (self.window(), self.timeline.change_s);
        // A miss may have any cause, so it is put down to the settings only if the server is much like that run.
        let likeness = if check.goals.iter().all(|goal| goal.met) { f64::MAX } else { SHOWS.ln() };
        let (mut shown, mut absent) = (0, 0);
        let mut weigh = |with: Spread, without: Spread, real: Option<f64>, few: f64| {
            let beyond = |value: f64, of: Spread| ((value + few) / (value.max(of.low).min(of.high) + few)).ln().abs();
            if let Some(real) = real.filter(|_| beyond(without.value, with) > SHOWS.ln()) {
                (shown, absent) =
                    (shown + 1, absent + usize::from(beyond(real, without) < beyond(real, with).min(likeness)));
            }
        };
        for part in
            (0..self.scenario.tables.len()).flat_map(|source| [false, true].map(|is_toast| Part { source, is_toast }))
        {
            let vacuums = |course: &Course| Spread::exactly(course.rise(part, window, |table| table.autovacuums));
            let with = Spread::of_all(self.seeds.iter().map(vacuums));
            // A log may leave out the short ones, so its count is taken as a share of what it should have.
            let count = self.logged(part, check).and_then(|table| table.figure(Figure::Vacuums));
            let by_log =
                count.filter(|count| count.predicted > 0.0).map(|count| with.value * count.real / count.predicted);
            let real = self.measured.get(&part);
            weigh(with, vacuums(self.unchanged), real.map(|real| real.counts.autovacuums).or(by_log), FEW_VACUUMS);
            let dead = |course: &Course| course.dead_mean(part, window, change_s);
            weigh(
                Spread::of_all(self.seeds.iter().map(dead)),
                dead(self.unchanged),
                real.map(|real| real.dead_mean),
                FEW_DEAD,
            );
        }
        for goal in check.goals.iter().filter(|goal| !goal.is_setting && goal.precision != Precision::AtMost) {
            let [with, without] = [goal.promised, goal.without_change].map(Spread::exactly);
            weigh(with, without, Some(goal.observed), LITTLE_OF_A_LIMIT * goal.limit);
        }
        match shown {
            0 => Effect::TooSmall,
            _ if 2 * absent > shown => Effect::Absent,
            _ => Effect::Present,
        }
    }
}
