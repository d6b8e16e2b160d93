//! Turns a [`Tree`] into JSON, settling aliases, merge keys and repeated keys as kubectl does.

use std::collections::BTreeMap;

use super::Note;
use super::tree::{Id, Shape, Tree};
use crate::json::write_string;
use crate::{Json, MAX_DEPTH};

/// How many bytes aliases and merge keys may add to a document. The ratio bounds a stream of many small ones.
const MAX_EXPANSION: usize = 16 << 20;
const MAX_EXPANSION_RATIO: usize = 200;

/// How many repeated keys of one document are reported.
const MAX_WARNINGS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalars {
    Typed,
    Spelled,
}

/// A key that counts in a map, with the value that wins.
#[derive(Clone, Copy)]
pub(super) struct Entry<'t> {
    pub name: &'t str,
    pub key: Id,
    pub value: Id,
}

pub(super) fn value(tree: &Tree, scalars: Scalars) -> Result<(Json, Vec<Note>), Note> {
    let mut resolver = Resolver::new(tree, scalars);
    resolver.out.reserve(tree.text.len());
    resolver.write(0, 0)?;
    Ok((Json::from_valid(&resolver.out), resolver.warnings.into_values().collect()))
}

/// The value of one node of a tree that has resolved.
pub(super) fn value_of(tree: &Tree, id: Id) -> Json {
    let mut resolver = Resolver::new(tree, Scalars::Typed);
    resolver.write(id, 0).map(|()| Json::from_valid(&resolver.out)).unwrap_or_default()
}

/// The entries of a map in a tree that has resolved, in the order of its value's members.
pub(super) fn entries<'t>(tree: &'t Tree, map: Id) -> Vec<Entry<'t>> {
    let mut resolver = Resolver::new(tree, Scalars::Typed);
    resolver.gather(map, 0).map(|()| resolver.stack).unwrap_or_default()
}

struct Resolver<'t> {
    tree: &'t Tree<'t>,
    scalars: Scalars,
    out: String,
    /// The entries of every map that is being written.
    stack: Vec<Entry<'t>>,
    /// What merging has cost. It counts towards the limit, since it need not add any output.
    merged: usize,
    warnings: BTreeMap<Id, Note>,
}

impl<'t> Resolver<'t> {
    fn new(tree: &'t Tree, scalars: Scalars) -> Self {
        let stack = Vec::with_capacity(32);
        Self { tree, scalars, out: String::new(), stack, merged: 0, warnings: BTreeMap::new() }
    }

    fn write(&mut self, id: Id, depth: usize) -> Result<(), Note> {
        let tree = self.tree;
        let node = &tree[id];
        match node.shape {
            Shape::String(_) | Shape::Merge => write_string(&node.value, &mut self.out),
            Shape::Literal if self.scalars == Scalars::Spelled && node.value != "null" && !node.tagged => {
                write_string(&tree.text[node.span()], &mut self.out);
            }
            Shape::Literal => self.out.push_str(&node.value),
            Shape::Alias(target) => {
                self.check_expansion(id)?;
                self.write(target, depth)?;
            }
            _ if depth >= MAX_DEPTH => return Err(tree.too_deep(id)),
            Shape::List { .. } => {
                self.out.push('[');
                for item in tree.children(id) {
                    if item > id + 1 {
                        self.out.push(',');
                    }
                    self.write(item, depth + 1)?;
                }
                self.out.push(']');
            }
            Shape::Map { .. } => {
                let first = self.stack.len();
                self.gather(id, depth)?;
                self.out.push('{');
                for at in first..self.stack.len() {
                    if at > first {
                        self.out.push(',');
                    }
                    write_string(self.stack[at].name, &mut self.out);
                    self.out.push(':');
                    self.write(self.stack[at].value, depth + 1)?;
                }
                self.out.push('}');
                self.stack.truncate(first);
            }
        }
        Ok(())
    }

    fn check_expansion(&self, id: Id) -> Result<(), Note> {
        let size = self.tree.text.len();
        if self.out.len() + self.merged
            > 2 * size + size.saturating_mul(MAX_EXPANSION_RATIO).min(MAX_EXPANSION)
        {
            let message = "aliases expand the document past the limit of 200 times its size, or 16 MiB";
            return Err(self.tree.note(id, message));
        }
        Ok(())
    }

    /// Pushes the entries of `map`, each name once: at its first place, with its last value.
    fn gather(&mut self, map: Id, depth: usize) -> Result<(), Note> {
        let first = self.stack.len();
        self.push_all(map, depth)?;
        let mut places = (self.stack.len() - first > 24).then(BTreeMap::new);
        let mut kept = first;
        for at in first..self.stack.len() {
            let entry = self.stack[at];
            let place = match &mut places {
                Some(places) => *places.entry(entry.name).or_insert(kept),
                None => (first..kept).find(|place| self.stack[*place].name == entry.name).unwrap_or(kept),
            };
            if place == kept {
                kept += 1;
            } else if self.tree[self.stack[place].key].parent == map && self.warnings.len() < MAX_WARNINGS {
                let name = entry.name;
                let (at, message) = if self.tree[entry.key].parent == map {
                    (entry.key, format!("duplicate key {name:?}; the last one wins"))
                } else {
                    (
                        self.stack[place].key,
                        format!("kubectl lets the later `<<` override {name:?}; put `<<` first"),
                    )
                };
                self.warnings.entry(at).or_insert_with(|| self.tree.note(at, message));
            }
            self.stack[place] = entry;
        }
        self.stack.truncate(kept);
        Ok(())
    }

    fn push_all(&mut self, map: Id, depth: usize) -> Result<(), Note> {
        let tree = self.tree;
        for (key, value) in tree.pairs(map) {
            let name = &tree[tree.target(key)];
            match name.shape {
                Shape::Merge => self.merge(value, depth)?,
                Shape::Literal if name.value == "null" => {
                    return Err(tree.note(key, "a key is empty or null; put it in quotes"));
                }
                Shape::String(_) | Shape::Literal => self.stack.push(Entry { name: &name.value, key, value }),
                _ => {
                    let message = "a key is a map or list; if this is a template, render it first";
                    return Err(tree.note(key, message));
                }
            }
        }
        Ok(())
    }

    fn merge(&mut self, value: Id, depth: usize) -> Result<(), Note> {
        let tree = self.tree;
        if depth >= MAX_DEPTH {
            return Err(tree.too_deep(value));
        }
        let is_list = matches!(tree[value].shape, Shape::List { .. });
        let sources = if is_list { tree.children(value).collect() } else { vec![value] };
        // Earlier maps win, so they come last.
        for source in sources.into_iter().rev().map(|source| tree.target(source)) {
            if !tree[source].is_map() {
                return Err(tree.note(value, "`<<` takes a map or a list of maps"));
            }
            let before = self.stack.len();
            self.push_all(source, depth + 1)?;
            self.merged += 8 * (1 + self.stack.len() - before);
            self.check_expansion(value)?;
        }
        Ok(())
    }
}
