//! The time series. A run of unknown length halves their resolution whenever they grow too long.

use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_pg::page::PAGE_BYTES;

use super::Engine;
use super::agenda::Happening;
use super::table::Target;
use crate::report::{Series, TableSeries};

/// Samples of all tables together, and the fewest and most of each.
const SAMPLES_IN_ALL: usize = 100_000;
const SAMPLES: (usize, usize) = (24, 240);
const FIRST_INTERVAL: SimTime = SimTime::from_millis(250);

/// The server at one instant. Its meters count from the start.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reading {
    time: SimTime,
    worker_s: f64,
    xid_age: u64,
    horizon_age: u64,
    vacuum_io: Meter,
    workload_device_s: f64,
}

#[derive(Default)]
pub(super) struct Sampler {
    pub(super) readings: Vec<Reading>,
    interval: SimTime,
    most: usize,
}

impl Sampler {
    pub(super) fn new(duration: Option<SimTime>, tables: usize) -> Self {
        let most = (SAMPLES_IN_ALL / tables.max(1)).clamp(SAMPLES.0, SAMPLES.1) / 2 * 2;
        let interval = duration
            .map_or(FIRST_INTERVAL, |duration| SimTime::from_nanos(duration.as_nanos().div_ceil(most as u64).max(1)));
        Self { readings: Vec::new(), interval, most }
    }
}

pub(super) fn series_of(readings: &[Reading]) -> Series {
    let pairs = || readings.iter().enumerate().map(|(at, reading)| (&readings[at.saturating_sub(1)], reading));
    let rates = |total: fn(&Reading) -> f64| {
        pairs().map(move |(a, b)| (total(b) - total(a)) / (b.time - a.time).as_secs_f64().max(1e-9))
    };
    let whole = |total| rates(total).map(|rate| rate.round() as u64).collect();
    Series {
        time_s: readings.iter().map(|reading| reading.time.as_secs_f64()).collect(),
        busy_workers: rates(|reading| reading.worker_s).map(|workers| workers as f32).collect(),
        xid_age: readings.iter().map(|reading| reading.xid_age).collect(),
        horizon_age: readings.iter().map(|reading| reading.horizon_age).collect(),
        vacuum_read_bytes_s: whole(|reading| reading.vacuum_io.reads * f64::from(PAGE_BYTES)),
        vacuum_dirtied_bytes_s: whole(|reading| reading.vacuum_io.dirtied * f64::from(PAGE_BYTES)),
        vacuum_wal_bytes_s: whole(|reading| reading.vacuum_io.wal_bytes),
    }
}

fn halve<T>(values: &mut Vec<T>) {
    let mut keeps = [true, false].into_iter().cycle();
    values.retain(|_| keeps.next() == Some(true));
}

/// One table at one instant.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Point {
    pub(super) counts: [u64; 7],
    pub(super) all_visible_share: f32,
    pub(super) queue_walk: Option<u64>,
}

fn columns(series: &mut TableSeries) -> [&mut Vec<u64>; 7] {
    let TableSeries {
        dead_tuples,
        dead_tuples_peak,
        vacuum_threshold,
        live_tuples,
        heap_pages,
        index_pages,
        xid_age,
        ..
    } = series;
    [dead_tuples, dead_tuples_peak, vacuum_threshold, live_tuples, heap_pages, index_pages, xid_age]
}

impl Point {
    /// Appends it as sample number `at`. A partition has zeros from before it was created.
    pub(super) fn add_to(self, series: &mut TableSeries, at: usize) {
        fn put<T: Clone + Default>(values: &mut Vec<T>, at: usize, value: T) {
            values.resize(at, T::default());
            values.push(value);
        }
        columns(series).into_iter().zip(self.counts).for_each(|(values, count)| put(values, at, count));
        put(&mut series.all_visible_share, at, self.all_visible_share);
        self.queue_walk.into_iter().for_each(|walk| put(&mut series.queue_walk, at, walk));
    }
}

impl Engine {
    pub(super) fn reading(&self) -> Reading {
        let transactions = &self.server.transactions;
        Reading {
            time: self.now,
            worker_s: self.workers.busy.at(self.now),
            xid_age: self.cluster.ages(transactions).0,
            horizon_age: transactions.cluster_horizon().age(transactions.next()),
            vacuum_io: self.vacuum_io,
            workload_device_s: self.server.storage.machine().device_s(&self.workload_io()),
        }
    }

    pub(super) fn workload_io(&self) -> Meter {
        let mut total = Meter::default();
        self.tables.iter().for_each(|table| total += table.process.meter);
        total
    }

    /// A table at present. This takes the peak of its dead tuples since the last call.
    pub(super) fn point(&mut self, target: Target) -> Point {
        let state = self.refresh(target).state;
        let has_queue = !target.toast && self.picks_oldest(target.table);
        let table = &mut self.tables[target.table];
        let (walk, dropped) = (table.walks.last as u64, table.is_dropped());
        let (relation, track) = table.part(target.toast);
        let peak = relation.statistics.take_dead_peak();
        track.report.dead_tuples_peak = track.report.dead_tuples_peak.max(peak.round() as u64);
        let sizes: Vec<f64> = track.probe.sizes(relation).collect();
        let live = relation.statistics.counts().live;
        let counts = [
            state.dead_tuples,
            peak,
            state.vacuum_threshold,
            live,
            sizes[0],
            sizes[1..].iter().sum(),
            state.xid_age as f64,
        ];
        Point {
            counts: counts.map(|count| if dropped { 0 } else { count.round() as u64 }),
            all_visible_share: track.visible.rate as f32,
            queue_walk: has_queue.then_some(walk),
        }
    }

    pub(super) fn sample(&mut self) {
        let at = self.sampler.readings.len();
        let halves = at >= self.sampler.most && self.scenario.duration.is_none();
        for table in 0..self.tables.len() {
            for target in self.targets_of(table) {
                let point = self.point(target);
                let series = &mut self.tables[table].part(target.toast).1.report.series;
                point.add_to(series, at);
                if halves {
                    series.dead_tuples_peak[1..].chunks_exact_mut(2).for_each(|pair| pair[1] = pair[0].max(pair[1]));
                    columns(series).into_iter().for_each(halve);
                    halve(&mut series.all_visible_share);
                    halve(&mut series.queue_walk);
                }
            }
        }
        let reading = self.reading();
        if let Some(last) = self.sampler.readings.last() {
            self.jobs.device_load =
                (reading.workload_device_s - last.workload_device_s) / (reading.time - last.time).as_secs_f64();
        }
        self.sampler.readings.push(reading);
        if halves {
            halve(&mut self.sampler.readings);
            self.sampler.interval += self.sampler.interval;
        }
        let next = self.now + self.sampler.interval;
        // The report adds the last sample itself.
        if self.scenario.duration.is_none_or(|end| next < end) {
            self.agenda.schedule(next, Happening::Sample);
        }
    }

    fn picks_oldest(&self, table: usize) -> bool {
        let mut statements = self.tables[table].feeds.iter().flat_map(|feed| &self.traffic.feeds[*feed].statements);
        statements.any(|statement| {
            statement.pick == crate::scenario::Pick::Oldest && statement.operation != crate::scenario::Operation::Insert
        })
    }
}
