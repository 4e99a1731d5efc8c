//! Which model each table gets. Effort is counted in simulated row operations, never in time, so that a report does not
//! depend on the machine that makes it.

mod demand;

use index_vec::IndexVec;
use vacsim_pg::{Setting, SimTime};

use crate::ids::FamilyId;
use crate::plan::Plan;
use crate::{Error, RunOptions, Scale};
use demand::Demand;

/// The memory that the pages may take in a run that leaves the choice open.
const MAX_BYTES: f64 = 400e6;
/// The tuples of the smallest miniature that such a run gives a table without traffic.
const MIN_MINIATURE_TUPLES: f64 = 50e3;
/// The coarsest miniature of a table with traffic, and the tuples that it must keep.
const MAX_BUSY_WEIGHT: f64 = 6.0;
const MIN_BUSY_TUPLES: f64 = 5e3;
/// The rows that a fixed scale leaves a table.
const MIN_FIXED_ROWS: f64 = 64.0;
/// The longest that one worker stands for a run of those that find nothing to do, unless all tables are on pages. A
/// table that passes its freeze max age meanwhile is noticed that much later.
const MAX_LOOK_AHEAD: SimTime = SimTime::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Model {
    Pages(Miniature),
    MeanField,
}

/// Pages of which each stands for so many real ones.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Miniature {
    pub(crate) weight: f64,
    /// The dead rows that gather in a naptime.
    waiting_rows: f64,
}

impl Miniature {
    /// The live rows that it keeps. How the leaves of a queue split depends on its real length, and among many dead
    /// rows a few live ones too many do no harm.
    pub(crate) fn min_rows(self, dead: f64) -> f64 {
        ((dead + self.waiting_rows) / self.weight / 16.0).clamp(1.0, 512.0)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Choices {
    pub(crate) models: IndexVec<FamilyId, Model>,
    /// Tables and partitions in the whole run.
    pub(crate) tables: usize,
    pub(crate) has_mean_field: bool,
    /// For how long one worker may stand for those that would find nothing to do.
    pub(crate) max_look_ahead: SimTime,
}

impl Choices {
    pub(crate) fn new(plan: &Plan, options: RunOptions) -> Result<Self, Error> {
        let of_steps = plan.steps.iter().flat_map(|step| [step.at, step.until]);
        let times = of_steps.chain(plan.workloads.iter().map(|workload| workload.given.until));
        let demands = Demand::of_tables(plan, plan.duration.or(times.flatten().max()).unwrap_or_default());
        let naptime_s = plan.settings.get(Setting::AutovacuumNaptime);
        let pages = |demand: &Demand, weight: f64| {
            Model::Pages(Miniature {
                weight: weight.floor().max(1.0),
                waiting_rows: 1.0 + demand.lasting_garbage_rate * naptime_s,
            })
        };
        let busy_weight = weight_for(options, demands.iter().filter(|demand| demand.is_busy()));
        let at_rest_weight =
            weight_for(options, demands.iter().filter(|demand| demand.is_busy() && demand.operations == 0.0));
        let is_exact = weight_for(options, demands.iter()) <= 1.0;
        let model = |demand: &Demand| match options.scale {
            Scale::Fixed(scale) => {
                pages(demand, (scale as f64).min(demand.bytes() / 64.0 / MIN_FIXED_ROWS / demand.tables_at_once))
            }
            Scale::Quick => Model::MeanField,
            Scale::Auto if is_exact || demand.is_busy() && busy_weight <= 1.0 => pages(demand, 1.0),
            // A miniature that is nearly the whole table is still the better model.
            Scale::Auto
                if demand.is_busy()
                    && busy_weight <= MAX_BUSY_WEIGHT
                    && demand.usual_tuples() / demand.tables_at_once >= MIN_BUSY_TUPLES * busy_weight =>
            {
                pages(demand, busy_weight.ceil())
            }
            // What a few steps do to a table without traffic is the same at any size, and its pages have it to the digit.
            Scale::Auto
                if demand.is_busy()
                    && demand.operations == 0.0
                    && demand.usual_tuples() / demand.tables_at_once >= MIN_MINIATURE_TUPLES * at_rest_weight =>
            {
                pages(demand, at_rest_weight.ceil())
            }
            Scale::Auto => Model::MeanField,
        };
        if let Scale::Fixed(scale) = options.scale {
            check_memory(demands.iter().map(Demand::bytes).sum(), scale, options.memory_limit_bytes)?;
        }
        let models: IndexVec<FamilyId, Model> = demands.iter().map(model).collect();
        let has_mean_field = models.iter().any(|model| matches!(model, Model::MeanField));
        Ok(Self {
            models,
            has_mean_field,
            tables: demands.iter().map(|demand| demand.tables).sum::<f64>() as usize,
            max_look_ahead: if has_mean_field { MAX_LOOK_AHEAD } else { SimTime::ZERO },
        })
    }
}

/// The weight at which the pages of some tables are quick enough.
fn weight_for<'a>(options: RunOptions, demands: impl Iterator<Item = &'a Demand>) -> f64 {
    let (effort, bytes) =
        demands.fold((0.0, 0.0), |(effort, bytes), demand| (effort + demand.effort(), bytes + demand.bytes()));
    (effort / options.max_effort as f64).max(bytes / MAX_BYTES)
}

fn check_memory(exact_bytes: f64, scale: u64, limit_bytes: u64) -> Result<(), Error> {
    let needed_bytes = (exact_bytes / scale as f64) as u64;
    if needed_bytes <= limit_bytes {
        return Ok(());
    }
    Err(Error::TooLarge { needed_bytes, limit_bytes, fitting_scale: (exact_bytes / limit_bytes as f64).ceil() as u64 })
}
