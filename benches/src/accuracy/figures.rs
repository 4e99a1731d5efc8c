//! The figures by which a run is judged. A report and a recorded run have one shape, so both are read as JSON.

use std::collections::BTreeMap;

use serde_json::Value;
use vacsim_check::Figure;

use super::Tolerance::{self, Sum};

/// By subject and name.
pub(super) type Figures = BTreeMap<(String, &'static str), (f64, Tolerance)>;

/// Keys of a vacuum, each with the figure of `vacsim check` that it is.
const OF_A_VACUUM: [(&str, Figure); 14] = [
    ("aggressive", Figure::Aggressive),
    ("wraparound", Figure::Wraparound),
    ("index_scans", Figure::IndexScans),
    ("pages_removed", Figure::PagesRemoved),
    ("pages_remain", Figure::PagesRemain),
    ("pages_scanned", Figure::PagesScanned),
    ("pages_frozen", Figure::PagesFrozen),
    ("lp_dead_pages", Figure::LpDeadPages),
    ("lp_dead_items", Figure::LpDeadItems),
    ("tuples_removed", Figure::TuplesRemoved),
    ("tuples_not_removable", Figure::TuplesNotRemovable),
    ("buffer_reads", Figure::BufferReads),
    ("buffer_dirtied", Figure::BufferDirtied),
    ("wal_records", Figure::WalRecords),
];
/// `vacsim check` does not compare the size of the dead-TID store, which only a progress view shows.
const DEAD_TID_BYTES: Tolerance = Sum(0.02, 0.0);
/// The share by which images and WAL may be off while a checkpoint runs.
const SHARE_WITH_CHECKPOINTS: f64 = 0.25;

/// The tolerance that `vacsim check` has on an idle table, raised to a share and widened by an amount.
fn widened(figure: Figure, min_share: f64, extra: f64) -> Tolerance {
    figure.tolerance(false).map_or(Tolerance::Shown, |own| Sum(own.share.max(min_share), own.slack + extra))
}

fn checked(figure: Figure) -> Tolerance {
    widened(figure, 0.0, 0.0)
}

/// What a recording says of its own noise.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    /// Time spent awake depends on the machine, while time in cost delays does not.
    pub(super) cpu_s: f64,
    /// Which pages get an image depends on just when a checkpoint starts.
    pub(super) has_checkpoints: bool,
}

pub(super) fn items<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[key].as_array().into_iter().flatten()
}

pub(super) fn figure(value: &Value, key: &str) -> Option<f64> {
    value[key].as_f64().or(value[key].as_bool().map(f64::from))
}

/// Each table's name and vacuums.
fn tables(run: &Value) -> impl Iterator<Item = (String, &Value, Vec<&Value>)> {
    items(run, "tables").map(|table| {
        let vacuums = items(run, "vacuums").filter(|vacuum| vacuum["table"] == table["table"]).collect();
        (table["table"].as_str().unwrap_or_default().trim_start_matches("public.").to_owned(), table, vacuums)
    })
}

/// Of a scenario without workloads: the log entries of each table's first and last vacuum.
pub(super) fn at_rest(run: &Value, noise: Noise) -> Figures {
    let mut figures = Figures::new();
    let images = |figure| widened(figure, if noise.has_checkpoints { SHARE_WITH_CHECKPOINTS } else { 0.0 }, 0.0);
    for (name, _, vacuums) in tables(run) {
        figures.insert((name.clone(), "vacuums"), (vacuums.len() as f64, checked(Figure::Vacuums)));
        let last = vacuums.get(1..).and_then(<[_]>::last).map(|vacuum| (format!("{name} (last)"), vacuum));
        for (subject, vacuum) in vacuums.first().map(|vacuum| (name, vacuum)).into_iter().chain(last) {
            let own = |key| figure(vacuum, key);
            let of_indexes = |key| items(vacuum, "indexes").filter_map(|index| figure(index, key)).reduce(|a, b| a + b);
            let others = [
                ("index_pages", of_indexes("pages"), checked(Figure::IndexPages)),
                ("index_newly_deleted", of_indexes("newly_deleted"), checked(Figure::IndexPages)),
                ("index_reusable", of_indexes("reusable"), checked(Figure::IndexPages)),
                (
                    "buffer_accesses",
                    own("buffer_hits").zip(own("buffer_reads")).map(|(a, b)| a + b),
                    checked(Figure::BufferAccesses),
                ),
                ("wal_fpi", own("wal_fpi"), images(Figure::WalFpi)),
                ("wal_bytes", own("wal_bytes"), images(Figure::WalBytes)),
                ("elapsed_s", own("elapsed_s"), widened(Figure::ElapsedS, 0.0, noise.cpu_s / 2.0)),
                ("dead_tid_bytes", own("dead_tid_bytes"), DEAD_TID_BYTES),
            ];
            let all = OF_A_VACUUM.map(|(key, figure)| (key, own(key), checked(figure))).into_iter().chain(others);
            figures
                .extend(all.filter_map(|(key, value, tolerance)| Some(((subject.clone(), key), (value?, tolerance)))));
        }
    }
    figures
}

/// Of a scenario with workloads: each table's totals over the run. A log does not state these, so they have tolerances
/// of their own.
pub(super) fn running(run: &Value) -> Figures {
    let mut figures = Figures::new();
    for (name, table, vacuums) in tables(run) {
        let own = |key| figure(table, key).unwrap_or(f64::NAN);
        let each = |key| vacuums.iter().filter_map(move |vacuum| figure(vacuum, key));
        let total = |key| each(key).sum::<f64>();
        let all = [
            ("autovacuums", own("autovacuums"), Sum(0.12, 1.0)),
            ("autoanalyzes", own("autoanalyzes"), Sum(0.12, 1.0)),
            ("forced_vacuums", total("wraparound"), Sum(0.0, 0.0)),
            ("first_vacuum_s", each("start_s").reduce(f64::min).unwrap_or(0.0), Sum(0.1, 3.0)),
            ("dead_tuples_mean", own("dead_tuples_mean"), Sum(0.12, 100.0)),
            ("dead_tuples_peak", own("dead_tuples_peak"), Sum(0.15, 200.0)),
            ("hot_share", own("hot_updates") / own("updates").max(1.0), Sum(0.0, 0.04)),
            ("heap_growth", own("heap_pages") - own("heap_pages_start"), Sum(0.12, 4.0)),
            ("index_growth", own("index_pages") - own("index_pages_start"), Sum(0.12, 4.0)),
            ("xid_age", own("xid_age"), Sum(0.15, 2000.0)),
            ("multixact_age", own("multixact_age"), Sum(0.15, 2000.0)),
            ("vacuum_index_scans", total("index_scans"), Sum(0.12, 1.0)),
            ("vacuum_buffer_accesses", total("buffer_hits") + total("buffer_reads"), Sum(0.15, 1000.0)),
            ("vacuum_dirtied", total("buffer_dirtied"), Sum(0.2, 300.0)),
            ("vacuum_wal_bytes", total("wal_bytes"), Sum(0.25, 1e6)),
            ("vacuum_seconds", total("elapsed_s"), Sum(0.25, 0.3)),
        ];
        let known = all.into_iter().filter(|(_, value, _)| !value.is_nan());
        figures.extend(known.map(|(key, value, tolerance)| ((name.clone(), key), (value, tolerance))));
    }
    figures
}
