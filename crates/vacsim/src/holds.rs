//! The steps and commands that hold the horizon back, and for how long they have.

use std::collections::{BTreeMap, VecDeque};

use vacsim_pg::SimTime;
use vacsim_xact::{HolderId, Reach, Transactions};

use crate::flow::Flow;
use crate::ids::{DatabaseId, FamilyId, StepId};
use crate::plan::{HoldPlan, Plan};
use crate::report::Hold;

/// A command that has never held the horizon this long is left out of the report.
const MIN_REPORTED_COMMAND_S: f64 = 1.0;

/// Who holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HoldSource {
    /// A step that does so for a given time.
    Step(StepId),
    /// A step's command, for as long as it waits and works.
    Command(StepId),
    PartitionDrop(FamilyId),
}

impl From<StepId> for HoldSource {
    fn from(step: StepId) -> Self {
        Self::Step(step)
    }
}

#[derive(Clone, Copy)]
struct OpenHold {
    id: HolderId,
    start: SimTime,
    end: SimTime,
}

/// The holds of one step.
struct Holder {
    report: Hold,
    reach: Reach,
    /// Oldest first.
    open: VecDeque<OpenHold>,
    /// Its rate is 1 while any is open.
    held: Flow,
}

impl Holder {
    fn report(&self, transactions: &Transactions, now: SimTime) -> Hold {
        let mut report = Hold { held_s: self.held.at(now), open: !self.open.is_empty(), ..self.report.clone() };
        if let Some(oldest) = self.open.front() {
            report.longest_s = report.longest_s.max((now - oldest.start).as_secs_f64());
            report.xid_age_peak = report.xid_age_peak.max(transactions.age_of(oldest.id));
        }
        report
    }
}

#[derive(Default)]
pub(crate) struct Holds {
    holders: BTreeMap<HoldSource, Holder>,
}

impl Holds {
    /// Opens a hold, and returns when it ends.
    pub(crate) fn begin(
        &mut self,
        source: impl Into<HoldSource>,
        hold: &HoldPlan,
        plan: &Plan,
        transactions: &mut Transactions,
        now: SimTime,
    ) -> SimTime {
        let source = source.into();
        let step = if let HoldSource::Step(step) | HoldSource::Command(step) = source { step.index() } else { 0 };
        let holder = self.holders.entry(source).or_insert_with(|| Holder {
            report: Hold {
                step,
                kind: hold.kind,
                database: if let Reach::Database(at) = hold.reach { Some(plan.databases[at].clone()) } else { None },
                catalogs_only: hold.reach == Reach::Catalogs,
                first_s: now.as_secs_f64(),
                ..Hold::default()
            },
            reach: hold.reach,
            open: VecDeque::new(),
            held: Flow::default(),
        });
        let end = now + hold.length;
        holder.open.push_back(OpenHold { id: transactions.hold(hold.reach, hold.age), start: now, end });
        holder.held.set_rate(1.0, now);
        end
    }

    /// Ends the oldest open hold of a source.
    pub(crate) fn end(&mut self, source: impl Into<HoldSource>, transactions: &mut Transactions, now: SimTime) {
        let source = source.into();
        let Some(holder) = self.holders.get_mut(&source) else { return };
        holder.report = holder.report(transactions, now);
        if let Some(oldest) = holder.open.pop_front() {
            transactions.release(oldest.id);
        }
        holder.held.set_rate(f64::from(!holder.open.is_empty()), now);
    }

    /// The time for which each holder of user tables has held so far, added up.
    pub(crate) fn held_s(&self, now: SimTime) -> f64 {
        self.holders.values().filter(|holder| holder.reach != Reach::Catalogs).map(|holder| holder.held.at(now)).sum()
    }

    pub(crate) fn is_open(&self, source: HoldSource) -> bool {
        self.holders.get(&source).is_some_and(|holder| !holder.open.is_empty())
    }

    /// The tables that a source holds at present, if it holds any.
    pub(crate) fn reach_of(&self, source: HoldSource) -> Option<Reach> {
        self.holders.get(&source).filter(|holder| !holder.open.is_empty()).map(|holder| holder.reach)
    }

    /// When the last of the transactions ends that steps keep open in a database.
    pub(crate) fn transactions_open_until(&self, database: DatabaseId) -> Option<SimTime> {
        let local = [Reach::Database(database.index()), Reach::Writer(database.index())];
        let steps = self
            .holders
            .iter()
            .filter(|(source, holder)| matches!(source, HoldSource::Step(_)) && local.contains(&holder.reach));
        steps.filter_map(|(_, holder)| holder.open.back()).map(|hold| hold.end).max()
    }

    pub(crate) fn report(&self, transactions: &Transactions, now: SimTime) -> Vec<Hold> {
        let reports = self.holders.iter().map(|(source, holder)| (source, holder.report(transactions, now)));
        let is_listed = |(source, hold): &(&HoldSource, Hold)| match source {
            HoldSource::Step(_) => true,
            HoldSource::Command(_) => hold.longest_s >= MIN_REPORTED_COMMAND_S,
            // It has no step. Its stall says as much.
            HoldSource::PartitionDrop(_) => false,
        };
        reports.filter(is_listed).map(|(_, hold)| hold).collect()
    }
}
