//! Adding a visit to a store.

use std::time::Duration;

use rusqlite::{OptionalExtension, Transaction, TransactionBehavior, params};
use vacsim_diagnose::watched::Event;
use vacsim_ingest::statistics::Statistics;
use vacsim_live::capture::{Place, Stage, Visit};

use super::part::{self, Batch, Part};
use super::{Entry, Store, thin, to_json};
use crate::error::{Result, StoreError};
use crate::events;
use crate::schedule::{Progress, now_s};

/// Old samples are dropped once in each stretch of this length.
const THINNING_S: f64 = 3600.0;

impl Store {
    /// Says which servers are watched from now on, and how often. Those of earlier watches keep their samples.
    pub fn list<'a>(&self, names: impl IntoIterator<Item = &'a str>, every: Option<Duration>) -> Result<()> {
        let transaction = self.begin()?;
        transaction.execute("UPDATE server SET is_listed = 0", [])?;
        for name in names {
            transaction.execute(
                "INSERT INTO server (name, every_s) VALUES (?1, ?2)
                ON CONFLICT DO UPDATE SET is_listed = 1, every_s = coalesce(?2, every_s)",
                params![name, every.map(|every| every.as_secs_f64())],
            )?;
        }
        Ok(transaction.commit()?)
    }

    /// Where the last visit left off. One that this release cannot read only means that the next begins anew.
    pub(crate) fn place(&self, server: &Entry) -> Result<Option<Place>> {
        let mut statement = self.connection.prepare_cached("SELECT json FROM place WHERE server = ?1")?;
        let json: Option<String> = statement.query_row([server.id], |row| row.get(0)).optional()?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
    }

    /// Records why a server gave no sample.
    pub(crate) fn fail(&self, server: &Entry, error: &str) -> Result<()> {
        self.connection.execute("UPDATE server SET error = ?2 WHERE id = ?1", params![server.id, error])?;
        Ok(())
    }

    /// Stores all of a visit, or nothing of it.
    pub fn add(&self, name: &str, visit: &Visit) -> Result<()> {
        let (batches, at_s) = (part::batches(visit), visit.at_s);
        let packed = batches.iter().map(|batch| part::pack(&batch.lines.join("\n"))).collect::<Result<Vec<_>>>()?;
        let transaction = self.begin()?;
        let server = self.server(name)?;
        for event in self.events_of(&server, visit, &batches)? {
            transaction.execute("INSERT INTO event VALUES (?1, ?2, ?3)", params![server.id, at_s, to_json(&event)])?;
        }
        if let Some(before) = server.progress.filter(|_| visit.after_break) {
            let sql = "UPDATE sample SET edge = -1 WHERE server = ?1 AND part = ?2 AND at_s = ?3 AND edge = 0";
            transaction.execute(sql, params![server.id, Part::Counters, before.last_at_s])?;
        }
        let sql = "INSERT INTO sample (server, part, at_s, database, edge, lines) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        for (Batch { part, database, .. }, lines) in batches.iter().zip(packed) {
            let edge = visit.after_break && *part == Part::Counters;
            transaction.prepare_cached(sql)?.execute(params![server.id, part, at_s, database, edge, lines])?;
        }
        transaction
            .prepare_cached("INSERT INTO place VALUES (?1, ?2) ON CONFLICT DO UPDATE SET json = ?2 WHERE json <> ?2")?
            .execute(params![server.id, to_json(&visit.place)])?;

        let has = |stage| visit.lines.iter().any(|line| line.stage == stage);
        let has_sizes = batches.iter().any(|batch| batch.part == Part::Sizes);
        let progress = Progress::after(server.progress, at_s, has_sizes, has(Stage::Opening), has(Stage::Closing));
        transaction
            .prepare_cached("UPDATE server SET sampled_at_s = ?2, error = NULL, progress = ?3 WHERE id = ?1")?
            .execute(params![server.id, now_s(), to_json(&progress)])?;
        if server.progress.is_some_and(|before| (before.last_at_s / THINNING_S).floor() != (at_s / THINNING_S).floor())
        {
            // A clock that leaps ahead must not age all the samples.
            thin::thin(&transaction, server.id, (at_s - progress.pause_s.max(0.0)).min(now_s()))?;
        }
        Ok(transaction.commit()?)
    }

    pub(super) fn begin(&self) -> Result<Transaction<'_>> {
        Ok(Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?)
    }

    /// Holds the catalogs that a visit has read against those that were stored last.
    fn events_of(&self, server: &Entry, visit: &Visit, batches: &[Batch<'_>]) -> Result<Vec<Event>> {
        let catalogs = || batches.iter().filter(|batch| matches!(batch.part, Part::Server | Part::Tables));
        if server.progress.is_none() || catalogs().next().is_none() {
            return Ok(Vec::new());
        }
        let (mut old, mut new) = (Statistics::default(), Statistics::default());
        for batch in catalogs() {
            new.enter(batch.database);
            batch.lines.iter().try_for_each(|line| new.add(line)).map_err(StoreError::damaged)?;
            let stored = self.last_row(server, batch.part, batch.database, f64::MAX)?;
            stored.iter().try_for_each(|row| self.replay(row, &mut old))?;
        }
        let systems = self.place(server)?.and_then(|place| place.system).zip(visit.place.system.as_ref());
        let is_replaced = systems.is_some_and(|(old, new)| old != *new);
        Ok(events::between(&old, &new, visit, is_replaced))
    }
}
