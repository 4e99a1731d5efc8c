//! Many tables, a line each.

use vacsim_pg::human::{NONE, count, duration, number, pages};

use super::view::TableView;
use super::words::{amount, between, cause_name, phase_seconds, share, size_of, whole};
use crate::terminal::Align::{Left, Right};
use crate::terminal::Table;

/// The state that each table is in.
pub(crate) fn state_table(views: &[TableView<'_>]) -> Table {
    let figures = ["size", "bloat", "dead mean", "dead peak", "XID age", "max wait", "due after", "sampling"];
    let mut rows = Table::new([("table", Left)].into_iter().chain(figures.map(|heading| (heading, Right))));
    for view in views {
        let t = view.table;
        let scale =
            if t.sampling.scale > 1.0 { format!("1/{}", number(t.sampling.scale.round())) } else { "all".into() };
        rows.row([
            view.name.clone(),
            pages(view.pages()),
            share(view.table.wasted_pages() as f64, view.pages() as f64),
            number(t.dead_tuples_mean.round()),
            amount(t.dead_tuples_peak),
            amount(t.xid_age),
            duration(t.wait_longest_s),
            view.next(),
            if t.sampling.skipped_share > 0.0 { "mean field".into() } else { scale },
        ]);
    }
    rows
}

/// Where the statistics left choices open, the figures that any of them gives.
pub(crate) fn range_table(views: &[TableView<'_>]) -> Table {
    let figures = ["autovacuums", "dead mean", "heap", "indexes"].map(|heading| (heading, Right));
    let mut rows = Table::new([("table", Left)].into_iter().chain(figures));
    for (view, range) in views.iter().filter_map(|view| Some((view, view.table.range.as_ref()?))) {
        rows.row([
            view.name.clone(),
            between(range.autovacuums, whole),
            between(range.dead_tuples_mean, whole),
            between(range.heap_pages, size_of),
            between(range.index_pages, size_of),
        ]);
    }
    rows
}

/// What vacuum did for each table that it visited.
pub(crate) fn work_table(views: &[TableView<'_>]) -> Table {
    let figures =
        ["vacuums", "mean", "longest", "sleep", "CPU", "I/O", "heap", "index"].map(|heading| (heading, Right));
    let mut rows = Table::new([("table", Left), ("mostly for", Left)].into_iter().chain(figures));
    for view in views.iter().filter(|view| view.table.totals.count > 0) {
        let totals = &view.table.totals;
        let [scan_s, indexes_s, heap_s, cleanup_s, truncate_s] = phase_seconds(&totals.phases);
        let of_all = |seconds: f64| share(seconds, view.table.vacuum_seconds);
        rows.row([
            view.name.clone(),
            view.causes().first().map_or(NONE, |(cause, _)| cause_name(*cause)).to_owned(),
            count(totals.count),
            duration(view.table.vacuum_seconds / totals.count as f64),
            duration(totals.longest_s),
            of_all(totals.time.sleep_s),
            of_all(totals.time.cpu_s),
            of_all(totals.time.io_s),
            of_all(scan_s + heap_s + truncate_s),
            of_all(indexes_s + cleanup_s),
        ]);
    }
    rows
}
