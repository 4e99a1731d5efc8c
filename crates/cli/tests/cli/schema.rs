//! `vacsim schema`, and the reference page against it.

use serde_json::Value;

use crate::support::{Sandbox, vacsim};

const REFERENCE: &str = include_str!("../../../../docs/scenario.md");

/// Every key of the format, but for the names of settings and storage parameters.
fn keys<'a>(schema: &'a Value, found: &mut Vec<&'a str>) {
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        found.push(key);
        if key != "settings" && key != "options" {
            keys(inner, found);
        }
    }
    let choices = schema["anyOf"].as_array().into_iter().flatten();
    choices.chain(schema.get("items")).for_each(|inner| keys(inner, found));
}

#[test]
fn the_schema_knows_each_setting_and_what_each_step_takes() {
    let schema = vacsim(&["schema"]).json();
    let naptime = &schema["properties"]["settings"]["properties"]["autovacuum_naptime"]["description"];
    assert!(naptime.as_str().unwrap().contains("1min"), "{naptime}");
    let insert = &schema["properties"]["step"]["items"]["allOf"][0];
    assert_eq!(insert["then"]["required"], serde_json::json!(["table", "rows"]));
}

#[test]
fn the_reference_has_every_key_and_a_valid_example() {
    let (schema, mut all) = (vacsim(&["schema"]).json(), Vec::new());
    keys(&schema, &mut all);
    assert!(all.contains(&"zipf") && all.contains(&"null_frac"));
    all.retain(|key| {
        ![format!("`{key}`"), format!("[{key}]"), format!("{key} =")].iter().any(|form| REFERENCE.contains(form))
    });
    assert_eq!(all, [""; 0]);
    let example = REFERENCE.split("```").nth(1).unwrap().trim_start_matches("toml");
    Sandbox::new().with("s.toml", example).vacsim(&["validate", "s.toml"]).done();
}
