//! CREATE INDEX, and the constraints that make an index.

use sqlparser::tokenizer::Token;

use crate::cursor::{Cursor, Read};
use crate::rows::condition;
use crate::statement::{Action, Effect, Index, Lock};

/// The lock of a statement that may have CONCURRENTLY next.
pub(crate) fn concurrency(cursor: &mut Cursor<'_>) -> Lock {
    if cursor.eat("concurrently") { Lock::Concurrent } else { Lock::Blocking }
}

/// What follows CREATE INDEX.
pub(crate) fn create(mut cursor: Cursor<'_>, unique: bool) -> Read<Effect> {
    let lock = concurrency(&mut cursor);
    cursor.eat("if not exists");
    let name = if cursor.sees("on") { None } else { Some(cursor.identifier()?) };
    if !cursor.eat("on") {
        return Err(cursor.refusal());
    }
    let table = cursor.table()?;
    let action = definition(cursor, Index { name, unique, ..Index::default() });
    Ok(Effect::OnTable(table, action.map_or_else(Action::Unread, |index| Action::AddIndex(index, lock))))
}

/// An index from its method or its keys on.
pub(crate) fn definition(mut cursor: Cursor<'_>, mut index: Index) -> Read<Index> {
    if cursor.eat("using") {
        index.method = Some(cursor.identifier()?);
    }
    cursor.eat_any(&["nulls not distinct", "nulls distinct"]);
    for mut key in cursor.group().ok_or_else(|| cursor.refusal())?.items() {
        // An operator class, a collation or an order may follow.
        let mut rest = key;
        match rest.name() {
            Ok(column) if rest.0.first() != Some(&Token::LParen) => index.columns.push(column.name),
            Ok(_) => index.in_expressions.extend(rest.group().into_iter().flat_map(Cursor::names)),
            Err(reason) => index.in_expressions.extend(key.group().ok_or(reason)?.names()),
        }
    }
    if cursor.eat("include") {
        index.include = cursor.identifiers()?;
    }
    if let Some(mut options) = cursor.after("with").filter(|rest| rest.0.first() == Some(&Token::LParen)) {
        index.options = options.options(Some("on"))?;
    }
    if let Some(predicate) = cursor.after("where") {
        (index.condition, index.in_condition) = (condition(predicate), predicate.names());
    }
    Ok(index)
}
