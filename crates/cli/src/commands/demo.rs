//! `vacsim demo`.

use vacsim_render::terminal::{Align::Left, Table, Tone};

use super::run::{self, Flags, Format};
use crate::args::{ChangeArgs, ScenarioArgs};
use crate::demos::{self, Demo};
use crate::failure::{Result, Status};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Every command reads a demo as demo:NAME.

Examples:
  vacsim demo --list
  vacsim demo held-horizon --html report.html
  vacsim demo wraparound --postgres 13
  vacsim demo healthy --print > my.toml")]
pub(crate) struct Args {
    /// Which one
    #[arg(default_value = demos::ALL[0].name)]
    name: String,
    /// List them all
    #[arg(long, conflicts_with_all = ["name", "print"])]
    list: bool,
    /// Print its scenario, to start your own from
    #[arg(long, conflicts_with_all = ["duration", "postgres", "conf", "set"])]
    print: bool,
    #[command(flatten)]
    changes: ChangeArgs,
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (demo, options) = (Demo::named(&args.name)?, output::style());
    let is_text = args.flags.format == Format::Text;
    if args.list && args.flags.format == Format::Json {
        output::json(
            &demos::ALL.each_ref().map(|demo| serde_json::json!({"name": demo.name, "summary": demo.summary()})),
        )?;
    } else if args.list {
        let mut table = Table::new([("", Left), ("", Left)]);
        demos::ALL.iter().for_each(|demo| table.row([demo.name, demo.summary()]));
        output::print(&table.render(options, 0))?;
    } else if args.print {
        output::print(demo.text)?;
    } else {
        if is_text {
            output::print(&(options.paragraph(Tone::Strong, &format!("{}: ", demo.name), demo.summary()) + "\n"))?;
        }
        run::simulate(&ScenarioArgs { path: demo.path(), changes: args.changes.clone() }, &args.flags)?;
        if is_text {
            let more = format!("\nIts scenario: vacsim demo {} --print. The others: vacsim demo --list.\n", demo.name);
            output::print(&more)?;
        }
    }
    Ok(Status::Done)
}
