//! Checks in which real runs play the prediction, so that what is tested is the check and not the engine.

use std::fs;
use std::path::Path;

use serde_json::Value;
use vacsim::report::{IndexVacuum, TableReport, VacuumReport};
use vacsim::{Report, Scenario};
use vacsim_check::calibrate::{CalibrationError, calibrate};
use vacsim_check::{Check, CheckOptions, Figure, Trace, check};
use vacsim_ingest::log::Log;

use crate::samples::{entries, fixture, json};

fn vacuum(observed: &Value) -> VacuumReport {
    let mut vacuum = VacuumReport::default();
    macro_rules! copy {
        ($from:ident => $to:ident: $($key:ident)*) => {
            $($to.$key = serde_json::from_value($from[stringify!($key)].clone()).unwrap_or_default();)*
        };
    }
    copy!(observed => vacuum: database table automatic aggressive wraparound start_s elapsed_s index_scans pages_removed
        pages_remain pages_scanned pages_frozen tuples_removed tuples_remain tuples_not_removable lp_dead_pages
        lp_dead_items buffer_hits buffer_reads buffer_dirtied wal_records wal_fpi wal_bytes);
    for observed in observed["indexes"].as_array().unwrap() {
        let mut index = IndexVacuum::default();
        copy!(observed => index: pages);
        vacuum.indexes.push(index);
    }
    vacuum.time.cpu_s = observed["cpu_user_s"].as_f64().unwrap() + observed["cpu_system_s"].as_f64().unwrap();
    vacuum.time.sleep_s = (vacuum.elapsed_s - vacuum.time.cpu_s).max(0.0);
    vacuum
}

/// A recorded case: its first run's log, and its other runs as reports.
struct Case {
    scenario: Scenario,
    reports: Vec<Report>,
    log: String,
}

impl Case {
    fn named(name: &str) -> Self {
        Self::at(&fixture(name))
    }

    fn at(folder: &Path) -> Self {
        let read = |name| fs::read_to_string(folder.join(name)).unwrap();
        let (scenario, log) = (Scenario::from_toml(&read("scenario.toml")).unwrap(), read("server.log"));
        let report = |run: &Value| {
            let mut report = Report::default();
            report.duration_s = scenario.duration.unwrap_or_default().as_secs_f64();
            report.io.checkpoints_timed = log.matches("checkpoint starting").count() as u64;
            report.vacuums = run["vacuums"].as_array().unwrap().iter().map(vacuum).collect();
            for observed in run["tables"].as_array().unwrap() {
                let mut table = TableReport::default();
                [table.database, table.table] =
                    ["database", "table"].map(|key| observed[key].as_str().unwrap().to_owned());
                let (name, names) =
                    (table.table.split_once('.').unwrap().1, scenario.tables.iter().map(|own| own.name_parts().1));
                table.source = names
                    .enumerate()
                    .filter(|(_, own)| name.starts_with(own))
                    .max_by_key(|(_, own)| own.len())
                    .unwrap()
                    .0;
                table.is_toast = table.table.starts_with("pg_toast.");
                report.tables.push(table);
            }
            report
        };
        let reports = json(&folder.join("observed.json"))["runs"].as_array().unwrap()[1..].iter().map(report).collect();
        Self { scenario, reports, log }
    }

    fn against(&self, log: &str) -> Check {
        check(&self.scenario, &self.reports, &Trace::from(Log::parse(log)), CheckOptions::default())
    }
}

fn gaps(check: &Check) -> Vec<Figure> {
    check.tables.iter().flat_map(|table| table.gaps()).map(|gap| gap.figure).collect()
}

/// The log with only some of its messages.
fn keeping(log: &str, mut keep: impl FnMut(&str) -> bool) -> String {
    log.replace("\n\t", "\t")
        .lines()
        .filter(|message| keep(message))
        .map(|kept| kept.replace('\t', "\n\t") + "\n")
        .collect()
}

#[test]
fn a_real_server_agrees_with_its_own_other_runs() {
    let cases: Vec<_> =
        ["vacuum", "system", "features"].into_iter().flat_map(entries).map(|path| (Case::at(&path), path)).collect();
    let repeated = cases.iter().filter(|(case, _)| !case.reports.is_empty());
    let checked: Vec<_> =
        repeated.map(|(case, path)| (path.file_name().unwrap(), gaps(&case.against(&case.log)))).collect();
    assert!(checked.len() > 50);
    // With a GIN index under updates, real runs differ among themselves by more than the tolerance.
    let known = ("gin-updates".as_ref(), vec![Figure::BufferAccesses]);
    assert_eq!(checked.into_iter().filter(|(_, gaps)| !gaps.is_empty()).collect::<Vec<_>>(), [known]);
}

