//! What the commands that run many simulations share: threads, progress and Ctrl-C.

use clap::Args;
use vacsim_advisor::{Error, Runner};

use crate::args::EngineArgs;
use crate::failure::{About, Result};
use crate::interrupt::Interrupt;
use crate::output;
use crate::progress::Progress;

#[derive(Args, Clone, Debug)]
pub(crate) struct BatchArgs {
    #[command(flatten)]
    engine: EngineArgs,
    /// Simulations to run at once; the result does not depend on it [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl BatchArgs {
    /// Does the work with a progress line. `None` if Ctrl-C came before there was anything to show.
    pub(crate) fn run<T: Send>(
        &self,
        label: &'static str,
        work: impl FnOnce(Runner<'_>) -> std::result::Result<T, Error> + Send,
    ) -> Result<Option<T>> {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, usize::from));
        let (threads, interrupt) = (threads.build().about("cannot start threads")?, Interrupt::catch()?);
        let line = Progress::new(label);
        let watcher = |now: vacsim_advisor::Progress<'_>| {
            let detail = || format!("{}: {} of {}", now.stage, now.done.floor(), now.runs);
            line.update(Some(now.done / now.runs as f64), detail);
            !interrupt.is_requested()
        };
        let result = threads.install(|| work(Runner::new(self.engine.options()).watched_by(&watcher)));
        drop(line);
        if let Err(stopped @ Error::Stopped) = &result {
            output::note(stopped);
            return Ok(None);
        }
        Ok(Some(result?))
    }
}
