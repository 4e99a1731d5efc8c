//! What the application pays.

use vacsim::report::StatementCost;
use vacsim_pg::human::{NONE, duration, percent};

use super::view::TableView;
use crate::terminal::Align::{Left, Right};
use crate::terminal::Table;
use crate::words::{Fact, whole};

/// Among many tables, a statement is listed if its buffers rise by this factor.
const NOTABLE_RISE: f64 = 1.5;

/// The statements whose buffers vary in a cycle, and the readers of queues; with `all`, every statement.
pub(super) fn table<'a>(views: impl Iterator<Item = &'a TableView<'a>>, all: bool) -> Table {
    let figures = ["least", "mean", "peak", "survives a hold of"].map(|heading| (heading, Right));
    let mut rows = Table::new([("table", Left), ("statement", Left)].into_iter().chain(figures));
    for view in views {
        let is_listed =
            |it: &&StatementCost| all || it.reads_queue || it.buffers_peak >= NOTABLE_RISE * it.buffers_least;
        for statement in view.table.statements.iter().filter(is_listed) {
            let buffers = [statement.buffers_least, statement.buffers_mean, statement.buffers_peak].map(whole);
            let survives = statement.survives_hold_s.map_or(NONE.to_owned(), duration);
            rows.row([view.name.clone(), statement.what.clone()].into_iter().chain(buffers).chain([survives]));
        }
    }
    rows
}

/// The reader of a queue whose buffers rise most.
pub(super) fn slowest_reader<'a>(views: impl Iterator<Item = &'a TableView<'a>>) -> String {
    let readers =
        views.flat_map(|view| view.table.statements.iter().filter(|it| it.reads_queue).map(move |it| (view, it)));
    let rise = |cost: &StatementCost| cost.buffers_peak / cost.buffers_least.max(1.0);
    let worst = readers.filter(|(_, cost)| rise(cost) >= NOTABLE_RISE).max_by(|a, b| rise(a.1).total_cmp(&rise(b.1)));
    let words = worst.map(|(view, cost)| {
        let [least, peak] = [cost.buffers_least, cost.buffers_peak].map(whole);
        let survives = cost.survives_hold_s.map(|hold_s| format!("; a hold of {} makes it tenfold", duration(hold_s)));
        format!("A reader of {} takes {least} to {peak} buffers a call{}.", view.name, survives.unwrap_or_default())
    });
    words.unwrap_or_default()
}

impl TableView<'_> {
    /// The buffers of each statement, and the heap fetches of an index-only scan.
    pub(super) fn query_facts(&self) -> Vec<Fact> {
        let statement = |(position, cost): (usize, &StatementCost)| {
            let [least, mean, peak] = [cost.buffers_least, cost.buffers_mean, cost.buffers_peak].map(whole);
            let range = if least == peak { String::new() } else { format!(", from {least} to {peak}") };
            let survives = cost
                .survives_hold_s
                .map(|hold_s| format!("; ten times as many after a snapshot is held for {}", duration(hold_s)));
            (
                if position == 0 { "Buffers" } else { "" },
                format!("{}: {mean} a call{range}{}", cost.what, survives.unwrap_or_default()),
            )
        };
        let [mean, peak] = [self.table.heap_fetch_share_mean, self.table.heap_fetch_share_peak].map(percent);
        let fetches = (!self.table.indexes.is_empty()
            && !self.table.is_toast
            && self.table.heap_fetch_share_peak > 0.0)
            .then(|| {
                (
                    "Heap fetches",
                    format!("an index-only scan fetches {mean} of its rows on average, and {peak} at the worst"),
                )
            });
        self.table.statements.iter().enumerate().map(statement).chain(fetches).collect()
    }
}
