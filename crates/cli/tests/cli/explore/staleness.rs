//! Nothing on the page speaks for other controls than the ones that it shows.

use serde_json::json;

use super::page::Page;
use super::server::{Server, find, list};
use crate::support::Sandbox;

const WORKERS: &str = "#server-autovacuum_max_workers";

#[test]
fn a_result_that_the_controls_have_left_says_so_and_cannot_be_taken_away() {
    let server = Server::of_demo("healthy");
    let page = &mut Page::open(&server, "");
    assert_eq!(page.eval("$('#no-findings.good') !== null"), true);
    page.hold_runs(true);
    page.start_change(WORKERS, "4");
    page.wait("getComputedStyle($('#result')).filter === 'grayscale(1)' && $('#export').disabled");
    assert!(page.is_in_sight("#stale"));
    page.hold_runs(false);
    page.settle("$('#stale').hidden && !$('#export').disabled");

    page.open_dialog();
    assert!(page.text("#scripts").contains("autovacuum_max_workers"));
    page.eval("history.back()");
    page.settle("!$('.chip') && !$('dialog').open");
    page.open_dialog();
    assert!(!page.text("#scripts").contains("autovacuum_max_workers"));
    page.click("#close");

    // The server is stopped with the results scrolled down, and is then started again with another token.
    let port = server.host.split_once(':').unwrap().1.to_owned();
    drop(server);
    page.eval("$('main').scrollTop = 9999");
    page.start_change(WORKERS, "5");
    page.wait("$('#failure button') && $('main').scrollTop > 300");
    assert!(page.is_in_sight("#failure b") && page.is_in_sight("#stale"));
    let message = page.text("#failure b");
    let _restarted = Server::start_in(Sandbox::new(), &["demo:healthy", "--port", &port]);
    page.click("#failure button");
    page.wait("$('#failure button') && $('#result.stale') && $('#export').disabled");
    assert!(page.text("#failure b") == message && message.ends_with("to the new one."), "{message}");
}

#[test]
fn tuning_keeps_the_users_settings_and_its_verdict_goes_with_the_next_change() {
    // No setting helps here, so there is no advice.
    let server = Server::of_demo("held-horizon");
    let page = &mut Page::open(&server, "set=autovacuum_max_workers%3D4");
    page.click("#tune");
    page.settle("$('#notice .finding')");
    assert!(page.text("#notice").contains("no setting helps"), "{}", page.text("#notice"));
    assert_eq!(page.chips(), json!(["autovacuum_max_workers = 4"]));
    page.click(".trial");
    page.settle("$$('.chip').length > 1");
    assert_eq!(page.text("#notice"), "");

    let server = Server::of_demo("late-trigger");
    page.go(&server, "set=autovacuum_max_workers%3D4");
    page.click("#tune");
    page.settle("$('#notice .good')");
    let chips = page.chips();
    assert!(chips[0] == "autovacuum_max_workers = 4" && list(&chips).len() > 1, "{chips}");
}

#[test]
fn goals_that_are_met_say_why_a_finding_remains() {
    let demo = include_str!("../../../demos/healthy.toml");
    let server =
        Server::start(&format!("unread = [{{ file = \"a.sql\", line = 1, what = \"CLUSTER\" }}]\n{demo}"), &[]);
    let (events, result) = (json!(server.job("tune", &[])), server.result(&[]));
    let (verdict, left) = (&find(&events, "event", "tuned")["verdict"], list(&result["findings"]));
    assert!(verdict["title"].as_str().unwrap().starts_with("Every goal is met") && !left.is_empty(), "{verdict}");
    assert!(verdict["title"].as_str().unwrap().contains("remain") && !verdict["severity"].is_null(), "{verdict}");
    for finding in left {
        let why = format!("{} remains. ", finding["title"].as_str().unwrap());
        assert!(verdict["sentences"].to_string().contains(&why), "{verdict}");
    }
}
