//! Fitting the machine profile to a log, or to samples of a server.
//!
//! An entry splits a vacuum's time into at most three parts: CPU, sleep and waiting for the device. So three things are
//! fitted, one to each: `cpu_scale`, `sleep_overshoot_us`, and the speed of the device as a whole. Each part is taken
//! for as much work as the real vacuums did, so that an error in the workload is not mistaken for one in the machine.
//!
//! The device is fitted only where the input shows it: the vacuums did I/O, and their waits for it can be told from
//! their sleep. Samples give only the whole time, so they fit the larger of sleep and CPU.

use serde::Serialize;
use vacsim::scenario::Machine;
use vacsim::{MachineProfile, Report, Scenario, SimTime};
use vacsim_ingest::statistics::Statistics;
use vacsim_pg::Settings;
use vacsim_pg::human::duration;

use crate::check::{Figure, Sample, Trace, views};
use crate::server::{Measured, Window};

const ROUNDS: usize = 6;
/// A part that is off by less than this share of the whole time is left as it is.
const CLOSE: f64 = 0.01;
/// An error in the whole time above this share gets a note.
const POOR: f64 = 0.1;
/// The log cuts each time to hundredths, so it loses half of one on average.
const CUT_S: f64 = 0.005;
/// Shorter vacuums are mostly that cut, and are left out.
const MIN_VACUUM_S: f64 = 0.05;
/// With less time in all, a hiccup of the server would pass for its speed.
const MIN_ELAPSED_S: f64 = 2.0;
const MIN_CPU_S: f64 = 0.1;
/// Vacuums that read and dirtied fewer pages in all say nothing of the device.
const MIN_IO_PAGES: f64 = 1000.0;
const MAX_RUN_S: f64 = 7.0 * 86_400.0;
const CPU_SCALES: (f64, f64) = (0.01, 100.0);
const IOPS: (f64, f64) = (1.0, 1e9);
const THROUGHPUTS_MB_S: (f64, f64) = (0.01, 1e7);
const MAX_LATENCY_US: f64 = 1e7;
/// No operating system wakes a sleeper later than this as a rule. A longer wait is the disk's, or a wrong setting.
const MAX_OVERSHOOT_US: f64 = 1000.0;

/// Seconds of the vacuums that were compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Times {
    /// In all.
    pub elapsed_s: f64,
    /// Computing; of the server, `None` unless there is a log.
    pub cpu_s: Option<f64>,
    /// In the cost delay; of the log, `None` unless it has timings.
    pub sleep_s: Option<f64>,
    /// Waiting for the device, likewise.
    pub io_s: Option<f64>,
}

/// A fitted machine, and how well it fits.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Calibration {
    /// The scenario's `[machine]` with the fitted figures.
    pub machine: Machine,
    /// Whether the time is within 10% with it.
    pub fits: bool,
    /// The real vacuums that it rests on.
    pub vacuums: usize,
    /// Their times.
    pub real: Times,
    /// The prediction for as much work, with the machine as it was.
    pub before: Times,
    /// With the fitted one.
    pub after: Times,
    /// What was assumed.
    pub notes: Vec<String>,
    /// The vacuums read or dirtied enough pages to meet the device.
    #[serde(skip)]
    has_io: bool,
}

/// The real vacuums, and the predicted ones for as much work.
struct Measure {
    vacuums: usize,
    real: Times,
    predicted: Times,
    has_io: bool,
}

/// Why no machine could be fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CalibrationError<E> {
    /// There is nothing to fit to.
    #[error(
        "the server and the run have no vacuums of the same table that last {MIN_VACUUM_S} s; see what vacsim check says"
    )]
    NothingInCommon,
    /// There is too little to fit to.
    #[error(
        "the real vacuums of these tables last {elapsed_s:.2} s together, and a fit takes {MIN_ELAPSED_S} s; give a \
         longer log, or one with a vacuum of a big table"
    )]
    TooLittle {
        /// How long they last.
        elapsed_s: f64,
    },
    /// The samples met too few vacuums.
    #[error(
        "only {sightings} samples met an autovacuum of these tables, which does not tell their time within 10%; watch for \
         longer or more often, or give a log"
    )]
    TooFewSamples {
        /// How many did.
        sightings: usize,
    },
    /// A run failed.
    #[error(transparent)]
    Run(E),
}

/// Fits the scenario's machine to a log, calling `run` up to six times.
pub fn calibrate<E>(
    scenario: &Scenario,
    trace: &Trace,
    run: impl FnMut(&Scenario) -> Result<Report, E>,
) -> Result<Calibration, CalibrationError<E>> {
    fit(scenario, run, |scenario, settings, report| logged(scenario, settings, report, trace))
}

