//! Vacuum takes too long, and mostly sleeps in the cost delay.

use vacsim_change::Change;
use vacsim_pg::PageCosts;
use vacsim_pg::human::{bytes, count};

use super::slow;
use crate::facts::Facts;
use crate::finding::{Finding, FindingKind};
use crate::remedy::{MAX_STATEMENTS, Remedy};

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let Some((finding, tables)) = slow::vacuums(facts, FindingKind::ThrottleBound) else { return Vec::new() };
    let (server, worst) = (&facts.server, tables[0]);
    let (limit, delay_ms) = server.throttle(&worst.relation);
    if worst.vacuums.are_manual || delay_ms == 0.0 {
        let remedy = Remedy::new("Lower vacuum_cost_delay in the session that runs VACUUM.")
            .trying(Change::setting("vacuum_cost_delay", 0))
            .running(["SET vacuum_cost_delay = 0;"]);
        let cause = "A manual VACUUM sleeps in the cost delay, which vacuum_cost_delay switches on.";
        return vec![finding.because(cause).mended_by(facts, remedy)];
    }
    let first = &tables[..tables.len().min(MAX_STATEMENTS)];
    let (text, edits) = match server.has_slow_throttle(&worst.relation) {
        true => {
            ("Reset the table's own throttle, which is tighter than the server's", server.reset_slow_throttles(first))
        }
        false => ("Raise the cost limit or shorten the delay", server.pace(first, 5.0)),
    };
    let cause = format!(
        "The cost delay. A limit of {} every {delay_ms} ms lets vacuum dirty at most {} a second.",
        count(limit as u64),
        bytes(PageCosts::of(&server.settings).dirtied_bytes(server.cost_per_second(&worst.relation)))
    );
    let remedy = Remedy::new(format!("{text}. More workers would only share the same limit.")).changing(facts, &edits);
    vec![finding.because(cause).mended_by(facts, remedy)]
}
