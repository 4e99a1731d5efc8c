//! A server's log, summed up.

use vacsim_advisor::Finding;
use vacsim_ingest::log::{Limit, Summary, TableSummary};
use vacsim_pg::human::{NONE, count, counted, duration, number};

use super::parts::{list, section};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, TextOptions, Tone};
use crate::text::Page;

const LISTED_TABLES: usize = 20;
/// A log whose every vacuum is at least this long has probably left the short ones out.
const SUSPECT_SHORTEST_S: f64 = 1.0;
pub(crate) const NO_FINDING: &str = "No finding in this log";
/// Why that is not "All clear".
pub(crate) const BLIND_SPOT: &str = "A log shows only the vacuums that ended, and nothing of a table that never gets one. \
                                     vacsim diagnose looks at the server itself.";

/// Some findings, and then the log that they are about.
pub fn log_with(summary: &Summary, findings: &[Finding], options: TextOptions) -> String {
    let mut page = Page::new(options);
    if findings.is_empty() {
        page.paragraph(Tone::Plain, &format!("{NO_FINDING}. "), BLIND_SPOT);
    }
    for (position, finding) in findings.iter().enumerate() {
        page.finding(position, finding);
        if options.all {
            page.sql("   SQL       ", &finding.sql);
        }
    }
    page.gap();
    page.finish() + &log(summary, options)
}

/// What was read, a line for each table, and the messages that were counted.
fn log(summary: &Summary, options: TextOptions) -> String {
    let shown = &summary.tables[..summary.tables.len().min(if options.all { usize::MAX } else { LISTED_TABLES })];
    let title = match summary.tables.len() {
        all if all > shown.len() => {
            format!("The {} of {} tables vacuumed longest (--all lists every one)", shown.len(), count(all as u64))
        }
        _ => "Tables, by time in vacuum".to_owned(),
    };
    [
        options.paragraph(Tone::Plain, "", &headline(summary)),
        section(&title, &tables(shown), options),
        list("Trouble", &trouble(summary), options),
        list("Notes", &notes(summary), options),
    ]
    .concat()
}

pub(crate) fn headline(summary: &Summary) -> String {
    let span = summary.last_at.zip(summary.first_at).map(|(last, first)| last - first).filter(|span| *span > 0.0);
    format!(
        "Read {} from {}{}{}.",
        counted(summary.read, "vacuum"),
        counted(summary.lines, "line"),
        span.map(|span| format!(" that span {}", duration(span))).unwrap_or_default(),
        if summary.unread == 0 { String::new() } else { format!("; {} more could not be read", count(summary.unread)) },
    )
}

fn name(table: &TableSummary) -> String {
    table.database.iter().chain([&table.table]).map(String::as_str).collect::<Vec<_>>().join(".")
}

pub(crate) fn tables(tables: &[TableSummary]) -> Table {
    let figures = ["runs", "time", "longest", "passes", "removed", "kept"].map(|heading| (heading, Right));
    let mut rows = Table::new([("table", Left)].into_iter().chain(figures).chain([("limited by", Left)]));
    for table in tables {
        let mut limits: Vec<_> = table.limited_by.iter().collect();
        limits.sort_by_key(|(_, runs)| std::cmp::Reverse(**runs));
        let named = |(limit, runs): &(&Limit, &u64)| match **runs == table.runs {
            true => limit.name().to_owned(),
            false => format!("{} ({})", limit.name(), count(**runs)),
        };
        let is_harmful = limits.first().is_some_and(|(limit, _)| matches!(limit, Limit::Horizon | Limit::Memory));
        let limits = if limits.is_empty() { NONE.to_owned() } else { named(&limits[0]) };
        let cells = [
            name(table),
            count(table.runs),
            duration(table.elapsed_s),
            duration(table.longest_s),
            count(table.index_scans),
            number(table.tuples_removed as f64),
            number(table.not_removable_peak as f64),
        ];
        let limits = Cell::toned(if is_harmful { Tone::Warn } else { Tone::Plain }, limits);
        rows.row(cells.into_iter().map(Cell::from).chain([limits]));
    }
    rows
}

pub(crate) fn trouble(summary: &Summary) -> Vec<String> {
    let by_table = |what: &str, of: &dyn Fn(&TableSummary) -> u64| {
        let worst = summary.tables.iter().rev().max_by_key(|table| of(table)).filter(|table| of(table) > 0)?;
        let all: u64 = summary.tables.iter().map(of).sum();
        let most = if of(worst) == all { String::new() } else { format!("{} of them ", count(of(worst))) };
        Some(format!("{} ({most}on {}) {what}", counted(all, "vacuum"), name(worst)))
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

pub(crate) fn notes(summary: &Summary) -> Vec<String> {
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
