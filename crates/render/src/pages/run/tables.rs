//! The tables of a run: a line for each group, and the worst in full.

use vacsim::report::{Range, TableRange, TableReport};
use vacsim::scenario::Doubt;
use vacsim_pg::human::{NONE, count, counted, duration};

use super::view::{self, Line, TableView};
use super::{Forecast, others, queries};
use crate::charts::Chart;
use crate::document::{Detail, Document};
use crate::terminal::Align::{self, Left, Right};
use crate::terminal::Table;
use crate::words::{cause_name, or_none, phase_seconds, share, size_of, whole};

/// The lines of a screen, and of one that has several findings to show too.
const LINES: usize = 10;
const FEW_LINES: usize = 4;
/// On a page, the worst tables get every chart and their last vacuums.
const FULL_TABLES: usize = 6;
/// Those after them get their dead tuples and their size, until the charts have grown to this.
const CHART_BYTES: usize = 4_000_000;
const DETAILED_TABLES: usize = 250;
const OPEN_TABLES: usize = 2;
const LISTED_VACUUMS: usize = 20;
/// What a screen says of a table that it describes.
const MAIN_FACTS: [&str; 9] =
    ["Vacuums", "Time", "I/O", "Dead tuples", "Queue head", "Heap", "Indexes", "Next vacuum", "Range"];

type Column = (&'static str, Align, fn(&Line<'_>) -> String);

fn pages(table: &TableReport) -> f64 {
    (table.heap_pages + table.index_pages) as f64
}

const SIZE: Column = ("size", Right, |line| size_of(line.sum(pages)));
const BLOAT: Column = ("bloat", Right, |line| share(line.sum(|it| it.wasted_pages() as f64), line.sum(pages)));
const DEAD_MEAN: Column = ("dead mean", Right, |line| whole(line.sum(|it| it.dead_tuples_mean)));
const DEAD_PEAK: Column = ("dead peak", Right, |line| whole(line.most(|it| it.dead_tuples_peak as f64)));
const XID_AGE: Column = ("XID age", Right, |line| whole(line.most(|it| it.xid_age as f64)));
const WAIT: Column = ("max wait", Right, |line| duration(line.most(|it| it.wait_longest_s)));
const NEXT: Column = ("due after", Right, |line| line.tables[0].next());
const VACUUMS: Column = ("vacuums", Right, |line| count(line.sum(|it| it.totals.count as f64) as u64));
const LONGEST: Column = ("longest", Right, |line| {
    or_none(Some(line.most(|it| it.totals.longest_s)).filter(|longest_s| *longest_s > 0.0), duration)
});
const CAUSE: Column = ("mostly for", Left, |line| {
    let causes = view::causes(line.tables.iter().flat_map(|view| &view.vacuums));
    causes.first().map_or(NONE, |(cause, _)| cause_name(*cause)).to_owned()
});
const WORK: [Column; 9] = [
    VACUUMS,
    CAUSE,
    ("mean", Right, |line| duration(line.sum(|it| it.vacuum_seconds) / line.sum(|it| it.totals.count as f64))),
    LONGEST,
    ("sleep", Right, |line| of_time(line, |it| it.totals.time.sleep_s)),
    ("CPU", Right, |line| of_time(line, |it| it.totals.time.cpu_s)),
    ("I/O", Right, |line| of_time(line, |it| it.totals.time.io_s)),
    ("heap", Right, |line| of_time(line, |it| phase_seconds(&it.totals.phases).into_iter().step_by(2).sum())),
    ("index", Right, |line| of_time(line, |it| it.totals.phases.vacuum_indexes_s + it.totals.phases.cleanup_s)),
];
const WITH_RANGES: [Column; 7] = [
    SIZE,
    ("range", Right, |line| range(line, |it| [it.heap_pages, it.index_pages], pages, size_of)),
    BLOAT,
    DEAD_MEAN,
    ("range", Right, |line| range(line, |it| [it.dead_tuples_mean], |it| it.dead_tuples_mean, whole)),
    ("vacuums", Right, |line| count(line.sum(|it| it.autovacuums as f64) as u64)),
    ("range", Right, |line| range(line, |it| [it.autovacuums], |it| it.autovacuums as f64, whole)),
];

fn of_time(line: &Line<'_>, part_s: fn(&TableReport) -> f64) -> String {
    share(line.sum(part_s), line.sum(|table| table.vacuum_seconds))
}

/// `2.6-3.7 GB`. A table without a range counts with its own figure.
fn range<const PARTS: usize>(
    line: &Line<'_>,
    parts: fn(&TableRange) -> [Range; PARTS],
    own: fn(&TableReport) -> f64,
    write: fn(f64) -> String,
) -> String {
    let end = |of: fn(Range) -> f64| {
        write(line.sum(|it| it.range.as_ref().map_or(own(it), |range| parts(range).map(of).iter().sum())))
    };
    let (low, high) = (end(|range| range.low), end(|range| range.high));
    let unit = high.find(' ').map_or("", |at| &high[at..]);
    if low == high { low } else { format!("{}-{high}", low.strip_suffix(unit).unwrap_or(&low)) }
}

