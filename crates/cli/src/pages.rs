//! `--html` and `--svg`, for the commands whose result has a page.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use vacsim_render::html::Page;
use vacsim_render::human::counted;

use crate::failure::{About, Failure, Result};
use crate::{files, output};

#[derive(Args, Clone, Debug, Default)]
pub(crate) struct PageArgs {
    /// Also write the result as one self-contained HTML file, with charts
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    html: Option<PathBuf>,
    /// Also write each chart as an SVG file into this folder, which is made if it is missing
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    svg: Option<PathBuf>,
}

impl PageArgs {
    pub(crate) fn html(&self) -> Option<&Path> {
        self.html.as_deref()
    }

    /// Refuses places that cannot be written. Call it before long work.
    pub(crate) fn check(&self, inputs: &[&Path]) -> Result<()> {
        if let Some(folder) = &self.svg {
            let is_blocked = folder.ancestors().find(|above| above.exists()).is_some_and(|above| !above.is_dir());
            if is_blocked || self.html.as_ref() == Some(folder) {
                let folder = folder.display();
                return Err(Failure::new(format_args!("--svg {folder}: a file is in the way; name a folder")));
            }
        }
        match &self.html {
            Some(path) if path.parent() != self.svg.as_deref() || path.exists() => files::check_output(path, inputs),
            _ => Ok(()),
        }
    }

    /// Writes what was asked for. The page is only made if something was.
    pub(crate) fn write(&self, inputs: &[&Path], page: impl FnOnce() -> Page) -> Result<()> {
        if self.html.is_none() && self.svg.is_none() {
            return Ok(());
        }
        let page = page();
        if let Some(folder) = &self.svg {
            fs::create_dir_all(folder).about(format_args!("cannot make {}", folder.display()))?;
            for (name, svg) in page.svg_files() {
                files::write(&folder.join(name), svg, inputs)?;
            }
            output::note(format_args!("wrote {} to {}", counted(page.charts.len() as u64, "chart"), folder.display()));
        }
        if let Some(path) = &self.html {
            files::write(path, &page.html, inputs)?;
            output::note(format_args!("wrote {}", path.display()));
        }
        Ok(())
    }
}
