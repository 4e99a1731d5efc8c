//! Tables that are due wait for a worker.

use vacsim_pg::human::{duration, percent};

use super::autovacuum_off;
use crate::cause::{self, Cause};
use crate::facts::{Facts, Source, Table};
use crate::finding::{Figure, Finding, FindingKind};
use crate::remedy::{Remedy, together};
use crate::{queries, statements};

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    [seen(facts), suspected(facts)].into_iter().flatten().collect()
}

fn seen(facts: &Facts<'_>) -> Option<Finding> {
    let server = &facts.server;
    let tables = facts.worst(|table| cause::of(facts, table) == Some(Cause::Starved), Table::peak_to_threshold);
    let worst = tables.first().filter(|_| !cause::hold_fills_workers(facts))?;
    let workers = server.settings.autovacuum_workers();
    let mut hogs = facts.worst(|table| table.vacuums.busy_s > 0.0, |table| table.vacuums.busy_s);
    hogs.truncate(workers);
    let asleep = hogs.first().and_then(|hog| hog.vacuums.sleep_share);
    let more = server.workers(server.doubled_workers());
    let remedy = if asleep >= Some(0.5) {
        let faster = server.pace(&hogs, 5.0);
        Remedy::new(
            "Shorten the long vacuums with a looser throttle, and add workers. Workers share one cost limit, so more of \
             them let small tables in but slow each vacuum down.",
        )
        .trying_edits(facts, &more)
        .trying_edits(facts, &faster)
        .changing(facts, &together([more, faster]))
    } else {
        let why = asleep.map_or("", |_| " The long vacuums hardly sleep, so the throttle is not what holds them.");
        Remedy::new(format!("Add workers.{why}")).changing(facts, &more)
    };
    let by_hand = (!facts.is_run()).then(|| {
        Remedy::new("Vacuum this table by hand meanwhile.").running([statements::vacuum(worst, facts.major())])
    });
    let wait = worst.vacuums.wait_for_worker_s.map(|wait_s| format!(" up to {}", duration(wait_s)));
    let ending = format!(", while it waits{} for a worker", wait.unwrap_or_default());
    let when =
        facts.all_busy_share.filter(|_| facts.is_run()).map(|share| format!(" for {} of the run", percent(share)));
    let hog = hogs.first().zip(asleep).map(|(hog, asleep)| {
        let longest = duration(hog.vacuums.longest_s);
        format!("{} keeps a worker for up to {longest} at a time, asleep for {} of it.", hog.label, percent(asleep))
    });
    Some(
        Finding::of_peak(FindingKind::Starved, facts, &tables, &ending)
            .stating(Figure::WaitS, worst.vacuums.wait_for_worker_s)
            .because("Every autovacuum worker is busy with another table, and a vacuum is never interrupted for a more urgent one.")
            .shown_by([format!("With autovacuum_max_workers = {workers}, none is free{}.", when.unwrap_or_default())])
            .shown_by(hog)
            .mended_by(facts, remedy.then(by_hand.unwrap_or_default())),
    )
}

/// Pasted statistics do not show the workers.
fn suspected(facts: &Facts<'_>) -> Option<Finding> {
    let is_suspected = facts.source == Source::Files && !autovacuum_off::is_suspected(facts);
    let finding = Finding::of_unreached(FindingKind::Starved, facts).filter(|_| is_suspected)?;
    let remedy = "See what the workers are doing. If they are all busy, loosen the throttle and add workers.";
    let cause = "It waits for a free worker, its vacuum is still running or keeps being cancelled, or it has settings of its own.";
    Some(finding.because(cause).mended_by(facts, Remedy::new(remedy).running([queries::RUNNING])))
}
