//! Vacuums and ANALYZEs on the clock: which are worked out and which repeated, and what they leave in the catalog and
//! the statistics.

use std::sync::Arc;

use vacsim_pg::{SimTime, Xid, nearest_count};
use vacsim_relation::{Class, Counts};
use vacsim_vacuum::rules::{analyze_catalog_hits, estimate_reltuples, sample_rows};
use vacsim_vacuum::{Ledger, Phase, Request, Server, VacuumReport};

use crate::episodes::PastVacuum;
use crate::last_change::Hinting;
use crate::reading::{Reading, Totals};
use crate::repeats::{Likeness, Recorded, Repeats, Sizes, wait_class};
use crate::scan::Workplace;
use crate::state::Repeated;
use crate::step::without_wal;
use crate::vacuum::Begun;
use crate::{MeanField, Surroundings};

/// A vacuum that achieves nothing stands for the next ones until the table has grown by this share.
const FUTILE_GROWTH: f64 = 0.1;
/// Removing this share of the dead tuples, or freezing it of the pages, counts as nothing.
const FUTILE_SHARE: f64 = 0.02;

/// So many vacuums meet the checkpoints where the clock has them. The launcher drifts, so later ones meet them anywhere.
const PLACED_VACUUMS: u32 = 500;
/// A vacuum that takes less than this share of the wait before it has its effect as it begins, which saves a step.
const BRIEF_SHARE: f64 = 0.025;

#[derive(Clone, Debug, Default)]
pub(crate) struct Maintenance {
    repeats: Repeats,
    /// The sizes at the timeline's origin, if that is the end of a vacuum.
    cycle: Option<Sizes>,
    running: Option<Running>,
    /// The cycles that have been repeated since the origin was last moved.
    repeated: Repeated,
    /// The latest vacuum, if it achieved nothing; and when the last of those that repeated it began.
    futile: Option<Futile>,
    futile_repeated_at: Option<SimTime>,
    /// The ANALYZEs that have been priced on the present timeline, by the point after which they began.
    analyzes: Vec<(usize, Arc<Ledger>)>,
    /// When the last vacuum or ANALYZE began.
    hinted_at: SimTime,
    /// That, if it was an ANALYZE.
    hinting: Option<Hinting>,
    /// The dead tuples that the last vacuum removed beyond those of the flow which stands for batches.
    removed_ahead: f64,
    placed_vacuums: u32,
    /// When the last vacuum began, and the time from the one before.
    vacuum_began_at: SimTime,
    last_cycle: SimTime,
    dead_as_analyze_began: f64,
    /// Summed over the vacuums since `relfrozenxid` last advanced. It does so again once that is as likely as not.
    advancing_chances: f64,
}

#[derive(Clone, Debug)]
struct Futile {
    oldest_xmin: Xid,
    is_aggressive: bool,
    sizes: Sizes,
    vacuum: Arc<Begun>,
}

#[derive(Clone, Debug)]
struct Running {
    vacuum: Arc<Begun>,
    kind: Kind,
    began_at: SimTime,
    next_xid: Xid,
    oldest_xmin: Xid,
    relminmxid: u64,
}

#[derive(Clone, Debug)]
enum Kind {
    /// With the cycle that it ends, if nothing else has happened in that.
    WorkedOut(Option<(Likeness, f64, Sizes)>),
    /// With the wait before it, as a multiple of that of the one that it repeats.
    Repeated(f64),
    /// With the dead tuples that have come since the one that it repeats.
    Futile(f64),
}

impl Maintenance {
    pub(crate) fn forget(&mut self) {
        self.repeats.forget();
        (self.cycle, self.futile) = (None, None);
        self.analyzes.clear();
        if let Some(Running { kind: Kind::WorkedOut(cycle), .. }) = &mut self.running {
            *cycle = None;
        }
    }

    /// The length of the last cycle, or of the present one if that is longer.
    pub(crate) fn cycle_s(&self, now: SimTime) -> f64 {
        self.last_cycle.max(now - self.vacuum_began_at).as_secs_f64()
    }

    pub(crate) fn is_vacuuming(&self) -> bool {
        self.running.is_some()
    }

    pub(crate) fn note_repeated(&mut self, seconds: f64, done: &Totals) {
        self.repeated += Repeated { seconds, inserts: done.writes.inserts - done.writes.reinserts };
    }

