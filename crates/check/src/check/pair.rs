//! Which of a log's vacuums stand against which of a report's.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use vacsim::{Report, Scenario, SimTime};
use vacsim_ingest::log::{LoggedVacuum, Summary};
use vacsim_pg::Setting;
use vacsim_pg::page::PAGE_BYTES;

use super::figure::{Figure, Sample};

/// Lower OIDs belong to the catalogs.
const FIRST_USER_OID: u64 = 16_384;
const TOAST: &str = "TOAST tables";
/// The times of fewer vacuums than this say nothing of how long the server was watched.
const MIN_TIMED_VACUUMS: usize = 3;
/// A run within this factor of the log's length is long enough, and short enough.
const SAME_SPAN: f64 = 1.5;
/// A report has the peak of I/O over this time.
const PEAK_S: f64 = 10.0;
const MAX_SPAN_S: f64 = 366.0 * 86_400.0;

/// The vacuums of a log, kept for a check.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// By database and table. The database is empty where an entry does not name it.
    tables: BTreeMap<(String, String), Vec<Sample>>,
    pub(super) versions: Option<RangeInclusive<u8>>,
    pub(super) summary: Summary,
}

impl Trace {
    /// Keeps a vacuum, unless its entry was cut short. No report lists one of an empty TOAST table.
    pub fn add(&mut self, vacuum: LoggedVacuum) {
        self.versions = vacuum.versions.clone().or(self.versions.take());
        let is_empty = vacuum.pages_remain.or(vacuum.pages_scanned) == Some(0) && vacuum.pages_removed <= Some(0);
        let is_empty_toast = is_empty && vacuum.table.starts_with("pg_toast.");
        if !vacuum.cut_short && !is_empty_toast {
            let sample = Sample::real(&vacuum);
            self.tables.entry((vacuum.database.unwrap_or_default(), vacuum.table)).or_default().push(sample);
        }
    }

    /// Adds what the reader found besides.
    pub fn finish(self, summary: Summary) -> Self {
        Self { summary, ..self }
    }

    /// Moves all its times, as from the clock of its zone to UTC.
    pub fn shifted(mut self, seconds: f64) -> Self {
        self.tables.values_mut().flatten().for_each(|sample| *sample = sample.shifted(seconds));
        [&mut self.summary.first_at, &mut self.summary.last_at].into_iter().flatten().for_each(|at_s| *at_s += seconds);
        self
    }

    /// The most bytes a second that vacuums read and dirtied together, if each did so evenly and over ten seconds or more.
    pub(crate) fn peak_bytes_s(&self) -> Option<f64> {
        let ends = self.tables.values().flatten().flat_map(|sample| {
            let seconds = sample[Figure::ElapsedS].max(PEAK_S);
            let rate = (sample[Figure::BufferReads] + sample[Figure::BufferDirtied]) * f64::from(PAGE_BYTES) / seconds;
            [(sample.start_s, rate), (sample.start_s + seconds, -rate)]
        });
        let mut ends: Vec<_> = ends.filter(|(at_s, rate)| (at_s + rate).is_finite()).collect();
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        let rates = ends.iter().scan(0.0, |rate, (_, more)| {
            *rate += more;
            Some(*rate)
        });
        rates.reduce(f64::max)
    }

    /// Leaves out the vacuums that started before a time, in seconds since 1970. `None` if the log has nothing that late.
    pub fn since(mut self, time_s: f64) -> Option<Self> {
        let (first_at, _) = self.summary.first_at.zip(self.summary.last_at.filter(|last_at| *last_at > time_s))?;
        if first_at < time_s {
            // These sum up the whole log, and would blame what is over.
            (self.summary.tables, self.summary.horizon_warnings) = (Vec::new(), 0);
            self.summary.first_at = Some(time_s);
        }
        self.tables.values_mut().for_each(|samples| samples.retain(|sample| sample.start_s >= time_s));
        self.tables.retain(|_, samples| !samples.is_empty());
        Some(self)
    }

