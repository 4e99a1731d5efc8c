//! The statements that reach a table, and the server around it.

use vacsim_relation::Access;

use crate::Buffers;

/// One statement of a workload or a step.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it does to a row.
    pub action: Action,
    /// Which rows it takes.
    pub choice: Choice,
    /// It tries again if the row that it picks is gone.
    pub retries: bool,
    /// Its popular rows lie all over the table, and not at its start.
    pub is_scattered: bool,
    /// The consecutive rows that it takes at once.
    pub batch_rows: f64,
    /// The backends that run it, each of which fills a page of its own.
    pub clients: f64,
    /// The positions of the columns that it sets.
    pub set: Vec<usize>,
    /// It adds to them, and does not draw them anew.
    pub shifts: bool,
    /// How it finds its rows.
    pub access: Access,
    /// The share of its transactions that roll back.
    pub rollback: f64,
}

/// What a statement does to a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// INSERT.
    Insert,
    /// UPDATE.
    Update,
    /// DELETE.
    Delete,
    /// DELETE, and INSERT under the same id.
    Replace,
    /// An update if the key that it picks has a row, and else an insert.
    Upsert {
        /// The keys that it picks from.
        keys: f64,
    },
    /// SELECT.
    Read,
    /// SELECT FOR KEY SHARE.
    Lock,
}

/// Which rows a statement takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    /// Any id that has been given out.
    Uniform,
    /// Any id from the lowest live one on.
    Live,
    /// The lowest live ids.
    Oldest,
    /// Any of so many highest ids.
    Newest(f64),
    /// A share of the picks goes to a share of the ids.
    Hot {
        /// The share of the ids.
        hot: f64,
        /// The share of the picks.
        share: f64,
    },
    /// By Zipf's law, with this exponent.
    Zipf(f64),
}

impl Choice {
    /// The share of the picks among so many `ranks` that go to the most popular ones, up to `rank`.
    pub fn share_up_to(self, rank: f64, ranks: f64) -> f64 {
        let part = (rank / ranks.max(1e-9)).min(1.0);
        match self {
            _ if part >= 1.0 => 1.0,
            Self::Hot { hot, share } if part < hot => share * part / hot,
            Self::Hot { hot, share } => share + (1.0 - share) * (part - hot) / (1.0 - hot),
            Self::Zipf(exponent) => {
                // The sum of rank^-exponent as an integral, which has another form at exactly 1.
                let power = if exponent == 1.0 { -1e-6 } else { 1.0 - exponent };
                let sum = |rank: f64| rank.min(1.0) + ((rank.max(1.0) + 0.5).powf(power) - 1.5f64.powf(power)) / power;
                sum(rank) / sum(ranks)
            }
            _ => part,
        }
    }

    /// The ranks that end `bands` bands, in each of which the rows are about equally popular.
    pub(crate) fn band_ends(self, ranks: f64, bands: usize) -> impl Iterator<Item = f64> {
        let bands = match self {
            Self::Hot { .. } => 2,
            Self::Zipf(_) => bands,
            _ => 1,
        };
        (1..=bands).map(move |band| match self {
            _ if band == bands => ranks,
            Self::Hot { hot, .. } => hot * ranks,
            _ => ranks.powf(band as f64 / bands as f64).min(ranks),
        })
    }

    pub(crate) fn is_skewed(self) -> bool {
        matches!(self, Self::Hot { .. } | Self::Zipf(_))
    }
}

/// Holds on the horizon that are too short and too many to be followed one by one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BriefHolds {
    /// How many begin in a second.
    pub per_s: f64,
    /// How long each lasts.
    pub length_s: f64,
}

/// The rest of the server, as a table meets it. It holds until the table is next changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Surroundings {
    /// The next XID.
    pub xid: f64,
    /// XIDs that are used a second.
    pub xid_rate: f64,
    /// The XID at which a holder keeps the horizon, if one does.
    pub held_at: Option<f64>,
    /// By how much running transactions keep the horizon behind anyway.
    pub lag_s: f64,
    /// The snapshots of ANALYZEs, and the like.
    pub brief_holds: BriefHolds,
    /// Shared buffers and WAL.
    pub buffers: Buffers,
    /// `autovacuum_naptime`, below which nothing needs to be told apart in time.
    pub naptime_s: f64,
}
