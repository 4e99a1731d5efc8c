//! Gathering the findings of a run.

use std::collections::HashSet;

use vacsim_change::{Edits, Variant, variant};

use super::finding::{Finding, FindingKind};
use crate::run::{Run, Subject};

/// The findings so far.
pub(super) struct Inquiry<'a> {
    pub(super) run: &'a Run<'a>,
    /// Tables whose dead tuples are explained.
    claimed: HashSet<&'a str>,
    found: Vec<Finding>,
    /// Pairs of a cause and its consequence.
    pub(super) causes: Vec<(FindingKind, FindingKind)>,
}

impl<'a> Inquiry<'a> {
    pub(super) fn new(run: &'a Run<'a>) -> Self {
        Self { run, claimed: HashSet::new(), found: Vec::new(), causes: Vec::new() }
    }

    /// The unclaimed tables that pass a test, the greatest `weight` first.
    pub(super) fn suspects(
        &self,
        test: impl Fn(&Subject<'a>) -> bool,
        weight: impl Fn(&Subject<'a>) -> f64,
    ) -> Vec<&'a Subject<'a>> {
        self.run.worst(|table| !self.claimed.contains(table.name.as_str()) && test(table), weight)
    }

    pub(super) fn claim(&mut self, tables: &[&'a Subject<'a>]) {
        self.claimed.extend(tables.iter().map(|table| table.name.as_str()));
    }

    pub(super) fn add(&mut self, tables: &[&Subject<'_>], finding: Finding) {
        self.found.push(Finding { tables: tables.iter().map(|table| table.name.clone()).collect(), ..finding });
    }

    /// The arguments that try each set of edits as a variant.
    pub(super) fn trying(&self, variants: impl IntoIterator<Item = Edits>) -> Vec<String> {
        with(variants.into_iter().map(|edits| variant(self.run.scenario, &edits)))
    }

    /// A finding that has only the ways to try some edits and to make them.
    pub(super) fn advising(&self, edits: Edits) -> Finding {
        Finding { sql: self.mending(&edits), compare: self.trying([edits]), ..Finding::default() }
    }

    /// The statements that make some edits on a server.
    pub(super) fn mending(&self, edits: &Edits) -> Vec<String> {
        vacsim_change::statements(self.run.scenario, edits)
    }

    /// A table's name in SQL. A TOAST table and a partition have none that a scenario knows, so their owner stands in.
    pub(super) fn relation(&self, table: &Subject<'_>) -> String {
        let (schema, name) = self.run.scenario.tables[table.figures.source].name_parts();
        super::sql::relation(&schema, &name)
    }

    /// By severity and kind, but a cause stands before its consequence and is as severe.
    pub(super) fn ranked(self) -> Vec<Finding> {
        let mut found = self.found;
        found.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.kind));
        for (cause, consequence) in self.causes {
            let place = |kind| found.iter().position(|finding| finding.kind == kind);
            if let Some((from, to)) = place(cause).zip(place(consequence)).filter(|(from, to)| from > to) {
                found[from].severity = found[to].severity;
                found[to..=from].rotate_right(1);
            }
        }
        found
    }
}

/// The arguments of `compare` that try each variant. Empty and repeated ones are left out.
pub(super) fn with(variants: impl IntoIterator<Item = Variant>) -> Vec<String> {
    let mut seen = HashSet::new();
    let distinct = variants
        .into_iter()
        .map(|variant| variant.to_string())
        .filter(|variant| !variant.is_empty() && seen.insert(variant.clone()));
    distinct.flat_map(|variant| ["--with".to_owned(), variant]).collect()
}

/// The parts of several sets of edits as one.
pub(super) fn together(parts: impl IntoIterator<Item = Edits>) -> Edits {
    parts.into_iter().flatten().collect()
}
