//! Reading each metric off a report.

use std::collections::BTreeMap;

use vacsim::report::{SamplingError, TableReport};
use vacsim::{Report, Scenario};

use crate::maintenance::{last_batch_s, peak_bytes};
use crate::metric::{Metric, Spread};
use crate::run::{PAGE_BYTES, ratio};

/// Every metric of one run, in the order of [`Metric::ALL`].
#[derive(Clone, Debug)]
pub(crate) struct Figures {
    values: Vec<f64>,
    /// How far sampling may have moved each, either way.
    errors: Vec<f64>,
}

impl Figures {
    pub(crate) fn of_server(scenario: &Scenario, report: &Report) -> Self {
        let tables: Vec<_> = report.tables.iter().collect();
        let figure = |metric: &Metric| match metric {
            Metric::DiskPeak => peak_bytes(scenario, report),
            Metric::LastBatch => last_batch_s(scenario),
            _ => measure(*metric, report, &tables, true),
        };
        Self::with_errors(Metric::ALL.iter().map(figure).collect(), report, &tables)
    }

    /// The same for some of the run's tables together. Metrics that only a server has stay as they are.
    pub(crate) fn of_tables(&self, report: &Report, tables: &[&TableReport]) -> Self {
        let figure = |(metric, of_server): (&Metric, &f64)| {
            if metric.is_of_server() { *of_server } else { measure(*metric, report, tables, false) }
        };
        Self::with_errors(Metric::ALL.iter().zip(&self.values).map(figure).collect(), report, tables)
    }

    fn with_errors(values: Vec<f64>, report: &Report, tables: &[&TableReport]) -> Self {
        let errors =
            Metric::ALL.iter().zip(&values).map(|(metric, value)| value * error_share(*metric, report, tables));
        Self { errors: errors.collect(), values }
    }

    /// A metric over several runs, and its mean sampling error.
    pub(crate) fn over<'a>(runs: impl Iterator<Item = &'a Self> + Clone, metric: Metric) -> (Spread, f64) {
        let error = Spread::of(runs.clone().map(|figures| figures.errors[metric as usize])).mean;
        (Spread::of(runs.map(|figures| figures.values[metric as usize])), error)
    }

    /// Each metric over several runs.
    pub(crate) fn spreads<'a>(runs: impl Iterator<Item = &'a Self> + Clone) -> BTreeMap<Metric, Spread> {
        Metric::ALL.iter().map(|metric| (*metric, Self::over(runs.clone(), *metric).0)).collect()
    }
}

/// The part of a table's error that differs between two variants. The mean field has no noise, and mostly errs alike in
/// both. Findings allow for no more than this either, lest a wide error hide a trouble.
pub(crate) fn unshared_error(table: &TableReport) -> SamplingError {
    const UNSHARED: f64 = 0.4;
    let (mut error, share) = (table.sampling.error, if table.sampling.skipped_share > 0.0 { UNSHARED } else { 1.0 });
    let SamplingError { dead_tuples_mean, heap_pages, index_pages, vacuums, vacuum_seconds, all_visible_share, .. } =
        &mut error;
    [dead_tuples_mean, heap_pages, index_pages, vacuums, vacuum_seconds, all_visible_share]
        .into_iter()
        .for_each(|part| *part *= share);
    error
}

/// That error of a metric of some tables, as a share of it. Each table counts by its part in the figure.
pub(crate) fn error_share(metric: Metric, report: &Report, tables: &[&TableReport]) -> f64 {
    // The server's own figures of vacuum's work vary as the time in vacuum does.
    let of_table = if metric.is_of_server() { Metric::VacuumSeconds } else { metric };
    let parts = tables.iter().filter(|table| table.sampling.error != SamplingError::default()).map(|table| {
        let (error, part) = (unshared_error(table), measure(of_table, report, &[table], false));
        match metric {
            Metric::DeadTuplesMean | Metric::DeadTuplesPeak | Metric::QueueBuffers => part * error.dead_tuples_mean,
            Metric::HeapBytes => part * error.heap_pages,
            Metric::IndexBytes => part * error.index_pages,
            Metric::BloatBytes => {
                (table.heap_pages as f64 * error.heap_pages + table.index_pages as f64 * error.index_pages) * PAGE_BYTES
            }
            Metric::AllVisibleShare => error.all_visible_share,
            Metric::Autovacuums => part * error.vacuums,
            // The peak depends on what happens to coincide, which two variants do not share.
            Metric::VacuumIoPeak if error.vacuums < error.vacuum_seconds => part * table.sampling.error.vacuum_seconds,
            // Where vacuums are few, one more or less decides the error of their total time, but not that of each.
            Metric::LongestVacuum | Metric::VacuumIoPeak if error.vacuums >= error.vacuum_seconds => {
                part * error.vacuum_seconds.min(error.dead_tuples_mean + error.heap_pages.max(error.index_pages))
            }
            Metric::VacuumSeconds
            | Metric::LongestVacuum
            | Metric::LongestWait
            | Metric::VacuumIo
            | Metric::VacuumIoPeak
            | Metric::VacuumWal
            | Metric::BusyWorkers => part * error.vacuum_seconds,
            _ => 0.0,
        }
    });
    match parts.sum() {
        error @ 0.0 => error,
        error => ratio(error, tables.iter().map(|table| measure(of_table, report, &[table], false)).sum()),
    }
}

