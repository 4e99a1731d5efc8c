//! `vacsim explore`.

use std::io::{self, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use vacsim::{RunOptions, Scenario};
use vacsim_change::shell_quote;
use vacsim_diagnose::Evidence;
use vacsim_explore::{Explorer, Input};
use vacsim_infer::Inference;
use vacsim_watch::{Past, Store};

use crate::args::{EngineArgs, ScenarioArgs};
use crate::failure::{About, Failure, Result, Status};
use crate::output;
use crate::progress::Progress;
use crate::rewrite::rewritten;
use crate::stored::Stored;

/// The time that a browser gets to read the file that redirects it.
const BROWSER_START: Duration = Duration::from_secs(60);
/// The readings of tables from which the past is drawn, and the fewest and most samples that those make.
const PAST_READINGS: usize = 1_000_000;
const PAST_SAMPLES: (usize, usize) = (400, 5000);
/// What the page offers to save a scenario as that has no file.
const UNSAVED_FILE: &str = "as-it-is.toml";

#[derive(clap::Args)]
#[command(after_help = "\
The first line of output is the page's address. It listens on 127.0.0.1 only, until Ctrl-C.
On the folder of `vacsim watch`, it also draws the past, and earlier forecasts beside what happened.

Examples:
  vacsim explore demo:late-trigger
  vacsim explore shop.toml --for 30d
  vacsim explore /var/lib/vacsim
  vacsim explore shop.toml --port 8642 --no-open    # on a remote machine, behind ssh -L 8642:127.0.0.1:8642")]
#[command(mut_arg("path", |it| it.help("The scenario, a TOML file or demo:NAME; or the folder of `vacsim watch`")))]
pub(crate) struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// One of the servers in a store
    #[arg(long = "server", value_name = "NAME")]
    server_name: Option<String>,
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
    let (input, port) = (input(args)?, args.port.unwrap_or(0));
    let explorer = Explorer::bind(port, input)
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

fn input(args: &Args) -> Result<Input> {
    let (path, options) = (&args.scenario.path, args.engine.options());
    let ((scenario, text), past) = match (Store::find(path), &args.server_name) {
        (Some(folder), _) => of_store(args, folder).map(|(read, past)| (read, Some(past)))?,
        (None, None) => (args.scenario.load_with_text()?, None),
        (None, Some(_)) => return Err(Failure::new("--server chooses among the servers of a store; leave it out")),
    };
    // A store moves on, and standard input is gone.
    let unsaved_file = (past.is_some() || path == Path::new("-")).then(|| UNSAVED_FILE.to_owned());
    let mut arguments = unsaved_file.as_deref().map_or_else(|| args.scenario.source(), shell_quote);
    let usual = RunOptions::default();
    arguments.extend((options.seed != usual.seed).then(|| format!(" --seed {}", options.seed)));
    arguments.extend((options.scale != usual.scale).then(|| format!(" --scale {}", options.scale)));
    let write = Box::new(move |changed: &Scenario| rewritten(&text, changed));
    Ok(Input { scenario, options, name: path.display().to_string(), arguments, unsaved_file, write, past })
}

/// The scenario that `import` would write, with its text, and what came before it.
fn of_store(args: &Args, folder: &Path) -> Result<((Scenario, String), Past)> {
    let (mut stored, mut evidence) = (Stored::open(folder, args.server_name.as_deref())?, Evidence::default());
    stored.read_basis(&mut evidence)?;
    let (Some(statistics), [server]) = (&evidence.statistics, &stored.servers[..]) else {
        let (folder, names) = (folder.display(), stored.names());
        return Err(Failure::new(format_args!("{folder} has several servers; choose one with --server: {names}")));
    };
    let mut inference = Inference::new(statistics).about(folder.display())?;
    stored.history.clone().into_iter().for_each(|history| inference.follow(history));
    let progress = Progress::new("Fitting");
    inference.fit(|done| {
        progress.update(Some(done), String::new);
        true
    });
    drop(progress);
    let mut draft = inference.draft();
    draft.scenario.origin.server.get_or_insert_with(|| server.name.clone());
    let text = draft.scenario.to_toml_with(&draft.comments);
    let scenario = args.scenario.changes.read(&folder.display().to_string(), &text)?;
    let samples = (PAST_READINGS / scenario.tables.len().max(1)).clamp(PAST_SAMPLES.0, PAST_SAMPLES.1);
    let past = vacsim_watch::past(&stored.store, server, samples).about(folder.display())?;
    Ok(((scenario, text), past))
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
