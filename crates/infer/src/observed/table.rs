//! The evidence about one table.

use std::collections::HashMap;

use vacsim::Major;
use vacsim::scenario::Parameters;
use vacsim::scenario::limits;
use vacsim_ingest::statistics::{
    Attribute, ColumnProfile, Database, Definition, IndexDefinition, Oid, Progress, Reading, Relation, RowSample,
    Statistics,
};
use vacsim_pg::TableOption;

use super::forms::Form;
use super::statements::Statements;
use super::window::{self, Totals};
use crate::math::{ratio, share};

/// The longest that a backend keeps its counts back.
const REPORTING_LAG_S: f64 = 10.0;
/// A burst has so many writes, and so many times those of any later interval.
const MIN_BURST: f64 = 1000.0;
const BURST_FACTOR: f64 = 10.0;
/// A sample of fewer rows says less than `pg_stats` does.
const TELLING_ROWS: f64 = 100.0;
/// Fewer reads for each change than this are left out.
pub(crate) const MIN_READS_PER_CHANGE: f64 = 0.2;

/// One table, as it was seen.
#[derive(Debug)]
pub(crate) struct Observed<'a> {
    pub(crate) database_name: &'a str,
    pub(crate) database: &'a Database,
    pub(crate) definition: &'a Definition,
    pub(crate) relation: &'a Relation,
    /// Never empty.
    pub(crate) readings: &'a [Reading],
    /// Unless it is a history, its inserts are those that committed.
    pub(crate) totals: Totals,
    /// The share of all its inserts that were rolled back.
    pub(crate) rollback: f64,
    /// Its TOAST table, if that has a row or a page.
    pub(crate) toast: Option<&'a Relation>,
    /// The statements that name it, or a table that it is a partition of.
    pub(crate) statements: Statements,
    /// The forms of its updates.
    pub(crate) forms: Vec<Form>,
    pub(crate) options: Parameters,
    /// The cluster's XIDs a second, which turn the age of an `xmin` into a time.
    pub(crate) xid_rate: f64,
    /// Rows a second that are inserted with a foreign key to it, each of which locks one of its rows.
    pub(crate) key_checks_s: f64,
    /// The vacuums of it and of its TOAST table that were under way at the last sample.
    pub(crate) running: Vec<&'a Progress>,
    /// It is a partition whose traffic moved on in the window, so its `totals` are not those of its own readings.
    pub(crate) has_changed_role: bool,
    /// It comes from monitoring, a snapshot or a log, and not from the server.
    pub(crate) is_history: bool,
    /// It was read only once, and its `totals` are a guess.
    pub(crate) rates_are_guessed: bool,
}

