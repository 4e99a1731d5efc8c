//! Planted rhythms, read back from series with noise, gaps and thinned readings.

use vacsim_infer::rhythm::{Calendar, Job, Rhythm, Span};

const HOUR_S: f64 = 3600.0;
const DAY_S: f64 = 24.0 * HOUR_S;
const WEEK_S: f64 = 7.0 * DAY_S;
const MONDAY_S: f64 = 1_704_067_200.0;

/// SplitMix64, from 0 to 1.
struct Chance(u64);

impl Chance {
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed >> 11) as f64 / (1u64 << 53) as f64
    }

    /// About 1, with this deviation.
    fn factor(&mut self, deviation: f64) -> f64 {
        (1.0 + deviation * 2.0 * (self.next() + self.next() + self.next() - 1.5)).max(0.0)
    }
}

#[derive(Clone, Copy, Debug)]
struct PlantedJob {
    every_s: f64,
    at_s: f64,
    length_s: f64,
    rows: f64,
}

/// Times count from a Monday's midnight.
#[derive(Clone, Debug, Default)]
struct Planted {
    rate: f64,
    daily_swing: f64,
    weekend_dip: f64,
    growth: f64,
    noise: f64,
    jobs: Vec<PlantedJob>,
}

impl Planted {
    fn rate_at(&self, at_s: f64) -> f64 {
        let daily = 1.0 - self.daily_swing * (at_s / DAY_S * std::f64::consts::TAU).cos();
        let weekly = if at_s % WEEK_S >= 5.0 * DAY_S { 1.0 - self.weekend_dip } else { 1.0 };
        self.rate * daily * weekly * (1.0 + self.growth).powf(at_s / (30.0 * DAY_S))
    }

    fn job_rows(job: &PlantedJob, until_s: f64) -> f64 {
        let since_s = (until_s - job.at_s).max(0.0);
        job.rows * ((since_s / job.every_s).floor() + (since_s % job.every_s / job.length_s).min(1.0))
    }

    fn spans(&self, times_s: &[f64], chance: &mut Chance) -> Vec<Span> {
        let span = |ends: &[f64]| {
            let parts = ((ends[1] - ends[0]) / 600.0).ceil();
            let part_s = (ends[1] - ends[0]) / parts;
            let ordinary: f64 =
                (0..parts as u32).map(|n| self.rate_at(ends[0] + (f64::from(n) + 0.5) * part_s) * part_s).sum();
            let jobs: f64 =
                self.jobs.iter().map(|job| Self::job_rows(job, ends[1]) - Self::job_rows(job, ends[0])).sum();
            let rows = ordinary * chance.factor(self.noise) + jobs * chance.factor(self.noise);
            Span::new(MONDAY_S + ends[0], MONDAY_S + ends[1], rows.round())
        };
        times_s.windows(2).map(span).collect()
    }

    fn read(&self, step_s: f64, length_s: f64) -> Rhythm {
        Rhythm::of(&self.spans(&every(step_s, 0.0, length_s), &mut Chance(1)), Calendar::default())
    }
}

fn every(step_s: f64, from_s: f64, to_s: f64) -> Vec<f64> {
    (0..=((to_s - from_s) / step_s) as u32).map(|n| from_s + f64::from(n) * step_s).collect()
}

fn is_near(value: f64, truth: f64, share: f64) -> bool {
    (value - truth).abs() <= share * truth
}

fn is_same(job: &Job, planted: &PlantedJob, step_s: f64) -> bool {
    let late_s = (job.last_at_s.value - MONDAY_S - planted.at_s + step_s).rem_euclid(planted.every_s) - step_s;
    job.every_s.value == planted.every_s && is_near(job.rows.value, planted.rows, 0.2) && late_s.abs() <= step_s
}

