//! A grid of variants, each run with several seeds.

use std::collections::{BTreeMap, HashSet};
use std::str::FromStr;

use serde::Serialize;
use vacsim::report::RelationName;
use vacsim::{Report, Scenario, SimTime};
use vacsim_change::{Change, Variant, name_and_value};
use vacsim_findings::{Finding, FindingKind, Severity};

use crate::baseline::{Baseline, is_hypothetical};
use crate::error::Error;
use crate::facts::findings;
use crate::maintenance::Disk;
use crate::measure::Figures;
use crate::metric::{Metric, Spread};
use crate::runner::{Runner, cautions};

const MAX_VALUES: usize = 1000;
const MAX_POINTS: u64 = 100_000;
const MAX_RUNS: u64 = 1_000_000;
/// Warnings quote figures, so each point may have its own.
const MAX_NOTES: usize = 20;

/// How many times the least of these figures a batch size may have, and still count as one that vacuum keeps up with.
const BATCH_ALLOWANCES: [(Metric, f64); 2] = [(Metric::HeapBytes, 1.1), (Metric::DeadTuplesPeak, 1.5)];

/// The results of a grid of variants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Sweep {
    /// What was varied.
    pub axes: Vec<Axis>,
    /// The seeds that each point ran with.
    pub seeds: Vec<u64>,
    /// The part of the grid that was run, if not all.
    pub shard: Option<Shard>,
    /// The table that the figures are about; none for the whole server.
    pub table: Option<String>,
    /// That table by its full name.
    pub relation: Option<RelationName>,
    /// The points in grid order: the last axis varies fastest.
    pub points: Vec<Point>,
    /// The scenario as it is. It has the number and the values of the one point that gives the same, or else 0 and none.
    pub present: Option<Point>,
    /// The number of the point to choose; none if no point is better than the present, or none is free of warnings.
    pub choice: Option<usize>,
    /// For each kind that is the worst finding of a point, that of the first such point.
    pub findings: Vec<Finding>,
    /// With an axis of `batch` or `pause`, the number of the quickest point with which vacuum keeps up.
    pub best_batch: Option<usize>,
    /// What the results rest on, a sentence each.
    pub notes: Vec<String>,
    /// It was stopped, and has only the points that had ended.
    pub interrupted: bool,
}

/// One thing that a sweep varies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Axis {
    /// The name of any [`Change`].
    pub name: String,
    /// Its values, as written.
    pub values: Vec<String>,
}

/// One of several equal parts of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Shard {
    /// Which part, from 1.
    pub index: usize,
    /// Of how many.
    pub count: usize,
}

/// One point of the grid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Point {
    /// Its position in the whole grid, from 1.
    pub point: usize,
    /// Its value on each axis.
    pub values: Vec<String>,
    /// It uses something that PostgreSQL lacks.
    pub hypothetical: bool,
    /// Its worst finding, on the first seed.
    pub finding: Option<FindingKind>,
    /// How bad that is.
    pub severity: Option<Severity>,
    /// When its disk is full, if it gives a capacity; see [`Disk::full_s`].
    pub disk_full_s: Option<f64>,
    /// Every metric.
    pub figures: BTreeMap<Metric, Spread>,
}

/// What to sweep over.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Grid {
    /// Every combination of their values is a point. Without any, the baseline is the only one.
    pub axes: Vec<Axis>,
    /// The part to run, if not all.
    pub shard: Option<Shard>,
    /// The table, with its partitions and TOAST, whose figures are wanted; none for the whole server's.
    pub table: Option<String>,
}

