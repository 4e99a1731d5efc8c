//! What is said about a diagnosis, apart from its medium.

use vacsim_diagnose::{Diagnosis, Explanation, TableStatus};
use vacsim_pg::human::{NONE, counted, date, duration, number, pages, percent};

use super::words::{Fact, amount};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};

const SECONDS_IN_A_CENTURY: f64 = 100.0 * 365.0 * 86_400.0;

/// What a diagnosis without findings is told. "All clear" is a claim, so it is made only if everything was seen.
pub(crate) fn verdict(diagnosis: &Diagnosis) -> Option<(Tone, &'static str, String)> {
    Some(match () {
        _ if !diagnosis.findings.is_empty() => return None,
        _ if !diagnosis.unread.is_empty() => (
            Tone::Warn,
            "No verdict",
            "A part of the input was not understood, and may show trouble. See \"Not read\".".to_owned(),
        ),
        _ if !diagnosis.unseen.is_empty() => (
            Tone::Warn,
            "No finding",
            "Not everything could be seen, so trouble is not ruled out. See \"Not seen\".".to_owned(),
        ),
        _ if diagnosis.watched.as_ref().is_some_and(|it| !it.changes.is_empty() || !it.deadlines().is_empty()) => (
            Tone::Warn,
            "No finding now",
            "A table has changed, or the forecast expects trouble. See below.".to_owned(),
        ),
        _ => (Tone::Good, "All clear", "Nothing is wrong now.".to_owned()),
    })
}

/// The parts of the input that were not understood.
pub(crate) fn unread(diagnosis: &Diagnosis) -> Vec<String> {
    diagnosis.unread.iter().map(ToString::to_string).collect()
}

