//! A scenario to start from, made of a snapshot or a log. Most of it is guessed, and each guess is marked.

use std::collections::HashMap;

use vacsim::scenario::{Action, Comments, DEFAULT_DATABASE, Operation, Pick, Statement, Step, Table, Workload, limits};
use vacsim::{Scenario, SimTime};
use vacsim_findings::{FindingKind, Severity};
use vacsim_pg::human::{duration, significant};

use crate::case::Case;
use crate::facts;
use crate::outlook::Outlook;
use crate::stand_in::{self, Shape};
use crate::state::Writes;

const DAY_S: f64 = 86_400.0;

/// A scenario, with the comments that mark its guesses.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sketch {
    /// The scenario.
    pub scenario: Scenario,
    /// For [`Scenario::to_toml_with`].
    pub comments: Comments,
}

/// Of the tables whose positions are wanted.
pub(crate) fn of(case: &Case<'_>, is_wanted: impl Fn(usize) -> bool) -> Option<Sketch> {
    let server = case.server;
    let mut sketch = Sketch { scenario: server.clone(), comments: Comments::default() };
    sketch.scenario.tables.clear();
    sketch.scenario.duration = server.duration.or(Some(SimTime::from_secs(7 * 86_400)));
    sketch.scenario.cluster.warm = true;
    sketch.comments.add("", "Made from a snapshot or a log. The clock starts at its last figures.\nA value that was guessed has a comment that starts with \"inferred\".");
    let tables = case
        .tables
        .iter()
        .zip(&server.tables)
        .enumerate()
        .filter(|(at, (table, _))| is_wanted(*at) && table.state.rows().is_some());
    let mut namesakes = HashMap::<&str, u32>::new();
    server.tables.iter().for_each(|table| *namesakes.entry(&table.name).or_default() += 1);
    for (_, (outlook, named)) in tables {
        let handle = if named.database.is_some() && namesakes[named.name.as_str()] > 1 {
            format!("{}.{}", named.database(), named.qualified_name())
        } else {
            named.name.clone()
        };
        sketch.add_table(outlook, named);
        sketch.add_workloads(case, outlook, &handle);
    }
    let statements_s: f64 = sketch.scenario.workloads.iter().map(|workload| workload.rate).sum();
    sketch.scenario.cluster.xid_rate =
        significant((case.state.xid_rate.unwrap_or(0.0) - statements_s).clamp(0.0, limits::RATE), 3);
    sketch.note("The columns, the keys of the indexes and which rows are written are made up; `vacsim capture` reads the real ones.");
    if vacsim_findings::findings(&facts::of(case))
        .iter()
        .any(|finding| finding.kind == FindingKind::HeldHorizon && finding.severity > Severity::Notice)
    {
        sketch.add_holder(case);
    }
    (!sketch.scenario.tables.is_empty()).then_some(sketch)
}

impl Sketch {
    fn note(&mut self, sentence: &str) {
        if !self.scenario.inferred.iter().any(|known| known == sentence) {
            self.scenario.inferred.push(sentence.to_owned());
        }
    }

    fn add_table(&mut self, outlook: &Outlook<'_>, named: &Table) {
        let (state, path) = (outlook.state, format!("table[{}]", self.scenario.tables.len()));
        let source =
            if state.pages.is_some() { "from the table's size, as if it had no bloat" } else { "as no size is known" };
        self.comments.add(format!("{path}.columns"), format!("inferred: every column, and their width {source}"));
        self.comments.add(format!("{path}.indexes"), "inferred: the keys, and at least two indexes");
        let shape =
            Shape { index_pages: vec![None; state.indexes.len().max(2)], all_visible: None, ..Shape::of(state) };
        let mut table = stand_in::table(named.clone(), &shape);
        table.database = table.database.filter(|name| name != DEFAULT_DATABASE);
        for (at, index) in table.indexes.iter_mut().enumerate() {
            let known = state.indexes.get(at).map(|index| index.name.clone());
            index.name = known.or_else(|| Some(format!("{}_{at}_idx", state.name.name)));
        }
        let count = |figure: Option<f64>, limit: u64| (figure.unwrap_or(0.0) as u64).min(limit);
        let start = table.start.get_or_insert_default();
        start.inserts_since_vacuum = count(state.inserts_since_vacuum, limits::ROWS);
        start.mods_since_analyze = count(state.mods_since_analyze, limits::ROWS);
        start.multixact_age = count(state.multixact_age, limits::AGE);
        self.scenario.tables.push(table);
    }

