//! Pointing out a moment or a point of a chart.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::frame::{COLUMN, Drawn, Plot, text};
use super::label::width;
use super::palette::{GREY, INK};

const RING_RADIUS: i32 = 14;
/// From a pin to its label.
const GAP: i32 = 8;

/// A ring around a point, or without `y` a vertical line.
#[derive(Clone, Debug)]
pub(super) struct Pin {
    pub(super) x: f64,
    pub(super) y: Option<f64>,
    pub(super) label: String,
}

/// A label is left out where it would run into an earlier one.
pub(super) fn paint(plot: &Plot<'_>, pins: &[Pin]) -> Drawn {
    let (heights, right_edge) = (plot.get_y_range(), plot.get_pixel_range().0.end);
    let mut taken: Vec<(i32, i32, i32)> = Vec::new();
    for pin in pins {
        let at = (pin.x, pin.y.unwrap_or(heights.end));
        let (gap, rise) = if pin.y.is_some() { (RING_RADIUS, -RING_RADIUS - GAP) } else { (GAP, 2 * GAP) };
        match pin.y {
            Some(_) => plot.draw(&Circle::new(at, RING_RADIUS, INK.stroke_width(3)))?,
            None => plot.draw(&PathElement::new([(pin.x, heights.start), at], GREY.stroke_width(2)))?,
        }
        let ((x, y), room) = (plot.map_coordinate(&at), width(&pin.label) as i32 * COLUMN);
        let offset = if x + gap + room <= right_edge { gap } else { -gap - room };
        let (left, right) = (x + offset, x + offset + room);
        if taken.iter().all(|&(from, to, height)| right <= from || to <= left || (height - y).abs() > 2 * COLUMN) {
            taken.push((left, right, y));
            plot.draw(&(EmptyElement::at(at) + Text::new(pin.label.clone(), (offset, rise), text(INK, HPos::Left))))?;
        }
    }
    Ok(())
}
