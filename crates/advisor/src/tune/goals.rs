//! What tuning aims at, and how far a run is from it.

use vacsim::report::StallKind;
use vacsim::{MachineProfile, Scenario};
use vacsim_change::{MIB, Target};
use vacsim_findings::{Finding, FindingKind, Severity};
use vacsim_pg::{Hours, Setting};

use super::reading::{Aim, Reading};
use crate::measure::{error_share, io_peak};
use crate::metric::Metric;
use crate::run::{PAGE_BYTES, Run, Subject};

/// A limit that is a share of a table never falls below these, or every small busy table would miss it.
const FEW_DEAD: f64 = 10_000.0;
const LITTLE_BLOAT_BYTES: f64 = 64.0 * MIB;
const LITTLE_NOT_VISIBLE_BYTES: f64 = 400.0 * MIB;
/// The mean share of a table that mostly grows which may be outside the visibility map.
const NOT_VISIBLE_SHARE: f64 = 0.05;
/// Queries that wait longer than this are an outage.
const STALL_S: f64 = 60.0;
/// The I/O budget of a scenario that says nothing of its disk is that of this slow one.
const UNMEASURED_DISK: &str = "cloud";
/// The default I/O budget allows this many times the present peak, which varies from seed to seed.
pub(super) const IO_ALLOWANCE: f64 = 1.25;

/// The most dead tuples that a table may have on average.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum DeadLimit {
    /// 15% of its rows, which PostgreSQL's defaults meet if vacuum keeps up. A big table gets less: 2 million from
    /// 13 million rows on, and 2% from 100 million on. 10,000 are always allowed.
    #[default]
    BySize,
    /// This share of its rows. 10,000 are always allowed.
    Share(f64),
    /// This many.
    Tuples(f64),
}

/// The goals that every table should meet, and the budget for meeting them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Goals {
    /// Mean `n_dead_tup`.
    pub dead: DeadLimit,
    /// Space that a table and its indexes gain in the run and do not need, as a share of what they do need. 64 MB are
    /// always allowed.
    pub bloat_share: f64,
    /// The peak of XID age, of each table and of the cluster with its catalogs. What starts older is judged from when
    /// it has first been frozen.
    pub xid_age: f64,
    /// The peak of the cluster's multixact age.
    pub multixact_age: f64,
    /// The longest vacuum.
    pub longest_vacuum_s: f64,
    /// The rate of vacuum's reads and writes over any ten seconds. By default half the device's throughput, or the rate
    /// as it is. A device that the scenario does not describe counts as a small cloud volume.
    pub io_bytes_s: Option<f64>,
    /// Memory for dead TIDs, of all workers together. By default 1 GB, half of `shared_buffers`, or twice what they have.
    pub memory_bytes: Option<f64>,
    /// Autovacuum workers. By default 8, or as many as there are.
    pub workers: Option<usize>,
    /// Where the settings are made, which limits their values. By default [`Target::of`] the scenario.
    pub target: Option<Target>,
    /// The hours in which no forced vacuum may run.
    pub busy_hours: Option<Hours>,
}

impl Default for Goals {
    fn default() -> Self {
        Self {
            dead: DeadLimit::BySize,
            bloat_share: 1.0,
            xid_age: 1e9,
            multixact_age: 1e9,
            longest_vacuum_s: 4.0 * 3600.0,
            io_bytes_s: None,
            memory_bytes: None,
            workers: None,
            target: None,
            busy_hours: None,
        }
    }
}

fn memory_bytes(run: &Run<'_>) -> f64 {
    run.worker_memory_bytes() * run.settings.autovacuum_workers() as f64
}

/// The longest that queries wait for a command that is queued behind a forced vacuum, or for a truncation.
fn longest_stall_s(run: &Run<'_>, table: &Subject<'_>) -> f64 {
    let figures = table.figures;
    let stalls = run.report.stalls.iter().filter(|stall| {
        // A partition that was dropped is no longer judged, so its stall counts for the rest of the family.
        let mut dropped = run.report.tables.iter().filter(|it| it.dropped && it.source == figures.source);
        stall.blocks_queries
            && matches!(stall.kind, StallKind::BehindForcedVacuum | StallKind::Truncation)
            && stall.database == figures.database
            && (stall.table == figures.table || dropped.any(|it| it.table == stall.table))
    });
    stalls.map(|stall| stall.duration_s).fold(0.0, f64::max)
}

impl Goals {
    /// With the defaults for memory and workers, which always allow what the server has now.
    pub(super) fn with_budget_for(self, run: &Run<'_>) -> Self {
        let buffers = run.settings.get(Setting::SharedBuffers) * PAGE_BYTES;
        Self {
            memory_bytes: self.memory_bytes.or(Some((2.0 * memory_bytes(run)).max(buffers / 2.0).max(1024.0 * MIB))),
            workers: self.workers.or(Some(run.settings.autovacuum_workers().max(8))),
            target: self.target.or(Some(Target::of(run.scenario))),
            ..self
        }
    }

    /// Whether a finding only disputes a goal that was given: its remedy would undo what that goal asks for or allows.
    pub(super) fn settles(&self, finding: &Finding, readings: &[Reading]) -> bool {
        let mut own =
            readings.iter().filter(|it| it.table.as_ref().is_some_and(|table| finding.tables.contains(table)));
        let (are_met, defaults) = (own.all(Reading::is_met), Self::default());
        finding.severity < Severity::Critical
            && match finding.kind {
                FindingKind::TooFrequent => self.dead != defaults.dead || self.bloat_share != defaults.bloat_share,
                FindingKind::LateTrigger => are_met && self.dead != defaults.dead,
                FindingKind::Bloat => are_met && self.bloat_share != defaults.bloat_share,
                FindingKind::ThrottleBound => self.io_bytes_s.is_some(),
                FindingKind::IndexPasses => self.memory_bytes.is_some(),
                FindingKind::Starved => are_met && self.workers.is_some(),
                _ => false,
            }
    }

