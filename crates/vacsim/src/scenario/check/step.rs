//! Checks of steps.

use vacsim_pg::{Setting, SimTime, TableOption};

use super::{Check, Context, assignments, options, out_of_place, positive_time, require, settings, share, table};
use super::{each, grown, time, within};
use crate::scenario::error::Within;
use crate::scenario::{Action, Filter, Scenario, ScenarioError, Step, limits};

impl Action {
    /// The keys that any step may have.
    pub const COMMON_KEYS: [&'static str; 5] = ["at", "after", "every", "until", "label"];

    /// The keys that it needs, and those that it may have besides [`Self::COMMON_KEYS`].
    pub const fn keys(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Insert => (&["table", "rows"], &["rollback", "for"]),
            Self::Update => {
                (&["table", "set"], &["where", "shift", "by_index", "batch", "in_procedure", "rollback", "for"])
            }
            Self::Delete => (&["table"], &["where", "by_index", "batch", "in_procedure", "rollback", "for"]),
            Self::Vacuum => (&["table"], &["freeze", "parallel", "index_cleanup", "analyze", "full", "lock_timeout"]),
            Self::Analyze | Self::Truncate => (&["table"], &["lock_timeout"]),
            Self::Reindex => (&["table"], &["concurrently", "lock_timeout"]),
            Self::Repack => (&["table"], &["concurrently", "analyze", "lock_timeout"]),
            Self::AlterTable => (&["table", "options"], &["lock_timeout"]),
            Self::Ddl => (&["table"], &["for", "scan", "index", "concurrently", "lock_timeout"]),
            Self::Upgrade => (&["postgres"], &["settings"]),
            Self::Checkpoint | Self::Restart | Self::Prewarm => (&[], &[]),
            Self::ConsumeXids => (&["count"], &[]),
            Self::HoldSnapshot | Self::HoldXid => (&[], &["database", "for", "age", "may_stay"]),
            Self::ReplicationSlot => (&[], &["for", "age", "logical"]),
            Self::StandbyFeedback => (&[], &["for", "age"]),
            Self::Set => (&["settings"], &[]),
        }
    }
}

pub(super) fn check(step: &Step, context: &Context<'_>) -> Check {
    let major = step.postgres.unwrap_or(context.scenario.postgres);
    keys(step)?;
    schedule(step, context)?;
    positive_time("lock_timeout", step.lock_timeout)?;
    within("rows", step.rows, 1..=limits::ROWS)?;
    within("count", step.count, 0..=limits::AGE)?;
    within("age", step.age, 0..=limits::AGE)?;
    let happens_once = step.length.is_some() && step.every.is_none();
    require!(happens_once || !step.may_stay, at "may_stay", "`may_stay` needs a `for`, and no `every`");
    within("parallel", step.parallel, 0..=1024)?;
    require!(!step.full || step.parallel <= Some(0), at "parallel", "VACUUM FULL cannot run in parallel");
    step.filter.into_iter().try_for_each(filter).at("where")?;
    let is_range = matches!(step.filter, Some(Filter::First(_) | Filter::After(_) | Filter::Keep(_)));
    require!(is_range || !step.by_index, at "by_index", "an index finds only a range: give `where` as first, after or keep");
    if let Some(name) = &step.table {
        let table = context.table(name)?;
        step.rows.iter().try_for_each(|rows| table::fits(table, *rows, major)).at("rows")?;
        if let Some(rows) = step.rows.filter(|_| step.every.is_some()) {
            let most =
                rows as f64 * grown(context.scenario.growth_of_steps(Some(table)), context.end("step", step.until)?);
            require!(most <= limits::ROWS as f64, at "rows", "growth takes this step beyond {} rows", limits::ROWS);
        }
        step.batches(table).into_iter().try_for_each(|count| batches(step, count)).at("batch")?;
        step.index.iter().try_for_each(|name| table::index_named(table, name).map(drop)).at("index")?;
        if step.action == Action::Update {
            assignments(table, &step.set, step.shift)?;
        }
    }
    if let Some(name) = step.database.as_deref().filter(|name| !context.databases.contains(name)) {
        return Err(ScenarioError::unknown("database", name, context.databases.iter().copied())).at("database");
    }
    if let Some(value) = &step.index_cleanup {
        let (_, definition) = TableOption::find(TableOption::VacuumIndexCleanup.name(), major)?;
        let allowed = definition.allowed();
        require!(definition.parse(value).is_ok(), at "index_cleanup", "in PostgreSQL {major}, give {allowed}");
    }
    options(&step.options, major).at("options")?;
    settings(&step.settings, major).at("settings")?;
    for name in step.settings.keys() {
        let (setting, definition) = Setting::find(name, major)?;
        let is_timed = step.at.or(step.every).or(step.after).is_some();
        let is_fixed = match step.action {
            Action::Upgrade => matches!(setting, Setting::SharedBuffers | Setting::WalLogHints),
            _ => definition.needs_restart && is_timed,
        };
        if setting == Setting::DataChecksums || is_fixed {
            let why = format!("a reload cannot change it in PostgreSQL {major}; put it under [settings]");
            out_of_place(name, why).at("settings")?;
        }
    }
    Ok(())
}

