//! What is said about a comparison, a sweep and tuning's advice. The text and the HTML page show the same.

pub(crate) mod compare;
pub(crate) mod sweep;
pub(crate) mod tune;
