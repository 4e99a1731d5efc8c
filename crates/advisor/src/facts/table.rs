//! One table of a run.

use vacsim::MachineProfile;
use vacsim::report::{Cause, Hold, TableSeries, VacuumReport};
use vacsim::scenario::Action;
use vacsim_findings::facts::{Bulk, Index, Kept, NewRows, Passes, Pile, Saturation, Size, SqlName, Table, Vacuums};
use vacsim_findings::limits;
use vacsim_pg::human::{bytes, count, counted, duration, number, pages, percent};
use vacsim_pg::{Setting, TableOption};

use super::stalls::without_locking_steps;
use crate::maintenance::done_s;
use crate::measure::unshared_error;
use crate::run::{PAGE_BYTES, Run, Subject, holds_are_passing, ratio, whole};

/// Queries feel a device that is at its limit for this long.
const MIN_SATURATED_S: f64 = 600.0;
/// The share of one of the device's limits at which it counts as saturated.
const SATURATED_SHARE: f64 = 0.7;

/// A step that deletes or updates many rows once, by the samples around it.
struct BulkChange {
    /// From 1.
    step: usize,
    is_delete: bool,
    start_s: f64,
    /// The first sample at or after its start.
    start: usize,
    /// The first at or after its end.
    done: usize,
}

impl BulkChange {
    fn spans(&self, sample: usize) -> bool {
        (self.start..=self.done).contains(&sample)
    }

    /// The rows that it changed, by the fall of the live tuples or the rise of the dead ones.
    fn rows(&self, series: &TableSeries) -> u64 {
        let before = self.start.saturating_sub(1);
        let during = |samples: &[u64]| samples.iter().take(self.done + 1).skip(before).copied().collect::<Vec<_>>();
        let (live, peaks) = (during(&series.live_tuples), during(&series.dead_tuples_peak));
        let fall = live.first().zip(live.iter().min()).map_or(0, |(first, least)| first - least);
        let rise = peaks.iter().skip(1).max().map_or(0, |peak| peak.saturating_sub(series.dead_tuples[before]));
        fall.max(rise)
    }
}

pub(super) fn of(run: &Run<'_>, subject: &Subject<'_>) -> Table {
    let (figures, series) = (subject.figures, &subject.figures.series);
    let given = &run.scenario.tables[figures.source];
    let (schema, name) = given.name_parts();
    let name = SqlName { database: Some(figures.database.clone()), schema, name, is_guessed: false };
    let (label, relation, position) = (subject.name.clone(), subject.as_ref().clone(), Some(subject.position));
    let mut table = Table { label, full_name: figures.into(), name, relation, position, ..Table::default() };
    let pile = |dead: f64, rows: f64, threshold: f64| Pile {
        dead,
        rows: Some(rows),
        threshold: Some(threshold),
        error: unshared_error(figures).dead_tuples_mean,
    };
    table.threshold = Some(subject.threshold);
    table.now = Some(pile(figures.dead_tuples as f64, figures.live_tuples as f64, figures.vacuum_threshold as f64));

    let changes = bulk_changes(run, figures.source);
    let steady = steady_dead_tuples(&series.dead_tuples, &changes);
    // A table that grows is judged by the rows that it has at the time.
    let not_due = (0..steady.len()).filter(|at| series.dead_tuples[*at] <= series.vacuum_threshold[*at]);
    let piles =
        not_due.map(|at| pile(steady[at] as f64, series.live_tuples[at] as f64, series.vacuum_threshold[at] as f64));
    table.gathered = piles.max_by_key(|pile| (limits::is_late(*pile), pile.dead as u64));
    table.bulk = changes.iter().max_by_key(|change| change.rows(series)).map(|change| Bulk {
        step: change.step,
        verb: if change.is_delete { "delete" } else { "update" },
        start_s: change.start_s,
        rows: change.rows(series) as f64,
        share: change.rows(series) as f64 / figures.true_live_tuples.max(1) as f64,
        is_uncleared: (0..steady.len())
            .map(|at| steady[at] < series.dead_tuples[at] / 2 || changes.iter().any(|change| change.spans(at)))
            .collect(),
    });
    let dead = usual_peak(run, subject, table.bulk.as_ref());
    let at_peak = series.dead_tuples_peak.iter().zip(&series.live_tuples).min_by_key(|(peak, _)| peak.abs_diff(dead));
    table.peak = Some(pile(dead as f64, at_peak.map_or(subject.rows, |(_, rows)| *rows as f64), subject.threshold));

    let least_visible =
        series.all_visible_share.iter().map(|share| f64::from(*share)).fold(figures.all_visible_share, f64::min);
    table.all_visible = Some((figures.all_visible_share_mean, least_visible));
    table.new_rows = new_rows(run, subject, least_visible);
    table.kept = kept(run, subject);
    let in_bulk: u64 = changes.iter().map(|change| change.rows(series)).sum();
    table.dead_rate = Some((subject.churn - ratio(in_bulk as f64, run.report.duration_s)).max(0.0));
    table.vacuums = vacuums(run, subject);
    (table.xid_age, table.multixact_age) =
        (Some(figures.xid_age_peak as f64), Some(run.report.wraparound.multixact_age_peak as f64));
    add_sizes(&mut table, subject, changes.iter().map(|change| change.done).max().unwrap_or(0));
    table.without_locks = without_locking_steps(run, figures.source);
    table
}

