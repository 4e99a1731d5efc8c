//! The state read together with the settings.

use vacsim::scenario::Machine;
use vacsim::{MachineProfile, Scenario};
use vacsim_change::Relation;
use vacsim_ingest::import::Progress;
use vacsim_pg::{ParameterError, Setting, TableOptions};

use crate::diagnosis::RunningVacuum;
use crate::effort::Residence;
use crate::outlook::{Conditions, Outlook};
use crate::running;
use crate::state::{ServerState, TableFinder, TableState, table_of};

pub(crate) struct Case<'a> {
    pub(crate) state: &'a ServerState<'a>,
    pub(crate) server: &'a Scenario,
    pub(crate) conditions: Conditions,
    /// In the order of the state's.
    pub(crate) tables: Vec<Outlook<'a>>,
    /// Each with the position of its table.
    pub(crate) running: Vec<(Option<usize>, RunningVacuum)>,
}

impl<'a> Case<'a> {
    /// `server` has the state's tables, in their order.
    pub(crate) fn new(state: &'a ServerState<'a>, server: &'a Scenario) -> Result<Self, ParameterError> {
        let settings = server.resolved_settings()?;
        let heap_pages: f64 = state.tables.iter().filter_map(|table| table.pages).sum();
        let index_pages = state.tables.iter().filter_map(|table| table.index_pages).sum();
        let vacuumed_pages = state.vacuums.iter().flatten().map(|reading| reading.blocks_total).fold(1.0, f64::max);
        let conditions = Conditions {
            resident: Residence::new(settings.get(Setting::SharedBuffers), heap_pages.max(vacuumed_pages), index_pages),
            machine: server
                .machine
                .profile()
                .or(MachineProfile::named(MachineProfile::DEFAULT_NAME))
                .expect("it is built in"),
            busy_workers: state.vacuums.iter().filter(|readings| readings[0].is_automatic != Some(false)).count(),
            settings,
        };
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
            tables.push(Outlook::new(table, label(table, several_databases), relation, state, &conditions));
        }
        let estimate = |readings: &Vec<Progress>| {
            let position = finder.position(&table_of(&readings[0]));
            (position, running::estimate(readings, position.and_then(|at| tables.get(at)), &conditions))
        };
        let running = state.vacuums.iter().map(estimate).collect();
        Ok(Self { state, server, conditions, tables, running })
    }

    /// Whether the user has said what the storage is.
    pub(crate) fn knows_machine(&self) -> bool {
        self.server.machine != Machine::default()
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
