//! Autovacuum is switched off, for the server or for a table.

use vacsim_pg::Setting;

use crate::facts::{Facts, Source, Table};
use crate::finding::{Finding, FindingKind, Severity};
use crate::limits::FEW_DEAD;
use crate::queries;
use crate::remedy::Remedy;
use crate::wording::against_threshold;

const KIND: FindingKind = FindingKind::AutovacuumOff;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    [stated(facts), suspected(facts)].into_iter().flatten().collect()
}

fn stated(facts: &Facts<'_>) -> Option<Finding> {
    let switch = [Setting::Autovacuum, Setting::TrackCounts].into_iter().find(|switch| facts.setting(*switch) == 0.0);
    let is_off = |table: &Table| facts.server.autovacuum_is_off(&table.relation) && !table.is_temporary();
    let off = facts.worst(|table| is_off(table) && !table.is_unchanging, Table::dead_peak);
    // A manual VACUUM that has cleared the table is the plan working.
    let is_neglected = |table: &&Table| {
        table.now.zip(table.threshold).is_some_and(|(now, line)| now.dead > line) && table.dead_peak() > FEW_DEAD / 10.0
    };
    let neglected: Vec<_> = off.iter().copied().filter(is_neglected).collect();
    let (finding, tables) = match (neglected.first(), switch) {
        (Some(worst), _) => {
            let finding = Finding::of_peak(KIND, facts, &neglected, ", and autovacuum leaves them");
            (finding.shown_by(against_threshold(worst)), &neglected)
        }
        // A run shows what comes of it.
        _ if facts.is_run() => return None,
        (None, Some(_)) => (Finding::new(KIND, Severity::Warning, "Autovacuum is off for the whole server."), &off),
        (None, None) => {
            let symptom = format!("Autovacuum is off for {}, whose rows change", off.first()?.label);
            (Finding::about(KIND, Severity::Notice, &symptom, &off), &off)
        }
    };
    let switch = switch.map_or("The table's autovacuum_enabled", Setting::name);
    let remedy = Remedy::new("Switch autovacuum on. If its I/O was the reason, throttle it instead.");
    Some(
        finding
            .because(format!("{switch} is off, so only a vacuum to prevent wraparound runs by itself."))
            .mended_by(facts, remedy.changing(facts, &facts.server.switch_on(tables))),
    )
}

/// Whether pasted statistics, which do not show the settings, have no autovacuum of any table.
pub(super) fn is_suspected(facts: &Facts<'_>) -> bool {
    facts.source == Source::Files && facts.tables.iter().all(|table| table.vacuums.last_ago_s == Some(f64::INFINITY))
}

fn suspected(facts: &Facts<'_>) -> Option<Finding> {
    let finding = Finding::of_unreached(KIND, facts).filter(|_| is_suspected(facts))?;
    let remedy = "See whether autovacuum and track_counts are on, and whether the table has autovacuum_enabled = off.";
    let cause = "No table here has ever had an autovacuum, so it is probably off, or no vacuum reaches its end.";
    Some(finding.because(cause).mended_by(facts, Remedy::new(remedy).running([queries::SWITCHES])))
}
