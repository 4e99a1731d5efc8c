//! A report as the facts that findings reason from.

mod stalls;
mod table;

use vacsim::report::{Hold, Wraparound};
use vacsim::scenario::Action;
use vacsim::{Report, Scenario};
use vacsim_change::{Change, LeftOut};
use vacsim_findings::facts::{Holder, HolderKind, HoldingStep, Ids, Refusal, Source};
use vacsim_findings::{Facts, Finding, FindingKind, onset};
use vacsim_pg::human::{bytes, counted, duration, number};

use crate::maintenance::Disk;
use crate::run::{Run, ratio};

/// A member takes an XID and a byte of flags in `pg_multixact/members`.
const MEMBER_BYTES: f64 = 5.0;

/// What is wrong in a run of a scenario: root causes first, the worst of them leading. A healthy system has none.
pub fn findings(scenario: &Scenario, report: &Report) -> Vec<Finding> {
    vacsim_findings::findings(&Run::new(scenario, report).facts())
}

/// The same, with the range of each finding's time widened to the runs of `others` that fit the same statistics.
pub fn findings_among(scenario: &Scenario, report: &Report, others: &[(Scenario, Report)]) -> Vec<Finding> {
    let mut own = findings(scenario, report);
    for (scenario, report) in others.iter().filter(|_| !own.is_empty()).collect::<Vec<_>>() {
        let theirs = findings(scenario, report);
        for finding in own.iter_mut().filter(|finding| finding.kind != FindingKind::Unexplained) {
            let shares_a_table =
                |it: &&Finding| it.tables.is_empty() || it.tables.iter().any(|table| finding.tables.contains(table));
            let alike = theirs.iter().filter(|it| it.kind == finding.kind).filter(shares_a_table);
            let first_s = alike.filter_map(|it| it.first_s).reduce(f64::min);
            if let Some(range) = &mut finding.first_range_s {
                range.low = range.low.min(first_s.unwrap_or(range.low));
                range.high = range.high.zip(first_s).map(|(own_s, their_s)| own_s.max(their_s));
            }
        }
    }
    own
}

impl<'a> Run<'a> {
    pub(crate) fn facts(&self) -> Facts<'a> {
        let (report, ages) = (self.report, &self.report.wraparound);
        let mut facts = Facts::new(Source::Run, self.scenario);
        facts.tables = self.tables.iter().map(|subject| table::of(self, subject)).collect();
        facts.report = Some(report);
        let disk = Disk::of(self.scenario, report);
        facts.full_disk =
            disk.and_then(|disk| Some((disk.capacity_bytes, disk.full_s.filter(|at_s| *at_s <= report.duration_s)?)));
        facts.needs_connect = facts.tables.windows(2).any(|pair| pair[0].name.database != pair[1].name.database);
        facts.holders = report.holds.iter().map(|hold| self.holder(hold)).collect();
        facts.holders.sort_by_key(|holder| std::cmp::Reverse(holder.xid_age));
        facts.xids = self.xids();
        facts.multixacts = multixacts(ages);
        facts.members.age = Some(ages.multixact_members_peak as f64);
        facts.all_busy_share = Some(report.workers.all_busy_share);
        facts.wal_bytes = Some((report.io.vacuum_wal_bytes + report.io.workload_wal_bytes) as f64);
        facts.stalls = stalls::of(self, &facts.tables);
        facts
    }

    fn holder(&self, hold: &Hold) -> Holder {
        let kind = match hold.kind {
            Action::ReplicationSlot if hold.catalogs_only => HolderKind::LogicalSlot,
            Action::ReplicationSlot => HolderKind::Slot,
            Action::StandbyFeedback => HolderKind::Standby,
            _ if hold.database.is_none() => HolderKind::Writer,
            _ => HolderKind::Snapshot,
        };
        let is_step = hold.step < self.scenario.steps.len();
        // `without=holds` leaves commands and statements in.
        let holds = hold.kind.is_hold() || !is_step;
        let step = HoldingStep {
            number: is_step.then_some(hold.step + 1),
            action: hold.kind,
            total_s: hold.held_s,
            overlapping: self.overlap(hold),
            without: Change::Without(LeftOut { holds, steps: (!holds).then_some(hold.step).into_iter().collect() }),
        };
        Holder {
            kind,
            database: hold.database.clone(),
            xid_age: Some(hold.xid_age_peak),
            held_s: Some(hold.longest_s),
            open: hold.open,
            step: Some(step),
            ..Holder::default()
        }
    }

    /// How many holders are open at once, if the horizon is held nearly all the time though each is short.
    fn overlap(&self, hold: &Hold) -> Option<f64> {
        let duty = |hold: &Hold| Some(hold.longest_s / self.scenario.steps.get(hold.step)?.every?.as_secs_f64());
        let at_once: f64 = self.report.holds.iter().filter(|other| !other.catalogs_only).filter_map(duty).sum();
        (duty(hold).is_some() && at_once > 1.0 && self.share_of_run(hold.longest_s) < 0.5).then(|| at_once.ceil())
    }

    fn xids(&self) -> Ids {
        let ages = &self.report.wraparound;
        let forced: u64 = self.tables.iter().map(|table| table.figures.totals.forced).sum();
        let failsafe: u64 = self.tables.iter().map(|table| table.figures.totals.failsafe).sum();
        let left = ages.days_to_stop.filter(|days| *days > 0.0);
        let left =
            left.map(|days| format!("; with no more freezing, writes would stop {} later", duration(days * 86_400.0)));
        let evidence = [
            Some(format!("{} ended, {failsafe} of them in the failsafe.", counted(forced, "forced vacuum"))),
            ages.warning_s.map(|at_s| format!("The server warns of wraparound {}.", onset(at_s))),
            Some(format!(
                "At the end of the run the XID age is {}{}.",
                number(ages.xid_age as f64),
                left.unwrap_or_default()
            )),
        ];
        Ids {
            age: Some(ages.xid_age_peak as f64),
            rate: Some(ages.xid_rate),
            is_warned: ages.warning_s.is_some(),
            refusal: ages.stop_s.map(|from_s| Refusal::Simulated { from_s, for_s: ages.stopped_s }),
            evidence: evidence.into_iter().flatten().collect(),
        }
    }
}

fn multixacts(ages: &Wraparound) -> Ids {
    let (age, members) = (ages.multixact_age_peak as f64, ages.multixact_members_peak as f64);
    let usage = format!(
        "{} multixacts a second are made, with {} members each. pg_multixact/members grows to {}.",
        number(ages.multixact_rate),
        number(ratio(members, age)),
        bytes(members * MEMBER_BYTES)
    );
    let warning = ages.multixact_warning_s.map(|at_s| format!("The server warns of it {}.", onset(at_s)));
    Ids {
        age: Some(age),
        rate: Some(ages.multixact_rate),
        is_warned: warning.is_some(),
        refusal: ages.multixact_stop_s.map(|from_s| Refusal::Simulated { from_s, for_s: ages.multixact_stopped_s }),
        evidence: [usage].into_iter().chain(warning).collect(),
    }
}