    pub(crate) fn take_repeated(&mut self) -> Repeated {
        self.analyzes.clear();
        std::mem::take(&mut self.repeated)
    }
}

impl MeanField {
    pub(crate) fn sizes(&self) -> Sizes {
        let state = self.timeline.origin();
        let Reading { live: rows, heap_pages, index_pages, dead, .. } = state.reading;
        let (tuple_bytes, last_rows) = (state.heap.mean_bytes().unwrap_or(0.0), state.heap.stragglers());
        Sizes { rows, tuple_bytes, heap_pages, index_pages, dead, last_rows }
    }

    /// Gives the state what repeated vacuums have left out, before something else happens to it.
    pub(crate) fn catch_up(&mut self, now: SimTime) {
        let began_at = match &mut self.maintenance.running {
            Some(Running { kind: kind @ Kind::Repeated(_), began_at, .. }) => {
                *kind = Kind::WorkedOut(None);
                Some(*began_at)
            }
            _ => None,
        };
        let futile_at = self.maintenance.futile_repeated_at.take();
        if let Some(then) = began_at.or(futile_at).filter(|then| (self.origin_at..=now).contains(then)) {
            let around = self.traffic.around;
            self.advance(
                then,
                Surroundings { xid: self.origin_xid + around.xid_rate * self.seconds_to(then), ..around },
            );
            self.timeline
                .change(|state| if began_at.is_some() { state.mark_for_vacuum() } else { state.note_futile_vacuum() });
        }
    }

    /// Begins a vacuum, and returns its work. `around` is asked for only if the vacuum must be worked out.
    pub fn begin_vacuum(
        &mut self,
        request: &Request,
        workplace: Workplace<'_>,
        now: SimTime,
        around: impl FnOnce() -> Surroundings,
    ) -> Arc<Ledger> {
        let server = workplace.server;
        let (oldest_xmin, next_xid, wait_s) =
            (request.horizon(server), server.transactions.next(), self.seconds_to(now));
        let is_aggressive = request.is_aggressive(&self.class, server);
        let likeness = Likeness { wait_class: wait_class(wait_s), is_aggressive };
        let is_usual = request.automatic && !Request::trips_failsafe(&self.class, server);
        let rerun = self.episodes.rerun.as_mut().filter(|rerun| is_usual && !rerun.is_overdue(now));
        let past = rerun.and_then(|rerun| rerun.begin_vacuum(is_aggressive, now));
        match past {
            None if is_usual => self.end_rerun(now),
            None => self.forget_episodes(now),
            Some(_) => {}
        }
        let reading = (is_usual && self.maintenance.futile.is_some()).then(|| self.reading(now));
        let maintenance = &mut self.maintenance;
        let repeated = maintenance.cycle.filter(|_| is_usual).and_then(|_| maintenance.repeats.find(likeness));
        let futile = maintenance.futile.as_ref().zip(reading).filter(|(futile, reading)| {
            let has_grown = reading.dead > (1.0 + FUTILE_GROWTH) * futile.sizes.dead + 1.0
                || reading.heap_pages > (1.0 + FUTILE_GROWTH) * futile.sizes.heap_pages;
            (futile.oldest_xmin, futile.is_aggressive) == (oldest_xmin, is_aggressive) && !has_grown
        });
        let (vacuum, kind) = if let Some(past) = past {
            (past, Kind::Repeated(1.0))
        } else if let Some(recorded) = repeated {
            (recorded.vacuum.clone(), Kind::Repeated(wait_s / recorded.wait_s.max(1e-3)))
        } else if let Some((futile, reading)) = futile {
            maintenance.futile_repeated_at = Some(now);
            (futile.vacuum.clone(), Kind::Futile(reading.dead - futile.sizes.dead))
        } else {
            let cycle = maintenance.cycle.take().map(|sizes| (likeness, wait_s, sizes));
            let hinting = maintenance
                .hinting
                .map(|hinting| Hinting { ago_s: (now - maintenance.hinted_at).as_secs_f64(), ..hinting });
            self.catch_up(now);
            let around = around();
            self.advance(now, around);
            let begun = self
                .timeline
                .change(|state| state.begin_vacuum(request, &self.class, &self.design, &around, workplace, hinting));
            self.timeline.pause(Some(BRIEF_SHARE * self.timeline.origin().last_wait_s));
            (Arc::new(begun), Kind::WorkedOut(cycle.filter(|_| is_usual && around.held_at.is_none())))
        };
        let (ledger, relminmxid) = (self.place(&vacuum, server, now), request.multixact_cutoff(server));
        self.maintenance.running = Some(Running { vacuum, kind, began_at: now, next_xid, oldest_xmin, relminmxid });
        (self.maintenance.hinted_at, self.maintenance.hinting) = (now, None);
        ledger
    }

