//! Random values, and random patches that apply to them.

use fastrand::Rng;
use serde_json::{Value, json};

pub const KEYS: [&str; 10] = ["name", "image", "a/b", "x~y", "on", "8080", "with space", "é", "k: v", "env"];

#[rustfmt::skip]
const STRINGS: [&str; 40] = [
    "web", "nginx:1.25", "--v=4", "--v=2", "", " ", "yes", "No", "null", "0755", "1e3", "1.10", "12:30", "2024-01-02",
    "a: b", "a #b", "#", "- x", "-", "[1]", "{a}", "*a", "&a", "it's", "say \"hi\"", "back\\", "\\\"}]", "日本語",
    "one\ntwo\n", "one\nthree\n", "no end\nof line", "kept\n\n\n", " lead\nx", "trail \nx\n", "\ttab", "cr\r\nlf",
    "\u{0}\u{85}\u{2028}", "a\n---\nb\n", "<<", "a long string that crosses more than one block of { the [ scanner",
];

pub fn scalar(rng: &mut Rng) -> Value {
    match rng.u8(..10) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.choice([json!(0), json!(-7), json!(i64::MAX), json!(u64::MAX), json!(1.5)]).unwrap(),
        _ => rng.choice(STRINGS).unwrap().into(),
    }
}

pub fn any(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 1 } else { 4 }) {
        2 => map(rng, depth - 1),
        3 => (0..rng.u8(..4)).map(|_| any(rng, depth - 1)).collect(),
        _ => scalar(rng),
    }
}

pub fn map(rng: &mut Rng, depth: u8) -> Value {
    (0..rng.u8(..5)).map(|_| (rng.choice(KEYS).unwrap(), any(rng, depth))).collect()
}

fn pointers(value: &Value, path: String, found: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => map.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, child)| (at.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    for (token, child) in children.into_iter().filter(|(token, _)| token != "witness") {
        pointers(child, sartor_manifest::pointer::join(&path, &token), found);
    }
    found.push(path);
}

/// Up to four operations, and what json-patch makes of `value` with them.
pub fn patch(rng: &mut Rng, value: &Value) -> (Vec<Value>, Value) {
    let mut result = value.clone();
    let mut operations = Vec::new();
    for _ in 0..rng.u8(1..5) {
        let mut paths = Vec::new();
        pointers(&result, String::new(), &mut paths);
        let path = rng.choice(&paths).unwrap();
        let token = match result.pointer(path) {
            Some(Value::Array(items)) if rng.bool() => rng.usize(..=items.len()).to_string(),
            Some(Value::Array(_)) => "-".into(),
            _ => rng.choice(KEYS).unwrap().into(),
        };
        let inside = sartor_manifest::pointer::join(path, &token);
        let from = rng.choice(&paths).unwrap();
        let operation = match rng.u8(..8) {
            0 | 1 if !path.is_empty() => json!({"op": "remove", "path": path}),
            2 | 3 if !path.is_empty() => json!({"op": "replace", "path": path, "value": any(rng, 2)}),
            4 if !from.is_empty() => {
                json!({"op": rng.choice(["move", "copy"]), "from": from, "path": inside})
            }
            _ => json!({"op": "add", "path": inside, "value": any(rng, 2)}),
        };
        if json_patch::patch(&mut result, &[serde_json::from_value(operation.clone()).unwrap()]).is_ok() {
            operations.push(operation);
        }
    }
    (operations, result)
}
