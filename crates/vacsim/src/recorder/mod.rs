//! What has happened in a run. The recorder is told of it, and only the report reads it back.

mod lists;
mod peak;
mod series;

use std::collections::VecDeque;

use index_vec::IndexVec;
use vacsim_buffers::{MachineProfile, Meter};
use vacsim_pg::page::PAGE_BYTES;
use vacsim_pg::{SimTime, nearest_count};

use crate::Event;
use crate::ids::{RelId, StepId, TableId};
use crate::report::{Cause, ForcedVacuum, Rewrite, Series, Stall, StallKind, TableReport, VacuumReport};
use crate::table::VacuumWait;
use lists::{Stalls, VacuumList, add_if_longer, add_to_totals};
use peak::PeakRate;
use series::ServerSeries;
pub(crate) use series::{RelationPoint, ServerPoint};

/// Vacuums that a report lists, of all tables together.
const VACUUMS_LISTED: usize = 10_000;
const FORCED_LISTED: usize = 10_000;
/// [`PeakRate`] counts in whole numbers, so requests go in by these parts.
const PARTS_OF_REQUEST: f64 = 1000.0;
const REWRITES_LISTED: usize = 10_000;

/// Something that the report, or a caller who steps through the run, must know of.
pub(crate) enum Observation {
    Step(StepId),
    VacuumStarted {
        relation: RelId,
        cause: Cause,
        at: SimTime,
        wait: VacuumWait,
    },
    VacuumEnded(RelId, Box<VacuumReport>),
    VacuumCancelled(RelId, SimTime),
    Analyzed {
        relation: RelId,
        automatic: bool,
        elapsed_s: f64,
        accesses: f64,
    },
    Stalled(LockStall),
    Rewrote(RelId, Rewrite),
    Dropped(RelId, VacuumWait),
    /// I/O of a vacuum or an ANALYZE, and the time over which it is spread.
    VacuumIo {
        meter: Meter,
        from: SimTime,
        until: SimTime,
    },
    /// I/O of a step. That of workloads is kept by table.
    StepIo(Meter),
}

/// A wait for a lock, or the hold of one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LockStall {
    pub(crate) relation: RelId,
    pub(crate) kind: StallKind,
    pub(crate) since: SimTime,
    pub(crate) until: SimTime,
    pub(crate) blocks_queries: bool,
    pub(crate) step: Option<StepId>,
    pub(crate) timed_out: bool,
}

impl LockStall {
    /// One that blocks queries.
    pub(crate) fn blocking(relation: RelId, kind: StallKind, since: SimTime, until: SimTime) -> Self {
        Self { relation, kind, since, until, blocks_queries: true, step: None, timed_out: false }
    }
}

struct RelationRecord {
    /// Its names, and the figures that add up during the run.
    report: TableReport,
    vacuums: VacuumList,
    /// The position among the forced vacuums of the one that is under way.
    forced: Option<usize>,
}

pub(crate) struct Recorder {
    /// Events not yet handed out; `None` while nobody listens.
    pub(crate) events: Option<VecDeque<Event>>,
    tables: IndexVec<TableId, Vec<RelationRecord>>,
    series: ServerSeries,
    stalls: Stalls,
    rewrites: Vec<Rewrite>,
    vacuum_io: Meter,
    vacuum_peak: PeakRate,
    requests_peak: PeakRate,
    machine: MachineProfile,
    forced: Vec<ForcedVacuum>,
    step_io: Meter,
    vacuums_ended: u64,
    /// The vacuums of one relation that the report lists.
    max_listed: usize,
}

impl Recorder {
    /// For a run with so many tables and partitions in all.
    pub(crate) fn new(duration: Option<SimTime>, tables: usize, machine: MachineProfile) -> Self {
        Self {
            events: None,
            tables: IndexVec::new(),
            series: ServerSeries::new(duration, tables),
            stalls: Stalls::default(),
            rewrites: Vec::new(),
            vacuum_io: Meter::default(),
            vacuum_peak: PeakRate::default(),
            requests_peak: PeakRate::default(),
            machine,
            forced: Vec::new(),
            step_io: Meter::default(),
            vacuums_ended: 0,
            max_listed: (VACUUMS_LISTED / tables.max(1)).clamp(2, 2000),
        }
    }

    /// Adds the next table: its relations, each with a report that has only its names.
    pub(crate) fn add_table(&mut self, relations: impl Iterator<Item = TableReport>) {
        self.tables.push(relations.map(RelationRecord::new).collect());
    }

