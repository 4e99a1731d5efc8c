//! Which ids are live, and which of them each statement and each stage of a life meets in a step.
//!
//! All of a step's rows are inserted first. A pick then says how often it meets each id in the whole step, so rows
//! that come late in it are met less often.

use vacsim_pg::SimTime;
use vacsim_relation::{Access, Due, RecentBirths, StageDef};

use crate::chance::{NOTHING, at_least_one, before_first, ratio};
use crate::design::{Batches, Design};
use crate::rows::{ByHeat, Cohort, EVERYWHERE, HEATS, Ids, Pick, Rows};
use crate::{Action, Choice, Statement};

/// The bands of ids in which Zipf's law is followed.
const ZIPF_BANDS: usize = 6;
/// Enough for the stretches of ids that deletes have thinned out differently, which must not be mixed.
const COHORTS: usize = 10;
/// Batches are taken as a steady flow if they come within so many naptimes, or are less than this share of the table.
const MIN_BATCH_NAPTIMES: f64 = 5.0;
const MIN_BATCH_SHARE: f64 = 0.005;

/// Rows that one statement inserts in a step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Insertion {
    pub(crate) effect: usize,
    /// Aborted ones included.
    pub(crate) rows: f64,
}

/// All that happens to a table's rows in one step. Rows are those of the table, and not the tuples of its TOAST table.
#[derive(Clone, Debug, Default)]
pub(crate) struct Activity {
    pub(crate) insertions: Vec<Insertion>,
    /// The ids that are given out, and the share of them whose rows are committed.
    pub(crate) born: Ids,
    pub(crate) committed_share: f64,
    pub(crate) picks: Vec<Pick>,
    /// The rows that there were before.
    pub(crate) live: f64,
}

#[derive(Clone, Debug)]
struct Stage {
    /// The highest id that it has passed.
    passed: f64,
    births: Option<RecentBirths>,
    /// The rows that are not due yet.
    young_rows: f64,
    /// Infinite if it runs all the time.
    next_batch_s: f64,
    /// The rows that had been inserted by its last batch.
    born_by_batch: f64,
}

/// Batches that a stage stands for by running all the time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blurred {
    first_s: f64,
    every_s: f64,
    /// The dead tuples that each leaves.
    pub(crate) tuples: f64,
}

