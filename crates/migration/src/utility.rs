//! The statements of plain SQL, by their leading words.

use sqlparser::tokenizer::Token;

use crate::cursor::{Cursor, Read};
use crate::index::{self, concurrency};
use crate::statement::{Action, Effect, Lock, Name, VacuumOptions};
use crate::{alter, rows};

/// CREATE, ALTER and DROP of these touch no row, and lock no table against vacuum.
#[rustfmt::skip]
const HARMLESS_OBJECTS: [&str; 30] = [
    "aggregate", "cast", "collation", "conversion", "default privileges", "domain", "event trigger", "extension",
    "foreign", "function", "group", "language", "operator", "procedure", "publication", "recursive view", "role",
    "routine", "schema", "sequence", "server", "statistics", "tablespace", "text search", "transform", "trusted language",
    "type", "user", "view", "access method",
];
#[rustfmt::skip]
const HARMLESS_STATEMENTS: [&str; 17] = [
    "grant", "revoke", "comment", "security label", "reassign", "savepoint", "release", "notify", "listen", "unlisten",
    "show", "discard", "checkpoint", "load", "deallocate", "values", "import",
];

/// Whether a statement that begins so cannot bear on vacuum, whatever follows.
pub(crate) fn is_harmless(mut cursor: Cursor<'_>) -> bool {
    // Dropping a schema drops its tables.
    if cursor.sees("drop schema") && cursor.after("cascade").is_some() {
        return false;
    }
    cursor.sees_any(&HARMLESS_STATEMENTS) || eat_verb(&mut cursor) && cursor.sees_any(&HARMLESS_OBJECTS)
}

fn eat_verb(cursor: &mut Cursor<'_>) -> bool {
    let is_verb = cursor.eat_any(&["create or replace", "create", "alter", "drop"]);
    while is_verb && cursor.eat_any(&["global", "local", "temporary", "temp", "unlogged", "constraint"]) {}
    is_verb
}

/// What a statement does that runs no code of the user's.
pub(crate) fn effects(mut cursor: Cursor<'_>) -> Read<Vec<Effect>> {
    let on_each = |cursor: Cursor<'_>, action: Action| -> Read<Vec<Effect>> {
        cursor.items().into_iter().map(|mut item| Ok(Effect::OnTable(item.table()?, action.clone()))).collect()
    };
    Ok(vec![match () {
        _ if is_harmless(cursor) || cursor.sees("rollback to") => return Ok(Vec::new()),
        _ if cursor.sees_any(&["insert", "update", "delete", "with", "merge"]) => return rows::change(cursor),
        _ if cursor.sees_any(&["begin", "start transaction"]) => Effect::Begin,
        _ if cursor.sees_any(&["commit", "end"]) => Effect::Commit,
        _ if cursor.sees_any(&["rollback", "abort"]) => {
            return Err("the statements before it are simulated as if they were committed".to_owned());
        }
        _ if cursor.sees_any(&["set", "reset"]) => return Ok(set(cursor).into_iter().collect()),
        _ if cursor.eat("alter system") => {
            let (name, value) = assignment(cursor)?;
            Effect::Setting(name, value.map(Cursor::value))
        }
        _ if cursor.eat("alter database") => return database(cursor),
        _ if cursor.eat_any(&["alter table", "alter materialized view"]) => return alter::table(cursor),
        _ if cursor.eat("alter index") => return alter_index(cursor),
        _ if cursor.eat("create unique index") => index::create(cursor, true)?,
        _ if cursor.eat("create index") => index::create(cursor, false)?,
        _ if cursor.eat("drop index") => {
            let lock = concurrency(&mut cursor);
            return cursor.items().into_iter().map(|mut item| Ok(Effect::DropIndex(item.table()?, lock))).collect();
        }
        _ if cursor.eat("drop schema") => {
            return cursor.items().into_iter().map(|mut item| Ok(Effect::DropSchema(item.table()?.name))).collect();
        }
        _ if cursor.eat_any(&["drop table", "drop materialized view"]) => return on_each(cursor, Action::Drop),
        _ if cursor.eat_any(&["truncate table", "truncate"]) => {
            let cascade = cursor
                .after("cascade")
                .map(|_| Action::Unread("the tables that CASCADE empties are not known".to_owned()));
            return [Action::Truncate]
                .into_iter()
                .chain(cascade)
                .map(|action| on_each(cursor, action))
                .collect::<Read<Vec<_>>>()
                .map(|all| all.concat());
        }
        _ if cursor.eat_any(&["lock table", "lock"]) => {
            let mode = cursor.after("in").unwrap_or(Cursor(&[]));
            let lock = if mode.sees("share update") { Lock::Concurrent } else { Lock::Blocking };
            return if mode.sees_any(&["access share", "row"]) {
                Ok(Vec::new())
            } else {
                on_each(cursor, Action::Lock(lock))
            };
        }
        _ if cursor.sees_any(&["vacuum", "analyze", "analyse", "cluster", "repack"]) => {
            let action = maintenance(&mut cursor);
            return if cursor.0.is_empty() { Ok(vec![Effect::OnEveryTable(action)]) } else { on_each(cursor, action) };
        }
        _ if cursor.eat("reindex") => reindex(cursor)?,
        _ if cursor.eat("refresh materialized view") => match concurrency(&mut cursor) {
            Lock::Blocking => Effect::OnTable(cursor.table()?, Action::Rewrite(Lock::Blocking)),
            Lock::Concurrent => Effect::OnTable(cursor.table()?, unread("the rows that it changes are not known")),
        },
        _ if cursor.eat("copy") => match cursor.after("from") {
            Some(_) => Effect::OnTable(cursor.table()?, unread("the number of its rows is not known")),
            None => return Ok(Vec::new()),
        },
        _ => return other_ddl(cursor),
    }])
}

