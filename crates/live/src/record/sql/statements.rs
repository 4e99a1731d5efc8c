//! The statements of steps and workloads.

use vacsim::scenario::{Filter, Operation, Pick, Statement, Step, Table};

use super::schema::sequence;
use super::{Leaf, identifier, literal, values};

pub(in crate::record) fn insert(leaf: Leaf<'_>, rows: u64) -> String {
    format!("INSERT INTO {} SELECT FROM generate_series(1, {rows})", leaf.quoted())
}

/// An insert names its partition. Taking the parent's lock first, as routing would, keeps it from a deadlock with DDL.
pub(in crate::record) fn lock_parent(table: &Table) -> String {
    format!("LOCK ONLY {} IN ROW EXCLUSIVE MODE", Leaf::whole(table).quoted())
}

pub(in crate::record) fn update(table: &Table, set: &[String], shift: Option<i64>, condition: &str) -> String {
    let assign = |name: &String| {
        let column = table.columns.iter().find(|column| column.name == *name);
        let name = identifier(name);
        match column.zip(shift).and_then(|(column, amount)| values::shift_by(column, amount)) {
            Some(amount) => format!("{name} = {name} + {amount}"),
            None => format!("{name} = DEFAULT"),
        }
    };
    let assignments: Vec<_> = set.iter().map(assign).collect();
    format!("UPDATE {} SET {} WHERE {condition}", Leaf::whole(table).quoted(), assignments.join(", "))
}

pub(in crate::record) fn delete(table: &Table, condition: &str) -> String {
    format!("DELETE FROM {} WHERE {condition}", Leaf::whole(table).quoted())
}

fn id(table: &Table) -> String {
    identifier(&table.columns[0].name)
}

fn highest_id(position: usize) -> String {
    format!("pg_sequence_last_value({})", sequence(position, 0))
}

/// The condition of a step's `where`.
pub(in crate::record) fn filtered(table: &Table, position: usize, filter: Option<Filter>) -> String {
    let id = id(table);
    match filter {
        Some(Filter::First(last)) => format!("{id} <= {last}"),
        Some(Filter::After(last)) => format!("{id} > {last}"),
        Some(Filter::Every { every, take }) => format!("{id} % {every} < {take}"),
        Some(Filter::Random(share)) => format!("random() < {share}"),
        Some(Filter::Keep(ids)) => format!("{id} <= (SELECT {} - {ids})", highest_id(position)),
        _ => "true".to_owned(),
    }
}

/// A workload's statement. Inserts go to `newest`; with a Zipf pick, the first id is the parameter `$1`.
pub(in crate::record) fn of_workload(statement: &Statement, newest: Leaf<'_>, position: usize) -> String {
    let (table, rows) = (newest.table, statement.rows.unwrap_or(1));
    let condition = picked(table, position, statement.pick, rows);
    match statement.operation {
        Operation::Insert => insert(newest, rows.into()),
        Operation::Update => update(table, &statement.set, statement.shift, &condition),
        Operation::Delete => delete(table, &condition),
        _ => format!("SELECT * FROM {} WHERE {condition}", Leaf::whole(table).quoted()),
    }
}

fn picked(table: &Table, position: usize, pick: Pick, rows: u32) -> String {
    let (id, name, highest) = (id(table), Leaf::whole(table).quoted(), highest_id(position));
    let first = match pick {
        Pick::Oldest => {
            return format!(
                "{id} = ANY (ARRAY(SELECT {id} FROM {name} ORDER BY 1 LIMIT {rows} FOR UPDATE SKIP LOCKED))"
            );
        }
        Pick::Newest(ids) => format!("{highest} - floor(random() * least({ids}, {highest}))::int8"),
        Pick::Hot { hot, share } => {
            let place =
                format!("CASE WHEN random() < {share} THEN random() * {hot} ELSE {hot} + random() * (1 - {hot}) END");
            format!("1 + floor({highest} * {place})::int8")
        }
        Pick::Zipf(_) => "$1::int8".to_owned(),
        Pick::Live => {
            format!("(SELECT min({id}) + floor(random() * ({highest} - min({id}) + 1))::int8 FROM {name})")
        }
        _ => format!("1 + floor(random() * {highest})::int8"),
    };
    match rows {
        1 => format!("{id} = (SELECT {first})"),
        _ => format!("{id} = ANY (ARRAY(SELECT generate_series(f, f + {}) FROM (SELECT {first} AS f) p))", rows - 1),
    }
}

pub(in crate::record) fn vacuum(step: &Step, leaf: Leaf<'_>) -> String {
    // VERBOSE puts its counters in the log.
    let mut options = vec!["VERBOSE".to_owned()];
    let switches = [(step.full, "FULL"), (step.freeze, "FREEZE"), (step.analyze, "ANALYZE")];
    options.extend(switches.iter().filter(|(on, _)| *on).map(|(_, word)| (*word).to_owned()));
    options.extend(step.parallel.map(|workers| format!("PARALLEL {workers}")));
    let cleanup = step.index_cleanup.as_ref().map(|value| value.to_string().trim().to_lowercase());
    options.extend(cleanup.map(|word| match word.as_str() {
        "auto" => "INDEX_CLEANUP auto".to_owned(),
        "off" | "false" | "no" | "0" | "f" | "n" => "INDEX_CLEANUP off".to_owned(),
        _ => "INDEX_CLEANUP on".to_owned(),
    }));
    format!("VACUUM ({}) {}", options.join(", "), leaf.quoted())
}

/// Reads a table, its TOAST table if that is in use, and their indexes into shared buffers.
pub(in crate::record) fn prewarm(leaf: Leaf<'_>) -> String {
    format!(
        "SELECT pg_prewarm(r) FROM pg_class c, unnest(ARRAY[c.oid, c.reltoastrelid]) h, \
         unnest(h || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = h ORDER BY 1)) r \
         WHERE c.oid = {}::regclass AND (h = c.oid OR pg_relation_size(h) > 0)",
        literal(&leaf.quoted())
    )
}

pub(in crate::record) fn consume_xids(count: u64) -> String {
    format!("DO $$ BEGIN FOR i IN 1..{count} LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$")
}
