//! The engine's speed, in real row operations a second: `cargo bench -p vacsim-benches --bench engine -- FILTER`.

use std::time::Duration;

use criterion::{BatchSize, Criterion, SamplingMode, Throughput};
use vacsim::{RunOptions, Scale, Scenario, SimTime, Simulation};

const RATE: u64 = 2000;
/// Long enough for ten autovacuums.
const SECONDS: u64 = 250;

/// Each with its statements.
const WORKLOADS: [(&str, &[&str]); 4] = [
    ("updates", &[r#"do = "update", set = ["updated_at"]"#]),
    ("hot-updates", &[r#"do = "update", set = ["note"]"#]),
    ("inserts", &[r#"do = "insert""#]),
    ("queue", &[r#"do = "insert""#, r#"do = "delete", pick = "oldest""#]),
];

/// A table with three indexes.
fn scenario(statements: &[&str]) -> Scenario {
    let statements: String = statements.iter().map(|statement| format!(r#"{{ table = "t", {statement} }},"#)).collect();
    let text = format!(
        r#"
        format = 1
        duration = {SECONDS}
        settings = {{ autovacuum_naptime = "5s" }}

        [[table]]
        name = "t"
        rows = 200_000
        columns = [
          {{ name = "id", type = "int8", values = "serial" }},
          {{ name = "customer", type = "int4", values = "random" }},
          {{ name = "updated_at", type = "timestamptz", values = "serial" }},
          {{ name = "note", type = "text", width = 80 }},
        ]
        indexes = [{{ columns = ["id"], unique = true }}, {{ columns = ["customer"] }}, {{ columns = ["updated_at"] }}]

        [[workload]]
        rate = {RATE}
        transaction = [{statements}]
        "#
    );
    Scenario::from_toml(&text).expect("the scenario is valid")
}

fn main() {
    let mut criterion =
        Criterion::default().sample_size(10).measurement_time(Duration::from_secs(10)).configure_from_args();
    let mut group = criterion.benchmark_group("exact");
    group.sampling_mode(SamplingMode::Flat);
    for (name, statements) in WORKLOADS {
        let (scenario, options) = (scenario(statements), RunOptions::default().with_scale(Scale::Fixed(1)));
        group.throughput(Throughput::Elements(RATE * SECONDS * statements.len() as u64));
        group.bench_function(name, |bencher| {
            let load = || Simulation::new(&scenario, options).expect("it fits in memory");
            bencher.iter_batched_ref(load, |simulation| simulation.run_until(SimTime::NEVER), BatchSize::PerIteration);
        });
    }
    group.finish();
    criterion.final_summary();
}
