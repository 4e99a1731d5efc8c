//! The tables of a run, worst first.

use std::collections::HashMap;

use vacsim::Report;
use vacsim::report::{Cause, TableReport, VacuumReport};
use vacsim_advisor::{Finding, Names};
use vacsim_pg::human::{self, duration};

/// A table with its listed vacuums.
pub(crate) struct TableView<'a> {
    pub(crate) name: String,
    pub(crate) table: &'a TableReport,
    pub(crate) vacuums: Vec<&'a VacuumReport>,
    end_s: f64,
}

/// The tables, worst first: those that lead a finding, then its other tables, then by wasted space.
pub(crate) fn ranked<'a>(report: &'a Report, findings: &[Finding]) -> Vec<TableView<'a>> {
    let mut blame = HashMap::new();
    for (order, finding) in findings.iter().enumerate() {
        for (place, name) in finding.tables.iter().enumerate() {
            let rank = blame.entry(name.as_str()).or_insert((place, order));
            *rank = (place, order).min(*rank);
        }
    }
    let mut vacuums = HashMap::<_, Vec<_>>::new();
    for vacuum in &report.vacuums {
        vacuums.entry((&vacuum.database, &vacuum.table)).or_default().push(vacuum);
    }
    let names = Names::of(report);
    let view = |table: &'a TableReport| TableView {
        name: names.short(&table.database, &table.table),
        table,
        vacuums: vacuums.remove(&(&table.database, &table.table)).unwrap_or_default(),
        end_s: report.duration_s,
    };
    let mut views: Vec<_> = report.tables.iter().map(view).collect();
    views.sort_by_cached_key(|view| {
        let rank = [&view.name, &view.table.table].into_iter().find_map(|name| blame.get(name.as_str()));
        let weight = (view.table.wasted_pages(), view.table.dead_tuples_peak, view.pages());
        (rank.copied().unwrap_or((usize::MAX, 0)), std::cmp::Reverse(weight))
    });
    views
}

impl TableView<'_> {
    pub(crate) fn pages(&self) -> u64 {
        self.table.heap_pages + self.table.index_pages
    }

    /// Why its listed vacuums ran, the commonest reason first.
    pub(super) fn causes(&self) -> Vec<(Cause, u64)> {
        let mut causes: Vec<(Cause, u64)> = Vec::new();
        for vacuum in &self.vacuums {
            match causes.iter_mut().find(|(cause, _)| *cause == vacuum.cause) {
                Some((_, count)) => *count += 1,
                None => causes.push((vacuum.cause, 1)),
            }
        }
        causes.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        causes
    }

    /// When it is vacuumed next, counted from the end of the run.
    pub(super) fn next(&self) -> String {
        match self.table.next_vacuum_s {
            _ if self.table.dropped => "dropped".to_owned(),
            _ if self.table.vacuum_running_s.is_some() => "running".to_owned(),
            Some(due_s) if due_s > self.end_s => format!("+{}", duration(due_s - self.end_s)),
            Some(_) => "due".to_owned(),
            None => human::NONE.to_owned(),
        }
    }
}
