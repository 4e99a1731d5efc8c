//! How much effort each table gets. Effort is counted in simulated row operations, never in time, so that a report does
//! not depend on the machine that makes it.
//!
//! Idle tables have a budget of their own, so they take nothing from the busy ones.

use index_vec::IndexVec;
use vacsim_pg::{Setting, SimTime};

use super::allowance::{Allowance, Periods};
use super::demand::Demand;
use super::policy::SamplingPolicy;
use crate::holds::reaches;
use crate::ids::FamilyId;
use crate::plan::{Command, Plan, RowChange, StepAction, StepPlan, TablePlan, WritePlan};
use crate::scenario::Filter;
use crate::table::NewTable;
use crate::{Error, RunOptions, Scale};

#[derive(Clone, Debug)]
pub(crate) struct Budgets {
    allowances: IndexVec<FamilyId, FamilyAllowance>,
    periods: Periods,
    shared_buffers: f64,
    /// Tables and partitions in the whole run.
    pub(crate) tables: usize,
    /// For how long one worker may stand for those that would find nothing to do.
    pub(crate) max_look_ahead: SimTime,
    /// The XID age of the oldest holder at the start.
    pub(super) oldest_holder_age: u64,
}

#[derive(Clone, Copy, Debug)]
struct FamilyAllowance {
    usual: Allowance,
    /// For the older partitions at the start, if nothing will reach them.
    cold: Option<Allowance>,
}

/// What the tables of a sampled run have to share.
#[derive(Clone, Copy, Debug)]
struct Shares {
    /// The effort of one busy table; infinite if all of them fit in an exact run.
    effort: f64,
    /// How many times that a table may spend if it is vacuumed in a steady state.
    probing_factor: f64,
    /// Simulated tuples of one busy table.
    max_tuples: f64,
    /// Idle tables and cold partitions share their tuples by the square roots of their rows. This is the sum of those.
    idle_roots: f64,
    /// What every size is divided by.
    part: f64,
}

impl Budgets {
    pub(crate) fn new(plan: &Plan, options: RunOptions) -> Result<Self, Error> {
        let of_steps = plan.steps.iter().flat_map(|step| [step.at, step.until]);
        let times = of_steps.chain(plan.workloads.iter().map(|workload| workload.given.until));
        let end = plan.duration.or(times.flatten().max()).unwrap_or_default();
        let demands = Demand::of_tables(plan, end);
        let at_start = plan.steps.iter().filter(|step| step.first_time().unwrap_or_default() == SimTime::ZERO);
        let naptime_s = plan.settings.get(Setting::AutovacuumNaptime);
        let checkpoints_s = plan.settings.get(Setting::CheckpointTimeout).min(16.0 * naptime_s);
        let mut budgets = Self {
            allowances: IndexVec::new(),
            periods: Periods {
                end,
                superseded: SimTime::ZERO,
                naptime: SimTime::from_secs_f64(naptime_s),
                checkpoints: SimTime::from_secs_f64(checkpoints_s),
                routine: SimTime::ZERO,
            },
            shared_buffers: plan.settings.get(Setting::SharedBuffers),
            tables: demands.iter().map(|demand| demand.tables).sum::<f64>() as usize,
            max_look_ahead: SimTime::ZERO,
            oldest_holder_age: at_start.filter_map(StepPlan::hold_on_tables).map(|hold| hold.age).max().unwrap_or(0),
        };
        let part = if options.scale == Scale::Quick { SamplingPolicy::QUICK_PART } else { 1.0 };
        budgets.allowances = match options.scale {
            Scale::Fixed(scale) => {
                check_memory(demands.iter().map(Demand::bytes).sum(), scale, options.memory_limit_bytes)?;
                demands.iter().map(|demand| budgets.fixed(demand, scale as f64)).collect()
            }
            _ if fit_exactly(demands.iter(), part) => demands.iter().map(|demand| budgets.fixed(demand, 1.0)).collect(),
            _ => {
                budgets.max_look_ahead = SimTime::from_secs_f64(SamplingPolicy::MAX_LOOK_AHEAD_S);
                let shares = Shares::of(&demands.raw, part);
                let holds: Vec<&StepPlan> = plan.steps.iter().filter(|step| step.hold_on_tables().is_some()).collect();
                let allowance = |(demand, table)| budgets.sampled(demand, table, &holds, plan, shares);
                demands.iter().zip(&plan.tables).map(allowance).collect()
            }
        };
        Ok(budgets)
    }

    pub(super) fn allowance(&self, new: NewTable, plan: &Plan, now: SimTime) -> Allowance {
        let FamilyAllowance { usual, cold } = self.allowances[new.family];
        match cold.zip(plan.tables[new.family].partitions.as_ref()) {
            Some((cold, partitions)) if new.partition < Some(partitions.count) => cold,
            Some((_, partitions)) => {
                Allowance { periods: Periods { superseded: now + partitions.every, ..usual.periods }, ..usual }
            }
            None => usual,
        }
    }

