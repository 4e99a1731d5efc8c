//! The inputs that explain the gaps of one table.
//!
//! One wrong input moves many figures. So the tests go from the figures that only one input can move, such as the
//! table's size, to those that several do, and the latter are asked only if the former find nothing. A vacuum's pace is
//! tested apart, as time for each unit of cost, because an error in the amount of work hardly moves that.

use vacsim::Scenario;
use vacsim_pg::human::{duration, number, pages};
use vacsim_pg::{Setting, Settings};

use super::figure::Figure::{self, *};
use super::figure::Sample;
use super::pair::Pair;
use super::result::{Cause, TableCheck};
use super::view::View;

/// Two rates within this factor of each other count as the same.
const SAME_RATE: f64 = 1.25;
/// The same for a vacuum's pace, which varies less.
const SAME_PACE: f64 = 1.1;
const OTHER_WORK_PACE: f64 = 2.0;

pub(super) struct Gap<'a> {
    table: &'a TableCheck,
    own: Option<&'a vacsim::scenario::Table>,
    settings: &'a Settings,
    is_running: bool,
    /// The median time from one vacuum to the next, real and predicted.
    intervals_s: [f64; 2],
    predicted: Sample,
    real: Sample,
}

fn interval_s(samples: &[Sample]) -> f64 {
    let mut intervals: Vec<_> = samples.windows(2).map(|pair| pair[1].start_s - pair[0].start_s).collect();
    intervals.sort_by(f64::total_cmp);
    intervals.get(intervals.len() / 2).copied().unwrap_or(f64::NAN)
}

fn differs(ratio: f64, factor: f64) -> bool {
    ratio > factor || ratio < 1.0 / factor
}

/// Two significant digits, for a value to try.
fn rounded(value: f64) -> f64 {
    vacsim_pg::human::significant(value, 2)
}

impl<'a> Gap<'a> {
    pub(super) fn new(
        scenario: &'a Scenario,
        settings: &'a Settings,
        table: &'a TableCheck,
        pair: &Pair,
        view: &View,
    ) -> Self {
        Self {
            table,
            own: pair.source.map(|source| &scenario.tables[source]),
            settings,
            is_running: !scenario.workloads.is_empty(),
            intervals_s: [&view.real, &view.predicted[0]].map(|samples| interval_s(samples)),
            predicted: Sample::mean(&view.predicted.concat()),
            real: Sample::mean(&view.real),
        }
    }

    /// The likeliest first. Another version does the same job with other work, so then that is not asked about.
    pub(super) fn causes(&self, is_same_version: bool) -> Vec<Cause> {
        let mut amount = self.contents();
        let schedule = self.schedule().filter(|_| amount.is_empty());
        let is_schedule = schedule.is_some();
        amount.extend(schedule);
        if is_same_version {
            amount.extend(self.index_passes());
            amount.extend(self.work().filter(|_| amount.is_empty()));
        }
        // Work of another kind, such as more index passes, has a somewhat other pace too.
        let is_other_work = !is_same_version || !amount.is_empty() && differs(self.work_ratio(), SAME_PACE);
        let pace = Vec::from_iter(self.pace(if is_other_work { OTHER_WORK_PACE } else { SAME_PACE }));
        // Vacuums that cannot keep up are fewer and larger, so the pace comes before the schedule.
        let causes = if is_other_work && !is_schedule { [amount, pace] } else { [pace, amount] };
        causes.concat().into_iter().map(|cause| cause.seen_on(Some(&self.table.database), &self.table.table)).collect()
    }

    fn is_off(&self, figure: Figure) -> bool {
        self.table.gaps().any(|gap| gap.figure == figure)
    }

    fn ratio(&self, figure: Figure) -> f64 {
        self.real[figure] / self.predicted[figure]
    }

    fn both(&self, figure: Figure) -> String {
        format!("{} in the log and {} predicted", number(self.real[figure]), number(self.predicted[figure]))
    }

    fn own_value(&self, name: &str) -> Option<f64> {
        self.own?.options.get(name)?.to_string().parse().ok()
    }

    /// `NAME=VALUE` for the table if it has that storage parameter, and else for the server.
    fn change(&self, name: &str, value: f64) -> String {
        let own = self.own.filter(|own| own.options.contains_key(name));
        format!("{}{name}={value}", own.map(|own| format!("{}.", own.name)).unwrap_or_default())
    }

    fn work_ratio(&self) -> f64 {
        let ratio = self.real.cost(self.settings) / self.predicted.cost(self.settings);
        if ratio.is_normal() { ratio } else { 1.0 }
    }

