//! `vacsim explore`.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use vacsim_explore::Explorer;

use crate::args::{EngineArgs, ScenarioArgs};
use crate::failure::{About, Result, Status};
use crate::output;

/// The time that a browser gets to read the file that redirects it.
const BROWSER_START: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = "\
The first line of output is the page's address. It listens on 127.0.0.1 only, until Ctrl-C.

Examples:
  vacsim explore demo:late-trigger
  vacsim explore shop.toml --for 30d
  vacsim explore shop.toml --port 8642 --no-open    # on a remote machine, behind ssh -L 8642:127.0.0.1:8642")]
pub(crate) struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    engine: EngineArgs,
    /// The port to listen on [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print the address, and do not open a browser
    #[arg(long)]
    no_open: bool,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (scenario, port) = (args.scenario.load()?, args.port.unwrap_or(0));
    let explorer = Explorer::bind(port, scenario, args.engine.options(), args.scenario.source())
        .about(format_args!("cannot listen on port {port}; give another --port, or none"))?;
    let address = explorer.address();
    output::print(&format!("{address}\n"))?;
    if !args.no_open {
        match open_privately(&address) {
            Ok(()) => output::note("if the browser cannot read the file that it was given, open that address yourself"),
            Err(error) => output::note(format_args!("cannot open a browser ({error}); open that address yourself")),
        }
    }
    output::note("Ctrl-C stops the server");
    explorer.serve().about("cannot serve the page")?;
    Ok(Status::Done)
}

/// Every user can list a browser's arguments, so it gets a file that only this one can read, and that redirects it.
fn open_privately(address: &str) -> io::Result<()> {
    let mut page = tempfile::Builder::new().prefix("vacsim-explore-").suffix(".html").tempfile()?;
    write!(
        page,
        "<!DOCTYPE html>\n<meta http-equiv=\"refresh\" content=\"0;url={address}\">\n<title>vacsim</title>\n\
         <a href=\"{address}\">Open vacsim explore</a>\n"
    )?;
    open::that_detached(page.path())?;
    thread::spawn(move || {
        thread::sleep(BROWSER_START);
        drop(page);
    });
    Ok(())
}
