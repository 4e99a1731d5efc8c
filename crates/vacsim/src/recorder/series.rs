//! The time series. A run of unknown length halves their resolution whenever they grow too long.

use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_pg::page::PAGE_BYTES;

use crate::report::{Series, TableSeries};

/// Samples of all tables together, and the fewest and most of each.
const SAMPLES_IN_ALL: usize = 100_000;
const MIN_SAMPLES: usize = 24;
const MAX_SAMPLES: usize = 240;
const FIRST_INTERVAL: SimTime = SimTime::from_millis(250);

/// The server at one instant.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ServerPoint {
    pub(crate) time: SimTime,
    /// Seconds that workers have run since the start.
    pub(crate) worker_s: f64,
    pub(crate) xid_age: u64,
    pub(crate) multixact_age: u64,
    pub(crate) horizon_age: u64,
    /// Seconds for which holders have held the horizon since the start.
    pub(crate) held_s: f64,
}

/// One relation at one instant.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RelationPoint {
    pub(crate) dead_tuples: u64,
    /// Since the point before.
    pub(crate) dead_tuples_peak: u64,
    /// The same, but not 0 if the relation has been dropped since.
    pub(crate) peak_before_drop: u64,
    pub(crate) dead_seconds: f64,
    pub(crate) vacuum_threshold: u64,
    pub(crate) live_tuples: u64,
    pub(crate) heap_pages: u64,
    pub(crate) index_pages: u64,
    pub(crate) xid_age: u64,
    pub(crate) all_visible_share: f32,
    pub(crate) queue_walk: Option<u64>,
}

impl RelationPoint {
    /// Appends it as sample number `at`. A partition has zeros from before it was created.
    pub(super) fn add_to(self, series: &mut TableSeries, at: usize) {
        fn put<T: Clone + Default>(values: &mut Vec<T>, at: usize, value: T) {
            values.resize(at, T::default());
            values.push(value);
        }
        put(&mut series.dead_tuples, at, self.dead_tuples);
        put(&mut series.dead_tuples_peak, at, self.dead_tuples_peak);
        put(&mut series.dead_seconds, at, self.dead_seconds);
        put(&mut series.vacuum_threshold, at, self.vacuum_threshold);
        put(&mut series.live_tuples, at, self.live_tuples);
        put(&mut series.heap_pages, at, self.heap_pages);
        put(&mut series.index_pages, at, self.index_pages);
        put(&mut series.xid_age, at, self.xid_age);
        put(&mut series.all_visible_share, at, self.all_visible_share);
        if let Some(walk) = self.queue_walk {
            put(&mut series.queue_walk, at, walk);
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Sample {
    server: ServerPoint,
    /// Since the start.
    vacuum_io: Meter,
}

#[derive(Clone, Debug)]
pub(super) struct ServerSeries {
    samples: Vec<Sample>,
    interval: SimTime,
    duration: Option<SimTime>,
    max_samples: usize,
}

impl ServerSeries {
    pub(super) fn new(duration: Option<SimTime>, tables: usize) -> Self {
        let max_samples = (SAMPLES_IN_ALL / tables.max(1)).clamp(MIN_SAMPLES, MAX_SAMPLES) / 2 * 2;
        let even = |duration: SimTime| SimTime::from_nanos(duration.as_nanos().div_ceil(max_samples as u64).max(1));
        Self { samples: Vec::new(), interval: duration.map_or(FIRST_INTERVAL, even), duration, max_samples }
    }

    pub(super) fn len(&self) -> usize {
        self.samples.len()
    }

    pub(super) fn push(&mut self, server: ServerPoint, vacuum_io: Meter) {
        self.samples.push(Sample { server, vacuum_io });
    }

    /// Halves the resolution if the series has grown too long; true if it did.
    pub(super) fn thin_out(&mut self) -> bool {
        let is_too_long = self.samples.len() > self.max_samples && self.duration.is_none();
        if is_too_long {
            halve(&mut self.samples);
            self.interval += self.interval;
        }
        is_too_long
    }

    /// When the sample after one at `now` is due. The report adds the last one itself.
    pub(super) fn next_time(&self, now: SimTime) -> Option<SimTime> {
        Some(now + self.interval).filter(|next| self.duration.is_none_or(|end| *next < end))
    }

    pub(super) fn report(&self) -> Series {
        let samples = &self.samples;
        let pairs = || samples.iter().enumerate().map(|(at, sample)| (&samples[at.saturating_sub(1)], sample));
        let rates = |total: fn(&Sample) -> f64| {
            pairs().map(move |(a, b)| (total(b) - total(a)) / (b.server.time - a.server.time).as_secs_f64().max(1e-9))
        };
        let whole = |total| rates(total).map(|rate| rate.round() as u64).collect();
        Series {
            time_s: samples.iter().map(|sample| sample.server.time.as_secs_f64()).collect(),
            busy_workers: rates(|sample| sample.server.worker_s).map(|workers| workers as f32).collect(),
            xid_age: samples.iter().map(|sample| sample.server.xid_age).collect(),
            multixact_age: samples.iter().map(|sample| sample.server.multixact_age).collect(),
            held_share: rates(|sample| sample.server.held_s).map(|share| share.min(1.0) as f32).collect(),
            horizon_age: samples.iter().map(|sample| sample.server.horizon_age).collect(),
            vacuum_read_bytes_s: whole(|sample| sample.vacuum_io.reads * f64::from(PAGE_BYTES)),
            vacuum_dirtied_bytes_s: whole(|sample| sample.vacuum_io.dirtied * f64::from(PAGE_BYTES)),
            vacuum_wal_bytes_s: whole(|sample| sample.vacuum_io.wal_bytes),
        }
    }
}

/// Halves the resolution of a table's series, and keeps its peaks.
pub(super) fn thin_out(series: &mut TableSeries) {
    series.dead_tuples_peak[1..].chunks_exact_mut(2).for_each(|pair| pair[1] = pair[0].max(pair[1]));
    halve(&mut series.dead_tuples);
    halve(&mut series.dead_tuples_peak);
    halve(&mut series.dead_seconds);
    halve(&mut series.vacuum_threshold);
    halve(&mut series.live_tuples);
    halve(&mut series.heap_pages);
    halve(&mut series.index_pages);
    halve(&mut series.xid_age);
    halve(&mut series.all_visible_share);
    halve(&mut series.queue_walk);
}

fn halve<T>(values: &mut Vec<T>) {
    let mut keeps = [true, false].into_iter().cycle();
    values.retain(|_| keeps.next() == Some(true));
}