/// Runs every point of a grid with each of the runner's seeds. Every point is checked before any is run.
pub fn sweep(baseline: &Baseline, grid: &Grid, runner: Runner<'_>) -> Result<Sweep, Error> {
    let (seeds, points) = (runner.seeds()?, grid.points()?);
    Error::unless_at_most("runs", (points.len() * seeds.len()) as u64, MAX_RUNS)?;
    points.iter().try_for_each(|point| grid.scenario(baseline, *point).map(drop))?;
    // The scenario as it is comes last.
    let job = |at: usize| {
        let point = points.get(at / seeds.len());
        let scenario = point.map_or_else(|| Ok(baseline.scenario.clone()), |point| grid.scenario(baseline, *point))?;
        Ok((scenario, runner.options.with_seed(seeds[at % seeds.len()])))
    };
    let digest = |_, scenario: Scenario, report: Report| Digest {
        figures: grid.figures(&scenario, &report),
        hypothetical: is_hypothetical(&scenario),
        finding: findings(&scenario, &report).into_iter().next(),
        disk_full_s: Disk::of(&scenario, &report).and_then(|disk| disk.full_s),
        notes: cautions(&report),
    };
    let runs = runner.batch("Runs", (points.len() + 1) * seeds.len(), job, digest)?;
    let Grid { axes, shard, table } = grid.clone();
    let position = table.as_ref().and_then(|name| baseline.scenario.table_position(name));
    let relation = position.map(|position| (&baseline.scenario.tables[position]).into());
    let mut sweep = Sweep { axes, shard, table, relation, ..Sweep::default() };
    for (at, runs) in runs.chunks(seeds.len()).enumerate() {
        let Some(runs) = runs.iter().map(Option::as_ref).collect::<Option<Vec<_>>>() else { continue };
        let (first, finding) = (runs[0], runs[0].finding.as_ref());
        let result = Point {
            hypothetical: first.hypothetical,
            finding: finding.map(|finding| finding.kind),
            severity: finding.map(|finding| finding.severity),
            disk_full_s: first.disk_full_s,
            figures: Figures::spreads(runs.iter().map(|run| &run.figures)),
            ..Point::default()
        };
        let Some(point) = points.get(at) else {
            let same: Vec<_> = sweep.points.iter().filter(|point| point.figures == result.figures).collect();
            sweep.present = Some(if let [only] = same[..] { only.clone() } else { result });
            break;
        };
        for note in &first.notes {
            if sweep.notes.len() < MAX_NOTES && !sweep.notes.contains(note) {
                sweep.notes.push(note.clone());
            }
        }
        sweep.findings.extend(finding.filter(|new| sweep.findings.iter().all(|it| it.kind != new.kind)).cloned());
        let values = grid.values(*point).into_iter().map(str::to_owned).collect();
        sweep.points.push(Point { point: point + 1, values, ..result });
    }
    let varies_batches = grid.axes.iter().any(|axis| ["batch", "pause"].contains(&axis.name.to_lowercase().as_str()));
    let best_batch = best_batch(&sweep.points, baseline.scenario.duration).filter(|_| varies_batches);
    let interrupted = sweep.points.len() < points.len();
    // A part of the grid may lack the best point.
    let choice = if varies_batches { best_batch } else { choice(&sweep) }.filter(|_| !interrupted && shard.is_none());
    Ok(Sweep { seeds, best_batch, choice, interrupted, ..sweep })
}

impl Point {
    /// How bad it is, with its disk.
    pub fn trouble(&self) -> Option<Severity> {
        self.severity.max(self.disk_full_s.map(|_| Severity::Warning))
    }
}

/// Of the values that are milder than the present under every load of the grid, the mildest, and then the cheapest in I/O.
fn choice(sweep: &Sweep) -> Option<usize> {
    let mut by_values = BTreeMap::<Vec<_>, Vec<_>>::new();
    for point in sweep.points.iter().filter(|point| !point.hypothetical) {
        let values = point.values.iter().zip(&sweep.axes).filter(|(_, axis)| !axis.is_circumstance());
        by_values.entry(values.map(|(value, _)| value).collect()).or_default().push(point);
    }
    let rank = |point: &&Point| (point.trouble(), point.figures[&Metric::VacuumIo].mean as u64);
    let hardest = by_values.into_iter().filter(|(values, _)| !values.is_empty());
    let best = hardest.filter_map(|(_, points)| points.into_iter().max_by_key(rank)).min_by_key(rank)?;
    (best.trouble() < sweep.present.as_ref()?.trouble() && best.trouble() < Some(Severity::Warning))
        .then_some(best.point)
}

