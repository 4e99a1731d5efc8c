//! Much piles up before a vacuum starts: dead tuples below the trigger, new rows, or a nap's worth of both.

use vacsim_pg::human::{duration, number, percent};
use vacsim_pg::{Setting, TableOption};

use crate::cause::{self, Cause};
use crate::facts::{Facts, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::limits::{FEW_PAGES, LATE_DEAD, LAX_SHARE, MANY_DEAD, MANY_PAGES, is_late};
use crate::remedy::{Remedy, together};
use crate::wording::{last_autovacuum, trigger};
use crate::{queries, statements};

const KIND: FindingKind = FindingKind::LateTrigger;
/// The newest rows are read most, so even a few are felt if they stay outside the visibility map for this long.
const LONG_WAIT_S: f64 = 30.0 * 86_400.0;
const DEFAULT_INSERT_THRESHOLD: f64 = 1000.0;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    [for_dead_rows(facts), for_inserts(facts), for_launcher(facts)].into_iter().flatten().collect()
}

fn visibility(table: &Table) -> Option<String> {
    let (mean, least) = table.all_visible?;
    Some(format!(
        "{} of its pages are all-visible on average and {} at the worst; index-only scans must read the rest.",
        percent(mean),
        percent(least)
    ))
}

fn for_dead_rows(facts: &Facts<'_>) -> Option<Finding> {
    let server = &facts.server;
    let tables = facts.worst(
        |table| cause::of(facts, table) == Some(Cause::LateTrigger),
        |table| table.gathered.map_or(0.0, |pile| pile.dead),
    );
    let (worst, pile) = (*tables.first()?, tables[0].gathered?);
    let is_felt = pile.dead >= MANY_DEAD.min(0.4 * pile.rows.unwrap_or(f64::MAX))
        || is_late(pile) && worst.all_visible.is_some_and(|(mean, _)| mean < 0.5);
    let severity = if is_felt { Severity::Warning } else { Severity::Notice };
    let finding = |ending: &str| Finding { severity, ..Finding::of_pile(KIND, facts, &tables, pile, ending) };
    let Some(line) = pile.threshold else {
        let remedy = Remedy::new("Vacuum it by hand. With its rows, vacsim diagnose can tell which it is.");
        let remedy = remedy.running([queries::TABLES]).running([statements::vacuum(worst, facts.major())]);
        return Some(
            finding("").because("Either its trigger is that late, or it is overdue.").mended_by(facts, remedy),
        );
    };
    let ending = match worst.now == Some(pile) && !facts.is_run() {
        true if pile.dead > line => ", and has only now become due",
        true => ", and is not yet due for a vacuum",
        false => facts.tense(", before it is even due for a vacuum", ", before vacuum clears them"),
    };
    let wanted = tables.iter().filter_map(|table| Some((*table, (table.threshold? / 10.0).max(0.02 * table.rows()))));
    let (text, edits) = match server.reset_late_triggers(&[worst]).is_empty() {
        true => ("Lower the scale factor for big tables.", server.trigger_at(&wanted.collect::<Vec<_>>())),
        false => {
            ("Reset the table's own trigger, which is later than the server's.", server.reset_late_triggers(&tables))
        }
    };
    let mut remedy =
        Remedy::new(format!("{text} Each vacuum reads the indexes whole, so it costs I/O.")).changing(facts, &edits);
    if worst.is_catalog() {
        let by_hand =
            Remedy::new("A catalog takes no storage parameters, so use the server's setting, or vacuum it by hand.");
        remedy = remedy.then(by_hand.running([statements::vacuum(worst, facts.major())]));
    }
    let factor = server.parameter(
        &worst.relation,
        TableOption::AutovacuumVacuumScaleFactor,
        Setting::AutovacuumVacuumScaleFactor,
    );
    let (due_at, for_inserts) = (trigger(worst), worst.vacuums.are_for_inserts);
    let start = if for_inserts {
        "Inserts start its vacuums, before its dead tuples reach the trigger. That"
    } else {
        "The trigger"
    };
    let cause =
        format!("{start} grows with the table: with autovacuum_vacuum_scale_factor = {factor}, it is {due_at}.");
    let cycle = worst.dead_rate.filter(|rate| *rate > 0.0 && !for_inserts).map(|rate| {
        format!("At {} dead tuples a second it takes {} to become due.", number(rate), duration(line / rate))
    });
    let evidence = [cycle, visibility(worst), last_autovacuum(worst)].into_iter().flatten();
    Some(finding(ending).because(cause).shown_by(evidence).mended_by(facts, remedy))
}

