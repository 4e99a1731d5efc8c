//! INSERT, UPDATE and DELETE, and the rows that they take.

use sqlparser::ast::{BinaryOperator, Expr, Ident, InTarget, UnaryOperator};
use sqlparser::tokenizer::Token;

use crate::cursor::{Cursor, Read};
use crate::script::folded;
use crate::statement::{Action, Effect, Insertion, Rows, Term, Test};

/// The effects of a statement that begins with INSERT, UPDATE, DELETE or WITH. Any other has none.
pub(crate) fn change(mut cursor: Cursor<'_>) -> Read<Vec<Effect>> {
    let (whole, mut effects) = (cursor, Vec::new());
    if cursor.eat("with") {
        for query in cursor.until(&["insert", "update", "delete", "select", "merge"]).items() {
            let mut query = query.after("as").ok_or_else(|| query.refusal())?;
            query.eat_any(&["materialized", "not materialized"]);
            effects.extend(query.group().map(|query| one_change(query, whole)).transpose()?.flatten());
        }
    }
    effects.extend(one_change(cursor, whole)?);
    Ok(effects)
}

/// `whole` is the statement around it, where its LIMIT may stand.
fn one_change(mut cursor: Cursor<'_>, whole: Cursor<'_>) -> Read<Option<Effect>> {
    let read: fn(Cursor<'_>, Cursor<'_>) -> Read<Action> = match () {
        _ if cursor.eat("update") => update,
        _ if cursor.eat("delete from") => |cursor, whole| Ok(Action::Delete(rows(cursor, whole))),
        _ if cursor.eat("insert into") => insert,
        _ if cursor.eat("merge into") => |_, _| Err("the rows that a MERGE changes are not known".to_owned()),
        _ => return Ok(None),
    };
    Ok(Some(Effect::OnTable(cursor.table()?, read(cursor, whole).unwrap_or_else(Action::Unread))))
}

fn update(cursor: Cursor<'_>, whole: Cursor<'_>) -> Read<Action> {
    let mut cursor = cursor.after("set").ok_or_else(|| cursor.refusal())?;
    let mut columns = Vec::new();
    for mut assignment in { cursor }.until(&["where", "returning"]).items() {
        let is_last = assignment.after("from").is_some() && assignment.after("distinct from").is_none();
        match assignment.0[0] {
            Token::LParen => columns.extend(assignment.identifiers()?),
            _ => columns.push(assignment.identifier()?),
        }
        if is_last {
            break;
        }
    }
    cursor.until(&["where"]);
    Ok(Action::Update(columns, rows(cursor, whole)))
}

fn insert(mut cursor: Cursor<'_>, whole: Cursor<'_>) -> Read<Action> {
    let source = cursor.until(&["on conflict", "returning"]);
    if let Some(values) = source.after("values") {
        return Ok(Action::Insert(Insertion::Listed(values.items().len().max(1) as u64)));
    }
    let unknown = || "the number of its rows is not known".to_owned();
    let Some(mut from) = source.after("select").ok_or_else(unknown)?.after("from") else {
        return Ok(Action::Insert(Insertion::Listed(1)));
    };
    let table = from.table().map_err(|_| unknown())?;
    let Some(arguments) = from.group() else {
        return Ok(Action::Insert(Insertion::Selected(table, rows(from, whole))));
    };
    match arguments.items().into_iter().map(|bound| bound.value().parse().ok()).collect::<Vec<Option<u64>>>()[..] {
        [Some(first), Some(last)] if table.name == "generate_series" => {
            Ok(Action::Insert(Insertion::Listed(last.saturating_add(1).saturating_sub(first))))
        }
        _ => Err(unknown()),
    }
}

fn rows(cursor: Cursor<'_>, whole: Cursor<'_>) -> Rows {
    let written = cursor.after("where").map(|mut rest| rest.until(&["returning", "order by", "group by", "limit"]));
    // A LIMIT 1 belongs to a subquery that looks one value up.
    let limit = whole.after_each("limit").find_map(|rest| number(rest.0.first()?).filter(|limit| *limit > 1));
    Rows { condition: written.map(condition).unwrap_or_default(), limit, ..Rows::default() }
}

/// The value of a token that is a whole number.
pub(crate) fn number(token: &Token) -> Option<u64> {
    if let Token::Number(digits, _) = token { digits.replace('_', "").parse().ok() } else { None }
}

/// The terms of a condition.
pub(crate) fn condition(mut cursor: Cursor<'_>) -> Vec<Term> {
    let Ok(whole) = cursor.parse(|parser| parser.parse_expr()) else { return vec![Term::Other] };
    let (mut terms, mut open) = (Vec::new(), vec![&whole]);
    while let Some(expression) = open.pop() {
        match expression {
            Expr::Nested(inner) => open.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => open.extend([&**right, &**left]),
            Expr::Between { expr, negated: false, low, high } => {
                terms.extend([
                    comparison(expr, &BinaryOperator::GtEq, low),
                    comparison(expr, &BinaryOperator::LtEq, high),
                ]);
            }
            other => terms.push(term(other)),
        }
    }
    terms
}

fn term(expression: &Expr) -> Term {
    let is = |value: &str| Some(Test::Among(vec![value.to_owned()]));
    let (tested, test) = match expression {
        Expr::BinaryOp { left, op, right } => return comparison(left, op, right),
        Expr::IsNull(tested) => (&**tested, Some(Test::IsNull)),
        Expr::IsNotNull(tested) => (&**tested, Some(Test::IsNotNull)),
        Expr::IsTrue(tested) => (&**tested, is("true")),
        Expr::IsFalse(tested) | Expr::UnaryOp { op: UnaryOperator::Not, expr: tested } => (&**tested, is("false")),
        Expr::In { expr, target: InTarget::List(list), negated: false, .. } => {
            (&**expr, list.iter().map(constant).collect::<Option<_>>().map(Test::Among))
        }
        alone => (alone, is("true")),
    };
    column(tested).zip(test).map_or(Term::Other, |(column, test)| Term::Column(column, test))
}

fn comparison(left: &Expr, operator: &BinaryOperator, right: &Expr) -> Term {
    let Some(name) = column(left) else { return Term::Other };
    let Some(value) = constant(right) else { return if is_variable(right) { Term::Link } else { Term::Other } };
    let test = match (operator, value.parse::<i64>()) {
        (BinaryOperator::Eq, _) => Test::Among(vec![value]),
        (BinaryOperator::GtEq, Ok(bound)) => Test::AtLeast(bound),
        (BinaryOperator::Gt, Ok(bound)) => Test::AtLeast(bound.saturating_add(1)),
        (BinaryOperator::LtEq, Ok(bound)) => Test::AtMost(bound),
        (BinaryOperator::Lt, Ok(bound)) => Test::AtMost(bound.saturating_sub(1)),
        _ => return Term::Other,
    };
    Term::Column(name, test)
}

/// Whether it is a name, or a sum that begins with one.
fn is_variable(mut expression: &Expr) -> bool {
    while let Expr::BinaryOp { left: inner, .. } | Expr::Nested(inner) = expression {
        expression = inner;
    }
    column(expression).is_some()
}

fn column(expression: &Expr) -> Option<String> {
    let Ident { value, quote_style, .. } = match expression {
        Expr::Identifier(name) => name,
        Expr::CompoundIdentifier(parts) => parts.last()?,
        _ => return None,
    };
    Some(folded(value, *quote_style))
}

fn constant(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Value(value) => Some(value.to_string().trim_matches('\'').to_owned()),
        Expr::Cast { expr, .. } | Expr::Nested(expr) => constant(expr),
        _ => None,
    }
}
