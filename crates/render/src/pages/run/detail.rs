//! One table in full.

use vacsim::report::{Cause, Range, VacuumReport};
use vacsim_pg::human::{NONE, bytes, count, counted, duration, number, pages, percent};

use super::view::{TableView, causes};
use crate::terminal::Align::{Left, Right};
use crate::terminal::Table;
use crate::words::{
    Fact, PHASES, amount, between, cause_name, clauses, phase_seconds, share, size_of, time_parts, whole,
};

impl TableView<'_> {
    /// Its size, in a few words.
    pub(super) fn caption(&self) -> String {
        if self.table.dropped {
            return "dropped".to_owned();
        }
        format!(
            "{} rows and {} at the end",
            amount(self.table.true_live_tuples),
            pages(self.table.heap_pages + self.table.index_pages)
        )
    }

    /// What ran, what it cost, and the state that it left.
    pub(super) fn facts(&self) -> Vec<Fact> {
        let mut facts = vec![("Vacuums", self.what_ran())];
        if self.table.totals.count > 0 {
            facts.extend(self.cost_facts());
        }
        facts.extend(self.state_facts());
        facts.extend(self.query_facts());
        facts.extend(self.range_facts());
        facts.push(self.sampling());
        facts
    }

    /// The last of its listed vacuums, a line each.
    pub(super) fn vacuum_table(&self, most: usize) -> Table {
        let figures = ["took", "sleep", "scanned", "removed", "unremovable", "passes", "WAL"];
        let mut rows =
            Table::new([("start", Right), ("for", Left)].into_iter().chain(figures.map(|name| (name, Right))));
        for v in &self.vacuums[self.vacuums.len().saturating_sub(most)..] {
            let manner = if v.failsafe {
                ", failsafe"
            } else if v.aggressive {
                ", aggressive"
            } else {
                ""
            };
            rows.row([
                duration(v.start_s),
                format!("{}{manner}", cause_name(v.cause)),
                duration(v.elapsed_s),
                share(v.time.sleep_s, v.elapsed_s),
                pages(v.pages_scanned),
                amount(v.tuples_removed),
                amount(v.tuples_not_removable),
                count(v.index_scans),
                bytes(v.wal_bytes as f64),
            ]);
        }
        rows
    }

    fn only_vacuum(&self) -> Option<&VacuumReport> {
        self.vacuums.first().copied().filter(|_| self.table.totals.count == 1)
    }

    fn what_ran(&self) -> String {
        let (t, totals) = (self.table, &self.table.totals);
        let all_listed = self.vacuums.len() as u64 == totals.count;
        let reason = |cause| format!("{}{}", if cause == Cause::Manual { "" } else { "for " }, cause_name(cause));
        let reasons = |write: &dyn Fn(Cause, u64) -> String| {
            causes(&self.vacuums).into_iter().map(|(cause, times)| write(cause, times)).collect::<Vec<_>>().join(", ")
        };
        let runs = match self.only_vacuum() {
            _ if totals.count == 0 => "none ended".to_owned(),
            Some(v) => {
                format!("1 {}, {} from the start, took {}", reason(v.cause), duration(v.start_s), duration(v.elapsed_s))
            }
            None => format!(
                "{}; the first {} from the start; {} on average, the longest {}",
                if all_listed {
                    reasons(&|cause, times| format!("{} {}", count(times), reason(cause)))
                } else {
                    format!("{} {}", count(totals.count), reasons(&|cause, _| reason(cause)))
                },
                duration(totals.first_start_s.unwrap_or(0.0)),
                duration(t.vacuum_seconds / totals.count as f64),
                duration(totals.longest_s)
            ),
        };
        let kinds = [
            (totals.aggressive, "aggressive"),
            (totals.failsafe, "in failsafe"),
            (totals.futile, "futile"),
            (totals.cancelled, "cancelled"),
        ];
        let kinds = kinds.map(|(times, kind)| (times > 0).then(|| format!("{} {kind}", count(times))));
        let analyzes = (t.autoanalyzes > 0).then(|| counted(t.autoanalyzes, "autoanalyze"));
        clauses([Some(runs)].into_iter().chain(kinds).chain([analyzes]), "; ")
    }

    fn cost_facts(&self) -> Vec<Fact> {
        let (totals, seconds) = (&self.table.totals, self.table.vacuum_seconds);
        let split = |(name, part_s): (&str, f64)| {
            (part_s > seconds * 0.001).then(|| format!("{name} {} ({})", duration(part_s), share(part_s, seconds)))
        };
        let only = self.only_vacuum();
        let work = [
            Some(format!("scanned {}", counted(totals.pages_scanned, "page"))),
            Some(format!("removed {}", counted(totals.tuples_removed, "tuple"))),
            only.filter(|v| v.pages_frozen > 0).map(|v| format!("froze {}", counted(v.pages_frozen, "page"))),
            only.filter(|v| v.pages_removed > 0).map(|v| format!("truncated {}", counted(v.pages_removed, "page"))),
        ];
        let passes = [
            Some(counted(totals.index_scans, "pass")),
            (only.is_none() && totals.multi_round > 0).then(|| format!("up to {} in one", totals.index_scans_most)),
            only.filter(|v| v.index_bypassed).map(|_| "bypassed".to_owned()),
            only.filter(|v| v.parallel_workers > 0).map(|v| counted(v.parallel_workers.into(), "parallel worker")),
            only.filter(|v| v.lp_dead_items > 0).map(|v| {
                let (used, limit) = (bytes(v.dead_tid_bytes as f64), bytes(v.dead_tid_limit_bytes as f64));
                format!("{} dead TIDs, using {used} of {limit}", count(v.lp_dead_items))
            }),
        ];
        let (read, dirtied, wal) = (pages(totals.buffer_reads), pages(totals.buffer_dirtied), totals.wal_bytes as f64);
        vec![
            ("Time", clauses(time_parts(&totals.time).map(split), ", ")),
            ("Phases", clauses(PHASES.into_iter().zip(phase_seconds(&totals.phases)).map(split), ", ")),
            ("Heap work", clauses(work, ", ")),
            ("Index work", if self.table.indexes.is_empty() { String::new() } else { clauses(passes, ", ") }),
            ("I/O", format!("read {read}, dirtied {dirtied}, wrote {} of WAL", bytes(wal))),
        ]
    }

    fn state_facts(&self) -> Vec<Fact> {
        let t = self.table;
        let writes = [
            (t.inserts > 0).then(|| format!("{} inserts", amount(t.inserts))),
            (t.updates > 0).then(|| {
                format!("{} updates ({} HOT)", amount(t.updates), share(t.hot_updates as f64, t.updates as f64))
            }),
            (t.deletes > 0).then(|| format!("{} deletes", amount(t.deletes))),
        ];
        let [now, peak, threshold, kept] =
            [t.dead_tuples, t.dead_tuples_peak, t.vacuum_threshold, t.totals.not_removable_peak].map(amount);
        let dead = [
            Some(format!("mean {}, peak {peak}", number(t.dead_tuples_mean.round()))),
            Some(format!("at the end {now}, and due at {threshold}")),
            (t.totals.not_removable_peak > 0).then(|| format!("up to {kept} not removable")),
        ];
        let queue = (t.queue_walk_peak > 0).then(|| {
            let (mean, peak) = (number(t.queue_walk_mean.round()), amount(t.queue_walk_peak));
            format!("a reader walks past {mean} dead entries on average, {peak} at most")
        });
        let waits = [
            (t.wait_s > 0.0)
                .then(|| format!("at most {} from becoming due to the start of a vacuum", duration(t.wait_longest_s))),
            (t.wait_for_worker_s > 0.0)
                .then(|| format!("{} in all with no worker free", duration(t.wait_for_worker_s))),
        ];
        let next = match (t.vacuum_running_s, t.next_vacuum_s) {
            (Some(running_s), _) => format!("under way for {} at the end", duration(running_s)),
            _ if self.next() == NONE => "never, at these rates".to_owned(),
            _ if t.dropped => self.next(),
            _ => self
                .next()
                .strip_prefix('+')
                .map_or("due at the end".to_owned(), |time| format!("{time} after the end")),
        };
        let (visible, visible_mean) = (percent(t.all_visible_share), percent(t.all_visible_share_mean));
        vec![
            ("Writes", clauses(writes, ", ")),
            ("Dead tuples", clauses(dead, "; ")),
            ("Queue head", queue.unwrap_or_default()),
            ("Heap", size(t.heap_pages_start, t.heap_pages, t.heap_pages_packed)),
            ("Indexes", size(t.index_pages_start, t.index_pages, t.index_pages_packed)),
            ("All-visible", format!("mean {visible_mean}, {visible} at the end")),
            ("XID age", format!("peak {}, {} at the end", amount(t.xid_age_peak), amount(t.xid_age))),
            ("Wait", clauses(waits, "; ")),
            ("Next vacuum", next),
        ]
    }

    /// Where the statistics left choices open, the figures that any of them gives.
    fn range_facts(&self) -> Vec<Fact> {
        let Some(range) = &self.table.range else { return Vec::new() };
        let part =
            |name: &str, range: Range, write: fn(f64) -> String| Some(format!("{name} {}", between(range, write)));
        let parts = [
            part("autovacuums", range.autovacuums, whole),
            part("mean dead tuples", range.dead_tuples_mean, whole),
            part("HOT", range.hot_share, percent).filter(|_| self.table.updates > 0),
            part("heap", range.heap_pages, size_of),
            part("indexes", range.index_pages, size_of),
        ];
        vec![("Range", clauses(parts, "; ")), ("Narrow it", range.narrowed_by.clone().unwrap_or_default())]
    }

    /// The shortcuts that it got, if any.
    fn sampling(&self) -> Fact {
        let sampling = &self.table.sampling;
        let parts = [
            (sampling.scale > 1.0).then(|| format!("1 page in {} simulated", number(sampling.scale))),
            (sampling.skipped_share > 0.0).then(|| "the mean-field model, and no single page".to_owned()),
        ];
        ("Sampling", clauses(parts, "; "))
    }
}

fn size(start: u64, end: u64, packed: u64) -> String {
    if start == 0 && end == 0 {
        return String::new();
    }
    let (before, after, wasted) = (pages(start), pages(end), end.saturating_sub(packed));
    let parts = [
        Some(if before == after { after } else { format!("from {before} to {after}") }),
        (wasted > 0).then(|| format!("bloat {} ({})", pages(wasted), share(wasted as f64, end as f64))),
    ];
    clauses(parts, "; ")
}
