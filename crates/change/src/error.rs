//! Why a change is refused.

/// Why a change cannot be read or made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ChangeError(String);

impl ChangeError {
    /// An error with this message.
    pub fn new(reason: impl ToString) -> Self {
        Self(reason.to_string())
    }
}
