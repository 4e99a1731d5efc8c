//! What happens when in a run, and what is due after its end.

use serde::Serialize;
use vacsim::report::{RelationName, TableReport};
use vacsim::{Report, Scenario};
use vacsim_findings::{Finding, FindingKind, Severity, TimeRange, onset};
use vacsim_pg::Calendar;
use vacsim_pg::human::{counted, duration};

use crate::maintenance::Disk;
use crate::run::Names;

/// Tables that fall due within this time of one another have their forced vacuums together.
const TOGETHER_S: f64 = 600.0;
/// Later than this, the present rates say nothing.
const MAX_FORECAST_S: f64 = 2.0 * 365.0 * 86_400.0;

/// One line of the dated list.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Milestone {
    /// When, from the start of the run. Past its end, that is at the run's rates.
    pub at_s: f64,
    /// The times between which it lies, if it is a finding.
    pub range_s: Option<TimeRange>,
    /// What kind of event it is.
    pub kind: MilestoneKind,
    /// How bad it is, if it is trouble.
    pub severity: Option<Severity>,
    /// The tables that it is about.
    pub tables: Vec<String>,
    /// The same by their full names.
    pub relations: Vec<RelationName>,
    /// What happens, as a sentence.
    pub what: String,
}

/// A kind of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MilestoneKind {
    /// The server gets another version.
    Upgrade,
    /// One or more tables fall due for a vacuum to prevent wraparound.
    ForcedVacuums,
    /// A finding first holds.
    Finding,
    /// The disk is full.
    DiskFull,
    /// The server warns of wraparound.
    WraparoundWarning,
    /// It refuses writes or multixacts.
    WraparoundStop,
}

impl Milestone {
    fn new(at_s: f64, kind: MilestoneKind, severity: Option<Severity>, what: impl Into<String>) -> Self {
        Self { at_s, range_s: None, kind, severity, tables: Vec::new(), relations: Vec::new(), what: what.into() }
    }
}

/// `on Sun 2027-04-04 23:00 UTC`, or without a date `after 6 d`.
pub(crate) fn on_or_after(calendar: &Calendar, at_s: f64) -> String {
    calendar.start_s().map_or_else(|| onset(at_s), |_| format!("on {}", calendar.show(at_s)))
}

pub(crate) fn is_foreseeable(at_s: f64) -> bool {
    at_s < MAX_FORECAST_S
}

/// The dated list of a run, in the order of time.
pub fn timeline(scenario: &Scenario, report: &Report, findings: &[Finding]) -> Vec<Milestone> {
    use MilestoneKind::{DiskFull, Upgrade, WraparoundStop, WraparoundWarning};
    let (ages, critical) = (&report.wraparound, Some(Severity::Critical));
    let upgrades = scenario.steps.iter().filter_map(|step| Some((step.at?.as_secs_f64(), step.postgres?)));
    let upgrades = upgrades.map(|(at_s, major)| {
        let missed = if at_s > report.duration_s {
            " That is after the end of the run; --for makes the run longer."
        } else {
            ""
        };
        Milestone::new(at_s, Upgrade, None, format!("The upgrade to PostgreSQL {major}.{missed}"))
    });
    // A hold that ends by itself may just happen to be open when the run ends.
    let lasts_until = |at_s: f64| {
        let mut open = report.holds.iter().filter(|hold| hold.open);
        open.any(|hold| {
            let step = scenario.steps.get(hold.step).filter(|step| step.action.is_hold());
            step.is_some_and(|step| step.length.is_none_or(|length| hold.first_s + length.as_secs_f64() >= at_s))
        })
    };
    let is_held = findings.iter().any(|it| it.kind == FindingKind::HeldHorizon) && ages.stop_s.is_none();
    let coming_stop_s = ages.days_to_stop.map(|days| report.duration_s + days * 86_400.0);
    let coming_stop_s = coming_stop_s.filter(|at_s| is_held && lasts_until(*at_s));
    let limits = [
        (ages.warning_s, WraparoundWarning, "The server warns of wraparound."),
        (ages.stop_s, WraparoundStop, "The server refuses writes."),
        (
            coming_stop_s.filter(|at_s| is_foreseeable(*at_s)),
            WraparoundStop,
            "The server refuses writes, unless the horizon is released.",
        ),
        (ages.multixact_warning_s, WraparoundWarning, "The server warns that multixacts run out."),
        (ages.multixact_stop_s, WraparoundStop, "The server refuses new multixacts."),
        (Disk::of(scenario, report).and_then(|disk| disk.full_s), DiskFull, "The disk is full."),
    ];
    let limits = limits.into_iter().filter_map(|(at_s, kind, what)| Some(Milestone::new(at_s?, kind, critical, what)));
    let mut all: Vec<_> =
        upgrades.chain(limits).chain(findings.iter().filter_map(of_finding)).chain(forced(scenario, report)).collect();
    all.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
    all
}

