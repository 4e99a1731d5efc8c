//! `vacsim completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::failure::{Result, Status};
use crate::{Cli, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  vacsim completions bash > ~/.local/share/bash-completion/completions/vacsim
  vacsim completions zsh > ~/.zfunc/_vacsim
  vacsim completions fish > ~/.config/fish/completions/vacsim.fish")]
pub(crate) struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "vacsim", &mut script);
    output::stream(|out| out.write_all(&script))?;
    Ok(Status::Done)
}
