//! What the benchmarks and the measurements of accuracy share.

pub mod accuracy;
pub mod page;
pub mod tidstore;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use vacsim::Scenario;

/// Any failure ends a measurement, so its kind does not matter.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A path in the checkout.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The text of a file in the checkout.
pub fn read(path: impl AsRef<Path>) -> Result<String> {
    let path = repository(path);
    Ok(fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?)
}

/// A scenario in the checkout.
pub fn scenario(path: impl AsRef<Path>) -> Result<Scenario> {
    Ok(Scenario::from_toml(&read(path)?)?)
}

/// Ends a program, with its error on standard error.
pub fn exit_code(result: Result<()>) -> ExitCode {
    result.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::from(2), |()| ExitCode::SUCCESS)
}
