//! A baseline beside its variants.

use vacsim_advisor::{Comparison, Difference, Finding, MilestoneKind, Outcome, Severity};
use vacsim_pg::human::{change, counted, date, duration};

use super::finding::{self, Action, sentence};
use crate::charts::compare::{courses, differences, heading, label, trouble};
use crate::charts::run::RunCharts;
use crate::charts::sentence_case;
use crate::document::{Card, Detail, Document, Entry};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};
use crate::words::Fact;

const HEADLINE_DIFFERENCES: usize = 3;
const LISTED_LOCKS: usize = 5;
const LISTED_UNREAD: usize = 20;
/// Variants beside the baseline in one table.
const VARIANTS_ACROSS: usize = 3;
const LISTED_DIFFERENCES: usize = 10;
const LISTED_TABLE_DIFFERENCES: usize = 6;
/// The variants that get charts of their own, the baseline included.
const DETAILED_VARIANTS: usize = 12;

/// What each variant cures and brings, and then the differences that matter. `source` names the scenario.
pub fn compare(comparison: &Comparison, source: &str, detail: Detail) -> Document {
    let mut document = Document::new("Autovacuum comparison", source, conditions(comparison), detail);
    for position in 0..comparison.variants.len() {
        document.card(verdict(comparison, position, detail));
    }
    figures(document.section("The trouble", "").charts(|| trouble(comparison)), comparison);
    document.notes(&notes(comparison), super::NOTES);
    document
}

/// How the baseline was run.
pub(super) fn conditions(comparison: &Comparison) -> String {
    let Some(Outcome { report, .. }) = comparison.variants.first() else { return String::new() };
    let seeds = counted(comparison.seeds.len() as u64, "seed");
    format!("PostgreSQL {}, {} simulated, {seeds}", report.postgres, duration(report.duration_s))
}

/// What any of the variants rests on, each sentence once. What only a variant rests on comes first.
pub(super) fn notes(comparison: &Comparison) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let mut notes: Vec<_> =
        comparison.variants.iter().flat_map(|outcome| &outcome.notes).filter(|note| seen.insert(*note)).collect();
    notes.sort_by_key(|note| comparison.variants[0].notes.contains(note));
    let stopped =
        comparison.interrupted.then(|| "It was stopped; only the variants that had ended are shown.".to_owned());
    stopped.into_iter().chain(notes.into_iter().cloned()).collect()
}

fn title(comparison: &Comparison, position: usize) -> String {
    let (heading, label) =
        (sentence_case(&heading(comparison, position)), label(&comparison.variants[position]).replace(',', ", "));
    match comparison.variants.len() {
        _ if position == 0 || heading.eq_ignore_ascii_case(&label) => heading,
        2 => format!("{heading}: {label}"),
        _ => format!("{heading} {label}"),
    }
}

fn titles<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    findings.into_iter().map(|finding| finding.kind.title()).collect::<Vec<_>>().join("; ")
}

fn troubles(outcome: &Outcome) -> String {
    match outcome.disk.as_ref().and_then(|disk| disk.full_s) {
        _ if !outcome.findings.is_empty() => titles(&outcome.findings) + ".",
        Some(_) => "Vacuum keeps up, but the disk fills.".to_owned(),
        None => "All clear.".to_owned(),
    }
}

/// That of its worst finding. A disk that fills after the run is a warning.
pub(super) fn severity(outcome: &Outcome) -> Option<Severity> {
    let disk = outcome.disk.as_ref().and_then(|disk| disk.full_s).map(|_| Severity::Warning);
    outcome.findings.iter().map(|finding| finding.severity).max().max(disk)
}

fn verdict(comparison: &Comparison, position: usize, detail: Detail) -> Card {
    let (baseline, variant) = (&comparison.variants[0], &comparison.variants[position]);
    let in_full =
        |it: &Finding| [("Finding", sentence(it)), ("Cause", it.cause.clone()), ("Remedy", it.remedy.clone())];
    let card = |tone, sentence: Option<String>, entries: Vec<Fact>| Card {
        entries: entries.into_iter().map(Entry::from).collect(),
        ..Card::new(tone, title(comparison, position), sentence).with_severity(severity(variant))
    };
    let steps = maintenance(variant, baseline, detail);
    if position == 0 {
        let others = baseline.findings.iter().skip(1).map(|it| ("Finding", sentence(it)));
        let entries = baseline.findings.iter().take(1).flat_map(in_full).chain(others).chain(steps);
        return card(Tone::Plain, baseline.findings.is_empty().then(|| troubles(baseline)), entries.collect());
    }
    let gone = titles(baseline.findings.iter().filter(|old| variant.findings.iter().all(|it| it.kind != old.kind)));
    let left =
        titles(variant.findings.iter().enumerate().filter(|(at, _)| !variant.brings.contains(at)).map(|it| it.1));
    let tone = match () {
        _ if !variant.brings.is_empty() => Tone::Warn,
        _ if !gone.is_empty() => Tone::Good,
        _ => Tone::Plain,
    };
    let lists = [("Cures", gone), ("Leaves", left), ("Brings", titles(variant.brought()))];
    let lists: Vec<_> =
        lists.iter().filter(|(_, list)| !list.is_empty()).map(|(verb, list)| format!("{verb}: {list}.")).collect();
    let moved = comparison.differences.iter().filter(|difference| difference.matters_in(position));
    let moves = moved.take(HEADLINE_DIFFERENCES).map(|Difference { metric, table, values, .. }| {
        let [from, to] = [0, position].map(|at| metric.unit().show(values[at].mean));
        let table = table.as_ref().map(|table| format!(" on {table}")).unwrap_or_default();
        format!("{}{table}: from {from} to {to}.", sentence_case(metric.label()))
    });
    let moves = Some(moves.collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty());
    let moves = ("Figures", moves.unwrap_or_else(|| "No figure differs by enough to matter.".to_owned()));
    let entries = variant.brought().flat_map(in_full).chain(steps).chain([moves]);
    card(tone, Some(if lists.is_empty() { troubles(variant) } else { lists.join(" ") }), entries.collect())
}

