//! The state read together with the settings.

use vacsim::Scenario;
use vacsim_change::Relation;
use vacsim_ingest::import::Progress;
use vacsim_pg::{ParameterError, TableOptions};

use crate::outlook::Outlook;
use crate::running::{self, Estimate};
use crate::simulated::Simulator;
use crate::state::{ServerState, TableFinder, TableState, table_of};

pub(crate) struct Case<'a> {
    pub(crate) state: &'a ServerState<'a>,
    pub(crate) server: &'a Scenario,
    pub(crate) simulator: Simulator<'a>,
    /// Autovacuums under way.
    pub(crate) busy_workers: usize,
    /// In the order of the state's.
    pub(crate) tables: Vec<Outlook<'a>>,
    /// In the order of the state's, each with the position of its table.
    pub(crate) running: Vec<(usize, Estimate)>,
}

impl<'a> Case<'a> {
    /// `server` has the state's tables, in their order.
    pub(crate) fn new(state: &'a ServerState<'a>, server: &'a Scenario) -> Result<Self, ParameterError> {
        let settings = server.resolved_settings()?;
        let simulator = Simulator::new(state, server);
        let busy_workers = state.vacuums.iter().filter(|readings| readings[0].is_automatic != Some(false)).count();
        let databases = || state.tables.iter().filter_map(|table| table.name.database.as_ref());
        let several_databases = databases().zip(databases().skip(1)).any(|(a, b)| a != b);
        let (finder, mut tables) = (TableFinder::of(&state.tables), Vec::new());
        for (position, (table, written)) in state.tables.iter().zip(&server.tables).enumerate() {
            for (name, value) in &written.options {
                TableOptions::default().set(name.trim_start_matches("toast."), value, server.postgres)?;
            }
            let owner = table.owner.as_ref().and_then(|name| finder.position(name));
            let relation =
                Relation::new(server, owner.unwrap_or(position), owner.is_some(), table.rows().unwrap_or(0.0));
            tables.push(Outlook::new(table, label(table, several_databases), relation, state, &settings));
        }
        let estimate = |readings: &Vec<Progress>| {
            let position = finder.position(&table_of(&readings[0])).expect("each vacuum's table is among the state's");
            (position, running::estimate(readings, &tables[position], &simulator, busy_workers))
        };
        let running = state.vacuums.iter().map(estimate).collect();
        Ok(Self { state, server, simulator, busy_workers, tables, running })
    }
}

/// As few words as tell it from the others.
fn label(table: &TableState<'_>, several_databases: bool) -> String {
    match (&table.name.database, table.name.schema.as_str()) {
        (Some(database), _) if several_databases => format!("{database}.{}", table.name.qualified()),
        (_, "public") => table.name.name.clone(),
        _ => table.name.qualified(),
    }
}
