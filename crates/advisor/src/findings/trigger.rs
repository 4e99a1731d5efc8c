//! Vacuum starts never, too late or too often.

use vacsim_change::round_down;
use vacsim_pg::human::{counted, duration, number, pages, percent};
use vacsim_pg::{Setting, TableOption};

use super::finding::{Finding, FindingKind, Severity};
use super::inquiry::{Inquiry, together};
use super::rules::{self, FEW_DEAD, MANY_DEAD};
use super::wording::{and_others, pile, severity_of_pile};
use crate::run::{Run, Subject, ratio};

/// Pages (1 GB) outside the visibility map that index-only scans feel.
const MANY_UNMARKED_PAGES: f64 = 131_072.0;
/// The newest rows are read most, so even a smaller table feels it if they stay outside the map for this long.
const LONG_UNMARKED_S: f64 = 30.0 * 86_400.0;

pub(super) fn switched_off(inquiry: &mut Inquiry<'_>) {
    let run = inquiry.run;
    let is_neglected = |table: &Subject<'_>| table.dead_peak() > table.threshold.max(FEW_DEAD / 10.0);
    let tables = inquiry.suspects(|table| run.autovacuum_is_off(table) && is_neglected(table), Subject::dead_peak);
    inquiry.claim(&run.worst(|table| run.autovacuum_is_off(table), |_| 0.0));
    // A manual VACUUM that has cleared the table is the plan working.
    let tables: Vec<_> =
        tables.into_iter().filter(|table| table.figures.dead_tuples as f64 > table.threshold).collect();
    let Some(worst) = tables.first() else { return };
    let switch = [Setting::Autovacuum, Setting::TrackCounts].into_iter().find(|switch| !run.settings.is_on(*switch));
    let finding = Finding {
        kind: FindingKind::AutovacuumOff,
        severity: severity_of_pile(&tables),
        symptom: format!("{}, and autovacuum leaves them{}", pile(worst), and_others(&tables)),
        cause: format!(
            "{} is off, so only a vacuum to prevent wraparound runs by itself.",
            switch.map_or("The table's autovacuum_enabled", Setting::name)
        ),
        evidence: vec![format!(
            "It would be due at {} dead tuples, and gets {}.",
            number(worst.threshold.round()),
            counted(worst.figures.totals.count, "vacuum")
        )],
        remedy: "Switch autovacuum on. If its I/O was the reason, throttle it instead.".to_owned(),
        ..inquiry.advising(run.switch_on(&tables))
    };
    inquiry.add(&tables, finding);
}

pub(super) fn too_frequent(inquiry: &mut Inquiry<'_>) {
    let run = inquiry.run;
    let cleared =
        |table: &Subject<'_>| ratio(table.figures.totals.lp_dead_items as f64, table.figures.totals.count as f64);
    let is_futile = |table: &Subject<'_>| {
        let figures = table.figures;
        figures.autovacuums >= 10
            && figures.totals.forced < figures.autovacuums / 2
            && figures.inserts <= figures.updates + figures.deletes
            && run.share_of_run(table.busy_s) >= 0.1
            && cleared(table).max(table.threshold) < 0.005 * table.rows
    };
    let tables = inquiry.suspects(is_futile, |table| table.busy_s);
    let Some(worst) = tables.first() else { return };
    let totals = &worst.figures.totals;
    let later = |table: &&Subject<'_>| {
        let dead = round_down((0.02 * table.rows).max(1.0)).min(1e9);
        run.set_on(table, TableOption::AutovacuumVacuumThreshold, dead)
    };
    let finding = Finding {
        kind: FindingKind::TooFrequent,
        severity: Severity::Notice,
        symptom: format!(
            "{} is vacuumed {} times, for {} of the run, to remove {} of its rows each time{}",
            worst.name,
            number(totals.count as f64),
            percent(run.share_of_run(worst.busy_s).min(1.0)),
            percent(cleared(worst) / worst.rows),
            and_others(&tables)
        ),
        cause: format!(
            "It is due at only {} dead tuples, and a vacuum reads every index whole however few there are.",
            number(worst.threshold.round())
        ),
        evidence: vec![format!(
            "Each vacuum visits {} of pages for {} dead items.",
            pages((totals.buffer_hits + totals.buffer_reads) / totals.count.max(1)),
            number(cleared(worst).round())
        )],
        remedy: "Raise the table's trigger to a percent or two of its rows.".to_owned(),
        ..inquiry.advising(together(tables.iter().take(3).map(later)))
    };
    inquiry.add(&tables, finding);
    inquiry.claim(&tables);
}

