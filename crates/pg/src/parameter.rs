//! What server settings and storage parameters have in common: values, units, ranges and their errors.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::Major;

/// A parameter's value as a user wrote it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// `true` or `false`.
    Bool(bool),
    /// A whole number in the parameter's base unit.
    Int(i64),
    /// A fraction in the parameter's base unit.
    Real(f64),
    /// Anything as in postgresql.conf, such as `"64MB"` or `"on"`.
    Text(String),
}

macro_rules! value_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(bool => Bool, i32 => Int, i64 => Int, f64 => Real, &str => Text, String => Text);

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(on) => f.write_str(if *on { "on" } else { "off" }),
            Self::Int(number) => number.fmt(f),
            Self::Real(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Scalar;
        impl de::Visitor<'_> for Scalar {
            type Value = Value;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number, a string, true or false")
            }
            fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
                Ok(value.into())
            }
            fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
                Ok(value.into())
            }
            fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
                Ok(i64::try_from(value).map_or(Value::Real(value as f64), Value::Int))
            }
            fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
                Ok(value.into())
            }
            fn visit_str<E>(self, value: &str) -> Result<Value, E> {
                Ok(value.into())
            }
        }
        deserializer.deserialize_any(Scalar)
    }
}

/// The base unit of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// A plain count or ratio.
    None,
    /// Milliseconds.
    Millis,
    /// Seconds.
    Seconds,
    /// 1024 bytes.
    Kib,
    /// 8192 bytes.
    Pages,
    /// 1024 kB.
    Mib,
}

const TIME_UNITS: [(&str, f64); 6] = [("d", 864e8), ("h", 36e8), ("min", 6e7), ("s", 1e6), ("ms", 1e3), ("us", 1.0)];
const MEMORY_UNITS: [(&str, f64); 5] =
    [("TB", 1_099_511_627_776.0), ("GB", 1_073_741_824.0), ("MB", 1_048_576.0), ("kB", 1024.0), ("B", 1.0)];

impl Unit {
    /// The units that may be written, and the size of the base unit on their scale.
    fn scale(self) -> (&'static [(&'static str, f64)], f64) {
        match self {
            Self::None => (&[], 1.0),
            Self::Millis => (&TIME_UNITS, 1e3),
            Self::Seconds => (&TIME_UNITS, 1e6),
            Self::Kib => (&MEMORY_UNITS, 1024.0),
            Self::Pages => (&MEMORY_UNITS, 8192.0),
            Self::Mib => (&MEMORY_UNITS, 1_048_576.0),
        }
    }

    /// Reads a number with an optional unit, giving it in this base unit.
    pub fn parse(self, text: &str) -> Option<f64> {
        self.read(text).map(|(number, _)| number)
    }

    /// The same as a server reads it, which keeps nothing finer than the unit below the written one: 0.51h is 31min.
    fn parse_as_server(self, text: &str) -> Option<f64> {
        let ((number, finer), (_, base)) = (self.read(text)?, self.scale());
        Some(finer.map_or(number, |size| (number * base / size).round_ties_even() * size / base))
    }

    /// The number in this base unit, and the size of the unit below the written one.
    fn read(self, text: &str) -> Option<(f64, Option<f64>)> {
        let text = text.trim();
        let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let number = digits.trim_end().replace('_', "").parse::<f64>().ok().filter(|number| number.is_finite())?;
        let (units, base) = self.scale();
        match &text[digits.len()..] {
            "" => Some((number, None)),
            unit => {
                let at = units.iter().position(|(name, _)| name.eq_ignore_ascii_case(unit))?;
                Some((number * units[at].1 / base, units.get(at + 1).map(|(_, size)| *size)))
            }
        }
    }
}

/// The type of a parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kind {
    /// Held as 0 or 1.
    Bool,
    /// A whole number from a least to a greatest value.
    Int(Unit, f64, f64),
    /// A number from a least to a greatest value.
    Real(Unit, f64, f64),
    /// One of these words, held as its position.
    Choice(&'static [&'static str]),
}

/// One parameter in a range of versions.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Definition {
    /// Its name in PostgreSQL.
    pub name: &'static str,
    /// The versions in which this definition holds.
    pub versions: RangeInclusive<u8>,
    /// Type, unit and range.
    pub kind: Kind,
    /// The default, in the base unit. Not a number where a storage parameter falls back on a setting.
    pub default: f64,
    /// Whether a change needs a restart.
    pub needs_restart: bool,
}

impl Definition {
    /// Checks a written value and gives it in the base unit.
    pub fn parse(&self, value: &Value) -> Result<f64, ParameterError> {
        let text = value.to_string().trim().to_ascii_lowercase();
        let switch = match text.as_str() {
            "on" | "true" | "yes" | "1" | "t" | "y" => Some("on"),
            "off" | "false" | "no" | "0" | "f" | "n" => Some("off"),
            _ => None,
        };
        let number = match self.kind {
            Kind::Bool => switch.map(|switch| f64::from(switch == "on")),
            Kind::Choice(words) => words.iter().position(|word| *word == switch.unwrap_or(&text)).map(|at| at as f64),
            Kind::Int(unit, min, max) => {
                unit.parse_as_server(&text).map(f64::round_ties_even).filter(|n| (min..=max).contains(n))
            }
            Kind::Real(unit, min, max) => unit.parse_as_server(&text).filter(|n| (min..=max).contains(n)),
        };
        number.ok_or_else(|| ParameterError::Invalid {
            name: self.name,
            value: value.to_string(),
            allowed: self.allowed(),
        })
    }

