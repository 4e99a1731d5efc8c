//! A scenario with every name resolved and every value parsed. Nothing that works from a plan can meet bad input.

mod definition;
mod life;
mod long;
mod pace;
mod row_locks;
mod step;
mod table;
mod workload;

use std::collections::BTreeSet;

use index_vec::IndexVec;
use vacsim_buffers::MachineProfile;
use vacsim_pg::{Calendar, Major, Settings, SimTime};

use crate::Error;
use crate::ids::{DatabaseId, FamilyId, StepId, WorkloadId};
use crate::scenario::{Cluster, DEFAULT_DATABASE, GrowthRate, Scenario, TriggerKind};
pub(crate) use step::{Command, DdlPlan, HoldPlan, RewritePlan, RowChange, StepAction, StepPlan, WritePlan};
pub(crate) use table::{StorageParameters, StreamPlan, TablePlan};
pub(crate) use workload::{StatementPlan, WorkloadPlan};

/// The databases that every cluster has besides [`DEFAULT_DATABASE`].
pub(crate) const TEMPLATES: [&str; 2] = ["template1", "template0"];

pub(crate) struct Plan {
    pub(crate) major: Major,
    pub(crate) duration: Option<SimTime>,
    pub(crate) calendar: Calendar,
    /// Of the rest of the server. Each workload and step has its own.
    pub(crate) growth: Option<GrowthRate>,
    pub(crate) settings: Settings,
    pub(crate) machine: MachineProfile,
    pub(crate) trigger: TriggerKind,
    pub(crate) cluster: Cluster,
    /// Sentences on guessed inputs, which the report repeats.
    pub(crate) inferred: Vec<String>,
    pub(crate) databases: IndexVec<DatabaseId, String>,
    pub(crate) tables: IndexVec<FamilyId, TablePlan>,
    pub(crate) steps: IndexVec<StepId, StepPlan>,
    pub(crate) workloads: IndexVec<WorkloadId, WorkloadPlan>,
}

impl Scenario {
    /// Validates the scenario, and resolves it.
    pub(crate) fn resolve(&self) -> Result<Plan, Error> {
        self.validate()?;
        let (names, databases) = (self.table_names(), databases(self));
        let tables = self.tables.iter().map(|table| TablePlan::resolve(table, self.postgres, &databases));
        let steps = self.steps.iter().map(|step| StepPlan::resolve(step, self, &names, &databases));
        let workloads = self.workloads.iter().map(|workload| WorkloadPlan::resolve(workload, self, &names, &databases));
        let machine = self.machine.profile().or(MachineProfile::named(MachineProfile::DEFAULT_NAME));
        let mut plan = Plan {
            major: self.postgres,
            duration: self.duration,
            calendar: self.calendar(),
            growth: self.growth,
            settings: self.resolved_settings()?,
            machine: machine.expect("the default profile exists"),
            trigger: self.trigger,
            cluster: self.cluster.clone(),
            inferred: self.inferred.clone(),
            tables: tables.collect::<Result<_, _>>()?,
            steps: steps.collect::<Result<_, _>>()?,
            workloads: workloads.collect::<Result<_, _>>()?,
            databases,
        };
        for position in 1..plan.steps.len() {
            let (before, rest) = plan.steps.raw.split_at_mut(position);
            rest[0].follow(&before[position - 1]);
        }
        plan.link_tables();
        plan.link_lives();
        plan.add_long_transactions();
        Ok(plan)
    }
}

impl Plan {
    /// The XID age of the oldest holder at the start.
    pub(crate) fn oldest_holder_age(&self) -> u64 {
        let at_start = self.steps.iter().filter(|step| step.first_time().unwrap_or_default() == SimTime::ZERO);
        at_start.filter_map(StepPlan::hold_on_tables).map(|hold| hold.age).max().unwrap_or(0)
    }

    /// Tells each table of the steps and statements that name it.
    fn link_tables(&mut self) {
        for (id, step) in self.steps.iter_enumerated() {
            let Some(family) = step.table() else { continue };
            self.tables[family].steps.push(id);
            if let StepAction::Write(WritePlan { change: RowChange::Update { set, .. }, .. }) = &step.action {
                self.tables[family].add_update(set);
            }
        }
        for (id, workload) in self.workloads.iter_enumerated() {
            for (position, statement) in workload.statements.iter().enumerate() {
                self.tables[statement.table].add_statement(id, position);
                self.tables[statement.table].add_update(&statement.set);
            }
        }
        for table in &mut self.tables {
            let statements = table.streams.iter().flat_map(|stream| {
                let workload = &self.workloads[stream.workload];
                stream.statements.iter().map(move |at| (&workload.statements[*at], workload.given.rate))
            });
            table.churn = workload::churn(statements);
        }
    }
}

/// In the order of `pg_database`, where the first one created takes a free place before the templates. Databases are
/// taken to have been created in the order of their names.
fn databases(scenario: &Scenario) -> IndexVec<DatabaseId, String> {
    let of_tables = scenario.tables.iter().map(|table| table.database());
    let named = of_tables.chain(scenario.cluster.databases.iter().map(String::as_str));
    let named: BTreeSet<&str> = named.filter(|name| *name != DEFAULT_DATABASE && !TEMPLATES.contains(name)).collect();
    let mut named = named.into_iter();
    [DEFAULT_DATABASE].into_iter().chain(named.next()).chain(TEMPLATES).chain(named).map(str::to_owned).collect()
}
