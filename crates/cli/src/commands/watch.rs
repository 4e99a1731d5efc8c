//! `vacsim watch`.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, ValueHint};
use vacsim::SimTime;
use vacsim_change::shell_quote;
use vacsim_live::capture::Options;
use vacsim_pg::human::{counted, duration};
use vacsim_render::prometheus;
use vacsim_watch::{Forecaster, Observer, Outcome, Schedule, Source, Store};

use crate::args::span;
use crate::connection::{ConnectionArgs, DatabaseArgs};
use crate::failure::{About, Failure, Result, Status};
use crate::interrupt::Interrupt;
use crate::{output, servers};

const EVERY: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(
    disable_help_flag = true,
    after_help = "\
It connects as psql does, only reads, and stores no password. A role with pg_monitor and pg_read_all_data sees most.
`vacsim diagnose DIR`, `import DIR`, `explore DIR` and `check SCENARIO DIR` read the store, also while it is written.

Examples:
  vacsim watch --state /var/lib/vacsim -d shop
  vacsim watch --state /var/lib/vacsim --servers servers.txt --listen 9791
  vacsim watch --state /var/lib/vacsim --servers servers.txt --once"
)]
pub(crate) struct Args {
    /// The folder of the store; it is made if need be
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    state: PathBuf,
    /// A URL, key=value pairs or a database's name
    #[arg(value_name = "CONNINFO")]
    conninfo: Option<String>,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// The server's name in the store [default: its service, or its host and port]
    #[arg(long, value_parser = servers::name)]
    name: Option<String>,
    /// Watch many servers: each line is a connection string, with or without a name before it
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["conninfo", "name", "password"])]
    servers: Option<PathBuf>,
    /// The time between samples [default: 1min]
    #[arg(long, value_name = "DURATION", value_parser = interval)]
    every: Option<Duration>,
    /// Stop after this long [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = span)]
    length: Option<SimTime>,
    /// Take one sample, and make the forecasts that are due; for cron
    #[arg(long, conflicts_with = "length")]
    once: bool,
    /// Serve Prometheus's metrics at PORT on loopback, or at HOST:PORT; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", conflicts_with = "once")]
    listen: Option<String>,
    /// The time between forecasts. They look 1, 7 and 30 times as far ahead
    #[arg(long, value_name = "DURATION", value_parser = interval, default_value = "1d")]
    forecast_every: Duration,
    #[command(flatten)]
    databases: DatabaseArgs,
    /// Read about N pages of each busy table that the role may read, a few times a day; 0 reads none
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=100_000), default_value_t = 300)]
    sample_pages: u32,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
}

fn interval(text: &str) -> std::result::Result<Duration, String> {
    let interval = Duration::from_nanos(span(text)?.as_nanos());
    let is_fine = (Duration::from_millis(100)..=Duration::from_secs(30 * 86_400)).contains(&interval);
    is_fine.then_some(interval).ok_or_else(|| "give a time from 100ms to 30d".to_owned())
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let sources = sources(args)?;
    let (folder, every) = (args.state.display(), args.every.unwrap_or(EVERY));
    let (store, lock) = Store::create(&args.state).about(&folder)?;
    let listener = args.listen.as_deref().map(listen).transpose()?;
    // Only cron knows how often it runs.
    let known_every = if args.once { args.every } else { Some(every) };
    store.list(sources.iter().map(|source| source.name.as_str()), known_every).about(&folder)?;
    if let Some(listener) = listener {
        let address = listener.local_addr()?;
        vacsim_watch::serve(listener, &args.state, prometheus::servers).about(&folder)?;
        output::print(&format!("http://{address}/metrics\n"))?;
        if !address.ip().is_loopback() {
            output::note(format_args!("whoever reaches {address} can read the names and sizes of the tables"));
        }
    }

    let length = args.length.map(|length| Duration::from_nanos(length.as_nanos()));
    let length = length.or(args.once.then_some(Duration::ZERO));
    let schedule = Schedule { every, length, forecast_every: args.forecast_every };
    let mut options = Options::new(every);
    (options.all_databases, options.sample_pages) =
        (args.databases.are_all(), Some(args.sample_pages).filter(|pages| *pages > 0));
    let interrupt = Interrupt::catch()?;
    if !args.once {
        let (servers, every) = (counted(sources.len() as u64, "server"), duration(every.as_secs_f64()));
        let folder = shell_quote(&folder.to_string());
        output::note(format_args!(
            "sampling {servers} every {every}; see what it finds with: vacsim diagnose {folder}"
        ));
    }
    let forecaster = Forecaster::start(&args.state, schedule, |error| output::note(error));
    let observer = Terminal { interrupt: interrupt.clone(), is_once: args.once };
    let outcomes = vacsim_watch::sample(store, sources, options, schedule, observer).about(&folder)?;
    // A forecast may take longer than cron waits for the next sample.
    drop(lock);
    forecaster.finish(|| interrupt.is_requested());
    status(&outcomes, args.once)
}

fn listen(address: &str) -> Result<TcpListener> {
    let listener = match address.strip_prefix(':').unwrap_or(address).parse() {
        Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
        Err(_) => TcpListener::bind(address),
    };
    listener.about(format_args!("--listen {address} takes a free PORT or HOST:PORT"))
}

fn sources(args: &Args) -> Result<Vec<Source>> {
    let mut sources = match &args.servers {
        Some(path) => servers::read(path, |line| args.connection.listed_target(line))?,
        None => {
            let target = args.connection.target(args.conninfo.clone())?;
            vec![Source { name: args.name.clone().unwrap_or_else(|| target.label()), target }]
        }
    };
    sources.iter_mut().for_each(|source| source.target.follow_the_primary());
    Ok(sources)
}

fn status(outcomes: &[Outcome], is_once: bool) -> Result<Status> {
    let failed = outcomes.iter().filter(|outcome| outcome.samples == 0);
    let failed: Vec<_> = failed.filter_map(|it| Some(format!("{}: {}", it.name, it.error.as_ref()?))).collect();
    if !failed.is_empty() && failed.len() == outcomes.len() {
        return Err(Failure::new(format_args!("no sample was taken. {}", failed.join("\n"))));
    }
    failed.iter().filter(|_| is_once).for_each(output::note);
    Ok(if failed.is_empty() { Status::Done } else { Status::NotMet })
}

struct Terminal {
    interrupt: Interrupt,
    is_once: bool,
}

impl Observer for Terminal {
    fn changed(&self, Outcome { name, error, .. }: &Outcome) {
        match error {
            _ if self.is_once => {}
            Some(error) => output::note(format_args!("{name}: {error}; it is tried again with each sample")),
            None => output::note(format_args!("{name}: it is sampled again")),
        }
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.is_requested()
    }
}
