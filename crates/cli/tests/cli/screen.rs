//! The default output is one screen, and `--all` has the rest.

use vacsim_pg::human::pages;

use crate::support::{Sandbox, fixture, vacsim};

const SCREEN_LINES: usize = 50;

#[track_caller]
fn assert_fits(text: &str) {
    assert!(text.lines().count() <= SCREEN_LINES, "{text}");
}

/// The line of a list that begins with a name.
fn row<'a>(text: &'a str, name: &str) -> &'a str {
    text.lines().find(|line| line.starts_with(&format!("  {name}  "))).unwrap_or_else(|| panic!("no {name} in {text}"))
}

#[test]
fn every_demo_and_a_real_server_fit_one_screen() {
    let demos = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/demos")).unwrap();
    for path in demos.map(|entry| entry.unwrap().path()) {
        assert_fits(&vacsim(&["run", path.to_str().unwrap()]).done());
    }
    assert_fits(&vacsim(&["diagnose", &fixture("apps/mlflow/first/export.jsonl")]).done());
    let [scenario, log] = ["scenario.toml", "server.log"].map(|file| fixture(&format!("system/orders/{file}")));
    let checked = vacsim(&["check", &scenario, &log, "--seeds", "1"]).stdout;
    assert!(checked.starts_with("The prediction"), "{checked}");
    assert_fits(&checked);
}

#[test]
fn partitions_and_tenants_leave_room_for_the_queue() {
    let table = |name: &str, rows: u32, more: &str| {
        format!(
            "[[table]]\nname = '{name}'\nrows = {rows}\ncolumns = [{{ name = 'id', type = 'int8', values = 'serial' }}]\n{more}\n"
        )
    };
    let tenants: String = (0..12).map(|tenant| table(&format!("tenant{tenant}.orders"), 50_000, "")).collect();
    let events = table("events", 900_000, "partitions = { count = 12, every = '1d' }");
    let scenario = format!("format = 1\nduration = '1h'\n{tenants}{events}{}", table("queue", 100, ""));
    let sandbox = Sandbox::new().with("s.toml", scenario);
    let screen = sandbox.vacsim(&["run", "s.toml"]).done();
    for name in ["*.orders (12 tables)", "events (13 partitions)", "queue"] {
        row(&screen, name);
    }
    let all = sandbox.vacsim(&["run", "s.toml", "--all"]).done();
    assert!(!screen.contains("tenant7") && row(&all, "tenant7.orders").contains("MB"));
}

#[test]
fn size_is_that_of_the_heap_with_its_indexes_in_every_command() {
    let (sandbox, export) = (Sandbox::new(), fixture("apps/tpcc/first/export.jsonl"));
    sandbox.vacsim(&["import", &export, "-o", "s.toml"]).done();
    for command in [&["diagnose", &export][..], &["run", "s.toml", "--for", "1s"]] {
        let json = sandbox.vacsim(&[command, &["--format", "json"]].concat()).json();
        let stock = json["tables"].as_array().unwrap().iter().find(|it| it["table"] == "public.stock").unwrap();
        let size = pages(stock["heap_pages"].as_u64().unwrap() + stock["index_pages"].as_u64().unwrap());
        let text = sandbox.vacsim(command).done();
        let end = row(&text, "stock").find(&size).unwrap_or_else(|| panic!("no {size} in {text}")) + size.len();
        assert!(row(&text, "table")[..end].ends_with("size"), "{text}");
    }
}
