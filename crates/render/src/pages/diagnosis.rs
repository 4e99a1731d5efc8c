//! A server's present state.

use vacsim_advisor::{Member, groups};
use vacsim_diagnose::{Diagnosis, TableStatus};
use vacsim_findings::facts::{Database, Holder, HolderKind};
use vacsim_findings::limits::WRAPAROUND_AGE;
use vacsim_pg::human::{NONE, counted, date, duration, number, pages, percent};

use super::finding::{self, Action};
use super::watched;
use crate::document::{Card, Detail, Document, Entry};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Table, Tone};
use crate::words::{CENTURY_S, amount, clauses, or_none, time_to_stop};

/// The lines of a screen: of tables, and of each other list.
const TABLES: usize = 10;
const LINES: usize = 5;
/// A screen lists the databases from this age, which forces a vacuum by default.
const NOTABLE_AGE: u64 = 200_000_000;
/// A session that has held the horizon for less time, and fewer XIDs, is ordinary traffic.
const NOTABLE_HOLD_S: f64 = 10.0;
const NOTABLE_HOLD_XIDS: u64 = 10_000;

/// The findings, the runbook, the state, and what could not be seen. Several servers are ranked first.
pub fn diagnosis(diagnosis: &Diagnosis, detail: Detail) -> Document {
    let subject = diagnosis.server.as_deref().unwrap_or("Present state");
    if diagnosis.other_servers.is_empty() {
        let mut document = Document::new("Diagnosis", subject, headline(diagnosis), detail);
        of_server(&mut document, diagnosis);
        return document;
    }
    let servers: Vec<_> = [diagnosis].into_iter().chain(&diagnosis.other_servers).collect();
    let mut document = Document::new("Diagnosis", &counted(servers.len() as u64, "server"), String::new(), detail);
    document.section("Servers", "the most urgent first").table(watched::ranking(&servers), usize::MAX);
    let shown = if diagnosis.watched.is_some() { document.most(1) } else { usize::MAX };
    if shown < servers.len() {
        document.aside("The first follows; --server NAME shows another.").is_cut = true;
    }
    for server in servers.into_iter().take(shown) {
        document.section("Server", headline(server));
        of_server(&mut document, server);
    }
    document
}

fn of_server(document: &mut Document, diagnosis: &Diagnosis) {
    let (findings, all) = (&diagnosis.findings, !document.is_screen());
    if findings.is_empty() {
        document.card(verdict(diagnosis));
    }
    finding::cards(document, findings, if diagnosis.runbook.is_empty() { Action::Sql } else { Action::Runbook });
    let steps = (1..).zip(&diagnosis.runbook).flat_map(|(number, step)| {
        let time = step.takes_s.map(|seconds| format!(" It takes about {}.", duration(seconds))).unwrap_or_default();
        [(format!("{number}."), step.action.clone() + &time).into(), Entry::code("", step.sql.join("\n"))]
    });
    document.section("Runbook", "in this order").entries(steps);
    if let Some(why) = &diagnosis.explanation {
        let answers = [
            ("Bloat", &why.bloat),
            ("Forecast", &why.forecast),
            ("HOT", &why.hot),
            ("Starts", &why.starts),
            ("Limits", &why.limits),
        ];
        document.section(&why.table, "").entries(answers.map(|(topic, answer)| (topic, answer.clone())));
    }
    for (title, list) in diagnosis.watched.iter().flat_map(watched::lists) {
        document.section(title, "").list(&list, LINES);
    }
    let unread: Vec<_> = diagnosis.unread.iter().map(ToString::to_string).collect();
    document.section("Not read", "").list(&unread, LINES).section("Not seen", "").list(&diagnosis.unseen, LINES);

    let held: Vec<_> = diagnosis.holders.iter().filter(|holder| all || is_notable(holder)).collect();
    document.section("Holders of the horizon", "").table(holders(&held), LINES);
    document.section("Vacuums under way", "").table(running(diagnosis), TABLES);
    let (tables, key) = tables(&diagnosis.tables, document.detail);
    let has_tables = !tables.is_empty();
    document
        .section("Tables", "the nearest to trouble first")
        .table(tables, if findings.len() > 1 { LINES } else { TABLES });
    document.aside(if has_tables && all { key } else { String::new() });
    let ages = |database: &Database| database.xid_age.max(database.multixact_age);
    let old: Vec<_> =
        diagnosis.databases.iter().filter(|it| ages(it).is_some_and(|age| all || age >= NOTABLE_AGE)).collect();
    document.section("Databases", "the oldest first").table(databases(&old), LINES);
    document.is_cut |= held.len() < diagnosis.holders.len() || !all && old.len() < diagnosis.databases.len();
    let history = diagnosis.watched.iter().flat_map(watched::facts);
    document.section("The server", "").entries([("Wraparound", wraparound(diagnosis))].into_iter().chain(history));
    document.notes(&diagnosis.notes, super::NOTES);
    if let Some(query) = &diagnosis.next_query {
        let mut shown = findings.iter().enumerate().filter(|(at, it)| finding::is_actionable(document.detail, *at, it));
        let is_above = shown.any(|(_, finding)| finding.sql.first() == Some(&query.sql));
        let which = if is_above { "the first query above" } else { "this query" };
        document.section("To learn more", format!("give vacsim diagnose the result of {which} too")).aside(&query.why);
        document.entries((!is_above).then(|| Entry::code("", query.sql.clone())));
    }
}

