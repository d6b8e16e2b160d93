//! JSON Patch (RFC 6902), applied without rebuilding the object.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Json, MAX_DEPTH, pointer};

/// The most operations that one patch may hold.
pub const MAX_OPERATIONS: usize = 50_000;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Op {
    Add,
    Remove,
    Replace,
    Move,
    Copy,
    Test,
}

#[derive(Deserialize)]
struct Operation<'a> {
    op: Op,
    #[serde(borrow)]
    path: Cow<'a, str>,
    from: Option<String>,
    #[serde(default, borrow, deserialize_with = "present")]
    value: Option<&'a RawValue>,
}

/// Tells `"value": null` from no value.
fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

/// The result of `patch` on `object`. Its `move` and `copy` operations may carry `max_copied` bytes in all.
pub fn apply(object: &Json, patch: &str, max_copied: usize) -> Result<Json, String> {
    let operations: Vec<Operation> =
        serde_json::from_str(patch).map_err(|error| format!("it is not a JSON Patch: {error}"))?;
    if operations.len() > MAX_OPERATIONS {
        return Err(format!("it has {} operations, and the limit is {MAX_OPERATIONS}", operations.len()));
    }
    let mut result = object.clone();
    let mut allowance = max_copied;
    for operation in &operations {
        operation.apply(&mut result, &mut allowance).map_err(|why| format!("{}: {why}", operation.path))?;
    }
    Ok(result)
}

impl Operation<'_> {
    fn apply(&self, root: &mut Json, allowance: &mut usize) -> Result<(), String> {
        let path = &*self.path;
        if !path.is_empty() {
            pointer::check(path)?;
        }
        match self.op {
            Op::Add => add(root, path, self.value()?),
            Op::Remove => remove(root, path).map(drop),
            Op::Replace => replace(root, path, self.value()?),
            Op::Test if root.pointer(path) == Some(&self.value()?) => Ok(()),
            Op::Test => Err("the test failed".into()),
            Op::Move | Op::Copy => {
                let from = self.from.as_deref().ok_or("`from` is missing")?;
                if !from.is_empty() {
                    pointer::check(from)?;
                }
                let text = root.pointer(from).ok_or("nothing is at `from`")?.to_string();
                *allowance = allowance.checked_sub(text.len()).ok_or("it copies too much")?;
                if matches!(self.op, Op::Move) {
                    if pointer::is_within(path, from) {
                        return (path == from).then_some(()).ok_or_else(|| "it lies within `from`".into());
                    }
                    remove(root, from)?;
                }
                add(root, path, self.checked(&text)?)
            }
        }
    }

    fn value(&self) -> Result<Json, String> {
        self.checked(self.value.ok_or("`value` is missing")?.get())
    }

    fn checked(&self, value: &str) -> Result<Json, String> {
        let room = MAX_DEPTH.saturating_sub(self.path.bytes().filter(|byte| *byte == b'/').count());
        crate::text::clean_json(value, room).map_err(|note| note.message)
    }
}

const ABSENT: &str = "nothing is there";

fn parent<'a>(root: &'a mut Json, path: &'a str) -> Result<(&'a mut Json, Cow<'a, str>), String> {
    let (above, token) = pointer::split_last(path).ok_or("the path is empty")?;
    let parent = root.pointer_mut(above).ok_or_else(|| format!("its parent {above} does not exist"))?;
    if parent.is_object() || parent.is_array() {
        Ok((parent, token))
    } else {
        Err(format!("its parent {above} is {}", parent.type_name()))
    }
}

/// Sets a key, or inserts into a list.
pub fn add(root: &mut Json, path: &str, value: Json) -> Result<(), String> {
    if path.is_empty() {
        return replace(root, path, value);
    }
    let (parent, token) = parent(root, path)?;
    if parent.is_object() {
        parent.set(&token, value);
        return Ok(());
    }
    let items = parent.items_mut();
    let at = if token == "-" { Some(items.len()) } else { pointer::index(&token) };
    let at = at.filter(|at| *at <= items.len());
    items.insert(at.ok_or_else(|| format!("the list has {} items", items.len()))?, value);
    Ok(())
}

/// Removes something that exists.
pub fn remove(root: &mut Json, path: &str) -> Result<Json, String> {
    let (parent, token) = parent(root, path)?;
    let removed = if parent.is_object() {
        parent.remove(&token)
    } else {
        let items = parent.items_mut();
        pointer::index(&token).filter(|at| *at < items.len()).map(|at| items.remove(at))
    };
    removed.ok_or_else(|| ABSENT.into())
}

/// Replaces something that exists.
pub fn replace(root: &mut Json, path: &str, value: Json) -> Result<(), String> {
    *root.pointer_mut(path).ok_or(ABSENT)? = value;
    Ok(())
}

/// Makes the field at `path` be `value`, or absent. Missing parents are made as maps.
pub fn put(root: &mut Json, path: &str, value: Option<&Json>) {
    match value {
        _ if root.pointer(path) == value => {}
        Some(value) => {
            let place = pointer::tokens(path).fold(root, |parent, key| match pointer::index(&key) {
                Some(at) if at < parent.items().len() => &mut parent.items_mut()[at],
                _ => parent.child(&key),
            });
            *place = value.clone();
        }
        None => drop(remove(root, path)),
    }
}

/// A JSON Patch or merge patch that an API server applies to this version of `stored` alone.
pub fn pinned(mut patch: Json, stored: &Json) -> Json {
    const PATH: &str = "/metadata/resourceVersion";
    if patch.is_array() {
        // Replacing it with a stale version gives 409, where a failed `test` would give 422.
        let mut pin = Json::object([("op", "replace"), ("path", PATH)]);
        pin.set("value", stored.at(PATH).clone());
        patch.items_mut().push(pin);
    } else {
        put(&mut patch, PATH, stored.pointer(PATH));
    }
    patch
}
