//! Something old keeps vacuum from removing dead rows or from freezing.

use vacsim_pg::human::{duration, number};

use crate::cause::{self, Cause, Held};
use crate::facts::{Facts, Holder, HolderKind, Pile, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::remedy::{MAX_STATEMENTS, Remedy};
use crate::wording::{against_threshold, last_autovacuum, severity_of_pile};
use crate::{holders, limits, queries};

const KIND: FindingKind = FindingKind::HeldHorizon;
/// A holder this old is worth a word before any table shows it.
const LONG_HOLD_S: f64 = 3600.0;
/// A prepared transaction normally lasts milliseconds.
const LONG_PREPARED_S: f64 = 60.0;
const OLD_XID_AGE: u64 = 10_000_000;
const NO_SETTING: &str = "No autovacuum setting helps.";

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let (tables, culprit) = (cause::held_tables(facts), cause::held_by(facts));
    // A run shows what comes of a long hold.
    let old = holders::suspects(facts).filter(|holder| !facts.is_run() && is_old(facts, holder));
    let named: Vec<_> = culprit.into_iter().chain(old.filter(|it| Some(*it) != culprit)).take(MAX_STATEMENTS).collect();
    let pins_age = holders::pins_age(facts).is_some();
    let finding = match tables.first() {
        Some(worst) => of_tables(facts, worst, &tables),
        None if named.is_empty() && facts.horizon_signs.is_empty() => return Vec::new(),
        None => {
            let symptom = match facts.xids.age.filter(|_| pins_age) {
                Some(age) => {
                    format!("XID age {} {}, and vacuum cannot lower it.", facts.tense("reaches", "is"), number(age))
                }
                None => "The horizon is old: nothing newer can be removed or frozen.".to_owned(),
            };
            Finding::new(KIND, Severity::Warning, symptom).stating(Figure::XidAge, facts.xids.age.filter(|_| pins_age))
        }
    };
    // An old holder that cannot reach the tables is not their cause.
    let (cause, remedy, others) = match named.split_first().filter(|_| culprit.is_some() || tables.is_empty()) {
        Some((first, others)) => {
            let (cause, remedy) = blame(facts, first, culprit.is_some() && finding.severity > Severity::Notice);
            (cause, remedy, others)
        }
        None => {
            let is_sure = tables.first().is_none_or(|worst| cause::held(facts, worst) == Some(Held::Surely));
            let remedy = match is_sure {
                true => format!("{NO_SETTING} Find the oldest holder and end it."),
                false => {
                    "Find the oldest holder and end it. If there is none, a large change has just ended, or vacuum \
                          is too slow."
                        .to_owned()
                }
            };
            let cause =
                "An old transaction, a prepared one, a replication slot or a standby's query holds the horizon.";
            (cause.to_owned(), Remedy::new(remedy).running([queries::HOLDERS]), &named[..])
        }
    };
    let remedy = others.iter().fold(remedy, |remedy, holder| remedy.and(holders::release(facts, holder, false)));
    let finding = finding
        .because(format!("{cause} Vacuum can neither remove nor freeze anything newer."))
        .shown_by(others.iter().map(|holder| holders::account(facts, holder)))
        .shown_by(facts.horizon_signs.clone())
        .leading_to(pins_age, &[FindingKind::Wraparound, FindingKind::LockStall]);
    vec![finding.mended_by(facts, remedy)]
}

/// The symptom states what the hold kept, which may be far less than the table's peak.
fn of_tables(facts: &Facts<'_>, worst: &Table, tables: &[&Table]) -> Finding {
    let (kept, tuples) = (worst.kept.clone().unwrap_or_default(), cause::kept_tuples(worst));
    let is_cause = |table: &&Table| cause::of(facts, table) == Some(Cause::Held);
    let finding = if kept.has_ended {
        let symptom = format!("For a while, vacuum could not remove the dead tuples of {}", worst.label);
        Finding::about(KIND, Severity::Notice, &symptom, tables)
    } else if is_cause(&worst) {
        let pile = worst.peak.unwrap_or(Pile { dead: tuples, rows: Some(worst.rows()), ..Pile::default() });
        let surely = if cause::held(facts, worst) == Some(Held::Surely) { "" } else { "probably " };
        // Holds that end by themselves let the pile grow no further.
        let is_slight = pile.dead < limits::FEW_DEAD && holders::of_table(facts, worst).all(Holder::recurs);
        let severity = match is_slight && facts.is_run() {
            true => Severity::Notice,
            false => severity_of_pile(&tables.iter().copied().filter(is_cause).collect::<Vec<_>>()),
        };
        let ending = format!(", and vacuum {surely}cannot remove them");
        Finding { severity, ..Finding::of_pile(KIND, facts, tables, pile, &ending) }
    } else {
        let is_felt = limits::is_burden(tuples, worst.rows()) && tuples >= worst.dead_peak() / 4.0;
        let symptom =
            format!("For a while, vacuum has to leave up to {} dead tuples in {}", number(tuples), worst.label);
        Finding::about(KIND, if is_felt { Severity::Warning } else { Severity::Notice }, &symptom, tables)
            .stating(Figure::DeadTuples, tuples)
    };
    let circumstances = [against_threshold(worst), last_autovacuum(worst).filter(|_| worst.kept.is_none())];
    finding.shown_by(circumstances.into_iter().flatten().filter(|_| !facts.is_run())).shown_by(kept.evidence)
}

fn blame(facts: &Facts<'_>, holder: &Holder, does_harm: bool) -> (String, Remedy) {
    let release = holders::release(facts, holder, does_harm);
    match holder.step.as_ref().and_then(|step| step.overlapping) {
        Some(at_once) => (
            format!(
                "No holder lasts over {}, but they overlap, {at_once} at a time, so the horizon is never free.",
                duration(holder.held_s.unwrap_or(0.0))
            ),
            Remedy::new("Run fewer of them at once, or shorten them, so that they no longer overlap. Ending one changes nothing.")
                .and(release)
                .after(NO_SETTING),
        ),
        None => (holders::account(facts, holder), release.after(NO_SETTING)),
    }
}

fn is_old(facts: &Facts<'_>, holder: &Holder) -> bool {
    let long_s = if holder.kind == HolderKind::Prepared { LONG_PREPARED_S } else { LONG_HOLD_S };
    // On a quiet server a logical slot's catalog_xmin stands still for long, and keeps next to nothing.
    let lag_s =
        holders::lag_s(facts, holder).filter(|_| holder.kind != HolderKind::LogicalSlot && holder.xid_age != Some(0));
    holder.xid_age >= Some(OLD_XID_AGE) || lag_s >= Some(long_s)
}
