//! Reads YAML and JSON as kubectl does, and writes changes back into the source text.
//!
//! [`split`] cuts a stream into pieces that can be read in parallel. A [`Document`] gives a piece's value,
//! and [`Document::rewrite`] gives its text for another value, with every other byte kept.

mod breaks;
mod emit;
mod list;
mod read_json;
mod read_yaml;
mod resolve;
mod scalar;
mod splice;
mod stream;
mod tree;

use crate::{Json, MAX_DEPTH, pointer};
pub use emit::{to_pretty_json, to_yaml};
use read_yaml::LastLine;
pub use stream::{Piece, edit_stream, is_json_stream, join, split};
use tree::Tree;

/// An error or warning about a place in a text.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Note {
    /// The line, counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

/// One YAML or JSON document and what it means.
pub struct Document<'a> {
    tree: Tree<'a>,
    value: Json,
    warnings: Vec<Note>,
    list: Option<std::sync::Arc<list::List<'a>>>,
}

impl<'a> Document<'a> {
    /// Reads one JSON value.
    pub fn parse_json(text: &'a str) -> Result<Self, Note> {
        serde_json::from_str::<serde::de::IgnoredAny>(text)
            .map_err(|error| Note { line: error.line(), message: format!("invalid JSON: {error}") })?;
        Self::of(read_json::read(text, 1, MAX_DEPTH)?)
    }

    /// Reads one YAML document. An empty one is null.
    pub fn parse_yaml(text: &'a str) -> Result<Self, Note> {
        Self::of(read_yaml::read(text, 1, MAX_DEPTH, LastLine::Ended)?)
    }

    /// As [`Document::parse_yaml`], for YAML that a string holds, whose last line may have no end.
    pub fn parse_embedded(text: &'a str) -> Result<Self, Note> {
        Self::of(read_yaml::read(text, 1, MAX_DEPTH, LastLine::AsWritten)?)
    }

    fn of(tree: Tree<'a>) -> Result<Self, Note> {
        let (value, warnings) = resolve::value(&tree, resolve::Scalars::Typed)?;
        Ok(Self { tree, value, warnings, list: None })
    }

    /// What the document means.
    pub fn value(&self) -> &Json {
        &self.value
    }

    /// For one of [`Piece::items`], its List without any items.
    pub fn list(&self) -> Option<&Json> {
        self.list.as_ref().map(|list| &list.envelope)
    }

    /// The same value with each number and boolean as a string, spelled as in the source.
    pub fn spelled(&self) -> Json {
        resolve::value(&self.tree, resolve::Scalars::Spelled)
            .map_or_else(|_| self.value.clone(), |read| read.0)
    }

    /// Repeated keys, of which the last was taken.
    pub fn warnings(&self) -> &[Note] {
        &self.warnings
    }

    /// The line of what `path` names, or of its nearest ancestor that exists.
    pub fn line_of(&self, path: &str) -> usize {
        self.tree.line_at(self.locate(path).1)
    }

    /// The line of each item of the list at `path`.
    pub fn item_lines(&self, path: &str) -> Vec<usize> {
        let (mut line, mut counted) = (self.tree.first_line, 0);
        let starts = self.tree.children(self.locate(path).0).map(|item| self.tree[item].lead as usize);
        let lines = starts.map(|start| {
            line += tree::count_lines(&self.tree.text[counted..start.max(counted)]);
            counted = start.max(counted);
            line
        });
        lines.collect()
    }

    /// The part at `path` as a document of its own, spelled and numbered as in the source where that can be.
    pub fn excerpt(&self, path: &str) -> String {
        let (tree, wanted) = (&self.tree, self.value.at(path));
        let span = tree[self.locate(path).0].span();
        let indent = " ".repeat(span.start - tree::line_start(tree.text, span.start));
        let text = format!("{}{indent}{}\n", "\n".repeat(tree.line_at(span.start) - 1), &tree.text[span]);
        if Document::parse_yaml(&text).is_ok_and(|part| part.value == *wanted) {
            text
        } else {
            wanted.to_string()
        }
    }

    /// The deepest node along `path`, and where its key or its value begins.
    fn locate(&self, path: &str) -> (tree::Id, usize) {
        let tree = &self.tree;
        let (mut node, mut marker) = (0, 0);
        for token in pointer::tokens(path) {
            let next = if tree[node].is_map() {
                let entries = resolve::entries(tree, node);
                entries.iter().find(|entry| entry.name == token).map(|entry| (entry.value, entry.key))
            } else {
                pointer::index(&token).and_then(|at| tree.children(node).nth(at)).map(|item| (item, item))
            };
            let Some(next) = next else { break };
            (node, marker) = (tree.target(next.0), next.1);
        }
        (node, tree[marker].lead as usize)
    }

    /// The document's text, changed as little as will make it mean `new`.
    pub fn rewrite(&self, new: &Json) -> String {
        splice::rewrite(self, new)
    }
}

/// Reads valid JSON that may repeat keys or nest deeper than `max_depth`.
pub(crate) fn clean_json(text: &str, max_depth: usize) -> Result<Json, Note> {
    if !text.starts_with(['{', '[']) && !text.contains("\\u") {
        return Ok(Json::from_valid(text));
    }
    Ok(Document::of(read_json::read(text, 1, max_depth)?)?.value)
}
