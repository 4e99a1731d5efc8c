//! A baseline beside its variants, on the same random workload.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use vacsim::report::{RelationName, TableReport};
use vacsim::scenario::Unread;
use vacsim::{Report, Scenario};
use vacsim_change::{Levers, MIB, moved_defaults};
use vacsim_findings::Finding;
use vacsim_pg::Calendar;

use crate::baseline::{Baseline, is_hypothetical};
use crate::error::Error;
use crate::facts::findings;
use crate::maintenance::{Account, Disk, LockForecast};
use crate::measure::Figures;
use crate::metric::{Metric, Spread};
use crate::run::Names;
use crate::runner::{Runner, cautions};
use crate::timeline::{Milestone, timeline};

const MAX_VARIANTS: u64 = 100;
/// A difference of less than this share of the greater figure does not matter.
const NOTABLE_SHARE: f64 = 0.08;

/// A baseline beside its variants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Comparison {
    /// The seeds that each variant ran with.
    pub seeds: Vec<u64>,
    /// The baseline, then the variants.
    pub variants: Vec<Outcome>,
    /// Every figure of the whole server, and the notable ones of each table that a migration or a new index changes. The
    /// differences that matter come first.
    pub differences: Vec<Difference>,
    /// The figures of the other tables that differ notably, in the same order. Empty if there is only one table.
    pub tables: Vec<Difference>,
    /// It was stopped, and has only the variants that had ended.
    pub interrupted: bool,
}

/// How the baseline or one variant fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// `baseline`, or the variant as it was written.
    pub label: String,
    /// It uses something that PostgreSQL lacks.
    pub hypothetical: bool,
    /// What is wrong with it, on the first seed.
    pub findings: Vec<Finding>,
    /// The positions of those that the baseline does not have: of another kind, worse, or on another table.
    pub brings: Vec<usize>,
    /// Its dated list.
    pub timeline: Vec<Milestone>,
    /// The statements of its migration that were not understood.
    pub unread: Vec<Unread>,
    /// What comes of that migration's locks.
    pub locks: Vec<LockForecast>,
    /// Where its run lies in real time.
    #[serde(skip)]
    pub calendar: Calendar,
    /// What its result rests on, a sentence each.
    pub notes: Vec<String>,
    /// What came of its bulk changes and rewrites, on the first seed.
    pub maintenance: Vec<Account>,
    /// How full its disk gets, if it gives a capacity.
    pub disk: Option<Disk>,
    /// Its run with the first seed, for charts.
    #[serde(skip)]
    pub report: Report,
}

/// One figure in every variant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Difference {
    /// The figure.
    pub metric: Metric,
    /// The table; none for the whole server.
    pub table: Option<String>,
    /// That table by its full name.
    pub relation: Option<RelationName>,
    /// Its values, parallel to [`Comparison::variants`].
    pub values: Vec<Spread>,
    /// How far sampling may have moved each of them, either way; 0 where every row was simulated.
    pub errors: Vec<f64>,
    /// Some variant differs from the baseline by enough to matter, and by more than the seeds and sampling explain.
    pub notable: bool,
    /// The baseline's, since up to a naptime of a wait is chance.
    #[serde(skip)]
    naptime_s: f64,
}

