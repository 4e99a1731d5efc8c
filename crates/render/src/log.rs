//! A run as PostgreSQL's own log, in the layout of its version.
//!
//! Mirrors the messages of `heap_vacuum_rel` in vacuumlazy.c, as if `log_autovacuum_min_duration` were 0 and every
//! manual VACUUM were VERBOSE. What the model does not count (pins, unused identifiers, full WAL buffers) is 0, and
//! all CPU time is user time. ANALYZE has no entries, because the report holds only its sums.

use chrono::Timelike;
use vacsim::report::{Stall, StallKind, VacuumReport};
use vacsim::{Report, Scenario, SimTime};
use vacsim_pg::{Calendar, Setting, Settings, Zone};

use crate::terminal::safe;

const BACKEND_PID: u32 = 1000;
const FIRST_WORKER_PID: u32 = 2000;
const MEGABYTE: f64 = 1024.0 * 1024.0;
const PAGES_PER_MEGABYTE: f64 = 128.0;
/// PostgreSQL adds the emptied dead-TID store to the memory that it reports.
const EMPTY_STORE_BYTES: u64 = 16 * 1024;

/// The entries of the report's vacuums and cancellations, by time, with the default `log_line_prefix`.
pub fn entries(scenario: &Scenario, report: &Report) -> String {
    let settings = scenario.resolved_settings().unwrap_or_else(|_| Settings::new(report.postgres));
    let is_on = |setting| settings.try_get(setting).is_some_and(|value| value != 0.0);
    let calendar = scenario.calendar();
    let vacuums = report.vacuums.iter().map(|vacuum| {
        let past = scenario.steps.iter().filter(|step| step.at.is_some_and(|at| at.as_secs_f64() <= vacuum.start_s));
        let entry = Entry {
            vacuum,
            calendar,
            version: past.filter_map(|step| step.postgres).max().unwrap_or(report.postgres).number(),
            tracks_io: is_on(Setting::TrackIoTiming),
            tracks_delay: is_on(Setting::TrackCostDelayTiming),
        };
        (vacuum.start_s + vacuum.elapsed_s, entry.text())
    });
    let cancelled =
        report.stalls.iter().filter(|stall| stall.kind == StallKind::CancelledAutovacuum && !stall.timed_out);
    let mut entries: Vec<_> = vacuums.chain(cancelled.map(|stall| cancellation(&calendar, stall))).collect();
    entries.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut log = String::new();
    if report.vacuums_omitted > 0 {
        let note = format!("vacsim left out the entries of {} more runs", report.vacuums_omitted);
        log += &message(&calendar, 0.0, BACKEND_PID, "LOG", &[note]);
    }
    log.extend(entries.into_iter().map(|(_, text)| text));
    log
}

fn message(calendar: &Calendar, time_s: f64, pid: u32, level: &str, lines: &[String]) -> String {
    let millis = (time_s * 1e3).round() as u64;
    let (time, milli) = (calendar.local(SimTime::from_millis(millis)), millis % 1000);
    let (hour, minute, second) = (time.hour(), time.minute(), time.second());
    // PostgreSQL writes a zone without an abbreviation as `+02` or `+0530`.
    let zone = Zone::Fixed(calendar.offset_s(time_s)).to_string().trim_end_matches(":00").replace(':', "");
    let text = lines.iter().map(|line| safe(line)).collect::<Vec<_>>().join("\n\t");
    format!("{} {hour:02}:{minute:02}:{second:02}.{milli:03} {zone} [{pid}] {level}:  {text}\n", time.date())
}

fn cancellation(calendar: &Calendar, stall: &Stall) -> (f64, String) {
    let time_s = stall.start_s + stall.duration_s;
    let say = |level, text| message(calendar, time_s, FIRST_WORKER_PID - 1, level, &[text]);
    let context = format!("automatic vacuum of table \"{}.{}\"", stall.database, stall.table);
    (time_s, say("ERROR", "canceling autovacuum task".to_owned()) + &say("CONTEXT", context))
}

struct Entry<'a> {
    vacuum: &'a VacuumReport,
    calendar: Calendar,
    version: u8,
    tracks_io: bool,
    tracks_delay: bool,
}

