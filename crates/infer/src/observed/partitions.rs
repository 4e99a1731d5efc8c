//! Partitions by time: which of them is current, what traffic a partition has at each age, and how long it is kept.

use std::collections::BTreeMap;

use vacsim_ingest::statistics::{Counters, Definition, MIN_BATCH_ROWS, Oid, StatementCount};

use super::table::Observed;
use super::window;
use crate::math::median;

/// Backends report their counts about this long after their writes.
const REPORTING_S: f64 = 1.0;
/// Samples cannot follow the traffic through shorter partitions.
const MIN_PARTITION_S: f64 = 10.0;
/// A partition that starts later than this is not reached in any run that matters.
const HORIZON_S: f64 = 5.0 * 365.0 * 86_400.0;

/// The times that a partition's rows have, in Unix seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub(crate) from_s: f64,
    pub(crate) to_s: f64,
}

/// The partitions of one parent, of which one takes the rows of the present.
#[derive(Debug)]
pub(crate) struct Rotation {
    /// From the oldest: each one's position among the tables, and its bounds.
    pub(crate) members: Vec<(usize, Bounds)>,
    /// The place of the current one among them.
    pub(crate) current: usize,
    pub(crate) retention: Option<Retention>,
}

/// How long a partition stays after its upper bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Retention {
    pub(crate) kept_s: f64,
    /// Words to follow "as".
    pub(crate) evidence: &'static str,
}

impl Bounds {
    fn of(definition: &Definition) -> Option<(Oid, Self)> {
        let parent = definition.parent.as_ref()?;
        let bounds = Self { from_s: parent.from_s?, to_s: parent.to_s? };
        (bounds.seconds() >= MIN_PARTITION_S).then_some((parent.oid, bounds))
    }

    pub(crate) fn seconds(self) -> f64 {
        self.to_s - self.from_s
    }
}

impl Rotation {
    /// The bounds at a place. Beyond the members, partitions follow at the length of the last.
    pub(crate) fn bounds(&self, place: usize) -> Bounds {
        let known = place.min(self.members.len() - 1);
        let (_, bounds) = self.members[known];
        let later_s = (place - known) as f64 * bounds.seconds();
        Bounds { from_s: bounds.from_s + later_s, to_s: bounds.to_s + later_s }
    }
}

/// Finds the parents whose current partition takes inserts. Where the traffic moved on within the window, each
/// partition is given the totals that were seen at its present age, in whichever partitions had that age then.
pub(crate) fn rotations(tables: &mut [Observed<'_>]) -> Vec<Rotation> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (at, table) in tables.iter().enumerate() {
        let Some((parent, bounds)) = Bounds::of(table.definition) else { continue };
        families.entry((table.database_name, parent)).or_default().push((at, bounds));
    }
    families.into_iter().filter_map(|((_, parent), members)| rotation(tables, parent, members)).collect()
}

fn rotation(tables: &mut [Observed<'_>], parent: Oid, mut members: Vec<(usize, Bounds)>) -> Option<Rotation> {
    let (database, now_s) = (tables[members[0].0].database, tables[members[0].0].last().at_s);
    members.sort_by(|a, b| a.1.from_s.total_cmp(&b.1.from_s));
    // Bounds do not overlap, unless the export was edited.
    members.dedup_by(|later, earlier| later.1.from_s < earlier.1.to_s);
    members.retain(|(_, bounds)| bounds.to_s < now_s + HORIZON_S);
    let current = members.iter().position(|(_, bounds)| (bounds.from_s..bounds.to_s).contains(&now_s))?;

    // Those that were dropped in the window count too.
    let siblings = database.tables().filter_map(|(table, relation)| Some((Bounds::of(table)?, &relation.readings)));
    let siblings: Vec<_> =
        siblings.filter(|((of, _), _)| *of == parent).map(|((_, it), readings)| (it, readings)).collect();
    let start_s = members.iter().map(|(at, _)| tables[*at].first().at_s).fold(now_s, f64::min);
    if members[current].1.from_s > start_s {
        let age_at = |bounds: Bounds, at_s: f64| {
            siblings.iter().filter(|(other, _)| other.from_s > bounds.from_s && other.from_s <= at_s).count()
        };
        let mut by_age = BTreeMap::<usize, Counters>::new();
        for (bounds, readings) in &siblings {
            for interval in window::intervals(window::from_time(readings, start_s)) {
                let age = age_at(*bounds, interval.from.at_s - REPORTING_S);
                let sum = |sum: &mut Counters| *sum = sum.combine(&interval.counts, |sum, count| sum + count);
                by_age.entry(age).and_modify(sum).or_insert(interval.counts);
            }
        }
        // A batch takes the rows that have come since the one before, in whichever partition they lie.
        let statements = &tables[members[current].0].statements;
        let is_batch = |it: &&StatementCount| it.rows >= MIN_BATCH_ROWS * it.calls;
        if statements.updates().iter().all(is_batch) && !statements.updates().is_empty() {
            let all =
                by_age.values().fold(Counters { newpage_updates: Some(0.0), ..Counters::default() }, |sum, counts| {
                    sum.combine(counts, |sum, count| sum + count)
                });
            by_age = BTreeMap::from([(0, all)]);
        }
        for (at, bounds) in &members[..=current] {
            let table = &mut tables[*at];
            table.totals.counts = by_age.get(&age_at(*bounds, now_s)).copied().unwrap_or_default();
            table.totals.counts.inserts *= 1.0 - table.rollback;
            (table.totals.seconds, table.has_changed_role) = (now_s - start_s, true);
        }
        members[current + 1..].iter().for_each(|(at, _)| tables[*at].totals.counts = Counters::default());
    }

    let last_seen = siblings.iter().filter_map(|(bounds, readings)| Some((bounds, readings.last()?.at_s)));
    let kept_s =
        last_seen.filter(|(bounds, at_s)| (bounds.to_s..now_s).contains(at_s)).map(|(it, at_s)| at_s - it.to_s);
    let seen = median(kept_s.collect()).map(|kept_s| Retention { kept_s, evidence: "one was in the window" });
    let retention = seen.or_else(|| shown_by_oids(tables, parent, &members[..=current]));
    (tables[members[current].0].inserts_s() > 0.0).then_some(Rotation { members, current, retention })
}

/// OIDs are given out in order, and a parent's first partitions are made with it. If the oldest came much longer after
/// the parent than each comes after the one before, those between have been dropped.
fn shown_by_oids(tables: &[Observed<'_>], parent: Oid, members: &[(usize, Bounds)]) -> Option<Retention> {
    let oids: Vec<f64> = members.iter().map(|(at, _)| tables[*at].definition.oid.into()).collect();
    let usual_gap = median(oids.windows(2).map(|pair| pair[1] - pair[0]).collect())?;
    let has_dropped = tables[members[0].0].database.churn.iter().any(|(_, churn)| churn.relations_dropped > 0.0);
    let kept_s = members[members.len() - 1].1.to_s - members[0].1.to_s;
    // Other tables and their indexes may have been made in between.
    let others = tables[members[0].0].database.tables().filter(|(table, _)| table.parent.is_none());
    let taken = others.flat_map(|(table, _)| table.indexes.iter().map(|index| index.oid).chain([table.oid]));
    let before = taken.map(f64::from).filter(|oid| *oid < oids[0]).fold(parent.into(), f64::max);
    (has_dropped && usual_gap > 0.0 && oids[0] - before > 2.0 * usual_gap)
        .then_some(Retention { kept_s, evidence: "the catalog lacks the first ones" })
}