    /// The work of a vacuum that begins now. Frequent ones keep step with the checkpoints, so their place among those counts.
    fn place(&mut self, vacuum: &Begun, server: &Server, now: SimTime) -> Arc<Ledger> {
        let (buffers, maintenance) = (&self.traffic.around.buffers, &mut self.maintenance);
        let cycle = now - std::mem::replace(&mut maintenance.vacuum_began_at, now);
        maintenance.last_cycle = cycle;
        if 2.0 * cycle.as_secs_f64() > buffers.checkpoint_s || maintenance.placed_vacuums == PLACED_VACUUMS {
            return vacuum.ledger.clone();
        }
        maintenance.placed_vacuums += 1;
        Arc::new(vacuum.ledger_at((now - server.storage.last_checkpoint()).as_secs_f64(), buffers))
    }

    /// Ends it, writes its log entry but for the times and the buffer counts, and returns for how long it held the
    /// exclusive lock. `tripped` says that the failsafe has kept it from the indexes.
    pub fn end_vacuum(
        &mut self,
        report: &mut VacuumReport,
        tripped: bool,
        server: &Server,
        now: SimTime,
        around: impl FnOnce() -> Surroundings,
    ) -> f64 {
        let Running { mut vacuum, kind, began_at, next_xid, oldest_xmin, relminmxid } =
            self.maintenance.running.take().expect("a vacuum has begun");
        let mut reading = self.reading_if(now, !matches!(kind, Kind::WorkedOut(_)));
        self.statistics.note_dead(&reading);
        let past = self.episodes.rerun.as_mut().and_then(|rerun| rerun.end_vacuum(now));
        let modified = match kind {
            _ if past.is_some() => self.counts(&reading).modified,
            Kind::WorkedOut(cycle) => self.work_out_end(&mut vacuum, cycle, oldest_xmin, tripped, now, around()),
            Kind::Repeated(_) => self.end_repeat(&reading, now, server),
            Kind::Futile(_) => self.counts(&reading).modified,
        };
        *report = vacuum.report.clone();
        match kind {
            Kind::Futile(held) => {
                report.tuples_not_removable += nearest_count(held);
                (report.pages_remain, report.tuples_removed) = (nearest_count(reading.heap_pages), 0);
            }
            Kind::Repeated(ratio) => {
                [report.tuples_removed, report.lp_dead_items] =
                    [report.tuples_removed, report.lp_dead_items].map(|count| nearest_count(count as f64 * ratio));
                reading = self.timeline.origin().reading;
            }
            Kind::WorkedOut(_) => reading = self.timeline.origin().reading,
        }
        match past {
            Some(past) => (reading, report.tuples_not_removable) = past,
            None => self.done.visible_seconds += vacuum.visible_meanwhile * (now - began_at).as_secs_f64(),
        }
        let old = self.class;
        self.maintenance.advancing_chances += vacuum.advancing_chance;
        if self.maintenance.advancing_chances >= 0.5 && !matches!(kind, Kind::Futile(_)) {
            self.maintenance.advancing_chances = 0.0;
            let frozen_age = if matches!(kind, Kind::WorkedOut(_)) { vacuum.frozen_age } else { vacuum.repeated_age };
            self.class.relfrozenxid = old.relfrozenxid.max(next_xid.before(frozen_age).min(oldest_xmin));
            self.class.relminmxid = old.relminmxid.max(relminmxid);
        }
        let live =
            estimate_reltuples(&old, vacuum.pages, vacuum.scanned, vacuum.live_scanned, server.rules.keeps_reltuples)
                .max(0.0);
        let live = if matches!(kind, Kind::Futile(_)) { reading.live } else { live };
        self.update_class(report.pages_remain as f64, live, &reading);
        if !matches!(kind, Kind::Futile(_)) {
            self.maintenance.removed_ahead = self.lead_of_batches(began_at);
        }
        self.statistics.set(
            Counts {
                live,
                dead: report.tuples_not_removable as f64 - self.maintenance.removed_ahead,
                inserted: 0.0,
                modified,
            },
            &reading,
            now,
        );
        report.failsafe |= tripped;
        report.tuples_remain = nearest_count(live) + report.tuples_not_removable;
        (report.removable_cutoff, report.horizon_age) = (oldest_xmin.printed(), oldest_xmin.age(next_xid));
        report.removable_cutoff_age = oldest_xmin.age(server.transactions.next());
        report.new_relfrozenxid = self.class.relfrozenxid.printed();
        report.relfrozenxid_advance = old.relfrozenxid.age(self.class.relfrozenxid);
        if past.is_some() {
            self.follow_rerun(now, crate::xid_number(server.transactions.next()));
        } else {
            let is_futile = matches!(kind, Kind::Futile(_));
            let (ended_at, done) = (if is_futile { now } else { self.origin_at }, self.done);
            let past = |since: SimTime| PastVacuum {
                began_s: (began_at - since).as_secs_f64(),
                ended_s: (ended_at - since).as_secs_f64(),
                vacuum: vacuum.clone(),
                not_removable: report.tuples_not_removable,
                reading: reading.after(&done),
            };
            self.note_vacuum(past, is_futile, now);
        }
        vacuum.truncation_lock_s
    }

