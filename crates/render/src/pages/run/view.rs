//! The tables of a run, worst first.

use std::cmp::Reverse;
use std::collections::HashMap;

use vacsim::report::{Cause, TableReport, VacuumReport};
use vacsim_advisor::{Names, groups_of};
use vacsim_pg::human::{self, duration};

use super::Forecast;
use crate::words::CENTURY_S;

/// A table with its listed vacuums.
pub(super) struct TableView<'a> {
    pub(super) name: String,
    pub(super) table: &'a TableReport,
    pub(super) vacuums: Vec<&'a VacuumReport>,
    end_s: f64,
    /// The lower, the worse: those that lead a finding, then its other tables, then by wasted space.
    rank: ((usize, usize), Reverse<[u64; 3]>),
}

/// One line of a list: a table, or a group of them with the worst first.
pub(super) struct Line<'a> {
    pub(super) label: String,
    pub(super) tables: Vec<TableView<'a>>,
}

/// The tables that are wanted, the worst first.
pub(super) fn lines(run: Forecast<'_>, is_grouped: bool) -> Vec<Line<'_>> {
    let (report, names) = (run.report, Names::of(run.report));
    let mut blame = HashMap::new();
    for (order, finding) in run.findings.iter().enumerate() {
        for (place, name) in finding.tables.iter().enumerate() {
            let rank = blame.entry(name.as_str()).or_insert((place, order));
            *rank = (place, order).min(*rank);
        }
    }
    let vacuums = report.vacuums_by_table();
    let view = |at: usize| {
        let table = &report.tables[at];
        let name = names.short(&table.database, &table.table);
        let weight = Reverse([table.wasted_pages(), table.dead_tuples_peak, table.heap_pages + table.index_pages]);
        let rank = (blame.get(name.as_str()).copied().unwrap_or((usize::MAX, usize::from(table.dropped))), weight);
        TableView { name, table, vacuums: vacuums[at].clone(), end_s: report.duration_s, rank }
    };
    let mut lines = Vec::new();
    for mut group in groups_of(run.scenario, report) {
        let wanted =
            group.members.iter().filter(|at| run.only.is_empty() || run.only.contains(&report.tables[**at].source));
        let mut tables: Vec<_> = wanted.copied().map(view).collect();
        tables.sort_by_key(|view| view.rank);
        // The figures include partitions that were dropped, but the label counts those that are left.
        if group.members.iter().filter(|at| !report.tables[**at].dropped).count() > 1 {
            group.members.retain(|at| !report.tables[*at].dropped);
        }
        match is_grouped && run.only.is_empty() {
            true => lines.push(Line { label: group.label(), tables }),
            false => lines.extend(tables.into_iter().map(|view| Line { label: view.name.clone(), tables: vec![view] })),
        }
    }
    lines.sort_by_key(|line| line.tables[0].rank);
    lines
}

impl Line<'_> {
    pub(super) fn sum(&self, of: impl Fn(&TableReport) -> f64) -> f64 {
        self.tables.iter().map(|view| of(view.table)).sum()
    }

    pub(super) fn most(&self, of: impl Fn(&TableReport) -> f64) -> f64 {
        self.tables.iter().map(|view| of(view.table)).fold(0.0, f64::max)
    }
}

/// Why some vacuums ran, the commonest reason first.
pub(super) fn causes<'a>(vacuums: impl IntoIterator<Item = &'a &'a VacuumReport>) -> Vec<(Cause, u64)> {
    let mut causes: Vec<(Cause, u64)> = Vec::new();
    for vacuum in vacuums {
        match causes.iter_mut().find(|(cause, _)| *cause == vacuum.cause) {
            Some((_, count)) => *count += 1,
            None => causes.push((vacuum.cause, 1)),
        }
    }
    causes.sort_by_key(|(_, count)| Reverse(*count));
    causes
}

impl TableView<'_> {
    /// When it is vacuumed next, counted from the end of the run.
    pub(super) fn next(&self) -> String {
        match self.table.next_vacuum_s {
            _ if self.table.dropped => "dropped".to_owned(),
            _ if self.table.vacuum_running_s.is_some() => "running".to_owned(),
            Some(due_s) if due_s > self.end_s + CENTURY_S => human::NONE.to_owned(),
            Some(due_s) if due_s > self.end_s => format!("+{}", duration(due_s - self.end_s)),
            Some(_) => "due".to_owned(),
            None => human::NONE.to_owned(),
        }
    }
}
