//! The other scenarios that fit the statistics which a scenario was inferred from.

use vacsim_pg::SimTime;

use super::{Action, Doubt, Fit, Operation, Pick, Scenario, Statement, Table, Workload, limits};

/// The most that a delete takes of all rows, unless it takes them all.
const MAX_PARTIAL_DELETE: f64 = 0.99;

impl Scenario {
    /// A scenario for each of its tables' `fits`; none if no doubt leaves a figure open. A holder that may stay does so
    /// in every second one.
    pub fn ensemble(&self) -> Vec<Self> {
        let members = self.members();
        let has_open_hold = self.steps.iter().any(|step| step.may_stay);
        let count = members.iter().map(Vec::len).chain(has_open_hold.then_some(2)).max().unwrap_or_default();
        let fit = |fits: &Vec<Fit>, at: usize| fits.get(at % fits.len().max(1)).copied().unwrap_or_default();
        (0..count).map(|at| self.with_fits(members.iter().map(|fits| fit(fits, at)).collect(), at % 2 == 1)).collect()
    }

    /// The scenarios at the two ends of that ensemble, each with a label. The lightest has the least of each factor,
    /// and the heaviest the greatest, with every holder that may stay.
    pub fn alternatives(&self) -> Vec<(String, Self)> {
        let members = self.members();
        if members.iter().all(Vec::is_empty) && !self.steps.iter().any(|step| step.may_stay) {
            return Vec::new();
        }
        let end = |label: &str, is_heaviest: bool| {
            let [lighter, heavier] = if is_heaviest { [f64::min, f64::max] } else { [f64::max, f64::min] };
            let join = |a: Fit, b: &Fit| Fit {
                rate: heavier(a.rate, b.rate),
                deletes: heavier(a.deletes, b.deletes),
                hot_set: heavier(a.hot_set, b.hot_set),
                together: heavier(a.together, b.together),
                width: heavier(a.width, b.width),
                period: lighter(a.period, b.period),
            };
            let fits = members.iter().map(|fits| fits.iter().fold(Fit::default(), join)).collect();
            (label.to_owned(), self.with_fits(fits, is_heaviest))
        };
        vec![end("the lightest load that fits", false), end("the heaviest load that fits", true)]
    }

    fn members(&self) -> Vec<Vec<Fit>> {
        self.tables.iter().map(|table| table.doubt.as_ref().map_or(Vec::new(), Doubt::members)).collect()
    }

    /// `fits` has one for each table.
    fn with_fits(&self, fits: Vec<Fit>, holders_stay: bool) -> Self {
        let (mut other, names) = (self.clone(), self.table_names());
        for workload in &mut other.workloads {
            let tables: Vec<_> = workload.transaction.iter().map(|it| names.position(&it.table)).collect();
            let rates = tables.iter().flatten().map(|at| fits[*at].rate);
            scale(workload, rates.max_by(|a, b| (a - 1.0).abs().total_cmp(&(b - 1.0).abs())).unwrap_or(1.0));
            for (statement, at) in workload.transaction.iter_mut().zip(&tables) {
                at.iter().for_each(|at| resize_hot_set(statement, fits[*at].hot_set, self.tables[*at].rows));
            }
            if let [Some(at)] = tables[..] {
                refit_statement(workload, fits[at]);
            }
        }
        for step in &mut other.steps {
            if step.may_stay && holders_stay {
                (step.length, step.until, step.may_stay) = (None, None, false);
            }
            if let Some(at) = step.table.as_ref().and_then(|name| names.position(name)) {
                let stretched = |every: SimTime| SimTime::from_secs_f64(every.as_secs_f64() * fits[at].period);
                if let Some(every) = step.every.filter(|_| step.action == Action::Update && fits[at].period != 1.0) {
                    // The run before the start stays where it was.
                    step.at = step.at.map(|next| (next + stretched(every)).max(every) - every);
                    step.every = Some(stretched(every));
                }
            }
        }
        for (table, fit) in other.tables.iter_mut().zip(fits) {
            table.doubt = None;
            resize_values(table, fit.width);
            resize_purge(table, fit.deletes);
        }
        other
    }
}

fn scale(workload: &mut Workload, factor: f64) {
    workload.rate *= factor;
    workload.changes.iter_mut().for_each(|change| change.rate *= factor);
}

/// Of a workload with one statement.
fn refit_statement(workload: &mut Workload, fit: Fit) {
    let statement = &mut workload.transaction[0];
    match statement.operation {
        Operation::Delete => scale(workload, fit.deletes),
        Operation::Update if fit.together != 1.0 => {
            let rows = f64::from(statement.rows.unwrap_or(1));
            let together = (rows * fit.together).round().clamp(1.0, limits::STATEMENT_ROWS.into());
            statement.rows = Some(together as u32);
            workload.xids = workload.xids.map(|xids| xids * together / rows);
            scale(workload, rows / together);
        }
        _ => {}
    }
}

/// Of a life that ends in its only delete.
fn resize_purge(table: &mut Table, factor: f64) {
    let deletes = table.life.iter().position(|stage| stage.operation == Operation::Delete);
    if let Some([last]) = deletes.map(|at| &mut table.life[at..]).filter(|rest| factor != 1.0 && !rest[0].random) {
        last.share = Some((last.share.unwrap_or(1.0) * factor).max(1e-6)).filter(|share| *share <= MAX_PARTIAL_DELETE);
    }
}

fn resize_hot_set(statement: &mut Statement, factor: f64, rows: u64) {
    if !matches!(statement.operation, Operation::Update | Operation::Replace) || factor == 1.0 {
        return;
    }
    let newest = |count: u64| Pick::Newest(((count as f64 * factor) as u64).clamp(1, limits::ROWS));
    statement.pick = match statement.pick {
        Pick::Uniform if factor < 1.0 => Pick::Hot { hot: factor, share: 1.0 },
        Pick::Live if factor < 1.0 => newest(rows),
        Pick::Hot { hot, share } => Pick::Hot { hot: (hot * factor).clamp(1e-12, 1.0), share },
        Pick::Newest(count) => newest(count),
        other => other,
    };
}

/// A value that is in TOAST was measured there, and one that grows was measured in a sample of rows.
fn resize_values(table: &mut Table, factor: f64) {
    const MAX_INLINE_BYTES: u32 = 2000;
    for column in
        table.columns.iter_mut().filter(|column| column.kind.fixed_layout().is_none() && column.grow.is_none())
    {
        if let Some(width) = column.width.as_mut().filter(|width| **width <= MAX_INLINE_BYTES) {
            *width = ((f64::from(*width) * factor).round() as u32).min(MAX_INLINE_BYTES);
        }
    }
}
