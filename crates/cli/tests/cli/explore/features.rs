//! What a page opens with, the dated list, growth, a pasted migration, the application's cost, and groups of tables.

use serde_json::json;

use super::page::Page;
use super::server::{Server, find, list};

#[test]
fn the_page_opens_with_the_trouble_its_remedy_and_its_chart() {
    let server = Server::of_demo("wraparound");
    let page = &mut Page::open(&server, "");
    assert!(page.is_in_sight("[data-kind=wraparound] .symptom") && page.is_in_sight("[data-kind=wraparound] .trial"));
    assert!(page.text("[data-kind=wraparound] > dl").contains("What to do"));
    let subjects = page.eval("$$('#table-charts figure').map(it => it.dataset.subject)");
    assert_eq!(subjects, json!(["xid_age", "size", "all_visible"]), "the table has no dead tuples");
    assert!(page.is_in_sight("#table-charts figure") && page.text("#timeline").contains("A forced vacuum of ledger"));

    let server = Server::of_demo("worker-starvation");
    page.go(&server, "");
    assert_eq!(page.eval("$('figure').dataset.subject"), "workers");
}

#[test]
fn the_dated_list_is_that_of_compare_and_growth_brings_its_dates_forward() {
    let demo = format!("starts_at = \"2027-03-01\"\n{}", include_str!("../../../demos/late-trigger.toml"));
    let server = Server::start(&demo, &[]);
    let full_on = |growth| {
        let result = server.result(&[("disk", "70"), ("growth", growth)]);
        find(&result["timeline"], "what", "The disk is full.")["when"].as_str().unwrap()[4..].to_owned()
    };
    let (slow, fast) = (full_on("1"), full_on("100"));
    assert!(fast.starts_with("2027-") && fast < slow, "{fast} {slow}");
    let shown = server.result(&[("growth", "100"), ("postgres", "18"), ("upgrade_at", "2027-03-07 23:00")]);
    assert_eq!(find(&shown["timeline"], "what", "The upgrade to PostgreSQL 18.")["when"], "Sun 2027-03-07 23:00 UTC");
    let variant = "postgres=18,at=2027-03-07 23:00,growth=100%/month";
    let compared = server.sandbox.vacsim(&["compare", "shop.toml", "--with", variant, "--format", "json"]).json();
    let (lines, milestones) = (list(&shown["timeline"]), list(&compared["variants"][1]["timeline"]));
    assert_eq!(lines.len(), milestones.len());
    for (line, milestone) in lines.iter().zip(milestones) {
        assert!(line["what"].as_str().unwrap().starts_with(milestone["what"].as_str().unwrap()), "{line}");
    }
}

#[test]
fn a_pasted_migration_has_its_locks_its_cost_and_what_was_not_understood_and_survives_a_reload() {
    let sql = "CREATE INDEX ON orders (updated_at, id); -- a=b & c#d\nCOPY orders FROM 'more.csv';";
    let server = Server::of_demo("late-trigger");
    let page = &mut Page::open(&server, "");
    page.eval("$('#server-migration').closest('details').open = true");
    page.enter("#server-migration", sql);
    page.click("#server-migration-submit");
    page.settle("$('.chip')");
    page.eval("window.isOld = true");
    page.call("Page.reload", json!({}));
    page.settle("!window.isOld");
    assert_eq!(page.value("#server-migration"), sql);
    assert!(page.text("#findings").contains("The lock on orders meets no forced vacuum, and blocks queries for"));
    assert!(page.text("[data-kind=unexplained]").contains("migration.sql"), "{}", page.fates());
    assert_eq!(page.eval("$$('#statements td b.bad').length"), 2, "one more index makes an update dearer");
}

#[test]
fn partitions_and_tenants_are_one_row_each_until_they_are_opened() {
    let table = |name: String| {
        format!("[[table]]\nname = \"{name}\"\nrows = 1000\ncolumns = [{{ name = \"id\", type = \"int8\" }}]\n")
    };
    let names = (1..=4).flat_map(|at| [format!("tenant{at}.orders"), format!("events_2027_0{at}")]);
    let tables: String = names.chain(["queue".to_owned()]).map(table).collect();
    let server = Server::start(&format!("format = 1\nduration = \"1h\"\n{tables}"), &[]);
    let page = &mut Page::open(&server, "");
    let rows = "$$('#table-list tbody button').map(it => it.textContent).sort()";
    assert_eq!(page.eval(rows), json!(["*.orders (4 tables)", "events_* (4 tables)", "queue"]));
    page.click("#table-list [aria-expanded]");
    assert_eq!(list(&page.eval(rows)).len(), 7);
    page.click("#table-list .member button");
    page.wait("$('#table-list .member[aria-current]')");
    page.enter("#find-table", "tenant3");
    assert_eq!(page.eval(rows), json!(["tenant3.orders"]));
}
