//! The words and tables of tuning's advice.

use vacsim_advisor::{Metric, Tuning};
use vacsim_pg::human::counted;

use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};

pub(crate) fn verdict(tuning: &Tuning) -> (Tone, String, Vec<String>) {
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
    let left = tuning.comparison.variants.last().filter(|_| tuning.met && !tuning.still_found.is_empty());
    let tone = left.map_or(tone, |after| super::compare::tone_of(after, tone));
    let titles: Vec<_> = tuning.still_found.iter().map(|kind| kind.title()).collect();
    let left = left.map(|_| format!("Still found, as the notes say: {}.", titles.join("; ")));
    (
        tone,
        title,
        tuning
            .binds
            .iter()
            .cloned()
            .chain(tuning.freeze.iter().map(|it| it.summary.clone()))
            .chain(restart)
            .chain(costs(tuning))
            .chain(left)
            .collect(),
    )
}

/// What the advice adds to the load on the disks and to the WAL, which no goal limits.
fn costs(tuning: &Tuning) -> Option<String> {
    let rise = |metric: Metric| {
        let difference = tuning.comparison.differences.iter().find(|difference| difference.metric == metric)?;
        let [before, after] = [difference.values.first()?.mean, difference.values.get(1)?.mean];
        let [from, to] = [before, after].map(|value| metric.unit().show(value));
        (after > before && difference.matters_in(1)).then(|| format!("{} from {from} to {to}", metric.label()))
    };
    let rises: Vec<_> = [Metric::VacuumIo, Metric::Wal].into_iter().filter_map(rise).collect();
    (!rises.is_empty()).then(|| format!("The cost over the whole run: {}.", rises.join(", and ")))
}

/// The scripts that have something to do, with their titles, in the order in which to run them.
pub(crate) fn scripts(tuning: &Tuning) -> Vec<(String, &str)> {
    let (target, has_sql) = (tuning.target, tuning.sql.lines().any(|line| !line.starts_with("--")));
    if tuning.settings.is_empty() {
        return vec![("To make them".to_owned(), &tuning.sql), ("To take them back".to_owned(), &tuning.undo)];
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
pub(crate) fn schedules(tuning: &Tuning) -> Vec<(&'static str, &str)> {
    let Some(lines) = tuning.freeze.as_ref().map(|it| &it.lines).filter(|it| !it.cron.is_empty()) else {
        return Vec::new();
    };
    vec![
        ("To schedule the freeze with cron", &lines.cron),
        ("Or with pg_cron", &lines.pg_cron),
        ("To take that back (pg_cron)", &lines.pg_cron_undo),
    ]
}

pub(crate) fn goals(tuning: &Tuning) -> Table {
    let mut rows = Table::new([
        ("goal", Left),
        ("worst case", Left),
        ("limit", Right),
        ("before", Right),
        ("after", Right),
        ("", Left),
    ]);
    for goal in &tuning.goals {
        let figures = [goal.limit, goal.before, goal.after].map(|value| goal.unit.show(value).into());
        let names = [goal.name.as_str(), goal.table.as_deref().unwrap_or("the server")].map(Cell::from);
        rows.row(names.into_iter().chain(figures).chain([met(goal.met)]));
    }
    rows
}

pub(crate) fn confirmations(tuning: &Tuning) -> Table {
    let mut rows = Table::new([("with", Left), ("seed", Right), ("goals", Left), ("", Left)]);
    for run in &tuning.confirmations {
        rows.row([run.label.as_str().into(), run.seed.to_string().into(), met(run.met), run.misses.join(" ").into()]);
    }
    rows
}

fn met(met: bool) -> Cell {
    if met { Cell::toned(Tone::Good, "met") } else { Cell::toned(Tone::Bad, "missed") }
}

/// How it was found.
pub(crate) fn conditions(tuning: &Tuning) -> String {
    format!("{}; {}", super::compare::conditions(&tuning.comparison), counted(tuning.runs as u64, "simulation"))
}

pub(crate) fn notes(tuning: &Tuning) -> Vec<String> {
    [tuning.deployment.clone(), tuning.notes.clone(), super::compare::notes(&tuning.comparison)].concat()
}
