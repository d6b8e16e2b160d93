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

/// Where a kubeconfig holds credentials.
const KUBECONFIG_PLACES: [&str; 1] = ["/users/*/user/*"];

fn patterns(object: &Json) -> &'static [&'static str] {
    match object["kind"].str_or_empty() {
        "Secret" => &PLACES,
        "Config" => &KUBECONFIG_PLACES,
        _ => &[],
    }
}

/// Whether `object` is a Secret or a kubeconfig.
pub fn holds_any(object: &Json) -> bool {
    !patterns(object).is_empty()
}

fn places(object: &Json) -> Vec<String> {
    // A field that is mistakenly no map is secret as a whole.
    let whole = |pattern: &&str| {
        pattern.strip_suffix("/*").filter(|map| object.at(map).as_str().is_some()).map(String::from)
    };
    patterns(object)
        .iter()
        .flat_map(|pattern| pointer::expand(object, pattern).into_iter().chain(whole(pattern)))
        .collect()
}

/// Two versions of an object with every secret value hidden. Values that differ still do.
pub fn masked(before: &Json, after: &Json) -> (Json, Json) {
    let mask = |object: &Json, other: &Json, if_different: &str| {
        let mut masked = object.clone();
        for place in places(object) {
            let differs = other.pointer(&place).is_some_and(|value| value != object.at(&place));
            masked
                .pointer_mut(&place)
                .into_iter()
                .for_each(|value| *value = if differs { if_different } else { REDACTED }.into());
        }
        masked
    };
    (mask(before, after, "(hidden, old)"), mask(after, before, "(hidden, new)"))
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
