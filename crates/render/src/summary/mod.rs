//! What is said about a run, apart from its medium. The text and the HTML page show the same words and figures.

mod detail;
mod server;
mod tables;

use std::collections::HashMap;

use vacsim::report::{Cause, PhaseTimes, TableReport, TimeSplit, VacuumReport};
use vacsim::{MachineProfile, Report, Scenario};
use vacsim_advisor::Finding;
pub(crate) use vacsim_advisor::Names;

use crate::human::{self, counted, duration, percent};

pub(crate) use server::{notes, server_facts, stall_table};
pub(crate) use tables::{state_table, work_table};

/// A label and its sentence.
pub(crate) type Fact = (&'static str, String);

/// What a run without findings is told.
pub(crate) fn all_clear(report: &Report) -> String {
    format!("Nothing is wrong in the {} simulated.", duration(report.duration_s))
}

/// What was simulated, in one line.
pub(crate) fn headline(scenario: &Scenario, report: &Report) -> String {
    format!(
        "PostgreSQL {}, {}, {} simulated{}, {} storage, seed {}",
        report.postgres,
        counted(report.tables.len() as u64, "table"),
        duration(report.duration_s),
        if report.interrupted { " (interrupted)" } else { "" },
        scenario.machine.storage.as_deref().unwrap_or(MachineProfile::DEFAULT_NAME),
        report.seed
    )
}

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
    fn causes(&self) -> Vec<(Cause, u64)> {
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
    fn next(&self) -> String {
        match self.table.next_vacuum_s {
            _ if self.table.dropped => "dropped".to_owned(),
            _ if self.table.vacuum_running_s.is_some() => "running".to_owned(),
            Some(due_s) if due_s > self.end_s => format!("in {}", duration(due_s - self.end_s)),
            Some(_) => "due".to_owned(),
            None => human::NONE.to_owned(),
        }
    }
}

fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::DeadTuples => "dead tuples",
        Cause::Inserts => "inserts",
        Cause::XidAge => "XID age",
        Cause::MultixactAge => "multixact age",
        Cause::Manual => "manual",
        _ => "other trigger",
    }
}

/// Vacuum's phases, in their order.
pub(crate) const PHASES: [&str; 5] = ["scan heap", "vacuum indexes", "vacuum heap", "cleanup", "truncate"];

/// The seconds of each of [`PHASES`].
pub(crate) fn phase_seconds(phases: &PhaseTimes) -> [f64; 5] {
    [phases.scan_heap_s, phases.vacuum_indexes_s, phases.vacuum_heap_s, phases.cleanup_s, phases.truncate_s]
}

fn time_parts(time: &TimeSplit) -> [(&'static str, f64); 4] {
    [("sleep", time.sleep_s), ("CPU", time.cpu_s), ("I/O", time.io_s), ("lock wait", time.lock_s)]
}

/// `part` of `whole`; of nothing, a dash.
fn share(part: f64, whole: f64) -> String {
    percent(part / whole)
}

fn amount(figure: u64) -> String {
    human::number(figure as f64)
}

/// The clauses that apply, as one sentence.
fn clauses(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(separator)
}
