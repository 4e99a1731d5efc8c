//! From parsed TOML to the scenario's types.
//!
//! The `toml` crate's own deserializer is strict and speaks of Rust's types. This one takes keys and words in any
//! letter case, `1e6` as a whole number and one item for a list, and its errors know the path to their key.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Expected, IntoDeserializer, Unexpected, Visitor};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{ScenarioError, Segment, Within};

type Result<T> = std::result::Result<T, ScenarioError>;

impl de::Error for ScenarioError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    fn invalid_type(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Str(text) => format!("the text {text:?}"),
            Unexpected::Signed(number) => number.to_string(),
            Unexpected::Float(number) => number.to_string(),
            Unexpected::Bool(value) => value.to_string(),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "a table of keys".to_owned(),
            other => other.to_string(),
        };
        let wanted = wanted.to_string();
        let wanted = match wanted.as_str() {
            "u32" => "a whole number from 0 to 4_294_967_295",
            "u64" => "a whole number, 0 or more",
            "i64" => "a whole number",
            "f64" => "a number",
            "a boolean" => "true or false",
            "a string" => "text in quotes",
            other if other == "a map" || other.starts_with("struct ") => "a table of keys",
            other => other,
        };
        Self::new(format_args!("expected {wanted}, not {found}"))
    }

    fn invalid_value(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        Self::invalid_type(found, wanted)
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", word, known.iter().copied())
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        let is_setting = vacsim_pg::Major::all().any(|major| vacsim_pg::Setting::find(key, major).is_ok());
        let error = if is_setting {
            Self::new(format_args!("unknown key {key:?}; put it under [settings], or in a table's options"))
        } else {
            Self::unknown("key", key, known.iter().copied())
        };
        error.blaming_key()
    }

    fn missing_field(key: &'static str) -> Self {
        let example = if key == "format" { "; a scenario starts with `format = 1`" } else { "" };
        Self::new(format_args!("the key `{key}` is missing{example}"))
    }
}

/// A value of the document.
#[derive(Clone, Copy)]
pub(super) struct Node<'a>(pub(super) &'a DeValue<'a>);

/// Every whole number up to this is exact as a float.
const EXACT_FLOAT: f64 = (1u64 << 53) as f64;

impl Node<'_> {
    /// People quote numbers: `postgres = "17"`.
    fn quoted_number(self) -> Option<f64> {
        self.0.as_str()?.trim().replace('_', "").parse().ok().filter(|number: &f64| number.is_finite())
    }

    fn whole_number<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0.as_float().and_then(|float| float.as_str().parse().ok()).or_else(|| self.quoted_number()) {
            Some(number) if number.fract() == 0.0 && number.abs() <= EXACT_FLOAT => visitor.visit_i64(number as i64),
            _ => de::Deserializer::deserialize_any(self, visitor),
        }
    }
}

impl<'de> de::Deserializer<'de> for Node<'_> {
    type Error = ScenarioError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let too_large = || ScenarioError::new("this number is too large");
        match self.0 {
            DeValue::String(text) => visitor.visit_str(text),
            DeValue::Integer(digits) => {
                visitor.visit_i64(i64::from_str_radix(digits.as_str(), digits.radix()).map_err(|_| too_large())?)
            }
            DeValue::Float(digits) => visitor.visit_f64(digits.as_str().parse().map_err(|_| too_large())?),
            DeValue::Boolean(value) => visitor.visit_bool(*value),
            DeValue::Datetime(moment) => visitor.visit_str(&moment.to_string()),
            DeValue::Array(items) => visitor.visit_seq(Items(items.iter().map(Spanned::get_ref).enumerate())),
            DeValue::Table(table) => visitor.visit_map(Entries::of(table, false)?),
        }
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.whole_number(visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.whole_number(visitor)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.whole_number(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.quoted_number() {
            Some(number) => visitor.visit_f64(number),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            DeValue::Array(_) => self.deserialize_any(visitor),
            only => visitor.visit_seq(Items([(0, only)].into_iter())),
        }
    }

    /// The only maps are settings and storage parameters.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            DeValue::Table(table) => visitor.visit_map(Entries::of(table, true)?),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match self.0 {
            // Serde would fill the fields from a list, by position.
            DeValue::Array(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, words: &[&str], visitor: V) -> Result<V::Value> {
        let Some(written) = self.0.as_str() else {
            return Err(ScenarioError::new(format_args!("expected a word in quotes: one of {}", words.join(", "))));
        };
        let plain = |word: &str| word.trim().to_lowercase().replace([' ', '-'], "_");
        let word = words.iter().find(|word| **word == written || plain(word) == plain(written));
        visitor.visit_enum(word.copied().unwrap_or(written).into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 u8 u16 f32 char str string bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}

struct Items<I>(I);

impl<'de, 'a, I: Iterator<Item = (usize, &'a DeValue<'a>)>> de::SeqAccess<'de> for Items<I> {
    type Error = ScenarioError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let read = |(position, item)| seed.deserialize(Node(item)).map_err(|e| e.under(Segment::Item(position)));
        self.0.next().map(read).transpose()
    }
}

/// A table's keys with their values, last first.
struct Entries<'a>(Vec<(String, &'a DeValue<'a>)>);

impl<'a> Entries<'a> {
    /// With `dotted`, `toast.name = 1`, which TOML reads as a nested table, gives the key `toast.name`.
    fn of(table: &'a DeTable<'a>, dotted: bool) -> Result<Self> {
        let mut entries = Vec::with_capacity(table.len());
        for (key, value) in table {
            match value.get_ref() {
                DeValue::Table(inner) if dotted => {
                    let joined = inner.iter().map(|(name, value)| (format!("{key}.{name}"), value.get_ref()));
                    entries.extend(joined);
                }
                value => entries.push((key.to_string(), value)),
            }
        }
        let mut seen = HashSet::new();
        if let Some((key, _)) = entries.iter().find(|(key, _)| !seen.insert(key.trim().to_lowercase())) {
            return Err(ScenarioError::new(format_args!("{key:?} is given twice; remove one")).blaming_key()).at(key);
        }
        entries.reverse();
        Ok(Self(entries))
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = ScenarioError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let read = |(key, _): &(String, _)| seed.deserialize(key.trim().to_lowercase().into_deserializer()).at(key);
        self.0.last().map(read).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (key, value) = self.0.pop().expect("serde asks for a key before its value");
        seed.deserialize(Node(value)).at(&key)
    }
}
