//! `vacsim init`.

use std::path::PathBuf;

use clap::ValueHint;
use vacsim::scenario::{
    Column, ColumnType, Comments, Index, Operation, Pick, Statement, Table, Values, Workload, limits,
};
use vacsim::{MachineProfile, Major, Scenario, SimTime};
use vacsim_change::shell_quote;

use crate::args::{ChangeArgs, Format, amount, share};
use crate::failure::{Failure, Result, Status};
use crate::{files, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  vacsim init -o my.toml
  vacsim init --table orders --rows 50M --updates 500 --indexes 4 -o orders.toml
  vacsim init --rows 2B --inserts 3k --for 30d --conf postgresql.conf | vacsim run -

Counts may be written 50M, 1.5B, 200k, 1e6 or 1,000,000.")]
pub(crate) struct Args {
    /// The table's name
    #[arg(long, value_name = "NAME", default_value = "orders")]
    table: String,
    /// Rows at the start
    #[arg(long, value_name = "N", default_value = "10M", value_parser = whole)]
    rows: u64,
    /// Bytes of data in a row, without its header
    #[arg(long, value_name = "BYTES", default_value_t = 120)]
    width: u32,
    /// Indexes, the primary key included
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(0..=limits::INDEXES as i64))]
    indexes: u32,
    /// Rows updated a second [default: 100, if no rate is given]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    updates: Option<f64>,
    /// Rows inserted a second
    #[arg(long, value_name = "RATE", value_parser = rate)]
    inserts: Option<f64>,
    /// Rows deleted a second, the oldest first
    #[arg(long, value_name = "RATE", value_parser = rate)]
    deletes: Option<f64>,
    /// Share of the updates that change no indexed column, and so can be HOT [default: 0; 1 if only the key is indexed]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    hot: Option<f64>,
    /// Updates go to this many of the newest rows [default: to all alike]
    #[arg(long, value_name = "N", value_parser = whole)]
    newest: Option<u64>,
    #[command(flatten)]
    changes: ChangeArgs,
    /// Write to a file [default: standard output]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// What standard output gets: the scenario as TOML text, or as JSON
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

const DEFAULT_DURATION: SimTime = SimTime::from_secs(7 * 86_400);
const DEFAULT_UPDATES: f64 = 100.0;
const KEY: &str = "id";
const UNINDEXED: &str = "counter";

/// What a first scenario most often needs next.
const NEXT_STEPS: &str = r#"
# More to try; remove the # before it.
#
# A report that holds its snapshot for two hours every night:
# [[step]]
# do = "hold_snapshot"
# at = "1h"
# every = "1d"
# for = "2h"
#
# Transactions on other tables, which age this one too:
# [cluster]
# xid_rate = 1000
#
# The disk: "nvme", "cloud" or "cached". Without it, runs assume nvme, and tune's I/O budget that of cloud:
# [machine]
# storage = "cloud"
"#;

pub(super) fn run(args: &Args) -> Result<Status> {
    let scenario = args.scenario()?;
    let text = scenario.to_toml_with(&comments(&scenario)) + NEXT_STEPS;
    if let Some(path) = &args.output {
        let inputs: Vec<_> = args.changes.server.inputs().collect();
        files::check_scenario_output(path, &inputs, args.force)?;
        files::write(path, &text, &inputs)?;
        let name = path.display().to_string();
        output::note(format_args!("wrote {name}; next: vacsim run {}", shell_quote(&name)));
    }
    match args.format {
        Format::Json => output::json(&scenario)?,
        Format::Text if args.output.is_none() => output::print(&text)?,
        Format::Text => {}
    }
    Ok(Status::Done)
}

impl Args {
    fn scenario(&self) -> Result<Scenario> {
        let mut scenario = Scenario::new(Major::default());
        scenario.duration = Some(self.changes.duration.unwrap_or(DEFAULT_DURATION));
        scenario.tables.push(self.table()?);
        scenario.workloads = self.workloads()?;
        // Written out at their defaults, so that there is a line to edit.
        for default in ["shared_buffers=128MB", "autovacuum_vacuum_scale_factor=0.2", "vacuum_cost_limit=200"] {
            scenario.apply(default)?;
        }
        self.changes.server.apply(&mut scenario)?;
        scenario.validate().map_err(|error| Failure::new(error.message()))?;
        Ok(scenario)
    }