fn waits_for_inserts(facts: &Facts<'_>, table: &Table) -> bool {
    let Some(new) = table.new_rows.filter(|_| cause::of(facts, table).is_none()) else { return false };
    let line = new.threshold.unwrap_or(f64::MAX);
    let (pages, rows) = (table.heap.map_or(0.0, |heap| heap.pages), table.rows().max(1.0));
    let new_pages = pages * (new.rows / rows).min(1.0);
    let is_many = new.rows >= LAX_SHARE * rows && (new.rows.min(line) >= LATE_DEAD || new_pages >= MANY_PAGES);
    let is_long = new.wait_s >= Some(LONG_WAIT_S) && new_pages >= FEW_PAGES;
    let is_for_months = new.wait_s >= Some(2.0 * LONG_WAIT_S) && pages >= MANY_PAGES && new_pages >= 1.0;
    // A load that jumps over the line did not wait for the trigger.
    line >= LAX_SHARE * rows && new.rows < 2.0 * line && (is_many || is_long || is_for_months) && !table.is_temporary()
}

fn for_inserts(facts: &Facts<'_>) -> Option<Finding> {
    let server = &facts.server;
    let tables =
        facts.worst(|table| waits_for_inserts(facts, table), |table| table.new_rows.map_or(0.0, |new| new.rows));
    let (worst, new) = (*tables.first()?, tables[0].new_rows?);
    let (option, setting) =
        (TableOption::AutovacuumVacuumInsertScaleFactor, Setting::AutovacuumVacuumInsertScaleFactor);
    let cause = match new.threshold {
        Some(line) => format!(
            "With autovacuum_vacuum_insert_scale_factor = {}, inserts start a vacuum only at {} new rows.",
            server.parameter(&worst.relation, option, setting),
            number(line.round())
        ),
        None => "With autovacuum_vacuum_insert_threshold = -1, inserts never start a vacuum.".to_owned(),
    };
    let never = tables.iter().filter(|table| table.new_rows.is_some_and(|new| new.threshold.is_none()));
    let switch_on = never
        .map(|it| server.set_on(&it.relation, TableOption::AutovacuumVacuumInsertThreshold, DEFAULT_INSERT_THRESHOLD));
    let edits = together(switch_on.chain([server.insert_trigger_sooner(&tables)]));
    let symptom = format!(
        "{}{} of the newest rows of {} are not marked all-visible, so index-only scans must read their pages",
        facts.tense("Up to ", ""),
        number(new.rows.round()),
        worst.label
    );
    let remedy = Remedy::new(
        "Lower the insert trigger. A vacuum that finds no dead rows skips the indexes, so it costs little.",
    );
    Some(
        Finding::about(KIND, Severity::Notice, &symptom, &tables)
            .stating(Figure::NewRows, new.rows.round())
            .because(cause)
            .shown_by(
                new.wait_s.map(|wait_s| format!("A new row waits up to {} for its first vacuum.", duration(wait_s))),
            )
            .shown_by(visibility(worst))
            .mended_by(facts, remedy.changing(facts, &edits)),
    )
}

fn for_launcher(facts: &Facts<'_>) -> Option<Finding> {
    let (tables, naptime_s) = (cause::tables(facts, Cause::Naptime), facts.server.naptime_s());
    let worst = tables.first()?;
    let (rate, again) = (number(worst.dead_rate?), duration(worst.threshold? / worst.dead_rate?));
    let remedy = Remedy::new("Shorten autovacuum_naptime. A lower threshold changes nothing.");
    let finding = Finding::of_peak(KIND, facts, &tables, ", between two visits of autovacuum");
    Some(
        Finding { severity: Severity::Notice, ..finding }
            .because(format!("A database is visited only once every autovacuum_naptime = {}.", duration(naptime_s)))
            .shown_by([format!("At {rate} dead tuples a second it is due again {again} after a vacuum.")])
            .mended_by(facts, remedy.changing(facts, &facts.server.naptime_at_most(naptime_s / 5.0))),
    )
}
