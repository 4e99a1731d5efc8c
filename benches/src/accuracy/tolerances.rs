//! The tolerances of `vacsim check`, as its page lists them.

use vacsim_check::{Figure, Tolerance};
use vacsim_pg::human::{bytes, count};

use super::table;

/// A row for each figure that is judged.
pub fn markdown() -> String {
    let rows = Figure::ALL.iter().filter_map(|&figure| {
        let [at_rest, running] = [figure.tolerance(false)?, figure.tolerance(true)?].map(|it| in_words(figure, it));
        Some(vec![figure.label().to_owned(), at_rest, running])
    });
    table(3, &["Figure", "Without a workload", "With one"], rows)
}

fn in_words(figure: Figure, Tolerance { share, slack, .. }: Tolerance) -> String {
    let amount = match figure {
        Figure::ElapsedS => format!("{slack} s + half the CPU time"),
        Figure::WalBytes => bytes(slack),
        Figure::Aggressive | Figure::Wraparound => format!("{}% of the vacuums", 100.0 * slack),
        _ if slack.fract() == 0.0 => count(slack as u64),
        _ => slack.to_string(),
    };
    match (share > 0.0, slack > 0.0) {
        (true, true) => format!("{:.0}% + {amount}", 100.0 * share),
        (true, false) => format!("{:.0}%", 100.0 * share),
        (false, true) => amount,
        (false, false) => "exact".to_owned(),
    }
}