/// What came of its steps, and of its disk. If the scenario has several steps of its own, only `--all` has those.
fn maintenance(outcome: &Outcome, baseline: &Outcome, detail: Detail) -> Vec<Fact> {
    let disk = outcome.disk.iter().map(|disk| match disk.full_at_s {
        Some(at_s) => ("Disk", format!("{} It is full on {}.", disk.summary, date(at_s, disk.utc_offset_s))),
        None => ("Disk", disk.summary.clone()),
    });
    let unread = outcome.unread.iter().take(LISTED_UNREAD);
    let unread = unread.map(|it| ("Unread", format!("Not understood, {}:{}: {}.", it.file, it.line, it.what)));
    let locks = outcome.locks.iter().take(LISTED_LOCKS).map(|lock| ("Lock", lock.summary.clone()));
    let late =
        outcome.timeline.iter().filter(|it| it.kind == MilestoneKind::Upgrade && it.at_s > outcome.report.duration_s);
    let shared = if detail != Detail::All && baseline.maintenance.len() > 1 { &baseline.maintenance[..] } else { &[] };
    let accounts =
        outcome.maintenance.iter().filter(|own| shared.iter().all(|it| (it.step, &it.table) != (own.step, &own.table)));
    let steps = late.map(|upgrade| &upgrade.what).chain(accounts.map(|account| &account.summary));
    unread.chain(locks).chain(steps.map(|sentence| ("Step", sentence.clone()))).chain(disk).collect()
}

/// The differences as tables and charts, and on a page a fold for each side.
pub(super) fn figures(document: &mut Document, comparison: &Comparison) {
    let notable = comparison.differences.iter().take_while(|difference| difference.notable).count();
    let on_screen = if notable == 0 { LISTED_TABLE_DIFFERENCES } else { notable.min(LISTED_DIFFERENCES) };
    document.section(if notable == 0 { "Figures" } else { "Differences" }, "");
    across(document, comparison, &comparison.differences, on_screen);
    document.charts(|| differences(comparison));
    across(document.heading("Tables that differ", ""), comparison, &comparison.tables, LISTED_TABLE_DIFFERENCES);
    document.heading("The server over time", "").charts(|| courses(comparison));
    let detailed = if document.detail == Detail::Page { DETAILED_VARIANTS } else { 0 };
    document.section("Each in detail", "");
    for (position, outcome) in comparison.variants.iter().enumerate().take(detailed) {
        document.fold(position, (&title(comparison, position), &troubles(outcome)), false, |fold| {
            finding::cards(fold, &outcome.findings, Action::Tested);
            let (charts, title) =
                (RunCharts::of(&outcome.report).wide(), format!("Workers: {}", heading(comparison, position)));
            let findings = outcome.findings.iter().chain(&comparison.variants[0].findings);
            fold.charts(|| {
                findings
                    .filter_map(|it| charts.of_finding(it))
                    .take(1)
                    .chain([charts.timeline(&title).unwrap_or_else(|| charts.busy_workers(&title))])
            });
        });
    }
}

/// In as many tables as the variants need.
fn across(document: &mut Document, comparison: &Comparison, differences: &[Difference], on_screen: usize) {
    let applies = |it: &&Difference| {
        let show = |value: f64| it.metric.unit().show(value);
        document.detail == Detail::All || it.values.iter().any(|value| show(value.mean) != show(0.0))
    };
    let shown: Vec<_> = differences.iter().filter(applies).take(document.most(on_screen)).collect();
    document.is_cut |= document.is_screen() && shown.len() < differences.len();
    let columns: Vec<_> =
        (0..comparison.variants.len()).map(|position| (position, heading(comparison, position))).collect();
    let Some((baseline, variants)) = columns.split_at_checked(1) else { return };
    for some in variants.chunks(VARIANTS_ACROSS).chain(variants.is_empty().then_some(variants)) {
        document.table(difference_table(&[baseline, some].concat(), &shown), usize::MAX);
    }
}

/// `columns` are the positions of some variants, with their headings.
fn difference_table(columns: &[(usize, String)], differences: &[&Difference]) -> Table {
    let headings = columns.iter().map(|(_, heading)| (heading.clone(), Right));
    let mut rows = Table::new([(String::new(), Left)].into_iter().chain(headings));
    for difference in differences {
        let Difference { metric, values, .. } = difference;
        let name = difference.table.iter().map(String::as_str).chain([metric.label()]).collect::<Vec<_>>().join(": ");
        let cell = |position: usize| {
            let (before, after) = (values[0].mean, values[position].mean);
            let tone = match metric.more_is_better().filter(|_| difference.matters_in(position)) {
                Some(more) if more == (after > before) => Tone::Good,
                Some(_) => Tone::Bad,
                None => Tone::Plain,
            };
            let [from, to] = [before, after].map(|value| metric.unit().show(value));
            let change = if from == to { change(before, before) } else { change(before, after) };
            Cell::toned(tone, if position == 0 { to } else { format!("{to} ({change})") })
        };
        rows.row([name.into()].into_iter().chain(columns.iter().map(|(position, _)| cell(*position))));
    }
    rows
}
