//! Embeds the library on a capture: forecasts a week of each table, as it is and with a change.
//!
//! ```sh
//! vacsim capture -d shop --for 10min -o shop.toml
//! cargo run --release -p vacsim-examples --example forecast -- shop.toml autovacuum_vacuum_scale_factor=0.01
//! ```
//!
//! Without arguments, it does that on a capture of pgbench.

use std::error::Error;
use std::{env, fs};

use vacsim::report::TableReport;
use vacsim::{RunOptions, Scenario, SimTime, simulate};

const CAPTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/released/0.2.0/captured.toml");
const CHANGE: &str = "autovacuum_vacuum_scale_factor=0.01";
const WEEK: SimTime = SimTime::from_secs(7 * 86_400);

/// Each table of the captured server, as it is and with the change.
fn forecast(path: &str, change: &str) -> Result<Vec<(TableReport, TableReport)>, Box<dyn Error>> {
    let text = fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    let mut present = Scenario::from_toml(&text)?;
    present.duration = Some(WEEK);
    let mut changed = present.clone();
    changed.apply(change)?;

    // With the same options, both runs meet the same traffic.
    let (present, changed) = (simulate(&present, RunOptions::default())?, simulate(&changed, RunOptions::default())?);
    // A capture is partly guessed. Pass that on to whoever reads the figures.
    for warning in &present.warnings {
        eprintln!("note: {}", warning.message);
    }
    Ok(present.tables.into_iter().zip(changed.tables).collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let argument = |position: usize, default| arguments.get(position).map_or(default, String::as_str);
    let tables = forecast(argument(0, CAPTURE), argument(1, CHANGE))?;
    println!("{:32} {:>20} {:>24}", "table", "autovacuums", "mean dead tuples");
    for (present, changed) in tables {
        println!(
            "{:32} {:8} to {:8} {:10.0} to {:10.0}",
            present.table, present.autovacuums, changed.autovacuums, present.dead_tuples_mean, changed.dead_tuples_mean
        );
    }
    Ok(())
}

#[test]
fn a_lower_scale_factor_clears_the_captured_table_more_often() -> Result<(), Box<dyn Error>> {
    let tables = forecast(CAPTURE, CHANGE)?;
    let (present, changed) = tables.iter().find(|(it, _)| it.table == "public.pgbench_accounts").unwrap();
    assert!(changed.autovacuums > present.autovacuums && changed.dead_tuples_mean < present.dead_tuples_mean / 2.0);
    assert!(forecast(CAPTURE, "no_such_setting=1").is_err());
    Ok(())
}
