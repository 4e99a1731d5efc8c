//! What a store gives a diagnosis: the last day's samples, and what has changed and is expected.

use vacsim_diagnose::Evidence;
use vacsim_diagnose::watched::{Deadline, Prospect, Score, Watched};
use vacsim_findings::Severity;

use crate::changes;
use crate::error::Result;
use crate::forecast::Forecast;
use crate::schedule::now_s;
use crate::store::{Entry, Span, Store};

const DAY_S: f64 = 86_400.0;
/// Changes and events are those of this time.
const RECENT_S: f64 = 15.0 * DAY_S;
const SAMPLES: usize = 400;
/// A score is of so many forecasts, at most.
const SCORED: u32 = 30;
/// A server is stale once so many samples are overdue, and at least so many seconds.
const OVERDUE: f64 = 3.0;
const OVERDUE_S: f64 = 180.0;

/// Puts what a store knows of a server into the evidence. One that never answered has no statistics.
pub fn review(store: &Store, server: &Entry, evidence: &mut Evidence) -> Result<()> {
    let mut watched = Watched::default();
    set_health(server, &mut watched);
    evidence.statistics = None;
    if let Some((first_s, last_s)) = server.span_s() {
        let last =
            |length_s| store.statistics(server, Span { from_s: last_s - length_s, samples: SAMPLES, ..Span::ALL });
        watched.events = store.events(server, last_s - RECENT_S)?;
        let recent = last(RECENT_S)?;
        watched.changes = changes::find(&recent, &watched.events);
        watched.events.reverse();
        let whole = Some(recent).filter(|_| last_s - first_s <= DAY_S);
        evidence.statistics = Some(whole.map_or_else(|| last(DAY_S), Ok)?);
        watched.forecast = store.last_forecast(server)?.map(|forecast| prospect(forecast, last_s));
        watched.scores = scores(store, server)?;
    }
    evidence.watched = Some(watched);
    Ok(())
}

/// The part that is cheap to know, and must be fresh.
pub(crate) fn set_health(server: &Entry, watched: &mut Watched) {
    let every_s = server.every_s.or(server.progress.map(|progress| progress.pause_s)).unwrap_or_default();
    let age_s = server.sampled_at_s.map(|at_s| now_s() - at_s);
    watched.server.clone_from(&server.name);
    watched.error.clone_from(&server.error);
    watched.since = server.span_s().map(|(first_s, _)| first_s);
    watched.sampled_at = server.sampled_at_s;
    watched.is_stale = age_s.is_none_or(|age_s| age_s > (OVERDUE * every_s).max(OVERDUE_S));
}

fn prospect(forecast: Forecast, now_s: f64) -> Prospect {
    let severity = |name: &str| [Severity::Critical, Severity::Warning].into_iter().find(|it| it.name() == name);
    let deadlines = forecast.findings.into_iter().map(|finding| Deadline {
        severity: severity(&finding.severity).unwrap_or(Severity::Notice),
        days: (forecast.at_s + finding.first_s - now_s).max(0.0) / DAY_S,
        kind: finding.kind,
        symptom: finding.symptom,
    });
    let mut deadlines: Vec<_> = deadlines.collect();
    deadlines.sort_by(|a, b| b.severity.cmp(&a.severity).then(a.days.total_cmp(&b.days)));
    Prospect { at: forecast.at_s, length_s: forecast.length_s, deadlines, error: forecast.error }
}

fn scores(store: &Store, server: &Entry) -> Result<Vec<Score>> {
    let all = store.scores(server, SCORED)?;
    let of_length = all.chunk_by(|a, b| a.0 == b.0).map(|each| Score {
        length_s: each[0].0,
        forecasts: each.len() as u64,
        figures: each.iter().map(|(_, it)| it.figures).sum(),
        in_tolerance: each.iter().map(|(_, it)| it.figures - it.misses.len() as u64).sum(),
        misses: each[0].1.misses.clone(),
    });
    Ok(of_length.collect())
}
