//! A JSON value that is split only where it is read and copied only where it is edited.

mod convert;
mod edit;
pub mod frames;
pub(crate) mod scan;
mod validate;
mod write;

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::{Arc, OnceLock};

use arcstr::Substr;

use crate::pointer;
pub(crate) use write::write_string;

/// A JSON value that keeps its key order and the spelling of its numbers.
///
/// A clone takes constant time and shares all that neither side edits. Indexing never fails: whatever is
/// absent reads as null.
///
/// ```
/// use sartor_manifest::Json;
///
/// let before = Json::parse(r#"{"metadata": {"name": "web"}}"#).unwrap();
/// let mut after = before.clone();
/// after.child("metadata").child("labels").set("tier", "edge");
/// assert_eq!(after["metadata"]["labels"]["tier"].as_str(), Some("edge"));
/// assert!(before["metadata"]["labels"]["tier"].is_null());
/// ```
#[derive(Clone, Default)]
pub struct Json(Repr);

#[derive(Clone, Default)]
enum Repr {
    #[default]
    Null,
    Bool(bool),
    Number(Substr),
    String(Substr),
    Array(Arc<Lazy<Json>>),
    Object(Arc<Lazy<Member>>),
}

/// A key of an object with its value.
#[derive(Clone, Debug)]
pub struct Member {
    key: Substr,
    /// The member's value.
    pub value: Json,
}

impl Member {
    /// The member's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Its key and its value.
    pub fn pair(&self) -> (&str, &Json) {
        (&self.key, &self.value)
    }
}

/// A container's children, split from its text on first use. An edit drops the text.
#[derive(Clone)]
struct Lazy<T> {
    text: Option<Substr>,
    children: OnceLock<Vec<T>>,
}

trait Child: Clone {
    /// Reads the child at `at`, and gives the position after it.
    fn read(text: &Substr, at: usize) -> (Self, usize);
}

impl<T: Child> Lazy<T> {
    fn unread(text: Substr) -> Arc<Self> {
        Arc::new(Self { text: Some(text), children: OnceLock::new() })
    }

    fn of(children: Vec<T>) -> Arc<Self> {
        Arc::new(Self { text: None, children: children.into() })
    }

    fn children(&self) -> &Vec<T> {
        self.children.get_or_init(|| {
            let mut children = Vec::with_capacity(8);
            let Some(text) = &self.text else { return children };
            let mut at = scan::skip_space(text.as_bytes(), 1);
            while at + 1 < text.len() {
                let (child, end) = T::read(text, at);
                children.push(child);
                at = scan::after_separator(text.as_bytes(), end);
            }
            children
        })
    }

    fn is_same(self: &Arc<Self>, other: &Arc<Self>) -> bool {
        Arc::ptr_eq(self, other) || (self.text.is_some() && self.text == other.text)
    }
}

/// `a == b`, mostly without calling `memcmp`, which is slow in WebAssembly. Clones share their bytes.
#[inline(always)]
fn same_text(a: &str, b: &str) -> bool {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    a.len() == b.len() && (a.as_ptr() == b.as_ptr() || (a.first() == b.first() && a == b))
}

fn read_string(text: &Substr, at: usize) -> (Substr, usize) {
    let (end, escaped) = scan::string_end(text.as_bytes(), at);
    let decoded = escaped.then(|| serde_json::from_str::<String>(&text[at..end]).ok()).flatten();
    (decoded.map_or_else(|| text.substr(at + 1..end - 1), Substr::from), end)
}

impl Child for Json {
    fn read(text: &Substr, at: usize) -> (Self, usize) {
        let bytes = text.as_bytes();
        let container = || {
            let end = if at == 0 { bytes.len() } else { scan::container_end(bytes, at) };
            (text.substr(at..end), end)
        };
        let (repr, end) = match bytes.get(at) {
            Some(b'"') => {
                let (string, end) = read_string(text, at);
                (Repr::String(string), end)
            }
            Some(b'{') => {
                let (text, end) = container();
                (Repr::Object(Lazy::unread(text)), end)
            }
            Some(b'[') => {
                let (text, end) = container();
                (Repr::Array(Lazy::unread(text)), end)
            }
            Some(b't') => (Repr::Bool(true), at + 4),
            Some(b'f') => (Repr::Bool(false), at + 5),
            Some(b'n') | None => (Repr::Null, at + 4),
            Some(_) => {
                let end = scan::literal_end(bytes, at);
                (Repr::Number(text.substr(at..end)), end)
            }
        };
        (Self(repr), end)
    }
}

impl Child for Member {
    fn read(text: &Substr, at: usize) -> (Self, usize) {
        let (key, end) = read_string(text, at);
        let (value, end) = Json::read(text, scan::after_separator(text.as_bytes(), end));
        (Self { key, value }, end)
    }
}

static NULL: Json = Json::NULL;

impl Json {
    /// The null value.
    pub const NULL: Self = Self(Repr::Null);

    /// Takes text that is known to be valid JSON with no repeated key, without reading it.
    ///
    /// Reading anything else may panic; [`Json::parse`] checks.
    pub fn from_valid(text: &str) -> Self {
        Self::read(&Substr::from(text.trim_ascii()), 0).0
    }

    /// Whether this is null, as anything absent is.
    pub fn is_null(&self) -> bool {
        matches!(self.0, Repr::Null)
    }

    /// Whether this is an object.
    pub fn is_object(&self) -> bool {
        matches!(self.0, Repr::Object(_))
    }

    /// Whether this is an array.
    pub fn is_array(&self) -> bool {
        matches!(self.0, Repr::Array(_))
    }

