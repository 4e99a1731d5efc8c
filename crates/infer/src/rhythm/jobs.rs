//! The bursts that keep a period.
//!
//! A few bursts of each size are seeds. The distance to each neighbour of a seed is tried as a period, by walking from
//! the seed to both ends of the history. The walk that meets the most bursts and misses the fewest is a job, if chance
//! does not explain it. Its bursts are taken away, and the search starts again. So frequent jobs go first, and lend no
//! runs to the rare ones.

use std::collections::BTreeMap;

use super::bursts::Burst;
use super::{Calendar, DAY_S, Estimate, HOUR_S, Span, WEEK_S, median, trend};

/// The runs of one job have at least this share of the rows of its seed.
const SMALLEST_RUN: f64 = 0.1;
/// A run with so many times the usual rows may have another job in it.
const CROWDED_RUN: f64 = 2.5;
/// A run may be early or late by this share of the period, and up to a week by no more than summer time moves it.
/// A monthly job needs more, since months differ.
const LATENESS: f64 = 0.05;
const MAX_LATENESS_S: f64 = 1.2 * HOUR_S;
const USUAL_PERIODS_S: [f64; 3] = [HOUR_S, DAY_S, WEEK_S];
/// Neighbours to either side whose distance is tried.
const NEIGHBOURS: usize = 6;
/// Of the bursts whose sizes are within a factor of two, so many are seeds. They are spread over the history.
const SEEDS_PER_SIZE: usize = 5;
const MAX_JOBS: usize = 12;
/// One miss outweighs so many runs.
const MISS_WEIGHT: usize = 3;
/// A walk whose misses outweigh its runs by this much is given up.
const HOPELESS: usize = 10;
/// So many misses in a row end a walk. A job of `ESTABLISHED_RUNS` then began or ended there.
const MISSES_IN_A_ROW: usize = 4;
const ESTABLISHED_RUNS: usize = 5;
/// Among other bursts of its size, a job must be less likely than this to have come by chance.
const CHANCE: f64 = 1e-4;
/// The latest runs give the time of the next, since a schedule may have moved, as it does with summer time.
const LATEST_RUNS: usize = 5;

/// Writes that come at an interval.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Job {
    /// The interval.
    pub every_s: Estimate,
    /// The Unix time at which its last run started.
    pub last_at_s: Estimate,
    /// How long a run lasts. If the readings are too far apart to tell, a quarter of the time between them.
    pub length_s: f64,
    /// The rows of a run, at the end of the history.
    pub rows: Estimate,
    /// The share by which those grow in 30 days.
    pub growth: f64,
    /// For a daily job, the days on which it does not run, from 0 for Monday.
    pub rest_days: Vec<usize>,
    /// The runs that were seen, each from the reading before it to the one after.
    pub runs: Vec<Span>,
    /// It stopped before the history did.
    pub has_ended: bool,
}

impl Job {
    /// Rows a second, over a long time.
    pub fn mean_rate(&self) -> f64 {
        self.rows.value / self.every_s.value * (1.0 - self.rest_days.len() as f64 / 7.0)
    }

    /// Whether a span has its rows mixed in with the others, being too long to tell them apart.
    pub(super) fn is_blurred_in(&self, span: &Span) -> bool {
        let run = self.runs.get(self.runs.partition_point(|run| run.to_s <= span.from_s));
        2.0 * span.seconds() >= self.every_s.value && span.rows > 0.0 && run.is_none_or(|run| run.from_s >= span.to_s)
    }

    /// The start of its first run at or after a Unix time, which may be on a day of rest.
    pub fn next_at_s(&self, from_s: f64) -> f64 {
        from_s + (self.last_at_s.value - from_s).rem_euclid(self.every_s.value)
    }
}

pub(super) struct Found {
    pub(super) jobs: Vec<Job>,
    pub(super) explained: Vec<Burst>,
    pub(super) unexplained: Vec<Burst>,
}

/// A burst that no job has claimed yet.
struct Free {
    burst: Burst,
    /// It is what a run of this job had beyond the usual.
    left_by: Option<usize>,
}

struct Search<'a> {
    /// In the order of time, as are the next two.
    free: Vec<Free>,
    claimed: Vec<Burst>,
    spans: &'a [Span],
    calendar: Calendar,
}

/// What a walk at one period has met.
#[derive(Default)]
struct Walk {
    /// The number of each period from the seed, and the position of its burst among the free ones.
    runs: Vec<(i64, usize)>,
    missed_at_s: Vec<f64>,
    rest_days: Vec<usize>,
    has_ended: bool,
    tried_s: f64,
    tolerance_s: f64,
}

