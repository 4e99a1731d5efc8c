//! Users' names stay text in every format. `browser` checks the same for pages as a browser reads them.

use vacsim_render::terminal::Style;
use vacsim_render::{Detail, csv, log};

use crate::made_up::{self, HOSTILE, HOSTILE_SHOWN};

fn acts_on_a_terminal(text: &str) -> bool {
    text.contains(['\x1b', '\u{202e}'])
}

#[test]
fn a_name_adds_no_markup_to_a_page_or_a_chart() {
    for (kind, page) in made_up::pages(HOSTILE) {
        assert!(page.html.contains("a&quot;&lt;script&gt;; DROP"), "{kind}");
        assert!(
            page.charts.is_empty() || page.charts.iter().any(|chart| chart.svg.contains("a&quot;&lt;script&gt;")),
            "{kind}"
        );
        assert!(!page.html.contains("<script") && !acts_on_a_terminal(&page.html), "{kind}");
        assert_eq!(page.html.matches("</svg>").count(), 2 * page.charts.len(), "{kind}");
    }
}

#[test]
fn a_name_adds_nothing_to_any_text_or_markdown() {
    for (kind, document) in [Detail::Screen, Detail::All].into_iter().flat_map(|it| made_up::documents(HOSTILE, it)) {
        let (text, markdown) = (document.text(Style::default()), document.markdown());
        assert!(
            text.contains("<script>") && !acts_on_a_terminal(&text) && !acts_on_a_terminal(&markdown),
            "{kind}: {text}"
        );
        let prose: String = markdown.split("```").step_by(2).collect();
        assert!(prose.contains(r"\<script\>") && !prose.contains("<script>"), "{kind}: {markdown}");
    }
}

#[test]
fn a_name_cannot_choose_where_its_chart_is_saved() {
    let mut report = made_up::report("../../.profile", 3);
    report.tables[1].table = "注文".to_owned();
    report.tables[2].table = "顧客".repeat(200);
    let page = made_up::run_page(&made_up::scenario(), &report, &[], "");
    let names: std::collections::HashSet<_> = page.svg_files().into_iter().map(|(name, _)| name).collect();
    assert_eq!(names.len(), page.charts.len());
    for name in names {
        let stem = name.strip_suffix(".svg").unwrap();
        assert!(stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'), "{name}");
    }
}

#[test]
fn a_name_cannot_drive_the_terminal_or_forge_a_log_entry() {
    for tables in [1, 5] {
        let (scenario, report) = (made_up::scenario(), made_up::report(HOSTILE, tables));
        let summary = made_up::run_text(&report, &made_up::findings(HOSTILE), Detail::Screen);
        let entries = log::entries(&scenario, &report);
        for text in [&summary, &entries] {
            assert!(text.contains(HOSTILE_SHOWN) && !acts_on_a_terminal(text), "{text}");
        }
        assert!(entries.lines().all(|line| line.starts_with("2024-") || line.starts_with('\t')), "{entries}");
    }
}

#[test]
fn a_name_is_no_formula_in_a_spreadsheet() {
    for name in ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1+1"] {
        let mut report = made_up::report(name, 1);
        report.tables[0].database = name.to_owned();
        let rows = csv::run(&report);
        assert!(rows.lines().nth(1).unwrap().starts_with(&format!("'{name},'{name},")), "{rows}");
    }
}
