//! A log summed up by table.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::alarms::Alarms;
use super::horizon::{self, XidClock};
use super::limit::Limit;
use super::throttle::{Throttle, TimeSpent};
use super::vacuum::LoggedVacuum;
use super::words::LANGUAGES;
use crate::locks::LockQueue;
use crate::time::{Time, Zone};
use crate::unread;

/// Tables that are summed up one by one. Any further ones share a line.
pub const TABLES: usize = 100_000;
const OTHER_TABLES: &str = "(other tables)";
const UNREAD_EXAMPLES: usize = 5;

/// What a log holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Summary {
    /// Lines in all files.
    pub lines: u64,
    /// Completed vacuums that were read.
    pub read: u64,
    /// Those of them whose entry was cut short.
    pub cut_short: u64,
    /// Entries that looked like vacuums and could not be read.
    pub unread: u64,
    /// The first few of those.
    pub unread_examples: Vec<Unread>,
    /// The other messages that were not understood, one for each kind.
    pub unknown_messages: Vec<unread::Unread>,
    /// The waits for a table's lock.
    #[serde(skip)]
    pub lock_queues: Vec<LockQueue>,
    /// Automatic ANALYZEs.
    pub analyzes: u64,
    /// Autovacuum tasks cancelled by a lock request.
    pub cancelled: u64,
    /// Vacuums skipped for want of a lock or of the table.
    pub skipped: u64,
    /// Warnings that the horizon is far in the past.
    pub horizon_warnings: u64,
    /// Warnings of wraparound, and commands refused because of it.
    pub wraparound_warnings: u64,
    /// What the server complained of.
    pub alarms: Alarms,
    /// XIDs used a second, from the cutoffs that the entries state.
    pub xid_rate: Option<f64>,
    /// The major versions that write entries like these, if that can be told.
    #[serde(skip)]
    pub versions: Option<std::ops::RangeInclusive<u8>>,
    /// The earliest message of any kind, in seconds since 1970.
    pub first_at: Option<f64>,
    /// The latest.
    pub last_at: Option<f64>,
    /// The zone of the times. Unless it is known, they are those of the log's own clock, and not of UTC.
    #[serde(skip)]
    pub zone: Zone,
    /// The shortest autovacuum, which bounds `log_autovacuum_min_duration`.
    pub shortest_s: Option<f64>,
    /// The tables, the one that was vacuumed longest first.
    pub tables: Vec<TableSummary>,
    /// Damage to the files.
    pub notes: Vec<String>,
    /// Whether anything in it looks like a server's message.
    #[serde(skip)]
    pub has_messages: bool,
}

/// An entry that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Unread {
    /// The file.
    pub file: String,
    /// From 1.
    pub line: u64,
    /// Why not.
    pub reason: String,
}

impl std::fmt::Display for Unread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}: an entry was not read: {}", self.file, self.line, self.reason)
    }
}

/// The vacuums of one table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct TableSummary {
    /// Its database, if the entries name it.
    pub database: Option<String>,
    /// `schema.name`.
    pub table: String,
    /// Completed vacuums.
    pub runs: u64,
    /// Those to prevent wraparound.
    pub forced: u64,
    /// Those that tripped the failsafe.
    pub failsafe: u64,
    /// Autovacuums that were cancelled. They count nowhere else.
    pub cancelled: u64,
    /// Their time in all.
    pub elapsed_s: f64,
    /// The longest.
    pub longest_s: f64,
    /// Index rounds.
    pub index_scans: u64,
    /// The most in one vacuum.
    pub index_scans_most: u64,
    /// Tuples removed.
    pub tuples_removed: u64,
    /// The most dead tuples that the horizon kept from one vacuum.
    pub not_removable_peak: u64,
    /// How many vacuums each thing limited.
    pub limited_by: BTreeMap<Limit, u64>,
    /// Where their time went.
    #[serde(skip)]
    pub time: TimeSpent,
    /// The dead tuples that they cleared.
    #[serde(skip)]
    pub cleared: u64,
    /// Some of them in full, if any ended.
    #[serde(skip)]
    pub entries: Option<Box<KeyEntries>>,
}

