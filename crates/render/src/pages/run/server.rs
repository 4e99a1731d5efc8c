//! The server as a whole.

use vacsim::report::{Hold, Stall, StallKind, TableReport, WarningKind};
use vacsim::scenario::Action;
use vacsim::{MachineProfile, Report, Scenario, SimTime};
use vacsim_advisor::{FindingKind, Names};
use vacsim_findings::onset;
use vacsim_pg::human::{byte_rate, bytes, count, counted, date, duration, number, percent};

use super::{Forecast, others, tiles};
use crate::charts::Chart;
use crate::document::{Detail, Document};
use crate::terminal::Align::{Left, Right};
use crate::terminal::Table;
use crate::words::{Fact, amount, clauses, share, time_to_stop};

/// A shorter wait is the ordinary price of a lock.
const NOTABLE_STALL_S: f64 = 1.0;
/// A shorter hold is over before the launcher's next round, by default.
const NOTABLE_HOLD_S: f64 = 60.0;

/// Its figures and charts. A screen leaves out what is trivial, and what a finding has said.
pub(super) fn add(document: &mut Document, run: Forecast<'_>, shown: &[Chart]) {
    let (Forecast { scenario, report, .. }, all) = (run, !document.is_screen());
    document.section("The server", "").tiles(tiles::over_run(report)).charts(|| {
        let half = run.charts();
        let sums = (report.tables.len() > 1).then(|| [half.all_dead_tuples(), half.all_sizes()]);
        let charts = [half.xid_age(scenario), half.vacuum_io(), half.busy_workers("Load on the workers")];
        others(sums.into_iter().flatten().chain(charts).chain(half.wide().timeline("Workers by vacuum phase")), shown)
    });
    let headroom = run.headroom.filter(|it| all || it.first_warning_load != Some(1.0)).map(|it| it.summary.clone());
    let holds = report
        .holds
        .iter()
        .filter(|hold| all || hold.longest_s >= NOTABLE_HOLD_S && !run.has(FindingKind::HeldHorizon));
    let every_stall = document.detail == Detail::All;
    let facts = [
        ("Headroom", headroom.unwrap_or_default()),
        ("Workers", if all || !run.has(FindingKind::Starved) { workers(report) } else { String::new() }),
        ("Vacuum I/O", io(report, all)),
        ("Wraparound", if all || !run.has(FindingKind::Wraparound) { wraparound(report) } else { String::new() }),
        ("Horizon", horizon(&holds.collect::<Vec<_>>())),
        ("Stalls", if all || !run.has(FindingKind::LockStall) { stalls(report, every_stall) } else { String::new() }),
        ("Sampling", if all { sampling(&report.tables) } else { String::new() }),
    ];
    document.entries(dates(scenario, report).into_iter().chain(facts));
}

/// What was simulated, in one line.
pub(super) fn headline(scenario: &Scenario, report: &Report) -> String {
    format!(
        "{}PostgreSQL {}, {}, {} simulated{}, {}, seed {}",
        scenario.origin.server.as_ref().map(|name| format!("{name}, ")).unwrap_or_default(),
        report.postgres,
        counted(report.tables.iter().filter(|table| !table.dropped).count() as u64, "table"),
        duration(report.duration_s),
        if report.interrupted { " (interrupted)" } else { "" },
        match &scenario.machine.storage {
            Some(storage) => format!("{storage} storage"),
            None if scenario.machine.throughput_mb_s.is_some() => "its own storage".to_owned(),
            None => format!("storage taken as {}", MachineProfile::DEFAULT_NAME),
        },
        report.seed
    )
}

/// The real dates of its start and its end, and its growth.
fn dates(scenario: &Scenario, report: &Report) -> Vec<Fact> {
    let calendar = scenario.calendar();
    let dates = calendar.start_s().map(|start_s| {
        let at = |since_s: f64| date(start_s as f64 + since_s, calendar.offset_s(since_s));
        let capture = if scenario.origin.at_s == Some(start_s) { "the capture at " } else { "" };
        ("Dates", format!("from {capture}{} to {}", at(0.0), at(report.duration_s)))
    });
    let growth = scenario.growth.map(|growth| {
        let factor = growth.factor_at(SimTime::from_secs_f64(report.duration_s));
        ("Growth", format!("{growth}, which makes {} times the traffic at the end", number(factor)))
    });
    dates.into_iter().chain(growth).collect()
}

/// What the result rests on, a sentence each. The guesses of an import, which that has listed, come last.
pub(super) fn notes(report: &Report) -> Vec<String> {
    let cut = report.interrupted.then(|| format!("The run was interrupted after {}.", duration(report.duration_s)));
    let mut warnings: Vec<_> = report.warnings.iter().collect();
    warnings.sort_by_key(|warning| warning.kind == WarningKind::Inferred);
    cut.into_iter().chain(warnings.into_iter().map(|warning| warning.message.clone())).collect()
}

fn longest_stalls(report: &Report, all: bool) -> Vec<&Stall> {
    let mut stalls: Vec<_> = report.stalls.iter().filter(|stall| all || stall.duration_s >= NOTABLE_STALL_S).collect();
    stalls.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
    stalls
}

fn what(stall: &Stall) -> &'static str {
    match stall.kind {
        StallKind::CancelledAutovacuum => "a command cancelled autovacuum",
        StallKind::BehindForcedVacuum => "queued behind an anti-wraparound vacuum",
        StallKind::BehindCommand => "queued behind another command",
        StallKind::Truncation => "vacuum truncated the table",
        _ => "a command held an exclusive lock",
    }
}

