//! Names and sentences that stay text in SQL and in psql scripts.

/// Whether a character is safe to show and to paste.
fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || character == ' ' || character.is_ascii_graphic() && character != '\\'
}

/// An SQL identifier, on one line whatever it holds.
pub fn identifier(name: &str) -> String {
    quoted(name, '"')
}

/// An SQL string, likewise.
pub fn literal(text: &str) -> String {
    quoted(text, '\'')
}

/// A table or an index with its schema.
pub fn relation(schema: &str, name: &str) -> String {
    format!("{}.{}", identifier(schema), identifier(name))
}

/// The same as a string, for a cast to `regclass`, which reads no Unicode escapes inside the string.
pub fn relation_literal(schema: &str, name: &str) -> String {
    literal(&[schema, name].map(quoted_name).join("."))
}

/// A name in double quotes, as `regclass` and a scenario read it.
pub fn quoted_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn quoted(text: &str, quote: char) -> String {
    let written = text.chars().map(|character| match character {
        _ if character == quote => format!("{quote}{quote}"),
        _ if is_plain(character) => character.to_string(),
        _ => format!("\\+{:06X}", u32::from(character)),
    });
    format!("{}{quote}{}{quote}", if text.chars().all(is_plain) { "" } else { "U&" }, written.collect::<String>())
}

/// A comment of one line, or nothing for no text. `marker` is `--` or `#`.
pub fn comment(marker: &str, text: &str) -> Option<String> {
    (!text.is_empty()).then(|| format!("{marker} {}", text.replace(|character| !is_plain(character), "?")))
}

/// psql's command that moves to a database.
///
/// psql would read an odd name as a connection string, or run a part of it. So that goes in as a value, in octal.
pub fn connect(database: &str) -> String {
    if database.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return format!("\\connect {database}");
    }
    let value = database.replace('\\', r"\\").replace('\'', r"\'");
    let written = value.bytes().map(|byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b"_-. ".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\\connect -reuse-previous=on 'dbname=''{}'''", written.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_token_on_one_line() {
        assert_eq!(identifier("a\"<script>; DROP"), r#""a""<script>; DROP""#);
        assert_eq!(literal("it's\n\\!"), r"U&'it''s\+00000A\+00005C!'");
        assert_eq!(connect("a=`b`"), r"\connect -reuse-previous=on 'dbname=''a\075\140b\140'''");
        assert_eq!(comment("#", "a\nb\u{2028}c\\").as_deref(), Some("# a?b?c?"));
    }
}
