//! The exact engine's speed, in row operations a second: `cargo bench -p vacsim-benches --bench engine -- FILTER`.

use std::time::Duration;

use criterion::{BatchSize, Criterion, SamplingMode, Throughput};
use vacsim::{RunOptions, Scale, SimTime, Simulation};
use vacsim_benches::{Result, scenario};

const OPERATIONS: f64 = 500_000.0;
/// Cases of fixtures/system, each with the rows of a statement in place of its own.
const CASES: [(&str, u32); 7] = [
    ("uniform-updates", 10),
    ("uniform-updates", 1),
    ("uniform-updates-x8", 10),
    ("uniform-updates-x8", 1),
    ("hot-fillfactor", 1),
    ("append-only", 20),
    ("queue-naptime-5s", 1),
];

fn main() -> Result<()> {
    let mut criterion =
        Criterion::default().sample_size(10).measurement_time(Duration::from_secs(8)).configure_from_args();
    let mut group = criterion.benchmark_group("exact");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(OPERATIONS as u64));
    for (name, rows) in CASES {
        let mut scenario = scenario(format!("fixtures/system/{name}/scenario.toml"))?;
        let workload = &mut scenario.workloads[0];
        let rows_s = workload.rate * f64::from(workload.transaction[0].rows.unwrap_or(1));
        workload.rate = rows_s / f64::from(rows);
        workload.transaction.iter_mut().for_each(|statement| statement.rows = Some(rows));
        scenario.duration = Some(SimTime::from_secs_f64(OPERATIONS / rows_s / workload.transaction.len() as f64));
        let options = RunOptions::default().with_scale(Scale::Fixed(1));
        group.bench_function(format!("{name}/{rows}"), |bencher| {
            let load = || Simulation::new(&scenario, options).expect("it fits in memory");
            bencher.iter_batched_ref(load, |simulation| simulation.run_until(SimTime::NEVER), BatchSize::PerIteration);
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
