//! Measures the TID sets beside PostgreSQL's own, and rewrites the figures and the chart of docs/internals/tidstore.md.

mod chart;
mod measure;
mod postgres;
mod tables;

use std::path::Path;
use std::process::ExitCode;

use postgres::Postgres;
use vacsim_benches::tidstore::SHAPES;
use vacsim_benches::{Result, page, repository};

const USAGE: &str = "usage: tidstore-report POSTGRES_DIR
POSTGRES_DIR holds bin/pg_config of PostgreSQL 17 or later, installed with its server headers.";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    vacsim_benches::exit_code(match &arguments[..] {
        [prefix] if Path::new(prefix).is_dir() => report(Path::new(prefix)),
        _ => Err(USAGE.into()),
    })
}

fn report(prefix: &Path) -> Result<()> {
    if cfg!(debug_assertions) {
        return Err("a debug build would give false figures; add --release".into());
    }
    let postgres = Postgres::prepare(prefix)?;
    let mut all = Vec::new();
    for shape in SHAPES {
        eprintln!("measuring {}", shape.name);
        all.push(measure::measure(shape, &postgres)?);
    }
    let (version, cpu, rounds) = (&postgres.version, page::processor(), measure::ROUNDS);
    let figures = format!("{version} on {cpu}; the best of {rounds} rounds.\n\n{}", tables::markdown(&all));
    println!("{figures}");

    page::replace(&repository("docs/internals/tidstore.svg"), &chart::svg(&all)?)?;
    page::rewrite("docs/internals/tidstore.md", "tidstore-report", &figures)
}
