//! Forecasts of real applications stay as right as docs/forecast.md says.

use vacsim::{RunOptions, Scale, SimTime, simulate};
use vacsim_benches::accuracy::forecast::{Application, Round, Score, imported, misses_markdown, planted};

#[track_caller]
fn assert_in_tolerance(round: Round, share: f64) -> Score {
    let score = round.score().unwrap();
    assert!(score.in_tolerance() >= share, "{}", misses_markdown(&score));
    score
}

#[track_caller]
fn assert_inside_ranges(score: &Score) {
    let (inside, half_width) = (score.inside_range(), score.half_width());
    assert!(inside >= 0.8 && half_width < 0.3, "{inside} inside ranges of {half_width}");
}

#[test]
fn tidy_applications_are_forecast_within_their_ranges() {
    let score = assert_in_tolerance(Round::TIDY, 0.85);
    assert!(score.far_off() <= 5, "{}", misses_markdown(&score));
    assert_inside_ranges(&score);
}

#[test]
fn lifelike_applications_are_forecast() {
    for round in [Round::LIFELIKE, Round::LIFELIKE_TEN] {
        assert_in_tolerance(round, 0.7);
    }
}

#[test]
fn further_applications_are_forecast() {
    assert_in_tolerance(Round::FURTHER, 0.85);
}

#[test]
fn exports_of_the_first_release_are_forecast() {
    assert_in_tolerance(Round::TIDY_OLD, 0.7);
}

#[test]
fn the_ranges_hold_what_was_planted() {
    assert_inside_ranges(&planted::score(0..40).unwrap());
}

#[test]
fn steady_tables_stay_steady_for_a_month() {
    for name in ["apps/django", "apps/graphile-worker", "apps/procrastinate"] {
        let mut scenario = imported(name, "minute").unwrap();
        scenario.duration = Some(SimTime::from_secs(30 * 86_400));
        let report = simulate(&scenario, RunOptions::default().with_scale(Scale::Quick)).unwrap();
        for (table, real) in Application::at(name).unwrap().steady {
            let rows = report.tables.iter().find(|it| it.table == table).unwrap().live_tuples as f64;
            assert!((real / 1.5..=real * 1.5).contains(&rows), "{table} ends with {rows} rows, and keeps {real}");
        }
    }
}
