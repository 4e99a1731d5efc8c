//! Every chart over the time of a run, as data: its lines, unit, notes and markers.
//!
//! The reports draw a [`Graph`] as SVG, and `explore` sends it to the browser. So both show the same.

mod graph;
mod lines;
mod markers;
mod notes;
mod side;

use serde::Serialize;
use vacsim::report::RelationName;
use vacsim_advisor::{Finding, FindingKind, Unit};

pub use graph::{Graph, Line, Marker, Role};
pub use side::Side;

/// The XID age at which old rows would seem to be in the future.
pub(crate) const XID_SPACE: f64 = 2_147_483_648.0;

/// What a chart shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// `n_dead_tup` against autovacuum's trigger.
    DeadTuples,
    /// Heaps and indexes.
    Size,
    /// The oldest unfrozen XID against PostgreSQL's limits.
    XidAge,
    /// The same for multixacts. Only the server has it.
    MultixactAge,
    /// The share of pages that an index-only scan need not visit.
    AllVisible,
    /// The dead entries that the reader of a queue walks past.
    QueueHead,
    /// What vacuum reads and dirties. Only the server has it.
    VacuumIo,
    /// Busy workers. Only the server has it.
    Workers,
}

impl Subject {
    /// The charts of some tables, in the usual order.
    pub const OF_TABLES: [Self; 5] = [Self::DeadTuples, Self::Size, Self::XidAge, Self::AllVisible, Self::QueueHead];
    /// Those of the whole server.
    pub const OF_SERVER: [Self; 5] = [Self::Workers, Self::VacuumIo, Self::XidAge, Self::Size, Self::MultixactAge];

    /// The chart in which a kind of trouble shows, if any does.
    pub fn of_finding(kind: FindingKind) -> Option<Self> {
        use FindingKind as Kind;
        Some(match kind {
            Kind::HeldHorizon | Kind::AutovacuumOff | Kind::LateTrigger | Kind::IndexPasses => Self::DeadTuples,
            Kind::ThrottleBound | Kind::DiskBound | Kind::TooFrequent => Self::DeadTuples,
            Kind::Bloat | Kind::SizeLimit => Self::Size,
            Kind::Wraparound => Self::XidAge,
            Kind::MultixactWraparound => Self::MultixactAge,
            Kind::Starved => Self::Workers,
            _ => return None,
        })
    }

    fn unit(self) -> Unit {
        match self {
            Self::Size => Unit::Bytes,
            Self::AllVisible => Unit::Share,
            Self::VacuumIo => Unit::BytesPerSecond,
            Self::DeadTuples | Self::XidAge | Self::MultixactAge | Self::QueueHead | Self::Workers => Unit::Count,
        }
    }

    fn title(self, is_server: bool) -> &'static str {
        match self {
            Self::DeadTuples if is_server => "Dead tuples of all tables",
            Self::DeadTuples => "Dead tuples",
            Self::Size if is_server => "Size of all tables",
            Self::Size => "Size",
            Self::XidAge => "XID age",
            Self::MultixactAge => "Multixact age",
            Self::AllVisible => "All-visible share",
            Self::QueueHead => "Queue head",
            Self::VacuumIo => "Vacuum's I/O",
            Self::Workers => "Load on the workers",
        }
    }

    /// Its chart for a table, whose name for a reader joins the title; or for the server, if only that has such a chart.
    pub fn graph_of(self, table: Option<(&str, &RelationName)>, sides: &[Side<'_>]) -> Graph {
        let Some((label, name)) = table.filter(|_| Self::OF_TABLES.contains(&self)) else { return self.graph(sides) };
        let narrowed = sides
            .iter()
            .map(|side| side.clone().of_tables(side.report.tables.iter().filter(|table| *name == (*table).into())));
        let graph = self.graph(&narrowed.collect::<Vec<_>>());
        Graph { title: format!("{}: {label}", graph.title), ..graph }
    }

    /// Its chart for one run, or for several that are compared. Those leave out the parts of a sum.
    pub fn graph(self, sides: &[Side<'_>]) -> Graph {
        let of_side = |(side, run)| lines::of(self, run).into_iter().map(move |line| Line { side, ..line });
        let mut lines: Vec<_> = sides.iter().enumerate().flat_map(of_side).collect();
        lines.retain(|line| sides.len() == 1 || line.role != Role::Part);
        let mut graph = Graph {
            subject: self,
            title: self.title(sides.iter().all(Side::is_server)).to_owned(),
            unit: self.unit(),
            lines,
            notes: notes::of(self, sides),
            markers: sides.last().map(markers::of).unwrap_or_default(),
        };
        graph.leave_out_far_limits(sides.len());
        graph
    }
}

impl Graph {
    /// The chart in which a finding shows: that of its worst table, or else the server's. None if that is empty.
    pub fn of_finding(finding: &Finding, sides: &[Side<'_>]) -> Option<Self> {
        let table = finding.tables.first().map(String::as_str).zip(finding.relations.first());
        Some(Subject::of_finding(finding.kind)?.graph_of(table, sides)).filter(|graph| graph.top() > 0.0)
    }
}
