//! A chart that is not drawn yet.

use serde::Serialize;
use vacsim_advisor::Unit;

use super::Subject;

/// A limit is drawn if the data comes within this factor of it. One further off would flatten the data.
const LIMIT_IN_SIGHT: f64 = 4.0;

/// Lines over the seconds since the start of a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Graph {
    /// What it shows.
    pub subject: Subject,
    /// The same for a reader, without the name of a table.
    pub title: String,
    /// What its values count.
    pub unit: Unit,
    /// The last lies on top.
    pub lines: Vec<Line>,
    /// What a reader needs to hold it against the figures beside it, a sentence each.
    pub notes: Vec<String>,
    /// What is done during the run, in the order of time.
    pub markers: Vec<Marker>,
}

/// One line of a chart.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// What it measures.
    pub label: String,
    /// How it is drawn.
    pub role: Role,
    /// The position of its run among those that are compared.
    pub side: usize,
    /// Seconds and values, from left to right.
    pub points: Vec<(f64, f64)>,
    /// Seconds, with the least and the greatest value that fits the server's statistics. Empty without a range.
    pub band: Vec<(f64, f64, f64)>,
}

/// What a line is to its chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The figure itself.
    Main,
    /// The most that it reached since the point before.
    Peak,
    /// A part of it, or a figure that explains it.
    Part,
    /// A level at which PostgreSQL acts.
    Limit,
    /// What a real server showed.
    Seen,
    /// What an earlier forecast expected.
    Expected,
}

/// A moment that is pointed out.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Marker {
    /// When.
    pub at_s: f64,
    /// What happens, in a word or two.
    pub label: String,
}

impl Line {
    /// A line of the first run, without a band.
    pub fn new(label: impl Into<String>, role: Role, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { label: label.into(), role, side: 0, points: points.into_iter().collect(), band: Vec::new() }
    }

    /// Its greatest value.
    pub fn top(&self) -> f64 {
        self.points.iter().map(|(_, value)| *value).fold(0.0, f64::max)
    }
}

impl Graph {
    /// The greatest value of any line that is no limit. A chart where that is 0 has nothing to show.
    pub fn top(&self) -> f64 {
        self.lines.iter().filter(|line| line.role != Role::Limit).map(Line::top).fold(0.0, f64::max)
    }

    /// A note gives the last value of each run's nearest limit, if that is out of sight. The workers' limit never is.
    pub(super) fn leave_out_far_limits(&mut self, sides: usize) {
        let sight = if self.subject == Subject::Workers { f64::INFINITY } else { LIMIT_IN_SIGHT * self.top() };
        let nearest = |side: usize| {
            let limits = self.lines.iter().filter(|line| line.role == Role::Limit && line.side == side);
            let ends = limits.filter_map(|line| Some((line, line.points.last()?.1)));
            let (line, end) = ends.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, end)| *end > sight)?;
            let verb = if line.points.iter().all(|(_, value)| *value == end) { "" } else { " ends" };
            Some(format!("{}{verb} at {}", line.label, self.unit.show(end)))
        };
        let far = match (nearest(0), sides.checked_sub(1).and_then(nearest)) {
            (first, last) if first == last => first,
            (Some(first), Some(last)) => Some(format!("{first} before, and {last} after")),
            (first, last) => first.map(|it| it + " before the change").or(last.map(|it| it + " after the change")),
        };
        self.notes.extend(far.map(|far| format!("Above the chart: {far}.")));
        for line in self.lines.iter_mut().filter(|line| line.role == Role::Limit) {
            line.points.retain(|(_, value)| *value <= sight);
        }
        self.lines.retain(|line| !line.points.is_empty());
    }
}
