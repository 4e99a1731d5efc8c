//! A place in a statement's tokens.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::script::{is_word, name_of, text_of};
use crate::statement::Name;

/// `sqlparser` builds a tree as deep as an expression is long, so it gets no longer one than this.
const MAX_PARSED_TOKENS: usize = 2000;

/// Something read, or why it is not understood.
pub(crate) type Read<T> = Result<T, String>;

/// The tokens that are still to be read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a>(pub(crate) &'a [Token]);

impl<'a> Cursor<'a> {
    /// Whether these words, with spaces between them, come next.
    pub(crate) fn sees(self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(at, word)| self.0.get(at).is_some_and(|token| is_word(token, word)))
    }

    pub(crate) fn sees_any(self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.sees(words))
    }

    /// Passes these words if they come next.
    pub(crate) fn eat(&mut self, words: &str) -> bool {
        let is_next = self.sees(words);
        self.skip(if is_next { words.split(' ').count() } else { 0 });
        is_next
    }

    pub(crate) fn eat_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.eat(words))
    }

    pub(crate) fn eat_token(&mut self, token: &Token) -> bool {
        let is_next = self.0.first() == Some(token);
        self.skip(is_next.into());
        is_next
    }

    pub(crate) fn skip(&mut self, count: usize) {
        self.0 = self.0.get(count..).unwrap_or_default();
    }

    /// Why what comes next is not understood.
    pub(crate) fn refusal(self) -> String {
        self.0.first().map_or("it ends too soon".to_owned(), |token| format!("it is not understood from {token} on"))
    }

    pub(crate) fn identifier(&mut self) -> Read<String> {
        let name = self.0.first().and_then(name_of).ok_or_else(|| self.refusal())?;
        self.skip(1);
        Ok(name)
    }

    /// A name that may have a schema and a database before it.
    pub(crate) fn name(&mut self) -> Read<Name> {
        let mut name = Name { schema: None, name: self.identifier()? };
        while self.eat_token(&Token::Period) {
            name = Name { schema: Some(name.name), name: self.identifier()? };
        }
        Ok(name)
    }

    /// A table's name, with what may stand around it.
    pub(crate) fn table(&mut self) -> Read<Name> {
        self.eat("if exists");
        self.eat("only");
        let name = self.name();
        self.eat_token(&Token::Mul);
        name
    }

    /// The positions of the tokens outside parentheses and brackets, the opening ones included.
    fn outer(self) -> impl Iterator<Item = usize> + use<'a> {
        let mut depth = 0_usize;
        self.0.iter().enumerate().filter_map(move |(at, token)| {
            depth = depth.saturating_sub(matches!(token, Token::RParen | Token::RBracket).into());
            let is_outer = depth == 0;
            depth += usize::from(matches!(token, Token::LParen | Token::LBracket));
            is_outer.then_some(at)
        })
    }

    /// Passes what stands in the parentheses that come next, and returns it.
    pub(crate) fn group(&mut self) -> Option<Self> {
        let end = self.outer().nth(1).filter(|_| self.0[0] == Token::LParen)?;
        let inner = Self(&self.0[1..end]);
        self.skip(end + 1);
        Some(inner)
    }

    /// Passes all up to the first of some phrases outside parentheses, and returns it.
    pub(crate) fn until(&mut self, phrases: &[&str]) -> Self {
        let end = self.outer().find(|at| Self(&self.0[*at..]).sees_any(phrases)).unwrap_or(self.0.len());
        let (before, rest) = self.0.split_at(end);
        self.0 = rest;
        Self(before)
    }

    /// What follows a phrase outside parentheses, if it has that.
    pub(crate) fn after(mut self, phrase: &str) -> Option<Self> {
        self.until(&[phrase]);
        self.eat(phrase).then_some(self)
    }

    /// What follows each place at which a phrase stands, at any depth.
    pub(crate) fn after_each(self, phrase: &str) -> impl Iterator<Item = Self> {
        (0..self.0.len()).filter_map(move |at| {
            let mut rest = Self(&self.0[at..]);
            rest.eat(phrase).then_some(rest)
        })
    }

    /// The parts between its commas.
    pub(crate) fn items(self) -> Vec<Self> {
        let ends = self.outer().filter(|at| self.0[*at] == Token::Comma).chain([self.0.len()]);
        let mut start = 0;
        let items = ends.map(|end| Self(&self.0[std::mem::replace(&mut start, end + 1)..end]));
        items.filter(|item| !item.0.is_empty()).collect()
    }

    /// The names in the parentheses that come next.
    pub(crate) fn identifiers(&mut self) -> Read<Vec<String>> {
        let group = self.group().ok_or_else(|| self.refusal())?;
        group.items().into_iter().map(|mut item| item.identifier()).collect()
    }

    /// The `NAME = VALUE` pairs in the parentheses that come next. A name alone gets `bare`.
    pub(crate) fn options(&mut self, bare: Option<&str>) -> Read<Vec<(String, Option<String>)>> {
        let option = |mut item: Self| {
            let name = item.name()?.to_string();
            Ok((name, if item.eat_token(&Token::Eq) { Some(item.value()) } else { bare.map(str::to_owned) }))
        };
        self.group().ok_or_else(|| self.refusal())?.items().into_iter().map(option).collect()
    }

    /// All of it as a setting's value, without quotes.
    pub(crate) fn value(self) -> String {
        let text = |token| text_of(token).map(str::to_owned).or(name_of(token)).unwrap_or_else(|| token.to_string());
        self.0.iter().map(text).collect()
    }

    /// The names that are not those of functions or of types in a cast.
    pub(crate) fn names(self) -> Vec<String> {
        let is_plain = |at: &usize| {
            self.0.get(at + 1) != Some(&Token::LParen) && (*at == 0 || self.0[at - 1] != Token::DoubleColon)
        };
        (0..self.0.len()).filter(is_plain).filter_map(|at| name_of(&self.0[at])).collect()
    }

    /// The names of the functions that it calls.
    pub(crate) fn functions(self) -> impl Iterator<Item = String> + use<'a> {
        let is_call = move |at: &usize| {
            self.0[at + 1] == Token::LParen && !self.0[..*at].iter().rev().take(2).any(|it| *it == Token::DoubleColon)
        };
        (0..self.0.len().saturating_sub(1)).filter(is_call).filter_map(move |at| name_of(&self.0[at]))
    }

    /// Lets `sqlparser` read what comes next, and passes it.
    pub(crate) fn parse<T>(&mut self, read: impl FnOnce(&mut Parser<'_>) -> Result<T, ParserError>) -> Read<T> {
        if self.0.len() > MAX_PARSED_TOKENS {
            return Err("it is too long".to_owned());
        }
        let mut parser = Parser::new(&PostgreSqlDialect {}).with_tokens(self.0.to_vec());
        let result = read(&mut parser).map_err(|_| self.refusal())?;
        self.skip(parser.index());
        Ok(result)
    }
}
