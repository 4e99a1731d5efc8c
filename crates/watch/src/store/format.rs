//! The tables of a store, and how one format becomes the next.

use rusqlite::{Connection, TransactionBehavior};

use crate::error::{Result, StoreError};

/// "vacs", which tells a store from any other SQLite file.
const APPLICATION_ID: i32 = 0x7661_6373;

/// Step N makes format N + 1 of format N. A released step is never edited.
pub(super) const STEPS: &[&str] = &["
    CREATE TABLE server (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        is_listed INTEGER NOT NULL DEFAULT 1, -- the last watch was asked for it
        every_s REAL,      -- the time between samples that was asked for
        sampled_at_s REAL, -- by the watcher's clock; all other times are the server's
        error TEXT,        -- of the last try
        progress TEXT      -- JSON: when each kind of thing was last read
    ) STRICT;
    CREATE TABLE place (server INTEGER PRIMARY KEY REFERENCES server, json TEXT NOT NULL) STRICT;
    CREATE TABLE sample (
        id INTEGER PRIMARY KEY,
        server INTEGER NOT NULL REFERENCES server,
        part TEXT NOT NULL,
        at_s REAL NOT NULL,
        database TEXT NOT NULL,
        edge INTEGER NOT NULL DEFAULT 0, -- -1 just before a restart or a reset, and 1 just after
        lines BLOB NOT NULL              -- lines of the export script's output, in gzip
    ) STRICT;
    CREATE INDEX sample_by_time ON sample (server, part, at_s, database, edge);
    CREATE TABLE event (server INTEGER NOT NULL REFERENCES server, at_s REAL NOT NULL, json TEXT NOT NULL) STRICT;
    CREATE INDEX event_by_time ON event (server, at_s);
    CREATE TABLE forecast (
        server INTEGER NOT NULL REFERENCES server,
        at_s REAL NOT NULL,
        length_s REAL NOT NULL,
        score TEXT,         -- JSON, once that time has passed
        body BLOB NOT NULL, -- JSON, in gzip
        UNIQUE (server, at_s, length_s)
    ) STRICT;
"];

/// The format of a file; 0 if it is empty.
pub(super) fn of(connection: &Connection, steps: &[&str]) -> Result<usize> {
    let sql = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    match connection.query_row(sql, [], |row| <(i32, usize, usize)>::try_from(row))? {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, found, _) if found > steps.len() => Err(StoreError::TooNew { found, known: steps.len() }),
        (APPLICATION_ID, found, _) => Ok(found),
        _ => Err(StoreError::Foreign),
    }
}

/// Takes all the steps that the file lacks, or none of them.
pub(super) fn upgrade(connection: &mut Connection, steps: &[&str]) -> Result<()> {
    if of(connection, steps)? == steps.len() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for step in &steps[of(&transaction, steps)?..] {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", steps.len())?;
    Ok(transaction.commit()?)
}

/// The same database in the newest format. An older one is upgraded in a temporary copy, since the release that wrote
/// it may still be running.
pub(super) fn readable(connection: Connection, steps: &[&str]) -> Result<(Connection, Option<tempfile::TempDir>)> {
    if of(&connection, steps)? == steps.len() {
        return Ok((connection, None));
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(super::FILE);
    connection.execute("VACUUM INTO ?1", [path.to_string_lossy()])?;
    let mut copy = Connection::open(path)?;
    upgrade(&mut copy, steps)?;
    Ok((copy, Some(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEXT: &str = "ALTER TABLE server ADD COLUMN site TEXT; UPDATE server SET site = upper(name)";

    fn of_today() -> Connection {
        let mut connection = Connection::open_in_memory().unwrap();
        upgrade(&mut connection, STEPS).unwrap();
        connection.execute("INSERT INTO server (name) VALUES ('db1')", []).unwrap();
        connection
    }

    fn site(connection: &Connection) -> rusqlite::Result<String> {
        connection.query_row("SELECT site FROM server", [], |row| row.get(0))
    }

    #[test]
    fn a_step_keeps_the_rows_and_the_older_release_then_refuses_the_store() {
        let (mut connection, later) = (of_today(), [STEPS, &[NEXT]].concat());
        upgrade(&mut connection, &later).unwrap();
        upgrade(&mut connection, &later).unwrap();
        assert_eq!(site(&connection).unwrap(), "DB1");
        assert!(matches!(upgrade(&mut connection, STEPS), Err(StoreError::TooNew { .. })));
    }

    #[test]
    fn a_step_that_fails_leaves_the_store_as_it_was() {
        let mut connection = of_today();
        assert!(upgrade(&mut connection, &[STEPS, &[NEXT, "DROP TABLE missing"]].concat()).is_err());
        assert_eq!(of(&connection, STEPS).unwrap(), STEPS.len());
        assert!(site(&connection).is_err());
    }

    #[test]
    fn a_reader_upgrades_a_copy() {
        let (copy, folder) = readable(of_today(), &[STEPS, &[NEXT]].concat()).unwrap();
        assert_eq!((site(&copy).unwrap().as_str(), folder.is_some()), ("DB1", true));
    }

    #[test]
    fn another_database_is_left_alone() {
        let mut connection = Connection::open_in_memory().unwrap();
        connection.execute("CREATE TABLE notes (text)", []).unwrap();
        assert!(matches!(upgrade(&mut connection, STEPS), Err(StoreError::Foreign)));
    }
}