#[test]
fn the_input_in_which_two_cases_differ_is_named_first() {
    let named = [
        ("vacuum/cold-spread-pg13", "vacuum/cold-spread-pg18", "postgres"),
        ("vacuum/spread-10-1idx", "vacuum/spread-10-3idx", "table.indexes"),
        ("vacuum/update-all-1mb-pg17", "large/100m-update-all-pg17", "table.rows"),
        ("vacuum/compact-50-1idx", "vacuum/spread-10-1idx", "step.where"),
        ("vacuum/cold-spread-pg17", "vacuum/held-snapshot", "hold_snapshot"),
        ("vacuum/manual-parallel-0", "system/orders", "table.name"),
        ("system/queue-naptime-5s", "system/queue-naptime-30s", "autovacuum_naptime"),
    ];
    let found = named.map(|(predicted, real, _)| {
        let check = Case::named(predicted).against(&Case::named(real).log);
        assert!(!check.agrees);
        (predicted, real, check.causes[0].input)
    });
    assert_eq!(found, named);
}

#[test]
fn a_slower_pace_gives_the_cost_limit_to_try() {
    let case = Case::named("vacuum/cold-spread-pg13");
    let cause = &case.against(&case.log.replace("elapsed: 6.80", "elapsed: 25.70")).causes[0];
    assert_eq!(cause.arguments, ["--set", "autovacuum_vacuum_cost_limit=50"]);
}

#[test]
fn a_log_of_another_length_agrees() {
    let mut case = Case::named("system/queue-naptime-5s");
    let half = case.against(&case.log[..case.log.len() / 2]);
    assert!(half.agrees && half.notes[0].contains("the run's first"), "{half:#?}");
    for report in &mut case.reports {
        report.duration_s /= 2.0;
        report.vacuums.retain(|vacuum| vacuum.start_s + vacuum.elapsed_s <= report.duration_s);
    }
    for (is_warm, note) in [(false, "the log's first"), (true, "scaled")] {
        case.scenario.cluster.warm = is_warm;
        let longer = case.against(&case.log);
        assert!(longer.agrees && longer.notes[0].contains(note), "{longer:#?}");
    }
}

#[test]
fn a_minimum_duration_hides_short_vacuums_and_no_others() {
    let mut case = Case::named("system/worker-starvation");
    let lasts = |message: &str| Log::parse(message).vacuums.iter().all(|vacuum| vacuum.elapsed_s >= 1.0);
    let long_only = keeping(&case.log, lasts);
    assert!(Log::parse(&long_only).vacuums.len() + 3 < Log::parse(&case.log).vacuums.len());
    let inferred = case.against(&long_only);
    assert!(
        inferred.agrees && inferred.notes.concat().contains("was taken for log_autovacuum_min_duration"),
        "{inferred:#?}"
    );
    case.scenario.apply("log_autovacuum_min_duration=0").unwrap();
    assert!(gaps(&case.against(&long_only)).contains(&Figure::Vacuums));
    // A log that has shorter ones was not written under the scenario's value.
    case.scenario.apply("log_autovacuum_min_duration=10min").unwrap();
    assert!(case.against(&case.log).tables.iter().all(|table| table.figures[0].predicted > 0.0));
}

#[test]
fn missing_vacuums_are_a_gap() {
    let (case, mut position) = (Case::named("system/queue-naptime-5s"), 0);
    let every_other = keeping(&case.log, |message| {
        position += u32::from(message.contains("automatic vacuum"));
        !message.contains("automatic vacuum") || position % 2 == 1
    });
    assert!(gaps(&case.against(&every_other)).contains(&Figure::Vacuums));
    let none = case.against(&keeping(&case.log, |message| !message.contains("automatic vacuum")));
    assert_eq!(none.causes[0].input, "log_autovacuum_min_duration");
}

