//! Counts and times as spreadsheets and people spell them. What one cell leaves open, its neighbours settle.

pub(super) use crate::time::DayOrder;
use crate::time::{TIME_FIX, Time};

/// Above this a double no longer holds every whole number.
const MAX_COUNT: f64 = 9e15;
/// A spreadsheet's number for 1 January 1970.
const UNIX_EPOCH_DAY: f64 = 25_569.0;

/// How a file writes its numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Numbers {
    /// The mark before a fraction, if a cell shows one. Any other mark groups digits.
    decimal: Option<char>,
}

impl Numbers {
    /// For a column in which a lone mark starts a fraction, as in a percentage.
    pub(super) const FRACTIONS: Self = Self { decimal: Some('.') };

    pub(super) fn of<'a>(mut cells: impl Iterator<Item = &'a str>) -> Self {
        Self { decimal: cells.find_map(|cell| decimal_mark(&bare(cell))) }
    }

    /// A whole number that is not negative.
    pub(super) fn count(self, cell: &str) -> Option<f64> {
        self.number(cell).filter(|number| (0.0..=MAX_COUNT).contains(number) && number.fract() == 0.0)
    }

    /// A number that is not negative.
    pub(super) fn amount(self, cell: &str) -> Option<f64> {
        self.abbreviated(cell).or_else(|| self.number(cell)).filter(|number| (0.0..=MAX_COUNT).contains(number))
    }

    /// A count such as `5.2M`, or Grafana's `5.20 Mil`.
    pub(super) fn abbreviated(self, cell: &str) -> Option<f64> {
        let (number, unit) = with_unit(cell)?;
        let power = [["k", "thousand"], ["m", "mil"], ["b", "bil"], ["t", "tri"]]
            .iter()
            .position(|names| names.contains(&unit.as_str()))?;
        Some((number * 1e3_f64.powi(power as i32 + 1)).round())
    }

    /// Bytes, as a number or as `pg_size_pretty` writes them.
    pub(super) fn size(self, cell: &str) -> Option<f64> {
        let Some((number, unit)) = with_unit(cell) else { return self.amount(cell) };
        let unit = unit.replace("bytes", "b").replace('i', "");
        Some(number * 1024_f64.powi(["b", "kb", "mb", "gb", "tb"].iter().position(|name| *name == unit)? as i32))
    }

    fn number(self, cell: &str) -> Option<f64> {
        let text = bare(cell);
        let decimal = decimal_mark(&text).or(self.decimal.filter(|mark| text.matches(*mark).count() == 1));
        let (whole, fraction) = decimal.and_then(|mark| text.rsplit_once(mark)).unwrap_or((&text, ""));
        let digits = whole.replace([',', '.'], "");
        let number = if fraction.is_empty() { digits } else { format!("{digits}.{fraction}") };
        number.parse().ok().filter(|number: &f64| number.is_finite())
    }
}

/// A number and the word after it. Before a unit, a mark starts a fraction.
fn with_unit(cell: &str) -> Option<(f64, String)> {
    let digits = cell.trim_end_matches(char::is_alphabetic);
    let unit = Some(&cell[digits.len()..]).filter(|unit| !unit.is_empty())?;
    let number = Numbers::FRACTIONS.number(digits).filter(|number| (0.0..1e9).contains(number))?;
    Some((number, unit.to_ascii_lowercase()))
}

/// Seconds of an interval as PostgreSQL writes it: `02:03:04.5` or `3 days 02:03:04`.
pub(super) fn interval(cell: &str) -> Option<f64> {
    let (mut seconds, mut count) = (0.0, None);
    for word in cell.split_whitespace() {
        if word.contains(':') {
            seconds += word.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
        } else if let Ok(number) = word.parse::<f64>() {
            count = Some(number);
        } else {
            let units = [("day", 1.0), ("mon", 30.0), ("year", 365.0)];
            seconds += count.take()? * units.iter().find(|(unit, _)| word.starts_with(unit))?.1 * 86_400.0;
        }
    }
    Some(seconds + count.unwrap_or(0.0)).filter(|seconds| seconds.is_finite())
}

