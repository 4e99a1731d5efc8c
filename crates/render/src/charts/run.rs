//! The charts of one run.

use plotters::style::RGBColor;
use vacsim::report::{Range, TableRange, TableReport, TableSeries};
use vacsim::{Report, Scenario};
use vacsim_advisor::Unit;
use vacsim_pg::human::number;
use vacsim_pg::page::PAGE_BYTES;
use vacsim_pg::{Rules, Setting, Settings};

use super::chart::Chart;
use super::frame::{Frame, Mark};
use super::lines::{self, Series};
use super::palette::{BLUE, GREEN, GREY, ORANGE, RED};
use super::timeline;

/// A limit is drawn if the data comes within this factor of it. One further off would flatten the data.
const LIMIT_IN_SIGHT: f64 = 4.0;
/// The workers' load is averaged down to this many steps, so that it shows the level and not each vacuum.
const LOAD_STEPS: usize = 100;
/// The XID age at which old rows would seem to be in the future.
pub(crate) const XID_SPACE: f64 = 2_147_483_648.0;

/// Draws a report's series against its clock.
#[derive(Clone, Copy)]
pub(crate) struct RunCharts<'a> {
    pub(crate) report: &'a Report,
    /// Each takes a whole line of the page.
    pub(super) wide: bool,
    /// The server's local time at the start, in seconds since 1970.
    start_s: Option<f64>,
}

impl<'a> RunCharts<'a> {
    /// Charts of half a line each, whose clock starts at 0.
    pub(crate) fn of(report: &'a Report) -> Self {
        Self { report, wide: false, start_s: None }
    }

    /// With the server's dates on the clock, if the scenario was captured.
    pub(crate) fn dated(self, scenario: &Scenario) -> Self {
        let calendar = scenario.calendar();
        Self { start_s: calendar.start_s().map(|at_s| at_s as f64 + f64::from(calendar.offset_s(0.0))), ..self }
    }

    /// Each a whole line of the page.
    pub(crate) fn wide(self) -> Self {
        Self { wide: true, ..self }
    }

    /// A line with its range as a band. `unit` is what one of the range's figures counts.
    fn banded(&self, line: Series, ranges: &[Range], unit: f64) -> Series {
        let samples = self.report.series.time_s.iter().zip(ranges);
        Series {
            ranges: samples.map(|(time_s, range)| (*time_s, range.low * unit, range.high * unit)).collect(),
            ..line
        }
    }

    pub(super) fn series(
        &self,
        label: &str,
        color: RGBColor,
        mark: Mark,
        values: impl IntoIterator<Item = f64>,
    ) -> Series {
        Series::new(label, color, mark, self.report.series.time_s.iter().copied().zip(values))
    }

    fn level(&self, label: &str, color: RGBColor, value: f64) -> Series {
        Series::new(label, color, Mark::Dashed, [(0.0, value), (self.report.duration_s, value)])
    }

    fn chart(&self, frame: Frame, unit: Unit, series: &[Series]) -> Chart {
        let has_band = series.iter().any(|series| !series.ranges.is_empty());
        let note =
            if has_band { "The band is the range that fits the server's statistics.".to_owned() } else { frame.note };
        let frame = Frame { wide: self.wide, note, ..frame };
        let x = frame.date_axis(self.start_s, self.report.duration_s);
        lines::chart(frame, x, unit, series)
    }

    /// One series of every table, added up.
    pub(super) fn sum(&self, of: impl Fn(&TableSeries) -> &Vec<u64>) -> Vec<u64> {
        let mut sums = vec![0; self.report.series.time_s.len()];
        for table in &self.report.tables {
            sums.iter_mut().zip(of(&table.series)).for_each(|(sum, value)| *sum += value);
        }
        sums
    }

    /// A table's dead tuples against its trigger line.
    pub(crate) fn dead_tuples(&self, name: &str, table: &TableReport) -> Chart {
        let of = &table.series;
        let line = self.series("n_dead_tup", BLUE, Mark::Line, counts(&of.dead_tuples));
        let series = [
            self.series("peak between samples", GREY, Mark::Area, counts(&of.dead_tuples_peak)),
            self.banded(line, table.range.as_ref().map_or(&[], |range| &range.dead_tuples_series), 1.0),
            self.series("autovacuum's trigger", RED, Mark::Dashed, counts(&of.vacuum_threshold)),
        ];
        self.chart(Frame::new(format!("Dead tuples: {name}")), Unit::Count, &series)
    }

    pub(crate) fn all_dead_tuples(&self) -> Chart {
        let series = self.series("n_dead_tup", BLUE, Mark::Line, counts(&self.sum(|of| &of.dead_tuples)));
        self.chart(Frame::new("Dead tuples of all tables"), Unit::Count, &[series])
    }

    pub(crate) fn size(&self, name: &str, table: &TableReport) -> Chart {
        self.sizes(format!("Size: {name}"), &table.series.heap_pages, &table.series.index_pages, table.range.as_deref())
    }

    pub(crate) fn all_sizes(&self) -> Chart {
        self.sizes(
            "Size of all tables".to_owned(),
            &self.sum(|of| &of.heap_pages),
            &self.sum(|of| &of.index_pages),
            None,
        )
    }

