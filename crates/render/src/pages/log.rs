//! A server's log, summed up.

use vacsim_advisor::{Finding, Group, Member, groups, ungrouped};
use vacsim_ingest::log::{Limit, Summary, TableSummary};
use vacsim_pg::human::{NONE, count, counted, duration, number};

use super::finding::{self, Action};
use crate::charts::log::{LogActivity, table_times};
use crate::document::{Card, Detail, Document};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};

const LISTED_TABLES: usize = 10;
/// A log whose every vacuum is at least this long has probably left the short ones out.
const SUSPECT_SHORTEST_S: f64 = 1.0;
/// Why a log without findings is not "All clear".
const BLIND_SPOT: &str = "A log shows only the vacuums that ended, and nothing of a table that never gets one. \
                          vacsim diagnose looks at the server itself.";

/// The findings, the messages that were counted, and a line for each table. `source` names the log's files.
pub fn log(summary: &Summary, activity: &LogActivity, findings: &[Finding], source: &str, detail: Detail) -> Document {
    let mut document = Document::new("Autovacuum in a log", source, headline(summary), detail);
    if findings.is_empty() {
        document.card(Card::new(Tone::Plain, "No finding in this log", [BLIND_SPOT.to_owned()]));
    }
    finding::cards(&mut document, findings, Action::Look);
    let member = |at: usize| {
        let TableSummary { database, table, .. } = &summary.tables[at];
        Member { database: database.as_deref().unwrap_or_default(), table, parent: None }
    };
    let members: Vec<_> = (0..summary.tables.len()).map(member).collect();
    let each = ungrouped(&members);
    document.section("Trouble", "").list(&trouble(summary, &each), usize::MAX);
    let lines = if detail == Detail::All { each } else { groups(&members) };
    document.section("Tables", "by time in vacuum").table(tables(summary, lines), LISTED_TABLES);
    document.charts(|| activity.charts().into_iter().chain(table_times(summary)));
    // What was not read may hide trouble, so it is not cut as other notes are.
    document.notes(&notes(summary), super::NOTES + summary.unread_examples.len() + summary.unknown_messages.len());
    document
}

fn headline(summary: &Summary) -> String {
    let span = summary.last_at.zip(summary.first_at).map(|(last, first)| last - first).filter(|span| *span > 0.0);
    format!(
        "Read {} from {}{}{}",
        counted(summary.read, "vacuum"),
        counted(summary.lines, "line"),
        span.map(|span| format!(" that span {}", duration(span))).unwrap_or_default(),
        if summary.unread == 0 { String::new() } else { format!("; {} more could not be read", count(summary.unread)) },
    )
}

fn tables(summary: &Summary, mut lines: Vec<Group>) -> Table {
    let figures = ["runs", "time", "longest", "passes", "removed", "kept"].map(|heading| (heading, Right));
    let mut rows = Table::new([("table", Left)].into_iter().chain(figures).chain([("limited by", Left)]));
    let time_s = |line: &Group| line.members.iter().map(|at| summary.tables[*at].elapsed_s).sum::<f64>();
    lines.sort_by_cached_key(|line| std::cmp::Reverse((time_s(line) * 1e3) as u64));
    for line in &lines {
        let tables = || line.members.iter().map(|at| &summary.tables[*at]);
        let sum = |of: fn(&TableSummary) -> u64| tables().map(of).sum::<u64>();
        let mut limits = std::collections::BTreeMap::<Limit, u64>::new();
        tables()
            .flat_map(|table| &table.limited_by)
            .for_each(|(limit, runs)| *limits.entry(*limit).or_default() += runs);
        let limit = match limits.into_iter().rev().max_by_key(|(_, runs)| *runs) {
            None => Cell::from(NONE),
            Some((limit, runs)) => {
                let some = if runs == sum(|it| it.runs) { String::new() } else { format!(" ({})", count(runs)) };
                let is_harmful = matches!(limit, Limit::Horizon | Limit::Memory);
                Cell::toned(if is_harmful { Tone::Warn } else { Tone::Plain }, format!("{}{some}", limit.name()))
            }
        };
        let cells = [
            line.label(),
            count(sum(|it| it.runs)),
            duration(time_s(line)),
            duration(tables().map(|it| it.longest_s).fold(0.0, f64::max)),
            count(sum(|it| it.index_scans)),
            number(sum(|it| it.tuples_removed) as f64),
            number(tables().map(|it| it.not_removable_peak).max().unwrap_or(0) as f64),
        ];
        rows.row(cells.into_iter().map(Cell::from).chain([limit]));
    }
    rows
}

fn trouble(summary: &Summary, names: &[Group]) -> Vec<String> {
    let by_table = |what: &str, of: &dyn Fn(&TableSummary) -> u64| {
        let (worst, name) =
            summary.tables.iter().zip(names).rev().max_by_key(|it| of(it.0)).filter(|it| of(it.0) > 0)?;
        let all: u64 = summary.tables.iter().map(of).sum();
        let most = if of(worst) == all { String::new() } else { format!("{} of them ", count(of(worst))) };
        Some(format!("{} ({most}on {}) {what}", counted(all, "vacuum"), name.name))
    };
    let limited = |limit| move |table: &TableSummary| table.limited_by.get(&limit).copied().unwrap_or(0);
    let messages = |times: u64, noun: &str, what: &str| (times > 0).then(|| format!("{} {what}", counted(times, noun)));
    [
        messages(summary.wraparound_warnings, "message", "warned of wraparound."),
        by_table("tripped the failsafe.", &|table| table.failsafe),
        by_table("could not remove most of the dead tuples, because the horizon was held.", &limited(Limit::Horizon)),
        messages(summary.horizon_warnings, "message", "warned that the horizon is far in the past."),
        by_table("needed several index passes.", &limited(Limit::Memory)),
        by_table("gave way to a lock request.", &|table| table.cancelled)
            .or_else(|| messages(summary.cancelled, "autovacuum task", "gave way to a lock request.")),
        messages(summary.skipped, "vacuum", "could not get a lock and did not start."),
        by_table("ran to prevent wraparound.", &|table| table.forced),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn notes(summary: &Summary) -> Vec<String> {
    let mut notes: Vec<_> = summary.why_empty().into_iter().chain(summary.notes.iter().cloned()).collect();
    notes.extend(summary.unread_examples.iter().map(ToString::to_string));
    notes.extend(summary.unknown_messages.iter().map(|message| format!("Not understood: {message}.")));
    if summary.cut_short > 0 {
        notes.push(format!("Entries that are cut short ({}) were read as far as they go.", count(summary.cut_short)));
    }
    if let Some(shortest_s) = summary.shortest_s.filter(|shortest_s| *shortest_s >= SUSPECT_SHORTEST_S) {
        notes.push(format!(
            "The shortest autovacuum took {}. Any that were shorter than log_autovacuum_min_duration are missing.",
            duration(shortest_s)
        ));
    }
    if summary.tables.iter().any(|table| table.limited_by.contains_key(&Limit::ThrottleOrIo)) {
        let fix = "Turn track_io_timing on, or give the server's cost settings with --conf.";
        notes.push(format!("Some entries do not say whether vacuum slept or waited for the disk. {fix}"));
    }
    notes
}
