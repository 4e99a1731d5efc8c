//! Changes as SQL. Whole scripts are for psql, which alone can move between databases.

use vacsim::Scenario;
use vacsim_pg::Setting;
use vacsim_pg::sql::{comment, connect};

use super::options::OptionChange;
use super::settings::{AUTO_CONF, SettingChange};
use super::value::Checked;
use super::{Deployment, Direction, Target, guard};

const MIN_LOCK_TIMEOUT_S: f64 = 5.0;
const RELOAD: &str = "SELECT pg_reload_conf();";
/// The script is UTF-8, and psql would otherwise read it in the encoding of the locale or of the database.
const ENCODING: &str = r"\encoding UTF8";

/// Every check comes first. Then come the settings: they are what a role may be refused, and then nothing has changed.
pub(super) fn script(deployment: &Deployment<'_>, heading: &[String], direction: Direction) -> Vec<String> {
    let Deployment { scenario, target, settings, options } = deployment;
    if settings.is_empty() && options.is_empty() {
        return Vec::new();
    }
    let mut lines: Vec<_> = heading.iter().filter_map(|line| comment("--", line)).collect();
    // Whoever gets only this file must see that it is not the whole change.
    lines.extend(settings.iter().filter(|_| *target != Target::Psql).map(|change| {
        format!("-- Set first, in {target} form: {} = {}", change.name(), change.in_force(direction).with_unit())
    }));
    let of_server = alter_system(deployment, direction);
    if of_server.is_empty() && options.is_empty() {
        return lines;
    }
    lines.extend([r"\set ON_ERROR_STOP on", ENCODING].map(str::to_owned));
    let databases: Vec<_> = options.chunk_by(|a, b| a.table.database() == b.table.database()).collect();
    let mut session = Session { scenario, database: None };
    if direction == Direction::Apply {
        lines.push("-- Stop if the server has a value that the undo would not restore.".to_owned());
        lines.extend((*target == Target::Psql && !settings.is_empty()).then(|| guard::of_settings(settings)));
        for changes in databases.iter().rev() {
            lines.extend(session.enter(changes));
            lines.push(guard::of_options(changes));
        }
    }
    lines.extend(of_server);
    for changes in databases {
        lines.extend(session.enter(changes));
        lines.push(set_lock_timeout(scenario));
        // One transaction for thousands of partitions could overflow the server's table of locks.
        let is_atomic = changes.len() > 1 && !changes.iter().any(OptionChange::is_of_partitions);
        lines.extend(is_atomic.then(|| "BEGIN;".to_owned()));
        let mut explained = "";
        for change in changes {
            if direction == Direction::Apply && change.reason != explained {
                explained = change.reason;
                lines.extend(comment("--", explained));
            }
            lines.push(change.statement(direction));
        }
        lines.extend(is_atomic.then(|| "COMMIT;".to_owned()));
    }
    lines
}

/// Statements for a session that goes on afterwards. A comment is part of the statement that it explains.
pub(super) fn statements(deployment: &Deployment<'_>) -> Vec<String> {
    let Deployment { scenario, target, settings, options } = deployment;
    let elsewhere = settings.iter().filter(|_| *target != Target::Psql).filter_map(|change| {
        let (place, value) = (target.place(&scenario.origin), change.in_force(Direction::Apply));
        let value = if target.takes_units() { value.with_unit() } else { value.without_unit() };
        comment(
            "--",
            format!("In {place}, set {} to {value}. {}", change.name(), change.remark(Direction::Apply)).trim(),
        )
    });
    let mut statements: Vec<_> = elsewhere.chain(alter_system(deployment, Direction::Apply)).collect();
    if !options.is_empty() {
        statements.push(set_lock_timeout(scenario));
        statements.extend(options.iter().map(|change| change.statement(Direction::Apply)));
        statements.push("RESET lock_timeout;".to_owned());
    }
    statements
}

/// The ALTER SYSTEM statements with their reload. For another target, they clear the entries that would outrank it.
fn alter_system(deployment: &Deployment<'_>, direction: Direction) -> Vec<String> {
    let statement = |change: &SettingChange<'_>, value: Option<Checked<'_>>, remark: &str| {
        let remark = comment("--", remark).map_or(String::new(), |line| line + "\n");
        match value {
            Some(value) => format!("{remark}ALTER SYSTEM SET {} = '{}';", change.name(), value.with_unit()),
            None => format!("{remark}ALTER SYSTEM RESET {};", change.name()),
        }
    };
    let is_allowed = deployment.scenario.origin.alter_system != Some(false);
    let statements = deployment.settings.iter().filter_map(|change| match (deployment.target, direction) {
        (Target::Psql, _) => Some(statement(change, change.in_auto_conf(direction), &change.remark(direction))),
        _ if !(change.is_in_auto_conf() && is_allowed) => None,
        (_, Direction::Apply) => {
            Some(statement(change, None, &format!("Its entry in {AUTO_CONF} would outrank the new value.")))
        }
        (_, Direction::Undo) => Some(statement(change, change.in_auto_conf(direction), "")),
    });
    let mut statements: Vec<_> = statements.collect();
    statements.extend((!statements.is_empty()).then(|| RELOAD.to_owned()));
    statements
}

/// The database that a script is in so far.
struct Session<'a> {
    scenario: &'a Scenario,
    database: Option<&'a str>,
}

impl<'a> Session<'a> {
    /// The lines that move to the database of some changes. A scenario that names none means the session's own.
    fn enter(&mut self, changes: &[OptionChange<'a>]) -> Vec<String> {
        let database = changes[0].table.database();
        let is_named = self.scenario.tables.iter().any(|table| table.database.is_some());
        if !is_named || self.database.replace(database) == Some(database) {
            return Vec::new();
        }
        vec![connect(database), ENCODING.to_owned()]
    }
}

/// ALTER TABLE cancels an ordinary autovacuum after `deadlock_timeout`, so it must be allowed to wait for longer.
fn set_lock_timeout(scenario: &Scenario) -> String {
    let deadlock_ms = scenario.resolved_settings().map_or(0.0, |settings| settings.get(Setting::DeadlockTimeout));
    format!("SET lock_timeout = '{}s';", (2.0 * deadlock_ms / 1e3).ceil().max(MIN_LOCK_TIMEOUT_S))
}
