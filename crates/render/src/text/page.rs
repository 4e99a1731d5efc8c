//! A page of text under construction: headings, facts, tables, findings and notes.

use vacsim_advisor::{Finding, Milestone, Severity};
use vacsim_change::shell_quote;
use vacsim_pg::Calendar;
use vacsim_pg::human::{count, counted};

use crate::summary::{Fact, timeline};
use crate::terminal::{Table, TextOptions, Tone, WIDTH, width};

const DETAILED_FINDINGS: usize = 3;
const LISTED_FORCED: usize = 3;
const LISTED_NOTES: usize = 5;

/// The tone that goes with a severity.
pub(crate) fn severity_tone(severity: Severity) -> Tone {
    match severity {
        Severity::Critical => Tone::Bad,
        Severity::Warning => Tone::Warn,
        Severity::Notice => Tone::Strong,
    }
}

pub(crate) struct Page {
    pub(super) out: String,
    pub(crate) options: TextOptions,
}

impl Page {
    pub(crate) fn new(options: TextOptions) -> Self {
        Self { out: String::new(), options }
    }

    pub(crate) fn finish(self) -> String {
        self.out
    }

    pub(crate) fn paragraph(&mut self, tone: Tone, label: &str, text: &str) {
        self.out += &self.options.paragraph(tone, label, text);
    }

    /// A table without a title.
    pub(crate) fn rows(&mut self, table: &Table) {
        self.gap();
        self.out += &table.render(self.options, 2);
    }

    /// How many of a list to show, and the words that say so after its title.
    pub(crate) fn part(&self, all: usize, usually: usize, order: &str) -> (usize, String) {
        match self.most(usually) {
            most if most < all => {
                (most, format!(": the {order} {most} of {} (--all lists every one)", count(all as u64)))
            }
            _ if all > 1 => (all, format!(", {order} first")),
            _ => (all, String::new()),
        }
    }

    /// Statements are never wrapped, so that they can be pasted.
    pub(crate) fn sql(&mut self, label: &str, statements: &[String]) {
        let blank = " ".repeat(label.len());
        for (number, line) in statements.iter().flat_map(|statement| statement.lines()).enumerate() {
            let label = self.options.paint(Tone::Faint, if number == 0 { label } else { &blank });
            self.out += &format!("{label}{}\n", self.options.paint(Tone::Command, line));
        }
    }

    pub(crate) fn most(&self, usually: usize) -> usize {
        if self.options.all { usize::MAX } else { usually }
    }

    pub(crate) fn gap(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }

    pub(crate) fn heading(&mut self, title: &str, aside: &str) {
        self.gap();
        self.out += &format!("{}{}\n", self.options.paint(Tone::Strong, title), self.options.paint(Tone::Faint, aside));
    }

    pub(crate) fn facts(&mut self, facts: &[Fact]) {
        for (label, text) in facts {
            self.out += &self.options.paragraph(Tone::Faint, &format!("  {label:<13}"), text);
        }
    }

    pub(crate) fn table(&mut self, title: &str, aside: &str, table: &Table) {
        if !table.is_empty() {
            self.heading(title, aside);
            self.out += &table.render(self.options, 2);
        }
    }

    pub(crate) fn timeline(&mut self, milestones: &[Milestone], calendar: &Calendar) {
        let lines = timeline::lines(milestones, calendar, self.most(LISTED_FORCED));
        let Some(columns) = lines.iter().map(|line| line.when.len()).max() else { return };
        self.heading("What happens when", "");
        for line in lines {
            self.paragraph(line.tone, &format!("  {:columns$}  ", line.when), &line.what);
        }
    }

    pub(crate) fn finding(&mut self, position: usize, finding: &Finding) {
        self.gap();
        let title = format!("{}. {} ({})", position + 1, finding.kind.title(), finding.severity.name());
        self.out += &format!("{}\n", self.options.paint(severity_tone(finding.severity), &title));
        self.out += &self.options.paragraph(Tone::Plain, "   ", &finding.symptom);
        let when = finding.when();
        let mut parts: Vec<_> = when.iter().map(|when| ("When", when)).collect();
        if position < self.most(DETAILED_FINDINGS) {
            parts.push(("Cause", &finding.cause));
            let label = |line| if line == 0 { "Evidence" } else { "" };
            parts.extend(finding.evidence.iter().enumerate().map(|(line, text)| (label(line), text)));
        }
        parts.push(("Remedy", &finding.remedy));
        for (label, text) in parts {
            self.out += &self.options.paragraph(Tone::Faint, &format!("   {label:<10}"), text);
        }
    }

    /// Lines break only between arguments, after a backslash, so that the command can be pasted.
    pub(crate) fn command(&mut self, start: String, arguments: &[String]) {
        const LABEL: &str = "   Try       ";
        let mut lines = Vec::new();
        let mut line = start;
        let mut arguments = arguments.iter().peekable();
        while let Some(argument) = arguments.next() {
            let value = arguments.next_if(|next| argument.starts_with('-') && !next.starts_with('-'));
            let words = [argument].into_iter().chain(value).map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ");
            if LABEL.len() + width(&line) + 1 + width(&words) + 2 > WIDTH {
                lines.push(std::mem::replace(&mut line, " ".to_owned()) + " \\");
            }
            line = format!("{line} {words}");
        }
        lines.push(line);
        let painted: Vec<_> = lines.iter().map(|line| self.options.paint(Tone::Command, line)).collect();
        let indent = format!("\n{:1$}", "", LABEL.len());
        self.out += &format!("{}{}\n", self.options.paint(Tone::Faint, LABEL), painted.join(&indent));
    }

    pub(crate) fn notes(&mut self, notes: &[String]) {
        self.list("What this rests on", notes);
    }

    pub(crate) fn list(&mut self, title: &str, notes: &[String]) {
        if !notes.is_empty() {
            self.heading(title, "");
        }
        let shown = notes.len().min(self.most(LISTED_NOTES));
        let rest = (shown < notes.len())
            .then(|| format!("{} (--all lists every one)", counted((notes.len() - shown) as u64, "more note")));
        for note in notes[..shown].iter().chain(&rest) {
            self.out += &self.options.paragraph(Tone::Warn, "  - ", note);
        }
    }
}
