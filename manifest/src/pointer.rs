//! JSON Pointers (RFC 6901).

use std::borrow::Cow;

use crate::Json;

/// The unescaped tokens of a pointer.
pub fn tokens(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    // By bytes, since `split` is slow to start on texts this short.
    let slash = |text: &str| text.bytes().position(|byte| byte == b'/');
    let mut rest = slash(pointer).map(|at| &pointer[at + 1..]);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = slash(text);
        rest = end.map(|at| &text[at + 1..]);
        let token = &text[..end.unwrap_or(text.len())];
        Some(if token.bytes().any(|byte| byte == b'~') {
            token.replace("~1", "/").replace("~0", "~").into()
        } else {
            token.into()
        })
    })
}

/// Appends one token to a pointer, escaped.
pub fn push(pointer: &mut String, token: &str) {
    pointer.push('/');
    if token.bytes().any(|byte| matches!(byte, b'~' | b'/')) {
        pointer.push_str(&token.replace('~', "~0").replace('/', "~1"));
    } else {
        pointer.push_str(token);
    }
}

/// `pointer` with one more token.
pub fn join(pointer: &str, token: &str) -> String {
    let mut joined = pointer.to_owned();
    push(&mut joined, token);
    joined
}

/// The parent's pointer and the last token, unless `pointer` is the root.
pub fn split_last(pointer: &str) -> Option<(&str, Cow<'_, str>)> {
    let (parent, last) = pointer.split_at(pointer.rfind('/')?);
    Some((parent, tokens(last).next()?))
}

/// Whether `pointer` is `ancestor` or lies below it.
pub fn is_within(pointer: &str, ancestor: &str) -> bool {
    pointer.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A token as an array index: digits, with no leading zero.
pub fn index(token: &str) -> Option<usize> {
    (token == "0" || !token.starts_with(['0', '+'])).then(|| token.parse().ok())?
}

/// Refuses text that is not a pointer to something inside a document.
pub fn check(pointer: &str) -> Result<(), String> {
    if pointer.starts_with('/') {
        Ok(())
    } else {
        Err(format!("{pointer:?} is not a JSON Pointer; write it as /spec/field, with a leading slash"))
    }
}

/// The pointers that exist in `root` and fit `pattern`, in which a `*` token stands for any key or index.
pub fn expand(root: &Json, pattern: &str) -> Vec<String> {
    if !pattern.contains('*') {
        return root.pointer(pattern).map(|_| pattern.to_owned()).into_iter().collect();
    }
    let mut found = vec![(String::new(), root)];
    for token in tokens(pattern) {
        let mut next = Vec::new();
        for (path, value) in found {
            if token == "*" {
                next.extend(value.members().iter().map(|member| (join(&path, member.key()), &member.value)));
                next.extend(value.items().iter().zip(0..).map(|(item, at)| (format!("{path}/{at}"), item)));
            } else {
                next.extend(value.step(&token).map(|child| (join(&path, &token), child)));
            }
        }
        found = next;
    }
    found.into_iter().map(|(path, _)| path).collect()
}

/// A pointer as people write a field: `spec.containers[0].image`.
pub fn dotted(pointer: &str) -> String {
    let mut field = String::new();
    for token in tokens(pointer) {
        if index(&token).is_some() || token.contains(['.', '/']) {
            field.push_str(&format!("[{token}]"));
        } else {
            field.push_str(if field.is_empty() { "" } else { "." });
            field.push_str(&token);
        }
    }
    field
}
