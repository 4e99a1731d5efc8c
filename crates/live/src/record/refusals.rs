//! What a simulation can do and a throwaway server cannot.

use std::path::Path;

use nix::sys::statvfs::statvfs;
use vacsim::Scenario;
use vacsim::scenario::{
    Action, Column, ColumnType, Filter, IndexMethod, Operation, Stage, Statement, Step, Table, TriggerKind,
};
use vacsim_pg::{Setting, SimTime};

use super::holds::release_time;
use super::multixacts::XIDS_EACH;
use super::sql::{Leaf, schema, values};
use super::steps::first_time;

/// A recording takes real time.
const MAX_DURATION: SimTime = SimTime::from_secs(86_400);
/// Each XID takes a transaction, of some microseconds.
const MAX_XIDS: u64 = 100_000_000;
/// Each client is a process.
const MAX_CLIENTS: u64 = 1000;
/// Each entry of a GIN index is an expression of its own.
const MAX_GIN_KEYS: f64 = 200.0;
/// PostgreSQL cuts a longer name short.
const NAME_BYTES: usize = 63;
/// A heap tuple's header and line pointer, and also a small index entry.
const OVERHEAD_BYTES: f64 = 28.0;

/// Every reason why a scenario cannot be recorded, each with its place and its remedy.
pub(super) fn of(scenario: &Scenario) -> Vec<String> {
    let mut found = whole(scenario);
    for table in &scenario.tables {
        found.extend(self::table(table).map(|reason| format!("table {:?}: {reason}", table.name)));
    }
    for (at, step) in scenario.steps.iter().enumerate() {
        found.extend(self::step(scenario, at, step).map(|reason| format!("step {}: {reason}", at + 1)));
    }
    for (at, workload) in scenario.workloads.iter().enumerate() {
        let database = |statement: &Statement| named(scenario, &statement.table).database();
        let spans = workload.transaction.windows(2).any(|pair| database(&pair[0]) != database(&pair[1]));
        let own = those([
            (workload.xids.is_some_and(|xids| xids != 1.0), "a real transaction takes one XID; remove `xids`"),
            (
                workload.length.is_some_and(|length| {
                    length.as_secs_f64() * workload.rate > f64::from(workload.clients.unwrap_or(1))
                }),
                "its transactions overlap; give it more `clients` than its `rate` times its `for`",
            ),
            (spans, "a real transaction stays in one database; split the workload"),
        ]);
        let reasons = own.chain(workload.transaction.iter().flat_map(|one| statement(scenario, one)));
        found.extend(reasons.map(|reason| format!("workload {}: {reason}", at + 1)));
    }
    found.dedup();
    found
}

