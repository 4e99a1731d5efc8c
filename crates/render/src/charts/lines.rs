//! Line charts.

use plotters::prelude::*;
use vacsim_advisor::Unit;

use super::axis::Axis;
use super::chart::Chart;
use super::frame::{Drawn, Frame, Mark, Plot};

const PLOT_HEIGHT: i32 = 340;
const DOT_RADIUS: i32 = 6;
/// A line keeps its lowest and its highest point in each stretch of this width.
const STRETCH_WIDTH: i32 = 8;

type Point = (f64, f64);

/// One line.
#[derive(Clone, Debug)]
pub(super) struct Series {
    /// Its name in the legend; it has no entry there if this is empty.
    pub(super) label: String,
    pub(super) color: RGBColor,
    pub(super) mark: Mark,
    /// From left to right.
    pub(super) points: Vec<Point>,
    /// Where each point might have been: x, the least and the greatest. Joined points get bars, and a line a band.
    pub(super) ranges: Vec<(f64, f64, f64)>,
}

impl Series {
    pub(super) fn new(label: &str, color: RGBColor, mark: Mark, points: impl IntoIterator<Item = Point>) -> Self {
        let points = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        Self { label: label.to_owned(), color, mark, points, ranges: Vec::new() }
    }

    pub(super) fn top(&self) -> f64 {
        let highs = self.ranges.iter().map(|(_, _, high)| *high);
        self.points.iter().map(|(_, y)| *y).chain(highs).fold(0.0, f64::max)
    }

    fn paint(&self, plot: &Plot<'_>, stretches: usize) -> Drawn {
        let style = self.mark.style(self.color);
        if self.mark == Mark::Joined {
            for &(x, low, high) in self.ranges.iter().filter(|(_, low, high)| low < high) {
                plot.draw(&PathElement::new([(x, low), (x, high)], self.color.mix(0.35).stroke_width(10)))?;
            }
        } else if !self.ranges.is_empty() {
            let (lows, highs): (Vec<_>, Vec<_>) =
                self.ranges.iter().map(|&(x, low, high)| ((x, low), (x, high))).unzip();
            let outline = thin(&highs, stretches).into_iter().chain(thin(&lows, stretches).into_iter().rev());
            plot.draw(&Polygon::new(outline.collect::<Vec<_>>(), Mark::Area.style(self.color)))?;
        }
        let points = thin(&self.points, stretches);
        let (Some(&(left, _)), Some(&(right, _))) = (points.first(), points.last()) else { return Ok(()) };
        match self.mark {
            Mark::Area | Mark::Block => {
                plot.draw(&Polygon::new([points, vec![(right, 0.0), (left, 0.0)]].concat(), style))
            }
            Mark::Line | Mark::Dashed => plot.draw(&PathElement::new(points, style)),
            Mark::Joined => {
                plot.draw(&PathElement::new(points, style))?;
                self.points.iter().try_for_each(|point| plot.draw(&Circle::new(*point, DOT_RADIUS, style.filled())))
            }
        }
    }
}

/// The series over `x`, the last on top, with a vertical axis from 0.
pub(super) fn chart(mut frame: Frame, x: impl Fn(&Frame) -> Axis, unit: Unit, series: &[Series]) -> Chart {
    let named = series.iter().filter(|series| !series.label.is_empty());
    frame.legend.extend(named.map(|series| (series.label.clone(), series.color, series.mark)));
    let y = Axis::figures(series.iter().map(Series::top).fold(0.0, f64::max), unit);
    frame.chart(|frame| {
        let stretches = (frame.width() / STRETCH_WIDTH) as usize;
        frame.draw(x(frame), y.clone(), PLOT_HEIGHT, |plot| series.iter().try_for_each(|it| it.paint(plot, stretches)))
    })
}

/// At most two points for each stretch, and the ends. Unlike a mean or a sample, this loses no peak.
fn thin(points: &[Point], stretches: usize) -> Vec<Point> {
    let mut kept = points.to_vec();
    if let [first, inner @ .., last] = points
        && inner.len() > 2 * stretches
    {
        let extremes = |stretch: &[Point]| {
            let by_height = |a: &&Point, b: &&Point| a.1.total_cmp(&b.1);
            let mut pair = [stretch.iter().min_by(by_height), stretch.iter().max_by(by_height)].map(|p| p.copied());
            pair.sort_by(|a, b| a.unwrap_or_default().0.total_cmp(&b.unwrap_or_default().0));
            pair
        };
        let inner = inner.chunks(inner.len().div_ceil(stretches)).flat_map(extremes).flatten();
        kept = [*first].into_iter().chain(inner).chain([*last]).collect();
    }
    let is_level =
        |at: usize| at > 0 && kept.get(at - 1..=at + 1).is_some_and(|p| p[0].1 == p[1].1 && p[1].1 == p[2].1);
    (0..kept.len()).filter(|at| !is_level(*at)).map(|at| kept[at]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_ends_and_every_peak() {
        let height = |x| if x == 7777 { 1e6 } else { f64::from(x % 10) };
        let points: Vec<Point> = (0..10_000).map(|x| (f64::from(x), height(x))).collect();
        let kept = thin(&points, 100);
        assert!(kept.len() <= 202 && kept.is_sorted_by_key(|(x, _)| *x));
        assert!([points[0], points[7777], points[9999]].iter().all(|point| kept.contains(point)));
    }
}