impl Entry<'_> {
    fn text(&self) -> String {
        let v = self.vacuum;
        let (name, scans) = (format!("{}.{}", v.database, v.table), v.index_scans);
        let mut text = String::new();
        if !v.automatic {
            let how = if v.aggressive { "aggressively " } else { "" };
            let name = if self.version >= 15 { &name } else { &v.table };
            text += &message(&self.calendar, v.start_s, BACKEND_PID, "INFO", &[format!("{how}vacuuming \"{name}\"")]);
        }
        if v.failsafe {
            let warning = format!(
                "bypassing nonessential maintenance of table \"{name}\" as a failsafe after {scans} index scans"
            );
            text += &self.at_end("WARNING", &[warning]);
        }
        let (level, what) = if v.automatic {
            let how = if v.aggressive { " aggressive" } else { "" };
            let why = if v.wraparound { " to prevent wraparound" } else { "" };
            ("LOG", format!("automatic{how} vacuum{why} of table"))
        } else if self.version >= 15 {
            ("INFO", "finished vacuuming".to_owned())
        } else {
            return text + &self.old_verbose();
        };
        let head = vec![format!("{what} \"{name}\": index scans: {scans}")];
        text + &self.at_end(level, &[head, self.heap_lines(), self.index_lines(), self.usage_lines()].concat())
    }

    fn at_end(&self, level: &str, lines: &[String]) -> String {
        let v = self.vacuum;
        let pid = if v.automatic { FIRST_WORKER_PID + v.worker.unwrap_or(0) } else { BACKEND_PID };
        message(&self.calendar, v.start_s + v.elapsed_s, pid, level, lines)
    }

    fn pages_before(&self) -> u64 {
        self.vacuum.pages_remain + self.vacuum.pages_removed
    }

    fn of_total(&self, pages: u64) -> String {
        let total = self.pages_before();
        format!("({:.2}% of total)", if total == 0 { 100.0 } else { 100.0 * pages as f64 / total as f64 })
    }

    fn heap_lines(&self) -> Vec<String> {
        let v = self.vacuum;
        let pages = format!("pages: {} removed, {} remain", v.pages_removed, v.pages_remain);
        let tuples = format!(
            "tuples: {} removed, {} remain, {} are dead but not yet removable",
            v.tuples_removed, v.tuples_remain, v.tuples_not_removable
        );
        if self.version < 15 {
            return vec![
                format!("{pages}, 0 skipped due to pins, {} skipped frozen", v.pages_skipped_frozen),
                format!("{tuples}, oldest xmin: {}", v.removable_cutoff),
            ];
        }
        let eager =
            if self.version >= 18 { format!(", {} eagerly scanned", v.pages_eagerly_scanned) } else { String::new() };
        let mut lines = vec![
            format!("{pages}, {} scanned {}{eager}", v.pages_scanned, self.of_total(v.pages_scanned)),
            tuples,
            format!(
                "removable cutoff: {}, which was {} XIDs old when operation ended",
                v.removable_cutoff, v.removable_cutoff_age
            ),
        ];
        if v.relfrozenxid_advance > 0 {
            lines.push(format!(
                "new relfrozenxid: {}, which is {} XIDs ahead of previous value",
                v.new_relfrozenxid, v.relfrozenxid_advance
            ));
        }
        if self.version >= 16 {
            let (pages, tuples) = (v.pages_frozen, v.tuples_frozen);
            lines.push(format!("frozen: {pages} pages from table {} had {tuples} tuples frozen", self.of_total(pages)));
        }
        if self.version >= 18 {
            lines.push(format!(
                "visibility map: {} pages set all-visible, {} pages set all-frozen ({} were all-visible)",
                v.pages_set_all_visible, v.pages_set_all_frozen, v.pages_frozen_were_visible
            ));
        }
        lines
    }

    fn index_lines(&self) -> Vec<String> {
        let v = self.vacuum;
        if self.version < 14 {
            return Vec::new();
        }
        let (outcome, verb, ending) = match () {
            _ if v.failsafe => ("bypassed by failsafe", "have", ""),
            _ if v.index_bypassed => ("bypassed", "have", ""),
            _ if v.index_scans == 0 => ("not needed", "had", " removed"),
            _ => ("needed", "had", " removed"),
        };
        let mut lines = vec![format!(
            "index scan {outcome}: {} pages from table {} {verb} {} dead item identifiers{ending}",
            v.lp_dead_pages,
            self.of_total(v.lp_dead_pages),
            v.lp_dead_items
        )];
        let workers = u64::from(v.parallel_workers) * v.index_scans;
        if self.version >= 19 && workers > 0 {
            lines.push(format!("parallel workers: index vacuum: {workers} planned, {workers} launched in total"));
        }
        lines.extend(v.indexes.iter().map(|index| {
            format!(
                "index \"{}\": pages: {} in total, {} newly deleted, {} currently deleted, {} reusable",
                index.name, index.pages, index.newly_deleted, index.deleted, index.reusable
            )
        }));
        lines
    }

    fn usage_lines(&self) -> Vec<String> {
        let v = self.vacuum;
        let rate = |pages: u64| if v.elapsed_s > 0.0 { pages as f64 / PAGES_PER_MEGABYTE / v.elapsed_s } else { 0.0 };
        let (read_rate, write_rate) = (rate(v.buffer_reads), rate(v.buffer_dirtied));
        let rates = format!("avg read rate: {read_rate:.3} MB/s, avg write rate: {write_rate:.3} MB/s");
        let reads = if self.version >= 18 { "reads" } else { "misses" };
        let buffers =
            format!("buffer usage: {} hits, {} {reads}, {} dirtied", v.buffer_hits, v.buffer_reads, v.buffer_dirtied);
        let mut wal =
            format!("WAL usage: {} records, {} full page images, {} bytes", v.wal_records, v.wal_fpi, v.wal_bytes);
        let system = format!("system usage: {}", self.times());
        if self.version < 14 {
            return vec![buffers, rates, system, wal];
        }
        if self.version >= 19 {
            wal += &format!(", {} full page image bytes", v.wal_fpi_bytes);
        }
        if self.version >= 18 {
            wal += ", 0 buffers full";
        }
        let delay = self.tracks_delay.then(|| format!("delay time: {:.3} ms", v.time.sleep_s * 1e3));
        let io = self.tracks_io.then(|| {
            // The model has one wait for the device, so it is divided by the pages moved each way.
            let per_page_ms = v.time.io_s * 1e3 / (v.buffer_reads + v.buffer_written).max(1) as f64;
            let (read, write) = (per_page_ms * v.buffer_reads as f64, per_page_ms * v.buffer_written as f64);
            format!("I/O timings: read: {read:.3} ms, write: {write:.3} ms")
        });
        let memory = (self.version >= 19).then(|| self.memory());
        [delay, io, Some(rates), Some(buffers), Some(wal), memory, Some(system)].into_iter().flatten().collect()
    }

    /// The report has only the store's peak, so every round counts as a full one.
    fn memory(&self) -> String {
        let v = self.vacuum;
        let resets = v.index_scans.max(u64::from(v.lp_dead_items > 0 && (v.index_bypassed || v.failsafe)));
        format!(
            "memory usage: dead item storage {:.2} MB accumulated across {resets} reset{} (limit {:.2} MB each)",
            (v.dead_tid_bytes * resets + EMPTY_STORE_BYTES) as f64 / MEGABYTE,
            if resets == 1 { "" } else { "s" },
            v.dead_tid_limit_bytes as f64 / MEGABYTE
        )
    }

    /// PostgreSQL cuts these to hundredths; it does not round.
    fn times(&self) -> String {
        let cut = |seconds: f64| (seconds * 100.0 + 1e-6).floor() / 100.0;
        let (cpu, elapsed) = (cut(self.vacuum.time.cpu_s), cut(self.vacuum.elapsed_s));
        format!("CPU: user: {cpu:.2} s, system: 0.00 s, elapsed: {elapsed:.2} s")
    }

    /// The closing messages of VACUUM VERBOSE up to 14.
    fn old_verbose(&self) -> String {
        let v = self.vacuum;
        let name = v.table.split_once('.').map_or(v.table.as_str(), |(_, name)| name);
        let table = format!("{}\"{name}\"", if self.version >= 14 { "table " } else { "" });
        let found = format!(
            "{table}: found {} removable, {} nonremovable row versions in {} out of {} pages",
            v.tuples_removed,
            v.tuples_remain,
            v.pages_scanned,
            self.pages_before()
        );
        let (kept, xmin, frozen) = (v.tuples_not_removable, v.removable_cutoff, v.pages_skipped_frozen);
        let detail = [
            Some(format!("{kept} dead row versions cannot be removed yet, oldest xmin: {xmin}")),
            (self.version < 14).then(|| "There were 0 unused item identifiers.".to_owned()),
            Some(format!(
                "Skipped 0 pages due to buffer pins, {frozen} frozen page{}.",
                if frozen == 1 { "" } else { "s" }
            )),
            (self.version < 14).then(|| "0 pages are entirely empty.".to_owned()),
            Some(format!("{}.", self.times())),
        ];
        let mut text = self.at_end("INFO", &[found]);
        text += &self.at_end("DETAIL", &detail.into_iter().flatten().collect::<Vec<_>>());
        if v.pages_removed > 0 {
            let truncated = format!("{table}: truncated {} to {} pages", self.pages_before(), v.pages_remain);
            text += &self.at_end("INFO", &[truncated]);
        }
        text
    }
}