    fn fixed(&self, demand: &Demand, scale: f64) -> FamilyAllowance {
        let usual = Allowance {
            effort: f64::INFINITY,
            wanted_weight: scale.min(demand.bytes() / 64.0 / SamplingPolicy::MIN_FIXED_ROWS / demand.tables_at_once),
            max_rows: f64::INFINITY,
            max_pages: f64::INFINITY,
            pile_rows: f64::INFINITY,
            waiting_rows: 1.0 + demand.lasting_garbage_rate * self.periods.naptime.as_secs_f64(),
            coarsest_weight: f64::INFINITY,
            window_rows: demand.window_rows(),
            periods: self.periods,
            ..Allowance::default()
        };
        FamilyAllowance { usual, cold: None }
    }

    fn sampled(
        &self,
        demand: &Demand,
        table: &TablePlan,
        holds: &[&StepPlan],
        plan: &Plan,
        shares: Shares,
    ) -> FamilyAllowance {
        let idle_tuples = shares.idle_tuples(demand);
        let idle_rows = (idle_tuples / demand.tuples_per_row).max(SamplingPolicy::MIN_FIXED_ROWS);
        let idle = Allowance {
            effort: idle_tuples,
            wanted_weight: 1.0,
            min_rows: idle_rows,
            max_rows: idle_rows,
            max_pages: idle_tuples,
            pile_rows: idle_rows,
            coarsest_weight: f64::INFINITY,
            periods: self.periods,
            ..Allowance::default()
        };
        if !demand.is_busy() {
            return FamilyAllowance { usual: idle, cold: None };
        }
        if shares.effort.is_infinite() {
            return self.fixed(demand, 1.0);
        }
        let own = table.steps.iter().map(|id| &plan.steps[*id]);
        let reaches_it =
            |step: &&StepPlan| step.hold_on_tables().is_some_and(|hold| reaches(hold.reach, table.database));
        let steps: Vec<&StepPlan> = own.chain(holds.iter().copied().filter(reaches_it)).collect();
        FamilyAllowance { usual: self.busy(demand, &steps, shares), cold: demand.has_cold_partitions().then_some(idle) }
    }

    /// The allowance of a table with traffic, which `steps` reach.
    fn busy(&self, demand: &Demand, steps: &[&StepPlan], shares: Shares) -> Allowance {
        let routine = || steps.iter().copied().filter(|step| self.is_routine(step));
        let rare_holds = steps.iter().filter(|step| !self.is_routine(step) && step.hold_on_tables().is_some());
        let piles: f64 = rare_holds.map(|step| step.occurrences(self.periods.end)).sum();
        let routine_hold = routine().filter_map(StepPlan::hold_on_tables).map(|hold| hold.length).max();
        let waiting_rows = (demand.lasting_garbage_rate * self.periods.naptime.as_secs_f64())
            .max(demand.garbage_rate * routine_hold.unwrap_or_default().as_secs_f64());
        let cycle_rows = demand.policy.vacuum_threshold((demand.rows + demand.growth()) / demand.tables_at_once);

        let effort = shares.effort / demand.active_tables();
        let grows = (demand.inserted - demand.deleted).abs() > 0.02 * demand.operations && !routine().any(is_purge);
        let is_renewed_in_order = demand.changes_in_order() && !grows;
        let per_tuple = if is_renewed_in_order {
            SamplingPolicy::EFFORT_PER_ORDERED_TUPLE
        } else {
            SamplingPolicy::EFFORT_PER_TUPLE
        };
        let min_tuples = (effort / per_tuple)
            .clamp(SamplingPolicy::MIN_SMALLEST_TUPLES, SamplingPolicy::MAX_SMALLEST_TUPLES)
            .max(if demand.window.is_finite() { SamplingPolicy::WINDOWED_TUPLES.min(effort) } else { 0.0 });
        let at_once = if demand.has_cold_partitions() { 1.0 } else { demand.tables_at_once };
        let max_tuples = (shares.max_tuples / at_once).max(2.0 * SamplingPolicy::MIN_SMALLEST_TUPLES);
        let rows = |tuples: f64| (tuples / demand.tuples_per_row).max(SamplingPolicy::MIN_FIXED_ROWS);
        let probes_long = !grows && demand.policy.enabled && piles == 0.0;
        let fitting_weight = demand.usual_tuples() / demand.tables_at_once / max_tuples;
        Allowance {
            effort: if probes_long { shares.probing_factor * effort } else { effort },
            wanted_weight: round_weight((demand.warm_effort() / shares.effort).max(fitting_weight)),
            min_rows: rows(min_tuples.min(max_tuples)),
            max_rows: rows(2.0 * max_tuples),
            max_pages: (SamplingPolicy::MAX_PAGES_PER_TUPLE * min_tuples).max(max_tuples / 8.0),
            pile_rows: rows(SamplingPolicy::PILE_PART * effort / piles.max(1.0)),
            waiting_rows: waiting_rows
                + if demand.tables > 1.0 { demand.growth() / demand.active_tables() } else { 0.0 },
            peak_rate: demand.garbage_rate,
            coarsest_weight: if demand.operations > 0.0 {
                cycle_rows.max(waiting_rows) / SamplingPolicy::MIN_ROWS_PER_CYCLE
            } else {
                f64::INFINITY
            },
            burst_rows: (demand.operations / demand.active_tables() / SamplingPolicy::MIN_BURSTS)
                .min(self.shared_buffers / SamplingPolicy::BUFFERS_PER_BURST_ROW),
            grows,
            is_renewed_in_order,
            is_purged: routine().any(is_purge),
            has_purges: steps
                .iter()
                .any(|step| matches!(step.action, StepAction::Write(WritePlan { change: RowChange::Delete, .. }))),
            window_rows: demand.window_rows(),
            periods: Periods {
                routine: routine().filter_map(|step| step.every).max().unwrap_or_default(),
                ..self.periods
            },
        }
    }

