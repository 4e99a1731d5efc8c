//! Comparisons and sweeps as CSV. Figures are named as in JSON, and are in base units.

use vacsim_advisor::{Comparison, Metric, Sweep};

use super::{Field, Writer};

/// One row for each figure of each variant: the server's, and then those of the tables that differ.
pub fn compare(comparison: &Comparison) -> String {
    let mut csv =
        Writer::new(["table", "metric", "variant", "hypothetical", "mean", "min", "max", "change", "notable"]);
    for difference in comparison.differences.iter().chain(&comparison.tables) {
        for (position, (outcome, value)) in comparison.variants.iter().zip(&difference.values).enumerate() {
            csv.row([
                difference.table.as_deref().into(),
                difference.metric.name().into(),
                outcome.label.as_str().into(),
                outcome.hypothetical.into(),
                value.mean.into(),
                value.min.into(),
                value.max.into(),
                (value.mean / difference.values[0].mean - 1.0).into(),
                difference.matters_in(position).into(),
            ]);
        }
    }
    csv.finish()
}

/// One row for each point. With several seeds, each figure's mean is followed by its least and its greatest.
pub fn sweep(sweep: &Sweep) -> String {
    let endings = if sweep.seeds.len() > 1 { &["", "_min", "_max"][..] } else { &[""] };
    let figures = Metric::ALL.iter().flat_map(|metric| endings.iter().map(|end| format!("{}{end}", metric.name())));
    let axes = sweep.axes.iter().map(|axis| axis.name.clone());
    let header = ["point".to_owned()].into_iter().chain(axes).chain(["hypothetical", "finding"].map(str::to_owned));
    let mut csv = Writer::new(header.chain(figures));
    for point in &sweep.points {
        let figures = Metric::ALL.iter().flat_map(|metric| {
            let of = point.figures.get(metric).copied().unwrap_or_default();
            [of.mean, of.min, of.max].into_iter().take(endings.len()).map(Field::from)
        });
        let values = point.values.iter().map(|value| value.as_str().into());
        let verdict = [point.hypothetical.into(), point.finding.map(|kind| kind.title()).into()];
        csv.row([(point.point as u64).into()].into_iter().chain(values).chain(verdict).chain(figures));
    }
    csv.finish()
}
