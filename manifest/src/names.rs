//! Kubernetes' rules for names, and globs over them.

fn is_label_name(text: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(edge)
        && text.ends_with(edge)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

/// Whether `text` is a DNS subdomain, as most object names are.
pub fn is_subdomain(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('-')
            && !part.ends_with('-')
            && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

/// Refuses what cannot be the key of a label, taint or toleration.
pub fn check_key(key: &str) -> Result<(), String> {
    let valid = match key.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_label_name(name),
        None => is_label_name(key),
    };
    valid.then_some(()).ok_or_else(|| {
        format!("{key:?} is not a valid key; use an optional DNS prefix and a slash, then {LABEL_SYNTAX}")
    })
}

/// Refuses what cannot be the key of an annotation, whose prefix may have capitals.
pub fn check_annotation_key(key: &str) -> Result<(), String> {
    check_key(&key.to_ascii_lowercase()).or_else(|_| check_key(key))
}

/// Refuses what cannot be the value of a label, taint or toleration.
pub fn check_value(value: &str) -> Result<(), String> {
    (value.is_empty() || is_label_name(value))
        .then_some(())
        .ok_or_else(|| format!("{value:?} is not a valid label value; use {LABEL_SYNTAX}"))
}

const LABEL_SYNTAX: &str = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

/// Whether `pattern` has a `*` or `?`.
pub fn is_glob(pattern: &str) -> bool {
    pattern.bytes().any(|byte| matches!(byte, b'*' | b'?'))
}

/// Whether `text` fits `pattern`, in which `*` stands for any run of characters and `?` for one.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    if is_glob(pattern) { wildmatch::WildMatch::new(pattern).matches(text) } else { pattern == text }
}
