//! When in a run a finding first holds.
//!
//! A finding is judged on the whole run. Its time is when the figure behind its symptom first passes the same limit.

use vacsim::Report;
use vacsim::report::{Span, TableReport, TableSeries};
use vacsim::scenario::limits::PAGES;
use vacsim_pg::Setting;

use crate::cause::{self, Cause};
use crate::facts::{Facts, Pile, Size, Table};
use crate::finding::{Finding, FindingKind, TimeRange};
use crate::kinds::{HEAP_FACTORS, INDEX_FACTORS, LONG_RUN_VACUUM_S};
use crate::limits::{self, FEW_DEAD, FEW_PAGES, LATE_DEAD, OVERDUE};

/// A figure is taken to move in a straight line between two samples, and is tried at so many places on it.
const PLACES: u32 = 16;

/// A time, between the samples or the errors that bound it. There is no `high_s` if it may not come in the run.
#[derive(Clone, Copy, Debug)]
struct Moment {
    low_s: f64,
    at_s: f64,
    high_s: Option<f64>,
}

impl Moment {
    fn exactly(at_s: f64) -> Self {
        Self { low_s: at_s, at_s, high_s: Some(at_s) }
    }

    fn earlier(self, other: Self) -> Self {
        let high_s = self.high_s.into_iter().chain(other.high_s).reduce(f64::min);
        Self { low_s: self.low_s.min(other.low_s), at_s: self.at_s.min(other.at_s), high_s }
    }
}

/// A place between a sample and the one before it, with a factor for the model's error.
#[derive(Clone, Copy)]
struct Place {
    sample: usize,
    share: f64,
    factor: f64,
}

impl Place {
    fn between(self, before: impl Fn(usize) -> f64, after: impl Fn(usize) -> f64) -> f64 {
        before(self.sample.saturating_sub(1)) * (1.0 - self.share) + after(self.sample) * self.share
    }

    fn of(self, series: &[u64]) -> f64 {
        self.between(|at| series[at] as f64, |at| series[at] as f64)
    }

    /// On the way to the peak since the sample before.
    fn pile(self, series: &TableSeries) -> Pile {
        let dead = self.between(|at| series.dead_tuples[at] as f64, |at| series.dead_tuples_peak[at] as f64);
        let (rows, threshold) = (Some(self.of(&series.live_tuples)), Some(self.of(&series.vacuum_threshold)));
        Pile { dead: dead * self.factor, rows, threshold, error: 0.0 }
    }

    fn visible_share(self, series: &TableSeries) -> f64 {
        self.between(|at| series.all_visible_share[at].into(), |at| series.all_visible_share[at].into())
    }
}

/// The first time from `from_s` on at which something holds of a figure that may be off by a share.
fn crossing(report: &Report, from_s: f64, error: f64, holds: impl Fn(Place) -> bool) -> Option<Moment> {
    let times = &report.series.time_s;
    let with = |factor: f64| {
        let samples = times.partition_point(|time_s| *time_s < from_s)..times.len();
        let sample = samples.into_iter().find(|sample| holds(Place { sample: *sample, share: 1.0, factor }))?;
        let mut places = (0..=PLACES).map(|part| Place { sample, share: f64::from(part) / f64::from(PLACES), factor });
        let at_s = places.find(|place| holds(*place))?.between(|at| times[at], |at| times[at]).max(from_s);
        Some(Moment { low_s: times[sample.saturating_sub(1)].max(from_s), at_s, high_s: Some(times[sample]) })
    };
    let moment = with(1.0)?;
    let low_s = with(1.0 + error).map_or(moment.low_s, |early| early.low_s);
    Some(Moment { low_s, high_s: with(1.0 / (1.0 + error)).and_then(|late| late.high_s), ..moment })
}

/// Gives a finding of a run its time.
pub(crate) fn date(facts: &Facts<'_>, finding: &mut Finding) {
    let Some(report) = facts.report else { return };
    let named: std::collections::HashSet<_> = finding.tables.iter().collect();
    let tables = facts.tables.iter().filter(|table| named.contains(&table.label));
    let courses =
        tables.filter_map(|table| Some(Course { facts, report, table, figures: &report.tables[table.position?] }));
    let of_tables = || courses.filter_map(|course| course.first(finding.kind)).reduce(Moment::earlier);
    let known = finding.first_s.map(Moment::exactly).or_else(|| of_server(facts, report, finding));
    // What no sample shows is only known to hold by the end.
    let moment = known.or_else(of_tables).unwrap_or(Moment { low_s: 0.0, ..Moment::exactly(report.duration_s) });
    finding.first_s = Some(moment.at_s);
    finding.first_range_s = Some(TimeRange { low: moment.low_s, high: moment.high_s });
    finding.calendar = facts.server.scenario.calendar();
}

