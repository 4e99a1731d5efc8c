//! Why a finding remains after tuning. Findings and goals draw their lines apart, so one can hold while every goal is met.

use vacsim_findings::{Figure, Finding, FindingKind};
use vacsim_pg::human::number;

use super::reading::{Aim, Reading, hardest};
use super::trial::Verdict;

/// A sentence on a finding of the run with the changes.
pub(super) fn why(finding: &Finding, after: &Verdict) -> String {
    let (aim, flag) = match finding.kind {
        FindingKind::Wraparound => (Aim::XidAge, "--max-xid-age"),
        FindingKind::MultixactWraparound => (Aim::MultixactAge, "--max-multixact-age"),
        FindingKind::Bloat => (Aim::Bloat, "--max-bloat"),
        FindingKind::LateTrigger | FindingKind::Starved | FindingKind::ThrottleBound | FindingKind::DiskBound
            if finding.figures.contains_key(&Figure::DeadTuples) =>
        {
            (Aim::Dead, "--max-dead")
        }
        FindingKind::ThrottleBound | FindingKind::DiskBound
            if finding.figures.contains_key(&Figure::LongestVacuumS) =>
        {
            (Aim::LongestVacuum, "--max-vacuum")
        }
        FindingKind::Unexplained => return "It is about the input, which no setting changes.".to_owned(),
        FindingKind::HeldHorizon | FindingKind::LockStall | FindingKind::SizeLimit => {
            return "No setting of autovacuum mends it.".to_owned();
        }
        _ => return "No goal limits it, so the search did not try to mend it.".to_owned(),
    };
    let is_about = |it: &&Reading| it.aim == aim && it.table.as_ref().is_none_or(|it| finding.tables.contains(it));
    let Some(reading) = hardest(after.readings.iter().filter(is_about)) else {
        return "No goal limits it on this table, so the search did not try to mend it.".to_owned();
    };
    let [value, limit] = [reading.value, reading.limit].map(|figure| aim.unit().show(figure));
    let start_age = after.simulated.report.series.xid_age.first().filter(|_| finding.first_s < Some(1.0));
    match start_age {
        _ if !reading.is_met() => format!("The goal of {limit} for \"{}\" is missed too.", aim.name()),
        Some(age) if aim == Aim::XidAge => format!(
            "The run starts at an XID age of {}, which no setting undoes; the age falls once that is frozen.",
            number(*age as f64)
        ),
        _ => format!("The goal allows {limit} for \"{}\", and that is {value}; {flag} asks for less.", aim.name()),
    }
}
