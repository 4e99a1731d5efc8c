//! The levers that make vacuums start sooner.

use vacsim_pg::{Setting, TableOption};

use super::edits::round_down;
use super::server::{Levers, Relation, relations};
use crate::edits::Edits;

/// For more tables than this, one server setting takes the place of their storage parameters.
const FEW_TABLES: usize = 2;
const MIN_SCALE_FACTOR: f64 = 0.0001;
const DELAYING_OPTIONS: [TableOption; 10] = [
    TableOption::AutovacuumVacuumThreshold,
    TableOption::AutovacuumVacuumScaleFactor,
    TableOption::AutovacuumVacuumMaxThreshold,
    TableOption::AutovacuumVacuumInsertThreshold,
    TableOption::AutovacuumVacuumInsertScaleFactor,
    TableOption::AutovacuumFreezeMinAge,
    TableOption::AutovacuumFreezeTableAge,
    TableOption::AutovacuumMultixactFreezeMinAge,
    TableOption::AutovacuumMultixactFreezeTableAge,
    TableOption::VacuumIndexCleanup,
];

impl Levers<'_> {
    /// Switches autovacuum on for the tables.
    pub fn switch_on(&self, tables: &[impl AsRef<Relation>]) -> Edits {
        let tables = relations(tables);
        let mut edits = self.set(Setting::Autovacuum, 1.0);
        edits.extend(self.set(Setting::TrackCounts, 1.0));
        let is_off = |table: &&Relation| table.options.get(TableOption::AutovacuumEnabled) == Some(0.0);
        edits.extend(
            self.reset(&tables.iter().copied().filter(is_off).collect::<Vec<_>>(), &[TableOption::AutovacuumEnabled]),
        );
        edits
    }

    /// Resets the tables' options that put off vacuuming, freezing or the cleaning of indexes beyond the server's settings.
    pub fn reset_late_triggers(&self, tables: &[impl AsRef<Relation>]) -> Edits {
        let tables = relations(tables);
        let mut edits = Edits::new();
        for table in tables {
            let is_late = |option: &TableOption| {
                let Some(own) = table.options.get(*option) else { return false };
                // The freeze ages of the server have no `auto` in their names.
                let named = |name: &str| Setting::find(name, self.scenario.postgres).ok();
                match named(option.name()).or_else(|| named(option.name().trim_start_matches("auto"))) {
                    // -1 switches a threshold off.
                    Some((setting, _)) => own < 0.0 || (0.0..own).contains(&self.settings.get(setting)),
                    None => own == 0.0,
                }
            };
            edits.extend(self.reset(&[table], &DELAYING_OPTIONS.into_iter().filter(is_late).collect::<Vec<_>>()));
        }
        edits
    }

    /// Lowers a parameter to what each table wants: on the tables if they are few or have their own, else on the server.
    fn lower(&self, wanted: &[(&Relation, f64)], option: TableOption, setting: Setting) -> Edits {
        let mut wanted: Vec<_> =
            wanted.iter().filter(|(table, value)| *value < self.parameter(table, option, setting)).collect();
        // Partitions share a knob, and the last, lowest value stays.
        wanted.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (mut own, shared): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|(table, _)| table.options.get(option).is_some());
        let mut edits = Edits::new();
        let takes_server = shared.len() > FEW_TABLES || shared.iter().any(|(table, _)| self.is_catalog(table));
        match shared.last() {
            Some((_, lowest)) if takes_server => edits = self.set(setting, *lowest),
            _ => own.extend(shared),
        }
        for (table, value) in own {
            // No option is needed where the server's value will do.
            let is_enough = self.settings.get(setting) <= value;
            edits.extend(if is_enough { self.reset(&[table], &[option]) } else { self.set_on(table, option, value) });
        }
        edits
    }

    /// Makes each table due at no more than that many dead tuples.
    pub fn trigger_at(&self, wanted: &[(impl AsRef<Relation>, f64)]) -> Edits {
        let (option, setting) = (TableOption::AutovacuumVacuumThreshold, Setting::AutovacuumVacuumThreshold);
        let (mut bases, mut factors) = (Vec::new(), Vec::new());
        for (table, dead) in wanted.iter().map(|(table, dead)| (table.as_ref(), *dead)) {
            if self.parameter(table, option, setting) > dead / 2.0 {
                bases.push((table, round_down((dead / 4.0).max(50.0))));
            }
            factors.push((table, round_down((dead / table.rows.max(1.0)).max(MIN_SCALE_FACTOR))));
        }
        let mut edits = self.lower(&bases, option, setting);
        edits.extend(self.lower(
            &factors,
            TableOption::AutovacuumVacuumScaleFactor,
            Setting::AutovacuumVacuumScaleFactor,
        ));
        edits
    }

    /// Makes the tables due after a fifth as many inserts.
    pub fn insert_trigger_sooner(&self, tables: &[impl AsRef<Relation>]) -> Edits {
        let tables = relations(tables);
        let option = TableOption::AutovacuumVacuumInsertScaleFactor;
        let setting = Setting::AutovacuumVacuumInsertScaleFactor;
        let fifth = |table| round_down((self.parameter(table, option, setting) / 5.0).max(MIN_SCALE_FACTOR));
        self.lower(&tables.iter().map(|table| (*table, fifth(table))).collect::<Vec<_>>(), option, setting)
    }

    /// Forces the tables' vacuums at no more than this XID age.
    pub fn freeze_at(&self, tables: &[impl AsRef<Relation>], age: f64) -> Edits {
        let tables = relations(tables);
        let wanted: Vec<_> = tables.iter().map(|table| (*table, round_down(age.max(1e5)))).collect();
        self.lower(&wanted, TableOption::AutovacuumFreezeMaxAge, Setting::AutovacuumFreezeMaxAge)
    }

    /// Visits each database at least this often.
    pub fn naptime_at_most(&self, seconds: f64) -> Edits {
        self.set(Setting::AutovacuumNaptime, round_down(seconds.max(1.0)).min(self.naptime_s()))
    }
}
