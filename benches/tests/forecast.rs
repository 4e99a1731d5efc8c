//! Forecasts of real applications stay as right as docs/forecast.md says.

use vacsim::{RunOptions, Scale, SimTime, simulate};
use vacsim_benches::accuracy::forecast::{Application, Round, Score, imported, misses_markdown};

#[track_caller]
fn assert_in_tolerance(round: Round, share: f64) -> Score {
    let score = round.score().unwrap();
    assert!(score.in_tolerance() >= share, "{}", misses_markdown(&score));
    score
}

#[test]
fn each_round_of_the_six_applications_is_forecast_within_its_ranges() {
    for round in [Round::FIRST, Round::SECOND, Round::THIRD] {
        let score = assert_in_tolerance(round, 0.85);
        assert!(score.far_off() <= 2, "{}", misses_markdown(&score));
        let (inside, half_width) = (score.inside_range(), score.half_width());
        assert!(inside >= 0.8 && half_width < 0.25, "{round:?}: {inside} inside ranges of {half_width}");
    }
}

#[test]
fn lifelike_applications_are_forecast() {
    for round in [Round::LIFELIKE, Round::LIFELIKE_SECOND, Round::LIFELIKE_TEN] {
        assert_in_tolerance(round, 0.7);
    }
}

#[test]
fn further_applications_are_forecast() {
    assert_in_tolerance(Round::FURTHER, 0.85);
}

#[test]
fn exports_of_the_first_release_are_forecast() {
    assert_in_tolerance(Round::OLD_FIRST, 0.7);
    assert_in_tolerance(Round::OLD_SECOND, 0.7);
}

#[test]
fn steady_tables_stay_steady_for_a_month() {
    for name in ["django", "graphile-worker", "procrastinate"] {
        let mut scenario = imported(name, "second").unwrap();
        scenario.duration = Some(SimTime::from_secs(30 * 86_400));
        let report = simulate(&scenario, RunOptions::default().with_scale(Scale::Quick)).unwrap();
        for (table, real) in Application::named(name).unwrap().steady {
            let rows = report.tables.iter().find(|it| it.table == table).unwrap().live_tuples as f64;
            assert!((real / 1.5..=real * 1.5).contains(&rows), "{table} ends with {rows} rows, and keeps {real}");
        }
    }
}
