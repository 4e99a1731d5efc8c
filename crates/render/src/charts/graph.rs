//! Drawing a chart of the catalogue.

use plotters::style::RGBColor;
use vacsim_pg::Calendar;

use super::catalogue::{Graph, Line, Role};
use super::chart::Chart;
use super::frame::{Frame, Mark};
use super::lines::{self, Series};
use super::palette::{BLUE, GREEN, GREY, ORANGE, RED};
use super::pins::Pin;

const BAND_NOTE: &str = "The band is the range that fits the server's statistics.";

/// Where a chart stands on its page, and in time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Placing {
    /// It takes a whole line of the page.
    pub(super) wide: bool,
    /// The server's local time at the start, in seconds since 1970.
    pub(super) start_s: Option<f64>,
    pub(super) end_s: f64,
}

/// What the server's clock shows at the start of a run, in seconds since 1970, if it has a date.
pub(super) fn local_start_s(calendar: &Calendar) -> Option<f64> {
    calendar.start_s().map(|at_s| at_s as f64 + f64::from(calendar.offset_s(0.0)))
}

/// The chart of one run, in which each line has a colour of its own.
pub(super) fn of_run(graph: &Graph, placing: Placing) -> Chart {
    let count = |role: Role| graph.lines.iter().filter(|line| line.role == role).count();
    let (mut parts, limits) = ([ORANGE, GREEN].into_iter().cycle(), [GREY, ORANGE, RED]);
    // A single limit is red, and of several the highest.
    let mut limits = limits.into_iter().cycle().skip(limits.len().saturating_sub(count(Role::Limit)));
    let series = graph.lines.iter().map(|line| {
        let (color, mark) = match line.role {
            Role::Main => (BLUE, Mark::Line),
            Role::Peak => (GREY, Mark::Area),
            Role::Limit => (limits.next().unwrap_or(RED), Mark::Dashed),
            _ => (parts.next().unwrap_or(ORANGE), Mark::Line),
        };
        series(line, &line.label, color, mark)
    });
    draw(graph, placing, &series.collect::<Vec<_>>())
}

/// The chart of several runs, each with its name and its colour.
pub(super) fn of_runs(graph: &Graph, placing: Placing, runs: &[(String, RGBColor)]) -> Chart {
    let mut named = Vec::new();
    let series = graph.lines.iter().filter_map(|line| {
        let (name, color) = &runs[line.side];
        match line.role {
            Role::Main => Some(series(line, name, *color, Mark::Line)),
            Role::Limit if !named.contains(&&line.label) => {
                named.push(&line.label);
                Some(series(line, &line.label, *color, Mark::Dashed))
            }
            Role::Limit => Some(series(line, "", *color, Mark::Dashed)),
            _ => None,
        }
    });
    draw(graph, placing, &series.collect::<Vec<_>>())
}

fn series(line: &Line, label: &str, color: RGBColor, mark: Mark) -> Series {
    Series { ranges: line.band.clone(), ..Series::new(label, color, mark, line.points.iter().copied()) }
}

fn draw(graph: &Graph, Placing { wide, start_s, end_s }: Placing, series: &[Series]) -> Chart {
    let band = series.iter().any(|series| !series.ranges.is_empty()).then_some(BAND_NOTE);
    let note = graph.notes.iter().map(String::as_str).chain(band).collect::<Vec<_>>().join(" ");
    let pins = graph.markers.iter().map(|marker| Pin { x: marker.at_s, y: None, label: marker.label.clone() });
    let frame = Frame { wide, note, pins: pins.collect(), ..Frame::new(&graph.title) };
    lines::chart(frame, |frame| frame.date_axis(start_s, end_s), graph.unit, series)
}
