//! Findings as cards. On a screen the first is whole, and the others keep what it takes to act on them.

use vacsim_advisor::{Finding, FindingKind, Severity};
use vacsim_change::shell_quote;

use crate::document::{Card, Detail, Document, Entry};
use crate::terminal::{Tone, WIDTH, width};

/// The findings of a screen; the others are only named.
const LISTED: usize = 5;
/// The findings of a run that a screen gives with their causes, unless more are critical.
const EXPLAINED: usize = 2;
const EVIDENCE_LINES: usize = 3;
/// What a label and a backslash leave of a line.
const COMMAND_COLUMNS: usize = WIDTH - 14;

/// How the reader acts on a finding.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action<'a> {
    /// With a command that tries the remedy on this scenario, whose arguments are already quoted.
    Try(&'a str),
    /// With its statements, on a real server.
    Sql,
    /// Likewise, but those of wraparound are in a runbook, with their reasons.
    Runbook,
    /// Only after a look at the server.
    Look,
    /// Not by its own statements, which would stand beside a change that was tested.
    Tested,
}

/// Whether the finding at a position comes with its commands and statements.
pub(super) fn is_actionable(detail: Detail, position: usize, finding: &Finding) -> bool {
    let is_pressing =
        finding.severity == Severity::Critical || finding.severity == Severity::Warning && position < LISTED;
    detail != Detail::Screen || position == 0 || is_pressing
}

pub(super) fn cards(document: &mut Document, findings: &[Finding], action: Action<'_>) {
    let critical = findings.iter().filter(|finding| finding.severity == Severity::Critical).count();
    let (shown, rest) = findings.split_at(findings.len().min(document.most(LISTED.max(critical))));
    for (position, finding) in shown.iter().enumerate() {
        let card = card(document, position, finding, action);
        document.card(Card { title: format!("{}. {}", position + 1, card.title), ..card });
    }
    if !rest.is_empty() {
        let titles: Vec<_> = rest.iter().map(|it| format!("{} ({})", it.kind.title(), it.severity.name())).collect();
        document.card(Card::new(Tone::Plain, "Also found", [titles.join("; ") + "."])).is_cut = true;
    }
}

pub(super) fn card(document: &mut Document, position: usize, finding: &Finding, action: Action<'_>) -> Card {
    let (is_screen, is_actionable) = (document.is_screen(), is_actionable(document.detail, position, finding));
    let is_later = is_screen && position >= EXPLAINED && finding.severity < Severity::Critical;
    let is_actionable = is_actionable && !(is_later && matches!(action, Action::Try(_)));
    let has_sql = is_actionable
        && match action {
            Action::Sql => true,
            Action::Runbook => finding.kind != FindingKind::Wraparound,
            Action::Try(_) | Action::Look => !is_screen,
            Action::Tested => false,
        };
    // A statement is never shown without the evidence that it rests on.
    let lines = match () {
        _ if has_sql => usize::MAX,
        _ if position == 0 || !is_screen => document.most(EVIDENCE_LINES),
        _ => 0,
    };
    document.is_cut |=
        !is_actionable || lines < finding.evidence.len() || is_screen && !has_sql && !finding.sql.is_empty();
    let label = |line| if line == 0 { "Evidence" } else { "" };
    let evidence = finding.evidence.iter().take(lines).enumerate().map(|(line, text)| (label(line), text.clone()));
    let cause = is_actionable.then(|| ("Cause", finding.cause.clone()));
    let mut entries: Vec<Entry> =
        cause.into_iter().chain(evidence).chain([("Remedy", finding.remedy.clone())]).map(Entry::from).collect();
    if let (Action::Try(source), true) = (action, is_actionable && !finding.compare.is_empty()) {
        entries.push(Entry::code("Try", command(format!("vacsim compare {source}"), &finding.compare)));
    }
    entries.extend((has_sql && !finding.sql.is_empty()).then(|| Entry::code("SQL", finding.sql.join("\n"))));
    let card = Card::new(Tone::Plain, finding.kind.title(), [finding.symptom.clone()]);
    Card { entries, when: finding.when().unwrap_or_default(), ..card.with_severity(Some(finding.severity)) }
}

/// A finding in one sentence, with its time.
pub(super) fn sentence(finding: &Finding) -> String {
    let when = finding.when().filter(|_| finding.first_s >= Some(1.0)).map(|when| format!(" {when}"));
    format!("{}: {}{}", finding.kind.title(), finding.symptom, when.unwrap_or_default())
}

/// Lines break only between arguments, after a backslash, so that the command can be pasted.
pub(super) fn command(start: String, arguments: &[String]) -> String {
    let mut lines = vec![start];
    let mut arguments = arguments.iter().peekable();
    while let Some(argument) = arguments.next() {
        let value = arguments.next_if(|next| argument.starts_with('-') && !next.starts_with('-'));
        let words = [argument].into_iter().chain(value).map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ");
        match lines.last_mut().filter(|line| width(line) + 1 + width(&words) <= COMMAND_COLUMNS) {
            Some(line) => *line += &format!(" {words}"),
            None => lines.push(format!("  {words}")),
        }
    }
    // A line break in a name must not pass for one of these.
    lines.iter().map(|line| crate::terminal::safe(line)).collect::<Vec<_>>().join(" \\\n")
}
