//! What the text of a statement says of its table and its lock. It may be cut off anywhere.

use crate::import::TableName;

/// The words that stand before a statement's table.
const LEADS: [&str; 8] = ["table", "into", "update", "from", "truncate", "view", "lock", "cluster"];
const FILLERS: [&str; 11] =
    ["table", "if", "not", "exists", "only", "concurrently", "full", "freeze", "verbose", "analyze", "vacuum"];
const EXCLUSIVE_COMMANDS: [&str; 8] = ["alter", "drop", "truncate", "lock", "cluster", "reindex", "refresh", "create"];

/// The text of a statement, as `pg_stat_activity.query` has it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Statement<'a>(&'a str);

impl<'a> Statement<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        // Drivers and ORMs put a comment first.
        let text = text.trim_start();
        Self(text.strip_prefix("/*").and_then(|rest| rest.split_once("*/")).map_or(text, |(_, rest)| rest.trim_start()))
    }

    /// Its words. A quoted name is one, and a list of options in parentheses is none.
    fn words(self) -> impl Iterator<Item = &'a str> {
        let (mut is_quoted, mut depth) = (false, 0);
        let words = self.0.split(move |character: char| {
            is_quoted ^= character == '"';
            let was_inside = depth > 0;
            depth += i32::from(!is_quoted && character == '(') - i32::from(!is_quoted && character == ')');
            !is_quoted && (was_inside || depth > 0 || character.is_whitespace() || ",;".contains(character))
        });
        words.filter(|word| !word.is_empty())
    }

    fn starts_with(self, words: &[&str]) -> bool {
        self.words().next().is_some_and(|first| is_any(first, words))
    }

    fn has(self, word: &str) -> bool {
        self.0.split(|character: char| !character.is_ascii_alphabetic()).any(|own| own.eq_ignore_ascii_case(word))
    }

    pub(crate) fn is_autovacuum(self) -> bool {
        self.starts_with(&["autovacuum:"])
    }

    /// A VACUUM that leaves the table in use, by hand or by autovacuum.
    pub(crate) fn is_vacuum(self) -> bool {
        self.is_autovacuum() && self.has("vacuum") || self.starts_with(&["vacuum"]) && !self.has("full")
    }

    pub(crate) fn is_forced_vacuum(self) -> bool {
        self.is_autovacuum() && self.0.contains("(to prevent")
    }

    /// Whether its lock keeps queries out.
    pub(crate) fn is_exclusive(self) -> bool {
        self.starts_with(&EXCLUSIVE_COMMANDS) && !self.has("concurrently")
            || self.starts_with(&["vacuum"]) && self.has("full")
    }

    /// The first table that it names.
    pub(crate) fn table(self, database: Option<String>) -> Option<TableName> {
        let leads: &[&str] = match () {
            _ if self.starts_with(&["autovacuum:", "vacuum"]) => &["autovacuum:", "vacuum"],
            _ if self.starts_with(&["create"]) => &["on"],
            _ => &LEADS,
        };
        let mut after = self.words().skip_while(|word| !is_any(word, leads)).skip(1);
        let name = after.find(|word| !is_any(word, &FILLERS))?;
        // Autovacuum writes the name as it is, and SQL folds what is not quoted.
        let name = if self.is_autovacuum() || name.contains('"') { name.to_owned() } else { name.to_lowercase() };
        Some(TableName::parse(database, &name))
    }
}

fn is_any(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_names_its_table_and_its_lock() {
        for (text, table, is_exclusive) in [
            ("autovacuum: VACUUM ANALYZE s.Orders (to prevent wraparound)", "s.Orders", false),
            ("/* app */ ALTER TABLE IF EXISTS ONLY Orders ADD c int", "public.orders", true),
            ("vacuum (full, analyze) \"My Orders\";", "public.My Orders", true),
            ("CREATE INDEX CONCURRENTLY i ON s.t (a)", "s.t", false),
            ("SELECT extract(day FROM at) FROM s.t", "s.t", false),
            ("INSERT INTO t(a) VALUES (1)", "public.t", false),
        ] {
            let statement = Statement::new(text);
            assert_eq!(
                (statement.table(None).unwrap().qualified(), statement.is_exclusive()),
                (table.into(), is_exclusive)
            );
        }
    }
}
