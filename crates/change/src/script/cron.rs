//! A scheduled VACUUM (FREEZE), as lines for cron and for pg_cron.

use std::collections::BTreeSet;

use serde::Serialize;
use vacsim::scenario::{Action, Step, Table};
use vacsim::{Scenario, SimTime};
use vacsim_pg::sql::{comment, literal, relation};

use crate::names::handle;
use crate::shell::shell_quote;

/// With more tables than this the whole database is frozen, since a line of a crontab is short.
const MAX_NAMED_TABLES: usize = 10;

/// A VACUUM (FREEZE) of some tables, one after another in each database.
#[derive(Clone, Debug, PartialEq)]
pub struct ScheduledFreeze {
    /// The tables' positions in the scenario.
    pub tables: BTreeSet<usize>,
    /// When it first runs.
    pub first: SimTime,
    /// A day or a week.
    pub every: SimTime,
}

/// What schedules a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct CronLines {
    /// For a crontab.
    pub cron: String,
    /// In its place, for the database that has pg_cron.
    pub pg_cron: String,
    /// What takes that back.
    pub pg_cron_undo: String,
}

/// The name by which a statement reaches a table. Partitions come and go, so that is their parent's.
fn target(table: &Table) -> String {
    let (schema, name) =
        table.partition_of.as_ref().map_or(table.name_parts(), |parent| Table::new(parent, 0, Vec::new()).name_parts());
    relation(&schema, &name)
}

impl ScheduledFreeze {
    /// Each database with the names of its tables; with none if it is frozen whole.
    fn by_database<'a>(&self, scenario: &'a Scenario) -> Vec<(&'a str, BTreeSet<String>)> {
        let tables = || self.tables.iter().map(|position| &scenario.tables[*position]);
        let targets = |database: &'a str| {
            let names: BTreeSet<_> = tables().filter(|table| table.database() == database).map(target).collect();
            (database, if names.len() > MAX_NAMED_TABLES { BTreeSet::new() } else { names })
        };
        tables().map(Table::database).collect::<BTreeSet<_>>().into_iter().map(targets).collect()
    }

    /// The databases that are frozen whole, because too many of their tables need it to be named.
    pub fn whole_databases<'a>(&self, scenario: &'a Scenario) -> Vec<&'a str> {
        let whole = self.by_database(scenario).into_iter().filter(|(_, names)| names.is_empty());
        whole.map(|(database, _)| database).collect()
    }

    /// A sequence of steps for each database. They cover every table that its line does.
    pub fn steps(&self, scenario: &Scenario) -> Vec<Step> {
        let mut steps = Vec::new();
        for (database, names) in self.by_database(scenario) {
            let is_frozen =
                |table: &Table| table.database() == database && (names.is_empty() || names.contains(&target(table)));
            for (number, position) in
                (0..scenario.tables.len()).filter(|at| is_frozen(&scenario.tables[*at])).enumerate()
            {
                let mut step = Step::new(Action::Vacuum);
                (step.table, step.freeze) = (Some(handle(scenario, position)), true);
                match number {
                    0 => (step.at, step.every) = (Some(self.first), Some(self.every)),
                    _ => step.after = Some(SimTime::ZERO),
                }
                steps.push(step);
            }
        }
        steps
    }

    /// Its lines. cron goes by its machine's clock, and pg_cron by GMT unless it is told otherwise.
    pub fn lines(&self, scenario: &Scenario) -> CronLines {
        let (calendar, mut lines) = (scenario.calendar(), CronLines::default());
        let local_s = calendar.time_of_week(self.first).whole_secs() as i64;
        let [local, utc] = [local_s, local_s - i64::from(calendar.offset_s(self.first.as_secs_f64()))].map(|week_s| {
            let minutes = week_s.rem_euclid(SimTime::WEEK.whole_secs() as i64) / 60;
            let day = if self.every == SimTime::DAY { "*".to_owned() } else { ((minutes / 1440 + 1) % 7).to_string() };
            format!("{} {} * * {day}", minutes % 60, minutes / 60 % 24)
        });
        let heading = |marker, text: &str| comment(marker, text).unwrap_or_default() + "\n";
        lines.cron =
            heading("#", &format!("In {} time, as a user that may connect and owns the tables.", calendar.zone()));
        lines.pg_cron = heading("--", "In GMT, which is the default of cron.timezone.");
        for (database, names) in self.by_database(scenario) {
            let vacuum = format!("VACUUM (FREEZE) {}", Vec::from_iter(names).join(", ")).trim_end().to_owned();
            let command = format!("PGDATABASE={} psql -X -c {}", shell_quote(database), shell_quote(&vacuum));
            lines.cron += &match database.contains(|it: char| it.is_control() || it == '\\') {
                true => {
                    heading("#", &format!("A crontab cannot hold the name of the database {database}; use pg_cron."))
                }
                // cron takes a percent sign for the end of the command.
                false => format!("{local} {}\n", command.replace('%', "\\%")),
            };
            let [job, schedule, vacuum, database] =
                [&format!("vacsim freeze {database}"), &utc, &vacuum, database].map(literal);
            lines.pg_cron += &format!("SELECT cron.schedule_in_database({job}, {schedule}, {vacuum}, {database});\n");
            lines.pg_cron_undo += &format!("SELECT cron.unschedule({job});\n");
        }
        lines
    }
}
