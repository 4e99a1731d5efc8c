//! `vacsim log`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::ValueHint;
use vacsim::{Major, Scenario};
use vacsim_advisor::Finding;
use vacsim_diagnose::{Evidence, Present};
use vacsim_ingest::log::{LoggedVacuum, Summary, Throttle};
use vacsim_render::pages::{self, LogActivity};

use crate::args::{Format, ServerArgs};
use crate::failure::{Result, Status};
use crate::pages::PageArgs;
use crate::{logs, output};

#[derive(clap::Args)]
#[command(after_help = "\
Reads stderr logs with any prefix, csvlog, jsonlog, syslog, journald, the exports of RDS, Cloud SQL, AlloyDB, Azure,
Heroku and CloudNativePG, container logs, VACUUM VERBOSE and pasted text, gzipped or not.
--postgres, --conf and --set give the cost settings by which sleep is told from I/O.

Examples:
  vacsim log /var/log/postgresql --html vacuums.html
  journalctl -u postgresql | vacsim log -
  vacsim log postgresql.log.2.gz postgresql.log.1 --format json")]
pub(crate) struct Args {
    /// A folder stands for the files in it; - reads standard input
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    server: ServerArgs,
    /// List every table, and the SQL of each finding
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pages: PageArgs,
    /// A summary by table, or JSON with every vacuum too
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (files, server) = (logs::files(&args.files)?, args.server()?);
    let throttle = server.as_ref().map(Scenario::resolved_settings).transpose()?.as_ref().map(Throttle::of);
    let inputs: Vec<_> = files.iter().map(PathBuf::as_path).chain(args.server.inputs()).collect();
    args.pages.check(&inputs)?;
    let source = args.files.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    let mut activity = LogActivity::default();
    let mut read = |each: &mut dyn FnMut(&LoggedVacuum)| -> Result<(Summary, Vec<Finding>)> {
        let summary = logs::read(&files, throttle, |vacuum| {
            each(&vacuum);
            // Without a page, memory does not grow with the log.
            if args.pages.is_wanted() {
                activity.add(&vacuum);
            }
        })?;
        let findings = args.findings(&summary, server.as_ref())?;
        Ok((summary, findings))
    };
    let (summary, findings) = if args.format == Format::Text {
        let (summary, findings) = read(&mut |_| {})?;
        output::text(&pages::log(&summary, &activity, &findings, &source, output::detail(args.all)))?;
        (summary, findings)
    } else {
        let mut outcome = None;
        output::stream(|out| {
            let mut json = Json { out, line: Vec::new(), written: Ok(0) };
            let Ok((summary, findings)) = outcome.insert(read(&mut |vacuum| json.vacuum(vacuum))) else {
                return Ok(());
            };
            summary.why_empty().iter().chain(&summary.notes).for_each(output::note);
            summary.unread_examples.iter().for_each(output::note);
            json.finish(summary, findings)
        })?;
        outcome.expect("the stream has called its writer")?
    };
    args.pages.write(&inputs, |detail| pages::log(&summary, &activity, &findings, &source, detail))?;
    Ok(Status::Done)
}

impl Args {
    /// The server that the flags describe, if there are any.
    fn server(&self) -> Result<Option<Scenario>> {
        let ServerArgs { postgres, conf, set, .. } = &self.server;
        if postgres.is_none() && conf.is_empty() && set.is_empty() {
            return Ok(None);
        }
        let mut scenario = Scenario::new(Major::default());
        self.server.apply(&mut scenario)?;
        Ok(Some(scenario))
    }

    fn findings(&self, summary: &Summary, given: Option<&Scenario>) -> Result<Vec<Finding>> {
        let mut evidence = Evidence::default();
        evidence.log = Some(summary.clone());
        let present = Present::of(&evidence);
        let mut server = present.server();
        if let Some(given) = given {
            (server.postgres, server.settings) = (given.postgres, given.settings.clone());
        }
        Ok(present.diagnose(&server)?.findings)
    }
}

/// What a log shows.
#[derive(schemars::JsonSchema)]
#[expect(dead_code, reason = "it gives the schema of what `Json` writes piece by piece")]
pub(super) struct Whole {
    /// Each vacuum, in the log's order.
    vacuums: Vec<LoggedVacuum>,
    /// What is wrong, the worst first.
    findings: Vec<Finding>,
    /// The sums for each table, and the messages that were counted.
    summary: Summary,
}

/// Writes a vacuum a line as they come, so that memory does not grow with the log.
struct Json<'a> {
    out: &'a mut dyn Write,
    line: Vec<u8>,
    written: io::Result<u64>,
}

impl Json<'_> {
    const START: &'static [u8] = b"{\"vacuums\": [\n";

    fn vacuum(&mut self, vacuum: &impl serde::Serialize) {
        let Ok(count) = self.written else { return };
        self.line.clear();
        self.line.extend(if count == 0 { Self::START } else { b",\n" });
        let made = serde_json::to_writer(&mut self.line, vacuum).map_err(io::Error::from);
        self.written = made.and_then(|()| self.out.write_all(&self.line)).map(|()| count + 1);
    }

    fn finish(self, summary: &Summary, findings: &[Finding]) -> io::Result<()> {
        self.out.write_all(if self.written? == 0 { Self::START } else { b"\n" })?;
        self.out.write_all(b"], \"findings\": ")?;
        serde_json::to_writer_pretty(&mut *self.out, findings)?;
        self.out.write_all(b", \"summary\": ")?;
        serde_json::to_writer_pretty(&mut *self.out, summary)?;
        self.out.write_all(b"}\n")
    }
}
