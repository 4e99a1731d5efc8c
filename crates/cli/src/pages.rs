//! `--html` and `--svg`, for the commands whose result has a page.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use vacsim_pg::human::counted;
use vacsim_render::{Detail, Document};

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
    pub(crate) fn is_wanted(&self) -> bool {
        self.html.is_some() || self.svg.is_some()
    }

    /// Refuses places that cannot be written. Call it before long work.
    pub(crate) fn check(&self, inputs: &[&Path]) -> Result<()> {
        self.check_beside(&[], inputs)
    }

    /// The same for a command that has other outputs, which are checked too.
    pub(crate) fn check_beside(&self, others: &[&Path], inputs: &[&Path]) -> Result<()> {
        let outputs: Vec<_> = self.html.as_deref().into_iter().chain(others.iter().copied()).collect();
        files::check_distinct(&outputs)?;
        let folder = self.svg.as_deref().map(files::resolved);
        if let Some((given, folder)) = self.svg.as_ref().zip(folder.as_ref()) {
            let is_blocked = folder.ancestors().find(|above| above.exists()).is_some_and(|above| !above.is_dir());
            // Which charts there will be is not known yet, so any of their kind could be replaced.
            let collides = |path: &&Path| {
                let path = files::resolved(path);
                folder.starts_with(&path) || path.parent() == Some(folder) && path.extension() == Some("svg".as_ref())
            };
            if is_blocked || outputs.iter().any(collides) {
                return Err(Failure::new(format_args!(
                    "--svg {}: a file is in the way; name a folder",
                    given.display()
                )));
            }
        }
        // The page may go into the charts' folder, which is made first.
        let awaits_folder = |path: &Path| {
            self.html.as_deref() == Some(path)
                && folder
                    .as_deref()
                    .is_some_and(|folder| !folder.exists() && files::resolved(path).parent() == Some(folder))
        };
        outputs.into_iter().filter(|path| !awaits_folder(path)).try_for_each(|path| files::check_output(path, inputs))
    }

    /// Writes what was asked for. The page is only made if something was.
    pub(crate) fn write(&self, inputs: &[&Path], document: impl FnOnce(Detail) -> Document) -> Result<()> {
        if !self.is_wanted() {
            return Ok(());
        }
        let page = document(Detail::Page).html();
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
