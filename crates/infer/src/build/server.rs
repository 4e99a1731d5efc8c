//! What holds for the whole server: its version, settings, databases and use of XIDs.

use std::collections::BTreeSet;

use vacsim::scenario::{DEFAULT_DATABASE, Table, limits};
use vacsim::{Major, Scenario};
use vacsim_ingest::statistics::{Pulse, Server, State, Statistics};
use vacsim_pg::page::PAGE_BYTES;
use vacsim_pg::{Setting, Settings, Zone, human};

use super::origin;
use crate::math::{median, ratio, rounded, some_of};
use crate::observed::Observed;

/// Values of `pg_settings.source` that mask the value which autovacuum's workers have.
const OF_THE_SESSION: [&str; 4] = ["user", "database user", "client", "session"];

/// A scenario without tables.
pub(crate) fn scenario(statistics: &Statistics, notes: &mut Vec<String>) -> Scenario {
    let mut scenario = Scenario::new(Major::default());
    scenario.cluster.warm = true;
    let Some(server) = &statistics.server else { return scenario };
    let number = server.version / 10_000;
    scenario.postgres = Major::try_from(i64::from(number)).unwrap_or_else(|_| {
        notes.push(format!("The server runs PostgreSQL {number}, which is simulated as {}.", Major::NEWEST));
        Major::NEWEST
    });
    settings(server, &mut scenario, notes);
    let views = statistics.databases.values().filter_map(|database| database.view.as_ref());
    // A database that was not read has no tables here, so its catalogs stand for its age.
    let unread = || origin::unread(statistics, server);
    let oldest = |ages: &mut dyn Iterator<Item = u32>| u64::from(ages.max().unwrap_or_default()).min(limits::AGE);
    let mut xid_ages = views.map(|view| view.catalog_xid_age).chain(unread().filter_map(|entry| entry.xid_age));
    scenario.cluster.catalog_xid_age = oldest(&mut xid_ages);
    scenario.cluster.catalog_multixact_age = oldest(&mut unread().filter_map(|entry| entry.multixact_age));
    scenario.cluster.multixact_members = multixact_members(statistics);
    scenario
}

/// The mean members of a multixact: between two checkpoints if two were seen, and else since the cluster was made.
fn multixact_members(statistics: &Statistics) -> Option<f64> {
    let (first, last) = (statistics.checkpoints.first()?, statistics.checkpoints.last()?);
    let recent = (last.next_member - first.next_member, last.next_multixact - first.next_multixact);
    let means = [recent, (last.next_member, last.next_multixact)]
        .map(|(members, count)| (count >= 100.0).then(|| members / count));
    // A count that has wrapped around gives a mean that no multixact can have.
    means.into_iter().flatten().find(|mean| (2.0..=f64::from(limits::CLIENTS)).contains(mean)).map(rounded)
}

/// Those that bear on vacuum and are not at their default.
fn settings(server: &Server, scenario: &mut Scenario, notes: &mut Vec<String>) {
    for (_, definition) in Setting::all(scenario.postgres) {
        let name = definition.name;
        let Some((value, source)) = server.settings.get(name) else { continue };
        let value = value.as_str().into();
        if OF_THE_SESSION.contains(&source.as_str()) {
            notes.push(format!("This login has its own {name}, which hides the server's; the default is assumed."));
            continue;
        }
        if source == "database" {
            notes.push(format!("{name} is that of the database {:?}, and is taken for all.", server.database));
        }
        match Settings::new(scenario.postgres).set(name, &value).and_then(|_| definition.parse(&value)) {
            Ok(number) if number == definition.default => {}
            Ok(number) => drop(scenario.settings.insert(name.to_owned(), definition.show(number))),
            Err(error) => notes.push(format!("A setting was left out: {error}.")),
        }
    }
    if let Some((bytes, _)) = server.settings.get("block_size").filter(|(bytes, _)| *bytes != PAGE_BYTES.to_string()) {
        notes.push(format!("The server's pages have {bytes} bytes and vacsim's have {PAGE_BYTES}, so sizes are off."));
    }
}

/// The server's own, if its name is known and gives the offset that it stated.
pub(crate) fn time_zone(statistics: &Statistics, at_s: f64) -> Option<Zone> {
    let server = statistics.server.as_ref()?;
    let offset_s = server.utc_offset_s.unwrap_or_default().clamp(-50_400.0, 50_400.0) as i32 / 60 * 60;
    let named = server.time_zone.as_ref().and_then(|name| name.parse::<Zone>().ok());
    Some(named.filter(|zone| zone.offset_s(at_s as i64) == offset_s).unwrap_or(Zone::Fixed(offset_s)))
}