/// The server, its version and the time.
pub(crate) fn headline(diagnosis: &Diagnosis) -> String {
    let parts = [
        diagnosis.server.clone(),
        diagnosis
            .watched
            .as_ref()
            .is_none_or(|it| it.since.is_some())
            .then(|| format!("PostgreSQL {}", diagnosis.postgres)),
        (!diagnosis.tables.is_empty()).then(|| counted(diagnosis.tables.len() as u64, "table")),
        // Syslog's times have no year, and count as those of 1970.
        diagnosis.at.filter(|at_s| *at_s > 1e8).map(|at_s| format!("as of {}", date(at_s, 0))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(crate) fn facts(diagnosis: &Diagnosis) -> Vec<Fact> {
    let rate = diagnosis.xid_rate.map(|rate| format!("{} XIDs a second", number(rate)));
    let stop = diagnosis.days_to_stop.map(|days| match days * 86_400.0 {
        0.0 => "writes are refused".to_owned(),
        SECONDS_IN_A_CENTURY.. => "over a century until writes stop".to_owned(),
        seconds => format!("if vacuum froze nothing more, writes would stop in {}", duration(seconds)),
    });
    let text = rate.into_iter().chain(stop).collect::<Vec<_>>().join("; ");
    let watched = diagnosis.watched.iter().flat_map(super::watched::facts);
    (!text.is_empty()).then_some(("Wraparound", text)).into_iter().chain(watched).collect()
}

/// Why one table is as it is.
pub(crate) fn explanation(why: &Explanation) -> Vec<Fact> {
    let answers = [
        ("Bloat", &why.bloat),
        ("Forecast", &why.forecast),
        ("HOT", &why.hot),
        ("Starts", &why.starts),
        ("Limits", &why.limits),
    ];
    answers.into_iter().map(|(topic, answer)| (topic, answer.clone())).collect()
}

fn or_none<T>(figure: Option<T>, write: impl Fn(T) -> String) -> String {
    figure.map_or(NONE.to_owned(), write)
}

pub(crate) fn databases(diagnosis: &Diagnosis, most: usize) -> Table {
    let mut rows =
        Table::new([("database", Left), ("XID age", Right), ("of the limit", Right), ("multixact age", Right)]);
    for database in
        diagnosis.databases.iter().filter(|database| database.xid_age.or(database.multixact_age).is_some()).take(most)
    {
        rows.row([
            database.database.clone().unwrap_or_else(|| NONE.to_owned()),
            or_none(database.xid_age, amount),
            or_none(database.xid_age, |age| percent(age as f64 / f64::from(i32::MAX))),
            or_none(database.multixact_age, amount),
        ]);
    }
    rows
}

pub(crate) fn holders(diagnosis: &Diagnosis, most: usize) -> Table {
    let mut rows = Table::new([
        ("pid or name", Left),
        ("kind", Left),
        ("database", Left),
        ("XID age", Right),
        ("held for", Right),
        ("", Left),
    ]);
    for holder in diagnosis.holders.iter().take(most) {
        rows.row([
            holder.name.clone(),
            holder.kind.name().replace('_', " "),
            holder.database.clone().unwrap_or_else(|| NONE.to_owned()),
            or_none(holder.xid_age, amount),
            // One that was seen only once has no length.
            or_none(holder.held_s.map(f64::round).filter(|seconds| *seconds > 0.0), duration),
            if holder.open { holder.detail.clone().unwrap_or_default() } else { "ended during the look".to_owned() },
        ]);
    }
    rows
}

pub(crate) fn running(diagnosis: &Diagnosis) -> Table {
    let mut rows = Table::new([
        ("table", Left),
        ("by", Left),
        ("phase", Left),
        ("phase done", Right),
        ("so far", Right),
        ("ends in", Right),
    ]);
    for vacuum in &diagnosis.running {
        let by = match vacuum.automatic {
            _ if vacuum.forced => "forced autovacuum",
            Some(true) => "autovacuum",
            Some(false) => "VACUUM",
            None => "process",
        };
        rows.row([
            vacuum.table.clone(),
            vacuum.pid.map_or(by.to_owned(), |pid| format!("{by} {pid}")),
            or_none(Some(&vacuum.phase).filter(|phase| !phase.is_empty()), String::clone),
            or_none(vacuum.phase_share, percent),
            or_none(vacuum.elapsed_s.map(f64::round), duration),
            or_none(vacuum.remaining_s.map(f64::round), duration),
        ]);
    }
    rows
}

/// A sentence for each column of a result of [`tables`] that does not explain itself.
pub(crate) fn table_key(tables: &Table) -> String {
    let meanings = [
        ("trigger", "the number of dead tuples at which a table is due"),
        ("inserts", "how far a table is on the way to its insert trigger"),
        ("takes", "the length of a table's next vacuum"),
    ];
    let shown = meanings.iter().filter(|(name, _)| tables.columns.iter().any(|(heading, _)| heading.text == *name));
    shown.map(|(name, meaning)| format!("\"{name}\" is {meaning}.")).collect::<Vec<_>>().join(" ")
}

/// Whether the query that would tell most already stands first in a finding's SQL.
pub(crate) fn is_in_a_finding(diagnosis: &Diagnosis, sql: &String) -> bool {
    diagnosis.findings.iter().any(|finding| finding.sql.first() == Some(sql))
}

/// A column that the input fills for no table is left out.
pub(crate) fn tables(tables: &[TableStatus]) -> Table {
    type Column = (&'static str, fn(&TableStatus) -> Option<String>);
    fn way(now: Option<u64>, line: Option<u64>) -> Option<String> {
        Some(percent(now? as f64 / line?.max(1) as f64))
    }
    let all: [Column; 10] = [
        ("rows", |t| t.live_tuples.map(amount)),
        ("size", |t| t.heap_pages.map(pages)),
        ("bloat", |t| t.bloat_share.map(percent)),
        ("index bloat", |t| t.index_bloat_share.map(percent)),
        ("dead", |t| t.dead_tuples.map(amount)),
        ("trigger", |t| t.vacuum_threshold.map(amount)),
        ("inserts", |t| way(t.inserts_since_vacuum, t.insert_threshold)),
        ("XID age", |t| t.xid_age.map(amount)),
        ("due in", |t| match t.next_vacuum_s {
            Some(0.0) => Some("now".to_owned()),
            _ if !t.autovacuum_enabled => Some("off".to_owned()),
            seconds => seconds.filter(|seconds| *seconds < SECONDS_IN_A_CENTURY).map(duration),
        }),
        ("takes", |t| t.next_vacuum_takes_s.map(duration)),
    ];
    let columns: Vec<_> =
        all.into_iter().filter(|(_, figure)| tables.iter().any(|table| figure(table).is_some())).collect();
    let mut rows =
        Table::new([("table", Left)].into_iter().chain(columns.iter().map(|(heading, _)| (*heading, Right))));
    for table in tables.iter().filter(|_| !columns.is_empty()) {
        let figures = columns.iter().map(|(_, figure)| figure(table).unwrap_or_else(|| NONE.to_owned()));
        rows.row([table.label.clone()].into_iter().chain(figures).map(Cell::from));
    }
    rows
}

/// A step of the runbook, with its time.
pub(crate) fn step(step: &vacsim_findings::RunbookStep) -> String {
    format!(
        "{}{}",
        step.action,
        step.takes_s.map(|seconds| format!(" It takes about {}.", duration(seconds))).unwrap_or_default()
    )
}