#[test]
fn partitions_and_toast_tables_are_matched_under_other_names() {
    let mut case = Case::named("features/rolling-partitions");
    let check = case.against(&case.log.replace("_p", "_2026_0"));
    assert!(check.agrees && check.tables.len() == 1 && check.tables[0].figures[0].real > 1.0, "{check:#?}");
    case = Case::named("features/toast-updates");
    assert!(
        case.against(&case.log).tables.iter().any(|table| table.table == "TOAST tables" && table.figures[0].real > 0.0)
    );
}

#[test]
fn another_database_name_is_allowed_for() {
    let case = Case::named("vacuum/cold-spread-pg17");
    let check = case.against(&case.log.replace("\"postgres.", "\"shop."));
    assert!(check.agrees && check.notes.concat().contains("database shop"), "{check:#?}");
}

#[test]
fn calibration_finds_the_machine_that_wrote_the_log() {
    let case = Case::named("vacuum/cold-spread-pg13");
    // A machine in three lines, as the recorded one at the defaults of its profile.
    let run = |scenario: &Scenario| {
        let (machine, mut report) = (scenario.machine.profile().unwrap(), case.reports[0].clone());
        let vacuum = &mut report.vacuums[0];
        vacuum.time.cpu_s = 0.5 * machine.cpu_scale;
        vacuum.time.sleep_s = 6.0 * (1.0 + machine.sleep_overshoot_us / 2000.0);
        vacuum.time.io_s = 20_000.0 * (1.0 - machine.os_cache_share) * machine.read_latency_us * 1e-6;
        vacuum.elapsed_s = vacuum.time.cpu_s + vacuum.time.sleep_s + vacuum.time.io_s;
        Ok::<_, std::io::Error>(report)
    };
    let fit = |times: &str| {
        let log = case.log.replace("system usage: CPU: user: 0.31 s, system: 0.21 s, elapsed: 6.80 s", times);
        calibrate(&case.scenario, &Trace::from(Log::parse(&log)), run)
    };
    let slow =
        fit("delay time: 6600.000 ms\n\tsystem usage: CPU: user: 1.00 s, system: 0.49 s, elapsed: 13.10 s").unwrap();
    let machine = slow.machine.profile().unwrap();
    for (fitted, real) in
        [(machine.cpu_scale, 3.0), (machine.sleep_overshoot_us, 200.0), (machine.read_latency_us, 500.0)]
    {
        assert!(slow.fits && (fitted / real - 1.0).abs() < 0.03, "{slow:#?}");
    }
    // Without timings, the same wait could be sleep.
    let untimed = fit("system usage: CPU: user: 1.00 s, system: 0.49 s, elapsed: 13.10 s").unwrap();
    assert!(!untimed.fits && untimed.machine.read_latency_us == case.scenario.machine.read_latency_us, "{untimed:#?}");
    // No machine sleeps less than it is asked to.
    assert!(!fit("system usage: CPU: user: 0.31 s, system: 0.21 s, elapsed: 2.00 s").unwrap().fits);
    assert!(matches!(fit(""), Err(CalibrationError::NothingInCommon)));
    let brief = fit("system usage: CPU: user: 0.03 s, system: 0.02 s, elapsed: 0.30 s");
    assert!(matches!(brief, Err(CalibrationError::TooLittle { .. })));
    let crawling = fit("system usage: CPU: user: 900.00 s, system: 0.21 s, elapsed: 906.80 s").unwrap();
    assert!(crawling.notes[0].contains("the bound of cpu_scale"), "{crawling:#?}");
}

#[test]
fn a_log_of_version_12_shows_its_held_horizon_too() {
    let entry = |minute: u32| {
        format!(
            "2021-06-21 10:0{minute}:00 UTC [7] LOG:  automatic vacuum of table \"postgres.public.t\": index scans: 0
\tpages: 0 removed, 43776 remain, 0 skipped due to pins, 0 skipped frozen
\ttuples: 0 removed, 1488384 remain, 4{minute}0000 are dead but not yet removable, oldest xmin: 2085424780
\tbuffer usage: 55799 hits, 0 misses, 0 dirtied
\tavg read rate: 0.000 MB/s, avg write rate: 0.000 MB/s
\tsystem usage: CPU: user: 0.75 s, system: 0.15 s, elapsed: 1.49 s\n"
        )
    };
    let check = Case::named("vacuum/cold-spread-pg17").against(&(0..3).map(entry).collect::<String>());
    let inputs: Vec<_> = check.causes.iter().map(|cause| cause.input).collect();
    assert_eq!(inputs[..2], ["postgres", "hold_snapshot"]);
}
