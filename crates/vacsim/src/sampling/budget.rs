//! How much effort each table gets, and the weight that follows. Effort is counted in simulated row operations, never
//! in time, so that a report does not depend on the machine that makes it.

use vacsim_pg::{Setting, Settings, SimTime};

use super::demand::{Demand, holds_tables, occurrences};
use crate::scenario::{Action, Step};
use crate::{Error, RunOptions, Scale, Scenario};

/// A scenario within both of these is simulated exactly.
const EXACT_EFFORT: f64 = 2.5e6;
const EXACT_BYTES: f64 = 400e6;
/// Otherwise one busy table gets this effort, at most this part of the exact one, and more tables get less each.
const TABLE_EFFORT: f64 = 600e3;
const SAMPLED_PART: f64 = 20.0;
const SHARING_EXPONENT: f64 = 0.45;
const MOST_EFFORT: f64 = 24e6;
const QUICK_PART: f64 = 8.0;
/// A table too small to shrink is cheap to simulate, so its probes get so many times its share, up to this part of the
/// exact effort.
const PROBING_FACTOR: f64 = 3.0;
const PROBED_PART: f64 = 14.0;
/// Simulated tuples of all tables together, and of one.
const MOST_TUPLES: f64 = 4e6;
const MOST_TABLE_TUPLES: f64 = 1e6;
/// The effort that each tuple of the smallest miniature should get, and the bounds on its tuples.
const EFFORT_PER_TUPLE: f64 = 25.0;
const LEAST_TUPLES: (f64, f64) = (400.0, 16_000.0);
/// The same for a table with a window on its newest rows, which must stay a small part of it.
const WINDOWED_TUPLES: f64 = 16_000.0;
/// Simulated rows that should die between two vacuums, and that a fixed scale leaves a table.
const LEAST_ROWS_PER_CYCLE: f64 = 16.0;
const LEAST_FIXED_ROWS: f64 = 64.0;
/// A step that recurs so often is part of the steady state.
const ROUTINE_OCCURRENCES: f64 = 200.0;
const VACUUMS_LISTED: usize = 10_000;

/// What one table or partition may spend.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Allowance {
    /// Row operations for the whole run; infinite if its weight is fixed and no time is skipped.
    pub(super) effort: f64,
    /// The weight at which the whole run would fit that effort.
    wanted_weight: f64,
    /// Bounds on its simulated rows.
    least_rows: f64,
    most_rows: f64,
    /// Real rows that die in a naptime and wait for vacuum, and that die in a second.
    naptime_garbage: f64,
    garbage_rate: f64,
    /// The weight above which its vacuums would come less often than the real ones.
    coarsest_weight: f64,
    pub(super) grows: bool,
}

impl Allowance {
    /// The weight for a table of so many live and dead rows, whose dead rows will pile up for `held_s` more.
    pub(super) fn weight(&self, live: f64, dead: f64, held_s: f64) -> f64 {
        let faithful = ((live + self.naptime_garbage) / self.least_rows).min(self.coarsest_weight);
        let fitting = (live + dead + self.garbage_rate * held_s) / self.most_rows;
        self.wanted_weight.min(faithful).max(fitting).floor().max(1.0)
    }

