//! What a store keeps, and what it drops.

use std::fs;
use std::time::UNIX_EPOCH;

use tempfile::tempdir;
use vacsim_diagnose::Evidence;
use vacsim_ingest::statistics::Statistics;
use vacsim_live::capture::Depth;
use vacsim_watch::{Span, Store, StoreError, review};

use crate::made_up::{DAY, HOUR, NAME, Rates, START_S, Server, Table};

const STEADY: Rates = Rates { inserts: 0.0, updates: 10.0, hot_share: 0.5 };

fn read(server: &Server, span: Span) -> Statistics {
    let store = Store::open(server.store.folder()).unwrap();
    store.statistics(&store.server(NAME).unwrap(), span).unwrap()
}

/// The updates of the only table, and the seconds in which they were counted.
fn updates(statistics: &Statistics) -> (f64, f64) {
    let (_, table) = statistics.databases["shop"].tables().next().unwrap();
    let whole =
        table.readings.windows(2).filter_map(|it| Some((it[1].since(&it[0])?.updates, it[1].at_s - it[0].at_s)));
    whole.fold((0.0, 0.0), |sum, more| (sum.0 + more.0, sum.1 + more.1))
}

fn watch(server: &mut Server, samples: u32, every_s: f64, depth: Depth) {
    for _ in 0..samples {
        server.pass(every_s, |_, _| STEADY);
        server.sample(depth);
    }
}

#[test]
fn old_samples_are_thinned_and_the_oldest_dropped_and_the_rate_stays() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    watch(&mut server, 410 * 2, DAY / 2.0, Depth::Counters);
    watch(&mut server, 1, DAY / 2.0, Depth::Everything);
    watch(&mut server, 3 * 360, 10.0, Depth::Counters);
    let statistics = read(&server, Span::ALL);
    let ages: Vec<_> = statistics.pulses.iter().map(|pulse| START_S + server.now_s - pulse.at_s).collect();
    let between = |from_s: f64, to_s: f64| ages.iter().filter(|age_s| (from_s..to_s).contains(age_s)).count();
    assert_eq!(between(0.0, 2.0 * HOUR), 720);
    assert!(between(2.0 * HOUR, 3.0 * HOUR) <= 62);
    assert_eq!(between(100.0 * DAY, 200.0 * DAY), 100);
    assert_eq!(between(401.0 * DAY, f64::MAX), 0);
    let (updates, seconds) = updates(&statistics);
    assert!(seconds > 399.0 * DAY && updates / seconds == STEADY.updates, "{updates} in {seconds}");
}

#[test]
fn statistics_that_are_reset_each_night_keep_their_rate_when_they_are_thinned() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    for _ in 0..80 {
        watch(&mut server, 3, 6.0 * HOUR, Depth::Counters);
        server.tables[0] = Table { rows: 1e6, ..Table::default() };
        server.reset_at_s = server.now_s;
        watch(&mut server, 1, 6.0 * HOUR, Depth::Everything);
    }
    let (updates, seconds) = updates(&read(&server, Span { until_s: START_S + 10.0 * DAY, ..Span::ALL }));
    assert!(seconds > 6.0 * DAY && updates / seconds == STEADY.updates, "{updates} in {seconds}");
}

#[test]
fn a_clock_that_leaps_ahead_for_a_while_costs_no_sample() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    server.now_s = (UNIX_EPOCH.elapsed().unwrap().as_secs_f64() - START_S - HOUR).round();
    watch(&mut server, 30, 60.0, Depth::Everything);
    server.now_s += 1000.0 * DAY;
    watch(&mut server, 70, 60.0, Depth::Counters);
    server.now_s -= 1000.0 * DAY;
    watch(&mut server, 1, 60.0, Depth::Counters);
    assert_eq!(read(&server, Span::ALL).pulses.len(), 31);
}

#[test]
fn a_span_has_the_schema_of_its_end_and_no_more_samples_than_were_asked_for() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    watch(&mut server, 100, 10.0, Depth::Counters);
    server.tables[0].indexes += 1;
    watch(&mut server, 1, 10.0, Depth::Everything);
    let indexes = |it: &Statistics| it.databases["shop"].tables().next().unwrap().0.indexes.len();
    let (before, few) = (Span { until_s: START_S + 1000.0, ..Span::ALL }, Span { samples: 20, ..Span::ALL });
    assert_eq!([before, few].map(|span| indexes(&read(&server, span))), [2, 3]);
    let statistics = read(&server, few);
    assert!(statistics.pulses.len() <= 22);
    assert_eq!(updates(&statistics), (10_100.0, 1010.0));
}

#[test]
fn a_sample_with_fields_that_this_release_does_not_know_is_read() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    server.pass(60.0, |_, _| STEADY);
    let mut visit = server.visit(Depth::Everything);
    for line in &mut visit.lines {
        line.text = line.text.replace("\"clients\":", "\"later\":[1],\"clients\":");
    }
    server.store.add(NAME, &visit).unwrap();
    assert_eq!(updates(&read(&server, Span::ALL)), (600.0, 60.0));
}

#[test]
fn a_second_writer_is_refused_until_the_first_has_gone() {
    let folder = tempdir().unwrap();
    let first = Store::create(folder.path()).unwrap();
    assert!(matches!(Store::create(folder.path()), Err(StoreError::Busy)));
    drop(first);
    Store::create(folder.path()).unwrap();
}

#[test]
fn a_file_that_is_no_store_is_not_touched() {
    let folder = tempdir().unwrap();
    let (path, text) = (folder.path().join("watch.sqlite"), "notes\n".repeat(100));
    fs::write(&path, &text).unwrap();
    assert!(matches!(Store::create(folder.path()), Err(StoreError::Foreign)));
    assert!(matches!(Store::open(folder.path()), Err(StoreError::Foreign)));
    assert_eq!(fs::read_to_string(path).unwrap(), text);
}

#[test]
fn a_store_of_the_first_format_is_read_and_can_be_written_on() {
    let folder = tempdir().unwrap();
    let recorded = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/watch/store/watch.sqlite");
    fs::copy(recorded, folder.path().join("watch.sqlite")).unwrap();
    let read = |store: Store| {
        let mut evidence = Evidence::default();
        review(&store, &store.server("orders").unwrap(), &mut evidence).unwrap();
        let statistics = evidence.statistics.unwrap();
        let tables = statistics.databases["app"].tables().count();
        (statistics.pulses.len(), tables, evidence.watched.unwrap().deadlines().len())
    };
    assert_eq!(read(Store::open(folder.path()).unwrap()), (8, 4, 3));
    assert_eq!(read(Store::create(folder.path()).unwrap().0), (8, 4, 3));
}
