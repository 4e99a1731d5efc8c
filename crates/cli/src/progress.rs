//! A progress line on standard error, if that is a terminal.

use std::io::{self, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::output;

/// Work that is over sooner shows no line at all.
const INTERVAL: Duration = Duration::from_millis(200);
/// The line must not wrap, or a carriage return would not take it back.
const WIDTH: usize = 78;
const BAR_WIDTH: usize = 20;

/// One line that is redrawn in place, from any thread, and erased when dropped.
pub(crate) struct Progress {
    label: &'static str,
    /// When it was last drawn; `None` without a terminal.
    drawn: Option<Mutex<Instant>>,
}

impl Progress {
    pub(crate) fn new(label: &'static str) -> Self {
        Self { label, drawn: output::is_screen(&io::stderr()).then(|| Mutex::new(Instant::now())) }
    }

    /// Shows the share that is done, if that is known. Cheap to call often: `detail` runs only for a redraw.
    pub(crate) fn update(&self, share: Option<f64>, detail: impl FnOnce() -> String) {
        let Some(Ok(mut drawn)) = self.drawn.as_ref().map(Mutex::try_lock) else { return };
        if drawn.elapsed() >= INTERVAL {
            *drawn = Instant::now();
            let _ = write!(io::stderr(), "\r{}\x1b[K", line(self.label, share, &detail()));
        }
    }
}

fn line(label: &str, share: Option<f64>, detail: &str) -> String {
    let bar = share.map(|share| share.clamp(0.0, 1.0)).map_or(String::new(), |share| {
        format!("[{:BAR_WIDTH$}] {:3.0}% ", "=".repeat((share * BAR_WIDTH as f64) as usize), share * 100.0)
    });
    format!("{label} {bar}{detail}").chars().filter(|character| !character.is_control()).take(WIDTH).collect()
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn.is_some() {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_has_a_bar_and_never_wraps() {
        assert_eq!(line("Simulating", Some(0.5), "1d"), "Simulating [==========          ]  50% 1d");
        assert_eq!(line("Reading", None, &"x\n".repeat(200)).len(), WIDTH);
    }
}
