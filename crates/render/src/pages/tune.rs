//! Tuning's advice.

use vacsim_advisor::{Advice, Finding, Metric, Tuning};
use vacsim_pg::human::counted;

use super::compare;
use super::finding::{self, Action};
use crate::charts::compare::{dead_tuples, trouble};
use crate::document::{Card, Detail, Document, Entry};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};

/// The verdict and the trouble, the changes with their scripts, and the evidence for them. `source` is the scenario's
/// arguments, already quoted. `saved` has scripts with the files that they go into, which a screen names in their place.
pub fn tune(tuning: &Tuning, source: &str, saved: &[(&str, String)], detail: Detail) -> Document {
    let conditions =
        format!("{}; {}", compare::conditions(&tuning.comparison), counted(tuning.runs as u64, "simulation"));
    let mut document = Document::new("Autovacuum advice", source, conditions, detail);
    let (remaining, has_changes) = (remaining(tuning), !tuning.changes.is_empty());
    document.card(verdict(tuning, &remaining));
    let before = tuning.comparison.variants.first().map_or(&[][..], |outcome| &outcome.findings);
    // Beside the advice, a finding's own remedy would read as a second one.
    let is_eased = |old: &&Finding| remaining.iter().all(|(it, _)| it.kind != old.kind || it.severity < old.severity);
    let eased =
        before.iter().filter(is_eased).flat_map(|it| [("Finding", finding::sentence(it)), ("Cause", it.cause.clone())]);
    let entries: Vec<_> = eased.map(Entry::from).collect();
    if has_changes && !entries.is_empty() {
        document.card(Card { entries, ..Card::new(Tone::Plain, "What is wrong without a change", None) });
    }
    if has_changes {
        document.card(Card::new(Tone::Plain, "What to change", tuning.changes.iter().map(change)));
    }
    for (position, (left, why)) in remaining.iter().enumerate() {
        let mut card = finding::card(
            &mut document,
            position,
            left,
            if has_changes { Action::Tested } else { Action::Try(source) },
        );
        card.title = format!("Remains: {}", card.title);
        card.entries.insert(0, ("Why", (*why).clone()).into());
        document.card(card);
    }
    // Without a finding, the trouble is a goal that some table misses.
    let missed = tuning.goals.iter().filter(|goal| goal.before > goal.limit);
    let mut missed = missed.filter_map(|goal| goal.table.as_deref().zip(goal.relation.as_ref()));
    let comparison = &tuning.comparison;
    document.charts(|| match trouble(comparison) {
        charts if charts.is_empty() => missed.find_map(|table| dead_tuples(comparison, table)).into_iter().collect(),
        charts => charts,
    });
    if has_changes {
        document.section("Scripts", "");
        for (title, script) in scripts(tuning) {
            match saved.iter().find(|(text, _)| *text == script && detail == Detail::Screen) {
                Some((_, file)) => document.heading(title, "").aside(format!("It is in {file}.")),
                None => document.script(&title, script),
            };
        }
    }
    schedules(tuning).iter().for_each(|(title, lines)| _ = document.script(title, lines));
    document.section("Goals and budget", "").table(goals(tuning), usize::MAX);
    let tried = tuning.confirmations.iter().map(|run| {
        let outcome = if run.met { ": every goal is met.".to_owned() } else { format!(". {}", run.misses.join(" ")) };
        format!("With {} (seed {}){outcome}", run.label, run.seed)
    });
    document.heading("Tried on runs that the search did not see", "").list(&tried.collect::<Vec<_>>(), usize::MAX);
    if has_changes {
        compare::figures(&mut document, &tuning.comparison);
    }
    // What to know before deploying is never cut.
    let own = [tuning.deployment.clone(), tuning.notes.clone()].concat();
    document.section("Before you apply it", "").list(if has_changes { &own } else { &[] }, usize::MAX);
    let notes = own.into_iter().filter(|_| !has_changes).chain(compare::notes(&tuning.comparison));
    document.notes(&notes.collect::<Vec<_>>(), super::NOTES);
    document
}

/// The findings that the changes leave, each with the reason.
fn remaining(tuning: &Tuning) -> Vec<(&Finding, &String)> {
    let mut after = tuning.comparison.variants.last().into_iter().flat_map(|outcome| &outcome.findings);
    let kinds = tuning.still_found.iter().zip(&tuning.still_found_why);
    kinds.filter_map(|(kind, why)| Some((after.find(|finding| finding.kind == *kind)?, why))).collect()
}

fn change(change: &Advice) -> String {
    let table = change.table.as_ref().map(|table| format!(" on {table}")).unwrap_or_default();
    let restart = if change.needs_restart { ", with a restart" } else { "" };
    format!("{}{table}: from {} to {}{restart}. {}", change.name, change.from, change.to, change.reason)
}

