//! Ways into a [`Json`], and its serde and schema implementations.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::validate::{Fault, validate};
use super::{Json, Lazy, Member, Repr};
use crate::MAX_DEPTH;
use crate::text::{Document, Note};

impl Json {
    /// Checks and reads one JSON value. Of repeated keys the last wins.
    pub fn parse(text: &str) -> Result<Self, Note> {
        Ok(Document::parse_json(text)?.value().clone())
    }

    /// Checks grammar and nesting, and reads no more. For programs that never repeat a key, as API servers.
    pub fn checked(text: &str) -> Result<Self, String> {
        match validate(text.as_bytes()) {
            Ok(()) => Ok(Self::from_valid(text)),
            Err(Fault::Grammar) => Err("it is not valid JSON".into()),
            Err(Fault::Depth) => Err(format!("maps and lists nest deeper than the limit of {MAX_DEPTH}")),
        }
    }

    /// The JSON form of `value`.
    ///
    /// # Panics
    /// If it has none, as a map with keys that are not strings.
    pub fn encode(value: &impl Serialize) -> Self {
        Self::from_valid(&serde_json::to_string(value).expect("the value has a JSON form"))
    }

    /// An object of members whose keys differ.
    pub fn object<K: AsRef<str>, V: Into<Json>>(members: impl IntoIterator<Item = (K, V)>) -> Self {
        let member = |(key, value): (K, V)| Member { key: key.as_ref().into(), value: value.into() };
        Self(Repr::Object(Lazy::of(members.into_iter().map(member).collect())))
    }

    /// `{}`.
    pub fn empty_object() -> Self {
        Self(Repr::Object(Lazy::of(Vec::new())))
    }

    /// `[]`.
    pub fn empty_array() -> Self {
        Vec::new().into()
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self(Repr::String(text.into()))
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Json {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<bool> for Json {
    fn from(value: bool) -> Self {
        Self(Repr::Bool(value))
    }
}

impl From<i64> for Json {
    fn from(value: i64) -> Self {
        Self(Repr::Number(value.to_string().into()))
    }
}

impl From<Vec<Json>> for Json {
    fn from(items: Vec<Json>) -> Self {
        Self(Repr::Array(Lazy::of(items)))
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<Json>>().into()
    }
}

impl PartialEq<str> for Json {
    fn eq(&self, text: &str) -> bool {
        self.as_str() == Some(text)
    }
}

impl PartialEq<&str> for Json {
    fn eq(&self, text: &&str) -> bool {
        self == *text
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = self.text();
        serde_json::from_str::<&RawValue>(&text).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::from_valid(Box::<RawValue>::deserialize(deserializer)?.get()))
    }
}

impl schemars::JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        true.into()
    }
}
