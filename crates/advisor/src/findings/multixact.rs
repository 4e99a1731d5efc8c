//! Multixact IDs, or the space for their members, run short.

use vacsim::report::{Hold, Wraparound};
use vacsim::scenario::Action;
use vacsim_change::round_down;
use vacsim_pg::human::{bytes, duration, number, percent};
use vacsim_pg::{Rules, Setting};

use super::finding::{Finding, FindingKind, Severity};
use super::horizon::{holder_name, without_holder};
use super::inquiry::{Inquiry, together, with};
use super::wording::{onset, wait_and_length};
use super::{rules, sql};
use crate::run::{Run, Subject, ratio};

const MAX_AGE: Setting = Setting::AutovacuumMultixactFreezeMaxAge;
const DEFAULT_MAX_AGE: f64 = 4e8;
const MIN_MAX_AGE: f64 = 1e4;
/// A member takes an XID and a byte of flags in `pg_multixact/members`.
const MEMBER_BYTES: f64 = 5.0;
/// Members in use that are critical, as a share of their space.
const CRITICAL_SHARE: f64 = 0.75;

const OLDEST_TABLES: &str = "\
SELECT oid::regclass AS table, mxid_age(relminmxid) AS mxid_age, pg_relation_size(oid) AS table_size
FROM pg_class WHERE relkind IN ('r', 'm', 't') ORDER BY mxid_age DESC LIMIT 20;";

/// The peaks of a run, beside the limits of its version.
struct Usage {
    age: f64,
    members: f64,
    /// The members from which vacuums are forced, and the most that there can be.
    forcing_members: f64,
    member_space: Option<f64>,
    /// The age at which this many members to a multixact force a vacuum, or else the setting does.
    forced_at: f64,
}

impl Usage {
    fn of(run: &Run<'_>) -> Self {
        let (peaks, version) = (&run.report.wraparound, Rules::of(run.scenario.postgres));
        let (age, members) = (peaks.multixact_age_peak as f64, peaks.multixact_members_peak as f64);
        let forcing_members = version.multixact_member_thresholds.0;
        let forced_at = run.settings.get(MAX_AGE).min(forcing_members / ratio(members, age).max(1.0));
        let member_space = version.multixact_member_limits.map(|(_, stop)| stop);
        Self { age, members, forcing_members, member_space, forced_at }
    }

    /// The share of the members' space that is used, if that is nearer its end than the IDs are to theirs.
    fn member_share(&self) -> Option<f64> {
        self.member_space
            .map(|space| self.members / space)
            .filter(|share| *share > 1.01 * self.age / f64::from(i32::MAX))
    }

    fn severity(&self, run: &Run<'_>) -> Option<Severity> {
        let by_members = self
            .member_space
            .filter(|_| self.members >= self.forcing_members)
            .map(|space| if self.members >= CRITICAL_SHARE * space { Severity::Critical } else { Severity::Warning });
        by_members.max(rules::severity_of_age(self.age, run.settings.get(MAX_AGE)))
    }
}

pub(super) fn examine(inquiry: &mut Inquiry<'_>) {
    let run = inquiry.run;
    let usage = Usage::of(run);
    let Some(severity) = usage.severity(run) else { return };
    // Every table ages alike, so the slowest to vacuum keeps the age up.
    let mut tables = run.worst(|_| true, |table| table.longest_s);
    tables.truncate(1);
    let advice = match holder(run, &usage) {
        Some(hold) => held(hold),
        None if usage.age <= 1.1 * usage.forced_at => forced_late(inquiry, &usage),
        None => vacuumed_slowly(inquiry, &usage, &tables),
    };
    let finding = Finding {
        kind: FindingKind::MultixactWraparound,
        severity,
        symptom: symptom(&run.report.wraparound, &usage),
        evidence: evidence(&run.report.wraparound, &usage),
        ..advice
    };
    inquiry.add(&tables, finding);
}

/// The transaction that stayed open for most of the time in which the age built up.
fn holder<'a>(run: &Run<'a>, usage: &Usage) -> Option<&'a Hold> {
    let has_xid = |hold: &&Hold| {
        hold.database.is_none() && !matches!(hold.kind, Action::ReplicationSlot | Action::StandbyFeedback)
    };
    let longest = run.report.holds.iter().filter(has_xid).max_by(|a, b| a.longest_s.total_cmp(&b.longest_s))?;
    let ages = &run.report.wraparound;
    // One that was old at the start has been open for longer than the run saw.
    let open_s = longest.longest_s.max(ratio(longest.xid_age_peak as f64, ages.xid_rate));
    (open_s * ages.multixact_rate > usage.forced_at.max(usage.age / 2.0)).then_some(longest)
}

