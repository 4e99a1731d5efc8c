//! Results that no simulation gave: as big, as noisy and as badly named as a test needs.

use vacsim::report::{IndexVacuum, Stall, TableReport, VacuumReport, Warning};
use vacsim::{Major, Report, Scenario};
use vacsim_advisor::{
    Advice, Axis, Comparison, Confirmation, Difference, Finding, Metric, Outcome, Point, Spread, Sweep, Tuning,
};
use vacsim_check::{Check, TableCheck};
use vacsim_diagnose::{Diagnosis, TableStatus};
use vacsim_ingest::log::{LoggedVacuum, Summary, TableSummary};
use vacsim_render::pages::{self, Forecast, LogActivity};
use vacsim_render::terminal::Style;
use vacsim_render::{Detail, Document, Page};

/// Markup, SQL, a terminal's escape, a line break and a change of direction.
pub(crate) const HOSTILE: &str = "a\"<script>; DROP</title></svg>&amp;'\x1b[2J\n\u{202e}";
/// What a reader should see of it.
pub(crate) const HOSTILE_SHOWN: &str = "a\"<script>; DROP</title></svg>&amp;'\\u{1b}[2J\\n\\u{202e}";

const SAMPLES: u64 = 500;
const SAMPLE_S: f64 = 60.0;

/// The result types are `non_exhaustive`, so they are filled in field by field.
fn made<T: Default>(fill: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    fill(&mut value);
    value
}

/// Noise is the worst case for a chart: no point of it can be left out as level.
fn noise(stream: u64, top: u64) -> Vec<u64> {
    (0..SAMPLES).map(|at| (at * at + stream).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17) % top).collect()
}

pub(crate) fn scenario() -> Scenario {
    Scenario::new(Major::default())
}

/// Captured at 14:20 on 27 February 2024, an hour ahead of UTC.
pub(crate) fn captured(name: &str) -> Scenario {
    let mut scenario = scenario();
    let origin = &mut scenario.origin;
    (origin.server, origin.at_s, origin.utc_offset_s) = (Some(name.to_owned()), Some(1_709_040_000), 3600);
    scenario
}

/// A log of two tables, each vacuumed once.
fn log(name: &str, detail: Detail) -> Document {
    let mut activity = LogActivity::default();
    for ended_at in [1e9, 1e9 + 3600.0] {
        activity.add(&made(|vacuum: &mut LoggedVacuum| (vacuum.ended_at, vacuum.elapsed_s) = (Some(ended_at), 60.0)));
    }
    let table =
        made(|table: &mut TableSummary| (table.table, table.runs, table.elapsed_s) = (name.to_owned(), 1, 60.0));
    pages::log(&made(|summary: &mut Summary| summary.tables = vec![table; 2]), &activity, &findings(name), name, detail)
}

/// That many tables, the first of them called `name`. Each was vacuumed twice.
pub(crate) fn report(name: &str, tables: u64) -> Report {
    let names = || (0..tables).map(|at| if at == 0 { name.to_owned() } else { format!("public.order_lines{at}") });
    made(|report: &mut Report| {
        report.duration_s = SAMPLES as f64 * SAMPLE_S;
        report.workers.max = 3;
        report.tables = names().zip(0..).map(|(name, at)| table(name, at)).collect();
        let slot_s = report.duration_s / (2 * tables) as f64;
        report.vacuums = names().chain(names()).zip(0..).map(|(name, at)| vacuum(name, at, slot_s)).collect();
        report.stalls = vec![made(|stall: &mut Stall| stall.table = name.to_owned())];
        report.warnings = vec![made(|warning: &mut Warning| warning.message = name.to_owned())];
        let series = &mut report.series;
        series.time_s = (1..=SAMPLES).map(|at| at as f64 * SAMPLE_S).collect();
        series.busy_workers = noise(0, 4).into_iter().map(|workers| workers as f32).collect();
        series.xid_age = noise(1, 200_000_000);
        [series.vacuum_read_bytes_s, series.vacuum_dirtied_bytes_s, series.vacuum_wal_bytes_s] =
            [2, 3, 4].map(|stream| noise(stream, 1 << 25));
    })
}

fn table(name: String, at: u64) -> TableReport {
    made(|table: &mut TableReport| {
        (table.database, table.table) = ("shop".to_owned(), name);
        (table.heap_pages, table.heap_pages_packed, table.live_tuples) = (1_000_000 - at, 800_000, 50_000_000);
        (table.totals.count, table.vacuum_seconds) = (2, 600.0);
        let of = &mut table.series;
        [of.dead_tuples, of.dead_tuples_peak, of.vacuum_threshold, of.heap_pages, of.index_pages, of.xid_age] =
            [0, 1, 2, 3, 4, 5].map(|stream| noise(at + stream, 1_000_000));
    })
}

fn vacuum(name: String, at: u32, slot_s: f64) -> VacuumReport {
    made(|vacuum: &mut VacuumReport| {
        vacuum.indexes = vec![made(|index: &mut IndexVacuum| index.name = name.clone())];
        (vacuum.database, vacuum.table, vacuum.automatic) = ("shop".to_owned(), name, true);
        (vacuum.worker, vacuum.index_scans) = (Some(at % 3), 2);
        (vacuum.start_s, vacuum.elapsed_s) = (f64::from(at) * slot_s, slot_s);
        let phases = &mut vacuum.phases;
        [phases.scan_heap_s, phases.vacuum_indexes_s, phases.vacuum_heap_s] = [0.5, 0.3, 0.2].map(|part| part * slot_s);
    })
}

