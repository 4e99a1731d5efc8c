//! The scripts that make changes and take them back. They are for psql, which alone can move between databases.

use vacsim::{Scenario, Value};
use vacsim_pg::Kind;

use crate::levers::{Edits, Knob};

/// The script that makes the edits, and the one that restores what the scenario has.
pub(super) fn scripts(scenario: &Scenario, edits: &Edits) -> (String, String) {
    let new: Vec<_> = edits.iter().map(|(knob, value)| (knob, Some(value))).collect();
    let old: Vec<_> = edits.keys().map(|knob| (knob, knob.written(scenario))).collect();
    (script(scenario, &new), script(scenario, &old))
}

/// A knob without a value is reset.
fn script(scenario: &Scenario, values: &[(&Knob, Option<&Value>)]) -> String {
    let mut lines = Vec::new();
    for (knob, value) in values.iter().filter(|(knob, _)| knob.table.is_none()) {
        let restart = if knob.needs_restart(scenario.postgres) { "  -- takes effect at a restart" } else { "" };
        lines.push(match value {
            Some(value) => format!("ALTER SYSTEM SET {} = '{}';{restart}", knob.name, spelled(scenario, knob, value)),
            None => format!("ALTER SYSTEM RESET {};{restart}", knob.name),
        });
    }
    if !lines.is_empty() {
        lines.push("SELECT pg_reload_conf();".to_owned());
    }
    let names_databases = scenario.tables.iter().any(|table| table.database.is_some());
    let mut database = None;
    for (knob, value) in values {
        let Some(table) = knob.table.map(|position| &scenario.tables[position]) else { continue };
        if names_databases && database.replace(table.database()) != Some(table.database()) {
            lines.push(connect(table.database()));
        }
        let action = match value {
            Some(value) => format!("SET ({} = {})", knob.name, spelled(scenario, knob, value)),
            None => format!("RESET ({})", knob.name),
        };
        let (schema, name) = table.name_parts();
        lines.push(if table.partitions.is_some() {
            // A partitioned table has no storage parameters of its own.
            let name = [schema, name].map(|part| format!("\"{}\"", part.replace('"', "\"\""))).join(".");
            let parent = quoted(&name, '\'');
            format!("SELECT format('ALTER TABLE %s {action}', relid)\n  FROM pg_partition_tree({parent}) WHERE isleaf \\gexec")
        } else {
            format!("ALTER TABLE {}.{} {action};", quoted(&schema, '"'), quoted(&name, '"'))
        });
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// A scenario may spell a value more freely than PostgreSQL does, and storage parameters take no units.
fn spelled(scenario: &Scenario, knob: &Knob, value: &Value) -> String {
    let definition = knob.definition(scenario.postgres).expect("levers move only knobs that the version has");
    let number = definition.parse(value).expect("the scenario is valid, and so are the levers' values");
    match definition.kind {
        Kind::Int(..) | Kind::Real(..) if knob.table.is_some() => number.to_string(),
        _ => definition.show(number).to_string(),
    }
}

/// Whether a character is safe to show and to paste.
fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || character == ' ' || character.is_ascii_graphic() && character != '\\'
}

/// An identifier or a literal, on one line whatever it holds.
fn quoted(text: &str, quote: char) -> String {
    let written = text.chars().map(|character| match character {
        _ if character == quote => format!("{quote}{quote}"),
        _ if is_plain(character) => character.to_string(),
        _ => format!("\\+{:06X}", u32::from(character)),
    });
    format!("{}{quote}{}{quote}", if text.chars().all(is_plain) { "" } else { "U&" }, written.collect::<String>())
}

/// psql would read an odd name as a connection string, or run a part of it. So that goes in as a value, in octal.
fn connect(database: &str) -> String {
    if database.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return format!("\\connect {database}");
    }
    let value = database.replace('\\', r"\\").replace('\'', r"\'");
    let written = value.bytes().map(|byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b"_-. ".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\\connect -reuse-previous=on 'dbname=''{}'''", written.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_token_on_one_line() {
        assert_eq!(quoted("a\"<script>; DROP", '"'), r#""a""<script>; DROP""#);
        assert_eq!(quoted("it's\n\\!", '\''), r"U&'it''s\+00000A\+00005C!'");
        assert_eq!(connect("a=`b`"), r"\connect -reuse-previous=on 'dbname=''a\075\140b\140'''");
    }
}
