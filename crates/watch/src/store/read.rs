//! From a server's stored lines to the statistics that a capture of that whole time would have given.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::params;
use serde::Deserialize;
use vacsim_diagnose::watched::EventKind;
use vacsim_ingest::statistics::{Oid, Statistics};

use super::part::{self, Part};
use super::span::{self, Span};
use super::{Entry, Store};
use crate::error::{Result, StoreError};
use crate::lineage;

/// A row of `sample`, without its lines.
#[derive(Clone, Debug)]
pub(super) struct Row {
    id: i64,
    at_s: f64,
    database: String,
    edge: i8,
}

impl Store {
    /// What was seen of a server in a span of time.
    pub fn statistics(&self, server: &Entry, span: Span) -> Result<Statistics> {
        // One snapshot, whatever the writer adds and drops meanwhile.
        let _snapshot = self.connection.unchecked_transaction()?;
        // Samples lie beyond the last if the server's clock was set back.
        let (from_s, until_s) = (span.from_s, span.until_s.min(server.last_at_s()));
        let replaced = self.events(server, from_s)?.into_iter().filter(|it| it.kind == EventKind::Replaced);
        let starts: Vec<_> = [from_s].into_iter().chain(replaced.map(|it| it.at).filter(|at| *at <= until_s)).collect();
        let ends = starts[1..].iter().map(|start_s| start_s.next_down()).chain([until_s]);
        let mut latest = None;
        for (from_s, until_s) in starts.iter().zip(ends) {
            if let Some(mut statistics) = self.of_one_cluster(server, Span { from_s: *from_s, until_s, ..span })? {
                lineage::join(&mut statistics, latest);
                latest = Some(statistics);
            }
        }
        latest.ok_or_else(|| StoreError::NoSample { server: server.name.clone(), reason: server.error.clone() })
    }

    fn of_one_cluster(&self, server: &Entry, span: Span) -> Result<Option<Statistics>> {
        let timeline = self.timeline(server, span)?;
        let Some(until_s) = timeline.last().map(|last| last.at_s) else { return Ok(None) };
        let so_far = |part| self.rows(server, part, f64::MIN, until_s);
        let mut statistics = self.catalogs(&so_far(Part::Server)?)?;
        let (tables, closings) = (so_far(Part::Tables)?, last_of_each(so_far(Part::Closing)?));
        let closed_at_s = closings.iter().map(|row| row.at_s).reduce(f64::max);
        let openings = self.rows(server, Part::Opening, f64::MIN, closed_at_s.map_or(until_s, f64::next_down))?;

        // In the order of a capture, whose opening and closing are those of the last window.
        let mut rows = [last_of_each(tables.clone()), last_of_each(openings), timeline, closings].concat();
        rows.retain(|row| statistics.databases.contains_key(&row.database));
        for row in &rows {
            self.replay(row, &mut statistics)?;
        }
        for row in rows.iter().filter(|row| row.edge > 0) {
            lineage::mark_break(&mut statistics, &row.database, row.at_s);
        }
        self.define_dropped_tables(&tables, &mut statistics)?;
        for row in self.rows(server, Part::Notes, closed_at_s.unwrap_or(span.from_s), until_s)?.iter().rev() {
            self.lines(row)?.lines().for_each(|note| statistics.note(note));
        }
        statistics.host = self.place(server)?.and_then(|place| place.host);
        Ok(statistics.is_sampled().then_some(statistics))
    }

    /// The counters that are read, and the sizes and statements, which get their time from the counters that follow.
    fn timeline(&self, server: &Entry, span: Span) -> Result<Vec<Row>> {
        let rows = |part| self.rows(server, part, span.from_s, span.until_s);
        let (mut sizes, mut counters, mut totals) =
            (rows(Part::Sizes)?, rows(Part::Counters)?, rows(Part::Statements)?);
        // Totals from before a restart or a reset may have been lost.
        let whole_since_s = counters.iter().rfind(|row| row.edge > 0).map_or(f64::MIN, |row| row.at_s);
        totals.retain(|row| row.at_s >= whole_since_s);
        let ends = totals.first().zip(totals.last()).map(|(first, last)| (first.at_s, last.at_s));
        let middle = ends.and_then(|(first_s, last_s)| totals.iter().rfind(|row| 2.0 * row.at_s <= first_s + last_s));
        let middle_s = middle.map(|row| row.at_s);
        totals.retain(|row| [ends.map(|it| it.0), middle_s, ends.map(|it| it.1)].contains(&Some(row.at_s)));

        let choose = |rows: &[Row], most| span::choose(rows.iter().map(|row| row.at_s).collect(), most);
        let mut times = choose(&sizes, span.samples / 4);
        sizes.retain(|row| times.contains(&row.at_s.to_bits()));
        times.extend(choose(&counters, span.samples).into_iter().chain(totals.iter().map(|row| row.at_s.to_bits())));
        counters.retain(|row| row.edge != 0 || times.contains(&row.at_s.to_bits()));
        let mut rows = [totals, sizes, counters].concat();
        rows.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
        Ok(rows)
    }

