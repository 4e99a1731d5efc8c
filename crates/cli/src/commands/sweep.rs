//! `vacsim sweep`.

use vacsim_advisor::{Axis, Grid, Metric, Shard, sweep};
use vacsim_render::{csv, pages};

use crate::args::{ScenarioArgs, TableFormat};
use crate::batch::BatchArgs;
use crate::failure::{Failure, Result, Status};
use crate::output;
use crate::pages::PageArgs;

const HELP: &str = "\
NAME is anything that a variant of `vacsim compare` can change. In the place of a value may stand a range:
13..18, 0.5..2:0.5 (a step) or 200..3200:x2 (a factor).

Examples:
  vacsim sweep demo:late-trigger --vary orders.autovacuum_vacuum_scale_factor=0.01,0.05,0.2
  vacsim sweep my.toml --vary autovacuum_vacuum_cost_limit=200..3200:x2 --vary load=1,2 --html sweep.html
  vacsim sweep my.toml --set delete=orders:60% --vary batch=1000..1000000:x10 --vary pause=1s,10s
  vacsim sweep my.toml --vary postgres=13..18 --seeds 5 --shard 2/4 --format csv";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// One axis of the grid; may be repeated
    #[arg(long, value_name = "NAME=VALUE,VALUE,...")]
    vary: Vec<String>,
    /// Run each point with this many seeds, which gives ranges
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// Run only every Nth point, starting with the Ith
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Give this table's figures, and not the whole server's
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// The figures for the table of points, by their names in CSV [default: those that vary]
    #[arg(long, value_name = "FIGURE,...", value_delimiter = ',', value_parser = metric)]
    show: Vec<Metric>,
    #[command(flatten)]
    batch: BatchArgs,
    /// The form of the result
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: TableFormat,
    /// Show every figure that varies, however wide the table gets
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pages: PageArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    if args.vary.is_empty() && args.seeds == 1 {
        return Err(Failure::new("nothing to sweep over; add an axis such as --vary load=1,2,4, or --seeds 10"));
    }
    let mut grid = Grid::new(args.vary.iter().map(|axis| axis.parse::<Axis>()).collect::<std::result::Result<_, _>>()?);
    (grid.shard, grid.table) = (args.shard, args.table.clone());
    let values = |name: &str| {
        let axes = grid.axes.iter().filter(|axis| axis.name.eq_ignore_ascii_case(name));
        axes.flat_map(|axis| &axis.values).map(String::as_str).collect::<Vec<_>>()
    };
    let (baseline, inputs) = super::compare::baseline(&args.scenario, &values("file"), &values("migration"))?;
    args.pages.check(&inputs)?;
    let work = args.batch.run("Sweeping", |runner| sweep(&baseline, &grid, runner.with_seeds(args.seeds)));
    let Some(sweep) = work? else { return Ok(Status::NotMet) };
    let document = |detail| pages::sweep(&sweep, &args.show, &args.scenario.source(), detail);
    match args.format {
        TableFormat::Text => output::text(&document(output::detail(args.all)))?,
        TableFormat::Markdown => output::print(&document(output::detail(args.all)).markdown())?,
        TableFormat::Json => output::json(&sweep)?,
        TableFormat::Csv => output::print(&csv::sweep(&sweep))?,
    }
    args.pages.write(&inputs, document)?;
    if sweep.interrupted {
        output::note("stopped; the points that had not ended are missing");
    }
    Ok(if sweep.interrupted { Status::NotMet } else { Status::Done })
}

fn metric(name: &str) -> std::result::Result<Metric, String> {
    let names = || Metric::ALL.iter().map(|metric| metric.name()).collect::<Vec<_>>().join(", ");
    Metric::named(name).ok_or_else(|| format!("choose from {}", names()))
}
