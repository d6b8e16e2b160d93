//! Reads typed settings from JSON, with errors that name the field.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use crate::{Json, pointer};

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Invalid {
    /// Where it is, as a JSON Pointer.
    pub path: String,
    /// What is wrong, and what to write instead.
    pub message: String,
}

impl Invalid {
    /// An error about the setting at `path`.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    /// The same error, seen from an enclosing value in which this one is at `prefix`.
    #[must_use]
    pub fn under(mut self, prefix: &str) -> Self {
        self.path.insert_str(0, prefix);
        self
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", pointer::dotted(&self.path))?;
        }
        f.write_str(&self.message)
    }
}

/// Runs `check` on each item of the list at `path`, and places its error there.
pub fn each<T, U>(
    path: &str,
    items: impl IntoIterator<Item = T>,
    mut check: impl FnMut(T) -> Result<U, Invalid>,
) -> Result<Vec<U>, Invalid> {
    let place = |(item, at)| check(item).map_err(|error| error.under(&format!("{path}/{at}")));
    items.into_iter().zip(0..).map(place).collect()
}

/// `value` without its null members, which Kubernetes takes as absent. What is under a `spared` key stays.
pub fn without_nulls(value: &Json, spared: &str) -> Json {
    if value.is_array() {
        return value.items().iter().map(|item| without_nulls(item, spared)).collect();
    } else if !value.is_object() {
        return value.clone();
    }
    Json::object(value.members().iter().filter(|member| !member.value.is_null()).map(|member| {
        (
            member.key(),
            if member.key() == spared { member.value.clone() } else { without_nulls(&member.value, spared) },
        )
    }))
}

/// Reads a `T` from JSON text.
pub fn decode<T: DeserializeOwned>(json: &str) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(explain)
}

fn explain(error: serde_path_to_error::Error<serde_json::Error>) -> Invalid {
    let mut path = String::new();
    for segment in error.path() {
        match segment {
            Segment::Seq { index } => pointer::push(&mut path, &index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => pointer::push(&mut path, key),
            Segment::Unknown => {}
        }
    }
    // The position is one in the JSON, which the user never sees.
    let full = error.inner().to_string();
    let message = full.rsplit_once(" at line ").map_or(&*full, |(message, _)| message);
    let mut message = message.replace("a sequence", "a list").replace("type: sequence", "type: list");
    for integer in ["i64", "u64", "i32", "u32", "u16", "u8"] {
        message = message.replace(&format!("expected {integer}"), "expected an integer");
    }
    if let Some((found, _)) = message.split_once("expected struct ") {
        message = format!("{found}expected a map");
    }
    if message.starts_with("unknown ") {
        let mut names = message.split('`').skip(1).step_by(2);
        let hint = suggestion(names.next().unwrap_or_default(), names);
        message = message.replacen("unknown variant", "unknown value", 1) + &hint;
    } else if message.ends_with("expected a string") && message.contains('`') {
        message.push_str("; put the value in quotes");
    }
    Invalid { path, message }
}

/// "; did you mean `x`?" if one of `known` is close to `typed`, and otherwise nothing.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let typed = typed.to_ascii_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro(&typed, &name.to_ascii_lowercase()), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score > 0.75 => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}

/// A list that may be written as its only item.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: serde::Deserialize<'de>> serde::Deserialize<'de> for OneOrMany<T> {
    // By hand, since an untagged enum would hide which field is wrong.
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
        use serde::de::{Deserialize, Error, MapAccess, SeqAccess, Visitor};

        struct Either<T>(std::marker::PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
                Ok(Vec::new())
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(StrDeserializer::new(text))?])
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list))
            }
        }
        from.deserialize_any(Either(std::marker::PhantomData)).map(Self)
    }
}

impl<T: schemars::JsonSchema> schemars::JsonSchema for OneOrMany<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("OneOrMany_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [generator.subschema_for::<Vec<T>>(), generator.subschema_for::<T>()]})
    }
}
