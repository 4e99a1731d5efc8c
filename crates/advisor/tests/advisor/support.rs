//! The scenarios that the tests share.

use vacsim::{RunOptions, Scale, Scenario};
use vacsim_advisor::Runner;

/// A file, by its path from the top of the workspace.
pub(crate) fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A recorded case, such as `system/orders`.
pub(crate) fn case(name: &str) -> Scenario {
    Scenario::from_toml(&read(&format!("fixtures/{name}/scenario.toml"))).unwrap()
}

pub(crate) fn example(name: &str) -> Scenario {
    Scenario::from_toml(&read(&format!("examples/scenarios/{name}.toml"))).unwrap()
}

pub(crate) fn runner() -> Runner<'static> {
    Runner::new(RunOptions::default())
}

pub(crate) fn quick() -> Runner<'static> {
    Runner::new(RunOptions::default().with_scale(Scale::Quick))
}
