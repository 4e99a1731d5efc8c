//! How each kind of goal is read off a run, and off the evidence.

use vacsim::scenario::Promise;
use vacsim_ingest::statistics::Statistics;
use vacsim_pg::page::PAGE_BYTES;

use super::{Judge, Precision, Unit};
use crate::check::{Check, Point, TableCheck};
use crate::server::course::{Course, Spread};
use crate::server::{Measured, Part};

/// One goal's figure: in a run, and on the server.
pub(super) struct Gauge<'a> {
    pub(super) unit: Unit,
    pub(super) predicted: Box<dyn Fn(&Course) -> Spread + 'a>,
    /// Or else the source that would show it.
    pub(super) observed: Result<(f64, Precision), &'static str>,
}

const SAMPLES: &str = "samples of the statistics that have the table";
const SERVER: &str = "a live look, an export or a store";
pub(super) const LOG: &str = "a log with these vacuums";

fn gauge<'a>(
    unit: Unit,
    predicted: impl Fn(&Course) -> f64 + 'a,
    observed: Result<(f64, Precision), &'static str>,
) -> Gauge<'a> {
    Gauge { unit, predicted: Box::new(move |course| Spread::exactly(predicted(course))), observed }
}

fn measured(value: Option<f64>, needs: &'static str) -> Result<(f64, Precision), &'static str> {
    value.map(|value| (value, Precision::Measured)).ok_or(needs)
}

fn highest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

impl<'a> Judge<'a> {
    fn server(&self) -> Option<&'a Statistics> {
        self.evidence.statistics.filter(|statistics| !statistics.is_history() && self.timeline.sampled.is_some())
    }

    /// `name` is in the words of `vacsim tune`.
    pub(super) fn of_table(&self, name: &str, part: Part, check: &Check) -> Option<Gauge<'a>> {
        let (window, real, logged) = (self.window(), self.measured.get(&part), self.logged(part, check));
        Some(match name {
            "dead tuples, mean" => self.dead_tuples(part, logged),
            "new bloat" => self.new_bloat(part),
            "XID age, peak" => gauge(
                Unit::Count,
                move |course| {
                    let ages = course
                        .tables(part, window.from_s)
                        .chain(course.tables(part, window.to_s))
                        .map(|it| it.xid_age as f64);
                    let times_s = &course.at(window.to_s).series.time_s;
                    let between =
                        course.tables(part, window.to_s).flat_map(|table| times_s.iter().zip(&table.series.xid_age));
                    highest(ages.chain(between.filter(|(at_s, _)| **at_s >= window.from_s).map(|(_, age)| *age as f64)))
                },
                measured(real.map(|real| real.xid_age_peak).filter(|age| *age > 0.0), "samples that have the XID age"),
            ),
            "longest vacuum" => self.longest_vacuum(part, logged),
            "not all-visible, mean" => gauge(
                Unit::Bytes,
                move |course| {
                    course.level(part, window.to_s, |it| ((1.0 - it.all_visible_share) * it.heap_pages as f64) as u64)
                        * f64::from(PAGE_BYTES)
                },
                // The catalog has the count of the last vacuum or analyze, and pages that came since are not all-visible.
                real.and_then(|it| {
                    Some(((it.heap_pages? - it.visible_pages?).max(0.0) * f64::from(PAGE_BYTES), Precision::Estimated))
                })
                .ok_or(SERVER),
            ),
            "queries blocked by vacuum" => {
                gauge(Unit::Seconds, |_| 0.0, Err("`vacsim diagnose` on a log with log_lock_waits"))
            }
            _ => return None,
        })
    }

    fn dead_tuples(&self, part: Part, logged: Option<&TableCheck>) -> Gauge<'a> {
        let (window, change_s) = (self.window(), self.timeline.change_s);
        let predicted = move |course: &Course| course.dead_mean(part, window, change_s);
        // A log has the dead tuples that each vacuum met, which rise and fall with their mean.
        let by_log = || {
            let mean =
                |points: &[Point]| points.iter().map(|point| point.dead_tuples).sum::<f64>() / points.len() as f64;
            let factor = Some(mean(&logged?.real) / mean(&logged?.predicted)).filter(|factor| factor.is_finite())?;
            Some((factor * predicted(&self.seeds[0]).value, Precision::Estimated))
        };
        let observed = self.measured.get(&part).map(|real| (real.dead_mean, Precision::Measured)).or_else(by_log);
        Gauge { unit: Unit::Count, predicted: Box::new(predicted), observed: observed.ok_or(SAMPLES) }
    }

    /// The space that was gained since the start and is not needed, as `vacsim tune` counts it.
    fn new_bloat(&self, part: Part) -> Gauge<'a> {
        let (end_s, real) = (self.window().to_s, self.measured.get(&part));
        let indexes = u64::from(real.is_none_or(|real| real.index_pages.is_some()));
        let bloat = move |course: &Course, pages: f64, rows: f64| {
            let start =
                course.tables(part, end_s).map(|it| it.heap_pages_start + indexes * it.index_pages_start).sum::<u64>()
                    as f64;
            let packed = course.level(part, end_s, |it| it.heap_pages_packed + indexes * it.index_pages_packed);
            let needed = packed * rows / course.level(part, end_s, |it| it.live_tuples).max(1.0);
            (pages - needed.max(start)).max(0.0) * f64::from(PAGE_BYTES)
        };
        let predicted = move |course: &Course| {
            let pages = course.level(part, end_s, |it| it.heap_pages + indexes * it.index_pages);
            bloat(course, pages, course.level(part, end_s, |it| it.live_tuples))
        };
        let observed = real.and_then(|real| {
            Some(bloat(&self.seeds[0], real.heap_pages? + real.index_pages.unwrap_or_default(), real.rows))
        });
        gauge(
            Unit::Bytes,
            predicted,
            observed.map(|bytes| (bytes, Precision::Estimated)).ok_or("samples that have the table's size"),
        )
    }

    fn longest_vacuum(&self, part: Part, logged: Option<&TableCheck>) -> Gauge<'a> {
        let window = self.window();
        let predicted = move |course: &Course| {
            let tables: Vec<_> = course.tables(part, window.to_s).collect();
            let own = course.at(window.to_s).vacuums.iter().filter(|it| {
                it.start_s + it.elapsed_s > window.from_s
                    && tables.iter().any(|table| (&table.database, &table.table) == (&it.database, &it.table))
            });
            highest(own.map(|vacuum| vacuum.elapsed_s).chain(tables.iter().filter_map(|table| table.vacuum_running_s)))
        };
        // A vacuum ends before the sample after the last that met it, and one that none met lies between two.
        let by_samples = || {
            let (real, from_s) = (self.measured.get(&part)?, self.timeline.real(window).from_s);
            let steps_s = self
                .server()?
                .pulses
                .windows(2)
                .filter(|pair| pair[1].at_s > from_s)
                .map(|pair| pair[1].at_s - pair[0].at_s);
            match (real.sightings, highest(steps_s)) {
                (0, _) if real.counts.autovacuums == 0.0 => None,
                (_, step_s) if step_s < real.longest_seen_s / 4.0 => {
                    Some((real.longest_seen_s + step_s / 2.0, Precision::Estimated))
                }
                (_, step_s) => Some((real.longest_seen_s + step_s, Precision::AtMost)),
            }
        };
        let by_log = logged.filter(|table| !table.real.is_empty()).map(|table| (table.longest_s, Precision::Measured));
        gauge(Unit::Seconds, predicted, by_log.or_else(by_samples).ok_or("a time in which the table is vacuumed"))
    }

    pub(super) fn of_server(&self, promise: &Promise, check: &Check) -> Option<Gauge<'a>> {
        let window = self.window();
        let databases = self.server().and_then(|statistics| statistics.server.as_ref()).map(|server| &server.databases);
        let oldest = |of_databases: Option<f64>, of_table: fn(&Measured) -> f64| {
            measured(of_databases.map(|age| highest(self.measured.values().map(of_table)).max(age)), SERVER)
        };
        // The limits on workers and memory hold as long as the server has the scenario's settings.
        let as_set = |unit, names: &[&str]| {
            let is_other =
                check.settings.iter().any(|it| names.contains(&it.name.as_str()) && it.in_force != Some(true));
            let promised = promise.promised;
            gauge(
                unit,
                move |_| promised,
                measured(
                    self.server().filter(|_| !is_other).map(|_| promised),
                    "a server with the scenario's settings",
                ),
            )
        };
        Some(match promise.name.as_str() {
            "XID age, peak" => gauge(
                Unit::Count,
                move |course| {
                    let series = &course.at(window.to_s).series;
                    highest(
                        series
                            .time_s
                            .iter()
                            .zip(&series.xid_age)
                            .filter(|(at_s, _)| **at_s >= window.from_s)
                            .map(|(_, age)| *age as f64),
                    )
                },
                oldest(databases.map(|all| highest(all.iter().filter_map(|it| it.xid_age).map(f64::from))), |it| {
                    it.xid_age_peak
                }),
            ),
            "multixact age, peak" => gauge(
                Unit::Count,
                move |course| course.at(window.to_s).wraparound.multixact_age_peak as f64,
                oldest(
                    databases.map(|all| highest(all.iter().filter_map(|it| it.multixact_age).map(f64::from))),
                    |it| it.multixact_age_peak,
                ),
            ),
            "vacuum I/O, peak rate" => gauge(
                Unit::BytesPerSecond,
                move |course| course.at(window.to_s).io.vacuum_peak_bytes_s as f64,
                self.timeline
                    .log
                    .as_ref()
                    .and_then(|log| log.trace.peak_bytes_s())
                    .map(|peak| (peak, Precision::Estimated))
                    .ok_or(LOG),
            ),
            "memory of all workers" => {
                as_set(Unit::Bytes, &["autovacuum_max_workers", "autovacuum_work_mem", "maintenance_work_mem"])
            }
            "workers" => as_set(Unit::Count, &["autovacuum_max_workers"]),
            _ => return None,
        })
    }
}
