//! `vacsim import`.

use std::path::PathBuf;

use clap::ValueHint;
use serde_json::json;
use vacsim::Scenario;
use vacsim_change::shell_quote;
use vacsim_diagnose::Present;
use vacsim_infer::Inference;
use vacsim_infer::rhythm::History;
use vacsim_ingest::statistics::{EXPORT_SCRIPT, Statistics};

use crate::args::{ChangeArgs, Format};
use crate::draft::DraftArgs;
use crate::failure::{About, Failure, Result, Status};
use crate::interrupt::Interrupt;
use crate::sources::Sources;
use crate::{files, output};

#[derive(clap::Args)]
#[command(after_help = "\
Only the script's output states the server's version and settings, so otherwise give them with --postgres, --conf and --set.

Examples:
  vacsim import --script -o export.sql
  psql -X -d shop -v seconds=600 -f export.sql > shop.jsonl
  vacsim import shop.jsonl -o shop.toml
  vacsim import orders.csv --postgres 15 --set autovacuum_vacuum_scale_factor=0.1 -o orders.toml
  vacsim import shop.jsonl week1.json week2.json -o shop.toml
  vacsim import /var/lib/vacsim --server orders -o orders.toml
  vacsim import postgresql.log -o start.toml")]
pub(crate) struct Args {
    /// The output of the psql script, a history of counters, exports of Prometheus, Grafana or pgwatch, a snapshot, a
    /// log, or the folder of `vacsim watch`; - reads standard input
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath, required_unless_present = "script")]
    files: Vec<PathBuf>,
    /// Write the psql script that exports a server's statistics
    #[arg(long, conflicts_with = "files")]
    script: bool,
    /// The name of a table that its file does not name [default: that of the file]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// One of the servers in a store or an export of monitoring
    #[arg(long = "server", value_name = "NAME")]
    server_name: Option<String>,
    #[command(flatten)]
    changes: ChangeArgs,
    #[command(flatten)]
    draft: DraftArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let Some(first) = args.files.first() else {
        match &args.draft.output {
            Some(path) => files::write(path, EXPORT_SCRIPT, &[])?,
            None => output::print(EXPORT_SCRIPT)?,
        }
        return Ok(Status::Done);
    };
    let sources = Sources::read(&args.files, &args.changes.server, args.table.as_deref(), args.server_name.as_deref())?;
    sources.expect_one_server("a scenario is of one")?;
    sources.evidence.unread.iter().for_each(|part| output::note(format_args!("not read: {part}")));
    args.draft.check_output(&sources.inputs())?;
    let observations = &sources.evidence.observations;
    match &sources.evidence.statistics {
        Some(statistics) => infer(args, &sources, statistics),
        None if observations.is_history() => infer(args, &sources, &observations.statistics().about(first.display())?),
        None => sketch(args, &sources),
    }
}

fn infer(args: &Args, sources: &Sources<'_>, statistics: &Statistics) -> Result<Status> {
    let name = args.files[0].display();
    let mut inference = Inference::new(statistics).about(&name)?;

    // The flags are read once, and before the long work.
    let mut changed = inference.outline();
    sources.configure(&mut changed)?;
    changed.duration = args.changes.duration.or(changed.duration);
    changed.validate().about(&name)?;
    if statistics.is_history() {
        inference.assume(&changed);
    } else {
        let observations = &sources.evidence.observations;
        let stored =
            sources.stored.as_ref().filter(|_| observations.tables.is_empty()).and_then(|it| it.history.clone());
        inference.follow(stored.unwrap_or_else(|| History::of_monitoring(observations)));
    }
    args.draft.deliver(inference, &sources.inputs(), &Interrupt::catch()?, |scenario| copy_changes(&changed, scenario))
}

/// A snapshot or a log is too little to infer from.
fn sketch(args: &Args, sources: &Sources<'_>) -> Result<Status> {
    let present = Present::of(&sources.evidence);
    let mut server = present.server();
    sources.configure(&mut server)?;
    server.duration = args.changes.duration;
    let Some(sketch) = present.sketch(&server)? else {
        return Err(Failure::new(format_args!(
            "{}: it was read, but gives no table's rows; a scenario needs n_live_tup, or a logged vacuum. \
             `vacsim diagnose` says what it does show",
            args.files[0].display()
        )));
    };
    sketch.scenario.validate().about(args.files[0].display())?;
    let text = sketch.scenario.to_toml_with(&sketch.comments);
    if let Some(path) = &args.draft.output {
        files::write(path, &text, &sources.inputs())?;
        let name = path.display().to_string();
        output::note(format_args!(
            "wrote {name}, most of it guessed; see its comments, then: vacsim run {}",
            shell_quote(&name)
        ));
    }
    match (args.draft.format, &args.draft.output) {
        (Format::Json, _) => output::json(&json!({"window_s": 0.0, "tables": [], "scenario": sketch.scenario}))?,
        (Format::Text, None) => output::print(&text)?,
        (Format::Text, Some(_)) => {}
    }
    Ok(Status::Done)
}

/// Everything that the flags can change.
fn copy_changes(from: &Scenario, to: &mut Scenario) {
    (to.postgres, to.duration) = (from.postgres, from.duration);
    (to.settings, to.machine, to.cluster) = (from.settings.clone(), from.machine.clone(), from.cluster.clone());
    to.tables.iter_mut().zip(&from.tables).for_each(|(to, from)| to.options.clone_from(&from.options));
}