fn those<const N: usize>(rules: [(bool, &'static str); N]) -> impl Iterator<Item = &'static str> {
    rules.into_iter().filter_map(|(is_broken, reason)| is_broken.then_some(reason))
}

fn named<'a>(scenario: &'a Scenario, name: &str) -> &'a Table {
    &scenario.tables[scenario.table_position(name).expect("validation finds unknown tables")]
}

fn whole(scenario: &Scenario) -> Vec<String> {
    let cluster = &scenario.cluster;
    let clients: u64 = scenario.workloads.iter().map(|workload| u64::from(workload.clients.unwrap_or(1))).sum();
    let of_steps = scenario.steps.iter().flat_map(|step| [first_time(step), step.until, step.length]);
    let last_event = of_steps.chain(scenario.workloads.iter().map(|workload| workload.until)).flatten().max();
    let long_database = scenario.tables.iter().map(Table::database).chain(cluster.databases.iter().map(String::as_str));
    those([
        (
            scenario.duration.or(last_event) > Some(MAX_DURATION),
            "a recording takes real time, at most 24 h; give --for 10min",
        ),
        (
            scenario.has_growth() || scenario.schedule_calendar().start_s().is_some(),
            "a recording runs at steady rates on today's clock; remove `growth`, `starts_at` and `time_zone`",
        ),
        (scenario.trigger != TriggerKind::DeadRows, "PostgreSQL has no such `trigger`; remove it"),
        (
            cluster.xid_rate < XIDS_EACH * cluster.multixact_rate,
            "a real multixact takes two XIDs; give a `cluster.xid_rate` of at least twice `cluster.multixact_rate`",
        ),
        (
            cluster.multixact_members.is_some_and(|members| members != XIDS_EACH),
            "a recorded multixact has two members; remove `cluster.multixact_members`",
        ),
        (
            cluster.catalog_multixact_age > 0,
            "a new server has no old multixacts; remove `cluster.catalog_multixact_age`",
        ),
        (
            cluster.catalog_xid_age > 0,
            "a new server's catalogs are young; replace `cluster.catalog_xid_age` with a `consume_xids` step",
        ),
        (cluster.warm, "a new server is not warm; replace `cluster.warm` with a `prewarm` step"),
        (clients > MAX_CLIENTS, "a recording has at most 1000 `clients` in all; use fewer"),
        (long_database.map(str::len).max() > Some(NAME_BYTES), "a database's name has more than 63 bytes; shorten it"),
    ])
    .map(str::to_owned)
    .collect()
}

fn table(table: &Table) -> impl Iterator<Item = &'static str> {
    let leaf = Leaf { table, partition: table.partitions.as_ref().map(|partitions| partitions.count + 1) };
    let own_name = if schema::may_be_toasted(table) { leaf.toast_name() } else { leaf.name() };
    let names = (0..table.indexes.len()).map(|at| leaf.index_name(at)).chain([own_name, table.name_parts().0]);
    let longest = names.map(|name| name.len()).chain(table.columns.iter().map(|column| column.name.len())).max();
    let is_used = table.start.is_some() || table.toast_start.is_some();
    let gin_keys = table.indexes.iter().filter_map(|index| index.keys_per_row).fold(0.0, f64::max);
    let is_constant = |name: &str| {
        table
            .columns
            .iter()
            .any(|column| column.name == name && !values::is_serial(column) && values::range(column) == 1)
    };
    let deletes_share =
        |stage: &Stage| stage.operation == Operation::Delete && stage.share.is_some_and(|share| share < 1.0);
    let resizes_numeric =
        |column: &Column| column.kind == ColumnType::Numeric && (column.grow.is_some() || column.width_spread > 0.0);
    let mut predicates = table.indexes.iter().filter_map(|index| index.predicate.as_ref());
    those([
        (
            is_used,
            "a new server's tables start freshly loaded; remove `start` and `toast_start`, and age it with steps",
        ),
        (
            table.indexes.iter().any(|index| index.clustered),
            "rows are loaded in the order of their ids; remove `clustered`",
        ),
        (table.indexes.iter().any(|index| index.pages.is_some()), "indexes start freshly built; remove their `pages`"),
        (longest > Some(NAME_BYTES), "one of its names, or one made from it, has more than 63 bytes; shorten it"),
        (
            !table.life.is_empty() && table.is_catalog(),
            "only `temp_tables` may change a real server's catalogs; remove its `life`",
        ),
        (!table.life.is_empty() && lacks_id(table), NEEDS_ID),
        (!table.life.is_empty() && !has_index_on_id(table), NEEDS_INDEX),
        (
            table.rows > 0 && table.life.iter().any(deletes_share),
            "its `life` deletes a `share`; start it with rows = 0",
        ),
        (table.columns.iter().any(resizes_numeric), "a numeric has one width in a recording; make it text"),
        (
            table.partitions.as_ref().is_some_and(|partitions| partitions.detach_concurrently),
            "recorded partitions are child tables, which cannot be detached; remove `detach_concurrently`",
        ),
        (gin_keys > MAX_GIN_KEYS, "a recording has at most 200 `keys_per_row`; use fewer"),
        (
            predicates.any(|predicate| {
                predicate.states.is_empty() && predicate.share < 1.0 && is_constant(&predicate.column)
            }),
            "an index's `where` tests a constant column; give that column `distinct`",
        ),
    ])
}

const NEEDS_ID: &str =
    "a real server finds rows by their first column; make that an int4 or int8 with values = \"serial\"";
const NEEDS_INDEX: &str = "a real server would read the whole table for each row; add an index on its first column";
const NEEDS_NUMBER: &str = "`shift` adds to numbers and times only; remove it";

fn lacks_id(table: &Table) -> bool {
    !values::is_id(&table.columns[0])
}

fn has_index_on_id(table: &Table) -> bool {
    table.indexes.iter().any(|index| {
        let is_plain = index.method == IndexMethod::Btree && index.predicate.is_none() && index.key_bytes.is_none();
        is_plain && index.columns.first() == Some(&table.columns[0].name)
    })
}

fn cannot_shift(table: &Table, set: &[String], shift: Option<i64>) -> bool {
    let mut columns = table.columns.iter().filter(|column| set.contains(&column.name));
    shift.is_some_and(|amount| columns.any(|column| values::shift_by(column, amount).is_none()))
}

