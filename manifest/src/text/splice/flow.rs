//! Adds and removes the entries of a flow map or list, which all of JSON's are.

use super::super::tree::{Quoting, Shape, line_end, line_start, next_line, skip_trivia};
use super::habits::{ends_line, indent_before};
use super::{Addition, Plan, Splicer, Written};
use crate::Json;

impl Splicer<'_> {
    pub(super) fn edit_flow(&mut self, plan: &Plan, new: &Json) {
        let (tree, style) = (self.tree, self.style);
        let text = tree.text;
        let start = |entry: &Written| tree[entry.first].lead as usize;
        let Some(last_kept) = plan.written.iter().rposition(|entry| entry.stays) else { return };
        let last = &plan.written[last_kept];
        let had_trailing_comma = plan.written.last().and_then(|entry| self.comma_after(entry)).is_some();
        let quoting = match tree[last.value].shape {
            Shape::String(quoting) => quoting,
            _ => Quoting::Plain,
        };
        // A new entry goes on a line of its own if its neighbour has one.
        let written = |addition: &Addition, neighbour: &Written| {
            let indent = indent_before(text, start(neighbour));
            let gap = indent.map_or(if style.spaced { " " } else { "" }.into(), |indent| {
                [style.newline, indent].concat()
            });
            let mut entry = String::new();
            style.flow_entry(new, addition.child, quoting, indent.filter(|_| style.json), &mut entry);
            (gap, entry)
        };
        self.is_plain &= plan.additions.is_empty() || style.json;

        let (inner, appended) =
            plan.additions.split_at(plan.additions.partition_point(|a| a.before <= last_kept));
        for addition in inner {
            let next = plan.written[addition.before..].iter().find(|entry| entry.stays).unwrap_or(last);
            let (gap, entry) = written(addition, next);
            self.edit(start(next)..start(next), format!("{entry},{gap}"));
        }

        let end = tree[last.value].end as usize;
        let comma = self.comma_after(last);
        if !appended.is_empty() {
            let entries: Vec<String> =
                appended.iter().map(|a| written(a, last)).map(|(gap, entry)| gap + &entry).collect();
            let mut at = comma.map_or(end, |comma| comma + 1);
            if comma.is_none() {
                self.edit(end..end, ",".into());
            }
            if entries[0].starts_with(style.newline) && ends_line(text, at) {
                at = line_end(text, at);
            }
            self.edit(at..at, entries.join(",") + if had_trailing_comma { "," } else { "" });
        } else if let Some(comma) = comma.filter(|_| !had_trailing_comma) {
            self.edit(comma..comma + 1, String::new());
        }

        for (at, entry) in plan.written.iter().enumerate().filter(|(_, entry)| !entry.stays) {
            let (from, to) =
                (start(entry), self.comma_after(entry).map_or(tree[entry.value].end as usize, |at| at + 1));
            let range = if indent_before(text, from).is_some() && ends_line(text, to) {
                line_start(text, from)..next_line(text, to)
            } else if at > last_kept {
                text[..from].trim_end_matches(' ').len()..to
            } else if ends_line(text, to) {
                from..to
            } else {
                from..text.len() - text[to..].trim_start_matches(' ').len()
            };
            self.edit(range, String::new());
        }
    }

    fn comma_after(&self, entry: &Written) -> Option<usize> {
        let next = skip_trivia(self.tree.text, self.tree[entry.value].end as usize);
        self.tree.text[next..].starts_with(',').then_some(next)
    }
}
