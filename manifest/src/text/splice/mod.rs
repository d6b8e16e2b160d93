//! Finds the edits of a document's text that give it a new value.

mod block;
mod flow;
pub(super) mod habits;
mod replace;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use super::emit::{Style, pad};
use super::tree::{Id, Quoting, Shape, Tree};
use super::{Document, resolve};
use crate::Json;
use crate::diff::{self, Step};

pub(super) fn rewrite(document: &Document, new: &Json) -> String {
    let style = document.list.as_ref().map_or_else(|| habits::of(&document.tree), |list| list.style);
    let text = checked_splice(document, new, style);
    // Or the next document's marker would join the last line.
    let has_lost_line_end = document.tree.text.ends_with(['\n', '\r']) && !text.ends_with(['\n', '\r']);
    if has_lost_line_end { text + style.newline } else { text }
}

/// Any splice but the plainest is read back, and mended or given up if it means something else.
fn checked_splice(document: &Document, new: &Json, style: Style) -> String {
    let cautious = Style { block_scalars: false, ..style };
    for style in [style, cautious] {
        let (text, is_plain) = splice(document, new, style);
        if is_plain {
            return text;
        }
        let Some(result) = reread(&text, style) else { continue };
        if result.value == *new {
            return text;
        }
        // An edit can reach into a neighbouring block scalar, which a second splice then writes anew.
        if !style.block_scalars {
            let (mended, _) = splice(&result, new, style);
            if reread(&mended, style).is_some_and(|result| result.value == *new) {
                return mended;
            }
        }
    }
    afresh(&document.tree, new, cautious)
}

fn reread<'a>(text: &'a str, style: Style) -> Option<Document<'a>> {
    if style.json { Document::parse_json(text) } else { Document::parse_yaml(text) }.ok()
}

/// The whole document written anew, after the comments and marker that precede it.
fn afresh(tree: &Tree, new: &Json, style: Style) -> String {
    let mut out = tree.text[..tree[0].lead as usize].trim_end_matches([' ', '\t']).to_owned();
    if style.json {
        style.flow(new, Some(""), &mut out);
    } else {
        out.push_str(if out.is_empty() || out.ends_with(['\n', '\r']) { "" } else { style.newline });
        pad(habits::root_column(tree), &mut out);
        style.block(new, habits::root_column(tree), &mut out);
    }
    out
}

fn splice(document: &Document, new: &Json, style: Style) -> (String, bool) {
    let tree = &document.tree;
    let mut splicer =
        Splicer { tree, style, edits: Vec::new(), changed: Vec::new(), gone: Vec::new(), is_plain: true };
    if document.value != *new {
        splicer.update(0, &document.value, new);
        splicer.detach_aliases();
    }
    splicer.finish()
}

/// `steps` with `may_differ` set only where the values do.
fn exact(mut steps: Vec<Step>, old: &Json, new: &Json) -> Vec<Step> {
    for step in steps.iter_mut().filter(|step| step.may_differ) {
        step.may_differ = step.old.map(|at| diff::child(old, at)) != step.new.map(|at| diff::child(new, at));
    }
    steps
}

struct Edit {
    range: Range<usize>,
    text: String,
    /// For whole lines, the node that they are part of.
    lines_of: Option<Id>,
}

struct Splicer<'t> {
    tree: &'t Tree<'t>,
    style: Style<'t>,
    edits: Vec<Edit>,
    /// Nodes whose value changes.
    changed: Vec<Id>,
    /// Nodes whose text goes, with that of their descendants.
    gone: Vec<Id>,
    /// Whether every edit so far is of a sort that cannot change the meaning of its surroundings.
    is_plain: bool,
}

/// An entry as it is written: an item, or a key with its value.
#[derive(Clone, Copy)]
struct Written {
    first: Id,
    value: Id,
    stays: bool,
}

/// A child of the new container, to be written before the entry numbered `before`.
#[derive(Clone, Copy)]
struct Addition {
    before: usize,
    child: usize,
}

/// What becomes of a collection's entries.
struct Plan {
    written: Vec<Written>,
    additions: Vec<Addition>,
    /// Value nodes to update, with their positions in the old and new container.
    updates: Vec<(Id, usize, usize)>,
}

