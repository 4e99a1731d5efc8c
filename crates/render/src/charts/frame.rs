//! What all charts share: the title, the legend, the axes, and the document around them.
//!
//! plotters rounds to whole units, so lengths here are in half pixels, which keeps slopes smooth.

use maud::{PreEscaped, html};
use plotters::coord::Shift;
use plotters::coord::cartesian::Cartesian2d;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use super::chart::Chart;
use super::label::{fitted, width};
use super::palette::{GREY, INK, MUTED, RULE};
use super::pins::{self, Pin};
use crate::terminal::{safe, wrap};

/// The area between the axes, in their units.
pub(super) type Plot<'a> = DrawingArea<SVGBackend<'a>, Cartesian2d<Axis, Axis>>;
pub(super) type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
type Sheet<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const NARROW_WIDTH: i32 = 760;
const HALF_WIDTH: i32 = 1080;
const FULL_WIDTH: i32 = 2192;
/// Room for the label of a time.
const TICK_WIDTH: i32 = 154;
const MARGIN: i32 = 28;
const LINE_HEIGHT: i32 = 36;
const TEXT_SIZE: f64 = 24.0;
const TITLE_SIZE: f64 = 28.0;
/// Room for one column of text: a little more than the common sans-serif fonts take on average.
pub(super) const COLUMN: i32 = 13;
const KEY_WIDTH: i32 = 32;
const X_LABEL_HEIGHT: i32 = 44;
const MIN_CATEGORY_COLUMNS: usize = 10;
const MIN_Y_LABEL_COLUMNS: usize = 7;
/// plotters divides every font size by this.
const FONT_SHRINKAGE: f64 = 1.24;
/// plotters makes a dashed line of an element for each dash. Lines of this opacity get a dash pattern instead.
const DASHED_OPACITY: f64 = 0.99;

/// How something is drawn, in the plot and in the legend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Line,
    /// A limit or a trigger.
    Dashed,
    /// A pale fill.
    Area,
    /// A solid fill.
    Block,
    /// A line with a dot at each point.
    Joined,
}

impl Mark {
    pub(super) fn style(self, color: RGBColor) -> ShapeStyle {
        match self {
            Self::Line | Self::Joined => color.stroke_width(3),
            Self::Dashed => color.mix(DASHED_OPACITY).stroke_width(3),
            Self::Area => color.mix(0.16).filled(),
            Self::Block => color.filled(),
        }
    }
}

/// A chart without its data.
#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    pub(super) title: String,
    /// A sentence under the title.
    pub(super) note: String,
    pub(super) legend: Vec<(String, RGBColor, Mark)>,
    /// What the horizontal axis counts, where its ticks do not say.
    pub(super) x_title: String,
    pub(super) pins: Vec<Pin>,
    pub(super) wide: bool,
    /// It is being drawn for a phone.
    pub(super) is_narrow: bool,
    /// The vertical axis names rows, so the grid runs the other way.
    pub(super) has_rows: bool,
    pub(super) is_gridless: bool,
}

impl Frame {
    pub(super) fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub(super) fn width(&self) -> i32 {
        match (self.is_narrow, self.wide) {
            (true, _) => NARROW_WIDTH,
            (false, false) => HALF_WIDTH,
            (false, true) => FULL_WIDTH,
        }
    }

    /// The clock with as many ticks as fit, and with dates if the local time of 0 is known in seconds since 1970.
    pub(super) fn date_axis(&self, start_s: Option<f64>, end_s: f64) -> Axis {
        let ticks = (self.width() / TICK_WIDTH) as u32;
        start_s.map_or_else(|| Axis::time(end_s, ticks), |start_s| Axis::dates(start_s, end_s, ticks))
    }

    /// Categories from left to right, with as many names as fit.
    pub(super) fn category_axis(&self, names: &[String]) -> Axis {
        let room = self.columns() * 2 / 3;
        let widest = names.iter().map(|name| width(name)).max().unwrap_or(0);
        let columns = widest.min((room / names.len().max(1)).max(MIN_CATEGORY_COLUMNS));
        Axis::categories(names, (room / (columns + 1)).max(2), columns)
    }

    /// The room for the names of rows, if they would like so many columns.
    pub(super) fn name_columns(&self, wanted: usize) -> usize {
        wanted.min(self.columns() * 2 / 5)
    }

    /// The chart in both of its widths.
    pub(super) fn chart(self, draw: impl Fn(&Self) -> String) -> Chart {
        let (title, svg, wide) = (self.title.clone(), draw(&self), self.wide);
        Chart { title, svg, narrow: draw(&Self { is_narrow: true, ..self }), wide }
    }

