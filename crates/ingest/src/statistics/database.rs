//! What was seen of one database, and of each relation in it.

use std::collections::{BTreeMap, HashMap};

use super::activity::Pulse;
use super::catalog::{ColumnProfile, Definition, Oid, Server};
use super::counters::{CatalogChurn, Reading, Usage};
use super::pages::{PendingList, RowSample, VisibilityMap};
use super::record::Sample;
use super::statements::{Run, StatementCount};

/// Of a window's start, middle and end.
const KEPT_STATEMENTS: usize = 3;

/// One database.
#[derive(Clone, Debug, Default)]
pub struct Database {
    /// The server as last seen from it.
    pub view: Option<Server>,
    /// Tables, TOAST tables and indexes.
    pub relations: BTreeMap<Oid, Relation>,
    /// The first totals of `pg_stat_statements`, and the latest two after those.
    pub statements: Vec<Vec<StatementCount>>,
    /// The time of the sample that followed each of them, as far as one has.
    pub statements_at_s: Vec<f64>,
    /// At each sample, the time and the calls so far of each statement that writes many rows at once.
    pub(super) job_calls: Vec<(f64, BTreeMap<String, f64>)>,
    /// The time of its first sample.
    pub(super) first_sampled_at_s: Option<f64>,
    /// The time of its last sample.
    pub sampled_at_s: Option<f64>,
    /// Its connections then, without that of the capture.
    pub clients: u32,
    /// The relations that were being vacuumed then.
    pub vacuuming: Vec<Oid>,
    /// `stats_reset`.
    pub reset_at_s: Option<f64>,
    /// The time and its catalogs' totals at the first sample, and at the latest if there are two.
    pub churn: Vec<(f64, CatalogChurn)>,
    /// Sizes that wait for the next sample to give them their time.
    undated: BTreeMap<Oid, u32>,
    /// A sample has been taken since the server was last described, as that is at each end of a window.
    pub(super) is_in_window: bool,
}

/// A table, a TOAST table or an index.
#[derive(Clone, Debug, Default)]
pub struct Relation {
    /// Only a table has one.
    pub definition: Option<Definition>,
    /// In the order of time. Of a stretch without change, only the ends are kept. An index has none.
    pub readings: Vec<Reading>,
    /// If it was being vacuumed: for a page of each of some equal parts of it, whether that was in shared buffers.
    pub in_buffers: Vec<bool>,
    /// Its latest size.
    pub pages: Option<u32>,
    /// Each time at which its size was read, and that size.
    pub sizes: Vec<(f64, u32)>,
    /// Each time at which its scans were read, and those.
    pub usage: Vec<(f64, Usage)>,
    /// From `pg_stats`, by column.
    pub profile: BTreeMap<String, ColumnProfile>,
    /// Its visibility map at the end of the window.
    pub map: Option<VisibilityMap>,
    /// Of a GIN index, its pending list at the end of the window.
    pub pending: Option<PendingList>,
    /// A sample of its rows at the end of the window, or else at the start.
    pub rows: Option<RowSample>,
    /// If that is of the end: a sample of the same pages at the start.
    pub rows_before: Option<RowSample>,
    /// Of a table that was read only once: the time in which its counters have gathered, if that is known.
    pub counted_s: Option<f64>,
    /// Likewise, the dead tuples that its last logged vacuum cleared.
    pub cleared: f64,
    /// The sample at the start of a window that has not ended yet.
    pub(super) opening_rows: Option<RowSample>,
    /// Its definition and its profile as they were first read.
    pub(super) first_definition: Option<Definition>,
    pub(super) first_profile: BTreeMap<String, ColumnProfile>,
}

impl Database {
    pub(super) fn relation(&mut self, oid: Oid) -> &mut Relation {
        self.relations.entry(oid).or_default()
    }

    pub(super) fn resize(&mut self, sizes: BTreeMap<Oid, u32>) {
        sizes.iter().for_each(|(oid, pages)| self.relation(*oid).pages = Some(*pages));
        self.undated = sizes;
    }

    /// A sample that is no later than the last, as when an export was appended twice, is passed over.
    pub(super) fn sample(&mut self, sample: Sample) -> Option<Pulse> {
        let Sample { at_s, next_xid, holders, vacuums, lock_waits, writes, .. } = sample;
        if self.sampled_at_s.is_some_and(|last| at_s <= last) {
            return None;
        }
        let after_reset = self.sampled_at_s.is_some() && self.reset_at_s != sample.reset_at_s;
        // Up to PostgreSQL 14 the time of reset is first set when a database is first used.
        let after_reset = after_reset && sample.reset_at_s.is_some();
        for (oid, state) in sample.tables {
            self.relation(oid).read(Reading { at_s, after_reset, state });
        }
        for (oid, pages) in std::mem::take(&mut self.undated) {
            self.relation(oid).sizes.push((at_s, pages));
        }
        self.first_sampled_at_s.get_or_insert(at_s);
        self.statements_at_s.resize(self.statements.len(), at_s);
        self.is_in_window = true;
        self.churn.truncate(1);
        self.churn.extend(sample.created.map(|churn| (at_s, churn)));
        (self.sampled_at_s, self.reset_at_s, self.vacuuming) = (Some(at_s), sample.reset_at_s, sample.vacuuming);
        self.clients = sample.clients.max(0).unsigned_abs();
        Some(Pulse {
            at_s,
            next_xid,
            next_multixact: sample.next_multixact.into(),
            holders,
            vacuums,
            lock_waits,
            writes,
        })
    }

