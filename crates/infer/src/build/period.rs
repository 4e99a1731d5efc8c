//! The time that a table is written for.

use vacsim_ingest::statistics::Reading;

use crate::observed::Observed;

#[derive(Clone, Copy)]
pub(crate) enum Period<'a> {
    /// From the last reading on, at the window's mean rates.
    Future,
    /// The window again, at its mean rates. With `lead_s`, from a vacuum that long before the first reading.
    Window { lead_s: f64 },
    /// The time of these readings again, with their changes of rate. The clock starts at `start_s`.
    History { readings: &'a [Reading], start_s: f64 },
}

impl<'a> Period<'a> {
    /// The reading that the starting state is taken from.
    pub(crate) fn reading(self, observed: &Observed<'a>) -> &'a Reading {
        match self {
            Self::Future => observed.last(),
            Self::Window { .. } => observed.first(),
            Self::History { readings, .. } => &readings[0],
        }
    }

    pub(crate) fn lead_s(self) -> f64 {
        if let Self::Window { lead_s } = self { lead_s } else { 0.0 }
    }

    /// The Unix time at which the clock starts.
    pub(crate) fn start_s(self, observed: &Observed<'a>) -> f64 {
        if let Self::History { start_s, .. } = self { start_s } else { self.reading(observed).at_s - self.lead_s() }
    }
}
