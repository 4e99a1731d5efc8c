//! The stretches in which a counter rises far faster than it does around them.

use std::collections::HashMap;
use std::ops::Range;

use vacsim_ingest::statistics::MIN_BATCH_ROWS;

use super::{Estimate, HOUR_S, Span, median};

/// The ordinary rate is the median of this long to either side. So a longer burst is the working day, and no job.
const REACH_S: f64 = 4.0 * HOUR_S;
/// The median is taken so many times within that reach.
const MEDIANS_PER_REACH: f64 = 8.0;
/// A burst exceeds the ordinary rows by as many again, and by so many deviations of a count.
const DEVIATIONS: f64 = 6.0;
/// Where spans differ much from one to the next, it also exceeds them by so many deviations of their logarithm.
const SCATTERS: f64 = 3.0;
/// It goes on to either side while the excess is this share of that.
const TAIL: f64 = 0.4;

#[derive(Clone, Debug)]
pub(super) struct Burst {
    /// The positions of its spans.
    pub(super) spans: Range<usize>,
    pub(super) from_s: f64,
    pub(super) to_s: f64,
    /// The mean time of its rows.
    pub(super) middle_s: f64,
    /// Those above the ordinary traffic.
    pub(super) rows: f64,
    /// The rows a second of that, as the spans beside it have them.
    pub(super) ordinary_s: f64,
}

impl Burst {
    /// The time between its readings, to which its times are known.
    pub(super) fn step_s(&self) -> f64 {
        (self.to_s - self.from_s) / self.spans.len() as f64
    }

    /// On average a job touches one span more than it fills.
    pub(super) fn length_s(&self) -> f64 {
        self.to_s - self.from_s - self.step_s()
    }
}

/// The ordinary rows a second during each span.
fn baselines(spans: &[Span]) -> Vec<f64> {
    let (first_s, last_s) = (spans[0].from_s, spans[spans.len() - 1].to_s);
    let reach_s = REACH_S.min((last_s - first_s) / 4.0);
    let grid_s = reach_s / MEDIANS_PER_REACH;
    let around = |at_s: f64, own: usize| {
        // Where readings are far apart, a few of them are needed all the same.
        let from = spans.partition_point(|span| span.to_s <= at_s - reach_s).min(own.saturating_sub(2));
        let to = spans.partition_point(|span| span.from_s < at_s + reach_s).max(own + 3).min(spans.len());
        median_rate(&spans[from..to], reach_s)
    };
    let mut known = (f64::NAN, 0.0);
    let baseline = |(at, span): (usize, &Span)| {
        let cell = ((span.middle_s() - first_s) / grid_s).floor();
        if cell != known.0 {
            // With the higher of two, the edge of a working day is no burst.
            known = (cell, around(first_s + cell * grid_s, at).max(around(first_s + (cell + 1.0) * grid_s, at)));
        }
        known.1
    };
    spans.iter().enumerate().map(baseline).collect()
}

/// By time, since of a stretch without writes only the ends may have been kept.
fn median_rate(spans: &[Span], most_s: f64) -> f64 {
    let mut rates: Vec<_> = spans.iter().map(|span| (span.rows / span.seconds(), span.seconds().min(most_s))).collect();
    rates.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut left_s = rates.iter().map(|(_, seconds)| seconds).sum::<f64>() / 2.0;
    let middle = rates.iter().find(|(_, seconds)| {
        left_s -= seconds;
        left_s < 0.0
    });
    middle.map_or(0.0, |(rate, _)| *rate)
}

/// Spans whose lengths are within a factor of two are alike in their noise.
fn length_class(span: &Span) -> i32 {
    span.seconds().log2() as i32
}

/// For each length of span, the share of the ordinary rows that noise may add.
fn noises(spans: &[Span]) -> HashMap<i32, f64> {
    /// The lower quartile of the difference of two normal values, in their deviation. Jobs may make most of the rest.
    const QUARTILE: f64 = 0.45;
    const MIN_PAIRS: usize = 20;
    let mut changes = HashMap::<i32, Vec<f64>>::new();
    for pair in spans.windows(2).filter(|pair| pair[0].rows.min(pair[1].rows) > 0.0) {
        let factor = pair[1].rows / pair[1].seconds() / (pair[0].rows / pair[0].seconds());
        changes.entry(length_class(&pair[1])).or_default().push(factor.ln().abs());
    }
    let noise = |mut changes: Vec<f64>| {
        let quarter = changes.len() / 4;
        (SCATTERS * *changes.select_nth_unstable_by(quarter, f64::total_cmp).1 / QUARTILE).exp_m1()
    };
    changes.into_iter().filter(|(_, all)| all.len() >= MIN_PAIRS).map(|(class, all)| (class, noise(all))).collect()
}

/// In the order of time.
pub(super) fn find(spans: &[Span]) -> Vec<Burst> {
    let (baselines, noises) = (baselines(spans), noises(spans));
    let excess = |at: usize| spans[at].rows - baselines[at] * spans[at].seconds();
    let strength = |at: usize| {
        let ordinary = baselines[at] * spans[at].seconds();
        let noise = noises.get(&length_class(&spans[at])).map_or(1.0, |noise| noise.max(1.0));
        excess(at) / (noise * ordinary).max(DEVIATIONS * ordinary.sqrt()).max(MIN_BATCH_ROWS)
    };
    // Across a gap in the readings, nothing is known of when the rows came.
    let longest_s = REACH_S.max(3.0 * median(spans.iter().map(Span::seconds)));
    let raised: Vec<_> =
        (0..spans.len()).filter(|at| strength(*at) > TAIL && spans[*at].seconds() <= longest_s).collect();
    let mut stretches = Vec::<Range<usize>>::new();
    for run in raised.chunk_by(|a, b| spans[*a].to_s == spans[*b].from_s) {
        let run = run[0]..run[run.len() - 1] + 1;
        let seconds = |range: &Range<usize>| spans[range.end - 1].to_s - spans[range.start].from_s;
        match stretches.last_mut() {
            _ if !run.clone().any(|at| strength(at) > 1.0) => {}
            // A long job may pause.
            Some(last)
                if 4.0 * (spans[run.start].from_s - spans[last.end - 1].to_s) < seconds(last).min(seconds(&run)) =>
            {
                last.end = run.end;
            }
            _ => stretches.push(run),
        }
    }
    let burst = |range: Range<usize>| {
        let beside = [range.start.wrapping_sub(1), range.end].into_iter().filter_map(|at| spans.get(at));
        let beside = Estimate::mean(&beside.map(|span| span.rows / span.seconds()).collect::<Vec<_>>());
        let ordinary_s = beside.value.min((1.0 + TAIL) * baselines[range.start]);
        let excess = |span: &Span| (span.rows - ordinary_s * span.seconds()).max(0.0);
        let own = &spans[range.clone()];
        let rows = own.iter().map(excess).sum::<f64>().max(1.0);
        let from_s = own[0].from_s;
        let middle_s = from_s + own.iter().map(|span| excess(span) / rows * (span.middle_s() - from_s)).sum::<f64>();
        Burst { from_s, to_s: own[own.len() - 1].to_s, middle_s, rows, ordinary_s, spans: range }
    };
    stretches.into_iter().map(burst).collect()
}
