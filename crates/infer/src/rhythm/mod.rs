//! The rhythm of a long history: its recurring jobs, its daily and weekly curves, and its trend.
//!
//! A counter's rate is taken to be `level × growth × daily × weekly`, plus jobs. The parts are found in turn, each from
//! what the one before has left:
//!
//! 1. `bursts`: the samples that stand far above those around them.
//! 2. `jobs`: the bursts that keep a period.
//! 3. `trend`: how whole days differ, by a steady growth or by one change of level.
//! 4. `curves`: how the hours of a day and of a week differ.
//!
//! All of that is a function of one series. `history` makes the series, `scenario` writes the result into a scenario,
//! and `words` says it.
//!
//! ```
//! use vacsim_infer::rhythm::{Calendar, Rhythm, Span};
//!
//! // Ten rows a second, and 5,000 more in every seventh minute.
//! let minute = |n: u32| Span::new(60.0 * n as f64, 60.0 * (n + 1) as f64, if n % 7 == 3 { 5600.0 } else { 600.0 });
//! let rhythm = Rhythm::of(&(0..30).map(minute).collect::<Vec<_>>(), Calendar::default());
//! assert_eq!((rhythm.rate.value, rhythm.jobs[0].every_s.value, rhythm.jobs[0].rows.value), (10.0, 420.0, 5000.0));
//! ```

mod bursts;
mod curves;
mod history;
mod jobs;
mod scenario;
mod trend;
mod turnover;
mod words;

pub use curves::Curves;
pub use history::History;
pub use jobs::Job;
pub(crate) use scenario::{Start, impose};
pub use trend::Shift;

use bursts::Burst;

const HOUR_S: f64 = 3600.0;
const DAY_S: f64 = 24.0 * HOUR_S;
const WEEK_S: f64 = 7.0 * DAY_S;
/// Growth is stated for this time.
const MONTH_S: f64 = 30.0 * DAY_S;
/// 1970-01-05 was a Monday.
const FIRST_MONDAY_S: f64 = 4.0 * DAY_S;
/// Large bursts without a period are left out if there are at most so many. More are a part of the traffic.
const MAX_ONE_OFFS: usize = 2;

/// The rows that a counter gained between two readings, with no reset between them. Times are Unix seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// The first reading.
    pub from_s: f64,
    /// The second.
    pub to_s: f64,
    /// The rows.
    pub rows: f64,
}

/// A figure, and how far the truth may be to either side: two standard errors.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The likeliest value.
    pub value: f64,
    /// Half the width of its range.
    pub margin: f64,
}

/// The server's days and weeks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Calendar {
    /// How far its time zone is ahead of UTC.
    pub utc_offset_s: i32,
}

/// What one counter of one table does.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Rhythm {
    /// Rows a second without the jobs: the mean of a week, at the level that the history ends with.
    pub rate: Estimate,
    /// The share by which that grows in 30 days, if the history is long enough to tell. See [`Self::clear_growth`].
    pub growth: Option<Estimate>,
    /// The factors on it.
    pub curves: Curves,
    /// A lasting change of it.
    pub shift: Option<Shift>,
    /// The jobs, the largest first.
    pub jobs: Vec<Job>,
    /// Bursts and whole days that stand out and do not recur. No figure includes them.
    pub one_offs: Vec<Span>,
}

impl Span {
    /// From its parts.
    pub fn new(from_s: f64, to_s: f64, rows: f64) -> Self {
        Self { from_s, to_s, rows }
    }

    fn seconds(&self) -> f64 {
        self.to_s - self.from_s
    }

    fn middle_s(&self) -> f64 {
        self.from_s.midpoint(self.to_s)
    }
}

impl Estimate {
    /// The mean of some values.
    fn mean(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let value = values.iter().sum::<f64>() / count.max(1.0);
        let squares: f64 = values.iter().map(|one| (one - value).powi(2)).sum();
        Self { value, margin: 2.0 * (squares / (count * (count - 1.0)).max(1.0)).sqrt() }
    }

