//! `vacsim diagnose`.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgAction, ValueHint};
use vacsim::SimTime;
use vacsim_diagnose::{Diagnosis, Present};
use vacsim_live::capture::Options;
use vacsim_render::{Detail, pages, prometheus};

use crate::args::{ServerArgs, span, table_position};
use crate::connection::{ConnectionArgs, DatabaseArgs};
use crate::fail_on::FailOn;
use crate::failure::{Failure, Result, Status};
use crate::interrupt::Interrupt;
use crate::pages::PageArgs;
use crate::sources::Sources;
use crate::{output, servers};

/// Long enough to see a counter move, and short enough for a monitor.
const LOOK: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Findings, and the tables that are nearest to trouble
    #[default]
    Text,
    /// Everything
    Json,
    /// The text, for a ticket
    Markdown,
    /// One page
    Html,
    /// Gauges in Prometheus's text format
    Prometheus,
}

#[derive(clap::Args)]
#[command(
    disable_help_flag = true,
    after_help = "\
Without a file it looks at a server. It connects as psql does and only reads; a role with pg_monitor sees most.
Files may be any mix of pasted statistics, logs, settings, exports of monitoring and the export script's output,
or the folder of `vacsim watch`.

Examples:
  vacsim diagnose -d shop
  psql -d shop -c 'TABLE pg_stat_user_tables' | vacsim diagnose -
  vacsim diagnose postgresql.log postgresql.conf
  vacsim diagnose -d shop --fail-on warning --format prometheus"
)]
pub(crate) struct Args {
    /// A folder stands for the files in it; - reads standard input. A URL or key=value pairs name a server
    #[arg(value_name = "FILE", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// How long to look at a server [default: 10s]
    #[arg(long = "for", value_name = "DURATION", value_parser = span)]
    window: Option<SimTime>,
    #[command(flatten)]
    databases: DatabaseArgs,
    /// One of the servers in a store or an export of monitoring
    #[arg(long = "server", value_name = "NAME")]
    server_name: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    fail_on: FailOn,
    /// Say why this table is as it is: its bloat, where it settles, HOT, and what starts and limits its vacuums
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Show every finding in full, and every table, holder and note
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pages: PageArgs,
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
}

fn is_conninfo(path: &Path) -> bool {
    !path.exists() && servers::is_conninfo(&path.to_string_lossy())
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (servers, files): (Vec<_>, Vec<_>) = args.files.iter().cloned().partition(|path| is_conninfo(path));
    let mut sources = Sources::read_present(&files, &args.server, args.server_name.as_deref())?;
    args.pages.check(&sources.inputs())?;
    let is_live = files.is_empty() || !servers.is_empty() || args.connection.names_a_server();
    let evidence = &sources.evidence;
    let is_stored = sources.stored.is_some();
    let has_other_input = match is_stored {
        true => files.len() > 1,
        false => evidence.statistics.is_some() || evidence.log.is_some() || evidence.observations.has_unlabelled,
    };
    let is_of_one = args.format == Format::Html || args.format == Format::Prometheus && !is_stored;
    if is_live || has_other_input {
        sources.expect_one_server("the other input does not say which it is about")?;
    } else if is_of_one || args.pages.is_wanted() || args.table.is_some() {
        sources.expect_one_server("this output is of one")?;
    }
    if is_live {
        if is_stored || sources.evidence.statistics.is_some() {
            let other = if is_stored { "a store" } else { "an export" };
            return Err(Failure::new(format_args!("{other} and a server were both named; give one of them")));
        }
        let mut options = Options::new(args.window.map_or(LOOK, |window| Duration::from_nanos(window.as_nanos())));
        (options.all_databases, options.workload) = (args.databases.are_all(), args.table.is_some());
        let conninfo = servers.iter().map(|server| server.to_string_lossy().into_owned());
        let Some(statistics) = args.connection.capture(conninfo, &options, &Interrupt::catch()?)? else {
            return Err(Failure::new("interrupted before the first sample"));
        };
        sources.evidence.statistics = Some(statistics);
    }
    let mut all = vec![diagnose(&sources, args.table.as_deref())?];
    while sources.next_server()? {
        all.push(diagnose(&sources, args.table.as_deref())?);
    }
    all.sort_by_key(|diagnosis| Reverse(diagnosis.urgency()));
    let mut diagnosis = all.remove(0);
    diagnosis.other_servers = all;
    let document = |detail| pages::diagnosis(&diagnosis, detail);
    match args.format {
        Format::Text => output::text(&document(output::detail(args.all)))?,
        Format::Markdown => output::print(&document(output::detail(args.all)).markdown())?,
        Format::Json => output::json(&diagnosis)?,
        Format::Html => output::print(&document(Detail::Page).html().html)?,
        Format::Prometheus => output::print(&prometheus::diagnosis(&diagnosis))?,
    }
    args.pages.write(&sources.inputs(), document)?;
    let servers = [&diagnosis].into_iter().chain(&diagnosis.other_servers);
    Ok(args.fail_on.status(&servers.flat_map(|server| server.findings.clone()).collect::<Vec<_>>()))
}

fn diagnose(sources: &Sources<'_>, table: Option<&str>) -> Result<Diagnosis> {
    let present = Present::of(&sources.evidence);
    let mut server = present.server();
    sources.configure(&mut server)?;
    Ok(match table {
        Some(name) => present.explain(&server, table_position(&server, name)?)?,
        None => present.diagnose(&server)?,
    })
}
