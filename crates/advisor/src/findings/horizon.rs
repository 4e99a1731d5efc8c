//! Something old keeps vacuum from removing dead rows or from freezing.

use vacsim::report::Hold;
use vacsim::scenario::Action;
use vacsim_change::{Change, LeftOut};
use vacsim_pg::Setting;
use vacsim_pg::human::{count, counted, duration, number, pages, percent};

use super::finding::{Finding, FindingKind};
use super::inquiry::{Inquiry, with};
use super::rules::FEW_DEAD;
use super::sql;
use super::wording::{and_others, pile_of, severity_of_pile};
use crate::run::{Run, Subject, holds_are_passing};

const FEW_KEPT: f64 = 1000.0;
/// A vacuum that must leave this share of the trigger is soon followed by another.
const KEPT_SHARE_OF_TRIGGER: f64 = 0.75;
const DEFAULT_SCALE_FACTOR: f64 = 0.2;

/// What the holders of a run did.
pub(crate) struct Held<'a> {
    /// The tables whose dead rows they kept, the worst first.
    pub(crate) tables: Vec<&'a Subject<'a>>,
    /// The holder that did most.
    pub(crate) holder: Option<&'a Hold>,
    /// It is why XID age passed `autovacuum_freeze_max_age`.
    pub(crate) pins_age: bool,
    /// The holds cover enough of the run to explain those tables' figures.
    pub(crate) dominates: bool,
    /// Most of the workers' time went on those tables.
    pub(crate) fills_workers: bool,
    /// The scenario's steps. A hold beyond them is that of a workload or a life.
    steps: usize,
}

impl<'a> Held<'a> {
    pub(crate) fn of(run: &'a Run<'a>) -> Self {
        let is_held = |table: &Subject<'_>| {
            // A slow vacuum cannot remove what died while it ran either, so a holder must outlast it.
            let outlasts = |hold: &Hold| hold.open || hold.longest_s >= table.figures.totals.longest_s / 2.0;
            let kept = table.figures.totals.not_removable_peak as f64;
            let usual = table.churn * run.naptime_s();
            // A hold does no less harm because the trigger is later than the default.
            let trigger = table.threshold.min((DEFAULT_SCALE_FACTOR * table.rows).max(FEW_DEAD));
            kept >= FEW_KEPT.max(KEPT_SHARE_OF_TRIGGER * trigger).max(usual.min(0.5 * table.dead_peak()))
                && run.holds_on(table).any(outlasts)
        };
        let tables = run.worst(is_held, |table| table.figures.totals.not_removable_peak as f64);
        let forced_at = run.settings.get(Setting::AutovacuumFreezeMaxAge);
        let bar = forced_at.max(run.report.wraparound.xid_age_peak as f64 / 2.0);
        let oldest = run.report.holds.iter().max_by_key(|hold| hold.xid_age_peak);
        let pinning = oldest.filter(|hold| hold.xid_age_peak as f64 > bar);
        let longest =
            tables.first().and_then(|table| run.holds_on(table).max_by(|a, b| a.longest_s.total_cmp(&b.longest_s)));
        let holder = pinning.or(longest);
        let dominates = holder.is_some() && !holds_are_passing(run.report);
        let mut explained = tables.iter().copied().filter(|table| is_explained(table));
        let busy_s = |tables: &mut dyn Iterator<Item = &Subject<'_>>| tables.map(|table| table.busy_s).sum::<f64>();
        let fills = pinning.is_some() || busy_s(&mut explained) >= busy_s(&mut run.tables.iter()) / 2.0;
        Self {
            tables,
            holder,
            pins_age: pinning.is_some(),
            dominates,
            fills_workers: dominates && fills,
            steps: run.scenario.steps.len(),
        }
    }

    /// `a transaction (step 2) holds the horizon for 6 h`.
    pub(crate) fn account(&self) -> Option<String> {
        let hold = self.holder?;
        let who = holder_name(hold);
        let span = if hold.held_s > 1.5 * hold.longest_s {
            format!(
                "again and again, for {} in all and up to {} at a time",
                duration(hold.held_s),
                duration(hold.longest_s)
            )
        } else {
            format!("for {}{}", duration(hold.longest_s), if hold.open { ", and still does at the end" } else { "" })
        };
        let place = if hold.step < self.steps { format!("step {}", hold.step + 1) } else { "by its `for`".to_owned() };
        Some(format!("{who} ({place}) holds the xmin horizon {span}."))
    }
}

/// Whether the hold accounts for the table's dead tuples. Under a late trigger they would pile up without it too.
fn is_explained(table: &Subject<'_>) -> bool {
    table.figures.totals.not_removable_peak as f64 >= KEPT_SHARE_OF_TRIGGER * table.threshold
}

/// Who holds, as the subject of a sentence.
pub(super) fn holder_name(hold: &Hold) -> &'static str {
    match hold.kind {
        Action::ReplicationSlot if hold.catalogs_only => "A logical replication slot",
        Action::ReplicationSlot => "A replication slot",
        Action::StandbyFeedback => "A query on a standby, through hot_standby_feedback,",
        Action::HoldXid => "An open or prepared transaction",
        Action::Insert | Action::Update | Action::Delete => "A long statement",
        Action::Ddl | Action::Truncate => "DDL, which has an XID from its lock request on,",
        Action::Vacuum => "VACUUM FULL",
        Action::Repack => "A repack",
        Action::Reindex => "REINDEX",
        _ => "A long transaction's snapshot",
    }
}

