//! Maintenance as variants.

use serde_json::Value;
use vacsim::report::TableReport;
use vacsim::{RunOptions, Scenario, simulate};
use vacsim_advisor::{Baseline, Comparison, Grid, Metric, compare, sweep};
use vacsim_change::Change;

use crate::support::{case, quick, read, runner, small, updates};

fn compared(scenario: Scenario, variants: &[&str]) -> Comparison {
    compare(&Baseline::new(scenario), variants, runner()).unwrap()
}

fn table(comparison: &Comparison, variant: usize) -> &TableReport {
    &comparison.variants[variant].report.tables[0]
}

fn figure(comparison: &Comparison, metric: Metric, variant: usize) -> f64 {
    comparison.differences.iter().find(|it| it.metric == metric).unwrap().values[variant].mean
}

#[test]
fn every_change_prints_as_it_is_written() {
    let written = [
        "autovacuum_naptime=10s",
        "s.t.toast.autovacuum_enabled=default",
        "machine.iops=500",
        "cluster.warm=on",
        "postgres=17",
        "machine=cloud",
        "without=holds+step2",
        "provider=rds:64GB",
        "delete=a:b=c:60%:spread",
        "backfill=t:40B",
        "backfill=t:note",
        "drop_index=t:by_k",
        "partition=t:1d",
        "fillfactor=t:80",
        "batch=5000",
        "every=7d",
    ];
    assert_eq!(written.map(|it| it.parse::<Change>().unwrap().to_string()), written);
}

#[test]
fn batches_delete_the_same_rows_and_leave_fewer_dead_at_once() {
    let variants = ["delete=t:60%", "delete=t:60%,batch=500,pause=1min", "delete=t:60%:spread,batch=1k"];
    let comparison = compared(small("", ""), &variants);
    assert_eq!([1, 2].map(|at| table(&comparison, at).deletes), [12_000; 2]);
    assert!(table(&comparison, 3).deletes.abs_diff(12_000) < 300);
    assert!(table(&comparison, 2).dead_tuples_peak < table(&comparison, 1).dead_tuples_peak / 2);
    assert_eq!(comparison.variants[2].maintenance[0].done_s, 1.0 + 23.0 * 60.0);
}

#[test]
fn updates_go_on_at_their_rate_after_a_delete() {
    for pick in ["'uniform'", "{ hot = 0.1, share = 0.9 }", "{ zipf = 1.1 }", "{ newest = 15_000 }"] {
        let workload = updates("k", 2.0).replace("set =", &format!("pick = {pick}, set ="));
        let comparison = compared(small("", &workload), &["delete=t:60%", "delete=t:60%:spread"]);
        let [before, oldest, spread] = [0, 1, 2].map(|at| table(&comparison, at).updates);
        assert_eq!([oldest, spread], [before; 2], "{pick}");
    }
}

/// On PostgreSQL 17.10, these rows and changes with 24 checkpoints wrote 172 MB of WAL, and 127 MB with the delete.
#[test]
fn a_delete_can_lower_the_wal_because_images_leave_out_a_pages_free_space() {
    let scenario = Scenario::from_toml(&read("fixtures/advice/new-orders.toml")).unwrap();
    let comparison = compared(scenario.clone(), &["delete=orders:60%"]);
    assert_eq!(table(&comparison, 0).updates, table(&comparison, 1).updates);
    for (at, real) in [(0, 172e6), (1, 127e6)] {
        let wal = figure(&comparison, Metric::Wal, at);
        assert!((wal / real - 1.0).abs() < 0.1, "{wal} for {real}");
    }
    let no_images = Baseline::new(scenario).variant("full_page_writes=off").unwrap();
    let comparison = compared(no_images, &["delete=orders:60%"]);
    assert!(figure(&comparison, Metric::Wal, 1) > figure(&comparison, Metric::Wal, 0));
}

#[test]
fn batches_of_a_sampled_table_add_up() {
    let mut scenario = small("", "");
    scenario.tables[0].rows = 500_000_000;
    let variants = compare(&Baseline::new(scenario), &["delete=t:60%,batch=100k"], quick()).unwrap().variants;
    let table = &variants[1].report.tables[0];
    assert!(
        table.sampling.skipped_share == 1.0 && table.deletes.abs_diff(300_000_000) < 3_000_000,
        "{}",
        table.deletes
    );
}

#[test]
fn a_sweep_finds_the_batches_with_which_a_backfill_reuses_space() {
    let baseline = Baseline::new(small("", "[settings]\nautovacuum_naptime = '10s'"));
    let axes = ["backfill=t:k", "batch=50,1000,20000", "pause=20s"].map(|axis| axis.parse().unwrap());
    let sweep = sweep(&baseline, &Grid::new(axes.into()), runner()).unwrap();
    // The smallest batches do not end within the run, and the largest double the table.
    assert_eq!(sweep.best_batch, Some(2));
    let heap = |at: usize| sweep.points[at].figures[&Metric::HeapBytes].mean;
    assert!(heap(2) > 1.5 * heap(1));
}

#[test]
fn a_new_column_makes_every_row_longer() {
    let comparison = compared(small("", ""), &["backfill=t:100B,batch=2k,pause=3min"]);
    let packed = |at| table(&comparison, at).heap_pages_packed as f64;
    assert_eq!(table(&comparison, 1).heap_pages_start, table(&comparison, 0).heap_pages_start);
    assert!((1.6..2.0).contains(&(packed(1) / packed(0))), "{} beside {}", packed(1), packed(0));
}

