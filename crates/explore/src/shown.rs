//! A result that a page was given, and may ask more about.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use vacsim_advisor::Evaluation;
use vacsim_change::Variant;

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

#[derive(Clone)]
pub(crate) struct Shown {
    pub(crate) id: u64,
    /// Empty while no control is changed.
    pub(crate) variant: Variant,
    /// The server as it is.
    pub(crate) before: Arc<Evaluation>,
    /// With the variant. Only this side gets ranges.
    pub(crate) after: Arc<Evaluation>,
}

impl Shown {
    pub(crate) fn new(variant: Variant, before: Arc<Evaluation>, after: Arc<Evaluation>) -> Self {
        Self { id: NEXT_ID.fetch_add(1, Relaxed), variant, before, after }
    }

    pub(crate) fn is_changed(&self) -> bool {
        !self.variant.0.is_empty()
    }

    /// Both sides if they differ, and else the one.
    pub(crate) fn sides(&self) -> Vec<&Evaluation> {
        self.is_changed().then_some(&*self.before).into_iter().chain([&*self.after]).collect()
    }
}