/// What a diagnosis without findings is told. "All clear" is a claim, so it is made only if everything was seen.
fn verdict(diagnosis: &Diagnosis) -> Card {
    let (tone, title, sentence) = match () {
        _ if !diagnosis.unread.is_empty() => {
            (Tone::Warn, "No verdict", "A part of the input was not understood, and may show trouble.")
        }
        _ if !diagnosis.unseen.is_empty() => {
            (Tone::Warn, "No finding", "Not everything could be seen, so trouble is not ruled out.")
        }
        _ if diagnosis.watched.as_ref().is_some_and(|it| !it.changes.is_empty() || !it.deadlines().is_empty()) => {
            (Tone::Warn, "No finding now", "A table has changed, or the forecast expects trouble.")
        }
        _ => (Tone::Good, "All clear", "Nothing is wrong now."),
    };
    Card::new(tone, title, [sentence.to_owned()])
}

/// The server, its version and the time.
fn headline(diagnosis: &Diagnosis) -> String {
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

fn wraparound(diagnosis: &Diagnosis) -> String {
    let age = diagnosis.databases.iter().filter_map(|database| database.xid_age).max();
    let parts = [
        age.map(|age| format!("XID age {}", amount(age))),
        diagnosis.xid_rate.map(|rate| format!("{} XIDs a second", number(rate))),
        diagnosis.days_to_stop.map(time_to_stop),
    ];
    clauses(parts, "; ")
}

fn databases(databases: &[&Database]) -> Table {
    let mut rows =
        Table::new([("database", Left), ("XID age", Right), ("of the limit", Right), ("multixact age", Right)]);
    for database in databases {
        rows.row([
            or_none(database.database.as_ref(), String::clone),
            or_none(database.xid_age, amount),
            or_none(database.xid_age, |age| percent(age as f64 / WRAPAROUND_AGE)),
            or_none(database.multixact_age, amount),
        ]);
    }
    rows
}

/// A slot or a prepared transaction always is, and so is a session of which nothing was measured.
fn is_notable(holder: &Holder) -> bool {
    let is_session = matches!(holder.kind, HolderKind::Writer | HolderKind::Snapshot);
    let is_measured = holder.held_s.is_some() || holder.xid_age.is_some();
    holder.held_s >= Some(NOTABLE_HOLD_S)
        || holder.xid_age >= Some(NOTABLE_HOLD_XIDS)
        || holder.open && !(is_session && is_measured)
}

fn holders(holders: &[&Holder]) -> Table {
    let mut rows = Table::new([
        ("pid or name", Left),
        ("kind", Left),
        ("database", Left),
        ("XID age", Right),
        ("held for", Right),
        ("", Left),
    ]);
    for holder in holders {
        rows.row([
            holder.name.clone(),
            holder.kind.name().replace('_', " "),
            or_none(holder.database.as_ref(), String::clone),
            or_none(holder.xid_age, amount),
            // One that was seen only once has no length.
            or_none(holder.held_s.map(f64::round).filter(|seconds| *seconds > 0.0), duration),
            if holder.open { holder.detail.clone().unwrap_or_default() } else { "ended during the look".to_owned() },
        ]);
    }
    rows
}

fn running(diagnosis: &Diagnosis) -> Table {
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

/// Some tables that share a line, the worst first.
type Line<'a> = [&'a TableStatus];
/// Its heading, its meaning if that needs saying, and its cell.
type Column = (&'static str, &'static str, fn(&Line<'_>) -> Option<String>);

fn sum(line: &Line<'_>, of: impl Fn(&TableStatus) -> Option<u64>) -> Option<u64> {
    line.iter().filter_map(|table| of(table)).reduce(|a, b| a + b)
}

/// The share of the heaps and indexes that a rewrite would give back, as far as that is known.
fn bloat(line: &Line<'_>) -> Option<f64> {
    let parts =
        line.iter().flat_map(|it| [it.heap_pages.zip(it.bloat_share), it.index_pages.zip(it.index_bloat_share)]);
    let wasted = parts.flatten().map(|(pages, share)| pages as f64 * share).reduce(|a, b| a + b)?;
    Some(wasted / sum(line, |it| Some(it.heap_pages? + it.index_pages.unwrap_or(0)))? as f64)
}

const COLUMNS: [Column; 9] = [
    ("rows", "", |line| sum(line, |it| it.live_tuples).map(amount)),
    ("size", "that of the heap with its indexes; after a > the indexes are not known", |line| {
        let size = pages(sum(line, |it| Some(it.heap_pages? + it.index_pages.unwrap_or(0)))?);
        Some(if line.iter().all(|it| it.index_pages.is_some()) { size } else { format!(">{size}") })
    }),
    ("bloat", "the share that a rewrite would give back", |line| bloat(line).map(percent)),
    ("dead", "", |line| line[0].dead_tuples.map(amount)),
    ("due at", "the dead tuples that start a vacuum", |line| line[0].vacuum_threshold.map(amount)),
    ("inserts", "the share of the inserts that do", |line| {
        Some(percent(line[0].inserts_since_vacuum? as f64 / line[0].insert_threshold?.max(1) as f64))
    }),
    ("XID age", "", |line| line.iter().filter_map(|it| it.xid_age).max().map(amount)),
    ("due in", "", |line| match line[0].next_vacuum_s {
        Some(0.0) => Some("now".to_owned()),
        _ if !line[0].autovacuum_enabled => Some("off".to_owned()),
        seconds => seconds.filter(|seconds| *seconds < CENTURY_S).map(duration),
    }),
    ("takes", "the length of the next vacuum", |line| line[0].next_vacuum_takes_s.map(duration)),
];

/// With a key to its columns. One that the input fills for no table is left out.
fn tables(tables: &[TableStatus], detail: Detail) -> (Table, String) {
    let lines: Vec<(String, Vec<_>)> = if detail == Detail::All {
        tables.iter().map(|table| (table.label.clone(), vec![table])).collect()
    } else {
        let member = |at: usize| {
            let TableStatus { database, table, partition_of, .. } = &tables[at];
            Member { database: database.as_deref().unwrap_or_default(), table, parent: partition_of.clone() }
        };
        let groups = groups(&(0..tables.len()).map(member).collect::<Vec<_>>());
        groups.iter().map(|group| (group.label(), group.members.iter().map(|at| &tables[*at]).collect())).collect()
    };
    let columns: Vec<_> =
        COLUMNS.iter().filter(|(.., cell)| lines.iter().any(|line| cell(&line.1).is_some())).collect();
    let mut rows = Table::new([("table", Left)].into_iter().chain(columns.iter().map(|column| (column.0, Right))));
    for (label, line) in lines.iter().filter(|_| !columns.is_empty()) {
        let cells = columns.iter().map(|(.., cell)| cell(line).unwrap_or_else(|| NONE.to_owned()));
        rows.row([label.clone()].into_iter().chain(cells));
    }
    let meanings =
        columns.iter().filter(|it| !it.1.is_empty()).map(|(name, meaning, _)| format!("\"{name}\" is {meaning}."));
    let grouped = (lines.len() < tables.len()).then(|| "A group has the triggers of its worst table.".to_owned());
    (rows, meanings.chain(grouped).collect::<Vec<_>>().join(" "))
}
