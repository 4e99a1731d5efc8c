//! Values that are written either as a word or as an inline table.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, de};

/// Unlike an untagged enum, it passes on the table's own errors, such as an unknown key.
#[derive(Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub(super) enum Form<K> {
    Word(String),
    Keys(K),
}

impl<'de, K: Deserialize<'de>> Deserialize<'de> for Form<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<K>(PhantomData<K>);
        impl<'de, K: Deserialize<'de>> de::Visitor<'de> for Either<K> {
            type Value = Form<K>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a word in quotes, or keys in braces")
            }
            fn visit_str<E>(self, word: &str) -> Result<Form<K>, E> {
                Ok(Form::Word(word.to_owned()))
            }
            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Form<K>, A::Error> {
                K::deserialize(MapAccessDeserializer::new(map)).map(Form::Keys)
            }
        }
        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// The one choice that was made, unless there are none or several.
pub(super) fn only_one<T>(choices: impl IntoIterator<Item = Option<T>>) -> Option<T> {
    let mut made = choices.into_iter().flatten();
    made.next().filter(|_| made.next().is_none())
}
