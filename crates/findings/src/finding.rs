//! A finding, as plain data.

use serde::Serialize;
use vacsim_change::{Variant, shell_quote};
use vacsim_pg::Calendar;
use vacsim_pg::human::duration;

/// Something that is wrong. Its text holds table names as they are, so escape it for its medium.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What kind of trouble it is.
    pub kind: FindingKind,
    /// How bad it is.
    pub severity: Severity,
    /// The tables that it is about, the worst first. The sentences name only the first few.
    pub tables: Vec<String>,
    /// When it first holds, from the start of the run; none outside a run.
    pub first_s: Option<f64>,
    /// The times between which that lies.
    pub first_range_s: Option<TimeRange>,
    /// What a user would notice, in one sentence.
    pub symptom: String,
    /// Why it happens.
    pub cause: String,
    /// The figures that show it, a line each.
    pub evidence: Vec<String>,
    /// What to do.
    pub remedy: String,
    /// The arguments after `vacsim compare SCENARIO` that try the remedy, not yet quoted.
    pub compare: Vec<String>,
    /// Statements to look further or to mend it, in their order. One may have several lines.
    pub sql: Vec<String>,
    /// The changes that `compare` stands for.
    #[serde(skip)]
    pub variants: Vec<Variant>,
    /// The kinds of finding that follow from it.
    #[serde(skip)]
    pub(crate) consequences: Vec<FindingKind>,
    #[serde(skip)]
    pub(crate) calendar: Calendar,
}

/// The earliest and the latest that something may happen, in seconds from the start of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct TimeRange {
    /// The earliest.
    pub low: f64,
    /// The latest; none if it may not happen in the run.
    pub high: Option<f64>,
}

impl TimeRange {
    /// `between 3 d and 4.5 d`, unless both ends read alike.
    pub fn words(self) -> Option<String> {
        let low = duration(self.low);
        match self.high.map(duration) {
            Some(high) => (high != low).then(|| format!("between {low} and {high} into the run")),
            None => Some(format!("{low} into the run at the earliest, and perhaps not within it")),
        }
    }
}

/// One step away from wraparound.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunbookStep {
    /// What to do, and why.
    pub action: String,
    /// How long it takes.
    pub takes_s: Option<f64>,
    /// Its statements.
    pub sql: Vec<String>,
}

impl Finding {
    /// A finding that has only its symptom so far.
    pub(crate) fn new(kind: FindingKind, severity: Severity, symptom: impl Into<String>) -> Self {
        Self { kind, severity, symptom: symptom.into(), ..Self::default() }
    }

