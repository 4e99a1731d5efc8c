//! Why a question cannot be answered.

/// Why a comparison, a sweep or a search cannot be made.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A variant or an axis does not give a valid scenario.
    #[error("{written}: {reason}")]
    Variant {
        /// The variant or the axis, as it was written.
        written: String,
        /// What is wrong with it.
        reason: String,
    },
    /// More was asked for than one call takes.
    #[error("{asked} {what} are too many; the limit is {most}")]
    TooMany {
        /// What was counted.
        what: &'static str,
        /// How many were asked for.
        asked: u64,
        /// How many are allowed.
        most: u64,
    },
    /// A simulation cannot start.
    #[error(transparent)]
    Simulation(#[from] vacsim::Error),
    /// The watcher stopped the work before there was anything to report.
    #[error("stopped before the first result")]
    Stopped,
}

impl Error {
    pub(crate) fn variant(written: &str, reason: impl ToString) -> Self {
        Self::Variant { written: written.to_owned(), reason: reason.to_string() }
    }

    pub(crate) fn unless_at_most(what: &'static str, asked: u64, most: u64) -> Result<(), Self> {
        if asked > most { Err(Self::TooMany { what, asked, most }) } else { Ok(()) }
    }
}