/// Runs a baseline and each of its variants, written as [`Baseline`] describes, with the same seeds.
///
/// ```
/// use vacsim::{RunOptions, Scenario};
/// use vacsim_advisor::{Baseline, Runner, compare};
///
/// let baseline = Baseline::new(Scenario::from_toml(
///     r#"
///     format = 1
///     duration = "10min"
///     table = [{ name = "t", rows = 1000, columns = [{ name = "id", type = "int8", values = "serial" }] }]
///     step = [{ do = "delete", table = "t", where = { every = 2 } }]
///     "#,
/// )?);
/// let comparison = compare(&baseline, &["autovacuum=off"], Runner::new(RunOptions::default()))?;
/// let vacuums: Vec<_> = comparison.variants.iter().map(|outcome| outcome.report.vacuums.len()).collect();
/// assert_eq!(vacuums, [1, 0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn compare(baseline: &Baseline, variants: &[impl AsRef<str>], runner: Runner<'_>) -> Result<Comparison, Error> {
    Error::unless_at_most("variants", variants.len() as u64, MAX_VARIANTS)?;
    let mut scenarios = vec![("baseline", baseline.scenario.clone())];
    for written in variants.iter().map(AsRef::as_ref) {
        scenarios.push((written, baseline.variant(written)?));
    }
    let seeds = runner.seeds()?;
    let job =
        |at: usize| Ok((scenarios[at / seeds.len()].1.clone(), runner.options.with_seed(seeds[at % seeds.len()])));
    let digest = |at: usize, scenario: Scenario, report: Report| {
        let sample = Sample::of(&scenario, &report);
        let is_first = at.is_multiple_of(seeds.len());
        let outcome = is_first.then(|| Outcome::of(scenarios[at / seeds.len()].0, &scenario, report));
        (sample, outcome.map(|outcome| outcome.beside(baseline, &scenario)))
    };
    let mut runs = runner.batch("Runs", scenarios.len() * seeds.len(), job, digest)?.into_iter();
    let mut ended = Vec::new();
    for position in 0..scenarios.len() {
        let of_seeds: Vec<_> = runs.by_ref().take(seeds.len()).flatten().collect();
        if of_seeds.len() == seeds.len() {
            let (samples, outcomes): (Vec<_>, Vec<_>) = of_seeds.into_iter().unzip();
            ended.extend(outcomes.into_iter().flatten().next().map(|outcome| (outcome, samples)));
        } else if position == 0 {
            return Err(Error::Stopped);
        }
    }
    Ok(Comparison { interrupted: ended.len() < scenarios.len(), ..Comparison::of(seeds, ended) })
}

/// The figures of one run: the server's, and those of each of the scenario's tables with its partitions and TOAST.
pub(crate) struct Sample {
    naptime_s: f64,
    server: Figures,
    /// The tables that steps with a label name.
    migrated: BTreeSet<(String, String)>,
    tables: BTreeMap<(String, String), Figures>,
}

impl Sample {
    pub(crate) fn of(scenario: &Scenario, report: &Report) -> Self {
        let mut families = BTreeMap::<usize, Vec<&TableReport>>::new();
        report.tables.iter().for_each(|table| families.entry(table.source).or_default().push(table));
        let server = Figures::of_server(scenario, report);
        let key =
            |source: usize| (scenario.tables[source].database().to_owned(), scenario.tables[source].qualified_name());
        let tables = families.into_iter().map(|(source, family)| (key(source), server.of_tables(report, &family)));
        let labelled = scenario.steps.iter().filter(|step| step.label.is_some());
        let migrated = labelled.filter_map(|step| scenario.table_position(step.table.as_ref()?)).map(key).collect();
        Self { tables: tables.collect(), server, migrated, naptime_s: Levers::new(scenario).naptime_s() }
    }
}

impl Outcome {
    pub(crate) fn of(label: &str, scenario: &Scenario, report: Report) -> Self {
        let (findings, notes) = (findings(scenario, &report), cautions(&report));
        let (maintenance, disk) = (Account::all(scenario, &report), Disk::of(scenario, &report));
        Self {
            label: label.to_owned(),
            hypothetical: is_hypothetical(scenario),
            brings: Vec::new(),
            timeline: timeline(scenario, &report, &findings),
            unread: scenario.unread.clone(),
            locks: LockForecast::all(scenario, &report),
            calendar: scenario.calendar(),
            findings,
            notes,
            maintenance,
            disk,
            report,
        }
    }

    /// The findings that it brings.
    pub fn brought(&self) -> impl Iterator<Item = &Finding> {
        self.brings.iter().map(|position| &self.findings[*position])
    }

    /// The same, with a note on the defaults that another version moves.
    pub(crate) fn beside(mut self, baseline: &Baseline, scenario: &Scenario) -> Self {
        self.notes.extend(moved_defaults(baseline.scenario.postgres, scenario));
        self
    }
}

