//! A result without its charts: findings, the dated list, headline figures, and a row for each table.

use std::collections::HashSet;

use serde::Serialize;
use vacsim_advisor::{Baseline, MilestoneKind, Outcome, Severity};
use vacsim_findings::onset;

use super::figures::{Figure, headline};
use super::findings::{Entry, entries};
use super::tables::{Row, rows, worst_table};
use crate::edits::Resolved;
use crate::shown::Shown;

#[derive(Serialize)]
pub(crate) struct Overview {
    id: u64,
    is_changed: bool,
    /// The same result follows, with ranges.
    awaits_ranges: bool,
    duration_s: f64,
    findings: Vec<Entry>,
    remarks: Vec<Remark>,
    timeline: Vec<Dated>,
    figures: Vec<Figure>,
    tables: Vec<Row>,
    /// The position in the scenario of the table to show first.
    worst_table: usize,
    notes: Vec<String>,
}

/// What came of maintenance, of a migration's locks, or of the disk.
#[derive(Serialize)]
struct Remark {
    title: &'static str,
    severity: Option<Severity>,
    text: String,
}

/// A line of the dated list.
#[derive(Serialize)]
struct Dated {
    when: String,
    what: String,
    severity: Option<Severity>,
    is_after_end: bool,
}

pub(crate) fn overview(baseline: &Baseline, resolved: &Resolved, shown: &Shown) -> Overview {
    let (sides, findings) = (shown.sides(), entries(baseline, resolved, shown));
    let mut seen = HashSet::new();
    let notes = sides.iter().flat_map(|side| &side.outcome().notes).filter(|note| seen.insert(*note));
    Overview {
        id: shown.id,
        is_changed: shown.is_changed(),
        awaits_ranges: shown.after.awaits_ranges(),
        duration_s: sides.iter().map(|side| side.outcome().report.duration_s).fold(0.0, f64::max),
        remarks: remarks(shown),
        timeline: timeline(shown.after.outcome()),
        figures: headline(shown),
        tables: rows(shown),
        worst_table: worst_table(shown.before.outcome()),
        notes: notes.cloned().collect(),
        findings,
    }
}

fn remarks(shown: &Shown) -> Vec<Remark> {
    let outcome = shown.after.outcome();
    // The steps that a variant adds come after those that it keeps.
    let own_steps =
        shown.after.scenario().steps.iter().take_while(|it| shown.before.scenario().steps.contains(it)).count();
    let disk = outcome.disk.iter().map(|it| ("Disk", it.full_s.map(|_| Severity::Critical), &it.summary));
    let locks =
        outcome.locks.iter().map(|it| ("Lock", it.meets_forced_vacuum.then_some(Severity::Critical), &it.summary));
    let maintenance =
        outcome.maintenance.iter().filter(|it| it.step >= own_steps).map(|it| ("Maintenance", None, &it.summary));
    let remark = |(title, severity, text): (_, _, &String)| Remark { title, severity, text: text.clone() };
    disk.chain(locks).chain(maintenance).map(remark).collect()
}

/// A finding that holds from the start says so itself.
fn timeline(outcome: &Outcome) -> Vec<Dated> {
    let milestones = outcome.timeline.iter().filter(|it| it.kind != MilestoneKind::Finding || it.at_s >= 1.0);
    let dated = milestones.map(|it| {
        let range = it.range_s.and_then(|range| range.words()).map(|range| format!(" It begins {range}."));
        Dated {
            when: outcome.calendar.start_s().map_or_else(|| onset(it.at_s), |_| outcome.calendar.show(it.at_s)),
            what: format!("{}{}", it.what, range.unwrap_or_default()),
            severity: it.severity,
            is_after_end: it.at_s > outcome.report.duration_s,
        }
    });
    dated.collect()
}