/// Likewise to the samples from a Unix time on. The share of them that met a vacuum gives the time that vacuums took.
pub fn calibrate_by_samples<E>(
    scenario: &Scenario,
    statistics: &Statistics,
    since_s: Option<f64>,
    run: impl FnMut(&Scenario) -> Result<Report, E>,
) -> Result<Calibration, CalibrationError<E>> {
    let [first_s, to_s] =
        [statistics.pulses.first(), statistics.pulses.last()].map(|it| it.map_or(0.0, |pulse| pulse.at_s));
    let window = Window { from_s: since_s.map_or(first_s, |since_s| since_s.max(first_s)), to_s };
    let measured = Measured::of(scenario, statistics, window);
    let sightings = measured.values().map(|real| real.sightings).sum();
    // Short vacuums are met by chance. A long one is timed to within a sample at each end.
    let vacuums: f64 = measured.values().map(|real| real.counts.autovacuums).sum();
    let variance = (sightings as f64).min(vacuums / 6.0).max(1.0);
    if variance.sqrt() > POOR * sightings as f64 {
        return Err(CalibrationError::TooFewSamples { sightings });
    }
    let mut as_long = scenario.clone();
    as_long.duration = Some(SimTime::from_secs_f64(window.seconds().min(MAX_RUN_S)));
    let sampled = |_: &Scenario, _: &Settings, report: &Report| {
        let (mut vacuums, mut real_s, mut predicted_s) = (0.0, 0.0, [0.0; 4]);
        for (part, real) in &measured {
            let own =
                || report.tables.iter().filter(|table| (table.source, table.is_toast) == (part.source, part.is_toast));
            let count: u64 = own().map(|table| table.totals.count).sum();
            if count == 0 || real.counts.autovacuums == 0.0 {
                continue;
            }
            for table in own() {
                let (time, weight) = (&table.totals.time, real.counts.autovacuums / count as f64);
                let parts_s = [table.vacuum_seconds, time.cpu_s, time.sleep_s, time.io_s];
                predicted_s.iter_mut().zip(parts_s).for_each(|(sum_s, part_s)| *sum_s += weight * part_s);
            }
            (vacuums, real_s) = (vacuums + real.counts.autovacuums, real_s + real.vacuum_s);
        }
        let (real, predicted) = (Times { elapsed_s: real_s, ..Times::default() }, Times::of(predicted_s));
        (predicted.elapsed_s > 0.0).then_some(Measure { vacuums: vacuums as usize, real, predicted, has_io: false })
    };
    fit(if as_long.validate().is_ok() { &as_long } else { scenario }, run, sampled)
}

fn fit<E>(
    scenario: &Scenario,
    mut run: impl FnMut(&Scenario) -> Result<Report, E>,
    measure: impl Fn(&Scenario, &Settings, &Report) -> Option<Measure>,
) -> Result<Calibration, CalibrationError<E>> {
    let settings = scenario.resolved_settings().unwrap_or_else(|_| Settings::new(scenario.postgres));
    let given = &scenario.machine;
    let (mut scenario, mut best) = (scenario.clone(), None::<Calibration>);
    for _ in 0..ROUNDS {
        let report = run(&scenario).map_err(CalibrationError::Run)?;
        let Some(Measure { vacuums, real, predicted: after, has_io }) = measure(&scenario, &settings, &report) else {
            break;
        };
        // Of a vacuum that was under way at the start, a report has the time that was left, but the work of the whole.
        let parts_s = [after.cpu_s, after.sleep_s, after.io_s].into_iter().flatten().sum();
        let after = Times { elapsed_s: after.elapsed_s.max(parts_s), ..after };
        if real.elapsed_s < MIN_ELAPSED_S && best.is_none() {
            return Err(CalibrationError::TooLittle { elapsed_s: real.elapsed_s });
        }
        let before = best.as_ref().map_or(after, |best| best.before);
        let fits = (after.elapsed_s / real.elapsed_s - 1.0).abs() <= POOR;
        let tried = Calibration {
            machine: scenario.machine.clone(),
            fits,
            vacuums,
            real,
            before,
            after,
            notes: Vec::new(),
            has_io,
        };
        let machine = improved(&tried, settings.autovacuum_cost_delay_ms() * 1e3);
        best = best.filter(|best| best.error() <= tried.error()).or(Some(tried));
        if machine == scenario.machine {
            break;
        }
        scenario.machine = machine;
    }
    best.map(|best| Calibration { notes: best.notes(given), ..best }).ok_or(CalibrationError::NothingInCommon)
}

