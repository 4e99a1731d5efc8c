//! What the controls show, offer and answer.

use serde_json::json;

use super::page::Page;
use super::server::{Server, find, list};

const NAPTIME: &str = "#server-autovacuum_naptime";

#[test]
fn a_maintenance_field_answers_in_its_own_terms() {
    let server = Server::of_demo("late-trigger");
    let with = [("orders.delete", "10%"), ("orders.batch", "1000000"), ("orders.repack", "on")];
    for (name, value, answer) in [
        ("delete", "lots", "such as 60%"),
        ("delete", "160%", "up to 100%"),
        ("partition", "daily", "such as 1d"),
        ("alter_fillfactor", "5", "from 10 to 100"),
        ("every", "0", "longer than 0"),
        ("every", "1ms", "would recur"),
        ("pause", "0", "longer than 0"),
        ("batch", "1", "make them larger"),
        ("bulk_at", "15d", "the run ends after 14 d"),
    ] {
        let control = format!("orders.{name}");
        let edits: Vec<_> = with.into_iter().filter(|(it, _)| *it != control).chain([(&*control, value)]).collect();
        let refusal = server.forecast(&edits).remove(0);
        let message = refusal["message"].as_str().unwrap();
        assert!(refusal["control"] == control && message.contains(answer), "{refusal}");
        assert!(!["TABLE", "=", "step[", "`"].iter().any(|syntax| message.contains(syntax)), "{message}");
    }
}

#[test]
fn every_slider_of_maintenance_stays_within_the_run_and_can_be_turned_off() {
    let server = Server::start(include_str!("../../../demos/late-trigger.toml"), &["--for", "5h"]);
    let controls = &server.json("setup")["controls"]["17"];
    for (owner, name) in
        [("table", "bulk_at"), ("table", "rewrite_at"), ("server", "hold_at"), ("server", "upgrade_at")]
    {
        assert_eq!(find(&controls[owner], "name", name)["stops"], json!(["", "10s", "1min", "10min", "1h", "3h"]));
    }
    let unset = list(&controls["table"]).iter().filter(|it| it["label"].is_string() && it["stops"] != json!([]));
    assert!(unset.clone().count() >= 8 && unset.clone().all(|control| control["stops"][0] == ""));
}

#[test]
fn trying_without_a_step_undoes_its_control_and_numbers_the_scenarios_own_steps() {
    let server = Server::of_demo("held-horizon");
    let table = server.json("setup")["tables"][0]["name"].as_str().unwrap().to_owned();
    let [rewrite, at] = ["vacuum_full", "rewrite_at"].map(|name| format!("{table}.{name}"));
    let result = server.result(&[("without", "step1"), ("hold", "2d"), (&rewrite, "on"), (&at, "3h"), ("load", "50")]);
    let undone = |kind| find(&result["findings"], "kind", kind)["trials"][0].clone();
    assert_eq!(undone("held_horizon"), json!({"set": [], "undo": ["hold"]}));
    assert_eq!(undone("lock_stall"), json!({"set": [], "undo": [rewrite]}));
}

#[test]
fn a_field_always_shows_the_value_that_is_simulated_or_the_one_that_was_refused() {
    let server = Server::of_demo("late-trigger");
    let page = &mut Page::open(&server, "");
    page.eval(&format!("$('{NAPTIME}').select()"));
    page.change(NAPTIME, " ");
    assert_eq!(page.value(NAPTIME), "1min", "an emptied field");

    page.change(NAPTIME, "500ms");
    assert!(page.text(&format!("{NAPTIME}-error")).contains("from 1s") && page.chips() == json!([]));
    page.change(NAPTIME, "1400ms");
    assert_eq!((page.value(NAPTIME), page.chips()), ("1s".to_owned(), json!(["autovacuum_naptime = 1s"])));
    page.change(NAPTIME, "soon");
    assert_eq!((page.value(NAPTIME), page.chips()), ("soon".to_owned(), json!(["autovacuum_naptime = 1s"])));
    page.click(".chip button");
    page.settle("!$('.chip')");
    assert_eq!((page.value(NAPTIME), page.text(&format!("{NAPTIME}-error"))), ("1min".to_owned(), String::new()));

    page.change(NAPTIME, "5s");
    page.change(NAPTIME, "soon");
    page.eval("history.back()");
    page.settle(&format!("!$('.chip') && $('{NAPTIME}').value === '1min'"));

    page.enter("#find-control", "fillfactor");
    assert!(page.is_in_sight("#table-fillfactor"), "found from the server's tab");
    page.click("#show-table");
    page.enter("#find-control", "naptime");
    assert!(page.is_in_sight(NAPTIME), "found from the table's tab");

    page.click("#show-table");
    page.change("#table-delete", "1");
    assert_eq!(page.chips(), json!(["orders.delete = 1%"]));
    page.press("#table-delete-slider", "ArrowLeft");
    page.settle("!$('.chip') && $('#table-delete').value === ''");

    page.change("#table-vacuum_full", "on");
    page.click("[data-kind=lock_stall] .trial");
    page.settle("!$('.chip') && $('#table-vacuum_full').value === 'off'");
}

#[test]
fn a_narrow_page_hides_no_column_and_keeps_its_labels_readable() {
    let server = Server::of_demo("worker-starvation");
    let page = &mut Page::open(&server, "set=autovacuum_max_workers%3D6&set=disk%3D10GB");
    assert_eq!(page.text("#findings .remark.critical .badge"), "Disk: critical");
    for width in [1000, 680, 420] {
        let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        page.call("Emulation.setDeviceMetricsOverride", size);
        page.wait(&format!("innerWidth === {width}"));
        page.wait("$$('html, main, .panel, .scroll, #figures').every(it => it.scrollWidth <= it.clientWidth)");
        page.wait("$$('main td, figure text').every(it => it.getBoundingClientRect().right <= innerWidth)");
        page.wait("$$('figure text').every(it => it.getBoundingClientRect().height >= 12)");
    }
    assert_eq!(page.eval("$$('#table-list td').length > 0 && $$('figure text').length > 0"), true);
}