    /// With its cause.
    pub(crate) fn because(self, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    /// With more lines of evidence.
    pub(crate) fn shown_by(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    /// With the kinds of finding that follow from it, if `holds`.
    pub(crate) fn leading_to(mut self, holds: bool, kinds: &[FindingKind]) -> Self {
        self.consequences.extend(kinds.iter().filter(|_| holds));
        self
    }

    /// With the time at which it first holds, where the facts give that outright.
    pub(crate) fn since(self, first_s: Option<f64>) -> Self {
        Self { first_s, ..self }
    }

    /// When it first holds, with its range, as a sentence; none outside a run.
    pub fn when(&self) -> Option<String> {
        let (first_s, range) = (self.first_s?, self.first_range_s?.words());
        let time = match self.calendar.start_s() {
            _ if first_s < 1.0 => "From the start".to_owned(),
            Some(_) => format!("From {}, after {}", self.calendar.show(first_s), duration(first_s)),
            None => format!("After {}", duration(first_s)),
        };
        Some(format!("{time}{}.", range.map(|range| format!(" ({range})")).unwrap_or_default()))
    }

    /// Whether another finding says as much: it is of the same kind, as severe, and about all the same tables.
    pub fn is_covered_by(&self, other: &Self) -> bool {
        let is_alike =
            self.kind == other.kind && (self.kind != FindingKind::Unexplained || self.symptom == other.symptom);
        is_alike && self.severity <= other.severity && self.tables.iter().all(|table| other.tables.contains(table))
    }

    /// The command that tries the remedy, for a POSIX shell. `scenario` is the scenario's own arguments, already quoted.
    pub fn compare_command(&self, scenario: &str) -> Option<String> {
        let variants: Vec<_> = self.compare.iter().map(|argument| shell_quote(argument)).collect();
        (!variants.is_empty()).then(|| format!("vacsim compare {scenario} {}", variants.join(" ")))
    }
}

/// A kind of trouble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// Something old keeps vacuum from removing dead rows or freezing.
    #[default]
    HeldHorizon,
    /// Autovacuum is switched off, for the server or a table.
    AutovacuumOff,
    /// XID age nears or reaches PostgreSQL's limits.
    Wraparound,
    /// Queries wait for a lock, or autovacuum keeps being cancelled.
    LockStall,
    /// Tables that are due wait for a worker.
    Starved,
    /// Vacuum cannot keep up, and sleeps in the cost delay.
    ThrottleBound,
    /// Vacuum cannot keep up, and waits for the device or the CPU.
    DiskBound,
    /// Dead TIDs outgrow vacuum's memory, so indexes are read several times.
    IndexPasses,
    /// Much piles up before vacuum starts.
    LateTrigger,
    /// Vacuums run often and achieve little.
    TooFrequent,
    /// A table or index is far larger than its rows need, or keeps growing beyond that.
    Bloat,
    /// Vacuums end with an error, or workers do not start.
    VacuumFailing,
    /// Multixact IDs, or the space for their members, near or reach PostgreSQL's limits.
    MultixactWraparound,
    /// A table or an index grows beyond 32 TB, or the disk is full.
    SizeLimit,
    /// A setting is risky whatever the workload.
    RiskySetting,
    /// A large index that no query reads.
    UnusedIndex,
    /// Counters were lost, or a table was never analyzed.
    StaleStatistics,
    /// A table behaves in a way that the scenario does not reproduce, or that the input does not explain.
    Unexplained,
}

impl FindingKind {
    /// Its name, as in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::HeldHorizon => "held_horizon",
            Self::AutovacuumOff => "autovacuum_off",
            Self::Wraparound => "wraparound",
            Self::LockStall => "lock_stall",
            Self::Starved => "starved",
            Self::ThrottleBound => "throttle_bound",
            Self::DiskBound => "disk_bound",
            Self::IndexPasses => "index_passes",
            Self::LateTrigger => "late_trigger",
            Self::TooFrequent => "too_frequent",
            Self::Bloat => "bloat",
            Self::VacuumFailing => "vacuum_failing",
            Self::MultixactWraparound => "multixact_wraparound",
            Self::SizeLimit => "size_limit",
            Self::RiskySetting => "risky_setting",
            Self::UnusedIndex => "unused_index",
            Self::StaleStatistics => "stale_statistics",
            Self::Unexplained => "unexplained",
        }
    }

    /// Its name in a heading.
    pub const fn title(self) -> &'static str {
        match self {
            Self::HeldHorizon => "Held horizon",
            Self::AutovacuumOff => "Autovacuum is off",
            Self::Wraparound => "Wraparound",
            Self::LockStall => "Lock stall",
            Self::Starved => "Starved of workers",
            Self::ThrottleBound => "Throttle-bound vacuum",
            Self::DiskBound => "Disk-bound vacuum",
            Self::IndexPasses => "Several index passes",
            Self::LateTrigger => "Late trigger",
            Self::TooFrequent => "Futile vacuums",
            Self::Bloat => "Bloat",
            Self::VacuumFailing => "Failing vacuum",
            Self::MultixactWraparound => "Multixact wraparound",
            Self::SizeLimit => "Size limit",
            Self::RiskySetting => "Risky setting",
            Self::UnusedIndex => "Unused index",
            Self::StaleStatistics => "Stale statistics",
            Self::Unexplained => "Unexplained",
        }
    }
}

/// How bad a finding is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Waste, with no harm to the application yet.
    #[default]
    Notice,
    /// The application pays for it.
    Warning,
    /// An outage, or on the way to one.
    Critical,
}

impl Severity {
    /// Its name, in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Notice => "notice",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}