/// The quickest point that is about as gentle as the gentlest. Only those whose batches end within the run count.
fn best_batch(points: &[Point], duration: Option<SimTime>) -> Option<usize> {
    let mean = |point: &Point, metric| point.figures[&metric].mean;
    let ends = |point: &&Point| duration.is_none_or(|end| mean(point, Metric::LastBatch) <= end.as_secs_f64());
    let mut gentle: Vec<_> = points.iter().filter(ends).collect();
    let harm = |point: &Point| point.severity.filter(|severity| *severity >= Severity::Warning);
    let mildest = gentle.iter().map(|point| harm(point)).min()?;
    gentle.retain(|point| harm(point) == mildest);
    for (metric, allowance) in BATCH_ALLOWANCES {
        let least = gentle.iter().map(|point| mean(point, metric)).fold(f64::INFINITY, f64::min);
        gentle.retain(|point| mean(point, metric) <= allowance * least);
    }
    let quickest = gentle.into_iter().min_by(|a, b| mean(a, Metric::LastBatch).total_cmp(&mean(b, Metric::LastBatch)));
    quickest.map(|point| point.point)
}

/// What is kept of one run.
struct Digest {
    figures: Figures,
    hypothetical: bool,
    finding: Option<Finding>,
    disk_full_s: Option<f64>,
    notes: Vec<String>,
}

impl Axis {
    /// Whether it befalls a server, as its load does, and is not for its administrator to choose.
    pub fn is_circumstance(&self) -> bool {
        matches!(self.name.to_lowercase().rsplit('.').next(), Some("load" | "growth" | "hold"))
    }
}

impl Grid {
    /// The whole grid of these axes.
    pub fn new(axes: Vec<Axis>) -> Self {
        Self { axes, ..Self::default() }
    }

    /// The positions of the shard's points. Shards take turns, so that each gets its share of the slow ones.
    fn points(&self) -> Result<Vec<usize>, Error> {
        let mut names = HashSet::new();
        if let Some(axis) = self.axes.iter().find(|axis| !names.insert(axis.name.to_lowercase())) {
            return Err(Error::variant(&axis.name, "it is varied twice; list all its values once"));
        }
        let size = self.axes.iter().fold(1_u64, |size, axis| size.saturating_mul(axis.values.len() as u64));
        Error::unless_at_most("points", size, MAX_POINTS)?;
        let (first, stride) = self.shard.map_or((0, 1), |shard| (shard.index - 1, shard.count));
        Ok((first..size as usize).step_by(stride).collect())
    }

    fn values(&self, mut point: usize) -> Vec<&str> {
        let mut values = vec![""; self.axes.len()];
        for (value, axis) in values.iter_mut().zip(&self.axes).rev() {
            *value = &axis.values[point % axis.values.len()];
            point /= axis.values.len();
        }
        values
    }

    fn scenario(&self, baseline: &Baseline, point: usize) -> Result<Scenario, Error> {
        let changes: Vec<_> = self.axes.iter().map(|axis| axis.name.as_str()).zip(self.values(point)).collect();
        let written = changes.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(",");
        let variant: Result<Variant, _> = changes.iter().map(|(name, value)| Change::named(name, value)).collect();
        let scenario = variant
            .and_then(|variant| baseline.changed(&variant))
            .map_err(|reason| Error::variant(&written, reason))?;
        match &self.table {
            Some(table) if scenario.table_position(table).is_none() => {
                let hint = vacsim_pg::hint(table, scenario.tables.iter().map(|table| table.name.as_str()));
                Err(Error::variant(table, format_args!("the scenario has no such table{hint}")))
            }
            _ => Ok(scenario),
        }
    }

    fn figures(&self, scenario: &Scenario, report: &Report) -> Figures {
        let server = Figures::of_server(scenario, report);
        let Some(source) = self.table.as_ref().and_then(|name| scenario.table_position(name)) else { return server };
        server.of_tables(report, &report.tables.iter().filter(|table| table.source == source).collect::<Vec<_>>())
    }
}

