//! A document's nodes, each with its place in the source.

use std::borrow::Cow;
use std::ops::Index;

use super::Note;

/// A node's position in its [`Tree`]. The root is 0.
pub(super) type Id = u32;

/// The largest document that is read whole. Its nodes take many times that.
const MAX_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quoting {
    Plain,
    Single,
    Double,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    String(Quoting),
    /// Null, a boolean or a number.
    Literal,
    /// The key `<<`.
    Merge,
    Alias(Id),
    Map {
        flow: bool,
    },
    List {
        flow: bool,
    },
}

/// In `key: &a !t value`, `slot` is after the colon, `lead` at the `&` and `start` at the `v`.
#[derive(Debug)]
pub(super) struct Node<'a> {
    pub shape: Shape,
    /// A string's content, or a literal as JSON spells it.
    pub value: Cow<'a, str>,
    pub slot: u32,
    pub lead: u32,
    pub start: u32,
    pub end: u32,
    pub parent: Id,
    /// The first node that is not a descendant.
    pub after: Id,
    pub tagged: bool,
    /// A collection whose entries are not spliced one by one, as those of `? key` and `[a: b]`.
    pub irregular: bool,
}

impl Node<'_> {
    pub fn is_map(&self) -> bool {
        matches!(self.shape, Shape::Map { .. })
    }

    pub fn is_flow(&self) -> bool {
        matches!(self.shape, Shape::Map { flow: true } | Shape::List { flow: true })
    }

    pub fn is_block_collection(&self) -> bool {
        matches!(self.shape, Shape::Map { flow: false } | Shape::List { flow: false })
    }

    pub fn span(&self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Nodes in source order. A map's children are its keys and values in turn.
pub(super) struct Tree<'a> {
    pub text: &'a str,
    pub first_line: usize,
    pub is_json: bool,
    pub nodes: Vec<Node<'a>>,
    /// The collections that are being read, innermost last, with how many children each has so far.
    pub open: Vec<(Id, u32)>,
    max_depth: usize,
}

impl<'a> Tree<'a> {
    pub fn new(text: &'a str, first_line: usize, is_json: bool, max_depth: usize) -> Result<Self, Note> {
        if text.len() > MAX_BYTES {
            return Err(Note {
                line: first_line,
                message: "the document is over the limit of 256 MiB".into(),
            });
        }
        let nodes = Vec::with_capacity((text.len() / 9).min(1024));
        Ok(Self { text, first_line, is_json, nodes, open: Vec::with_capacity(16), max_depth })
    }

    /// Adds a node to the innermost open collection, and opens it if it is one itself.
    #[inline]
    pub fn push(&mut self, shape: Shape, value: Cow<'a, str>, places: [usize; 4]) -> Result<Id, Note> {
        let id = self.nodes.len() as Id;
        let parent = self.open.last_mut().map_or(0, |(parent, children)| {
            *children += 1;
            *parent
        });
        let [slot, lead, start, end] = places.map(|place| place as u32);
        let (tagged, irregular) = (false, false);
        self.nodes.push(Node {
            shape,
            value,
            slot,
            lead,
            start,
            end,
            parent,
            after: id + 1,
            tagged,
            irregular,
        });
        if matches!(shape, Shape::Map { .. } | Shape::List { .. }) {
            if self.open.len() >= self.max_depth {
                return Err(self.too_deep(id));
            }
            self.open.push((id, 0));
        }
        Ok(id)
    }

    /// Ends the innermost open collection at `end`.
    pub fn close(&mut self, end: usize) {
        let after = self.nodes.len() as Id;
        if let Some((id, _)) = self.open.pop() {
            let node = &mut self.nodes[id as usize];
            (node.end, node.after) = (end as u32, after);
        }
    }

    pub fn children(&self, id: Id) -> impl Iterator<Item = Id> {
        let within = move |child: Id| (child < self[id].after).then_some(child);
        std::iter::successors(within(id + 1), move |child| within(self[*child].after))
    }

    /// A map's keys with their values, as written.
    pub fn pairs(&self, id: Id) -> impl Iterator<Item = (Id, Id)> {
        let mut children = self.children(id);
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// The node itself or, for an alias, the one it stands for.
    pub fn target(&self, id: Id) -> Id {
        if let Shape::Alias(target) = self[id].shape { target } else { id }
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.first_line + count_lines(&self.text[..offset.min(self.text.len())])
    }

    pub fn note(&self, id: Id, message: impl Into<String>) -> Note {
        Note { line: self.line_at(self[id].lead as usize), message: message.into() }
    }

    pub fn too_deep(&self, id: Id) -> Note {
        self.note(id, format!("maps and lists nest deeper than the limit of {}", crate::MAX_DEPTH))
    }
}

impl<'a> Index<Id> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, id: Id) -> &Node<'a> {
        &self.nodes[id as usize]
    }
}

pub(super) fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    memchr::memrchr2(b'\n', b'\r', &text.as_bytes()[..at]).map_or(0, |found| found + 1)
}

/// The position of the line's break, or of the text's end.
pub(super) fn line_end(text: &str, at: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text.as_bytes()[at..]).map_or(text.len(), |found| at + found)
}

pub(super) fn next_line(text: &str, at: usize) -> usize {
    let end = line_end(text, at);
    (end + if text[end..].starts_with("\r\n") { 2 } else { 1 }).min(text.len())
}

/// The next position that is neither white space nor in a comment.
#[inline]
pub(super) fn skip_trivia(text: &str, mut at: usize) -> usize {
    loop {
        match text.as_bytes().get(at) {
            Some(b' ' | b'\n' | b'\r' | b'\t') => at += 1,
            Some(b'#') => at = line_end(text, at),
            _ => return at,
        }
    }
}