impl Metric {
    /// Whether only the whole server has it.
    pub const fn is_of_server(self) -> bool {
        matches!(
            self,
            Self::VacuumIoPeak | Self::Wal | Self::BusyWorkers | Self::Stopped | Self::DiskPeak | Self::LastBatch
        )
    }
}

/// The most bytes a second that vacuum read and dirtied over ten seconds.
pub(crate) fn io_peak(report: &Report) -> f64 {
    report.io.vacuum_peak_bytes_s as f64
}

fn measure(metric: Metric, report: &Report, tables: &[&TableReport], is_server: bool) -> f64 {
    let sum = |figure: fn(&TableReport) -> f64| tables.iter().map(|table| figure(table)).fold(0.0, |a, b| a + b);
    let most = |figure: fn(&TableReport) -> f64| tables.iter().map(|table| figure(table)).fold(0.0, f64::max);
    let io = &report.io;
    match metric {
        Metric::DeadTuplesMean => sum(|table| table.dead_tuples_mean),
        Metric::DeadTuplesPeak => most(|table| table.dead_tuples_peak as f64),
        Metric::HeapBytes => sum(|table| table.heap_pages as f64) * PAGE_BYTES,
        Metric::IndexBytes => sum(|table| table.index_pages as f64) * PAGE_BYTES,
        Metric::BloatBytes => sum(|table| table.wasted_pages() as f64) * PAGE_BYTES,
        Metric::AllVisibleShare => {
            ratio(sum(|table| table.all_visible_share_mean * table.heap_pages as f64), sum(|t| t.heap_pages as f64))
        }
        Metric::XidAgePeak if is_server => report.wraparound.xid_age_peak as f64,
        Metric::XidAgePeak => most(|table| table.xid_age_peak as f64),
        Metric::Autovacuums => sum(|table| table.autovacuums as f64),
        Metric::VacuumSeconds => sum(|table| table.vacuum_seconds + table.vacuum_running_s.unwrap_or(0.0)),
        Metric::LongestVacuum => most(|table| table.totals.longest_s.max(table.vacuum_running_s.unwrap_or(0.0))),
        Metric::IndexPasses => most(|table| table.totals.index_scans_most as f64),
        Metric::LongestWait => most(|table| table.wait_longest_s),
        Metric::VacuumIo if is_server => (io.vacuum_read_bytes + io.vacuum_dirtied_bytes) as f64,
        Metric::VacuumIo => sum(|table| (table.totals.buffer_reads + table.totals.buffer_dirtied) as f64) * PAGE_BYTES,
        Metric::VacuumIoPeak => io_peak(report),
        Metric::VacuumWal if is_server => io.vacuum_wal_bytes as f64,
        Metric::VacuumWal => sum(|table| table.totals.wal_bytes as f64),
        Metric::Wal => (io.vacuum_wal_bytes + io.workload_wal_bytes) as f64,
        Metric::BusyWorkers => report.workers.busy_mean,
        Metric::Blocked => {
            let blocking = report.stalls.iter().filter(|stall| stall.blocks_queries);
            let ours = blocking.filter(|stall| {
                is_server || tables.iter().any(|table| table.table == stall.table && table.database == stall.database)
            });
            ours.fold(0.0, |total_s, stall| total_s + stall.duration_s)
        }
        Metric::HotShare => ratio(sum(|table| table.hot_updates as f64), sum(|table| table.updates as f64)),
        Metric::QueueBuffers => most(|table| {
            table.statements.iter().filter(|it| it.reads_queue).map(|it| it.buffers_peak).fold(0.0, f64::max)
        }),
        Metric::DiskPeak | Metric::LastBatch => unreachable!("they take the scenario too"),
        Metric::Stopped => report.wraparound.stopped_s,
    }
}