    /// Forgets what came before the clock started.
    pub(crate) fn start_clock(&mut self) {
        for record in self.tables.iter_mut().flatten() {
            *record = RelationRecord::new(std::mem::take(&mut record.report));
        }
        (self.vacuum_io, self.step_io, self.rewrites) = Default::default();
        (self.vacuum_peak, self.requests_peak) = Default::default();
    }

    fn record_of(&mut self, id: RelId) -> &mut RelationRecord {
        &mut self.tables[id.table][id.kind.index()]
    }

    fn announce(&mut self, id: RelId, event: impl FnOnce(String) -> Event) {
        if let Some(events) = &mut self.events {
            events.push_back(event(self.tables[id.table][id.kind.index()].report.table.clone()));
        }
    }

    #[inline]
    pub(crate) fn record(&mut self, observation: Observation) {
        match observation {
            Observation::Step(step) => {
                self.events.iter_mut().for_each(|events| events.push_back(Event::Step { position: step.index() }))
            }
            Observation::VacuumStarted { relation, cause, at, wait } => {
                let (report, due_s) = (&mut self.record_of(relation).report, at.as_secs_f64() - wait.total_s);
                add_wait(report, wait);
                add_if_longer(&mut report.firsts.longer_waits, due_s, wait.for_worker_s);
                if matches!(cause, Cause::XidAge | Cause::MultixactAge) && self.forced.len() < FORCED_LISTED {
                    self.begin_forced(relation, due_s, at.as_secs_f64());
                }
                self.announce(relation, |table| Event::VacuumStarted { table });
            }
            Observation::VacuumEnded(id, vacuum) => self.add_vacuum(id, vacuum),
            Observation::VacuumCancelled(id, at) => {
                let report = &mut self.record_of(id).report;
                report.totals.cancelled += 1;
                report.firsts.cancelled_s.get_or_insert(at.as_secs_f64());
                self.end_forced(id, at.as_secs_f64());
                self.announce(id, |table| Event::VacuumCancelled { table });
            }
            Observation::Analyzed { relation, automatic, elapsed_s, accesses } => {
                let report = &mut self.record_of(relation).report;
                report.autoanalyzes += u64::from(automatic);
                report.analyze_seconds += elapsed_s;
                report.analyze_accesses += nearest_count(accesses);
                self.announce(relation, |table| Event::Analyzed { table });
            }
            Observation::Stalled(stall) if stall.until > stall.since => self.stalls.add(self.stall(stall)),
            Observation::Stalled(_) => {}
            Observation::Rewrote(id, rewrite) if self.rewrites.len() < REWRITES_LISTED => {
                self.rewrites.push(self.named(id, rewrite))
            }
            Observation::Rewrote(..) => {}
            Observation::Dropped(id, wait) => {
                let report = &mut self.record_of(id).report;
                add_wait(report, wait);
                report.dropped = true;
            }
            Observation::VacuumIo { meter, from, until } => {
                self.vacuum_io += meter;
                self.vacuum_peak.add(from, until, (meter.reads + meter.dirtied) * f64::from(PAGE_BYTES));
                self.requests_peak.add(from, until, self.machine.requests(&meter) * PARTS_OF_REQUEST);
            }
            Observation::StepIo(meter) => self.step_io += meter,
        }
    }

    fn begin_forced(&mut self, id: RelId, due_s: f64, start_s: f64) {
        self.record_of(id).forced = Some(self.forced.len());
        let TableReport { database, table, source, .. } = &self.record_of(id).report;
        let forced = ForcedVacuum {
            database: database.clone(),
            table: table.clone(),
            source: *source,
            due_s,
            start_s,
            end_s: None,
        };
        self.forced.push(forced);
    }

    fn end_forced(&mut self, id: RelId, end_s: f64) {
        if let Some(position) = self.record_of(id).forced.take() {
            self.forced[position].end_s = Some(end_s);
        }
    }

    pub(crate) fn forced_vacuums(&self) -> Vec<ForcedVacuum> {
        self.forced.clone()
    }

    fn add_vacuum(&mut self, id: RelId, vacuum: Box<VacuumReport>) {
        self.end_forced(id, vacuum.start_s + vacuum.elapsed_s);
        if let Some(events) = &mut self.events {
            events.push_back(Event::VacuumEnded(Box::new(self.tables[id.table][id.kind.index()].named(&vacuum))));
        }
        self.vacuums_ended += 1;
        let (number, max_listed) = (self.vacuums_ended, self.max_listed);
        let record = self.record_of(id);
        add_to_totals(&mut record.report, &vacuum);
        record.vacuums.add(number, vacuum, max_listed);
    }

