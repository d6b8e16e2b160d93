//! Writes a [`Json`] as text, copying unedited parts whole.

use std::fmt;

use super::{Json, Repr, scan};

impl Json {
    /// Appends the value as JSON, with no white space beyond what its source had.
    pub fn write(&self, out: &mut String) {
        if let Some(source) = self.source() {
            return out.push_str(source);
        }
        match &self.0 {
            Repr::Null => out.push_str("null"),
            Repr::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Repr::Number(text) => out.push_str(text),
            Repr::String(text) => write_string(text, out),
            Repr::Array(array) => {
                out.push('[');
                for (index, item) in array.children().iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    item.write(out);
                }
                out.push(']');
            }
            Repr::Object(object) => {
                out.push('{');
                for (index, member) in object.children().iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    write_string(member.key(), out);
                    out.push(':');
                    member.value.write(out);
                }
                out.push('}');
            }
        }
    }

    /// The value as JSON, borrowed if it is an unedited container.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        self.source().map(Into::into).unwrap_or_else(|| {
            let mut out = String::with_capacity(if self.has_children() { 1024 } else { 0 });
            self.write(&mut out);
            out.into()
        })
    }

    fn source(&self) -> Option<&str> {
        match &self.0 {
            Repr::Array(array) => array.text.as_deref(),
            Repr::Object(object) => object.text.as_deref(),
            _ => None,
        }
    }
}

pub(crate) fn write_string(text: &str, out: &mut String) {
    if scan::first_to_escape(text.as_bytes()).is_some() {
        out.push_str(&serde_json::to_string(text).expect("any string serialises"));
    } else {
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
