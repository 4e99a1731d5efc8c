//! A chart agrees with the findings and the figures beside it.

use serde_json::{Value, json};
use vacsim_pg::human::{byte_rate, bytes, duration, number, percent};

use super::page::Page;
use super::server::{Edits, Server, body, find, list, values};
use crate::support::{Sandbox, fixture};

/// A peak of XID age may lie between two samples.
const SAMPLED: f64 = 0.03;

fn top(line: &Value) -> f64 {
    values(line).fold(0.0, f64::max)
}

/// The last chart of a subject with that title, or else the table's as a whole.
fn chart<'a>(detail: &'a Value, subject: &str, table: &str) -> &'a Value {
    let is_its_own =
        |it: &&Value| it["subject"] == subject && it["title"].as_str().unwrap().ends_with(&format!(": {table}"));
    let own = list(&detail["table_charts"]).iter().find(is_its_own);
    own.unwrap_or_else(|| find(&detail["table_charts"], "subject", subject))
}

/// Holds each number that a standing finding states against its chart.
fn check_findings(server: &Server, edits: &Edits<'_>) -> Vec<Result<(), String>> {
    let (result, tables, mut checked) = (server.result(edits), server.json("setup")["tables"].clone(), Vec::new());
    for finding in list(&result["findings"]).iter().filter(|it| it["fate"] != "cured" && it["tables"] != json!([])) {
        let table = finding["tables"][0].as_str().unwrap();
        let names = list(&tables).iter().map(|it| it["name"].as_str().unwrap());
        let detail =
            server.detail(&result, names.filter(|name| table.contains(name)).max_by_key(|it| it.len()).unwrap());
        for (figure, value) in finding["figures"].as_object().unwrap() {
            let (value, symptom) = (value.as_f64().unwrap(), finding["symptom"].as_str().unwrap());
            let line = |subject, role| find(&chart(&detail, subject, table)["lines"], "role", role);
            let agrees = match figure.as_str() {
                // What a vacuum has to leave is a part of the pile.
                "dead_tuples" if symptom.contains("has to leave") => value <= top(line("dead_tuples", "peak")),
                "dead_tuples" => values(line("dead_tuples", "peak")).any(|peak| number(peak) == number(value)),
                "vacuum_threshold" => {
                    let is_noted = chart(&detail, "dead_tuples", table)["notes"].to_string().contains(&number(value));
                    is_noted || values(line("dead_tuples", "limit")).last().map(number) == Some(number(value))
                }
                "xid_age" => {
                    let of_server = &find(&detail["server_charts"], "subject", "xid_age")["lines"];
                    (top(find(of_server, "role", "main")) / value - 1.0).abs() <= SAMPLED
                }
                "multixact_age" => {
                    let of_server = &find(&detail["server_charts"], "subject", "multixact_age")["lines"];
                    (top(find(of_server, "role", "main")) / value - 1.0).abs() <= SAMPLED
                }
                "bytes" if finding["kind"] == "bloat" => values(line("size", "main")).last() >= Some(value),
                _ => continue,
            };
            checked.push(if agrees { Ok(()) } else { Err(format!("{edits:?}: {figure} is {value} in: {symptom}")) });
        }
    }
    checked
}

#[test]
fn each_number_of_a_finding_is_in_its_chart_with_and_without_maintenance() {
    let mut checked = Vec::new();
    for demo in ["late-trigger", "throttle-bound", "held-horizon", "nightly-purge", "partition-drop", "wraparound"] {
        let server = Server::of_demo(demo);
        let table = server.json("setup")["tables"][0]["name"].as_str().unwrap().to_owned();
        let [delete, backfill, batch, repack, at] =
            ["delete", "backfill", "batch", "repack", "rewrite_at"].map(|name| format!("{table}.{name}"));
        for edits in [
            &[][..],
            &[(&*delete, "60%")],
            &[(&*delete, "60%"), ("autovacuum_vacuum_scale_factor", "0.02")],
            &[(&*backfill, "8B"), (&*batch, "1000000")],
            &[(&*repack, "on"), (&*at, "1h"), ("hold", "3h")],
        ] {
            checked.extend(check_findings(&server, edits));
        }
    }
    let wrong: Vec<_> = checked.iter().filter(|it| it.is_err()).collect();
    assert!(wrong.is_empty() && checked.len() >= 30, "of {}: {wrong:#?}", checked.len());
}

#[test]
fn the_page_writes_a_figure_as_the_terminal_does() {
    let server = Server::of_demo("healthy");
    let page = &mut Page::open(&server, "");
    type Words = fn(f64) -> String;
    let units: [(_, Words, _); 4] =
        [("count", number, 1e13), ("bytes", bytes, 1e13), ("seconds", duration, 8e7), ("share", percent, 0.999)];
    for (unit, show, most) in units {
        let falling = std::iter::successors(Some(most), |value| Some(value / 1.07));
        let values: Vec<f64> = falling.take_while(|value| *value > 1e-4).chain([0.0]).collect();
        let shown = page.eval(&format!("{values:?}.map((await import('./format.js')).byUnit.{unit})"));
        assert_eq!(shown, json!(values.into_iter().map(show).collect::<Vec<_>>()));
    }
}

