//! Builds a scenario in code, and asks what a lower scale factor does for it.
//!
//! ```sh
//! cargo run --release -p vacsim-examples --example embed
//! ```

use vacsim::report::TableReport;
use vacsim::scenario::{Column, ColumnType, Index, Statement, Table, Values, Workload};
use vacsim::{Error, Major, RunOptions, Scenario, SimTime, simulate};

fn shop() -> Scenario {
    let columns = vec![
        Column::new("id", ColumnType::Int8).with_values(Values::Serial),
        Column::new("updated_at", ColumnType::Timestamptz).with_values(Values::Serial),
        Column::new("note", ColumnType::Text).with_width(100),
    ];
    let mut orders = Table::new("orders", 20_000_000, columns);
    orders.indexes = vec![Index::on(["id"]).unique(), Index::on(["updated_at"])];

    let mut scenario = Scenario::new(Major::default());
    scenario.duration = Some(SimTime::from_secs(86_400));
    scenario.tables.push(orders);
    scenario.workloads.push(Workload::new(200.0, vec![Statement::update("orders", ["updated_at"])]));
    scenario
}

fn orders_with(scale_factor: f64) -> Result<TableReport, Error> {
    let mut scenario = shop();
    scenario.apply(&format!("orders.autovacuum_vacuum_scale_factor={scale_factor}"))?;
    Ok(simulate(&scenario, RunOptions::default())?.tables.remove(0))
}

fn main() -> Result<(), Error> {
    for scale_factor in [0.2, 0.05, 0.01] {
        let orders = orders_with(scale_factor)?;
        println!(
            "scale factor {scale_factor:4}: {:3} autovacuums take {:5.0} s, and leave {:7.0} dead tuples on average",
            orders.autovacuums, orders.vacuum_seconds, orders.dead_tuples_mean
        );
    }
    Ok(())
}

#[test]
fn a_lower_scale_factor_trades_dead_tuples_for_time_in_vacuum() -> Result<(), Error> {
    let (lazy, eager) = (orders_with(0.2)?, orders_with(0.05)?);
    assert!(eager.dead_tuples_mean < lazy.dead_tuples_mean / 3.0 && eager.vacuum_seconds > 2.0 * lazy.vacuum_seconds);
    assert!(matches!(orders_with(-1.0), Err(Error::Scenario(_))));
    Ok(())
}
