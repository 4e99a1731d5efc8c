//! The list of tables.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use vacsim::Report;
use vacsim::report::TableReport;
use vacsim_advisor::{Finding, FindingKind, Names, Outcome, groups_of};
use vacsim_pg::page::PAGE_BYTES;

use crate::names::table_handles;
use crate::shown::Shown;

/// A table of the scenario with its own partitions and its TOAST table, or a group of such tables.
#[derive(Clone, Serialize)]
pub(super) struct Row {
    name: String,
    /// The titles of its findings.
    findings: BTreeSet<&'static str>,
    sides: Vec<Figures>,
    /// Empty for a single table.
    members: Vec<Row>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Figures {
    size_bytes: u64,
    bloat_bytes: u64,
    dead_tuples_mean: f64,
    xid_age_peak: u64,
    vacuums: u64,
    longest_vacuum_s: f64,
}

impl Figures {
    fn of(table: &TableReport) -> Self {
        Self {
            size_bytes: (table.heap_pages + table.index_pages) * u64::from(PAGE_BYTES),
            bloat_bytes: table.wasted_pages() * u64::from(PAGE_BYTES),
            dead_tuples_mean: table.dead_tuples_mean,
            xid_age_peak: table.xid_age_peak,
            vacuums: table.totals.count,
            longest_vacuum_s: table.totals.longest_s.max(table.vacuum_running_s.unwrap_or(0.0)),
        }
    }

    fn add(&mut self, other: &Self) {
        self.size_bytes += other.size_bytes;
        self.bloat_bytes += other.bloat_bytes;
        self.dead_tuples_mean += other.dead_tuples_mean;
        self.xid_age_peak = self.xid_age_peak.max(other.xid_age_peak);
        self.vacuums += other.vacuums;
        self.longest_vacuum_s = self.longest_vacuum_s.max(other.longest_vacuum_s);
    }
}

/// Grouped as in the terminal.
pub(super) fn rows(shown: &Shown) -> Vec<Row> {
    let sides = shown.sides();
    let blank = |name| Row {
        name,
        findings: BTreeSet::new(),
        sides: vec![Figures::default(); sides.len()],
        members: Vec::new(),
    };
    let mut rows: Vec<_> = table_handles(shown.before.scenario()).into_iter().map(blank).collect();
    for (side, evaluation) in sides.iter().enumerate() {
        for table in &evaluation.outcome().report.tables {
            rows.get_mut(table.source).into_iter().for_each(|row| row.sides[side].add(&Figures::of(table)));
        }
    }
    let outcome = shown.after.outcome();
    let known = ByName::of(&outcome.report);
    for finding in &outcome.findings {
        for table in known.of_finding(finding) {
            rows.get_mut(table.source).into_iter().for_each(|row| row.findings.extend([finding.kind.title()]));
        }
    }
    let report = &shown.before.outcome().report;
    let is_listed = |table: &&TableReport| !table.is_toast;
    let groups = groups_of(shown.before.scenario(), report).into_iter().map(|group| {
        let sources: BTreeSet<_> =
            group.members.iter().map(|at| &report.tables[*at]).filter(is_listed).map(|it| it.source).collect();
        let members = sources.into_iter().filter_map(|source| rows.get(source).cloned()).collect();
        Row { members, ..blank(group.label()) }.summed()
    });
    groups.flatten().collect()
}

impl Row {
    /// A group with the figures and findings of its members. A group of one is that table.
    fn summed(mut self) -> Option<Self> {
        if self.members.len() < 2 {
            return self.members.pop();
        }
        for member in &self.members {
            self.findings.extend(&member.findings);
            self.sides.iter_mut().zip(&member.sides).for_each(|(sum, figures)| sum.add(figures));
        }
        Some(self)
    }
}

/// The one that leads the findings, or else the most bloated.
pub(super) fn worst_table(outcome: &Outcome) -> usize {
    let known = ByName::of(&outcome.report);
    let mut findings = outcome.findings.iter().filter(|finding| finding.kind != FindingKind::Unexplained);
    let blamed = findings.find_map(|finding| known.of_finding(finding).next());
    let bloated = || outcome.report.tables.iter().max_by_key(|it| (it.wasted_pages(), it.heap_pages + it.index_pages));
    blamed.or_else(bloated).map_or(0, |table| table.source)
}

/// The tables of a report by the names that findings use.
pub(super) struct ByName<'a>(HashMap<String, &'a TableReport>);

impl<'a> ByName<'a> {
    pub(super) fn of(report: &'a Report) -> Self {
        let names = Names::of(report);
        Self(report.tables.iter().map(|table| (names.short(&table.database, &table.table), table)).collect())
    }

    /// The worst first.
    pub(super) fn of_finding(&self, finding: &Finding) -> impl Iterator<Item = &'a TableReport> {
        finding.tables.iter().filter_map(|name| self.0.get(name).copied())
    }
}
