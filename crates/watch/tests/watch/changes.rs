//! What counts as a change of behaviour, and what does not.

use std::f64::consts::TAU;

use tempfile::tempdir;
use vacsim_diagnose::Evidence;
use vacsim_diagnose::watched::{BehaviorChange, Watched};
use vacsim_live::capture::Depth;
use vacsim_watch::review;

use crate::made_up::{DAY, HOUR, NAME, Rates, START_S, Server};

/// Busy by day, quiet at weekends, and each night a job whose updates are not HOT.
fn weekly(now_s: f64) -> Rates {
    let weekend = if (now_s / DAY) % 7.0 >= 5.0 { 0.3 } else { 1.0 };
    let updates = 20.0 * weekend * (1.0 - 0.8 * (TAU * now_s / DAY).cos());
    match now_s % DAY < 2.0 * HOUR {
        true => Rates { inserts: 1.0, updates: 300.0, hot_share: 0.05 },
        false => Rates { inserts: updates / 4.0, updates, hot_share: 0.9 },
    }
}

pub(crate) fn watched(server: &Server) -> Watched {
    let mut evidence = Evidence::default();
    review(&server.store, &server.store.server(NAME).unwrap(), &mut evidence).unwrap();
    evidence.watched.unwrap()
}

fn watch(server: &mut Server, hours: u32, rates: impl Fn(f64) -> Rates) -> Vec<BehaviorChange> {
    for hour in 0..hours {
        server.pass(HOUR, |_, now_s| rates(now_s));
        server.sample(if hour == 0 { Depth::Everything } else { Depth::Counters });
    }
    watched(server).changes
}

#[test]
fn nights_weekends_jobs_and_slow_growth_are_no_change_at_any_hour() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    let growing = |now_s: f64| Rates { updates: weekly(now_s).updates * 1.01_f64.powf(now_s / DAY), ..weekly(now_s) };
    for _ in 0..36 {
        assert_eq!(watch(&mut server, 11, growing), [], "after {} h", server.now_s / HOUR);
    }
}

#[test]
fn one_backfill_is_no_change() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    watch(&mut server, 9 * 24 + 6, weekly);
    watch(&mut server, 8, |_| Rates { inserts: 500.0, updates: 5000.0, hot_share: 0.0 });
    for _ in 0..8 {
        assert_eq!(watch(&mut server, 12, weekly), []);
    }
}

#[test]
fn an_index_that_ends_hot_updates_is_named_and_a_harmless_one_is_only_an_event() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    watch(&mut server, 60, weekly);
    server.tables[0].indexes += 1;
    assert_eq!(watch(&mut server, 48, weekly), []);
    server.tables[0].indexes += 1;
    let [change] = &watch(&mut server, 6, |now_s| Rates { hot_share: 0.0, ..weekly(now_s) })[..] else { panic!() };
    assert_eq!((change.figure, change.after, change.at), ("hot_share", 0.0, START_S + 109.0 * HOUR));
    assert_eq!(change.cause.as_deref(), Some("The index t20000_c4 was added to public.t20000."));
    assert_eq!(watched(&server).events.len(), 2);
}

#[test]
fn a_release_that_ends_hot_updates_or_multiplies_the_inserts_is_a_change() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    let steady = Rates { inserts: 5.0, updates: 20.0, hot_share: 0.9 };
    watch(&mut server, 9 * 24, |_| steady);
    let changes = watch(&mut server, 3 * 24, |_| Rates { inserts: 20.0, hot_share: 0.3, ..steady });
    let found: Vec<_> = changes.iter().map(|it| (it.figure, it.before, it.after, it.at - START_S)).collect();
    assert_eq!(found, [("hot_share", 0.9, 0.3, 9.0 * DAY), ("inserts_s", 5.0, 20.0, 9.0 * DAY)]);
}
