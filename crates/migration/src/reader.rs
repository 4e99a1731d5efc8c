//! Reading files one after another, and following the blocks and routines that they run.

use std::collections::HashMap;

use sqlparser::tokenizer::Token;

use crate::block::{self, Part};
use crate::cursor::{Cursor, Read};
use crate::script::{Piece, pieces, text_of};
use crate::statement::{Action, Effect, Statement};
use crate::utility;

/// Blocks and calls within one another that are followed, and those of one file in all.
const MAX_DEPTH: usize = 8;
const MAX_BLOCKS: usize = 10_000;
/// A query that calls only functions whose names begin so writes no row.
#[rustfmt::skip]
const READING_FUNCTIONS: [&str; 27] = [
    "pg_", "setval", "nextval", "set_config", "current_", "count", "max", "min", "sum", "coalesce", "exists", "format",
    "to_", "array", "string_", "json", "version", "now", "cast", "regexp_", "split_part", "substring", "lower", "quote_",
    "greatest", "least", "select",
];

/// Reads the files of a migration in their order. It remembers the routines that they define.
#[derive(Debug, Default)]
pub struct Reader {
    /// The body of each, by its name.
    routines: HashMap<String, String>,
    depth: usize,
    blocks: usize,
}

impl Reader {
    /// The statements of a file. In the place of a DO block or of a call stand those that it runs.
    pub fn read(&mut self, sql: &str) -> Vec<Statement> {
        self.blocks = 0;
        pieces(sql, 1).iter().flat_map(|piece| self.statements(piece, false)).collect()
    }

    fn statements(&mut self, piece: &Piece, is_conditional: bool) -> Vec<Statement> {
        let (cursor, line) = (Cursor(&piece.tokens), piece.lines[0]);
        let effects = match self.code_run_by(piece) {
            Some(_) if self.depth >= MAX_DEPTH || self.blocks >= MAX_BLOCKS => Err("its calls go too deep".to_owned()),
            Some((body, Some(first_line))) => return self.block(&body, first_line, piece.share),
            Some((body, None)) => {
                return self.block(&body, 1, piece.share).into_iter().map(|it| Statement { line, ..it }).collect();
            }
            None => piece.fault.clone().map_or_else(|| self.effects(cursor), Err),
        };
        let mut effects = effects.unwrap_or_else(|why| vec![Effect::Unread(why)]);
        for effect in &mut effects {
            if let Effect::OnTable(_, Action::Update(_, rows) | Action::Delete(rows)) = effect {
                rows.share = piece.share;
            }
        }
        let has_if = ["if exists", "if not exists"].into_iter().any(|words| cursor.after(words).is_some());
        let (beginning, words) = (piece.beginning(), piece.words());
        vec![Statement { line, beginning, words, is_conditional: is_conditional || has_if, effects }]
    }

    /// The code that a statement runs, if the files hold it, and its first line if it stands in the statement.
    fn code_run_by(&self, piece: &Piece) -> Option<(String, Option<u64>)> {
        let mut cursor = Cursor(&piece.tokens);
        let is_in_place = match () {
            _ if piece.fault.is_some() => return None,
            _ if cursor.sees("do") => cursor.after("language").is_none_or(|rest| rest.value().starts_with("plpgsql")),
            _ if cursor.sees("execute") => piece.tokens.len() == 2,
            _ if cursor.eat_any(&["call", "select", "perform"]) && cursor.after("from").is_none() => {
                return Some((self.routines.get(&cursor.name().ok()?.name)?.clone(), None));
            }
            _ => false,
        };
        let mut strings = piece.tokens.iter().zip(&piece.lines).filter(|_| is_in_place);
        strings.find_map(|(token, line)| Some((text_of(token)?.to_owned(), Some(*line))))
    }