fn logged(scenario: &Scenario, settings: &Settings, report: &Report, trace: &Trace) -> Option<Measure> {
    let (mut vacuums, mut io_pages, mut sums) = (0, 0.0, [[0.0; 4]; 2]);
    for view in
        views(scenario, report, trace).iter().filter(|view| !view.real.is_empty() && !view.predicted[0].is_empty())
    {
        let (real, predicted, count) = (Sample::mean(&view.real), Sample::mean(&view.predicted[0]), view.real.len());
        if real[Figure::ElapsedS] < MIN_VACUUM_S {
            continue;
        }
        let work = Some(real.cost(settings) / predicted.cost(settings)).filter(|work| work.is_normal()).unwrap_or(1.0);
        let parts = [(Figure::ElapsedS, CUT_S), (Figure::CpuS, 2.0 * CUT_S), (Figure::SleepS, 0.0), (Figure::IoS, 0.0)];
        for (at, (figure, cut_s)) in parts.into_iter().enumerate() {
            // What is cut from a time cannot be more than it lasted.
            sums[0][at] += (real[figure] + cut_s.min(real[Figure::ElapsedS] / 2.0)) * count as f64;
            sums[1][at] += predicted[figure] * work * count as f64;
        }
        vacuums += count;
        io_pages += (real[Figure::BufferReads] + real[Figure::BufferDirtied]) * count as f64;
    }
    let [real, predicted] = sums.map(Times::of);
    (vacuums > 0 && predicted.elapsed_s > 0.0).then_some(Measure {
        vacuums,
        real,
        predicted,
        has_io: io_pages >= MIN_IO_PAGES,
    })
}

impl Times {
    /// In the order of its fields. One that is not stated is NaN.
    fn of([elapsed_s, cpu_s, sleep_s, io_s]: [f64; 4]) -> Self {
        let stated = |seconds: f64| (!seconds.is_nan()).then_some(seconds);
        Self { elapsed_s, cpu_s: stated(cpu_s), sleep_s: stated(sleep_s), io_s: stated(io_s) }
    }
}

/// Three significant digits.
fn rounded(value: f64) -> f64 {
    vacsim_pg::human::significant(value, 3)
}

/// The next machine to try. Every part grows about in proportion to its figure.
fn improved(tried: &Calibration, delay_us: f64) -> Machine {
    let (Calibration { real, after, .. }, mut machine) = (tried, tried.machine.clone());
    let Some(profile) = machine.profile() else { return machine };
    let is_off = |predicted_s: f64, real_s: f64| (predicted_s - real_s).abs() > CLOSE * real.elapsed_s;
    let [cpu_s, sleep_s, io_s] = [after.cpu_s, after.sleep_s, after.io_s].map(Option::unwrap_or_default);
    // Where only the whole time is known, the larger part takes the difference.
    let real_cpu_s =
        real.cpu_s.unwrap_or(if cpu_s > sleep_s + io_s { cpu_s + real.elapsed_s - after.elapsed_s } else { cpu_s });
    if real_cpu_s >= MIN_CPU_S && (cpu_s / real_cpu_s - 1.0).abs() > 5.0 * CLOSE {
        machine.cpu_scale = Some(rounded((profile.cpu_scale * real_cpu_s / cpu_s).clamp(CPU_SCALES.0, CPU_SCALES.1)));
    }
    // Waits for locks are neither, and stay as predicted.
    let idle_s = (real.elapsed_s - real_cpu_s - (after.elapsed_s - cpu_s - sleep_s - io_s)).max(0.0);
    let overshoot_for = |wanted_s: f64| (delay_us + profile.sleep_overshoot_us) * wanted_s / sleep_s - delay_us;
    // Without timings, I/O shows only if vacuum never sleeps, or if the time leaves no room for as much as is predicted.
    let has_no_room = || overshoot_for(idle_s - io_s) < 0.0 && overshoot_for(idle_s) >= 0.0;
    let wanted_io_s = match real.io_s {
        _ if !tried.has_io => io_s,
        Some(timed_s) => timed_s,
        None if sleep_s == 0.0 || has_no_room() => (idle_s - sleep_s).max(0.0),
        None => io_s,
    };
    let wanted_sleep_s = real.sleep_s.unwrap_or(idle_s - wanted_io_s);
    if sleep_s > 0.0 && is_off(sleep_s, wanted_sleep_s) {
        machine.sleep_overshoot_us = Some(rounded(overshoot_for(wanted_sleep_s).clamp(0.0, MAX_OVERSHOOT_US)).round());
    }
    if is_off(io_s, wanted_io_s) {
        let usual = MachineProfile::named(MachineProfile::DEFAULT_NAME).filter(|_| io_s == 0.0);
        let slowdown = if is_off(0.0, wanted_io_s) { wanted_io_s / io_s } else { 0.0 };
        set_device(&mut machine, &usual.unwrap_or(profile), if usual.is_some() { 1.0 } else { slowdown });
    }
    machine
}

