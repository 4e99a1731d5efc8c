//! What a vacuum did, and what a like one does in a table of another size.

use vacsim_pg::nearest_count;
use vacsim_pg::page::MAX_LINE_POINTERS;
use vacsim_vacuum::Ledger;

use crate::report::VacuumReport;

/// What must agree for one vacuum to stand in for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct VacuumKind {
    pub(super) automatic: bool,
    pub(super) aggressive: bool,
    pub(super) failsafe: bool,
}

/// Its parts are large, and are handed on many times.
#[derive(Clone, Debug)]
pub(super) struct VacuumWork {
    pub(super) report: Box<VacuumReport>,
    pub(super) ledger: Box<Ledger>,
}

/// How one vacuum compares with another.
#[derive(Clone, Copy, Debug)]
pub(super) struct Factors {
    pub(super) tuples: f64,
    pub(super) heap_pages: f64,
    pub(super) index_pages: f64,
}

impl VacuumWork {
    pub(super) fn kind(&self) -> VacuumKind {
        let VacuumReport { automatic, aggressive, failsafe, .. } = *self.report;
        VacuumKind { automatic, aggressive, failsafe }
    }

    pub(super) fn scaled(&self, factors: Factors) -> Self {
        let Self { mut report, mut ledger } = self.clone();
        ledger.scale(factors.heap_pages, factors.index_pages);
        let scale = |count: &mut u64, factor: f64| *count = nearest_count(*count as f64 * factor);
        for tuples in [&mut report.tuples_removed, &mut report.lp_dead_items, &mut report.tuples_frozen] {
            scale(tuples, factors.tuples);
        }
        for pages in [
            &mut report.pages_scanned,
            &mut report.lp_dead_pages,
            &mut report.pages_frozen,
            &mut report.pages_set_all_visible,
            &mut report.pages_set_all_frozen,
            &mut report.heap_accesses,
        ] {
            scale(pages, factors.heap_pages);
        }
        for index in &mut report.indexes {
            scale(&mut index.pages, factors.index_pages);
            scale(&mut index.accesses, factors.index_pages);
        }
        Self { report, ledger }
    }
}

/// Makes a sampled vacuum's log entry one that a real server could write. `removable` is how many tuples have died
/// that no vacuum has counted yet.
///
/// A weighted page that is only partly real still has whole weighted tuples, and a repeated vacuum may have been
/// recorded when more rows were dying.
pub(super) fn make_possible(report: &mut VacuumReport, removable: f64) {
    report.tuples_removed = report.tuples_removed.min(removable.max(0.0) as u64);
    let pages = report.pages_remain + report.pages_removed;
    let per_page = MAX_LINE_POINTERS as u64;
    report.lp_dead_items = report.lp_dead_items.min(pages * per_page);
    report.lp_dead_pages = report.lp_dead_pages.clamp(report.lp_dead_items.div_ceil(per_page), pages);
    report.pages_scanned = report.pages_scanned.clamp(report.lp_dead_pages, pages);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_page_has_more_dead_items_than_fit_and_no_more_is_removed_than_died() {
        let mut report = VacuumReport::default();
        (report.tuples_removed, report.lp_dead_items, report.lp_dead_pages) = (5000, 5000, 1);
        (report.pages_scanned, report.pages_remain) = (1, 100);
        make_possible(&mut report, 4000.0);
        assert_eq!((report.tuples_removed, report.lp_dead_pages, report.pages_scanned), (4000, 18, 18));
    }
}
