//! A B-tree, as a few stretches of leaves.

use vacsim_btree::IndexStats;
use vacsim_btree::sizes::{HALF_DEAD_RECORD_BYTES, INSERT_RECORD_BYTES, VACUUM_RECORD_BYTES};
use vacsim_buffers::Meter;
use vacsim_pg::page::PAGE_BYTES;
use vacsim_vacuum::{LookupCosts, Phase};

use super::keys::{Keys, Order};
use super::leaves::Leaves;
use crate::Surroundings;
use crate::chance::{NOTHING, at_least_one, ratio};
use crate::effect::EntryEffect;
use crate::extents::{Extent, Likeness, cut_at_picks, fit_picks, join};
use crate::heap::Outcome;
use crate::population::new_rows;
use crate::recency::{Recency, Visits};
use crate::rows::{Cohort, Pick, Rows};
use crate::scan::{Pages, Scan};
use crate::step::{Step, log_images, log_records};
use crate::{Action, PageDemand};

const MAX_STRETCHES: usize = 6;
/// Children of an inner page, as a share of the pivots that fit on it.
const INNER_FILL: f64 = 0.7;
/// Bottom-up deletion ranks heap pages with up to four duplicates alike, which is two dead versions and their rows.
const OVERLOOKED_PER_PAGE: f64 = 2.0;
/// Hits for deleting a leaf: the descent to its parent, and its siblings twice.
const DELETION_HITS: f64 = 8.0;
/// The standard deviation of the binary logarithm of loads that lie evenly between a half and a whole leaf.
const MATURE_SPREAD: f64 = 0.29;

#[derive(Clone, Debug)]
pub(crate) struct BTree {
    /// Its place among the indexes of its table.
    position: usize,
    keys: Keys,
    /// In the order of their keys. Random keys have only one.
    stretches: Vec<Leaves>,
    /// The file, which never shrinks.
    pub(super) pages: f64,
    /// Deleted pages that a scan may still be on its way to, and those that can be used again.
    waiting: f64,
    /// The next XID when the first of the waiting ones was deleted.
    waiting_since_xid: f64,
    reusable: f64,
    /// Neighbouring entries that die at once.
    clump: f64,
}

impl BTree {
    /// A tree of so many pages, of which a share is deleted. It has entries for some `rows` and for `dead` more tuples.
    pub(super) fn new(position: usize, keys: Keys, rows: Rows, dead: f64, pages: f64, deleted_share: f64) -> Self {
        let mut tree = Self {
            position,
            keys,
            stretches: Vec::new(),
            pages,
            waiting: 0.0,
            waiting_since_xid: 0.0,
            reusable: pages * deleted_share,
            clump: 1.0,
        };
        let leaves = ((pages - tree.reusable - 1.0) / tree.pages_per_leaf() - 1.0).max(1.0);
        let needed = keys.bytes(rows.count() + dead, 0.0) / keys.leaf_bytes();
        let fill = (needed / leaves).min(1.0);
        // A tree that is as full as it was built has even leaves.
        let unevenness =
            (1.0 - fill).min(fill / 3.0).min(2.0 * (f64::from(keys.shape.fillfactor) / 100.0 - fill).max(0.0));
        let mut all = Leaves::new(
            if keys.order == Order::Random { rows } else { rows.laid_in_order() },
            leaves,
            ratio(unevenness, fill) * std::f64::consts::LOG2_E / 3f64.sqrt(),
        );
        // A size is measured and a key's width is estimated.
        all.sums.unsplit = leaves.max(needed / keys.appended_fill.max(0.5)).min(leaves.max(needed * 1.01));
        (all.sums.dead, all.sums.held) = (dead, dead);
        all.rows.cohorts_mut().iter_mut().for_each(|cohort| cohort.is_ordered &= keys.order != Order::Random);
        tree.stretches.push(all);
        tree
    }

    /// A leaf, with its share of the pages above it.
    fn pages_per_leaf(&self) -> f64 {
        1.0 + f64::from(self.keys.shape.key_bytes + 4) / (INNER_FILL * self.keys.leaf_bytes())
    }

    fn total(&self, of: impl Fn(&Leaves) -> f64) -> f64 {
        self.stretches.iter().map(of).sum()
    }

