//! A scenario beside its server.

use vacsim_change::shell_quote;
use vacsim_check::{Basis, Cause, Check, Comparison, Figure, Goal, Precision, SettingCheck, TableCheck, Unit, Verdict};
use vacsim_pg::human::{NONE, byte_rate, bytes, change, count, counted, duration, number, percent};

use super::parts::{list, section};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, TextOptions, Tone};

/// Without `--all`, so many tables get a line each, and the worst so many the figures that are off.
const LISTED_TABLES: usize = 15;
const DETAILED_TABLES: usize = 2;

/// The verdict, the settings, the goals and the causes of any miss. `source` is the command's arguments, already quoted.
pub fn check(check: &Check, source: &str, options: TextOptions) -> String {
    let (tone, title, sentence) = verdict(check);
    let mut out = options.paragraph(tone, &format!("{title}. "), &sentence);
    out += &section("Settings", &settings(check), options);
    out += &section(&goals_title(check), &goals(check), options);
    for (position, cause) in check.causes.iter().enumerate() {
        out += &format!("\n{}\n", options.paint(Tone::Strong, &cause_title(position, cause)));
        out += &options.paragraph(Tone::Plain, "  ", &cause.explanation);
        if let Some(command) = command(cause, source) {
            out += &format!("  {}{}\n", options.paint(Tone::Faint, "Try  "), options.paint(Tone::Command, &command));
        }
    }
    let detail =
        |table, is_shown: fn(&Comparison) -> bool| section(&name(check, table), &figures(table, is_shown), options);
    if options.all {
        out.extend(check.tables.iter().map(|table| detail(table, |_| true)));
    } else if check.goals.is_empty() {
        let title = format!("{}, worst first (--all gives every figure)", counted(check.tables.len() as u64, "table"));
        out += &section(&title, &overview(check, LISTED_TABLES), options);
        out.extend(check.tables.iter().take(DETAILED_TABLES).map(|table| detail(table, |it| it.agrees == Some(false))));
    }
    out + &list("Notes", &notes(check), options)
}

pub(crate) fn verdict(check: &Check) -> (Tone, &'static str, String) {
    let in_force = in_force(check);
    let is_tuned = !check.goals.is_empty() || !check.unobserved_goals.is_empty();
    let (goals, missed) = (check.goals.len(), check.goals.iter().filter(|goal| !goal.met).count());
    let judged = check.tables.iter().flat_map(|table| &table.figures).filter(|figure| figure.agrees.is_some()).count();
    let gaps = check.tables.iter().flat_map(TableCheck::gaps).count();
    let figures = format!("{} of {}", counted(judged as u64, "figure"), counted(check.tables.len() as u64, "table"));
    let goals = match check.unobserved_goals.len() {
        0 => counted(goals as u64, "goal"),
        others => format!("the {} that the input shows; it does not show {others} more", counted(goals as u64, "goal")),
    };
    let has_log_only = check.sampled_s.is_none();
    let (tone, title, sentence) = match check.verdict {
        Verdict::NotInForce if is_tuned => (Tone::Bad, "The change is not in force", String::new()),
        Verdict::NotInForce => (Tone::Bad, "The server does not have the scenario's settings", String::new()),
        Verdict::NothingCompared if is_tuned => {
            (Tone::Warn, "There is nothing to compare", "The input shows none of the goals.".to_owned())
        }
        Verdict::NothingCompared => {
            let sentence =
                "The input and the prediction have no vacuum and no write of the scenario's tables in the same time.";
            (Tone::Warn, "There is nothing to compare", sentence.to_owned())
        }
        Verdict::TooEarly => {
            let sentence =
                "So far the server would have done much the same without the change. Check again later, or for longer.";
            (Tone::Warn, "It is too early to tell", sentence.to_owned())
        }
        Verdict::Agrees if is_tuned => {
            (Tone::Good, "The server agrees with the promise", format!("Met: {} of {goals}.", check.goals.len()))
        }
        Verdict::Disagrees if is_tuned => {
            (Tone::Bad, "The server and the promise disagree", format!("Missed: {missed} of {goals}."))
        }
        Verdict::Agrees => {
            let title = if has_log_only {
                "The prediction agrees with the log"
            } else {
                "The prediction agrees with the server"
            };
            (Tone::Good, title, format!("Within tolerance: {judged} of {figures}."))
        }
        Verdict::Disagrees => {
            let title = if has_log_only {
                "The prediction and the log disagree"
            } else {
                "The prediction and the server disagree"
            };
            let sentence = if gaps == 0 {
                "They have no table in common.".to_owned()
            } else {
                format!("Outside their tolerance: {gaps} of {figures}.")
            };
            (Tone::Bad, title, sentence)
        }
    };
    let over = match check.goals.iter().filter(|goal| goal.met && goal.observed > goal.limit).count() {
        count if count > 0 && check.agrees => format!("Still over the limit, as promised for this time: {count}."),
        _ => String::new(),
    };
    (tone, title, format!("{in_force} {sentence} {over}").trim().to_owned())
}

