//! The dated list.

use vacsim_advisor::{Milestone, MilestoneKind};
use vacsim_findings::onset;
use vacsim_pg::human::count;

use super::Forecast;
use crate::document::{Detail, Document, Entry};

/// The times of forced vacuums that are listed.
const FORCED_ON_SCREEN: usize = 2;
const FORCED_ON_PAGE: usize = 20;
/// A screen leaves out those that come more than 60 days after the run.
const NEAR_S: f64 = 60.0 * 86_400.0;

/// A screen leaves out the trouble within the run, since each finding has its time.
pub(super) fn add(document: &mut Document, run: Forecast<'_>, milestones: &[Milestone]) {
    let (calendar, is_screen) = (run.scenario.calendar(), document.is_screen());
    let is_near = |milestone: &Milestone| !is_screen || milestone.at_s <= run.report.duration_s + NEAR_S;
    let forced = milestones.iter().filter(|it| it.kind == MilestoneKind::ForcedVacuums && is_near(it)).count();
    let on_screen = if run.findings.len() > 2 { 0 } else { FORCED_ON_SCREEN };
    let most = if document.detail == Detail::Page { FORCED_ON_PAGE } else { document.most(on_screen) };
    let mut room = 0..most;
    let listed = milestones.iter().filter(|milestone| match milestone.kind {
        MilestoneKind::ForcedVacuums => is_near(milestone) && room.next().is_some(),
        MilestoneKind::Finding => !is_screen && milestones.len() > 1,
        _ => !is_screen || milestone.severity.is_none() || milestone.at_s > run.report.duration_s,
    });
    let entry = |milestone: &Milestone| {
        let when = calendar.start_s().map_or_else(|| onset(milestone.at_s), |_| calendar.show(milestone.at_s));
        Entry { severity: milestone.severity, ..(when, milestone.what.clone()).into() }
    };
    let aside = (forced > most).then(|| format!("with {most} of the {} times of forced vacuums", count(forced as u64)));
    document.section("What happens when", aside.unwrap_or_default()).entries(listed.map(entry));
}
