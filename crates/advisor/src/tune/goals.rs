//! What tuning aims at, and how far a run is from it.

use vacsim_pg::Setting;

use crate::Unit;
use crate::levers::MIB;
use crate::measure::io_peak;
use crate::run::{PAGE_BYTES, Run, Subject};

/// A limit that is a share of a table never falls below these, or every small busy table would miss it.
const FEW_DEAD: f64 = 10_000.0;
const LITTLE_BLOAT_BYTES: f64 = 64.0 * MIB;

/// The most dead tuples that a table may have on average.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum DeadLimit {
    /// 15% of its rows, which PostgreSQL's defaults meet if vacuum keeps up, but of a big table no more than 2 million
    /// or 2% of its rows, whichever is more. 10,000 are always allowed.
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
    /// The peak of XID age. A table that starts older is judged from when it has first been frozen.
    pub xid_age: f64,
    /// The longest vacuum.
    pub longest_vacuum_s: f64,
    /// The peak rate of vacuum's reads and writes. By default half the device's throughput, or the rate as it is.
    pub io_bytes_s: Option<f64>,
    /// Memory for dead TIDs, of all workers together. By default 1 GB, half of `shared_buffers`, or twice what they have.
    pub memory_bytes: Option<f64>,
    /// Autovacuum workers. By default 8, or as many as there are.
    pub workers: Option<usize>,
}

impl Default for Goals {
    fn default() -> Self {
        Self {
            dead: DeadLimit::BySize,
            bloat_share: 1.0,
            xid_age: 1e9,
            longest_vacuum_s: 4.0 * 3600.0,
            io_bytes_s: None,
            memory_bytes: None,
            workers: None,
        }
    }
}

/// One goal, or one limit of the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Aim {
    Dead,
    Bloat,
    XidAge,
    LongestVacuum,
    Io,
    Memory,
    Workers,
}

impl Aim {
    pub(super) const ALL: [Self; 7] =
        [Self::Dead, Self::Bloat, Self::XidAge, Self::LongestVacuum, Self::Io, Self::Memory, Self::Workers];

    pub(super) fn is_budget(self) -> bool {
        self >= Self::Io
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Dead => "dead tuples, mean",
            Self::Bloat => "new bloat",
            Self::XidAge => "XID age, peak",
            Self::LongestVacuum => "longest vacuum",
            Self::Io => "vacuum I/O, peak rate",
            Self::Memory => "memory of all workers",
            Self::Workers => "workers",
        }
    }

    pub(super) fn unit(self) -> Unit {
        match self {
            Self::Dead | Self::XidAge | Self::Workers => Unit::Count,
            Self::Bloat | Self::Memory => Unit::Bytes,
            Self::LongestVacuum => Unit::Seconds,
            Self::Io => Unit::BytesPerSecond,
        }
    }
}

/// A figure beside its limit.
#[derive(Clone, Debug)]
pub(super) struct Reading {
    pub(super) aim: Aim,
    /// The table's name; none for the server.
    pub(super) table: Option<String>,
    pub(super) value: f64,
    pub(super) limit: f64,
}

impl Reading {
    /// The share of the limit that is used.
    pub(super) fn strain(&self) -> f64 {
        self.value / self.limit.max(1e-9)
    }

    pub(super) fn is_met(&self) -> bool {
        self.value <= self.limit
    }

    /// `orders has 3M dead tuples on average, over the limit of 2M`.
    pub(super) fn account(&self) -> String {
        let (table, value) = (self.table.as_deref().unwrap_or_default(), self.aim.unit().show(self.value));
        let figure = match self.aim {
            Aim::Dead => format!("{table} has {value} dead tuples on average"),
            Aim::Bloat => format!("{table} gains {value} of bloat"),
            Aim::XidAge => format!("{table} reaches an XID age of {value}"),
            Aim::LongestVacuum => format!("a vacuum of {table} takes {value}"),
            Aim::Io => format!("vacuum reads and writes up to {value}"),
            Aim::Memory => format!("the workers may use {value}"),
            Aim::Workers => format!("there are {value} workers"),
        };
        format!(
            "{figure}, {} the limit of {}",
            if self.is_met() { "too near" } else { "over" },
            self.aim.unit().show(self.limit)
        )
    }
}

