//! How the horizon was held over the window.

use std::collections::BTreeMap;

use vacsim_ingest::statistics::{Holder, HolderKind, NOTABLE_HOLD_S, Pulse};

use super::table::Observed;
use super::window;
use crate::math::{median, ratio};

/// A transaction of a job's session that has lasted this long is another run of that job.
const GLIMPSE_S: f64 = 1.0;
/// The age of an XID tells a time only if it is at least this.
const TELLING_XIDS: u32 = 20;
/// A horizon that moves is notable if it usually lags by this much.
const NOTABLE_LAG_S: f64 = 10.0;
/// A query that has been running for less than this is expected to end.
const SHORT_QUERY_S: f64 = 60.0;
/// A holder that has lasted this long is not expected to end, however short a part of the window that is.
const STUCK_S: f64 = 3600.0;

/// Holders whose lengths lie further apart than this factor, with none between them, are of different jobs.
const OTHER_JOB: f64 = 2.5;

/// The holders of one job.
#[derive(Debug)]
pub(crate) struct Hold<'a> {
    /// The one that was seen last.
    pub(crate) holder: &'a Holder,
    pub(crate) pattern: Pattern,
}

/// Times are Unix seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pattern {
    /// It is not expected to let go.
    Stuck { held_s: f64 },
    /// It has been there all through the window, and is taken to last as long again. Unless it is a query that has
    /// only just begun, it may as well have been forgotten.
    Passing { held_s: f64, until_s: f64, may_stay: bool },
    /// It comes and goes.
    Recurring { last_start_s: f64, every_s: f64, length_s: f64, seen: usize },
    /// There is always one, but it moves on.
    Lagging { lag_s: f64 },
}

/// One holder, for as long as it kept one XID.
#[derive(Clone, Copy, Debug)]
struct Episode<'a> {
    holder: &'a Holder,
    first_seen_s: f64,
    start_s: f64,
    end_s: f64,
}

/// The first and the last sample, and the time between two.
#[derive(Clone, Copy, Debug)]
struct Window {
    from_s: f64,
    now_s: f64,
    step_s: f64,
}

impl Episode<'_> {
    fn seconds(&self) -> f64 {
        self.end_s - self.start_s
    }
}

pub(crate) fn all(pulses: &[Pulse], xid_rate: f64) -> Vec<Hold<'_>> {
    let mut kinds = BTreeMap::<_, BTreeMap<_, Episode<'_>>>::new();
    for pulse in pulses {
        // A transaction that has written counts once, as a writer, unless its snapshot is from long before that.
        let is_repeated = |holder: &Holder| {
            let is_its_xid = |it: &Holder| {
                it.kind == HolderKind::Writer
                    && it.who == holder.who
                    && f64::from(holder.age) <= f64::from(it.age) + xid_rate * NOTABLE_HOLD_S
            };
            holder.kind == HolderKind::Snapshot && pulse.holders.iter().any(is_its_xid)
        };
        for holder in pulse.holders.iter().filter(|holder| !is_repeated(holder)) {
            let aged_s = if xid_rate > 0.0 { f64::from(holder.age) / xid_rate } else { f64::MAX };
            // A snapshot's xmin is that of the oldest writer, however young the snapshot is.
            let is_writer = |it: &Holder| matches!(it.kind, HolderKind::Writer | HolderKind::Prepared);
            let is_borrowed =
                !is_writer(holder) && pulse.holders.iter().any(|it| is_writer(it) && it.xid == holder.xid);
            let held_s = match holder.since_s {
                Some(since_s) => aged_s.min(pulse.at_s - since_s).max(0.0),
                None if is_borrowed || holder.age < TELLING_XIDS || xid_rate <= 0.0 => 0.0,
                None => aged_s,
            };
            let start_s = pulse.at_s - held_s;
            let new = Episode { holder, first_seen_s: pulse.at_s, start_s, end_s: pulse.at_s };
            let identity = (&holder.who, holder.xid, holder.since_s.map(f64::to_bits));
            let episode = kinds.entry((holder.kind, &holder.database)).or_default().entry(identity).or_insert(new);
            (episode.holder, episode.end_s) = (holder, episode.end_s.max(pulse.at_s));
        }
    }
    let times = || pulses.iter().map(|pulse| pulse.at_s);
    let (from_s, now_s) = (times().fold(f64::MAX, f64::min), times().fold(f64::MIN, f64::max));
    let window = Window { from_s, now_s, step_s: ratio(now_s - from_s, pulses.len() as f64 - 1.0) };
    let of_kind = |episodes: Vec<_>| match lasting(pulses, window, &episodes, xid_rate) {
        Some(hold) => vec![hold],
        None => jobs(episodes, window).into_iter().filter_map(|job| recurring(job, window)).collect(),
    };
    kinds.into_values().flat_map(|episodes| of_kind(episodes.into_values().collect())).collect()
}