/// Each `after` must follow a step on the clock, and upgrades must go forward.
pub(super) fn order(scenario: &Scenario) -> Check {
    let (mut follows_timed, mut version, mut upgraded_at) = (false, scenario.postgres, None);
    each("step", &scenario.steps, |step| {
        require!(step.after.is_none() || follows_timed, at "after", "`after` needs a step before it that has `at` or `every`");
        follows_timed = step.at.or(step.every).or(step.after).is_some();
        if let Some(newer) = step.postgres {
            require!(newer > version, at "postgres", "the server has PostgreSQL {version} by then; upgrade to a later version");
            let is_once = step.every.is_none() && step.at > upgraded_at;
            require!(is_once, at "do", "an upgrade happens once, after any before it; give it `at`, and no `every`");
            (version, upgraded_at) = (newer, step.at);
        }
        Ok(())
    })
}

fn keys(step: &Step) -> Check {
    let (needed, optional) = step.action.keys();
    for (key, is_given) in [
        ("table", step.table.is_some()),
        ("for", step.length.is_some()),
        ("database", step.database.is_some()),
        ("rows", step.rows.is_some()),
        ("where", step.filter.is_some()),
        ("set", !step.set.is_empty()),
        ("shift", step.shift.is_some()),
        ("by_index", step.by_index),
        ("batch", step.batch.is_some()),
        ("in_procedure", step.in_procedure),
        ("rollback", step.rollback),
        ("freeze", step.freeze),
        ("parallel", step.parallel.is_some()),
        ("index_cleanup", step.index_cleanup.is_some()),
        ("analyze", step.analyze),
        ("full", step.full),
        ("concurrently", step.concurrently),
        ("scan", step.scan),
        ("index", step.index.is_some()),
        ("lock_timeout", step.lock_timeout.is_some()),
        ("postgres", step.postgres.is_some()),
        ("count", step.count.is_some()),
        ("age", step.age.is_some()),
        ("may_stay", step.may_stay),
        ("logical", step.logical),
        ("settings", !step.settings.is_empty()),
        ("options", !step.options.is_empty()),
    ] {
        if is_given && !needed.contains(&key) && !optional.contains(&key) {
            let taken = [needed, optional, &Action::COMMON_KEYS].concat().join(", ");
            out_of_place(key, format_args!("this step takes {taken}"))?;
        }
        require!(is_given || !needed.contains(&key), at "do", "this step needs `{key}`");
    }
    Ok(())
}

fn schedule(step: &Step, context: &Context<'_>) -> Check {
    time("at", step.at)?;
    time("until", step.until)?;
    time("for", step.length)?;
    positive_time("every", step.every)?;
    let first = step.at.or(step.every).unwrap_or(SimTime::ZERO);
    require!(step.until.is_none_or(|until| until > first), at "until", "`until` must come after the start, at {first}");
    let holds = step.action.is_hold();
    if step.after.is_some() {
        time("after", step.after)?;
        require!(step.at.or(step.until).is_none(), at "after", "give either `after`, or `at` and `until`");
        let recurs = step.every.is_some() && step.batch.is_none();
        require!(!recurs, at "every", "a step with `after` recurs with the one before it; give that one `every`");
    }
    if matches!(step.action, Action::Insert | Action::Update | Action::Delete) && step.length.is_some() {
        require!(step.at.or(step.every).or(step.after).is_some(), at "for", "a step before the clock starts takes no time; give it `at`");
    }
    match step.every {
        // Batches end by themselves.
        Some(_) if step.batch.is_some() => Ok(()),
        Some(every) => {
            require!(!holds || step.length.is_some(), at "every", "a hold that recurs needs `for`: how long each lasts");
            let end = context.end("step", step.until).at("every")?;
            let (times, most) = ((end - first).as_nanos() / every.as_nanos(), limits::OCCURRENCES);
            require!(times <= most, at "every", "this step would recur {times} times, and {most} is the most");
            Ok(())
        }
        None if step.until.is_some() && !holds => out_of_place("until", "this step happens once; give it `every`"),
        None if step.until.is_some() && step.length.is_some() => out_of_place("for", "give either `until` or `for`"),
        None => Ok(()),
    }
}

fn batches(step: &Step, count: u64) -> Check {
    let most = limits::OCCURRENCES;
    require!(step.batch > Some(0), "a batch has at least one id");
    require!(step.every.is_some(), "batches need `every`, the time from one to the next");
    require!(count <= most, "that makes {count} batches, and {most} is the most; make them larger");
    require!(step.length.is_none(), "a batch takes no time; give either `batch` or `for`");
    let starts_later = matches!(step.filter, Some(Filter::After(_) | Filter::Keep(_)));
    require!(!starts_later, "batches start at the first id; give `where` as all, first, every or random");
    Ok(())
}

fn filter(filter: Filter) -> Check {
    match filter {
        Filter::All => Ok(()),
        Filter::First(id) => within("first", id, 0..=limits::ROWS),
        Filter::After(id) => within("after", id, 0..=limits::ROWS),
        Filter::Keep(ids) => within("keep", ids, 0..=limits::ROWS),
        Filter::Every { every, take } => within("every", every, 1..=limits::ROWS).and(within("take", take, 0..=every)),
        Filter::Random(part) => share("random", part),
    }
}
