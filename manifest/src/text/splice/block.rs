//! Adds and removes the entries of a block map or list.

use super::super::emit::pad;
use super::super::tree::{Id, line_end, line_start, next_line};
use super::habits::{column, indent_before};
use super::{Plan, Splicer, Written};
use crate::{Json, diff};

impl Splicer<'_> {
    pub(super) fn edit_block(&mut self, id: Id, plan: &Plan, new: &Json) {
        let text = self.tree.text;
        let column = column(self.tree, id);
        // The first entry may share its line with the dash of an enclosing list.
        let opening = self.entry_start(plan.written[0]);
        let shares_line = indent_before(text, opening).is_none();
        // A tab may stand before a sole entry, but not once it has a sibling.
        self.is_plain &= !text[line_start(text, opening)..opening].contains('\t');

        for group in plan.additions.chunk_by(|a, b| a.before == b.before) {
            let mut lines = String::new();
            for addition in group {
                pad(column, &mut lines);
                self.style.block_entry(new, addition.child, column, &mut lines);
                self.is_plain &= !has_line_break(diff::child(new, addition.child));
            }
            match group[0].before.checked_sub(1).map(|previous| plan.written[previous]) {
                Some(previous) => {
                    self.follows(previous.value);
                    let at = self.after_entry(previous, column);
                    self.edit_lines(id, at..at, lines);
                }
                None if shares_line => {
                    pad(column, &mut lines);
                    self.edit(opening..opening, lines.split_off(column));
                }
                None => {
                    let at = line_start(text, opening);
                    self.edit_lines(id, at..at, lines);
                }
            }
        }

        let mut removed = plan.written.iter().filter(|entry| !entry.stays);
        if shares_line && !plan.written[0].stays {
            let leading = plan.written.iter().take_while(|entry| !entry.stays).count();
            let is_bare = |pair: &[Written]| {
                text[line_end(text, self.tree[pair[0].value].end as usize)..self.entry_start(pair[1])]
                    .trim()
                    .is_empty()
            };
            if plan.written[..=leading].windows(2).all(is_bare)
                && plan.additions.iter().all(|a| a.before > leading)
            {
                // The next entry moves up beside the dash.
                self.edit(opening..self.entry_start(plan.written[leading]), String::new());
                removed.nth(leading - 1);
            } else {
                let end = line_end(text, self.tree[plan.written[0].value].end as usize);
                self.edit(opening..end, String::new());
                removed.next();
            }
        }
        for entry in removed {
            let lines = line_start(text, self.entry_start(*entry))
                ..next_line(text, self.tree[entry.value].end as usize);
            self.edit(lines, String::new());
        }
    }

    /// The position of an entry's key or dash.
    fn entry_start(&self, entry: Written) -> usize {
        let first = &self.tree[entry.first];
        (if entry.first == entry.value { first.slot - 1 } else { first.lead }) as usize
    }

    /// The start of the line after an entry and the comments that are indented under it.
    fn after_entry(&self, entry: Written, column: usize) -> usize {
        let text = self.tree.text;
        let mut at = next_line(text, self.tree[entry.value].end as usize);
        loop {
            let rest = text[at..].trim_start_matches(' ');
            if !rest.starts_with('#') || text.len() - at - rest.len() <= column {
                return at;
            }
            at = next_line(text, at);
        }
    }
}

/// Whether writing `value` in block style may take a block scalar.
pub(super) fn has_line_break(value: &Json) -> bool {
    value.str_or_empty().contains('\n')
        || value.items().iter().any(has_line_break)
        || value.members().iter().any(|member| has_line_break(&member.value))
}
