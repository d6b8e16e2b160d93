//! The validator, the lazy reader and the writer agree with serde_json.

#![no_main]

use sartor_fuzz::{depth, walk};
use sartor_manifest::{Json, MAX_DEPTH};
use serde::de::IgnoredAny;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(&String::from_utf8_lossy(input)));

fn check(text: &str) {
    let (checked, parsed) = (Json::checked(text), Json::parse(text));
    let is_valid =
        serde_json::from_str::<IgnoredAny>(text).is_ok() && depth(&Json::from_valid(text)) <= MAX_DEPTH;
    assert_eq!(checked.is_ok(), is_valid);
    assert!(is_valid || parsed.is_err());

    // serde_json has no value for a number beyond a float's range, or for half of a surrogate pair.
    let (true, Ok(expected)) = (is_valid, serde_json::from_str::<Value>(text)) else { return };
    for json in [checked.unwrap(), parsed.unwrap()] {
        assert_eq!(walk(&json).unwrap(), expected);
        assert_eq!(serde_json::from_str::<Value>(&touched(json).text()).unwrap(), expected);
    }
    assert_eq!(Json::from(text).text(), Value::from(text).to_string());
}

/// The same value with no source text left to copy.
fn touched(mut json: Json) -> Json {
    if json.is_array() {
        json.items_mut().iter_mut().for_each(|item| *item = touched(item.clone()));
    } else if json.is_object() {
        json.members_mut().iter_mut().for_each(|member| member.value = touched(member.value.clone()));
    }
    json
}