/// Without the spaces and apostrophes that group digits, and the marks that keep a spreadsheet's cell as text.
fn bare(cell: &str) -> String {
    cell.chars().filter(|character| !character.is_whitespace() && !"'’_=\"\u{200b}".contains(*character)).collect()
}

/// The last mark of a number, if it cannot be one that groups thousands.
fn decimal_mark(text: &str) -> Option<char> {
    let (at, mark) = text.char_indices().rfind(|(_, character)| matches!(character, '.' | ','))?;
    let (before, after) = (&text[..at], &text[at + 1..]);
    let is_group = after.len() == 3 && after.bytes().all(|byte| byte.is_ascii_digit());
    let may_lead = before.contains(mark) || ((1..=3).contains(&before.len()) && before != "0");
    (!is_group || !may_lead || before.contains(if mark == '.' { ',' } else { '.' })).then_some(mark)
}

/// A time in Unix seconds, or else the fix. Of times without a known zone, only the differences are right.
pub(super) fn time(cell: &str, order: DayOrder) -> Result<f64, &'static str> {
    let is_dotted_date = cell.matches('.').count() == 2 && cell.len() <= 10;
    if let Some(number) = Numbers::default().number(cell).filter(|_| !is_dotted_date) {
        return match number {
            _ if cell.contains(['e', 'E']) && cell.len() < 14 => Err("a spreadsheet has rounded it; export it in full"),
            30_000.0..80_000.0 if cell.contains(['.', ',']) || number.fract() == 0.0 => {
                Ok(((number - UNIX_EPOCH_DAY) * 86_400.0).round())
            }
            1e8..1e10 => Ok(number),
            1e11..1e13 => Ok(number / 1e3),
            1e14..1e16 => Ok(number / 1e6),
            1e17..1e19 => Ok(number / 1e9),
            _ => Err(TIME_FIX),
        };
    }
    Time::free(cell, order).map(|time| time.seconds())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_may_be_grouped_or_have_an_empty_fraction() {
        for cell in ["13319141", "13,319,141", "13.319.141,00", "13 319 141", "13'319'141", "13319141.0", "1.3319141E7"]
        {
            assert_eq!(Numbers::of([cell].into_iter()).count(cell), Some(13_319_141.0), "{cell}");
        }
        assert_eq!(["-1", "1.5", "many", "NaN"].map(|cell| Numbers::default().count(cell)), [None; 4]);
    }

    #[test]
    fn the_other_cells_say_whether_a_mark_groups_digits() {
        let among = |other| Numbers::of(["5.000", other].into_iter()).count("5.000");
        assert_eq!([among("870.699"), among("870699.000")], [Some(5000.0), Some(5.0)]);
    }

    #[test]
    fn every_spelling_of_a_time_gives_the_same() {
        for cell in [
            "1698242400",
            "1698242400000",
            "1,698,242,400",
            "45224.58333333",
            "2023-10-25T14:00:00Z",
            "2023-10-25 16:00:00.000+02",
            "2023/10/25 09:00 -05:00",
            "25.10.2023 14:00",
            "10/25/23 2:00 PM",
            "Wed, 25 Oct 2023 14:00:00 GMT",
            "October 25th, 2023 at 2:00 pm",
        ] {
            assert_eq!(time(cell, DayOrder::of([cell].into_iter())), Ok(1_698_242_400.0), "{cell}");
        }
    }

    #[test]
    fn an_ambiguous_or_rounded_time_is_refused() {
        assert!(time("01/02/2024 10:00", DayOrder::Unknown).unwrap_err().contains("day or the month"));
        assert!(time("1.70E+09", DayOrder::Unknown).unwrap_err().contains("rounded"));
    }
}
