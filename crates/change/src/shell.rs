//! Words of the commands that results offer.

/// One word of a POSIX shell that stands for exactly this text, less any NUL, which no argument can hold.
pub fn shell_quote(text: &str) -> String {
    // `shlex` would quote every NAME=VALUE. Only a leading `=` needs that, because zsh expands it.
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-.,/:=+%@".contains(character);
    if !text.is_empty() && !text.starts_with('=') && text.chars().all(is_plain) {
        return text.to_owned();
    }
    shlex::try_quote(&text.replace('\0', "")).expect("only a NUL is refused").into_owned()
}
