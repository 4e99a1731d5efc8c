//! A finished page.

use std::collections::HashSet;

use crate::charts::Chart;

/// The longest file name made from a title, without its ending.
const MAX_STEM_BYTES: usize = 80;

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
            stem.truncate(MAX_STEM_BYTES);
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