    fn stall(&self, LockStall { relation, kind, since, until, blocks_queries, step, timed_out }: LockStall) -> Stall {
        let TableReport { database, table, .. } = &self.tables[relation.table][relation.kind.index()].report;
        let (start_s, duration_s) = (since.as_secs_f64(), (until - since).as_secs_f64());
        let step = step.map(StepId::index);
        Stall {
            database: database.clone(),
            table: table.clone(),
            kind,
            start_s,
            duration_s,
            blocks_queries,
            step,
            timed_out,
        }
    }

    /// Adds a point to every series, and returns when the next is due.
    pub(crate) fn sample(&mut self, server: ServerPoint, relations: &[(RelId, RelationPoint)]) -> Option<SimTime> {
        let at = self.series.len();
        for (id, point) in relations {
            add_point(&mut self.record_of(*id).report, *point, at);
        }
        self.series.push(server, self.vacuum_io);
        if self.series.thin_out() {
            self.tables.iter_mut().flatten().for_each(|record| series::thin_out(&mut record.report.series));
        }
        self.series.next_time(server.time)
    }

    /// A relation's record, closed with a last point and with the wait that is still open.
    pub(crate) fn table_report(&mut self, id: RelId, last: RelationPoint, wait: VacuumWait) -> TableReport {
        let at = self.series.len();
        let recorded = &mut self.record_of(id).report;
        // Taking the point has reset the relation's peak, and the run may go on.
        recorded.dead_tuples_peak = recorded.dead_tuples_peak.max(last.peak_before_drop);
        let mut report = recorded.clone();
        add_point(&mut report, last, at);
        add_wait(&mut report, wait);
        report
    }

    /// The listed vacuums in the order of their ends.
    pub(crate) fn vacuums(&self) -> Vec<VacuumReport> {
        let mut listed = Vec::new();
        for record in self.tables.iter().flatten() {
            listed.extend(record.vacuums.entries().map(|(number, vacuum)| (*number, record.named(vacuum))));
        }
        listed.sort_by_key(|(number, _)| *number);
        listed.into_iter().map(|(_, vacuum)| vacuum).collect()
    }

    /// The longest stalls, those that are still `open` among them, and how many are left out.
    pub(crate) fn stalls(&self, open: impl Iterator<Item = LockStall>) -> (Vec<Stall>, u64) {
        let mut stalls = self.stalls.clone();
        open.for_each(|stall| stalls.add(self.stall(stall)));
        stalls.into_list()
    }

    fn named(&self, id: RelId, rewrite: Rewrite) -> Rewrite {
        let TableReport { database, table, .. } = &self.tables[id.table][id.kind.index()].report;
        Rewrite { database: database.clone(), table: table.clone(), ..rewrite }
    }

    /// The rewrites in the order of their ends, and then those that are `unfinished`.
    pub(crate) fn rewrites(&self, unfinished: impl Iterator<Item = (RelId, Rewrite)>) -> Vec<Rewrite> {
        self.rewrites.iter().cloned().chain(unfinished.map(|(id, rewrite)| self.named(id, rewrite))).collect()
    }

    /// The server's series, closed with a last point.
    pub(crate) fn series(&self, last: ServerPoint) -> Series {
        let mut series = self.series.clone();
        series.push(last, self.vacuum_io);
        series.report()
    }

    pub(crate) fn vacuum_io(&self) -> Meter {
        self.vacuum_io
    }

    pub(crate) fn vacuum_peak_bytes_s(&self) -> u64 {
        self.vacuum_peak.bytes_s()
    }

    pub(crate) fn vacuum_iops_peak(&self) -> f64 {
        self.requests_peak.bytes_s() as f64 / PARTS_OF_REQUEST
    }

    pub(crate) fn step_io(&self) -> Meter {
        self.step_io
    }
}

impl RelationRecord {
    fn new(TableReport { database, table, source, is_toast, .. }: TableReport) -> Self {
        let report = TableReport { database, table, source, is_toast, ..TableReport::default() };
        Self { report, vacuums: VacuumList::default(), forced: None }
    }

    /// Most vacuums are never listed, so one gets its names only as it leaves the recorder.
    fn named(&self, vacuum: &VacuumReport) -> VacuumReport {
        let mut vacuum = vacuum.clone();
        (vacuum.database, vacuum.table) = (self.report.database.clone(), self.report.table.clone());
        vacuum
    }
}

fn add_wait(report: &mut TableReport, wait: VacuumWait) {
    report.wait_s += wait.total_s;
    report.wait_longest_s = report.wait_longest_s.max(wait.total_s);
    report.wait_for_worker_s += wait.for_worker_s;
}

fn add_point(report: &mut TableReport, point: RelationPoint, at: usize) {
    report.dead_tuples_peak = report.dead_tuples_peak.max(point.peak_before_drop);
    point.add_to(&mut report.series, at);
}
