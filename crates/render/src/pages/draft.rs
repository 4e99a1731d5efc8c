//! A scenario that was captured or imported.

use vacsim_advisor::{Member, groups};
use vacsim_change::shell_quote;
use vacsim_infer::{Draft, Seen};
use vacsim_pg::human::{counted, duration, number};

use crate::document::{Card, Detail, Document, Entry};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Table, Tone};
use crate::words::{share, whole};

const LISTED_TABLES: usize = 12;

/// What was seen and what was inferred, for a scenario that was written to `file`.
pub fn draft(draft: &Draft, file: &str) -> Document {
    let writes = |seen: &Seen| seen.inserts_s + seen.updates_s + seen.deletes_s;
    let mut busiest: Vec<_> = draft.seen.iter().collect();
    busiest.sort_by(|a, b| writes(b).total_cmp(&writes(a)).then(b.rows.cmp(&a.rows)));
    let members: Vec<_> =
        busiest.iter().map(|it| Member { database: &it.database, table: &it.table, parent: None }).collect();
    let (lines, figures) =
        (groups(&members), ["rows", "inserts/s", "updates/s", "HOT", "deletes/s", "dead mean", "vacuums"]);
    let mut table = Table::new([("table", Left)].into_iter().chain(figures.map(|name| (name, Right))));
    for line in lines.iter().take(LISTED_TABLES) {
        let sum = |of: fn(&Seen) -> f64| line.members.iter().map(|at| of(busiest[*at])).sum::<f64>();
        table.row([
            line.label(),
            whole(sum(|it| it.rows as f64)),
            number(sum(|it| it.inserts_s)),
            number(sum(|it| it.updates_s)),
            share(
                sum(|it| it.hot_share.unwrap_or(0.0) * it.updates_s),
                sum(|it| it.hot_share.map_or(0.0, |_| it.updates_s)),
            ),
            number(sum(|it| it.deletes_s)),
            whole(sum(|it| it.dead_tuples_mean)),
            whole(sum(|it| it.autovacuums as f64)),
        ]);
    }
    let (tables, window) = (counted(draft.seen.len() as u64, "table"), duration(draft.window_s));
    let what = format!("{tables} on PostgreSQL {}, from {window} of statistics.", draft.scenario.postgres);
    let entries = vec![Entry::code("Next", format!("vacsim run {}", shell_quote(file)))];
    let mut document = Document::new("Scenario", file, String::new(), Detail::All);
    document.card(Card { entries, ..Card::new(Tone::Plain, format!("Wrote {file}"), [what]) });
    document.section("Seen", if lines.len() > LISTED_TABLES { "on the busiest tables" } else { "" }).table(table, 0);
    document.section("Inferred", "").list(&draft.scenario.inferred, 0);
    document
}
