//! The other scenarios that fit the statistics which a scenario was inferred from.

use super::{Doubt, Operation, Pick, Scenario, Statement, Table, limits};

impl Scenario {
    /// The scenarios at the two ends of its tables' doubts, each with a label; none if no doubt leaves a figure open.
    pub fn alternatives(&self) -> Vec<(String, Self)> {
        let is_open = |doubt: &Doubt| doubt.rate > 0.0 || doubt.hot_set.or(doubt.width).is_some();
        let has_open_hold = self.steps.iter().any(|step| step.may_stay);
        if !has_open_hold && !self.tables.iter().any(|table| table.doubt.as_ref().is_some_and(is_open)) {
            return Vec::new();
        }
        [("the lightest load that fits", 0), ("the heaviest load that fits", 1)]
            .map(|(label, end)| (label.to_owned(), self.at_end(end)))
            .into()
    }

    /// End 0 has the lower rates, the smaller hot sets and the narrower rows, and end 1 the opposite.
    /// There, a holder that may stay does.
    fn at_end(&self, end: usize) -> Self {
        let (mut other, names) = (self.clone(), self.table_names());
        let doubted = |statement: &Statement| {
            let table = &self.tables[names.position(&statement.table)?];
            Some((table.doubt.as_ref()?, table.rows))
        };
        for workload in &mut other.workloads {
            let doubt =
                workload.transaction.iter().filter_map(doubted).map(|(doubt, _)| doubt.rate).fold(0.0, f64::max);
            let factor = [1.0 - doubt, 1.0 + doubt][end];
            workload.rate *= factor;
            workload.changes.iter_mut().for_each(|change| change.rate *= factor);
            for statement in &mut workload.transaction {
                if let Some((Doubt { hot_set: Some(factors), .. }, rows)) = doubted(statement) {
                    resize_hot_set(statement, factors[end], rows);
                }
            }
        }
        for step in other.steps.iter_mut().filter(|step| step.may_stay && end == 1) {
            (step.length, step.until, step.may_stay) = (None, None, false);
        }
        for table in &mut other.tables {
            if let Some(factors) = table.doubt.take().and_then(|doubt| doubt.width) {
                resize_values(table, factors[end]);
            }
        }
        other
    }
}

fn resize_hot_set(statement: &mut Statement, factor: f64, rows: u64) {
    if !matches!(statement.operation, Operation::Update | Operation::Replace) {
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