    /// The slope of the straight line through some points, each of which is off by at least `least_deviation`.
    fn slope(points: &[(f64, f64)], least_deviation: f64) -> Self {
        let count = points.len() as f64;
        let (mean_x, mean_y) =
            points.iter().fold((0.0, 0.0), |(sum_x, sum_y), (x, y)| (sum_x + x / count, sum_y + y / count));
        let spread = points.iter().map(|(x, _)| (x - mean_x).powi(2)).sum::<f64>().max(f64::MIN_POSITIVE);
        let value = points.iter().map(|(x, y)| (x - mean_x) * (y - mean_y)).sum::<f64>() / spread;
        let squares: f64 = points.iter().map(|(x, y)| (y - mean_y - value * (x - mean_x)).powi(2)).sum();
        let deviation = (squares / (count - 2.0).max(1.0)).sqrt().max(least_deviation);
        Self { value, margin: 2.0 * deviation / spread.sqrt() }
    }

    /// Whether a value lies in its range.
    pub fn admits(&self, value: f64) -> bool {
        (value - self.value).abs() <= self.margin
    }
}

impl Calendar {
    /// The seconds from a Monday's midnight long ago to a Unix time.
    fn since_monday_s(self, at_s: f64) -> f64 {
        at_s + f64::from(self.utc_offset_s) - FIRST_MONDAY_S
    }

    /// From 0 for Monday.
    fn weekday(self, at_s: f64) -> usize {
        (self.since_monday_s(at_s) / DAY_S).floor().rem_euclid(7.0) as usize
    }
}

impl Rhythm {
    /// The spans are in the order of time. They may have any lengths, and gaps between them.
    pub fn of(spans: &[Span], calendar: Calendar) -> Self {
        let mut spans: Vec<_> = spans.iter().filter(|span| span.seconds() > 0.0).copied().collect();
        if spans.iter().all(|span| span.rows <= 0.0) {
            return Self::default();
        }
        let found = jobs::find(bursts::find(&spans), &spans, calendar);
        let level = |spans: &mut [Span], burst: &Burst| {
            for at in burst.spans.clone() {
                spans[at].rows = spans[at].rows.min(burst.ordinary_s * spans[at].seconds());
            }
        };
        let one_offs = one_offs(found.unexplained, &spans);
        found.explained.iter().chain(&one_offs).for_each(|burst| level(&mut spans, burst));
        for span in &mut spans {
            let blurred = found.jobs.iter().filter(|job| !job.has_ended && job.is_blurred_in(span));
            // This may leave less than nothing in one span, and as much more in the next.
            span.rows -= blurred.map(Job::mean_rate).sum::<f64>() * span.seconds();
        }

        let mut hours = curves::hours(&spans, calendar);
        let trend = trend::take_out(&mut hours, calendar);
        let (curves, rate) = curves::take_out(&mut hours).unwrap_or_else(|| (Curves::default(), plain_rate(&spans)));
        let bursts = one_offs.iter().map(|burst| Span::new(burst.from_s, burst.to_s, burst.rows));
        let one_offs = bursts.chain(trend.unusual_days).collect();
        Self { rate, growth: trend.growth, curves, shift: trend.shift, jobs: found.jobs, one_offs }
    }

    /// The growth that is taken to go on: none if its range holds none.
    pub fn clear_growth(&self) -> f64 {
        self.growth.map_or(0.0, trend::clear)
    }

    /// The jobs that still ran at the end.
    pub fn running_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| !job.has_ended)
    }

    /// Rows a second, with the jobs.
    pub fn mean_rate(&self) -> f64 {
        self.rate.value + self.running_jobs().map(Job::mean_rate).sum::<f64>()
    }
}

/// The bursts that each outweigh a day of the other traffic.
fn one_offs(mut bursts: Vec<Burst>, spans: &[Span]) -> Vec<Burst> {
    let seconds: f64 = spans.iter().map(Span::seconds).sum();
    let others = spans.iter().map(|span| span.rows).sum::<f64>() - bursts.iter().map(|burst| burst.rows).sum::<f64>();
    // In less than two days, what was seen once may well come every day.
    let is_long = seconds >= 2.0 * DAY_S;
    bursts.retain(|burst| is_long && burst.rows > others * DAY_S / seconds);
    if bursts.len() > MAX_ONE_OFFS { Vec::new() } else { bursts }
}

/// The mean rate. Its range comes from a few long parts, which also shows a rate that drifts.
fn plain_rate(spans: &[Span]) -> Estimate {
    const PARTS: usize = 6;
    let rate =
        |spans: &[Span]| spans.iter().map(|span| span.rows).sum::<f64>() / spans.iter().map(Span::seconds).sum::<f64>();
    let parts: Vec<_> = spans.chunks(spans.len().div_ceil(PARTS)).map(rate).collect();
    Estimate { value: rate(spans).max(0.0), ..Estimate::mean(&parts) }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}
