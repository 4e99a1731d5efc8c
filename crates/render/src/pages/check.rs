//! A scenario beside its server.

use vacsim_advisor::{Group, Member, groups};
use vacsim_check::{Cause, Check, Comparison, Figure, Goal, Precision, SettingCheck, TableCheck, Unit, Verdict};
use vacsim_pg::human::{NONE, byte_rate, bytes, change, count, counted, duration, number, percent};

use super::finding::command;
use crate::charts::check::{courses, ratios};
use crate::document::{Card, Detail, Document, Entry};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};
use crate::words::{label, or_none};

/// The lines of a screen: of causes, of settings or tables, and of the worst table's figures.
const CAUSES: usize = 3;
const LINES: usize = 8;
const OPEN_TABLES: usize = 3;
/// When the charts have grown to this, further tables get their figures alone.
const CHART_BYTES: usize = 2 << 20;

/// The verdict, the causes of any miss, the settings, the goals and the tables. `source` is the command's arguments,
/// already quoted.
pub fn check(check: &Check, source: &str, detail: Detail) -> Document {
    let kind = if check.sampled_s.is_some() { "Prediction against a server" } else { "Prediction against a log" };
    let log = check.log_s.map(|log_s| format!(" against a log of {}", duration(log_s))).unwrap_or_default();
    let conditions = format!("{} simulated{log}, {}", duration(check.run_s), counted(check.seeds.len() as u64, "seed"));
    let mut document = Document::new(kind, source, conditions, detail);
    document.card(verdict(check)).is_cut = detail == Detail::Screen && !check.tables.is_empty();
    for (position, cause) in check.causes.iter().enumerate().take(document.most(CAUSES)) {
        document.card(self::cause(position, cause, source));
    }
    document.section("Settings", "").table(settings(check), LINES);
    let seen = duration(check.sampled_s.or(check.log_s).unwrap_or(check.run_s));
    document.section("Goals", format!("over {seen}")).table(goals(check), usize::MAX);
    if !document.is_screen() || check.goals.is_empty() {
        tables(&mut document, check);
    }
    document.notes(&notes(check), super::NOTES);
    document
}

fn tables(document: &mut Document, check: &Check) {
    let member =
        |at: usize| Member { database: &check.tables[at].database, table: &check.tables[at].table, parent: None };
    let members: Vec<_> = (0..check.tables.len()).map(member).collect();
    let (each, is_page) = (vacsim_advisor::ungrouped(&members), document.detail == Detail::Page);
    let lines = if document.is_screen() { groups(&members) } else { each.clone() };
    document.section("Tables", "predicted beside real, the worst first");
    document.linked_table(overview(check, &lines), LINES, if is_page { usize::MAX } else { 0 });
    let (is_screen, mut bytes) = (document.is_screen(), 0);
    for (position, (table, Group { name, .. })) in check.tables.iter().zip(&each).enumerate().take(document.most(1)) {
        let gaps = table.gaps().count() as u64;
        let aside = if gaps == 0 { "agrees".to_owned() } else { format!("{} off", counted(gaps, "figure")) };
        let has_room = bytes < CHART_BYTES;
        if gaps > 0 || !is_screen {
            bytes += document.fold(position, (name, &aside), position < OPEN_TABLES, |fold| {
                fold.table(figures(table, |it| !is_screen || it.agrees == Some(false)), usize::MAX);
                fold.charts(|| {
                    has_room.then(|| ratios(name, table).into_iter().chain(courses(name, table))).into_iter().flatten()
                });
            });
        }
    }
}

fn verdict(check: &Check) -> Card {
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
    Card::new(
        tone,
        title,
        Some(format!("{in_force} {sentence} {over}").trim().to_owned()).filter(|text| !text.is_empty()),
    )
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

/// Those that are not in force come first.
fn settings(check: &Check) -> Table {
    let mut settings: Vec<_> = check.settings.iter().collect();
    settings.sort_by_key(|setting| (!setting.is_binding, setting.in_force != Some(false), setting.in_force));
    let mut rows = Table::new([("", Left), ("scenario", Right), ("server", Right), ("", Left)]);
    for SettingCheck { table, name, wanted, found, in_force, pending_restart, is_binding, .. } in settings {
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

fn goal_name(name: &str, table: Option<&String>) -> String {
    table.map_or(name.to_owned(), |table| format!("{table}: {name}"))
}

fn goals(check: &Check) -> Table {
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

fn notes(check: &Check) -> Vec<String> {
    let unobserved = check.unobserved_goals.iter().map(|goal| {
        format!("Not observed: {}. That takes {}.", goal_name(&goal.name, goal.table.as_ref()), goal.needs)
    });
    unobserved.chain(check.notes.iter().cloned()).collect()
}

fn cause(position: usize, cause: &Cause, source: &str) -> Card {
    let table =
        cause.table.as_ref().map(|table| format!(", seen on {}", table.strip_prefix("public.").unwrap_or(table)));
    let title = format!(
        "{}: {}{}",
        if position == 0 { "Most likely cause" } else { "Also" },
        cause.input,
        table.unwrap_or_default()
    );
    let try_it = (!cause.arguments.is_empty()).then(|| command(format!("vacsim check {source}"), &cause.arguments));
    let entries = try_it.map(|command| Entry::code("Try", command)).into_iter().collect();
    Card { entries, ..Card::new(Tone::Warn, title, [cause.explanation.clone()]) }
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

fn figures(table: &TableCheck, is_shown: impl Fn(&Comparison) -> bool) -> Table {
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

/// A group has the sums of its tables.
fn overview(check: &Check, lines: &[Group]) -> Table {
    let (second, heading) = match check.sampled_s {
        Some(_) => (Figure::DeadTuplesMean, "dead mean"),
        None => (Figure::ElapsedS, "time"),
    };
    let mut rows = Table::new([
        ("table", Left),
        ("vacuums", Right),
        ("real", Right),
        (heading, Right),
        ("real", Right),
        ("off", Left),
    ]);
    for line in lines {
        let tables = || line.members.iter().map(|at| &check.tables[*at]);
        let sides = |figure| {
            let sides: [fn(&Comparison) -> f64; 2] = [|it| it.predicted, |it| it.real];
            sides.map(|side| {
                or_none(tables().filter_map(|it| it.figure(figure)).map(side).reduce(|a, b| a + b), |sum| {
                    value(figure, sum)
                })
            })
        };
        let gaps = match &tables().flat_map(TableCheck::gaps).collect::<Vec<_>>()[..] {
            [] => String::new(),
            [gap] => gap.figure.label().to_owned(),
            gaps => counted(gaps.len() as u64, "figure"),
        };
        let cells = [line.label()].into_iter().chain(sides(Figure::Vacuums)).chain(sides(second));
        rows.row(cells.map(Cell::from).chain([Cell::toned(Tone::Bad, gaps)]));
    }
    rows
}
