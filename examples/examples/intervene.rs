//! Watches a run event by event, and raises the cost limit a minute into a slow vacuum, as a DBA would. The change
//! reaches a running vacuum only from PostgreSQL 16 on.
//!
//! ```sh
//! cargo run --release -p vacsim-examples --example intervene
//! ```

use vacsim::{Error, Event, RunOptions, Scenario, SimTime, Simulation};

const PURGE: &str = r#"
    [[table]]
    name = "events"
    rows = 100_000_000
    columns = [{ name = "id", type = "int8", values = "serial" }, { name = "payload", type = "text", width = 200 }]
    indexes = [{ columns = ["id"], unique = true }]

    [[step]]
    do = "delete"
    table = "events"
    where = { every = 4 }
"#;

/// Returns the seconds that the vacuum took.
fn watch(postgres: u8) -> Result<f64, Error> {
    let scenario = Scenario::from_toml(&format!("format = 1\npostgres = {postgres}\n{PURGE}"))?;
    let mut simulation = Simulation::new(&scenario, RunOptions::default())?;
    let mut elapsed_s = 0.0;
    println!("PostgreSQL {postgres}");
    while let Some(event) = simulation.step() {
        let now_s = simulation.now().as_secs_f64();
        match event {
            Event::VacuumStarted { table, .. } => {
                println!("{now_s:6.0} s  a vacuum of {table} starts; the cost limit is raised a minute later");
                simulation.run_until(simulation.now() + SimTime::from_secs(60));
                simulation.set("autovacuum_vacuum_cost_limit", "2000")?;
            }
            Event::VacuumEnded(vacuum) => {
                println!("{now_s:6.0} s  it ends, after {:.0} s asleep", vacuum.time.sleep_s);
                elapsed_s = vacuum.elapsed_s;
            }
            _ => {}
        }
    }
    Ok(elapsed_s)
}

fn main() -> Result<(), Error> {
    let (old_s, new_s) = (watch(15)?, watch(16)?);
    println!("The vacuum took {old_s:.0} s on 15, and {new_s:.0} s on 16.");
    Ok(())
}

#[test]
fn the_reload_shortens_the_vacuum_only_on_16() -> Result<(), Error> {
    assert!(watch(16)? < watch(15)? / 3.0);
    Ok(())
}
