//! Changes as SQL. Whole scripts are for psql, which alone can move between databases.

use vacsim::Scenario;
use vacsim_pg::Setting;
use vacsim_pg::sql::{comment, connect, identifier, literal};

use super::entry::Entry;

const MIN_LOCK_TIMEOUT_S: f64 = 5.0;

/// The statement that makes one change. For a partitioned table it ends in psql's `\gexec`.
pub(super) fn statement(entry: &Entry<'_>) -> String {
    let name = &entry.knob.name;
    let Some(table) = entry.knob.table.map(|position| &entry.scenario.tables[position]) else {
        return match entry.value {
            Some(_) => format!("ALTER SYSTEM SET {name} = '{}';", entry.with_unit()),
            None => format!("ALTER SYSTEM RESET {name};"),
        };
    };
    let action = match entry.value {
        Some(_) => format!("SET ({name} = {})", entry.without_unit()),
        None => format!("RESET ({name})"),
    };
    let (schema, name) = table.name_parts();
    if table.partitions.is_none() {
        return format!("ALTER TABLE {}.{} {action};", identifier(&schema), identifier(&name));
    }
    // A partitioned table has no storage parameters of its own. A hypertable is a plain table, and passes them on.
    let parent = literal(&[schema, name].map(|part| format!("\"{}\"", part.replace('"', "\"\""))).join("."));
    format!(
        "SELECT format('ALTER TABLE %s {action}', oid::regclass) FROM pg_class\n  WHERE relkind = 'r' AND oid IN \
         (SELECT relid FROM pg_partition_tree({parent}) UNION SELECT {parent}::regclass) \\gexec"
    )
}

/// The server's settings come first. They are what a role may be refused, and then nothing has been changed.
pub(super) fn script(scenario: &Scenario, settings: &[Entry<'_>], options: &[Entry<'_>]) -> Vec<String> {
    let explained = |entry: &Entry<'_>| comment("--", &entry.remark()).into_iter().chain([statement(entry)]);
    if settings.is_empty() && options.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![r"\set ON_ERROR_STOP on".to_owned()];
    if !settings.is_empty() {
        lines.extend(settings.iter().flat_map(explained));
        lines.push("SELECT pg_reload_conf();".to_owned());
    }
    let table_of = |entry: &Entry<'_>| &scenario.tables[entry.knob.table.unwrap_or_default()];
    let mut options: Vec<_> = options.iter().collect();
    // A parent comes before its partitions, which may have values of their own.
    options.sort_by_key(|entry| (table_of(entry).database(), table_of(entry).partitions.is_none()));
    for entries in options.chunk_by(|a, b| table_of(a).database() == table_of(b).database()) {
        if scenario.tables.iter().any(|table| table.database.is_some()) {
            lines.push(connect(table_of(entries[0]).database()));
        }
        lines.push(format!("SET lock_timeout = '{}s';", lock_timeout_s(scenario)));
        // One transaction for thousands of partitions could overflow the server's table of locks.
        let is_atomic = entries.len() > 1 && entries.iter().all(|entry| table_of(entry).partitions.is_none());
        lines.extend(is_atomic.then(|| "BEGIN;".to_owned()));
        lines.extend(entries.iter().copied().flat_map(explained));
        lines.extend(is_atomic.then(|| "COMMIT;".to_owned()));
    }
    lines
}

/// ALTER TABLE cancels an ordinary autovacuum after `deadlock_timeout`, so it must be allowed to wait for longer.
fn lock_timeout_s(scenario: &Scenario) -> f64 {
    let deadlock_ms = scenario.resolved_settings().map_or(0.0, |settings| settings.get(Setting::DeadlockTimeout));
    (2.0 * deadlock_ms / 1e3).ceil().max(MIN_LOCK_TIMEOUT_S)
}
