//! What `capture` and `import` share: finishing an inferred scenario, writing it and summing it up.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use serde_json::json;
use vacsim::Scenario;
use vacsim_infer::Inference;

use crate::args::Format;
use crate::failure::{About, Result, Status};
use crate::interrupt::Interrupt;
use crate::progress::Progress;
use crate::{files, output};

#[derive(Args, Clone, Debug)]
pub(crate) struct DraftArgs {
    /// The scenario file to write [default: standard output]
    #[arg(short, long, value_name = "SCENARIO", value_hint = ValueHint::FilePath)]
    pub(crate) output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// A summary, or the scenario and what was seen as JSON
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub(crate) format: Format,
}

impl DraftArgs {
    pub(crate) fn check_output(&self, inputs: &[&Path]) -> Result<()> {
        self.output.iter().try_for_each(|path| files::check_scenario_output(path, inputs, self.force))
    }

    /// Fits the scenario, writes it after `change` has had its say, and prints the result.
    pub(crate) fn deliver(
        &self,
        mut inference: Inference<'_>,
        inputs: &[&Path],
        interrupt: &Interrupt,
        change: impl Fn(&mut Scenario),
    ) -> Result<Status> {
        let write = |inference: &Inference<'_>| {
            let mut draft = inference.draft();
            change(&mut draft.scenario);
            let text = draft.scenario.to_toml_with(&draft.comments);
            self.output.iter().try_for_each(|path| files::write(path, &text, inputs)).map(|()| (draft, text))
        };
        // After one Ctrl-C the next ends the process, which must not lose the samples.
        let was_interrupted = interrupt.is_requested();
        if was_interrupted && self.output.as_ref().is_some_and(|path| path.is_file() || !path.exists()) {
            write(&inference)?;
        }
        let progress = Progress::new("Fitting");
        inference.fit(|done| {
            progress.update(Some(done), String::new);
            was_interrupted || !interrupt.is_requested()
        });
        drop(progress);
        let (draft, text) = write(&inference)?;
        // It is written even so: the sampling took time, and one line can be mended by hand.
        let name = self.output.as_deref().unwrap_or(Path::new("the scenario")).display().to_string();
        draft.scenario.validate().map_err(|error| error.located_in(&text).in_file(&name)).about("it needs an edit")?;
        match (self.format, &self.output) {
            (Format::Json, _) => output::json(&json!({
                "window_s": draft.window_s,
                "score": draft.score,
                "tables": draft.seen,
                "scenario": draft.scenario,
            }))?,
            (Format::Text, None) => output::print(&text)?,
            (Format::Text, Some(_)) => output::text(&vacsim_render::pages::draft(&draft, &name))?,
        }
        Ok(Status::Done)
    }
}
