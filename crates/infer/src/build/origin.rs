//! `[origin]`: the server's name, who manages it, and the databases that were not read.

use vacsim::Scenario;
use vacsim::scenario::{Origin, Provider};
use vacsim_ingest::statistics::{DatabaseEntry, Server, Statistics};
use vacsim_pg::{Setting, human};

use crate::math::ratio;

/// The starts of the signs of each provider. One that is built on another comes before it.
const SIGNS: [(Provider, &[&str]); 7] = [
    (Provider::Aurora, &["function aurora_version"]),
    (Provider::Rds, &["role rds", "setting rds"]),
    (Provider::AlloyDb, &["role alloydb", "setting alloydb"]),
    (Provider::CloudSql, &["role cloudsql", "setting cloudsql"]),
    (Provider::Azure, &["role azure", "setting azure"]),
    (Provider::Cnpg, &["role streaming_replica", "setting cnpg"]),
    (Provider::Patroni, &["application Patroni"]),
];
const TABLE_MAKERS: [&str; 3] = ["citus", "pg_partman", "timescaledb"];
/// A database that was not read is busy if it writes this many rows a second, and a tenth as many as those that were.
const BUSY_ROWS_S: f64 = 50.0;

/// What the statistics say of the server itself, for a scenario that starts at `start_s`.
pub fn describe(statistics: &Statistics, scenario: &Scenario, start_s: f64) -> Origin {
    let mut origin = Origin::default();
    origin.at_s = Some(start_s as i64);
    let Some(server) = &statistics.server else { return origin };
    origin.server = statistics.server_name().map(str::to_owned);
    origin.utc_offset_s = server.utc_offset_s.unwrap_or_default().clamp(-86_400.0, 86_400.0) as i32;
    let shows = |starts: &[&str]| server.signs.iter().any(|sign| starts.iter().any(|start| sign.starts_with(start)));
    origin.provider = SIGNS.iter().find(|(_, starts)| shows(starts)).map(|(provider, _)| *provider);
    origin.alter_system = server.settings.get("allow_alter_system").map(|(value, _)| value == "on");
    let is_adaptive = |name: &str| name.contains("adaptive_autovacuum") || name == "enable_google_adaptive_autovacuum";
    origin.adaptive_autovacuum = server.settings.iter().any(|(name, (value, _))| is_adaptive(name) && value == "on");
    let names = Setting::all(scenario.postgres).map(|(_, definition)| definition.name);
    let is_fixed = |name: &&str| server.settings.get(*name).is_some_and(|(_, source)| source == "command line");
    origin.command_line = names.filter(is_fixed).map(str::to_owned).collect();
    let is_modelled = |name: &str| Setting::find(name, scenario.postgres).is_ok();
    origin.setting_files = server.setting_files.clone().into_iter().filter(|(name, _)| is_modelled(name)).collect();
    origin.pending_restart.clone_from(&server.pending_restart);
    let views = || statistics.databases.values().filter_map(|database| database.view.as_ref());
    let is_installed = |name: &&str| views().any(|view| view.extensions.iter().any(|extension| extension == name));
    origin.extensions = TABLE_MAKERS.into_iter().filter(is_installed).map(str::to_owned).collect();
    origin.unexplained = unread(statistics, server).filter_map(|entry| concern(statistics, scenario, entry)).collect();
    origin
}

/// The databases whose tables were not seen, the templates among them.
pub(crate) fn unread<'a>(statistics: &'a Statistics, server: &'a Server) -> impl Iterator<Item = &'a DatabaseEntry> {
    server.databases.iter().filter(|entry| !statistics.databases.contains_key(&entry.name))
}

/// Why a run cannot speak for a database that was not read, if it is overdue for freezing or is busy.
fn concern(statistics: &Statistics, scenario: &Scenario, entry: &DatabaseEntry) -> Option<String> {
    let settings = scenario.resolved_settings().ok()?;
    let ages = [
        ("an XID", entry.xid_age, Setting::AutovacuumFreezeMaxAge),
        ("a multixact", entry.multixact_age, Setting::AutovacuumMultixactFreezeMaxAge),
    ];
    let overdue = ages
        .into_iter()
        .find_map(|(kind, age, limit)| Some((kind, age.filter(|age| f64::from(*age) > settings.get(limit))?)));
    if let Some((kind, age)) = overdue {
        let (name, age) = (&entry.name, human::number(age.into()));
        return Some(format!(
            "The database {name:?} was not read, and has {kind} age of {age}, which is overdue for freezing."
        ));
    }
    let (first, last) = (statistics.pulses.first()?, statistics.pulses.last()?);
    let writes_s =
        |name: &String| Some(ratio(last.writes.get(name)? - first.writes.get(name)?, last.at_s - first.at_s));
    let (own, read): (f64, f64) = (writes_s(&entry.name)?, statistics.databases.keys().filter_map(writes_s).sum());
    (own >= BUSY_ROWS_S.max(read / 10.0)).then(|| {
        format!("The database {:?} was not read, and writes {} rows a second.", entry.name, human::number(own.round()))
    })
}
