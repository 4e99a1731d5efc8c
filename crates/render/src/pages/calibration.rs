//! A machine that was fitted to a server.

use vacsim::{Major, Scenario};
use vacsim_check::Figure;
use vacsim_check::calibrate::{Calibration, Times};
use vacsim_pg::human::{NONE, counted, duration};

use super::check::error;
use crate::document::{Card, Detail, Document};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Table, Tone};

/// The times before and after a fit, and the `[machine]` table to paste.
pub fn calibration(calibration: &Calibration) -> Document {
    let Calibration { real, before, after, .. } = calibration;
    let off = |times: &Times| error(Some(times.elapsed_s / real.elapsed_s - 1.0));
    let vacuums = counted(calibration.vacuums as u64, "vacuum");
    let sentence = format!("On {vacuums}, the error in time goes from {} to {}.", off(before), off(after));
    let (tone, title) = if calibration.fits { (Tone::Good, "Fitted") } else { (Tone::Bad, "No fit") };
    let mut rows = Table::new([("", Left), ("real", Right), ("before", Right), ("fitted", Right)]);
    let parts = [real, before, after].map(|times| [Some(times.elapsed_s), times.cpu_s, times.sleep_s, times.io_s]);
    for (at, figure) in [Figure::ElapsedS, Figure::CpuS, Figure::SleepS, Figure::IoS].into_iter().enumerate() {
        rows.row(
            [figure.label().to_owned()]
                .into_iter()
                .chain(parts.map(|times| times[at].map_or(NONE.to_owned(), duration))),
        );
    }
    let mut scenario = Scenario::new(Major::default());
    scenario.machine = calibration.machine.clone();
    let text = scenario.to_toml();
    let machine = text.find("\n[machine]").map_or("", |start| &text[start + 1..]);
    let mut document = Document::new("Calibration", &vacuums, String::new(), Detail::All);
    document.card(Card::new(tone, title, [sentence])).section("Their time in all", "").table(rows, 0);
    document.notes(&calibration.notes, 0).script("For the scenario", machine);
    document
}
