//! What a job tells the page, a line of JSON each.

use serde::Serialize;

use crate::edits::{Edit, Refusal};
use crate::view::Overview;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event {
    Progress {
        stage: String,
        share: f64,
    },
    /// A later one is more exact.
    Result(Box<Overview>),
    /// Tuning's advice, as the controls to set.
    Tuned {
        edits: Vec<Edit>,
        met: bool,
        sentences: Vec<String>,
    },
    Refused(Refusal),
    Failed {
        message: String,
    },
    /// The last event of a job that ran to its end.
    Done,
}

impl From<Refusal> for Event {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<vacsim_advisor::Error> for Event {
    fn from(error: vacsim_advisor::Error) -> Self {
        Self::Failed { message: error.to_string() }
    }
}