/// Whether the settings that the verdict rests on are in force.
fn in_force(check: &Check) -> String {
    let binding: Vec<_> = check.settings.iter().filter(|setting| setting.is_binding).collect();
    let with = |state: Option<bool>| binding.iter().filter(|setting| setting.in_force == state).count();
    let all = counted(binding.len() as u64, "setting");
    match (with(Some(false)), with(None)) {
        _ if binding.is_empty() => String::new(),
        (0, 0) if binding.len() == 1 => "The setting is in force.".to_owned(),
        (0, _) if binding.len() == 1 => "The input does not state the setting.".to_owned(),
        _ if binding.len() == 1 => "The server has another value for the setting.".to_owned(),
        (0, 0) => format!("All {all} are in force."),
        (0, unknown) => format!("The input does not state {unknown} of {all}."),
        (other, _) => format!("The server has another value for {other} of {all}."),
    }
}

pub(crate) fn settings(check: &Check) -> Table {
    let mut rows = Table::new([("", Left), ("scenario", Right), ("server", Right), ("", Left)]);
    for SettingCheck { table, name, wanted, found, in_force, pending_restart, is_binding, .. } in &check.settings {
        let (tone, mark) = match in_force {
            Some(true) => (Tone::Plain, "in force"),
            None => (Tone::Warn, "not stated"),
            Some(false) if *pending_restart => (Tone::Bad, "waits for a restart"),
            Some(false) if *is_binding => (Tone::Bad, "not in force"),
            Some(false) => (Tone::Warn, "differs too"),
        };
        let name = table.as_ref().map_or(name.clone(), |table| format!("{table}.{name}"));
        let cells = [name, wanted.clone(), found.clone().unwrap_or(NONE.to_owned()), mark.to_owned()];
        rows.row(cells.map(|text| Cell::toned(tone, text)));
    }
    rows
}

pub(crate) fn goals_title(check: &Check) -> String {
    format!("Goals, over {}", duration(check.sampled_s.or(check.log_s).unwrap_or(check.run_s)))
}

fn goal_name(name: &str, table: Option<&String>) -> String {
    table.map_or(name.to_owned(), |table| format!("{table}: {name}"))
}

pub(crate) fn goals(check: &Check) -> Table {
    let headings = ["limit", "unchanged", "promised", "observed"].map(|heading| (heading, Right));
    let mut rows = Table::new([("", Left)].into_iter().chain(headings).chain([("", Left)]));
    for goal in &check.goals {
        let Goal { limit, without_change, promised, observed, met, .. } = *goal;
        let show = |value: f64| match goal.unit {
            Unit::Count => number(value.round()),
            Unit::Bytes => bytes(value),
            Unit::BytesPerSecond => byte_rate(value),
            Unit::Seconds => duration(value),
        };
        let (tone, mark) = match met {
            true if observed > limit => (Tone::Warn, "as promised"),
            true => (Tone::Plain, "met"),
            false => (Tone::Bad, "missed"),
        };
        let bound = match goal.precision {
            Precision::Measured => "",
            Precision::Estimated => "about ",
            Precision::AtMost => "under ",
        };
        let without_change = if goal.is_setting { NONE.to_owned() } else { show(without_change) };
        let name = goal_name(&goal.name, goal.table.as_ref());
        let cells =
            [name, show(limit), without_change, show(promised), format!("{bound}{}", show(observed)), mark.to_owned()];
        rows.row(cells.map(|text| Cell::toned(tone, text)));
    }
    rows
}

