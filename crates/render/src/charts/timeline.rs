//! Who vacuumed when: a lane for each worker, coloured by phase.
//!
//! A report has each phase's length but not its place, so index rounds are drawn as equally long.

use std::collections::BTreeMap;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use vacsim::Report;
use vacsim::report::VacuumReport;

use super::axis::Axis;
use super::chart::Chart;
use super::frame::{COLUMN, Drawn, Frame, Mark, Plot, text};
use super::label::width;
use super::palette::{BLUE, GREEN, INK, ORANGE, PINK, RED};
use crate::terminal::safe;
use crate::words::{PHASES, phase_seconds};
use vacsim_advisor::Names;

const PHASE_COLORS: [RGBColor; 5] = [BLUE, ORANGE, GREEN, PINK, RED];
const LANE_HEIGHT: i32 = 72;
const MAX_LANES: usize = 12;
/// A lane has this many cells, each in the colour of its longest phase. That bounds the size of the picture.
const CELLS: usize = 1000;
/// More vacuums than this would make a barcode.
const MAX_VACUUMS: usize = 60;
/// A vacuum that is under way at the end has no lane. It may have this share of all time in vacuum.
const UNFINISHED_SHARE: f64 = 0.02;
const MAX_ROUNDS: u64 = 50;
const BAR_TOP: f64 = -0.1;
const BAR_BOTTOM: f64 = 0.4;

/// The report's vacuums, if all can be drawn: lanes without some would show idle workers where there are none.
/// `start_s` is the local time of 0, if that is known.
pub(super) fn chart(title: &str, report: &Report, start_s: Option<f64>) -> Option<Chart> {
    let mut lanes = BTreeMap::<u32, Vec<&VacuumReport>>::new();
    for vacuum in &report.vacuums {
        lanes.entry(vacuum.worker.unwrap_or(u32::MAX)).or_default().push(vacuum);
    }
    let drawn_s: f64 = report.vacuums.iter().map(|vacuum| vacuum.elapsed_s).sum();
    let unfinished_s: f64 = report.tables.iter().filter_map(|table| table.vacuum_running_s).sum();
    let is_whole = report.vacuums_omitted == 0 && unfinished_s <= UNFINISHED_SHARE * drawn_s;
    let is_legible =
        report.vacuums.len() <= MAX_VACUUMS && lanes.len() <= MAX_LANES && drawn_s >= report.duration_s / CELLS as f64;
    if !is_whole || !is_legible {
        return None;
    }
    let lanes: Vec<_> = lanes.into_iter().collect();
    let lane_name = |slot: u32| slot.checked_add(1).map_or("manual".to_owned(), |number| format!("worker {number}"));
    let names: Vec<_> = lanes.iter().map(|(slot, _)| lane_name(*slot)).collect();
    let end_s = report.vacuums.iter().map(|v| v.start_s + v.elapsed_s).reduce(f64::max)?.max(report.duration_s);
    let legend = PHASES.iter().zip(PHASE_COLORS).map(|(name, color)| ((*name).to_owned(), color, Mark::Block));
    let frame = Frame { legend: legend.collect(), wide: true, has_rows: true, ..Frame::new(title) };
    let (y, names) = (Axis::categories(&names, MAX_LANES, 12).reversed(), Names::of(report));
    let paint = |plot: &Plot<'_>| {
        for (lane, (_, vacuums)) in lanes.iter().enumerate() {
            paint_phases(plot, lane as f64, vacuums, end_s / CELLS as f64)?;
            if report.tables.len() > 1 {
                paint_names(plot, lane as f64, vacuums, &names)?;
            }
        }
        Ok(())
    };
    let height = LANE_HEIGHT * lanes.len() as i32;
    Some(frame.chart(|frame| frame.draw(frame.date_axis(start_s, end_s), y.clone(), height, paint)))
}

/// A vacuum's phases in their order: which, and for how long.
fn stretches(vacuum: &VacuumReport) -> impl Iterator<Item = (usize, f64)> {
    let seconds = phase_seconds(&vacuum.phases);
    let rounds = vacuum.index_scans.clamp(1, MAX_ROUNDS);
    let repeated = (0..rounds).flat_map(|_| 0..3).map(move |phase| (phase, seconds[phase] / rounds as f64));
    repeated.chain((3..5).map(move |phase| (phase, seconds[phase])))
}

fn paint_phases(plot: &Plot<'_>, lane: f64, vacuums: &[&VacuumReport], cell_s: f64) -> Drawn {
    let mut cells = vec![[0.0f64; PHASES.len()]; CELLS];
    for vacuum in vacuums {
        let mut from = vacuum.start_s / cell_s;
        for (phase, seconds) in stretches(vacuum) {
            let to = from + seconds / cell_s;
            for (at, cell) in cells.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize) {
                cell[phase] += to.min(at as f64 + 1.0) - from.max(at as f64);
            }
            from = to;
        }
    }
    let longest =
        |cell: &[f64; 5]| (0..cell.len()).filter(|at| cell[*at] > 0.0).max_by(|a, b| cell[*a].total_cmp(&cell[*b]));
    let phases: Vec<_> = cells.iter().map(longest).collect();
    let mut from_s = 0.0;
    for run in phases.chunk_by(|a, b| a == b) {
        let to_s = from_s + run.len() as f64 * cell_s;
        if let Some(phase) = run[0] {
            let corners = [(from_s, lane + BAR_TOP), (to_s, lane + BAR_BOTTOM)];
            plot.draw(&Rectangle::new(corners, PHASE_COLORS[phase].filled()))?;
        }
        from_s = to_s;
    }
    Ok(())
}

/// A table's name stands over the start of its vacuum. Where names would collide, the longer vacuum keeps its own.
fn paint_names(plot: &Plot<'_>, lane: f64, vacuums: &[&VacuumReport], names: &Names) -> Drawn {
    let mut longest_first = vacuums.to_vec();
    longest_first.sort_by(|a, b| b.elapsed_s.total_cmp(&a.elapsed_s));
    let right_edge = plot.get_pixel_range().0.end;
    let mut taken: Vec<(i32, i32)> = Vec::new();
    for vacuum in longest_first {
        let name = safe(&names.short(&vacuum.database, &vacuum.table)).into_owned();
        let [left, bar_end] = [0.0, vacuum.elapsed_s].map(|s| plot.map_coordinate(&(vacuum.start_s + s, lane)).0);
        let right = left + (width(&name) as i32 + 1) * COLUMN;
        let is_free = right <= right_edge && taken.iter().all(|(from, to)| right <= *from || *to <= left);
        if is_free && bar_end - left >= COLUMN {
            taken.push((left, right));
            plot.draw(&Text::new(name, (vacuum.start_s, lane - 0.3), text(INK, HPos::Left)))?;
        }
    }
    Ok(())
}
