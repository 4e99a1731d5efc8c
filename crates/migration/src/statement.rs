//! What a statement does, as plain data. Names are as PostgreSQL keeps them: in lower case, unless they were quoted.

use std::fmt;

/// One statement of a file, or of a block in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    /// Its first line, from 1.
    pub line: u64,
    /// Its first words.
    pub beginning: String,
    /// Every word in it that could be a name, those within its strings included.
    pub words: Vec<String>,
    /// It may do nothing: it has IF EXISTS or IF NOT EXISTS, or stands under an IF.
    pub is_conditional: bool,
    /// What it does; nothing if it does not bear on vacuum.
    pub effects: Vec<Effect>,
}

/// A table or an index.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    /// Its schema, if that is written.
    pub schema: Option<String>,
    /// Its own name.
    pub name: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.name)
    }
}

/// One thing that a statement does.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Something that may bear on vacuum, and why it is not understood.
    Unread(String),
    /// BEGIN.
    Begin,
    /// COMMIT, which gives the locks up.
    Commit,
    /// psql's `\connect` to a database.
    Connect(String),
    /// The schemas in which later names are looked for.
    SearchPath(Vec<String>),
    /// A new `lock_timeout`, as written; none resets it. With `is_local`, until the end of the transaction.
    LockTimeout {
        /// The value.
        value: Option<String>,
        /// SET LOCAL.
        is_local: bool,
    },
    /// `pg_sleep`, in seconds.
    Sleep(f64),
    /// ALTER SYSTEM of a setting; no value resets it.
    Setting(String, Option<String>),
    /// A new table or materialized view.
    CreateTable(Name),
    /// DROP SCHEMA CASCADE, which drops its tables.
    DropSchema(String),
    /// DROP INDEX.
    DropIndex(Name, Lock),
    /// REINDEX INDEX.
    RebuildIndex(Name, Lock),
    /// ALTER INDEX RENAME TO.
    RenameIndex(Name, String),
    /// VACUUM or ANALYZE of every table.
    OnEveryTable(Action),
    /// Something that is done to one table.
    OnTable(Name, Action),
}

/// A table's lock, by what it keeps out. Either keeps vacuum out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// SHARE UPDATE EXCLUSIVE, which lets the application's statements through.
    Concurrent,
    /// SHARE or stronger, which keeps at least writes out.
    Blocking,
}

/// What is done to a table.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// It is locked for a change of the catalogs alone.
    Lock(Lock),
    /// It is locked and read whole, to check a constraint.
    Check(Lock),
    /// CREATE INDEX, or a constraint that makes one.
    AddIndex(Index, Lock),
    /// DROP CONSTRAINT, which drops the index of that name if there is one.
    DropConstraint(String),
    /// SET or RESET of storage parameters, with `toast.` where they have it; no value resets one.
    SetOptions(Vec<(String, Option<String>)>),
    /// ADD COLUMN.
    AddColumn(Column),
    /// DROP COLUMN.
    DropColumn(String),
    /// RENAME COLUMN, from one name to another.
    RenameColumn(String, String),
    /// ALTER COLUMN TYPE. It `rewrites` if it has USING.
    ChangeType(Column),
    /// RENAME TO.
    Rename(String),
    /// SET LOGGED, SET UNLOGGED.
    SetUnlogged(bool),
    /// VACUUM FULL, CLUSTER, REPACK or a move, which write it anew.
    Rewrite(Lock),
    /// REINDEX TABLE.
    Reindex(Lock),
    /// VACUUM.
    Vacuum(VacuumOptions),
    /// ANALYZE.
    Analyze,
    /// INSERT or COPY.
    Insert(Insertion),
    /// UPDATE of some columns.
    Update(Vec<String>, Rows),
    /// DELETE.
    Delete(Rows),
    /// TRUNCATE.
    Truncate,
    /// DROP TABLE.
    Drop,
    /// Something that is not understood, and why. It does not matter if the table is new.
    Unread(String),
}

/// The options of a VACUUM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VacuumOptions {
    /// FREEZE.
    pub freeze: bool,
    /// ANALYZE.
    pub analyze: bool,
}

/// A new index.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    /// Its name, if that is written.
    pub name: Option<String>,
    /// Its access method, if that is written.
    pub method: Option<String>,
    /// Whether it is unique.
    pub unique: bool,
    /// The keys that are plain columns.
    pub columns: Vec<String>,
    /// The names in the keys that are expressions. Some may be no columns.
    pub in_expressions: Vec<String>,
    /// INCLUDE.
    pub include: Vec<String>,
    /// The condition of a partial index.
    pub condition: Vec<Term>,
    /// Every name in that condition.
    pub in_condition: Vec<String>,
    /// Its storage parameters.
    pub options: Vec<(String, Option<String>)>,
}

/// A new column, or a column's new type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type in lower case, without a length.
    pub type_name: String,
    /// Whether the rows that exist get a value other than NULL.
    pub has_default: bool,
    /// Whether the table must be written anew, as for a volatile default.
    pub rewrites: bool,
}

/// The rows that an INSERT adds.
#[derive(Clone, Debug, PartialEq)]
pub enum Insertion {
    /// So many.
    Listed(u64),
    /// One for each of some rows of a table.
    Selected(Name, Rows),
}

/// The rows that a statement takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows {
    /// What all of them meet.
    pub condition: Vec<Term>,
    /// A LIMIT on them.
    pub limit: Option<u64>,
    /// Their share of the table, from a comment such as `-- vacsim: 10%`.
    pub share: Option<f64>,
    /// A loop takes them in several transactions.
    pub batches: Option<Batches>,
}

/// The transactions of a loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batches {
    /// The rows of each.
    pub rows: u64,
    /// The sleep between two.
    pub pause_s: f64,
}

/// One of the conditions that AND joins.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// A test of one column against constants.
    Column(String, Test),
    /// A comparison with a variable or another table, by which a loop or a join goes through the rows.
    Link,
    /// Any other.
    Other,
}

/// A test of a column against constants.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// IS NULL.
    IsNull,
    /// IS NOT NULL.
    IsNotNull,
    /// `=` or IN.
    Among(Vec<String>),
    /// It is at least this whole number.
    AtLeast(i64),
    /// It is at most this one.
    AtMost(i64),
}
