//! Builds a [`Tree`] from JSON that is known to be valid.

use std::borrow::Cow;

use super::Note;
use super::tree::{Quoting, Shape, Tree};
use crate::json::scan;

pub(super) fn read(text: &str, first_line: usize, max_depth: usize) -> Result<Tree<'_>, Note> {
    let mut tree = Tree::new(text, first_line, true, max_depth)?;
    let bytes = text.as_bytes();
    let mut slot = 0;
    loop {
        let at = scan::skip_space(bytes, slot);
        let (shape, value, end) = match bytes.get(at) {
            None => return Ok(tree),
            Some(separator @ (b',' | b':' | b'}' | b']')) => {
                slot = at + 1;
                if matches!(separator, b'}' | b']') {
                    tree.close(slot);
                }
                continue;
            }
            Some(b'{') => (Shape::Map { flow: true }, Cow::default(), at + 1),
            Some(b'[') => (Shape::List { flow: true }, Cow::default(), at + 1),
            Some(b'"') => {
                let (end, escaped) = scan::string_end(bytes, at);
                let value = if escaped {
                    Cow::Owned(serde_json::from_str(&text[at..end]).map_err(|_| Note {
                        line: tree.line_at(at),
                        message: "a string has half of a \\u surrogate pair".into(),
                    })?)
                } else {
                    Cow::Borrowed(&text[at + 1..end - 1])
                };
                (Shape::String(Quoting::Double), value, end)
            }
            Some(_) => {
                let end = scan::literal_end(bytes, at);
                // Written as YAML, it would read back as a string.
                if text[at..end].parse().is_ok_and(f64::is_infinite) {
                    let message = "a number is too large for Kubernetes; put it in quotes".into();
                    return Err(Note { line: tree.line_at(at), message });
                }
                (Shape::Literal, Cow::Borrowed(&text[at..end]), end)
            }
        };
        tree.push(shape, value, [slot, at, at, end])?;
        slot = end;
    }
}
