//! The server as a whole.

use vacsim::report::{Hold, StallKind, TableReport};
use vacsim::scenario::Action;
use vacsim::{MachineProfile, Report, Scenario, SimTime};
use vacsim_advisor::Names;
use vacsim_findings::onset;
use vacsim_pg::human::{byte_rate, bytes, count, counted, date, duration, number, percent};

use super::words::{Fact, amount, clauses, share};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Table, Tone};

const DAYS_IN_A_CENTURY: f64 = 36_500.0;
/// A shorter wait is the ordinary price of a lock.
const MIN_LISTED_STALL_S: f64 = 1.0;

/// What a run without findings is told. One that was cut short says nothing of the time that it did not reach.
pub(crate) fn verdict(report: &Report) -> (Tone, &'static str, String) {
    let time = duration(report.duration_s);
    match report.interrupted {
        true => (Tone::Warn, "Interrupted", format!("The first {time} have no finding. The rest was not simulated.")),
        false => (Tone::Good, "All clear", format!("Nothing is wrong in the {time} simulated.")),
    }
}

/// What was simulated, in one line.
pub(crate) fn headline(scenario: &Scenario, report: &Report) -> String {
    format!(
        "{}PostgreSQL {}, {}, {} simulated{}, {} storage, seed {}",
        scenario.origin.server.as_ref().map(|name| format!("{name}, ")).unwrap_or_default(),
        report.postgres,
        counted(report.tables.len() as u64, "table"),
        duration(report.duration_s),
        if report.interrupted { " (interrupted)" } else { "" },
        scenario.machine.storage.as_deref().unwrap_or(MachineProfile::DEFAULT_NAME),
        report.seed
    )
}

/// The real dates of its start and its end, and its growth.
pub(crate) fn dates(scenario: &Scenario, report: &Report) -> Vec<Fact> {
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

/// Workers, I/O, wraparound, the horizon, stalls and sampling.
pub(crate) fn server_facts(report: &Report) -> Vec<Fact> {
    let mut facts = vec![
        ("Workers", workers(report)),
        ("Vacuum I/O", io(report)),
        ("Wraparound", wraparound(report)),
        ("Horizon", horizon(&report.holds)),
        ("Stalls", stalls(report)),
        ("Sampling", sampling(&report.tables)),
    ];
    facts.retain(|(_, text)| !text.is_empty());
    facts
}

/// What the result rests on, a sentence each.
pub(crate) fn notes(report: &Report) -> Vec<String> {
    let cut = report.interrupted.then(|| format!("The run was interrupted after {}.", duration(report.duration_s)));
    let mut seen = std::collections::HashSet::new();
    let warnings = report.warnings.iter().filter(|warning| seen.insert(&warning.message));
    cut.into_iter().chain(warnings.map(|warning| warning.message.clone())).collect()
}

/// The longest stalls, a line each.
pub(crate) fn stall_table(report: &Report, most: usize) -> Table {
    let names = Names::of(report);
    let mut stalls: Vec<_> = report.stalls.iter().filter(|stall| stall.duration_s >= MIN_LISTED_STALL_S).collect();
    stalls.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
    let mut rows =
        Table::new([("table", Left), ("start", Right), ("lasted", Right), ("queries", Left), ("what", Left)]);
    for stall in stalls.into_iter().take(most) {
        let what = match stall.kind {
            StallKind::CancelledAutovacuum => "a command cancelled autovacuum",
            StallKind::BehindForcedVacuum => "queued behind an anti-wraparound vacuum",
            StallKind::BehindCommand => "queued behind another command",
            StallKind::Truncation => "vacuum truncated the table",
            _ => "a command held an exclusive lock",
        };
        let queries = if stall.blocks_queries { "blocked" } else { "ran" };
        let name = names.short(&stall.database, &stall.table);
        rows.row([name, duration(stall.start_s), duration(stall.duration_s), queries.to_owned(), what.to_owned()]);
    }
    rows
}

fn workers(report: &Report) -> String {
    let workers = &report.workers;
    let autovacuums = report.tables.iter().map(|table| table.autovacuums).sum();
    let parts = [
        Some(counted(autovacuums, "autovacuum")),
        Some(format!("{:.2} of {} busy on average", workers.busy_mean, counted(workers.max.into(), "worker"))),
        (workers.all_busy_share > 0.0).then(|| format!("none free {} of the time", percent(workers.all_busy_share))),
    ];
    clauses(parts, "; ")
}

fn io(report: &Report) -> String {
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
    format!(
        "read {} and dirtied {} ({} on average){iops}; WAL {} ({} of all)",
        bytes(read),
        bytes(dirtied),
        byte_rate((read + dirtied) / report.duration_s),
        bytes(wal),
        share(wal, wal + io.workload_wal_bytes as f64)
    )
}

fn wraparound(report: &Report) -> String {
    let w = &report.wraparound;
    let left = w.days_to_stop.filter(|days| *days > 0.0).map(|days| {
        let days =
            if days > DAYS_IN_A_CENTURY { "over a century".to_owned() } else { format!("{} days", number(days)) };
        format!("from the end, {days} left at {} XIDs/s if no more were frozen", number(w.xid_rate))
    });
    let parts = [
        Some(format!("XID age {} at the end (peak {})", amount(w.xid_age), amount(w.xid_age_peak))),
        (w.multixact_age_peak > 0).then(|| format!("multixact age up to {}", amount(w.multixact_age_peak))),
        w.warning_s.map(|at_s| format!("warnings {}", onset(at_s))),
        w.stop_s.map(|at_s| format!("writes refused {}, for {} in all", onset(at_s), duration(w.stopped_s))),
        w.multixact_stop_s.map(|at_s| {
            format!("multixacts refused from {}, for {} in all", duration(at_s), duration(w.multixact_stopped_s))
        }),
        left,
    ];
    clauses(parts, "; ")
}

fn horizon(holds: &[Hold]) -> String {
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

fn stalls(report: &Report) -> String {
    let longest = report.stalls.iter().map(|stall| stall.duration_s).reduce(f64::max);
    let all = report.stalls.len() as u64 + report.stalls_omitted;
    longest.map(|longest_s| format!("{}, the longest {}", count(all), duration(longest_s))).unwrap_or_default()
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