pub(crate) fn findings(name: &str) -> Vec<Finding> {
    vec![made(|finding: &mut Finding| {
        [finding.symptom, finding.cause, finding.remedy] = [name; 3].map(str::to_owned);
        [finding.tables, finding.evidence, finding.compare] = [name; 3].map(|name| vec![name.to_owned()]);
    })]
}

fn spread(step: usize) -> Spread {
    let mean = 1000.0 * (1 + step * step % 17) as f64;
    Spread { mean, min: mean * 0.9, max: mean * 1.1 }
}

pub(crate) fn comparison(name: &str, variants: usize, tables: u64) -> Comparison {
    let outcome = made(|outcome: &mut Outcome| {
        (outcome.label, outcome.notes) = (name.to_owned(), vec![name.to_owned()]);
        (outcome.findings, outcome.report) = (findings(name), report(name, tables));
    });
    let difference = |metric: &Metric| {
        made(|difference: &mut Difference| {
            (difference.metric, difference.notable) = (*metric, true);
            difference.values = (0..variants).map(spread).collect();
        })
    };
    made(|comparison: &mut Comparison| {
        comparison.variants = vec![outcome; variants];
        comparison.differences = Metric::ALL.iter().map(difference).collect();
        comparison.tables = vec![difference(&Metric::default())];
        comparison.tables[0].table = Some(name.to_owned());
    })
}

/// A grid whose axes have these numbers of values.
pub(crate) fn sweep(name: &str, columns: usize, rows: usize) -> Sweep {
    let values = |count: usize| (0..count).map(|at| format!("{name}{at}")).collect::<Vec<_>>();
    let axis = |count| made(|axis: &mut Axis| (axis.name, axis.values) = (name.to_owned(), values(count)));
    let point = |at: usize| {
        made(|point: &mut Point| {
            point.values = vec![format!("{name}{}", at / rows), format!("{name}{}", at % rows)];
            point.figures = Metric::ALL.iter().map(|metric| (*metric, spread(at))).collect();
        })
    };
    made(|sweep: &mut Sweep| {
        (sweep.axes, sweep.table) = (vec![axis(columns), axis(rows)], Some(name.to_owned()));
        sweep.points = (0..columns * rows).map(point).collect();
    })
}

pub(crate) fn tuning(name: &str) -> Tuning {
    made(|tuning: &mut Tuning| {
        tuning.changes =
            vec![made(|advice: &mut Advice| (advice.table, advice.reason) = (Some(name.into()), name.into()))];
        tuning.confirmations = vec![made(|run: &mut Confirmation| run.misses = vec![name.to_owned()])];
        (tuning.sql, tuning.undo, tuning.binds) = (name.to_owned(), name.to_owned(), vec![name.to_owned()]);
        tuning.comparison = comparison(name, 2, 3);
    })
}

pub(crate) fn run_page(scenario: &Scenario, report: &Report, findings: &[Finding], source: &str) -> Page {
    pages::run(Forecast::new(scenario, report, findings, source), Detail::Page).html()
}

pub(crate) fn run_text(report: &Report, findings: &[Finding], detail: Detail) -> String {
    pages::run(Forecast::new(&scenario(), report, findings, "s.toml"), detail).text(Style::default())
}

fn diagnosis(name: &str) -> Diagnosis {
    let table = made(|table: &mut TableStatus| {
        (table.table, table.label) = (name.to_owned(), name.to_owned());
        [
            table.live_tuples,
            table.dead_tuples,
            table.vacuum_threshold,
            table.heap_pages,
            table.index_pages,
            table.xid_age,
        ] = [Some(1234); 6];
    });
    made(|diagnosis: &mut Diagnosis| {
        (diagnosis.server, diagnosis.findings) = (Some(name.to_owned()), findings(name));
        (diagnosis.tables, diagnosis.unseen) = (vec![table], vec![name.to_owned()]);
        diagnosis.findings[0].sql = vec![name.to_owned()];
    })
}

fn check(name: &str) -> Check {
    let table = made(|table: &mut TableCheck| table.table = name.to_owned());
    made(|check: &mut Check| (check.tables, check.notes) = (vec![table], vec![name.to_owned()]))
}

/// A document of each kind, with that name wherever a user's text can get.
pub(crate) fn documents(name: &str, detail: Detail) -> Vec<(&'static str, Document)> {
    let run =
        |scenario, source| pages::run(Forecast::new(&scenario, &report(name, 3), &findings(name), source), detail);
    vec![
        ("run", run(scenario(), name)),
        ("captured", run(captured(name), "shop.toml")),
        ("log", log(name, detail)),
        ("compare", pages::compare(&comparison(name, 3, 3), name, detail)),
        ("sweep", pages::sweep(&sweep(name, 4, 3), &[], name, detail)),
        ("tune", pages::tune(&tuning(name), name, &[], detail)),
        ("diagnosis", pages::diagnosis(&diagnosis(name), detail)),
        ("check", pages::check(&check(name), name, detail)),
    ]
}

pub(crate) fn pages(name: &str) -> Vec<(&'static str, Page)> {
    documents(name, Detail::Page).into_iter().map(|(kind, document)| (kind, document.html())).collect()
}
