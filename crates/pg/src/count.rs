//! Whole numbers from weighted figures.

/// The nearest whole number, or 0 for a negative one.
///
/// A long run needs a hundred million of these, and on x86-64 `f64::round` is a call into the C library.
#[inline]
pub fn nearest_count(amount: f64) -> u64 {
    (amount + 0.5) as u64
}
