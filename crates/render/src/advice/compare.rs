//! The words and tables of a comparison.

use vacsim_advisor::{Comparison, Difference, Finding, MilestoneKind, Outcome, Severity};
use vacsim_pg::human::{change, counted, date, duration};

use crate::charts::sentence_case;
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};

const HEADLINE_DIFFERENCES: usize = 3;
const LISTED_LOCKS: usize = 5;
const LISTED_UNREAD: usize = 20;

/// How the baseline was run.
pub(crate) fn conditions(comparison: &Comparison) -> String {
    let Some(Outcome { report, .. }) = comparison.variants.first() else { return String::new() };
    let seeds = counted(comparison.seeds.len() as u64, "seed");
    format!("PostgreSQL {}, {} simulated, {seeds}", report.postgres, duration(report.duration_s))
}

/// What any of the variants rests on, each sentence once. What only a variant rests on comes first.
pub(crate) fn notes(comparison: &Comparison) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let mut notes: Vec<_> =
        comparison.variants.iter().flat_map(|outcome| &outcome.notes).filter(|note| seen.insert(*note)).collect();
    notes.sort_by_key(|note| comparison.variants[0].notes.contains(note));
    let stopped =
        comparison.interrupted.then(|| "It was stopped; only the variants that had ended are shown.".to_owned());
    stopped.into_iter().chain(notes.into_iter().cloned()).collect()
}

pub(crate) fn troubles(outcome: &Outcome) -> String {
    let titles: Vec<_> = outcome.findings.iter().map(|finding| finding.kind.title()).collect();
    let fills = outcome.disk.as_ref().is_some_and(|disk| disk.full_s.is_some());
    if titles.is_empty() {
        if fills { "Vacuum keeps up." } else { "All clear." }.to_owned()
    } else {
        format!("{}.", titles.join("; "))
    }
}

/// A finding with its time.
pub(crate) fn sentence(finding: &Finding) -> String {
    let when = finding.when().filter(|_| finding.first_s >= Some(1.0)).map(|when| format!(" {when}"));
    format!("{}: {}{}", finding.kind.title(), finding.symptom, when.unwrap_or_default())
}

pub(crate) fn verdict(comparison: &Comparison, position: usize) -> (Tone, Vec<String>) {
    if position == 0 {
        let baseline = &comparison.variants[0];
        let symptoms = baseline.findings.iter().map(sentence);
        let clear = baseline.findings.is_empty().then(|| troubles(baseline));
        return (tone_of(baseline, Tone::Plain), symptoms.chain(clear).chain(maintenance(baseline)).collect());
    }
    let (baseline, variant) = (&comparison.variants[0], &comparison.variants[position]);
    let titles = |findings: Vec<&Finding>| findings.into_iter().map(|finding| finding.kind.title()).collect::<Vec<_>>();
    let gone = baseline.findings.iter().filter(|old| variant.findings.iter().all(|finding| finding.kind != old.kind));
    let left = variant.findings.iter().enumerate().filter(|(at, _)| !variant.brings.contains(at)).map(|(_, it)| it);
    let [gone, left, new] = [gone.collect(), left.collect(), variant.brought().collect()].map(titles);
    let tone = match () {
        _ if !new.is_empty() => Tone::Warn,
        _ if !gone.is_empty() => Tone::Good,
        _ => Tone::Plain,
    };
    let tone = tone_of(variant, tone);
    let lists = [("Cures", gone), ("Leaves", left), ("Brings", new)].into_iter().filter(|(_, list)| !list.is_empty());
    let findings: Vec<_> = lists.map(|(verb, list)| format!("{verb}: {}.", list.join("; "))).collect();
    let moved = comparison.differences.iter().filter(|difference| difference.matters_in(position));
    let moves = moved.take(HEADLINE_DIFFERENCES).map(|Difference { metric, table, values, .. }| {
        let [from, to] = [0, position].map(|at| metric.unit().show(values[at].mean));
        let table = table.as_ref().map(|table| format!(" on {table}")).unwrap_or_default();
        format!("{}{table}: from {from} to {to}.", sentence_case(metric.label()))
    });
    let moves = Some(moves.collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty());
    let findings = if findings.is_empty() { troubles(variant) } else { findings.join(" ") };
    let moves = moves.unwrap_or_else(|| "No figure differs by enough to matter.".to_owned());
    let fills = variant.disk.as_ref().and_then(|disk| disk.full_s).is_some_and(|at| at <= variant.report.duration_s);
    (
        if fills { Tone::Bad } else { tone },
        [findings]
            .into_iter()
            .chain(variant.brought().map(sentence))
            .chain(maintenance(variant))
            .chain([moves])
            .collect(),
    )
}

/// Whatever a variant cures, it is not shown as good while a warning or worse remains.
pub(crate) fn tone_of(outcome: &Outcome, otherwise: Tone) -> Tone {
    match outcome.findings.iter().map(|finding| finding.severity).max() {
        Some(Severity::Critical) => Tone::Bad,
        Some(Severity::Warning) => Tone::Warn,
        _ => otherwise,
    }
}

fn maintenance(outcome: &Outcome) -> impl Iterator<Item = String> {
    let disk = outcome.disk.iter().map(|disk| match disk.full_at_s {
        Some(at_s) => format!("{} It is full on {}.", disk.summary, date(at_s, disk.utc_offset_s)),
        None => disk.summary.clone(),
    });
    let unread = outcome
        .unread
        .iter()
        .take(LISTED_UNREAD)
        .map(|it| format!("Not understood, {}:{}: {}.", it.file, it.line, it.what));
    let locks = outcome.locks.iter().take(LISTED_LOCKS).map(|lock| lock.summary.clone());
    let late =
        outcome.timeline.iter().filter(|it| it.kind == MilestoneKind::Upgrade && it.at_s > outcome.report.duration_s);
    let accounts = outcome.maintenance.iter().map(|account| account.summary.clone());
    unread.chain(late.map(|upgrade| upgrade.what.clone())).chain(locks).chain(accounts).chain(disk)
}

/// `columns` are the positions of some variants, with their headings.
pub(crate) fn difference_table(columns: &[(usize, String)], differences: &[Difference]) -> Table {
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
            let change = if position == 0 { String::new() } else { format!(" ({})", change(before, after)) };
            Cell::toned(tone, metric.unit().show(after) + &change)
        };
        rows.row([name.into()].into_iter().chain(columns.iter().map(|(position, _)| cell(*position))));
    }
    rows
}