    /// A number in the base unit, written as `SHOW` would write it.
    pub fn show(&self, number: f64) -> Value {
        match self.kind {
            Kind::Bool => Value::Bool(number != 0.0),
            Kind::Choice(words) => words.get(number as usize).copied().unwrap_or_default().into(),
            Kind::Int(unit, ..) | Kind::Real(unit, ..) => {
                let (units, base) = unit.scale();
                match units.iter().find(|(_, size)| number > 0.0 && (number * base / size).fract() == 0.0) {
                    Some((name, size)) => Value::Text(format!("{}{name}", number * base / size)),
                    None if number.fract() == 0.0 => Value::Int(number as i64),
                    None => Value::Real(number),
                }
            }
        }
    }

    /// The values it takes, in words.
    pub fn allowed(&self) -> String {
        match self.kind {
            Kind::Bool => "on or off".to_owned(),
            Kind::Choice(words) => format!("one of {}", words.join(", ")),
            Kind::Int(_, min, max) | Kind::Real(_, min, max) => {
                format!("a value from {} to {}", self.show(min), self.show(max))
            }
        }
    }
}

/// Why a setting or storage parameter was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ParameterError {
    /// No version has it, or vacsim has no use for it.
    #[error("unknown {what} {name:?}{}", suggestion.map(|name| format!("; did you mean {name:?}?")).unwrap_or_default())]
    Unknown {
        /// "setting" or "storage parameter".
        what: &'static str,
        /// The name as written.
        name: String,
        /// The nearest known name.
        suggestion: Option<&'static str>,
    },
    /// Only other versions have it.
    #[error("PostgreSQL {major} has no {name}; remove it, or choose a version from {first} to {last}")]
    NotInVersion {
        /// The parameter.
        name: &'static str,
        /// The version asked for.
        major: Major,
        /// The first modelled version that has it.
        first: u8,
        /// The last.
        last: u8,
    },
    /// The value is of the wrong type or out of range.
    #[error("{name} cannot be {value:?}; give {allowed}")]
    Invalid {
        /// The parameter.
        name: &'static str,
        /// The value as written.
        value: String,
        /// The values it takes.
        allowed: String,
    },
}

/// The known name that a mistyped one most likely stands for.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.to_lowercase().chars().take(128).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let part = if name.len() >= 4 && candidate.contains(&name) { 0.5 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&name, &candidate) + part
    };
    known
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate))
        .filter(|(score, _)| *score >= 0.5)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, candidate)| candidate)
}

/// What ends the message about a name that is not known: it offers the nearest, or else all if they are few.
pub fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match closest(name, known.iter().copied()) {
        Some(nearest) => format!("; did you mean {nearest:?}?"),
        None if (1..=30).contains(&known.len()) => format!("; choose from {}", known.join(", ")),
        None => String::new(),
    }
}

/// Finds a name in a table of definitions.
pub(crate) fn look_up<K: Copy>(
    table: &'static [(K, Definition)],
    what: &'static str,
    name: &str,
    major: Major,
) -> Result<(K, &'static Definition), ParameterError> {
    let rows: Vec<_> = table.iter().filter(|(_, row)| row.name.eq_ignore_ascii_case(name.trim())).collect();
    if let Some((key, row)) = rows.iter().find(|(_, row)| row.versions.contains(&major.number())) {
        return Ok((*key, row));
    }
    Err(match (rows.first(), rows.last()) {
        (Some((_, first)), Some((_, last))) => ParameterError::NotInVersion {
            name: first.name,
            major,
            first: *first.versions.start(),
            last: *last.versions.end(),
        },
        _ => {
            let suggestion = closest(name, table.iter().map(|(_, row)| row.name));
            ParameterError::Unknown { what, name: name.to_owned(), suggestion }
        }
    })
}

/// Declares an enum of parameters and the table of their definitions.
macro_rules! parameters {
    ($(#[$doc:meta])* $enum:ident, $what:literal;
     $($variant:ident $name:literal $([$versions:expr, $kind:expr, $default:expr, $restart:expr])+)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $enum {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        const COUNT: usize = [$($name),*].len();
        static TABLE: &[($enum, Definition)] = &[$($(
            ($enum::$variant, Definition {
                name: $name, versions: $versions, kind: $kind, default: $default as f64, needs_restart: $restart,
            }),
        )+)*];

        impl $enum {
            /// Its name in PostgreSQL.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Finds a name, in any letter case, among those that a version has.
            pub fn find(name: &str, major: Major) -> Result<(Self, &'static Definition), ParameterError> {
                crate::parameter::look_up(TABLE, $what, name, major)
            }

            /// All that a version has.
            pub fn all(major: Major) -> impl Iterator<Item = (Self, &'static Definition)> {
                TABLE.iter().filter(move |(_, row)| row.versions.contains(&major.number())).map(|(key, row)| (*key, row))
            }
        }
    };
}
pub(crate) use parameters;

pub(crate) const INT_MAX: f64 = 2_147_483_647.0;
pub(crate) const ALL: RangeInclusive<u8> = 13..=19;

pub(crate) const fn count(min: f64, max: f64) -> Kind {
    Kind::Int(Unit::None, min, max)
}

pub(crate) const fn ratio(max: f64) -> Kind {
    Kind::Real(Unit::None, 0.0, max)
}
