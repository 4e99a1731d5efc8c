//! Cutting a script into statements, as psql does.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Whitespace};

/// The comments with which goose, dbmate and sql-migrate begin the part that takes a migration back.
const DOWN_MARKS: [&str; 3] = ["+goose down", "migrate:down", "+migrate down"];
const NAME_BYTES: usize = 63;
const BEGINNING_CHARS: usize = 60;

/// A statement's tokens, without white space and comments.
#[derive(Clone, Debug, Default)]
pub(crate) struct Piece {
    pub(crate) tokens: Vec<Token>,
    /// The line of each.
    pub(crate) lines: Vec<u64>,
    /// From a comment such as `-- vacsim: 10%` before it or in it.
    pub(crate) share: Option<f64>,
    /// Why the text from here on cannot be read.
    pub(crate) fault: Option<String>,
}

/// The statements of a text whose first line has this number.
pub(crate) fn pieces(text: &str, first_line: u64) -> Vec<Piece> {
    let mut tokens = Vec::new();
    let outcome = Tokenizer::new(&PostgreSqlDialect {}, text).tokenize_with_location_into_buf(&mut tokens);
    let (mut pieces, mut piece, mut depth) = (Vec::new(), Piece::default(), 0_usize);
    for TokenWithSpan { token, span } in tokens {
        let is_psql_command = piece.tokens.first() == Some(&Token::Backslash);
        let ends = match &token {
            Token::Whitespace(
                Whitespace::SingleLineComment { comment, .. } | Whitespace::MultiLineComment(comment),
            ) => {
                let comment = comment.trim().to_lowercase().replace(": ", ":");
                if DOWN_MARKS.iter().any(|mark| comment.starts_with(mark)) {
                    pieces.extend(Some(piece).filter(|piece| !piece.tokens.is_empty()));
                    return pieces;
                }
                piece.share = share(&comment).or(piece.share);
                is_psql_command
            }
            Token::Whitespace(space) => is_psql_command && *space == Whitespace::Newline,
            Token::SemiColon if depth == 0 && !piece.is_in_atomic_body() => true,
            _ => {
                depth =
                    (depth + usize::from(token == Token::LParen)).saturating_sub(usize::from(token == Token::RParen));
                piece.lines.push(first_line + span.start.line.saturating_sub(1));
                piece.tokens.push(token);
                // What follows a query on its line, such as `\gexec`, sends it.
                matches!(&piece.tokens[..], [_, .., Token::Backslash, Token::Word(_)])
            }
        };
        if ends && !piece.tokens.is_empty() {
            pieces.push(std::mem::take(&mut piece));
            depth = 0;
        }
    }
    if let Err(error) = outcome {
        piece.lines.push(first_line + error.location.line.saturating_sub(1));
        piece.fault = Some(format!("the rest of the file cannot be read: {}", error.message));
    } else if depth > 0 {
        piece.fault = Some("a parenthesis is never closed".to_owned());
    }
    pieces.extend(Some(piece).filter(|piece| !piece.lines.is_empty()));
    pieces
}

fn share(comment: &str) -> Option<f64> {
    let (percent, _) = comment.strip_prefix("vacsim:")?.split_once('%')?;
    percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0).filter(|share| (0.0..=1.0).contains(share))
}

/// Whether a token is this word, in any letter case and without quotes.
pub(crate) fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(own) if own.quote_style.is_none() && own.value.eq_ignore_ascii_case(word))
}

/// The name that a token stands for, if it is a word.
pub(crate) fn name_of(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    Some(folded(&word.value, word.quote_style))
}

/// A name as PostgreSQL keeps it: in lower case unless it is quoted, and cut to its longest.
pub(crate) fn folded(written: &str, quote: Option<char>) -> String {
    let kept = written.char_indices().take_while(|(at, character)| at + character.len_utf8() <= NAME_BYTES);
    kept.map(|(_, character)| if quote.is_some() { character } else { character.to_ascii_lowercase() }).collect()
}

/// The text of a token that is a string.
pub(crate) fn text_of(token: &Token) -> Option<&str> {
    match token {
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => Some(text),
        Token::DollarQuotedString(text) => Some(&text.value),
        _ => None,
    }
}

impl Piece {
    /// The body of a function in standard SQL has semicolons up to its END.
    fn is_in_atomic_body(&self) -> bool {
        let is_function = self.tokens.first().is_some_and(|token| is_word(token, "create"));
        is_function
            && self.tokens.windows(2).any(|pair| is_word(&pair[0], "begin") && is_word(&pair[1], "atomic"))
            && !self.tokens.last().is_some_and(|token| is_word(token, "end"))
    }

    /// The same without so many of its first tokens.
    pub(crate) fn after(&self, count: usize) -> Self {
        Self { tokens: self.tokens[count..].to_vec(), lines: self.lines[count..].to_vec(), ..self.clone() }
    }

    /// Its first words, on one line.
    pub(crate) fn beginning(&self) -> String {
        let mut text = String::new();
        for (at, token) in self.tokens.iter().enumerate() {
            let is_joined = at == 0
                || matches!(token, Token::Period | Token::Comma | Token::RParen)
                || matches!(self.tokens[at - 1], Token::Period | Token::LParen | Token::Backslash);
            text += if is_joined { "" } else { " " };
            text += &token.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
            if text.chars().count() > BEGINNING_CHARS {
                return text.chars().take(BEGINNING_CHARS).chain("...".chars()).collect();
            }
        }
        text
    }

    /// Every word that could be a name.
    pub(crate) fn words(&self) -> Vec<String> {
        let is_gap = |character: char| !character.is_alphanumeric() && character != '_';
        let in_strings = self.tokens.iter().filter_map(text_of).flat_map(|text| text.split(is_gap));
        let in_strings = in_strings.flat_map(|word| [word.to_owned(), word.to_ascii_lowercase()]);
        let mut words: Vec<_> = self.tokens.iter().filter_map(name_of).chain(in_strings).collect();
        words.sort_unstable();
        words.dedup();
        words
    }
}
