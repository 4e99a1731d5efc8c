//! What had been seen at an earlier time, so that a forecast from then can be held against what followed.

use super::{Database, Reading, Relation, Statistics};

impl Statistics {
    /// The statistics as they were just after the last sample up to a Unix time. Only the server's description, with
    /// its settings, is still the latest.
    pub fn until(&self, at_s: f64) -> Self {
        let mut earlier = self.clone();
        earlier.pulses.retain(|pulse| pulse.at_s <= at_s);
        earlier.checkpoints.retain(|counters| counters.at_s <= at_s);
        earlier.databases.values_mut().for_each(|database| database.cut(at_s));
        earlier
    }
}

impl Database {
    fn cut(&mut self, at_s: f64) {
        let times = self.relations.values().flat_map(|it| it.readings.iter().map(|it| it.at_s).chain(sized_at(it)));
        self.sampled_at_s = times.filter(|time_s| *time_s <= at_s).reduce(f64::max);
        let end_s = self.sampled_at_s.unwrap_or(at_s);
        self.statements_at_s.retain(|time_s| *time_s <= end_s);
        self.statements.truncate(self.statements_at_s.len());
        self.job_calls.retain(|(time_s, _)| *time_s <= end_s);
        self.churn.retain(|(time_s, _)| *time_s <= end_s);
        self.vacuuming.clear();
        self.relations.values_mut().for_each(|relation| relation.cut(end_s));
    }
}

fn sized_at(relation: &Relation) -> impl Iterator<Item = f64> {
    relation.sizes.iter().map(|(at_s, _)| *at_s)
}

impl Relation {
    fn cut(&mut self, at_s: f64) {
        let kept = self.readings.partition_point(|reading| reading.at_s <= at_s);
        let goes_on = kept < self.readings.len();
        self.readings.truncate(kept);
        // Of a stretch without change only the ends are kept, so it needs a new end.
        let last = self.readings.last().filter(|last| goes_on && last.at_s < at_s);
        self.readings.extend(last.map(|last| Reading { at_s, after_reset: false, state: last.state.clone() }));
        self.sizes.retain(|(time_s, _)| *time_s <= at_s);
        self.pages = self.sizes.last().map(|(_, pages)| *pages);
        self.usage.retain(|(time_s, _)| *time_s <= at_s);
        let samples = [self.rows.take(), self.rows_before.take(), self.opening_rows.take()];
        self.rows = samples.into_iter().flatten().find(|sample| sample.at_s <= at_s);
        (self.definition, self.profile) = (self.first_definition.clone(), self.first_profile.clone());
        (self.map, self.pending, self.in_buffers) = (None, None, Vec::new());
    }
}
