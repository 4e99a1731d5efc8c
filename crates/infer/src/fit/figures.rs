//! The figures by which a run is held against what was seen.

use vacsim_pg::human;

use crate::math::{ratio, share};

/// What is compared over a part of the window, or summed over several.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Figures {
    pub(super) inserts: f64,
    pub(super) updates: f64,
    pub(super) hot_updates: f64,
    /// Updates and deletes.
    pub(super) changes: f64,
    /// `n_dead_tup` at the end, above where the run began; 0 if a vacuum came between.
    pub(super) dead_growth: f64,
    /// Its mean, likewise above where the run began if no vacuum came. It tells early growth from late.
    pub(super) dead_mean: f64,
    /// 0 where the run is given the vacuums that were seen.
    pub(super) autovacuums: f64,
    pub(super) new_pages: Option<f64>,
    /// The share of the pages that an ANALYZE found all-visible, a known number of changes after a vacuum.
    pub(super) all_visible: Option<f64>,
    /// The size of the heap.
    pub(super) pages: f64,
    /// The mean of `n_dead_tup` swings with the phase of the vacuums.
    pub(super) has_vacuums: bool,
}

/// How far a run is from what was seen, each in units of what chance and sampling explain.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Errors {
    pub(super) hot_share: f64,
    dead_growth: f64,
    pub(super) dead_mean: f64,
    autovacuums: f64,
    pub(super) new_pages: f64,
    all_visible: f64,
}

/// An error of this many units is not chance.
pub(super) const FAR: f64 = 3.0;
/// Fewer dead rows or pages than these are not worth a finding, however wrong.
const NOTABLE_DEAD_ROWS: f64 = 500.0;
pub(super) const NOTABLE_PAGES: f64 = 64.0;

impl Figures {
    pub(super) fn hot_share(&self) -> f64 {
        share(self.hot_updates, self.updates)
    }

    pub(super) fn add(&mut self, weight: f64, other: &Self) {
        self.inserts += weight * other.inserts;
        self.updates += weight * other.updates;
        self.hot_updates += weight * other.hot_updates;
        self.changes += weight * other.changes;
        self.dead_growth += weight * other.dead_growth;
        self.dead_mean += weight * other.dead_mean;
        self.autovacuums += weight * other.autovacuums;
        self.new_pages = other.new_pages.map(|pages| self.new_pages.unwrap_or_default() + weight * pages);
        self.all_visible =
            other.all_visible.map(|share| self.all_visible.unwrap_or_default() + weight * share).or(self.all_visible);
        self.pages = other.pages;
        self.has_vacuums |= other.has_vacuums;
    }

    /// Adds the last third of a window to the first two.
    pub(super) fn extend(&mut self, rest: &Self) {
        let dead_mean = (2.0 * self.dead_mean + rest.dead_mean) / 3.0;
        self.add(1.0, rest);
        (self.dead_mean, self.dead_growth) = (dead_mean, rest.dead_growth);
    }

    /// `slack` is the share of the dead rows that a right choice may still miss by.
    pub(super) fn errors(&self, seen: &Self, slack: f64) -> Errors {
        let noise = 0.01 * seen.changes + 2.0 * seen.changes.sqrt() + 1.0;
        let mean_unit = match seen.has_vacuums {
            true => 0.25 * seen.dead_mean + 50.0,
            false => (0.05 + slack) * seen.dead_mean.abs() + noise,
        };
        // Only a table that gains rows grows steadily. Any other takes its new pages in lumps.
        let is_growing = seen.inserts > 0.0 && seen.changes <= seen.updates;
        let page_unit = |pages: f64| {
            if is_growing { 0.1 * pages.abs() + 2.0 } else { 0.25 * pages.abs() + (0.1 * seen.pages).clamp(3.0, 20.0) }
        };
        let new_pages = self.new_pages.zip(seen.new_pages).map(|(ours, seen)| (ours - seen) / page_unit(seen));
        Errors {
            hot_share: (self.hot_share() - seen.hot_share()) / (0.03 + 1.0 / seen.updates.max(1.0).sqrt()),
            dead_growth: (self.dead_growth - seen.dead_growth) / (slack * seen.dead_growth.abs() + noise),
            dead_mean: (self.dead_mean - seen.dead_mean) / mean_unit,
            autovacuums: (self.autovacuums - seen.autovacuums) / (0.15 * seen.autovacuums + 1.0),
            new_pages: new_pages.unwrap_or_default(),
            all_visible: self
                .all_visible
                .zip(seen.all_visible)
                .map_or(0.0, |(ours, real)| (ours - real) / (0.06 + ratio(2.0, seen.pages))),
        }
    }

