//! The controls that are no parameters of PostgreSQL: the server's circumstances, and maintenance.
//!
//! In `compare --with`, a schedule belongs to the change before it. Controls have no order, so each schedule lists the
//! controls that it follows.

/// The name that a pasted migration has in findings, and in the command that repeats the comparison.
pub(crate) const MIGRATION_FILE: &str = "migration.sql";

/// What a control's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Input {
    /// On or off.
    Switch,
    /// Typed, or taken from a slider with these stops.
    Slider(&'static str),
    /// The same for a time within the run.
    Time(&'static str),
    /// One of a list that depends on the scenario.
    Choice,
    /// One of the table's `indexes`, `columns` or `backfills`.
    OneOf(&'static str),
    /// Lines of SQL.
    Sql,
}

pub(crate) struct WhatIf {
    pub(crate) group: &'static str,
    /// The control is `NAME`, or `TABLE.NAME` for a table's.
    pub(crate) name: &'static str,
    /// Its name in `compare --with`.
    pub(crate) keyword: &'static str,
    pub(crate) label: &'static str,
    pub(crate) input: Input,
    pub(crate) help: &'static str,
    /// What a bare number counts. It is added to the number.
    pub(crate) unit: &'static str,
    /// What a value that cannot be read is told, where the command line would answer with its own syntax.
    pub(crate) hint: Option<&'static str>,
    /// For a schedule, the controls that it is the schedule of.
    pub(crate) follows: &'static [&'static str],
}

const fn what_if(group: &'static str, name: &'static str, label: &'static str, input: Input) -> WhatIf {
    WhatIf { group, name, keyword: name, label, input, help: "", unit: "", hint: None, follows: &[] }
}

impl WhatIf {
    const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    const fn unit(self, unit: &'static str) -> Self {
        Self { unit, ..self }
    }

    const fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }

    const fn keyword(self, keyword: &'static str) -> Self {
        Self { keyword, ..self }
    }

    const fn follows(self, follows: &'static [&'static str]) -> Self {
        Self { follows, ..self }
    }

    /// The table, if it has one, and the control that a name stands for.
    pub(crate) fn find(control: &str) -> Option<(Option<&str>, &'static Self)> {
        let (table, name) = control.rsplit_once('.').map_or((None, control), |(table, name)| (Some(table), name));
        Self::all(table).iter().find(|it| it.name == name).map(|it| (table, it))
    }

    /// Those of a table, or of the server.
    pub(crate) fn all(table: Option<&str>) -> &'static [Self] {
        if table.is_some() { OF_TABLE } else { OF_SERVER }
    }

    pub(crate) fn control(&self, table: Option<&str>) -> String {
        table.map_or(self.name.to_owned(), |table| format!("{table}.{}", self.name))
    }

    /// The name and the value of its change in `compare --with`.
    pub(crate) fn written(&self, table: Option<&str>, value: &str) -> (String, String) {
        let keyword = self.keyword.to_owned();
        match table.filter(|_| self.follows.is_empty()) {
            None => (keyword, value.to_owned()),
            Some(_) if self.name == "growth" => (self.control(table), value.to_owned()),
            Some(table) if self.input == Input::Switch && value == "on" => (keyword, table.to_owned()),
            Some(table) => (keyword, format!("{table}:{value}")),
        }
    }
}

const SITUATION: &str = "Version, load and storage";
const HORIZON: &str = "Long transactions";
const MIGRATION: &str = "Try a migration";
const TRAFFIC: &str = "Its traffic";
const BULK: &str = "Delete or backfill";
const REWRITE: &str = "Vacuum, rewrite or reindex";
const SCHEMA: &str = "Change the schema";

const GROWTH: Input = Input::Slider("1%/month 2%/month 5%/month 8%/month 10%/month 20%/month 50%/month 100%/month");
const STARTS: Input = Input::Time("10s 1min 10min 1h 3h 6h 12h 1d 2d 4d 7d 14d 21d 30d 60d 90d 180d");
const STARTS_HELP: &str = "After a span such as 2h, or at a time such as Sun 23:00. Otherwise at once.";

const fn start(group: &'static str, name: &'static str, follows: &'static [&'static str]) -> WhatIf {
    what_if(group, name, "When", STARTS).keyword("at").follows(follows).help(STARTS_HELP)
}

