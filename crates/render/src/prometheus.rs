//! Diagnoses as gauges in Prometheus's text format, for a scrape, node_exporter's textfile collector or a Pushgateway.

use std::collections::BTreeMap;

use vacsim_advisor::Severity;
use vacsim_diagnose::watched::Watched;
use vacsim_diagnose::{Diagnosis, TableStatus};
use vacsim_pg::page::PAGE_BYTES;

type Labels<'a> = Vec<(&'static str, &'a str)>;

/// The series of each metric, in the order in which the metrics were first named.
#[derive(Default)]
struct Gauges {
    metrics: Vec<(&'static str, &'static str, BTreeMap<String, f64>)>,
    /// The label of the server whose series are being added.
    server: Option<String>,
}

/// A figure that is not known has no sample. The series of a watched server have its name as the label `server`.
pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    page([diagnosis].into_iter().chain(&diagnosis.other_servers))
}

/// The same for the servers of a watch.
pub fn servers(servers: &[Diagnosis]) -> String {
    page(servers.iter())
}

fn page<'a>(servers: impl Iterator<Item = &'a Diagnosis>) -> String {
    let mut gauges = Gauges::default();
    for diagnosis in servers {
        gauges.server = diagnosis.watched.as_ref().map(|watched| watched.server.clone());
        if let Some(watched) = &diagnosis.watched {
            gauges.of_health(watched, diagnosis.at);
            // Counts of 0 would say that nothing is wrong with a server that was never seen.
            if diagnosis.at.is_none() {
                continue;
            }
            gauges.of_past_and_future(watched);
        }
        gauges.of_server(diagnosis);
        gauges.of_tables(&diagnosis.tables);
    }
    gauges.finish()
}

fn whole(figure: Option<u64>) -> Option<f64> {
    figure.map(|figure| figure as f64)
}

fn name(name: &Option<String>) -> &str {
    name.as_deref().unwrap_or_default()
}

impl Gauges {
    fn of_health(&mut self, watched: &Watched, diagnosed_at: Option<f64>) {
        self.one("up", "1 if the last try gave a sample, and none is overdue.", Some(watched.is_up().into()));
        self.one("first_sample_timestamp_seconds", "When the watch began.", watched.since);
        self.one("last_sample_timestamp_seconds", "When the last sample was stored.", watched.sampled_at);
        self.one("diagnosis_timestamp_seconds", "The time of the sample that the findings are about.", diagnosed_at);
    }

    fn of_past_and_future(&mut self, watched: &Watched) {
        let made = watched.forecast.as_ref().filter(|forecast| forecast.error.is_none());
        self.one("forecast_timestamp_seconds", "When the last forecast was made.", made.map(|forecast| forecast.at));
        // Of several findings of one kind, the soonest stands.
        let deadlines = watched.deadlines().iter().rev();
        self.add(
            "deadline_seconds",
            "Time until a finding of the forecast first holds; 86400 is a day.",
            deadlines.map(|it| (vec![("kind", &*it.kind), ("severity", it.severity.name())], Some(it.days * 86_400.0))),
        );
        for score in &watched.scores {
            let length = score.length_s.to_string();
            let of = |figure| [(vec![("length_seconds", length.as_str())], Some(figure))];
            self.add("forecast_score_ratio", "The share of recent forecasts' figures in tolerance.", of(score.share()));
            self.add("forecast_figures", "The figures that the score rests on.", of(score.figures as f64));
        }
        self.one("changes", "Changes of tables' behaviour in the last 15 days.", Some(watched.changes.len() as f64));
        let changes = watched.changes.iter().map(|change| {
            (
                vec![("database", &*change.database), ("table", &*change.table), ("figure", change.figure)],
                Some(change.at),
            )
        });
        self.add("table_change_timestamp_seconds", "When a table's behaviour changed.", changes);
    }