#[test]
fn dropping_an_index_or_lowering_the_fillfactor_makes_updates_hot() {
    let comparison = compared(small("", &updates("k", 5.0)), &["drop_index=t:by_k"]);
    assert!(figure(&comparison, Metric::HotShare, 0) == 0.0 && figure(&comparison, Metric::HotShare, 1) > 0.8);
    let in_runs = updates("n", 0.2).replace("set =", "rows = 10, set =");
    let comparison = compared(small("", &in_runs), &["fillfactor=t:70", "t.fillfactor=70"]);
    let [never, from_now, always] = [0, 1, 2].map(|at| figure(&comparison, Metric::HotShare, at));
    assert!(never < from_now && from_now < always, "{never} {from_now} {always}");
}

#[test]
fn partitions_take_the_place_of_a_purge() {
    let purge = "[[workload]]\nrate = 10\ntransaction = [{ do = 'insert', table = 't' }, { do = 'delete', table = 't', pick = 'oldest' }]";
    let comparison = compared(small("", purge), &["partition=t:10min"]);
    let tables = &comparison.variants[1].report.tables;
    assert!(tables.iter().any(|table| table.dropped) && figure(&comparison, Metric::DeadTuplesPeak, 1) == 0.0);
    let rows: u64 = tables.iter().map(|table| table.live_tuples).sum();
    assert!((15_000..27_000).contains(&rows), "{rows}");
}

#[test]
fn a_rewrite_says_what_it_wins_needs_and_blocks() {
    let bloated = small("start = { heap_pages = 1500 }", &(updates("k", 10.0) + "[machine]\ncpu_scale = 50"));
    let comparison = compared(bloated, &["vacuum_full=t", "repack=t", "reindex=t,at=20min,every=20min"]);
    let [full, repack, reindex] = [1, 2, 3].map(|at| comparison.variants[at].maintenance[0].clone());
    for rewrite in [&full, &repack] {
        assert!(rewrite.bytes_after < rewrite.bytes_before / 2.0 && rewrite.extra_bytes >= rewrite.bytes_after);
        assert_eq!(rewrite.bloat_back_s, None, "{}", rewrite.summary);
    }
    assert!(repack.lock_s < full.lock_s && reindex.lock_s == 0.0, "{}\n{}", repack.summary, reindex.summary);
    assert!(reindex.bloat_back_s.is_some_and(|back_s| back_s < 1200.0), "{}", reindex.summary);
    assert!(
        figure(&comparison, Metric::DiskPeak, 1) >= figure(&comparison, Metric::DiskPeak, 0) + full.bytes_after / 2.0
    );
}

#[test]
fn a_batched_delete_and_a_concurrent_reindex_leave_the_sizes_that_real_servers_had() {
    for name in ["batched-delete", "reindex-concurrently"] {
        let report = simulate(&case(&format!("maintenance/{name}")), RunOptions::default()).unwrap();
        let observed: Value =
            serde_json::from_str(&read(&format!("fixtures/maintenance/{name}/observed.json"))).unwrap();
        let series = &report.tables[0].series;
        for (key, predicted) in [("heap_pages", &series.heap_pages), ("index_pages", &series.index_pages)] {
            for second in [30, 55, 75, 120, 175] {
                let real = observed["runs"][0]["each_second"]["public.orders"][key][second].as_f64().unwrap();
                let predicted =
                    predicted[report.series.time_s.partition_point(|time_s| *time_s < second as f64)] as f64;
                assert!((predicted / real - 1.0).abs() < 0.15, "{name}, {key} at {second} s: {predicted} for {real}");
            }
        }
    }
}

#[test]
fn the_wal_that_a_slot_keeps_fills_the_disk() {
    let rest =
        updates("k", 20.0) + "[settings]\nmax_wal_size = '2MB'\n[[step]]\ndo = 'replication_slot'\nlogical = true";
    let comparison = compared(small("", &rest), &["disk=10GB", "disk=10GB,without=holds"]);
    let [held, free] = [1, 2].map(|at| comparison.variants[at].disk.clone().unwrap());
    let expected_s = 3600.0 * held.capacity_bytes / figure(&comparison, Metric::Wal, 1);
    assert!((held.full_s.unwrap() / expected_s - 1.0).abs() < 0.05, "{held:?}, {expected_s}");
    assert!(free.full_s.is_none_or(|at| at > 20.0 * expected_s), "{free:?}");
}

#[test]
fn a_variant_that_makes_no_sense_is_refused_with_its_fix() {
    let baseline = Baseline::new(small("", ""));
    for (written, fix) in [
        ("delete=t:60", "delete=TABLE:60%"),
        ("delete=tt:60%", "no table \"tt\""),
        ("batch=100", "must come after delete="),
        ("delete=t:5%,pause=1s", "after batch="),
        ("backfill=t:nope", "no column"),
        ("drop_index=t:nope", "it has t_1_idx, by_k"),
        ("partition=t:1d", "no workload inserts"),
        ("disk=500", "such as 500GB"),
        ("provider=rds", "the instance's memory"),
    ] {
        let refusal = baseline.variant(written).unwrap_err().to_string();
        assert!(refusal.contains(fix), "{refusal}");
    }
}

#[test]
fn a_rewrite_that_has_not_ended_has_won_nothing() {
    let baseline = Baseline::new(crate::support::example("late-trigger"));
    let comparison = compare(&baseline, &["repack=orders,at=20159min"], crate::support::quick()).unwrap();
    let bloat = comparison.differences.iter().find(|it| it.metric == Metric::BloatBytes).unwrap();
    assert!(bloat.values[1].mean > 0.8 * bloat.values[0].mean, "{bloat:?}");
    assert!(comparison.variants[1].maintenance[0].summary.contains("has won nothing yet"));
}