#[test]
fn a_backfill_does_not_cure_a_vacuum_that_stays_too_slow() {
    let result = Server::of_demo("throttle-bound").result(&[("inventory.backfill", "8B")]);
    assert_eq!(find(&result["findings"], "kind", "throttle_bound")["fate"], "remains");
}

#[test]
fn the_chart_of_io_says_that_it_averages_and_gives_the_peak_of_the_table() {
    let server = Server::of_demo("late-trigger");
    let change = ("autovacuum_vacuum_scale_factor", "0.02");
    let variant = format!("{}={}", change.0, change.1);
    let compared =
        server.sandbox.vacsim(&["compare", "demo:late-trigger", "--with", &variant, "--format", "json"]).json();
    let peaks = &find(&compared["differences"], "metric", "vacuum_io_peak_bytes_s")["values"];
    let [before, after] = [0, 1].map(|side| byte_rate(peaks[side]["mean"].as_f64().unwrap()));
    let notes = json!([
        "Each point is the mean over 84 min.",
        format!("The peak over ten seconds is {before} before and {after} after.")
    ]);
    let detail = server.detail(&server.result(&[change]), "orders");
    assert_eq!(find(&detail["server_charts"], "subject", "vacuum_io")["notes"], notes);
    server.sandbox.vacsim(&["compare", "demo:late-trigger", "--with", &variant, "--html", "page.html"]).done();
    let page = server.sandbox.read("page.html");
    assert!(page.contains("Each point is the mean over 84 min.") && page.contains("The peak over ten seconds"));
}

#[test]
fn a_capture_has_one_result_and_its_charts_and_files_say_what_they_hold() {
    let sandbox = Sandbox::new();
    sandbox.vacsim(&["import", &fixture("apps/tpcc/first/export.jsonl"), "-o", "tpcc.toml"]).done();
    let server = Server::start_in(sandbox, &["tpcc.toml", "--for", "1d"]);
    let edits = [("autovacuum_max_workers", "4")];
    let events = server.forecast(&edits);
    let results: Vec<_> = events.iter().filter(|event| event["event"] == "result").collect();
    let symptoms =
        |result: &Value| json!(list(&result["findings"]).iter().map(|it| &it["symptom"]).collect::<Vec<_>>());
    let [first, last] = results[..] else { panic!("a result, and the same with its ranges: {}", results.len()) };
    assert_eq!(
        [&first["figures"], &first["tables"], &symptoms(first)],
        [&last["figures"], &last["tables"], &symptoms(last)]
    );
    check_findings(&server, &edits).into_iter().for_each(Result::unwrap);

    let report = server
        .sandbox
        .vacsim(&["run", "tpcc.toml", "--for", "1d", "--set", "autovacuum_max_workers=4", "--format", "json"])
        .json();
    let (table, detail) = (find(&report["tables"], "table", "public.order_line"), server.detail(last, "order_line"));
    let figure = |key: &str| table[key].as_f64().unwrap();
    let notes = |subject| find(&detail["table_charts"], "subject", subject)["notes"].to_string();
    assert!(notes("dead_tuples").contains("Inserts start most of these vacuums"), "{}", notes("dead_tuples"));
    assert!(notes("dead_tuples").contains(&format!("trigger ends at {}", number(figure("vacuum_threshold")))));
    assert!(
        notes("dead_tuples").contains(&format!("mean is {}, with a model error", number(figure("dead_tuples_mean"))))
    );
    assert!(
        notes("size").contains(&format!("ends at {}", bytes(8192.0 * (figure("heap_pages") + figure("index_pages")))))
    );
    assert!(detail["rows"][0].as_f64() < Some(1e6) && detail["rows"][1] == table["true_live_tuples"]);
    let size = find(&find(&detail["table_charts"], "subject", "size")["lines"], "role", "main");
    assert_eq!(list(&size["band"]).len(), list(&size["points"]).len());
    let only_inserts = server.detail(last, "history");
    assert!(list(&only_inserts["table_charts"]).iter().all(|chart| chart["subject"] != "dead_tuples"));

    let edits =
        [("stock.fillfactor", "80"), ("oorder.delete", "10%"), ("customer.add_index", "c_balance"), ("growth", "5")];
    let saved = body(server.get(&format!("results/{}/scenario.toml", server.result(&edits)["id"])));
    let original = server.sandbox.read("tpcc.toml");
    let comments: Vec<_> = original.lines().filter_map(|line| Some(line.split_once("# ")?.1)).collect();
    assert!(comments.len() > 20 && saved.contains("fillfactor = 80"));
    assert_eq!(comments.iter().filter(|comment| !saved.contains(*comment)).collect::<Vec<_>>(), [] as [&&str; 0]);
}
