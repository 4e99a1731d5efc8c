//! A run, or some of its tables, as the source of a chart's lines.

use vacsim::report::TableReport;
use vacsim::{Report, Scenario};

/// One of the runs in a chart.
#[derive(Clone, Debug)]
pub struct Side<'a> {
    pub(super) label: String,
    pub(super) report: &'a Report,
    /// It gives the limits that are settings, and the steps to mark.
    pub(super) scenario: Option<&'a Scenario>,
    /// None for the whole server.
    chosen: Option<Vec<&'a TableReport>>,
}

impl<'a> Side<'a> {
    /// The whole server of a run. Notes call it `label` if there are several.
    pub fn new(label: &str, report: &'a Report, scenario: Option<&'a Scenario>) -> Self {
        Self { label: label.to_owned(), report, scenario, chosen: None }
    }

    /// Only some of its tables, which are added up.
    pub fn of_tables(self, tables: impl IntoIterator<Item = &'a TableReport>) -> Self {
        Self { chosen: Some(tables.into_iter().collect()), ..self }
    }

    pub(super) fn is_server(&self) -> bool {
        self.chosen.is_none()
    }

    pub(super) fn tables(&self) -> Vec<&'a TableReport> {
        self.chosen.clone().unwrap_or_else(|| self.report.tables.iter().collect())
    }

    /// Its table, if it has just one.
    pub(super) fn only_table(&self) -> Option<&'a TableReport> {
        self.chosen.as_ref().filter(|tables| tables.len() == 1).map(|tables| tables[0])
    }

    /// A series of each table, joined sample by sample.
    pub(super) fn joined(&self, join: fn(f64, f64) -> f64, of: impl Fn(&TableReport) -> Vec<f64>) -> Vec<f64> {
        let series = self.tables().into_iter().map(of).filter(|values| !values.is_empty());
        series.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| join(a, b)).collect()).unwrap_or_default()
    }

    pub(super) fn sum(&self, of: impl Fn(&TableReport) -> Vec<f64>) -> Vec<f64> {
        self.joined(|a, b| a + b, of)
    }
}
