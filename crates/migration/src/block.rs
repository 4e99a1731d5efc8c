//! The body of a DO block or of a routine: its statements of SQL, and the loops around them.
//!
//! No condition is evaluated. Every branch is taken to run, and a loop to go through all the rows that its statement
//! could take.

use std::collections::HashMap;

use sqlparser::tokenizer::Token;

use crate::cursor::Cursor;
use crate::rows::number;
use crate::script::{Piece, name_of, pieces};
use crate::statement::{Action, Batches, Effect, Statement, Term};

/// These statements of PL/pgSQL run no SQL that writes.
const OWN_STATEMENTS: [&str; 12] =
    ["raise", "exit", "continue", "return", "null", "get", "assert", "open", "close", "fetch", "move", "end"];

/// One part of a block.
pub(crate) enum Part {
    /// A statement of SQL, and whether it stands under a condition.
    Sql(Piece, bool),
    /// A loop begins, with the rows that each turn takes if its head tells them.
    Loop(Option<u64>),
    /// It ends, with what a statement in it adds to a variable.
    EndLoop(Option<u64>),
}

/// The parts of a body whose first line has this number. Variables that are declared with a number are replaced by it.
pub(crate) fn parts(body: &str, first_line: u64) -> Vec<Part> {
    let (mut parts, mut constants) = (Vec::new(), HashMap::new());
    let (mut is_declaring, mut branches, mut stride) = (false, 0_usize, None);
    let pieces = pieces(body, first_line);
    let is_assigned = |name: &str| pieces.iter().any(|piece| assigns(&piece.tokens, name));
    for mut piece in pieces.clone() {
        for token in &mut piece.tokens {
            if let Some(value) = name_of(token).and_then(|name| constants.get(&name)) {
                *token = Token::clone(value);
            }
        }
        let mut cursor = Cursor(&piece.tokens);
        loop {
            match () {
                _ if cursor.eat_token(&Token::ShiftLeft) => cursor.skip(2),
                _ if cursor.eat("declare") => is_declaring = true,
                _ if cursor.eat("begin") => is_declaring = false,
                _ if cursor.eat("end loop") => parts.push(Part::EndLoop(stride.take())),
                _ if cursor.eat_any(&["end if", "end case"]) => branches = branches.saturating_sub(1),
                _ if cursor.eat("else") => {}
                _ if cursor.sees_any(&["loop", "while", "for", "foreach"]) => {
                    let step = cursor.until(&["loop"]).after("by").and_then(|rest| number(rest.0.first()?));
                    parts.push(Part::Loop(step.or_else(|| batch_size(&constants))));
                    cursor.skip(1);
                }
                _ if cursor.sees_any(&["if", "case", "elsif", "elseif", "when", "exception"]) => {
                    branches += usize::from(cursor.sees_any(&["if", "case"]));
                    cursor.until(&["then"]);
                    cursor.skip(1);
                }
                _ => break,
            }
        }
        match cursor.0 {
            [name, .., Token::Assignment | Token::Eq | Token::Word(_), value @ Token::Number(..)] if is_declaring => {
                constants.extend(name_of(name).filter(|name| !is_assigned(name)).map(|name| (name, value.clone())));
            }
            _ if piece.fault.is_some() => parts.push(Part::Sql(piece, false)),
            [_, Token::Assignment | Token::Eq, _, Token::Plus, added] if number(added) > Some(1) => {
                stride = number(added)
            }
            [] | [_] | [_, Token::Assignment | Token::Eq | Token::Period, ..]
                if !cursor.sees_any(&["commit", "rollback"]) => {}
            _ if is_declaring || cursor.sees_any(&OWN_STATEMENTS) => {}
            rest => parts.push(Part::Sql(piece.after(piece.tokens.len() - rest.len()), branches > 0)),
        }
    }
    parts
}

/// Whether a statement gives a variable a new value.
fn assigns(tokens: &[Token], name: &str) -> bool {
    let is_it = |token: &Token| name_of(token).is_some_and(|own| own == name);
    matches!(tokens, [first, Token::Eq, ..] if is_it(first))
        || tokens.windows(2).any(|pair| is_it(&pair[0]) && pair[1] == Token::Assignment)
        || ["into", "diagnostics"]
            .into_iter()
            .any(|word| Cursor(tokens).after_each(word).any(|rest| rest.0.iter().take(3).any(is_it)))
}

fn batch_size(constants: &HashMap<String, Token>) -> Option<u64> {
    let is_size = |name: &str| ["batch", "chunk", "step"].iter().any(|word| name.contains(word));
    constants.iter().filter(|(name, _)| is_size(name)).filter_map(|(_, value)| number(value)).max()
}

/// Turns the statements in a loop into what all its turns do together.
pub(crate) fn unroll(statements: &mut [Statement], step: Option<u64>) {
    let effects = || statements.iter().flat_map(|statement| &statement.effects);
    let commits = effects().any(|effect| *effect == Effect::Commit);
    let pause_s = effects().map(|effect| if let Effect::Sleep(seconds) = effect { *seconds } else { 0.0 }).sum();
    for effect in statements.iter_mut().flat_map(|statement| &mut statement.effects) {
        let Effect::OnTable(_, action) = effect else { continue };
        match action {
            Action::Update(_, rows) | Action::Delete(rows) if rows.batches.is_none() => {
                rows.condition.retain(|term| *term != Term::Link);
                // The rows of a loop's own query are not known.
                rows.condition.extend(step.is_none().then_some(Term::Other));
                match (rows.limit.take().or(step), commits) {
                    (Some(size), true) => rows.batches = Some(Batches { rows: size.max(1), pause_s }),
                    (None, true) => {
                        *action = Action::Unread("the size of its loop's batches is not written".to_owned())
                    }
                    (_, false) => {}
                }
            }
            Action::Insert(_) => *action = Action::Unread("the number of its loop's turns is not known".to_owned()),
            _ => {}
        }
    }
}
