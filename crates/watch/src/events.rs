//! What has happened between two readings of the catalogs.

use std::collections::{BTreeMap, BTreeSet};

use vacsim_diagnose::watched::{Event, EventKind};
use vacsim_ingest::statistics::{Definition, IndexDefinition, Server, Statistics};
use vacsim_live::capture::Visit;
use vacsim_pg::{Major, Setting};

/// The OIDs of a cluster that `is_replaced` mean nothing in the next.
pub(crate) fn between(old: &Statistics, new: &Statistics, visit: &Visit, is_replaced: bool) -> Vec<Event> {
    let event = |kind, name, what| Event { at: visit.at_s, kind, database: None, table: None, oid: None, name, what };
    let mut events = Vec::new();
    if let Some((old, new)) = old.server.as_ref().zip(new.server.as_ref()) {
        let (kind, what) = match () {
            _ if is_replaced => (EventKind::Replaced, "Another cluster answers under this name."),
            _ if old.started_at_s != new.started_at_s => (EventKind::Restart, "The server restarted or failed over."),
            _ => (EventKind::Reset, "Statistics were reset."),
        };
        events.extend((visit.after_break || is_replaced).then(|| event(kind, None, what.to_owned())));
        for (name, what) in differences(&settings(old), &settings(new)) {
            events.push(event(EventKind::Setting, Some(name), format!("{what}.")));
        }
    }
    for (database, seen) in new.databases.iter().filter(|_| !is_replaced) {
        for (table, _) in seen.tables() {
            let before = old.databases.get(database).and_then(|it| it.relations.get(&table.oid)?.definition.as_ref());
            events.extend(before.into_iter().flat_map(|before| of_table(before, table)).map(|(kind, name, what)| {
                Event {
                    database: Some(database.clone()),
                    table: Some(qualified(table)),
                    oid: Some(table.oid),
                    ..event(kind, name, what)
                }
            }));
        }
    }
    events
}

pub(crate) fn qualified(table: &Definition) -> String {
    format!("{}.{}", table.schema, table.name)
}

fn of_table(old: &Definition, new: &Definition) -> Vec<(EventKind, Option<String>, String)> {
    let (mut events, table) = (Vec::new(), qualified(new));
    if qualified(old) != table {
        events.push((EventKind::Rename, None, format!("{} was renamed to {table}.", qualified(old))));
    }
    // REINDEX CONCURRENTLY gives an index another OID, and a rename another name. Neither changes what it does.
    let lacks = |table: &Definition, index: &IndexDefinition| {
        !table.indexes.iter().any(|it| it.method == index.method && it.read_columns().eq(index.read_columns()))
    };
    for (kind, verb, has, other) in
        [(EventKind::IndexAdded, "added to", new, old), (EventKind::IndexDropped, "dropped from", old, new)]
    {
        let indexes = has.indexes.iter().filter(|index| lacks(other, index));
        events.extend(
            indexes.map(|it| (kind, Some(it.name.clone()), format!("The index {} was {verb} {table}.", it.name))),
        );
    }
    for (name, what) in differences(&options(old), &options(new)) {
        events.push((EventKind::StorageParameter, Some(name), format!("On {table}, {what}.")));
    }
    events
}

/// Those that the model knows, with their units.
fn settings(server: &Server) -> BTreeMap<String, String> {
    let major = Major::try_from(i64::from(server.version / 10_000)).unwrap_or(Major::NEWEST);
    let shown = Setting::all(major).filter_map(|(_, definition)| {
        let value = definition.parse(&server.settings.get(definition.name)?.0.as_str().into()).ok()?;
        Some((definition.name.to_owned(), definition.show(value).to_string()))
    });
    shown.collect()
}

fn options(table: &Definition) -> BTreeMap<String, String> {
    let all = table.options.iter().map(|it| ("", it)).chain(table.toast_options.iter().map(|it| ("toast.", it)));
    let pairs = all.filter_map(|(prefix, option)| Some((prefix, option.split_once('=')?)));
    pairs.map(|(prefix, (name, value))| (format!("{prefix}{name}"), value.to_owned())).collect()
}

/// Each name whose value differs, and that in words.
fn differences(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Vec<(String, String)> {
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let words = |name: &String| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) => (old != new).then(|| format!("{name} went from {old} to {new}")),
        (None, Some(new)) => Some(format!("{name} was set to {new}")),
        (_, None) => Some(format!("{name} was reset")),
    };
    names.into_iter().filter_map(|name| Some((name.clone(), words(name)?))).collect()
}
