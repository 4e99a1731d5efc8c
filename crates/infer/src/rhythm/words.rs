//! A rhythm in sentences.

use vacsim_pg::human::{self, counted, duration, number, percent};

use super::history::Counter;
use super::{Calendar, Curves, DAY_S, Estimate, Job, Rhythm, Span, WEEK_S};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// Days that differ by less than this factor are not named.
const NOTABLE_DAY: f64 = 1.15;

/// What a sentence is about. The scenario repeats a few of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Job,
    Size,
    Traffic,
    LeftOut,
}

pub(super) struct Sentence {
    pub(super) subject: Subject,
    /// The rows a second that it is about.
    pub(super) weight: f64,
    pub(super) text: String,
}

/// Sentences about one counter of one table.
pub(super) struct Words<'a> {
    pub(super) table: &'a str,
    pub(super) counter: Counter,
    pub(super) calendar: Calendar,
}

impl Words<'_> {
    pub(super) fn all(&self, rhythm: &Rhythm) -> Vec<Sentence> {
        let sentence = |subject, weight, text| Sentence { subject, weight, text };
        let job = |job: &Job| {
            sentence(if job.has_ended { Subject::LeftOut } else { Subject::Job }, job.mean_rate(), self.job(job))
        };
        let mut all: Vec<_> = rhythm.jobs.iter().map(job).collect();
        if self.counter <= Counter::Deletes {
            all.extend(self.traffic(rhythm).map(|text| sentence(Subject::Traffic, rhythm.rate.value, text)));
            let once = |once: &Span| sentence(Subject::LeftOut, once.rows / WEEK_S, self.one_off(once));
            all.extend(rhythm.one_offs.iter().map(once));
        }
        all
    }

    fn verb(&self) -> &'static str {
        match self.counter {
            Counter::Inserts => "inserts",
            Counter::Updates => "updates",
            Counter::Deletes => "deletes",
            Counter::Truncated => "empties",
            Counter::ManualVacuums => "vacuums",
        }
    }

    fn date(&self, at_s: f64) -> String {
        human::date(at_s, self.calendar.utc_offset_s)
    }

    fn job(&self, job: &Job) -> String {
        let (table, verb, every_s, at_s) = (self.table, self.verb(), job.every_s.value, job.last_at_s.value);
        let what = match self.counter {
            Counter::Truncated | Counter::ManualVacuums => format!("{verb} {table}"),
            _ => format!("{verb} {} rows{} of {table}", number(job.rows.value.round()), relative_range(job.rows)),
        };
        let date = self.date(at_s + 30.0);
        let time = date.split_once(' ').map_or("", |(_, time)| time);
        let time = format!("at {time} (±{})", duration(job.last_at_s.margin.round().max(1.0)));
        let when = match every_s {
            DAY_S if job.rest_days.is_empty() => format!("every day {time}"),
            DAY_S => {
                let days: Vec<_> = job.rest_days.iter().map(|day| WEEKDAYS[*day]).collect();
                format!("every day but {} {time}", days.join(" and "))
            }
            WEEK_S => format!("every {} {time}", WEEKDAYS[self.calendar.weekday(at_s)]),
            _ => format!("every {} (±{})", duration(every_s), duration(job.every_s.margin.round().max(1.0))),
        };
        let growth = match job.growth {
            0.0 => String::new(),
            share => format!(", and {} by {} a month", direction(share), percent(share.abs())),
        };
        let seen = counted(job.runs.len() as u64, "time");
        match job.has_ended {
            true => format!("A job that {what} {when} last ran on {date}, and is taken to have ended."),
            false => format!("A job {what} {when}{growth}; it was seen {seen}."),
        }
    }

    fn traffic(&self, rhythm: &Rhythm) -> Option<String> {
        let mut parts = curves(&rhythm.curves);
        parts.extend(rhythm.growth.map(|growth| {
            let signed = |share: f64| format!("{:+.0}%", (100.0 * share).round() + 0.0);
            let [low, high] = [-growth.margin, growth.margin].map(|off| signed(growth.value + off));
            let range = if low == high { String::new() } else { format!(" ({low} to {high})") };
            match rhythm.clear_growth() {
                0.0 => format!("no trend from month to month{range}"),
                share => format!("the rate {} by {} a month{range}", direction(share), percent(share.abs())),
            }
        }));
        parts.extend(rhythm.shift.map(|shift| {
            let date = self.date(shift.at_s);
            let day = date.split(' ').next().unwrap_or_default();
            format!("about {day} it went to {} times what it was, and is taken to stay there", number(shift.factor))
        }));
        let (rate, besides) = (rhythm.rate, if rhythm.jobs.is_empty() { "" } else { " besides its jobs" });
        (rate.value > 0.0 && !parts.is_empty()).then(|| {
            let (table, verb, range) = (self.table, self.verb(), relative_range(rate));
            format!("{table} has {} {verb} a second{range}{besides}: {}.", number(rate.value), parts.join("; "))
        })
    }

    fn one_off(&self, once: &Span) -> String {
        format!(
            "{} had {} {} in {} from {}. That stands out and was not seen to recur, so it is not repeated.",
            self.table,
            number(once.rows.round()),
            self.verb(),
            duration(once.seconds()),
            self.date(once.from_s)
        )
    }
}

fn direction(growth: f64) -> &'static str {
    if growth > 0.0 { "grows" } else { "falls" }
}

/// Nothing if it is under half a percent.
fn relative_range(estimate: Estimate) -> String {
    match (100.0 * estimate.margin / estimate.value).round() {
        percent @ 1.0.. => format!(" (±{percent}%)"),
        _ => String::new(),
    }
}

fn curves(curves: &Curves) -> Vec<String> {
    let times = |factor: f64| number(human::significant(factor, 2));
    let mean = |hours: Vec<usize>| hours.iter().map(|hour| curves.at(*hour)).sum::<f64>() / hours.len() as f64;
    let ends = |factors: Vec<f64>| {
        let by_factor = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1);
        let places = factors.into_iter().enumerate();
        places.clone().min_by(by_factor).zip(places.max_by(by_factor))
    };
    let hours = ends((0..24).map(|hour| mean((hour..7 * 24).step_by(24).collect())).collect());
    let days = ends((0..7).map(|day| mean((24 * day..24 * (day + 1)).collect())).collect());
    let daily = hours.filter(|_| !curves.daily.is_empty()).map(|((quiet, low), (busy, high))| {
        let range = relative_range(Estimate { value: 1.0, margin: curves.scatter });
        format!("from {} times that at {quiet:02}:00 to {} at {busy:02}:00{range}", times(low), times(high))
    });
    let weekly = days.filter(|((_, low), (_, high))| *high > NOTABLE_DAY * low).map(|((quiet, low), (busy, high))| {
        format!("from {} times on {}s to {} on {}s", times(low), WEEKDAYS[quiet], times(high), WEEKDAYS[busy])
    });
    daily.into_iter().chain(weekly).collect()
}
