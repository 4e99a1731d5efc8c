//! A prediction beside a log, and a machine fitted to one.

use vacsim::{Major, Scenario};
use vacsim_change::shell_quote;
use vacsim_check::calibrate::{Calibration, Times};
use vacsim_check::{Basis, Cause, Check, Comparison, Figure, TableCheck};
use vacsim_pg::human::{NONE, bytes, change, count, counted, duration, number, percent};

use super::parts::{list, section};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, TextOptions, Tone};

/// Up to this many tables get all their figures; more get a line each, and the worst their figures.
const DETAILED_TABLES: usize = 3;
const LISTED_TABLES: usize = 15;

/// The verdict, the likely causes of any gap, and each figure. `source` is the command's arguments, already quoted.
pub fn check(check: &Check, source: &str, options: TextOptions) -> String {
    let (tone, title, sentence) = verdict(check);
    let mut out = options.paragraph(tone, &format!("{title}. "), &sentence);
    for (position, cause) in check.causes.iter().enumerate() {
        out += &format!("\n{}\n", options.paint(Tone::Strong, &cause_title(position, cause)));
        out += &options.paragraph(Tone::Plain, "  ", &cause.explanation);
        if let Some(command) = command(cause, source) {
            out += &format!("  {}{}\n", options.paint(Tone::Faint, "Try  "), options.paint(Tone::Command, &command));
        }
    }
    let (mut detailed, all) = (check.tables.len(), check.tables.len());
    if all > DETAILED_TABLES && !options.all {
        let title = format!("{}, worst first (--all gives every figure of each)", counted(all as u64, "table"));
        out += &section(&title, &overview(check, LISTED_TABLES), options);
        detailed = check.tables.iter().take(DETAILED_TABLES - 1).filter(|table| table.gaps().next().is_some()).count();
    }
    out.extend(check.tables[..detailed].iter().map(|table| section(&name(check, table), &figures(table), options)));
    out + &list("Notes", &check.notes, options)
}

pub(crate) fn verdict(check: &Check) -> (Tone, &'static str, String) {
    let judged = check.tables.iter().flat_map(|table| &table.figures).filter(|figure| figure.agrees.is_some()).count();
    let gaps = check.tables.iter().flat_map(TableCheck::gaps).count();
    let (figures, tables) = (counted(judged as u64, "figure"), counted(check.tables.len() as u64, "table"));
    if check.agrees && judged == 0 {
        let sentence = "Neither the log nor the prediction has a vacuum of the scenario's tables.";
        return (Tone::Plain, "There is nothing to compare", sentence.to_owned());
    }
    let title = if check.agrees { "The prediction agrees with the log" } else { "The prediction and the log disagree" };
    let sentence = match gaps {
        0 if !check.agrees => "They have no table in common.".to_owned(),
        0 => format!("Within tolerance: {judged} of {figures} of {tables}."),
        _ => format!("Outside their tolerance: {gaps} of {figures} of {tables}."),
    };
    (if check.agrees { Tone::Good } else { Tone::Bad }, title, sentence)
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
        _ if value < 100.0 => number(value),
        _ => count(value.round() as u64),
    }
}

fn error(error: Option<f64>) -> String {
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

pub(crate) fn figures(table: &TableCheck) -> Table {
    let mut rows = Table::new([("", Left), ("predicted", Right), ("real", Right), ("error", Right), ("", Left)]);
    for comparison in &table.figures {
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
    let mut rows = Table::new([
        ("table", Left),
        ("vacuums predicted", Right),
        ("real", Right),
        ("time predicted", Right),
        ("real", Right),
        ("off", Left),
    ]);
    for table in check.tables.iter().take(most) {
        let sides = |figure| match table.figures.iter().find(|comparison| comparison.figure == figure) {
            Some(found) => [found.predicted, found.real].map(|side| value(figure, side)),
            None => [NONE, NONE].map(str::to_owned),
        };
        let gaps: Vec<_> = table.gaps().map(|gap| gap.figure.label()).collect();
        let gaps = if gaps.len() > 2 { counted(gaps.len() as u64, "figure") } else { gaps.join(", ") };
        let cells = [name(check, table)].into_iter().chain(sides(Figure::Vacuums)).chain(sides(Figure::ElapsedS));
        rows.row(cells.map(Cell::from).chain([Cell::toned(Tone::Bad, gaps)]));
    }
    rows
}

/// The times before and after a fit, and the `[machine]` table to paste.
pub fn calibration(calibration: &Calibration, options: TextOptions) -> String {
    let Calibration { real, before, after, .. } = calibration;
    let off = |times: &Times| error(Some(times.elapsed_s / real.elapsed_s - 1.0));
    let vacuums = counted(calibration.vacuums as u64, "vacuum");
    let sentence = format!("On {vacuums}, the error in time goes from {} to {}.", off(before), off(after));
    let (tone, title) = if calibration.fits { (Tone::Good, "Fitted. ") } else { (Tone::Bad, "No fit. ") };
    let mut rows = Table::new([("", Left), ("real", Right), ("before", Right), ("fitted", Right)]);
    let parts =
        [real, before, after].map(|times| [Some(times.elapsed_s), Some(times.cpu_s), times.sleep_s, times.io_s]);
    for (at, figure) in [Figure::ElapsedS, Figure::CpuS, Figure::SleepS, Figure::IoS].into_iter().enumerate() {
        rows.row(
            [figure.label().to_owned()]
                .into_iter()
                .chain(parts.map(|times| times[at].map_or(NONE.to_owned(), duration))),
        );
    }
    let mut scenario = Scenario::new(Major::default());
    scenario.machine = calibration.machine.clone();
    let text = scenario.to_toml();
    let machine = text.find("\n[machine]").map_or("", |start| &text[start..]);
    [
        options.paragraph(tone, title, &sentence),
        section("Their time in all", &rows, options),
        list("Notes", &calibration.notes, options),
        machine.to_owned(),
    ]
    .concat()
}
