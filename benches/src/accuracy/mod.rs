//! Predictions beside recordings, published figures and the exact engine. The tests and the docs both rest on
//! these.

pub mod device;
mod figures;
pub mod forecast;
pub mod guide;
pub mod published;
mod random_server;
pub mod recordings;
pub mod sampling;
pub mod servers;
pub mod tolerances;

/// How far a prediction may be from the truth.
#[derive(Clone, Copy, Debug)]
pub enum Tolerance {
    /// A share of the truth and an amount, added.
    Sum(f64, f64),
    /// The greater of the two.
    Either(f64, f64),
    /// The figure is only shown.
    Shown,
}

/// One predicted figure beside the truth.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// What it is a figure of.
    pub subject: String,
    /// Its name.
    pub figure: &'static str,
    /// The prediction.
    pub predicted: f64,
    /// The lowest and the highest true value.
    pub truth: (f64, f64),
    /// How near the nearer one it must be.
    pub tolerance: Tolerance,
}

impl Verdict {
    fn new(subject: impl Into<String>, figure: &'static str, predicted: f64, truth: f64, tolerance: Tolerance) -> Self {
        Self { subject: subject.into(), figure, predicted, truth: (truth, truth), tolerance }
    }

    /// Whether the prediction is within its tolerance.
    pub fn agrees(&self) -> bool {
        let (low, high) = self.truth;
        let allowed = match self.tolerance {
            Tolerance::Sum(share, amount) => share * high.abs() + amount,
            Tolerance::Either(share, amount) => amount.max(share * high.abs()),
            Tolerance::Shown => return true,
        };
        (low - allowed..=high + allowed).contains(&self.predicted)
    }

    /// The error as a share of the middle of the truth.
    pub fn error(&self) -> f64 {
        let middle = (self.truth.0 + self.truth.1) / 2.0;
        if self.predicted == middle { 0.0 } else { (self.predicted - middle) / middle.abs() }
    }

    /// Whether the truth is greater than the amount that is always allowed, so that a share of it means something.
    fn is_sizeable(&self) -> bool {
        matches!(self.tolerance, Tolerance::Sum(_, amount) if self.truth.1.abs() > amount)
    }

    fn cells(&self) -> Vec<String> {
        let (low, high) = self.truth;
        let truth = if low == high { number(low) } else { format!("{} to {}", number(low), number(high)) };
        let error = if self.error().is_finite() { format!("{:+.1}%", 100.0 * self.error()) } else { String::new() };
        let remark = match self.tolerance {
            Tolerance::Shown => "no target",
            _ if self.agrees() => "",
            _ => "**miss**",
        };
        vec![self.subject.clone(), self.figure.to_owned(), number(self.predicted), truth, error, remark.to_owned()]
    }
}

fn number(value: f64) -> String {
    match value.abs() {
        size if size >= 1000.0 || size.fract() == 0.0 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, vacsim_pg::human::count(size.round_ties_even() as u64))
        }
        size if size >= 10.0 => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// A Markdown table that is aligned in a terminal too. The columns after the first `labels` are numbers.
fn table(labels: usize, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut rows: Vec<Vec<String>> = rows.into_iter().collect();
    rows.insert(0, header.iter().map(|cell| (*cell).to_owned()).collect());
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).fold(3, usize::max);
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    let rule = |(at, width): (usize, &usize)| "-".repeat(width - 1) + if at < labels { "-" } else { ":" };
    rows.insert(1, widths.iter().enumerate().map(rule).collect());
    let line = |row: &Vec<String>| {
        let cell = |(at, (cell, width)): (usize, (&String, &usize))| {
            if at < labels { format!("| {cell:width$} ") } else { format!("| {cell:>width$} ") }
        };
        row.iter().zip(&widths).enumerate().map(cell).collect::<String>() + "|\n"
    };
    rows.iter().map(line).collect()
}

fn verdict_table<'a>(truth: &str, verdicts: impl IntoIterator<Item = &'a Verdict>) -> String {
    table(2, &["Case", "Figure", "Predicted", truth, "Error", ""], verdicts.into_iter().map(Verdict::cells))
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((share * values.len() as f64) as usize).or(values.last()).copied().unwrap_or(f64::NAN)
}
