//! The charts of one run.

use vacsim::report::TableReport;
use vacsim::{Report, Scenario};
use vacsim_advisor::Finding;

use super::catalogue::{Graph, Side, Subject};
use super::chart::Chart;
use super::graph::{self, Placing};
use super::timeline;

/// Draws a report's series against its clock.
#[derive(Clone, Copy)]
pub(crate) struct RunCharts<'a> {
    pub(crate) report: &'a Report,
    scenario: Option<&'a Scenario>,
    placing: Placing,
}

impl<'a> RunCharts<'a> {
    /// Charts of half a line each, whose clock starts at 0.
    pub(crate) fn of(report: &'a Report) -> Self {
        Self { report, scenario: None, placing: Placing { end_s: report.duration_s, ..Placing::default() } }
    }

    /// With the scenario's limits and steps, and with the server's dates on the clock if it has any.
    pub(crate) fn dated(self, scenario: &'a Scenario) -> Self {
        let start_s = graph::local_start_s(&scenario.calendar());
        Self { scenario: Some(scenario), placing: Placing { start_s, ..self.placing }, ..self }
    }

    /// Each a whole line of the page.
    pub(crate) fn wide(self) -> Self {
        Self { placing: Placing { wide: true, ..self.placing }, ..self }
    }

    fn of_server(&self, subject: Subject) -> Graph {
        subject.graph(&[Side::new("", self.report, self.scenario)])
    }

    fn of_table(&self, subject: Subject, name: &str, table: &TableReport) -> Graph {
        let mut graph = subject.graph(&[Side::new("", self.report, self.scenario).of_tables([table])]);
        graph.title = format!("{}: {name}", graph.title);
        graph
    }

    fn draw(&self, graph: &Graph) -> Chart {
        graph::of_run(graph, self.placing)
    }

    /// The chart in which a finding shows: that of its worst table, or else the server's.
    pub(crate) fn of_finding(&self, finding: &Finding) -> Option<Chart> {
        Some(self.draw(&Graph::of_finding(finding, &[Side::new("", self.report, self.scenario)])?))
    }

    /// A table's dead tuples against its trigger line, if it has any.
    pub(crate) fn dead_tuples(&self, name: &str, table: &TableReport) -> Option<Chart> {
        let graph = self.of_table(Subject::DeadTuples, name, table);
        (graph.top() > 0.0).then(|| self.draw(&graph))
    }

    pub(crate) fn all_dead_tuples(&self) -> Chart {
        self.draw(&self.of_server(Subject::DeadTuples))
    }

    pub(crate) fn size(&self, name: &str, table: &TableReport) -> Chart {
        self.draw(&self.of_table(Subject::Size, name, table))
    }

    pub(crate) fn all_sizes(&self) -> Chart {
        self.draw(&self.of_server(Subject::Size))
    }

    pub(crate) fn all_visible(&self, name: &str, table: &TableReport) -> Chart {
        self.draw(&self.of_table(Subject::AllVisible, name, table))
    }

    pub(crate) fn table_xid_age(&self, name: &str, table: &TableReport) -> Chart {
        self.draw(&self.of_table(Subject::XidAge, name, table))
    }

    /// The dead entries before a queue's head, if the table is read as one.
    pub(crate) fn queue_walk(&self, name: &str, table: &TableReport) -> Option<Chart> {
        let graph = self.of_table(Subject::QueueHead, name, table);
        (graph.top() > 0.0).then(|| self.draw(&graph))
    }

    /// The cluster's XID age against those of PostgreSQL's limits that are near.
    pub(crate) fn xid_age(&self, scenario: &Scenario) -> Chart {
        self.draw(&Subject::XidAge.graph(&[Side::new("", self.report, Some(scenario))]))
    }

    pub(crate) fn vacuum_io(&self) -> Chart {
        self.draw(&self.of_server(Subject::VacuumIo))
    }

    pub(crate) fn busy_workers(&self, title: &str) -> Chart {
        let mut graph = self.of_server(Subject::Workers);
        title.clone_into(&mut graph.title);
        self.draw(&graph)
    }

    /// The workers' lanes, if they can show every vacuum.
    pub(crate) fn timeline(&self, title: &str) -> Option<Chart> {
        timeline::chart(title, self.report, self.placing.start_s)
    }
}
