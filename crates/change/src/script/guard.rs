//! The check with which a psql script begins: the server has no value that the undo would lose.

use super::Direction;
use super::options::OptionChange;
use super::settings::{AUTO_CONF, SettingChange};
use super::value::Checked;

const OWN_OPTIONS: &str = "pg_options_to_table(reloptions) o(name, value)";
const WITH_TOAST: &str = "pg_options_to_table(reloptions || ARRAY(
    SELECT 'toast.' || unnest(reloptions) FROM pg_class WHERE oid = c.reltoastrelid)) o(name, value)";

pub(super) fn of_settings(changes: &[SettingChange<'_>]) -> String {
    let case = |change: &SettingChange<'_>| {
        let values = [Direction::Undo, Direction::Apply].map(|direction| change.in_auto_conf(direction));
        format!("\n    WHEN '{}' THEN {}", change.name(), is_other("setting", values))
    };
    let cases: String = changes.iter().map(case).collect();
    stop_at(&format!(
        "SELECT concat('{AUTO_CONF} has ', name, ' = ', current_setting(name))\n  \
         FROM pg_settings WHERE sourcefile LIKE '%{AUTO_CONF}' AND CASE name{cases} END"
    ))
}

/// For the changes of one database.
pub(super) fn of_options(changes: &[OptionChange<'_>]) -> String {
    let case = |change: &OptionChange<'_>| {
        let is_other = is_other("value", [change.old, change.new]);
        format!("\n    WHEN {} AND name = '{}' THEN {is_other}", change.condition(), change.name)
    };
    let cases: String = changes.iter().map(case).collect();
    let options = if changes.iter().any(|change| change.name.starts_with("toast.")) { WITH_TOAST } else { OWN_OPTIONS };
    stop_at(&format!(
        "SELECT concat(oid::regclass, ' has ', name, ' = ', value)\n  FROM pg_class c, {options} WHERE CASE{cases} END"
    ))
}

/// The condition that a column has neither value. The new one passes, so that the script can be run again.
fn is_other(column: &str, values: [Option<Checked<'_>>; 2]) -> String {
    let constants: Vec<_> = values.iter().flatten().flat_map(Checked::constants).collect();
    match values.iter().flatten().next() {
        Some(value) if value.is_number() => format!("{column}::float8 NOT IN ({})", constants.join(", ")),
        Some(_) => format!("lower({column}) NOT IN ({})", constants.join(", ")),
        None => "true".to_owned(),
    }
}

/// A statement that fails with the first row of a query, if it has one.
fn stop_at(query: &str) -> String {
    // A table's name may hold any tag.
    let mut tag = "$check$".to_owned();
    while query.contains(&tag) {
        tag.insert(1, '_');
    }
    format!(
        "DO {tag} DECLARE other text := ({query} LIMIT 1);\n\
         BEGIN IF other IS NOT NULL THEN\n  \
         RAISE '%, which the undo would not restore. Capture the server again.', other;\n\
         END IF; END {tag};"
    )
}
