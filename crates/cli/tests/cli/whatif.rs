//! Dates, growth, scheduled work, migrations, and what the application pays.

use serde_json::Value;

use crate::support::{Sandbox, fixture, vacsim};

const HOUR_S: f64 = 3600.0;
const DAY_S: f64 = 24.0 * HOUR_S;

/// It starts on a Friday, two days before the clocks go forward.
const SHOP: &str = r#"format = 1
postgres = 17
duration = "10min"
starts_at = "2027-03-26 09:44"
time_zone = "Europe/Berlin"

[[table]]
name = "stock"
rows = 20_000
columns = [{ name = "id", type = "int8", values = "serial" }, { name = "on_hand", type = "int4" }]
indexes = [{ columns = ["id"], unique = true }]
options = { fillfactor = 80 }

[[workload]]
rate = 5
transaction = [{ do = "update", table = "stock", set = ["on_hand"] }]
"#;

/// A table without traffic, which is forced 5.8 days after each freeze. The first time, that is on Tuesday at noon.
const ARCHIVE: &str = r#"format = 1
postgres = 17
duration = "15d"
starts_at = "2027-01-04 00:00"

[cluster]
xid_rate = 400

[[table]]
name = "archive"
rows = 100_000_000
columns = [{ name = "id", type = "int8", values = "serial" }, { name = "note", type = "text", width = 100 }]
indexes = [{ columns = ["id"], unique = true }]
start = { xid_age = 148_160_000, all_visible = 1.0, all_frozen = 0.0 }
"#;

const MIGRATION: &str = r#"-- Find low stock quickly.
BEGIN;
SET lock_timeout = '2s';
ALTER TABLE public.stock ADD COLUMN supplier text;
COMMIT;
CREATE INDEX CONCURRENTLY IF NOT EXISTS stock_on_hand ON "stock" USING btree (on_hand DESC);
"#;

fn with(scenario: &str, sql: &str) -> Sandbox {
    Sandbox::new().with("s.toml", scenario).with("m.sql", sql)
}

fn json(sandbox: &Sandbox, command: &str) -> Value {
    sandbox.vacsim(&[command.split(' ').collect(), vec!["--format", "json"]].concat()).json()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn having<'a>(values: &'a Value, key: &str, wanted: &str) -> &'a Value {
    list(values).iter().find(|it| it[key] == wanted).unwrap_or_else(|| panic!("no {key} is {wanted} in {values}"))
}

#[track_caller]
fn assert_near(ours: f64, theirs: f64, share: f64) {
    assert!((ours - theirs).abs() <= share * theirs, "{ours} is not within {share} of {theirs}");
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    parts.iter().for_each(|part| assert!(words.contains(part), "{part:?} is not in {text}"));
}

#[test]
fn an_index_on_an_updated_column_of_a_capture_ends_its_hot_updates() {
    let sandbox = Sandbox::new().with("m.sql", MIGRATION);
    sandbox.vacsim(&["import", &fixture("apps/outbox/first/export.jsonl"), "-o", "s.toml"]).done();
    for variant in ["add_index=stock:on_hand", "migration=m.sql"] {
        let result = json(&sandbox, &format!("compare s.toml --for 10min --with {variant}"));
        let is_of_stock = |it: &&Value| it["table"].as_str().is_some_and(|table| table.ends_with("stock"));
        let mut of_stock = list(&result["differences"]).iter().filter(is_of_stock);
        let shares = &of_stock.find(|it| it["metric"] == "hot_update_share").unwrap()["values"];
        assert!(number(&shares[0]["mean"]) > 0.5 && number(&shares[1]["mean"]) < 0.1, "{shares}");
    }
}

#[test]
fn the_log_of_a_capture_has_its_dates() {
    let step = "[origin]\nat_s = 1_798_883_099\n[[step]]\ndo = 'vacuum'\ntable = 'stock'\nat = '2h'\n";
    let captured: Vec<_> =
        SHOP.lines().filter(|line| !line.starts_with("starts_at") && !line.starts_with("time_")).collect();
    let sandbox = with(&format!("{}\n{step}", captured.join("\n")), "");
    let log = sandbox.vacsim(&["run", "s.toml", "--for", "3h", "--format", "log"]).done();
    assert!(log.contains("2027-01-02 1") && !log.contains("2024-01-0"), "{log}");
}

#[test]
fn a_nightly_step_keeps_its_hour_when_the_clocks_change() {
    let sandbox = with(SHOP, "");
    let report = json(&sandbox, "run s.toml --for 3d --set vacuum=stock,at=04:00,every=1d");
    let manual = list(&report["vacuums"]).iter().filter(|it| it["cause"] == "manual");
    let minutes: Vec<_> = manual.map(|it| (number(&it["start_s"]) / 60.0) as u64).collect();
    let first = 18 * 60 + 16;
    assert_eq!(minutes, [first, first + 23 * 60, first + 47 * 60]);
}