const NIGHTLY: PlantedJob = PlantedJob { every_s: DAY_S, at_s: 2.0 * HOUR_S, length_s: 1500.0, rows: 4e5 };
const SUNDAYS: PlantedJob =
    PlantedJob { every_s: WEEK_S, at_s: 6.0 * DAY_S + 4.0 * HOUR_S, length_s: 7200.0, rows: 3e6 };
const SEVEN_MINUTES: PlantedJob = PlantedJob { every_s: 420.0, at_s: 100.0, length_s: 3.0, rows: 1e4 };

fn office(jobs: Vec<PlantedJob>) -> Planted {
    Planted { rate: 20.0, daily_swing: 0.6, weekend_dip: 0.5, growth: 0.08, noise: 0.1, jobs }
}

#[test]
fn random_rhythms_are_read_back_through_noise_gaps_and_resets() {
    const HISTORIES: u64 = 100;
    let (mut misses, mut held_growths) = (Vec::new(), 0);
    for seed in 0..HISTORIES {
        let mut chance = Chance(seed);
        let step_s = [300.0, 600.0, 1800.0][(3.0 * chance.next()) as usize];
        let length_s = (21.0 + 21.0 * chance.next()) * DAY_S;
        let mut planted = Planted {
            rate: 1.0 + 100.0 * chance.next(),
            daily_swing: 0.8 * chance.next(),
            weekend_dip: 0.7 * chance.next(),
            growth: if chance.next() < 0.3 { 0.0 } else { 0.3 * chance.next() - 0.05 },
            noise: 0.2 * chance.next(),
            jobs: Vec::new(),
        };
        for (every_s, hour) in [(WEEK_S, 14.0), (DAY_S, 1.0), (6.0 * HOUR_S, 4.5)] {
            let at_s = (chance.next() * every_s / DAY_S).floor() * DAY_S + hour * HOUR_S + 600.0 * chance.next();
            let rows = planted.rate * every_s.sqrt() * (150.0 + 300.0 * chance.next());
            planted.jobs.extend((chance.next() < 0.5).then_some(PlantedJob {
                every_s,
                at_s,
                length_s: 60.0 + 1500.0 * chance.next(),
                rows,
            }));
        }
        let gap_s = length_s * chance.next();
        let mut times_s = every(step_s, 0.0, length_s);
        times_s.retain(|at_s| !(gap_s..gap_s + 9.0 * HOUR_S).contains(at_s) && chance.next() > 0.01);
        let mut spans = planted.spans(&times_s, &mut chance);
        // A reset loses the span that it falls in.
        spans.retain(|_| chance.next() > 0.002);

        let rhythm = Rhythm::of(&spans, Calendar::default());
        let has_jobs = rhythm.running_jobs().count() == planted.jobs.len()
            && planted.jobs.iter().all(|planted| rhythm.running_jobs().any(|job| is_same(job, planted, step_s)));
        let growth = rhythm.growth.unwrap();
        held_growths += u64::from(growth.admits(planted.growth));
        // Tuesday noon and Sunday night, a month after the end.
        let has_rates = [36, 6 * 24 + 22].iter().all(|hour| {
            let at_s = ((length_s / WEEK_S).ceil() + 4.0) * WEEK_S + (*hour as f64 + 0.5) * HOUR_S;
            let grown = (1.0 + rhythm.clear_growth()).powf((at_s - length_s) / (30.0 * DAY_S));
            is_near(rhythm.rate.value * rhythm.curves.at(*hour) * grown, planted.rate_at(at_s), 0.15)
        });
        if !has_jobs || !has_rates {
            let jobs: Vec<_> =
                rhythm.jobs.iter().map(|it| (it.every_s.value, it.rows.value, it.runs.len(), it.has_ended)).collect();
            misses.push(format!(
                "{seed}: {has_jobs} {has_rates}, every {step_s} s: {:.0?} and {:.2} gave {jobs:.0?} and {growth:.2?}",
                planted.jobs, planted.growth
            ));
        }
    }
    println!("{} of {HISTORIES} missed; {held_growths} growths in range\n{}", misses.len(), misses.join("\n"));
    assert!(misses.len() <= 5 && held_growths >= 85);
}

