//! Whether a table's deletes make up for its inserts.
//!
//! Two rates that were measured apart never agree exactly, and over a year the least difference swells a table or
//! drains it. So where they agree within their noise, the scenario ties the one to the other.

use super::{Estimate, HOUR_S, Job, Rhythm, Span, median};

/// Without a purge to mark them, the history is cut into so many cycles.
const CYCLES: usize = 12;
/// With deletes below this share of the inserts, the two have nothing to do with each other.
const RELATED: f64 = 0.5;
/// A gain below this share of the inserts is what readings at different moments leave.
const NEGLIGIBLE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Turnover {
    Unrelated,
    /// Most rows are deleted in their time, but the table gains or loses some.
    Drifting,
    /// Its largest job of deletes takes it back to one size.
    Purged,
    /// That job takes the rows of some age, so the size goes with the traffic.
    Expiring,
    /// Deletes follow the inserts within the hour.
    InStep,
    /// They follow over a longer time.
    Lagging,
}

/// A counter's rows up to any time.
struct Total<'a> {
    spans: &'a [Span],
    before: Vec<f64>,
}

impl<'a> Total<'a> {
    fn new(spans: &'a [Span]) -> Self {
        let after = spans.iter().scan(0.0, |sum, span| {
            *sum += span.rows;
            Some(*sum)
        });
        Self { spans, before: [0.0].into_iter().chain(after).collect() }
    }

    fn at(&self, at_s: f64) -> f64 {
        let past = self.spans.partition_point(|span| span.to_s <= at_s);
        let part = self.spans.get(past).map_or(0.0, |span| span.rows * (at_s - span.from_s).max(0.0) / span.seconds());
        self.before[past] + part
    }
}

/// The job that does most of the deletes.
pub(super) fn purge(deletes: &Rhythm) -> Option<&Job> {
    deletes.running_jobs().next().filter(|job| 2.0 * job.mean_rate() >= deletes.mean_rate())
}

/// Each counter comes with its rhythm.
pub(super) fn of(inserts: (&[Span], &Rhythm), deletes: (&[Span], &Rhythm)) -> Turnover {
    let (inserts_s, deletes_s) = (inserts.1.mean_rate(), deletes.1.mean_rate());
    if inserts_s <= 0.0 || !(RELATED..1.0 / RELATED).contains(&(deletes_s / inserts_s)) {
        return Turnover::Unrelated;
    }
    let (gained, lost) = (Total::new(inserts.0), Total::new(deletes.0));
    let net = |at_s: f64| gained.at(at_s) - lost.at(at_s);
    let (first_s, last_s) = (deletes.0[0].from_s, deletes.0[deletes.0.len() - 1].to_s);
    let marks_s: Vec<_> = match purge(deletes.1) {
        Some(job) => job.runs.iter().map(|run| run.to_s).collect(),
        None => (0..=CYCLES).map(|cycle| first_s + (last_s - first_s) * cycle as f64 / CYCLES as f64).collect(),
    };
    let gains_s: Vec<_> = marks_s.windows(2).map(|ends| (net(ends[1]) - net(ends[0])) / (ends[1] - ends[0])).collect();
    // A reset may hide a purge, which moves the mean and not the median.
    let is_to_one_size = median(gains_s.iter().map(|gain_s| gain_s.abs())) <= NEGLIGIBLE * inserts_s;
    if !Estimate::mean(&gains_s).admits(0.0) && median(gains_s.into_iter()).abs() > NEGLIGIBLE * inserts_s {
        return Turnover::Drifting;
    }
    let nets = || deletes.0.iter().map(|span| net(span.to_s));
    let swing = nets().fold(0.0, f64::max) - nets().fold(0.0, f64::min);
    match purge(deletes.1) {
        Some(_) if inserts.1.clear_growth() != 0.0 && !is_to_one_size => Turnover::Expiring,
        Some(_) => Turnover::Purged,
        None if swing <= inserts_s * HOUR_S => Turnover::InStep,
        None => Turnover::Lagging,
    }
}