impl Blurred {
    /// By how many the batches have run ahead of the flow at some time.
    pub(crate) fn lead(&self, now_s: f64) -> f64 {
        self.tuples * (0.5 - ((now_s - self.first_s) / self.every_s).rem_euclid(1.0))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Population {
    pub(crate) rows: Rows<COHORTS>,
    pub(crate) last_id: f64,
    /// Rows inserted since the clock started.
    born: f64,
    /// The share of the latest ids that got a row. An insert that rolls back leaves a gap.
    committed_share: f64,
    stages: Vec<Stage>,
    /// For each statement that takes rows out of a queue without deleting them, the highest id that it has passed.
    passed: Vec<f64>,
}

impl Population {
    /// So many live rows above `ids_gone`, as a life leaves them that has been going on.
    pub(crate) fn new(design: &Design, rows: f64, ids_gone: f64, now_s: f64, naptime_s: f64) -> Self {
        let (rate, mut behind) = (design.past_inserts_per_s, 0.0f64);
        let mut spans = Vec::new();
        let (mut left, mut surviving, mut span) = (rows, 1.0, 0.0);
        for (stage, _) in &design.stages {
            let young = match stage.due {
                Due::After(age) => rate * age.as_secs_f64(),
                Due::Keep(rows) => rows,
            };
            behind = behind.max(young + rate * stage.since_last_batch.as_secs_f64());
            let is_end = stage.set.is_none() && stage.share >= 1.0;
            let ids = if is_end { left / surviving } else { (behind - span).min(left / surviving) };
            spans.push((ids, surviving));
            (span, left) = (span + ids, left - ids * surviving);
            surviving = if stage.set.is_none() && !is_end { 1.0 - stage.share } else { surviving };
        }
        spans.push((left / surviving, surviving));
        let last_id = ids_gone + span + left / surviving;
        let mut population = Self {
            rows: Rows::default(),
            last_id,
            born: 0.0,
            committed_share: 1.0,
            stages: Vec::new(),
            passed: vec![0.0; design.statements.len()],
        };
        let mut high = last_id;
        for (at, (ids, density)) in spans.into_iter().enumerate() {
            let rows = design.heats.map(|share| share * ids * density);
            population.rows.add(Cohort {
                ids: Ids::new(high - ids, high),
                rows,
                bytes: design.ages[at].bytes,
                popularity: 1.0,
                pages_each: 1.0,
                fresh: 0.0,
                filled_up: 0.0,
                is_ordered: true,
                part: EVERYWHERE,
            });
            high -= ids;
            let Some((stage, batches)) = design.stages.get(at) else { break };
            let every_s = batches.map_or(0.0, |batches| batches.every.as_secs_f64());
            let is_felt = every_s > MIN_BATCH_NAPTIMES * naptime_s
                && (rate == 0.0 || every_s * rate >= MIN_BATCH_SHARE * population.last_id);
            let first_s = batches.filter(|_| is_felt).map_or(f64::INFINITY, |batches| batches.first.as_secs_f64());
            // A flow that stands for batches lags by half of their interval more.
            let wait = SimTime::from_secs_f64(if is_felt { 0.0 } else { every_s / 2.0 });
            let births = if let Due::After(age) = stage.due { Some(RecentBirths::new(age + wait, rate)) } else { None };
            let next_batch_s =
                if is_felt { first_s + ((now_s - first_s) / every_s).ceil().max(0.0) * every_s } else { first_s };
            population.stages.push(Stage {
                passed: high,
                births,
                young_rows: last_id - high,
                next_batch_s,
                born_by_batch: 0.0,
            });
        }
        population
    }

    /// The rows that have passed the same stages, from the oldest on, each with the number of those stages.
    pub(crate) fn by_age(&self) -> impl Iterator<Item = (usize, Rows)> + '_ {
        let edge = |stages: usize| {
            if stages == 0 { self.last_id } else { self.stages.get(stages - 1).map_or(0.0, |stage| stage.passed) }
        };
        (0..=self.stages.len())
            .rev()
            .map(move |stages| (stages, self.rows.among(Ids::new(edge(stages + 1), edge(stages)))))
    }

    /// Whether time alone will make a row due for a stage that runs all the time.
    pub(crate) fn has_young_rows(&self) -> bool {
        let is_waiting =
            |stage: &Stage| stage.births.is_some() && stage.next_batch_s.is_infinite() && stage.young_rows > 0.0;
        self.stages.iter().any(is_waiting)
    }

    /// The batches that it takes as a flow, while so many rows a second are inserted.
    pub(crate) fn blurred(&self, design: &Design, inserts_per_s: f64) -> Vec<Blurred> {
        let of_stage = |(at, (stage, (given, batches))): (usize, (&Stage, &(StageDef, Option<Batches>)))| {
            let (batches, effect) =
                (batches.filter(|_| stage.next_batch_s.is_infinite())?, &design.effects[design.first_stage() + at]);
            let (first_s, every_s) = (batches.first.as_secs_f64(), batches.every.as_secs_f64());
            let tuples_each = design.tuples_per_row * effect.reach * given.share;
            Some(Blurred { first_s, every_s, tuples: inserts_per_s * every_s * tuples_each })
        };
        self.stages.iter().zip(&design.stages).enumerate().filter_map(of_stage).collect()
    }

    /// The time between two of the rarest batches that it follows and the time of the next, or 0 if there are none.
    pub(crate) fn rarest_batches(&self, design: &Design) -> (f64, f64) {
        let followed = self.stages.iter().zip(&design.stages).filter(|(stage, _)| stage.next_batch_s.is_finite());
        let times =
            followed.filter_map(|(stage, (_, batches))| Some(((*batches)?.every.as_secs_f64(), stage.next_batch_s)));
        times.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }

    pub(crate) fn feels_batch(&self, rows: f64) -> bool {
        is_large(rows, self.rows.count())
    }

    pub(crate) fn next_batch_s(&self) -> f64 {
        self.stages.iter().map(|stage| stage.next_batch_s).fold(f64::INFINITY, f64::min)
    }

    /// What so many `rows` of each statement do in a step that ends at `end_s`, and the stages that run all the time.
    pub(crate) fn flow(
        &mut self,
        design: &Design,
        rows: impl Fn(usize) -> f64,
        end_s: f64,
        lives_on: bool,
    ) -> Activity {
        let live = self.rows.count();
        let mut activity = Activity { live, ..Activity::default() };
        let statements =
            || design.statements[..design.first_stage()].iter().enumerate().filter(|(at, _)| rows(*at) > 0.0);
        for (effect, statement) in statements() {
            let rows = match statement.action {
                Action::Insert => rows(effect),
                Action::Upsert { keys } => upsert_misses(statement, live, keys, rows(effect)),
                _ => continue,
            };
            activity.insertions.push(Insertion { effect, rows });
        }
        self.insert(design, &mut activity);
        let deletes_oldest =
            |statement: &Statement| statement.action == Action::Delete && statement.choice == Choice::Oldest;
        let dropped: f64 =
            statements().filter(|(_, statement)| deletes_oldest(statement)).map(|(at, _)| rows(at)).sum();
        let mut head = self.rows.lowest_id().unwrap_or(self.last_id);
        let oldest = Ids::new(head, self.rows.id_after(head, dropped));
        for (effect, statement) in statements().filter(|(_, statement)| statement.action != Action::Insert) {
            let missed = activity.insertions.iter().find(|insertion| insertion.effect == effect);
            let times = rows(effect) - missed.map_or(0.0, |insertion| insertion.rows);
            match statement.choice {
                Choice::Oldest if deletes_oldest(statement) => {
                    head = self.sweep(effect, head, times * design.effects[effect].commits, &mut activity)
                }
                Choice::Oldest if takes_from_queue(design, effect) => {
                    self.passed[effect] = self.sweep(effect, self.passed[effect].max(oldest.low), times, &mut activity);
                }
                Choice::Oldest => {
                    let ids =
                        Ids::new(oldest.low, oldest.high.max(self.rows.id_after(oldest.low, statement.batch_rows)));
                    activity.picks.push(self.pick(effect, ids, ratio(times, self.rows.count_among(ids)), true));
                }
                _ => self.pick_by_chance(design, effect, times, &mut activity),
            }
        }
        self.delete(design, &mut activity.picks);
        if lives_on {
            self.run_stages(design, end_s, false, &mut activity);
        }
        activity
    }

    /// What the stages do whose batch is due at `now_s`.
    pub(crate) fn run_batches(&mut self, design: &Design, now_s: f64) -> Activity {
        let mut activity = Activity::default();
        self.run_stages(design, now_s, true, &mut activity);
        activity
    }

    /// What one statement does that inserts so many rows at once.
    pub(crate) fn insert_at_once(&mut self, design: &Design, effect: usize, rows: f64) -> Activity {
        let mut activity = Activity { insertions: vec![Insertion { effect, rows }], ..Activity::default() };
        self.insert(design, &mut activity);
        activity
    }

    /// What one statement does that goes through a share of the rows among some ids at once.
    pub(crate) fn sweep_at_once(&mut self, design: &Design, effect: usize, ids: Ids, share: f64) -> Activity {
        let commits =
            if design.effects[effect].action == Action::Delete { design.effects[effect].commits } else { 1.0 };
        let mut activity =
            Activity { picks: vec![self.pick(effect, ids, share * commits, true)], ..Activity::default() };
        self.delete(design, &mut activity.picks);
        activity
    }

    fn insert(&mut self, design: &Design, activity: &mut Activity) {
        let committed =
            activity.insertions.iter().map(|insertion| insertion.rows * design.effects[insertion.effect].commits);
        let born: f64 = committed.sum();
        let takes_ids = |insertion: &&Insertion| design.statements[insertion.effect].action == Action::Insert;
        let aborted = activity.insertions.iter().filter(takes_ids);
        let gaps: f64 = aborted.map(|insertion| insertion.rows * design.statements[insertion.effect].rollback).sum();
        if born + gaps > NOTHING {
            self.committed_share = born / (born + gaps);
        }
        (activity.born, activity.committed_share) =
            (Ids::new(self.last_id, self.last_id + born + gaps), self.committed_share);
        (self.last_id, self.born) = (activity.born.high, self.born + born);
        self.rows.add(new_rows(design, activity.born, self.committed_share));
    }

    fn delete(&mut self, design: &Design, picks: &mut [Pick]) {
        for pick in picks.iter_mut().filter(|pick| design.effects[pick.effect].action == Action::Delete) {
            // One that leaves no older row also takes those that the pages have under ids that are too low.
            if pick.times[0] >= 1.0 && self.rows.count_among(Ids::new(0.0, pick.ids.low)) < 0.5 {
                pick.ids.low = 0.0;
            }
            self.rows.take(pick, pick.times, |_| {});
            self.rows.join_neighbours();
        }
    }

    fn pick(&self, effect: usize, ids: Ids, times: f64, is_sweep: bool) -> Pick {
        Pick { effect, ids, times: [times; HEATS], is_sweep, rows: times * self.rows.count_among(ids) }
    }

    /// Takes so many rows from an id on, and returns the id that it has reached.
    fn sweep(&self, effect: usize, from: f64, rows: f64, activity: &mut Activity) -> f64 {
        let ids = Ids::new(from, self.rows.id_after(from, rows));
        activity.picks.push(self.pick(effect, ids, 1.0, true));
        ids.high
    }

    /// Spreads so many `times` of a statement over the ids that it picks from in the course of a step.
    fn pick_by_chance(&self, design: &Design, effect: usize, times: f64, activity: &mut Activity) {
        let (statement, born) = (&design.statements[effect], activity.born);
        let rows_die = design.stages.iter().any(|(stage, _)| stage.set.is_none());
        let is_upsert = matches!(statement.action, Action::Upsert { .. });
        let always_finds = statement.retries || rows_die || is_upsert;
        let lowest = self.rows.lowest_id().filter(|_| always_finds || statement.choice == Choice::Live).unwrap_or(0.0);
        let first = activity.picks.len();
        // For now each has the share of the step in which its ids can be picked, times their popularity.
        let mut add = |low: f64, high: f64, times: ByHeat| {
            let ids = Ids::new(low.max(lowest), high);
            activity.picks.extend((ids.count() > 0.0).then_some(Pick {
                effect,
                ids,
                times,
                is_sweep: false,
                rows: 0.0,
            }));
        };
        let ids = born.low - lowest;
        let ranks = if let Action::Upsert { keys } = statement.action { keys } else { ids };
        let popularity = |from: f64, to: f64| {
            ratio(
                statement.choice.share_up_to(to, ranks) - statement.choice.share_up_to(from, ranks),
                (to - from) / ranks.max(1.0),
            )
        };
        match statement.choice {
            Choice::Newest(window) => {
                let (early, late) = (born.low.min(born.high - window), born.low.max(born.high - window));
                let most = (window / born.count()).min(1.0);
                add(born.low - window, early, [most / 2.0; HEATS]);
                add(early, late, [most; HEATS]);
                add(late, born.high, [most / 2.0; HEATS]);
            }
            choice if choice.is_skewed() && statement.is_scattered && ids > 0.0 => {
                let mut before = 0.0;
                let by_heat = design.heats.map(|share| {
                    before += share * ids;
                    popularity(before - share * ids, before)
                });
                add(lowest, born.low, by_heat);
                add(born.low, born.high, by_heat.map(|times| times / 2.0));
            }
            choice => {
                let (mut before, mut coldest) = (0.0, 1.0);
                for end in choice.band_ends(ranks, ZIPF_BANDS).map(|end| end.min(ids)) {
                    coldest = if end > before { popularity(before, end) } else { coldest };
                    add(lowest + before, lowest + end, [coldest; HEATS]);
                    before = end;
                }
                add(born.low, born.high, [coldest / 2.0; HEATS]);
            }
        }
        let picks = &mut activity.picks[first..];
        let of_ids = |pick: &Pick| {
            pick.ids.count() * design.heats.iter().zip(pick.times).map(|(share, times)| share * times).sum::<f64>()
        };
        let all: f64 =
            picks.iter().map(|pick| if always_finds { self.rows.meetings(pick) } else { of_ids(pick) }).sum();
        let Statement { action, rollback, .. } = *statement;
        for pick in picks {
            pick.times = pick.times.map(|share| share * ratio(times, all));
            if action == Action::Delete {
                // One that always finds a row takes no row twice.
                pick.times = pick.times.map(|times| times * (1.0 - rollback));
                pick.times = pick.times.map(|times| if always_finds { times.min(1.0) } else { at_least_one(times) });
            }
            pick.rows = self.rows.meetings(pick);
        }
    }

    /// Lets either the batches that are due or the other stages take the rows that are due at `now_s`.
    fn run_stages(&mut self, design: &Design, now_s: f64, runs_batches: bool, activity: &mut Activity) {
        let (mut ahead, mut deleted) = (self.last_id, 0.0);
        for (at, (given, batches)) in design.stages.iter().enumerate() {
            let (stage, effect) = (&mut self.stages[at], design.first_stage() + at);
            let young = match (&mut stage.births, given.due) {
                (Some(births), _) => births.observe(SimTime::from_secs_f64(now_s), self.born),
                (None, Due::Keep(rows)) => rows,
                (None, Due::After(_)) => 0.0,
            };
            stage.young_rows = young;
            let runs = if runs_batches { stage.next_batch_s <= now_s } else { stage.next_batch_s.is_infinite() };
            let earlier = activity.picks.len();
            if runs && runs_batches {
                let every_s = batches.map_or(f64::INFINITY, |batches| batches.every.as_secs_f64());
                // A table that grows comes to feel its batches no more.
                let born = self.born - std::mem::replace(&mut stage.born_by_batch, self.born);
                let is_felt = born == 0.0 || is_large(born.max(every_s * design.past_inserts_per_s), self.rows.count());
                let every_s = if is_felt { every_s } else { f64::INFINITY };
                stage.next_batch_s += every_s * ((now_s - stage.next_batch_s) / every_s + 1.0).floor();
            }
            if runs && given.random {
                self.delete_at_random(effect, young, activity);
            } else if runs {
                let ids = Ids::new(stage.passed, (self.last_id - young / self.committed_share.max(NOTHING)).min(ahead));
                stage.passed = ids.high;
                let pick = self.pick(effect, ids, share_of_rest(given, deleted), true);
                activity.picks.extend((pick.rows > NOTHING).then_some(pick));
            }
            self.delete(design, &mut activity.picks[earlier..]);
            ahead = if given.random { ahead } else { self.stages[at].passed };
            deleted = if given.set.is_none() { given.share } else { deleted };
        }
    }

    /// Deletes any rows, so that `kept` are left.
    fn delete_at_random(&self, effect: usize, kept: f64, activity: &mut Activity) {
        let (live, born) = (self.rows.count(), activity.born.count() * activity.committed_share);
        if live <= kept {
            return;
        }
        // An old row faces the same risk throughout the step, and a new one from its birth on.
        let risk = (live - kept) / ((live - born + kept) / 2.0).max(NOTHING);
        let [old, new] = if born > 0.0 { [1.0 - at_least_one(risk), before_first(risk)] } else { [1.0; 2] };
        let exact = ratio(kept, (live - born) * old + born * new);
        let older = Ids::new(0.0, self.last_id - activity.born.count());
        for (ids, surviving) in [(older, old), (activity.born, new)].into_iter().filter(|(ids, _)| ids.count() > 0.0) {
            activity.picks.push(self.pick(effect, ids, (1.0 - surviving * exact).max(0.0), false));
        }
    }

    /// Notes how long the rows have become.
    pub(crate) fn set_bytes(&mut self, bytes: f64) {
        self.rows.cohorts_mut().iter_mut().for_each(|cohort| cohort.bytes = bytes);
    }

    /// TRUNCATE. The ids go on from where they were.
    pub(crate) fn truncate(&mut self) {
        self.rows = Rows::default();
    }
}

fn is_large(batch_rows: f64, live_rows: f64) -> bool {
    batch_rows >= MIN_BATCH_SHARE * live_rows
}

/// The tuples of rows that have just been inserted, of which there are so many for each id.
pub(crate) fn new_rows(design: &Design, ids: Ids, per_id: f64) -> Cohort {
    Cohort {
        ids,
        rows: design.heats.map(|share| share * ids.count() * per_id),
        bytes: design.new_bytes,
        popularity: 1.0,
        pages_each: 1.0,
        fresh: 0.0,
        filled_up: 0.0,
        is_ordered: true,
        part: EVERYWHERE,
    }
}

/// The share of the rows that a stage takes, among those that earlier deletes have left.
fn share_of_rest(stage: &StageDef, deleted: f64) -> f64 {
    ratio(stage.share - deleted, 1.0 - deleted).max(0.0)
}

/// Whether an update takes the rows that it picks out of the partial index through which it finds them.
fn takes_from_queue(design: &Design, effect: usize) -> bool {
    let statement = &design.statements[effect];
    matches!(statement.access, Access::Index(at) if design.queue_columns[at].is_some_and(|column| statement.set.contains(&column)))
}

/// How many of so many `tries` of an upsert find no row.
fn upsert_misses(statement: &Statement, live: f64, keys: f64, tries: f64) -> f64 {
    /// The keys fill up in the course of a step, which is followed in so many parts.
    const PARTS: u32 = 8;
    let (mut rows, commits) = (live, 1.0 - statement.rollback);
    let mut misses = 0.0;
    for _ in 0..PARTS {
        let (free, tries) = ((keys - rows).max(0.0), tries / f64::from(PARTS));
        let missed = tries * (1.0 - statement.choice.share_up_to(rows, keys));
        let missed = missed * before_first(ratio(missed * commits, free));
        (rows, misses) = (rows + missed * commits, misses + missed);
    }
    misses
}