/// The holders of one kind in one database, if there always is one.
fn lasting<'a>(pulses: &[Pulse], window: Window, episodes: &[Episode<'a>], xid_rate: f64) -> Option<Hold<'a>> {
    let Window { from_s, now_s, .. } = window;
    let oldest_open = episodes.iter().filter(|episode| episode.end_s >= now_s).max_by_key(|episode| episode.holder.age);
    if let Some(open) = oldest_open {
        let (holder, held_s) = (open.holder, now_s - open.start_s);
        let is_throughout = open.first_seen_s <= from_s && now_s > from_s;
        let is_session = matches!(holder.kind, HolderKind::Writer | HolderKind::Snapshot);
        let is_abandoned = !is_session && now_s - open.first_seen_s >= NOTABLE_HOLD_S.max((now_s - from_s) / 2.0);
        // Without a stated start or XIDs to tell its age, it may be any age.
        let is_dated = holder.since_s.is_some() || open.start_s < open.first_seen_s;
        if is_throughout && is_session && is_dated && held_s < STUCK_S {
            let may_stay = holder.state.as_deref() != Some("active") || held_s >= SHORT_QUERY_S;
            return Some(Hold { holder, pattern: Pattern::Passing { held_s, until_s: now_s + held_s, may_stay } });
        }
        if is_throughout || is_abandoned || held_s >= STUCK_S {
            return Some(Hold { holder, pattern: Pattern::Stuck { held_s } });
        }
    }
    let holder = episodes.iter().max_by(|a, b| a.end_s.total_cmp(&b.end_s))?.holder;
    let is_alike = |other: &&Holder| (other.kind, &other.database) == (holder.kind, &holder.database);
    let oldest = |pulse: &Pulse| pulse.holders.iter().filter(is_alike).map(|other| other.age).max().unwrap_or_default();
    let mut lags_s: Vec<_> = pulses.iter().map(|pulse| ratio(oldest(pulse).into(), xid_rate)).collect();
    lags_s.sort_by(f64::total_cmp);
    let lag_s = lags_s[lags_s.len() / 2];
    (lags_s[lags_s.len() / 10] >= NOTABLE_LAG_S / 2.0 && lag_s >= NOTABLE_LAG_S)
        .then_some(Hold { holder, pattern: Pattern::Lagging { lag_s } })
}

/// Parts the notable episodes by their role and application, and then by their lengths.
fn jobs<'a>(episodes: Vec<Episode<'a>>, window: Window) -> Vec<Vec<Episode<'a>>> {
    let (mut notable, brief): (Vec<_>, Vec<_>) = episodes.into_iter().partition(|it| it.seconds() >= NOTABLE_HOLD_S);
    let owner = |it: &Episode<'a>| (&it.holder.user, &it.holder.application);
    notable.sort_by(|a, b| owner(a).cmp(&owner(b)).then(a.seconds().total_cmp(&b.seconds())));
    // The end of the window may have cut one short.
    let is_one_job = |a: &Episode<'a>, b: &Episode<'a>| {
        owner(a) == owner(b) && (a.end_s >= window.now_s || b.seconds() <= OTHER_JOB * (a.seconds() + window.step_s))
    };
    let mut jobs: Vec<Vec<_>> = notable.chunk_by(is_one_job).map(<[_]>::to_vec).collect();
    for job in &mut jobs {
        // Samples may catch no more than the beginning of one. Its session then tells which job it is of.
        let length_s = job.iter().map(Episode::seconds).fold(0.0, f64::max);
        let may_be_cut =
            |it: &&Episode<'_>| it.end_s >= window.now_s || it.seconds() + window.step_s >= length_s / OTHER_JOB;
        let is_its_session = |it: &&Episode<'_>| job.iter().any(|own| own.holder.who == it.holder.who);
        let glimpsed = brief.iter().filter(|it| it.seconds() >= GLIMPSE_S).filter(may_be_cut).filter(is_its_session);
        let glimpsed: Vec<_> = glimpsed.copied().collect();
        job.extend(glimpsed);
    }
    jobs
}

fn recurring(mut episodes: Vec<Episode<'_>>, Window { from_s, now_s, step_s }: Window) -> Option<Hold<'_>> {
    episodes.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    let mut spans: Vec<(f64, f64)> = Vec::new();
    for episode in &episodes {
        // It ended, and without a stated start also began, somewhere between two samples.
        let unseen_s = if episode.start_s < episode.first_seen_s { step_s / 2.0 } else { step_s };
        match spans.last_mut() {
            Some((_, end_s)) if episode.start_s < *end_s - unseen_s => *end_s = end_s.max(episode.end_s + unseen_s),
            _ => spans.push((episode.start_s, episode.end_s + unseen_s)),
        }
    }
    // The window may have cut the first and the last short.
    let lengths: Vec<_> = spans.iter().map(|(start_s, end_s)| end_s - start_s).collect();
    let length_s = if lengths.len() > 3 { median(lengths)? } else { lengths.into_iter().reduce(f64::max)? };
    let gaps: Vec<_> = spans.windows(2).map(|pair| (pair[1].0 - pair[0].0).max(pair[1].1 - pair[0].1)).collect();
    let last_start_s = spans.last()?.0;
    let least_s = (now_s - last_start_s).max(last_start_s + length_s - from_s);
    let every_s = median(gaps).unwrap_or(window::likely_period_s(least_s));
    let pattern = Pattern::Recurring { last_start_s, every_s, length_s, seen: spans.len() };
    Some(Hold { holder: episodes.last()?.holder, pattern })
}

/// For a history, which names no holder: how long one has been there, if vacuums come and leave the dead rows.
pub(crate) fn futile_vacuums_s(observed: &Observed<'_>) -> Option<f64> {
    let intervals: Vec<_> = window::intervals(observed.readings).collect();
    let keeps_all = |interval: &&window::Interval<'_>| {
        let made = interval.counts.changes() - interval.counts.hot_updates;
        interval.to.state.dead >= interval.from.state.dead + made / 2.0
    };
    let counts = &observed.totals.counts;
    let is_far_above = observed.last().state.dead > 3.0 * (50.0 + 0.2 * observed.rows());
    let is_held = counts.autovacuums >= 3.0 && counts.changes() > 0.0 && intervals.iter().all(|it| keeps_all(&it));
    (is_far_above && is_held).then(|| ratio(observed.first().state.dead, observed.totals.per_s(counts.changes())))
}
