//! One pass over all indexes, alone or with parallel workers. Mirrors `lazy_vacuum_all_indexes` and
//! `vacuumparallel.c`.

use vacsim_btree::Recycling;
use vacsim_pg::{Setting, SimTime};
use vacsim_relation::{IndexPass, Relation};

use crate::ledger::{Phase, TimedWork};
use crate::state::{IndexPhase, Participant, State};
use crate::{Backend, Context, Request, Server, Vacuum};

/// How long a parallel worker takes to start.
const WORKER_LAUNCH: SimTime = SimTime::from_millis(4);

fn is_large(pages: f64, server: &Server) -> bool {
    pages >= server.settings.get(Setting::MinParallelIndexScanSize)
}

impl Request {
    /// `parallel_vacuum_compute_workers`, given the pages of the index at each position.
    pub fn parallel_workers(&self, relation: &Relation, pages: impl Fn(usize) -> f64, server: &Server) -> u32 {
        let large = || relation.indexes.iter().enumerate().filter(|(at, _)| is_large(pages(*at), server));
        let count = |pass| large().filter(|(_, index)| index.supports_parallel(pass)).count();
        let parallel_indexes = count(IndexPass::BulkDelete(0)).max(count(IndexPass::Cleanup { after_round: false }));
        (parallel_indexes as u32).saturating_sub(1).min(self.parallel_limit(server))
    }
}

impl Vacuum {
    pub(crate) fn begin_indexes(&mut self, pass: IndexPass, context: &mut Context<'_>) {
        let (indexes, server) = (&context.relation.indexes, &*context.server);
        let shared = |at: &usize| {
            self.planned_workers > 0
                && is_large(indexes[*at].real_pages(), server)
                && indexes[*at].supports_parallel(pass)
        };
        let (unclaimed, leader_only): (Vec<usize>, Vec<usize>) = (0..indexes.len()).rev().partition(shared);
        let workers =
            (unclaimed.len() as u32).saturating_sub(1).min(self.planned_workers).min(context.conditions.free_workers);
        if matches!(pass, IndexPass::BulkDelete(_)) {
            self.report.parallel_workers = self.report.parallel_workers.max(workers);
        }
        let clock = context.backend.clock;
        let mut leader = std::mem::replace(context.backend, Backend::new(server, clock));
        std::mem::swap(&mut leader.used, &mut context.backend.used);
        let mut backends = vec![leader];
        backends.extend((0..workers).map(|_| Backend::new(server, clock + WORKER_LAUNCH)));
        let participant = |backend: Backend| {
            let mut timed = TimedWork::default();
            timed.time.cpu_s = (backend.clock - clock).as_secs_f64();
            Participant { backend, current: None, done: false, timed }
        };
        self.state = State::Indexes(IndexPhase {
            pass,
            participants: backends.into_iter().map(participant).collect(),
            leader_only,
            unclaimed,
        });
    }

    /// One page, by the process that is furthest behind.
    pub(crate) fn step_indexes(&mut self, mut phase: IndexPhase, context: &mut Context<'_>) {
        let running = |phase: &IndexPhase| {
            (0..phase.participants.len())
                .filter(|at| !phase.participants[*at].done)
                .min_by_key(|at| phase.participants[*at].backend.clock)
        };
        let Some(at) = running(&phase) else { return self.end_indexes(phase, context) };
        let sharing_processes = phase.participants.iter().filter(|participant| !participant.done).count() as f64;
        let (participant, pass) = (&mut phase.participants[at], phase.pass);
        let transactions = &context.server.transactions;
        let horizon = if context.server.rules.recycles_by_own_horizon {
            self.request.horizon(context.server)
        } else {
            transactions.cluster_horizon()
        };
        let xids = Recycling { next: transactions.next(), horizon };
        participant.backend.process.is_unlogged = context.relation.is_unlogged();
        let io = &mut participant.backend.process.io(&mut context.server.storage);
        let (mut points, mut ended) = (0.0, false);
        let position;
        if let Some((current, scan)) = &mut participant.current {
            let (index, dead) = (
                &mut context.relation.indexes[*current],
                matches!(pass, IndexPass::BulkDelete(_)).then(|| self.dead.for_lookups(io.costs())),
            );
            position = Some(*current);
            if let Some(real_pages) = index.scan_next(scan, dead, xids, io) {
                points = real_pages;
            } else if let Some((current, scan)) = participant.current.take() {
                index.end_pass(scan, pass, horizon, self.indexes[current].stats.get_or_insert_default(), io);
                ended = true;
            }
        } else {
            position = (if at == 0 { phase.leader_only.pop() } else { None }).or_else(|| phase.unclaimed.pop());
            participant.done = position.is_none();
            let Relation { indexes, heap, .. } = &mut *context.relation;
            participant.current =
                position.and_then(|next| Some((next, indexes[next].begin_pass(pass, heap, horizon, io)?)));
        }
        participant.backend.sharing_processes = sharing_processes;
        let timed = self.ledger.settle(&mut participant.backend, points, 1.0, context.server, &context.conditions);
        participant.timed.add(&timed);
        context.backend.used += std::mem::take(&mut participant.backend.used);
        if let Some(position) = position {
            self.indexes[position].accesses += timed.work.accesses();
        }
        if ended && phase.participants.len() == 1 && self.check_failsafe(context) {
            phase.participants[0].backend.unthrottled = true;
            phase.leader_only.clear();
            phase.unclaimed.clear();
        }
        let latest =
            || phase.participants.iter().map(|participant| participant.backend.clock).max().unwrap_or_default();
        context.backend.clock = running(&phase).map_or_else(latest, |at| phase.participants[at].backend.clock);
        self.state = State::Indexes(phase);
    }

    fn end_indexes(&mut self, mut phase: IndexPhase, context: &mut Context<'_>) {
        let is_round = matches!(phase.pass, IndexPass::BulkDelete(_));
        if let Some(slowest) = phase.participants.iter().max_by_key(|participant| participant.backend.clock) {
            self.ledger.phase(if is_round { Phase::VacuumIndexes } else { Phase::Cleanup }).add(&slowest.timed);
        }
        let mut leader = phase.participants.swap_remove(0).backend;
        (leader.clock, leader.used, leader.sharing_processes) = (context.backend.clock, context.backend.used, 1.0);
        *context.backend = leader;
        match is_round {
            true if self.report.failsafe => self.end_round(context),
            true => self.state = State::VacuumHeap(0),
            false => self.state = State::Truncate { has_waited: false },
        }
    }
}
