//! What `pg_stat_statements` says of a table, without any statement's text.

use serde::Deserialize;

use super::catalog::Oid;

/// What one statement does to one of the tables that it names, and the statement's totals.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct StatementCount {
    /// The statement's ID and the place of the table in it.
    pub id: String,
    /// The table, which may be a partitioned one.
    pub oid: Oid,
    /// What it does there.
    #[serde(default)]
    pub verb: Verb,
    /// The columns that an update sets, or that an insert lists.
    pub columns: Vec<String>,
    /// Those that an update adds to or takes from, as in `SET n = n + 1`.
    #[serde(default)]
    pub shifted: Vec<String>,
    /// The columns that are named after WHERE.
    #[serde(default)]
    pub filter: Vec<String>,
    /// Those of them that are held against a bound, as in `expires < $1`.
    #[serde(default)]
    pub ranged: Vec<String>,
    /// It has `ON CONFLICT`.
    #[serde(default)]
    pub on_conflict: bool,
    /// It has `SKIP LOCKED`.
    #[serde(default)]
    pub skip_locked: bool,
    /// Times that it ran.
    pub calls: f64,
    /// Rows that it wrote or returned, which for a statement on several tables may be another table's.
    pub rows: f64,
    /// The time that all its calls took.
    #[serde(default)]
    pub seconds: f64,
}

/// What a statement does to a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    /// INSERT or COPY FROM.
    Insert,
    /// UPDATE.
    #[default]
    Update,
    /// The update of `ON CONFLICT DO UPDATE` or of MERGE. Its insert is listed too.
    Upsert,
    /// DELETE.
    Delete,
    /// TRUNCATE.
    Truncate,
    /// A read that locks rows, as the check of a foreign key does.
    Lock,
    /// Any other read.
    Select,
}

/// Calls of a statement between two samples.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The time of the sample before, in Unix seconds.
    pub from_s: f64,
    /// That of the sample after.
    pub to_s: f64,
    /// How many.
    pub calls: f64,
}

impl StatementCount {
    /// `queryid`.
    pub fn query_id(&self) -> &str {
        self.id.split('.').next().unwrap_or_default()
    }

    /// What it has done since an earlier reading of it, if there is one and it was not reset meanwhile.
    pub(super) fn since(&self, before: Option<&Self>) -> Self {
        match before.filter(|before| before.rows <= self.rows && before.calls <= self.calls) {
            Some(before) => Self {
                calls: self.calls - before.calls,
                rows: self.rows - before.rows,
                seconds: self.seconds - before.seconds,
                ..self.clone()
            },
            None => self.clone(),
        }
    }
}