    fn of_server(&mut self, diagnosis: &Diagnosis) {
        let counts = [Severity::Notice, Severity::Warning, Severity::Critical].map(|severity| {
            let count = diagnosis.findings.iter().filter(|finding| finding.severity == severity).count();
            (vec![("severity", severity.name())], Some(count as f64))
        });
        self.add("findings", "Findings of each severity.", counts);
        let kinds = diagnosis
            .findings
            .iter()
            .map(|finding| (vec![("kind", finding.kind.name()), ("severity", finding.severity.name())], Some(1.0)));
        self.add("finding", "1 for each kind and severity of finding.", kinds);
        let blind_spots = (diagnosis.unseen.len() + diagnosis.unread.len()) as f64;
        self.one("blind_spots", "Things that could not be seen, and may hide trouble.", Some(blind_spots));
        let to_stop = diagnosis.days_to_stop.map(|days| days * 86_400.0);
        self.one("xid_stop_seconds", "Time until writes are refused, if nothing more is frozen.", to_stop);

        for database in &diagnosis.databases {
            let of = |age| [(vec![("database", name(&database.database))], whole(age))];
            self.add("database_xid_age", "age(datfrozenxid).", of(database.xid_age));
            self.add("database_multixact_age", "mxid_age(datminmxid).", of(database.multixact_age));
        }
        let holders = diagnosis.holders.iter().filter(|holder| holder.open);
        let holders = holders
            .map(|holder| (vec![("kind", holder.kind.name()), ("name", holder.name.as_str())], whole(holder.xid_age)));
        self.add("holder_xid_age", "The age of what a holder of the horizon holds.", holders);
        let running = diagnosis.running.iter().map(|it| {
            (vec![("database", name(&it.database)), ("table", &*it.table), ("phase", &*it.phase)], it.remaining_s)
        });
        self.add("vacuum_remaining_seconds", "Time that a running vacuum still needs.", running);
    }

    fn of_tables(&mut self, all: &[TableStatus]) {
        let mut tables = |metric, help, figure: &dyn Fn(&TableStatus) -> Option<f64>| {
            let samples =
                all.iter().map(|it| (vec![("database", name(&it.database)), ("table", &*it.table)], figure(it)));
            self.add(metric, help, samples);
        };
        tables("table_dead_tuples", "n_dead_tup.", &|table| whole(table.dead_tuples));
        tables("table_vacuum_threshold", "The dead tuples above which the table is due.", &|table| {
            whole(table.vacuum_threshold)
        });
        tables("table_inserts_since_vacuum", "n_ins_since_vacuum.", &|table| whole(table.inserts_since_vacuum));
        tables("table_insert_threshold", "The inserts above which the table is due.", &|table| {
            whole(table.insert_threshold)
        });
        tables("table_xid_age", "age(relfrozenxid).", &|table| whole(table.xid_age));
        tables("table_heap_bytes", "The size of the heap.", &|table| {
            whole(table.heap_pages).map(|pages| pages * f64::from(PAGE_BYTES))
        });
        tables("table_bloat_ratio", "The share of the heap that a rewrite would give back.", &|table| {
            table.bloat_share
        });
        tables("table_index_bloat_ratio", "The share of the B-trees that REINDEX would give back.", &|table| {
            table.index_bloat_share
        });
        tables("table_next_vacuum_seconds", "Time until the table is due.", &|table| table.next_vacuum_s);
        tables("table_next_vacuum_duration_seconds", "How long its next vacuum will take.", &|table| {
            table.next_vacuum_takes_s
        });
    }

    fn one(&mut self, metric: &'static str, help: &'static str, value: Option<f64>) {
        self.add(metric, help, [(vec![], value)]);
    }

    /// Prometheus refuses a page that has a series twice, so the last sample of each stands.
    fn add<'a>(
        &mut self,
        metric: &'static str,
        help: &'static str,
        samples: impl IntoIterator<Item = (Labels<'a>, Option<f64>)>,
    ) {
        let escaped = |value: &str| {
            value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace(char::is_control, "\u{fffd}")
        };
        let pair = |(name, value): (&str, &str)| format!("{name}=\"{}\"", escaped(value));
        let written = |labels: Labels<'_>| {
            let server = self.server.iter().map(|server| pair(("server", server)));
            let pairs: Vec<_> = server.chain(labels.into_iter().map(pair)).collect();
            if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
        };
        let series = samples
            .into_iter()
            .filter_map(|(labels, value)| Some((written(labels), value.filter(|value| value.is_finite())?)));
        match self.metrics.iter_mut().find(|(name, ..)| *name == metric) {
            Some((.., known)) => known.extend(series),
            None => self.metrics.push((metric, help, series.collect())),
        }
    }

    fn finish(self) -> String {
        let mut out = String::new();
        for (metric, help, series) in self.metrics.into_iter().filter(|(.., series)| !series.is_empty()) {
            out += &format!("# HELP vacsim_{metric} {help}\n# TYPE vacsim_{metric} gauge\n");
            out.extend(series.into_iter().map(|(labels, value)| format!("vacsim_{metric}{labels} {value}\n")));
        }
        out
    }
}
