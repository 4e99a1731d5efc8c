//! A table's way to its triggers, and its next vacuum.

use vacsim::report::{RelationName, VacuumReport};
use vacsim_autovacuum::Policy;
use vacsim_change::Relation;
use vacsim_pg::{Setting, Settings};

use crate::simulated::{Runner, Simulator};
use crate::stand_in::Shape;
use crate::state::{ServerState, TableState, Trend};

/// A table under the server's settings.
pub(crate) struct Outlook<'a> {
    pub(crate) state: &'a TableState<'a>,
    /// Its name in findings.
    pub(crate) label: String,
    pub(crate) relation: Relation,
    pub(crate) policy: Policy,
    pub(crate) vacuum_threshold: Option<f64>,
    pub(crate) insert_threshold: Option<f64>,
    /// Dead tuples made a second.
    pub(crate) dead_rate: Option<f64>,
    insert_rate: Option<f64>,
    pub(crate) next_vacuum_s: Option<f64>,
}

impl<'a> Outlook<'a> {
    pub(crate) fn new(
        state: &'a TableState<'a>,
        label: String,
        relation: Relation,
        server: &ServerState<'_>,
        settings: &Settings,
    ) -> Self {
        let policy = Policy::new(settings, &relation.options, state.owner.is_some());
        let mut lines = vacsim::TableState::default();
        let reltuples = state.reltuples.or(state.live);
        lines.reltuples = reltuples.unwrap_or(0.0);
        lines.unfrozen_share = 1.0 - state.frozen_share.unwrap_or(0.0).min(1.0);
        policy.apply(&mut lines);
        let mut outlook = Self {
            state,
            label,
            relation,
            policy,
            vacuum_threshold: reltuples.map(|_| lines.vacuum_threshold),
            insert_threshold: reltuples.map(|_| lines.insert_threshold).filter(|line| line.is_finite()),
            dead_rate: None,
            insert_rate: None,
            next_vacuum_s: None,
        };
        // One reading gives a rate too: what has gathered since the last vacuum.
        let since_vacuum_s = server.now_s.zip(state.last_vacuum_s.filter(|at| *at > 0.0)).map(|(now, at)| now - at);
        let gathered = |count: Option<f64>| Some(count? / since_vacuum_s.filter(|seconds| *seconds >= 1.0)?);
        // The longer view has the better rates.
        let trend =
            state.trend.as_ref().filter(|trend| since_vacuum_s.is_none_or(|since_s| since_s < trend.seconds.max(1.0)));
        let rate = |of_trend: fn(&Trend) -> f64, count| {
            trend.map(of_trend).or(gathered(count)).or(state.trend.as_ref().map(of_trend))
        };
        outlook.dead_rate = rate(|trend| trend.dead_rate, state.dead);
        outlook.insert_rate = rate(|trend| trend.rates.inserts, state.inserts_since_vacuum);
        let until = |now: Option<f64>, line: Option<f64>, rate: Option<f64>| match line? - now? {
            ..0.0 => Some(0.0),
            gap => Some(gap / rate.filter(|rate| *rate > 0.0)?),
        };
        let ordinary = [
            until(state.dead, outlook.vacuum_threshold, outlook.dead_rate),
            until(state.inserts_since_vacuum, outlook.insert_threshold, outlook.insert_rate),
            by_rhythm(state, server),
        ];
        let forced = [
            until(state.xid_age, Some(policy.freeze_max_age as f64), server.xid_rate),
            until(state.multixact_age, Some(policy.multixact_freeze_max_age as f64), None),
        ];
        let times = ordinary.into_iter().filter(|_| policy.enabled).chain(forced);
        outlook.next_vacuum_s = times.flatten().reduce(f64::min);
        outlook
    }

    pub(crate) fn full_name(&self) -> RelationName {
        RelationName { database: self.state.name.database.clone(), table: self.state.name.qualified() }
    }

    pub(crate) fn rows(&self) -> f64 {
        self.state.rows().unwrap_or(0.0)
    }

    pub(crate) fn dead(&self) -> f64 {
        self.state.dead.unwrap_or(0.0)
    }

    /// Its dead tuples as a multiple of those that make it due.
    pub(crate) fn dead_to_threshold(&self) -> f64 {
        self.vacuum_threshold.map_or(0.0, |line| self.dead() / line.max(1.0))
    }

    /// Without a time for it, the next vacuum is taken to be the one that dead tuples start.
    pub(crate) fn next_vacuum(&self, simulator: &Simulator<'_>, server: &ServerState<'_>) -> Option<VacuumReport> {
        let (mut shape, wait_s) = (Shape::of(self.state), self.next_vacuum_s.unwrap_or(0.0));
        shape.dead = match self.next_vacuum_s {
            Some(_) => shape.dead + self.dead_rate.unwrap_or(0.0) * wait_s,
            None => shape.dead.max(self.vacuum_threshold?),
        };
        let growth = 1.0 + self.insert_rate.unwrap_or(0.0) * wait_s / shape.rows.max(1.0);
        (shape.pages, shape.rows) = (Some(shape.pages? * growth), shape.rows * growth);
        shape.all_visible = shape.all_visible.map(|share| share / growth);
        shape.xid_age += server.xid_rate.unwrap_or(0.0) * wait_s;
        let table_age = simulator.server.settings.get(Setting::VacuumFreezeTableAge);
        shape.is_aggressive = shape.xid_age >= table_age.min(0.95 * self.policy.freeze_max_age as f64);
        simulator.vacuum(self, &shape, Runner::Workers(1))
    }
}

/// The time until the next autovacuum of a table that has had them at a steady interval. Its changes may come in bursts
/// that no reading shows.
fn by_rhythm(table: &TableState<'_>, server: &ServerState<'_>) -> Option<f64> {
    let interval_s = server.counted_s? / table.autovacuums.filter(|count| *count >= 3.0)?;
    let since_s = server.now_s? - table.last_autovacuum_s?;
    (since_s < interval_s).then_some(interval_s - since_s)
}
