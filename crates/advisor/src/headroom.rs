//! How much more load a server can take before the first warning.

use serde::Serialize;
use vacsim::report::WarningKind;
use vacsim::{Report, Scale, Scenario, SimTime};
use vacsim_change::multiply_load;
use vacsim_findings::{Finding, FindingKind, Severity};
use vacsim_pg::human::{number, percent};

use crate::error::Error;
use crate::facts::findings;
use crate::runner::Runner;
use crate::timeline::on_or_after;

/// The loads that are tried until one fails. The gap to that one is then halved so many times.
const LOADS: [f64; 4] = [2.0, 4.0, 8.0, 16.0];
const HALVINGS: u32 = 3;
/// A search is quick with at most so many tables, and so many vacuums and ANALYZEs in the run.
const FEW_TABLES: usize = 30;
const FEW_TASKS: u64 = 2000;

/// How much more load a server can take.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Headroom {
    /// The highest load without a warning, as a multiple of that at the start.
    pub load: f64,
    /// The least that was found to bring one; none if no load that was tried does.
    pub first_warning_load: Option<f64>,
    /// That warning's kind; none too if the workloads alone overload the server.
    pub first_warning: Option<FindingKind>,
    /// The same in words.
    pub summary: String,
}

/// The earliest finding that the application pays for.
fn first_warning(findings: &[Finding]) -> Option<&Finding> {
    let warnings = findings.iter().filter(|it| it.severity >= Severity::Warning && it.kind != FindingKind::Unexplained);
    warnings.min_by(|a, b| a.first_s.unwrap_or(0.0).total_cmp(&b.first_s.unwrap_or(0.0)))
}

impl Headroom {
    /// What a run shows by itself: that it has a warning, and how far traffic has grown by then.
    pub fn shown_by(scenario: &Scenario, findings: &[Finding]) -> Option<Self> {
        let (warning, title) = first_warning(findings).map(|it| (it, it.kind.title().to_lowercase()))?;
        let first_s = warning.first_s.unwrap_or(0.0);
        let load = scenario.growth.map_or(1.0, |growth| growth.factor_at(SimTime::from_secs_f64(first_s))).max(1.0);
        let summary = match load > 1.0 {
            true => format!(
                "Traffic grows by {} before the first warning, {}: {title}.",
                percent(load - 1.0),
                on_or_after(&scenario.calendar(), first_s)
            ),
            false => format!("None: the present load brings a warning, {title}."),
        };
        Some(Self { load, first_warning_load: Some(load), first_warning: Some(warning.kind), summary })
    }

    /// Whether [`Self::search`] takes only a moment after such a run.
    pub fn is_quick_after(report: &Report) -> bool {
        let tasks: u64 = report.tables.iter().map(|table| table.totals.count + table.autoanalyzes).sum();
        report.tables.len() <= FEW_TABLES && tasks <= FEW_TASKS
    }

    /// Runs a scenario that has no warning at higher loads. None if it has no traffic, or the runner is stopped.
    pub fn search(scenario: &Scenario, runner: Runner<'_>) -> Result<Option<Self>, Error> {
        if scenario.workloads.is_empty() && scenario.cluster.xid_rate == 0.0 {
            return Ok(None);
        }
        let options = runner.options;
        let options = if options.scale == Scale::Auto { options.with_scale(Scale::Quick) } else { options };
        let (mut safe, mut failure, mut loads, mut halvings) =
            (1.0, None::<(f64, Trouble)>, LOADS.into_iter(), 0..HALVINGS);
        while let Some(load) = match &failure {
            Some((failing, _)) => halvings.next().map(|_| f64::sqrt(safe * failing)),
            None => loads.next(),
        } {
            let mut busier = scenario.clone();
            multiply_load(&mut busier, load);
            if busier.validate().is_err() {
                break;
            }
            let job = |_| Ok((busier.clone(), options));
            let runs =
                runner.batch("Finding the headroom", 1, job, |_, scenario, report| Trouble::of(&scenario, &report))?;
            match runs.into_iter().flatten().next() {
                Some(Some(trouble)) => failure = Some((load, trouble)),
                Some(None) => safe = load,
                None => return Ok(None),
            }
        }
        let times = |load: f64| number((load * 10.0).floor() / 10.0);
        let summary = match &failure {
            Some((_, trouble)) if safe < 1.1 => {
                format!("Under 10% more load brings the first warning. {}", trouble.sentence)
            }
            Some((_, trouble)) => {
                format!("{} times the load brings no warning. With more: {}", times(safe), trouble.sentence)
            }
            None => format!("{} times the load, the most that was tried, brings no warning.", times(safe)),
        };
        let first_warning = failure.as_ref().and_then(|(_, trouble)| trouble.kind);
        Ok(Some(Self { load: safe, first_warning_load: failure.map(|(load, _)| load), first_warning, summary }))
    }
}

/// What goes wrong at a higher load.
struct Trouble {
    kind: Option<FindingKind>,
    sentence: String,
}

impl Trouble {
    fn of(scenario: &Scenario, report: &Report) -> Option<Self> {
        let overload = report.warnings.iter().find(|warning| warning.kind == WarningKind::Overload);
        let of_finding =
            |it: &Finding| Self { kind: Some(it.kind), sentence: format!("{}. {}", it.kind.title(), it.symptom) };
        first_warning(&findings(scenario, report))
            .map(of_finding)
            .or(overload.map(|it| Self { kind: None, sentence: it.message.clone() }))
    }
}
