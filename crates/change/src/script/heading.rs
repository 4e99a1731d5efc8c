//! What a script says first, for whoever finds it later.

use vacsim::Scenario;
use vacsim_pg::human::date;

use super::Direction;

/// Its lines, without the marks of a comment.
pub(super) fn of(scenario: &Scenario, goals: &[String], direction: Direction) -> Vec<String> {
    let origin = &scenario.origin;
    let what = if direction == Direction::Apply { "Changes" } else { "The undo of the changes" };
    let server = origin.server.as_deref().unwrap_or("a server without a name");
    let source = match origin.at_s {
        Some(at_s) => format!("its state on {}", date(at_s as f64, origin.utc_offset_s)),
        None => "a scenario without a date of capture".to_owned(),
    };
    let mut lines = vec![
        format!("{what} for {server}, PostgreSQL {}.", scenario.postgres),
        format!("Written by vacsim {} from {source}.", env!("CARGO_PKG_VERSION")),
    ];
    lines.extend((!goals.is_empty()).then(|| "Goals and budget:".to_owned()));
    lines.extend(goals.iter().map(|goal| format!("  {goal}")));
    lines
}
