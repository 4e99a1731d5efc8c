//! Heat maps.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use vacsim_advisor::Unit;

use super::axis::Axis;
use super::chart::Chart;
use super::frame::{COLUMN, Frame, Mark, Plot, text};
use super::label::width;

const ROW_HEIGHT: i32 = 60;
const NAME_COLUMNS: usize = 30;
const PALEST: RGBColor = RGBColor(0xea, 0xf3, 0xfa);
const DARKEST: RGBColor = RGBColor(0x08, 0x45, 0x7e);
/// Figures that span more than this factor are shaded by their logarithm, or all but the greatest would look alike.
const WIDE_SPAN: f64 = 20.0;

/// Figures by column and row.
pub(super) struct Grid<'a> {
    pub(super) columns: &'a [String],
    pub(super) rows: &'a [String],
    /// Column, row and figure. Cells that are missing stay white.
    pub(super) cells: Vec<(usize, usize, f64)>,
    /// Column, row and colour of the cells that are pointed out.
    pub(super) outlined: Vec<(usize, usize, RGBColor)>,
}

/// The greater a figure, the darker its cell. Cells that have room also show it.
pub(super) fn chart(frame: Frame, unit: Unit, grid: &Grid<'_>) -> Chart {
    let values = || grid.cells.iter().map(|(_, _, value)| *value);
    let (least, most) = (values().fold(f64::INFINITY, f64::min), values().fold(0.0, f64::max));
    let scale = |value: f64| if least > 0.0 && most > least * WIDE_SPAN { value.ln() } else { value };
    let depth =
        |value: f64| if most > least { (scale(value) - scale(least)) / (scale(most) - scale(least)) } else { 0.0 };
    let legend = [least, most].map(|value| (unit.show(value), shade(depth(value)), Mark::Block));
    let frame = Frame { legend: [legend.to_vec(), frame.legend].concat(), has_rows: true, is_gridless: true, ..frame };
    let paint = |plot: &Plot<'_>| {
        let cell_width = plot.dim_in_pixel().0 as i32 / grid.columns.len().max(1) as i32;
        let has_room = values().all(|value| width(&unit.show(value)) as i32 * COLUMN < cell_width);
        for &(column, row, value) in &grid.cells {
            let (x, y) = (column as f64, row as f64);
            plot.draw(&Rectangle::new([(x - 0.49, y - 0.48), (x + 0.49, y + 0.48)], shade(depth(value)).filled()))?;
            if let Some((_, _, color)) = grid.outlined.iter().find(|it| (it.0, it.1) == (column, row)) {
                plot.draw(&Rectangle::new([(x - 0.46, y - 0.44), (x + 0.46, y + 0.44)], color.stroke_width(6)))?;
            }
            if has_room {
                let ink = if depth(value) > 0.55 { WHITE } else { BLACK };
                plot.draw(&Text::new(unit.show(value), (x, y), text(ink, HPos::Center)))?;
            }
        }
        Ok(())
    };
    frame.chart(|frame| {
        let y = Axis::categories(grid.rows, usize::MAX, frame.name_columns(NAME_COLUMNS)).reversed();
        frame.draw(frame.category_axis(grid.columns), y, ROW_HEIGHT * grid.rows.len() as i32, paint)
    })
}

fn shade(depth: f64) -> RGBColor {
    let mix = |pale: u8, dark: u8| (f64::from(pale) + depth * (f64::from(dark) - f64::from(pale))).round() as u8;
    RGBColor(mix(PALEST.0, DARKEST.0), mix(PALEST.1, DARKEST.1), mix(PALEST.2, DARKEST.2))
}
