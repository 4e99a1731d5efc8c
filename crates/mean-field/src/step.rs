//! One step of time, as the heap and the indexes see it.

use vacsim_buffers::{IMAGE_HEADER_BYTES, Meter};

use crate::Surroundings;
use crate::chance::ratio;
use crate::design::Design;
use crate::effect::Effect;
use crate::population::Activity;
use crate::recency::{Recency, Visits};
use crate::rows::Pick;

pub(crate) struct Step<'a> {
    pub(crate) design: &'a Design,
    pub(crate) around: &'a Surroundings,
    pub(crate) activity: &'a Activity,
    /// 0 for a single statement.
    pub(crate) seconds: f64,
    /// The XIDs at its start and its end.
    pub(crate) xids: (f64, f64),
    /// What dies in it cannot be pruned yet. A single statement holds its own dead tuples.
    pub(crate) is_held: bool,
    pub(crate) since_vacuum_s: f64,
    /// The highest id that has been given out by its end.
    pub(crate) last_id: f64,
}

impl Step<'_> {
    #[inline]
    pub(crate) fn effect(&self, pick: &Pick) -> &Effect {
        &self.design.effects[pick.effect]
    }

    /// How much a visit to some pages adds to those that shared buffers must keep. One that follows another adds little.
    pub(crate) fn newly_used(&self, ages: &Recency, pages: f64) -> f64 {
        let (buffers, used) = (&self.around.buffers, ratio(ages.pages, pages).min(1.0));
        let age_s = ratio(ages.seconds, ages.pages) - self.seconds / 2.0;
        1.0 - used + used * (age_s / buffers.keeps_s.min(buffers.checkpoint_s)).clamp(0.0, 1.0)
    }

    /// Charges the reads of some visits, and the images if they write, to pages that have `content_bytes` in use.
    pub(crate) fn charge(
        &self,
        visits: &Visits,
        writing_share: f64,
        ages: &Recency,
        pages: f64,
        content_bytes: f64,
        meter: &mut Meter,
    ) {
        let (reads, first_writes) = visits.costs(ages, pages, &self.around.buffers);
        let first_writes = first_writes * writing_share;
        let images = if self.around.buffers.logs_images { first_writes } else { 0.0 };
        meter.reads += reads;
        meter.read_requests += reads;
        meter.dirtied += first_writes.max(reads * writing_share);
        log_images(meter, images, content_bytes);
    }
}

pub(crate) fn log_records(meter: &mut Meter, records: f64, bytes_each: f64) {
    meter.wal_records += records;
    meter.wal_bytes += records * bytes_each;
}

pub(crate) fn log_images(meter: &mut Meter, images: f64, content_bytes: f64) {
    let bytes = images * (content_bytes + f64::from(IMAGE_HEADER_BYTES));
    meter.wal_fpi += images;
    meter.wal_fpi_bytes += bytes;
    meter.wal_bytes += bytes;
}

/// A meter without its WAL, as for an unlogged table.
pub(crate) fn without_wal(meter: Meter) -> Meter {
    Meter { wal_records: 0.0, wal_fpi: 0.0, wal_fpi_bytes: 0.0, wal_bytes: 0.0, wal_flushes: 0.0, ..meter }
}
