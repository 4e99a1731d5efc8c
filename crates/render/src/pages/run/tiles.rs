//! The headline figures of a run: the state that it starts from, and what becomes of it.

use vacsim::Report;
use vacsim::report::{TableReport, TableSeries};
use vacsim_advisor::Names;
use vacsim_findings::onset;
use vacsim_pg::human::{byte_rate, bytes, count, duration, number, pages, percent};

use crate::charts::catalogue::XID_SPACE;
use crate::document::Tile;

/// The first sample of each series.
pub(super) fn at_start(report: &Report) -> Vec<Tile> {
    let first = |values: &[u64]| values.first().copied().unwrap_or(0);
    let sum = |of: fn(&TableSeries) -> &[u64]| report.tables.iter().map(|table| first(of(&table.series))).sum::<u64>();
    let (heap, indexes) = (sum(|of| &of.heap_pages), sum(|of| &of.index_pages));
    let is_due = |table: &&TableReport| first(&table.series.dead_tuples) > first(&table.series.vacuum_threshold);
    let due: Vec<_> = report.tables.iter().filter(is_due).collect();
    let worst = due.iter().max_by_key(|table| first(&table.series.dead_tuples));
    let worst = worst.map(|table| format!("the worst is {}", Names::of(report).short(&table.database, &table.table)));
    let [xid_age, horizon_age] = [&report.series.xid_age, &report.series.horizon_age].map(|ages| first(ages) as f64);
    let live = number(sum(|of| &of.live_tuples) as f64);
    let mut tiles = vec![
        Tile::new("Size", pages(heap + indexes), format!("{} of it in indexes", pages(indexes))),
        Tile::new("Dead tuples", number(sum(|of| &of.dead_tuples) as f64), format!("beside {live} live rows")),
        Tile::new("Tables past their trigger", count(due.len() as u64), worst.unwrap_or_default()),
        Tile::new("XID age", number(xid_age), way_to_wraparound(xid_age)),
    ];
    tiles.extend((horizon_age > 0.0).then(|| Tile::new("Held horizon", number(horizon_age), "XIDs old")));
    tiles
}

pub(super) fn over_run(report: &Report) -> Vec<Tile> {
    let sum = |of: fn(&TableReport) -> u64| report.tables.iter().map(of).sum::<u64>();
    let dead_mean: f64 = report.tables.iter().map(|table| table.dead_tuples_mean).sum();
    let (size, wasted) = (sum(|table| table.heap_pages + table.index_pages), sum(TableReport::wasted_pages));
    let (vacuums, live) = (sum(|table| table.totals.count), number(sum(|table| table.live_tuples) as f64));
    let longest_s = report.tables.iter().map(|table| table.totals.longest_s).fold(0.0, f64::max);
    let longest =
        if vacuums > 0 { format!("the longest took {}", duration(longest_s)) } else { "none ended".to_owned() };
    let moved = (report.io.vacuum_read_bytes + report.io.vacuum_dirtied_bytes) as f64;
    let xid_age = report.wraparound.xid_age_peak as f64;
    let limit = match report.wraparound.stop_s {
        Some(..1.0) => "writes are already refused".to_owned(),
        Some(stop_s) => format!("writes are refused {}", onset(stop_s)),
        None => way_to_wraparound(xid_age),
    };
    let bloat_share = format!("{} of {}", percent(wasted as f64 / size.max(1) as f64), pages(size));
    vec![
        Tile::new("Dead tuples, mean", number(dead_mean.round()), format!("beside {live} live rows")),
        Tile::new("Bloat at the end", pages(wasted), bloat_share),
        Tile::new("Vacuums", count(vacuums), longest),
        Tile::new("Vacuum's I/O", bytes(moved), format!("{} on average", byte_rate(moved / report.duration_s))),
        Tile::new("XID age, peak", number(xid_age), limit),
    ]
}

fn way_to_wraparound(xid_age: f64) -> String {
    format!("{} of the way to wraparound", percent(xid_age / XID_SPACE))
}
