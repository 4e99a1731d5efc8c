//! Which trigger gives less bloat for the same I/O: PostgreSQL's, which counts dead rows, or a hypothetical one that
//! counts modified pages?
//!
//! For each kind of change, PostgreSQL's trigger runs at one scale factor. The other's is then found by bisection, so
//! that its vacuums read and dirty as much.
//!
//! ```sh
//! cargo run --release -p vacsim-examples --example triggers
//! ```

use vacsim::{DeadRows, Error, ModifiedPages, RunOptions, Scenario, SimTime, Simulation, Trigger};
use vacsim_pg::human::{bytes, number, pages};

const SCALE_FACTOR: f64 = 0.03;
const BISECTIONS: usize = 7;
/// Rows updated a second in each table.
const RATE: f64 = 4.0;
/// Each server, with the neighbouring rows that one update changes in each of its tables.
const SERVERS: [(&str, &[u32]); 3] = [("compact", &[100]), ("spread", &[1]), ("one of each", &[100, 1])];

struct Outcome {
    scale_factor: f64,
    vacuums: Vec<u64>,
    io_bytes: f64,
    dead_tuples: f64,
    bloat_pages: u64,
}

fn server(batches: &[u32]) -> Result<Scenario, Error> {
    let mut text = r#"
        format = 1
        duration = "3h"
        settings = { shared_buffers = "2MB", autovacuum_naptime = "5s", autovacuum_analyze_scale_factor = 100 }
        "#
    .to_owned();
    for rows in batches {
        let rate = RATE / f64::from(*rows);
        text += &format!(
            r#"
            [[table]]
            name = "by_{rows}"
            rows = 50_000
            columns = [
              {{ name = "id", type = "int8", values = "serial" }},
              {{ name = "owner", type = "int8", values = "random" }},
              {{ name = "note", type = "text", width = 100 }},
            ]
            indexes = [{{ columns = ["id"], unique = true }}, {{ columns = ["owner"] }}]

            [[workload]]
            rate = {rate}
            transaction = [{{ do = "update", table = "by_{rows}", set = ["owner"], rows = {rows} }}]
            "#
        );
    }
    Ok(Scenario::from_toml(&text)?)
}

fn run(scenario: &Scenario, trigger: impl Trigger + 'static, scale_factor: f64) -> Result<Outcome, Error> {
    let mut simulation = Simulation::new(scenario, RunOptions::default())?;
    simulation.set_trigger(Box::new(trigger));
    simulation.set("autovacuum_vacuum_scale_factor", scale_factor)?;
    simulation.run_until(SimTime::NEVER);
    let report = simulation.report();
    let tables = || report.tables.iter();
    Ok(Outcome {
        scale_factor,
        vacuums: tables().map(|table| table.autovacuums).collect(),
        io_bytes: (report.io.vacuum_read_bytes + report.io.vacuum_dirtied_bytes) as f64,
        dead_tuples: tables().map(|table| table.dead_tuples_mean).sum(),
        bloat_pages: tables().map(|table| table.heap_pages.saturating_sub(table.heap_pages_packed)).sum(),
    })
}

/// Both triggers on one server, at the same I/O.
fn contest(batches: &[u32]) -> Result<[Outcome; 2], Error> {
    let scenario = server(batches)?;
    let by_rows = run(&scenario, DeadRows, SCALE_FACTOR)?;
    let (mut low, mut high) = (0.0, 1.0);
    let mut tried = Vec::new();
    for _ in 0..BISECTIONS {
        let outcome = run(&scenario, ModifiedPages, f64::midpoint(low, high))?;
        *if outcome.io_bytes > by_rows.io_bytes { &mut low } else { &mut high } = outcome.scale_factor;
        tried.push(outcome);
    }
    let gap = |outcome: &Outcome| (outcome.io_bytes - by_rows.io_bytes).abs();
    let by_pages = tried.into_iter().min_by(|a, b| gap(a).total_cmp(&gap(b))).expect("there was a bisection");
    Ok([by_rows, by_pages])
}

fn main() -> Result<(), Error> {
    println!("changes      trigger         scale factor  vacuums  vacuum I/O  dead tuples  heap bloat");
    for (name, batches) in SERVERS {
        for (trigger, outcome) in ["dead rows", "modified pages"].into_iter().zip(contest(batches)?) {
            let vacuums: Vec<_> = outcome.vacuums.iter().map(u64::to_string).collect();
            println!(
                "{name:<12} {trigger:<15} {:>12.3} {:>8} {:>11} {:>12} {:>11}",
                outcome.scale_factor,
                vacuums.join("+"),
                bytes(outcome.io_bytes),
                number(outcome.dead_tuples),
                pages(outcome.bloat_pages)
            );
        }
    }
    Ok(())
}

#[test]
fn counting_pages_never_wins_and_neglects_a_compact_table_beside_a_spread_one() -> Result<(), Error> {
    let mut bloat = Vec::new();
    for (_, batches) in SERVERS {
        let [by_rows, by_pages] = contest(batches)?;
        assert!((by_pages.io_bytes / by_rows.io_bytes - 1.0).abs() < 0.1);
        bloat.push(by_pages.bloat_pages as f64 / by_rows.bloat_pages as f64);
    }
    assert!(bloat.iter().all(|ratio| *ratio > 0.8) && bloat[2] > 3.0, "{bloat:?}");
    Ok(())
}
