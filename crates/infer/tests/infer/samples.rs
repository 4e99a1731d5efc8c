//! The files under fixtures/, and the scenarios that are inferred from them.

use std::path::{Path, PathBuf};

use vacsim::Scenario;
use vacsim_infer::Inference;
use vacsim_ingest::import;

pub(crate) fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(path)
}

pub(crate) fn read(path: &str) -> String {
    std::fs::read_to_string(fixture(path)).unwrap()
}

/// The scenario of an export, with the plainest choices.
pub(crate) fn drafted(export: &str) -> Scenario {
    Inference::new(&import::read(export, "t").unwrap()).unwrap().draft().scenario
}

/// The same after fitting.
pub(crate) fn fitted(export: &str) -> Scenario {
    let statistics = import::read(export, "t").unwrap();
    let mut inference = Inference::new(&statistics).unwrap();
    inference.fit(|_| true);
    inference.draft().scenario
}
