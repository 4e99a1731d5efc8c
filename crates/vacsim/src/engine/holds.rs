//! Steps that hold the horizon back.

use std::collections::{BTreeMap, VecDeque};

use vacsim_pg::SimTime;
use vacsim_xact::{HolderId, Reach, Transactions};

use super::Engine;
use super::agenda::Happening;
use crate::flow::Flow;
use crate::report::Hold;
use crate::sampling::hold_length;
use crate::scenario::{Action, Step};

/// The holds of one step.
struct Holder {
    report: Hold,
    reach: Reach,
    /// Those that are open, oldest first, each with its start and its end.
    open: VecDeque<(HolderId, SimTime, SimTime)>,
    /// Its rate is 1 while any is.
    held: Flow,
    /// It comes so seldom that time is not skipped across it.
    disturbs: bool,
}

impl Holder {
    fn report(&self, transactions: &Transactions, now: SimTime) -> Hold {
        let mut report = Hold { held_s: self.held.at(now), open: !self.open.is_empty(), ..self.report.clone() };
        if let Some((id, start, _)) = self.open.front() {
            report.longest_s = report.longest_s.max((now - *start).as_secs_f64());
            report.xid_age_peak = report.xid_age_peak.max(transactions.age_of(*id));
        }
        report
    }

    fn reaches(&self, database: usize) -> bool {
        self.reach == Reach::Cluster || self.reach == Reach::Database(database)
    }
}

#[derive(Default)]
pub(super) struct Holds {
    /// By step.
    holders: BTreeMap<usize, Holder>,
    /// The steps that have a disturbing hold open.
    disturbing: Vec<usize>,
}

impl Holds {
    pub(super) fn report(&self, transactions: &Transactions, now: SimTime) -> Vec<Hold> {
        self.holders.values().map(|holder| holder.report(transactions, now)).collect()
    }

    /// When the last of the disturbing holds on a database ends, if one is open.
    pub(super) fn held_until(&self, database: usize) -> Option<SimTime> {
        let holders = self.disturbing.iter().map(|step| &self.holders[step]).filter(|holder| holder.reaches(database));
        holders.filter_map(|holder| holder.open.back()).map(|(.., end)| *end).max()
    }
}

impl Engine {
    fn reach_of(&self, step: &Step) -> Reach {
        let first = self.scenario.tables.first().map(|table| table.database());
        match step.action {
            Action::ReplicationSlot if step.logical => Reach::Catalogs,
            Action::HoldSnapshot => {
                Reach::Database(step.database.as_deref().or(first).map_or(0, |name| self.cluster.position(name)))
            }
            // Every snapshot in any database sees a running XID, and so holds the horizon there.
            _ => Reach::Cluster,
        }
    }

    pub(super) fn hold(&mut self, position: usize) {
        let (now, step) = (self.now, &self.scenario.steps[position]);
        let (reach, end, age) = (self.reach_of(step), now + hold_length(step, now), step.age.unwrap_or(0));
        let database =
            if let Reach::Database(at) = reach { Some(self.cluster.databases[at].name.clone()) } else { None };
        let holder = self.holds.holders.entry(position).or_insert_with(|| Holder {
            report: Hold {
                step: position,
                kind: step.action,
                database,
                catalogs_only: reach == Reach::Catalogs,
                first_s: now.as_secs_f64(),
                ..Hold::default()
            },
            reach,
            open: VecDeque::new(),
            held: Flow::default(),
            disturbs: !self.budgets.is_routine(step),
        });
        let disturbs = holder.disturbs;
        self.disturb_reach(position);
        let id = self.server.transactions.hold(reach, age);
        self.holds.holders.entry(position).and_modify(|holder| {
            holder.open.push_back((id, now, end));
            holder.held.set_rate(1.0, now);
        });
        if disturbs {
            self.holds.disturbing.push(position);
            for table in 0..self.tables.len() {
                self.rescale(table);
            }
        }
        self.steps_ahead += usize::from(end < SimTime::NEVER);
        self.agenda.schedule(end, Happening::Release(position as u32));
    }

    pub(super) fn release(&mut self, position: usize) {
        self.steps_ahead -= 1;
        self.disturb_reach(position);
        let Some(holder) = self.holds.holders.get_mut(&position) else { return };
        holder.report = holder.report(&self.server.transactions, self.now);
        if let Some((id, ..)) = holder.open.pop_front() {
            self.server.transactions.release(id);
        }
        holder.held.set_rate(f64::from(!holder.open.is_empty()), self.now);
        if let Some(at) = self.holds.disturbing.iter().position(|step| *step == position) {
            self.holds.disturbing.remove(at);
        }
    }

    fn disturb_reach(&mut self, position: usize) {
        if self.holds.holders[&position].disturbs {
            for table in 0..self.tables.len() {
                if self.holds.holders[&position].reaches(self.tables[table].database) {
                    self.disturb(table);
                }
            }
        }
    }
}
