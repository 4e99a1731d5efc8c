//! A snapshot or a log as the statistics from which a scenario is inferred.

use vacsim::scenario::{Action, Comments, Step, Table, limits};
use vacsim::{Scenario, SimTime};
use vacsim_findings::{FindingKind, Severity};
use vacsim_infer::Inference;
use vacsim_ingest::statistics::{
    Counters, Definition, IndexDefinition, Oid, Reading, Relation, State, Statistics, Usage,
};

use crate::case::Case;
use crate::facts;
use crate::state::TableState;

const WEEK: SimTime = SimTime::from_secs(7 * 86_400);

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
    let (server, mut statistics) = (case.server, Statistics::default());
    for (at, (table, named)) in case.tables.iter().zip(&server.tables).enumerate() {
        if is_wanted(at) && table.state.rows().is_some() {
            let database = statistics.databases.entry(named.database().to_owned()).or_default();
            database
                .relations
                .insert(at as Oid, relation(at as Oid, table.state, named, case.state.latest_s.unwrap_or_default()));
        }
    }
    let mut inference = Inference::new(&statistics).ok()?;
    let mut settings = server.clone();
    settings.tables.clear();
    inference.assume(&settings);
    let draft = inference.draft();
    let mut sketch = Sketch { scenario: draft.scenario, comments: draft.comments };
    let scenario = &mut sketch.scenario;
    (scenario.origin, scenario.duration) = (server.origin.clone(), server.duration.or(Some(WEEK)));
    let statements_s: f64 = scenario.workloads.iter().map(|workload| workload.rate).sum();
    scenario.cluster = server.cluster.clone();
    (scenario.cluster.warm, scenario.cluster.xid_rate) =
        (true, (case.state.xid_rate.unwrap_or(0.0) - statements_s).round().clamp(0.0, limits::RATE));
    let is_held = |finding: &vacsim_findings::Finding| {
        finding.kind == FindingKind::HeldHorizon && finding.severity > Severity::Notice
    };
    if vacsim_findings::findings(&facts::of(case)).iter().any(is_held) {
        sketch.add_holder(case);
    }
    Some(sketch)
}

/// A table with one reading. Where several gave it rates, its counters are those of the time between them.
fn relation(oid: Oid, table: &TableState<'_>, named: &Table, at_s: f64) -> Relation {
    let writes =
        table.trend.as_ref().map(|trend| trend.rates.times(trend.seconds)).or(table.totals).unwrap_or_default();
    let (inserts, updates, hot_updates, deletes) = (writes.inserts, writes.updates, writes.hot_updates, writes.deletes);
    let state = State {
        counters: Counters { inserts, updates, hot_updates, deletes, ..Counters::default() },
        live: table.rows().unwrap_or_default(),
        dead: table.dead.unwrap_or_default(),
        inserts_since_vacuum: table.inserts_since_vacuum.unwrap_or_default(),
        mods_since_analyze: table.mods_since_analyze.unwrap_or_default(),
        xid_age: table.xid_age.unwrap_or_default() as u32,
        multixact_age: table.multixact_age.unwrap_or_default() as u32,
        class: None,
    };
    let options = |is_toast: bool| {
        let own = named.options.iter().filter(|(name, _)| name.starts_with("toast.") == is_toast);
        own.map(|(name, value)| format!("{}={value}", name.trim_start_matches("toast."))).collect()
    };
    let indexes = table.indexes.iter().map(|index| IndexDefinition {
        name: index.name.clone(),
        pages: index.pages.unwrap_or_default() as i64,
        ..IndexDefinition::default()
    });
    let mut relation = Relation::default();
    relation.definition = Some(Definition {
        oid,
        schema: table.name.schema.clone(),
        name: table.name.name.clone(),
        options: options(false),
        toast_options: options(true),
        indexes: indexes.collect(),
        ..Definition::default()
    });
    relation.readings = vec![Reading { at_s, after_reset: false, state }];
    relation.pages = table.pages.map(|pages| pages as u32);
    relation.usage =
        vec![(at_s, Usage { last_vacuum_at_s: table.last_vacuum_s.filter(|at_s| *at_s > 0.0), ..Usage::default() })];
    relation.counted_s = table.trend.as_ref().map(|trend| trend.seconds);
    relation.cleared = table.logged.and_then(|it| it.entries.as_ref()).map_or(0.0, |it| it.last.cleared() as f64);
    relation
}

impl Sketch {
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
        self.scenario.inferred.push(sentence.to_owned());
    }
}
