//! A scenario that was captured or imported.

use vacsim_change::shell_quote;
use vacsim_infer::{Draft, Seen};
use vacsim_pg::human;

use super::parts::{list, section};
use crate::terminal::{Align, Table, TextOptions, Tone};

const LISTED_TABLES: usize = 12;

/// What was seen and what was inferred, for a scenario that was written to `file`.
pub fn draft(draft: &Draft, file: &str, options: TextOptions) -> String {
    let writes = |seen: &Seen| seen.inserts_s + seen.updates_s + seen.deletes_s;
    let mut busiest: Vec<_> = draft.seen.iter().collect();
    busiest.sort_by(|a, b| writes(b).total_cmp(&writes(a)).then(b.rows.cmp(&a.rows)));
    let figures = ["Rows", "Inserts/s", "Updates/s", "HOT", "Deletes/s", "Mean dead", "Autovacuums"];
    let mut table = Table::new([("Table", Align::Left)].into_iter().chain(figures.map(|name| (name, Align::Right))));
    let has_several = draft.seen.iter().any(|seen| seen.database != draft.seen[0].database);
    for seen in busiest.iter().take(LISTED_TABLES) {
        table.row([
            if has_several { format!("{}.{}", seen.database, seen.table) } else { seen.table.clone() },
            human::number(seen.rows as f64),
            human::number(seen.inserts_s),
            human::number(seen.updates_s),
            human::percent(seen.hot_share.unwrap_or(f64::NAN)),
            human::number(seen.deletes_s),
            human::number(seen.dead_tuples_mean.round()),
            human::count(seen.autovacuums),
        ]);
    }
    let head = format!(
        "Wrote {file}: {} on PostgreSQL {}, from {} of statistics.",
        human::counted(draft.seen.len() as u64, "table"),
        draft.scenario.postgres,
        human::duration(draft.window_s)
    );
    format!(
        "{}\n{}{}\nNext: {}\n",
        options.paint(Tone::Plain, &head),
        section(if busiest.len() > LISTED_TABLES { "Seen, on the busiest tables" } else { "Seen" }, &table, options),
        list("Inferred", &draft.scenario.inferred, options),
        options.paint(Tone::Command, &format!("vacsim run {}", shell_quote(file)))
    )
}
