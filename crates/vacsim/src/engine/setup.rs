//! Everything up to the start of the clock: the tables, and the steps that take no time.

use vacsim_autovacuum::ModifiedPages;
use vacsim_buffers::{MachineProfile, Meter, Process, Storage};
use vacsim_pg::{Rules, Setting, SimTime, TableOptions, Xid};
use vacsim_relation::{Counts, Relation, mix};
use vacsim_vacuum::Server;
use vacsim_xact::Transactions;

use super::Engine;
use super::agenda::Happening;
use super::databases::Cluster;
use super::define::{apply_options, churn, contents, definition};
use super::series::Sampler;
use super::summary::Origin;
use super::table::{Table, Track};
use super::traffic::Traffic;
use crate::report::{IndexSize, TableReport};
use crate::sampling::{Budgets, Schedule};
use crate::scenario::{Start, TriggerKind};
use crate::{Error, RunOptions, Scenario};

/// Transactions that loading and freezing the tables leaves between them and the start.
const SETUP_XIDS: u64 = 5;

fn seed_of(name: &str, seed: u64) -> u64 {
    name.bytes().fold(mix(seed), |seed, byte| mix(seed ^ u64::from(byte)))
}

impl Engine {
    pub(crate) fn new(scenario: &Scenario, options: RunOptions) -> Result<Self, Error> {
        let settings = scenario.resolved_settings()?;
        let machine = scenario
            .machine
            .profile()
            .or(MachineProfile::named(MachineProfile::DEFAULT_NAME))
            .expect("the default profile exists");
        let mut transactions = Transactions::new(scenario.cluster.multixact_rate);
        transactions.consume(SETUP_XIDS);
        transactions.set_defer(settings.get(Setting::VacuumDeferCleanupAge) as u64);
        let names = scenario.table_names();
        let step_tables: Vec<_> = scenario.steps.iter().map(|step| names.position(step.table.as_deref()?)).collect();
        let budgets = Budgets::new(scenario, &settings, &step_tables, options)?;
        let mut engine = Self {
            scenario: scenario.clone(),
            server: Server {
                rules: Rules::of(scenario.postgres),
                storage: Storage::new(&settings, machine),
                settings,
                transactions,
            },
            now: SimTime::ZERO,
            finished: false,
            events: None,
            options,
            agenda: Default::default(),
            sampler: Sampler::new(scenario.duration, budgets.tables),
            budgets,
            tables: Vec::new(),
            quiet: Vec::new(),
            families: vec![Default::default(); scenario.tables.len()],
            step_tables,
            traffic: Traffic::new(scenario),
            cluster: Cluster::new(scenario),
            holds: Default::default(),
            jobs: Default::default(),
            workers: Default::default(),
            trigger: (scenario.trigger == TriggerKind::ModifiedPages).then(|| Box::new(ModifiedPages) as _),
            stalls: Default::default(),
            origin: Origin { xid: Xid::FIRST, checkpoints: 0 },
            vacuum_io: Meter::default(),
            step_io: Meter::default(),
            steps_ahead: 0,
        };
        engine.load_tables();
        engine.start_clock();
        Ok(engine)
    }

    fn load_tables(&mut self) {
        for source in 0..self.scenario.tables.len() {
            match self.scenario.tables[source].partitions.as_ref().map(|partitions| partitions.count) {
                Some(count) => {
                    (0..count).for_each(|_| self.create_table(source, f64::from(count).recip()));
                    self.create_table(source, 0.0);
                }
                None => self.create_table(source, 1.0),
            }
        }
        for database in 0..self.cluster.databases.len() {
            if !self.cluster.databases[database].tables.is_empty() || database == 0 {
                self.update_frozen(database);
            }
        }
        if self.scenario.cluster.warm {
            // Newest pages first, and the busy tables before the others, as far as they fit.
            let mut tables: Vec<&Table> = self.tables.iter().collect();
            tables.sort_by_key(|table| (table.feeds.is_empty(), table.relation.heap.real_pages() as u64));
            for (relation, _) in tables.into_iter().flat_map(Table::parts) {
                let pages: Vec<_> = relation.pages().collect();
                pages.into_iter().rev().for_each(|page| self.server.storage.warm(page));
            }
        }
    }

    fn start_clock(&mut self) {
        let is_timed: Vec<bool> = self.scenario.steps.iter().map(|step| step.at.or(step.every).is_some()).collect();
        (0..is_timed.len()).filter(|at| !is_timed[*at]).for_each(|at| self.run_step(at, false));
        for table in 0..self.tables.len() {
            for target in self.targets_of(table) {
                let (relation, track) = self.tables[table].part(target.toast);
                relation.statistics.start();
                track.start(relation);
                self.assess(target);
            }
        }
        self.origin = Origin { xid: self.server.transactions.next(), checkpoints: self.server.storage.checkpoints().1 };
        (self.vacuum_io, self.step_io) = Default::default();
        self.server.transactions.add_xid_rate(self.scenario.cluster.xid_rate);
        self.sample();
        (0..self.scenario.tables.len()).for_each(|source| self.roll_partitions(source));
        (0..is_timed.len()).filter(|at| is_timed[*at]).for_each(|at| self.schedule_step(at));
        for at in 0..self.scenario.workloads.len() {
            self.agenda.schedule(SimTime::ZERO, Happening::Rate(at as u32));
        }
        self.start_launcher();
    }

