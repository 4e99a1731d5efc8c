//! Output stays bounded, however much there is to show.

use vacsim_render::terminal::{WIDTH, width};
use vacsim_render::{Detail, pages};

use crate::made_up;

const MAX_BYTES: usize = 5_000_000;

#[test]
fn each_of_200_tables_has_its_charts_within_5_mb() {
    let page = made_up::run_page(&made_up::scenario(), &made_up::report("orders", 200), &[], "fleet.toml");
    assert!(page.html.len() < MAX_BYTES, "{}", page.html.len());
    assert_eq!(page.charts.iter().filter(|chart| chart.title.starts_with("Dead tuples: ")).count(), 200);
}

#[test]
fn a_page_of_10_000_tables_is_no_bigger_and_says_what_it_leaves_out() {
    let page = made_up::run_page(&made_up::scenario(), &made_up::report("orders", 10_000), &[], "fleet.toml");
    assert!(page.html.len() < MAX_BYTES, "{}", page.html.len());
    let shown = page.html.matches("<details").count();
    assert!(page.html.contains(&format!("{shown} of 10,000 tables")));
    assert_eq!(page.html.matches("href=\"#fold-").count(), shown);
}

#[test]
fn many_variants_and_a_huge_grid_stay_within_5_mb() {
    let sweep = pages::sweep(&made_up::sweep("", 100, 100), &[], "fleet.toml", Detail::Page).html();
    assert!(sweep.html.contains("of the points, evenly chosen"));
    for page in [sweep, pages::compare(&made_up::comparison("variant", 30, 200), "fleet.toml", Detail::Page).html()] {
        assert!(page.html.len() < MAX_BYTES, "{}", page.html.len());
    }
}

#[test]
fn the_summary_of_200_tables_fits_one_screen() {
    let summary = |detail| made_up::run_text(&made_up::report("orders", 200), &made_up::findings("orders"), detail);
    let short = summary(Detail::Screen);
    assert!(short.lines().count() <= 50 && short.lines().all(|line| width(line) <= WIDTH), "{short}");
    assert!(summary(Detail::All).contains("order_lines199"));
}

#[test]
fn an_empty_result_still_makes_a_page() {
    let pages = [
        made_up::run_page(&made_up::scenario(), &Default::default(), &[], ""),
        pages::compare(&Default::default(), "", Detail::Page).html(),
        pages::sweep(&Default::default(), &[], "", Detail::Page).html(),
        pages::tune(&Default::default(), "", &[], Detail::Page).html(),
    ];
    assert!(pages.iter().all(|page| page.html.ends_with("</html>\n") && !page.html.contains("NaN")));
}