fn of_server(facts: &Facts<'_>, report: &Report, finding: &Finding) -> Option<Moment> {
    let (series, ages) = (&report.series, &report.wraparound);
    let too_old = |series: &[u64], bar: f64, warning_s: Option<f64>| {
        // A peak between two samples lies beside the highest.
        let bar = bar.min(series.iter().copied().max().unwrap_or(0) as f64);
        let crossed = crossing(report, 0.0, 0.0, |place| place.of(series) >= bar);
        crossed.into_iter().chain(warning_s.map(Moment::exactly)).reduce(Moment::earlier)
    };
    let xids = || {
        too_old(&series.xid_age, limits::worrying_age(facts.setting(Setting::AutovacuumFreezeMaxAge)), ages.warning_s)
    };
    match finding.kind {
        FindingKind::Wraparound => xids(),
        FindingKind::HeldHorizon if finding.tables.is_empty() => xids(),
        FindingKind::MultixactWraparound => {
            let members_each = ages.multixact_members_peak as f64 / ages.multixact_age_peak.max(1) as f64;
            let by_members = facts.rules().multixact_member_thresholds.0 / members_each;
            let by_age = limits::worrying_age(facts.setting(Setting::AutovacuumMultixactFreezeMaxAge));
            too_old(&series.multixact_age, by_age.min(by_members), ages.multixact_warning_s)
        }
        FindingKind::RiskySetting
        | FindingKind::StaleStatistics
        | FindingKind::UnusedIndex
        | FindingKind::Unexplained => Some(Moment::exactly(0.0)),
        _ => None,
    }
}

/// One table through a run.
#[derive(Clone, Copy)]
struct Course<'a> {
    facts: &'a Facts<'a>,
    report: &'a Report,
    table: &'a Table,
    figures: &'a TableReport,
}

