//! Why one table is as it is: whether its bloat is old, where it settles, what defeats HOT, and what starts and limits
//! its vacuums.

use vacsim::report::{TableReport, VacuumReport};
use vacsim::{RunOptions, Scenario, SimTime, simulate};
use vacsim_findings::limits::FEW_PAGES;
use vacsim_infer::Inference;
use vacsim_ingest::statistics::{Database, Definition, Statistics, Verb};
use vacsim_pg::Rules;
use vacsim_pg::human::{self, counted, duration, number, percent};

use crate::case::Case;
use crate::diagnosis::Explanation;
use crate::outlook::Outlook;
use crate::sketch;

const FORECAST: SimTime = SimTime::from_secs(30 * 86_400);
/// A size that changes by less than this share has not changed.
const SLIGHT: f64 = 0.1;

pub(crate) fn of(case: &Case<'_>, position: usize, statistics: Option<&Statistics>) -> Explanation {
    let table = &case.tables[position];
    let seen = statistics.and_then(|statistics| {
        let database = statistics.databases.get(table.state.name.database.as_ref()?)?;
        let is_it = |it: &&Definition| (&it.schema, &it.name) == (&table.state.name.schema, &table.state.name.name);
        Some((statistics, database, database.tables().map(|(definition, _)| definition).find(is_it)?))
    });
    let scenario = match seen {
        Some((statistics, _, definition)) => inferred(case, table, statistics, definition),
        None => sketch::of(case, |other| other == position).map(|sketch| sketch.scenario),
    };
    let scenario = scenario.filter(|scenario| !scenario.workloads.is_empty());
    let (as_it_is, rebuilt) = (scenario.clone().and_then(forecast), scenario.map(without_bloat).and_then(forecast));
    let rests_on = match (&table.state.trend, seen) {
        (Some(trend), Some(_)) => format!("the traffic of {}", duration(trend.seconds)),
        _ => "guessed columns and rates".to_owned(),
    };
    Explanation {
        table: table.label.clone(),
        relation: table.full_name(),
        bloat: bloat(table, rebuilt.as_ref()),
        forecast: as_it_is.as_ref().map_or("No writes to it were seen, so there is no forecast.".to_owned(), |end| {
            format!("{} That rests on {rests_on}.", outcome(end, table.state.pages.is_some()))
        }),
        hot: hot(table, seen.map(|(_, database, definition)| (database, definition)), Rules::of(case.server.postgres)),
        starts: starts(table),
        limits: table
            .next_vacuum(&case.simulator, case.state)
            .map_or("Its size is not known.".to_owned(), |it| limits(&it)),
        heap_pages_in_30_days: as_it_is.as_ref().map(|end| end.heap_pages),
        index_pages_in_30_days: as_it_is.as_ref().map(|end| end.index_pages),
    }
}

/// The scenario that a capture would give if the server had only this table, under the settings that are in force.
fn inferred(
    case: &Case<'_>,
    table: &Outlook<'_>,
    statistics: &Statistics,
    definition: &Definition,
) -> Option<Scenario> {
    let mut alone = statistics.clone();
    for (name, database) in &mut alone.databases {
        let is_here = Some(name) == table.state.name.database.as_ref();
        let others = database.relations.iter_mut().filter(|(oid, _)| !is_here || **oid != definition.oid);
        others.for_each(|(_, relation)| relation.definition = None);
        database.churn.clear();
    }
    let mut inference = Inference::new(&alone).ok()?;
    inference.fit(|_| true);
    let mut scenario = inference.draft().scenario;
    let given = case.server;
    (scenario.postgres, scenario.settings, scenario.machine) =
        (given.postgres, given.settings.clone(), given.machine.clone());
    scenario.tables.first_mut()?.options.clone_from(&given.tables[table.relation.source].options);
    Some(scenario)
}

