//! The workloads on the clock: their rates, and what holds them up.
//!
//! Traffic that meets a lock or the XID stop is lost, not queued: a real application's connections run out as well.

use vacsim_pg::SimTime;
use vacsim_relation::mix;

use super::Engine;
use super::agenda::{Happening, Ticket};
use super::define::positions;
use super::feed::{Feed, Prepared};
use super::table::Target;
use crate::scenario::Operation;

/// How long a statement on a cached row keeps its table locked.
const STATEMENT_S: f64 = 150e-6;

#[derive(Default)]
pub(super) struct Traffic {
    pub(super) feeds: Vec<Feed>,
    /// For each workload, its present rate and the tables that it feeds.
    pub(super) rates: Vec<f64>,
    tables: Vec<Vec<usize>>,
    /// For each table of the scenario, the workloads that name it, each with the positions of those statements.
    pub(super) statements: Vec<Vec<(usize, Vec<usize>)>>,
    /// Workloads that have not ended.
    pub(super) running: usize,
}

impl Traffic {
    pub(super) fn new(scenario: &crate::Scenario) -> Self {
        let (names, workloads) = (scenario.table_names(), scenario.workloads.len());
        let mut statements: Vec<Vec<(usize, Vec<usize>)>> = vec![Vec::new(); scenario.tables.len()];
        for (workload, given) in scenario.workloads.iter().enumerate() {
            for (at, statement) in given.transaction.iter().enumerate() {
                let Some(source) = names.position(&statement.table) else { continue };
                match statements[source].last_mut() {
                    Some((last, positions)) if *last == workload => positions.push(at),
                    _ => statements[source].push((workload, vec![at])),
                }
            }
        }
        Self {
            feeds: Vec::new(),
            rates: vec![0.0; workloads],
            tables: vec![Vec::new(); workloads],
            statements,
            running: workloads,
        }
    }
}

impl Engine {
    /// Gives a new table its feeds. A partition gets one for each statement, since each is routed by itself.
    pub(super) fn add_feeds(&mut self, at: usize, source: usize, table_seed: u64) {
        let (given, table) = (&self.scenario.tables[source], &mut self.tables[at]);
        // Steps have the first backend.
        let mut backend = 1;
        for (position, statements) in &self.traffic.statements[source] {
            let workload = &self.scenario.workloads[*position];
            for group in statements.chunks(if given.partitions.is_some() { 1 } else { statements.len() }) {
                let prepare = |at: &usize| {
                    let statement = &workload.transaction[*at];
                    let set = table.relation.assignment(positions(given, &statement.set), statement.shift);
                    Prepared::new(
                        statement.operation,
                        statement.pick,
                        statement.rows.unwrap_or(1),
                        set,
                        table.relation.live_rows(),
                    )
                };
                let seeds = (mix(mix(self.options.seed) ^ *position as u64), table_seed ^ group[0] as u64);
                let mut feed =
                    Feed::new((*position, at), workload, group.iter().map(prepare).collect(), backend, seeds);
                feed.set_weight(table.relation.weight(), self.now);
                backend = feed.next_backend();
                table.feeds.push(self.traffic.feeds.len());
                self.traffic.feeds.push(feed);
            }
            self.traffic.tables[*position].push(at);
        }
    }

    pub(super) fn change_rate(&mut self, position: usize) {
        let workload = &self.scenario.workloads[position];
        let (rate, next) = workload.rate_at(self.now);
        let change = rate - std::mem::replace(&mut self.traffic.rates[position], rate);
        if workload.transaction.iter().any(|statement| statement.operation != Operation::Select) {
            self.server.transactions.add_xid_rate(change * workload.xids.unwrap_or(1.0));
        }
        self.traffic.running -= usize::from(next == SimTime::NEVER && rate == 0.0);
        self.agenda.schedule(next, Happening::Rate(position as u32));
        self.traffic.tables[position].retain(|table| !self.tables[*table].is_dropped());
        for at in 0..self.traffic.tables[position].len() {
            self.retune(self.traffic.tables[position][at]);
        }
    }

    /// Sets the rates of a table's feeds by the present state of things, and schedules their next transactions.
    pub(super) fn retune(&mut self, at: usize) {
        if self.tables[at].schedule.is_asleep() {
            self.extrapolate(at);
        }
        let (now, table) = (self.now, &mut self.tables[at]);
        let (mut rows_s, mut statements_s) = (0.0, 0.0);
        for position in &table.feeds {
            let feed = &mut self.traffic.feeds[*position];
            let held_up = table.is_dropped() || (feed.writes && (table.blockers > 0 || self.cluster.is_stopped()));
            if !table.schedule.is_asleep() {
                feed.count_down(now);
            }
            feed.ahead.1 = now;
            feed.rate = if held_up { 0.0 } else { self.traffic.rates[feed.workload] * feed.share };
            let is_simulated = feed.rate > 0.0 && !table.schedule.is_asleep();
            let next =
                if is_simulated { now + SimTime::from_secs_f64(feed.ahead.0 / feed.rate) } else { SimTime::NEVER };
            feed.ticket = self.agenda.schedule(next, Happening::Arrival(*position as u32));
            rows_s += feed.rate * feed.rows;
            statements_s += feed.rate * feed.statements.len() as f64;
        }
        table.traffic.set_rate(rows_s, now);
        table.busy = -(-statements_s * STATEMENT_S).exp_m1();
        self.quiet[at] = Default::default();
        self.follow_traffic(at);
    }

    #[inline]
    pub(super) fn arrive(&mut self, position: usize, ticket: Ticket) {
        let feed = &mut self.traffic.feeds[position];
        if feed.ticket != ticket {
            return;
        }
        if feed.writes && self.server.transactions.is_stopped() {
            return self.watch_xids();
        }
        let (now, at) = (self.now, feed.table);
        let table = &mut self.tables[at];
        self.quiet[at] = Default::default();
        let backend = feed.transact(table, &mut self.server, None);
        feed.ahead = (feed.draw_gap(), now);
        feed.ticket = self
            .agenda
            .schedule(now + SimTime::from_secs_f64(feed.ahead.0 / feed.rate), Happening::Arrival(position as u32));
        let rules = &self.server.rules;
        if let Some(toast) = &mut table.relation.toast {
            toast.statistics.end_transaction(backend, now, rules);
        }
        if table.relation.statistics.end_transaction(backend, now, rules) {
            for target in self.targets_of(at) {
                self.assess(target);
                self.note_change(target);
            }
            if self.tables[at].schedule.is_review_due() {
                self.review(at, false);
            }
        }
    }

    /// Notes that something other than vacuum has changed a table.
    #[inline]
    pub(super) fn note_change(&mut self, target: Target) {
        let (relation, track) = self.tables[target.table].part(target.toast);
        track.idle_vacuums = 0;
        track.visible.set_rate(relation.visible_shares().0, self.now);
    }
}
