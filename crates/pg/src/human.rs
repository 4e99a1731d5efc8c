//! Numbers, times and sizes as people read them.

use chrono::{DateTime, Datelike, Timelike};

use crate::page::PAGE_BYTES;

/// Stands for a figure that does not exist.
pub const NONE: &str = "-";

/// Every digit, grouped: `1,234,567`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// A count and its noun: `1 vacuum`, `2,000 vacuums`, `3 indexes`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with(['x', 's']) => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// About three digits: `0.25`, `1,234`, `12.3k`, `4.56M`, `2.1B`.
pub fn number(value: f64) -> String {
    signed(value, |size| match size {
        ..999.5 => three_digits(size),
        ..9999.5 => count(size.round() as u64),
        _ => scaled(size, &[("k", 1e3), ("M", 1e6), ("B", 1e9), ("T", 1e12)]),
    })
}

/// `340 ms`, `12.3 s`, `4.5 min`, `3 h`, `12.5 d`.
pub fn duration(seconds: f64) -> String {
    signed(seconds, |size| match size {
        0.0 => "0 s".to_owned(),
        ..0.001 => "<1 ms".to_owned(),
        ..0.9995 => format!("{:.0} ms", size * 1e3),
        ..119.5 => format!("{} s", three_digits(size)),
        ..7170.0 => format!("{} min", tenths(size / 60.0)),
        ..172_620.0 => format!("{} h", tenths(size / 3600.0)),
        ..86_400_000.0 => format!("{} d", tenths(size / 86_400.0)),
        _ => format!("{} y", number(size / (365.0 * 86_400.0))),
    })
}

/// In PostgreSQL's units, which go by 1024: `512 B`, `1.5 MB`.
pub fn bytes(bytes: f64) -> String {
    const K: f64 = 1024.0;
    let units = [(" B", 1.0), (" kB", K), (" MB", K * K), (" GB", K * K * K), (" TB", K * K * K * K)];
    signed(bytes, |size| scaled(size.round(), &units))
}

/// The size of that many pages.
pub fn pages(pages: u64) -> String {
    bytes(pages as f64 * f64::from(PAGE_BYTES))
}

/// `12.5 MB/s`.
pub fn byte_rate(bytes_s: f64) -> String {
    if bytes_s.is_finite() { format!("{}/s", bytes(bytes_s)) } else { NONE.to_owned() }
}

/// A share, 1 being the whole: `4.2%`, `87%`. Only none is `0%` and only all is `100%`.
pub fn percent(share: f64) -> String {
    signed(share * 100.0, |size| match size {
        ..1e-9 => "0%".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        ..9.95 => format!("{}%", tenths(size)),
        99.5..99.999_999 => ">99%".to_owned(),
        _ => format!("{}%", number(size.round())),
    })
}

/// How a figure changed: `+12%`, `-40%`, `3.5x`, `over 1,000x`, `over 99% less`, `same`, or `from 0`.
pub fn change(before: f64, after: f64) -> String {
    let ratio = after / before;
    match ratio {
        _ if before == after => "same".to_owned(),
        _ if before == 0.0 => "from 0".to_owned(),
        0.9995..1.0005 => "same".to_owned(),
        999.5.. => "over 1,000x".to_owned(),
        _ if ratio > 0.0 && ratio <= 0.005 => "over 99% less".to_owned(),
        1.995.. => format!("{}x", number((ratio * 10.0).round() / 10.0)),
        1.0.. => format!("+{}", percent(ratio - 1.0)),
        _ => percent(ratio - 1.0),
    }
}

/// Rounded to so many significant digits, for a value that is written into a file or a command.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits.saturating_sub(1)).parse().unwrap_or(value)
}

fn signed(value: f64, write: impl Fn(f64) -> String) -> String {
    if !value.is_finite() {
        return NONE.to_owned();
    }
    format!("{}{}", if value < 0.0 { "-" } else { "" }, write(value.abs()))
}

/// In the smallest unit that needs at most three digits before the point.
fn scaled(size: f64, units: &[(&str, f64)]) -> String {
    let (name, unit) = units.iter().find(|(_, unit)| size / unit < 999.5).unwrap_or(&units[units.len() - 1]);
    format!("{}{name}", three_digits(size / unit))
}

fn three_digits(size: f64) -> String {
    match size {
        0.0 => "0".to_owned(),
        1e6.. | ..1e-6 => format!("{size:.1e}"),
        _ => decimals(size, (2.0 - size.log10().floor()).max(0.0) as usize),
    }
}

fn tenths(size: f64) -> String {
    decimals(size, usize::from(size < 99.95))
}

fn decimals(size: f64, places: usize) -> String {
    let text = format!("{size:.places$}");
    if places == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// `2024-03-31 14:05 UTC`, or with an offset such as `+02:00`.
pub fn date(at_s: f64, utc_offset_s: i32) -> String {
    let Some(local) = DateTime::from_timestamp((at_s as i64).saturating_add(utc_offset_s.into()), 0) else {
        return NONE.to_owned();
    };
    let zone = crate::Zone::Fixed(utc_offset_s);
    format!("{}-{:02}-{:02} {:02}:{:02} {zone}", local.year(), local.month(), local.day(), local.hour(), local.minute())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        assert_eq!([999.6, 9999.6, 999_600.0, 0.002, -12_345.0].map(number), ["1,000", "10k", "1M", "0.002", "-12.3k"]);
        assert_eq!([0.9996, 90.0, 7199.0, 259_200.0].map(duration), ["1 s", "90 s", "2 h", "3 d"]);
        assert_eq!([0.0, 1536.0, 1_073_741_824.0].map(bytes), ["0 B", "1.5 kB", "1 GB"]);
    }

    #[test]
    fn nearly_all_and_nearly_none_are_not_rounded_away() {
        assert_eq!([0.0, 0.0001, 0.042, 0.999, 1.0].map(percent), ["0%", "<0.1%", "4.2%", ">99%", "100%"]);
    }

    #[test]
    fn a_change_is_a_share_or_a_multiple() {
        assert_eq!([100.0, 112.0, 60.0, 350.0].map(|after| change(100.0, after)), ["same", "+12%", "-40%", "3.5x"]);
        assert_eq!(change(0.0, 5.0), "from 0");
        let extremes = [16_400.0, 1.996, 0.001, 0.0].map(|after| change(1.0, after));
        assert_eq!(extremes, ["over 1,000x", "2x", "over 99% less", "-100%"]);
    }

    #[test]
    fn a_figure_that_does_not_exist_is_a_dash() {
        for write in [number, duration, bytes, percent, byte_rate] {
            assert_eq!([f64::NAN, f64::INFINITY].map(write), [NONE, NONE]);
        }
    }
}
