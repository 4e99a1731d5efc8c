//! The charts of a sweep. One axis runs across; every combination of the others is a line, or a row of a heat map.

use std::collections::HashMap;

use plotters::style::RGBColor;
use vacsim_advisor::{Metric, Point, Spread, Sweep};

use super::chart::Chart;
use super::frame::{Frame, Mark};
use super::heat::{self, Grid};
use super::label::sentence_case;
use super::lines::{self, Series};
use super::palette::{GREEN, ORANGE, PALETTE};
use super::pins::Pin;

const MAX_COLUMNS: usize = 40;
const MAX_ROWS: usize = 24;
/// More columns than this take a whole line of the page.
const NARROW_COLUMNS: usize = 6;

/// A sweep laid out in two dimensions.
pub(crate) struct SweepCharts<'a> {
    across: &'a str,
    columns: Vec<String>,
    /// The other axes' names.
    down: String,
    rows: Vec<String>,
    /// Column, row and point.
    cells: Vec<(usize, usize, &'a Point)>,
    /// The numbers of the present point and of the one to choose.
    marked: [Option<usize>; 2],
    /// Some points were left out, evenly, for want of room.
    pub(crate) is_thinned: bool,
}

impl<'a> SweepCharts<'a> {
    /// The axis with the most values runs across. A sweep over seeds alone has no layout.
    pub(crate) fn new(sweep: &'a Sweep) -> Option<Self> {
        let (across, axis) = sweep.axes.iter().enumerate().rev().max_by_key(|(_, axis)| axis.values.len())?;
        let others = |words: Vec<&str>| [&words[..across], &words[across + 1..]].concat().join(", ");
        let row_of = |point: &Point| others(point.values.iter().map(String::as_str).collect());
        let mut rows: Vec<String> = Vec::new();
        let mut seen = std::collections::HashSet::new();
        rows.extend(sweep.points.iter().map(row_of).filter(|row| seen.insert(row.clone())));
        let (columns, rows) = (evenly(&axis.values, MAX_COLUMNS), evenly(&rows, MAX_ROWS));
        let (column_at, row_at) = (positions(&columns), positions(&rows));
        let cell =
            |point: &'a Point| Some((*column_at.get(&point.values[across])?, *row_at.get(&row_of(point))?, point));
        let cells: Vec<_> = sweep.points.iter().filter_map(cell).collect();
        let down = others(sweep.axes.iter().map(|axis| axis.name.as_str()).collect());
        let is_thinned = cells.len() < sweep.points.len();
        let marked = [sweep.present.as_ref().map(|present| present.point), sweep.choice];
        Some(Self { across: &axis.name, is_thinned, columns, down, rows, cells, marked })
    }

    fn marked_cells(&self) -> impl Iterator<Item = ((usize, usize, &'a Point), (&'static str, RGBColor))> {
        self.marked
            .into_iter()
            .zip([("now", ORANGE), ("choose", GREEN)])
            .filter_map(|(number, style)| Some((*self.cells.iter().find(|cell| Some(cell.2.point) == number)?, style)))
    }

    /// Whether there are few enough rows for each to be a line of its own colour.
    pub(crate) fn suits_lines(&self) -> bool {
        self.rows.len() <= PALETTE.len()
    }

    pub(crate) fn cells(&self) -> usize {
        self.cells.len()
    }

    fn figures(&self, metric: Metric) -> impl Iterator<Item = (usize, usize, Spread)> {
        self.cells.iter().filter_map(move |(column, row, point)| Some((*column, *row, *point.figures.get(&metric)?)))
    }

    fn frame(&self, title: String, what: &str) -> Frame {
        let note = if self.down.is_empty() { String::new() } else { format!("A {what} for each {}", self.down) };
        Frame {
            note,
            x_title: self.across.to_owned(),
            wide: self.columns.len() > NARROW_COLUMNS && self.rows.len() > 1,
            ..Frame::new(title)
        }
    }

    /// Values are evenly spaced, as they were listed. A pale bar is the range over seeds.
    pub(crate) fn lines(&self, metric: Metric) -> Chart {
        let line = |((row, name), color): ((usize, &String), _)| {
            let figures =
                || self.figures(metric).filter(|cell| cell.1 == row).map(|(column, _, of)| (column as f64, of));
            Series {
                ranges: figures().map(|(x, of)| (x, of.min, of.max)).collect(),
                ..Series::new(name, color, Mark::Joined, figures().map(|(x, of)| (x, of.mean)))
            }
        };
        let series: Vec<_> = self.rows.iter().enumerate().zip(PALETTE).map(line).collect();
        let pins = self.marked_cells().filter_map(|((column, _, point), (label, _))| {
            Some(Pin { x: column as f64, y: Some(point.figures.get(&metric)?.mean), label: label.to_owned() })
        });
        let frame = Frame { pins: pins.collect(), ..self.frame(sentence_case(metric.label()), "line") };
        lines::chart(frame, |frame| frame.category_axis(&self.columns), metric.unit(), &series)
    }

    pub(crate) fn heat_map(&self, metric: Metric) -> Chart {
        let cells = self.figures(metric).map(|(column, row, of)| (column, row, of.mean)).collect();
        let legend = self.marked_cells().map(|(_, (label, color))| (label.to_owned(), color, Mark::Line)).collect();
        let outlined = self.marked_cells().map(|((column, row, _), (_, color))| (column, row, color)).collect();
        let frame = Frame { legend, ..self.frame(format!("Heat map: {}", metric.label()), "row") };
        heat::chart(frame, metric.unit(), &Grid { columns: &self.columns, rows: &self.rows, cells, outlined })
    }
}

/// At most that many, the first and the last among them.
fn evenly(names: &[String], most: usize) -> Vec<String> {
    if names.len() <= most {
        return names.to_vec();
    }
    (0..most).map(|at| names[at * (names.len() - 1) / (most - 1)].clone()).collect()
}

fn positions(names: &[String]) -> HashMap<String, usize> {
    names.iter().cloned().zip(0..).collect()
}