/// The comment at the top of the file.
pub(crate) fn heading(statistics: &Statistics, window_s: f64) -> String {
    let window = human::duration(window_s);
    let source = match &statistics.server {
        Some(Server { version, role, .. }) => format!(
            "Made from {window} of the statistics of PostgreSQL {}.{}, as the role {role:?} sees them.\n\
             The clock starts at the last sample.",
            version / 10_000,
            version % 10_000
        ),
        None if window_s == 0.0 => "Made from a snapshot or a log. The clock starts at its last figures.".to_owned(),
        None => format!("Made from a history of {window}. The clock starts at its first row."),
    };
    source + "\nA value that was not measured has a comment that starts with \"inferred\"."
}

/// The first sentences of `inferred`.
pub(crate) fn assumptions(statistics: &Statistics, scenario: &Scenario, window_s: f64) -> Vec<String> {
    let mut sentences = Vec::new();
    match &statistics.server {
        None => sentences.push(format!(
            "The input names no version or settings, so it is taken to be of PostgreSQL {} with {}; \
             --postgres, --conf and --set say otherwise.",
            scenario.postgres,
            if scenario.settings.is_empty() { "default settings" } else { "the settings given" }
        )),
        Some(server) => {
            sentences.push(if window_s > 0.0 {
                let window = human::duration(window_s);
                format!("The rates of {window} are taken to go on for ever; a job outside that window is missing.")
            } else {
                "There is only one sample, so no rate is known and the scenario has no workload.".to_owned()
            });
            let unread = server.databases.iter().filter(|entry| !entry.template && entry.name != DEFAULT_DATABASE);
            let unread = unread.filter(|entry| !statistics.databases.contains_key(&entry.name));
            let unread: Vec<_> = unread.map(|entry| entry.name.clone()).collect();
            if !unread.is_empty() {
                let names = some_of(&unread);
                sentences.push(format!("Some databases were not read, and count as empty ({names})."));
            }
        }
    }
    if scenario.machine == Default::default() {
        sentences.push("The machine is the default profile; `vacsim calibrate` fits one to a log.".to_owned());
    }
    sentences
}

/// Databases that have no table in the scenario but take the launcher's turns.
pub(crate) fn other_databases(statistics: &Statistics, scenario: &Scenario) -> Vec<String> {
    let mut known: BTreeSet<_> = scenario.tables.iter().map(Table::database).collect();
    known.extend([DEFAULT_DATABASE, "template0", "template1"]);
    let all = statistics.server.iter().flat_map(|server| &server.databases);
    all.filter(|entry| known.insert(&entry.name)).map(|entry| entry.name.clone()).collect()
}

pub(crate) fn xid_rate(statistics: &Statistics, tables: &[Observed<'_>]) -> Option<f64> {
    let tables = &tables.iter().collect::<Vec<_>>();
    counter_rate(statistics, |pulse| pulse.next_xid as f64).or_else(|| ageing(tables, |state| state.xid_age))
}

pub(crate) fn multixact_rate(statistics: &Statistics, tables: &[&Observed<'_>]) -> f64 {
    let rate = counter_rate(statistics, |pulse| pulse.next_multixact as f64);
    rounded(rate.or_else(|| ageing(tables, |state| state.multixact_age)).unwrap_or_default())
}

fn counter_rate(statistics: &Statistics, counter: impl Fn(&Pulse) -> f64) -> Option<f64> {
    let by_time = |a: &&Pulse, b: &&Pulse| a.at_s.total_cmp(&b.at_s);
    let (first, last) = (statistics.pulses.iter().min_by(by_time)?, statistics.pulses.iter().max_by(by_time)?);
    Some(ratio(counter(last) - counter(first), last.at_s - first.at_s).clamp(0.0, limits::RATE))
}

/// A history shows the rate in its tables' ages, which rise with it except when a vacuum ends.
fn ageing(tables: &[&Observed<'_>], age: impl Fn(&State) -> u32) -> Option<f64> {
    let of_table = |observed: &&Observed<'_>| {
        let (mut rise, mut seconds) = (0.0, 0.0);
        for pair in observed.readings.windows(2) {
            if let Some(step) = age(&pair[1].state).checked_sub(age(&pair[0].state)) {
                (rise, seconds) = (rise + f64::from(step), seconds + pair[1].at_s - pair[0].at_s);
            }
        }
        (rise > 0.0).then(|| ratio(rise, seconds).min(limits::RATE))
    };
    median(tables.iter().filter_map(of_table).collect())
}
