//! Small scenarios.

use vacsim::{Report, RunOptions, Scenario, simulate};

/// A table with a primary key and two more indexes. Keys that follow it in a scenario belong to it.
pub(crate) fn table(name: &str, rows: u64) -> String {
    format!(
        r#"
        [[table]]
        name = "{name}"
        rows = {rows}
        columns = [
          {{ name = "id", type = "int8", values = "serial" }},
          {{ name = "owner", type = "int8", values = "random" }},
          {{ name = "token", type = "uuid", values = "random" }},
          {{ name = "note", type = "text", width = 100 }},
        ]
        indexes = [{{ columns = ["id"], unique = true }}, {{ columns = ["owner"] }}, {{ columns = ["token"] }}]
        "#
    )
}

pub(crate) fn delete_half(name: &str) -> String {
    format!("[[step]]\ndo = 'delete'\ntable = '{name}'\nwhere = {{ every = 2 }}\n")
}

pub(crate) fn updates(name: &str, rate: u32) -> String {
    format!("[[workload]]\nrate = {rate}\ntransaction = [{{ do = 'update', table = '{name}', set = ['owner'] }}]\n")
}

/// A scenario on the recordings' machine, from its top-level keys and then its tables.
pub(crate) fn scenario(parts: &[&str]) -> Scenario {
    Scenario::from_toml(&format!("format = 1\nmachine.storage = 'cached'\n{}", parts.join("\n"))).unwrap()
}

/// Runs it with some changes, as `--set` makes them.
pub(crate) fn run(scenario: &Scenario, changes: &[&str]) -> Report {
    let mut scenario = scenario.clone();
    changes.iter().for_each(|change| scenario.apply(change).unwrap());
    simulate(&scenario, RunOptions::default()).unwrap()
}