#[test]
fn half_an_hour_shows_a_job_of_every_seven_minutes() {
    for step_s in [1.0, 5.0, 15.0, 60.0] {
        let rhythm =
            Planted { rate: 30.0, noise: 0.1, jobs: vec![SEVEN_MINUTES], ..Planted::default() }.read(step_s, 1800.0);
        assert!(rhythm.jobs.len() == 1 && is_same(&rhythm.jobs[0], &SEVEN_MINUTES, step_s), "{rhythm:?}");
        assert!(is_near(rhythm.rate.value, 30.0, 0.05) && rhythm.growth.is_none() && rhythm.curves.is_flat());
    }
}

#[test]
fn a_weekly_job_in_the_hour_of_a_nightly_one_is_a_job_of_its_own() {
    let on_top = PlantedJob { at_s: 6.0 * DAY_S + NIGHTLY.at_s, length_s: NIGHTLY.length_s, ..SUNDAYS };
    let rhythm = office(vec![NIGHTLY, on_top]).read(600.0, 4.0 * WEEK_S);
    let has = |planted| rhythm.jobs.iter().any(|job| is_same(job, planted, 600.0));
    assert!(rhythm.jobs.len() == 2 && has(&NIGHTLY) && has(&on_top), "{:?}", rhythm.jobs);
}

#[test]
fn a_nightly_job_may_rest_at_weekends() {
    let weekdays =
        (0..5).map(|day| PlantedJob { every_s: WEEK_S, at_s: f64::from(day) * DAY_S + NIGHTLY.at_s, ..NIGHTLY });
    let rhythm = office(weekdays.collect()).read(600.0, 3.0 * WEEK_S);
    assert!(rhythm.jobs.len() == 1 && is_same(&rhythm.jobs[0], &NIGHTLY, 600.0), "{:?}", rhythm.jobs);
    assert_eq!(rhythm.jobs[0].rest_days, [5, 6]);
}

#[test]
fn a_job_counts_once_where_old_readings_are_thinned() {
    let planted = office(vec![SEVEN_MINUTES, SUNDAYS]);
    let parts = [(HOUR_S, 0.0, 25.0), (600.0, 25.0, 39.0), (60.0, 39.0, 40.0)];
    let times_s: Vec<_> =
        parts.iter().flat_map(|(step_s, from, to)| every(*step_s, from * DAY_S, to * DAY_S)).collect();
    let rhythm = Rhythm::of(&planted.spans(&times_s, &mut Chance(1)), Calendar::default());
    let periods_s: Vec<_> = rhythm.running_jobs().map(|job| job.every_s.value).collect();
    assert_eq!(periods_s, [420.0, WEEK_S]);
    let ordinary = 20.0 * (6.0 / 7.0) * 1.08f64.powf(40.0 / 30.0);
    assert!(is_near(rhythm.rate.value, ordinary, 0.05), "{:?} for {ordinary}", rhythm.rate);
}

#[test]
fn a_release_that_doubles_the_traffic_is_no_growth() {
    let mut spans =
        Planted { growth: 0.0, ..office(Vec::new()) }.spans(&every(600.0, 0.0, 4.0 * WEEK_S), &mut Chance(1));
    spans.iter_mut().filter(|span| span.from_s > MONDAY_S + 16.4 * DAY_S).for_each(|span| span.rows *= 2.0);
    let rhythm = Rhythm::of(&spans, Calendar::default());
    assert!(is_near(rhythm.shift.unwrap().factor, 2.0, 0.1) && rhythm.clear_growth() == 0.0, "{rhythm:?}");
    assert!(is_near(rhythm.rate.value, 40.0 * 6.0 / 7.0, 0.03));
}

