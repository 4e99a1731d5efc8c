//! What is saved or copied has every change, and gives the figures that the page showed.

use std::fs;

use serde_json::{Value, json};
use vacsim_advisor::{Metric, Unit};

use super::page::Page;
use super::server::{Server, list};
use crate::support::SMALL;

const MIGRATION: &str = "UPDATE inventory SET quantity = 0 WHERE id <= 1000000;";

/// The figures that the page has for some metrics, from the JSON of `compare`.
fn figures_of(comparison: &Value, metrics: &Value, side: usize) -> Value {
    let figure = |name: &Value| {
        let of_server = |it: &&Value| it["metric"] == *name && it["table"].is_null();
        let value =
            list(&comparison["differences"]).iter().find(of_server).unwrap()["values"][side]["mean"].as_f64().unwrap();
        let unit = Metric::named(name.as_str().unwrap()).unwrap().unit();
        unit.show(if unit == Unit::Count { value.round() } else { value })
    };
    list(metrics).iter().map(figure).collect()
}

#[test]
fn the_command_the_scenario_and_the_report_give_the_figures_of_the_page() {
    // At this scale the seed matters.
    let flags = ["--seed", "7", "--scale", "3000", "--for", "4h"];
    let server = Server::start(include_str!("../../../demos/throttle-bound.toml"), &flags);
    let changes =
        ["autovacuum_vacuum_cost_delay=2ms", "growth=50%25/month", "inventory.reindex=on", "inventory.rewrite_at=1h"];
    let page = &mut Page::open(&server, &changes.map(|change| format!("set={change}")).join("&"));
    page.eval("$('#server-migration').closest('details').open = true");
    page.enter("#server-migration", MIGRATION);
    page.click("#server-migration-submit");
    page.settle("$$('.chip').length === 5");
    let metrics = page.eval("$$('.figure').map(it => it.dataset.metric)");
    let shown = page.eval("$$('.figure strong').map(it => it.textContent)");
    assert_eq!(list(&shown).len(), 6);

    page.open_dialog();
    let command = page.text("#command pre");
    assert!(command.contains("--seed 7 --scale 3000"), "{command}");
    for (name, link) in [("migration.sql", "#command a"), ("explored.toml", "#save-scenario")] {
        fs::write(server.sandbox.path(name), page.download(link)).unwrap();
    }
    let words = shlex::split(&format!("{command} --format json")).unwrap();
    let repeated = server.sandbox.vacsim(&words[1..].iter().map(String::as_str).collect::<Vec<_>>()).json();
    assert_eq!(figures_of(&repeated, &metrics, 1), shown);
    let saved = [&["compare", "explored.toml", "--with", "load=1", "--format", "json"], &flags[..4]].concat();
    assert_eq!(figures_of(&server.sandbox.vacsim(&saved).json(), &metrics, 0), shown);
    let report = page.download("#save-report");
    for figure in list(&shown) {
        assert!(report.contains(&format!(">{}", figure.as_str().unwrap())), "{figure} of {shown}");
    }
}

#[test]
fn the_script_has_every_change_or_names_it_as_left_out() {
    let server = Server::start(SMALL, &[]);
    let export = |edits: &[(&str, &str)]| server.json(&format!("results/{}/export/psql", server.result(edits)["id"]));
    let of_18 = ("autovacuum_vacuum_max_threshold", "1000");
    let all = export(&[
        ("postgres", "18"),
        of_18,
        ("autovacuum_naptime", "1400ms"),
        ("orders.alter_fillfactor", "70"),
        ("orders.repack", "on"),
        ("load", "2"),
    ]);
    let script = all["scripts"][0]["text"].as_str().unwrap();
    assert!(script.contains("SET autovacuum_naptime = '1s'") && script.contains("SET (fillfactor = 70)"), "{script}");
    let left_out: Vec<_> = list(&all["left_out"]).iter().map(|it| it.as_str().unwrap()).collect();
    let names: Vec<_> = left_out.iter().map(|sentence| sentence.split_once(' ').unwrap().0).collect();
    assert_eq!(names, ["postgres=18", "autovacuum_vacuum_max_threshold=1000", "repack=orders", "load=2"]);
    assert!(left_out.iter().all(|sentence| script.contains(&format!("-- {sentence}"))), "{script}");

    let only_later = export(&[("postgres", "18"), of_18]);
    assert!(only_later["scripts"] == json!([]) && only_later["left_out"][1].to_string().contains("after the upgrade"));
    assert!(export(&[("orders.fillfactor", "70")])["scripts"][0]["text"].to_string().contains("SET (fillfactor = 70)"));
}