    pub(super) fn live_entries(&self) -> f64 {
        self.total(|leaves| leaves.rows.count())
    }

    pub(super) fn dead_entries(&self) -> f64 {
        self.total(|leaves| leaves.sums.dead)
    }

    /// Lets the statements of a step add and end entries.
    pub(super) fn apply(&mut self, step: &Step<'_>, heap: &Outcome, meter: &mut Meter) {
        for Leaves { sums, .. } in self.stretches.iter_mut().filter(|_| step.seconds > 0.0) {
            sums.changes.written.pass(step.seconds);
            sums.used.pass(step.seconds);
            (sums.visits_per_s, sums.writes_per_s, sums.swept_per_s, sums.deaths_per_s) = (0.0, 0.0, 0.0, 0.0);
        }
        self.stretches.iter_mut().for_each(|leaves| leaves.sums.appended = 0.0);
        let (design, activity, position) = (step.design, step.activity, self.position);
        let stays_small = self.stays_small(step);
        let (mut indexed, mut committed) = (0.0, 0.0);
        for insertion in &activity.insertions {
            let effect = &design.effects[insertion.effect];
            let entries = insertion.rows * design.tuples_per_row * effect.entries[position].of_new_rows;
            (indexed, committed) = (indexed + entries, committed + entries * effect.commits);
        }
        let born = Rows::of(new_rows(design, activity.born, ratio(committed, activity.born.count())));
        self.add(born, indexed - committed, stays_small, step, heap, meter);
        // The stages of a life come in their order, since each may meet the entries that the one before has made.
        let first_stage = activity.picks.partition_point(|pick| pick.effect < design.first_stage());
        let is_end = |pick: &&Pick| step.effect(pick).action == Action::Delete;
        let (statements, stages) = activity.picks.split_at(first_stage);
        self.meet(statements.iter().filter(|pick| !is_end(pick)), stays_small, step, heap, meter);
        self.meet(statements.iter().filter(is_end), stays_small, step, heap, meter);
        for picks in stages.chunk_by(|a, b| a.effect == b.effect) {
            self.meet(picks.iter(), stays_small, step, heap, meter);
        }
        if stays_small {
            let last = &mut self.stretches.last_mut().expect("a tree has a leaf").sums;
            let kept = ratio(self.keys.leaf_bytes() / self.keys.plain_bytes() / 2.0 + last.doomed, last.dead).min(1.0);
            (last.dead, last.versions) = (last.dead * kept, last.versions * kept);
        }
        self.join_stretches(step);
    }

    /// Whether entries die and are marked before the last leaf has filled, so that this drops them and does not split.
    fn stays_small(&self, step: &Step<'_>) -> bool {
        let design = step.design;
        let ends_in_order = |pick: &Pick| {
            let effect = step.effect(pick);
            pick.is_sweep && (effect.action == Action::Delete || effect.entries[self.position].ends > 0.0)
        };
        let is_looked_at = |pick: &Pick| {
            let effect = step.effect(pick);
            let is_walked = effect.via == Some(self.position) && pick.effect < design.first_stage() && pick.is_sweep;
            let has_versions =
                effect.action == Action::Update && effect.may_be_hot < 1.0 && effect.entries[self.position].is_hinted;
            is_walked || has_versions && design.rules.bottom_up_deletion
        };
        let picks = || step.activity.picks.iter();
        !step.is_held
            && picks().any(ends_in_order)
            && (design.relation.indexes[self.position].definition().is_queue || picks().any(is_looked_at))
            && self.keys.bytes(self.total(|leaves| leaves.rows.count()), 0.0)
                < self.keys.appended_fill * self.keys.leaf_bytes()
    }