fn table<'a>(lines: impl IntoIterator<Item = &'a Line<'a>>, columns: &[Column]) -> Table {
    let mut rows = Table::new([("table", Left)].into_iter().chain(columns.iter().map(|column| (column.0, column.1))));
    for line in lines {
        rows.row([line.label.clone()].into_iter().chain(columns.iter().map(|(.., cell)| cell(line))));
    }
    rows
}

/// `shown` are the charts that the page has already.
pub(super) fn add(document: &mut Document, run: Forecast<'_>, shown: &[Chart]) {
    let lines = view::lines(run, document.detail != Detail::All);
    let is_described = !run.only.is_empty() || matches!(&lines[..], [line] if line.tables.len() == 1);
    // The folds come first, because the list links to as many of them as fit.
    let mut folds = Document::new("", "", String::new(), document.detail);
    let (mut described, mut bytes) = (0, 0);
    let most = match document.detail {
        Detail::Page => DETAILED_TABLES,
        _ if is_described || document.detail == Detail::All && lines.len() <= OPEN_TABLES => usize::MAX,
        _ => 0,
    };
    while let Some(line) = lines.get(described).filter(|_| described < most && bytes < CHART_BYTES) {
        let view = &line.tables[0];
        let among = if line.tables.len() > 1 { format!("; the worst of {}", line.label) } else { String::new() };
        let title = (view.name.as_str(), &*(view.caption() + &among));
        bytes +=
            folds.fold(described, title, described < OPEN_TABLES, |fold| describe(fold, run, view, described, shown));
        described += 1;
    }
    if !is_described {
        list(document, run, &lines, described);
    }
    if document.detail == Detail::Page {
        let part =
            (described < lines.len()).then(|| format!("{described} of {}", counted(lines.len() as u64, "table")));
        document.section(if lines.len() == 1 { "The table" } else { "Each table" }, part.unwrap_or_default());
    }
    document.append(folds);
}

fn list(document: &mut Document, run: Forecast<'_>, lines: &[Line<'_>], linked: usize) {
    let views = || lines.iter().flat_map(|line| &line.tables);
    let has_ranges = views().any(|view| view.table.range.is_some());
    let doubt = |view: &TableView<'_>| run.scenario.tables.get(view.table.source)?.doubt.as_ref();
    let ranges = match views().filter_map(doubt).any(Doubt::leaves_bloat_open) {
        true => "the input does not show how much is bloat, so trust only the ranges",
        false => "with the ranges that fit the statistics",
    };
    let narrowing = views().find_map(|view| view.table.range.as_ref()?.narrowed_by.clone());
    let narrowing = narrowing.map(|words| format!("To narrow the ranges: {words}.")).unwrap_or_default();
    if document.is_screen() {
        let on_screen = if run.findings.len() > 1 { FEW_LINES } else { LINES };
        let plain = [SIZE, BLOAT, DEAD_MEAN, DEAD_PEAK, VACUUMS, CAUSE, LONGEST, WAIT];
        let (columns, aside) = if has_ranges { (&WITH_RANGES[..], ranges) } else { (&plain[..], "the worst first") };
        document.section("Tables", aside).table(table(lines, columns), on_screen);
        document.aside(queries::slowest_reader(views())).aside(narrowing);
        return;
    }
    let state = table(lines, &[SIZE, BLOAT, DEAD_MEAN, DEAD_PEAK, XID_AGE, WAIT, NEXT]);
    document.section("Tables", "at the end, the worst first").linked_table(state, 0, linked);
    if has_ranges {
        document.heading("Their main figures", ranges).table(table(lines, &WITH_RANGES), 0).aside(narrowing);
    }
    let vacuumed = lines.iter().filter(|line| line.sum(|table| table.totals.count as f64) > 0.0);
    document.heading("Their vacuums", "and where the time went").table(table(vacuumed, &WORK), 0);
    let statements = queries::table(lines.iter().map(|line| &line.tables[0]), document.detail == Detail::All);
    document.heading("Their statements", "buffers for each call").table(statements, 0);
}

fn describe(fold: &mut Document, run: Forecast<'_>, view: &TableView<'_>, rank: usize, shown: &[Chart]) {
    let (name, table, charts, is_full) = (view.name.as_str(), view.table, run.charts(), rank < FULL_TABLES);
    let is_brief = fold.is_screen() && run.only.is_empty();
    fold.entries(view.facts().into_iter().filter(|(label, _)| !is_brief || MAIN_FACTS.contains(label)));
    fold.sized_charts(!is_full, || {
        let more = is_full.then(|| {
            [
                Some(charts.all_visible(name, table)),
                Some(charts.table_xid_age(name, table)),
                charts.queue_walk(name, table),
            ]
        });
        let main = [charts.dead_tuples(name, table), Some(charts.size(name, table))];
        others(main.into_iter().chain(more.into_iter().flatten()).flatten(), shown)
    });
    match fold.detail {
        Detail::All => fold.table(view.vacuum_table(usize::MAX), 0),
        Detail::Page if is_full => {
            let title = if table.totals.count > LISTED_VACUUMS as u64 { "Its last vacuums" } else { "Its vacuums" };
            fold.heading(title, "").table(view.vacuum_table(LISTED_VACUUMS), 0)
        }
        _ => fold,
    };
}
