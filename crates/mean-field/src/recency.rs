//! How long ago pages were last used. A page is in shared buffers if that was within the time for which the pool keeps
//! an unused one.

use crate::amounts::amounts;
use crate::chance::{at_least_one, before_first, ratio};

/// The ratio of the standard deviation to the mean, for ages that lie evenly from 0 on.
const EVEN_VARIATION: f64 = 0.577_350_269;

/// Shared buffers and WAL, as the pages of one table meet them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffers {
    /// For how long the pool keeps a page that nobody uses.
    pub keeps_s: f64,
    /// The time from one checkpoint to the next.
    pub checkpoint_s: f64,
    /// The share of that over which a checkpoint spreads its writes.
    pub writing_share: f64,
    /// `full_page_writes`.
    pub logs_images: bool,
    /// Whether checksums or `wal_log_hints` make hint bits log an image.
    pub logs_hints: bool,
}

amounts! {
    /// Pages that have been used, and the first two moments of the time since.
    pub(crate) struct Recency {
        pages: f64,
        seconds: f64,
        squares: f64,
    }
}

/// What the statements of one step do to some pages.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Visits {
    pub(crate) seconds: f64,
    /// The pages that they reach, and their share of all.
    pub(crate) pages: f64,
    pub(crate) share: f64,
    /// The times that they come to each page by chance; 0 if they go through the pages in order.
    pub(crate) per_page: f64,
    /// The time from the last of them to the end of the step.
    pub(crate) ago_s: f64,
}

impl Visits {
    /// Pages that are used one after the other.
    pub(crate) fn in_order(pages: f64, of_pages: f64, seconds: f64) -> Self {
        Self { seconds, pages, share: ratio(pages, of_pages).min(1.0), per_page: 0.0, ago_s: 0.0 }
    }

    /// The visits that read a page and those that log its image, on pages that were last used at some `ages`.
    pub(crate) fn costs(&self, ages: &Recency, of_pages: f64, buffers: &Buffers) -> (f64, f64) {
        let unused = self.pages * (1.0 - ratio(ages.pages, of_pages)).max(0.0);
        if self.per_page == 0.0 {
            let (age_s, used) = (ratio(ages.seconds, ages.pages), self.pages - unused);
            let (evicted, checkpoints) = ((age_s / buffers.keeps_s).min(1.0), age_s / buffers.checkpoint_s);
            return (unused + used * evicted * evicted, unused + used * checkpoints.min(1.0));
        }
        let (all, rate) = (self.per_page * of_pages, self.per_page / self.seconds);
        let misses = all * (1.0 - at_least_one(rate * buffers.keeps_s));
        (misses.max(unused), all * before_first(rate * buffers.checkpoint_s))
    }
}

impl Recency {
    /// Pages that were all used so long ago.
    pub(crate) fn at(pages: f64, age_s: f64) -> Self {
        Self { pages, seconds: pages * age_s, squares: pages * age_s * age_s }
    }

    #[inline]
    pub(crate) fn pass(&mut self, seconds: f64) {
        self.squares += seconds * (2.0 * self.seconds + seconds * self.pages);
        self.seconds += seconds * self.pages;
    }

    /// Takes note of visits in the step whose time has passed already.
    pub(crate) fn visit(&mut self, visits: &Visits) {
        // From even ages for rare visits to exponential ones for frequent visits.
        let frequent = visits.per_page / (visits.per_page + 3.0);
        let age_s = visits.seconds / (2.0 + visits.per_page * frequent);
        *self = *self * (1.0 - visits.share);
        let squares = visits.pages * age_s * age_s * (4.0 + 2.0 * frequent) / 3.0;
        let mut visited = Self { squares, ..Self::at(visits.pages, age_s) };
        visited.pass(visits.ago_s);
        *self += visited;
    }

    /// The ages that the pages will have after a wait, in which each is visited at some rate.
    pub(crate) fn after(mut self, wait_s: f64, visits_per_s: f64) -> Ages {
        self.pass(wait_s);
        let per_page = visits_per_s * wait_s;
        if per_page > 1e-3 {
            let share = at_least_one(per_page);
            self.visit(&Visits { seconds: wait_s, pages: share * self.pages, share, per_page, ago_s: 0.0 });
        }
        let mean_s = ratio(self.seconds, self.pages).max(0.0);
        let deviation_s = (ratio(self.squares, self.pages) - mean_s * mean_s).max(0.0).sqrt();
        Ages { mean_s, deviation_s, most_s: f64::INFINITY }
    }
}

/// A distribution of ages: even if it is narrow, and exponential if it is wide.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ages {
    mean_s: f64,
    deviation_s: f64,
    most_s: f64,
}

impl Ages {
    /// Ages that lie evenly from 0 on, around a mean.
    pub(crate) fn even(mean_s: f64) -> Self {
        Self { mean_s, deviation_s: mean_s * EVEN_VARIATION, most_s: 2.0 * mean_s }
    }

    /// The same, where none is known to be above a limit.
    pub(crate) fn at_most(self, most_s: f64) -> Self {
        Self { most_s, ..self }
    }

    /// The share that is younger than a limit.
    pub(crate) fn younger(self, limit_s: f64) -> f64 {
        if limit_s >= self.most_s { 1.0 } else { self.up_to(limit_s).0 }
    }

    /// The mean of the ages, if each counts up to a limit only.
    pub(crate) fn capped_mean(self, limit_s: f64) -> f64 {
        self.up_to(limit_s.min(self.most_s)).1
    }

    /// Both of those.
    fn up_to(self, limit_s: f64) -> (f64, f64) {
        let Self { mean_s, deviation_s, .. } = self;
        if limit_s >= mean_s + 20.0 * deviation_s {
            return (1.0, mean_s);
        }
        let half_s = (deviation_s / EVEN_VARIATION).min(mean_s).max(1e-6);
        let younger = ((limit_s - mean_s + half_s) / (2.0 * half_s)).clamp(0.0, 1.0);
        let even = (younger, limit_s.min(mean_s + half_s) - younger * younger * half_s);
        let variation = deviation_s / mean_s;
        if variation <= EVEN_VARIATION {
            return even;
        }
        // Beyond an exponential's spread, the other pages have just been used.
        let aged = (2.0 / (1.0 + variation * variation)).min(1.0);
        let younger = at_least_one(limit_s * aged / mean_s);
        let wide = ((variation - EVEN_VARIATION) / (1.0 - EVEN_VARIATION)).min(1.0);
        (even.0 + wide * (1.0 - aged * (1.0 - younger) - even.0), even.1 + wide * (mean_s * younger - even.1))
    }

    /// The clock sweep takes a page up to half of that time sooner or later than the least recently used one.
    pub(crate) fn resident(self, buffers: &Buffers) -> f64 {
        self.kept_for(buffers.keeps_s)
    }

    /// The share in a pool that keeps an unused page for so long.
    pub(crate) fn kept_for(self, keeps_s: f64) -> f64 {
        if keeps_s.is_infinite() {
            1.0
        } else {
            1.0 - (self.capped_mean(1.5 * keeps_s) - self.capped_mean(0.5 * keeps_s)) / keeps_s
        }
    }
}