/// The peak of `n_dead_tup` that a cause must account for. That of a passing hold does not count. Nor does that of one
/// large change, if the table is overdue without it too.
fn usual_peak(run: &Run<'_>, subject: &Subject<'_>, bulk: Option<&Bulk>) -> u64 {
    let (report, figures) = (run.report, subject.figures);
    let is_passing = !report.holds.is_empty() && holds_are_passing(report);
    let peaks = figures.series.dead_tuples_peak.iter().copied().enumerate();
    let unheld = peaks.filter(|(at, _)| !(is_passing && report.series.was_held_before(*at)));
    let steady = bulk.and_then(|bulk| unheld.clone().filter(|(at, _)| !bulk.made_peak(*at)).map(|it| it.1).max());
    let overdue = steady.filter(|dead| limits::is_overdue(*dead as f64, subject.threshold, subject.rows));
    overdue.or(unheld.map(|it| it.1).max().filter(|_| is_passing)).unwrap_or(figures.dead_tuples_peak)
}

fn bulk_changes(run: &Run<'_>, source: usize) -> Vec<BulkChange> {
    let sample_at = |time_s: f64| run.report.series.time_s.partition_point(|sample_s| *sample_s < time_s);
    let once = run.steps_on(source).filter(|(_, step)| {
        matches!(step.action, Action::Delete | Action::Update) && (step.every.is_none() || step.batch.is_some())
    });
    let start_s = |position| run.scenario.earliest_start(position).unwrap_or_default().as_secs_f64();
    once.map(|(position, step)| BulkChange {
        step: position + 1,
        is_delete: step.action == Action::Delete,
        start_s: start_s(position),
        start: sample_at(start_s(position)),
        // A sample at the very time of the step may come before it.
        done: sample_at(done_s(run.scenario, position)) + 1,
    })
    .collect()
}

/// The dead tuples at each sample, without what a bulk change added and no vacuum has cleared yet.
fn steady_dead_tuples(dead: &[u64], changes: &[BulkChange]) -> Vec<u64> {
    let mut added: u64 = 0;
    (0..dead.len())
        .map(|at| {
            let before = at.checked_sub(1).map_or(0, |before| dead[before]);
            if dead[at] < before / 2 {
                added = 0;
            }
            if changes.iter().any(|change| change.spans(at)) {
                added += if dead[at] < before / 2 { dead[at] } else { dead[at].saturating_sub(before) };
            }
            dead[at].saturating_sub(added)
        })
        .collect()
}