impl FromStr for Axis {
    type Err = Error;

    /// `NAME=A,B,C`. In the place of a value may stand a range: `13..18`, `0.5..2:0.5` or `200..3200:x2`.
    fn from_str(written: &str) -> Result<Self, Error> {
        let refuse = |reason: &str| Error::variant(written, reason);
        let usage = "write NAME=VALUE,VALUE,... as in autovacuum_naptime=10s,1min";
        let (name, list) = name_and_value(written).filter(|(name, _)| !name.is_empty()).ok_or_else(|| refuse(usage))?;
        let mut values = Vec::new();
        for value in list.split(',').map(str::trim).filter(|value| !value.is_empty()) {
            match value
                .split_once("..")
                .filter(|_| !["file", "migration"].iter().any(|it| name.eq_ignore_ascii_case(it)))
            {
                Some((from, rest)) => values.extend(range(from, rest).ok_or_else(|| {
                    refuse("write a range of plain numbers, rising, as 13..18, 0.5..2:0.5 or 200..3200:x2")
                })?),
                None => values.push(value.to_owned()),
            }
            if values.len() > MAX_VALUES {
                return Err(refuse(&format!("an axis has at most {MAX_VALUES} values; take a longer step")));
            }
        }
        let mut seen = HashSet::new();
        values.retain(|value| seen.insert(value.clone()));
        if values.is_empty() { Err(refuse(usage)) } else { Ok(Self { name: name.to_owned(), values }) }
    }
}

/// The values of a range, or one more than an axis may have.
fn range(from: &str, rest: &str) -> Option<Vec<String>> {
    let number = |text: &str| text.trim().replace('_', "").parse::<f64>().ok().filter(|number| number.is_finite());
    let (to, step) = rest.split_once(':').unwrap_or((rest, "1"));
    let (from, to) = (number(from)?, number(to)?);
    let (factor, step) = match step.trim().strip_prefix(['x', 'X']) {
        Some(factor) => (number(factor).filter(|factor| *factor > 1.0 && from > 0.0)?, 0.0),
        None => (1.0, number(step).filter(|step| *step > 0.0)?),
    };
    // Twelve digits hide the error of binary fractions.
    let value = |at: i32| number(&format!("{:.11e}", from * factor.powi(at) + step * f64::from(at)));
    let values = (0..).map_while(value).take_while(|value| *value <= to).take(MAX_VALUES + 1);
    (from <= to).then(|| values.map(|value| value.to_string()).collect())
}

impl FromStr for Shard {
    type Err = Error;

    /// `I/N`, where I counts from 1.
    fn from_str(written: &str) -> Result<Self, Error> {
        let number = |text: &str| text.trim().parse::<usize>().ok();
        let parts = written.split_once('/').and_then(|(index, count)| number(index).zip(number(count)));
        let shard = parts.filter(|(index, count)| (1..=*count).contains(index));
        let usage = || Error::variant(written, "write I/N with I from 1 to N, such as 2/8");
        shard.map(|(index, count)| Self { index, count }).ok_or_else(usage)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(written: &str) -> Vec<String> {
        written.parse::<Axis>().unwrap().values
    }

    #[test]
    fn ranges_add_or_multiply_and_keep_their_ends() {
        assert_eq!(values("postgres=16..18"), ["16", "17", "18"]);
        assert_eq!(values("load=0.1..0.3:0.1, 2"), ["0.1", "0.2", "0.3", "2"]);
        assert_eq!(values("x=200..1000:x2"), ["200", "400", "800"]);
        assert_eq!(values("file=../a=b.toml"), ["../a=b.toml"]);
    }

    #[test]
    fn a_range_without_an_end_is_refused_at_once() {
        for written in ["x=1..1e300", "x=1..2:0", "x=0..9:x2", "x=3..1", "x=1s..9s", "x=", "=1", "x"] {
            assert!(written.parse::<Axis>().is_err(), "{written}");
        }
    }
}