/// In the order of the page, which is also the order in which the parts of a schedule must be written.
const OF_SERVER: &[WhatIf] = &[
    what_if(SITUATION, "postgres", "PostgreSQL version", Input::Choice)
        .help("Settings that are not set take that version's defaults."),
    WhatIf { label: "When it is upgraded", ..start(SITUATION, "upgrade_at", &["postgres"]) },
    what_if(SITUATION, "load", "Load", Input::Slider("0.25 0.5 0.75 1 1.25 1.5 2 3 5 10"))
        .help("Multiplies every rate of writes and of transactions."),
    what_if(SITUATION, "growth", "Growth", GROWTH).unit("%/month").help("All traffic grows by this share."),
    what_if(SITUATION, "machine", "Storage", Input::Choice).help("The disk's latency, IOPS and throughput."),
    what_if(SITUATION, "disk", "Disk capacity", Input::Slider("10GB 20GB 50GB 100GB 200GB 500GB 1TB 2TB 5TB 10TB"))
        .unit("GB")
        .help("Tells when the disk would be full."),
    what_if(MIGRATION, "migration", "Its SQL", Input::Sql).help("It is only simulated, and reaches no server."),
    start(MIGRATION, "migration_at", &["migration"]),
    what_if(HORIZON, "hold", "Hold a snapshot for", Input::Slider("1min 10min 30min 1h 2h 6h 12h 1d 3d 7d"))
        .help("As a report or pg_dump does, in the busiest database."),
    start(HORIZON, "hold_at", &["hold"]),
    what_if(HORIZON, "without", "Leave out", Input::Choice)
        .help("\"holds\" ends every old transaction, slot and standby query of the scenario."),
];

const REWRITES: &[&str] = &["vacuum", "vacuum_freeze", "vacuum_full", "repack", "reindex"];

const OF_TABLE: &[WhatIf] = &[
    what_if(TRAFFIC, "growth", "Growth", GROWTH).unit("%/month").help("This table's traffic grows by this share."),
    what_if(BULK, "delete", "Delete the oldest rows", Input::Slider("1% 5% 10% 20% 30% 40% 50% 60% 70% 80% 90%"))
        .unit("%")
        .help("Type 60%:spread for rows from all over the table.")
        .hint("give a share of the rows up to 100%, such as 60% or 60%:spread"),
    what_if(BULK, "backfill", "Backfill a column", Input::OneOf("backfills"))
        .help("Updates that column in every row. 8B adds a new one of 8 bytes."),
    start(BULK, "bulk_at", &["delete", "backfill"]),
    what_if(BULK, "batch", "Rows in a batch", Input::Slider("1000 5000 10000 50000 100000 500000 1000000"))
        .follows(&["delete", "backfill"])
        .help("Without it, one statement does all."),
    what_if(BULK, "pause", "Time from batch to batch", Input::Time("100ms 500ms 1s 2s 5s 10s 30s 1min"))
        .follows(&["batch"])
        .help("Otherwise 1s."),
    what_if(REWRITE, "vacuum", "VACUUM", Input::Switch).help("A manual one, beside autovacuum."),
    what_if(REWRITE, "vacuum_freeze", "VACUUM (FREEZE)", Input::Switch).help("It also freezes every row."),
    what_if(REWRITE, "vacuum_full", "VACUUM FULL", Input::Switch).help("Locks the table while it writes it anew."),
    what_if(REWRITE, "repack", "pg_repack or REPACK", Input::Switch).help("Writes it anew while it stays in use."),
    what_if(REWRITE, "reindex", "REINDEX CONCURRENTLY", Input::Switch)
        .help("Builds its indexes anew while it stays in use."),
    start(REWRITE, "rewrite_at", REWRITES),
    what_if(REWRITE, "every", "Repeat every", Input::Time("1h 6h 12h 1d 2d 7d 14d 30d")).follows(REWRITES),
    what_if(SCHEMA, "add_index", "Add an index on", Input::OneOf("columns")),
    what_if(SCHEMA, "drop_index", "Drop an index", Input::OneOf("indexes")),
    what_if(SCHEMA, "partition", "Partition by time", Input::Slider("1h 6h 1d 7d 30d"))
        .help("The time that each partition covers.")
        .hint("give the time that each partition covers, such as 1d"),
    what_if(SCHEMA, "alter_fillfactor", "Change the fillfactor today", Input::Slider("50 60 70 80 90 100"))
        .keyword("fillfactor")
        .help("As ALTER TABLE does it: the pages that exist stay as full as they are.")
        .hint("give a whole number from 10 to 100"),
];
