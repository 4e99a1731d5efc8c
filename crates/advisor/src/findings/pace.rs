//! Vacuum is due in time but gets there late, or takes too long: workers, the throttle, the device, memory.

use vacsim::Major;
use vacsim_change::{Change, Variant};
use vacsim_pg::human::{bytes, count, duration, number, percent};

use super::finding::{Finding, FindingKind, Severity};
use super::inquiry::{Inquiry, together, with};
use super::wording::{and_others, is_burden, pile, severity_of_pile};
use super::{memory, saturation};
use crate::run::{PAGE_BYTES, Run, Subject, ratio, whole};

/// A vacuum this long is worth a word even if the table keeps up.
const LONG_VACUUM_S: f64 = 4.0 * 3600.0;
const MAX_COST_LIMIT: f64 = 10_000.0;

pub(super) fn examine(inquiry: &mut Inquiry<'_>) {
    let run = inquiry.run;
    let starved =
        inquiry.suspects(|table| is_starved(run, table), |table| table.dead_peak() / table.threshold.max(1.0));
    let slow = inquiry.suspects(
        |table| is_behind(run, table) || table.longest_s >= LONG_VACUUM_S && !table.is_swollen_by_a_hold(),
        |table| if is_behind(run, table) { table.dead_peak() + 1e12 } else { table.longest_s },
    );
    let (throttled, bound): (Vec<_>, Vec<_>) = slow.into_iter().partition(|table| run.sleep_share(table) >= 0.5);
    report_starved(inquiry, &starved);
    report_throttled(inquiry, &throttled);
    report_device(inquiry, &bound);
    if bound.is_empty() {
        saturation::examine(inquiry);
    }
    memory::examine(inquiry);
    let all_s: f64 = run.tables.iter().map(|table| table.busy_s).sum();
    for (kind, tables) in [(FindingKind::ThrottleBound, throttled), (FindingKind::DiskBound, bound)] {
        let behind: Vec<_> = tables.into_iter().filter(|table| is_behind(run, table)).collect();
        if behind.iter().map(|table| table.busy_s).sum::<f64>() > all_s / 2.0 {
            inquiry.causes.insert(0, (kind, FindingKind::Starved));
        }
        inquiry.claim(&behind);
    }
    inquiry.claim(&starved);
}

fn is_overdue(table: &Subject<'_>) -> bool {
    let surely = table.dead_peak() / (1.0 + table.figures.sampling.error.dead_tuples_mean);
    !table.is_swollen_by_a_hold() && surely >= 1.5 * table.threshold && is_burden(table, surely)
}

fn is_starved(run: &Run<'_>, table: &Subject<'_>) -> bool {
    let figures = table.figures;
    let wait_s = figures.wait_longest_s.min(figures.wait_for_worker_s);
    is_overdue(table)
        && wait_s >= (3.0 * run.naptime_s()).max(table.longest_s / 2.0)
        && table.churn * wait_s >= table.dead_peak() / 4.0
}

/// Whether a vacuum takes so long that the table is due again at its end, and much of its pile is made meanwhile.
fn is_behind(run: &Run<'_>, table: &Subject<'_>) -> bool {
    is_overdue(table)
        && table.longest_s >= run.naptime_s()
        && table.churn * table.longest_s >= table.threshold.max(table.dead_peak() / 4.0)
}

fn report_starved(inquiry: &mut Inquiry<'_>, tables: &[&Subject<'_>]) {
    let run = inquiry.run;
    let Some(worst) = tables.first() else { return };
    let mut hogs = run.worst(|table| table.busy_s > 0.0, |table| table.busy_s);
    hogs.truncate(run.settings.autovacuum_workers());
    let asleep = hogs.first().map_or(0.0, |hog| run.sleep_share(hog));
    let workers = &run.report.workers;
    let mut evidence = vec![format!(
        "With autovacuum_max_workers = {}, none is free for {} of the run.",
        workers.max,
        percent(workers.all_busy_share)
    )];
    evidence.extend(hogs.first().map(|hog| {
        let longest = duration(hog.longest_s);
        format!("{} keeps a worker for up to {longest} at a time, asleep for {} of it.", hog.name, percent(asleep))
    }));
    let more = run.workers(run.doubled_workers());
    let (remedy, variants) = if asleep >= 0.5 {
        let faster = run.pace(&hogs, 5.0);
        (
            "Shorten the long vacuums with a looser throttle, and add workers. Workers share one cost limit, so more of \
             them let small tables in but slow each vacuum down.",
            vec![more.clone(), faster.clone(), together([more, faster])],
        )
    } else {
        ("Add workers. The long vacuums hardly sleep, so the throttle is not what holds them.", vec![more])
    };
    let wait = duration(worst.figures.wait_longest_s);
    let finding = Finding {
        kind: FindingKind::Starved,
        severity: severity_of_pile(tables),
        symptom: format!("{}, while it waits up to {wait} for a worker{}", pile(worst), and_others(tables)),
        cause: "Every autovacuum worker is busy with another table, and a vacuum is never interrupted for a more urgent one."
            .to_owned(),
        evidence,
        remedy: remedy.to_owned(),
        sql: variants.last().map(|edits| inquiry.mending(edits)).unwrap_or_default(),
        compare: inquiry.trying(variants),
        ..Finding::default()
    };
    inquiry.add(tables, finding);
}