fn new_rows(run: &Run<'_>, subject: &Subject<'_>, least_visible: f64) -> Option<NewRows> {
    let figures = subject.figures;
    if figures.inserts <= 2 * (figures.updates + figures.deletes) {
        return None;
    }
    let base =
        run.parameter(subject, TableOption::AutovacuumVacuumInsertThreshold, Setting::AutovacuumVacuumInsertThreshold);
    let factor = run.parameter(
        subject,
        TableOption::AutovacuumVacuumInsertScaleFactor,
        Setting::AutovacuumVacuumInsertScaleFactor,
    );
    let threshold = (base >= 0.0).then_some(base + factor * subject.rows);
    let at_start = run.scenario.tables[figures.source].start.as_ref().map_or(0, |start| start.inserts_since_vacuum);
    // A table that starts empty has no page in the visibility map, and no row that waits for that.
    let unmarked = if figures.heap_pages_start > 0 { (1.0 - least_visible) * subject.rows } else { 0.0 };
    let rows = unmarked.min((at_start + figures.inserts) as f64);
    let after_end_s = figures
        .next_vacuum_s
        .filter(|_| figures.totals.count == 0)
        .map_or(0.0, |at_s| (at_s - run.report.duration_s).max(0.0));
    let wait_s = run.report.duration_s * rows / figures.inserts as f64 + after_end_s;
    Some(NewRows { rows, threshold, wait_s: Some(wait_s) })
}

fn kept(run: &Run<'_>, subject: &Subject<'_>) -> Option<Kept> {
    let (figures, totals) = (subject.figures, &subject.figures.totals);
    // A slow vacuum cannot remove what died while it ran either, so a holder must outlast it.
    let outlasts = |hold: &Hold| hold.open || hold.longest_s >= totals.longest_s / 2.0;
    run.holds_on(subject).any(outlasts).then_some(())?;
    let evidence = [
        Some(format!(
            "{} of {} on {} were futile; one left {} tuples dead but not yet removable.",
            count(totals.futile),
            counted(totals.count, "vacuum"),
            subject.name,
            number(totals.not_removable_peak as f64)
        )),
        (subject.pages() > subject.pages_start() * 6 / 5 && 2 * totals.not_removable_peak > figures.dead_tuples_peak)
            .then(|| {
                format!("With its indexes it grew from {} to {}.", pages(subject.pages_start()), pages(subject.pages()))
            }),
        (figures.queue_walk_peak >= 1000).then(|| {
            format!("A reader of its head walks past up to {} dead entries.", number(figures.queue_walk_peak as f64))
        }),
    ];
    Some(Kept {
        tuples: totals.not_removable_peak as f64,
        is_reported: true,
        is_futile: totals.futile > 0,
        is_passing: holds_are_passing(run.report),
        evidence: evidence.into_iter().flatten().collect(),
        ..Kept::default()
    })
}

fn vacuums(run: &Run<'_>, subject: &Subject<'_>) -> Vacuums {
    let (figures, totals) = (subject.figures, &subject.figures.totals);
    let own = || subject.vacuums.iter().copied();
    let passes = (totals.index_scans_most > 1).then(|| {
        let index_share = ratio(totals.phases.vacuum_indexes_s, whole(&totals.time));
        Passes {
            count: totals.index_scans_most,
            is_manual: own()
                .max_by_key(|vacuum| vacuum.index_scans)
                .is_some_and(|vacuum| vacuum.cause == Cause::Manual),
            least_memory_bytes: 0.0,
            wasted_share: Some(index_share * (1.0 - ratio(totals.count as f64, totals.index_scans as f64)).max(0.0)),
            evidence: vec![format!(
                "{} of {} needed several passes; the indexes took {} of their time.",
                count(totals.multi_round),
                counted(totals.count, "vacuum"),
                percent(index_share)
            )],
        }
    });
    let saturation =
        run.scenario.machine.profile().filter(|_| totals.time.io_s >= MIN_SATURATED_S).and_then(|machine| {
            own().filter_map(|vacuum| saturation(vacuum, &machine)).max_by(|a, b| a.elapsed_s.total_cmp(&b.elapsed_s))
        });
    Vacuums {
        count: totals.count,
        forced: totals.forced,
        are_for_inserts: 2 * own().filter(|vacuum| vacuum.cause == Cause::Inserts).count() > own().count(),
        cancelled: totals.cancelled,
        are_manual: figures.autovacuums < totals.count / 2,
        busy_s: subject.busy_s,
        busy_share: Some(run.share_of_run(subject.busy_s)),
        longest_s: subject.longest_s,
        sleep_share: Some(run.sleep_share(subject)),
        time: (totals.count > 0).then_some(totals.time),
        wait_s: Some(figures.wait_longest_s),
        wait_for_worker_s: Some(figures.wait_longest_s.min(figures.wait_for_worker_s)),
        cleared: ratio(totals.lp_dead_items as f64, totals.count as f64),
        wal_bytes: Some(totals.wal_bytes as f64),
        passes,
        saturation,
        ..Vacuums::default()
    }
}

