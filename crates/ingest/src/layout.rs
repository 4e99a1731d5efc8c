//! The marks with which psql and other clients lay out a result: bars, rules, footers, prompts and wrapped cells.

use std::borrow::Cow;

use csv::{ReaderBuilder, Trim};

pub(crate) const BARS: [char; 4] = ['|', '│', '║', '┃'];
/// What psql puts where it has wrapped a cell, and where the cell has a line break of its own.
const WRAPS: [char; 2] = ['.', '…'];
const BREAKS: [char; 2] = ['+', '↵'];
/// What psql says between results.
const CHATTER: [&str; 6] =
    ["Time: ", "Expanded display", "Timing is", "You are now connected", "psql (", "SSL connection"];

/// The cells of the aligned row that starts with the first line, and the lines that it takes.
pub(crate) fn aligned_row<'a>(lines: &[&'a str], columns: usize, text: Option<usize>) -> (Vec<Cow<'a, str>>, usize) {
    let padded = |line: &'a str| {
        let line = line.trim_start_matches('>').trim_end_matches(' ');
        let inside = line.trim_start().strip_prefix(BARS).and_then(|line| line.strip_suffix(BARS));
        let inside = inside.filter(|inside| inside.matches(BARS).count() + 1 >= columns).unwrap_or(line);
        with_text_joined(inside.split(BARS).map(Cow::from).collect(), columns, text)
    };
    let (mut cells, mut count) = (padded(lines[0]), 1);
    while let Some(next) = lines.get(count).map(|line| padded(line)).filter(|next| next.len() == cells.len()) {
        let is_wrapped =
            |(cell, more): (&Cow<'_, str>, &Cow<'_, str>)| cell.ends_with(WRAPS) && more.starts_with(WRAPS);
        if !cells.iter().zip(&next).any(|pair| is_wrapped(pair) || pair.0.ends_with(BREAKS)) {
            break;
        }
        cells.iter_mut().zip(&next).for_each(|(cell, more)| join(cell, more));
        count += 1;
    }
    (cells.into_iter().map(unmarked).collect(), count)
}

/// The text with each row that psql has wrapped on one line. The lines that it took become comments.
pub(crate) fn unwrapped(text: &str) -> String {
    let (lines, mut whole, mut at): (Vec<_>, _, _) = (text.lines().collect(), String::new(), 0);
    while let Some(line) = lines.get(at) {
        let (cells, count) = if line.contains(BARS) { aligned_row(&lines[at..], 1, None) } else { (Vec::new(), 1) };
        whole += &if count > 1 { cells.join(" | ") } else { (*line).to_owned() };
        whole += &("\n#".repeat(count - 1) + "\n");
        at += count;
    }
    whole
}

/// Adds its next line to a cell.
pub(crate) fn join(cell: &mut Cow<'_, str>, more: &str) {
    *cell = match (cell.strip_suffix(WRAPS), more.strip_prefix(WRAPS)) {
        // Numbers are aligned to the right, their last part too.
        (Some(start), Some(end)) if start.trim().parse::<f64>().is_ok() => format!("{start}{}", end.trim_start()),
        (Some(start), Some(end)) => format!("{start}{end}"),
        _ if more.trim().is_empty() => format!("{} ", cell.trim_end_matches(BREAKS).trim_end()),
        _ => format!("{} {}", cell.trim_end_matches(BREAKS).trim_end(), more.trim_start()),
    }
    .into();
}

/// A statement may hold the separator, as in `a || b`. Cells beyond the header's belong to it.
pub(crate) fn with_text_joined(mut cells: Vec<Cow<'_, str>>, columns: usize, text: Option<usize>) -> Vec<Cow<'_, str>> {
    if let Some(at) = text.filter(|_| cells.len() > columns) {
        let end = at + cells.len() - columns;
        let joined = cells[at..=end].join("|");
        cells.splice(at..=end, [joined.into()]);
    }
    cells
}

/// A name and its value, on a line of their own.
pub(crate) fn field(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(BARS).trim_start_matches(['-', '*', '•', ' ']);
    let mark = line.find(|character| BARS.contains(&character) || ":=\t;,".contains(character));
    // In `last_vacuum 2024-05-03 10:00`, the colon is the value's.
    let mark =
        mark.filter(|at| !line[..*at].split(' ').skip(1).any(|word| word.starts_with(|it: char| it.is_ascii_digit())));
    let (name, rest) = line.split_at(mark.or_else(|| line.find(' '))?);
    let mut rest = rest.chars();
    rest.next();
    Some((bare(name), rest.as_str().trim_end_matches(BARS).trim_end_matches(',').trim()))
}

/// In a record, the part of a value that stands under an empty name.
pub(crate) fn rest_of_value(line: &str) -> Option<&str> {
    let line = line.strip_prefix(BARS)?;
    match line.strip_suffix(BARS) {
        Some(boxed) if boxed.contains(BARS) => boxed.trim_start().strip_prefix(BARS),
        _ => Some(line),
    }
}

/// Without the quotes and the emphasis around it.
pub(crate) fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    let inside = |mark: &str| cell.strip_prefix(mark)?.strip_suffix(mark).filter(|inside| !inside.contains(mark));
    ["**", "`", "\"", "'"].into_iter().find_map(inside).unwrap_or(cell)
}

