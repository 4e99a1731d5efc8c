//! The pages as a real browser lays them out. Without one this fails; `scripts/test` finds or installs it.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use vacsim_render::{Detail, Page, pages};

use crate::made_up::{self, HOSTILE, HOSTILE_SHOWN};

const TIMEOUT: Duration = Duration::from_secs(180);
const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--allow-file-access-from-files",
    "--dump-dom",
];

/// Chromium does not start as root with its sandbox on.
fn is_root() -> bool {
    Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n")
}

/// The document that a file has become once it has loaded.
fn load(folder: &Path, file: &str) -> String {
    let program = std::env::var("VACSIM_BROWSER").ok().filter(|name| !name.is_empty()).unwrap_or("chromium".to_owned());
    let mut browser = Command::new(&program)
        .args(FLAGS)
        .args(is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.join("profile").display()))
        .arg(folder.join(file))
        .stdout(File::create(folder.join("stdout")).unwrap())
        .stderr(File::create(folder.join("stderr")).unwrap())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {program}: {error}; run scripts/test, or set VACSIM_BROWSER"));
    let started = Instant::now();
    while browser.try_wait().unwrap().is_none() {
        if started.elapsed() > TIMEOUT {
            browser.kill().unwrap();
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    let [dom, complaints] = ["stdout", "stderr"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    assert!(!dom.is_empty(), "{program} gave no document: {complaints}");
    dom
}

/// What `inspect.html` sees of the pages and of their SVG files.
fn inspect(pages: &[(&str, Page)]) -> Value {
    // A browser from a snap cannot read the system's temporary folder.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut inspector = include_str!("inspect.html").to_owned();
    for (number, (_, page)) in pages.iter().enumerate() {
        fs::write(folder.path().join(format!("{number}.html")), &page.html).unwrap();
        inspector += &format!("<iframe src=\"{number}.html\"></iframe>");
        for (name, svg) in page.svg_files() {
            fs::write(folder.path().join(format!("{number}-{name}")), svg).unwrap();
            inspector += &format!("<img src=\"{number}-{name}\">");
        }
    }
    fs::write(folder.path().join("inspect.html"), inspector).unwrap();
    let dom = load(folder.path(), "inspect.html");
    // The answer comes as numbers, which the browser's own escaping leaves alone.
    let numbers = dom.split(':').nth(1).unwrap_or_default().split_whitespace();
    let bytes: Vec<u8> = numbers.map(|number| number.parse().expect("the inspector's script failed")).collect();
    serde_json::from_slice(&bytes).unwrap()
}

fn assert_sound(pages: &[(&str, Page)], title: &str) {
    let seen = inspect(pages);
    assert_eq!(seen["broken_files"], json!([]));
    for (number, (kind, page)) in pages.iter().enumerate() {
        let sound = json!({
            "title": title,
            "opens_with_a_verdict": true,
            "styled": true,
            "charts": page.charts.len(),
            "active": 0,
            "dead_links": 0,
            "cut_labels": [],
            "overflows": [],
            "hidden_columns": [],
            "small_labels": [],
        });
        assert_eq!(seen["pages"][number], sound, "{kind}");
    }
}

#[test]
fn every_page_shows_its_findings_its_charts_and_a_hostile_name_as_text() {
    assert_sound(&made_up::pages(HOSTILE), HOSTILE_SHOWN);
}

#[test]
fn before_and_after_stand_side_by_side_in_a_narrow_window() {
    let label = "orders.autovacuum_vacuum_scale_factor=0.02,autovacuum_vacuum_cost_limit=2000,autovacuum_max_workers=6";
    let page = |variants| pages::compare(&made_up::comparison(label, variants, 3), "s.toml", Detail::Page).html();
    let seen = inspect(&[("two", page(2)), ("four", page(4))]);
    let [two, four] = [0, 1].map(|number| &seen["first_tables"][number]);
    assert_eq!([&two["680"], &two["420"]], [&json!(["", "before", "after"]); 2]);
    assert_eq!(four["680"], json!(["", "baseline", "#1", "#2", "#3"]));
}

#[test]
fn the_longest_names_and_200_tables_keep_within_their_places() {
    // PostgreSQL allows 63 bytes each for a schema and a table.
    let name =
        ["customer_order_line_history_".repeat(3)[..63].to_owned(), "ORDER_MOVEMENTS_".repeat(4)[..63].to_owned()]
            .join(".");
    let mut pages = made_up::pages(&name);
    pages.push(("200 tables", made_up::run_page(&made_up::scenario(), &made_up::report(&name, 200), &[], &name)));
    assert_sound(&pages, &name);
}