    /// The server as it was last seen from each database that still exists.
    fn catalogs(&self, views: &[Row]) -> Result<Statistics> {
        let (mut statistics, mut views) = (Statistics::default(), last_of_each(views.to_vec()));
        views.sort_by(|a, b| b.at_s.total_cmp(&a.at_s).then(a.id.cmp(&b.id)));
        for view in &views {
            let newest = statistics.server.as_ref();
            if newest.is_none_or(|server| server.databases.iter().any(|entry| entry.name == view.database)) {
                self.replay(view, &mut statistics)?;
            }
        }
        Ok(statistics)
    }

    /// Gives each table that is gone its last definition, from which the life of a partition is learned.
    fn define_dropped_tables(&self, catalogs: &[Row], statistics: &mut Statistics) -> Result<()> {
        #[derive(Deserialize)]
        struct Line {
            table: Table,
        }
        #[derive(Deserialize)]
        struct Table {
            oid: Oid,
        }

        let mut wanted = BTreeMap::<usize, BTreeSet<Oid>>::new();
        for (name, database) in &statistics.databases {
            let undefined = database.relations.iter().filter(|(_, relation)| relation.definition.is_none());
            for (oid, last) in undefined.filter_map(|(oid, relation)| Some((*oid, relation.readings.last()?))) {
                let at = catalogs.iter().rposition(|row| row.database == *name && row.at_s <= last.at_s);
                if let Some(at) = at.filter(|_| Some(last.at_s) < database.sampled_at_s) {
                    wanted.entry(at).or_default().insert(oid);
                }
            }
        }
        for (at, oids) in wanted {
            statistics.enter(&catalogs[at].database);
            for line in self.lines(&catalogs[at])?.lines() {
                if oids.contains(&super::from_json::<Line>(line)?.table.oid) {
                    statistics.add(line).map_err(StoreError::damaged)?;
                }
            }
        }
        Ok(())
    }

    fn rows(&self, server: &Entry, part: Part, from_s: f64, until_s: f64) -> Result<Vec<Row>> {
        let sql = "SELECT id, at_s, database, edge FROM sample
            WHERE server = ?1 AND part = ?2 AND at_s BETWEEN ?3 AND ?4 ORDER BY at_s";
        let mut statement = self.connection.prepare_cached(sql)?;
        let rows = statement.query_and_then(params![server.id, part, from_s, until_s], |row| {
            let (id, at_s, database, edge) = row.try_into()?;
            Ok(Row { id, at_s, database, edge })
        })?;
        rows.collect()
    }

    pub(super) fn last_row(&self, server: &Entry, part: Part, database: &str, until_s: f64) -> Result<Option<Row>> {
        Ok(self.rows(server, part, f64::MIN, until_s)?.into_iter().rfind(|row| row.database == database))
    }

    fn lines(&self, row: &Row) -> Result<String> {
        let mut statement = self.connection.prepare_cached("SELECT lines FROM sample WHERE id = ?1")?;
        part::unpack(&statement.query_row([row.id], |row| row.get::<_, Vec<u8>>(0))?)
    }

    pub(super) fn replay(&self, row: &Row, statistics: &mut Statistics) -> Result<()> {
        statistics.enter(&row.database);
        self.lines(row)?.lines().try_for_each(|line| statistics.add(line)).map_err(StoreError::damaged)
    }
}

/// The last row of each database.
fn last_of_each(rows: Vec<Row>) -> Vec<Row> {
    rows.into_iter().map(|row| (row.database.clone(), row)).collect::<BTreeMap<_, _>>().into_values().collect()
}