    /// The live rows that a miniature keeps. How the leaves of a queue split depends on its real length, and among
    /// many dead rows a few live ones too many do no harm.
    pub(super) fn least_live_rows(&self, weight: f64, dead: f64, held_s: f64) -> f64 {
        ((dead + self.naptime_garbage + self.garbage_rate * held_s) / weight / 16.0).clamp(1.0, 512.0)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Budgets {
    demands: Vec<Demand>,
    pub(super) allowances: Vec<Allowance>,
    /// When the traffic ends.
    pub(crate) end: SimTime,
    /// The least time that a probe must last to meet every routine step a few times.
    pub(crate) least_probe: SimTime,
    pub(crate) naptime: SimTime,
    /// The period of timed checkpoints, as far as a probe can afford to cover it.
    pub(crate) checkpoints: SimTime,
    /// Tables and partitions in the whole run.
    pub(crate) tables: usize,
    /// The vacuums of one table that the report lists.
    pub(crate) vacuums_listed: usize,
    /// The XID age of the oldest holder at the start.
    pub(crate) oldest_holder_age: u64,
}

impl Budgets {
    pub(crate) fn new(
        scenario: &Scenario,
        settings: &Settings,
        step_tables: &[Option<usize>],
        options: RunOptions,
    ) -> Result<Self, Error> {
        let times = scenario
            .steps
            .iter()
            .flat_map(|step| [step.at, step.until])
            .chain(scenario.workloads.iter().map(|workload| workload.until));
        let end = scenario.duration.or(times.flatten().max()).unwrap_or_default();
        let demands = Demand::of_tables(scenario, settings, step_tables, end);
        let tables = demands.iter().map(|demand| demand.tables).sum::<f64>() as usize;
        let at_start = scenario
            .steps
            .iter()
            .filter(|step| holds_tables(step) && step.at.or(step.every).unwrap_or_default() == SimTime::ZERO);
        let mut budgets = Self {
            demands,
            allowances: Vec::new(),
            end,
            least_probe: SimTime::ZERO,
            naptime: SimTime::from_secs_f64(settings.get(Setting::AutovacuumNaptime)),
            checkpoints: SimTime::from_secs_f64(
                settings.get(Setting::CheckpointTimeout).min(16.0 * settings.get(Setting::AutovacuumNaptime)),
            ),
            tables,
            vacuums_listed: (VACUUMS_LISTED / tables.max(1)).clamp(2, 2000),
            oldest_holder_age: at_start.filter_map(|step| step.age).max().unwrap_or(0),
        };
        let period = scenario
            .steps
            .iter()
            .filter(|step| budgets.is_routine(step))
            .filter_map(|step| step.every)
            .max()
            .unwrap_or_default();
        budgets.least_probe = period + period + period;
        let (effort, bytes) =
            budgets.demands.iter().fold((0.0, 0.0), |sums, demand| (sums.0 + demand.effort(), sums.1 + demand.bytes()));
        let part = if options.scale == Scale::Quick { QUICK_PART } else { 1.0 };
        budgets.allowances = match options.scale {
            Scale::Fixed(scale) if bytes / scale as f64 > options.memory_limit_bytes as f64 => {
                let (needed_bytes, limit_bytes) = ((bytes / scale as f64) as u64, options.memory_limit_bytes);
                return Err(Error::TooLarge {
                    needed_bytes,
                    limit_bytes,
                    fitting_scale: (bytes / limit_bytes as f64).ceil() as u64,
                });
            }
            Scale::Fixed(scale) => budgets.fixed(scale as f64),
            _ if effort <= EXACT_EFFORT / part && bytes <= EXACT_BYTES / part => budgets.fixed(1.0),
            _ => budgets.shared(scenario, effort, part),
        };
        Ok(budgets)
    }

    fn fixed(&self, scale: f64) -> Vec<Allowance> {
        let allowance = |demand: &Demand| Allowance {
            effort: f64::INFINITY,
            wanted_weight: scale.min(demand.bytes() / 64.0 / LEAST_FIXED_ROWS / demand.tables_at_once),
            most_rows: f64::INFINITY,
            naptime_garbage: 1.0 + demand.lasting_garbage_rate * self.naptime.as_secs_f64(),
            coarsest_weight: f64::INFINITY,
            ..Allowance::default()
        };
        self.demands.iter().map(allowance).collect()
    }

    /// Divides the effort evenly, and gives the others what a cheap table leaves.
    fn shared(&self, scenario: &Scenario, exact_effort: f64, part: f64) -> Vec<Allowance> {
        let is_busy = |demand: &Demand| demand.operations > 0.0 || !demand.steps.is_empty();
        let mut efforts: Vec<f64> = self.demands.iter().filter(|demand| is_busy(demand)).map(Demand::effort).collect();
        efforts.sort_by(f64::total_cmp);
        let sampled = (exact_effort / SAMPLED_PART).max(TABLE_EFFORT / 4.0);
        let mut left =
            (TABLE_EFFORT * (efforts.len().max(1) as f64).powf(SHARING_EXPONENT)).min(sampled).min(MOST_EFFORT) / part;
        let mut each = left;
        for (at, effort) in efforts.iter().enumerate() {
            each = left / (efforts.len() - at) as f64;
            left -= effort.min(each);
        }
        let at_once: f64 = self.demands.iter().map(|demand| demand.tables_at_once).sum();
        let most_tuples = ((MOST_TUPLES / at_once).min(MOST_TABLE_TUPLES) / part).max(2.0 * LEAST_TUPLES.0);
        let allowance = |demand: &Demand| {
            let effort = (PROBING_FACTOR * each).min(demand.effort() / PROBED_PART / part).max(each)
                / demand.tables
                / demand.tuples_per_row;
            let most_rows =
                (most_tuples / demand.tuples_per_row / if is_busy(demand) { 1.0 } else { 8.0 }).max(LEAST_FIXED_ROWS);
            // Time cannot be skipped between frequent steps that write, so such a table must shrink further.
            let is_restless = demand
                .steps
                .iter()
                .map(|at| &scenario.steps[*at])
                .any(|step| self.is_routine(step) && !self.can_be_replayed(step));
            let least_tuples = (each / demand.tables / EFFORT_PER_TUPLE / if is_restless { 16.0 } else { 1.0 })
                .clamp(LEAST_TUPLES.0, LEAST_TUPLES.1);
            let least_tuples = least_tuples.max(if demand.window.is_finite() { WINDOWED_TUPLES } else { 0.0 });
            let naptime_garbage = demand.lasting_garbage_rate * self.naptime.as_secs_f64();
            let cycle_rows = demand
                .policy
                .vacuum_threshold((demand.rows + demand.growth()) / demand.tables_at_once)
                .max(naptime_garbage);
            Allowance {
                effort,
                wanted_weight: (demand.effort() / each)
                    .max(demand.usual_tuples() / demand.tuples_per_row / demand.tables_at_once / most_rows)
                    .ceil(),
                least_rows: (least_tuples / demand.tuples_per_row).max(LEAST_FIXED_ROWS).min(most_rows),
                most_rows: 4.0 * most_rows,
                naptime_garbage: naptime_garbage
                    + if demand.tables > 1.0 { demand.growth() / demand.tables } else { 0.0 },
                garbage_rate: demand.garbage_rate,
                coarsest_weight: if demand.operations > 0.0 {
                    cycle_rows / LEAST_ROWS_PER_CYCLE
                } else {
                    f64::INFINITY
                },
                grows: (demand.inserted - demand.deleted).abs() > 0.02 * demand.operations,
            }
        };
        self.demands.iter().map(allowance).collect()
    }

    /// The steps that name a table.
    pub(crate) fn steps_of(&self, source: usize) -> &[usize] {
        &self.demands[source].steps
    }

    pub(crate) fn is_routine(&self, step: &Step) -> bool {
        occurrences(step, self.end) >= ROUTINE_OCCURRENCES
    }

    /// Whether a step on a table can happen while the table sleeps.
    pub(crate) fn can_be_replayed(&self, step: &Step) -> bool {
        self.is_routine(step) && !step.full && matches!(step.action, Action::Vacuum | Action::Analyze | Action::Ddl)
    }
}
