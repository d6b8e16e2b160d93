//! Puts a new value in the place of one node.

use std::ops::Range;

use super::super::emit::pad;
use super::super::tree::{Id, Quoting, Shape, line_end, line_start, next_line};
use super::Splicer;
use super::block::has_line_break;
use super::habits::{column, indent_before, root_column};
use crate::Json;

impl Splicer<'_> {
    pub(super) fn replace(&mut self, id: Id, old: &Json, new: &Json) {
        let tree = self.tree;
        let (node, parent) = (&tree[id], &tree[tree[id].parent]);
        self.gone.push(id);
        if self.replace_words(id, old, new) {
            return;
        }
        let is_key = id > 0 && parent.is_map() && !tree.text[..node.slot as usize].ends_with(':');
        let in_flow = id > 0 && parent.is_flow();
        let stays_inline = in_flow || is_key || self.style.json || (node.is_flow() && old.has_children());
        let header = new.as_str().and_then(|text| self.style.block_header(text)).filter(|_| id > 0);
        self.is_plain &= id > 0 && node.lead == node.start && !has_line_break(new);

        if stays_inline || (header.is_none() && !new.has_children()) {
            let quoting = if let Shape::String(quoting) = node.shape { quoting } else { Quoting::Plain };
            let mut inline = String::new();
            match self.json_indent(id).filter(|_| new.has_children()) {
                Some(indent) => self.style.flow(new, Some(indent), &mut inline),
                None => self.style.inline(new, quoting, in_flow, &mut inline),
            }
            return self.put(id, inline, None);
        }

        let outer = if id == 0 { 0 } else { column(tree, node.parent) };
        let mut lines = String::new();
        if let Some(header) = header {
            let inner = self.body_column(id).unwrap_or(outer + self.style.step.len().max(2));
            self.style.block_body(new.str_or_empty(), inner, &mut lines);
            self.put(id, header.into(), Some(lines));
        } else if id > 0 && !parent.is_map() && self.opens_line(id) {
            // An item starts beside its dash.
            let inner = node.slot as usize - line_start(tree.text, node.slot as usize) + 1;
            self.style.block(new, inner, &mut lines);
            let rest = lines.split_off(next_line(&lines, 0));
            self.is_plain = false;
            self.put(id, lines.trim_end_matches(['\n', '\r']).into(), Some(rest));
        } else {
            let inner = match id {
                0 => root_column(tree),
                _ if parent.is_map() => self.style.column_below(new, outer),
                _ => outer + 2,
            };
            pad(inner, &mut lines);
            self.style.block(new, inner, &mut lines);
            self.put(id, String::new(), Some(lines));
        }
    }

    /// Whether node `id` begins on the line of its indicator.
    fn opens_line(&self, id: Id) -> bool {
        let node = &self.tree[id];
        !self.tree.text[node.slot as usize..node.lead as usize].contains(['\n', '\r'])
    }

    /// Replaces node `id` by `inline`, with `lines` below it. A comment on the first line stays there.
    fn put(&mut self, id: Id, inline: String, lines: Option<String>) {
        let text = self.tree.text;
        let node = &self.tree[id];
        let [slot, lead, start, end] = [node.slot, node.lead, node.start, node.end].map(|at| at as usize);
        let is_scalar_swap = !node.tagged && lines.is_none() && start < end;
        let lines = lines.unwrap_or_default();
        let is_block_scalar = node.shape == Shape::String(Quoting::Block);

        // `head` is what goes from the first line, and `body` the lines that go whole.
        let (mut head, body) = if is_block_scalar {
            let header = text[start..].find([' ', '\t', '\n', '\r']).map_or(end, |length| start + length);
            (lead..header, Some(next_line(text, start)..next_line(text, end)))
        } else if node.is_block_collection() && id > 0 && !self.opens_line(id) {
            (slot..slot, Some(line_start(text, lead)..next_line(text, end)))
        } else if is_scalar_swap && !node.is_block_collection() {
            (start..end, None)
        } else {
            (lead..end, None)
        };
        self.is_plain &= body.is_none() && !node.is_block_collection() && self.opens_line(id);
        if inline.is_empty() && self.opens_line(id) {
            head.start = slot;
        }
        let needs_space = !inline.is_empty() && !self.style.json && text[..head.start].ends_with([':', '-']);
        self.edit(head, if needs_space { format!(" {inline}") } else { inline });
        match body {
            Some(body) if !lines.is_empty() => self.edit_lines(id, body, lines),
            Some(body) => self.edit(body, lines),
            None if !lines.is_empty() => {
                self.edit_lines(id, next_line(text, end)..next_line(text, end), lines)
            }
            None => {}
        }
    }

    /// The indentation of node `id`'s entry in JSON that has an entry a line.
    fn json_indent(&self, id: Id) -> Option<&str> {
        let key = if id > 0 && self.tree[self.tree[id].parent].is_map() { id - 1 } else { id };
        // A root that is indented is an item that was cut from its List.
        let indent = indent_before(self.tree.text, self.tree[key].lead as usize);
        indent.filter(|indent| self.style.json && (id > 0 || !indent.is_empty()))
    }

    /// The column of a block scalar's text.
    fn body_column(&self, id: Id) -> Option<usize> {
        let node = &self.tree[id];
        let source = &self.tree.text[node.span()];
        let first = source[line_end(source, 0)..].split(['\n', '\r']).find(|line| !line.trim().is_empty())?;
        (node.shape == Shape::String(Quoting::Block))
            .then(|| first.len() - first.trim_start_matches(' ').len())
    }

    /// Edits a text of several lines word by word, if only words differ. That keeps its folding and escapes.
    fn replace_words(&mut self, id: Id, old: &Json, new: &Json) -> bool {
        let node = &self.tree[id];
        let (Some(old), Some(new), Shape::String(quoting)) = (old.as_str(), new.as_str(), node.shape) else {
            return false;
        };
        let source = &self.tree.text[node.span()];
        let is_long = old.contains('\n') || source.contains(['\n', '\r']);
        if !is_long || quoting == Quoting::Plain || !self.style.block_scalars {
            return false;
        }
        let mut cursor = if quoting == Quoting::Block { line_end(source, 0) } else { 0 };
        let mut edits = Vec::new();
        let (mut old_words, mut new_words) = (words(old), words(new));
        let (mut old_end, mut new_end) = (0, 0);
        while let (Some(was), Some(now)) = (old_words.next(), new_words.next()) {
            let found = find_word(source, cursor, &old[was.clone()], quoting);
            let Some(at) = found.filter(|_| old[old_end..was.start] == new[new_end..now.start]) else {
                return false;
            };
            (cursor, old_end, new_end) = (at + was.len(), was.end, now.end);
            if old[was] != new[now.clone()] {
                edits.push((node.start as usize + at..node.start as usize + cursor, &new[now]));
            }
        }
        if old[old_end..] != new[new_end..] {
            return false;
        }
        self.is_plain = false;
        edits.into_iter().for_each(|(range, word)| self.edit(range, word.into()));
        true
    }
}

/// The runs of characters that every style of scalar spells the same way.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_word = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\'' | '\\');
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(is_word)?;
        end = text[start..].find(|c| !is_word(c)).map_or(text.len(), |length| start + length);
        Some(start..end)
    })
}

/// The next `word` in `source` that is not the letter of an escape.
fn find_word(source: &str, from: usize, word: &str, quoting: Quoting) -> Option<usize> {
    let is_escaped = |at: usize| (at - source[..at].trim_end_matches('\\').len()) % 2 == 1;
    let mut found = source[from..].match_indices(word).map(|(at, _)| from + at);
    found.find(|at| quoting != Quoting::Double || !is_escaped(*at))
}
