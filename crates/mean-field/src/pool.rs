//! For how long shared buffers keep an unused page. This is Che's approximation: it is the time in which all tables
//! together use as many different pages as there are buffers.

use crate::recency::Recency;

/// The times at which demand is known: the first, and then each twice the one before.
const FIRST_S: f64 = 0.125;
const TIMES: usize = 24;

/// The different pages that are used within each of some times.
#[derive(Clone, Copy, Debug, Default)]
pub struct PageDemand([f64; TIMES]);

impl PageDemand {
    /// Adds so many pages, each of which is visited at random so many times a second. Some have been `used` otherwise.
    pub(crate) fn add_pages(&mut self, pages: f64, visits_per_s: f64, used: &Recency) {
        let (mut unvisited, mut within_s, ages) = ((-visits_per_s * FIRST_S).exp(), FIRST_S, used.after(0.0, 0.0));
        let mut by_age = 0.0;
        for all in &mut self.0 {
            if by_age < 0.999 * used.pages {
                by_age = used.pages * ages.kept_for(within_s);
            }
            *all += (pages * (1.0 - unvisited)).max(by_age.min(pages));
            (unvisited, within_s) = (if unvisited > 1e-9 { unvisited * unvisited } else { 0.0 }, 2.0 * within_s);
        }
    }

    /// Adds so many pages a second that were used before some time, and never again.
    pub(crate) fn add_stream(&mut self, pages_per_s: f64, before_s: f64) {
        let mut within_s = FIRST_S;
        for used in &mut self.0 {
            (*used, within_s) = (*used + pages_per_s * (within_s - before_s).max(0.0), 2.0 * within_s);
        }
    }

    /// Puts one table's `new` demand in the place of its `old` one.
    pub fn replace(&mut self, old: &Self, new: &Self) {
        self.0.iter_mut().zip(old.0.into_iter().zip(new.0)).for_each(|(all, (old, new))| *all += new - old);
    }

    /// For how long a pool of so many buffers keeps an unused page; infinite if it has room for all. A vacuum takes
    /// up to a `ring` of them for the pages that it misses.
    pub fn keeps_s(&self, buffers: f64, ring: f64) -> f64 {
        let buffers = buffers - (self.0[TIMES - 1] - buffers).clamp(0.0, ring);
        let Some(at) = self.0.iter().position(|pages| *pages > buffers) else { return f64::INFINITY };
        let Some(fitting) = at.checked_sub(1).map(|before| self.0[before]) else {
            return FIRST_S * buffers / self.0[0];
        };
        FIRST_S * f64::from(1u32 << (at - 1)) * (1.0 + (buffers - fitting) / (self.0[at] - fitting))
    }
}