/// What a slow vacuum looks like, whatever slows it.
fn slow_vacuum(run: &Run<'_>, kind: FindingKind, tables: &[&Subject<'_>]) -> Option<Finding> {
    let worst = tables.first()?;
    let longest = duration(worst.longest_s);
    let (severity, symptom) = if is_behind(run, worst) {
        (severity_of_pile(tables), format!("{}, because a vacuum takes up to {longest}", pile(worst)))
    } else {
        (Severity::Notice, format!("A vacuum of {} takes up to {longest}", worst.name))
    };
    let time = &worst.figures.totals.time;
    let of_all = |seconds| percent(ratio(seconds, whole(time)));
    let split = match worst.figures.totals.count {
        0 => "No vacuum of it has ended.".to_owned(),
        _ => format!(
            "Its vacuums sleep for {}, wait for I/O for {} and compute for {} of their time.",
            of_all(time.sleep_s),
            of_all(time.io_s),
            of_all(time.cpu_s)
        ),
    };
    let mut duty = format!("It is being vacuumed for {} of the run.", percent(run.share_of_run(worst.busy_s).min(1.0)));
    if worst.churn > 0.0 {
        let [died, due] = [worst.churn * worst.longest_s, worst.threshold].map(|tuples| number(tuples.round()));
        duty += &format!(" {died} tuples die during its longest vacuum, and it is due at {due}.");
    }
    Some(Finding {
        kind,
        severity,
        symptom: symptom + &and_others(tables),
        evidence: vec![split, duty],
        ..Finding::default()
    })
}

fn report_throttled(inquiry: &mut Inquiry<'_>, tables: &[&Subject<'_>]) {
    let run = inquiry.run;
    let Some(finding) = slow_vacuum(run, FindingKind::ThrottleBound, tables) else { return };
    let (limit, delay_ms) = run.throttle(tables[0]);
    if delay_ms == 0.0 {
        // Only a manual VACUUM can have slept.
        let cause = "A manual VACUUM sleeps in the cost delay, which vacuum_cost_delay switches on.".to_owned();
        let compare = with([Change::setting("vacuum_cost_delay", 0).into()]);
        return inquiry
            .add(tables, Finding { cause, remedy: "Lower vacuum_cost_delay.".to_owned(), compare, ..finding });
    }
    let (first, is_own) = (&tables[..tables.len().min(5)], run.has_slow_throttle(tables[0]));
    let advice = inquiry.advising(if is_own { run.reset_slow_throttles(first) } else { run.pace(first, 5.0) });
    let remedy = match () {
        _ if is_own => "Reset the table's own throttle, which is tighter than the server's",
        _ if limit >= MAX_COST_LIMIT => "Shorten the delay",
        _ => "Raise the cost limit or shorten the delay",
    };
    let dirty_cost = run.settings.get(vacsim_pg::Setting::VacuumCostPageDirty).max(1.0);
    let finding = Finding {
        cause: format!(
            "The cost delay. A limit of {} every {delay_ms} ms lets vacuum dirty at most {} a second.",
            count(limit as u64),
            bytes(limit / delay_ms * 1e3 / dirty_cost * PAGE_BYTES)
        ),
        remedy: format!("{remedy}. More workers would only share the same limit."),
        compare: advice.compare,
        sql: advice.sql,
        ..finding
    };
    inquiry.add(tables, finding);
}

fn report_device(inquiry: &mut Inquiry<'_>, tables: &[&Subject<'_>]) {
    let run = inquiry.run;
    let Some(finding) = slow_vacuum(run, FindingKind::DiskBound, tables) else { return };
    let time = &tables[0].figures.totals.time;
    let (cause, remedy, trial) = if time.io_s >= time.cpu_s {
        let machine = run.scenario.machine.profile();
        let faster = machine.map(|now| {
            let (iops, throughput, latency) = (now.iops * 4.0, now.throughput_mb_s * 4.0, now.read_latency_us / 2.0);
            Variant(vec![
                Change::machine("iops", iops),
                Change::machine("throughput_mb_s", throughput),
                Change::machine("read_latency_us", latency),
            ])
        });
        (
            "The storage device, which vacuum shares with the workload and the checkpointer.",
            "A looser throttle does not help. Use faster storage, or give vacuum less to read: fewer indexes, or partitions.",
            faster.unwrap_or_default(),
        )
    } else {
        (
            "One process does all of a table's work, and it is busy all the time.",
            "A looser throttle does not help. Partition the table or drop indexes; PostgreSQL 19 can vacuum them in parallel.",
            Variant(vec![Change::Postgres(Major::NEWEST), Change::setting("autovacuum_max_parallel_workers", 4)]),
        )
    };
    inquiry
        .add(tables, Finding { cause: cause.to_owned(), remedy: remedy.to_owned(), compare: with([trial]), ..finding });
}
