//! A result without its charts: findings, headline figures, and a row for each table.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;
use vacsim::Report;
use vacsim_advisor::{Baseline, Comparison, Difference, Evaluation, Finding, FindingKind, Metric, Names, Spread};
use vacsim_pg::human;
use vacsim_pg::page::PAGE_BYTES;

use crate::edits::{self, Edit};

const HEADLINE_METRICS: [Metric; 6] = [
    Metric::DeadTuplesMean,
    Metric::BloatBytes,
    Metric::XidAgePeak,
    Metric::LongestVacuum,
    Metric::VacuumSeconds,
    Metric::VacuumIo,
];
/// These lead the figures if they reach a second.
const OUTAGE_METRICS: [Metric; 2] = [Metric::Stopped, Metric::Blocked];

/// A range that is narrower than this share of its upper end is left out.
const MIN_SHOWN_RANGE: f64 = 0.05;

/// How far a result has been worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Precision {
    /// With `--scale quick`.
    Rough,
    /// As `vacsim run` gives it.
    Full,
    /// With the runs that give it a range.
    Ranged,
}

#[derive(Serialize)]
pub(crate) struct Overview {
    id: u64,
    precision: Precision,
    /// The changes as `compare --with` takes them, quoted for a shell; none without a change.
    variant: Option<String>,
    duration_s: f64,
    /// What the ranges are taken over.
    range_basis: &'static str,
    findings: Vec<Entry>,
    /// What came of the maintenance, and when the disk is full.
    maintenance: Vec<String>,
    figures: Vec<Figure>,
    /// For each side, the figures of the scenario's tables, in its order.
    tables: Vec<Vec<TableFigures>>,
    worst_table: usize,
    notes: Vec<String>,
}