fn of_finding(finding: &Finding) -> Option<Milestone> {
    let on = match &finding.tables[..] {
        // The disk has a line of its own.
        [] if finding.kind == FindingKind::SizeLimit => return None,
        _ if finding.kind == FindingKind::Unexplained => return None,
        [] => String::new(),
        tables => format!(" on {}", first_of(tables)),
    };
    let falls_behind =
        matches!(finding.kind, FindingKind::ThrottleBound | FindingKind::DiskBound | FindingKind::Starved);
    let title = finding.kind.title();
    let what = match falls_behind && finding.severity >= Severity::Warning {
        true => format!("Vacuum stops keeping up{on}: {}.", title.to_lowercase()),
        false => format!("{title}{on}."),
    };
    let milestone = Milestone::new(finding.first_s?, MilestoneKind::Finding, Some(finding.severity), what);
    let (tables, relations) = (finding.tables.clone(), finding.relations.clone());
    Some(Milestone { range_s: finding.first_range_s, tables, relations, ..milestone })
}

pub(crate) fn first_of(tables: &[String]) -> String {
    match tables {
        [first, rest @ ..] if !rest.is_empty() => format!("{first} and {}", counted(rest.len() as u64, "more table")),
        _ => tables.concat(),
    }
}

/// A forced vacuum in the run, or one that is due after its end.
struct Due {
    at_s: f64,
    table: String,
    relation: RelationName,
    /// When it ends, and how long it takes; none if it is not over within the run.
    end: Option<(f64, f64)>,
}

/// Whether neither an ordinary vacuum nor the drop of a partition comes before the next forced one.
pub(crate) fn awaits_forced_vacuum(scenario: &Scenario, report: &Report, table: &TableReport) -> bool {
    let partitions = scenario.tables.get(table.source).and_then(|given| given.partitions.as_ref());
    let kept_s = partitions.and_then(|it| Some(f64::from(it.keep?) * it.every.as_secs_f64()));
    let is_still_there = |at_s: f64| kept_s.is_none_or(|kept_s| at_s < report.duration_s + kept_s);
    table.next_forced_s.is_some_and(|at_s| is_foreseeable(at_s) && is_still_there(at_s))
        && table.next_vacuum_s == table.next_forced_s
        && table.vacuum_running_s.is_none()
}

fn forced(scenario: &Scenario, report: &Report) -> Vec<Milestone> {
    let names = Names::of(report);
    let begun = report.forced_vacuums.iter().map(|vacuum| Due {
        at_s: vacuum.due_s,
        table: names.short(&vacuum.database, &vacuum.table),
        relation: RelationName::new(&vacuum.database, &vacuum.table),
        end: vacuum.end_s.map(|end_s| (end_s, end_s - vacuum.start_s)),
    });
    let coming = report.tables.iter().filter(|table| awaits_forced_vacuum(scenario, report, table));
    let coming = coming.filter_map(|it| {
        Some(Due {
            at_s: it.next_forced_s?,
            table: names.short(&it.database, &it.table),
            relation: it.into(),
            end: None,
        })
    });
    let mut all: Vec<_> = begun.chain(coming).collect();
    all.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
    let milestone = |group: &[Due]| {
        let mut by_length: Vec<_> = group.iter().collect();
        let length_s = |due: &Due| due.end.map_or(f64::MAX, |(_, length_s)| length_s);
        by_length.sort_by(|a, b| length_s(b).total_cmp(&length_s(a)));
        let mut seen = std::collections::HashSet::new();
        by_length.retain(|due| seen.insert(&due.relation));
        let (tables, relations): (Vec<_>, _) =
            by_length.iter().map(|due| (due.table.clone(), due.relation.clone())).unzip();
        let (first_s, last_s) = (group[0].at_s, group[group.len() - 1].at_s);
        let end_s =
            group.iter().map(|due| Some(due.end?.0)).try_fold(0.0, |latest_s, end_s| Some(end_s?.max(latest_s)));
        let what = match (group.len(), tables.len()) {
            (1, _) => format!("A forced vacuum of {}", tables[0]),
            (vacuums, 1) => format!("{} of {}, one after another", counted(vacuums as u64, "forced vacuum"), tables[0]),
            _ => format!(
                "Forced vacuums of {}, all due within {}",
                first_of(&tables),
                duration((last_s - first_s).max(60.0))
            ),
        };
        let ending = match end_s {
            _ if first_s >= report.duration_s => ", at the run's rate of XIDs".to_owned(),
            Some(end_s) => format!(", ending {} later", duration(end_s - first_s)),
            None => ", not over when the run ends".to_owned(),
        };
        Milestone {
            tables,
            relations,
            ..Milestone::new(first_s, MilestoneKind::ForcedVacuums, None, format!("{what}{ending}."))
        }
    };
    all.chunk_by(|a, b| b.at_s - a.at_s <= TOGETHER_S).map(milestone).collect()
}