pub(super) fn late(inquiry: &mut Inquiry<'_>) {
    let run = inquiry.run;
    let by_dead = inquiry.suspects(waits_for_dead_rows, Subject::dead_peak);
    inquiry.claim(&by_dead);
    let by_inserts = inquiry.suspects(|table| waits_for_inserts(run, table), unmarked_pages);
    let by_naptime = inquiry.suspects(|table| waits_for_launcher(run, table), Subject::dead_peak);
    if let Some(finding) = late_for_dead_rows(inquiry, &by_dead) {
        inquiry.add(&by_dead, finding);
    }
    if let Some(finding) = late_for_inserts(inquiry, &by_inserts) {
        inquiry.add(&by_inserts, finding);
    }
    if let Some(finding) = late_for_launcher(inquiry, &by_naptime) {
        inquiry.add(&by_naptime, finding);
    }
    inquiry.claim(&by_naptime);
}

fn waits_for_dead_rows(table: &Subject<'_>) -> bool {
    // A purge that jumps over the line did not wait for the trigger.
    let series = &table.figures.series;
    let samples = series.dead_tuples.iter().zip(&series.vacuum_threshold).zip(&series.live_tuples);
    let mut not_due = samples.filter(|((dead, line), _)| dead <= line);
    let is_lax = table.threshold >= 0.04 * table.rows;
    let hides_pages = unmarked_pages(table) >= MANY_UNMARKED_PAGES && table.figures.all_visible_share_mean < 0.5;
    // A table that grows is judged by the rows that it has at the time.
    not_due.any(|((dead, line), rows)| {
        rules::is_late(*dead as f64, *rows as f64, *line as f64) || (is_lax && hides_pages && *dead as f64 >= FEW_DEAD)
    })
}

fn min_visible(table: &Subject<'_>) -> f64 {
    let shares = table.figures.series.all_visible_share.iter().map(|share| f64::from(*share));
    shares.fold(table.figures.all_visible_share, f64::min)
}

fn unmarked_pages(table: &Subject<'_>) -> f64 {
    (1.0 - min_visible(table)) * table.figures.heap_pages as f64
}

/// How long the oldest row outside the visibility map had been there, at the worst.
fn unmarked_s(run: &Run<'_>, table: &Subject<'_>) -> f64 {
    let rows = (1.0 - min_visible(table)) * table.rows;
    run.report.duration_s * ratio(rows, table.figures.inserts as f64).min(1.0)
}

fn waits_for_inserts(run: &Run<'_>, table: &Subject<'_>) -> bool {
    let figures = table.figures;
    let is_long = unmarked_s(run, table) >= LONG_UNMARKED_S && unmarked_pages(table) >= rules::FEW_PAGES;
    figures.inserts > 2 * (figures.updates + figures.deletes)
        && figures.heap_pages_start > 0
        && (is_long || unmarked_pages(table) >= MANY_UNMARKED_PAGES)
        && figures.all_visible_share_mean < 0.95
}

fn waits_for_launcher(run: &Run<'_>, table: &Subject<'_>) -> bool {
    let in_a_nap = table.churn * run.naptime_s();
    table.dead_peak().min(in_a_nap) >= FEW_DEAD.max(table.rows / 2.0).max(2.0 * table.threshold)
        && run.naptime_s() > 5.0
}

fn visibility(table: &Subject<'_>) -> String {
    format!(
        "{} of its pages are all-visible on average and {} at the worst; index-only scans must read the rest.",
        percent(table.figures.all_visible_share_mean),
        percent(min_visible(table))
    )
}

