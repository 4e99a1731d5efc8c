//! A comparison, a sweep and tuning's advice as text.

use vacsim_advisor::{Comparison, Difference, Metric, Sweep, Tuning};
use vacsim_pg::human::counted;

use super::page::Page;
use crate::advice;
use crate::advice::compare::difference_table;
use crate::charts::compare::label;
use crate::terminal::{Table, TextOptions, Tone, WIDTH, width};

/// Variants beside the baseline in one table.
const VARIANTS_ACROSS: usize = 3;
const LISTED_DIFFERENCES: usize = 10;
const LISTED_TABLE_DIFFERENCES: usize = 6;
/// The figures of a sweep that are shown first, if they vary.
const LEADING_METRICS: [Metric; 6] = [
    Metric::Stopped,
    Metric::Blocked,
    Metric::DeadTuplesMean,
    Metric::BloatBytes,
    Metric::VacuumIo,
    Metric::LongestVacuum,
];

/// What each variant cures and brings, and then the differences that matter.
pub fn compare(comparison: &Comparison, options: TextOptions) -> String {
    let mut page = Page { out: String::new(), options };
    let mut columns = vec![(0, "baseline".to_owned())];
    columns.extend((1..comparison.variants.len()).map(|position| (position, format!("#{position}"))));
    for (position, outcome) in comparison.variants.iter().enumerate() {
        let (tone, sentences) = advice::compare::verdict(comparison, position);
        let title = if position == 0 { "Baseline".to_owned() } else { format!("#{position} {}", label(outcome)) };
        page.verdict((tone, title, sentences));
    }
    page.differences(comparison, &columns, &format!(": {}", advice::compare::conditions(comparison)));
    page.notes(&advice::compare::notes(comparison));
    page.out
}

/// A line for each point, with `metrics`, or else with as many of the figures that vary as fit.
pub fn sweep(sweep: &Sweep, metrics: &[Metric], options: TextOptions) -> String {
    let mut page = Page { out: String::new(), options };
    page.verdict(advice::sweep::verdict(sweep));
    // Parameters' names are far wider than their values, so long ones go into a key.
    let is_long = sweep.axes.iter().map(|axis| width(&axis.name)).sum::<usize>() > WIDTH / 5;
    let names = sweep.axes.iter().enumerate();
    let axes: Vec<_> =
        names.map(|(at, axis)| if is_long { format!("#{}", at + 1) } else { axis.name.clone() }).collect();
    let table = |metrics: &[Metric]| advice::sweep::points(sweep, &axes, metrics);
    let mut shown = metrics.to_vec();
    if shown.is_empty() {
        let moving = advice::sweep::moving(sweep);
        let leading = LEADING_METRICS.into_iter().filter(|metric| moving.contains(metric));
        shown = leading.chain(moving.iter().copied().filter(|metric| !LEADING_METRICS.contains(metric))).collect();
        if shown.is_empty() {
            shown = LEADING_METRICS[2..].to_vec();
        }
        while !options.all && shown.len() > 1 && table(&shown).full_width() + 2 > WIDTH {
            shown.pop();
        }
    }
    page.heading("Points", &format!(": {}", advice::sweep::conditions(sweep)));
    for (key, axis) in axes.iter().zip(&sweep.axes).filter(|_| is_long) {
        page.out += &options.paragraph(Tone::Faint, &format!("  {key} is "), &axis.name);
    }
    page.out += &table(&shown).render(options, 2);
    page.notes(&sweep.notes);
    page.out
}

/// The changes with their scripts, and the evidence for them.
pub fn tune(tuning: &Tuning, options: TextOptions) -> String {
    let mut page = Page { out: String::new(), options };
    page.verdict(advice::tune::verdict(tuning));
    if !tuning.changes.is_empty() {
        page.heading("Changes", "");
        for change in &tuning.changes {
            let table = change.table.as_ref().map(|table| format!(" on {table}")).unwrap_or_default();
            let restart = if change.needs_restart { ", with a restart" } else { "" };
            let line =
                format!("{}{table}: from {} to {}{restart}. {}", change.name, change.from, change.to, change.reason);
            page.out += &options.paragraph(Tone::Plain, "  - ", &line);
        }
        advice::tune::scripts(tuning).iter().for_each(|(title, script)| page.script(title, script));
    }
    advice::tune::schedules(tuning).iter().for_each(|(title, lines)| page.script(title, lines));
    page.table("Goals and budget", &format!(": {}", advice::tune::conditions(tuning)), &advice::tune::goals(tuning));
    if !tuning.confirmations.is_empty() {
        page.heading("Tried on runs that the search did not see", "");
    }
    for run in &tuning.confirmations {
        let (tone, outcome) = match run.met {
            true => (Tone::Good, ": every goal is met.".to_owned()),
            false => (Tone::Warn, format!(". {}", run.misses.join(" "))),
        };
        page.out += &options.paragraph(tone, "  - ", &format!("With {} (seed {}){outcome}", run.label, run.seed));
    }
    if !tuning.changes.is_empty() {
        page.differences(&tuning.comparison, &[(0, "before".to_owned()), (1, "after".to_owned())], "");
    }
    page.notes(&advice::tune::notes(tuning));
    page.out
}

impl Page {
    fn verdict(&mut self, (tone, title, sentences): (Tone, String, Vec<String>)) {
        self.gap();
        self.out += &(self.options.paint(if tone == Tone::Plain { Tone::Strong } else { tone }, &title) + "\n");
        for sentence in sentences {
            self.out += &self.options.paragraph(Tone::Plain, "  ", &sentence);
        }
    }

    /// Never wrapped, so that it can be pasted.
    fn script(&mut self, title: &str, script: &str) {
        self.heading(title, "");
        for line in script.lines() {
            self.out += &format!("  {}\n", self.options.paint(Tone::Command, line));
        }
    }

    fn differences(&mut self, comparison: &Comparison, columns: &[(usize, String)], aside: &str) {
        let notable = comparison.differences.iter().take_while(|difference| difference.notable).count();
        let shown = match notable {
            _ if self.options.all => comparison.differences.len(),
            0 => LISTED_TABLE_DIFFERENCES,
            _ => notable.min(LISTED_DIFFERENCES),
        };
        self.heading(if notable == 0 { "Figures" } else { "Differences" }, aside);
        self.across(columns, &comparison.differences, shown);
        if !comparison.tables.is_empty() {
            self.heading("Tables that differ", "");
            self.across(columns, &comparison.tables, self.most(LISTED_TABLE_DIFFERENCES));
        }
    }

    /// The first few differences, in as many tables as the variants need.
    fn across(&mut self, columns: &[(usize, String)], differences: &[Difference], most: usize) {
        let (shown, rest) = differences.split_at(most.min(differences.len()));
        let (baseline, variants) = columns.split_at(1);
        let mut tables: Vec<Table> =
            variants.chunks(VARIANTS_ACROSS).map(|some| difference_table(&[baseline, some].concat(), shown)).collect();
        tables.extend(variants.is_empty().then(|| difference_table(baseline, shown)));
        self.out += &tables.iter().map(|table| table.render(self.options, 2)).collect::<Vec<_>>().join("\n");
        if !rest.is_empty() {
            let more = format!("  {} (--all lists every one)", counted(rest.len() as u64, "more figure"));
            self.out += &(self.options.paint(Tone::Faint, &more) + "\n");
        }
    }
}
