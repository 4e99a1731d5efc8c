//! A finding, as plain data.

use std::collections::BTreeMap;

use serde::Serialize;
use vacsim::report::RelationName;
use vacsim_change::{Variant, shell_quote};
use vacsim_pg::Calendar;
use vacsim_pg::human::duration;

/// Something that is wrong. Its text holds table names as they are, so escape it for its medium.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// What kind of trouble it is.
    pub kind: FindingKind,
    /// How bad it is.
    pub severity: Severity,
    /// The tables that it is about, the worst first. The sentences name only the first few.
    pub tables: Vec<String>,
    /// The same by their full names.
    pub relations: Vec<RelationName>,
    /// When it first holds, from the start of the run; none outside a run.
    pub first_s: Option<f64>,
    /// The times between which that lies.
    pub first_range_s: Option<TimeRange>,
    /// What a user would notice, in one sentence.
    pub symptom: String,
    /// The numbers that its sentences state.
    pub figures: BTreeMap<Figure, f64>,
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct TimeRange {
    /// The earliest.
    pub low: f64,
    /// The latest; none if it may not happen in the run.
    pub high: Option<f64>,
}

impl TimeRange {
    /// `between 3 d and 4.5 d`, unless the ends are too close to matter.
    pub fn words(self) -> Option<String> {
        let low = duration(self.low);
        match self.high {
            Some(high) if self.low >= 0.9 * high || duration(high) == low => None,
            Some(high) => Some(format!("between {low} and {} into the run", duration(high))),
            None => Some(format!("{low} into the run at the earliest, and perhaps not within it")),
        }
    }
}

/// One step away from wraparound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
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

    /// With a number that it states, if that is known.
    pub(crate) fn stating(mut self, figure: Figure, value: impl Into<Option<f64>>) -> Self {
        self.figures.extend(value.into().map(|value| (figure, value)));
        self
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

macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident $name:literal $title:literal,)*) => {
        /// A kind of trouble.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
        #[non_exhaustive]
        pub enum FindingKind {
            #[default]
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl FindingKind {
            /// Its name, as in JSON.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Its name in a heading.
            pub const fn title(self) -> &'static str {
                match self { $(Self::$variant => $title,)* }
            }
        }
    };
}

kinds! {
    /// Something old keeps vacuum from removing dead rows or freezing.
    HeldHorizon "held_horizon" "Held horizon",
    /// Autovacuum is switched off, for the server or a table.
    AutovacuumOff "autovacuum_off" "Autovacuum is off",
    /// XID age nears or reaches PostgreSQL's limits.
    Wraparound "wraparound" "Wraparound",
    /// Queries wait for a lock, or autovacuum keeps being cancelled.
    LockStall "lock_stall" "Lock stall",
    /// Tables that are due wait for a worker.
    Starved "starved" "Starved of workers",
    /// Vacuum cannot keep up, and sleeps in the cost delay.
    ThrottleBound "throttle_bound" "Throttle-bound vacuum",
    /// Vacuum cannot keep up, and waits for the device or the CPU.
    DiskBound "disk_bound" "Disk-bound vacuum",
    /// Dead TIDs outgrow vacuum's memory, so indexes are read several times.
    IndexPasses "index_passes" "Several index passes",
    /// Much piles up before vacuum starts.
    LateTrigger "late_trigger" "Late trigger",
    /// Vacuums run often and achieve little.
    TooFrequent "too_frequent" "Futile vacuums",
    /// A table or index is far larger than its rows need, or keeps growing beyond that.
    Bloat "bloat" "Bloat",
    /// Vacuums end with an error, or workers do not start.
    VacuumFailing "vacuum_failing" "Failing vacuum",
    /// Multixact IDs, or the space for their members, near or reach PostgreSQL's limits.
    MultixactWraparound "multixact_wraparound" "Multixact wraparound",
    /// A table or an index grows beyond 32 TB, or the disk is full.
    SizeLimit "size_limit" "Size limit",
    /// A setting is risky whatever the workload.
    RiskySetting "risky_setting" "Risky setting",
    /// A large index that no query reads.
    UnusedIndex "unused_index" "Unused index",
    /// Counters were lost, or a table was never analyzed.
    StaleStatistics "stale_statistics" "Stale statistics",
    /// A table behaves in a way that the scenario does not reproduce, or that the input does not explain.
    Unexplained "unexplained" "Unexplained",
}

/// A number that a finding states. It is about the first of the finding's tables, or else about the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Figure {
    /// `n_dead_tup` at the worst that this cause brings.
    DeadTuples,
    /// The live rows at that time.
    LiveTuples,
    /// The dead tuples above which it is due: now, or at the end of a run.
    VacuumThreshold,
    /// Inserted rows that are not marked all-visible.
    NewRows,
    /// The greatest XID age.
    XidAge,
    /// The greatest multixact age.
    MultixactAge,
    /// The longest wait for a worker or a lock.
    WaitS,
    /// The longest vacuum.
    LongestVacuumS,
    /// Vacuums that were futile, cancelled, skipped or failed, as the kind says.
    Vacuums,
    /// The most passes over the indexes in one vacuum.
    IndexPasses,
    /// The size of the heap, index, slot's WAL or disk that it names.
    Bytes,
    /// The size that would do.
    NeededBytes,
}

/// How bad a finding is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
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
