//! How a scenario is run.

use std::fmt;
use std::str::FromStr;

/// How a scenario is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunOptions {
    /// The seed of every random stream.
    pub seed: u64,
    /// How much of each table is simulated.
    pub scale: Scale,
    /// A run at a fixed scale that is expected to need more memory than this is refused.
    pub memory_limit_bytes: u64,
    /// The row operations that [`Scale::Auto`] may simulate page by page. The default takes about two seconds.
    pub max_effort: u64,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { seed: 1, scale: Scale::Auto, memory_limit_bytes: 4 << 30, max_effort: 2_500_000 }
    }
}

impl RunOptions {
    /// These options with another seed.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// These options with an eighth of the effort, for a program that makes many short runs.
    pub fn with_less_effort(self) -> Self {
        Self { max_effort: self.max_effort / 8, ..self }
    }

    /// These options with another scale.
    pub fn with_scale(self, scale: Scale) -> Self {
        Self { scale, ..self }
    }
}

/// How much of each table is simulated. Written `auto`, `quick` or a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// Page by page where that is quick, and else in the mean-field model.
    #[default]
    Auto,
    /// Every table in the mean-field model, for searches over many runs.
    Quick,
    /// One row in so many, all the time. 1 is the exact engine. A table keeps at least a page's worth of rows.
    Fixed(u64),
}

/// Text that is not a [`Scale`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a scale; write auto, quick, or a whole number from 1 (every row) to 1000000000")]
pub struct ParseScaleError(String);

impl FromStr for Scale {
    type Err = ParseScaleError;

    fn from_str(text: &str) -> Result<Self, ParseScaleError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "quick" => Ok(Self::Quick),
            number => match number.replace('_', "").parse() {
                Ok(scale @ 1..=1_000_000_000) => Ok(Self::Fixed(scale)),
                _ => Err(ParseScaleError(text.to_owned())),
            },
        }
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Quick => f.write_str("quick"),
            Self::Fixed(scale) => scale.fmt(f),
        }
    }
}
