//! Reading each chart's lines off a report.

use std::iter::zip;

use vacsim::report::{Range, TableRange, TableReport};
use vacsim_change::{Levers, Relation};
use vacsim_pg::page::PAGE_BYTES;
use vacsim_pg::{Rules, Setting};

use super::graph::{Line, Role};
use super::side::Side;
use super::{Subject, XID_SPACE};

/// The failsafe starts no earlier than this multiple of `autovacuum_freeze_max_age`.
const FAILSAFE_FLOOR: f64 = 1.05;

pub(super) fn of(subject: Subject, side: &Side<'_>) -> Vec<Line> {
    let server = &side.report.series;
    match subject {
        Subject::DeadTuples => dead_tuples(side),
        Subject::Size => size(side),
        Subject::XidAge => xid_age(side),
        Subject::MultixactAge => {
            let forced = side.scenario.map(|it| Levers::new(it).settings.get(Setting::AutovacuumMultixactFreezeMaxAge));
            let age = side.line("mxid_age(datminmxid)", Role::Main, counts(&server.multixact_age));
            side.limit("forced vacuum", forced).into_iter().chain([age]).collect()
        }
        Subject::AllVisible => vec![side.line("pages that an index-only scan skips", Role::Main, all_visible(side))],
        Subject::QueueHead => {
            let walked = side.sum(|table| counts(&table.series.queue_walk));
            vec![side.line("dead entries that a reader walks past", Role::Main, walked)]
        }
        Subject::VacuumIo => {
            let [read, dirtied] = [&server.vacuum_read_bytes_s, &server.vacuum_dirtied_bytes_s].map(|it| counts(it));
            vec![
                side.steps("dirtied", Role::Part, &dirtied),
                side.steps("WAL", Role::Part, &counts(&server.vacuum_wal_bytes_s)),
                side.steps("read and dirtied", Role::Main, &added(&read, &dirtied)),
            ]
        }
        Subject::Workers => {
            let busy: Vec<_> = server.busy_workers.iter().map(|busy| f64::from(*busy)).collect();
            let allowed = side.limit("allowed", Some(side.report.workers.max.into()));
            allowed.into_iter().chain([side.steps("busy", Role::Main, &busy)]).collect()
        }
    }
}

impl Side<'_> {
    fn line(&self, label: &str, role: Role, values: Vec<f64>) -> Line {
        Line::new(label, role, zip(self.report.series.time_s.iter().copied(), values))
    }

    /// Of means since the sample before. The first sample has none, so the line starts level with the second.
    fn steps(&self, label: &str, role: Role, means: &[f64]) -> Line {
        self.line(label, role, means.get(1).into_iter().chain(means.iter().skip(1)).copied().collect())
    }

    fn limit(&self, label: &str, value: Option<f64>) -> Option<Line> {
        value.map(|value| Line::new(label, Role::Limit, [(0.0, value), (self.report.duration_s, value)]))
    }

    /// The ranges of all tables do not add up to the server's, so that has no band.
    fn banded(&self, line: Line, unit: f64, ranges: fn(&TableRange) -> Vec<&[Range]>) -> Line {
        let end = |pick: fn(&Range) -> f64| {
            self.sum(|table| {
                let parts = table.range.iter().flat_map(|range| ranges(range)).filter(|part| !part.is_empty());
                let parts = parts.map(|part| part.iter().map(|range| unit * pick(range)).collect::<Vec<_>>());
                parts.reduce(|a, b| added(&a, &b)).unwrap_or_default()
            })
        };
        if self.is_server() || self.tables().iter().any(|table| table.range.is_none()) {
            return line;
        }
        let ends = zip(end(|range| range.low), end(|range| range.high));
        let band = zip(&line.points, ends).map(|(&(at_s, value), (low, high))| (at_s, low.min(value), high.max(value)));
        Line { band: band.collect(), ..line }
    }
}

