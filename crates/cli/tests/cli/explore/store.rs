//! On the store of a watch: the past beside the forecast, and earlier forecasts beside what happened.

#[allow(dead_code, reason = "the tests of the store use the rest")]
#[path = "../../../../watch/tests/watch/made_up.rs"]
mod made_up;

use std::time::Duration;

use serde_json::json;
use vacsim_live::capture::Depth;

use self::made_up::{HOUR, Rates};
use super::page::Page;
use super::server::{Server, find, list, values};
use crate::support::{SMALL, Sandbox};

/// Three hours of one table that grows by 100 rows a second. In the last, its updates treble.
fn watched() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut server = made_up::Server::new(&sandbox.path("store"), 1);
    for updates in [300.0, 300.0, 1000.0] {
        for minute in 1..=60 {
            server.pass(60.0, |_, _| Rates { inserts: 100.0, updates, hot_share: 0.0 });
            server.sample(if minute == 60 { Depth::Everything } else { Depth::Sizes });
        }
        vacsim_watch::catch_up(server.store.folder(), Duration::from_secs(3600)).unwrap();
    }
    sandbox
}

#[test]
fn the_past_runs_into_the_forecast_and_a_forecast_that_missed_is_marked() {
    let server = Server::start_in(watched(), &["store", "--for", "3h"]);
    let detail = server.detail(&server.result(&[]), "t20000");
    let size = &find(&detail["table_charts"], "subject", "size")["lines"];
    let (seen, forecast) = (find(size, "role", "seen"), find(size, "role", "main"));
    let points = list(&seen["points"]);
    assert!(points[0][0].as_f64() < Some(-2.8 * HOUR) && points[points.len() - 1][0] == 0.0);
    let last = values(seen).last().unwrap();
    for (point, size) in points.iter().zip(values(seen)) {
        let rows = 2.08e6 + 100.0 * point[0].as_f64().unwrap();
        assert!((size / last - rows / 2.08e6).abs() < 0.01, "it had {rows} of its 2.08M rows at {point}");
    }
    assert!((values(forecast).next().unwrap() / last - 1.0).abs() < 0.1, "the forecast starts where the past ends");
    let expected = list(size).iter().filter(|line| line["role"] == "expected");
    let spans: Vec<_> = expected.map(|line| [&line["points"][0][0], &line["points"][1][0]]).collect();
    assert_eq!(json!(spans), json!([[-HOUR, 0.0], [-2.0 * HOUR, -HOUR]]));
    let missed_vacuums = list(&detail["review"]["rows"]).iter().map(|row| &row["figures"][0]["is_missed"]);
    assert_eq!(json!(missed_vacuums.collect::<Vec<_>>()), json!([true, false]));

    let page = &mut Page::open(&server, "");
    assert_eq!(page.eval("$$('#table-charts [data-subject=dead_tuples] g:is(.seen, .expected) polyline').length"), 3);
    let score = &server.sandbox.vacsim(&["diagnose", "store", "--format", "json"]).json()["watched"]["scores"][0];
    let words = format!("{} of {} figures were in tolerance", score["in_tolerance"], score["figures"]);
    assert!(page.text("#score").contains(&words) && page.text("#reviewed").contains("(missed)"), "{words}");
    page.click("#zoom-past");
    page.wait("location.hash.includes('zoom=-10800-0')");
    assert!(page.text("[data-subject=workers]").contains("Only the forecast has this"));
    page.mouse("mouseMoved", "#table-charts [data-subject=dead_tuples] > svg", 0.8);
    page.wait("$('.tooltip:not(:empty)')");
    let tooltip = page.text(".tooltip:not(:empty)");
    assert!(["before the start", "Seen ", "Earlier forecast "].iter().all(|it| tooltip.contains(it)), "{tooltip}");

    // The store moves on, so the command reads the scenario that the page offers to save.
    page.open_dialog();
    assert_eq!(page.text("#command pre"), "vacsim run as-it-is.toml");
    std::fs::write(server.sandbox.path("as-it-is.toml"), page.download("#command a")).unwrap();
    let report = server.sandbox.vacsim(&["run", "as-it-is.toml", "--format", "json"]).json();
    let dead_tuples = vacsim_pg::human::number(report["tables"][0]["dead_tuples_mean"].as_f64().unwrap());
    assert_eq!(page.text("[data-metric=dead_tuples_mean] strong"), dead_tuples);
}

#[test]
fn a_server_that_the_input_lacks_is_refused() {
    let sandbox = Sandbox::new().with("shop.toml", SMALL);
    drop(made_up::Server::new(&sandbox.path("store"), 1));
    let refusal = |input| sandbox.vacsim(&["explore", input, "--no-open", "--server", "db2"]).refused();
    assert!(refusal("store").contains("choose from db1") && refusal("shop.toml").contains("leave it out"));
}
