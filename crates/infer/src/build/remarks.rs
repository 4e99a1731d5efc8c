//! Marking what was not measured.

use std::collections::{BTreeMap, HashSet};

use vacsim::scenario::Table;
use vacsim_ingest::statistics::Statistics;

use crate::math::some_of;

/// A kind of value that the statistics did not state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Guess {
    Rates,
    Reset,
    Locked,
    Shape,
    Width,
    EmptyPages,
    Keys,
    Toast,
    Visibility,
    Steady,
    Stages,
    KeySpace,
    Growth,
    UpdatedColumns,
    UpdatedRows,
    Batches,
    DeletedRows,
    ManualVacuum,
    Vacuuming,
    Partitions,
    DroppedPartitions,
    MergedPartitions,
}

/// A comment on a key of a table or a workload.
#[derive(Clone, Debug)]
pub(crate) struct Remark {
    /// The path within it, such as `.columns[2]`; empty for the whole.
    pub(crate) key: String,
    pub(crate) text: String,
    pub(crate) guess: Option<Guess>,
}

impl Remark {
    pub(crate) fn fact(key: impl Into<String>, text: impl Into<String>) -> Self {
        Self { key: key.into(), text: text.into(), guess: None }
    }

    pub(crate) fn guess(guess: Guess, key: impl Into<String>, text: impl AsRef<str>) -> Self {
        Self { key: key.into(), text: format!("inferred: {}", text.as_ref()), guess: Some(guess) }
    }
}

/// A table that takes no writes and has fewer pages than this is not named for guesses about its rows.
const NOTABLE_PAGES: u64 = 128;

/// The tables that each kind of guess was made for, with their rows a second.
#[derive(Default)]
pub(crate) struct Guesses(BTreeMap<Guess, Vec<(f64, String)>>);

impl Guesses {
    pub(crate) fn count(&mut self, table: &Table, rows_s: f64, kinds: Vec<Guess>) {
        let matters = rows_s > 0.0 || table.start.as_ref().and_then(|start| start.heap_pages) >= Some(NOTABLE_PAGES);
        let is_of_rows = |kind: &Guess| matches!(kind, Guess::Width | Guess::Keys | Guess::Toast | Guess::Visibility);
        for kind in kinds.into_iter().filter(|kind| matters || !is_of_rows(kind)) {
            self.0.entry(kind).or_default().push((rows_s, table.name.clone()));
        }
    }

    /// One for each kind, which names the busiest tables first. Each grant or extension that would replace a guess
    /// with a measurement is named once.
    pub(crate) fn sentences(self, statistics: &Statistics) -> impl Iterator<Item = String> {
        let mut named = HashSet::new();
        self.0.into_iter().map(move |(guess, mut tables)| {
            tables.sort_by(|a, b| b.0.total_cmp(&a.0));
            let names: Vec<_> = tables.into_iter().map(|(_, name)| name).collect();
            let remedy = remedy(guess, statistics).filter(|remedy| named.insert(remedy.clone()));
            format!(
                "{} ({}){}.",
                guess.summary(),
                some_of(&names),
                remedy.map(|it| format!("; {it}")).unwrap_or_default()
            )
        })
    }
}

impl Guess {
    fn summary(self) -> &'static str {
        match self {
            Self::Rates => "One reading gives no rate, so the rates are guessed from the dead tuples",
            Self::Reset => "Statistics were reset in the window, so rates come from the rest of it",
            Self::Locked => "A size could not be read, as behind a lock, and is that of the last vacuum or analyze",
            Self::Shape => {
                "The input has no columns, so they are made up, with the keys of the indexes and any size that it lacks"
            }
            Self::Width => "Bloat cannot be told from the width of rows, which is inferred from the size of the table",
            Self::EmptyPages => "Some pages of a tiny table are taken to be empty",
            Self::Keys => "The keys of indexes are inferred from their types and sizes",
            Self::Toast => "What is in TOAST is written as a column of its own, sized by the TOAST table",
            Self::Visibility => "The all-visible share is inferred from that at the last vacuum or analyze",
            Self::UpdatedColumns => "Which columns are updated is inferred from the share of HOT updates",
            Self::UpdatedRows => "Which rows are updated is inferred",
            Self::Batches => {
                "Updates in batches are taken to keep their interval, and to take rows from all over the table"
            }
            Self::DeletedRows => "Which rows are deleted is inferred from the rates",
            Self::ManualVacuum => "A manual VACUUM was seen, whose schedule is not known",
            Self::Vacuuming => {
                "A vacuum that was under way is not resumed, as it was manual or its progress was not seen"
            }
            Self::Steady => "Deletes are taken to keep step with inserts, so these tables keep their size",
            Self::Stages => "Updates that keep step with inserts are taken to be stages that each row passes",
            Self::KeySpace => "Upserts are taken to fill a space of keys, and then to insert no more",
            Self::Growth => "Values are taken to grow with each update",
            Self::Partitions => "New partitions are taken to follow at the same interval, and none to be dropped",
            Self::MergedPartitions => {
                "Partitions to come are merged into ones of 10 min or more, which have fewer vacuums"
            }
            Self::DroppedPartitions => {
                "New partitions are taken to follow at the same interval, and old ones to be dropped"
            }
        }
    }
}

/// The grant, extension or flag that would replace a guess with a measurement, as a clause.
pub(crate) fn remedy(guess: Guess, statistics: &Statistics) -> Option<String> {
    let Some(server) = &statistics.server else {
        return match guess {
            Guess::Shape => {
                Some("edit them, or read the real ones with `vacsim capture` or `vacsim import --script`".into())
            }
            Guess::Rates => Some("import two readings with their times".into()),
            _ => None,
        };
    };
    let views = || statistics.databases.values().filter_map(|database| database.view.as_ref());
    let needs = |extension: &str, shown: &str| {
        let is_missing = views().any(|view| !view.extensions.iter().any(|name| name == extension));
        let grant = (!server.sees_activity).then(|| format!("GRANT pg_monitor TO {:?}", server.role));
        let create = is_missing.then(|| format!("the extension {extension}"));
        let wanted: Vec<_> = grant.into_iter().chain(create).collect();
        (!wanted.is_empty()).then(|| format!("{} would show {shown}", wanted.join(" and ")))
    };
    let read = if server.version >= 140_000 { "pg_read_all_data" } else { "SELECT on the tables" };
    let is_sampled = || statistics.databases.values().flat_map(|it| it.tables()).any(|(_, table)| table.rows.is_some());
    match guess {
        Guess::Width | Guess::Keys => {
            Some(format!("pg_stats has widths and keys after ANALYZE, for a role with {read}"))
        }
        Guess::UpdatedColumns => needs("pg_stat_statements", "the columns that updates set"),
        Guess::UpdatedRows if !is_sampled() => {
            Some(format!("a sample of pages would show where updates land, for a role with {read}"))
        }
        Guess::Visibility => needs("pg_visibility", "the present visibility map"),
        _ => None,
    }
}
