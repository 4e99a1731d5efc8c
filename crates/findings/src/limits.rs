//! Where trouble begins.

use crate::facts::Pile;
use crate::finding::Severity;

/// Fewer dead tuples than this harm no table.
pub const FEW_DEAD: f64 = 10_000.0;
/// This many are a burden on a table of any size.
pub(crate) const MANY_DEAD: f64 = 5e6;
/// This many dead tuples below the trigger make it a late one.
pub(crate) const LATE_DEAD: f64 = 2e6;
/// A table with this many times the dead tuples of its trigger is overdue.
pub(crate) const OVERDUE: f64 = 1.5;
/// Less waste (16 MB) than this is not worth a word.
pub const FEW_PAGES: f64 = 2048.0;
/// A forced vacuum starts at the limit and takes time, so ages a little above it are normal.
const AGE_OVERSHOOT: f64 = 1.5;
/// Half of the way to wraparound is worth a word whatever the settings.
const HALF_WAY_AGE: f64 = 1.1e9;
/// The default age of the failsafe.
const CRITICAL_AGE: f64 = 1.6e9;
/// The age at which an ID wraps around.
pub const WRAPAROUND_AGE: f64 = i32::MAX as f64;
/// The oldest tables, which get a step of the runbook each.
pub const RUNBOOK_TABLES: usize = 10;
/// Pages in a gigabyte.
pub(crate) const MANY_PAGES: f64 = 131_072.0;
/// A trigger above this share of the rows is one that a large table can do without.
pub(crate) const LAX_SHARE: f64 = 0.04;

/// Whether that many dead tuples are a burden on a table of so many rows.
pub(crate) fn is_burden(dead: f64, rows: f64) -> bool {
    dead >= FEW_DEAD && dead >= (0.05 * rows).min(MANY_DEAD)
}

/// Whether they are a burden, and well above the `threshold` that makes the table due.
pub fn is_overdue(dead: f64, threshold: f64, rows: f64) -> bool {
    dead >= OVERDUE * threshold.max(1.0) && is_burden(dead, rows)
}

/// Whether there are very many dead tuples, more than live ones, and far more than start a vacuum.
pub(crate) fn runs_away(pile: Pile) -> bool {
    pile.rows.is_some_and(|rows| pile.dead >= rows.max(1e6).max(2.0 * pile.threshold.unwrap_or(0.0)))
}

/// Whether the dead tuples that gathered below the trigger show that it is too high.
pub fn is_late(pile: Pile) -> bool {
    let (Some(rows), Some(threshold)) = (pile.rows, pile.threshold) else { return false };
    threshold >= LAX_SHARE * rows && pile.dead.min(threshold) >= LATE_DEAD.min(FEW_DEAD.max(0.4 * rows))
}

/// How bad an XID or multixact age is, given the age that forces a vacuum; `None` if it is normal.
pub(crate) fn severity_of_age(age: f64, forced_at: f64) -> Option<Severity> {
    let severity = if age >= CRITICAL_AGE { Severity::Critical } else { Severity::Warning };
    (age > worrying_age(forced_at)).then_some(severity)
}

/// The age above which it is no longer normal.
pub(crate) fn worrying_age(forced_at: f64) -> f64 {
    (AGE_OVERSHOOT * forced_at).clamp(1e8, HALF_WAY_AGE)
}
