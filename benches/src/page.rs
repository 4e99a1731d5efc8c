//! Writing measured figures into the pages under docs/.

use std::fs;
use std::path::Path;

use crate::{Result, read, repository};

/// Replaces what lies between the comments `<!-- NAME: begin -->` and `<!-- NAME: end -->` of a page.
pub fn rewrite(page: &str, name: &str, figures: &str) -> Result<()> {
    let (text, [begin, end]) = (read(page)?, ["begin", "end"].map(|edge| format!("<!-- {name}: {edge} -->")));
    let (Some((before, _)), Some((_, after))) = (text.split_once(&begin), text.split_once(&end)) else {
        return Err(format!("{page} needs the lines {begin} and {end}").into());
    };
    replace(&repository(page), &format!("{before}{begin}\n{figures}{end}{after}"))
}

/// Writes a file whole or not at all.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_extension("draft");
    let written = fs::write(&draft, text).and_then(|()| fs::rename(&draft, path));
    Ok(written.map_err(|error| format!("{}: {error}", path.display()))?)
}

/// The processor's name and its cores.
pub fn processor() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{} with {cores} cores", model.unwrap_or(std::env::consts::ARCH))
}
