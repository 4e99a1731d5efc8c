//! The statements that act on a server. Each is written on the assumption that it will be pasted unread.
//!
//! One that ends a session checks that it is still the same transaction. One that destroys something or takes a long
//! lock is a comment, under the condition to check first.

use vacsim_change::Knob;
use vacsim_pg::catalog::TOAST_SCHEMA;
use vacsim_pg::sql::{comment, connect, literal, relation, relation_literal};
use vacsim_pg::{Major, Value};

use crate::facts::{Session, SqlName, Table};

/// One statement, with what must be known before it is run.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Statement {
    sql: String,
    database: Option<String>,
    /// What only a person can check. With one, it is printed as a comment.
    condition: Option<String>,
    /// A name in it had bytes that are not UTF-8, so it cannot be written.
    pub(crate) has_lost_name: bool,
}

impl From<&str> for Statement {
    fn from(sql: &str) -> Self {
        Self { sql: sql.to_owned(), ..Self::default() }
    }
}

impl Statement {
    pub(crate) fn about(table: &SqlName, sql: &str) -> Self {
        let statement = Self::from(sql).inside(table.database.as_deref()).naming(&table.schema).naming(&table.name);
        if table.is_guessed { statement.only_if("you have put in the table's real name") } else { statement }
    }

    pub(crate) fn inside(self, database: Option<&str>) -> Self {
        Self { database: database.map(str::to_owned), ..self.naming(database.unwrap_or_default()) }
    }

    pub(crate) fn only_if(self, condition: &str) -> Self {
        let condition = self.condition.map_or(condition.to_owned(), |first| format!("{first}, and {condition}"));
        Self { condition: Some(condition), ..self }
    }

    fn naming(self, name: &str) -> Self {
        Self { has_lost_name: self.has_lost_name || name.contains(char::REPLACEMENT_CHARACTER), ..self }
    }

    /// As it is printed. `session_database` is the one that earlier statements have moved to.
    pub(crate) fn print(&self, needs_connect: bool, session_database: &mut Option<String>) -> String {
        let database = self.database.as_deref().filter(|_| needs_connect);
        match &self.condition {
            Some(condition) => {
                let lines = database.map(connect).into_iter().chain(self.sql.lines().map(str::to_owned));
                let heading = comment("--", &format!("Only if {condition}:"));
                heading.into_iter().chain(lines.map(|line| format!("-- {line}"))).collect::<Vec<_>>().join("\n")
            }
            None => match database.filter(|name| session_database.as_deref() != Some(name)) {
                Some(name) => format!("{}\n{}", connect(session_database.insert(name.to_owned())), self.sql),
                None => self.sql.clone(),
            },
        }
    }
}

/// Whether it is a TOAST table whose owner only the server knows.
fn lacks_owner(table: &SqlName) -> bool {
    table.schema == TOAST_SCHEMA
}

/// The end of a query that finds the owner, `o`, of a TOAST table, `t`. Only a superuser may name the schema pg_toast.
fn from_owner(toast: &SqlName) -> String {
    format!("FROM pg_class o JOIN pg_class t ON t.oid = o.reltoastrelid\n  WHERE t.relname = {}", literal(&toast.name))
}

/// `COMMAND table;`
fn command_on(table: &SqlName, command: &str) -> Statement {
    let sql = match lacks_owner(table) {
        true => format!("SELECT format('{command} %s', o.oid::regclass) {} \\gexec", from_owner(table)),
        false => format!("{command} {};", relation(&table.schema, &table.name)),
    };
    Statement::about(table, &sql)
}

fn vacuum_with(table: &Table, options: &str, major: Major) -> Statement {
    let toast_only = if (table.relation.is_toast || lacks_owner(&table.name)) && major.number() >= 16 {
        ", PROCESS_MAIN false"
    } else {
        ""
    };
    command_on(&table.name, &format!("VACUUM ({options}{toast_only})"))
}

pub(crate) fn vacuum(table: &Table, major: Major) -> Statement {
    vacuum_with(table, "VERBOSE", major)
}

/// The quickest vacuum that lowers a table's age.
pub(crate) fn emergency_vacuum(table: &Table, major: Major) -> Statement {
    vacuum_with(table, "INDEX_CLEANUP off, TRUNCATE off, VERBOSE", major)
}

pub(crate) fn analyze(table: &SqlName) -> Statement {
    command_on(table, "ANALYZE")
}