fn memory_bytes(run: &Run<'_>) -> f64 {
    let each = run.worker_memory_bytes();
    each * run.settings.autovacuum_workers() as f64
}

impl Goals {
    /// With the budget's defaults, which always allow what the server does now.
    pub(super) fn with_budget_for(self, run: &Run<'_>) -> Self {
        let device = run.scenario.machine.profile().map(|machine| machine.throughput_mb_s * 1e6).filter(|b| *b > 0.0);
        // The present peak varies from seed to seed.
        let io = device.map(|bytes_s| (bytes_s / 2.0).max(1.25 * io_peak(run.report)));
        let buffers = run.settings.get(Setting::SharedBuffers) * PAGE_BYTES;
        Self {
            io_bytes_s: self.io_bytes_s.or(io),
            memory_bytes: self.memory_bytes.or(Some((2.0 * memory_bytes(run)).max(buffers / 2.0).max(1024.0 * MIB))),
            workers: self.workers.or(Some(run.settings.autovacuum_workers().max(8))),
            ..self
        }
    }

    /// Every goal of every table, and then the budget.
    pub(super) fn read(&self, run: &Run<'_>) -> Vec<Reading> {
        let budget = [
            (Aim::Io, io_peak(run.report), self.io_bytes_s),
            (Aim::Memory, memory_bytes(run), self.memory_bytes),
            (Aim::Workers, run.settings.autovacuum_workers() as f64, self.workers.map(|workers| workers as f64)),
        ];
        let budget = budget
            .into_iter()
            .filter_map(|(aim, value, limit)| Some(Reading { aim, table: None, value, limit: limit? }));
        run.tables.iter().flat_map(|table| self.read_table(table)).chain(budget).collect()
    }

    /// In the order of [`Aim::ALL`].
    pub(super) fn read_table(&self, table: &Subject<'_>) -> [Reading; 4] {
        let figures = table.figures;
        let dead_limit = match self.dead {
            DeadLimit::BySize => (0.15 * table.rows).clamp(FEW_DEAD, (0.02 * table.rows).max(2e6)),
            DeadLimit::Share(share) => (share * table.rows).max(FEW_DEAD),
            DeadLimit::Tuples(tuples) => tuples,
        };
        // No setting gives back space that was already lost, or that a purge frees.
        let bloat = figures.wasted_pages().min(table.pages().saturating_sub(table.pages_start())) as f64 * PAGE_BYTES;
        let needed = (figures.heap_pages_packed + figures.index_pages_packed) as f64 * PAGE_BYTES;
        let ages = &figures.series.xid_age;
        let too_old = ages.first().filter(|age| **age as f64 > self.xid_age);
        let since_frozen = too_old.and_then(|start| ages.iter().skip_while(|age| *age >= start).max());
        [
            (Aim::Dead, figures.dead_tuples_mean, dead_limit.round()),
            (Aim::Bloat, bloat, (self.bloat_share * needed).max(LITTLE_BLOAT_BYTES)),
            (Aim::XidAge, *since_frozen.unwrap_or(&figures.xid_age_peak) as f64, self.xid_age),
            (Aim::LongestVacuum, table.longest_s, self.longest_vacuum_s),
        ]
        .map(|(aim, value, limit)| Reading { aim, table: Some(table.name.clone()), value, limit })
    }
}

/// The reading that uses most of its limit.
pub(super) fn hardest<'a>(readings: impl IntoIterator<Item = &'a Reading>) -> Option<&'a Reading> {
    readings.into_iter().max_by(|a, b| a.strain().total_cmp(&b.strain()))
}
