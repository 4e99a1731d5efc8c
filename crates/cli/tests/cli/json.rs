//! What the commands print as JSON: it fits `vacsim schema COMMAND`, and names tables in one way.

use serde_json::Value;

use crate::support::{Sandbox, fixture, vacsim};

/// The keys under which an object may call a table by a short name, each with the key of its full name.
const SHORT_NAMES: [(&str, &str); 2] = [("table", "relation"), ("tables", "relations")];

/// Fails on the first place that does not fit. Unlike a general validator, it also refuses a key that is not described.
fn fits(value: &Value, schema: &Value, root: &Value, path: &str) -> Result<(), String> {
    let refuse = |why: &str| Err(format!("{path}: {why}"));
    let listed = |key: &str| schema[key].as_array().into_iter().flatten();
    if let Some(pointer) = schema["$ref"].as_str() {
        return fits(value, root.pointer(&pointer[1..]).unwrap(), root, path);
    }
    listed("allOf").try_for_each(|part| fits(value, part, root, path))?;
    let choices: Vec<_> =
        listed("anyOf").chain(listed("oneOf")).map(|choice| fits(value, choice, root, path)).collect();
    if !choices.is_empty() && choices.iter().all(Result::is_err) {
        return choices[0].clone();
    }
    let words: Vec<_> = listed("enum").chain(schema.get("const")).collect();
    let types: Vec<_> = listed("type").chain([&schema["type"]]).filter_map(Value::as_str).collect();
    let is_of = |name: &&str| match *name {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        _ => value.is_null(),
    };
    if !words.is_empty() && !words.contains(&value) || !types.is_empty() && !types.iter().any(is_of) {
        return refuse(&format!("{value} is not allowed"));
    }
    match value {
        Value::Array(items) if !types.is_empty() => {
            items.iter().try_for_each(|it| fits(it, &schema["items"], root, path))
        }
        Value::Object(keys) if !types.is_empty() => {
            if let Some(missing) = listed("required").find(|key| !keys.contains_key(key.as_str().unwrap())) {
                return refuse(&format!("{missing} is missing"));
            }
            keys.iter().try_for_each(|(key, inner)| {
                match schema["properties"].get(key).or(schema.get("additionalProperties")) {
                    Some(described) => fits(inner, described, root, &format!("{path}.{key}")),
                    None => refuse(&format!("{key} is not described")),
                }
            })
        }
        _ => Ok(()),
    }
}

/// Each table is named by `database` and `table`, in the object itself or under `relation`. Counts the latter.
fn full_names(value: &Value, path: &str) -> usize {
    let mut found = 0;
    for (short, full) in SHORT_NAMES.into_iter().filter(|_| value.get("database").is_none()) {
        let all = |key: &str| value[key].as_array().cloned().unwrap_or_else(|| vec![value[key].clone()]);
        for (at, name) in all(short).iter().enumerate().filter_map(|(at, name)| Some((at, name.as_str()?))) {
            let table =
                all(full)[at]["table"].as_str().unwrap_or_else(|| panic!("{path}.{short} has no {full}")).to_owned();
            assert!(
                table.contains('.') && (table.ends_with(name) || name.ends_with(&table)),
                "{path}: {name} is {table}"
            );
            found += 1;
        }
    }
    let keys = value.as_object().into_iter().flatten().map(|(key, inner)| full_names(inner, &format!("{path}.{key}")));
    found + keys.chain(value.as_array().into_iter().flatten().map(|item| full_names(item, path))).sum::<usize>()
}

#[test]
fn every_result_fits_its_schema_and_names_its_tables_in_full() {
    let dated = "starts_at = \"2027-01-04 00:00\"\n".to_owned() + &vacsim(&["demo", "--print"]).done();
    let sandbox = Sandbox::new().with("dated.toml", dated).with("m.sql", "ALTER TABLE orders ADD COLUMN note2 text;");
    let [orders, log, export, store] =
        ["system/orders/scenario.toml", "system/orders/server.log", "capture/export.jsonl", "watch/store"].map(fixture);
    let [cold, other_log, held] =
        ["vacuum/cold-spread-pg17/scenario.toml", "vacuum/no-ring/server.log", "inputs/diagnose/snapshot-held.txt"]
            .map(fixture);
    let (cold_log, patroni) = (fixture("vacuum/cold-spread-pg17/server.log"), fixture("inputs/settings/patroni.yaml"));
    let commands: [(&[&str], bool); 13] = [
        (&["run", "demo:partition-drop"], true),
        (
            &[
                "compare",
                "demo:healthy",
                "--scale",
                "quick",
                "--with",
                "delete=orders:60%",
                "--with",
                "migration=m.sql,disk=5GB",
            ],
            true,
        ),
        (&["sweep", "demo:late-trigger", "--vary", "load=1,2", "--table", "orders"], true),
        (&["tune", "dated.toml", "--for", "5d", "--busy-hours", "08:00-20:00", "-o", "tuned.toml"], true),
        (&["check", "tuned.toml", &log, "--scale", "quick"], true),
        (&["check", &cold, &other_log], true),
        (&["check", &orders, &log, "--seeds", "1"], false),
        (&["diagnose", &held], true),
        (&["diagnose", &export], false),
        (&["diagnose", &store], false),
        (&["calibrate", &cold, &cold_log], false),
        (&["log", &log], false),
        (&["settings", &patroni], false),
    ];
    for (args, has_short_names) in commands {
        let ran = sandbox.vacsim(&[args, &["--format", "json"]].concat());
        let result: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{args:?}: {}", ran.stderr));
        let schema = vacsim(&["schema", args[0]]).json();
        assert_eq!(fits(&result, &schema, &schema, args[0]), Ok(()));
        assert!(fits(&serde_json::json!({}), &schema, &schema, "").is_err());
        assert!(full_names(&result, args[0]) > 0 || !has_short_names, "{args:?}");
    }
}