pub(super) fn find(bursts: Vec<Burst>, spans: &[Span], calendar: Calendar) -> Found {
    let free = bursts.into_iter().map(|burst| Free { burst, left_by: None }).collect();
    let mut search = Search { free, claimed: Vec::new(), spans, calendar };
    let mut jobs = Vec::<Job>::new();
    while let Some(walk) = search.best_walk().filter(|_| jobs.len() < MAX_JOBS) {
        jobs.push(search.claim(walk, jobs.len()));
    }
    let mut unexplained = Vec::new();
    for Free { burst, left_by } in search.free {
        match left_by.map(|job| &mut jobs[job]) {
            Some(job) => {
                let more = burst.rows / job.runs.len() as f64;
                job.rows = Estimate { value: job.rows.value + more, margin: job.rows.margin.hypot(2.0 * more) };
            }
            None => unexplained.push(burst),
        }
    }
    jobs.sort_by(|a, b| b.mean_rate().total_cmp(&a.mean_rate()));
    Found { jobs, explained: search.claimed, unexplained }
}

impl Search<'_> {
    fn burst(&self, at: usize) -> &Burst {
        &self.free[at].burst
    }

    fn best_walk(&self) -> Option<Walk> {
        let mut by_size = BTreeMap::<i32, Vec<usize>>::new();
        for (at, free) in self.free.iter().enumerate() {
            by_size.entry(free.burst.rows.log2() as i32).or_default().push(at);
        }
        let seeds = by_size.values().flat_map(|all| all.iter().rev().step_by(all.len().div_ceil(SEEDS_PER_SIZE)));
        seeds
            .flat_map(|seed| self.jobs_through(*seed))
            .max_by_key(|walk| walk.runs.len() - MISS_WEIGHT * walk.missed_at_s.len())
    }

    fn jobs_through(&self, seed: usize) -> Vec<Walk> {
        let own = self.burst(seed);
        let alike: Vec<_> = (0..self.free.len()).filter(|at| self.burst(*at).rows >= SMALLEST_RUN * own.rows).collect();
        let place = alike.partition_point(|at| *at < seed);
        let neighbours = &alike[place.saturating_sub(NEIGHBOURS)..alike.len().min(place + NEIGHBOURS + 1)];
        let distances = neighbours.iter().map(|at| (self.burst(*at).middle_s - own.middle_s).abs());
        let leaves_a_rest = |period_s: &f64| *period_s > own.to_s - own.from_s + own.step_s();
        let mut periods_s: Vec<_> = distances.filter(leaves_a_rest).collect();
        periods_s.sort_by(f64::total_cmp);
        periods_s.dedup();
        periods_s.extend(USUAL_PERIODS_S.into_iter().filter(leaves_a_rest));
        periods_s
            .into_iter()
            .map(|period_s| self.walk(seed, period_s, &alike))
            .filter(|walk| self.is_job(walk, &alike))
            .collect()
    }

    fn walk(&self, seed: usize, tried_s: f64, alike: &[usize]) -> Walk {
        let own = self.burst(seed);
        // Old readings may have been thinned beyond this period.
        let first_s = self.spans.iter().find(|span| span.seconds() < tried_s).map_or(own.from_s, |span| span.from_s);
        let last_s = self.spans[self.spans.len() - 1].to_s;
        let late_s = (LATENESS * tried_s).min(if tried_s > 2.0 * WEEK_S { f64::MAX } else { MAX_LATENESS_S });
        let tolerance_s = (late_s + own.step_s().max(own.length_s() / 2.0)).min(tried_s / 3.0);
        let mut walk = Walk { runs: vec![(0, seed)], tried_s, tolerance_s, ..Walk::default() };
        let rests = |walk: &Walk| if is_about_daily(tried_s) { walk.runs.len() } else { 0 };
        let (mut period_s, mut ends) = (tried_s, Vec::new());
        for direction in [1, -1] {
            // Each step is from the last run, since a job that sleeps between its runs drifts.
            let (mut number, mut at_s, mut missed_at_s) = (0, own.middle_s, Vec::new());
            while missed_at_s.len() < MISSES_IN_A_ROW
                && MISS_WEIGHT * walk.missed_at_s.len() < walk.runs.len() + HOPELESS + rests(&walk)
            {
                (number, at_s) = (number + direction, at_s + direction as f64 * period_s);
                if !(first_s - tolerance_s..last_s + tolerance_s).contains(&at_s) {
                    break;
                }
                match self.likest_near(own, at_s, tolerance_s, alike) {
                    Some(run) => {
                        at_s = self.burst(run).middle_s;
                        walk.runs.push((number, run));
                        walk.missed_at_s.append(&mut missed_at_s);
                        // The period that was tried counts as one more measure of it.
                        if direction > 0 || walk.runs.len() as i64 <= -2 * number {
                            period_s = ((at_s - own.middle_s).abs() + tried_s) / (number.abs() + 1) as f64;
                        }
                    }
                    None if self.would_show(at_s, tolerance_s) => missed_at_s.push(at_s),
                    None => {}
                }
            }
            ends.push(missed_at_s);
        }
        walk.runs.sort_unstable();
        walk.runs.dedup_by_key(|(_, run)| *run);
        let is_established = walk.runs.len() >= ESTABLISHED_RUNS;
        walk.has_ended = is_established && ends[0].len() == MISSES_IN_A_ROW;
        walk.missed_at_s
            .extend(ends.into_iter().filter(|end| !is_established || end.len() < MISSES_IN_A_ROW).flatten());
        if is_established && is_about_daily(period_s) {
            self.excuse_rest_days(&mut walk);
        }
        walk
    }

    fn likest_near(&self, seed: &Burst, at_s: f64, tolerance_s: f64, alike: &[usize]) -> Option<usize> {
        let from = alike.partition_point(|at| self.burst(*at).middle_s < at_s - tolerance_s);
        let near = alike[from..].iter().take_while(|at| self.burst(**at).middle_s <= at_s + tolerance_s);
        let distance = |at: usize| {
            (self.burst(at).middle_s - at_s).abs() / tolerance_s + (self.burst(at).rows / seed.rows).ln().abs()
        };
        near.min_by(|a, b| distance(**a).total_cmp(&distance(**b))).copied()
    }

    /// Whether a run at that time would have been seen: readings were taken then, and no larger job hid it.
    fn would_show(&self, at_s: f64, tolerance_s: f64) -> bool {
        let (from_s, to_s) = (at_s - tolerance_s, at_s + tolerance_s);
        let later = &self.spans[self.spans.partition_point(|span| span.to_s <= from_s)..];
        let near = &later[..later.partition_point(|span| span.from_s < to_s)];
        let is_sharp = |span: &&Span| span.rows == 0.0 || span.seconds() <= 2.0 * tolerance_s;
        let seen_s: f64 = near.iter().filter(is_sharp).map(|span| span.to_s.min(to_s) - span.from_s.max(from_s)).sum();
        let hiding = self.claimed.get(self.claimed.partition_point(|burst| burst.to_s < from_s));
        seen_s >= 1.99 * tolerance_s && hiding.is_none_or(|burst| burst.from_s > to_s)
    }

    /// A daily job may rest on one or two days of every week.
    fn excuse_rest_days(&self, walk: &mut Walk) {
        let weekday = |at_s| self.calendar.weekday(at_s);
        let rests = |day: &usize| {
            walk.runs.iter().all(|(_, run)| weekday(self.burst(*run).middle_s) != *day)
                && walk.missed_at_s.iter().any(|at_s| weekday(*at_s) == *day)
        };
        let days: Vec<_> = (0..7).filter(rests).collect();
        let excused = walk.missed_at_s.iter().filter(|at_s| days.contains(&weekday(**at_s))).count();
        if days.len() <= 2 && excused >= 2 {
            walk.missed_at_s.retain(|at_s| !days.contains(&weekday(*at_s)));
            walk.rest_days = days;
        }
    }

    fn is_job(&self, walk: &Walk, alike: &[usize]) -> bool {
        let (runs, misses) = (walk.runs.len(), walk.missed_at_s.len());
        let rows = |run: usize| self.burst(walk.runs[run].1).rows;
        if runs < 2 || runs <= MISS_WEIGHT * misses {
            return false;
        }
        if runs == 2 {
            return alike.len() == 2 && rows(0).max(rows(1)) < 2.0 * rows(0).min(rows(1));
        }
        // Bursts may crowd into a part of the history, as where its readings are closer.
        let (first, last) = (walk.runs[0].1, walk.runs[runs - 1].1);
        let others =
            (alike.partition_point(|at| *at <= last) - alike.partition_point(|at| *at < first)).saturating_sub(runs);
        let seconds = self.spans[self.spans.len() - 1].to_s - self.spans[0].from_s;
        let others_s = (others as f64 / (self.burst(last).to_s - self.burst(first).from_s))
            .max((alike.len() - runs) as f64 / seconds);
        let meeting = 1.0 - (-2.0 * walk.tolerance_s * others_s).exp();
        // One run sets the time. Another sets any period but a usual one, and any burst could have done that.
        let is_usual = USUAL_PERIODS_S.contains(&walk.tried_s);
        let (telling, choices) = if is_usual { (runs - 1, 1) } else { (runs - 2, alike.len() - runs + 1) };
        // Misses could have been anywhere among the tries.
        let orders: f64 = (1..=misses).map(|miss| ((runs + miss) as f64 / miss as f64).ln()).sum();
        runs == alike.len()
            || meeting < 0.5 && 2.0 * (choices as f64).ln() + orders + telling as f64 * meeting.ln() < CHANCE.ln()
    }

    /// Takes a walk's bursts from the free ones.
    fn claim(&mut self, walk: Walk, number: usize) -> Job {
        let usual = median(walk.runs.iter().map(|(_, run)| self.burst(*run).rows));
        let (mut runs, mut is_spent) = (Vec::new(), vec![false; self.free.len()]);
        for (period, at) in &walk.runs {
            let free = &mut self.free[*at];
            let mut burst = free.burst.clone();
            if burst.rows > CROWDED_RUN * usual {
                (free.burst.rows, free.left_by) = (burst.rows - usual, Some(number));
                burst.rows = usual;
            } else {
                is_spent[*at] = true;
            }
            runs.push((*period as f64, burst));
        }
        let mut is_spent = is_spent.into_iter();
        self.free.retain(|_| is_spent.next() == Some(false));
        self.claimed.extend(runs.iter().map(|(_, burst)| burst.clone()));
        self.claimed.sort_by(|a, b| a.to_s.total_cmp(&b.to_s));
        describe(&runs, walk)
    }
}