    fn table(&self) -> Result<Table> {
        let drawn = |name: String| Column::new(name, ColumnType::Int8).with_values(Values::Random);
        let mut columns = vec![Column::new(KEY, ColumnType::Int8).with_values(Values::Serial)];
        columns.extend((1..self.indexes).map(|number| drawn(indexed_column(number))));
        let mut indexes: Vec<_> = columns.iter().map(|column| Index::on([&column.name])).collect();
        indexes[0].unique = true;
        indexes.truncate(self.indexes as usize);
        columns.push(drawn(UNINDEXED.to_owned()));

        let fixed_bytes = 8 * columns.len() as u32;
        let rest = self.width.checked_sub(fixed_bytes).ok_or_else(|| {
            Failure::new(format_args!("with {} indexes, --width must be at least {fixed_bytes}", self.indexes))
        })?;
        if rest > 0 {
            let header_bytes = if rest <= 127 { 1 } else { 4 };
            columns.push(Column::new("payload", ColumnType::Text).with_width(rest - header_bytes));
        }
        let mut table = Table::new(&self.table, self.rows, columns);
        table.indexes = indexes;
        Ok(table)
    }

    fn workloads(&self) -> Result<Vec<Workload>> {
        let has_rate = self.inserts.is_some() || self.deletes.is_some();
        let updates = self.updates.unwrap_or(if has_rate { 0.0 } else { DEFAULT_UPDATES });
        let hot = self.hot.unwrap_or(if self.indexes < 2 { 1.0 } else { 0.0 });
        if hot < 1.0 && self.indexes < 2 {
            return Err(Failure::new("--hot below 1 needs an index besides the primary key; give --indexes 2 or more"));
        }
        let picking = |mut statement: Statement, pick| {
            statement.pick = pick;
            statement
        };
        let spread = if self.deletes > Some(0.0) { Pick::Live } else { Pick::Uniform };
        let update = |column: String| {
            picking(Statement::update(&self.table, [column]), self.newest.map_or(spread, Pick::Newest))
        };
        let hot_updates = (updates * hot * 1e6).round() / 1e6;
        let rated = [
            (self.inserts.unwrap_or(0.0), Statement::new(Operation::Insert, &self.table)),
            (((updates - hot_updates) * 1e6).round() / 1e6, update(indexed_column(1))),
            (hot_updates, update(UNINDEXED.to_owned())),
            (self.deletes.unwrap_or(0.0), picking(Statement::new(Operation::Delete, &self.table), Pick::Oldest)),
        ];
        let active = rated.into_iter().filter(|(rate, _)| *rate > 0.0);
        Ok(active.map(|(rate, statement)| Workload::new(rate, vec![statement])).collect())
    }
}

fn indexed_column(number: u32) -> String {
    format!("key{number}")
}

fn comments(scenario: &Scenario) -> Comments {
    let mut comments = Comments::default();
    comments
        .add("", "A vacsim scenario. Edit it to match your server, then: vacsim run FILE")
        .add("", "For completion in an editor: vacsim schema --help")
        .add("postgres", format!("{} to {}", Major::OLDEST, Major::NEWEST))
        .add("machine.storage", format!("one of {}", MachineProfile::NAMES.join(", ")))
        .add("settings", "As in postgresql.conf. What is left out has the version's default.")
        .add("settings.autovacuum_vacuum_scale_factor", "share of dead rows that starts a vacuum")
        .add("settings.vacuum_cost_limit", "work between two sleeps; autovacuum_vacuum_cost_limit overrides it")
        .add("table[0]", "It starts packed and frozen. For a used one, add for instance")
        .add("table[0]", "  start = { dead_tuples = 50_000, xid_age = 150_000_000 }")
        .add("table[0]", "and for storage parameters")
        .add("table[0]", "  options = { fillfactor = 90, autovacuum_vacuum_scale_factor = 0.02 }")
        .add("table[0].columns", "values = \"serial\", \"random\" or \"constant\"; or distinct = N")
        .add("workload[0].rate", "transactions a second");
    for (position, workload) in scenario.workloads.iter().enumerate() {
        let statement = &workload.transaction[0];
        let about = match statement.operation {
            Operation::Update if statement.set == [UNINDEXED] => "Updates that are HOT if their page has room.",
            Operation::Update => "Updates of an indexed column, which are never HOT.",
            Operation::Delete => "Deletes of the oldest rows.",
            _ => "Inserts.",
        };
        comments.add(format!("workload[{position}]"), about);
    }
    comments
}

fn whole(text: &str) -> std::result::Result<u64, String> {
    let number = amount(text)?;
    if number > limits::ROWS as f64 || (number - number.round()).abs() > 1e-4 {
        return Err("give a whole number of at most 1000B".to_owned());
    }
    Ok(number.round() as u64)
}

fn rate(text: &str) -> std::result::Result<f64, String> {
    let rate = amount(text.trim().trim_end_matches("/s"))?;
    if rate <= limits::RATE { Ok(rate) } else { Err(format!("give at most {} a second", limits::RATE)) }
}