    /// Whether this is an object or array with something in it.
    pub fn has_children(&self) -> bool {
        !self.members().is_empty() || !self.items().is_empty()
    }

    /// The string, if this is one.
    pub fn as_str(&self) -> Option<&str> {
        match &self.0 {
            Repr::String(text) => Some(text),
            _ => None,
        }
    }

    /// The string, or `""` for anything else, which is how Kubernetes reads an absent string.
    pub fn str_or_empty(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        match self.0 {
            Repr::Bool(value) => Some(value),
            _ => None,
        }
    }

    /// The number as it is spelled, if this is one.
    pub fn as_number(&self) -> Option<&str> {
        match &self.0 {
            Repr::Number(text) => Some(text),
            _ => None,
        }
    }

    /// The integer, if this is one that fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.parse().ok()
    }

    /// An array's items. Anything else has none.
    pub fn items(&self) -> &[Json] {
        match &self.0 {
            Repr::Array(array) => array.children(),
            _ => &[],
        }
    }

    /// An object's members, in order. Anything else has none.
    pub fn members(&self) -> &[Member] {
        match &self.0 {
            Repr::Object(object) => object.children(),
            _ => &[],
        }
    }

    /// The value of `key`, telling an absent key from a null one.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.members().iter().find(|member| same_text(member.key(), key)).map(|member| &member.value)
    }

    /// The member or item that one token of a JSON Pointer names.
    pub fn step(&self, token: &str) -> Option<&Json> {
        if self.is_array() { self.items().get(pointer::index(token)?) } else { self.get(token) }
    }

    /// The value at a JSON Pointer.
    pub fn pointer(&self, pointer: &str) -> Option<&Json> {
        pointer::tokens(pointer).try_fold(self, |value, token| value.step(&token))
    }

    /// The value at a JSON Pointer, or null.
    pub fn at(&self, pointer: &str) -> &Json {
        self.pointer(pointer).unwrap_or(&NULL)
    }

    /// Whether this is `part`, but for fields that an API server's defaults may have added.
    pub fn includes(&self, part: &Json) -> bool {
        if part.is_object() && self.is_object() {
            part.members().iter().all(|member| self[member.key()].includes(&member.value))
        } else if part.is_array() && self.is_array() && self.items().len() == part.items().len() {
            self.items().iter().zip(part.items()).all(|(item, part)| item.includes(part))
        } else {
            self == part
        }
    }

    /// What to call this value's type in a message.
    pub fn type_name(&self) -> &'static str {
        match self.0 {
            Repr::Null => "null",
            Repr::Bool(_) => "a boolean",
            Repr::Number(_) => "a number",
            Repr::String(_) => "a string",
            Repr::Array(_) => "a list",
            Repr::Object(_) => "a map",
        }
    }

    /// Whether two values can be seen to be equal without a look inside a container.
    #[inline]
    pub(crate) fn shares_with(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Null, Repr::Null) => true,
            (Repr::Bool(a), Repr::Bool(b)) => a == b,
            (Repr::String(a), Repr::String(b)) | (Repr::Number(a), Repr::Number(b)) => same_text(a, b),
            (Repr::Array(a), Repr::Array(b)) => a.is_same(b),
            (Repr::Object(a), Repr::Object(b)) => a.is_same(b),
            _ => false,
        }
    }
}

impl Index<&str> for Json {
    type Output = Json;

    fn index(&self, key: &str) -> &Json {
        self.get(key).unwrap_or(&NULL)
    }
}

impl Index<usize> for Json {
    type Output = Json;

    fn index(&self, index: usize) -> &Json {
        self.items().get(index).unwrap_or(&NULL)
    }
}

/// Equality of meaning: key order and the spelling of fractions do not count.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            _ if self.shares_with(other) => true,
            (Repr::Number(a), Repr::Number(b)) => same_number(a, b),
            (Repr::Array(a), Repr::Array(b)) => a.children() == b.children(),
            (Repr::Object(a), Repr::Object(b)) => same_members(a.children(), b.children()),
            _ => false,
        }
    }
}

fn same_number(a: &str, b: &str) -> bool {
    let is_integer = |text: &str| {
        text != "-0" && text.len() <= 20 && !text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
    };
    // serde_json may round to a neighbour of the nearest float.
    let float = |text: &str| text.parse::<f64>().ok().filter(|float| float.is_finite());
    !(is_integer(a) && is_integer(b)) && float(a).is_some() && float(a) == float(b)
}

fn same_members(a: &[Member], b: &[Member]) -> bool {
    let mut positions = Positions::new(b);
    a.len() == b.len()
        && a.iter().all(|member| positions.find(member.key()).is_some_and(|at| b[at].value == member.value))
}

/// Finds keys among members in constant time while they are asked for in order, and in logarithmic time
/// otherwise.
pub(crate) struct Positions<'a> {
    members: &'a [Member],
    next: usize,
    sorted: Option<BTreeMap<&'a str, usize>>,
}

impl<'a> Positions<'a> {
    pub(crate) fn new(members: &'a [Member]) -> Self {
        Self { members, next: 0, sorted: None }
    }

    pub(crate) fn find(&mut self, key: &str) -> Option<usize> {
        let members = self.members;
        let found = if members.get(self.next).is_some_and(|member| same_text(member.key(), key)) {
            self.next
        } else if members.len() <= 32 {
            members.iter().position(|member| same_text(member.key(), key))?
        } else {
            let index = || {
                let mut sorted = BTreeMap::new();
                sorted.extend(members.iter().map(Member::key).zip(0..));
                sorted
            };
            *self.sorted.get_or_insert_with(index).get(key)?
        };
        self.next = found + 1;
        Some(found)
    }
}