impl Comparison {
    /// From each variant's outcome and its sample for each seed, the baseline first.
    pub(crate) fn of(seeds: Vec<u64>, runs: Vec<(Outcome, Vec<Sample>)>) -> Self {
        let (mut variants, samples): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let known = variants[0].findings.clone();
        for Outcome { findings, brings, .. } in &mut variants {
            *brings =
                (0..findings.len()).filter(|at| !known.iter().any(|old| findings[*at].is_covered_by(old))).collect();
        }
        let mut differences = between(&samples, |sample| &sample.server);
        let (names, known) = (Names::of(&variants[0].report), &samples[0][0].tables);
        let is_everywhere = |key: &&(String, String)| samples.iter().flatten().all(|run| run.tables.contains_key(key));
        let mut tables = Vec::new();
        for key in known.keys().filter(|_| known.len() > 1).filter(is_everywhere) {
            let (table, relation) = (Some(names.short(&key.0, &key.1)), Some(RelationName::new(&key.0, &key.1)));
            let all = between(&samples, |sample| &sample.tables[key]).into_iter();
            let notable = all.filter(|difference| difference.notable && !difference.metric.is_of_server());
            let is_changed = samples.iter().flatten().any(|run| run.migrated.contains(key));
            let list = if is_changed { &mut differences } else { &mut tables };
            list.extend(notable.map(|it| Difference { table: table.clone(), relation: relation.clone(), ..it }));
        }
        for list in [&mut differences, &mut tables] {
            list.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
        }
        Self { seeds, variants, differences, tables, interrupted: false }
    }
}

fn between(variants: &[Vec<Sample>], figures: impl Fn(&Sample) -> &Figures) -> Vec<Difference> {
    let difference = |&metric: &Metric| {
        let (values, errors) = variants.iter().map(|seeds| Figures::over(seeds.iter().map(&figures), metric)).unzip();
        let difference =
            Difference { metric, values, errors, naptime_s: variants[0][0].naptime_s, ..Difference::default() };
        Difference { notable: (1..variants.len()).any(|at| difference.matters_in(at)), ..difference }
    };
    Metric::ALL.iter().map(difference).collect()
}

impl Difference {
    /// Whether the variant at a position differs from the baseline by enough to matter, and by more than the seeds and
    /// sampling explain.
    pub fn matters_in(&self, position: usize) -> bool {
        let (before, after) = (self.values[0], self.values[position]);
        let gap = (after.mean - before.mean).abs();
        let error = |at: usize| self.errors.get(at).copied().unwrap_or(0.0);
        // No pass at all only means that no vacuum had rows to remove.
        let is_one_pass = self.metric == Metric::IndexPasses && before.mean.max(after.mean) <= 1.0;
        !is_one_pass
            && (after.min > before.max || after.max < before.min)
            && gap >= NOTABLE_SHARE * before.mean.max(after.mean)
            && gap > error(0).hypot(error(position))
            && gap >= stakes(self.metric, self.naptime_s).0
    }

    /// What it is listed by; 0 unless it is notable. Of equal shares, the one of more rows or bytes weighs more.
    fn weight(&self) -> f64 {
        let (least, importance) = stakes(self.metric, self.naptime_s);
        let weight = |at: usize| {
            let (before, after) = (self.values[0].mean, self.values[at].mean);
            let gap = (after - before).abs();
            importance * (gap / before.max(after)).sqrt() * (1.0 + (gap / least).log10() / 20.0)
        };
        (1..self.values.len()).filter(|at| self.matters_in(*at)).map(weight).fold(0.0, f64::max)
    }
}

/// The least change of a figure that anyone would notice, and its importance: harm to the application comes before
/// vacuum's cost, and that before vacuum's own affairs.
fn stakes(metric: Metric, naptime_s: f64) -> (f64, f64) {
    match metric {
        Metric::Stopped => (1.0, 16.0),
        Metric::Blocked => (2.0, 8.0),
        Metric::XidAgePeak => (1e6, 4.0),
        Metric::DeadTuplesMean => (100.0, 4.0),
        Metric::BloatBytes => (MIB, 3.0),
        Metric::DeadTuplesPeak => (100.0, 2.5),
        Metric::AllVisibleShare | Metric::HotShare => (0.05, 2.5),
        Metric::IndexPasses => (1.0, 2.5),
        Metric::HeapBytes | Metric::IndexBytes | Metric::VacuumIo | Metric::Wal => (MIB, 2.0),
        Metric::LongestVacuum => (0.1, 2.0),
        Metric::VacuumIoPeak | Metric::VacuumWal | Metric::DiskPeak => (MIB, 1.5),
        Metric::LongestWait => (naptime_s, 1.0),
        Metric::QueueBuffers => (2.0, 6.0),
        Metric::VacuumSeconds | Metric::Autovacuums => (1.0, 1.0),
        Metric::BusyWorkers => (0.05, 0.5),
        Metric::LastBatch => (1.0, 0.5),
    }
}
