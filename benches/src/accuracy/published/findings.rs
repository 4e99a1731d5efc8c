//! The publications whose findings can be reproduced, but not their figures.

use vacsim::report::TableReport;
use vacsim::{Major, RunOptions, Scale, simulate};
use vacsim_pg::human;

use super::{Section, example};
use crate::Result;
use crate::accuracy::{number, quantile, table};

/// Each line of section D: its name, its changes to the line before, its naptime and its published mean latency.
const QUEUE_LINES: [(&str, &[&str], f64, f64); 5] = [
    ("Delay 20 ms, limit 200, naptime 60 s", &[], 60.0, 3.408),
    (
        "Delay 10 ms, limit 10000",
        &["autovacuum_vacuum_cost_delay=10ms", "autovacuum_vacuum_cost_limit=10000"],
        60.0,
        3.237,
    ),
    ("Scale factor 0.1", &["autovacuum_vacuum_scale_factor=0.1"], 60.0, 3.250),
    ("Naptime 30 s, delay 0", &["autovacuum_naptime=30s", "autovacuum_vacuum_cost_delay=0"], 30.0, 3.106),
    ("Naptime 10 s", &["autovacuum_naptime=10s"], 10.0, 2.825),
];

pub(super) fn queue_table() -> Result<Section> {
    let mut scenario = example("d-queue-table")?;
    let (mut rows, mut walks, mut follows_naptime) = (Vec::new(), Vec::new(), true);
    for (name, more, naptime_s, latency_ms) in QUEUE_LINES {
        more.iter().try_for_each(|change| scenario.apply(change))?;
        // The first lines differ by no more than a miniature errs.
        let report = simulate(&scenario, RunOptions::default().with_scale(Scale::Fixed(1)))?;
        let gaps_s = report.vacuums.windows(2).map(|pair| pair[1].start_s - pair[0].start_s);
        let (period_s, walk) = (quantile(gaps_s.collect(), 0.5), report.tables[0].queue_walk_mean);
        follows_naptime &= (period_s / naptime_s - 1.0).abs() < 0.02;
        rows.push(vec![name.to_owned(), format!("{latency_ms:.3}"), number(walk.round()), format!("{period_s:.1}")]);
        walks.push(walk);
    }
    let findings = vec![
        ("The sawtooth's period is the naptime", follows_naptime),
        ("The scale factor changes nothing", (walks[2] / walks[1] - 1.0).abs() < 0.01),
        ("The naptime changes most", walks[3] - walks[4] > walks[0] - walks[2]),
        (
            "The walks are in the order of the latencies",
            walks[0] > walks[1].max(walks[2]) && walks[2..].is_sorted_by(|a, b| a > b),
        ),
    ];
    let header = ["Each line keeps the changes above it", "Published ms", "Dead entries walked", "Period, s"];
    Ok(Section { title: "D. A queue table", findings, table: table(1, &header, rows), ..Section::default() })
}

/// Pages beyond the packed size.
struct Bloat {
    heap: u64,
    key: u64,
    other_tables: u64,
    hot_share: f64,
}

impl Bloat {
    fn of(tables: &[TableReport]) -> Result<Self> {
        let heap = |table: &TableReport| table.heap_pages - table.heap_pages_packed;
        let indexes = |table: &TableReport| table.index_pages - table.index_pages_packed;
        let lines = tables.iter().find(|table| table.table == "public.order_line").ok_or("order_line is missing")?;
        let all: u64 = tables.iter().map(|table| heap(table) + indexes(table)).sum();
        Ok(Self {
            heap: heap(lines),
            key: indexes(lines),
            other_tables: all - heap(lines) - indexes(lines),
            hot_share: lines.hot_updates as f64 / lines.updates as f64,
        })
    }
}

pub(super) fn tpcc_for_days() -> Result<Section> {
    let (mut scenario, mut rows) = (example("e-tpcc-for-days")?, Vec::new());
    let mut measure = |version, change: Option<&str>| -> Result<Bloat> {
        scenario.postgres = Major::try_from(version)?;
        let bloat = {
            let mut scenario = scenario.clone();
            change.into_iter().try_for_each(|change| scenario.apply(change))?;
            // The mean-field model finds only a third of the bloat of a composite key whose rows are updated in batches.
            let options = vacsim::RunOptions::default().with_scale(vacsim::Scale::Fixed(1000));
            Bloat::of(&vacsim::simulate(&scenario, options)?.tables)?
        };
        let name = change.map_or(format!("PostgreSQL {version}"), |change| format!("{version}, `{change}`"));
        let sizes = [bloat.key, bloat.heap, bloat.other_tables].map(human::pages);
        rows.push([name].into_iter().chain(sizes).chain([human::percent(bloat.hot_share)]).collect());
        Ok(bloat)
    };
    let (old, new) = (measure(13, None)?, measure(18, None)?);
    let eager = measure(18, Some("autovacuum_vacuum_scale_factor=0.01"))?;
    let roomy = measure(18, Some("order_line.fillfactor=80"))?;
    let findings = vec![
        ("The order lines hold most of the bloat", [&old, &new].iter().all(|it| it.key + it.heap > it.other_tables)),
        ("Their primary key holds more than their heap", [&old, &new].iter().all(|it| it.key > it.heap)),
        ("Ten times as eager a trigger leaves most of the key's bloat", eager.key > new.key / 2),
        ("Room for HOT updates does more for the key than that", roomy.key < eager.key),
    ];
    let header = ["Bloat after 36 h", "Order lines' key", "Their heap", "All other tables", "Deliveries that are HOT"];
    Ok(Section { title: "E. TPC-C for days", findings, table: table(1, &header, rows), ..Section::default() })
}