    /// Its reading, unless that is not `wanted` and would take a step to work out.
    fn reading_if(&mut self, now: SimTime, wanted: bool) -> Reading {
        if wanted { self.reading(now) } else { self.timeline.origin().reading }
    }

    /// Returns the rows that have been modified since the last ANALYZE, as the next one does.
    fn work_out_end(
        &mut self,
        vacuum: &mut Arc<Begun>,
        cycle: Option<(Likeness, f64, Sizes)>,
        oldest_xmin: Xid,
        tripped: bool,
        now: SimTime,
        around: Surroundings,
    ) -> f64 {
        let sizes_before = self.sizes();
        if self.seconds_to(now) > BRIEF_SHARE * self.timeline.origin().last_wait_s {
            self.advance(now, around);
        } else {
            Arc::make_mut(vacuum).visible_meanwhile = 0.0;
        }
        self.timeline.change(|state| {
            state.end_vacuum(Arc::make_mut(vacuum), tripped, &self.design, &around);
            state.changed_s = state.time_s;
        });
        let (sizes, report) = (self.sizes(), &vacuum.report);
        let is_little = |part: u64, whole: u64| part as f64 <= FUTILE_SHARE * whole as f64;
        let is_futile = report.horizon_age > 0
            && report.index_scans == 0
            && is_little(report.tuples_removed, report.tuples_not_removable)
            && is_little(report.pages_frozen, report.pages_scanned);
        let futile =
            Futile { oldest_xmin, is_aggressive: report.aggressive, sizes: sizes_before, vacuum: vacuum.clone() };
        self.maintenance.futile = is_futile.then_some(futile);
        if let Some((likeness, wait_s, began_with)) = cycle.filter(|_| !tripped) {
            self.maintenance.repeats.record(Recorded { likeness, wait_s, vacuum: vacuum.clone() }, &began_with, &sizes);
        }
        let has_batches = self.timeline.origin().population.next_batch_s().is_finite();
        self.maintenance.cycle = (around.held_at.is_none() && !has_batches).then_some(sizes);
        self.counts(&self.timeline.origin().reading).modified
    }

    /// Starts the same timeline again.
    fn end_repeat(&mut self, reading: &Reading, now: SimTime, server: &Server) -> f64 {
        let seconds = self.seconds_to(now);
        self.note_way(seconds);
        let totals = self.timeline.totals(seconds, &self.design, &self.traffic);
        self.done += totals;
        (self.origin_at, self.origin_xid) = (now, crate::xid_number(server.transactions.next()));
        self.index_pages_seen = reading.index_pages;
        self.maintenance.note_repeated(seconds, &totals);
        self.maintenance.repeats.count_repeat();
        self.counts(reading).modified
    }

    /// Ends it early. It has achieved nothing.
    pub fn cancel_vacuum(&mut self, now: SimTime, around: Surroundings) {
        self.maintenance.running = None;
        self.change(now, around, |state, _| state.cancel_vacuum());
    }