fn is_about_daily(period_s: f64) -> bool {
    (period_s / DAY_S - 1.0).abs() < LATENESS
}

/// Each run comes with the number of its period.
fn describe(runs: &[(f64, Burst)], walk: Walk) -> Job {
    let step_s = median(runs.iter().rev().take(LATEST_RUNS).map(|(_, burst)| burst.step_s()));
    // A time that is known to one step is off by this much.
    let deviation_s = step_s / 12f64.sqrt();
    let times: Vec<_> = runs.iter().map(|(period, burst)| (*period, burst.middle_s)).collect();
    let every_s = rounded_period(Estimate::slope(&times, deviation_s));
    let (last_period, last) = &runs[runs.len() - 1];
    let latest =
        times.iter().rev().take(LATEST_RUNS).map(|(period, at_s)| at_s + (last_period - period) * every_s.value);
    let middle_s = Estimate::mean(&latest.collect::<Vec<_>>());
    let lengths_s: Vec<_> = runs.iter().rev().take(2 * LATEST_RUNS).map(|(_, burst)| burst.length_s()).collect();
    let length_s = Estimate::mean(&lengths_s).value.max(step_s / 4.0);
    // A job may do most of its work early.
    let lead_s = median(runs.iter().map(|(_, burst)| burst.middle_s - burst.from_s - burst.step_s() / 2.0));
    let lead_s = lead_s.max(step_s / 8.0).min(length_s / 2.0);
    let (rows, growth) =
        trend::of_runs(&runs.iter().map(|(_, burst)| (burst.middle_s - last.middle_s, burst.rows)).collect::<Vec<_>>());
    Job {
        every_s,
        last_at_s: Estimate { value: middle_s.value - lead_s, margin: middle_s.margin.max(step_s / 2.0) },
        length_s,
        rows,
        growth,
        rest_days: walk.rest_days,
        runs: runs.iter().map(|(_, burst)| Span::new(burst.from_s, burst.to_s, burst.rows)).collect(),
        has_ended: walk.has_ended,
    }
}

/// People schedule in whole units, so the roundest period in the range is the likeliest. A day or a week is also taken
/// if it is a little outside, since an error there would move a job out of its hour within a month.
fn rounded_period(period_s: Estimate) -> Estimate {
    const CALENDAR_MONTH_S: f64 = 365.25 / 12.0 * DAY_S;
    if (period_s.value - CALENDAR_MONTH_S).abs() <= period_s.margin.min(DAY_S) {
        return Estimate { value: CALENDAR_MONTH_S, ..period_s };
    }
    let nearest = |unit_s: f64| (period_s.value / unit_s).round().max(1.0) * unit_s;
    let is_daily = (nearest(DAY_S) - period_s.value).abs() < LATENESS * DAY_S / 2.0;
    let round = [DAY_S, HOUR_S, 300.0, 60.0, 10.0, 1.0].map(nearest).into_iter().find(|round| {
        is_daily || (round - period_s.value).abs() <= (1.5 * period_s.margin).min(LATENESS * period_s.value)
    });
    Estimate { value: round.unwrap_or(period_s.value), ..period_s }
}
