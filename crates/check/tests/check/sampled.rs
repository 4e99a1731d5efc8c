//! Fitting a machine to samples of a server, which a simulation of another machine stands in for.

use serde_json::json;
use vacsim::{RunOptions, Scale, Scenario, SimTime, simulate};
use vacsim_check::calibrate::{CalibrationError, calibrate_by_samples};
use vacsim_ingest::statistics::{Definition, Pulse, Reading, State, Statistics};

const THROTTLED: &str = r#"format = 1
postgres = 17
duration = "6h"
settings = { autovacuum_vacuum_cost_limit = 20 }

[[table]]
name = "t"
rows = 1_000_000
columns = [{ name = "id", type = "int8", values = "serial" }, { name = "key", type = "int4", values = "random" }]
indexes = [{ columns = ["id"], unique = true }, { columns = ["key"] }]

[[workload]]
rate = 300
transaction = [{ do = "update", table = "t", set = ["key"] }]
"#;

fn run(scenario: &Scenario) -> Result<vacsim::Report, vacsim::Error> {
    simulate(scenario, RunOptions::default().with_scale(Scale::Quick))
}

fn samples(scenario: &Scenario, every_s: usize) -> Statistics {
    let (report, mut statistics) = (run(scenario).unwrap(), Statistics::default());
    let relation = statistics.databases.entry("postgres".to_owned()).or_default().relations.entry(1).or_default();
    relation.definition =
        Some(Definition { oid: 1, schema: "public".to_owned(), name: "t".to_owned(), ..Definition::default() });
    for at_s in (0..=scenario.duration.map_or(0.0, SimTime::as_secs_f64) as u32).step_by(every_s).map(f64::from) {
        let mut state = State::default();
        state.counters.autovacuums =
            report.vacuums.iter().filter(|it| it.start_s + it.elapsed_s <= at_s).count() as f64;
        relation.readings.push(Reading { at_s, after_reset: false, state });
        let running = report.vacuums.iter().filter(|it| (it.start_s..it.start_s + it.elapsed_s).contains(&at_s));
        let progress = json!({"pid": 1, "datname": "postgres", "relid": 1, "phase": "", "heap_blks_total": 0,
            "heap_blks_scanned": 0, "heap_blks_vacuumed": 0, "index_vacuum_count": 0});
        let vacuums = running.map(|_| serde_json::from_value(progress.clone()).unwrap()).collect();
        statistics.pulses.push(Pulse { at_s, vacuums, ..Pulse::default() });
    }
    statistics
}

#[test]
fn samples_fit_the_sleep_and_leave_the_device_alone() {
    let given = Scenario::from_toml(THROTTLED).unwrap();
    let mut real = given.clone();
    real.machine.sleep_overshoot_us = Some(800.0);
    let fit = calibrate_by_samples(&given, &samples(&real, 1), None, run).unwrap();
    assert!(fit.fits && (fit.machine.sleep_overshoot_us.unwrap() - 800.0).abs() < 150.0, "{fit:#?}");
    let mut rest = fit.machine.clone();
    rest.sleep_overshoot_us = None;
    assert_eq!(rest, given.machine);

    let sparse = calibrate_by_samples(&given, &samples(&real, 1800), None, run);
    assert!(matches!(sparse, Err(CalibrationError::TooFewSamples { .. })));
}
