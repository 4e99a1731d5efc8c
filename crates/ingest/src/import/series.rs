//! Series of a monitoring system: Prometheus's JSON, an exporter's page of metrics, and the headings of Grafana's CSV.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::field::{Field, Figure};

/// What a series is about.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Series {
    pub(super) figure: Figure,
    pub(super) source: Source,
    pub(super) database: Option<String>,
    pub(super) schema: Option<String>,
    /// `None` for a figure about a database.
    pub(super) table: Option<String>,
}

/// The labels that tell servers apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Source {
    pub(super) instance: Option<String>,
    pub(super) server: Option<String>,
}

pub(super) type Labels = BTreeMap<String, String>;

impl Source {
    pub(super) fn of(labels: &Labels) -> Self {
        // Beside `real_dbname`, `dbname` is pgwatch's name for what it watches.
        match labels.get("dbname").filter(|_| labels.contains_key("real_dbname")) {
            Some(name) => Self { instance: None, server: Some(name.clone()) },
            None => Self { instance: labels.get("instance").cloned(), server: labels.get("server").cloned() },
        }
    }
}

impl Series {
    pub(super) fn labelled(labels: &Labels) -> Option<Self> {
        // An agent adds labels such as `name` and `namespace`, which are not PostgreSQL's.
        let label = |names: &[&str]| names.iter().find_map(|name| labels.get(*name)).cloned();
        let series = Self {
            figure: Field::of_metric(labels.get("__name__")?)?,
            source: Source::of(labels),
            database: label(&["real_dbname", "datname", "dbname", "database", "db"]),
            schema: label(&["schemaname", "schema", "nspname"]),
            table: label(&["relname", "table_name", "tablename", "table"]),
        };
        let is_age = matches!(series.figure, Figure::XidAge | Figure::MultixactAge);
        let is_wanted = series.table.is_some() || (is_age && series.database.is_some());
        (is_wanted && labels.get("is_part_root").is_none_or(|flag| flag == "0")).then_some(series)
    }

    /// From `metric{label="value"}`, or from a legend such as `orders n_dead_tup`.
    pub(super) fn headed(heading: &str) -> Option<Self> {
        if heading.contains('{') {
            return labels(heading).filter(|(_, rest)| rest.is_empty()).and_then(|(labels, _)| Self::labelled(&labels));
        }
        let words: Vec<_> = heading.split([' ', ':']).filter(|word| !["", "-"].contains(word)).collect();
        let figure = |word: &str| Field::of_metric(word).filter(|_| word.contains("n_"));
        let (figure, table) = match words[..] {
            [a, b] => figure(a).map(|figure| (figure, b)).or_else(|| Some((figure(b)?, a)))?,
            _ => return None,
        };
        let is_name = table.starts_with(char::is_alphabetic)
            && Field::of_metric(table).filter(|_| table.contains("n_")).is_none();
        is_name.then(|| Self {
            figure,
            source: Source::default(),
            database: None,
            schema: None,
            table: Some(table.to_owned()),
        })
    }
}

/// The labels of `metric{a="b", c="d"}`, with the metric as `__name__`, and the text after them.
pub(super) fn labels(text: &str) -> Option<(Labels, &str)> {
    let (metric, mut rest) = text.split_once('{')?;
    if !metric.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c)) {
        return None;
    }
    let mut labels = Labels::from([("__name__".to_owned(), metric.to_owned())]);
    loop {
        rest = rest.trim_start_matches([',', ' ']);
        if let Some(after) = rest.strip_prefix('}') {
            return Some((labels, after.trim()));
        }
        let (name, quoted) = rest.split_once('=')?;
        // Prometheus quotes a label's value as JSON does.
        let mut values = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        labels.insert(name.trim().to_owned(), values.next()?.ok()?);
        rest = &quoted[values.byte_offset()..];
    }
}

/// An answer of Prometheus's `query_range` or `query`.
#[derive(Deserialize)]
pub(super) struct Answer {
    #[serde(default)]
    pub(super) data: Data,
    pub(super) error: Option<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct Data {
    pub(super) result: Vec<Samples>,
}

#[derive(Deserialize)]
pub(super) struct Samples {
    pub(super) metric: Labels,
    #[serde(default)]
    values: Box<[(f64, Sample)]>,
    value: Option<(f64, Sample)>,
}

/// A number in a string. It is parsed at once, since an export has millions.
#[derive(Clone, Copy, Deserialize)]
#[serde(from = "String")]
struct Sample(f64);

impl From<String> for Sample {
    fn from(text: String) -> Self {
        Self(text.parse().unwrap_or(f64::NAN))
    }
}

impl Samples {
    /// Times and values. Prometheus writes NaN where a value is missing.
    pub(super) fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        let points = self.values.iter().chain(&self.value);
        points.map(|(at_s, sample)| (*at_s, sample.0)).filter(|(_, value)| value.is_finite())
    }
}