impl Course<'_> {
    fn first(self, kind: FindingKind) -> Option<Moment> {
        let (Self { facts, report, table, figures }, naptime_s) = (self, self.facts.server.naptime_s());
        let (firsts, cause) = (&figures.firsts, cause::of(facts, table));
        match kind {
            FindingKind::HeldHorizon => {
                let longest = report.holds.iter().max_by(|a, b| a.longest_s.total_cmp(&b.longest_s))?;
                let is_kept =
                    |place: Place| self.is_after_hold(place.sample) && is_overdue(place.pile(&figures.series), 1.0);
                let once = Some(longest).filter(|hold| hold.held_s <= hold.longest_s);
                let latest_s = once.map_or(report.duration_s, |hold| hold.first_s + hold.held_s);
                let kept = crossing(report, longest.first_s, 0.0, is_kept).unwrap_or(Moment::exactly(longest.first_s));
                Some(kept.earlier(Moment::exactly(latest_s)))
            }
            FindingKind::AutovacuumOff => self.pile_since(0.0, |pile| Some(pile.dead) > pile.threshold),
            FindingKind::LockStall => self.overdue_since(firsts.cancelled_s.unwrap_or(0.0)),
            FindingKind::Starved => {
                let wait = first_from(
                    &firsts.longer_waits,
                    self.outrun_s().max(3.0 * naptime_s).min(table.vacuums.wait_for_worker_s?),
                );
                self.overdue_since(wait.map_or(0.0, |wait| wait.start_s))
            }
            FindingKind::ThrottleBound | FindingKind::DiskBound if cause == Some(Cause::SlowVacuum) => {
                self.overdue_since(self.vacuum_from(self.outrun_s().max(naptime_s))?.start_s)
            }
            FindingKind::ThrottleBound | FindingKind::DiskBound => {
                let long = self.vacuum_from(LONG_RUN_VACUUM_S)?;
                Some(Moment::exactly(long.start_s + long.length_s.min(LONG_RUN_VACUUM_S)))
            }
            FindingKind::IndexPasses => firsts.multi_round_s.map(Moment::exactly),
            FindingKind::TooFrequent => figures.totals.first_start_s.map(Moment::exactly),
            FindingKind::LateTrigger => self.late(cause),
            FindingKind::Bloat => self.bloated().or_else(|| self.pile_since(0.0, limits::is_late)),
            FindingKind::SizeLimit => crossing(report, 0.0, 0.0, |place| {
                place.of(&figures.series.heap_pages).max(place.of(&figures.series.index_pages)) > PAGES as f64
            }),
            _ => None,
        }
    }

    /// The time in which so many rows die that a table which was just due is overdue.
    fn outrun_s(self) -> f64 {
        (OVERDUE - 1.0) * self.table.threshold.unwrap_or(0.0) / self.table.dying_in(1.0)
    }

    /// The first vacuum that takes so long, or else the longest.
    fn vacuum_from(self, length_s: f64) -> Option<Span> {
        let running =
            self.figures.vacuum_running_s.map(|length_s| Span { start_s: self.report.duration_s - length_s, length_s });
        let all: Vec<_> = self.figures.firsts.longer_vacuums.iter().copied().chain(running).collect();
        first_from(&all, length_s).or(all.into_iter().max_by(|a, b| a.length_s.total_cmp(&b.length_s)))
    }

    fn is_after_hold(self, sample: usize) -> bool {
        self.report.series.was_held_before(sample)
    }

    /// What a hold or one large change has piled up counts only if no other pile does.
    fn pile_since(self, from_s: f64, holds: impl Fn(Pile) -> bool) -> Option<Moment> {
        let (error, holds) = (self.table.peak?.error, |place: Place| holds(place.pile(&self.figures.series)));
        let is_bulk = |at: usize| self.table.bulk.as_ref().is_some_and(|bulk| bulk.made_peak(at));
        let is_usual = |at: usize| !self.is_after_hold(at) && !is_bulk(at);
        crossing(self.report, from_s, error, |place| is_usual(place.sample) && holds(place))
            .or_else(|| crossing(self.report, from_s, error, holds))
    }

    fn overdue_since(self, from_s: f64) -> Option<Moment> {
        self.pile_since(from_s, |pile| is_overdue(pile, OVERDUE)).or(Some(Moment::exactly(from_s)))
    }

    fn late(self, cause: Option<Cause>) -> Option<Moment> {
        let series = &self.figures.series;
        match cause {
            Some(Cause::Naptime) => {
                self.pile_since(0.0, |pile| is_overdue(pile, 2.0) && Some(2.0 * pile.dead) >= pile.rows)
            }
            Some(_) => self.pile_since(0.0, limits::is_late).or_else(|| {
                crossing(self.report, 0.0, 0.0, |place| {
                    place.visible_share(series) < 0.5 && place.pile(series).dead >= FEW_DEAD
                })
            }),
            None => {
                let unmarked = |place: Place| (1.0 - place.visible_share(series)) * place.of(&series.live_tuples);
                let all =
                    (0..series.live_tuples.len()).map(|sample| unmarked(Place { sample, share: 1.0, factor: 1.0 }));
                let bar = all.fold(0.0, f64::max).min(LATE_DEAD);
                crossing(self.report, 0.0, 0.0, |place| unmarked(place) >= bar)
            }
        }
    }

    /// The indexes have one series together, so they are held against how bloated they end together.
    fn bloated(self) -> Option<Moment> {
        let (figures, series) = (self.figures, &self.figures.series);
        let of = |pages: &[u64], packed: u64, (settled, growing): (f64, f64), error: f64| {
            let needed =
                |place: Place| packed as f64 * place.of(&series.live_tuples) / figures.true_live_tuples.max(1) as f64;
            let at_end = *pages.last()? as f64 / packed.max(1) as f64;
            let factor = if at_end >= settled { settled } else { growing.min(at_end) };
            let is_bloat = |place: Place| {
                place.of(pages) * place.factor >= (factor * needed(place)).max(needed(place) + FEW_PAGES)
            };
            crossing(self.report, 0.0, error, is_bloat)
        };
        let error = |size: Option<Size>| size.map_or(0.0, |size| size.error);
        match figures.heap_pages as f64 >= HEAP_FACTORS.1 * figures.heap_pages_packed as f64 {
            true => of(&series.heap_pages, figures.heap_pages_packed, HEAP_FACTORS, error(self.table.heap)),
            false => None,
        }
        .or_else(|| {
            of(&series.index_pages, figures.index_pages_packed, INDEX_FACTORS, error(self.table.indexes.first()?.size))
        })
    }
}

fn first_from(spans: &[Span], length_s: f64) -> Option<Span> {
    spans.iter().copied().find(|span| span.length_s >= length_s)
}

fn is_overdue(pile: Pile, times: f64) -> bool {
    Some(pile.dead / times) >= pile.threshold && limits::is_burden(pile.dead, pile.rows.unwrap_or(0.0))
}
