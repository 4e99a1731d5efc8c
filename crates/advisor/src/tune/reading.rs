//! One figure of a run beside its limit.

use crate::metric::Unit;

/// The search aims at this share of each limit, so that other seeds keep it too.
pub(super) const MARGIN: f64 = 0.9;

/// One goal, or one limit of the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Aim {
    Dead,
    Bloat,
    XidAge,
    MultixactAge,
    LongestVacuum,
    Visibility,
    Stall,
    Io,
    Memory,
    Workers,
}

impl Aim {
    pub(super) const ALL: [Self; 10] = [
        Self::Dead,
        Self::Bloat,
        Self::XidAge,
        Self::MultixactAge,
        Self::LongestVacuum,
        Self::Visibility,
        Self::Stall,
        Self::Io,
        Self::Memory,
        Self::Workers,
    ];

    pub(super) fn is_budget(self) -> bool {
        self >= Self::Io
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Dead => "dead tuples, mean",
            Self::Bloat => "new bloat",
            Self::XidAge => "XID age, peak",
            Self::MultixactAge => "multixact age, peak",
            Self::LongestVacuum => "longest vacuum",
            Self::Visibility => "not all-visible, mean",
            Self::Stall => "queries blocked by vacuum",
            Self::Io => "vacuum I/O, peak rate",
            Self::Memory => "memory of all workers",
            Self::Workers => "workers",
        }
    }

    pub(super) fn unit(self) -> Unit {
        match self {
            Self::Dead | Self::XidAge | Self::MultixactAge | Self::Workers => Unit::Count,
            Self::Bloat | Self::Visibility | Self::Memory => Unit::Bytes,
            Self::LongestVacuum | Self::Stall => Unit::Seconds,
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
    /// How far sampling may have moved the value, either way.
    pub(super) error: f64,
}

impl Reading {
    pub(super) fn of_server(aim: Aim, value: f64, limit: f64) -> Self {
        Self { aim, table: None, value, limit, error: 0.0 }
    }

    pub(super) fn ratio_to_limit(&self) -> f64 {
        self.value / self.limit.max(1e-9)
    }

    pub(super) fn is_met(&self) -> bool {
        self.value <= self.limit
    }

    /// Whether it misses its limit or nearly does. Memory and workers are the same in every run, and need no margin.
    pub(super) fn is_tight(&self) -> bool {
        self.shortfall() > 0.0
    }

    /// How far it is from its aim. A logarithm keeps one hopeless figure from hiding the others.
    pub(super) fn shortfall(&self) -> f64 {
        let margin = if matches!(self.aim, Aim::Memory | Aim::Workers) { 1.0 } else { MARGIN };
        (self.ratio_to_limit() / margin).ln().max(0.0)
    }

    pub(super) fn is_same_figure(&self, other: &Self) -> bool {
        self.aim == other.aim && self.table == other.table
    }

    /// Whether the same figure of another run differs from this one by no more than sampling explains.
    pub(super) fn is_within_error_of(&self, other: &Self) -> bool {
        self.is_same_figure(other) && (self.value - other.value).abs() <= self.error.hypot(other.error)
    }

    /// `orders has 3M dead tuples on average, over the limit of 2M`.
    pub(super) fn account(&self) -> String {
        let (table, value) = (self.table.as_deref().unwrap_or("the cluster"), self.aim.unit().show(self.value));
        let figure = match self.aim {
            Aim::Dead => format!("{table} has {value} dead tuples on average"),
            Aim::Bloat => format!("{table} gains {value} of bloat"),
            Aim::XidAge => format!("{table} reaches an XID age of {value}"),
            Aim::MultixactAge => format!("{table} reaches a multixact age of {value}"),
            Aim::LongestVacuum => format!("a vacuum of {table} takes {value}"),
            Aim::Visibility => format!("on average {value} of {table} are not all-visible"),
            Aim::Stall => format!("queries on {table} wait {value} because of a vacuum"),
            Aim::Io => format!("vacuum reads and writes up to {value}"),
            Aim::Memory => format!("the workers may use {value}"),
            Aim::Workers => format!("there are {value} workers"),
        };
        let side = if self.is_met() { "too near" } else { "over" };
        format!("{figure}, {side} the limit of {}", self.aim.unit().show(self.limit))
    }
}

/// The reading that uses most of its limit; of equal ones, the first.
pub(super) fn hardest<'a>(readings: impl IntoIterator<Item = &'a Reading>) -> Option<&'a Reading> {
    readings.into_iter().min_by(|a, b| b.ratio_to_limit().total_cmp(&a.ratio_to_limit()))
}
