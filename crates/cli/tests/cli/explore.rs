//! `vacsim explore`: the page in a real browser, and the server under plain requests.

mod charts;
mod controls;
mod features;
mod page;
mod requests;
mod server;
mod staleness;
mod store;
mod taking_away;

use serde_json::{Value, json};
use vacsim::Scenario;

use self::page::Page;
use self::server::Server;

const NAME: &str = "a\"<script>";
const SCALE_FACTOR: &str = "#table-autovacuum_vacuum_scale_factor";
const DEAD_TUPLES: &str = "#table-charts [data-subject=dead_tuples]";

/// The demo of a late trigger with its table renamed, beside an idle one.
fn late_trigger() -> String {
    let demo = include_str!("../../demos/late-trigger.toml").replace("\"orders\"", &format!("'{NAME}'"));
    demo + "\n[[table]]\nname = \"countries\"\nrows = 200\ncolumns = [{ name = \"id\", type = \"int8\" }]\n"
}

fn variant_line(page: &mut Page) -> Value {
    page.eval(&format!("$('{DEAD_TUPLES} .variant.main polyline')?.getAttribute('points')"))
}

#[test]
fn a_user_changes_a_setting_reloads_mistypes_tunes_and_copies_the_script() {
    let server = Server::start(&late_trigger(), &["--scale", "quick"]);
    let page = &mut Page::open(&server, "");
    assert_eq!((page.fates(), variant_line(page)), (json!(["late_trigger present"]), Value::Null));
    assert!(page.text("#table-title").starts_with(NAME) && page.text("#findings").contains(NAME));

    page.click("#show-table");
    page.change(SCALE_FACTOR, "0.01");
    let (line, changed_fates) = (variant_line(page), page.fates());
    assert!(changed_fates.as_array().unwrap().contains(&json!("late_trigger cured")), "{changed_fates}");
    assert!(line.is_string() && line != page.eval("$('.baseline.main polyline').getAttribute('points')"));
    assert_eq!(page.eval("document.scripts.length"), 1, "the name became no element");

    page.eval("window.isOld = true");
    page.call("Page.reload", json!({}));
    page.settle("!window.isOld");
    assert_eq!((variant_line(page), page.value(SCALE_FACTOR)), (line.clone(), "0.01".to_owned()));

    page.change(SCALE_FACTOR, "plenty");
    assert!(page.text(&format!("{SCALE_FACTOR}-error")).contains("from 0 to 100"));
    assert_eq!((variant_line(page), page.fates()), (line.clone(), changed_fates));

    page.press(&format!("{SCALE_FACTOR}-slider"), "ArrowRight");
    page.settle(&format!("$('{SCALE_FACTOR}').value === '0.02'"));
    assert_ne!(variant_line(page), line);
    page.eval("history.back()");
    page.settle(&format!("$('{SCALE_FACTOR}').value === '0.01'"));

    page.click("#reset");
    page.settle("!$('.chip')");
    page.click(".trial");
    page.settle("$('[data-fate=cured]')");
    page.click("#reset");
    page.settle("!$('.chip')");
    page.click("#tune");
    page.settle("$('#notice .good') && $('.control.changed')");
    assert_eq!(page.fates(), json!(["late_trigger cured"]));

    page.open_dialog();
    page.click("#scripts .copy");
    page.wait("$('#scripts .copy').textContent === 'Copied'");
    let script = page.eval("navigator.clipboard.readText()");
    assert!(script.as_str().unwrap().contains(r#"ALTER TABLE "public"."a""<script>" SET (autovacuum_"#), "{script}");
    assert!(!Scenario::from_toml(&page.download("#save-scenario")).unwrap().tables[0].options.is_empty());
    assert!(page.download("#save-report").contains("Cures: Late trigger"));
    page.press("#close", "Escape");

    reads_and_zooms_a_chart(page);
    page.enter("#find-table", "COUNT");
    page.click("#table-list tbody button");
    page.wait("$('#table-title').textContent.startsWith('countries') && $$('#table-list tbody tr').length === 1");
}

fn reads_and_zooms_a_chart(page: &mut Page) {
    let plot = format!("{DEAD_TUPLES} > svg");
    page.mouse("mouseMoved", &plot, 0.5);
    page.wait("/As it is \\d.*Changed \\d/.test($('.tooltip').textContent)");
    page.mouse("mousePressed", &plot, 0.3);
    page.mouse("mouseReleased", &plot, 0.6);
    page.wait("location.hash.includes('zoom=') && !$('#unzoom').hidden");
    page.press(DEAD_TUPLES, "0");
    page.wait("!location.hash.includes('zoom=')");
}
