//! Learns a document's layout, so that new text looks like the old.

use super::super::emit::Style;
use super::super::tree::{Id, Shape, Tree, line_end, line_start, next_line};

pub fn of<'a>(tree: &Tree<'a>) -> Style<'a> {
    let text = tree.text;
    let mut style = Style { json: tree.is_json, ..Style::default() };
    let first_break = &text[line_end(text, 0)..next_line(text, 0)];
    if !first_break.is_empty() {
        style.newline = first_break;
    }
    if tree.is_json {
        let first_value = tree.nodes.get(2).filter(|_| tree[0].is_map());
        style.spaced = first_value.is_some_and(|value| value.slot < value.lead);
        style.step =
            tree.nodes.get(1).and_then(|first| indent_before(text, first.lead as usize)).unwrap_or("  ");
        return style;
    }
    let nested_indent = |shape: Shape| {
        let is_nested =
            |id: &Id| tree[*id].shape == shape && tree[tree[*id].parent].shape == Shape::Map { flow: false };
        let id = (1..tree.nodes.len() as Id).find(is_nested)?;
        column(tree, id).checked_sub(column(tree, tree[id].parent))
    };
    let step = nested_indent(Shape::Map { flow: false }).unwrap_or(2).clamp(1, 8);
    style.step = &"        "[..step];
    style.list_indent = nested_indent(Shape::List { flow: false }).unwrap_or(step);
    style
}

/// The column at which node `id` starts, which for a block collection is that of its keys or dashes.
pub(super) fn column(tree: &Tree, id: Id) -> usize {
    let start = tree[id].start as usize;
    start - line_start(tree.text, start)
}

/// An item that was cut from its List must stay at the column of the others.
pub(super) fn root_column(tree: &Tree) -> usize {
    if tree[0].shape == (Shape::List { flow: false }) { column(tree, 0) } else { 0 }
}

/// The white space before `at`, if nothing else precedes it on its line.
pub fn indent_before(text: &str, at: usize) -> Option<&str> {
    let before = text[..at].trim_end_matches([' ', '\t']);
    (before.is_empty() || before.ends_with(['\n', '\r'])).then(|| &text[before.len()..at])
}

/// Whether nothing but a comment follows `at` on its line.
pub(super) fn ends_line(text: &str, at: usize) -> bool {
    let rest = text[at..].trim_start_matches([' ', '\t']);
    rest.is_empty() || rest.starts_with(['#', '\n', '\r'])
}
