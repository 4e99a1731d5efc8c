//! Prints predictions beside recordings, published figures and the exact engine, or rewrites the pages that give them.

use std::process::ExitCode;

use vacsim_benches::accuracy::{device, forecast, guide, published, recordings, sampling, servers, tolerances};
use vacsim_benches::{Result, page};

const USAGE: &str =
    "usage: accuracy [--write] [forecast] [planted] [recordings] [advice] [guide] [device] [published] [pages] [sampling] [servers] [tolerances]
Prints those parts, or all of them. --write puts them into the README and docs/ too.";
const PARTS: [&str; 11] = [
    "forecast",
    "planted",
    "recordings",
    "advice",
    "guide",
    "device",
    "published",
    "pages",
    "sampling",
    "servers",
    "tolerances",
];

fn main() -> ExitCode {
    let (flags, mut parts): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|word| word == "--write");
    if parts.is_empty() {
        parts = PARTS.map(str::to_owned).into();
    }
    let publish = |path: &str, name: &str, figures: &str| {
        println!("{figures}");
        if flags.is_empty() { Ok(()) } else { page::rewrite(path, name, figures) }
    };
    let report = |part: &String| match part.as_str() {
        "forecast" => {
            let scores = forecast::ROUNDS.into_iter().map(forecast::Round::score).collect::<Result<Vec<_>>>()?;
            let held_out = &scores[0];
            scores.iter().for_each(|score| println!("{}", forecast::misses_markdown(score)));
            publish("docs/internals/inference.md", "rounds", &forecast::rounds_markdown(&scores))?;
            publish("docs/forecast.md", "errors", &forecast::errors_markdown(held_out))?;
            publish("README.md", part, &forecast::headline_markdown(held_out))
        }
        "planted" => {
            let score = forecast::planted::score(forecast::planted::SEEDS)?;
            println!("{}", forecast::misses_markdown(&score));
            publish("docs/internals/inference.md", part, &forecast::rounds_markdown(&[score]))
        }
        "recordings" => {
            let groups = recordings::GROUPS.into_iter().map(|group| Ok((group, recordings::judge_group(group)?)));
            let groups = groups.collect::<Result<Vec<_>>>()?;
            publish("docs/internals/measurements.md", part, &recordings::markdown(&groups))?;
            publish("docs/accuracy.md", "headline", &recordings::headline_markdown(&groups))
        }
        "pages" if flags.is_empty() => sampling::run_on_pages().map(|text| println!("{text}")),
        "pages" => Ok(std::fs::write(vacsim_benches::repository(sampling::PAGES_FILE), sampling::run_on_pages()?)?),
        "guide" => guide::markdown().map(|text| println!("{text}")),
        "tolerances" => publish("docs/internals/checking.md", part, &tolerances::markdown()),
        _ => publish("docs/internals/measurements.md", part, &measure(part)?),
    };
    vacsim_benches::exit_code(parts.iter().try_for_each(report))
}

fn measure(part: &str) -> Result<String> {
    Ok(match part {
        "advice" => {
            recordings::advice_markdown(&recordings::judge_group("system")?, &recordings::judge_group("tuned")?)
        }
        "device" => device::judge()?.markdown(),
        "published" => {
            let sections = published::SECTIONS.iter().map(|reproduce| Ok(reproduce()?.markdown()));
            sections.collect::<Result<Vec<_>>>()?.join("\n")
        }
        "sampling" => sampling::markdown(&sampling::judge()?),
        "servers" => servers::markdown(servers::SEEDS)?,
        _ => return Err(USAGE.into()),
    })
}