/// Cancels the autovacuum of a table or of its TOAST table, if the role may. A worker belongs to no role, so a VACUUM
/// by hand is left alone.
pub(crate) fn cancel_autovacuum(table: &SqlName, major: Major) -> Statement {
    let oids = match lacks_owner(table) {
        true => format!("SELECT unnest(ARRAY[o.oid, t.oid]) {}", from_owner(table)),
        false => format!(
            "SELECT unnest(ARRAY[oid, reltoastrelid]) FROM pg_class\n    WHERE oid = to_regclass({})",
            relation_literal(&table.schema, &table.name)
        ),
    };
    let may = match major.number() {
        18.. => "pg_has_role('pg_signal_autovacuum_worker', 'USAGE')",
        _ => "current_setting('is_superuser')::bool",
    };
    let sql = format!(
        "SELECT pg_cancel_backend(pid) FROM pg_stat_progress_vacuum p JOIN pg_stat_activity USING (pid)\n\
         WHERE backend_type = 'autovacuum worker' AND {may}\n  \
         AND p.datname = current_database() AND relid IN ({oids});"
    );
    Statement::about(table, &sql)
}

/// Sets a storage parameter for a TOAST table whose owner is not known. With the prefix, it would lose all that it
/// has from its owner.
pub(crate) fn alter_owner(toast: &SqlName, knob: &Knob, value: Option<&Value>) -> Statement {
    let name = knob.bare_name();
    let action = value.map_or(format!("RESET (%s{name})"), |value| format!("SET (%s{name} = {value})"));
    let sql = format!(
        "SELECT 'SET lock_timeout = ''5s''', format('ALTER TABLE %s {action}', o.oid::regclass,\n    \
         CASE WHEN t.reloptions IS NULL AND o.reloptions::text ~ 'vacuum' THEN '' ELSE 'toast.' END), \
         'RESET lock_timeout'\n  {} AND o.oid >= 16384 \\gexec",
        from_owner(toast)
    );
    Statement::about(toast, &sql)
}

/// Calls a function on a process, if that is still in the same transaction and passes a further test.
fn signal(function: &str, session: Session, test: &str) -> Statement {
    let same = match (session.xid, session.since_s) {
        (Some(xid), _) => Some(format!("backend_xid = '{xid}'")),
        (None, Some(since_s)) => {
            // A paste may have dropped the fraction of a second.
            let within_s = if since_s.fract() == 0.0 { 1.0 } else { 0.001 };
            Some(format!("abs(extract(epoch FROM xact_start) - {since_s:.3}) < {within_s}"))
        }
        (None, None) => None,
    };
    let query = format!("SELECT {function}(pid) FROM pg_stat_activity\nWHERE pid = {}{test}", session.pid);
    match same {
        Some(same) => format!("{query} AND {same};").as_str().into(),
        None => Statement::from(format!("{query};").as_str()).only_if("pg_stat_activity shows the same transaction"),
    }
}

pub(crate) fn end_transaction(session: Session) -> Statement {
    signal("pg_terminate_backend", session, "")
}

pub(crate) fn cancel_lock_request(session: Session) -> Statement {
    signal("pg_cancel_backend", session, " AND wait_event_type = 'Lock'")
}

pub(crate) fn rollback_prepared(gid: &str, database: Option<&str>) -> Statement {
    let statement = Statement::from(format!("ROLLBACK PREPARED {};", literal(gid)).as_str());
    statement.naming(gid).inside(database).only_if("its transaction manager will not commit it")
}

pub(crate) fn drop_slot(name: &str) -> Statement {
    let sql = format!("SELECT pg_drop_replication_slot({});", literal(name));
    Statement::from(sql.as_str()).naming(name).only_if("its consumer is gone for good, or will be set up anew")
}

/// `room` is the space that the copy needs.
pub(crate) fn vacuum_full(table: &SqlName, room: &str) -> Statement {
    command_on(table, "VACUUM (FULL, ANALYZE)")
        .only_if(&format!("every query on the table may wait until it ends, and {room} of disk is free"))
}

fn command_on_index(table: &SqlName, index: &str, command: &str) -> Statement {
    Statement::about(table, &format!("{command} INDEX CONCURRENTLY {};", relation(&table.schema, index))).naming(index)
}

pub(crate) fn reindex(table: &SqlName, index: &str, room: &str) -> Statement {
    command_on_index(table, index, "REINDEX")
        .only_if(&format!("{room} of disk is free, and no DDL on the table is due"))
}

pub(crate) fn drop_index(table: &SqlName, index: &str) -> Statement {
    command_on_index(table, index, "DROP")
        .only_if("it enforces no constraint, is not being built, and no standby or rare job reads it")
}

/// The temporary table of a session that has ended.
pub(crate) fn drop_orphan(table: &SqlName) -> Statement {
    let sql = format!("DROP TABLE {};", relation(&table.schema, &table.name));
    Statement::about(table, &sql).only_if("its session is gone, and you are a superuser")
}
