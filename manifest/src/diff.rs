//! The smallest set of changes that turns one value into another.

use std::fmt::Write;

use crate::json::{Positions, write_string};
use crate::{Json, Member, pointer};

/// One difference. Paths are valid when changes are applied in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Where, as a JSON Pointer.
    pub path: String,
    /// The value before, unless it is added.
    pub old: Option<Json>,
    /// The value after, unless it is removed.
    pub new: Option<Json>,
}

/// Every difference between two values.
pub fn changes(old: &Json, new: &Json) -> Vec<Change> {
    let mut changes = Vec::new();
    walk(old, new, &mut String::new(), &mut |path, old, new| {
        changes.push(Change { path: path.to_owned(), old: old.cloned(), new: new.cloned() });
    });
    changes
}

/// The first ten fields in which two values differ, with commas between, for a message that shows no value.
pub fn fields(old: &Json, new: &Json) -> String {
    let paths: Vec<String> =
        changes(old, new).iter().take(10).map(|change| pointer::dotted(&change.path)).collect();
    paths.join(", ")
}

/// The JSON Patch from `old` to `new`, unless they are equal.
pub fn patch(old: &Json, new: &Json) -> Option<String> {
    if old.shares_with(new) {
        return None;
    }
    let mut out = String::with_capacity(512);
    walk(old, new, &mut String::with_capacity(128), &mut |path, old, new| {
        out.push(if out.is_empty() { '[' } else { ',' });
        out.push_str(match (old, new) {
            (None, _) => r#"{"op":"add","path":"#,
            (_, None) => r#"{"op":"remove","path":"#,
            _ => r#"{"op":"replace","path":"#,
        });
        write_string(path, &mut out);
        if let Some(value) = new {
            out.push_str(r#","value":"#);
            value.write(&mut out);
        }
        out.push('}');
    });
    (!out.is_empty()).then(|| out + "]")
}

type Report<'a> = dyn FnMut(&str, Option<&Json>, Option<&Json>) + 'a;

fn walk(old: &Json, new: &Json, path: &mut String, report: &mut Report) {
    let Some(steps) = align(old, new) else {
        return report(path, Some(old), Some(new));
    };
    let length = path.len();
    let mut index = 0;
    for step in steps {
        let (before, after) = (step.old.map(|at| child(old, at)), step.new.map(|at| child(new, at)));
        if step.may_differ {
            match (step.old, step.new) {
                _ if old.is_array() => write!(path, "/{index}").expect("a String takes any text"),
                (Some(at), _) => pointer::push(path, old.members()[at].key()),
                (_, at) => pointer::push(path, new.members()[at.expect("a step has a side")].key()),
            }
            match (before, after) {
                (Some(before), Some(after)) => walk(before, after, path, report),
                _ => report(path, before, after),
            }
            path.truncate(length);
        }
        index += usize::from(after.is_some());
    }
}

/// The value of a container's `at`th member or item.
pub(crate) fn child(container: &Json, at: usize) -> &Json {
    container.members().get(at).map_or_else(|| &container[at], |member| &member.value)
}

/// A child of the old container, of the new one, or of both.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// Two containers that were edited may still be equal.
    pub may_differ: bool,
}

/// Pairs the children of two maps or two lists. Gives `None` for any other values that differ.
pub(crate) fn align(old: &Json, new: &Json) -> Option<Vec<Step>> {
    if old.shares_with(new) {
        Some(Vec::new())
    } else if old.is_object() && new.is_object() {
        Some(align_members(old.members(), new.members()))
    } else if old.is_array() && new.is_array() {
        Some(align_items(old.items(), new.items()))
    } else {
        (old == new).then(Vec::new)
    }
}

/// Old members keep their order, and new ones follow.
fn align_members(old: &[Member], new: &[Member]) -> Vec<Step> {
    let mut steps = Vec::with_capacity(new.len().max(old.len()));
    let mut in_new = Positions::new(new);
    let mut kept = 0;
    for (at, member) in old.iter().enumerate() {
        let found = in_new.find(member.key());
        kept += usize::from(found.is_some());
        let may_differ = found.is_none_or(|found| !new[found].value.shares_with(&member.value));
        steps.push(Step { old: Some(at), new: found, may_differ });
    }
    if kept < new.len() {
        let mut in_old = Positions::new(old);
        let added = (0..new.len()).filter(|at| in_old.find(new[*at].key()).is_none());
        steps.extend(added.map(|at| Step { old: None, new: Some(at), may_differ: true }));
    }
    steps
}

/// How far ahead a counterpart is looked for. Further off it is rewritten, which is right but not least.
const LOOKAHEAD: usize = 64;

fn align_items(old: &[Json], new: &[Json]) -> Vec<Step> {
    let mut steps = Vec::with_capacity(new.len().max(old.len()));
    let (mut i, mut j) = (0, 0);
    while i < old.len() || j < new.len() {
        let (takes_old, takes_new) = next_step(&old[i..], &new[j..]);
        let may_differ = !(takes_old && takes_new && old[i].shares_with(&new[j]));
        steps.push(Step { old: takes_old.then_some(i), new: takes_new.then_some(j), may_differ });
        i += usize::from(takes_old);
        j += usize::from(takes_new);
    }
    steps
}

/// Whether the next step takes the first old item, the first new one, or both.
fn next_step(old: &[Json], new: &[Json]) -> (bool, bool) {
    let (Some(first_old), Some(first_new)) = (old.first(), new.first()) else {
        return (!old.is_empty(), !new.is_empty());
    };
    let is_in_step = || old.len() == new.len() && (old.len() == 1 || are_namesakes(first_old, first_new));
    if first_old.shares_with(first_new) || is_in_step() || first_old == first_new {
        return (true, true);
    }
    let reach = LOOKAHEAD + old.len().abs_diff(new.len()).min(LOOKAHEAD * 16);
    for same in [Json::eq, are_namesakes] {
        let distance = |item, list: &[Json]| list.iter().take(reach).position(|other| same(item, other));
        match (distance(first_old, new), distance(first_new, old)) {
            (None, None) => {}
            (Some(0), _) => return (true, true),
            (Some(inserted), removed) if removed.is_none_or(|removed| inserted < removed) => {
                return (false, true);
            }
            _ => return (true, false),
        }
    }
    (true, true)
}

/// Whether two items look like versions of one: the same flag, or entries with the same name or key.
fn are_namesakes(a: &Json, b: &Json) -> bool {
    fn name(item: &Json) -> Option<&str> {
        match item.as_str() {
            Some(text) => text.split_once('=').map(|(flag, _)| flag),
            None => item["name"].as_str().or(item["key"].as_str()).or(item["metadata"]["name"].as_str()),
        }
    }
    name(a).is_some() && name(a) == name(b)
}
