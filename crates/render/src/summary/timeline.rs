//! The dated list.

use vacsim_advisor::{Milestone, MilestoneKind};
use vacsim_findings::onset;
use vacsim_pg::Calendar;
use vacsim_pg::human::counted;

use crate::terminal::Tone;
use crate::text::severity_tone;

/// A line of it.
pub(crate) struct Line {
    pub(crate) tone: Tone,
    pub(crate) when: String,
    pub(crate) what: String,
}

/// Its lines, with at most so many for forced vacuums. It has none if all that it would say holds from the start.
pub(crate) fn lines(timeline: &[Milestone], calendar: &Calendar, most_forced: usize) -> Vec<Line> {
    if timeline.iter().all(|it| it.kind == MilestoneKind::Finding && it.at_s < 1.0) {
        return Vec::new();
    }
    let is_forced = |milestone: &Milestone| milestone.kind == MilestoneKind::ForcedVacuums;
    let mut left_out = timeline.iter().filter(|it| is_forced(it)).skip(most_forced);
    let (first_left_out, more) = (left_out.next(), left_out.count() as u64);
    let line = |milestone: &Milestone| {
        let range = milestone.range_s.and_then(|range| range.words()).map(|range| format!(" It begins {range}."));
        let what = match first_left_out.filter(|_| is_forced(milestone)) {
            Some(first) if milestone.at_s > first.at_s => return None,
            Some(first) if milestone == first && more > 0 => {
                format!(
                    "{} Forced vacuums come {} more (--all lists every one).",
                    milestone.what,
                    counted(more, "time")
                )
            }
            _ => format!("{}{}", milestone.what, range.unwrap_or_default()),
        };
        let when = calendar.start_s().map_or_else(|| onset(milestone.at_s), |_| calendar.show(milestone.at_s));
        Some(Line { tone: milestone.severity.map_or(Tone::Plain, severity_tone), when, what })
    };
    timeline.iter().filter_map(line).collect()
}