/// As after VACUUM FULL.
fn without_bloat(mut scenario: Scenario) -> Scenario {
    for table in &mut scenario.tables {
        (table.start, table.toast_start) = (None, None);
        table.indexes.iter_mut().for_each(|index| (index.pages, index.deleted_pages) = (None, 0));
    }
    scenario
}

fn forecast(mut scenario: Scenario) -> Option<TableReport> {
    scenario.duration = Some(FORECAST);
    let report = simulate(&scenario, RunOptions::default().with_less_effort()).ok()?;
    report.tables.into_iter().find(|table| table.source == 0 && !table.is_toast && !table.dropped)
}

fn waste(pages: f64, packed: f64) -> f64 {
    (1.0 - packed / pages.max(1.0)).max(0.0)
}

fn bloat(table: &Outlook<'_>, rebuilt: Option<&TableReport>) -> String {
    let Some((pages, packed)) = table.state.pages.zip(table.state.packed_pages) else {
        return "It cannot be told from the width of the rows. That takes a look by a role that may read the table."
            .to_owned();
    };
    let now =
        format!("Its heap has {}, of which {} is bloat.", human::pages(pages as u64), percent(waste(pages, packed)));
    let returns = rebuilt.map_or(0.0, |end| waste(end.heap_pages as f64, end.heap_pages_packed as f64));
    let verdict = match () {
        _ if rebuilt
            .is_some_and(|end| returns > waste(pages, packed) + SLIGHT && end.wasted_pages() as f64 >= FEW_PAGES) =>
        {
            format!(
                "It is growing: even after a rewrite, this traffic brings it to {} within 30 days.",
                percent(returns)
            )
        }
        _ if waste(pages, packed) < SLIGHT => return now,
        _ if rebuilt.is_none() => "It is old: nothing that was seen adds to it.".to_owned(),
        _ if returns + SLIGHT < waste(pages, packed) => {
            format!(
                "Much of it is old: after a rewrite, this traffic brings back only {} within 30 days.",
                percent(returns)
            )
        }
        _ => format!(
            "That is what this traffic needs: after a rewrite it is back at {} within 30 days.",
            percent(returns)
        ),
    };
    format!("{now} {verdict}")
}

fn outcome(end: &TableReport, knows_size: bool) -> String {
    let course = |sizes: &[u64], start: u64, last: u64| {
        let earlier = sizes.get(sizes.len() * 2 / 3).copied().unwrap_or(last);
        let verb = match () {
            _ if last as f64 > (1.0 + SLIGHT / 2.0) * earlier as f64 => "still growing, at",
            _ if (last as f64 - start as f64).abs() <= SLIGHT * start as f64 => "still at",
            _ => "settled at",
        };
        let size = if knows_size {
            human::pages(last)
        } else {
            format!("{} of today's size", percent(last as f64 / start.max(1) as f64))
        };
        format!("{verb} {size}")
    };
    format!(
        "In 30 days its heap is {} and its indexes are {}, after {} and with {} dead tuples on average.",
        course(&end.series.heap_pages, end.heap_pages_start, end.heap_pages),
        course(&end.series.index_pages, end.index_pages_start, end.index_pages),
        counted(end.autovacuums, "autovacuum"),
        number(end.dead_tuples_mean.round())
    )
}