/// A line for each stall that users would notice, or for `all`.
pub(super) fn stall_table(report: &Report, all: bool) -> Table {
    let names = Names::of(report);
    let mut rows =
        Table::new([("table", Left), ("start", Right), ("lasted", Right), ("queries", Left), ("what", Left)]);
    for stall in longest_stalls(report, all) {
        let queries = if stall.blocks_queries { "blocked" } else { "ran" };
        let name = names.short(&stall.database, &stall.table);
        rows.row([&name, &duration(stall.start_s), &duration(stall.duration_s), queries, what(stall)]);
    }
    rows
}

fn workers(report: &Report) -> String {
    let workers = &report.workers;
    let autovacuums = report.tables.iter().map(|table| table.autovacuums).sum();
    let parts = [
        Some(counted(autovacuums, "autovacuum")),
        Some(format!(
            "{} busy {} of the time",
            counted(workers.max.into(), "worker"),
            share(workers.busy_mean, workers.max.into())
        )),
        (workers.all_busy_share > 0.0).then(|| format!("none free {} of the time", percent(workers.all_busy_share))),
    ];
    clauses(parts, "; ")
}

fn io(report: &Report, all: bool) -> String {
    let io = &report.io;
    let [read, dirtied, wal] = [io.vacuum_read_bytes, io.vacuum_dirtied_bytes, io.vacuum_wal_bytes].map(|n| n as f64);
    if read + dirtied + wal == 0.0 {
        return String::new();
    }
    let of_limit = io.vacuum_iops_peak_share.map(|share| format!(", {} of the volume's limit", percent(share)));
    let iops = match io.vacuum_iops_peak >= 1.0 {
        true => format!("; up to {} IOPS{}", number(io.vacuum_iops_peak.round()), of_limit.unwrap_or_default()),
        false => String::new(),
    };
    let rate = byte_rate((read + dirtied) / report.duration_s);
    let moved = if all { format!("read {} and dirtied {}, ", bytes(read), bytes(dirtied)) } else { String::new() };
    format!("{moved}{rate} on average{iops}; {} of the WAL", share(wal, wal + io.workload_wal_bytes as f64))
}

fn wraparound(report: &Report) -> String {
    let w = &report.wraparound;
    let (now, peak) = (amount(w.xid_age), amount(w.xid_age_peak));
    let left = w.days_to_stop.filter(|days| *days > 0.0).map(time_to_stop);
    let parts = [
        Some(format!("XID age {now} at the end{}", if now == peak { String::new() } else { format!(", peak {peak}") })),
        w.warning_s.map(|at_s| format!("warnings {}", onset(at_s))),
        w.stop_s.map(|at_s| format!("writes refused {}, for {} in all", onset(at_s), duration(w.stopped_s))),
        left,
        (w.multixact_age_peak > 0).then(|| format!("multixact age up to {}", amount(w.multixact_age_peak))),
        w.multixact_stop_s
            .map(|at_s| format!("multixacts refused {}, for {} in all", onset(at_s), duration(w.multixact_stopped_s))),
    ];
    clauses(parts, "; ")
}

fn horizon(holds: &[&Hold]) -> String {
    let Some(hold) = holds.iter().max_by(|a, b| a.longest_s.total_cmp(&b.longest_s)) else { return String::new() };
    let holder = match hold.kind {
        Action::ReplicationSlot if hold.catalogs_only => "a logical slot (catalogs only)",
        Action::ReplicationSlot => "a replication slot",
        Action::StandbyFeedback => "a query on a standby",
        Action::HoldXid => "a transaction that has written",
        Action::Insert | Action::Update | Action::Delete => "a long statement",
        Action::Ddl | Action::Truncate => "DDL",
        Action::Vacuum | Action::Repack | Action::Reindex => "a rewrite",
        _ => "a snapshot",
    };
    let parts = [
        Some(format!("held by {holder} {}, for up to {}", onset(hold.first_s), duration(hold.longest_s))),
        Some(format!("{} XIDs old at most", amount(hold.xid_age_peak))),
        hold.open.then(|| "still held at the end".to_owned()),
        (holds.len() > 1).then(|| counted(holds.len() as u64 - 1, "other holder")),
    ];
    clauses(parts, "; ")
}

fn stalls(report: &Report, all: bool) -> String {
    let stalls = longest_stalls(report, all);
    let Some(longest) = stalls.first() else { return String::new() };
    let number = count(stalls.len() as u64 + if all { report.stalls_omitted } else { 0 });
    let table = Names::of(report).short(&longest.database, &longest.table);
    let which = if all { "" } else { " of a second or more" };
    format!("{number}{which}; the longest {} on {table}: {}", duration(longest.duration_s), what(longest))
}

fn sampling(tables: &[TableReport]) -> String {
    let scales = || tables.iter().map(|table| table.sampling.scale).filter(|scale| *scale > 1.0);
    let skipped = tables.iter().filter(|table| table.sampling.skipped_share > 0.0).count() as u64;
    let coarsest = scales().reduce(f64::max);
    let parts = [
        (coarsest.is_none() && skipped == 0).then(|| "none: every row was simulated".to_owned()),
        coarsest.map(|scale| {
            format!("{} in miniature, down to 1 page in {}", counted(scales().count() as u64, "table"), number(scale))
        }),
        (skipped > 0).then(|| format!("{} in the mean-field model", counted(skipped, "table"))),
    ];
    clauses(parts, "; ")
}