/// The vacuums of a table that say most about it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KeyEntries {
    /// The earliest.
    pub first: LoggedVacuum,
    /// The latest.
    pub last: LoggedVacuum,
    /// Of those that the horizon limited, the one that kept most.
    pub held: Option<LoggedVacuum>,
    /// Of those with several index passes, the one that had most.
    pub multi_pass: Option<LoggedVacuum>,
}

impl KeyEntries {
    fn add(&mut self, vacuum: &LoggedVacuum) {
        if vacuum.ended_at.zip(self.first.ended_at).is_some_and(|(own, first)| own < first) {
            self.first.clone_from(vacuum);
        }
        if vacuum.ended_at.zip(self.last.ended_at).is_none_or(|(own, last)| own >= last) {
            self.last.clone_from(vacuum);
        }
        let most_kept = self.held.as_ref().and_then(|held| held.tuples_not_removable);
        if vacuum.limited_by == Some(Limit::Horizon) && vacuum.tuples_not_removable > most_kept {
            self.held = Some(vacuum.clone());
        }
        if vacuum.index_scans > self.multi_pass.as_ref().map_or(Some(1), |most| most.index_scans) {
            self.multi_pass = Some(vacuum.clone());
        }
    }
}

impl Summary {
    /// Whether the text has anything of a server's log.
    pub fn is_of_a_log(&self) -> bool {
        self.has_messages || self.read + self.unread > 0
    }

    /// Every part that was not understood.
    pub fn all_unread(&self) -> impl Iterator<Item = unread::Unread> {
        let entries = self.unread_examples.iter().map(|entry| unread::Unread {
            file: entry.file.clone(),
            line: Some(entry.line),
            what: format!("an entry of a vacuum: {}", entry.reason),
        });
        entries.chain(self.unknown_messages.iter().cloned())
    }

    /// A time on the scale of the log's times; one without a zone is in the log's. Or else why the two cannot be compared.
    pub fn place(&self, time: &Time) -> Result<f64, String> {
        match (&self.zone, &time.zone) {
            (Zone::East(_), Zone::East(_)) => Ok(time.seconds()),
            (own, given) if own == given || *given == Zone::Absent => Ok(Time { zone: own.clone(), ..*time }.seconds()),
            (Zone::East(_), given) => Err(format!("the offset of {given} is not known; write it, as in +08 or -06")),
            (Zone::Absent, _) => Err("the log names no time zone; give the time as the log shows it".to_owned()),
            (own, _) => {
                Err(format!("the offset of the log's time zone {own} is not known; give the time as the log shows it"))
            }
        }
    }

    /// Why no vacuum was read, and what to do about it; `None` if one was.
    pub fn why_empty(&self) -> Option<String> {
        Some(match self.unread_examples.first() {
            _ if self.read > 0 => return None,
            Some(example) => format!("no vacuum could be read, of {} that looked like one; {example}", self.unread),
            None if self.has_messages => format!(
                "the log has no vacuum; the server logs only those that last log_autovacuum_min_duration (off up to 14, \
                 10min from 15), so set that to 0. Entries are read in {LANGUAGES}"
            ),
            None => "this does not look like a log of PostgreSQL: no line has a message of a server".to_owned(),
        })
    }
}

/// A summary being made.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) totals: Summary,
    pub(super) notes: Vec<String>,
    positions: HashMap<String, usize>,
    xids: XidClock,
}

impl Tally {
    pub(super) fn message(&mut self, time: Option<f64>) {
        let totals = &mut self.totals;
        totals.has_messages = true;
        if let Some(time) = time {
            totals.first_at = Some(totals.first_at.map_or(time, |first| first.min(time)));
            totals.last_at = Some(totals.last_at.map_or(time, |last| last.max(time)));
        }
    }

