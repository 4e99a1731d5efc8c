//! Dropping old samples, so that a store stays bounded.
//!
//! Counters only rise, so a sample that is dropped loses the time of some writes and not their number. That fails
//! across a reset, so the samples on both sides of one stay.

use rusqlite::{Connection, params};

use super::part::Part;
use crate::error::Result;

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;
const DAY: f64 = 86_400.0;
/// Nothing older is kept.
const KEPT_S: f64 = 400.0 * DAY;

/// From each age on, the last sample of each stretch of that length stays. Each length is a multiple of the one before.
type Tiers = &'static [(f64, f64)];

const OF_COUNTERS: Tiers = &[(2.0 * HOUR, MINUTE), (DAY, 10.0 * MINUTE), (15.0 * DAY, HOUR), (64.0 * DAY, DAY)];
const OF_SIZES: Tiers = &[(2.0 * HOUR, 10.0 * MINUTE), (DAY, HOUR), (15.0 * DAY, 6.0 * HOUR), (64.0 * DAY, DAY)];
const OF_CATALOGS: Tiers = &[(2.0 * HOUR, HOUR), (2.0 * DAY, DAY)];
const OF_PAGES: Tiers = &[(2.0 * DAY, DAY)];

/// Sizes come before counters, since they get their time from the counters that were read with them, and keep those.
const PARTS: [(Part, Tiers, f64); 8] = [
    (Part::Sizes, OF_SIZES, KEPT_S),
    (Part::Counters, OF_COUNTERS, KEPT_S),
    (Part::Server, OF_CATALOGS, KEPT_S),
    (Part::Tables, OF_CATALOGS, KEPT_S),
    (Part::Statements, OF_CATALOGS, 64.0 * DAY),
    (Part::Opening, OF_PAGES, 15.0 * DAY),
    (Part::Closing, OF_PAGES, 15.0 * DAY),
    (Part::Notes, OF_CATALOGS, 15.0 * DAY),
];

/// The newest events that are kept of a server, for one whose schema never rests.
const KEPT_EVENTS: u32 = 10_000;

const THIN: &str = "
    DELETE FROM sample WHERE id IN (
        SELECT id FROM (
            SELECT id, at_s, database, row_number() OVER (
                PARTITION BY database, edge, CAST(at_s / iif(edge, min(?4, 3600), ?4) AS INTEGER) ORDER BY at_s DESC) AS rank
            FROM sample WHERE server = ?1 AND part = ?2 AND at_s < ?3) old
        WHERE rank > 1 AND NOT (?2 = 'counters' AND EXISTS (
            SELECT 1 FROM sample WHERE server = ?1 AND part = 'sizes' AND at_s = old.at_s AND database = old.database)))";

pub(super) fn thin(connection: &Connection, server: i64, now_s: f64) -> Result<()> {
    for (part, tiers, kept_s) in PARTS {
        let sql = "DELETE FROM sample WHERE server = ?1 AND part = ?2 AND at_s < ?3";
        connection.prepare_cached(sql)?.execute(params![server, part, now_s - kept_s])?;
        for (age_s, length_s) in tiers {
            connection.prepare_cached(THIN)?.execute(params![server, part, now_s - age_s, length_s])?;
        }
    }
    connection.execute("DELETE FROM forecast WHERE server = ?1 AND at_s < ?2", params![server, now_s - KEPT_S])?;
    connection.execute(
        "DELETE FROM event WHERE server = ?1 AND at_s < max(?2, coalesce((
            SELECT at_s FROM event WHERE server = ?1 ORDER BY at_s DESC LIMIT 1 OFFSET ?3), 0))",
        params![server, now_s - KEPT_S, KEPT_EVENTS],
    )?;
    Ok(())
}
