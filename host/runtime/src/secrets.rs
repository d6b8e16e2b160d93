//! Keeps a Secret's values out of what is shown to people.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sartor_manifest::pointer;

use crate::Json;

/// What stands in place of a secret value.
pub const REDACTED: &str = "(hidden)";

/// Where a Secret holds values. kubectl keeps a copy of them all in the annotation.
const PLACES: [&str; 3] =
    ["/data/*", "/stringData/*", "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration"];

/// Shorter texts are left in messages, where hiding them would garble every other word.
const SHORTEST: usize = 4;

/// Whether `object` is a Secret.
pub fn is_secret(object: &Json) -> bool {
    object["kind"] == "Secret"
}

/// The JSON Pointers of a Secret's values. Other objects have none.
pub fn places(object: &Json) -> Vec<String> {
    PLACES.iter().filter(|_| is_secret(object)).flat_map(|place| pointer::expand(object, place)).collect()
}

/// `message` without any value of `object`, if that is a Secret: whole or by line, encoded or not.
pub fn scrub(mut message: String, object: &Json) -> String {
    let mut values = Vec::new();
    for place in places(object) {
        let value = object.at(&place);
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let decoded = BASE64_STANDARD.decode(&text).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        for text in decoded.into_iter().chain([text]) {
            values.extend(text.lines().map(|line| line.trim().to_owned()));
            values.push(Json::from(text).to_string().trim_matches('"').to_owned());
        }
    }
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    for value in values.iter().filter(|value| value.len() >= SHORTEST) {
        message = message.replace(value, REDACTED);
    }
    message
}
