//! The queries. They are kept once, in the psql script, between dollar quotes that bear their names.

/// A psql script whose output [`import::read`](crate::import::read) takes.
pub const EXPORT_SCRIPT: &str = include_str!("export.sql");

/// A query of the script. Each row of its result is a line for [`Statistics::add`](super::Statistics::add).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Query {
    /// The version, settings, databases and this role's rights.
    Server,
    /// Tables with their columns and indexes.
    Tables,
    /// Which pages of the tables under vacuum are in shared buffers. Its rows are queries to run in their turn.
    Residence,
    /// What `pg_stats` shows.
    Profiles,
    /// The size of each relation.
    Sizes,
    /// The counters and the horizon's holders.
    Sample,
    /// What statements do to which tables and columns. Its rows are queries to run in their turn.
    Statements,
    /// The calls of the statements that write many rows at once. Its row is a query to run at each sample.
    Jobs,
    /// The pending lists of GIN indexes. Its rows are queries too.
    Pending,
    /// Visibility maps. Its rows are queries too.
    Maps,
    /// Scans, and the times of the last vacuums.
    Usage,
    /// The multixact counters of the last checkpoint.
    Control,
    /// What [`Query::given`] needs to know of the window's start. Its one row is no line for `Statistics`.
    Opening,
    /// Sums over samples of rows. Its rows are queries too, and there are none unless it is [`given`](Query::given) pages.
    Rows,
}

impl Query {
    /// Its text. [`Query::Statements`], [`Query::Jobs`] and [`Query::Rows`] run only as they are [`given`](Self::given).
    pub fn sql(self) -> &'static str {
        section(&format!("{self:?}").to_lowercase())
    }

    /// The text of one of those for the window that began with this row of
    /// [`Query::Opening`]. The statements of that row's database can then be read from any other.
    pub fn given(self, opening: &str, sample_pages: u32) -> String {
        preamble(opening, sample_pages) + self.sql()
    }

    /// [`Query::Rows`] for the start of that window, at which the most written tables are those since the last reset.
    pub fn opening_rows(opening: &str, sample_pages: u32) -> String {
        let given = "WITH given AS (SELECT opening - 'tables' AS opening, sample_pages FROM given)";
        format!("{}, queries AS ({given}{}) SELECT * FROM queries", preamble(opening, sample_pages), Self::Rows.sql())
    }

    /// Statements to send in one string with a query, which make it read-only and limit its waits.
    pub fn guard() -> &'static str {
        section("guard")
    }
}

fn preamble(opening: &str, sample_pages: u32) -> String {
    format!("WITH given AS (SELECT {}::jsonb AS opening, {sample_pages} AS sample_pages)", literal(opening))
}

fn section(name: &str) -> &'static str {
    EXPORT_SCRIPT.split(&format!("${name}$")).nth(1).expect("the script has every section")
}

fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}
