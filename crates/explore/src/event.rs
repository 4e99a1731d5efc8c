//! What a job tells the page, a line of JSON each.

use serde::Serialize;

use crate::edits::{Edit, Refusal};
use crate::view::{Overview, Verdict};

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event {
    /// The edits can be made, and come to these values.
    Accepted {
        edits: Vec<Edit>,
    },
    Progress {
        stage: String,
        share: f64,
    },
    /// A second one has the same figures, and adds their ranges.
    Result(Box<Overview>),
    /// Tuning's advice, as the controls to set.
    Tuned {
        edits: Vec<Edit>,
        verdict: Verdict,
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