/// The change that does away with a holder. `without=holds` leaves commands and statements in.
pub(super) fn without_holder(hold: &Hold) -> Change {
    if hold.kind.is_hold() {
        Change::without_holds()
    } else {
        Change::Without(LeftOut { holds: false, steps: [hold.step].into() })
    }
}

pub(super) fn examine<'a>(inquiry: &mut Inquiry<'a>, held: &Held<'a>) {
    let (Some(hold), Some(account)) = (held.holder, held.account()) else { return };
    let run = inquiry.run;
    let mut evidence = vec![format!(
        "The horizon grew to an age of {} XIDs, and was held for {} of the run.",
        number(hold.xid_age_peak as f64),
        percent(run.share_of_run(hold.held_s).min(1.0))
    )];
    let symptom = match held.tables.first() {
        Some(worst) => {
            evidence.extend(evidence_of(worst));
            format!(
                "{}, and vacuum cannot remove them{}",
                pile_of(worst, worst.figures.dead_tuples_peak as f64),
                and_others(&held.tables)
            )
        }
        None => format!(
            "XID age reaches {}, and vacuum cannot lower it.",
            number(run.report.wraparound.xid_age_peak as f64)
        ),
    };
    let (cause, remedy) = match overlap(hold, run) {
        Some(at_once) => (
            format!(
                "No holder lasts over {}, but they overlap, {at_once} at a time, so the horizon is never free.",
                duration(hold.longest_s)
            ),
            "Run fewer of them at once, or shorten them, so that they no longer overlap. Ending one changes nothing."
                .to_owned(),
        ),
        None => (account, remedy(hold, run)),
    };
    let finding = Finding {
        kind: FindingKind::HeldHorizon,
        severity: severity_of_pile(&held.tables),
        symptom,
        cause: format!("{cause} Vacuum can neither remove nor freeze anything newer."),
        evidence,
        remedy: format!("No autovacuum setting helps. {remedy}"),
        sql: vec![sql::HOLDERS.to_owned()],
        compare: with([without_holder(hold).into()]),
        ..Finding::default()
    };
    inquiry.add(&held.tables, finding);
    if held.dominates {
        inquiry.claim(&held.tables.iter().copied().filter(|table| is_explained(table)).collect::<Vec<_>>());
    }
    if held.pins_age {
        inquiry.causes.push((FindingKind::HeldHorizon, FindingKind::Wraparound));
        inquiry.causes.push((FindingKind::HeldHorizon, FindingKind::LockStall));
    }
}

/// How many holders are open at once, if the horizon is held nearly all the time though each is short.
fn overlap(hold: &Hold, run: &Run<'_>) -> Option<f64> {
    let duty = |hold: &Hold| {
        let every = run.scenario.steps.get(hold.step)?.every?;
        Some(hold.longest_s / every.as_secs_f64())
    };
    let at_once: f64 = run.report.holds.iter().filter(|other| !other.catalogs_only).filter_map(duty).sum();
    (duty(hold).is_some() && at_once > 1.0 && run.share_of_run(hold.longest_s) < 0.5).then(|| at_once.ceil())
}

fn evidence_of(table: &Subject<'_>) -> Vec<String> {
    let (figures, totals) = (table.figures, &table.figures.totals);
    let mut lines = vec![format!(
        "{} of {} on {} were futile; one left {} tuples dead but not yet removable.",
        count(totals.futile),
        counted(totals.count, "vacuum"),
        table.name,
        number(totals.not_removable_peak as f64)
    )];
    if table.pages() > table.pages_start() * 6 / 5 {
        lines.push(format!(
            "With its indexes it grew from {} to {}.",
            pages(table.pages_start()),
            pages(table.pages())
        ));
    }
    if figures.queue_walk_peak >= 1000 {
        lines.push(format!(
            "A reader of its head walks past up to {} dead entries.",
            number(figures.queue_walk_peak as f64)
        ));
    }
    lines
}

fn remedy(hold: &Hold, run: &Run<'_>) -> String {
    let timeouts = if run.scenario.postgres.number() >= 17 {
        "transaction_timeout"
    } else {
        "idle_in_transaction_session_timeout and statement_timeout"
    };
    match hold.kind {
        Action::ReplicationSlot => {
            "Find the slot by xmin and catalog_xmin in pg_replication_slots; let its consumer catch up, or drop it."
                .to_owned()
        }
        Action::StandbyFeedback => {
            "Find the standby by backend_xmin in pg_stat_replication; shorten its queries, or run \
                                    them on one with hot_standby_feedback off."
                .to_owned()
        }
        Action::Insert | Action::Update | Action::Delete => {
            "Do its work in batches, each in a transaction of its own.".to_owned()
        }
        Action::Ddl | Action::Truncate | Action::Vacuum | Action::Repack | Action::Reindex => {
            "Run it at a quiet hour and with a lock_timeout, or on one partition at a time.".to_owned()
        }
        Action::HoldXid => {
            format!("Find it in pg_stat_activity or pg_prepared_xacts and end it; bound the next with {timeouts}.")
        }
        _ => format!("Find it by backend_xmin in pg_stat_activity and end it; bound the next with {timeouts}."),
    }
}