/// Samples of a sawtooth would give a line of chance, so the lines are its mean and its peak between two samples.
fn dead_tuples(side: &Side<'_>) -> Vec<Line> {
    let times_s = &side.report.series.time_s;
    let means = |table: &TableReport| {
        let mean = |at: usize| {
            let before = at.checked_sub(1).filter(|before| times_s.get(at) > times_s.get(*before))?;
            let integral = table.series.dead_seconds.get(before..=at)?;
            Some(((integral[1] - integral[0]).max(0.0) / (times_s[at] - times_s[before])).round())
        };
        counts(&table.series.dead_tuples).into_iter().enumerate().map(|(at, now)| mean(at).unwrap_or(now)).collect()
    };
    let mean = side.banded(side.line("mean", Role::Main, side.sum(means)), 1.0, |it| vec![&it.dead_tuples_series]);
    // Several tables peak at different times, and each has a trigger of its own.
    let Some(table) = side.only_table() else { return vec![mean] };
    let peak = side.line("peak", Role::Peak, counts(&table.series.dead_tuples_peak));
    vec![peak, side.line("autovacuum's trigger", Role::Limit, counts(&table.series.vacuum_threshold)), mean]
}

fn size(side: &Side<'_>) -> Vec<Line> {
    let bytes = |pages: &[u64]| pages.iter().map(|pages| *pages as f64 * f64::from(PAGE_BYTES)).collect();
    let (heaps, indexes) = (side.sum(|it| bytes(&it.series.heap_pages)), side.sum(|it| bytes(&it.series.index_pages)));
    let all = side.line("with indexes", Role::Main, added(&heaps, &indexes));
    let all = side.banded(all, PAGE_BYTES.into(), |it| vec![&it.heap_pages_series, &it.index_pages_series]);
    vec![side.line("heap", Role::Part, heaps), all]
}

fn xid_age(side: &Side<'_>) -> Vec<Line> {
    let (report, levers) = (side.report, side.scenario.map(Levers::new));
    let of_server = levers.as_ref().map(|levers| levers.settings.get(Setting::AutovacuumFreezeMaxAge));
    let of_table = |levers: &Levers<'_>| {
        let tables = side.chosen_sources(levers);
        tables.iter().map(|table| levers.freeze_max_age(table)).reduce(f64::max)
    };
    let failsafe = levers.as_ref().and_then(|levers| levers.settings.try_get(Setting::VacuumFailsafeAge));
    let limits = [
        side.limit("forced vacuum", levers.as_ref().and_then(of_table).or(of_server)),
        side.limit("failsafe", failsafe.zip(of_server).map(|(age, forced)| age.max(forced * FAILSAFE_FLOOR))),
        side.limit("writes refused", Some(XID_SPACE - Rules::of(report.postgres).xid_stop_margin as f64)),
    ];
    let is_held = side.is_server() && !report.holds.is_empty();
    let held = is_held.then(|| side.line("held horizon", Role::Part, counts(&report.series.horizon_age)));
    let age = match side.is_server() {
        true => side.line("age(datfrozenxid)", Role::Main, counts(&report.series.xid_age)),
        false => side.line("age(relfrozenxid)", Role::Main, side.joined(f64::max, |it| counts(&it.series.xid_age))),
    };
    limits.into_iter().flatten().chain(held).chain([age]).collect()
}

impl Side<'_> {
    /// The chosen tables as the scenario has them; none for the whole server.
    fn chosen_sources(&self, levers: &Levers<'_>) -> Vec<Relation> {
        let known =
            self.tables().into_iter().filter(|it| !self.is_server() && it.source < levers.scenario.tables.len());
        known.map(|it| Relation::new(levers.scenario, it.source, it.is_toast, it.live_tuples as f64)).collect()
    }
}

fn all_visible(side: &Side<'_>) -> Vec<f64> {
    let visible = side.sum(|table| {
        let samples = zip(&table.series.all_visible_share, &table.series.heap_pages);
        samples.map(|(share, pages)| f64::from(*share) * *pages as f64).collect()
    });
    zip(visible, side.sum(|table| counts(&table.series.heap_pages))).map(|(part, all)| part / all.max(1.0)).collect()
}

fn added(first: &[f64], second: &[f64]) -> Vec<f64> {
    zip(first, second).map(|(a, b)| a + b).collect()
}

fn counts(values: &[u64]) -> Vec<f64> {
    values.iter().map(|value| *value as f64).collect()
}