/// Every table that was still there at its database's last sample.
pub(super) fn all<'a>(statistics: &'a Statistics, major: Major, notes: &mut Vec<String>) -> Vec<Observed<'a>> {
    let pulses = statistics.pulses.first().zip(statistics.pulses.last());
    let xid_rate =
        pulses.map(|(first, last)| ratio(last.next_xid as f64 - first.next_xid as f64, last.at_s - first.at_s));
    let mut tables = Vec::new();
    for (database_name, database) in &statistics.databases {
        let statements = database.statements_by_table();
        let late_until_s = late_counts_end_s(database).filter(|_| !statistics.is_history());
        notes.extend(late_until_s.map(|_| {
            format!(
                "A burst of writes in {database_name:?} was reported as the window began, and is left out of the rates."
            )
        }));
        let is_there =
            |relation: &Relation| relation.readings.last().is_some_and(|last| Some(last.at_s) >= database.sampled_at_s);
        let present = || database.tables().filter(|(_, relation)| is_there(relation));
        // A table that was renamed after the catalogs were last read may have left its name to a newer one.
        let owners: HashMap<_, _> = present().map(|(table, _)| ((&table.schema, &table.name), table.oid)).collect();
        let running = statistics.pulses.last().into_iter().flat_map(|pulse| &pulse.vacuums);
        let running: Vec<_> = running.filter(|vacuum| vacuum.database == *database_name).collect();
        let first = tables.len();
        for (definition, relation) in present().filter(|(table, _)| owners[&(&table.schema, &table.name)] == table.oid)
        {
            let named = definition.ancestors.iter().chain([&definition.oid]).filter_map(|oid| statements.get(oid));
            let toast = definition.toast.and_then(|oid| database.relations.get(&oid));
            let readings = window::from_time(&relation.readings, late_until_s.unwrap_or(f64::MIN));
            let (mut totals, mut rollback) = (window::totals(readings), window::rollback(readings));
            let is_snapshot = statistics.is_history() && relation.readings.len() == 1;
            match statistics.is_history() {
                true if is_snapshot => totals = window::totals_of_snapshot(relation, &readings[0]),
                false => totals.counts.inserts *= 1.0 - rollback,
                // Its ANALYZEs are not counted, so only a table without other dead rows shows its rollbacks.
                true => rollback *= f64::from(totals.counts.changes() == 0.0),
            }
            tables.push(Observed {
                database_name,
                database,
                definition,
                relation,
                readings,
                totals,
                rollback,
                toast: toast
                    .filter(|toast| is_there(toast) && (window::last_rows(toast) > 0.0 || toast.pages > Some(0))),
                statements: Statements::new(named.flatten(), database, &relation.readings),
                forms: Vec::new(),
                options: options(definition, major),
                xid_rate: xid_rate.unwrap_or_default().max(0.0),
                key_checks_s: 0.0,
                running: running
                    .iter()
                    .filter(|vacuum| [Some(definition.oid), definition.toast].contains(&Some(vacuum.oid)))
                    .copied()
                    .collect(),
                has_changed_role: false,
                is_history: statistics.is_history(),
                rates_are_guessed: is_snapshot && relation.counted_s.is_none(),
            });
        }
        count_key_checks(&mut tables[first..]);
    }
    tables
}

