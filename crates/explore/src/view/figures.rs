//! The headline figures of the whole server.

use serde::Serialize;
use vacsim_advisor::{Comparison, Difference, Metric, Unit};
use vacsim_pg::human;

use crate::shown::Shown;

/// Each is of the whole run, unless its label says otherwise.
const USUAL: [(Metric, &str); 6] = [
    (Metric::DeadTuplesMean, "Dead tuples, mean"),
    (Metric::BloatBytes, "Bloat at the end"),
    (Metric::XidAgePeak, "XID age, peak"),
    (Metric::LongestVacuum, "Longest vacuum"),
    (Metric::VacuumIo, "Vacuum's I/O"),
    (Metric::VacuumSeconds, "Time in vacuum"),
];
/// What the application feels. These lead the figures if they reach 1.
const HARMS: [(Metric, &str); 3] = [
    (Metric::Stopped, "Writes refused for"),
    (Metric::Blocked, "Queries blocked for"),
    (Metric::QueueBuffers, "Queue buffers, peak"),
];

#[derive(Serialize)]
pub(super) struct Figure {
    metric: Metric,
    label: &'static str,
    /// For each side.
    values: Vec<String>,
    /// Whether the change is for the better, if it is big enough to matter.
    better: Option<bool>,
    change: Option<String>,
}

pub(super) fn headline(shown: &Shown) -> Vec<Figure> {
    let comparison = Comparison::between(&shown.before, &shown.after);
    let find = |(metric, label)| {
        Some((comparison.differences.iter().find(|it| it.metric == metric && it.table.is_none())?, label))
    };
    let harms = HARMS.into_iter().filter_map(find).filter(|(it, _)| it.values.iter().any(|value| value.max >= 1.0));
    let figure = |(difference, label): (&Difference, _)| {
        let metric = difference.metric;
        let whole = |value: f64| if metric.unit() == Unit::Count { value.round() } else { value };
        let [before, after] = [0, 1].map(|side| whole(difference.values[side].mean));
        let matters = difference.matters_in(1);
        Figure {
            metric,
            label,
            values: [before, after].into_iter().take(shown.sides().len()).map(|it| metric.unit().show(it)).collect(),
            better: metric.more_is_better().filter(|_| matters).map(|more| more == (after > before)),
            change: matters.then(|| if before == 0.0 { "new".to_owned() } else { human::change(before, after) }),
        }
    };
    harms.chain(USUAL.into_iter().filter_map(find)).take(USUAL.len()).map(figure).collect()
}
