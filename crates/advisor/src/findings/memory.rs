//! Dead TIDs outgrow vacuum's memory, so the indexes are read several times.

use vacsim::Major;
use vacsim::report::Cause;
use vacsim_change::{Change, variant};
use vacsim_pg::Setting;
use vacsim_pg::human::{bytes, count, counted, percent};

use super::finding::{Finding, FindingKind, Severity};
use super::inquiry::{Inquiry, with};
use super::rules;
use super::wording::and_others;
use crate::run::{ratio, whole};

pub(super) fn examine(inquiry: &mut Inquiry<'_>) {
    let run = inquiry.run;
    let tables = inquiry.suspects(
        |table| table.figures.totals.index_scans_most > 1 && !table.is_swollen_by_a_hold(),
        |table| table.figures.totals.phases.vacuum_indexes_s,
    );
    let Some(worst) = tables.first() else { return };
    let totals = &worst.figures.totals;
    let passes = tables.iter().map(|table| table.figures.totals.index_scans_most).max().unwrap_or(1);
    let index_share = ratio(totals.phases.vacuum_indexes_s, whole(&totals.time));
    let wasted_share = index_share * (1.0 - ratio(totals.count as f64, totals.index_scans as f64)).max(0.0);
    let own = run
        .report
        .vacuums
        .iter()
        .filter(|v| (&v.database, &v.table) == (&worst.figures.database, &worst.figures.table));
    let is_manual = own.max_by_key(|vacuum| vacuum.index_scans).is_some_and(|vacuum| vacuum.cause == Cause::Manual);
    let cap = rules::dead_tid_cap_bytes(run.scenario.postgres);
    let memory =
        if is_manual { run.settings.get(Setting::MaintenanceWorkMem) * 1024.0 } else { run.worker_memory_bytes() };
    let memory = memory.min(cap.unwrap_or(f64::MAX));
    let edits = if cap == Some(memory) {
        run.trigger_at(&[(worst, worst.threshold / passes as f64)])
    } else if is_manual {
        let wanted = (memory * passes as f64).min(cap.unwrap_or(f64::MAX));
        run.set(Setting::MaintenanceWorkMem, (wanted / 1024.0).min(f64::from(i32::MAX)))
    } else {
        run.memory_for(passes, f64::MAX)
    };
    let upgrade = cap.map(|_| Change::Postgres(Major::default()).into()).unwrap_or_default();
    let finding = Finding {
        kind: FindingKind::IndexPasses,
        severity: if wasted_share >= 0.25 { Severity::Warning } else { Severity::Notice },
        symptom: format!(
            "A vacuum of {} reads every index up to {} times{}",
            worst.name,
            totals.index_scans_most,
            and_others(&tables)
        ),
        cause: format!(
            "Its dead TIDs do not fit in {}, and each time that fills, the indexes are read whole.",
            bytes(memory)
        ),
        evidence: vec![format!(
            "{} of {} needed several passes; the indexes took {} of their time.",
            count(totals.multi_round),
            counted(totals.count, "vacuum"),
            percent(index_share)
        )],
        remedy: rules::memory_remedy(run.scenario.postgres, is_manual, memory),
        sql: inquiry.mending(&edits),
        compare: with([variant(run.scenario, &edits), upgrade]),
        ..Finding::default()
    };
    inquiry.add(&tables, finding);
    if wasted_share >= 0.4 {
        inquiry
            .causes
            .extend([FindingKind::ThrottleBound, FindingKind::DiskBound].map(|slow| (FindingKind::IndexPasses, slow)));
    }
}