#[test]
fn a_backfill_and_a_job_that_has_stopped_are_not_repeated() {
    let backfill = PlantedJob { every_s: 1e9, at_s: 20.5 * DAY_S, length_s: HOUR_S, rows: 5e7 };
    let mut spans = office(vec![NIGHTLY]).spans(&every(600.0, 0.0, 2.0 * WEEK_S), &mut Chance(1));
    spans.extend(office(vec![backfill]).spans(&every(600.0, 2.0 * WEEK_S, 4.0 * WEEK_S), &mut Chance(2)));
    let rhythm = Rhythm::of(&spans, Calendar::default());
    assert!(rhythm.jobs.len() == 1 && rhythm.jobs[0].has_ended, "{:?}", rhythm.jobs);
    assert!(rhythm.one_offs.len() == 1 && is_near(rhythm.one_offs[0].rows, 5e7, 0.1));
    assert!(
        is_near(rhythm.growth.unwrap().value, 0.08, 0.25)
            && is_near(rhythm.mean_rate(), 20.0 * 6.0 / 7.0 * 1.074, 0.03)
    );
}

#[test]
fn bursts_at_random_times_are_traffic_and_no_jobs() {
    for seed in 0..30 {
        let (mut chance, plain) = (Chance(seed), Planted { rate: 5.0, noise: 0.3, ..Planted::default() });
        let mut spans = plain.spans(&every(600.0, 0.0, 3.0 * WEEK_S), &mut chance);
        let share = 0.003 * (1 + seed) as f64;
        spans
            .iter_mut()
            .for_each(|span| span.rows += if chance.next() < share { 5e4 * chance.factor(0.4) } else { 0.0 });
        let rhythm = Rhythm::of(&spans, Calendar::default());
        let mean_rate = spans.iter().map(|span| span.rows).sum::<f64>() / (3.0 * WEEK_S);
        assert!(rhythm.jobs.is_empty() && is_near(rhythm.rate.value, mean_rate, 0.1), "{seed}: {rhythm:?}");
    }
}

#[test]
fn a_working_day_is_a_curve_in_the_servers_own_zone() {
    let rows = |at_s: f64| if (9.0..17.0).contains(&((at_s / HOUR_S + 2.0) % 24.0)) { 60_000.0 } else { 0.0 };
    let spans: Vec<_> = every(600.0, 0.0, 3.0 * DAY_S)
        .iter()
        .map(|at_s| Span::new(MONDAY_S + at_s, MONDAY_S + at_s + 600.0, rows(*at_s)))
        .collect();
    let rhythm = Rhythm::of(&spans, Calendar { utc_offset_s: 7200 });
    assert!(rhythm.jobs.is_empty());
    assert_eq!(
        [8, 9, 16, 17].map(|hour| (rhythm.rate.value * rhythm.curves.at(hour)).round()),
        [0.0, 100.0, 100.0, 0.0]
    );
}

#[test]
fn wild_noise_in_thinned_readings_has_no_jobs_and_hides_no_large_one() {
    let parts = [(HOUR_S, 0.0, 25.0), (600.0, 25.0, 39.0), (60.0, 39.0, 40.0)];
    let times_s: Vec<_> =
        parts.iter().flat_map(|(step_s, from, to)| every(*step_s, from * DAY_S, to * DAY_S)).collect();
    for seed in 0..10 {
        let mut chance = Chance(seed);
        let mut spans = office(Vec::new()).spans(&times_s, &mut chance);
        let job = PlantedJob { rows: 4e6, ..NIGHTLY };
        for span in &mut spans {
            let [before, after] = [span.from_s, span.to_s].map(|at_s| Planted::job_rows(&job, at_s - MONDAY_S));
            span.rows = span.rows * (10.0 * (chance.factor(0.1) - 1.0)).exp() + after - before;
        }
        let periods_s: Vec<_> =
            Rhythm::of(&spans, Calendar::default()).jobs.iter().map(|job| job.every_s.value).collect();
        assert_eq!(periods_s, [DAY_S], "{seed}");
    }
}
