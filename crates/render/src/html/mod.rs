//! Results as one self-contained HTML page each: no script, and nothing to fetch.

mod check;
mod compare;
mod document;
mod run;
mod sweep;
mod tune;

use std::collections::HashSet;

use crate::charts::Chart;

pub use check::check;
pub use compare::compare;
pub use run::run;
pub use sweep::sweep;
pub use tune::tune;

/// The longest file name made from a title, without its ending.
const LONGEST_STEM: usize = 80;

/// A page, and the charts that are in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The whole document.
    pub html: String,
    /// Its charts, in their order.
    pub charts: Vec<Chart>,
}

impl Page {
    /// Each chart with a file name of its own. Names have only `a-z`, digits and `-`, whatever a table is called.
    pub fn svg_files(&self) -> Vec<(String, &str)> {
        let mut taken = HashSet::new();
        let mut files = Vec::new();
        for chart in &self.charts {
            let title = chart.title.to_ascii_lowercase().replace("'s ", " ").replace("i/o", "io");
            let words: Vec<_> = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
            let mut stem = words.join("-");
            stem.truncate(LONGEST_STEM);
            let mut name = format!("{stem}.svg");
            for copy in 2.. {
                if taken.insert(name.clone()) {
                    break;
                }
                name = format!("{stem}-{copy}.svg");
            }
            files.push((name, chart.svg.as_str()));
        }
        files
    }
}