    pub(super) fn unread(&mut self, file: &str, line: u64, reason: &str) {
        self.totals.unread += 1;
        if self.totals.unread_examples.len() < UNREAD_EXAMPLES {
            self.totals.unread_examples.push(Unread { file: file.to_owned(), line, reason: reason.to_owned() });
        }
    }

    pub(super) fn table(&mut self, database: Option<&str>, table: &str) -> &mut TableSummary {
        let key = [database.unwrap_or_default(), table].join(".");
        let tables = &self.totals.tables;
        if tables.len() >= TABLES && table != OTHER_TABLES && !self.positions.contains_key(&key) {
            return self.table(None, OTHER_TABLES);
        }
        let tables = &mut self.totals.tables;
        let position = *self.positions.entry(key).or_insert_with(|| {
            let (database, table) = (database.map(str::to_owned), table.to_owned());
            tables.push(TableSummary { database, table, ..TableSummary::default() });
            tables.len() - 1
        });
        &mut tables[position]
    }

    /// Counts a vacuum, and fills in what limited it.
    pub(super) fn add(&mut self, vacuum: &mut LoggedVacuum, throttle: Option<Throttle>) {
        self.totals.read += 1;
        self.totals.cut_short += u64::from(vacuum.cut_short);
        self.totals.versions = vacuum.versions.clone().or(self.totals.versions.take());
        self.xids.add(vacuum);
        if vacuum.automatic && !vacuum.cut_short {
            self.totals.shortest_s = Some(self.totals.shortest_s.map_or(vacuum.elapsed_s, |s| s.min(vacuum.elapsed_s)));
        }
        let (xid_rate, time) = (self.xids.rate(), TimeSpent::of(vacuum, throttle));
        let table = self.table(vacuum.database.as_deref(), &vacuum.table);
        vacuum.limited_by = if horizon::is_held(vacuum, table.entries.as_ref().map(|entries| &entries.last), xid_rate) {
            Some(Limit::Horizon)
        } else if vacuum.index_scans > Some(1) {
            Some(Limit::Memory)
        } else {
            time.map(|time| time.limit())
        };
        let first = || KeyEntries { first: vacuum.clone(), last: vacuum.clone(), held: None, multi_pass: None };
        table.entries.get_or_insert_with(|| Box::new(first())).add(vacuum);
        table.time.add(time.unwrap_or_default());
        table.cleared = table.cleared.saturating_add(vacuum.cleared());
        table.runs += 1;
        table.forced += u64::from(vacuum.wraparound);
        table.failsafe += u64::from(vacuum.failsafe);
        table.elapsed_s = ((table.elapsed_s + vacuum.elapsed_s) * 1e3).round() / 1e3;
        table.longest_s = table.longest_s.max(vacuum.elapsed_s);
        table.index_scans = table.index_scans.saturating_add(vacuum.index_scans.unwrap_or(0));
        table.index_scans_most = table.index_scans_most.max(vacuum.index_scans.unwrap_or(0));
        table.tuples_removed = table.tuples_removed.saturating_add(vacuum.tuples_removed.unwrap_or(0));
        table.not_removable_peak = table.not_removable_peak.max(vacuum.tuples_not_removable.unwrap_or(0));
        if let Some(limit) = vacuum.limited_by {
            *table.limited_by.entry(limit).or_default() += 1;
        }
    }

    pub(super) fn finish(mut self, zone: Zone) -> Summary {
        if let Zone::Unknown(name) = &zone {
            self.notes.push(format!(
                "The offset of the log's time zone {name} is not known, so its times are given as its clock shows them, \
                 and not in UTC."
            ));
        }
        self.totals.has_messages |= self.totals.alarms != Alarms::default();
        self.totals.tables.sort_by(|a, b| b.elapsed_s.total_cmp(&a.elapsed_s));
        Summary { notes: self.notes, zone, xid_rate: self.xids.rate(), ..self.totals }
    }
}
