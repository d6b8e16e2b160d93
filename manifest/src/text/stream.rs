//! Cuts a stream into documents, and joins them again.

use std::ops::Range;
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::list::List;
use super::tree::{Tree, count_lines, line_end, next_line, skip_trivia};
use super::{Document, Note, breaks, read_json, read_yaml};
use crate::json::scan::skip_space;
use crate::{Json, MAX_DEPTH};

/// The text of one document, or of one item of a List.
#[derive(Clone, Debug)]
pub struct Piece<'a> {
    /// The piece's own text.
    pub text: &'a str,
    /// Where it starts in the stream.
    pub offset: usize,
    /// Its first line in the stream, counted from 1.
    pub line: usize,
    pub(super) is_json: bool,
    /// An item's List, and its position there.
    pub(super) item_of: Option<(Arc<List<'a>>, usize)>,
}

impl<'a> Piece<'a> {
    /// Reads the piece. Lines in errors and warnings are those of the stream.
    pub fn parse(&self) -> Result<Document<'a>, Note> {
        match &self.item_of {
            Some((list, _)) => self.parse_item(list),
            None => Document::of(self.tree(0)?),
        }
    }

    /// Its nodes, given how deep it lies in its document.
    pub(super) fn tree(&self, depth: usize) -> Result<Tree<'a>, Note> {
        if self.is_json {
            read_json::read(self.text, self.line, MAX_DEPTH - depth)
        } else {
            read_yaml::read(self.text, self.line, MAX_DEPTH - depth, read_yaml::LastLine::Ended)
        }
    }
}

/// The documents of a YAML or JSON stream, in order. Markers and byte-order marks lie between them.
pub fn split(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let (mut line, mut counted) = (1, 0);
    for section in sections(text) {
        let body = text[section.clone()].trim_start_matches('\u{feff}');
        let start = section.end - body.len();
        let values = json_values(body);
        let is_json = values.is_some();
        let whole = (!is_trivia(body)).then_some(0..body.len());
        for range in values.unwrap_or_else(|| whole.into_iter().collect()) {
            let offset = start + range.start;
            line += count_lines(&text[counted..offset]);
            counted = offset;
            pieces.push(Piece { text: &body[range], offset, line, is_json, item_of: None });
        }
    }
    pieces
}

/// Whether `pieces` are JSON values with nothing but white space around them in `text`.
pub fn is_json_stream(text: &str, pieces: &[Piece]) -> bool {
    let is_blank = |gap: &str| gap.trim_start_matches('\u{feff}').trim_ascii().is_empty();
    let mut end = 0;
    let all_json = pieces.iter().all(|piece| {
        let gap = &text[std::mem::replace(&mut end, piece.offset + piece.text.len())..piece.offset];
        piece.is_json && is_blank(gap)
    });
    all_json && !pieces.is_empty() && is_blank(&text[end..])
}

/// The parts of the stream that results when each piece is replaced by its new text, if it has one.
pub fn join<'a>(
    text: &'a str,
    pieces: impl IntoIterator<Item = (&'a Piece<'a>, Option<&'a str>)>,
) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut copied = 0;
    for (piece, new) in pieces {
        if let Some(new) = new {
            parts.extend([&text[copied..piece.offset], new]);
            copied = piece.offset + piece.text.len();
        }
    }
    parts.push(&text[copied..]);
    parts
}

/// `text` with each document changed as `edit` changes its value, and every other byte kept.
pub fn edit_stream(text: &str, mut edit: impl FnMut(&mut Json)) -> Result<String, Note> {
    let pieces = split(text);
    let mut rewritten = Vec::new();
    for piece in &pieces {
        let document = piece.parse()?;
        let mut value = document.value().clone();
        edit(&mut value);
        rewritten.push((value != *document.value()).then(|| document.rewrite(&value)));
    }
    Ok(join(text, pieces.iter().zip(rewritten.iter().map(Option::as_deref))).concat())
}

/// Whether `text` is nothing but comments and white space, for Kubernetes too.
fn is_trivia(text: &str) -> bool {
    skip_trivia(text, 0) == text.len() && breaks::find(text).next().is_none()
}

/// The stretches between document markers. A marker at column zero ends a document even inside a scalar.
fn sections(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_marker = |at: &usize| {
        let before = text[..*at].trim_end_matches('\u{feff}');
        (before.is_empty() || before.ends_with(['\n', '\r']))
            && bytes.get(at + 3).is_none_or(|next| *next <= b' ')
    };
    let find = |marker| memchr::memmem::find_iter(bytes, marker).filter(is_marker);
    let mut markers: Vec<usize> = find("---").chain(find("...")).collect();
    markers.sort_unstable();

    let mut sections = Vec::new();
    let mut start = 0;
    let mut after_directive = false;
    for marker in markers {
        let before = text[start..marker].trim_matches('\u{feff}');
        // Directives belong with the document that follows them.
        after_directive = !after_directive && before[skip_trivia(before, 0)..].starts_with('%');
        if after_directive {
            continue;
        }
        sections.push(start..start + text[start..marker].trim_end_matches('\u{feff}').len());
        start = if is_trivia(&text[marker + 3..line_end(text, marker)]) {
            next_line(text, marker)
        } else {
            marker
        };
    }
    sections.push(start..text.len());
    sections
}

/// The values of `text` if it is nothing but JSON. Flow YAML starts with a brace too.
fn json_values(text: &str) -> Option<Vec<Range<usize>>> {
    let mut start = skip_space(text.as_bytes(), 0);
    if !text[start..].starts_with(['{', '[']) {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut values = Vec::new();
    while let Some(value) = stream.next() {
        value.ok()?;
        values.push(start..stream.byte_offset());
        start = skip_space(text.as_bytes(), stream.byte_offset());
    }
    Some(values)
}