fn held(hold: &Hold) -> Finding {
    Finding {
        cause: format!(
            "{} (step {}) holds the oldest multixact for {}, and no vacuum in any database can pass it.",
            holder_name(hold),
            hold.step + 1,
            duration(hold.longest_s)
        ),
        remedy: "No autovacuum setting helps. End that transaction; the next vacuums then free the multixacts."
            .to_owned(),
        sql: vec![sql::HOLDERS.to_owned()],
        compare: with([without_holder(hold).into()]),
        ..Finding::default()
    }
}

/// An age that forces vacuums while there is still ample time.
fn safe_max_age(usage: &Usage) -> f64 {
    round_down(usage.forced_at / 2.0).clamp(MIN_MAX_AGE, DEFAULT_MAX_AGE)
}

fn forced_late(inquiry: &Inquiry<'_>, usage: &Usage) -> Finding {
    let (setting, safe) = (inquiry.run.settings.get(MAX_AGE), safe_max_age(usage));
    let sooner = if usage.forced_at < setting { ", or before half of the members' space is used" } else { "" };
    Finding {
        cause: format!(
            "Nothing forces a vacuum before autovacuum_multixact_freeze_max_age = {}{sooner}.",
            number(setting)
        ),
        remedy: format!("Lower autovacuum_multixact_freeze_max_age to {}, which takes a restart.", number(safe)),
        ..inquiry.advising(inquiry.run.set(MAX_AGE, safe))
    }
}

fn vacuumed_slowly(inquiry: &Inquiry<'_>, usage: &Usage, tables: &[&Subject<'_>]) -> Finding {
    let run = inquiry.run;
    let is_late = usage.forced_at < run.settings.get(MAX_AGE) || usage.forced_at > DEFAULT_MAX_AGE;
    let sooner = if is_late { run.set(MAX_AGE, safe_max_age(usage)) } else { Default::default() };
    let mut finding = inquiry.advising(together([run.pace(tables, 10.0), sooner]));
    finding.cause = format!("A vacuum is forced at a multixact age of {}", number(usage.forced_at));
    finding.cause += &match tables.first() {
        Some(table) => format!(", but that of {} {}.", table.name, wait_and_length(table)),
        None => ", but the catalogs start older.".to_owned(),
    };
    finding.remedy = format!(
        "Let forced vacuums finish sooner{}. In an emergency, cancel the oldest table's autovacuum, behind which a manual \
         one would queue, and run VACUUM (INDEX_CLEANUP off) on it.",
        if is_late { ", and lower autovacuum_multixact_freeze_max_age" } else { "" }
    );
    finding.sql.insert(0, OLDEST_TABLES.to_owned());
    finding
}

fn symptom(peaks: &Wraparound, usage: &Usage) -> String {
    let reach = match usage.member_share() {
        Some(share) => {
            format!(
                "Multixact members fill {} of their space, at an age of only {}.",
                percent(share),
                number(usage.age)
            )
        }
        None => format!(
            "Multixact age reaches {}, {} of the way to wraparound.",
            number(usage.age),
            percent(usage.age / f64::from(i32::MAX))
        ),
    };
    match peaks.multixact_stop_s {
        Some(at_s) => format!(
            "Statements that share a row's lock, such as the checks of foreign keys, fail {}, for {}. {reach}",
            onset(at_s),
            duration(peaks.multixact_stopped_s)
        ),
        None => reach,
    }
}

fn evidence(peaks: &Wraparound, usage: &Usage) -> Vec<String> {
    let mut lines = vec![format!(
        "{} multixacts a second are made, with {} members each. pg_multixact/members grows to {}.",
        number(peaks.multixact_rate),
        number(ratio(usage.members, usage.age)),
        bytes(usage.members * MEMBER_BYTES)
    )];
    lines.extend(peaks.multixact_warning_s.map(|at_s| format!("The server warns of it {}.", onset(at_s))));
    lines
}
