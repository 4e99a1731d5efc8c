//! What a scenario is inferred from.
//!
//! The inference runs each table over the time in which it was seen, under today's settings and indexes. So it is given
//! only the time since those last changed, and a week at most. The rates and their rhythm come from all that is stored.

use vacsim_diagnose::watched::EventKind;
use vacsim_infer::rhythm::History;
use vacsim_ingest::statistics::Statistics;

use crate::error::Result;
use crate::store::{Entry, Span, Store};

const WEEK_S: f64 = 7.0 * 86_400.0;
/// Less than this since a change shows nothing of what it did.
const SHORTEST_S: f64 = 10.0;
/// However many tables there are, this many samples are read.
const LEAST_SAMPLES: usize = 400;

/// The input of an inference.
#[derive(Debug)]
pub struct Basis {
    /// The recent samples.
    pub statistics: Statistics,
    /// All samples, if those are more.
    pub history: Option<History>,
}

/// The basis for a scenario that starts at a time. About `readings` readings of tables are in memory at once.
pub fn basis(store: &Store, server: &Entry, until_s: f64, readings: usize) -> Result<Basis> {
    let read = |from_s, samples| store.statistics(server, Span { from_s, until_s, samples });
    let last = read(f64::MIN, 1)?;
    let tables: usize = last.databases.values().map(|database| database.tables().count()).sum();
    let samples = (readings / tables.max(1)).max(LEAST_SAMPLES);
    let first_s = server.span_s().map_or(f64::MIN, |(first_s, _)| first_s);
    let last_s = last.pulses.last().map_or(first_s, |pulse| pulse.at_s);
    drop(last);

    let mut events = store.events(server, last_s - WEEK_S)?;
    events.retain(|event| event.at <= last_s - SHORTEST_S);
    let of_server = events.iter().filter(|event| matches!(event.kind, EventKind::Setting | EventKind::Replaced));
    let from_s = of_server.map(|event| event.at).fold(last_s - WEEK_S, f64::max);
    events.retain(|event| event.at > from_s && event.oid.is_some() && event.kind != EventKind::Rename);

    let is_cut = from_s > first_s || !events.is_empty();
    let history = is_cut.then(|| read(f64::MIN, samples).map(|all| History::of_statistics(&all))).transpose()?;
    let mut statistics = read(from_s, samples)?;
    for event in &events {
        let database = event.database.as_ref().and_then(|name| statistics.databases.get_mut(name));
        if let Some(table) = database.zip(event.oid).and_then(|(database, oid)| database.relations.get_mut(&oid)) {
            // A table that has been idle since has only one later reading, and keeps the others.
            let before = table.readings.partition_point(|reading| reading.at_s < event.at);
            table.readings.drain(..if before + 2 <= table.readings.len() { before } else { 0 });
        }
    }
    Ok(Basis { statistics, history })
}