    /// The whole document, around a plot of that height.
    pub(super) fn draw(&self, x: Axis, y: Axis, plot_height: i32, paint: impl FnOnce(&Plot<'_>) -> Drawn) -> String {
        let notes = if self.note.is_empty() { Vec::new() } else { wrap(&self.note, self.columns() * 9 / 10) };
        let keys = self.keys();
        let lines = notes.len() as i32 + keys.last().map_or(0, |(_, line, _)| line + 1);
        let head_height = MARGIN + (lines + 1) * LINE_HEIGHT + LINE_HEIGHT * 2 / 3;
        let label_height = if x.ticks.is_empty() { 0 } else { X_LABEL_HEIGHT };
        let foot_height = label_height + if self.x_title.is_empty() { 0 } else { LINE_HEIGHT };
        let height = head_height + plot_height + foot_height + MARGIN / 2;
        let mut svg = String::new();
        let draw = || -> Drawn {
            let sheet = SVGBackend::with_string(&mut svg, (self.width() as u32, height as u32)).into_drawing_area();
            sheet.fill(&WHITE)?;
            self.draw_head(&sheet, &notes, &keys)?;
            let label_columns = y.ticks.iter().map(|(_, label)| width(label)).fold(MIN_Y_LABEL_COLUMNS, usize::max);
            let mut chart = ChartBuilder::on(&sheet)
                .margin_top(head_height)
                .margin_bottom(MARGIN / 2)
                .margin_left(MARGIN)
                .margin_right(MARGIN + 2 * COLUMN)
                .x_label_area_size(foot_height)
                .y_label_area_size(label_columns as i32 * COLUMN + MARGIN / 2)
                .build_cartesian_2d(x, y)?;
            let mut mesh = chart.configure_mesh();
            mesh.label_style(text(MUTED, HPos::Left)).bold_line_style(RULE.stroke_width(2)).axis_style(GREY);
            if self.has_rows {
                mesh.disable_y_mesh()
            } else {
                mesh.disable_x_mesh()
            };
            if self.is_gridless {
                mesh.disable_mesh();
            }
            if !self.x_title.is_empty() {
                // It is centred under the plot, so the room beside the plot is not its own.
                mesh.x_desc(fitted(&self.x_title, self.columns().saturating_sub(label_columns)));
            }
            mesh.draw()?;
            paint(chart.plotting_area())?;
            pins::paint(chart.plotting_area(), &self.pins)?;
            sheet.present()
        };
        draw().expect("drawing into a string cannot fail");
        self.document(&svg, height)
    }

    fn columns(&self) -> usize {
        ((self.width() - 2 * MARGIN) / COLUMN) as usize
    }

    /// Each key's left edge, line and label.
    fn keys(&self) -> Vec<(i32, i32, String)> {
        let (mut left, mut line) = (MARGIN, 0);
        let place = |(label, ..): &(String, RGBColor, Mark)| {
            let label = fitted(label, self.columns() - 6);
            let needed = KEY_WIDTH + (width(&label) as i32 + 2) * COLUMN;
            if left > MARGIN && left + needed > self.width() {
                (left, line) = (MARGIN, line + 1);
            }
            left += needed;
            (left - needed, line, label)
        };
        self.legend.iter().map(place).collect()
    }

    fn draw_head(&self, sheet: &Sheet<'_>, notes: &[String], keys: &[(i32, i32, String)]) -> Drawn {
        let middle = |line: i32| MARGIN + line * LINE_HEIGHT + LINE_HEIGHT / 2;
        let font = FontDesc::new(FontFamily::SansSerif, TITLE_SIZE * FONT_SHRINKAGE, FontStyle::Bold);
        let title_style = font.color(&INK).pos(Pos::new(HPos::Left, VPos::Center));
        let title = fitted(&self.title, self.columns() * 3 / 4);
        sheet.draw_text(&title, &title_style, (MARGIN, middle(0) - 6))?;
        for (line, note) in (1..).zip(notes) {
            sheet.draw_text(&fitted(note, self.columns()), &text(MUTED, HPos::Left), (MARGIN, middle(line)))?;
        }
        for ((left, line, label), (_, color, mark)) in keys.iter().zip(&self.legend) {
            let (left, right, y) = (*left, left + KEY_WIDTH, middle(1 + notes.len() as i32 + line));
            let style = mark.style(*color);
            match mark {
                Mark::Area | Mark::Block => sheet.draw(&Rectangle::new([(left, y - 9), (right, y + 9)], style))?,
                _ => sheet.draw(&PathElement::new([(left, y), (right, y)], style))?,
            }
            sheet.draw_text(label, &text(MUTED, HPos::Left), (right + COLUMN * 2 / 3, y))?;
        }
        Ok(())
    }

    /// plotters' output with a name for screen readers, and without the attributes that it repeats on every element.
    /// No user's text can match these patterns, because plotters has escaped its quotes.
    fn document(&self, svg: &str, height: i32) -> String {
        let body = svg.split_once('\n').map_or("", |(_, body)| body);
        let body = body.replace(&format!("opacity=\"{DASHED_OPACITY}\""), "stroke-dasharray=\"12 8\"");
        let size = format!(" font-size=\"{TEXT_SIZE}\"");
        let defaults = [" opacity=\"1\"", " stroke=\"none\"", " font-family=\"sans-serif\"", &size];
        let body = defaults.iter().fold(body, |body, default| body.replace(default, ""));
        // plotters has closed its own root element, which this one replaces.
        let body = body.trim_end().trim_end_matches("</svg>");
        let width = self.width();
        let document = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width / 2) height=(height / 2)
                viewBox={ "0 0 " (width) " " (height) } role="img" font-family="Helvetica, Arial, sans-serif"
                font-size=(TEXT_SIZE) stroke-linejoin="round" {
                title { (safe(&self.title)) }
                (PreEscaped(body))
            }
        };
        document.into_string() + "\n"
    }
}

/// Ordinary text, centred on its line.
pub(super) fn text(color: RGBColor, anchor: HPos) -> TextStyle<'static> {
    let font = FontDesc::new(FontFamily::SansSerif, TEXT_SIZE * FONT_SHRINKAGE, FontStyle::Normal);
    font.color(&color).pos(Pos::new(anchor, VPos::Center))
}