pub(crate) fn notes(check: &Check) -> Vec<String> {
    let unobserved = check.unobserved_goals.iter().map(|goal| {
        format!("Not observed: {}. That takes {}.", goal_name(&goal.name, goal.table.as_ref()), goal.needs)
    });
    unobserved.chain(check.notes.iter().cloned()).collect()
}

pub(crate) fn cause_title(position: usize, cause: &Cause) -> String {
    let table = cause.table.as_ref().map(|table| format!(", seen on {table}")).unwrap_or_default();
    format!("{}: {}{table}", if position == 0 { "Most likely cause" } else { "Also" }, cause.input)
}

pub(crate) fn command(cause: &Cause, source: &str) -> Option<String> {
    let arguments: Vec<_> = cause.arguments.iter().map(|argument| shell_quote(argument)).collect();
    (!arguments.is_empty()).then(|| format!("vacsim check {source} {}", arguments.join(" ")))
}

/// With its database, if the tables are in several.
pub(crate) fn name(check: &Check, table: &TableCheck) -> String {
    let is_alone =
        [check.tables.first(), check.tables.last()].iter().flatten().all(|other| other.database == table.database);
    if is_alone { table.table.clone() } else { format!("{}.{}", table.database, table.table) }
}

fn value(figure: Figure, value: f64) -> String {
    match figure {
        _ if figure.is_time() => duration(value),
        Figure::WalBytes => bytes(value),
        Figure::HotShare => percent(value),
        _ if value < 100.0 => number(value),
        _ => count(value.round() as u64),
    }
}

pub(super) fn error(error: Option<f64>) -> String {
    match error {
        None => NONE.to_owned(),
        Some(error) if error.abs() < 0.0005 => percent(error.abs()),
        Some(error) if error >= 2.0 => change(1.0, 1.0 + error),
        Some(error) => format!("{}{}", if error > 0.0 { "+" } else { "" }, percent(error)),
    }
}

pub(crate) fn label(table: &TableCheck, comparison: &Comparison) -> String {
    let has_last = table.figures.iter().any(|other| other.basis == Basis::Last);
    let basis = match comparison.basis {
        Basis::First if has_last => "first: ",
        Basis::Last => "last: ",
        Basis::Mean => "mean: ",
        _ => "",
    };
    format!("{basis}{}", comparison.figure.label())
}

pub(crate) fn figures(table: &TableCheck, is_shown: fn(&Comparison) -> bool) -> Table {
    let mut rows = Table::new([("", Left), ("predicted", Right), ("real", Right), ("error", Right), ("", Left)]);
    for comparison in table.figures.iter().filter(|comparison| is_shown(comparison)) {
        let (tone, mark) = match comparison.agrees {
            Some(true) => (Tone::Plain, ""),
            Some(false) => (Tone::Bad, "off"),
            None => (Tone::Faint, "not judged"),
        };
        let [predicted, real] = [comparison.predicted, comparison.real].map(|side| value(comparison.figure, side));
        let cells = [label(table, comparison), predicted, real, error(comparison.error), mark.to_owned()];
        rows.row(cells.map(|text| Cell::toned(tone, text)));
    }
    rows
}

pub(crate) fn overview(check: &Check, most: usize) -> Table {
    let (second, heading) = match check.sampled_s {
        Some(_) => (Figure::DeadTuplesMean, "mean dead predicted"),
        None => (Figure::ElapsedS, "time predicted"),
    };
    let mut rows = Table::new([
        ("table", Left),
        ("vacuums predicted", Right),
        ("real", Right),
        (heading, Right),
        ("real", Right),
        ("off", Left),
    ]);
    for table in check.tables.iter().take(most) {
        let sides = |figure| match table.figure(figure) {
            Some(found) => [found.predicted, found.real].map(|side| value(figure, side)),
            None => [NONE, NONE].map(str::to_owned),
        };
        let gaps: Vec<_> = table.gaps().map(|gap| gap.figure.label()).collect();
        let gaps = if gaps.len() > 2 { counted(gaps.len() as u64, "figure") } else { gaps.join(", ") };
        let cells = [name(check, table)].into_iter().chain(sides(Figure::Vacuums)).chain(sides(second));
        rows.row(cells.map(Cell::from).chain([Cell::toned(Tone::Bad, gaps)]));
    }
    rows
}
