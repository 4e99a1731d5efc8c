//! The page of a server's log.

use vacsim_advisor::Finding;
use vacsim_ingest::log::Summary;

use super::document::Document;
use super::page::Page;
use crate::charts::log::{LogActivity, table_times};
use crate::terminal::Tone;
use crate::text::log::{BLIND_SPOT, NO_FINDING, headline, notes, tables, trouble};

/// What a log shows: findings, the load over time, and a line for each table. `source` names its files.
pub fn log(summary: &Summary, activity: &LogActivity, findings: &[Finding], source: &str) -> Page {
    let mut page = Document::default();
    page.section("Findings");
    if findings.is_empty() {
        page.verdict(Tone::Plain, NO_FINDING, &[BLIND_SPOT.to_owned()]);
    }
    findings.iter().for_each(|finding| page.finding(finding, None));
    let messages = trouble(summary);
    if !messages.is_empty() {
        page.list(&messages);
    }
    if !summary.tables.is_empty() {
        page.section("Vacuums");
        page.charts(activity.charts().into_iter().chain(table_times(summary)));
        page.table(&tables(&summary.tables));
    }
    page.notes(&notes(summary));
    page.finish("Autovacuum in a log", source, &headline(summary))
}
