//! A JSON Schema of the scenario file, for editors.
//!
//! Keys, types and descriptions are derived from the types that read the file, and parameters come from the tables that
//! validate them. It is stricter than the reader about letter case, and knows nothing of how keys relate to each other.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, DeserializeOwned, value::StrDeserializer};
use serde_json::{Map, Value, json};
use vacsim_pg::{Definition, Kind, Major, Setting, TableOption};

use super::{Action, ColumnType, FORMAT, IndexMethod, Scenario};

impl Scenario {
    /// A JSON Schema (draft 7) of the scenario file, as indented JSON.
    pub fn json_schema() -> String {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let generator = settings.with_transform(RecursiveTransform(for_toml)).into_generator();
        let mut schema = generator.into_root_schema_for::<Self>().to_value();
        schema["title"] = json!("vacsim scenario");
        let keys = &mut schema["properties"];
        keys["format"]["const"] = json!(FORMAT);
        keys["machine"]["properties"]["storage"]["enum"] = json!(super::Machine::storage_names().collect::<Vec<_>>());
        keys["step"]["items"]["allOf"] = keys_by_action();
        for (path, words) in [
            ("/table/items/properties/columns/items/properties/type", words_of::<ColumnType>()),
            ("/table/items/properties/indexes/items/properties/method", words_of::<IndexMethod>()),
        ] {
            // The derived schema lacks the aliases.
            if let Some(Value::Object(key)) = keys.pointer_mut(path) {
                key.remove("oneOf");
                key.insert("enum".to_owned(), json!(words));
            }
        }
        format!("{schema:#}\n")
    }
}

/// TOML has no null, and an editor has no use for Rust's integer types or rustdoc's links.
fn for_toml(schema: &mut Schema) {
    let Some(keys) = schema.as_object_mut() else { return };
    keys.retain(|key, value| key != "format" && !value.is_null());
    for key in ["type", "enum", "anyOf", "oneOf"] {
        if let Some(Value::Array(choices)) = keys.get_mut(key) {
            choices.retain(|choice| !choice.is_null() && *choice != "null" && choice["type"] != "null");
        }
    }
    if let Some(Value::String(text)) = keys.get_mut("description") {
        *text = text.replace("[`", "`").replace("`]", "`");
    }
}

fn keys_by_action() -> Value {
    let rules = words_of::<Action>().iter().filter_map(|word| {
        let (needed, optional) = from_word::<Action>(word).ok()?.keys();
        let taken = [needed, optional, &["do"], &Action::COMMON_KEYS].concat();
        Some(json!({
            "if": { "properties": { "do": { "const": word } } },
            "then": { "required": needed, "propertyNames": { "enum": taken } },
        }))
    });
    rules.collect()
}

/// Stands for a time: `"90s"`, or a number of seconds.
pub(super) struct Time;
/// Stands for a major version.
pub(super) struct Version;
/// Stands for the server's settings.
pub(super) struct Settings;
/// Stands for a table's storage parameters.
pub(super) struct Options;
/// Stands for a value of `INDEX_CLEANUP`.
pub(super) struct Switch;

macro_rules! stand_ins {
    ($($name:ident => $schema:expr;)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

stand_ins! {
    Time => json_schema!({ "type": ["string", "number"], "minimum": 0, "examples": ["90s", "15min", "12h", "30d"] });
    Version => json_schema!({ "enum": Major::all().collect::<Vec<_>>() });
    Switch => json_schema!({ "enum": [true, false, "on", "off", "auto"] });
    Settings => closed(parameters(Major::all().flat_map(Setting::all).map(|(_, definition)| definition)));
    Options => options();
}

fn options() -> Schema {
    let all = || Major::all().flat_map(TableOption::all);
    let mut keys = parameters(all().map(|(_, definition)| definition));
    let of_toast = parameters(all().filter(|(option, _)| option.applies_to_toast()).map(|(_, definition)| definition));
    keys.extend(of_toast.iter().map(|(name, schema)| (format!("toast.{name}"), schema.clone())));
    // Without quotes, TOML reads `toast.name` as a nested table.
    keys.insert("toast".to_owned(), closed(of_toast).to_value());
    closed(keys)
}

fn closed(keys: Map<String, Value>) -> Schema {
    json_schema!({ "type": "object", "properties": keys, "additionalProperties": false })
}

/// Each parameter as its newest version has it. The definitions come oldest first.
fn parameters(definitions: impl Iterator<Item = &'static Definition>) -> Map<String, Value> {
    let mut spans = BTreeMap::new();
    for definition in definitions {
        spans.entry(definition.name).or_insert((*definition.versions.start(), definition)).1 = definition;
    }
    let described = spans.into_iter().map(|(name, (first, newest))| {
        let mut text = format!("PostgreSQL {first} to {}. Give {}.", newest.versions.end(), newest.allowed());
        if !newest.default.is_nan() {
            text += &format!(" The default in {} is {}.", newest.versions.end(), newest.show(newest.default));
        }
        let types: &[&str] = match newest.kind {
            Kind::Int(..) | Kind::Real(..) => &["number", "string"],
            _ => &["boolean", "string", "integer"],
        };
        (name.to_owned(), json!({ "description": text, "type": types }))
    });
    described.collect()
}

/// Every word that reads as a variant of an enum. Serde tells them only to the error for an unknown one.
fn words_of<T: DeserializeOwned>() -> &'static [&'static str] {
    from_word::<T>("").err().map_or(&[], |known| known.0)
}

fn from_word<T: DeserializeOwned>(word: &str) -> Result<T, KnownWords> {
    T::deserialize(StrDeserializer::new(word))
}

#[derive(Debug, thiserror::Error)]
#[error("expected one of {0:?}")]
struct KnownWords(&'static [&'static str]);

impl de::Error for KnownWords {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self(&[])
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self(known)
    }
}
