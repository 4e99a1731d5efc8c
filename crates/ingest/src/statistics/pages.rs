//! What was read from a table's own pages: its visibility map, and sums over a sample of its rows.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::catalog::{ColumnProfile, Oid};

/// From the extension `pg_visibility`.
#[derive(Clone, Debug, Deserialize)]
pub struct VisibilityMap {
    /// The table.
    pub oid: Oid,
    /// Its pages.
    pub pages: f64,
    /// Those that are all-visible.
    pub all_visible: f64,
    /// Those that are all-frozen.
    pub all_frozen: f64,
    /// The share of pages that are not all-visible, in each tenth of the heap.
    pub touched: [f64; 10],
}

/// The entries of a GIN index that are not merged into its trees yet. From the extension `pgstattuple`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct PendingList {
    /// The index.
    pub oid: Oid,
    /// The pages of the list.
    pub pages: f64,
    /// The rows that its entries are of.
    pub rows: f64,
}

/// Sums over the live rows of some pages. A row is young if its version was written in the window.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct RowSample {
    /// The table.
    pub oid: Oid,
    /// When it was read.
    pub at_s: f64,
    /// The share of the pages that were read.
    pub share: f64,
    /// Rows read.
    pub count: f64,
    /// The XIDs that the window used.
    pub young_xids: f64,
    /// Widths and NULLs.
    pub columns: BTreeMap<String, ColumnProfile>,
    /// The rows by the age of their `xmin`, youngest first.
    pub cohorts: Vec<Cohort>,
    /// Up to 1,000 of the pages that had a live row.
    pub pages: Vec<SampledPage>,
    /// The indexes that [`Cohort::indexed`] counts for.
    pub partial_indexes: Vec<Oid>,
    /// The rows in the order of each B-tree.
    pub orders: Vec<KeyOrder>,
}

/// Rows whose versions were written at about the same time.
#[derive(Clone, Debug, Deserialize)]
pub struct Cohort {
    /// The least age of an `xmin`.
    pub youngest: f64,
    /// The greatest.
    pub oldest: f64,
    /// Rows.
    pub count: f64,
    /// The transactions that wrote them.
    pub transactions: f64,
    /// The pages that they are on.
    pub pages: f64,
    /// The mean bytes of a row's values.
    pub bytes: f64,
    /// Rows with an `xmax`, which a lock or an aborted change has left.
    pub locked: f64,
    /// For each column, the values that are not NULL.
    pub filled: Vec<f64>,
    /// For each column, their mean bytes.
    pub widths: Vec<f64>,
    /// For each of [`RowSample::partial_indexes`], the rows that meet its predicate.
    pub indexed: Vec<f64>,
}

/// One page of the heap.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct SampledPage {
    /// Its number.
    pub block: f64,
    /// Its live rows.
    pub rows: f64,
    /// The bytes of their values.
    pub bytes: f64,
    /// The highest line pointer that one of them has.
    pub last_line: f64,
    /// Its young rows.
    pub young: f64,
}

/// The sample's rows in the order of a B-tree's key.
#[derive(Clone, Debug, Deserialize)]
pub struct KeyOrder {
    /// The index.
    pub oid: Oid,
    /// Pairs of neighbours, by the first column in which they differ.
    pub steps: Vec<KeyStep>,
    /// The rows in twenty equal parts, from the lowest key.
    pub parts: Vec<KeyPart>,
}

/// The pairs of neighbours in a key's order that first differ in one column.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct KeyStep {
    /// That column's place in the key, from 1; 0 for equal keys.
    pub level: usize,
    /// Pairs.
    pub pairs: f64,
    /// Those in which the higher key was written later.
    pub rising: f64,
    /// Those that one transaction wrote.
    pub together: f64,
    /// Those that are on one page.
    pub same_page: f64,
    /// The median number of XIDs between the two.
    pub xids_apart: f64,
}

/// A twentieth of the rows in a key's order.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct KeyPart {
    /// Rows.
    pub rows: f64,
    /// The young ones.
    pub young: f64,
    /// Runs of young neighbours that begin here.
    pub young_runs: f64,
    /// The median age of `xmin`.
    pub age: f64,
}