/// `None` unless it moves nearly as many bytes as the device can, or as many pages as that serves requests.
fn saturation(vacuum: &VacuumReport, machine: &MachineProfile) -> Option<Saturation> {
    let moved_pages = vacuum.buffer_reads as f64 * (1.0 - machine.os_cache_share) + vacuum.buffer_dirtied as f64;
    let moved_bytes = moved_pages * PAGE_BYTES + vacuum.wal_bytes as f64;
    let loads = [(moved_bytes, machine.throughput_mb_s * 1e6), (moved_pages, machine.iops)];
    let nears_a_limit =
        loads.into_iter().any(|(moved, limit)| ratio(moved, limit * vacuum.elapsed_s) >= SATURATED_SHARE);
    (nears_a_limit && vacuum.time.io_s >= MIN_SATURATED_S.max(vacuum.elapsed_s / 2.0)).then(|| Saturation {
        start_s: Some(vacuum.start_s),
        elapsed_s: vacuum.elapsed_s,
        sleep_s: vacuum.time.sleep_s,
        is_forced: matches!(vacuum.cause, Cause::XidAge | Cause::MultixactAge),
        is_manual: vacuum.cause == Cause::Manual,
        is_failsafe: vacuum.failsafe,
        evidence: format!(
            "It starts {} into the run, moves {} with its WAL, and waits for I/O for {} of its time.",
            duration(vacuum.start_s),
            bytes(moved_bytes),
            percent(vacuum.time.io_s / vacuum.elapsed_s)
        ),
    })
}

/// `settled` is the first sample after the last bulk change.
fn add_sizes(table: &mut Table, subject: &Subject<'_>, settled: usize) {
    let (figures, series) = (subject.figures, &subject.figures.series);
    let (rows, error) = (&series.live_tuples, unshared_error(figures));
    let share = |rows: Option<&u64>, of: u64| rows.map_or(1.0, |rows| (*rows).max(1) as f64 / of.max(1) as f64);
    // The packed size is that of the true rows, and a vacuum can leave n_live_tup far from those.
    let at_start = share(rows.first(), figures.true_live_tuples);
    // Rows that come and go in a cycle need the room of their peak.
    let at_peak = share(rows.iter().skip(settled.max(rows.len() / 2)).max(), figures.live_tuples);
    let size = |[start, end, packed]: [u64; 3], all: &[u64], error: f64| Size {
        pages: end as f64,
        needed: Some(packed.max(1) as f64 * at_peak),
        start: Some((start as f64, packed as f64 * at_start)),
        growth: growth(all, rows),
        error,
    };
    table.heap = Some(size(
        [figures.heap_pages_start, figures.heap_pages, figures.heap_pages_packed],
        &series.heap_pages,
        error.heap_pages,
    ));
    let indexes = figures.indexes.iter().map(|index| Index {
        name: index.name.clone(),
        size: Some(size([index.pages_start, index.pages, index.pages_packed], &series.index_pages, error.index_pages)),
        ..Index::default()
    });
    table.indexes = indexes.collect();
}

/// The growth for each live row over the last third of the run, if that is not levelling off.
fn growth(sizes: &[u64], rows: &[u64]) -> Option<f64> {
    let last = sizes.len().checked_sub(1)?;
    let per_row = |at: usize| Some(sizes[at] as f64 / (*rows.get(at)?).max(1) as f64);
    let (early, middle, end) = (per_row(last / 3)?, per_row(last * 2 / 3)?, per_row(last)?);
    // A purge leaves more pages for each row too, without any growth.
    let has_more_pages = sizes[last] as f64 > 1.05 * sizes[last * 2 / 3] as f64;
    (has_more_pages && end > 1.05 * middle && end - middle > (middle - early) / 2.0).then(|| ratio(end, middle) - 1.0)
}
