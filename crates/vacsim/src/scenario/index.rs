//! `indexes`: an index, its access method and its condition.

use serde::{Deserialize, Serialize};

use super::is_default;

/// An index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Index {
    /// `<table>_<position from 1>_idx` if none is given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The key columns, or those that its expressions read.
    pub columns: Vec<String>,
    /// Whether it is unique.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unique: bool,
    /// Its access method.
    #[serde(default, skip_serializing_if = "is_default")]
    pub method: IndexMethod,
    /// `INCLUDE` columns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub include: Vec<String>,
    /// Makes it a partial index.
    #[serde(rename = "where", default, skip_serializing_if = "is_default")]
    pub predicate: Option<Predicate>,
    /// Bytes of a key, where that is an expression and not the columns themselves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_bytes: Option<u32>,
    /// GIN: entries that one row gives; 1 if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys_per_row: Option<f64>,
    /// The leaves' fillfactor; 90 if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fillfactor: Option<u32>,
    /// Whether equal keys may be merged; true if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deduplicate_items: Option<bool>,
    /// Its size at the start, if it is not freshly built.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pages: Option<u64>,
    /// Those of its `pages` that vacuum has deleted, and that are ready to be used again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted_pages: u64,
    /// With `pages`: the share of its leaves that are anywhere between their last split and their next.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uneven: f64,
    /// The rows at the start lie in its order, as after CLUSTER or a sorted load.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clustered: bool,
}

/// An index's access method. All but the B-tree are modelled to first order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IndexMethod {
    /// B-tree.
    #[default]
    Btree,
    /// GIN.
    Gin,
    /// GiST or SP-GiST.
    #[serde(alias = "spgist")]
    Gist,
    /// BRIN.
    Brin,
    /// Hash.
    Hash,
}

/// The condition of a partial index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Predicate {
    /// The column that it tests. An update that changes it is not HOT.
    pub column: String,
    /// Share of that column's draws that meet it: the highest values, so the rare ones of a column with `common`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub share: f64,
    /// In place of `share`: the states of that column that meet it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub states: Vec<String>,
}

impl Index {
    /// A B-tree on some columns.
    pub fn on<S: Into<String>>(columns: impl IntoIterator<Item = S>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// The names of the columns that it reads: its keys, the included ones, and the one that its condition tests.
    pub fn read_columns(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().chain(&self.include).chain(self.predicate.iter().map(|predicate| &predicate.column))
    }

    /// Forgets its size and state at the start, so that it starts as it is built.
    pub fn start_fresh(&mut self) {
        (self.pages, self.deleted_pages, self.uneven) = (None, 0, 0.0);
    }

    /// The index, made unique.
    pub fn unique(self) -> Self {
        Self { unique: true, ..self }
    }
}