    /// The figure that is far from what was seen, in words, if one is.
    pub(super) fn miss(&self, seen: &Self, slack: f64) -> Option<String> {
        // A figure can be at most 100% too low, so a shortfall is measured from the run's own figure too.
        let both_ways = [self.errors(seen, slack), seen.errors(self, slack)];
        let is_far = |error: fn(&Errors) -> f64| both_ways.iter().any(|errors| error(errors).abs() > FAR);
        let whole = |count: f64| human::number(count.round());
        let pages = |figures: &Self| figures.new_pages.unwrap_or_default();
        let is_notable = |ours: f64, seen: f64, least: f64| (ours - seen).abs() >= least.max(seen.abs() / 2.0);
        let (what, ours, real) = if is_far(|it| it.autovacuums) {
            ("autovacuums", whole(self.autovacuums), whole(seen.autovacuums))
        } else if is_far(|it| it.dead_mean) && is_notable(self.dead_mean, seen.dead_mean, NOTABLE_DEAD_ROWS) {
            let what = if seen.has_vacuums { "dead rows on average" } else { "more dead rows on average" };
            (what, whole(self.dead_mean), whole(seen.dead_mean))
        } else if is_far(|it| it.new_pages) && is_notable(pages(self), pages(seen), NOTABLE_PAGES) {
            ("new pages", whole(pages(self)), whole(pages(seen)))
        } else if is_far(|it| it.hot_share) && (self.hot_share() - seen.hot_share()).abs() >= 0.2 {
            ("of its updates HOT", human::percent(self.hot_share()), human::percent(seen.hot_share()))
        } else {
            return None;
        };
        Some(format!("a run of the window gives it {ours} {what}, and the server had {real}"))
    }

    /// The share by which the dead rows were missed, beyond what chance explains.
    pub(super) fn excess_error(&self, seen: &Self, slack: f64) -> f64 {
        let units = self.errors(seen, slack).dead_mean.abs();
        share((self.dead_mean - seen.dead_mean).abs(), seen.dead_mean.abs() + 100.0) * share(units - 1.0, units)
    }

    /// `12% (seen: 14%) HOT, ...`.
    pub(super) fn beside(&self, seen: &Self) -> String {
        let whole = |count: f64| human::number(count.round());
        let pair =
            |show: &dyn Fn(f64) -> String, ours: f64, seen: f64| format!("{} (seen: {})", show(ours), show(seen));
        let parts = [
            (seen.updates > 0.0).then(|| pair(&human::percent, self.hot_share(), seen.hot_share()) + " HOT"),
            (seen.autovacuums > 0.0).then(|| pair(&whole, self.autovacuums, seen.autovacuums) + " autovacuums"),
            (seen.changes > 0.0).then(|| match seen.has_vacuums {
                true => pair(&whole, self.dead_mean, seen.dead_mean) + " dead rows on average",
                false => pair(&whole, self.dead_growth, seen.dead_growth) + " more dead rows between vacuums",
            }),
            self.new_pages.zip(seen.new_pages).map(|(ours, seen)| pair(&whole, ours, seen) + " new pages"),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Errors {
    pub(super) fn misfit(&self) -> f64 {
        [self.hot_share, self.dead_growth, self.dead_mean, self.autovacuums, self.new_pages, self.all_visible]
            .map(|it| it * it)
            .iter()
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_few_dead_rows_are_a_miss_as_too_many_are() {
        let with = |dead_mean| Figures { updates: 20_000.0, changes: 20_000.0, dead_mean, ..Figures::default() };
        for (ours, seen, is_miss) in [(2000.0, 6600.0, true), (6600.0, 2000.0, true), (5000.0, 6600.0, false)] {
            assert_eq!(with(ours).miss(&with(seen), 0.2).is_some(), is_miss, "{ours} against {seen}");
        }
    }
}
