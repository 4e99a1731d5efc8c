//! Every statement that a finding can print is run on a real server.

use std::collections::BTreeSet;

use vacsim::report::StallKind;
use vacsim::scenario::Table as Written;
use vacsim::{Major, Scenario};
use vacsim_change::Relation;
use vacsim_findings::facts::{
    Database, Failure, Holder, HolderKind, Index, IndexUse, NewRows, Passes, Pile, Queue, Session, Size, Slot, Source,
    SqlName, Stale, Stall, Table,
};
use vacsim_findings::{Facts, findings, runbook};
use vacsim_live::cluster::ClusterOptions;

use crate::shop::{Server, uncommented};

const NAME: &str = "it's \"odd\"; \\!é";
/// No process has this ID, so a statement that would signal one is only checked.
const PID: u32 = 2_000_000_000;

/// Each makes a table, or the server, show one trouble.
const TROUBLES: &[fn(&mut Facts<'_>)] = &[
    |facts| facts.tables[0].gathered = Some(pile(5e6)),
    |facts| facts.tables[0].gathered = Some(Pile { rows: None, threshold: None, ..pile(9e6) }),
    |facts| facts.tables[0].new_rows = Some(NewRows { rows: 5e6, threshold: None, wait_s: None }),
    |facts| overdue(facts),
    |facts| {
        overdue(facts);
        facts.source = Source::Files;
        facts.tables[0].vacuums.last_ago_s = Some(f64::INFINITY);
    },
    |facts| {
        overdue(facts);
        facts.source = Source::Files;
    },
    |facts| {
        overdue(facts);
        facts.all_busy_share = Some(1.0);
    },
    |facts| {
        overdue(facts);
        facts.tables[0].relation.options.set("autovacuum_enabled", &"off".into(), Major::default()).unwrap();
    },
    |facts| slow(facts, 0.9, false),
    |facts| slow(facts, 0.9, true),
    |facts| slow(facts, 0.1, false),
    |facts| facts.tables[0].vacuums.passes = Some(Passes { count: 3, ..Passes::default() }),
    |facts| facts.tables[0].vacuums.passes = Some(Passes { count: 3, is_manual: true, ..Passes::default() }),
    |facts| facts.tables[0].vacuums.cancelled = 9,
    |facts| {
        facts.tables[0].threshold = Some(50.0);
        (facts.tables[0].vacuums.count, facts.tables[0].vacuums.busy_share) = (99, Some(0.5));
    },
    |facts| facts.tables[0].heap = Some(Size { pages: 5e9, growth: Some(0.1), ..bloated() }),
    |facts| index(facts, Index { size: Some(bloated()), ..Index::default() }),
    |facts| {
        index(
            facts,
            Index { size: Some(Size { needed: None, ..bloated() }), usage: IndexUse::Invalid, ..Index::default() },
        )
    },
    |facts| facts.tables[0].stale = Some(Stale::NeverAnalyzed),
    |facts| facts.failures.push(Failure { table: Some(0), count: 2, ..Failure::default() }),
    |facts| facts.workers_not_started = Some(Failure::default()),
    |facts| facts.horizon_signs.push("It is far in the past.".to_owned()),
    |facts| facts.slots.push(Slot { name: "standby".to_owned(), is_active: false, wal_bytes: 1e11 }),
    |facts| {
        (facts.xids.age, facts.tables[0].xid_age) = (Some(2e9), Some(2e9));
        facts.databases.push(Database {
            database: Some("shop".to_owned()),
            xid_age: Some(2_000_000_000),
            ..Database::default()
        });
        let holder = |kind, name: &str| Holder {
            kind,
            name: name.to_owned(),
            xid_age: Some(1_500_000_000),
            open: true,
            ..Holder::default()
        };
        facts.holders = vec![
            Holder { xid: Some(900), ..holder(HolderKind::Writer, &PID.to_string()) },
            Holder { xid: Some(901), since_s: Some(1.7e9), ..holder(HolderKind::Snapshot, &PID.to_string()) },
            Holder { xid: Some(902), ..holder(HolderKind::Snapshot, &PID.to_string()) },
            Holder { xid: Some(903), database: Some("shop".to_owned()), ..holder(HolderKind::Prepared, "pay'17") },
            holder(HolderKind::Slot, "standby"),
        ];
    },
    |facts| (facts.multixacts.age, facts.tables[0].multixact_age) = (Some(2e9), Some(2e9)),
    |facts| stall(facts, StallKind::Truncation, None),
    |facts| stall(facts, StallKind::BehindCommand, None),
    |facts| stall(facts, StallKind::BehindForcedVacuum, Some(true)),
    |facts| stall(facts, StallKind::ExclusiveLock, Some(false)),
];

fn pile(dead: f64) -> Pile {
    Pile { dead, rows: Some(5e7), threshold: Some(1e7), error: 0.0 }
}

fn bloated() -> Size {
    Size { pages: 1e6, needed: Some(1e3), ..Size::default() }
}

fn overdue(facts: &mut Facts<'_>) {
    let table = &mut facts.tables[0];
    (table.now, table.peak, table.vacuums.wait_s) = (Some(pile(3e7)), Some(pile(3e7)), Some(3600.0));
}

fn slow(facts: &mut Facts<'_>, sleep_share: f64, are_manual: bool) {
    let vacuums = &mut facts.tables[0].vacuums;
    (vacuums.are_outrun, vacuums.sleep_share, vacuums.are_manual) = (true, Some(sleep_share), are_manual);
}

/// Only an ordinary table is known with its indexes.
fn index(facts: &mut Facts<'_>, index: Index) {
    if facts.tables[0].name.name == NAME {
        facts.tables[0].indexes.push(Index { name: "by \"id\"".to_owned(), ..index });
    }
}

fn stall(facts: &mut Facts<'_>, kind: StallKind, is_exclusive: Option<bool>) {
    let session = Session { pid: PID, since_s: Some(1.7e9 + 0.25), xid: None };
    let queue = is_exclusive.map(|is_exclusive| Queue {
        request: session,
        is_exclusive,
        blocker: Some(session),
        behind: 1,
        ..Queue::default()
    });
    facts.stalls.push(Stall { table: Some(0), kind, duration_s: 99.0, total_s: 99.0, queue, ..Stall::default() });
}

/// The kinds of finding and the statements that all the troubles give, for every sort of table.
fn everything(major: Major, toast: &str) -> (BTreeSet<&'static str>, BTreeSet<String>) {
    let (mut kinds, mut statements) = (BTreeSet::new(), BTreeSet::new());
    let sorts = [
        ("public", NAME, false),
        ("public", NAME, true),
        ("pg_toast", toast, false),
        ("pg_catalog", "pg_largeobject", false),
    ];
    for ((schema, name, is_toast), trouble) in
        sorts.into_iter().flat_map(|sort| TROUBLES.iter().map(move |it| (sort, it)))
    {
        let mut scenario = Scenario::new(major);
        scenario.settings = [("vacuum_cost_delay", "2ms"), ("autovacuum_max_workers", "1")]
            .map(|(name, value)| (name.to_owned(), value.into()))
            .into();
        scenario.tables.push(Written::new(format!("{schema}.{}", vacsim_pg::sql::quoted_name(name)), 0, Vec::new()));
        let name = SqlName {
            database: Some("shop".to_owned()),
            schema: schema.to_owned(),
            name: name.to_owned(),
            is_guessed: false,
        };
        let mut facts = Facts::new(Source::Look, &scenario);
        facts.tables.push(Table {
            threshold: Some(1e7),
            label: "t".to_owned(),
            name,
            relation: Relation::new(&scenario, 0, is_toast, 5e7),
            ..Table::default()
        });
        facts.needs_connect = is_toast;
        trouble(&mut facts);
        let found = findings(&facts);
        kinds.extend(found.iter().map(|finding| finding.kind.name()));
        statements
            .extend(found.into_iter().flat_map(|it| it.sql).chain(runbook(&facts).into_iter().flat_map(|it| it.sql)));
    }
    statements.insert(vacsim_findings::queries::DATABASES.to_owned());
    (kinds, statements)
}

/// Makes whatever of the objects that statements destroy is missing.
fn restore(server: &Server) {
    let table = vacsim_pg::sql::quoted_name(NAME);
    server.sql(&format!("CREATE INDEX IF NOT EXISTS \"by \"\"id\"\"\" ON {table} (id)"));
    server.sql("SELECT pg_create_physical_replication_slot('standby') WHERE NOT EXISTS (TABLE pg_replication_slots)");
    if server.sql("SELECT count(*) FROM pg_prepared_xacts") == "0" {
        server.script(Some("keeper"), "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'pay''17';").done();
    }
}

#[test]
fn every_statement_runs_for_a_superuser_and_for_an_owner_and_none_destroys_anything_unasked() {
    let server =
        Server::new(ClusterOptions::default().setting("max_prepared_transactions", 1).setting("wal_level", "replica"));
    let table = vacsim_pg::sql::quoted_name(NAME);
    server.sql("CREATE ROLE keeper LOGIN REPLICATION IN ROLE pg_monitor; ALTER DATABASE shop OWNER TO keeper");
    server.sql(&format!("CREATE TABLE {table} (id int, note text); ALTER TABLE {table} OWNER TO keeper"));
    let toast = server.sql("SELECT relname FROM pg_class WHERE relkind = 't' AND oid >= 16384");
    let major = server.sql("SELECT current_setting('server_version_num')::int / 10000").parse().unwrap();
    let (kinds, statements) = everything(major, &toast);
    assert_eq!(kinds.len(), 18, "every kind is there: {kinds:?}");
    let (checked_first, active): (Vec<_>, Vec<_>) =
        statements.into_iter().partition(|sql| sql.starts_with("-- Only if"));
    assert!(checked_first.len() >= 10 && active.len() >= 40, "{checked_first:#?} {active:#?}");

    let objects = "SELECT array_agg(relfilenode ORDER BY oid), (SELECT count(*) FROM pg_prepared_xacts),
        (SELECT count(*) FROM pg_replication_slots) FROM pg_class";
    for role in [None, Some("keeper")] {
        let run = |sql: &str| {
            let errors = server.script(role, sql).stderr;
            // The server's settings are a superuser's, wherever ALTER SYSTEM is allowed at all.
            let is_refusal = |line: &str| {
                role.is_some()
                    && ["ALTER SYSTEM", "to set parameter", "pg_reload_conf"].iter().any(|it| line.contains(it))
            };
            let mut errors = errors.lines().filter(|line| line.contains("ERROR") || line.contains("invalid command"));
            assert_eq!(errors.find(|line| !is_refusal(line)), None, "{role:?}: {sql}");
        };
        restore(&server);
        let before = server.sql(objects);
        active.iter().chain(&checked_first).for_each(|sql| run(sql));
        assert_eq!(server.sql(objects), before);
        for sql in &checked_first {
            restore(&server);
            // A concurrent build would wait for the prepared transaction.
            if !sql.contains("ROLLBACK PREPARED") {
                server.sql("ROLLBACK PREPARED 'pay''17'");
            }
            run(&uncommented(sql));
        }
    }
}
