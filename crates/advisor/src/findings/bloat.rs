//! A heap or its indexes keep growing beyond what the rows need, and nothing else explains it.

use vacsim_pg::human::{number, pages, percent};

use super::{Finding, FindingKind, Inquiry, Severity, and_others};
use crate::run::{Subject, ratio};

/// Less waste (16 MB) than this is not worth a word.
const FEW_PAGES: u64 = 2048;

/// A heap, or a table's indexes together.
struct Growth {
    is_heap: bool,
    pages: u64,
    packed: u64,
    /// Growth for each live row over the last third of the run.
    lately: f64,
}

pub(super) fn examine(inquiry: &mut Inquiry<'_>) {
    let run = inquiry.run;
    let tables = inquiry.suspects(|table| growth(table).is_some(), |table| table.figures.wasted_pages() as f64);
    let Some((worst, growth)) = tables.first().and_then(|table| Some((table, growth(table)?))) else { return };
    let (part, cause, remedy) = if growth.is_heap {
        (
            "The heap",
            "Rows are written to new pages faster than vacuum frees room that they can use.",
            "Vacuum sooner, so that room is reused. Only VACUUM FULL or pg_repack gives back what is lost.",
        )
    } else {
        (
            "The index space",
            "A B-tree reuses a page only once it is empty, so pages that keep a few entries stay, and dead entries split others.",
            "Vacuum sooner to slow it down, and schedule REINDEX CONCURRENTLY to give the space back.",
        )
    };
    let wanted: Vec<_> = tables.iter().map(|table| (*table, table.threshold / 4.0)).collect();
    let finding = Finding {
        kind: FindingKind::Bloat,
        severity: if growth.pages - growth.packed >= 64 * FEW_PAGES { Severity::Warning } else { Severity::Notice },
        symptom: format!(
            "{part} of {} is {} times the size that its rows need, and still growing{}",
            worst.name,
            number((ratio(growth.pages as f64, growth.packed.max(1) as f64) * 10.0).round() / 10.0),
            and_others(&tables)
        ),
        cause: cause.to_owned(),
        evidence: vec![format!(
            "It ends at {} where {} would do, and grew by {} for each row in the last third of the run.",
            pages(growth.pages),
            pages(growth.packed),
            percent(growth.lately)
        )],
        remedy: remedy.to_owned(),
        compare: inquiry.trying([run.trigger_at(&wanted)]),
        ..Finding::default()
    };
    inquiry.add(&tables, finding);
}

fn growth(table: &Subject<'_>) -> Option<Growth> {
    let (figures, series) = (table.figures, &table.figures.series);
    let parts = [
        (true, figures.heap_pages, figures.heap_pages_packed, &series.heap_pages),
        (false, figures.index_pages, figures.index_pages_packed, &series.index_pages),
    ];
    parts.into_iter().find_map(|(is_heap, pages, packed, sizes)| {
        let last = sizes.len().checked_sub(1)?;
        let per_row = |at: usize| Some(sizes[at] as f64 / (*series.live_tuples.get(at)?).max(1) as f64);
        let (early, middle, end) = (per_row(last / 3)?, per_row(last * 2 / 3)?, per_row(last)?);
        let grows = sizes[last] > sizes[last * 2 / 3] && end > 1.05 * middle && end - middle > (middle - early) / 2.0;
        // A B-tree under random changes settles about half empty.
        let usual = if is_heap { 1.5 } else { 2.2 };
        let is_bloated = pages as f64 >= usual * packed as f64 && pages >= packed + FEW_PAGES;
        (grows && is_bloated).then(|| Growth { is_heap, pages, packed, lately: ratio(end, middle) - 1.0 })
    })
}
