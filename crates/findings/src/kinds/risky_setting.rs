//! Settings that are risky whatever the workload. A run shows what comes of them, so it has no need of these rules.

use vacsim_change::MIB;
use vacsim_pg::human::{bytes, duration, number, percent};
use vacsim_pg::{PageCosts, Setting, Settings};

use crate::facts::Facts;
use crate::finding::{Finding, FindingKind, Severity};
use crate::limits::WRAPAROUND_AGE;
use crate::remedy::Remedy;

/// Cost units a millisecond. The default budget is 100, and that of PostgreSQL 11 was 10.
const MIN_BUDGET: f64 = 25.0;
/// The same for each worker, when all are busy. The default is 33.
const MIN_WORKER_BUDGET: f64 = 15.0;

/// How bad a setting's value is, what follows from it, and a value without that risk, in the base unit.
fn risk(setting: Setting, settings: &Settings) -> Option<(Severity, String, f64)> {
    use Setting as S;
    use Severity::{Notice, Warning};
    let (limit, delay_ms) = (settings.autovacuum_cost_limit(), settings.autovacuum_cost_delay_ms());
    let (value, budget, workers) = (settings.get(setting), limit / delay_ms, settings.autovacuum_workers() as f64);
    let dirtied = |budget: f64| bytes(PageCosts::of(settings).dirtied_bytes(budget * 1e3));
    let slow = || format!("all workers together may dirty only {} a second", dirtied(budget));
    let few_left =
        || format!("a forced vacuum starts with only {} IDs left before writes stop", number(WRAPAROUND_AGE - value));
    let memory = if settings.get(S::AutovacuumWorkMem) < 0.0 { S::MaintenanceWorkMem } else { S::AutovacuumWorkMem };
    Some(match setting {
        S::AutovacuumVacuumCostDelay if budget < MIN_BUDGET && delay_ms > 2.0 => (Warning, slow(), 2.0),
        S::AutovacuumVacuumCostLimit if budget < MIN_BUDGET => (delay_ms <= 2.0).then(|| (Warning, slow(), 200.0))?,
        S::AutovacuumVacuumCostLimit if budget / workers < MIN_WORKER_BUDGET && workers > 3.0 && limit < 10_000.0 => (
            Notice,
            format!(
                "{workers} workers share one budget, so each may dirty only {} a second",
                dirtied(budget / workers)
            ),
            (workers * 35.0 * delay_ms).min(10_000.0).ceil(),
        ),
        S::AutovacuumMaxWorkers if workers < 2.0 => {
            (Notice, "one long vacuum keeps every other table waiting".to_owned(), 3.0)
        }
        S::AutovacuumNaptime if value >= 600.0 => {
            (Warning, format!("a table that is due waits up to {}", duration(value)), 60.0)
        }
        S::AutovacuumVacuumScaleFactor if value >= 0.5 => {
            (Warning, format!("a table is due only when its dead tuples are {} of its rows", percent(value)), 0.1)
        }
        S::AutovacuumVacuumThreshold if value >= 1e6 => {
            (Notice, "a small table bloats many times over before it is due".to_owned(), 50.0)
        }
        S::AutovacuumVacuumInsertThreshold if value < 0.0 => {
            (Notice, "a table that only grows is first vacuumed to prevent wraparound".to_owned(), 1000.0)
        }
        S::AutovacuumFreezeMaxAge if value >= 1.5e9 => (Warning, few_left(), 5e8),
        S::AutovacuumMultixactFreezeMaxAge if value >= 1.5e9 => (Warning, few_left(), 4e8),
        S::VacuumFailsafeAge if value > 2e9 => (Notice, "the failsafe comes too late to help".to_owned(), 1.6e9),
        S::VacuumDeferCleanupAge if value > 0.0 => {
            (Warning, "the horizon is always held back by that many XIDs".to_owned(), 0.0)
        }
        _ if setting == memory && value * 1024.0 < 16.0 * MIB => {
            (Notice, "a vacuum of a big table reads its indexes many times".to_owned(), 262_144.0)
        }
        _ => return None,
    })
}

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let settings = &facts.server.settings;
    let all = Setting::all(facts.major()).filter(|_| !facts.is_run());
    all.filter_map(|(setting, definition)| {
        let (severity, effect, better) = risk(setting, settings)?;
        let now = match setting {
            Setting::AutovacuumVacuumCostLimit => settings.autovacuum_cost_limit(),
            Setting::AutovacuumVacuumCostDelay => settings.autovacuum_cost_delay_ms(),
            _ => settings.get(setting),
        };
        let restart = if definition.needs_restart { ", which takes a restart" } else { "" };
        let remedy = Remedy::new(format!("Set it to {}{restart}.", definition.show(better)));
        Some(
            Finding::new(
                FindingKind::RiskySetting,
                severity,
                format!("With {} = {}, {effect}.", definition.name, definition.show(now)),
            )
            .because(format!("The default is {}.", definition.show(definition.default)))
            .mended_by(facts, remedy.changing(facts, &facts.server.set(setting, better))),
        )
    })
    .collect()
}
