//! What to do about a finding: changes to try, and statements that make them or that look further.

use std::collections::BTreeMap;

use vacsim_change::{Edits, Variant, variant};
use vacsim_pg::catalog::TOAST_SCHEMA;

use crate::facts::Facts;
use crate::finding::Finding;
use crate::statements::{self, Statement};

/// Tables or indexes for which a finding lists a statement each.
pub(crate) const MAX_STATEMENTS: usize = 5;

const LOST_NAME: &str = "No SQL is given for a name that has bytes which are not UTF-8. Save the input as UTF-8, \
    for example with PGCLIENTENCODING=UTF8, or rename the object.";

#[derive(Clone, Debug, Default)]
pub(crate) struct Remedy {
    text: String,
    /// Ways to try it in a simulation, the advised one first.
    variants: Vec<Variant>,
    statements: Vec<Statement>,
}

impl Remedy {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// With a sentence before its own.
    pub(crate) fn after(self, sentence: &str) -> Self {
        Self { text: format!("{sentence} {}", self.text), ..self }
    }

    /// With the changes and statements of another, but not its words.
    pub(crate) fn and(self, other: Self) -> Self {
        other.variants.into_iter().fold(self.running(other.statements), Self::trying)
    }

    /// With all of another after its own.
    pub(crate) fn then(mut self, other: Self) -> Self {
        self.text = format!("{} {}", self.text, other.text).trim().to_owned();
        self.and(other)
    }

    /// With new values of settings and storage parameters, to try and to make.
    pub(crate) fn changing(self, facts: &Facts<'_>, edits: &Edits) -> Self {
        self.trying_edits(facts, edits).running(statements_for(facts, edits))
    }

    /// With new values that are only to be tried.
    pub(crate) fn trying_edits(self, facts: &Facts<'_>, edits: &Edits) -> Self {
        self.trying(variant(facts.server.scenario, edits))
    }

    pub(crate) fn trying(mut self, variant: impl Into<Variant>) -> Self {
        let variant = variant.into();
        if !variant.0.is_empty() && !self.variants.contains(&variant) {
            self.variants.push(variant);
        }
        self
    }

    pub(crate) fn running(mut self, statements: impl IntoIterator<Item = impl Into<Statement>>) -> Self {
        self.statements.extend(statements.into_iter().map(Into::into));
        self
    }

    /// Its words, and its statements as they are printed.
    pub(crate) fn print(&self, facts: &Facts<'_>) -> (String, Vec<String>) {
        let (lost, mut printable): (Vec<_>, Vec<_>) = self.statements.iter().partition(|it| it.has_lost_name);
        // A table and its TOAST table may call for the same statement.
        printable.dedup();
        let mut database = None;
        let sql = printable.iter().map(|statement| statement.print(facts.needs_connect, &mut database)).collect();
        (if lost.is_empty() { self.text.clone() } else { format!("{} {LOST_NAME}", self.text) }, sql)
    }
}

impl Finding {
    pub(crate) fn mended_by(self, facts: &Facts<'_>, remedy: Remedy) -> Self {
        let (text, sql) = remedy.print(facts);
        let compare = remedy.variants.iter().flat_map(|variant| ["--with".to_owned(), variant.to_string()]).collect();
        Self { remedy: text, sql, compare, variants: remedy.variants, ..self }
    }
}

/// The statements that make some edits, in the form that the server takes.
fn statements_for(facts: &Facts<'_>, edits: &Edits) -> Vec<Statement> {
    let mut by_table = BTreeMap::<_, Edits>::new();
    for (knob, value) in edits {
        by_table.entry(knob.table).or_default().insert(knob.clone(), value.clone());
    }
    let mut all = Vec::new();
    for (source, edits) in by_table {
        let written = || vacsim_change::statements(facts.server.scenario, &edits);
        match facts.tables.iter().find(|table| Some(table.relation.source) == source) {
            None => all.extend(written().iter().map(|sql| Statement::from(sql.as_str()))),
            Some(table) if table.is_temporary() => {}
            Some(table) if table.name.schema == TOAST_SCHEMA => {
                all.extend(
                    edits.iter().map(|(knob, value)| statements::alter_owner(&table.name, knob, value.as_ref())),
                );
            }
            Some(table) => all.push(Statement::about(&table.name, &written().join("\n"))),
        }
    }
    all
}

/// The parts of several sets of edits as one.
pub(crate) fn together(parts: impl IntoIterator<Item = Edits>) -> Edits {
    parts.into_iter().flatten().collect()
}
