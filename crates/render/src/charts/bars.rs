//! Horizontal bars, each with its name and its figure.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use vacsim_advisor::{Spread, Unit};

use super::axis::Axis;
use super::chart::Chart;
use super::frame::{Frame, Plot, text};
use super::palette::INK;

const ROW_HEIGHT: i32 = 56;
const NAME_COLUMNS: usize = 26;
const HALF_THICKNESS: f64 = 0.32;
/// The longest bar leaves this share of its length for its figure.
const FIGURE_ROOM: f64 = 0.4;

pub(super) struct Bar {
    pub(super) name: String,
    pub(super) color: RGBColor,
    pub(super) value: Spread,
}

/// Bars from the top down. A whisker shows the range over seeds.
pub(super) fn chart(title: &str, unit: Unit, bars: &[Bar]) -> Chart {
    let names: Vec<_> = bars.iter().map(|bar| bar.name.clone()).collect();
    let longest = bars.iter().map(|bar| bar.value.max).fold(0.0, f64::max);
    let x = Axis { ticks: Vec::new(), range: 0.0..(longest * (1.0 + FIGURE_ROOM)).max(f64::MIN_POSITIVE) };
    let paint = |plot: &Plot<'_>| {
        for (row, Bar { color, value, .. }) in bars.iter().enumerate() {
            let row = row as f64;
            plot.draw(&Rectangle::new(
                [(0.0, row - HALF_THICKNESS), (value.mean, row + HALF_THICKNESS)],
                color.filled(),
            ))?;
            if value.min < value.max {
                plot.draw(&PathElement::new([(value.min, row), (value.max, row)], INK.stroke_width(3)))?;
            }
            let label = Text::new(unit.show(value.mean), (12, 0), text(INK, HPos::Left));
            plot.draw(&(EmptyElement::at((value.max, row)) + label))?;
        }
        Ok(())
    };
    Frame { has_rows: true, ..Frame::new(title) }.chart(|frame| {
        let y = Axis::categories(&names, usize::MAX, frame.name_columns(NAME_COLUMNS)).reversed();
        frame.draw(x.clone(), y, ROW_HEIGHT * bars.len() as i32, paint)
    })
}
