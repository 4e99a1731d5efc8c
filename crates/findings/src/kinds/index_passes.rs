//! Dead TIDs outgrow vacuum's memory, so the indexes are read several times.

use vacsim_change::{Change, MIB};
use vacsim_pg::human::bytes;
use vacsim_pg::{DeadItems, Major, Setting};

use crate::cause::{self, Cause};
use crate::facts::{Facts, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::remedy::Remedy;

/// The most that the array of dead TIDs takes, up to PostgreSQL 16.
const MAX_ARRAY_BYTES: f64 = 1024.0 * MIB;
const FROM_17: &str = "From 17 on, dead TIDs take far less room.";

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let count = |table: &Table| table.vacuums.passes.as_ref().map_or(0, |passes| passes.count);
    let is_own_fault =
        |table: &Table| !cause::is_swollen_by_hold(table) && cause::of(facts, table) != Some(Cause::Held);
    let tables = facts.worst(|table| count(table) > 1 && is_own_fault(table), |table| count(table) as f64);
    let worst = tables.first().filter(|_| !cause::hold_fills_workers(facts));
    let Some((worst, passes)) = worst.and_then(|table| Some((*table, table.vacuums.passes.as_ref()?))) else {
        return Vec::new();
    };
    let (server, has_array) = (&facts.server, facts.rules().dead_items == DeadItems::SortedArray);
    let cap = if has_array { MAX_ARRAY_BYTES } else { f64::from(i32::MAX) * 1024.0 };
    let (setting, set_bytes) = match passes.is_manual {
        true => (Setting::MaintenanceWorkMem, facts.setting(Setting::MaintenanceWorkMem) * 1024.0),
        false => (Setting::AutovacuumWorkMem, server.worker_memory_bytes()),
    };
    // What needs over half of the cap is taken to have had all of it.
    let shown_bytes = if 2.0 * passes.least_memory_bytes > cap { cap } else { passes.least_memory_bytes };
    let memory = set_bytes.max(shown_bytes).min(cap);
    let wanted = 2f64.powf((memory * passes.count as f64).log2().ceil()).clamp(MIB, cap);
    let (name, edits) = (setting.name(), server.set(setting, wanted / 1024.0));
    let up_to = if has_array { format!(" This version uses up to 1 GB. {FROM_17}") } else { String::new() };
    let remedy = if memory == cap {
        let sooner = worst.threshold.map(|line| server.trigger_at(&[(worst, line / passes.count as f64)]));
        Remedy::new(format!(
            "More memory does not help, since this version uses at most 1 GB. Vacuum sooner, so that fewer dead rows \
             gather, or upgrade. {FROM_17}"
        ))
        .changing(facts, &sooner.unwrap_or_default())
    } else if passes.is_manual {
        Remedy::new(format!("Raise {name} in the session that runs VACUUM.{up_to}"))
            .trying_edits(facts, &edits)
            .running([format!("SET {name} = '{:.0}MB';", (wanted / MIB).floor()).as_str()])
    } else {
        Remedy::new(format!("Raise {name}; each worker may use that much.{up_to}")).changing(facts, &edits)
    };
    let remedy = if has_array { remedy.trying(Change::Postgres(Major::default())) } else { remedy };
    let is_felt = passes.wasted_share.map_or(passes.count > 2, |share| share >= 0.25);
    let symptom = format!("A vacuum of {} reads every index up to {} times", worst.label, passes.count);
    let severity = if is_felt { Severity::Warning } else { Severity::Notice };
    let finding = Finding::about(FindingKind::IndexPasses, severity, &symptom, &tables)
        .stating(Figure::IndexPasses, passes.count as f64)
        .because(format!(
            "Its dead TIDs do not fit in {}, and each time that fills, the indexes are read whole.",
            bytes(memory)
        ))
        .shown_by(passes.evidence.clone())
        .leading_to(passes.wasted_share >= Some(0.4), &[FindingKind::ThrottleBound, FindingKind::DiskBound]);
    vec![finding.mended_by(facts, remedy)]
}
