//! One file for each kind of finding.

mod autovacuum_off;
mod bloat;
mod disk_bound;
mod held_horizon;
mod index_passes;
mod late_trigger;
mod lock_stall;
mod multixact_wraparound;
mod risky_setting;
mod size_limit;
mod slow;
mod stale_statistics;
mod starved;
mod throttle_bound;
mod too_frequent;
mod unexplained;
mod unused_index;
mod vacuum_failing;
mod wraparound;

use crate::facts::Facts;
use crate::finding::Finding;
pub(crate) use bloat::{HEAP_FACTORS, INDEX_FACTORS};
pub(crate) use slow::LONG_RUN_VACUUM_S;

const KINDS: [fn(&Facts<'_>) -> Vec<Finding>; 18] = [
    held_horizon::find,
    autovacuum_off::find,
    wraparound::find,
    lock_stall::find,
    starved::find,
    throttle_bound::find,
    disk_bound::find,
    index_passes::find,
    late_trigger::find,
    too_frequent::find,
    bloat::find,
    vacuum_failing::find,
    multixact_wraparound::find,
    size_limit::find,
    risky_setting::find,
    unused_index::find,
    stale_statistics::find,
    unexplained::find,
];

/// What is wrong, the worst first. A cause stands before its consequence, and is as severe.
pub fn findings(facts: &Facts<'_>) -> Vec<Finding> {
    let mut found: Vec<_> = KINDS.iter().flat_map(|find| find(facts)).collect();
    found.iter_mut().for_each(|finding| crate::first::date(facts, finding));
    found.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.kind));
    for cause in 0..found.len() {
        let consequence = found[..cause].iter().position(|finding| found[cause].consequences.contains(&finding.kind));
        if let Some(consequence) = consequence {
            found[cause].severity = found[consequence].severity;
            found[consequence..=cause].rotate_right(1);
        }
    }
    found
}
