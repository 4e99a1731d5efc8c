//! Following a table where its OID does not.
//!
//! A rename keeps the OID, and so does a failover to a standby. A table that was built anew and swapped in has another,
//! as has every table of a restored cluster. Those take over the past of the table that had their name.

use std::collections::HashMap;

use vacsim_ingest::statistics::{Database, Definition, Oid, Relation, Statistics};

/// Says that the counters of a database may not go on from where they were before a time.
pub(crate) fn mark_break(statistics: &mut Statistics, database: &str, at_s: f64) {
    for relation in statistics.databases.get_mut(database).into_iter().flat_map(|it| it.relations.values_mut()) {
        let first = relation.readings.partition_point(|reading| reading.at_s < at_s);
        if let Some(reading) = relation.readings.get_mut(first).filter(|_| first > 0) {
            reading.after_reset = true;
        }
    }
}

/// Gives each table the past of its dropped namesakes, and of the one in the cluster before.
pub(crate) fn join(statistics: &mut Statistics, mut earlier: Option<Statistics>) {
    for (name, database) in &mut statistics.databases {
        let heirs = by_name(database);
        let mut dropped: Vec<_> = database
            .tables()
            .filter_map(|(table, relation)| {
                let heir = *heirs.get(&(table.schema.clone(), table.name.clone())).filter(|oid| **oid != table.oid)?;
                Some((relation.readings.last()?.at_s, table.oid, heir))
            })
            .collect();
        dropped.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, oid, heir) in dropped {
            inherit(database.relations.remove(&oid), database.relations.get_mut(&heir));
        }
        let Some(before) = earlier.as_mut().and_then(|earlier| earlier.databases.get_mut(name)) else { continue };
        for (table, oid) in by_name(before) {
            inherit(before.relations.remove(&oid), heirs.get(&table).and_then(|heir| database.relations.get_mut(heir)));
        }
    }
}

/// The tables of the last sample.
pub(crate) fn present(database: &Database) -> impl Iterator<Item = (&Definition, &Relation)> {
    database.tables().filter(|(_, relation)| relation.readings.last().map(|last| last.at_s) >= database.sampled_at_s)
}

fn by_name(database: &Database) -> HashMap<(String, String), Oid> {
    present(database).map(|(table, _)| ((table.schema.clone(), table.name.clone()), table.oid)).collect()
}

/// While both existed, the application wrote to the old one, and the new one was being filled.
fn inherit(old: Option<Relation>, heir: Option<&mut Relation>) {
    let Some((old, heir)) = old.zip(heir) else { return };
    let Some(end_s) = old.readings.last().map(|last| last.at_s) else { return };
    heir.readings.retain(|reading| reading.at_s > end_s);
    heir.readings.iter_mut().take(1).for_each(|first| first.after_reset = true);
    heir.readings.splice(..0, old.readings);
    heir.sizes.retain(|(at_s, _)| *at_s > end_s);
    heir.sizes.splice(..0, old.sizes);
}
