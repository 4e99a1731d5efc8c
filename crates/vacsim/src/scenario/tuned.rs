//! `[tuned]`: what `vacsim tune` changed in a scenario, and what it promised.

use serde::{Deserialize, Serialize};

use super::is_default;

/// The advice that a scenario has in it. It changes no figure: `vacsim check` holds a server to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Tuned {
    /// What takes the changes back, each as `--set` takes it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undo: Vec<String>,
    /// The goals.
    #[serde(default, skip_serializing_if = "is_default")]
    pub goals: Vec<Promise>,
}

/// A goal, and the figure that the advice gives for it over the whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Promise {
    /// What is limited, in the words of `vacsim tune`.
    pub name: String,
    /// The table; the whole server if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Option<String>,
    /// The most allowed, in tuples, XIDs, bytes or seconds.
    pub limit: f64,
    /// The figure with the changes.
    pub promised: f64,
}
