//! Forecasts of real applications: from a minute's export and one changed setting, the next six minutes.

mod application;
mod figure;
pub mod planted;
mod score;

pub use application::{Application, imported};
use figure::{Allowance, Figure, Forecast};
pub use score::{Round, Score};

use super::{number, table};

/// The rounds that docs/internals/inference.md lists. The README tells of the first.
pub const ROUNDS: [Round; 8] = [
    Round::HELD_OUT,
    Round::LIFELIKE,
    Round::LIFELIKE_TEN,
    Round::MORE_LIFELIKE,
    Round::TIDY,
    Round::FURTHER,
    Round::LIFELIKE_OLD,
    Round::TIDY_OLD,
];

/// A row for each round.
pub fn rounds_markdown(scores: &[Score]) -> String {
    let row = |score: &Score| {
        let (right, all) = (score.count(Forecast::is_in_tolerance), score.forecasts.len());
        vec![
            score.label.to_owned(),
            format!("{right} of {all} ({})", percent(score.in_tolerance())),
            score.far_off().to_string(),
            percent(score.inside_range()),
            format!("±{}", percent(score.half_width())),
        ]
    };
    let header = ["Recordings", "In tolerance", "Off by over 100%", "Inside their range", "Median range"];
    table(1, &header, scores.iter().map(row))
}

/// A row for each figure of one round.
pub fn errors_markdown(score: &Score) -> String {
    let row = |figure: Figure| {
        let Allowance { share, amount } = figure.allowance();
        let [median, high] = [0.5, 0.9].map(|quantile| score.error(figure, quantile));
        let cells = match figure {
            Figure::HotShare => [median, high, amount].map(|error| format!("{:.0} points", 100.0 * error)),
            _ => [percent(median), percent(high), format!("{} + {}", percent(share), number(amount))],
        };
        [figure.label().to_owned()].into_iter().chain(cells).collect()
    };
    table(1, &["Forecast from a capture", "Median error", "90th percentile", "Tolerance"], Figure::ALL.map(row))
}

/// The README's account of one round.
pub fn headline_markdown(score: &Score) -> String {
    let share = percent(score.in_tolerance());
    format!("On two lifelike applications that vacsim was never tuned on, {share} of the figures are in tolerance.\n")
}

/// A row for each figure that is out of tolerance.
pub fn misses_markdown(score: &Score) -> String {
    let row =
        |it: &Forecast| vec![it.subject.clone(), it.figure.label().to_owned(), number(it.predicted), number(it.real)];
    let misses = score.forecasts.iter().filter(|forecast| !forecast.is_in_tolerance());
    table(2, &[score.label, "Figure", "Forecast", "Real"], misses.map(row))
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