    /// What makes a vacuum's pace differ by more than this factor.
    fn pace(&self, factor: f64) -> Option<Cause> {
        let (real, predicted, work) = (&self.real, &self.predicted, self.work_ratio());
        if !self.is_off(ElapsedS) || !differs(self.ratio(ElapsedS) / work, factor) {
            return None;
        }
        let extra = |figure| real[figure] - predicted[figure] * work;
        let explains = |figure| extra(figure) / extra(ElapsedS) > 0.5;
        let times = |figure| {
            format!(
                "{} in the log, and {} predicted for as much work",
                duration(real[figure]),
                duration(predicted[figure] * work)
            )
        };
        // Without timings, the time awake is the prediction's, and the rest is taken for sleep.
        let io_s = if real[IoS].is_nan() { predicted[IoS] * work } else { real[IoS] };
        let sleep_s = real[ElapsedS] - real[CpuS] - io_s;
        let is_mostly_io = real[IoS].is_nan() && predicted[IoS].max(predicted[CpuS]) > predicted[SleepS];
        let fit = "vacsim calibrate fits the machine.";
        Some(if explains(CpuS) {
            Cause::new("machine.cpu_scale", format!("CPU time is {}. {fit}", times(CpuS)))
        } else if explains(IoS) || (is_mostly_io && (extra(ElapsedS) < 0.0 || !real.automatic)) {
            Cause::new(
                "machine.storage",
                format!("A vacuum takes {}; the difference is in waiting. {fit}", times(ElapsedS)),
            )
        } else {
            let or_disk = if real[IoS].is_nan() && extra(ElapsedS) > 0.0 {
                " If those are right, the disk is slower: vacsim calibrate fits it."
            } else {
                ""
            };
            let text = format!(
                "A vacuum takes {}. The cost limit or the cost delay differs, or other workers share the limit.{or_disk}",
                times(ElapsedS)
            );
            self.throttle(text, sleep_s / (predicted[SleepS] * work))
        })
    }

    /// The cause of sleeping so many times as long.
    fn throttle(&self, text: String, times: f64) -> Cause {
        let (name, server) = match self.real.automatic {
            true => ("autovacuum_vacuum_cost_limit", self.settings.autovacuum_cost_limit()),
            false => ("vacuum_cost_limit", self.settings.get(Setting::VacuumCostLimit)),
        };
        let limit = rounded(self.own_value(name).unwrap_or(server) / times).round();
        let cause = Cause::new(name, text);
        if (1.0..=1e4).contains(&limit) { cause.trying("--set", self.change(name, limit)) } else { cause }
    }

    /// What is in the table. Each of these can be wrong whatever the others are.
    fn contents(&self) -> Vec<Cause> {
        [self.horizon(), self.rows(), self.indexes(), self.ages()].into_iter().flatten().collect()
    }

    fn horizon(&self) -> Option<Cause> {
        let is_held = |sample: &Sample| sample[TuplesNotRemovable] > 0.25 * sample.dead(true);
        (self.is_off(TuplesNotRemovable) && (is_held(&self.real) || is_held(&self.predicted))).then(|| {
            let fix = if self.ratio(TuplesNotRemovable) > 1.0 { "Add or lengthen" } else { "Shorten or remove" };
            let kept = self.both(TuplesNotRemovable);
            let text = format!("The dead tuples that the horizon keeps are {kept}. {fix} a step that holds it.");
            Cause::new("hold_snapshot", text)
        })
    }

    fn rows(&self) -> Option<Cause> {
        let [real, predicted] = [&self.real, &self.predicted].map(|it| it[TuplesRemain] - it[TuplesNotRemovable]);
        let dead_agree = [TuplesRemoved, TuplesNotRemovable, LpDeadItems, Vacuums].iter().all(|it| !self.is_off(*it));
        // The tuples that remain include those that the horizon keeps.
        let rows_differ =
            self.is_off(TuplesRemain) && (self.horizon().is_none() || differs(real / predicted, SAME_RATE));
        if rows_differ && self.is_off(PagesRemain) {
            let text = format!("The table has {} rows in the log and {} predicted.", number(real), number(predicted));
            return Some(Cause::new("table.rows", text));
        }
        (self.is_off(PagesRemain) && dead_agree).then(|| {
            let [real, predicted] = [self.real, self.predicted].map(|sample| pages(sample[PagesRemain] as u64));
            let fix = "Change the columns' width, or give a bloated table start.heap_pages.";
            let text = format!("With as many rows, the heap has {real} in the log and {predicted} predicted. {fix}");
            Cause::new("table.columns", text)
        })
    }

    fn indexes(&self) -> Option<Cause> {
        let text = || format!("The indexes that a vacuum scans are {}.", self.both(Indexes));
        self.is_off(Indexes).then(|| Cause::new("table.indexes", text()))
    }

