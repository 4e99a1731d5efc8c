//! The space that a run takes on the disk, and when the disk is full.

use serde::Serialize;
use vacsim::report::Rewrite;
use vacsim::scenario::Action;
use vacsim::{Report, Scenario};
use vacsim_pg::human::{bytes, duration, percent};
use vacsim_pg::{Setting, Settings};

use crate::run::{PAGE_BYTES, ratio};

const MIB: f64 = 1_048_576.0;
/// Growth that would take longer than this to fill the disk is no forecast.
const MAX_FORECAST_S: f64 = 10.0 * 365.0 * 86_400.0;

/// A run beside the capacity of its disk.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Disk {
    /// The scenario's `machine.disk_gb`.
    pub capacity_bytes: f64,
    /// The most that tables, indexes and WAL take together.
    pub peak_bytes: f64,
    /// The WAL that a replication slot keeps, at the most.
    pub slot_wal_bytes: f64,
    /// When it is full. Past the end of the run, that is at the growth of the run's second half.
    pub full_s: Option<f64>,
    /// That moment in Unix seconds, if the scenario says when it was captured.
    pub full_at_s: Option<f64>,
    /// How far the server's time zone is ahead of UTC.
    #[serde(skip)]
    pub utc_offset_s: i32,
    /// The figures in words.
    pub summary: String,
}

/// What is on the disk at one time.
struct Usage {
    time_s: f64,
    bytes: f64,
    slot_wal_bytes: f64,
}

impl Disk {
    /// `None` unless the scenario gives a capacity.
    pub(crate) fn of(scenario: &Scenario, report: &Report) -> Option<Self> {
        let (capacity_bytes, usages) = (scenario.machine.disk_gb? * 1024.0 * MIB, usages(scenario, report));
        let (middle, last) = (usages.get(usages.len() / 2)?, usages.last()?);
        let growth_bytes_s = ratio(last.bytes - middle.bytes, last.time_s - middle.time_s);
        let later_s = (growth_bytes_s > 0.0).then(|| last.time_s + (capacity_bytes - last.bytes) / growth_bytes_s);
        let within_s = usages.iter().position(|usage| usage.bytes >= capacity_bytes).map(|at| {
            let (from, to) = (&usages[at.saturating_sub(1)], &usages[at]);
            from.time_s + (to.time_s - from.time_s) * ratio(capacity_bytes - from.bytes, to.bytes - from.bytes)
        });
        let copies = with_copies(&usages, report);
        let by_copy_s = copies.iter().filter(|usage| usage.bytes >= capacity_bytes).map(|usage| usage.time_s);
        let within_s = by_copy_s.chain(within_s).reduce(f64::min);
        let later_s = later_s.filter(|time_s| *time_s < MAX_FORECAST_S);
        let peak_bytes = usages.iter().chain(&copies).map(|usage| usage.bytes).fold(0.0, f64::max);
        let slot_wal_bytes = usages.iter().map(|usage| usage.slot_wal_bytes).fold(0.0, f64::max);
        let (capacity, used) = (bytes(capacity_bytes), percent(peak_bytes / capacity_bytes));
        let mut summary = match (within_s, later_s) {
            (Some(time_s), _) => format!("The disk of {capacity} is full {}.", vacsim_findings::onset(time_s)),
            (None, Some(time_s)) => format!(
                "The disk of {capacity} gets {used} full in the run. At {} more a day, it is full after {}.",
                bytes(growth_bytes_s * 86_400.0),
                duration(time_s)
            ),
            (None, None) => format!("The disk of {capacity} gets {used} full, and does not fill at this growth."),
        };
        if slot_wal_bytes > 0.0 {
            summary += &format!(" A replication slot keeps up to {} of the run's WAL.", bytes(slot_wal_bytes));
        }
        let (full_s, calendar) = (within_s.or(later_s), scenario.calendar());
        let utc_offset_s = calendar.offset_s(full_s.unwrap_or(0.0));
        let full_at_s = full_s.zip(calendar.start_s()).map(|(full_s, start_s)| start_s as f64 + full_s);
        Some(Self { capacity_bytes, peak_bytes, slot_wal_bytes, full_s, full_at_s, utc_offset_s, summary })
    }
}

pub(crate) fn peak_bytes(scenario: &Scenario, report: &Report) -> f64 {
    let usages = usages(scenario, report);
    usages.iter().chain(&with_copies(&usages, report)).map(|usage| usage.bytes).fold(0.0, f64::max)
}

/// At the end of each rewrite, when the old and the new copy both exist. Samples would miss that.
fn with_copies(usages: &[Usage], report: &Report) -> Vec<Usage> {
    let at_end = |rewrite: &Rewrite| {
        let before = usages.get(usages.partition_point(|usage| usage.time_s < rewrite.start_s).saturating_sub(1))?;
        Some(Usage {
            time_s: rewrite.start_s + rewrite.elapsed_s,
            bytes: before.bytes + rewrite.extra_bytes as f64,
            ..*before
        })
    };
    report.rewrites.iter().filter_map(at_end).collect()
}

/// At each of the report's samples. WAL takes `max_wal_size`, or what a slot keeps if that is more.
fn usages(scenario: &Scenario, report: &Report) -> Vec<Usage> {
    let settings = scenario.resolved_settings().unwrap_or_else(|_| Settings::new(scenario.postgres));
    let wal_bytes_s = ratio((report.io.vacuum_wal_bytes + report.io.workload_wal_bytes) as f64, report.duration_s);
    let slots: Vec<_> = report.holds.iter().filter(|hold| hold.kind == Action::ReplicationSlot).collect();
    let usage = |(at, &time_s): (usize, &f64)| {
        let sizes = report.tables.iter().flat_map(|table| [&table.series.heap_pages, &table.series.index_pages]);
        let pages: u64 = sizes.filter_map(|sizes| sizes.get(at)).sum();
        let stalled = slots.iter().map(|slot| {
            let every_s = scenario.steps.get(slot.step).and_then(|step| step.every).map(|every| every.as_secs_f64());
            let since_s = (time_s - slot.first_s) % every_s.unwrap_or(f64::INFINITY);
            if since_s <= slot.longest_s * 1.000_001 { since_s } else { 0.0 }
        });
        let slot_wal_bytes = stalled.fold(0.0, f64::max) * wal_bytes_s;
        let wal_bytes = slot_wal_bytes.max(settings.get(Setting::MaxWalSize) * MIB);
        Usage { time_s, bytes: pages as f64 * PAGE_BYTES + wal_bytes, slot_wal_bytes }
    };
    report.series.time_s.iter().enumerate().map(usage).collect()
}