fn count_key_checks(tables: &mut [Observed<'_>]) {
    let mut checks_s = HashMap::<Oid, f64>::new();
    for child in tables.iter() {
        for key in &child.definition.foreign_keys {
            let columns = key.columns.iter().filter_map(|number| child.attribute(*number));
            let nulls = columns.filter_map(|column| child.null_frac(column)).fold(0.0, f64::max);
            *checks_s.entry(key.parent).or_default() += child.inserts_s() * (1.0 - nulls);
        }
    }
    for parent in tables {
        parent.key_checks_s = checks_s.get(&parent.definition.oid).copied().unwrap_or_default();
    }
}

/// The time by which work from before the window had been reported, if some stands out. Taken for a rate, a load that
/// has just ended would go on for ever.
fn late_counts_end_s(database: &Database) -> Option<f64> {
    let of_table = |readings: &[Reading]| {
        let (start_s, end_s) = (readings.first()?.at_s, readings.last()?.at_s);
        let early_s = start_s + REPORTING_LAG_S.min((end_s - start_s) / 3.0);
        let (early, rest): (Vec<_>, Vec<_>) =
            window::intervals(readings).partition(|interval| interval.to.at_s <= early_s);
        let most = rest.iter().map(|interval| interval.counts.writes()).fold(MIN_BURST / BURST_FACTOR, f64::max);
        early.iter().rfind(|interval| interval.counts.writes() > BURST_FACTOR * most).map(|interval| interval.to.at_s)
    };
    database.tables().filter_map(|(_, relation)| of_table(&relation.readings)).reduce(f64::max)
}

/// The storage parameters that bear on vacuum. Widths are measured as they are stored, so `toast_tuple_target` has had
/// its effect.
fn options(definition: &Definition, major: Major) -> Parameters {
    let own = definition.options.iter().map(|option| ("", option));
    let all = own.chain(definition.toast_options.iter().map(|option| ("toast.", option)));
    let read = |(prefix, option): (&str, &String)| {
        let (name, value) = option.split_once('=')?;
        let (option, known) = TableOption::find(name, major).ok().filter(|it| it.0 != TableOption::ToastTupleTarget)?;
        let number = known.parse(&value.into()).ok().filter(|_| prefix.is_empty() || option.applies_to_toast())?;
        // A switch keeps its spelling, which an undo writes back.
        let shown = known.show(number);
        let is_respelled = value.starts_with(char::is_alphabetic) && shown.to_string() != value;
        Some((format!("{prefix}{}", option.name()), if is_respelled { value.into() } else { shown }))
    };
    all.filter_map(read).collect()
}

/// The name of a table in a scenario.
pub(crate) fn scenario_name(schema: &str, name: &str) -> String {
    let part = |name: &str| match name.contains(['.', '"']) {
        true => format!("\"{}\"", name.replace('"', "\"\"")),
        false => name.to_owned(),
    };
    if schema == "public" { part(name) } else { format!("{}.{}", part(schema), part(name)) }
}

impl<'a> Observed<'a> {
    pub(crate) fn first(&self) -> &'a Reading {
        &self.readings[0]
    }

    pub(crate) fn last(&self) -> &'a Reading {
        &self.readings[self.readings.len() - 1]
    }

    /// Live rows at the last reading.
    pub(crate) fn rows(&self) -> f64 {
        window::rows(&self.last().state)
    }

    pub(crate) fn rows_per_page(&self) -> f64 {
        ratio(self.rows(), self.relation.pages.unwrap_or_default().into()).max(1.0)
    }

    pub(crate) fn inserts_s(&self) -> f64 {
        self.totals.per_s(self.totals.counts.inserts)
    }

    /// It has counters only, and no columns.
    pub(crate) fn is_shapeless(&self) -> bool {
        self.is_history && self.definition.columns.is_empty()
    }

    /// Its scenario is of the time that was seen, with each change of rate, and not of the time after.
    pub(crate) fn is_replayed(&self) -> bool {
        self.is_history && self.readings.len() > 1
    }

    /// The updates of the window that upserts made, if there were any.
    pub(crate) fn upserted_rows(&self) -> Option<f64> {
        self.forms.iter().filter(|form| form.is_upsert()).map(|form| form.rows).reduce(|sum, rows| sum + rows)
    }

    pub(crate) fn name(&self) -> String {
        scenario_name(&self.definition.schema, &self.definition.name)
    }

    pub(crate) fn fillfactor(&self, major: Major) -> u32 {
        let (option, definition) = TableOption::find("fillfactor", major).expect("every version has it");
        self.options.get(option.name()).and_then(|value| definition.parse(value).ok()).map_or(100, |value| value as u32)
    }

    pub(crate) fn attribute(&self, number: i32) -> Option<&'a Attribute> {
        self.definition.columns.iter().find(|column| column.number == number)
    }

    pub(crate) fn attribute_named(&self, name: &str) -> Option<&'a Attribute> {
        self.definition.columns.iter().find(|column| column.name == name)
    }

    /// The sample of its rows, unless that is too small to trust and is not the whole table.
    pub(crate) fn sample(&self) -> Option<&'a RowSample> {
        let is_telling =
            |sample: &&RowSample| sample.count >= TELLING_ROWS || (sample.share >= 1.0 && sample.count > 0.0);
        self.relation.rows.as_ref().filter(is_telling)
    }

    /// A column's width and NULLs. The sample is newer than `pg_stats`.
    pub(crate) fn widths(&self, column: &Attribute) -> Option<&'a ColumnProfile> {
        let sampled = self.sample().and_then(|sample| sample.columns.get(&column.name));
        let stated = self.relation.profile.get(&column.name);
        sampled.filter(|sampled| sampled.null_frac < 1.0 || stated.is_none()).or(stated)
    }

    pub(crate) fn null_frac(&self, column: &Attribute) -> Option<f64> {
        // NULLs lie together, so ANALYZE's many pages count them better than a sample's few.
        let is_thin = self.sample().is_some_and(|sample| sample.share < 0.3);
        // A column that has got its first values or its first NULLs since then is known only from the sample.
        let is_mixed = |stated: &&ColumnProfile| stated.null_frac > 0.0 && stated.null_frac < 1.0;
        let stated = self.relation.profile.get(&column.name).filter(|_| is_thin).filter(is_mixed);
        stated.or(self.widths(column)).map(|profile| profile.null_frac.clamp(0.0, 1.0))
    }

    /// The count of a column's values, from `pg_stats`.
    pub(crate) fn distinct(&self, column: &Attribute) -> Option<f64> {
        let distinct = self.relation.profile.get(&column.name)?.distinct.filter(|distinct| *distinct != 0.0)?;
        Some(if distinct < 0.0 { -distinct * self.rows() } else { distinct })
    }

    /// Whether changing a column rules out a HOT update. One that only BRIN reads is left to the plain updates.
    pub(crate) fn is_key(&self, column: &Attribute) -> bool {
        let mut indexes = self.definition.indexes.iter().filter(|index| index.method != "brin");
        indexes.any(|index| index.read_columns().any(|number| number == column.number))
    }

    pub(crate) fn is_primary(&self, column: &Attribute) -> bool {
        self.definition.indexes.iter().any(|index| index.primary && index.keys().contains(&column.number))
    }

    pub(crate) fn is_indexed(&self, column: &Attribute) -> bool {
        self.definition.indexes.iter().any(|index| index.read_columns().any(|number| number == column.number))
    }

    pub(crate) fn is_time(&self, column: &Attribute) -> bool {
        column.type_name.starts_with("timestamp")
    }

    /// Whether it is the whole primary key, and an integer.
    pub(crate) fn is_serial(&self, column: &Attribute) -> bool {
        column.type_name.starts_with("int")
            && self.definition.primary_column().is_some_and(|key| key.number == column.number)
    }

    pub(crate) fn holds_state(&self, column: &Attribute) -> bool {
        column.is_enum || self.is_tested(column)
    }

    /// Whether the predicate of a partial index reads it.
    pub(crate) fn is_tested(&self, column: &Attribute) -> bool {
        self.definition.indexes.iter().any(|index| index.predicate_columns.contains(&column.number))
    }

    /// The share of the rows that an index holds.
    pub(crate) fn indexed_share(&self, index: &IndexDefinition) -> f64 {
        // Both counts date from the last vacuum or analyze.
        let counted = share(index.tuples, self.last().state.class.map_or(0.0, |class| class.tuples));
        let sampled = self.sample().filter(|sample| sample.share > 0.5).and_then(|sample| {
            let at = sample.partial_indexes.iter().position(|oid| *oid == index.oid)?;
            Some(share(sample.cohorts.iter().filter_map(|cohort| cohort.indexed.get(at)).sum(), sample.count))
        });
        sampled.map_or(counted, |sampled| (sampled + counted) / 2.0)
    }

    /// Scans a second of the table or one of its indexes. The last reading is left out: it counts the capture's own.
    pub(crate) fn scans_s(&self, oid: Oid) -> Option<f64> {
        let usage = &self.database.relations.get(&oid)?.usage;
        let ((from_s, from), (to_s, to)) = (usage.first()?, usage.get(usage.len().saturating_sub(2).max(1))?);
        Some(ratio((to.scans - from.scans).max(0.0), to_s - from_s))
    }

    /// The B-trees that were scanned in the window, with their scans a second.
    pub(crate) fn scanned(&self) -> impl Iterator<Item = (&'a IndexDefinition, f64)> {
        let trees = self.definition.indexes.iter().take(limits::INDEXES).filter(|index| index.method == "btree");
        trees.filter_map(|index| Some((index, self.scans_s(index.oid).filter(|scans_s| *scans_s > 0.0)?)))
    }

    /// Whether rows are read or locked, beyond the scans by which its updates and deletes find them.
    pub(crate) fn has_reads(&self) -> bool {
        let changes_s = self.totals.per_s(self.totals.counts.changes());
        let scans_s: f64 = self.scanned().map(|(_, scans_s)| scans_s).sum();
        (scans_s - changes_s).max(self.key_checks_s) >= MIN_READS_PER_CHANGE * changes_s
            || self.scans_s(self.definition.oid) > Some(0.0)
    }

    /// How often it was given a new file in the window, as by TRUNCATE.
    pub(crate) fn rewrites(&self) -> usize {
        self.relation.usage.windows(2).filter(|pair| pair[0].1.file != pair[1].1.file).count()
    }
}
