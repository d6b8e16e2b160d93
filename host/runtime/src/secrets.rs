//! Keeps the values of Secrets, and the credentials in kubeconfigs, out of what is shown to people.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sartor_manifest::{Member, pointer};

use crate::Json;

/// What stands in place of a secret value.
pub const REDACTED: &str = "(hidden)";

/// Shorter texts are left in messages, where hiding them would garble every other word.
const SHORTEST: usize = 4;

/// A pattern of maps, and which of their members are secret.
type Holder = (&'static str, fn(&Member) -> bool);

/// kubectl keeps a copy of all values in this annotation.
fn is_last_applied(member: &Member) -> bool {
    member.key() == "kubectl.kubernetes.io/last-applied-configuration"
}

fn is_kubeconfig_with_credentials(member: &Member) -> bool {
    let text = member.value.str_or_empty();
    let has_key =
        |key| text.match_indices(key).any(|(at, key)| text[at + key.len()..].starts_with([':', '"', '\\']));
    text.contains("clusters")
        && has_key("users")
        && ["token", "password", "client-key-data"].into_iter().any(has_key)
}

fn holders(object: &Json) -> &'static [Holder] {
    const ANNOTATIONS: &str = "/metadata/annotations";
    match object["kind"].str_or_empty() {
        "Secret" => &[("/data", |_| true), ("/stringData", |_| true), (ANNOTATIONS, is_last_applied)],
        "Config" => &[("/users/*/user", |_| true)],
        "ConfigMap" if object["data"].members().iter().any(is_kubeconfig_with_credentials) => {
            &[("/data", is_kubeconfig_with_credentials), (ANNOTATIONS, is_last_applied)]
        }
        _ => &[],
    }
}

/// Whether `object` is a Secret or a kubeconfig, or holds a kubeconfig with credentials.
pub fn holds_any(object: &Json) -> bool {
    !holders(object).is_empty()
}

fn maps(object: &Json) -> impl Iterator<Item = (String, fn(&Member) -> bool)> {
    let expanded = |(pattern, is_secret): &'static Holder| {
        pointer::expand(object, pattern).into_iter().map(|path| (path, *is_secret))
    };
    holders(object).iter().flat_map(expanded)
}

/// Two versions of an object with every secret value hidden. Values that differ still do.
pub fn masked(before: &Json, after: &Json) -> (Json, Json) {
    let mask = |object: &Json, other: &Json, if_different: &str| {
        let hide = |value: &mut Json, other: Option<&Json>| {
            *value = if other.is_some_and(|other| other != value) { if_different } else { REDACTED }.into();
        };
        let mut masked = object.clone();
        for (path, is_secret) in maps(object) {
            match masked.pointer_mut(&path) {
                Some(map) if map.is_object() => {
                    let others: HashMap<_, _> = other.at(&path).members().iter().map(Member::pair).collect();
                    for member in map.members_mut().iter_mut().filter(|member| is_secret(member)) {
                        let other = others.get(member.key()).copied();
                        hide(&mut member.value, other);
                    }
                }
                // A field that is mistakenly no map is secret as a whole.
                Some(whole) if !whole.is_null() => hide(whole, other.pointer(&path)),
                _ => {}
            }
        }
        masked
    };
    (mask(before, after, "(hidden, old)"), mask(after, before, "(hidden, new)"))
}

/// `message` without any secret value of `object`: whole or by line, encoded or not.
pub fn scrub(mut message: String, object: &Json) -> String {
    let secret_values = maps(object).flat_map(|(path, is_secret)| {
        let map = object.at(&path);
        let members =
            map.members().iter().filter(move |member| is_secret(member)).map(|member| &member.value);
        members.chain(Some(map).filter(|whole| !whole.is_object() && !whole.is_null()))
    });
    let mut values = Vec::new();
    for value in secret_values {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let decoded = BASE64_STANDARD.decode(&text).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        for text in decoded.into_iter().chain([text]) {
            values.extend(text.lines().map(|line| line.trim().to_owned()));
            values.push(Json::from(text).to_string().trim_matches('"').to_owned());
        }
    }
    values.retain(|value| value.len() >= SHORTEST && message.contains(value));
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    for value in &values {
        message = message.replace(value, REDACTED);
    }
    message
}
