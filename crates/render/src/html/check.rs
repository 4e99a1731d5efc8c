//! The page of a check.

use vacsim_check::Check;
use vacsim_pg::human::{counted, duration};

use super::document::{Document, MAX_ROWS};
use super::page::Page;
use crate::charts::check::{courses, ratios};
use crate::terminal::Tone;
use crate::text::check::{cause_title, command, figures, goals, goals_title, name, notes, overview, settings, verdict};

const OPEN_TABLES: usize = 3;
/// Past this size, further tables get their figures and no charts.
const CHARTED_BYTES: usize = 2 << 20;

/// A scenario beside its server. `source` is the command's arguments, already quoted.
pub fn check(check: &Check, source: &str) -> Page {
    let mut page = Document::default();
    page.section("Findings");
    let (tone, title, sentence) = verdict(check);
    page.verdict(tone, title, &[sentence]);
    for (title, table) in [("Settings".to_owned(), settings(check)), (goals_title(check), goals(check))] {
        if !table.is_empty() {
            page.heading(&title);
            page.table(&table);
        }
    }
    for (position, cause) in check.causes.iter().enumerate() {
        page.verdict(Tone::Warn, &cause_title(position, cause), std::slice::from_ref(&cause.explanation));
        command(cause, source).iter().for_each(|command| page.script("Try it", command));
    }
    page.section("Tables");
    page.linked_table(&overview(check, usize::MAX), MAX_ROWS);
    for (position, table) in check.tables.iter().enumerate().take(MAX_ROWS) {
        let (name, gaps) = (name(check, table), table.gaps().count() as u64);
        let aside = if gaps == 0 { "agrees".to_owned() } else { format!("{} off", counted(gaps, "figure")) };
        page.fold(position, (&name, &aside), position < OPEN_TABLES, |fold| {
            if fold.size() < CHARTED_BYTES {
                fold.charts(ratios(&name, table).into_iter().chain(courses(&name, table)));
            }
            fold.table(&figures(table, |_| true));
        });
    }
    page.notes(&notes(check));
    let log = check.log_s.map(|log_s| format!(" against a log of {}", duration(log_s))).unwrap_or_default();
    let conditions = format!("{} simulated{log}, {}", duration(check.run_s), counted(check.seeds.len() as u64, "seed"));
    page.finish(
        if check.sampled_s.is_some() { "Prediction against a server" } else { "Prediction against a log" },
        source,
        &conditions,
    )
}
