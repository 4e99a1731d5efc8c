//! Lists of vacuums and stalls that stay short however long a run is.

use crate::report::{Span, Stall, TableReport, VacuumReport};

const MAX_STALLS: usize = 1000;
/// A span is clearly longer than another from this factor on.
const CLEARLY_LONGER: f64 = 1.05;

/// One table's vacuums: every n-th from the first on, and the latest. Each has its number among all that ended.
#[derive(Debug, Default)]
pub(super) struct VacuumList {
    sample: Vec<(u64, Box<VacuumReport>)>,
    latest: Option<(u64, Box<VacuumReport>)>,
    seen: u64,
    /// n is 2 to this power.
    halvings: u32,
}

impl VacuumList {
    pub(super) fn add(&mut self, number: u64, report: Box<VacuumReport>, max_listed: usize) {
        self.latest = Some((number, report));
        if self.seen.is_multiple_of(1 << self.halvings) {
            self.sample.extend(self.latest.take());
        }
        self.seen += 1;
        if self.sample.len() > max_listed {
            let mut keeps = [true, false].into_iter().cycle();
            self.latest = self.sample.last().cloned().filter(|_| self.sample.len().is_multiple_of(2));
            self.sample.retain(|_| keeps.next() == Some(true));
            self.halvings += 1;
        }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &(u64, Box<VacuumReport>)> {
        self.sample.iter().chain(&self.latest)
    }
}

pub(super) fn add_to_totals(table: &mut TableReport, vacuum: &VacuumReport) {
    table.autovacuums += u64::from(vacuum.automatic);
    table.vacuum_seconds += vacuum.elapsed_s;
    let (firsts, totals) = (&mut table.firsts, &mut table.totals);
    add_if_longer(&mut firsts.longer_vacuums, vacuum.start_s, vacuum.elapsed_s);
    firsts.multi_round_s = firsts.multi_round_s.or((vacuum.index_scans > 1).then_some(vacuum.start_s));
    totals.count += 1;
    totals.forced += u64::from(vacuum.wraparound);
    totals.aggressive += u64::from(vacuum.aggressive);
    totals.failsafe += u64::from(vacuum.failsafe);
    // Without a holder, what it could not remove merely died while it ran.
    let was_held = vacuum.horizon_age > 0;
    totals.futile +=
        u64::from(was_held && vacuum.tuples_not_removable > vacuum.tuples_removed.max(vacuum.lp_dead_items));
    totals.multi_round += u64::from(vacuum.index_scans > 1);
    totals.index_scans += vacuum.index_scans;
    totals.index_scans_most = totals.index_scans_most.max(vacuum.index_scans);
    totals.first_start_s.get_or_insert(vacuum.start_s);
    totals.longest_s = totals.longest_s.max(vacuum.elapsed_s);
    totals.pages_scanned += vacuum.pages_scanned;
    totals.tuples_removed += vacuum.tuples_removed;
    totals.lp_dead_items += vacuum.lp_dead_items;
    totals.not_removable_peak = totals.not_removable_peak.max(vacuum.tuples_not_removable);
    totals.buffer_hits += vacuum.buffer_hits;
    totals.buffer_reads += vacuum.buffer_reads;
    totals.buffer_dirtied += vacuum.buffer_dirtied;
    totals.wal_bytes += vacuum.wal_bytes;
    totals.time += vacuum.time;
    totals.phases += vacuum.phases;
}

pub(super) fn add_if_longer(spans: &mut Vec<Span>, start_s: f64, length_s: f64) {
    if length_s > spans.last().map_or(0.0, |last| CLEARLY_LONGER * last.length_s) {
        spans.push(Span { start_s, length_s });
    }
}

/// The longest stalls.
#[derive(Clone, Debug, Default)]
pub(super) struct Stalls {
    longest: Vec<Stall>,
    seen: u64,
}

impl Stalls {
    pub(super) fn add(&mut self, stall: Stall) {
        self.seen += 1;
        self.longest.push(stall);
        if self.longest.len() >= 2 * MAX_STALLS {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.longest.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
        self.longest.truncate(MAX_STALLS);
    }

    /// Those kept, in the order of their starts, and how many were not.
    pub(super) fn into_list(mut self) -> (Vec<Stall>, u64) {
        self.trim();
        self.longest.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
        let omitted = self.seen - self.longest.len() as u64;
        (self.longest, omitted)
    }
}
