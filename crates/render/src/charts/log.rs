//! The charts of a server's log.

use vacsim_advisor::{Spread, Unit};
use vacsim_ingest::log::{LoggedVacuum, Summary};

use super::bars::{self, Bar};
use super::chart::Chart;
use super::frame::{Frame, Mark};
use super::lines::{self, Series};
use super::palette::{BLUE, RED};

/// The log's span is cut into this many periods.
const PERIODS: usize = 120;
const MAX_BARS: usize = 12;
const TIME_ZONE: &str = "UTC, or the log's own clock if its zone is not known";

/// When a log's vacuums ran, for its charts.
#[derive(Clone, Debug, Default)]
pub struct LogActivity(Vec<Run>);

#[derive(Clone, Copy, Debug)]
struct Run {
    start_s: f64,
    end_s: f64,
    not_removable: f64,
}

impl LogActivity {
    /// Takes note of a vacuum, if its entry has a time.
    pub fn add(&mut self, vacuum: &LoggedVacuum) {
        let not_removable = vacuum.tuples_not_removable.unwrap_or(0) as f64;
        self.0.extend(vacuum.ended_at.map(|end_s| Run { start_s: end_s - vacuum.elapsed_s, end_s, not_removable }));
    }

    /// The load on the workers, and the dead tuples that vacuum had to keep, over the log's span.
    pub(crate) fn charts(&self) -> Vec<Chart> {
        let first_s = self.0.iter().map(|run| run.start_s).fold(f64::INFINITY, f64::min);
        let span_s = self.0.iter().map(|run| run.end_s - first_s).fold(0.0, f64::max);
        if self.0.len() < 2 || span_s == 0.0 {
            return Vec::new();
        }
        let period_s = span_s / PERIODS as f64;
        let (mut busy, mut kept) = ([0.0; PERIODS], [None::<f64>; PERIODS]);
        for run in &self.0 {
            let [from, to] = [run.start_s, run.end_s].map(|time_s| (time_s - first_s) / period_s);
            for (period, busy) in busy.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize) {
                *busy += to.min(period as f64 + 1.0) - from.max(period as f64);
            }
            let most = &mut kept[(to as usize).min(PERIODS - 1)];
            *most = Some(most.unwrap_or(0.0).max(run.not_removable));
        }
        let chart = |title: &str, series: &[Series]| {
            let frame = Frame { wide: true, x_title: TIME_ZONE.to_owned(), ..Frame::new(title) };
            lines::chart(frame, |frame| frame.date_axis(Some(first_s), span_s), Unit::Count, series)
        };
        let time_s = |period: usize| period as f64 * period_s;
        let steps = || busy.into_iter().enumerate().flat_map(|(at, busy)| [(time_s(at), busy), (time_s(at + 1), busy)]);
        let load = [Mark::Area, Mark::Line].map(|mark| Series::new("", BLUE, mark, steps()));
        let peaks = kept.into_iter().enumerate().filter_map(|(at, most)| Some((time_s(at + 1), most?)));
        let kept = Series::new("", RED, Mark::Joined, peaks);
        let mut charts = vec![chart("Vacuums at work, on average", &load)];
        charts.extend((kept.top() > 0.0).then(|| chart("Dead tuples that a vacuum could not remove", &[kept])));
        charts
    }
}

/// The tables that were vacuumed longest: their time in all, and their longest vacuum.
pub(crate) fn table_times(summary: &Summary) -> Vec<Chart> {
    let chart = |title, seconds: fn(&vacsim_ingest::log::TableSummary) -> f64| {
        let bars = summary.tables.iter().take(MAX_BARS).map(|table| {
            let mean = seconds(table);
            Bar {
                name: table.table.strip_prefix("public.").unwrap_or(&table.table).to_owned(),
                color: BLUE,
                value: Spread { mean, min: mean, max: mean },
            }
        });
        bars::chart(title, Unit::Seconds, &bars.collect::<Vec<_>>())
    };
    if summary.tables.len() < 2 {
        return Vec::new();
    }
    vec![chart("Time in vacuum", |table| table.elapsed_s), chart("Longest vacuum", |table| table.longest_s)]
}