fn late_for_dead_rows(inquiry: &Inquiry<'_>, tables: &[&Subject<'_>]) -> Option<Finding> {
    let (run, worst) = (inquiry.run, tables.first()?);
    let factor = run.parameter(worst, TableOption::AutovacuumVacuumScaleFactor, Setting::AutovacuumVacuumScaleFactor);
    let mut evidence = vec![visibility(worst)];
    if worst.churn > 0.0 {
        let (rate, time) = (number(worst.churn), duration(worst.threshold / worst.churn));
        evidence.insert(0, format!("At {rate} dead tuples a second it takes {time} to become due."));
    }
    let wanted: Vec<_> = tables.iter().map(|table| (*table, (table.threshold / 10.0).max(0.02 * table.rows))).collect();
    let reset = run.reset_late_triggers(tables);
    let (remedy, edits) = match run.reset_late_triggers(&tables[..1]).is_empty() {
        true => ("Lower the scale factor for big tables.", run.trigger_at(&wanted)),
        false => ("Reset the table's own trigger, which is later than the server's.", reset),
    };
    let is_felt = worst.dead_peak() >= MANY_DEAD.min(0.4 * worst.rows) || worst.figures.all_visible_share_mean < 0.5;
    Some(Finding {
        kind: FindingKind::LateTrigger,
        severity: if is_felt { Severity::Warning } else { Severity::Notice },
        symptom: format!("{}, before vacuum clears them{}", pile(worst), and_others(tables)),
        cause: format!(
            "The trigger grows with the table: with autovacuum_vacuum_scale_factor = {factor}, it is not due until {} dead tuples.",
            number(worst.threshold.round())
        ),
        evidence,
        remedy: format!("{remedy} Each vacuum reads the indexes whole, so it costs I/O."),
        ..inquiry.advising(edits)
    })
}

fn late_for_inserts(inquiry: &Inquiry<'_>, tables: &[&Subject<'_>]) -> Option<Finding> {
    let (run, worst) = (inquiry.run, tables.first()?);
    let factor = run.parameter(
        worst,
        TableOption::AutovacuumVacuumInsertScaleFactor,
        Setting::AutovacuumVacuumInsertScaleFactor,
    );
    let unmarked = pages(unmarked_pages(worst) as u64);
    Some(Finding {
        kind: FindingKind::LateTrigger,
        severity: Severity::Notice,
        symptom: format!(
            "Up to {unmarked} of the newest rows of {} are not marked all-visible{}",
            worst.name,
            and_others(tables)
        ),
        cause: format!(
            "Inserts start a vacuum only once the table has grown by autovacuum_vacuum_insert_scale_factor = {factor}."
        ),
        evidence: vec![
            format!("A new row waits up to {} for its first vacuum.", duration(unmarked_s(run, worst))),
            visibility(worst),
        ],
        remedy:
            "Lower the insert scale factor. A vacuum that finds no dead rows skips the indexes, so it costs little."
                .to_owned(),
        ..inquiry.advising(run.insert_trigger_sooner(tables))
    })
}

fn late_for_launcher(inquiry: &Inquiry<'_>, tables: &[&Subject<'_>]) -> Option<Finding> {
    let (run, worst) = (inquiry.run, tables.first()?);
    Some(Finding {
        kind: FindingKind::LateTrigger,
        severity: Severity::Notice,
        symptom: format!("{}, between two visits of autovacuum{}", pile(worst), and_others(tables)),
        cause: format!("A database is visited only once every autovacuum_naptime = {}.", duration(run.naptime_s())),
        evidence: vec![format!(
            "At {} dead tuples a second it is due again {} after a vacuum.",
            number(worst.churn),
            duration(worst.threshold / worst.churn)
        )],
        remedy: "Shorten autovacuum_naptime. A lower threshold changes nothing.".to_owned(),
        ..inquiry.advising(run.naptime_at_most(run.naptime_s() / 5.0))
    })
}