#[test]
fn a_bad_date_or_column_is_named_with_its_fix() {
    let sandbox = with(SHOP, "SELECT 1;\nCREATE INDEX ON stock (on_hnd);");
    for (variant, parts) in [
        ("vacuum=stock,at=2027-02-30", &["2027-02-30"][..]),
        ("vacuum=stock,at=2027-03-01", &["2027-03-01", "before", "2027-03-26"]),
        ("growth=8", &["8%/month"]),
        ("add_index=stock:on_hnd", &["on_hnd", "on_hand"]),
        ("migration=m.sql", &["m.sql:2", "on_hnd", "on_hand"]),
        ("migration=none.sql", &["none.sql"]),
    ] {
        assert_has(&sandbox.vacsim(&["compare", "s.toml", "--with", variant]).refused(), parts);
    }
    assert_has(&vacsim(&["run", "demo:healthy", "--set", "hold=1h,at=2027-04-01"]).refused(), &["starts_at"]);
}

#[test]
fn doubling_in_a_month_gives_the_integral_of_the_curve() {
    let updates = |flags: &str| {
        let report = json(&Sandbox::new(), &format!("run demo:late-trigger --for 30d{flags}"));
        number(&having(&report["tables"], "table", "public.orders")["updates"])
    };
    assert_near(updates(" --set growth=100%/month"), updates("") / 2_f64.ln(), 0.02);
}

#[test]
fn a_finding_says_when_it_first_holds_and_more_load_brings_that_nearer() {
    let first_s = |flags: &str| {
        let report = json(&Sandbox::new(), &format!("run demo:late-trigger{flags}"));
        let (finding, range) = (&report["findings"][0], &report["findings"][0]["first_range_s"]);
        assert!((number(&range["low"])..=number(&range["high"])).contains(&number(&finding["first_s"])));
        assert_eq!(having(&report["timeline"], "kind", "finding")["at_s"], finding["first_s"]);
        number(&finding["first_s"])
    };
    let flat_s = first_s("");
    assert!((1.0..4.2 * DAY_S).contains(&flat_s));
    assert_near(first_s(" --set load=2"), flat_s / 2.0, 0.1);
}

#[test]
fn an_upgrade_comes_on_its_date() {
    let report = json(&with(SHOP, ""), "run s.toml --for 3d --set postgres=18,at=2027-03-27");
    assert_eq!(report["postgres"], 17);
    assert_eq!(number(&having(&report["timeline"], "kind", "upgrade")["at_s"]), 14.0 * HOUR_S + 16.0 * 60.0);
}

#[test]
fn tables_that_are_forced_together_have_one_line() {
    let table = &ARCHIVE[ARCHIVE.find("[[table]]").unwrap()..];
    let more: String =
        (1..5).map(|at| table.replace("archive", &format!("old_{at}")).replace("100_000_000", "1000")).collect();
    let text = with(&(ARCHIVE.to_owned() + &more), "").vacsim(&["run", "s.toml", "--for", "3d"]).done();
    assert_has(&text, &["Tue 2027-01-05 12:0", "Forced vacuums of archive and 4 more tables"]);
}

#[test]
fn the_headroom_lies_between_a_load_without_a_warning_and_one_with() {
    const LIGHT: &str = "inventory.autovacuum_vacuum_scale_factor=0.02";
    let sandbox = Sandbox::new();
    let headroom =
        json(&sandbox, &format!("run demo:throttle-bound --set {LIGHT},load=0.1 --headroom"))["headroom"].clone();
    for (key, status) in [("load", 0), ("first_warning_load", 1)] {
        let load = format!("{LIGHT},load={}", 0.1 * number(&headroom[key]));
        let ran =
            sandbox.vacsim(&["run", "demo:throttle-bound", "--scale", "quick", "--set", &load, "--fail-on", "warning"]);
        assert_eq!(ran.status, Some(status), "{headroom}");
    }
}

#[test]
fn tune_meets_its_goal_at_the_end_of_the_growth() {
    let sandbox = Sandbox::new();
    sandbox
        .vacsim(&[
            "tune",
            "demo:late-trigger",
            "--for",
            "60d",
            "--set",
            "growth=100%/month",
            "--max-dead",
            "500000",
            "-o",
            "t.toml",
        ])
        .done();
    let report = json(&sandbox, "run t.toml --set growth=0%/month,load=4");
    assert!(number(&having(&report["tables"], "table", "public.orders")["dead_tuples_mean"]) < 550_000.0);
}