impl Splicer<'_> {
    fn edit(&mut self, range: Range<usize>, text: String) {
        self.edits.push(Edit { range, text, lines_of: None });
    }

    fn edit_lines(&mut self, id: Id, range: Range<usize>, text: String) {
        self.edits.push(Edit { range, text, lines_of: Some(id) });
    }

    /// Makes node `id`, which means `old`, mean `new`.
    fn update(&mut self, id: Id, old: &Json, new: &Json) {
        self.changed.push(id);
        let node = &self.tree[id];
        let plan = diff::align(old, new)
            .filter(|_| !node.irregular)
            .map(|steps| exact(steps, old, new))
            .and_then(|steps| match node.shape {
                Shape::Map { .. } => Some(self.plan_map(id, &steps)),
                Shape::List { .. } => Some(self.plan_list(id, &steps)),
                _ => None,
            });
        let Some(plan) = plan.filter(|plan| plan.written.iter().any(|entry| entry.stays)) else {
            return self.replace(id, old, new);
        };
        for &(value, from, to) in &plan.updates {
            self.update(value, diff::child(old, from), diff::child(new, to));
        }
        for entry in plan.written.iter().filter(|entry| !entry.stays) {
            self.gone.extend([entry.first, entry.value]);
            self.is_plain = false;
        }
        if node.is_flow() { self.edit_flow(&plan, new) } else { self.edit_block(id, &plan, new) }
    }

    fn plan_list(&self, id: Id, steps: &[Step]) -> Plan {
        let written = self.tree.children(id).map(|item| Written { first: item, value: item, stays: true });
        let mut plan = Plan { written: written.collect(), additions: Vec::new(), updates: Vec::new() };
        let mut before = 0;
        for step in steps {
            match (step.old, step.new) {
                (Some(old), Some(new)) if step.may_differ => {
                    plan.updates.push((plan.written[old].value, old, new))
                }
                (Some(old), None) => plan.written[old].stays = false,
                (None, Some(child)) => plan.additions.push(Addition { before, child }),
                _ => {}
            }
            before += usize::from(step.old.is_some());
        }
        plan
    }

    fn plan_map(&self, id: Id, steps: &[Step]) -> Plan {
        let tree = self.tree;
        let entries = resolve::entries(tree, id);
        let written = tree.pairs(id).map(|(first, value)| Written { first, value, stays: true });
        let mut plan = Plan { written: written.collect(), additions: Vec::new(), updates: Vec::new() };
        let name = |entry: &Written| &*tree[tree.target(entry.first)].value;
        let is_merge = |entry: &Written| tree[entry.first].shape == Shape::Merge;
        let is_own = |old: usize| tree[entries[old].key].parent == id;
        let removed: BTreeSet<&str> = steps
            .iter()
            .filter(|step| step.new.is_none())
            .filter_map(|step| Some(entries[step.old?].name))
            .collect();

        // A key of the map's own overrides a merged one. To remove one, the merge must be written out.
        let merged = || steps.iter().filter(|step| step.old.is_some_and(|old| !is_own(old)));
        let unmerges =
            plan.written.iter().any(|entry| is_merge(entry) && self.merges_any(entry.value, &removed));
        let overridden = merged().filter(|step| step.may_differ || unmerges);
        let overridden: BTreeSet<&str> =
            overridden.filter_map(|step| Some(entries[step.old?].name)).collect();
        for entry in &mut plan.written {
            let goes = removed.contains(name(entry)) || overridden.contains(name(entry));
            entry.stays = if is_merge(entry) { !unmerges } else { !goes };
        }
        let before = plan.written.len();
        for step in steps {
            match (step.old, step.new) {
                (Some(old), Some(new)) if is_own(old) => {
                    plan.updates.extend(step.may_differ.then_some((entries[old].value, old, new)));
                }
                (_, Some(child)) if step.may_differ || unmerges => {
                    plan.additions.push(Addition { before, child })
                }
                _ => {}
            }
        }
        plan
    }

    fn merges_any(&self, source: Id, names: &BTreeSet<&str>) -> bool {
        let source = self.tree.target(source);
        if self.tree[source].is_map() {
            resolve::entries(self.tree, source).iter().any(|entry| names.contains(entry.name))
        } else {
            self.tree.children(source).any(|map| self.merges_any(map, names))
        }
    }

    /// Writes out the old value in place of each alias whose anchor changed or went.
    fn detach_aliases(&mut self) {
        let tree = self.tree;
        let is_alias = |id: &Id| matches!(tree[*id].shape, Shape::Alias(_));
        let aliases: Vec<Id> = (0..tree.nodes.len() as Id).filter(is_alias).collect();
        if aliases.is_empty() {
            return;
        }
        self.is_plain = false;
        let mut gone = vec![false; tree.nodes.len()];
        for &id in &self.gone {
            gone[id as usize..tree[id].after as usize].fill(true);
        }
        self.changed.sort_unstable();
        for alias in aliases.into_iter().filter(|alias| !gone[*alias as usize]) {
            let target = tree.target(alias);
            if gone[target as usize] || self.changed.binary_search(&target).is_ok() {
                let value = resolve::value_of(tree, target);
                self.replace(alias, &value, &value);
            }
        }
    }

    /// Notes that text is added after node `id`, which a block scalar at its end could take for its own.
    fn follows(&mut self, id: Id) {
        self.is_plain &= self.tree[self.tree[id].after - 1].shape != Shape::String(Quoting::Block);
    }

    fn finish(mut self) -> (String, bool) {
        let text = self.tree.text;
        // At one place, a line is finished before others follow, and an inner collection before an outer.
        self.edits.sort_by_key(|edit| (edit.range.start, !edit.range.is_empty(), edit.lines_of.map(Reverse)));
        let mut out =
            String::with_capacity(text.len() + self.edits.iter().map(|edit| edit.text.len()).sum::<usize>());
        let ends_line = |text: &str| text.is_empty() || text.ends_with(['\n', '\r']);
        let mut copied = 0;
        for edit in &self.edits {
            self.is_plain &= copied <= edit.range.start;
            out.push_str(&text[copied..edit.range.start.max(copied)]);
            if edit.lines_of.is_some() && !ends_line(&out) {
                out.push_str(self.style.newline);
            }
            out.push_str(&edit.text);
            copied = copied.max(edit.range.end);
        }
        out.push_str(&text[copied..]);
        if !ends_line(text) && ends_line(&out) && self.is_plain {
            out.truncate(out.trim_end_matches(['\n', '\r']).len());
        }
        (out, self.is_plain)
    }
}