    /// Creates a table, or the next partition of one, with `share` of the rows that the scenario starts it with.
    pub(super) fn create_table(&mut self, source: usize, share: f64) {
        let (given, family) = (&self.scenario.tables[source], &mut self.families[source]);
        family.created += 1;
        let suffix = given.partitions.as_ref().map_or(String::new(), |_| format!("_p{}", family.created));
        let (schema, name) = given.name_parts();
        let names = [format!("{schema}.{name}{suffix}"), format!("pg_toast.{name}{suffix}_toast")];
        let mut given_options: [TableOptions; 2] = Default::default();
        // The scenario has been validated, so every one is accepted.
        drop(apply_options(&given.options, self.scenario.postgres, &mut given_options));

        let statements = || {
            let workloads =
                self.traffic.statements[source].iter().map(|(workload, at)| (&self.scenario.workloads[*workload], at));
            workloads.flat_map(|(workload, at)| at.iter().map(move |at| (&workload.transaction[*at], workload.rate)))
        };
        let steps = self.budgets.steps_of(source).iter().map(|at| &self.scenario.steps[*at]);
        let updates = statements()
            .map(|(statement, _)| (&statement.set[..], statement.shift))
            .chain(steps.map(|step| (&step.set[..], step.shift)));
        let mut definition = definition(given, &given_options[0], updates);
        for index in definition.indexes.iter_mut().filter(|_| !suffix.is_empty()) {
            index.name = index
                .name
                .strip_prefix(&name)
                .map_or(format!("{}{suffix}", index.name), |rest| format!("{name}{suffix}{rest}"));
        }
        let (seed, churn) = (seed_of(&names[0], self.options.seed), churn(statements()));
        let (server, toast_index) = (&mut self.server, format!("{name}{suffix}_toast_index"));
        let next = server.transactions.next();
        let mut relation = Relation::new(definition, &toast_index, server.rules, seed, next, &mut server.storage);

        let rows = (given.rows as f64 * share).round();
        let starts = [given.start.as_ref(), given.toast_start.as_ref()].map(|start| start.filter(|_| share > 0.0));
        set_ages(&mut relation, starts[0], &server.transactions);
        relation.toast.iter_mut().for_each(|toast| set_ages(toast, starts[1].or(starts[0]), &server.transactions));
        let (mut main, toast) =
            (contents(rows, starts[0], &given.indexes, share, churn), contents(0.0, starts[1], &[], share, churn));
        let (schedule, weight) = Schedule::new(&self.budgets, source, rows, main.dead);
        main.least_rows = schedule.least_rows(weight, main.dead, 0.0);
        let xids = (next.before(self.budgets.oldest_holder_age), next);
        relation.load(&main, Some(&toast), weight, xids, &mut server.storage);

        let report = |(at, table): (usize, String)| TableReport {
            database: given.database().to_owned(),
            table,
            source,
            is_toast: at == 1,
            ..Default::default()
        };
        let tracks = names.into_iter().enumerate().take(1 + usize::from(relation.toast.is_some()));
        let mut table = Table {
            tracks: tracks.map(|named| Track { report: report(named), ..Track::default() }).collect(),
            relation,
            given_options,
            database: self.cluster.position(given.database()),
            churn,
            feeds: Vec::new(),
            process: Process::workload(),
            traffic: Default::default(),
            busy: 0.0,
            blockers: 0,
            walks: Default::default(),
            schedule,
        };
        table.read_policy(&server.settings);
        for (toast, start) in [false, true].into_iter().zip(starts).take(table.tracks.len()) {
            let (relation, track) = table.part(toast);
            set_counts(relation, start, share, self.now);
            track.start(relation);
        }
        let at = self.tables.len();
        family.members.push(at);
        self.cluster.databases[table.database].tables.push(at);
        self.tables.push(table);
        self.quiet.push(Default::default());
        self.add_feeds(at, source, seed);
    }
}

fn set_ages(relation: &mut Relation, start: Option<&Start>, transactions: &Transactions) {
    relation.class.relfrozenxid = transactions.next().before(start.map_or(0, |start| start.xid_age).max(1));
    relation.class.relminmxid = transactions.next_multixact() - start.map_or(0, |start| start.multixact_age);
}

fn set_counts(relation: &mut Relation, start: Option<&Start>, share: f64, now: SimTime) {
    let (live, start) = (relation.live_rows(), start.cloned().unwrap_or_default());
    let reltuples = start.reltuples.map_or(live, |reltuples| if reltuples < 0.0 { -1.0 } else { reltuples * share });
    relation.update_class(relation.heap.real_pages().round(), reltuples);
    let [dead, inserted, modified] = [start.dead_tuples, start.inserts_since_vacuum, start.mods_since_analyze]
        .map(|rows| (rows as f64 * share).round());
    relation.statistics.set(Counts { live, dead, inserted, modified }, now);
}

impl Track {
    /// Forgets what came before the clock started, and notes the sizes.
    fn start(&mut self, relation: &Relation) {
        let TableReport { database, table, source, is_toast, .. } = std::mem::take(&mut self.report);
        let size = |index: &vacsim_relation::Index| IndexSize {
            name: index.name().to_owned(),
            pages_start: index.real_pages().round() as u64,
            ..Default::default()
        };
        let indexes: Vec<IndexSize> = relation.indexes.iter().map(size).collect();
        self.report = TableReport {
            database,
            table,
            source,
            is_toast,
            heap_pages_start: relation.heap.real_pages().round() as u64,
            index_pages_start: indexes.iter().map(|size| size.pages_start).sum(),
            indexes,
            ..TableReport::default()
        };
        self.report.sampling.scale = relation.weight();
        (self.logbook, self.probe, self.due, self.idle_vacuums) = Default::default();
    }
}
