//! A diagnosis as gauges in Prometheus's text format, for node_exporter's textfile collector or a Pushgateway.

use std::collections::BTreeMap;

use vacsim_advisor::Severity;
use vacsim_diagnose::{Diagnosis, TableStatus};
use vacsim_pg::page::PAGE_BYTES;

type Labels<'a> = Vec<(&'static str, &'a str)>;

/// A figure that is not known has no sample.
pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    let mut out = String::new();
    let whole = |figure: Option<u64>| figure.map(|figure| figure as f64);
    let counts = [Severity::Notice, Severity::Warning, Severity::Critical].map(|severity| {
        let count = diagnosis.findings.iter().filter(|finding| finding.severity == severity).count();
        (vec![("severity", severity.name())], Some(count as f64))
    });
    gauge(&mut out, "findings", "Findings of each severity.", counts);
    let kinds = diagnosis
        .findings
        .iter()
        .map(|finding| (vec![("kind", finding.kind.name()), ("severity", finding.severity.name())], Some(1.0)));
    gauge(&mut out, "finding", "1 for each kind and severity of finding.", kinds);
    gauge(
        &mut out,
        "blind_spots",
        "Things that could not be seen, and may hide trouble.",
        [(vec![], Some((diagnosis.unseen.len() + diagnosis.unread.len()) as f64))],
    );
    let to_stop = [(vec![], diagnosis.days_to_stop.map(|days| days * 86_400.0))];
    gauge(&mut out, "xid_stop_seconds", "Time until writes are refused, if nothing more is frozen.", to_stop);

    let databases =
        || diagnosis.databases.iter().map(|database| (vec![("database", name(&database.database))], database));
    gauge(
        &mut out,
        "database_xid_age",
        "age(datfrozenxid).",
        databases().map(|(labels, database)| (labels, whole(database.xid_age))),
    );
    gauge(
        &mut out,
        "database_multixact_age",
        "mxid_age(datminmxid).",
        databases().map(|(labels, database)| (labels, whole(database.multixact_age))),
    );
    let holders = diagnosis.holders.iter().filter(|holder| holder.open);
    let holders = holders
        .map(|holder| (vec![("kind", holder.kind.name()), ("name", holder.name.as_str())], whole(holder.xid_age)));
    gauge(&mut out, "holder_xid_age", "The age of what a holder of the horizon holds.", holders);
    let running = diagnosis.running.iter().map(|vacuum| {
        (
            vec![
                ("database", name(&vacuum.database)),
                ("table", vacuum.table.as_str()),
                ("phase", vacuum.phase.as_str()),
            ],
            vacuum.remaining_s,
        )
    });
    gauge(&mut out, "vacuum_remaining_seconds", "Time that a running vacuum still needs.", running);

    let mut tables = |metric, help, figure: &dyn Fn(&TableStatus) -> Option<f64>| {
        let samples = diagnosis
            .tables
            .iter()
            .map(|table| (vec![("database", name(&table.database)), ("table", table.table.as_str())], figure(table)));
        gauge(&mut out, metric, help, samples);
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
    tables("table_bloat_ratio", "The share of the heap that a rewrite would give back.", &|table| table.bloat_share);
    tables("table_index_bloat_ratio", "The share of the B-trees that REINDEX would give back.", &|table| {
        table.index_bloat_share
    });
    tables("table_next_vacuum_seconds", "Time until the table is due.", &|table| table.next_vacuum_s);
    tables("table_next_vacuum_duration_seconds", "How long its next vacuum will take.", &|table| {
        table.next_vacuum_takes_s
    });
    out
}

fn name(name: &Option<String>) -> &str {
    name.as_deref().unwrap_or_default()
}

/// Prometheus refuses a page that has a series twice, so the last sample of each stands.
fn gauge<'a>(out: &mut String, metric: &str, help: &str, samples: impl IntoIterator<Item = (Labels<'a>, Option<f64>)>) {
    let escaped = |value: &str| {
        value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace(char::is_control, "\u{fffd}")
    };
    let written = |labels: Labels<'_>| {
        let pairs: Vec<_> = labels.into_iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
        if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
    };
    let series: BTreeMap<_, _> = samples
        .into_iter()
        .filter_map(|(labels, value)| Some((written(labels), value.filter(|value| value.is_finite())?)))
        .collect();
    if !series.is_empty() {
        *out += &format!("# HELP vacsim_{metric} {help}\n# TYPE vacsim_{metric} gauge\n");
        out.extend(series.into_iter().map(|(labels, value)| format!("vacsim_{metric}{labels} {value}\n")));
    }
}