    /// Whether the I/O budget rests on a guess at the disk.
    pub(super) fn guesses_the_disk(&self, scenario: &Scenario) -> bool {
        self.io_bytes_s.is_none() && scenario.machine.storage.is_none() && scenario.machine.throughput_mb_s.is_none()
    }

    /// The goals of the tables that are judged, table by table, and then those of the cluster.
    pub(super) fn read(&self, run: &Run<'_>, is_judged: impl Fn(&Subject<'_>) -> bool) -> Vec<Reading> {
        let ages = &run.report.wraparound;
        let cluster = [
            (Aim::XidAge, self.xid_age_of(&run.report.series.xid_age, ages.xid_age_peak), self.xid_age),
            (Aim::MultixactAge, ages.multixact_age_peak as f64, self.multixact_age),
        ];
        let cluster = cluster.map(|(aim, value, limit)| Reading::of_server(aim, value, limit));
        run.tables
            .iter()
            .filter(|table| is_judged(table))
            .flat_map(|table| self.read_table(run, table))
            .chain(cluster)
            .collect()
    }

    /// The default for I/O is at least `present_io_bytes_s`.
    pub(super) fn read_budget(&self, run: &Run<'_>, present_io_bytes_s: f64) -> impl Iterator<Item = Reading> + use<> {
        let guess = MachineProfile::named(UNMEASURED_DISK).filter(|_| self.guesses_the_disk(run.scenario));
        let device =
            guess.or(run.scenario.machine.profile()).map(|machine| machine.throughput_mb_s * 1e6).filter(|b| *b > 0.0);
        let io_bytes_s = self.io_bytes_s.or(device.map(|bytes_s| (bytes_s / 2.0).max(present_io_bytes_s)));
        let budget = [
            (Aim::Io, io_peak(run.report), io_bytes_s),
            (Aim::Memory, memory_bytes(run), self.memory_bytes),
            (Aim::Workers, run.settings.autovacuum_workers() as f64, self.workers.map(|workers| workers as f64)),
        ];
        budget.into_iter().filter_map(|(aim, value, limit)| Some(Reading::of_server(aim, value, limit?)))
    }

    fn read_table(&self, run: &Run<'_>, table: &Subject<'_>) -> Vec<Reading> {
        let figures = table.figures;
        let dead_limit = match self.dead {
            DeadLimit::BySize => (0.15 * table.rows).clamp(FEW_DEAD, (0.02 * table.rows).max(2e6)),
            DeadLimit::Share(share) => (share * table.rows).max(FEW_DEAD),
            DeadLimit::Tuples(tuples) => tuples,
        };
        // No setting gives back space that was already lost, or that a purge frees.
        let bloat = figures.wasted_pages().min(table.pages().saturating_sub(table.pages_start())) as f64 * PAGE_BYTES;
        let needed = (figures.heap_pages_packed + figures.index_pages_packed) as f64 * PAGE_BYTES;
        let mut goals = vec![
            (Aim::Dead, table.dead_mean, dead_limit.round()),
            (Aim::Bloat, bloat, (self.bloat_share * needed).max(LITTLE_BLOAT_BYTES)),
            (Aim::XidAge, self.xid_age_of(&figures.series.xid_age, figures.xid_age_peak), self.xid_age),
            (Aim::LongestVacuum, table.longest_s, self.longest_vacuum_s),
            (Aim::Stall, longest_stall_s(run, table), STALL_S),
        ];
        // Scattered updates keep any table outside the visibility map, so this is a goal only where inserts dominate.
        if figures.inserts > 10 * (figures.updates + figures.deletes) && figures.heap_pages_start > 0 {
            let heap_bytes = (figures.heap_pages_start + figures.heap_pages) as f64 / 2.0 * PAGE_BYTES;
            let limit = (NOT_VISIBLE_SHARE * heap_bytes).max(LITTLE_NOT_VISIBLE_BYTES);
            goals.push((Aim::Visibility, (1.0 - table.visible_mean) * heap_bytes, limit));
        }
        let share = |metric| error_share(metric, run.report, &[figures]);
        let reading = |(aim, value, limit): (Aim, f64, f64)| {
            let error = match aim {
                Aim::Dead => value * share(Metric::DeadTuplesMean),
                Aim::Bloat => figures.wasted_pages() as f64 * PAGE_BYTES * share(Metric::BloatBytes),
                Aim::LongestVacuum | Aim::Stall => value * share(Metric::LongestVacuum),
                Aim::Visibility => {
                    figures.heap_pages as f64 * PAGE_BYTES * crate::measure::unshared_error(figures).all_visible_share
                }
                _ => 0.0,
            };
            Reading { aim, table: Some(table.name.clone()), value, limit, error }
        };
        goals.into_iter().map(reading).collect()
    }

    /// The peak, or if it starts over the goal, the peak since it first fell.
    fn xid_age_of(&self, ages: &[u64], peak: u64) -> f64 {
        let too_old = ages.first().filter(|age| **age as f64 > self.xid_age);
        let since_frozen = too_old.and_then(|start| ages.iter().skip_while(|age| *age >= start).max());
        *since_frozen.unwrap_or(&peak) as f64
    }
}