fn unread(why: &str) -> Action {
    Action::Unread(why.to_owned())
}

fn other_ddl(mut cursor: Cursor<'_>) -> Read<Vec<Effect>> {
    let (refusal, creates) = (cursor.refusal(), cursor.sees("create"));
    if !eat_verb(&mut cursor) {
        return Err(refusal);
    }
    if creates && cursor.eat_any(&["table", "materialized view"]) {
        cursor.eat("if not exists");
        let name = cursor.name()?;
        return Ok(alter::locks_of_references(cursor, &name).into_iter().chain([Effect::CreateTable(name)]).collect());
    }
    match cursor.after("on").filter(|_| cursor.sees_any(&["trigger", "policy", "rule"])) {
        Some(rest) if creates && cursor.sees("rule") => Ok(vec![Effect::OnTable(
            rest.after("to").unwrap_or(rest).name()?,
            unread("what a rule writes is not known"),
        )]),
        Some(mut rest) => Ok(vec![Effect::OnTable(rest.name()?, Action::Lock(Lock::Blocking))]),
        None => Err(cursor.refusal()),
    }
}

/// The name and the value of a SET or a RESET.
fn assignment(mut cursor: Cursor<'_>) -> Read<(String, Option<Cursor<'_>>)> {
    cursor.eat_any(&["set local", "set session", "set", "reset"]);
    let name = cursor.name()?.to_string();
    let has_value = (cursor.eat("to") || cursor.eat_token(&Token::Eq)) && !cursor.sees("default");
    Ok((name, has_value.then_some(cursor)))
}

fn set(cursor: Cursor<'_>) -> Option<Effect> {
    let (name, value) = assignment(cursor).ok()?;
    match name.as_str() {
        "lock_timeout" => {
            Some(Effect::LockTimeout { value: value.map(Cursor::value), is_local: cursor.sees("set local") })
        }
        "search_path" => {
            Some(Effect::SearchPath(value.into_iter().flat_map(Cursor::items).map(Cursor::value).collect()))
        }
        _ => None,
    }
}

/// Autovacuum's workers take the settings of their database.
fn database(cursor: Cursor<'_>) -> Read<Vec<Effect>> {
    match cursor.names().into_iter().find(|name| name.contains("vacuum") || name == "maintenance_work_mem") {
        Some(name) => Err(format!("{name} is simulated for the whole server, and not for one database")),
        None => Ok(Vec::new()),
    }
}

fn alter_index(mut cursor: Cursor<'_>) -> Read<Vec<Effect>> {
    let name = cursor.table()?;
    match () {
        _ if cursor.eat("rename to") => Ok(vec![Effect::RenameIndex(name, cursor.identifier()?)]),
        _ if cursor.sees("set tablespace") => Ok(vec![Effect::RebuildIndex(name, Lock::Blocking)]),
        _ if cursor.sees_any(&["attach", "owner", "alter", "depends", "no depends"]) => Ok(Vec::new()),
        _ => Err("a change of an index's storage parameters is not simulated".to_owned()),
    }
}

/// Passes the command and its options, in either syntax.
fn maintenance(cursor: &mut Cursor<'_>) -> Action {
    const WORDS: [&str; 9] =
        ["vacuum", "analyze", "analyse", "cluster", "repack", "full", "freeze", "verbose", "concurrently"];
    let start = *cursor;
    while cursor.eat_any(&WORDS) {}
    let bare = &start.0[..start.0.len() - cursor.0.len()];
    let listed = cursor.group().map(Cursor::items).unwrap_or_default();
    let has = |word: &str| {
        let is_on = |mut item: Cursor<'_>| item.eat(word) && !["off", "false", "0"].contains(&item.value().as_str());
        Cursor(bare).after(word).is_some() || listed.iter().copied().any(is_on)
    };
    match () {
        _ if has("concurrently") => Action::Rewrite(Lock::Concurrent),
        _ if has("full") || has("cluster") || has("repack") => Action::Rewrite(Lock::Blocking),
        _ if has("vacuum") => {
            Action::Vacuum(VacuumOptions { freeze: has("freeze"), analyze: has("analyze") || has("analyse") })
        }
        _ => Action::Analyze,
    }
}

fn reindex(mut cursor: Cursor<'_>) -> Read<Effect> {
    let is_concurrent = cursor.after_each("concurrently").next().is_some();
    let lock = if is_concurrent { Lock::Concurrent } else { Lock::Blocking };
    cursor.group();
    let name = |mut cursor: Cursor<'_>| -> Read<Name> {
        concurrency(&mut cursor);
        cursor.name()
    };
    match () {
        _ if cursor.eat("index") => Ok(Effect::RebuildIndex(name(cursor)?, lock)),
        _ if cursor.eat("table") => Ok(Effect::OnTable(name(cursor)?, Action::Reindex(lock))),
        _ if cursor.eat("database") => Ok(Effect::OnEveryTable(Action::Reindex(lock))),
        _ => Err(cursor.refusal()),
    }
}