fn verdict(tuning: &Tuning, remaining: &[(&Finding, &String)]) -> Card {
    let count =
        tuning.changes.len() + usize::from(tuning.freeze.as_ref().is_some_and(|freeze| !freeze.tables.is_empty()));
    let changes = counted(count as u64, "change");
    let (tone, title) = match (tuning.met, count == 0) {
        _ if tuning.interrupted => (Tone::Warn, "Stopped before the end".to_owned()),
        (true, true) => (Tone::Good, "Every goal is met as things are".to_owned()),
        (true, false) => (Tone::Good, format!("Every goal is met with {changes}")),
        (false, true) if tuning.no_setting_helps => {
            (Tone::Bad, "The goals are not met, and no setting helps".to_owned())
        }
        (false, true) => {
            (Tone::Bad, "The goals are not met, and no safe change was found within the budget".to_owned())
        }
        (false, false) => (Tone::Bad, format!("Not every goal is met, even with {changes}")),
    };
    let restarts: Vec<_> = tuning.changes.iter().filter(|c| c.needs_restart).map(|c| c.name.as_str()).collect();
    let restart = (!tuning.changes.is_empty()).then(|| match restarts[..] {
        [] => "No restart is needed.".to_owned(),
        _ => format!("A restart is needed for {}.", restarts.join(", ")),
    });
    let is_below = |sentence: &&String| {
        remaining.iter().any(|(it, _)| sentence.contains(&it.symptom) || sentence.contains(&it.cause))
    };
    let binds = tuning.binds.iter().filter(|sentence| !is_below(sentence)).cloned();
    let freeze = tuning.freeze.iter().map(|it| it.summary.clone());
    let worst = remaining.iter().map(|(finding, _)| finding.severity).max().filter(|_| tuning.met);
    let title = if worst.is_some() { format!("{title}, but a finding remains") } else { title };
    Card::new(tone, title, binds.chain(freeze).chain(restart).chain(costs(tuning))).with_severity(worst)
}

/// What the advice adds to the load on the disks and to the WAL, which no goal limits.
fn costs(tuning: &Tuning) -> Option<String> {
    let rise = |metric: Metric| {
        let difference = tuning.comparison.differences.iter().find(|difference| difference.metric == metric)?;
        let [before, after] = [difference.values.first()?.mean, difference.values.get(1)?.mean];
        let [from, to] = [before, after].map(|value| metric.unit().show(value));
        (after > before && difference.matters_in(1)).then(|| format!("{} from {from} to {to}", metric.label()))
    };
    let rises: Vec<_> = [Metric::VacuumIo, Metric::VacuumWal, Metric::Wal].into_iter().filter_map(rise).collect();
    (!rises.is_empty()).then(|| format!("The cost over the whole run: {}.", rises.join("; ")))
}

/// The scripts that have something to do, with their titles, in the order in which to run them.
fn scripts(tuning: &Tuning) -> Vec<(String, &str)> {
    let (target, has_sql) = (tuning.target, tuning.sql.lines().any(|line| !line.starts_with("--")));
    if tuning.settings.is_empty() {
        return vec![("To make the changes".to_owned(), &tuning.sql), ("To take them back".to_owned(), &tuning.undo)];
    }
    let scripts = [
        Some((format!("To change the settings ({target})"), tuning.settings.as_str())),
        has_sql.then(|| ("Then, in psql".to_owned(), tuning.sql.as_str())),
        has_sql.then(|| ("To take that back (psql)".to_owned(), tuning.undo.as_str())),
        Some((format!("To take the settings back ({target})"), tuning.settings_undo.as_str())),
    ];
    scripts.into_iter().flatten().collect()
}

/// The lines that schedule the freeze, with their titles.
fn schedules(tuning: &Tuning) -> Vec<(&'static str, &str)> {
    let Some(lines) = tuning.freeze.as_ref().map(|it| &it.lines).filter(|it| !it.cron.is_empty()) else {
        return Vec::new();
    };
    vec![
        ("To schedule the freeze with cron", &lines.cron),
        ("Or with pg_cron", &lines.pg_cron),
        ("To take that back (pg_cron)", &lines.pg_cron_undo),
    ]
}

fn goals(tuning: &Tuning) -> Table {
    let is_changed = tuning.goals.iter().any(|goal| goal.before != goal.after);
    let headings: &[_] = if is_changed { &["limit", "before", "after"] } else { &["limit", "as it is"] };
    let figures = headings.iter().map(|heading| (*heading, Right));
    let mut rows = Table::new([("goal", Left), ("worst case", Left)].into_iter().chain(figures).chain([("", Left)]));
    for goal in &tuning.goals {
        let figures = [goal.limit, goal.before, goal.after].map(|value| goal.unit.show(value).into());
        let names = [goal.name.as_str(), goal.table.as_deref().unwrap_or("the server")].map(Cell::from);
        let met = if goal.met { Cell::toned(Tone::Good, "met") } else { Cell::toned(Tone::Bad, "missed") };
        rows.row(names.into_iter().chain(figures.into_iter().take(headings.len())).chain([met]));
    }
    rows
}