    fn ages(&self) -> Option<Cause> {
        (self.is_off(Wraparound) || self.is_off(Aggressive)).then(|| {
            let side = if self.real[Aggressive] > self.predicted[Aggressive] { "the log" } else { "the prediction" };
            let fix = "Check start.xid_age, cluster.xid_rate and the freeze ages.";
            Cause::new("xid_age", format!("More vacuums are aggressive or forced in {side}. {fix}"))
        })
    }

    /// Passes that the number of dead items does not explain. Fewer than one on average are vacuums that skip them.
    fn index_passes(&self) -> Option<Cause> {
        let has_several = self.real[IndexScans].max(self.predicted[IndexScans]) > 1.0;
        let follows_items =
            self.is_off(LpDeadItems) && (self.ratio(LpDeadItems) > 1.0) == (self.ratio(IndexScans) > 1.0);
        (self.is_off(IndexScans) && has_several && !follows_items).then(|| {
            let text = format!(
                "For each vacuum, index passes: {}. Check it, and maintenance_work_mem.",
                self.both(IndexScans)
            );
            Cause::new("autovacuum_work_mem", text)
        })
    }

    /// How often it is vacuumed, and how much has died by then.
    fn schedule(&self) -> Option<Cause> {
        let count = self.table.figures.first().filter(|count| count.figure == Vacuums)?;
        let has_items = !self.real[LpDeadItems].is_nan();
        let (real, predicted) = (self.real.dead(has_items), self.predicted.dead(has_items));
        let counts =
            format!("The log has {} vacuums and the prediction {}", number(count.real), number(count.predicted));
        let met = format!("each meets {} dead tuples in the log and {} predicted", number(real), number(predicted));
        let deaths = real * count.real / (predicted * count.predicted);
        let is_dead_off = self.is_off(LpDeadItems) || (!has_items && self.is_off(TuplesRemoved));
        Some(
            if self.is_off(Vacuums)
                && is_dead_off
                && deaths.is_normal()
                && !differs(deaths, SAME_RATE * SAME_RATE)
                && differs(real / predicted, SAME_RATE)
            {
                self.trigger(
                    format!("{counts}; {met}. Rows die about as fast, so the trigger or the naptime differs."),
                    real / predicted,
                )
            } else if (self.is_off(Vacuums) || is_dead_off) && deaths.is_normal() {
                let input = if self.is_running { "workload.rate" } else { "step.where" };
                let fix = "Check how many rows change, and how many updates are HOT.";
                Cause::new(input, format!("{counts}; {met}. That is {} times as many in all. {fix}", number(deaths)))
            } else {
                return None;
            },
        )
    }

    /// The cause of waiting for so many times as many dead tuples.
    fn trigger(&self, text: String, times: f64) -> Cause {
        let naptime_s = self.settings.get(Setting::AutovacuumNaptime);
        let [real_s, predicted_s] = self.intervals_s;
        // A table that is vacuumed at every visit is not waiting for its threshold.
        if predicted_s < naptime_s * SAME_RATE || real_s < naptime_s / SAME_RATE {
            let cause = Cause::new("autovacuum_naptime", text);
            return if real_s >= 0.5 {
                cause.trying("--set", format!("autovacuum_naptime={real_s:.0}s"))
            } else {
                cause
            };
        }
        let name = "autovacuum_vacuum_scale_factor";
        let factor =
            rounded(self.own_value(name).unwrap_or(self.settings.get(Setting::AutovacuumVacuumScaleFactor)) * times);
        let cause = Cause::new(name, text);
        if factor > 0.0 && factor <= 100.0 { cause.trying("--set", self.change(name, factor)) } else { cause }
    }

    /// What a vacuum has to do. Only the figures that measure one input are asked: too many move reads and WAL.
    fn work(&self) -> Option<Cause> {
        let tests: [(&[Figure], &'static str, &str); 3] = [
            (&[IndexPages], "table.indexes", "Check their columns, or give a bloated index its `pages`."),
            (
                &[LpDeadPages, PagesScanned, PagesRemoved],
                "pick",
                "The changes land on other pages than the scenario says. Check `pick`, `where` and the free space in `start`.",
            ),
            (&[PagesRemain, TuplesRemain], "table.rows", "Check it, the columns' width and start.heap_pages."),
        ];
        tests.into_iter().find_map(|(figures, input, fix)| {
            let figure = *figures.iter().find(|figure| self.is_off(**figure))?;
            Some(Cause::new(input, format!("For each vacuum, {}: {}. {fix}", figure.label(), self.both(figure))))
        })
    }
}