    /// Makes a scenario with a workload last about as long as the log. Tables grow and age, so the vacuums of a day are
    /// not those of its first ten minutes.
    pub fn match_duration(&self, scenario: &mut Scenario) {
        let vacuums = || self.tables.iter().filter(|((_, table), _)| !is_catalog(table)).flat_map(|(_, all)| all);
        let (Some((_, log_s)), Some(duration)) = (self.span(), scenario.duration) else { return };
        let is_about_as_long = (1.0 / SAME_SPAN..=SAME_SPAN).contains(&(duration.as_secs_f64() / log_s));
        if is_about_as_long || scenario.workloads.is_empty() || vacuums().count() < MIN_TIMED_VACUUMS || log_s < 1.0 {
            return;
        }
        // The log ends as a vacuum does, and its predicted twin may start a naptime later or take longer.
        let longest_s = vacuums().map(|sample| sample[Figure::ElapsedS]).fold(0.0, f64::max);
        let naptime_s = scenario.resolved_settings().map_or(0.0, |settings| settings.get(Setting::AutovacuumNaptime));
        let run_s = (log_s + naptime_s + longest_s / 4.0).min(SAME_SPAN * log_s).min(MAX_SPAN_S);
        scenario.duration = Some(SimTime::from_secs(run_s.ceil() as u64));
        if scenario.validate().is_err() {
            scenario.duration = Some(duration);
        }
    }

    /// When the log starts, in seconds since 1970, and how long it lasts.
    pub(crate) fn span(&self) -> Option<(f64, f64)> {
        let starts = self.tables.values().flatten().map(|sample| sample.start_s);
        let start = starts.fold(self.summary.first_at?, f64::min);
        Some((start, self.summary.last_at? - start))
    }
}

/// Or the TOAST table of one.
fn is_catalog(table: &str) -> bool {
    let toast_of = table.strip_prefix("pg_toast.pg_toast_").and_then(|oid| oid.parse::<u64>().ok());
    ["pg_catalog.", "information_schema."].iter().any(|schema| table.starts_with(schema))
        || toast_of.is_some_and(|oid| oid < FIRST_USER_OID)
}

impl From<vacsim_ingest::log::Log> for Trace {
    fn from(log: vacsim_ingest::log::Log) -> Self {
        let mut trace = Self::default();
        log.vacuums.into_iter().for_each(|vacuum| trace.add(vacuum));
        trace.finish(log.summary)
    }
}

/// A table on both sides. A log's partitions and TOAST tables cannot be told apart by name, so each kind is pooled.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pair {
    pub(super) database: String,
    pub(super) name: String,
    /// Its position in the scenario, unless it is the TOAST tables.
    pub(super) source: Option<usize>,
    pub(super) is_pool: bool,
    /// The real pages that one simulated page stands for.
    pub(super) scale: f64,
    /// In the order of their ends, with times from the log's start.
    pub(crate) real: Vec<Sample>,
    /// For each seed.
    pub(crate) predicted: Vec<Predicted>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Predicted {
    pub(crate) listed: Vec<Sample>,
    /// A long run does not list them all.
    pub(super) total: u64,
}

pub(crate) struct Pairing {
    pub(crate) pairs: Vec<Pair>,
    /// Tables of the log that the scenario lacks.
    pub(super) unmatched: Vec<String>,
    /// The vacuums of catalogs that it lacks.
    pub(super) catalog_vacuums: usize,
    pub(super) notes: Vec<String>,
}

pub(crate) fn pairing(scenario: &Scenario, reports: &[Report], trace: &Trace) -> Pairing {
    let mut pairing =
        Pairing { pairs: predicted(scenario, reports), unmatched: Vec::new(), catalog_vacuums: 0, notes: Vec::new() };
    let mut by_name = HashMap::<String, Vec<usize>>::new();
    for (at, pair) in pairing.pairs.iter().enumerate() {
        by_name.entry(pair.name.clone()).or_default().push(at);
    }
    // Exact databases come first, and then the tables with the most entries.
    let mut logged: Vec<_> =
        trace.tables.iter().map(|(key, samples)| (key, samples, pairing.candidates(&by_name, &key.1))).collect();
    logged.sort_by_key(|((database, _), samples, candidates)| {
        (!candidates.iter().any(|at| pairing.pairs[*at].database == *database), std::cmp::Reverse(samples.len()))
    });
    let (origin, mut taken_from) = (trace.span().map_or(0.0, |(start, _)| start), HashMap::new());
    for ((database, table), samples, candidates) in logged {
        let exact = candidates.iter().find(|at| pairing.pairs[**at].database == *database);
        // Every database has the catalogs.
        let found = exact.or(candidates.first().filter(|_| candidates.len() == 1 && !is_catalog(table)));
        match found.filter(|at| database.is_empty() || *taken_from.entry(**at).or_insert(database) == database) {
            Some(at) => {
                let timed = |sample: &Sample| sample.shifted(-origin);
                pairing.pairs[*at].real.extend(samples.iter().map(timed));
            }
            None if is_catalog(table) => pairing.catalog_vacuums += samples.len(),
            None => pairing.unmatched.push(format!("{database}.{table}").trim_start_matches('.').to_owned()),
        }
    }
    let renamed = taken_from.iter().filter(|(at, database)| pairing.pairs[**at].database != ***database).min();
    if let Some((at, database)) = renamed {
        let own = &pairing.pairs[*at].database;
        pairing.notes.push(format!("The log's database {database} was taken for the scenario's {own}."));
    }
    pairing.align_manual();
    pairing
}

