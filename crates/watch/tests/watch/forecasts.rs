//! When forecasts are made, and how they are scored.

use std::time::Duration;

use tempfile::tempdir;
use vacsim_infer::Inference;
use vacsim_live::capture::Depth;
use vacsim_watch::{basis, catch_up};

use crate::changes::watched;
use crate::made_up::{HOUR, NAME, Rates, START_S, Server};

fn hour(server: &mut Server, updates: f64) {
    for minute in 1..=60 {
        server.pass(60.0, |_, _| Rates { inserts: 0.0, updates, hot_share: 0.0 });
        server.sample(if minute == 60 { Depth::Everything } else { Depth::Counters });
    }
    catch_up(server.store.folder(), Duration::from_secs(3600)).unwrap();
}

#[test]
fn a_forecast_is_kept_and_later_scored_against_what_came() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    hour(&mut server, 300.0);
    let first = watched(&server);
    let forecast = first.forecast.unwrap();
    assert_eq!((forecast.at, forecast.length_s, forecast.error), (START_S + HOUR, 30.0 * HOUR, None));
    assert_eq!(first.scores, []);

    let missed_vacuums = |server: &Server| {
        let score = watched(server).scores.remove(0);
        (score.forecasts, score.misses.iter().find(|miss| miss.figure == "Autovacuums").map(|miss| miss.observed))
    };
    hour(&mut server, 300.0);
    assert_eq!(missed_vacuums(&server), (1, None));
    hour(&mut server, 1000.0);
    assert_eq!(missed_vacuums(&server), (2, Some(18.0)));
}

#[test]
fn a_time_that_was_not_watched_is_not_scored() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    hour(&mut server, 300.0);
    server.pass(3.0 * HOUR, |_, _| Rates::default());
    hour(&mut server, 300.0);
    assert_eq!(watched(&server).scores, []);
}

#[test]
fn a_scenario_has_the_hot_share_since_a_new_index_and_the_job_from_before_it() {
    let folder = tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    for minute in 1..=45 {
        server.tables[0].indexes += u32::from(minute == 40);
        let hot_share = if minute < 40 { 0.9 } else { 0.0 };
        server.pass(60.0, |_, _| Rates {
            inserts: if minute % 10 == 5 && minute < 40 { 500.0 } else { 1.0 },
            updates: 50.0,
            hot_share,
        });
        server.sample(if minute == 40 { Depth::Everything } else { Depth::Sizes });
    }
    let basis = basis(&server.store, &server.store.server(NAME).unwrap(), f64::MAX, usize::MAX).unwrap();
    let mut inference = Inference::new(&basis.statistics).unwrap();
    inference.follow(basis.history.unwrap());
    let draft = inference.draft();
    assert_eq!((draft.window_s, draft.seen[0].hot_share), (300.0, Some(0.0)));
    assert!(draft.scenario.inferred.iter().any(|it| it.contains("every 10 min")), "{:?}", draft.scenario.inferred);
}
