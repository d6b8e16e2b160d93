//! Patches and diffs agree with json-patch. The input is a value, then a second value or operations.

#![no_main]

use sartor_fuzz::{fields, walk};
use sartor_manifest::{Json, diff, patch};
use serde_json::{Value, json};

const MAX_COPIED: usize = 1 << 14;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(fields) = fields(input) else { return };
    let Some(old) = read(fields[0]) else { return };
    for field in &fields[1..] {
        let _ = patch::apply(&old, field, MAX_COPIED);
        read(field).inspect(|new| check_diff(&old, new));
    }
    check_patch(&old, fields[1..].iter().filter_map(|field| operation(field)).collect());
});

/// A value with no float, since `1.0` equals `1` for sartor and RFC 6902, and not for serde_json.
fn read(text: &str) -> Option<Json> {
    fn is_exact(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().all(is_exact),
            Value::Object(members) => members.values().all(is_exact),
            _ => !value.is_f64(),
        }
    }
    Json::parse(text).ok().filter(|json| walk(json).is_some_and(|value| is_exact(&value)))
}

/// Reads `OP PATH ARGUMENT`, which survives mutation more often than JSON does.
fn operation(text: &str) -> Option<Value> {
    let (op, rest) = text.split_once(' ')?;
    let (path, argument) = rest.split_once(' ').unwrap_or((rest, ""));
    let value = read(argument).and_then(|json| walk(&json)).unwrap_or(argument.into());
    let mut operation = json!({"op": op, "path": path});
    match op {
        "move" | "copy" => operation["from"] = argument.into(),
        _ => operation["value"] = value,
    }
    Some(operation)
}

fn check_patch(old: &Json, operations: Value) {
    let result = patch::apply(old, &operations.to_string(), MAX_COPIED);
    if result.as_ref().is_err_and(|why| why.contains("limit") || why.contains("too much")) {
        return;
    }
    let Ok(reference) = serde_json::from_value::<json_patch::Patch>(operations.clone()) else { return };
    let mut value = walk(old).unwrap();
    let expected = json_patch::patch(&mut value, &reference).ok().map(|()| value);
    assert_eq!(result.as_ref().ok().and_then(walk), expected, "{operations} on {old}: {result:?}");
    result.iter().for_each(|new| check_diff(old, new));
}

fn check_diff(old: &Json, new: &Json) {
    let (mut value, expected) = (walk(old).unwrap(), walk(new).unwrap());
    let difference = diff::patch(old, new);
    assert_eq!(old == new, value == expected);
    assert_eq!(difference.is_none(), value == expected);
    let difference = difference.as_deref().unwrap_or("[]");
    assert_eq!(&patch::apply(old, difference, 0).unwrap(), new);
    json_patch::patch(&mut value, &serde_json::from_str::<json_patch::Patch>(difference).unwrap()).unwrap();
    assert_eq!(value, expected);
}
