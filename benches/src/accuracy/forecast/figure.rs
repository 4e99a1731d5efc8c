//! A figure that was forecast, beside the real one.

use vacsim::report::Range;
pub(super) use vacsim::scenario::{Allowance, Figure};

/// One figure of one table.
pub(super) struct Forecast {
    pub(super) subject: String,
    pub(super) figure: Figure,
    pub(super) predicted: f64,
    pub(super) range: Option<Range>,
    pub(super) real: f64,
}

impl Forecast {
    pub(super) fn is_sizeable(&self) -> bool {
        self.figure.is_sizeable(self.predicted, self.real)
    }

    pub(super) fn is_in_tolerance(&self) -> bool {
        self.figure.is_in_tolerance(self.predicted, self.real)
    }

    pub(super) fn is_inside_range(&self) -> bool {
        self.range.is_some_and(|range| (range.low..=range.high).contains(&self.real))
    }

    pub(super) fn error(&self) -> f64 {
        (self.predicted - self.real).abs() / self.unit(self.real)
    }

    /// Half the width of its range, as a share of the forecast.
    pub(super) fn half_width(&self) -> Option<f64> {
        self.range.map(|range| (range.high - range.low) / 2.0 / self.unit(self.predicted))
    }

    /// What a difference from this value is a share of. The error of the HOT share is in points.
    fn unit(&self, value: f64) -> f64 {
        if self.figure == Figure::HotShare { 1.0 } else { value.abs().max(self.figure.allowance().amount) }
    }
}
