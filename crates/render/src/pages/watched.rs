//! What a watch has seen and expects, and many servers at once.

use vacsim_advisor::Severity;
use vacsim_diagnose::Diagnosis;
use vacsim_diagnose::watched::{Deadline, Score, Watched};
use vacsim_pg::human::{NONE, counted, date, duration, number, percent};

use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};
use crate::words::{Fact, amount};

/// A row for each server, in their order.
pub(super) fn ranking(servers: &[&Diagnosis]) -> Table {
    let mut rows = Table::new([
        ("server", Left),
        ("now", Left),
        ("forecast", Left),
        ("changes", Right),
        ("XID age", Right),
        ("score", Right),
    ]);
    for server in servers {
        let watched = server.watched.as_ref();
        let oldest = server.databases.iter().filter_map(|database| database.xid_age).max();
        let cells = [
            watched.and_then(|it| it.deadlines().first()).map(|it| format!("{} {}", kind(it), when(it))),
            watched.filter(|it| it.since.is_some()).map(|it| it.changes.len().to_string()),
            oldest.map(amount),
            watched.and_then(|it| it.scores.first()).map(|score| percent(score.share())),
        ];
        let cells = cells.map(|cell| Cell::from(cell.unwrap_or_else(|| NONE.to_owned())));
        rows.row([Cell::from(server.server.clone().unwrap_or_default()), state(server)].into_iter().chain(cells));
    }
    rows
}

fn state(server: &Diagnosis) -> Cell {
    let worst = server.findings.first().map(|worst| {
        let more = if server.findings.len() > 1 { format!(" +{}", server.findings.len() - 1) } else { String::new() };
        format!("{}: {}{more}", worst.severity.name(), worst.kind.title().to_lowercase())
    });
    let tone = if server.severity() == Some(Severity::Critical) { Tone::Bad } else { Tone::Warn };
    match (server.watched.as_ref().is_some_and(|watched| !watched.is_up()), worst) {
        (true, Some(worst)) => Cell::toned(tone, format!("not sampled; was {worst}")),
        (true, None) => Cell::toned(tone, "not sampled"),
        (false, Some(worst)) => Cell::toned(tone, worst),
        (false, None) if server.unseen.is_empty() && server.unread.is_empty() => Cell::toned(Tone::Good, "no finding"),
        (false, None) => Cell::from("not all seen"),
    }
}

fn kind(deadline: &Deadline) -> String {
    deadline.kind.replace('_', " ")
}

fn when(deadline: &Deadline) -> String {
    if deadline.days > 0.0 {
        format!("in {}", duration((deadline.days * 86_400.0).ceil()))
    } else {
        "by now".to_owned()
    }
}

/// How long the server has been watched, and how right its forecasts were.
pub(super) fn facts(watched: &Watched) -> Vec<Fact> {
    let Some(since) = watched.since else { return Vec::new() };
    let forecast = match &watched.forecast {
        None => "none yet; the first comes after a day, or after --forecast-every".to_owned(),
        Some(forecast) => match &forecast.error {
            Some(error) => format!("that of {} failed: {error}", date(forecast.at, 0)),
            None => format!(
                "of {}, for {}: {}",
                date(forecast.at, 0),
                duration(forecast.length_s),
                counted(forecast.deadlines.len() as u64, "finding")
            ),
        },
    };
    let score = |score: &Score| {
        format!(
            "{} of {} figures in tolerance ({}), in {} of {}",
            score.in_tolerance,
            score.figures,
            percent(score.share()),
            counted(score.forecasts, "forecast"),
            duration(score.length_s)
        )
    };
    let scores = watched.scores.iter().enumerate().map(|(at, it)| (if at == 0 { "Score" } else { "" }, score(it)));
    [("Watched", format!("since {}", date(since, 0))), ("Forecast", forecast)].into_iter().chain(scores).collect()
}

/// Each list with its title, the most pressing first.
pub(super) fn lists(watched: &Watched) -> [(&'static str, Vec<String>); 4] {
    let changes = watched.changes.iter().map(|change| {
        let cause = change.cause.as_ref().map(|cause| format!(" {cause}")).unwrap_or_default();
        format!("{}: {}{cause}", date(change.at, 0), change.what)
    });
    let deadlines = watched.deadlines().iter();
    let deadlines = deadlines.map(|it| format!("{} ({}), {}: {}", kind(it), it.severity.name(), when(it), it.symptom));
    let misses = watched.scores.iter().take(1).flat_map(|score| &score.misses).map(|miss| {
        let after = miss.after.as_ref().map(|after| format!(" Meanwhile: {after}")).unwrap_or_default();
        let (forecast, observed) = (number(miss.forecast), number(miss.observed));
        format!("{} of {}: {forecast} forecast, {observed} observed.{after}", miss.figure, miss.table)
    });
    let events = watched.events.iter().map(|event| format!("{}: {}", date(event.at, 0), event.what));
    [
        ("Changes of behaviour", changes.collect()),
        ("What the forecast expects", deadlines.collect()),
        ("Misses of the last scored forecast", misses.collect()),
        ("Events", events.collect()),
    ]
}