fn predicted(scenario: &Scenario, reports: &[Report]) -> Vec<Pair> {
    let (mut pairs, mut positions) = (Vec::<Pair>::new(), HashMap::new());
    for (seed, report) in reports.iter().enumerate() {
        let mut of_table = HashMap::new();
        for table in &report.tables {
            let own = scenario.tables.get(table.source).filter(|_| !table.is_toast);
            let name = own.map_or(TOAST.to_owned(), |own| own.qualified_name());
            let at = *positions.entry((&table.database, name.clone())).or_insert_with(|| {
                let (database, source) = (table.database.clone(), own.map(|_| table.source));
                let predicted = vec![Predicted::default(); reports.len()];
                let is_pool = own.is_none_or(|own| own.partitions.is_some());
                pairs.push(Pair { database, name, source, is_pool, scale: 1.0, real: Vec::new(), predicted });
                pairs.len() - 1
            });
            pairs[at].scale = pairs[at].scale.max(table.sampling.scale);
            pairs[at].predicted[seed].total += table.totals.count;
            of_table.insert((&table.database, &table.table), at);
        }
        for vacuum in &report.vacuums {
            if let Some(at) = of_table.get(&(&vacuum.database, &vacuum.table)) {
                pairs[*at].predicted[seed].listed.push(Sample::predicted(vacuum));
            }
        }
    }
    pairs
}

impl Pairing {
    /// The pairs that a table of the log may belong to: by its name, or as a partition by the longest start of that.
    fn candidates(&self, by_name: &HashMap<String, Vec<usize>>, table: &str) -> Vec<usize> {
        let name = if table.starts_with("pg_toast.") && !is_catalog(table) { TOAST } else { table };
        let parent = |(at, _): (usize, &str)| by_name.get(&name[..at]).filter(|found| self.pairs[found[0]].is_pool);
        // A parent holds no rows, so a vacuum of it is not one of its partitions'.
        let itself = by_name.get(name).filter(|found| name == TOAST || !self.pairs[found[0]].is_pool);
        itself.or_else(|| name.rmatch_indices('_').find_map(parent)).cloned().unwrap_or_default()
    }

    /// A log has a manual VACUUM only if that was VERBOSE, and a scenario only if it says so.
    fn align_manual(&mut self) {
        let mut left_out = [false; 2];
        for Pair { real, predicted, .. } in &mut self.pairs {
            real.sort_by(|a, b| a.end_s().total_cmp(&b.end_s()));
            let has_manual = |samples: &[Sample]| samples.iter().any(|sample| !sample.automatic);
            let sides = [has_manual(real), predicted.iter().any(|seed| has_manual(&seed.listed))];
            if sides[0] != sides[1] {
                left_out[usize::from(sides[1])] = true;
                real.retain(|sample| sample.automatic);
                for Predicted { listed, total } in predicted {
                    *total = total.saturating_sub(listed.iter().filter(|sample| !sample.automatic).count() as u64);
                    listed.retain(|sample| sample.automatic);
                }
            }
        }
        let why = [
            "The log's manual VACUUMs were left out, because the scenario has none of those tables.",
            "The scenario's manual VACUUMs were left out, because the log has none; only VERBOSE writes an entry.",
        ];
        self.notes.extend(why.into_iter().zip(left_out).filter(|(_, is)| *is).map(|(why, _)| why.to_owned()));
    }
}