#[test]
fn a_manual_freeze_puts_the_forced_vacuum_off() {
    let sandbox = with(ARCHIVE, "");
    let due_s = |flags: &str| number(&json(&sandbox, &format!("run s.toml{flags}"))["forced_vacuums"][0]["due_s"]);
    assert_near(due_s(""), 1.5 * DAY_S, 0.01);
    assert_near(due_s(" --set vacuum_freeze=archive,at=23:00"), 23.0 * HOUR_S + 200e6 / 400.0, 0.01);
}

#[test]
fn a_scheduled_freeze_keeps_forced_vacuums_out_of_the_busy_hours() {
    let sandbox = with(ARCHIVE, "");
    let result = json(&sandbox, "tune s.toml --busy-hours 08:00-20:00 -o t.toml");
    let freeze = &result["freeze"];
    assert!(freeze["met"] == true && number(&freeze["busy_before_s"]) > 0.0, "{freeze}");
    assert_has(freeze["cron"].as_str().unwrap(), &["0 20 * * * PGDATABASE=", r#"VACUUM (FREEZE) "public"."archive""#]);
    assert_has(freeze["pg_cron"].as_str().unwrap(), &["cron.schedule_in_database(", "'0 20 * * *'"]);
    assert!(list(&json(&sandbox, "run t.toml")["forced_vacuums"]).is_empty());
    assert_has(&sandbox.vacsim(&["tune", "s.toml", "--busy-hours", "noon"]).refused(), &["noon", "08:00-20:00"]);
}

#[test]
fn a_freeze_of_a_whole_database_is_timed_on_every_table_and_says_so() {
    let (head, old) = ARCHIVE.split_at(ARCHIVE.find("[[table]]").unwrap());
    let small = |number| old.replace("\"archive\"", &format!("\"old{number}\"")).replace("100_000_000", "100_000");
    // This one is never forced, since its updates get it vacuumed.
    let busy = old
        .replace("\"archive\"", "\"busy\"")
        .replace("xid_age = 148_160_000, ", "")
        .replace("100_000_000", "20_000_000")
        + "[[workload]]\nrate = 200\ntransaction = [{ do = 'update', table = 'busy', set = ['id'] }]\n";
    let freeze = |tables: usize| {
        let sandbox = with(&format!("{head}{}{busy}", (0..tables).map(small).collect::<String>()), "");
        let ran =
            sandbox.vacsim(&["tune", "s.toml", "--busy-hours", "08:00-20:00", "--max-dead", "50%", "--format", "json"]);
        serde_json::from_str::<Value>(&ran.stdout).unwrap()["freeze"].clone()
    };
    let (named, whole) = (freeze(10), freeze(11));
    assert_has(named["cron"].as_str().unwrap(), &["old9"]);
    assert_has(whole["cron"].as_str().unwrap(), &["-c 'VACUUM (FREEZE)'"]);
    assert_has(whole["summary"].as_str().unwrap(), &["the job freezes every table of postgres"]);
    assert!(
        list(&whole["tables"]).len() == 11 && number(&whole["takes_s"]) > 5.0 * number(&named["takes_s"]),
        "{whole}{named}"
    );
}

#[test]
fn a_migration_says_whether_its_lock_meets_a_forced_vacuum() {
    let alter = "ALTER TABLE archive ADD COLUMN flag boolean;";
    let lock = |sql: &str, at: &str| {
        let result = json(&with(ARCHIVE, sql), &format!("compare s.toml --for 3d --with migration=m.sql,at={at}"));
        result["variants"][1]["locks"][0].clone()
    };
    let (early, meeting) = (lock(alter, "1h"), lock(alter, "2163min"));
    assert_eq!(early["meets_forced_vacuum"], false);
    assert_near(number(&early["next_forced_s"]), 1.5 * DAY_S, 0.01);
    assert!(meeting["meets_forced_vacuum"] == true && number(&meeting["blocked_s"]) > 60.0, "{meeting}");
    assert_near(number(&lock(&format!("SET lock_timeout = '2s';\n{alter}"), "2163min")["blocked_s"]), 2.0, 0.01);
}

#[test]
fn the_gate_fails_only_on_what_a_variant_brings() {
    let gate = |sql: &str| {
        with(SHOP, sql).vacsim(&[
            "compare",
            "s.toml",
            "--with",
            "migration=m.sql",
            "--fail-on",
            "warning",
            "--format",
            "markdown",
        ])
    };
    assert_has(
        &gate("GRANT SELECT ON stock TO app; CREATE TABLE notes (id int);").done(),
        &["### Autovacuum comparison: s.toml", "**After: migration=m.sql**"],
    );
    assert_has(&gate(MIGRATION).done(), &["| before | after |", "HOT"]);
    let unread = gate("SELECT 1;\nDELETE FROM stock WHERE is_old(id);");
    assert_eq!(unread.status, Some(1));
    assert_has(&unread.stdout, &["m.sql:2", "-- vacsim: 10%"]);
    vacsim(&["compare", "demo:held-horizon", "--with", "autovacuum_max_workers=4", "--fail-on", "notice"]).done();
}

#[test]
fn there_is_no_all_clear_after_a_statement_that_is_not_understood() {
    let run = |sql: &str| with(SHOP, sql).vacsim(&["run", "s.toml", "--set", "migration=m.sql"]).done();
    assert_has(&run("COMMENT ON TABLE stock IS 'a; b';"), &["All clear"]);
    let text = run("DO $$ BEGIN EXECUTE format('TRUNCATE %I', current_user); END $$;");
    assert!(text.contains("m.sql:1") && !text.contains("All clear"), "{text}");
}

#[test]
fn a_backfill_in_a_loop_is_done_in_batches_that_autovacuum_learns_of_at_the_end() {
    let sql = "ALTER TABLE stock ADD region int;
        DO $$ BEGIN FOR low IN 1..20000 BY 1000 LOOP
          UPDATE stock SET region = 1 WHERE id >= low AND id < low + 1000; COMMIT; PERFORM pg_sleep(10);
        END LOOP; END $$;";
    for scale in ["1", "quick"] {
        let command = format!("run s.toml --set migration=m.sql --set autovacuum_naptime=5s --scale {scale} --for");
        let table = |time: &str| json(&with(SHOP, sql), &format!("{command} {time}"))["tables"][0].clone();
        let (midway, after) = (table("150s"), table("4min"));
        assert_near(number(&midway["updates"]), 15_750.0, 0.02);
        assert_near(number(&after["updates"]), 21_200.0, 0.02);
        assert_eq!((number(&midway["autovacuums"]), number(&after["autovacuums"])), (0.0, 1.0));
    }
}

#[test]
fn a_queue_survives_a_hold_until_its_reader_does_ten_times_the_work() {
    let reader = |flags: &str| {
        let sandbox = Sandbox::new().with("s.toml", std::fs::read(fixture("what-if/jobs/scenario.toml")).unwrap());
        let report = json(&sandbox, &format!("run s.toml --for 10min{flags}"));
        list(&report["tables"][0]["statements"]).iter().find(|it| it["reads_queue"] == true).unwrap().clone()
    };
    let usual = reader("");
    let held = reader(&format!(" --set hold={:.0}s,at=1min", number(&usual["survives_hold_s"])));
    assert_near(number(&held["buffers_peak"]), 10.0 * number(&usual["buffers_mean"]), 0.25);
}

/// The forecast for a case of `scripts/what-if-check`, its table, and what the real server did.
fn recorded(case: &str, seconds: u32, change: &str) -> (Value, Value, Value) {
    let read = |name: &str| std::fs::read_to_string(fixture(&format!("what-if/{case}/{name}")));
    let sandbox = with(&read("scenario.toml").unwrap(), &read("migration.sql").unwrap_or_default());
    let report = json(&sandbox, &format!("run s.toml --for {seconds}s --set machine=cached{change}"));
    let table = having(&report["tables"], "table", "public.t").clone();
    (report, table, serde_json::from_str(&read("observed.json").unwrap()).unwrap())
}

#[test]
fn a_migration_does_what_it_did_on_a_real_server() {
    for case in ["index", "fillfactor", "backfill"] {
        let (_, ours, real) = recorded(case, 120, ",migration=m.sql");
        let hot = |of: &Value| number(&of["hot_updates"]) / number(&of["updates"]);
        assert!((hot(&ours) - hot(&real)).abs() < 0.1, "{case}: {} against {}", hot(&ours), hot(&real));
        let [ours, real] = [ours, real].map(|of| number(&of["autovacuums"]));
        assert!((ours - real).abs() <= f64::max(1.0, real / 4.0), "{case}: {ours} vacuums against {real}");
    }
}

#[test]
fn the_reader_of_a_queue_touches_the_buffers_of_a_real_one() {
    for (case, change) in [("queue", ""), ("jobs", ""), ("queue-held", ",hold=120s"), ("jobs-held", ",hold=120s")] {
        let (_, table, real) = recorded(case, 120, change);
        let reader = list(&table["statements"]).iter().find(|it| it["reads_queue"] == true).unwrap();
        assert_near(number(&reader["buffers_mean"]), number(&real["buffers"]) / number(&real["calls"]), 0.25);
    }
}

#[test]
fn a_vacuum_is_forced_when_it_was_on_a_real_server() {
    let (report, _, real) = recorded("forced", 220, "");
    let start_s = number(&having(&report["forced_vacuums"], "table", "public.t")["start_s"]);
    let late_s = number(&real["began_at_s"]) - number(&report["starts_at"]);
    assert_near(start_s - late_s, number(&real["first_vacuum_s"]), 0.1);
}