/// The same, and without the escapes of Markdown.
fn unmarked(cell: Cow<'_, str>) -> Cow<'_, str> {
    match cell {
        Cow::Borrowed(cell) if !cell.contains("\\_") => bare(cell).into(),
        _ => bare(&cell).replace("\\_", "_").into(),
    }
}

pub(crate) fn split(line: &str, separator: char) -> Vec<Cow<'_, str>> {
    match separator {
        '|' => {
            // A border stands on both sides; a bar on one side only is beside an empty cell.
            let inside = line.strip_prefix(BARS).and_then(|line| line.strip_suffix(BARS)).unwrap_or(line);
            inside.split(BARS).map(|cell| unmarked(cell.into())).collect()
        }
        ' ' => split_at_spaces(line),
        // Setting up a reader takes far longer than splitting a line that has no quotes.
        _ if !line.contains('"') => line.split(separator).map(|cell| cell.trim().into()).collect(),
        _ => {
            let mut builder = ReaderBuilder::new();
            builder.has_headers(false).flexible(true).trim(Trim::All).delimiter(separator as u8);
            let record = builder.from_reader(line.as_bytes()).into_records().next().and_then(Result::ok);
            record.iter().flatten().map(|cell| bare(cell).to_owned().into()).collect()
        }
    }
}

/// A time of day stays with its date, and a unit with its size.
fn split_at_spaces(line: &str) -> Vec<Cow<'_, str>> {
    let mut cells: Vec<Cow<'_, str>> = Vec::new();
    for word in line.split_whitespace() {
        let goes_on = word.contains(':') || ["bytes", "kB", "MB", "GB", "TB", "UTC"].contains(&word);
        match cells.last_mut().filter(|last| goes_on && last.starts_with(|c: char| c.is_ascii_digit())) {
            Some(last) => *last = format!("{last} {word}").into(),
            None => cells.push(word.into()),
        }
    }
    cells
}

/// Without the marks of a quoted mail, and the spaces at its ends.
pub(crate) fn without_quoting(line: &str) -> &str {
    line.trim_start_matches(['>', ' ']).trim_end_matches(' ')
}

pub(crate) fn is_rule(line: &str) -> bool {
    let draws = |c: char| "-+=|: ".contains(c) || ('\u{2500}'..='\u{257f}').contains(&c);
    line.chars().all(draws) && line.contains(['-', '=', '─', '═', '━'])
}

pub(crate) fn is_footer(line: &str) -> bool {
    line.starts_with('(') && line.ends_with(')') && line[1..].starts_with(|c: char| c.is_ascii_digit())
}

pub(crate) fn starts_record(line: &str) -> bool {
    line.contains("[ RECORD") || line.starts_with("* Record")
}

pub(crate) fn is_first_record(line: &str) -> bool {
    line.contains("[ RECORD 1 ]")
}

/// A comment, or what psql says between results.
pub(crate) fn is_remark(line: &str) -> bool {
    let is_tag = ["SELECT ", "INSERT ", "UPDATE ", "DELETE ", "COPY "]
        .iter()
        .any(|tag| line.strip_prefix(tag).is_some_and(|rows| rows.chars().all(|it| it.is_ascii_digit() || it == ' ')));
    is_tag || ["#", "--", "```"].iter().chain(&CHATTER).any(|start| line.starts_with(start))
}

/// The row that a spreadsheet adds below the others.
pub(crate) fn is_total(cells: &[Cow<'_, str>]) -> bool {
    let label = cells.iter().find(|cell| !cell.is_empty());
    label.is_some_and(|label| ["total", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word)))
}

pub(crate) fn without_prompt(line: &str) -> &str {
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let ends = ["=#", "=>", "-#", "->", "*#", "*>", "(#", "(>"];
    if first.len() > 2 && ends.iter().any(|end| first.ends_with(end)) { rest } else { line }
}

pub(crate) fn starts_query(line: &str) -> bool {
    let first = line.split(' ').next().unwrap_or_default();
    let starts_with_subquery = first.eq_ignore_ascii_case("with") && line.to_ascii_lowercase().contains(" as (");
    without_prompt(line).len() < line.len() || first.eq_ignore_ascii_case("select") || starts_with_subquery
}