    fn meet<'a>(
        &mut self,
        picks: impl Iterator<Item = &'a Pick> + Clone,
        stays_small: bool,
        step: &Step<'_>,
        heap: &Outcome,
        meter: &mut Meter,
    ) {
        let picks = picks.filter(|pick| step.effect(pick).reach > 0.0);
        if picks.clone().next().is_none() {
            return;
        }
        let lie_in_order = self.keys.order != Order::Random && !stays_small;
        let picks = if step.design.relation.indexes[self.position].definition().predicate.is_none() {
            fit_picks(&mut self.stretches, picks, lie_in_order, step)
        } else {
            // It is not known how many of a pick's rows a partial index has.
            cut_at_picks(&mut self.stretches, picks.clone().filter(|_| lie_in_order));
            picks.copied().collect()
        };
        let (mut renewed, mut renewed_again) = (Rows::default(), 0.0);
        for pick in &picks {
            let effect = step.effect(pick);
            let entering = pick.rows * step.design.tuples_per_row * effect.entries[self.position].begins;
            renewed.add(Cohort {
                is_ordered: pick.is_sweep,
                ..new_rows(step.design, pick.ids, ratio(entering, pick.ids.count()))
            });
            self.clump = if effect.action == Action::Replace { effect.clump } else { self.clump };
        }
        for at in 0..self.stretches.len() {
            let (mut writes, mut lookups, mut sweeps) = (0.0, 0.0, 0.0);
            for pick in &picks {
                let (leaves, effect) = (&mut self.stretches[at], step.effect(pick));
                let meetings = leaves.rows.meetings(pick) * effect.reach;
                if meetings <= 0.0 {
                    continue;
                }
                let EntryEffect { ends, is_renewed, keeps_key, is_hinted, .. } = effect.entries[self.position];
                let ends = if effect.action == Action::Delete { 1.0 } else { ends * effect.commits * effect.reach };
                let mut ended = 0.0;
                if ends > 0.0 {
                    let is_sure = pick.is_sweep || effect.action == Action::Delete;
                    let shares = pick
                        .times
                        .map(|times| if is_sure { (times * ends).min(1.0) } else { at_least_one(times * ends) });
                    leaves.rows.take(pick, shares, |cohort| {
                        ended += cohort.count();
                        if is_renewed {
                            renewed.add(cohort.moved(pick.is_sweep));
                        }
                    });
                    renewed_again += if is_renewed { (meetings - ended).max(0.0) } else { 0.0 };
                }
                let beside = match effect.action {
                    Action::Update if ends == 0.0 => meetings * (1.0 - effect.may_be_hot * heap.stayed_share()),
                    Action::Replace if ends == 0.0 => meetings,
                    _ => 0.0,
                };
                let has_same_key = keeps_key;
                let sums = &mut leaves.sums;
                sums.dead += ended + beside;
                let deaths = ended + if has_same_key { 0.0 } else { beside };
                (sums.deaths, sums.deaths_per_s) =
                    (sums.deaths + deaths, sums.deaths_per_s + ratio(deaths, step.seconds));
                sums.held += if step.is_held { ended + beside } else { 0.0 };
                sums.versions += if has_same_key { beside } else { 0.0 };
                // A unique index meets the duplicate itself, and need not be told.
                sums.plain_entries += if is_hinted || has_same_key && self.keys.shape.unique { 0.0 } else { beside };
                sums.moved_versions += if has_same_key && effect.action == Action::Update {
                    beside.min(meetings * (1.0 - heap.stayed_share()))
                } else if has_same_key {
                    beside
                } else {
                    0.0
                };
                if beside > 0.0 && self.keys.order != Order::Random && !stays_small && step.seconds > 0.0 {
                    let early = beside * self.keys.share_on_last_leaf(pick, step);
                    let new = leaves.widen(early, is_hinted && step.design.rules.bottom_up_deletion, &self.keys);
                    self.allocate(new, meter);
                }
                let looks = if effect.via == Some(self.position) { meetings / effect.clump } else { 0.0 };
                let is_in_order = pick.is_sweep && self.keys.order != Order::Random;
                (writes, lookups, sweeps) = if is_in_order {
                    (writes, lookups, sweeps + beside.max(looks))
                } else {
                    (writes + beside, lookups + looks, sweeps)
                };
                log_records(meter, beside, f64::from(INSERT_RECORD_BYTES + self.keys.shape.tuple_bytes));
            }
            if writes + lookups + sweeps > NOTHING {
                self.visit(at, writes, lookups, sweeps, step, meter);
                if !stays_small {
                    self.split(at, heap, step, meter);
                }
            }
        }
        self.add(renewed, renewed_again, stays_small, step, heap, meter);
    }

    /// Adds the entries of some rows and of so many dead tuples, where new keys go.
    fn add(
        &mut self,
        mut rows: Rows,
        dead: f64,
        stays_small: bool,
        step: &Step<'_>,
        heap: &Outcome,
        meter: &mut Meter,
    ) {
        let (entries, held) = (rows.count() + dead, if step.is_held { dead } else { 0.0 });
        if entries <= NOTHING {
            return;
        }
        log_records(meter, entries, f64::from(INSERT_RECORD_BYTES + self.keys.shape.tuple_bytes));
        if self.keys.order == Order::Random || stays_small {
            rows.cohorts_mut().iter_mut().for_each(|cohort| cohort.is_ordered &= self.keys.order != Order::Random);
            let last = self.stretches.len() - 1;
            let Leaves { rows: own, sums } = &mut self.stretches[last];
            own.add_all(&rows);
            (sums.dead, sums.held, sums.plain_entries) =
                (sums.dead + dead, sums.held + held, sums.plain_entries + entries);
            self.visit(last, entries, 0.0, 0.0, step, meter);
            if !stays_small {
                self.split(last, heap, step, meter);
            }
            return;
        }
        self.append(rows, dead, self.keys.fill_of_new_entries(heap.reusing_share), step, meter);
    }

    /// Adds entries at the end. They lie between the others that came there in the same step.
    fn append(&mut self, mut rows: Rows, dead: f64, fill: f64, step: &Step<'_>, meter: &mut Meter) {
        let keys = self.keys;
        let leaves_for = |rows: &Rows, dead: f64| {
            let count = keys.bytes(rows.count() + dead, 0.0) / (fill * keys.leaf_bytes());
            Leaves::appended(rows.clone(), dead, count, step)
        };
        let (mut left, all) = (self.total(|leaves| leaves.sums.appended), leaves_for(&rows, dead));
        self.allocate(all.sums.leaves, meter);
        if left > NOTHING {
            let mut all = all;
            for leaves in self.stretches.iter_mut().filter(|leaves| leaves.sums.appended > 0.0) {
                let share = (leaves.sums.appended / left).min(1.0);
                left -= leaves.sums.appended;
                let part = all.take_front(share);
                leaves.rows.add_all(&part.rows);
                leaves.sums += part.sums;
            }
            return;
        }
        // The leaves that the rows have passed through hold none of them any more.
        let passed = (dead - rows.count()).max(0.0);
        let parts = [leaves_for(&Rows::default(), passed), leaves_for(&std::mem::take(&mut rows), dead - passed)];
        self.stretches.extend(parts.into_iter().filter(|leaves| leaves.sums.leaves > NOTHING));
    }

    /// Notes so many writes and lookups by chance, and visits in the order of the keys, to one stretch.
    fn visit(&mut self, at: usize, writes: f64, lookups: f64, sweeps: f64, step: &Step<'_>, meter: &mut Meter) {
        let content_bytes = self.content_bytes(&self.stretches[at]);
        let sums = &mut self.stretches[at].sums;
        let (leaves, swept) = (sums.leaves.max(NOTHING), ratio(sweeps, sums.leaves).min(1.0));
        let visits = |by_chance: f64| {
            let share = 1.0 - (1.0 - swept) * (1.0 - at_least_one(by_chance / leaves));
            Visits {
                seconds: step.seconds,
                pages: share * leaves,
                share,
                per_page: if step.seconds > 0.0 { by_chance / leaves } else { 0.0 },
                ago_s: 0.0,
            }
        };
        // A lookup that finds a dead entry marks it.
        let (all, writing) = (visits(writes.max(lookups)), visits(writes));
        step.charge(&all, ratio(writing.pages, all.pages), &sums.used, leaves, content_bytes, meter);
        meter.hits += writes + lookups + sweeps;
        sums.swept_per_s += ratio(swept * leaves * step.newly_used(&sums.used, leaves), step.seconds);
        sums.used.visit(&all);
        sums.changes.written.visit(&writing);
        sums.visits_per_s += ratio(writes.max(lookups), step.seconds);
        sums.writes_per_s += ratio(writes, step.seconds);
    }

    fn content_bytes(&self, leaves: &Leaves) -> f64 {
        ratio(self.keys.bytes(leaves.rows.count() + leaves.sums.held, 0.0), leaves.sums.leaves)
            .min(self.keys.leaf_bytes())
    }

    /// A full leaf first drops the versions that nobody can see, if it learns of them.
    fn split(&mut self, at: usize, heap: &Outcome, step: &Step<'_>, meter: &mut Meter) {
        let (leaves, design) = (&mut self.stretches[at], step.design);
        let (sums, live) = (&leaves.sums, leaves.rows.count());
        let held = sums.held * ratio(sums.versions, sums.dead);
        let removable = (sums.versions - held).max(0.0);
        // A lookup marks the versions before the last. Bottom-up deletion frees only enough for the entry that called
        // for it, so a plain entry that comes next finds the leaf full.
        let is_looked_up =
            design.effects.iter().any(|effect| effect.via == Some(self.position) && effect.action != Action::Insert);
        let unmarked = if is_looked_up || self.keys.shape.unique {
            live * at_least_one(ratio(removable, live))
        } else {
            removable
        };
        let undeleted =
            if design.rules.bottom_up_deletion { at_least_one(sums.plain_entries / sums.undeleted) } else { 1.0 };
        // It looks only where a heap page has more TIDs of the leaf than the others, and gives up at the first in vain.
        // Among scattered rows, a version on its successor's page stands out unless two others share a page by chance.
        let per_leaf = live / sums.undeleted;
        let of_scattered = ratio(sums.moved_versions, sums.versions)
            .min(1.0)
            .max(at_least_one(per_leaf * per_leaf / 2.0 / heap.pages.max(1.0)));
        let of_ordered =
            ratio(live * OVERLOOKED_PER_PAGE / self.keys.entries_per_heap_page(heap.rows_per_page), unmarked).min(1.0);
        let in_order = match self.keys.order {
            Order::Rising(None) => 1.0,
            Order::Rising(_) => heap.ordered_share * self.keys.neighbouring_share(heap.rows_per_page),
            Order::Random => 0.0,
        };
        let overlooked = unmarked * (of_scattered + in_order * (of_ordered - of_scattered));
        let new = leaves.split(
            held + overlooked + (unmarked - overlooked) * undeleted,
            !matches!(self.keys.order, Order::Rising(Some(_))),
            &self.keys,
        );
        self.allocate(new, meter);
    }

    fn allocate(&mut self, leaves: f64, meter: &mut Meter) {
        let pages = leaves * self.pages_per_leaf();
        let reused = pages.min(self.reusable);
        (self.reusable, self.pages) = (self.reusable - reused, self.pages + pages - reused);
        meter.dirtied += pages;
        log_records(
            meter,
            leaves,
            f64::from(PAGE_BYTES) * if self.keys.order == Order::Random { 0.5 } else { 1.0 - self.keys.appended_fill },
        );
    }

    fn join_stretches(&mut self, step: &Step<'_>) {
        if self.stretches.len() == 1 {
            return;
        }
        let (all, live) = (self.total(|leaves| leaves.sums.leaves), self.total(|leaves| leaves.rows.count()));
        let (dead, last_id) = (self.dead_entries(), step.activity.born.high);
        let per_leaf = self.keys.leaf_bytes() / self.keys.plain_bytes();
        let likeness = |leaves: &Leaves| {
            let (sums, rows) = (&leaves.sums, leaves.rows.count());
            let id_age =
                leaves.rows.mean_id().filter(|_| step.design.ids_matter).map_or(0.0, |id| ratio(last_id - id, live));
            Likeness {
                weight: ratio(sums.leaves, all) + ratio(sums.dead, dead),
                traits: [
                    (0.3 + rows / sums.undeleted).ln() / 2.0,
                    at_least_one(sums.dead / sums.undeleted),
                    (sums.dead / sums.undeleted / per_leaf).min(2.0),
                    (sums.undeleted / sums.unsplit).ln(),
                    2.0 * id_age / (1.0 + id_age),
                ],
            }
        };
        join(&mut self.stretches, MAX_STRETCHES, likeness);
    }

    pub(super) fn release(&mut self, share: f64) {
        self.stretches.iter_mut().for_each(|leaves| leaves.sums.held *= 1.0 - share);
    }

    /// Prices one of so many `rounds` of bulk deletion over `all_pages` of a table's indexes, and marks the entries that the vacuum will remove.
    pub(super) fn bulk_delete(
        &mut self,
        (rounds, all_pages): (f64, f64),
        lookups: LookupCosts,
        scan: &mut Scan<'_>,
    ) -> IndexStats {
        let (costs, wal) = (scan.costs(), scan.rules().wal);
        let (mut in_use, mut deleted) = (0.0, 0.0);
        let checkpointed = if rounds > 1.0 { scan.checkpoints_while_changing(all_pages).min(1.0) } else { 1.0 };
        self.mark_for_vacuum();
        for at in 0..self.stretches.len() {
            let content_bytes = self.content_bytes(&self.stretches[at]);
            let leaves = &mut self.stretches[at];
            let (sums, wait_s) = (leaves.sums, scan.elapsed_s());
            let (count, emptied) = (sums.leaves, sums.leaves - leaves.nonempty(self.clump));
            let entries = (leaves.rows.count() + sums.dead).min(count * self.keys.leaf_bytes() / 6.0);
            let removed = sums.doomed.min(entries) / rounds;
            // Each round has a part of the heap, and so of an index that is in the heap's order.
            let parts = if self.keys.order == Order::Random { 1.0 } else { rounds };
            let cleaned = sums.undeleted * at_least_one(removed * parts / self.clump / sums.undeleted);
            let cleaned = (cleaned.min(count) / parts).max(emptied / rounds);
            // A deleted leaf's siblings are relinked.
            let changed = cleaned + (count - cleaned) * at_least_one(2.0 * ratio(emptied / rounds, count));
            let resident = ratio(sums.used.pages, count).min(1.0)
                * sums.used.after(wait_s, ratio(sums.visits_per_s, count)).resident(scan.buffers);
            let writes_per_s = ratio(sums.writes_per_s, count);
            let length_s = scan.seconds_for(count, 1.0 - resident, 1.0 - resident);
            // A version's successor has been put beside it.
            let surely_written = count * at_least_one(ratio(sums.versions, count));
            let pages = Pages { all: count, changed, surely_written };
            let last = scan.last_change(&sums.changes, pages, writes_per_s, wait_s + length_s / 2.0);
            let dirty = last.dirty(resident, scan.buffers).min(resident);
            // In the rounds after the first, the one before has changed the same leaves.
            let again = if self.keys.order == Order::Random { 1.0 - rounds.recip() } else { 0.0 };
            scan.read(count, resident, 1.0);
            scan.change(changed, resident, dirty + again * (resident * (1.0 - checkpointed) - dirty).max(0.0));
            let unlogged = if rounds > 1.0 {
                let unlogged = last.unlogged(scan.buffers);
                let unlogged = unlogged - again * (unlogged - checkpointed).max(0.0);
                log_images(&mut scan.meter, changed * unlogged, content_bytes);
                unlogged
            } else {
                scan.log_pages(Phase::VacuumIndexes, changed, content_bytes, last, length_s)
            };
            let meter = &mut scan.meter;
            log_records(
                meter,
                cleaned,
                f64::from(VACUUM_RECORD_BYTES) + 2.0 * ratio(removed, cleaned) * (1.0 - unlogged),
            );
            log_records(meter, 2.0 * emptied / rounds, f64::from(HALF_DEAD_RECORD_BYTES + wal.btree_unlink) / 2.0);
            meter.hits += DELETION_HITS * emptied / rounds;
            let lookup_ns = if self.keys.order == Order::Random { lookups.shuffled_ns } else { lookups.ordered_ns };
            let is_listed = 1.0 - ratio(self.keys.bytes(entries, 0.0), entries * self.keys.plain_bytes());
            meter.tuple_work_ns += entries * (lookups.outside_ns + lookup_ns * ratio(changed, count))
                + removed * (costs.removal_ns + is_listed * costs.posting_removal_ns);
            leaves.sums.changes.note_vacuum(changed, count, scan.cycle_s, scan.buffers);
            scan.keep(count * (1.0 - resident), &mut leaves.sums.used);
            (in_use, deleted) = (in_use + count, deleted + emptied);
        }
        let others = (self.pages - in_use).max(0.0);
        scan.read(others, f64::from(scan.buffers.keeps_s > 2.0 * scan.cycle_s), 1.0);
        scan.meter.hits += 2.0 * (self.reusable + self.waiting + deleted);
        let free = self.reusable + self.waiting;
        IndexStats { pages: self.pages, newly_deleted: deleted, deleted: free + deleted, reusable: free }
    }

    /// Removes the entries that were marked, and recycles the deleted pages that the horizon has passed.
    pub(super) fn end_vacuum(&mut self, around: &Surroundings, recycles_at_once: bool) {
        let (mut deleted, is_random) = (0.0, self.keys.order == Order::Random);
        let is_alone = self.stretches.len() == 1;
        for leaves in &mut self.stretches {
            let left = leaves.nonempty(self.clump).max(if is_alone { leaves.sums.leaves.min(1.0) } else { 0.0 });
            let sums = &mut leaves.sums;
            let (kept, kept_dead) = (ratio(left, sums.leaves), 1.0 - ratio(sums.doomed, sums.dead).min(1.0));
            deleted += sums.leaves - left;
            (sums.dead, sums.versions, sums.doomed) = (sums.dead * kept_dead, sums.versions * kept_dead, 0.0);
            sums.moved_versions *= kept_dead;
            (sums.leaves, sums.changes, sums.used, sums.plain_entries) =
                (left, sums.changes * kept, sums.used * kept, 0.0);
            if is_random && left < 0.99 * sums.undeleted {
                // Their neighbours take over the keys of the leaves that have gone.
                (sums.undeleted, sums.unsplit, sums.unevenness) = (left, left, left * MATURE_SPREAD.powi(2));
            }
        }
        let last = self.stretches.pop().expect("a tree has a leaf");
        self.stretches.retain(|leaves| leaves.sums.leaves > NOTHING);
        if self.stretches.is_empty() && last.sums.leaves < 1.0 {
            deleted -= 1.0 - last.sums.leaves;
            self.stretches.push(Leaves::new(last.rows, 1.0, 0.0));
        } else if last.sums.leaves > NOTHING {
            self.stretches.push(last);
        }
        let deleted = (deleted * self.pages_per_leaf()).max(0.0);
        if around.held_at.is_none_or(|horizon| horizon > self.waiting_since_xid) || self.waiting <= NOTHING {
            self.reusable += std::mem::take(&mut self.waiting);
            self.waiting_since_xid = around.xid;
        }
        *if recycles_at_once { &mut self.reusable } else { &mut self.waiting } += deleted;
    }

    pub(super) fn mark_for_vacuum(&mut self) {
        self.stretches.iter_mut().for_each(|Leaves { sums, .. }| sums.doomed = (sums.dead - sums.held).max(0.0));
    }

    /// Counts the deaths of so many more seconds.
    pub(super) fn age(&mut self, seconds: f64) {
        self.stretches.iter_mut().for_each(|Leaves { sums, .. }| sums.deaths += seconds * sums.deaths_per_s);
    }

    pub(super) fn cancel_vacuum(&mut self) {
        self.stretches.iter_mut().for_each(|leaves| leaves.sums.doomed = 0.0);
    }

    pub(super) fn add_demand(&self, demand: &mut PageDemand) -> f64 {
        for Leaves { sums, .. } in &self.stretches {
            demand.add_pages(sums.leaves, ratio(sums.visits_per_s, sums.leaves), &sums.used);
        }
        self.total(|leaves| leaves.sums.swept_per_s)
    }

    pub(super) fn set_buffers(&mut self, resident: Option<f64>, clean_for_s: f64) {
        for Leaves { sums, .. } in &mut self.stretches {
            sums.used = resident.map_or(sums.used, |share| Recency::at(share * sums.leaves, 0.0));
            sums.changes.note_checkpoint(clean_for_s);
        }
    }
}
