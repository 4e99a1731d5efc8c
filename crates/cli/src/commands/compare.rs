//! `vacsim compare`.

use std::path::{Path, PathBuf};

use clap::ValueHint;
use vacsim_advisor::{Baseline, compare};
use vacsim_render::{csv, pages};

use crate::args::{ScenarioArgs, TableFormat, values_of};
use crate::batch::BatchArgs;
use crate::fail_on::FailOn;
use crate::failure::{Failure, Result, Status};
use crate::pages::PageArgs;
use crate::{migrations, output};

const HELP: &str = "\
A variant is NAME=VALUE, or several with commas between. NAME is what --set takes, or one of:
  postgres=18               Another major version; with at=2027-04-01 after it, an upgrade on that date
  growth=8%/month           Traffic that grows; TABLE.growth=8%/month for one table
  load=1.5                  Every rate multiplied
  machine=cloud             Another storage profile
  without=holds             No holder of the horizon; without=step2+step3 leaves those steps out
  trigger=modified_pages    A trigger that PostgreSQL lacks
  file=other.toml           Another scenario
  provider=rds:64GB         A managed service's default settings

Maintenance, with at=2h, at=2027-04-01, 'at=Sun 23:00' or every=7d after it to say when:
  migration=FILE            The statements of a file of SQL, or of a folder of them
  add_index=TABLE:COLUMN    A new B-tree; COLUMN+COLUMN for several
  vacuum=TABLE              A manual VACUUM; vacuum_freeze=TABLE with FREEZE
  hold=2h                   A snapshot that is held so long
  delete=TABLE:60%          The oldest rows; with batch=10000,pause=5s after it, in batches
  backfill=TABLE:COLUMN     An update of every row; TABLE:8B for a new column of that size
  vacuum_full=TABLE         VACUUM FULL
  repack=TABLE              pg_repack, or REPACK (CONCURRENTLY)
  reindex=TABLE             REINDEX TABLE CONCURRENTLY
  drop_index=TABLE:INDEX    One index fewer
  partition=TABLE:1d        Partitions by time
  fillfactor=TABLE:80       Another fillfactor from now on
  disk=500GB                When a disk of that size is full

Examples:
  vacsim compare demo:throttle-bound --with autovacuum_max_workers=6 --with autovacuum_vacuum_cost_limit=2000
  vacsim compare demo:nightly-purge --with postgres=18
  vacsim compare my.toml --with delete=orders:60% --with delete=orders:60%,batch=10k,pause=5s
  vacsim compare my.toml --with migration=0042.sql --fail-on warning --format markdown
  vacsim compare today.toml partitioned.toml --seeds 5 --html compare.html";

#[derive(clap::Args)]
#[command(after_help = HELP)]
#[command(mut_arg("fail_on", |flag| flag.help("Exit with status 1 if a variant brings a finding at least this bad")))]
pub(crate) struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Other scenarios to run beside it; --for, --postgres, --conf and --set change them too
    #[arg(value_name = "OTHER", value_hint = ValueHint::FilePath)]
    others: Vec<PathBuf>,
    /// A variant; may be repeated
    #[arg(long, value_name = "NAME=VALUE,...")]
    with: Vec<String>,
    /// Run each with this many seeds, to tell differences from chance
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    #[command(flatten)]
    batch: BatchArgs,
    /// The form of the result; markdown is a comment for a pull request
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: TableFormat,
    #[command(flatten)]
    fail_on: FailOn,
    /// List every figure, and not only those that differ
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pages: PageArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let others: Vec<_> = args.others.iter().map(|path| path.display().to_string()).collect();
    let variants: Vec<_> = others.iter().map(|name| format!("file={name}")).chain(args.with.clone()).collect();
    if variants.is_empty() {
        return Err(Failure::new(
            "nothing to compare with; add a variant such as --with postgres=18, or a second scenario",
        ));
    }
    let files: Vec<_> = others.iter().map(String::as_str).chain(values_of("file", &args.with)).collect();
    let (baseline, inputs) = baseline(&args.scenario, &files, &values_of("migration", &args.with).collect::<Vec<_>>())?;
    args.pages.check(&inputs)?;
    let work = args.batch.run("Comparing", |runner| compare(&baseline, &variants, runner.with_seeds(args.seeds)));
    let Some(comparison) = work? else { return Ok(Status::NotMet) };
    let document = |detail| pages::compare(&comparison, &args.scenario.source(), detail);
    match args.format {
        TableFormat::Text => output::text(&document(output::detail(args.all)))?,
        TableFormat::Markdown => output::print(&document(output::detail(args.all)).markdown())?,
        TableFormat::Json => output::json(&comparison)?,
        TableFormat::Csv => output::print(&csv::compare(&comparison))?,
    }
    args.pages.write(&inputs, document)?;
    let brought: Vec<_> = comparison.variants.iter().flat_map(|outcome| outcome.brought()).cloned().collect();
    Ok(if comparison.interrupted { Status::NotMet } else { args.fail_on.status(&brought) })
}

/// The scenario with the other files that its variants name, and every path that was read.
pub(super) fn baseline<'a>(
    scenario: &'a ScenarioArgs,
    files: &[&'a str],
    sql: &[&'a str],
) -> Result<(Baseline, Vec<&'a Path>)> {
    let (mut baseline, mut inputs) = (Baseline::new(scenario.load()?), scenario.inputs());
    for &name in files {
        baseline.add_file(name, scenario.changes.load(Path::new(name))?);
        inputs.push(Path::new(name));
    }
    for &path in sql {
        baseline.add_migration(path, migrations::read(path)?);
        inputs.push(Path::new(path));
    }
    Ok((baseline, inputs))
}
