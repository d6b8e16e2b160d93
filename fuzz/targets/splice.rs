//! A rewritten stream reads back as the new values. The input is any number of edits, then the stream.

#![no_main]

use sartor_fuzz::{depth, fields};
use sartor_manifest::text::{Document, edit_stream, split, to_pretty_json, to_yaml};
use sartor_manifest::{Json, MAX_DEPTH, patch, pointer};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some([edits @ .., stream]) = fields(input).as_deref() {
        check(stream, &edits[..edits.len().min(6)]);
    }
});

fn check(stream: &str, edits: &[&str]) {
    let Some(old) = values(stream) else { return };
    // Aliases can make megabytes of a few lines, which only slows the search.
    if old.iter().any(|value| value.text().len() > 1 << 14) {
        return;
    }
    let new: Vec<Json> = old.iter().map(|value| edited(value, edits)).collect();
    for (piece, new) in split(stream).iter().zip(&new) {
        let document = piece.parse().unwrap();
        assert_eq!(document.rewrite(&Json::from_valid(&document.value().text())), piece.text);
        for path in paths(document.value(), "").iter().take(8) {
            assert!(document.line_of(path) >= piece.line);
            document.item_lines(path);
            document.excerpt(path);
        }
        document.spelled();
        assert_eq!(Document::parse_yaml(&to_yaml(new)).unwrap().value(), new);
        assert_eq!(&Json::parse(&to_pretty_json(new)).unwrap(), new);
    }
    assert_eq!(edit_stream(stream, |_| {}).unwrap(), stream);
    let rewritten = edit_stream(stream, |value| *value = edited(value, edits)).unwrap();
    assert_eq!(values(&rewritten), Some(new), "{stream:?} became {rewritten:?}");
}

fn values(stream: &str) -> Option<Vec<Json>> {
    split(stream).iter().map(|piece| Some(piece.parse().ok()?.value().clone())).collect()
}

/// Each edit is a byte for the action, a byte for the place, and a value. The root keeps its type.
fn edited(old: &Json, edits: &[&str]) -> Json {
    let mut new = old.clone();
    for edit in edits {
        let paths = paths(&new, "");
        let (&[action, place, ..], Some(text)) = (edit.as_bytes(), edit.get(2..)) else { continue };
        let Some(path) = paths.get(usize::from(place) % paths.len().max(1)) else { break };
        let value = match action / 4 % 4 {
            0 => text.into(),
            1 => Document::parse_yaml(text).map_or(Json::NULL, |document| document.value().clone()),
            2 => new.at(&paths[text.len() % paths.len()]).clone(),
            _ => new.at(path).str_or_empty().replacen(char::is_alphanumeric, text, 1).into(),
        };
        if value.text().len() > 1 << 12 {
            continue;
        }
        match action % 4 {
            0 => patch::replace(&mut new, path, value).unwrap(),
            1 => drop(patch::remove(&mut new, path).unwrap()),
            2 => patch::add(&mut new, path, value).unwrap(),
            _ => match new.pointer_mut(pointer::split_last(path).unwrap().0).unwrap() {
                list if list.is_array() => list.items_mut().push(value),
                map => map.set(text, value),
            },
        }
    }
    if depth(&new) <= MAX_DEPTH { new } else { old.clone() }
}

/// The pointers to everything within `value`.
fn paths(value: &Json, path: &str) -> Vec<String> {
    let members = value.members().iter().map(|member| (pointer::join(path, member.key()), &member.value));
    let items = value.items().iter().enumerate().map(|(at, item)| (format!("{path}/{at}"), item));
    members.chain(items).flat_map(|(path, child)| paths(child, &path).into_iter().chain([path])).collect()
}
