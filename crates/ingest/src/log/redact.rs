//! Keeping the values of rows out of reports.
//!
//! ANALYZE and index expressions run the application's own functions, whose errors may say anything. So a message is
//! passed on only if it is known to hold no value.

/// The starts of errors that speak only of files, pages, IDs and the names of objects.
const OF_THE_SERVER: [&str; 34] = [
    "canceling statement",
    "cannot freeze",
    "could not access",
    "could not extend",
    "could not find left sibling",
    "could not fsync",
    "could not open",
    "could not read",
    "could not resize",
    "could not truncate",
    "could not write",
    "database is not accepting",
    "deadlock detected",
    "division by zero",
    "failed to re-find",
    "found multixact",
    "found update xid",
    "found xmax",
    "found xmin",
    "index \"",
    "invalid memory alloc",
    "invalid page",
    "missing chunk",
    "multixact",
    "out of memory",
    "out of shared memory",
    "permission denied for",
    "right sibling",
    "uncommitted xmin",
    "unexpected chunk",
    "unexpected data beyond",
    "compressed data is corrupt",
    "compressed pglz data",
    "left link changed",
];
/// The starts of errors that have the value after a colon.
const BEFORE_A_VALUE: [&str; 4] =
    ["invalid input syntax for", "invalid input value for enum", "malformed array literal", "date/time field value"];
const LEFT_OUT: &str = "(left out, since it may quote a row; see the log)";

/// As much of an error's message as is safe to pass on.
pub(super) fn without_values(message: &str) -> String {
    let lower = message.trim().to_ascii_lowercase();
    let starts_with = |starts: &[&str]| starts.iter().any(|start| lower.starts_with(start));
    let names_an_object = starts_with(&["function ", "relation \"", "type \""]) && lower.contains(" does not exist");
    match message.split_once(':') {
        _ if starts_with(&OF_THE_SERVER) || names_an_object => message.to_owned(),
        Some((head, _)) if starts_with(&BEFORE_A_VALUE) => format!("{head}: {LEFT_OUT}"),
        _ => LEFT_OUT.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_message_that_is_known_to_hold_no_value_is_kept() {
        let kept = "could not read block 7 in file \"base/5/16384\": Input/output error";
        assert_eq!(without_values(kept), kept);
        for message in ["invalid input syntax for type integer: \"Alice\"", "card of Alice expired", "Alice: no"] {
            assert!(!without_values(message).contains("Alice"), "{message}");
        }
    }
}
