//! How far each figure of a forecast may be off, and still count as right.

use super::doubt::Figure;

/// A forecast may be off by a share of the real figure, plus an amount.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    /// The share.
    pub share: f64,
    /// The amount.
    pub amount: f64,
}

impl Figure {
    /// Its name in a table.
    pub fn label(self) -> &'static str {
        match self {
            Self::Autovacuums => "Autovacuums",
            Self::DeadTuples => "Mean dead tuples",
            Self::HotShare => "HOT share",
            Self::HeapGrowth => "Growth of the heap",
            Self::IndexGrowth => "Growth of the indexes",
            Self::BufferAccesses => "Vacuum's buffer accesses",
        }
    }

    /// How far it may be off.
    pub fn allowance(self) -> Allowance {
        match self {
            Self::Autovacuums => Allowance { share: 0.15, amount: 1.0 },
            Self::DeadTuples => Allowance { share: 0.2, amount: 100.0 },
            Self::HotShare => Allowance { share: 0.0, amount: 0.05 },
            Self::HeapGrowth | Self::IndexGrowth => Allowance { share: 0.2, amount: 8.0 },
            Self::BufferAccesses => Allowance { share: 0.25, amount: 2000.0 },
        }
    }

    /// Whether it counts at all. Agreeing on next to nothing does not.
    pub fn is_sizeable(self, predicted: f64, real: f64) -> bool {
        predicted.abs().max(real.abs()) > self.allowance().amount
    }

    /// Whether the forecast was right.
    pub fn is_in_tolerance(self, predicted: f64, real: f64) -> bool {
        let Allowance { share, amount } = self.allowance();
        (predicted - real).abs() <= share * real.abs() + amount
    }
}