/// A device so many times as slow as another; at 0, none is ever waited for.
fn set_device(machine: &mut Machine, device: &MachineProfile, slowdown: f64) {
    let limit = |limit: f64, (least, most): (f64, f64)| match limit * slowdown {
        0.0 => Some(0.0),
        _ => Some(rounded((limit / slowdown).clamp(least, most))),
    };
    machine.os_cache_share = Some(if slowdown == 0.0 { 1.0 } else { device.os_cache_share });
    machine.read_latency_us = Some(rounded((device.read_latency_us * slowdown).min(MAX_LATENCY_US)));
    machine.flush_latency_us = Some(rounded((device.flush_latency_us * slowdown).min(MAX_LATENCY_US)));
    (machine.iops, machine.throughput_mb_s) =
        (limit(device.iops, IOPS), limit(device.throughput_mb_s, THROUGHPUTS_MB_S));
}

impl Calibration {
    fn error(&self) -> f64 {
        let (real, after) = (&self.real, &self.after);
        let off =
            |real: Option<f64>, after: Option<f64>| real.zip(after).map_or(0.0, |(real, after)| (real - after).abs());
        let idle =
            |times: &Times| Some(times.elapsed_s - times.cpu_s.filter(|_| real.cpu_s.is_some()).unwrap_or_default());
        off(real.cpu_s, after.cpu_s) + off(idle(real), idle(after)) + off(real.io_s, after.io_s)
    }

    /// The keys that the fit moved to the end of their range.
    fn keys_at_a_bound(&self, given: &Machine) -> Vec<&'static str> {
        let fitted = &self.machine;
        let keys = [
            ("cpu_scale", fitted.cpu_scale, given.cpu_scale, CPU_SCALES),
            ("sleep_overshoot_us", fitted.sleep_overshoot_us, given.sleep_overshoot_us, (0.0, MAX_OVERSHOOT_US)),
            ("read_latency_us", fitted.read_latency_us, given.read_latency_us, (f64::NAN, MAX_LATENCY_US)),
            ("iops", fitted.iops, given.iops, IOPS),
            ("throughput_mb_s", fitted.throughput_mb_s, given.throughput_mb_s, THROUGHPUTS_MB_S),
        ];
        let at_a_bound = keys
            .into_iter()
            .filter(|(_, now, was, (least, most))| now != was && [Some(*least), Some(*most)].contains(now));
        at_a_bound.map(|(key, ..)| key).collect()
    }

    fn notes(&self, given: &Machine) -> Vec<String> {
        let (real, after) = (duration(self.real.elapsed_s), duration(self.after.elapsed_s));
        let bounded = self.keys_at_a_bound(given);
        let notes = [
            (!bounded.is_empty()).then(|| {
                format!(
                    "The fit ran into the bound of {}. That usually stands in for a wrong setting or table, so see \
                     vacsim check before you trust it.",
                    bounded.join(" and ")
                )
            }),
            (!self.fits).then(|| {
                format!("No machine that the input shows explains the real {real}; the best gives {after}. See vacsim check for a wrong setting or table.")
            }),
            match (self.real.cpu_s, self.real.io_s) {
                (None, _) => Some(
                    "Samples show how long vacuums took, but not their work or their I/O. So the scenario's tables and settings \
                     were trusted, and its device was left as it is. A log with track_io_timing on shows more.",
                ),
                _ if !self.has_io => Some("These vacuums hardly left shared buffers, so the device was left as it is."),
                (_, None) => Some(
                    "The log does not tell sleep from waiting for the device, so a slower device cannot be fitted. With \
                     track_io_timing on, it does.",
                )
                .filter(|_| self.after.sleep_s > Some(0.0)),
                _ => None,
            }
            .map(str::to_owned),
            self.real.cpu_s.is_some_and(|cpu_s| cpu_s < MIN_CPU_S).then(|| "The log has too little CPU time to fit cpu_scale.".to_owned()),
            (self.after.io_s > Some(0.0) && self.machine.read_latency_us != given.read_latency_us).then(|| {
                "A log cannot tell latency from limits, so the device's figures were scaled together. If you know iops and \
                 throughput_mb_s, write them in."
                    .to_owned()
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}
