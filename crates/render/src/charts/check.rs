//! The charts of a prediction beside a log.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use vacsim_advisor::Unit;
use vacsim_check::{Comparison, Point, TableCheck};
use vacsim_pg::human::number;

use super::axis::Axis;
use super::chart::Chart;
use super::frame::{Frame, Mark, text};
use super::lines::{self, Series};
use super::palette::{BLUE, GREY, INK, RED};
use crate::words::label;

const ROW_HEIGHT: i32 = 38;
const NAME_COLUMNS: usize = 30;
const HALF_THICKNESS: f64 = 0.3;
/// The axis goes by powers of two, and bars stop at this one.
const REACH: f64 = 2.0;
/// Room beyond that for a bar's figure.
const FIGURE_ROOM: f64 = 0.45;

/// Each judged figure as a bar from 1, on a logarithmic axis.
pub(crate) fn ratios(name: &str, table: &TableCheck) -> Option<Chart> {
    // A few against none would get the longest bar, though they agree.
    let has_bar =
        |figure: &&Comparison| figure.agrees.is_some_and(|agrees| !agrees || figure.real * figure.predicted > 0.0);
    let judged: Vec<_> = table.figures.iter().filter(has_bar).collect();
    let names: Vec<_> = judged.iter().map(|figure| label(table, figure)).collect();
    let ticks = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|power: f64| (power, number(power.exp2()))).to_vec();
    let x = Axis { range: -REACH - FIGURE_ROOM..REACH + FIGURE_ROOM, ticks };
    let legend = vec![("within tolerance".to_owned(), BLUE, Mark::Block), ("off".to_owned(), RED, Mark::Block)];
    let frame = Frame { has_rows: true, wide: true, legend, ..Frame::new(format!("Predicted over real: {name}")) };
    let draw = |frame: &Frame| {
        let y = Axis::categories(&names, usize::MAX, frame.name_columns(NAME_COLUMNS)).reversed();
        frame.draw(x.clone(), y, ROW_HEIGHT * judged.len() as i32, |plot| {
            for (row, figure) in judged.iter().enumerate() {
                let (row, ratio) = (row as f64, figure.predicted / figure.real);
                let (end, color) =
                    (ratio.log2().clamp(-REACH, REACH), if figure.agrees == Some(true) { BLUE } else { RED });
                plot.draw(&Rectangle::new([(0.0, row - HALF_THICKNESS), (end, row + HALF_THICKNESS)], color.filled()))?;
                let (offset, anchor) = if end < 0.0 { (-12, HPos::Right) } else { (12, HPos::Left) };
                let words = if ratio.is_finite() { number(ratio) } else { "real is 0".to_owned() };
                plot.draw(&(EmptyElement::at((end, row)) + Text::new(words, (offset, 0), text(INK, anchor))))?;
            }
            Ok(())
        })
    };
    (judged.len() > 1).then(|| frame.chart(draw))
}

/// The vacuums of both sides over time, if there are several.
pub(crate) fn courses(name: &str, table: &TableCheck) -> Vec<Chart> {
    let end_s = table.real.iter().chain(&table.predicted).map(|point| point.end_s).fold(0.0, f64::max);
    let chart = |title: &str, unit: Unit, value: fn(&Point) -> f64| {
        let series =
            [("real", GREY, &table.real), ("predicted", BLUE, &table.predicted)].map(|(label, color, points)| {
                Series::new(label, color, Mark::Joined, points.iter().map(|point| (point.end_s, value(point))))
            });
        lines::chart(Frame::new(format!("{title}: {name}")), |frame| frame.date_axis(None, end_s), unit, &series)
    };
    if table.real.len().max(table.predicted.len()) < 2 {
        return Vec::new();
    }
    vec![
        chart("Time of each vacuum", Unit::Seconds, |point| point.elapsed_s),
        chart("Dead tuples at each vacuum", Unit::Count, |point| point.dead_tuples),
    ]
}