    /// Writes the page counts and `reltuples` to the catalog row.
    pub fn update_class(&mut self, relpages: f64, reltuples: f64, reading: &Reading) {
        let (relallvisible, relallfrozen) = (reading.visible_pages.min(relpages), reading.frozen_pages.min(relpages));
        self.class = Class { relpages, reltuples: reltuples as f32, relallvisible, relallfrozen, ..self.class };
    }

    /// Begins an ANALYZE, and returns its work.
    pub fn begin_analyze(
        &mut self,
        workplace: Workplace<'_>,
        now: SimTime,
        around: impl FnOnce() -> Surroundings,
    ) -> Arc<Ledger> {
        self.maintenance.dead_as_analyze_began = self.reading(now).dead;
        if let Some(ledger) = self.episodes.rerun.as_mut().and_then(|rerun| rerun.next_analyze()) {
            self.maintenance.hinted_at = now;
            return ledger;
        }
        let ledger = self.price_analyze(workplace, now, around);
        self.episodes.recording().into_iter().for_each(|episode| episode.analyzes.push(ledger.clone()));
        ledger
    }

    fn price_analyze(
        &mut self,
        workplace: Workplace<'_>,
        now: SimTime,
        around: impl FnOnce() -> Surroundings,
    ) -> Arc<Ledger> {
        let (seconds, hinted_at) = (self.timeline_s(now), std::mem::replace(&mut self.maintenance.hinted_at, now));
        let (point, state) = self.timeline.nearest(seconds);
        let share = (sample_rows(workplace.server) / state.reading.heap_pages.max(1.0)).min(1.0);
        self.maintenance.hinting = Some(Hinting { ago_s: 0.0, interval_s: (now - hinted_at).as_secs_f64(), share });
        if let Some((_, ledger)) = self.maintenance.analyzes.iter().find(|(priced, _)| *priced == point) {
            return ledger.clone();
        }
        let (server, columns, conditions) =
            (workplace.server, self.design.relation.column_count() as f64, self.traffic.around);
        let mut scan = state.scan(&conditions, workplace);
        state.heap.sample(share, (now - hinted_at).as_secs_f64(), &mut scan);
        scan.meter.hits += analyze_catalog_hits(columns);
        scan.meter.tuple_work_ns +=
            state.reading.live.min(sample_rows(server)) * columns * scan.costs().sample_value_ns;
        let has_pending =
            self.episodes.rerun.is_none() && self.timeline.front().indexes.iter().any(|index| index.has_pending());
        if has_pending {
            let every_s = (now - hinted_at).as_secs_f64();
            self.catch_up(now);
            self.advance(now, around());
            self.maintenance.cycle = None;
            self.timeline.change(|state| state.indexes.iter_mut().for_each(|index| index.after_analyze(&mut scan)));
            self.note_period(every_s, now);
        }
        let (meter, points) = scan.finish();
        let mut ledger = Ledger::default();
        ledger.add(
            Phase::ScanHeap,
            if self.design.relation.is_unlogged() { without_wal(meter) } else { meter },
            points + 1.0,
        );
        let ledger = Arc::new(ledger);
        self.maintenance.analyzes.extend((!has_pending).then(|| (point, ledger.clone())));
        ledger
    }

    /// Ends it, and its snapshot too if `around` says what is left of the holds.
    ///
    /// It has met the pages one after the other, and counts the dead tuples that each had by then.
    pub fn end_analyze(&mut self, now: SimTime, around: Option<Surroundings>) {
        let (at_first, mut reading) = (self.maintenance.dead_as_analyze_began, self.reading(now));
        self.statistics.note_dead(&reading);
        self.update_class(reading.heap_pages.round(), reading.live.round(), &reading);
        let mut dead = at_first + (reading.dead - at_first) * self.timeline.front().heap.place_of_writes();
        if let Some(around) = around {
            self.meet_again(Some(0.0), now, around);
            reading = self.reading(now);
            // Pruning takes no more off the counter than there is on it.
            dead = dead.max(reading.prunable);
        }
        let counts = Counts {
            live: reading.live,
            dead: dead - self.maintenance.removed_ahead,
            modified: 0.0,
            ..self.counts(&reading)
        };
        self.statistics.set(counts, &reading, now);
    }
}