    fn block(&mut self, body: &str, first_line: u64, share: Option<f64>) -> Vec<Statement> {
        (self.depth, self.blocks) = (self.depth + 1, self.blocks + 1);
        let (mut statements, mut loops) = (Vec::new(), Vec::new());
        for part in block::parts(body, first_line) {
            match part {
                Part::Sql(piece, is_conditional) => {
                    statements
                        .extend(self.statements(&Piece { share: piece.share.or(share), ..piece }, is_conditional));
                }
                Part::Loop(step) => loops.push((statements.len(), step)),
                Part::EndLoop(stride) => {
                    let Some((start, step)) = loops.pop() else { continue };
                    block::unroll(&mut statements[start..], step.or(stride));
                }
            }
        }
        self.depth -= 1;
        statements
    }

    fn effects(&mut self, mut cursor: Cursor<'_>) -> Read<Vec<Effect>> {
        self.note_routine(cursor);
        match () {
            _ if cursor.eat_token(&Token::Backslash) => psql_command(cursor),
            _ if cursor.0.contains(&Token::Backslash) && cursor.after("gexec").is_some() => {
                Err("it runs statements that it puts together".to_owned())
            }
            _ if cursor.eat_any(&["select", "perform"]) => query(cursor),
            _ if cursor.eat("execute") => {
                let start = cursor.0.iter().find_map(text_of).and_then(|text| pieces(text, 1).into_iter().next());
                let is_harmless = start.is_some_and(|start| {
                    utility::is_harmless(Cursor(&start.tokens)) || Cursor(&start.tokens).sees("select")
                });
                is_harmless.then(Vec::new).ok_or_else(|| "it runs a statement that it puts together".to_owned())
            }
            _ if cursor.sees_any(&["call", "do"]) => Err("the code that it runs cannot be read".to_owned()),
            _ => Ok(self.with_trigger(cursor, utility::effects(cursor)?)),
        }
    }

    fn note_routine(&mut self, mut cursor: Cursor<'_>) {
        if cursor.eat_any(&["create or replace", "create"])
            && cursor.eat_any(&["function", "procedure"])
            && let Ok(routine) = cursor.name()
        {
            let body = cursor.after("as").and_then(|rest| text_of(rest.0.first()?));
            self.routines.remove(&routine.name);
            self.routines.extend(body.map(|body| (routine.name, body.to_owned())));
        }
    }

    /// A new trigger adds writes to the application's, unless its function is known to have none.
    fn with_trigger(&mut self, cursor: Cursor<'_>, mut effects: Vec<Effect>) -> Vec<Effect> {
        let function = ["execute function", "execute procedure"].into_iter().find_map(|words| cursor.after(words));
        if let (Some(mut function), Some(Effect::OnTable(table, _))) = (function, effects.first().cloned()) {
            let body = function.name().ok().and_then(|function| self.routines.get(&function.name).cloned());
            let writes = |body: String| self.block(&body, 1, None).iter().any(|it| !it.effects.is_empty());
            if body.is_none_or(writes) {
                effects.push(Effect::OnTable(
                    table,
                    Action::Unread("what its trigger writes is not simulated".to_owned()),
                ));
            }
        }
        effects
    }
}

fn psql_command(mut cursor: Cursor<'_>) -> Read<Vec<Effect>> {
    match () {
        _ if cursor.eat_any(&["connect", "c"]) => Ok(vec![Effect::Connect(cursor.identifier()?)]),
        _ if cursor.sees_any(&["i", "ir", "include", "include_relative", "copy"]) => {
            Err("the file that it reads is not followed".to_owned())
        }
        _ => Ok(Vec::new()),
    }
}

/// What follows SELECT. It writes only through a function.
fn query(cursor: Cursor<'_>) -> Read<Vec<Effect>> {
    if let Some(mut arguments) = cursor.after("pg_sleep") {
        let seconds = arguments.group().and_then(|argument| argument.value().parse().ok());
        return Ok(seconds
            .filter(|seconds: &f64| seconds.is_finite() && *seconds > 0.0)
            .map(Effect::Sleep)
            .into_iter()
            .collect());
    }
    let called = cursor.after("from").filter(|_| cursor.0.first() == Some(&Token::Mul)).unwrap_or(cursor);
    let first = { called }.until(&["from", "where"]).functions().next();
    match first.filter(|name| !READING_FUNCTIONS.iter().any(|start| name.starts_with(start))) {
        Some(name) => Err(format!("what {name}() does is not known")),
        None => Ok(Vec::new()),
    }
}
