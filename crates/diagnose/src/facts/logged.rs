//! What a log says of the whole server, and of a table's vacuums.

use vacsim::report::TimeSplit;
use vacsim_findings::Facts;
use vacsim_findings::facts::{Failure, Ids, Passes, Refusal, Source, Vacuums};
use vacsim_findings::limits::FEW_DEAD;
use vacsim_ingest::import::TableName;
use vacsim_ingest::log::{self, Countdown, LoggedVacuum, Summary, TableSummary};
use vacsim_pg::human::{counted, duration, number, percent};
use vacsim_pg::tuple::TID_BYTES;
use vacsim_pg::{DeadItems, Rules, Setting, Settings};

use crate::case::Case;
use crate::state::TableFinder;

/// A warning that has not recurred for this long may be over.
const QUIET_S: f64 = 600.0;

pub(super) fn add(facts: &mut Facts<'_>, case: &Case<'_>, log: &Summary) {
    // A look shows whether writes are still refused.
    let (alarms, is_current) = (&log.alarms, facts.source != Source::Look);
    count_down(&mut facts.xids, alarms.xids.as_ref(), log, is_current);
    count_down(&mut facts.multixacts, alarms.multixacts.as_ref(), log, true);
    count_down(&mut facts.members, alarms.multixact_members.as_ref(), log, true);
    facts.multixacts.is_warned |= alarms.multixact_horizon_warnings > 0;

    let full_name =
        |table: &TableSummary| table.database.iter().chain([&table.table]).cloned().collect::<Vec<_>>().join(".");
    facts.failsafes =
        log.tables.iter().filter(|table| table.failsafe > 0).map(full_name).chain(alarms.failsafes.clone()).collect();
    facts.failsafes.sort();
    facts.failsafes.dedup();

    let warned = (log.horizon_warnings > 0)
        .then(|| format!("{} warned that the horizon is far in the past.", counted(log.horizon_warnings, "message")));
    // A forced vacuum that cannot lower the age is started again at once.
    let stuck = case.tables.iter().find_map(|table| {
        let logged = table.state.logged.filter(|logged| logged.forced >= 3)?;
        let entries = logged.entries.as_ref().filter(|entries| entries.last.wraparound)?;
        (entries.first.removable_cutoff? == entries.last.removable_cutoff?)
            .then(|| format!("{} had {} with the same cutoff.", table.label, counted(logged.forced, "forced vacuum")))
    });
    facts.horizon_signs = warned.into_iter().chain(stuck).collect();

    let finder = TableFinder::of(&case.state.tables);
    let failure = |failure: &log::Failure, is_later_success: &dyn Fn(&LoggedVacuum) -> bool| {
        let mut ends =
            log.tables.iter().filter_map(|table| Some(&table.entries.as_ref()?.last)).filter(|it| is_later_success(it));
        Failure {
            table: finder.position(&TableName::parse(failure.database.clone(), &failure.table)),
            message: failure.message.clone(),
            count: failure.count,
            has_recovered: failure.last_at.is_some() && ends.any(|last| last.ended_at > failure.last_at),
        }
    };
    facts.failures = alarms.failures.iter().map(|it| failure(it, &|vacuum| vacuum.table == it.table)).collect();
    facts.failures.sort_by_key(|failure| std::cmp::Reverse(failure.count));
    facts.workers_not_started = alarms.workers_not_started.as_ref().map(|it| failure(it, &|vacuum| vacuum.automatic));
}

fn count_down(ids: &mut Ids, countdown: Option<&Countdown>, log: &Summary, is_current: bool) {
    let Some(countdown) = countdown else { return };
    ids.is_warned = true;
    ids.refusal = (countdown.refusals > 0 && is_current).then_some(Refusal::Now);
    let what = match countdown.refusals {
        0 => {
            countdown.left.map(|left| format!("The log's last warning gives {} before wraparound", number(left as f64)))
        }
        refusals => Some(format!("The log has {}", counted(refusals, "refused command"))),
    };
    let ending = match log.last_at.zip(countdown.last_at).map(|(end, last)| end - last) {
        Some(quiet_s @ QUIET_S..) => {
            format!(", but none in its last {}, so the danger may have passed.", duration(quiet_s))
        }
        _ => ".".to_owned(),
    };
    ids.evidence.extend(what.map(|what| what + &ending));
}

pub(super) fn vacuums(logged: &TableSummary, settings: &Settings) -> Vacuums {
    let counts =
        Vacuums { count: logged.runs, forced: logged.forced, cancelled: logged.cancelled, ..Vacuums::default() };
    let Some(entries) = &logged.entries else { return counts };
    let (first, last, time) = (&entries.first, &entries.last, logged.time);
    let span_s = last.ended_at.zip(first.ended_at).map(|(last, start)| last - start + first.elapsed_s);
    let busy_share = span_s.filter(|_| logged.runs > 1).map(|span_s| (logged.elapsed_s / span_s).min(1.0));
    let kept = last.tuples_not_removable.unwrap_or(0);
    let keeps_more_than_it_clears = entries.held.is_none() && kept > last.cleared() && kept as f64 >= FEW_DEAD;
    let never_rests = busy_share >= Some(0.8) && logged.longest_s >= 2.0 * settings.get(Setting::AutovacuumNaptime);
    // Other workers may have shared the cost limit, which lengthens the sleep by up to their number.
    let workers = if last.automatic { settings.autovacuum_workers() as f64 } else { 1.0 };
    let most_sleep_s = (time.sleep_s * workers).min(time.sleep_s + time.unexplained_s);
    let is_split = time.unexplained_s <= 0.05 * time.total_s();
    let evidence = [
        (!is_split).then(|| {
            format!(
                "Its vacuums sleep for at least {} of their time and compute for {}. The rest is more sleep, if other \
                 workers shared the cost limit, or I/O.",
                percent(time.sleep_s / time.total_s()),
                percent(time.cpu_s / time.total_s())
            )
        }),
        keeps_more_than_it_clears.then(|| {
            format!(
                "{} tuples died while the last one ran, and had to be kept. Its cutoff is no older than that.",
                number(kept as f64)
            )
        }),
    ];
    let has_array = Rules::of(settings.major()).dead_items == DeadItems::SortedArray;
    let passes = entries.multi_pass.as_ref().and_then(|vacuum| {
        // Each pass but the last had the array full, so that held at least the mean.
        let each = vacuum.cleared() as f64 / vacuum.index_scans? as f64;
        Some(Passes {
            count: vacuum.index_scans?,
            is_manual: !vacuum.automatic,
            least_memory_bytes: if has_array { each * f64::from(TID_BYTES) } else { 0.0 },
            ..Passes::default()
        })
    });
    let mut split = TimeSplit::default();
    (split.sleep_s, split.cpu_s, split.io_s) = (time.sleep_s, time.cpu_s, time.io_s);
    Vacuums {
        are_manual: !last.automatic,
        busy_s: logged.elapsed_s,
        busy_share,
        longest_s: logged.longest_s,
        sleep_share: (time.total_s() > 0.0).then(|| most_sleep_s / time.total_s()),
        time: (is_split && time.total_s() > 0.0).then_some(split),
        are_outrun: keeps_more_than_it_clears || never_rests,
        cleared: logged.cleared as f64 / logged.runs as f64,
        passes,
        evidence: evidence.into_iter().flatten().collect(),
        ..counts
    }
}
