//! Vacuum takes too long and hardly sleeps, or it keeps the device at its limit so that every query waits.

use vacsim_change::{Change, Variant};
use vacsim_pg::Major;
use vacsim_pg::human::{byte_rate, duration, number};

use super::slow;
use crate::cause;
use crate::facts::{Facts, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::remedy::Remedy;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    too_slow(facts).or_else(|| saturating(facts)).into_iter().collect()
}

fn too_slow(facts: &Facts<'_>) -> Option<Finding> {
    let (finding, tables) = slow::vacuums(facts, FindingKind::DiskBound)?;
    let (cause, remedy) = if tables[0].vacuums.time.is_none_or(|time| time.io_s >= time.cpu_s) {
        let faster = facts.server.scenario.machine.profile().filter(|_| facts.is_run()).map(|now| {
            Variant(vec![
                Change::machine("iops", now.iops * 4.0),
                Change::machine("throughput_mb_s", now.throughput_mb_s * 4.0),
                Change::machine("read_latency_us", now.read_latency_us / 2.0),
            ])
        });
        (
            "The storage device, which vacuum shares with the workload and the checkpointer.",
            Remedy::new("Use faster storage, or give vacuum less to read: fewer indexes, or partitions.")
                .trying(faster.unwrap_or_default()),
        )
    } else {
        (
            "One process does all of a table's work, and it is busy all the time.",
            Remedy::new("Partition the table or drop indexes; PostgreSQL 19 can vacuum them in parallel.").trying(
                Variant(vec![Change::Postgres(Major::NEWEST), Change::setting("autovacuum_max_parallel_workers", 4)]),
            ),
        )
    };
    Some(finding.because(cause).mended_by(facts, remedy.after("A looser throttle does not help.")))
}

fn saturating(facts: &Facts<'_>) -> Option<Finding> {
    let elapsed_s = |table: &Table| table.vacuums.saturation.as_ref().map_or(0.0, |vacuum| vacuum.elapsed_s);
    let table = *facts
        .worst(|table| elapsed_s(table) > 0.0, elapsed_s)
        .first()
        .filter(|_| !cause::hold_fills_workers(facts))?;
    let (vacuum, machine) = (table.vacuums.saturation.as_ref()?, facts.server.scenario.machine.profile()?);
    let remedy = if vacuum.is_failsafe {
        Remedy::new("The failsafe ignores the throttle. Keep the table's age below vacuum_failsafe_age.")
    } else if vacuum.is_manual {
        Remedy::new("Set vacuum_cost_delay in the session that runs VACUUM, or run it when the server is quiet.")
    } else {
        // The sleep must grow until the work takes about three times as long as the device needs for it.
        let factor = (vacuum.sleep_s / (3.0 * vacuum.elapsed_s)).clamp(0.01, 0.33);
        Remedy::new(
            "Tighten the throttle to leave the device room, or use a faster one. Vacuuming sooner spreads the work.",
        )
        .changing(facts, &facts.server.pace(&[table], factor))
    };
    let symptom = format!(
        "A {}vacuum of {} saturates the device for {}, so queries wait for I/O",
        if vacuum.is_forced { "forced " } else { "" },
        table.label,
        duration(vacuum.elapsed_s)
    );
    let cause = format!(
        "Nothing holds vacuum below the device's limits of {} and {} requests a second.",
        byte_rate(machine.throughput_mb_s * 1e6),
        number(machine.iops)
    );
    let finding = Finding::about(FindingKind::DiskBound, Severity::Warning, &symptom, &[table]).since(vacuum.start_s);
    let finding = finding.stating(Figure::LongestVacuumS, vacuum.elapsed_s);
    Some(finding.because(cause).shown_by([vacuum.evidence.clone()]).mended_by(facts, remedy))
}