    fn sizes(&self, title: String, heap: &[u64], indexes: &[u64], range: Option<&TableRange>) -> Chart {
        let line = |label, color, pages, ranges| {
            self.banded(self.series(label, color, Mark::Line, page_bytes(pages)), ranges, PAGE_BYTES.into())
        };
        let mut series = vec![line("heap", BLUE, heap, range.map_or(&[], |range| &range.heap_pages_series))];
        if indexes.iter().any(|pages| *pages > 0) {
            series.push(line("indexes", ORANGE, indexes, range.map_or(&[], |range| &range.index_pages_series)));
        }
        self.chart(Frame::new(title), Unit::Bytes, &series)
    }

    pub(crate) fn all_visible(&self, name: &str, table: &TableReport) -> Chart {
        let shares = table.series.all_visible_share.iter().map(|share| f64::from(*share));
        let series = [self.series("pages that an index-only scan need not visit", GREEN, Mark::Line, shares)];
        self.chart(Frame::new(format!("All-visible share: {name}")), Unit::Share, &series)
    }

    pub(crate) fn table_xid_age(&self, name: &str, table: &TableReport) -> Chart {
        let series = self.series("age(relfrozenxid)", BLUE, Mark::Line, counts(&table.series.xid_age));
        self.chart(Frame::new(format!("XID age: {name}")), Unit::Count, &[series])
    }

    /// The dead entries before a queue's head, if the table is read as one.
    pub(crate) fn queue_walk(&self, name: &str, table: &TableReport) -> Option<Chart> {
        let series =
            self.series("dead entries that a reader walks past", BLUE, Mark::Line, counts(&table.series.queue_walk));
        (series.top() > 0.0).then(|| self.chart(Frame::new(format!("Queue head: {name}")), Unit::Count, &[series]))
    }

    /// The cluster's XID age against those of PostgreSQL's limits that are near.
    pub(crate) fn xid_age(&self, scenario: &Scenario) -> Chart {
        let of = &self.report.series;
        let mut series = vec![self.series("age(datfrozenxid)", BLUE, Mark::Line, counts(&of.xid_age))];
        if !self.report.holds.is_empty() {
            series.insert(0, self.series("age of the held horizon", RED, Mark::Area, counts(&of.horizon_age)));
        }
        let settings = scenario.resolved_settings().unwrap_or_else(|_| Settings::new(self.report.postgres));
        let forced = settings.get(Setting::AutovacuumFreezeMaxAge);
        let limits = [
            ("forced vacuum", GREY, Some(forced)),
            ("failsafe", ORANGE, settings.try_get(Setting::VacuumFailsafeAge).map(|age| age.max(forced * 1.05))),
            ("writes refused", RED, Some(XID_SPACE - Rules::of(self.report.postgres).xid_stop_margin as f64)),
        ];
        let sight = LIMIT_IN_SIGHT * self.report.wraparound.xid_age_peak as f64;
        for (label, color, age) in limits {
            series.extend(age.filter(|age| *age <= sight).map(|age| self.level(label, color, age)));
        }
        let title = if forced > sight {
            format!("XID age, far below the limit of {}", number(forced))
        } else {
            "XID age".to_owned()
        };
        self.chart(Frame::new(title), Unit::Count, &series)
    }

    pub(crate) fn vacuum_io(&self) -> Chart {
        let of = &self.report.series;
        let series = [
            self.series("read", BLUE, Mark::Line, counts(&of.vacuum_read_bytes_s)),
            self.series("dirtied", ORANGE, Mark::Line, counts(&of.vacuum_dirtied_bytes_s)),
            self.series("WAL", GREEN, Mark::Line, counts(&of.vacuum_wal_bytes_s)),
        ];
        self.chart(Frame::new("Vacuum's I/O"), Unit::BytesPerSecond, &series)
    }

    pub(crate) fn busy_workers(&self, title: &str) -> Chart {
        let of = &self.report.series;
        let samples = of.time_s.len().div_ceil(LOAD_STEPS).max(1);
        let (mut points, mut from_s) = (Vec::new(), 0.0);
        for (times, busy) in of.time_s.chunks(samples).zip(of.busy_workers.chunks(samples)) {
            let (to_s, mean) = (times[times.len() - 1], f64::from(busy.iter().sum::<f32>()) / busy.len() as f64);
            points.extend([(from_s, mean), (to_s, mean)]);
            from_s = to_s;
        }
        let series = [
            Series::new("", BLUE, Mark::Area, points.clone()),
            Series::new("busy, on average", BLUE, Mark::Line, points),
            self.level("allowed", RED, self.report.workers.max.into()),
        ];
        self.chart(Frame::new(title), Unit::Count, &series)
    }

    /// The workers' lanes, if there are few enough vacuums to tell apart.
    pub(crate) fn timeline(&self, title: &str) -> Option<Chart> {
        timeline::chart(title, self.report, self.start_s)
    }
}

pub(super) fn counts(values: &[u64]) -> impl Iterator<Item = f64> {
    values.iter().map(|value| *value as f64)
}

pub(super) fn page_bytes(pages: &[u64]) -> impl Iterator<Item = f64> {
    counts(pages).map(|pages| pages * f64::from(PAGE_BYTES))
}
