//! Reads a migration's SQL, and says what each statement does to a table.