fn hot(table: &Outlook<'_>, seen: Option<(&Database, &Definition)>, rules: Rules) -> String {
    let Some(totals) = table.state.totals.filter(|totals| totals.updates > 0.0) else {
        return "The input counts no updates of it.".to_owned();
    };
    let share = format!("{} of its updates are HOT.", percent(totals.hot_updates / totals.updates));
    let Some((database, definition)) = seen.filter(|_| totals.hot_updates < (1.0 - SLIGHT) * totals.updates) else {
        return share;
    };
    let statements = database.statements.last().into_iter().flatten();
    let is_own = |oid| oid == definition.oid || definition.ancestors.contains(&oid);
    let updates: Vec<_> =
        statements.filter(|it| is_own(it.oid) && matches!(it.verb, Verb::Update | Verb::Upsert)).collect();
    let all_rows: f64 = updates.iter().map(|update| update.rows).sum();
    let indexes = definition.indexes.iter().filter(|index| !(rules.brin_allows_hot && index.method == "brin"));
    let mut culprits: Vec<_> = indexes
        .flat_map(|index| {
            let columns =
                definition.columns.iter().filter(|column| index.read_columns().any(|number| number == column.number));
            let rows =
                |name: &String| updates.iter().filter(|it| it.columns.contains(name)).map(|it| it.rows).sum::<f64>();
            columns.map(|column| (rows(&column.name), &index.name, &column.name)).max_by(|a, b| a.0.total_cmp(&b.0))
        })
        .filter(|(rows, ..)| *rows > 0.0)
        .collect();
    culprits.sort_by(|a, b| b.0.total_cmp(&a.0));
    let named = culprits.iter().take(3).map(|(rows, index, column)| {
        format!("The index {index} reads {column}, which {} of the updates set.", percent(rows / all_rows))
    });
    let counters =
        database.relations.get(&definition.oid).and_then(|it| it.readings.last()).map(|last| last.state.counters);
    let moved = counters.and_then(|counters| counters.newpage_updates);
    let why = match () {
        _ if !culprits.is_empty() => named.collect::<Vec<_>>().join(" "),
        _ if all_rows > 0.0 || definition.indexes.is_empty() => {
            "No update sets an indexed column, so the others find no room on their page. A lower fillfactor helps."
                .to_owned()
        }
        _ if moved.is_some_and(|moved| totals.updates - totals.hot_updates - moved > SLIGHT * totals.updates) => {
            "Others had room on their page, so they change an indexed column. pg_stat_statements would tell which."
                .to_owned()
        }
        _ => "The others change an indexed column, or find no room on their page. pg_stat_statements would tell."
            .to_owned(),
    };
    format!("{share} {why}")
}

fn starts(table: &Outlook<'_>) -> String {
    let state = table.state;
    let way = |what: &str, now: Option<f64>, line: Option<f64>| {
        Some(format!(
            "{} {what} (it has {})",
            number(line?.round()),
            now.map_or("an unknown number".to_owned(), number)
        ))
    };
    let ordinary = [
        way("dead tuples", state.dead, table.vacuum_threshold),
        way("inserts", state.inserts_since_vacuum, table.insert_threshold),
    ];
    let forced = way("XIDs of age", state.xid_age, Some(table.policy.freeze_max_age as f64));
    let triggers: Vec<_> = ordinary.into_iter().flatten().filter(|_| table.policy.enabled).chain(forced).collect();
    let next = match table.next_vacuum_s {
        Some(0.0) => " It is due now.".to_owned(),
        next_s => {
            next_s.map(|next_s| format!(" At the rates seen it is due in {}.", duration(next_s))).unwrap_or_default()
        }
    };
    let off = if table.policy.enabled { "" } else { "Autovacuum is off for it. " };
    format!("{off}A vacuum starts at {}.{next}", triggers.join(", or "))
}

fn limits(vacuum: &VacuumReport) -> String {
    let (time, phases) = (vacuum.time, vacuum.phases);
    let parts = [("the cost delay", time.sleep_s), ("the device", time.io_s), ("the processor", time.cpu_s)];
    let (limit, limit_s) = parts.into_iter().fold(parts[0], |most, part| if part.1 > most.1 { part } else { most });
    let share = |part_s: f64| percent(part_s / vacuum.elapsed_s.max(1e-9));
    let passes = match vacuum.index_scans {
        0 => "It leaves the indexes alone.".to_owned(),
        1 => format!("The indexes take {}.", share(phases.vacuum_indexes_s)),
        passes => {
            format!("Its memory needs {passes} passes over the indexes, which take {}.", share(phases.vacuum_indexes_s))
        }
    };
    format!(
        "Its next vacuum takes {}, and {limit} accounts for {} of that. {passes}",
        duration(vacuum.elapsed_s),
        share(limit_s)
    )
}