    pub(super) fn define(&mut self, table: Definition) {
        let is_opening = self.sampled_at_s.is_none();
        let relation = self.relation(table.oid);
        relation.first_definition = relation.first_definition.take().or_else(|| is_opening.then(|| table.clone()));
        relation.definition = Some(table);
    }

    pub(super) fn profile(&mut self, oid: Oid, columns: BTreeMap<String, ColumnProfile>) {
        if self.sampled_at_s.is_none() {
            self.relation(oid).first_profile.clone_from(&columns);
        }
        self.relation(oid).profile = columns;
    }

    pub(super) fn sample_rows(&mut self, rows: RowSample) {
        let (is_closing, relation) = (self.is_in_window, self.relation(rows.oid));
        if is_closing {
            (relation.rows_before, relation.rows) = (relation.opening_rows.take(), Some(rows));
        } else {
            relation.rows.get_or_insert_with(|| rows.clone());
            relation.opening_rows = Some(rows);
        }
    }

    pub(super) fn count_statements(&mut self, totals: Vec<StatementCount>) {
        if self.statements.len() == KEPT_STATEMENTS {
            self.statements.remove(1);
            if self.statements_at_s.len() > 1 {
                self.statements_at_s.remove(1);
            }
        }
        self.statements.push(totals);
    }

    pub(super) fn count_jobs(&mut self, at_s: f64, calls: BTreeMap<String, f64>) {
        if self.job_calls.last().is_none_or(|(last_s, _)| *last_s < at_s) {
            self.job_calls.push((at_s, calls));
        }
    }

    /// The `queryid` of each statement that writes many rows at once.
    pub(super) fn job_ids(&self) -> impl Iterator<Item = &str> {
        self.job_calls.last().into_iter().flat_map(|(_, calls)| calls.keys()).map(String::as_str)
    }

    /// When one of those has run.
    pub fn runs(&self, query_id: &str) -> Vec<Run> {
        let calls = |of: &BTreeMap<String, f64>| of.get(query_id).copied().unwrap_or_default();
        let pairs = self.job_calls.iter().zip(self.job_calls.iter().skip(1));
        let runs = pairs.map(|(from, to)| Run { from_s: from.0, to_s: to.0, calls: calls(&to.1) - calls(&from.1) });
        runs.filter(|run| run.calls > 0.0).collect()
    }

    /// Its tables, without their TOAST tables and indexes.
    pub fn tables(&self) -> impl Iterator<Item = (&Definition, &Relation)> {
        self.relations.values().filter_map(|relation| Some((relation.definition.as_ref()?, relation)))
    }

    /// By the table that they name: each statement's counts in the window, and then its totals.
    pub fn statements_by_table(&self) -> HashMap<Oid, Vec<[StatementCount; 2]>> {
        let first = self.statements.first().into_iter().flatten();
        let first: HashMap<_, _> = first.map(|count| ((count.id.as_str(), count.oid), count)).collect();
        let mut by_table = HashMap::<_, Vec<_>>::new();
        for total in self.statements.last().into_iter().flatten() {
            let recent = total.since(first.get(&(total.id.as_str(), total.oid)).copied());
            by_table.entry(total.oid).or_default().push([recent, total.clone()]);
        }
        by_table
    }
}

impl Relation {
    /// Adds a reading that is later than the others.
    pub fn read(&mut self, reading: Reading) {
        let counters = reading.state.counters;
        if let [.., before, last] = &self.readings[..]
            && [before, last].iter().all(|earlier| earlier.state.counters == counters)
            && !(last.after_reset || reading.after_reset)
        {
            self.readings.pop();
        }
        self.readings.push(reading);
    }

    /// Its scans and the times of its last vacuums, as last read.
    pub fn last_usage(&self) -> Option<&Usage> {
        self.usage.last().map(|(_, usage)| usage)
    }

    /// Its size at a time, taken to change evenly between the readings of it.
    pub fn pages_at(&self, at_s: f64) -> Option<f64> {
        let after = self.sizes.partition_point(|(time, _)| *time <= at_s);
        match (self.sizes[..after].last(), self.sizes.get(after)) {
            (Some(&(from_s, from)), Some(&(to_s, to))) => {
                Some(f64::from(from) + (f64::from(to) - f64::from(from)) * (at_s - from_s) / (to_s - from_s))
            }
            (None, Some(&(_, first))) => Some(first.into()),
            (_, None) => self.pages.map(f64::from),
        }
    }
}