    fn add_workloads(&mut self, case: &Case<'_>, outlook: &Outlook<'_>, handle: &str) {
        let (rates, source) = rates(case, outlook);
        let has_counter = self.scenario.tables.last().is_some_and(|table| table.columns.len() > 2);
        let pick = if rates.deletes > 0.0 { Pick::Live } else { Pick::Uniform };
        let picking = |mut statement: Statement, pick| {
            statement.pick = pick;
            statement
        };
        let statements = [
            (rates.inserts, Statement::new(Operation::Insert, handle)),
            (rates.updates - rates.hot_updates, picking(Statement::update(handle, ["key"]), pick)),
            (
                rates.hot_updates,
                picking(Statement::update(handle, [if has_counter { "counter" } else { "key" }]), pick),
            ),
            (rates.deletes, picking(Statement::new(Operation::Delete, handle), Pick::Oldest)),
        ];
        for (rate, statement) in statements.into_iter().filter(|(rate, _)| *rate > 1e-6) {
            self.comments
                .add(format!("workload[{}].rate", self.scenario.workloads.len()), format!("inferred: {source}"));
            self.scenario.workloads.push(Workload::new(significant(rate.min(limits::RATE * 0.99), 3), vec![statement]));
            if outlook.state.trend.is_none() {
                self.note("One reading gives no rate, so the rates are guessed from the dead tuples; import two readings with their times.");
            }
        }
    }

    fn add_holder(&mut self, case: &Case<'_>) {
        let sentence = "The horizon looks held, so a snapshot is taken to hold it for ever; give its step an `until`.";
        let logged =
            case.tables.iter().filter_map(|table| table.state.logged?.entries.as_ref()?.last.removable_cutoff_age);
        let mut step = Step::new(Action::HoldSnapshot);
        step.age = Some(
            logged
                .chain(case.state.holders.iter().filter_map(|holder| holder.xid_age))
                .max()
                .unwrap_or(1)
                .min(limits::AGE),
        );
        step.database = self.scenario.tables.first().and_then(|table| table.database.clone());
        self.comments.add(format!("step[{}]", self.scenario.steps.len()), format!("inferred: {sentence}"));
        self.scenario.steps.push(step);
        self.note(sentence);
    }
}

/// Rows a second, and where that comes from.
fn rates(case: &Case<'_>, table: &Outlook<'_>) -> (Writes, String) {
    let state = table.state;
    if let Some(trend) = &state.trend {
        return (trend.rates, format!("the mean over {}", duration(trend.seconds)));
    }
    let since_s = case
        .state
        .latest_s
        .zip(state.last_vacuum_s.filter(|at| *at > 0.0))
        .map(|(latest, at)| latest - at)
        .filter(|seconds| *seconds >= 60.0);
    let source = match since_s {
        Some(seconds) => format!("what gathered in the {} since the last vacuum", duration(seconds)),
        None => "as if the dead tuples had gathered in a day".to_owned(),
    };
    let cleared =
        state.logged.and_then(|logged| logged.entries.as_ref()).map_or(0.0, |entries| entries.last.cleared() as f64);
    let dead = table.dead() + cleared;
    // The totals since the statistics were reset give the mix.
    let mut gathered = match state.totals.filter(|totals| totals.lasting_dead() > 0.0) {
        Some(totals) => totals.times((dead / totals.lasting_dead()).min(1.0)),
        None => Writes { updates: dead, ..Writes::default() },
    };
    // The first load of the table is in the total of inserts.
    gathered.inserts = state.inserts_since_vacuum.unwrap_or(gathered.deletes);
    (gathered.times(1.0 / since_s.unwrap_or(DAY_S)), source)
}
