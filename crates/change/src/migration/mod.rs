//! A migration as changes to a scenario.
//!
//! What it changes of the schema holds from the start of the run. Its locks, rewrites and bulk changes become a sequence
//! of steps, each labelled with its file and line.

mod rows;
mod schema;
mod session;

use std::sync::Arc;

use vacsim::Scenario;
use vacsim_migration::Reader;

use crate::error::ChangeError;
pub(crate) use schema::add_index;
use session::Session;

/// `migration=FILE`: the statements of a file of SQL, or of those in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Migration {
    /// The path, as it was written.
    pub path: String,
    /// What it holds, once the caller has read that.
    pub files: Option<Arc<[SqlFile]>>,
}

/// One file of a migration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlFile {
    /// What messages call it.
    pub name: String,
    /// Its text.
    pub sql: String,
}

/// Runs some migrations one after another. Each knows of the tables that those before it have created or renamed.
pub(crate) fn apply(migrations: &[&Migration], scenario: &mut Scenario) -> Result<(), ChangeError> {
    let (mut reader, mut session) = (Reader::default(), Session::new(scenario.clone()));
    for Migration { path, files } in migrations {
        let unread = || ChangeError::new(format_args!("{path} was not read; give it to --set, or to compare's --with"));
        for SqlFile { name, sql } in files.as_deref().ok_or_else(unread)? {
            session.run_file(name, &reader.read(sql))?;
        }
    }
    *scenario = session.finish();
    Ok(())
}
