//! The lookup times as a bar chart, with a panel for each order.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use vacsim_benches::tidstore::{Kind, Order};

use crate::Result;
use crate::measure::{Measured, Set};
use crate::tables::number;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const FONT: &str = "sans-serif";
const SERIES: [(&str, RGBColor); 5] = [
    ("TidStore, batched", RGBColor(0, 90, 160)),
    ("TidStore, single", RGBColor(86, 180, 233)),
    ("PostgreSQL", RGBColor(213, 94, 0)),
    ("roaring, at its best", RGBColor(0, 158, 115)),
    ("hash map, at its best", RGBColor(150, 150, 150)),
];

fn bars(measured: &Measured, order: Order) -> [f64; SERIES.len()] {
    let best = |kind| measured.of(Set::Rust(kind)).lookup_ns(order);
    let tree = measured.of(Set::Rust(Kind::Tree));
    [
        tree.batched_ns.unwrap_or_default()[order as usize],
        tree.single_ns[order as usize],
        measured.of(Set::PostgresTree).lookup_ns(order),
        best(Kind::Roaring).min(best(Kind::RoaringRuns)),
        best(Kind::Hash),
    ]
}

fn label(side: HPos) -> TextStyle<'static> {
    TextStyle::from((FONT, 15)).pos(Pos::new(side, VPos::Center))
}

fn panel(area: &Area<'_>, all: &[Measured], order: Order) -> Result<()> {
    let longest = all.iter().flat_map(|measured| bars(measured, order)).fold(0.0, f64::max);
    let rows_per_shape = SERIES.len() as f64 + 1.0;
    let mut chart = ChartBuilder::on(area)
        .caption(format!("Nanoseconds for one {} lookup", order.name()), (FONT, 20))
        .margin(10)
        .margin_left(70)
        .build_cartesian_2d(0.0..longest * 1.15, -rows_per_shape * all.len() as f64..0.0)?;
    for (index, measured) in all.iter().enumerate() {
        let top = -rows_per_shape * index as f64 - 0.5;
        let name = Text::new(measured.shape.name, (-8, 0), label(HPos::Right));
        chart.draw_series([EmptyElement::at((0.0, top - SERIES.len() as f64 / 2.0)) + name])?;
        for (row, (ns, (_, color))) in bars(measured, order).into_iter().zip(SERIES).enumerate() {
            let middle = top - row as f64 - 0.5;
            chart.draw_series([Rectangle::new([(0.0, middle + 0.42), (ns, middle - 0.42)], color.filled())])?;
            chart.draw_series([EmptyElement::at((ns, middle)) + Text::new(number(ns), (4, 0), label(HPos::Left))])?;
        }
    }
    Ok(())
}

pub(crate) fn svg(all: &[Measured]) -> Result<String> {
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, (900, 540)).into_drawing_area();
        root.fill(&WHITE)?;
        let (panels, legend) = root.split_vertically(505);
        for (area, order) in panels.split_evenly((1, 2)).iter().zip(Order::ALL) {
            panel(area, all, order)?;
        }
        for ((name, color), left) in SERIES.into_iter().zip((70..).step_by(160)) {
            legend.draw(&Rectangle::new([(left, 6), (left + 12, 18)], color.filled()))?;
            legend.draw(&Text::new(name, (left + 18, 12), label(HPos::Left)))?;
        }
        root.present()?;
    }
    Ok(svg)
}