    /// Whether a step is part of the steady state, so that probes record its effect and extrapolation repeats it.
    pub(crate) fn is_routine(&self, step: &StepPlan) -> bool {
        let max_period_s = SamplingPolicy::ROUTINE_NAPTIMES * self.periods.naptime.as_secs_f64();
        let lasts = step.until.is_none_or(|until| until >= self.periods.end);
        let is_alike_each_time = !matches!(&step.action, StepAction::Write(write) if write.batches.is_some());
        lasts
            && is_alike_each_time
            && step.every.is_some_and(|every| every.as_secs_f64() <= max_period_s)
            && step.occurrences(self.periods.end) >= SamplingPolicy::ROUTINE_OCCURRENCES
    }

    /// Whether a step that happens now changes how the tables that it reaches behave.
    pub(crate) fn disturbs(&self, step: &StepPlan, now: SimTime) -> bool {
        !self.is_routine(step) || step.first_time() == Some(now)
    }

    /// Whether a step on a table can happen while the table is extrapolated.
    pub(crate) fn can_be_replayed(&self, step: &StepPlan) -> bool {
        self.is_routine(step)
            && matches!(step.command(), Some(Command::Vacuum { .. } | Command::Analyze | Command::Ddl { .. }))
    }
}

impl Shares {
    fn of(demands: &[Demand], part: f64) -> Self {
        let busy = || demands.iter().filter(|demand| demand.is_busy());
        // A light table counts for as much of a share as it can use.
        let needy: f64 = busy().map(|demand| (demand.warm_effort() / SamplingPolicy::TABLE_EFFORT).min(1.0)).sum();
        // Rounded, so that a variant leaves the tables that it does not change the miniatures of its baseline.
        let needy = ((4.0 * needy.max(1.0).log2()).round() / 4.0).exp2();
        let total = (SamplingPolicy::TABLE_EFFORT * needy.powf(SamplingPolicy::SHARING_EXPONENT))
            .min(SamplingPolicy::MAX_EFFORT);
        let idle = demands.iter().filter(|demand| !demand.is_busy() || demand.has_cold_partitions());
        Self {
            effort: if fit_exactly(busy(), part) { f64::INFINITY } else { total / needy / part },
            probing_factor: (SamplingPolicy::PROBING_SHARES / needy).clamp(1.0, SamplingPolicy::MAX_PROBING_FACTOR),
            max_tuples: (SamplingPolicy::MAX_TUPLES / needy).min(SamplingPolicy::MAX_TABLE_TUPLES) / part,
            idle_roots: idle.map(|demand| (demand.rows * demand.tables_at_once).sqrt()).sum(),
            part,
        }
    }

    fn idle_tuples(&self, demand: &Demand) -> f64 {
        let share = (demand.rows / demand.tables_at_once).sqrt() / self.idle_roots.max(1.0);
        let tuples = (SamplingPolicy::IDLE_TUPLES * share).min(SamplingPolicy::IDLE_TABLE_TUPLES);
        (tuples / self.part).max(SamplingPolicy::MIN_IDLE_TUPLES)
    }
}

fn fit_exactly<'a>(demands: impl Iterator<Item = &'a Demand>, part: f64) -> bool {
    let (effort, bytes) =
        demands.fold((0.0, 0.0), |(effort, bytes), demand| (effort + demand.effort(), bytes + demand.bytes()));
    effort <= SamplingPolicy::EXACT_EFFORT / part && bytes <= SamplingPolicy::EXACT_BYTES / part
}

fn check_memory(exact_bytes: f64, scale: u64, limit_bytes: u64) -> Result<(), Error> {
    let needed_bytes = (exact_bytes / scale as f64) as u64;
    if needed_bytes <= limit_bytes {
        return Ok(());
    }
    Err(Error::TooLarge { needed_bytes, limit_bytes, fitting_scale: (exact_bytes / limit_bytes as f64).ceil() as u64 })
}

/// To the nearest power of the square root of 2, so that a slightly different scenario mostly gets the same miniature.
fn round_weight(weight: f64) -> f64 {
    ((2.0 * weight.max(1.0).log2()).round() / 2.0).exp2().round()
}

fn is_purge(step: &StepPlan) -> bool {
    matches!(step.action, StepAction::Write(WritePlan { change: RowChange::Delete, filter: Filter::Keep(_), .. }))
}
