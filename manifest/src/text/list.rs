//! Cuts a List into its items, so that they can be read in parallel and need not all be in memory as trees.

use std::ops::Range;
use std::sync::Arc;

use super::emit::Style;
use super::splice::habits;
use super::tree::{count_lines, line_start, skip_trivia};
use super::{Document, Note, Piece, to_yaml};
use crate::Json;
use crate::json::scan::{after_separator, skip_space, value_end};

/// A smaller List gains nothing from being cut.
const LARGE_BYTES: usize = 256 << 10;

/// What the items of one List share.
#[derive(Debug)]
pub(super) struct List<'a> {
    /// The List without its items.
    pub envelope: Json,
    pub style: Style<'a>,
    text: &'a str,
    items: Vec<Range<usize>>,
}

impl<'a> Piece<'a> {
    /// The items, if this is a large List that is laid out as programs write them.
    ///
    /// They are right only if every one parses. An alias of another item's anchor, say, needs the whole List.
    pub fn items(&self) -> Option<Vec<Self>> {
        let text = Some(self.text).filter(|text| text.len() >= LARGE_BYTES)?;
        let items = if self.is_json { json_items(text) } else { yaml_items(text) }?;
        let (first, last) = (items.first()?.clone(), items.last()?.clone());
        let without_items = [&text[..first.start], &text[last.end..]].concat();
        let envelope = Document::of(self.with_text(&without_items).tree(0).ok()?).ok()?;
        let is_list = envelope.value["kind"].str_or_empty().ends_with("List")
            && envelope.value.get("items").is_some_and(|left| !left.has_children())
            && envelope.warnings.is_empty();
        let style = habits::of(&is_list.then(|| self.with_text(&text[..first.end]).tree(0).ok())??);
        let list = Arc::new(List { envelope: envelope.value, style, text, items });

        let (mut line, mut counted) = (self.line, 0);
        let pieces = list.items.iter().enumerate().map(|(at, range)| {
            line += count_lines(&text[std::mem::replace(&mut counted, range.start)..range.start]);
            let (offset, item_of) = (self.offset + range.start, Some((list.clone(), at)));
            Self { text: &text[range.clone()], offset, line, item_of, ..*self }
        });
        Some(pieces.collect())
    }

    fn with_text<'b>(&self, text: &'b str) -> Piece<'b> {
        Piece { text, offset: self.offset, line: self.line, is_json: self.is_json, item_of: None }
    }

    /// In JSON an item's value is the item. In YAML it keeps its dash, and so is a list of one.
    pub(super) fn parse_item(&self, list: &Arc<List<'a>>) -> Result<Document<'a>, Note> {
        let document = Document::of(self.tree(if self.is_json { 2 } else { 1 })?)?;
        if !self.is_json && !matches!(document.value.items(), [only] if only.is_object()) {
            return Err(Note { line: self.line, message: "this is not one object".into() });
        }
        Ok(Document { list: Some(list.clone()), ..document })
    }

    /// Whether a document begins with this piece, and whether one ends with it.
    pub fn edges(&self) -> [bool; 2] {
        self.item_of.as_ref().map_or([true; 2], |(list, at)| [*at == 0, at + 1 == list.items.len()])
    }

    /// For an item, its List's text back to the item before, and after the last one.
    pub fn surroundings(&self) -> [&'a str; 2] {
        let Some((list, at)) = &self.item_of else { return [""; 2] };
        let (own, from) = (&list.items[*at], at.checked_sub(1).map_or(0, |before| list.items[before].end));
        [&list.text[from..own.start], if self.edges()[1] { &list.text[own.end..] } else { "" }]
    }

    /// `value` as this piece's share of its document in the other format: JSON on one line, or YAML.
    pub fn converted(&self, value: &Json) -> String {
        let write = |value: &Json| if self.is_json { to_yaml(value) } else { format!("{value}\n") };
        let Some((list, _)) = &self.item_of else { return write(value) };
        let ([is_first, is_last], members) = (self.edges(), list.envelope.members());
        let at = members.iter().position(|member| member.key() == "items").unwrap_or_default();
        let own = &members[if is_first { 0 } else { at }..if is_last { members.len() } else { at + 1 }];
        let mut share = Json::object(own.iter().map(|member| (member.key(), member.value.clone())));
        share.set("items", if self.is_json { vec![value.clone()].into() } else { value.clone() });

        let text = write(&share);
        let [opening, separator, closing] =
            if self.is_json { ["items:\n", "", ""] } else { ["{\"items\":[", ",", "]}\n"] };
        let text = &text[..text.len() - if is_last { 0 } else { closing.len() }];
        if is_first { text.into() } else { [separator, &text[opening.len()..]].concat() }
    }
}

/// From each dash's line to the next one's, under a key `items` at column zero.
fn yaml_items(text: &str) -> Option<Vec<Range<usize>>> {
    const KEY: &str = "\nitems:";
    let bytes = text.as_bytes();
    let after_key = match text.starts_with(&KEY[1..]) {
        true => KEY.len() - 1,
        false => memchr::memmem::find(bytes, KEY.as_bytes())? + KEY.len(),
    };
    let first = skip_trivia(text, after_key);
    let mut start = Some(line_start(text, first)).filter(|start| *start > after_key)?;
    let dash = bytes.get(start..=first).filter(|dash| dash.ends_with(b"-"))?;

    let (mut items, mut end) = (Vec::new(), text.len());
    for line in memchr::memchr_iter(b'\n', &bytes[first..]).map(|found| first + found + 1) {
        match bytes[line..].strip_prefix(dash) {
            Some([b' ' | b'\n' | b'\r', ..]) => items.push(std::mem::replace(&mut start, line)..line),
            _ if matches!(bytes.get(line), Some(b' ' | b'\t' | b'#' | b'\n' | b'\r')) => {}
            _ => {
                end = line;
                break;
            }
        }
    }
    items.push(start..end);
    Some(items)
}

/// Each object under the key `items` of valid JSON, with its indentation.
fn json_items(text: &str) -> Option<Vec<Range<usize>>> {
    let bytes = text.strip_prefix('{').map(|_| text.as_bytes())?;
    let mut at = skip_space(bytes, 1);
    loop {
        let key = text.get(at..value_end(bytes, at)).filter(|key| key.starts_with('"'))?;
        at = after_separator(bytes, at + key.len());
        if key == "\"items\"" && bytes[at] == b'[' {
            break;
        }
        at = after_separator(bytes, value_end(bytes, at));
    }
    let mut items = Vec::new();
    while bytes[at] != b']' {
        let start = Some(skip_space(bytes, at + 1)).filter(|start| bytes[*start] == b'{')?;
        let end = value_end(bytes, start);
        items.push(start - habits::indent_before(text, start).map_or(0, str::len)..end);
        at = skip_space(bytes, end);
    }
    Some(items)
}