/// A finding, and what the changes do to it.
#[derive(Serialize)]
struct Entry {
    fate: Fate,
    title: &'static str,
    /// The positions in the scenario of the tables that it is about.
    positions: Vec<usize>,
    /// Of one that remains: the tables that no longer have it, and those that have it only now.
    cured_tables: Vec<String>,
    new_tables: Vec<String>,
    /// The ways to try its remedy.
    trials: Vec<Vec<Edit>>,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Fate {
    /// There is no change.
    Present,
    New,
    Remains,
    Cured,
}

#[derive(Serialize)]
struct Figure {
    label: &'static str,
    /// For each side.
    values: Vec<String>,
    /// Of the last side, if its runs differ.
    range: Option<String>,
    /// Whether the change is for the better, if it is big enough to matter.
    better: Option<bool>,
    change: Option<String>,
}

/// A table with its partitions and its TOAST table.
#[derive(Clone, Default, Serialize)]
struct TableFigures {
    size_bytes: u64,
    bloat_bytes: u64,
    dead_tuples_mean: f64,
    xid_age_peak: u64,
    vacuums: u64,
    longest_vacuum_s: f64,
    /// The share by which sampling may have moved its dead tuples or its size.
    sampling_error: f64,
}

pub(crate) fn overview(id: u64, precision: Precision, baseline: &Evaluation, variant: Option<&Evaluation>) -> Overview {
    let sides: Vec<_> = [baseline].into_iter().chain(variant).collect();
    let count = baseline.scenario().tables.len();
    let tables: Vec<_> = sides.iter().map(|side| table_figures(&side.outcome().report, count)).collect();
    let blamed = entries(baseline, None).into_iter().flat_map(|entry| entry.positions).find(|table| *table < count);
    let most_bloated = (0..count).max_by_key(|table| (tables[0][*table].bloat_bytes, tables[0][*table].size_bytes));
    let mut seen = HashSet::new();
    let notes = sides.iter().flat_map(|side| &side.outcome().notes).filter(|note| seen.insert(*note));
    let latest = variant.unwrap_or(baseline).outcome();
    let is_captured = baseline.scenario().tables.iter().any(|table| table.doubt.is_some());
    // The steps that a variant adds come after those that it keeps.
    let steps = &variant.unwrap_or(baseline).scenario().steps;
    let own_steps = steps.iter().take_while(|step| baseline.scenario().steps.contains(step)).count();
    let accounts = latest.maintenance.iter().filter(|account| account.step >= own_steps).map(|it| it.summary.clone());
    Overview {
        maintenance: accounts.chain(latest.disk.iter().map(|disk| disk.summary.clone())).collect(),
        id,
        precision,
        variant: variant.map(|variant| vacsim_change::shell_quote(&variant.outcome().label)),
        duration_s: sides.iter().map(|side| side.outcome().report.duration_s).fold(0.0, f64::max),
        range_basis: if is_captured { "Lightest to heaviest likely load" } else { "Range over three seeds" },
        findings: entries(baseline, variant),
        figures: figures(baseline, variant),
        worst_table: blamed.or(most_bloated).unwrap_or_default(),
        tables,
        notes: notes.cloned().collect(),
    }
}

fn entries(baseline: &Evaluation, variant: Option<&Evaluation>) -> Vec<Entry> {
    let of_side = |side: &Evaluation, fate: &dyn Fn(&Finding) -> Option<Fate>| {
        let (positions, scenario) = (table_positions(&side.outcome().report), Baseline::new(side.scenario().clone()));
        let entry = |finding: &Finding| {
            let positions = finding.tables.iter().filter_map(|name| positions.get(name).copied()).collect();
            let variants = finding.compare.windows(2).filter(|pair| pair[0] == "--with");
            let trials = variants.filter_map(|pair| edits::of_variant(&scenario, &pair[1])).collect();
            Some(Entry {
                trials,
                cured_tables: Vec::new(),
                new_tables: Vec::new(),
                fate: fate(finding)?,
                title: finding.kind.title(),
                positions,
                finding: finding.clone(),
            })
        };
        side.outcome().findings.iter().filter_map(entry).collect::<Vec<_>>()
    };
    let Some(variant) = variant else { return of_side(baseline, &|_| Some(Fate::Present)) };
    let has = |side: &Evaluation, finding: &Finding| side.outcome().findings.iter().any(|it| it.kind == finding.kind);
    let mut entries = of_side(variant, &|finding| Some(if has(baseline, finding) { Fate::Remains } else { Fate::New }));
    for entry in entries.iter_mut().filter(|entry| entry.fate == Fate::Remains) {
        let [before, after] = [baseline, variant].map(|side| tables_with(side, entry.finding.kind));
        let listed = |tables: &BTreeSet<&String>| tables.iter().map(|name| (*name).clone()).collect();
        (entry.cured_tables, entry.new_tables) = (listed(&(&before - &after)), listed(&(&after - &before)));
    }
    entries.extend(of_side(baseline, &|finding| (!has(variant, finding)).then_some(Fate::Cured)));
    entries.sort_by_key(|entry| entry.fate);
    entries
}

fn tables_with(side: &Evaluation, kind: FindingKind) -> BTreeSet<&String> {
    side.outcome().findings.iter().filter(|finding| finding.kind == kind).flat_map(|finding| &finding.tables).collect()
}

/// By the names that findings use.
fn table_positions(report: &Report) -> HashMap<String, usize> {
    let names = Names::of(report);
    report.tables.iter().map(|table| (names.short(&table.database, &table.table), table.source)).collect()
}

fn figures(baseline: &Evaluation, variant: Option<&Evaluation>) -> Vec<Figure> {
    let (latest, sides) = (variant.unwrap_or(baseline), 1 + variant.iter().len());
    let (comparison, ranges) = (Comparison::between(baseline, latest), latest.ranges());
    let find = |metric: Metric| comparison.differences.iter().find(|difference| difference.metric == metric);
    let outages =
        OUTAGE_METRICS.into_iter().filter_map(find).filter(|it| it.values.iter().any(|value| value.max >= 1.0));
    let figure = |difference: &Difference| {
        let (metric, before, after) = (difference.metric, difference.values[0].mean, difference.values[1].mean);
        let Spread { min, max, .. } = ranges[&metric];
        let [low, high] = [min, max].map(|value| metric.unit().show(value));
        let matters = difference.matters_in(1);
        Figure {
            label: if metric == Metric::VacuumIo { "vacuum I/O" } else { metric.label() },
            values: [before, after].into_iter().take(sides).map(|value| metric.unit().show(value)).collect(),
            range: (max - min > MIN_SHOWN_RANGE * max).then(|| format!("{low} to {high}")),
            better: metric.more_is_better().filter(|_| matters).map(|more| more == (after > before)),
            change: matters.then(|| human::change(before, after)),
        }
    };
    outages.chain(HEADLINE_METRICS.into_iter().filter_map(find)).take(HEADLINE_METRICS.len()).map(figure).collect()
}

fn table_figures(report: &Report, count: usize) -> Vec<TableFigures> {
    let mut rows = vec![TableFigures::default(); count];
    for table in &report.tables {
        let Some(row) = rows.get_mut(table.source) else { continue };
        row.size_bytes += (table.heap_pages + table.index_pages) * u64::from(PAGE_BYTES);
        row.bloat_bytes += table.wasted_pages() * u64::from(PAGE_BYTES);
        row.dead_tuples_mean += table.dead_tuples_mean;
        row.xid_age_peak = row.xid_age_peak.max(table.xid_age_peak);
        let error = &table.sampling.error;
        row.sampling_error =
            row.sampling_error.max(error.dead_tuples_mean).max(error.heap_pages).max(error.index_pages);
        row.vacuums += table.totals.count;
        row.longest_vacuum_s =
            row.longest_vacuum_s.max(table.totals.longest_s).max(table.vacuum_running_s.unwrap_or(0.0));
    }
    rows
}
