//! Measures the TID sets beside PostgreSQL's own, and rewrites the figures in docs/tidstore.md and docs/tidstore.svg.

mod chart;
mod measure;
mod postgres;
mod tables;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use postgres::Postgres;
use vacsim_benches::tidstore::SHAPES;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: tidstore-report POSTGRES_DIR
POSTGRES_DIR holds bin/pg_config of PostgreSQL 17 or later, installed with its server headers.";
const BEGIN: &str = "<!-- tidstore-report: begin -->";
const END: &str = "<!-- tidstore-report: end -->";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match &arguments[..] {
        [prefix] if Path::new(prefix).is_dir() => report(Path::new(prefix)),
        _ => Err(USAGE.into()),
    };
    result.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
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
    let (version, cpu, rounds) = (&postgres.version, processor(), measure::ROUNDS);
    let figures = format!("{version} on {cpu}; the best of {rounds} rounds.\n\n{}", tables::markdown(&all));
    println!("{figures}");

    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/tidstore.md");
    let text = fs::read_to_string(&page).map_err(|error| format!("{}: {error}", page.display()))?;
    let (Some((before, _)), Some((_, after))) = (text.split_once(BEGIN), text.split_once(END)) else {
        return Err(format!("{} needs the lines {BEGIN} and {END}", page.display()).into());
    };
    replace(&page.with_extension("svg"), &chart::svg(&all)?)?;
    replace(&page, &format!("{before}{BEGIN}\n{figures}{END}{after}"))
}

fn processor() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{} with {cores} cores", model.unwrap_or(std::env::consts::ARCH))
}

fn replace(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_extension("draft");
    let written = fs::write(&draft, text).and_then(|()| fs::rename(&draft, path));
    Ok(written.map_err(|error| format!("{}: {error}", path.display()))?)
}
