//! Holding a forecast against what the server then did.

use serde::{Deserialize, Serialize};
use vacsim::scenario::Figure;
use vacsim_diagnose::watched::{Event, EventKind, Miss};
use vacsim_ingest::statistics::Statistics;

use super::predict::{Figures, Forecast, Pages, TableForecast};
use crate::events::qualified;
use crate::lineage;
use crate::totals::Totals;

/// The samples may cover this share more or less than the forecast's time.
pub(super) const SLACK: f64 = 0.03;
/// A table is scored if so many of its rows were written, or were forecast to be.
const BUSY_ROWS: f64 = 1000.0;
/// The mean of the dead tuples is known if no gap between samples has more than this share of the time.
const LONGEST_GAP: f64 = 0.25;

/// How one forecast did. It is stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Scored {
    pub(crate) figures: u64,
    pub(crate) misses: Vec<Miss>,
}

pub(super) fn against(forecast: &Forecast, statistics: &Statistics, events: &[Event]) -> Scored {
    let until_s = forecast.at_s + forecast.length_s;
    let gaps = statistics.pulses.windows(2).map(|pair| pair[1].at_s - pair[0].at_s);
    let has_gap = gaps.fold(0.0, f64::max) > LONGEST_GAP * forecast.length_s;
    let mut scored = Scored::default();
    for table in &forecast.tables {
        let Some(observed) = observed(forecast, table, statistics) else { continue };
        if observed.writes.max(table.figures.writes) < BUSY_ROWS {
            continue;
        }
        let is_of_table = |it: &Event| (it.database.as_ref(), it.oid) == (Some(&table.database), Some(table.oid));
        let cause = events.iter().rfind(|it| {
            let is_a_change = it.kind == EventKind::Setting || is_of_table(it) && it.kind != EventKind::Rename;
            is_a_change && it.at > forecast.at_s && it.at <= until_s
        });
        for figure in Figure::ALL.into_iter().filter(|it| !(has_gap && *it == Figure::DeadTuples)) {
            let values = [&table.figures, &observed].map(|figures| value(figure, figures, table.start));
            let [Some(forecast), Some(observed)] = values else { continue };
            if !figure.is_sizeable(forecast, observed) {
                continue;
            }
            scored.figures += 1;
            scored.misses.extend((!figure.is_in_tolerance(forecast, observed)).then(|| Miss {
                database: table.database.clone(),
                table: table.table.clone(),
                figure: figure.label().to_owned(),
                forecast,
                observed,
                after: cause.map(|event| event.what.clone()),
            }));
        }
    }
    scored
}

fn value(figure: Figure, figures: &Figures, start: Pages) -> Option<f64> {
    Some(match figure {
        Figure::Autovacuums => figures.autovacuums,
        Figure::DeadTuples => figures.dead_tuples_mean,
        Figure::HotShare => figures.hot_share,
        Figure::HeapGrowth => figures.end.heap - start.heap,
        Figure::IndexGrowth => figures.end.indexes - start.indexes,
        Figure::BufferAccesses => return None,
    })
}

/// `None` if the table is gone, or was not seen for nearly all of the time.
fn observed(forecast: &Forecast, table: &TableForecast, statistics: &Statistics) -> Option<Figures> {
    let database = statistics.databases.get(&table.database)?;
    let named = || lineage::present(database).find(|(it, _)| qualified(it) == table.table);
    let (definition, relation) = lineage::present(database).find(|(it, _)| it.oid == table.oid).or_else(named)?;
    let (end_s, _) = relation.sizes.last()?;
    let sum = Totals::of(&relation.readings).between(forecast.at_s, *end_s);
    (sum.seconds >= (1.0 - SLACK) * forecast.length_s).then(|| Figures {
        writes: sum.counts.writes(),
        autovacuums: sum.counts.autovacuums.round(),
        dead_tuples_mean: (sum.dead_seconds / sum.seconds).round(),
        hot_share: sum.counts.hot_updates / sum.counts.updates.max(1.0),
        end: Pages::of(database, definition),
    })
}
