//! What the query above a result says of it: the meaning of its columns, and the table that it is about.

use super::field::{Field, Figure};

/// Functions that only format or pick their argument.
const WRAPPERS: [&str; 4] = ["pg_size_pretty", "max", "greatest", "to_char"];
/// The functions of pgstattuple that measure a table.
const TABLE_FUNCTIONS: [&str; 2] = ["pgstattuple('", "pgstattuple_approx('"];

#[derive(Debug, Default)]
pub(super) struct Query {
    /// The heading of each item of its select list, and what the item stands for if that is known.
    items: Vec<(String, Option<Field>)>,
    /// What it states and its result leaves out, such as the table's name.
    pub(super) givens: Vec<(Field, String)>,
}

impl Query {
    /// `None` unless it is a SELECT.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let words = outer_words(text);
        let start = words.iter().position(|word| word.eq_ignore_ascii_case("select"))? + 1;
        let ends = |word: &&str| {
            ["from", ";", "union"].iter().any(|end| word.eq_ignore_ascii_case(end)) || word.starts_with('\\')
        };
        let list = words[start..].split(ends).next()?;
        let packed: String = text.split_whitespace().collect();
        let lower = packed.to_ascii_lowercase();
        let after = |lead: &str| Some(packed[lower.find(lead)? + lead.len()..].split('\'').next()?.to_owned());
        let givens = [
            (Field::Table, TABLE_FUNCTIONS.into_iter().chain(["relname='"]).find_map(after)),
            (Field::Index, after("pgstatindex('")),
            (Field::Replication, lower.contains("frompg_stat_replication").then(String::new)),
        ];
        Some(Self {
            items: list.split(|word| *word == ",").filter_map(item).collect(),
            givens: givens.into_iter().filter_map(|(field, text)| Some((field, text?))).collect(),
        })
    }

    /// What a column stands for. `earlier` columns have the same heading.
    pub(super) fn field(&self, heading: &str, earlier: usize) -> Option<Field> {
        self.items.iter().filter(|(own, _)| own.eq_ignore_ascii_case(heading)).nth(earlier)?.1
    }
}

/// The words and commas outside parentheses and quotes. What is inside stays with its word.
fn outer_words(text: &str) -> Vec<&str> {
    let (mut words, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, character) in text.char_indices() {
        match character {
            _ if quote.is_some() => quote = quote.filter(|quote| *quote != character),
            '\'' | '"' => quote = Some(character),
            '(' => depth += 1,
            ')' => depth -= 1,
            ' ' | '\t' | ',' | ';' if depth == 0 => {
                words.extend([&text[start..at], text[at..=at].trim()]);
                start = at + 1;
            }
            _ => {}
        }
    }
    words.push(&text[start..]);
    words.retain(|word| !word.is_empty());
    words
}

fn item(words: &[&str]) -> Option<(String, Option<Field>)> {
    let (expression, alias) = match words {
        [expression @ .., keyword, alias] if keyword.eq_ignore_ascii_case("as") => (expression, Some(alias)),
        [_, alias] if !alias.starts_with('(') => (&words[..1], Some(alias)),
        _ => (words, None),
    };
    let expression: String = expression.concat().to_ascii_lowercase().split_whitespace().collect();
    let is_sum = outer_operator(&expression).is_some();
    let own_name = || if is_sum { "?column?" } else { column(expression.split('(').next().unwrap_or_default()) };
    Some((alias.map_or_else(own_name, |alias| alias.trim_matches('"')).to_owned(), meaning(&expression)))
}

fn outer_operator(expression: &str) -> Option<char> {
    let mut depth = 0;
    expression.chars().find(|character| {
        depth += i32::from(*character == '(') - i32::from(*character == ')');
        depth == 0 && "+-*/".contains(*character)
    })
}

/// Without its table and its cast.
fn column(expression: &str) -> &str {
    expression.split("::").next().unwrap_or_default().rsplit('.').next().unwrap_or_default()
}

fn meaning(expression: &str) -> Option<Field> {
    let has = |word| expression.contains(word);
    let since = || match () {
        _ if has("xact_start") || has("prepared") => Some(Field::Duration),
        _ => (has("query_start") || has("waitstart")).then_some(Field::QueryDuration),
    };
    let is_lag = has("restart_lsn") && (has("pg_wal_lsn_diff") || has("()-")) && !has("/");
    match outer_operator(expression) {
        _ if is_lag => return Some(Field::KeptWal),
        Some('-') if has("now()") || has("timestamp") => return since(),
        Some(_) => return None,
        None => {}
    }
    let Some((function, arguments)) = expression.split_once('(') else { return Field::named(column(expression)) };
    let arguments = arguments.rsplit_once(')')?.0;
    Some(Field::Figure(match column(function) {
        "" => return meaning(arguments),
        function if WRAPPERS.contains(&function) => return meaning(outer_words(arguments).first()?),
        "age" if has("catalog_xmin") => return Some(Field::CatalogXminAge),
        "age" if has("xmin") => return Some(Field::XminAge),
        "age" if has("frozenxid") || has("backend_xid") || has("transaction") => Figure::XidAge,
        "age" => return since(),
        "mxid_age" => Figure::MultixactAge,
        "pg_relation_size" | "pg_total_relation_size" if has("reltoastrelid") => Figure::ToastBytes,
        "pg_relation_size" if has("indexrelid") => Figure::IndexBytes,
        function => return Field::named(function),
    }))
}
