//! Ctrl-C as a request to stop and keep what is done.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::failure::{About, Result};

/// Set by the first Ctrl-C or SIGTERM. A second Ctrl-C ends the process at once.
#[derive(Clone)]
pub(crate) struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Starts catching the signals, for the rest of the process.
    pub(crate) fn catch() -> Result<Self> {
        let requested = Arc::new(AtomicBool::new(false));
        flag::register_conditional_default(SIGINT, Arc::clone(&requested))
            .and_then(|_| flag::register(SIGINT, Arc::clone(&requested)))
            .and_then(|_| flag::register(SIGTERM, Arc::clone(&requested)))
            .about("cannot catch Ctrl-C")?;
        Ok(Self(requested))
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