fn step(scenario: &Scenario, at: usize, step: &Step) -> impl Iterator<Item = &'static str> {
    let table = step.table.as_deref().map(|name| named(scenario, name));
    let by_id = !matches!(step.filter, None | Some(Filter::All | Filter::Random(_)));
    let restarts = || scenario.steps.iter().enumerate().filter(|(_, other)| other.action == Action::Restart);
    let is_open = matches!(step.action, Action::HoldSnapshot | Action::HoldXid | Action::Ddl);
    let began = first_time(step);
    let release = if step.every.is_some() { SimTime::NEVER } else { release_time(step, began.unwrap_or_default()) };
    let cuts_hold = |(place, restart): (usize, &Step)| {
        let time = first_time(restart);
        (restart.every.is_some() || (time, place) > (began, at)) && time.unwrap_or_default() < release
    };
    let needs_restart = |name: &String| Setting::find(name, scenario.postgres).is_ok_and(|(_, it)| it.needs_restart);
    let restart_follows = || restarts().any(|(place, restart)| place > at && first_time(restart).is_none());
    those([
        (
            table.is_some_and(Table::is_catalog) && !matches!(step.action, Action::Vacuum | Action::Analyze),
            "only `temp_tables` may change a real server's catalogs; remove the step",
        ),
        (by_id && table.is_some_and(lacks_id), NEEDS_ID),
        (table.is_some_and(|table| cannot_shift(table, &step.set, step.shift)), NEEDS_NUMBER),
        (
            step.action == Action::Insert && table.is_some_and(|table| !table.life.is_empty()),
            "a recording follows only the lives of rows that workloads insert; use a workload",
        ),
        (
            step.action == Action::Repack && step.concurrently && scenario.postgres.number() < 19,
            "only PostgreSQL 19 has REPACK (CONCURRENTLY); record on 19, or remove `concurrently`",
        ),
        (step.after.is_some(), "a recording starts each step by the clock; replace `after` with `at`"),
        (step.in_procedure, "a recording sends each batch by itself; remove `in_procedure`"),
        (step.action == Action::Upgrade, "a recording stays on one version; remove the step"),
        (
            step.scan
                || step.index.is_some()
                || step.lock_timeout.is_some()
                || step.action == Action::Ddl && step.concurrently,
            "recorded DDL only waits for an exclusive lock and holds it; remove `scan`, `index`, `concurrently` and `lock_timeout`",
        ),
        (step.age > Some(0), "a real holder starts young; replace `age` with a `consume_xids` step after it"),
        (
            step.count > Some(MAX_XIDS),
            "a recording uses at most 100 million XIDs at once; lower `count` and the freeze ages",
        ),
        (is_open && restarts().any(cuts_hold), "a `restart` would end its transaction; put the restart before it"),
        (
            step.settings.keys().any(needs_restart) && !restart_follows(),
            "one of its settings needs a restart; put that under [settings]",
        ),
    ])
}

fn statement(scenario: &Scenario, statement: &Statement) -> impl Iterator<Item = &'static str> {
    let table = named(scenario, &statement.table);
    let picks = statement.operation != Operation::Insert;
    those([
        (table.is_catalog(), "only `temp_tables` may change a real server's catalogs; remove the statement"),
        (picks && lacks_id(table), NEEDS_ID),
        (picks && !statement.seq_scan && !has_index_on_id(table), NEEDS_INDEX),
        (
            statement.operation == Operation::Replace && table.partitions.is_some(),
            "a recording cannot put a row back into its partition; remove `partitions`",
        ),
        (
            statement.operation == Operation::Upsert && statement.rows > Some(1),
            "a recorded upsert takes one row; remove `rows`, and repeat the statement",
        ),
        (cannot_shift(table, &statement.set, statement.shift), NEEDS_NUMBER),
    ])
}

/// Refuses tables that could not fit in the directory's file system, even without their WAL and later growth.
pub(super) fn of_space(scenario: &Scenario, directory: &Path) -> Option<String> {
    let row_bytes = |table: &Table| schema::row_bytes(table) as f64 + OVERHEAD_BYTES * (1 + table.indexes.len()) as f64;
    let loaded = scenario.tables.iter().map(|table| table.rows as f64 * row_bytes(table));
    let inserted = scenario
        .steps
        .iter()
        .filter_map(|step| Some(step.rows? as f64 * row_bytes(named(scenario, step.table.as_deref()?))));
    let needed_gb = loaded.chain(inserted).sum::<f64>() / 1e9;
    let volume = statvfs(directory).ok()?;
    let free_gb = volume.blocks_available() as f64 * volume.fragment_size() as f64 / 1e9;
    (needed_gb > free_gb).then(|| {
        format!(
            "its tables need about {needed_gb:.1} GB and {directory:?} has {free_gb:.1} GB free; \
             use fewer `rows`, or set TMPDIR to a larger volume"
        )
    })
}
