//! Builds a [`Tree`] from the parser's events, adding the places of indicators and properties.

use std::borrow::Cow;

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, StructureStyle, Tag};

use super::tree::{Id, Quoting, Shape, Tree, line_end, next_line, skip_trivia};
use super::{Note, breaks, scalar};

/// kubectl ends every line of a file before parsing it. Programs that parse a string do not, which shortens a
/// block scalar on the last line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LastLine {
    Ended,
    AsWritten,
}

pub(super) fn read(
    text: &str,
    first_line: usize,
    max_depth: usize,
    last_line: LastLine,
) -> Result<Tree<'_>, Note> {
    let tree = Tree::new(text, first_line, false, max_depth)?;
    let cursor = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut reader = Reader { tree, cursor, anchors: Vec::new() };
    // Where the specification and kubectl's parser differ, kubectl's reading is the one that counts.
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: last_line == LastLine::AsWritten,
        block_scalar_indent_at_least_one: true,
    };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| syntax_error(text, first_line, &error))?;
        reader.take(event, &span)?;
    }
    if reader.tree.nodes.is_empty() {
        reader.tree.push(Shape::Literal, "null".into(), [text.len(); 4])?;
    }
    breaks::check(&reader.tree).map(|()| reader.tree)
}

const NO_COMMENTS: &str = "; JSON has no comments, so remove those that start with // or /*";

fn is_json_comment(text: &str) -> bool {
    text.starts_with("//") || text.starts_with("/*")
}

fn syntax_error(text: &str, first_line: usize, error: &ScanError) -> Note {
    let marker = error.marker();
    let line = text.lines().nth(marker.line().saturating_sub(1)).unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    let remedy = if indent.contains('\t') {
        "; indent with spaces, not tabs"
    } else if line.starts_with("```") {
        "; remove this Markdown fence"
    } else if text.lines().take(marker.line()).any(|line| {
        line.starts_with('\u{a0}')
            || line.contains(":\u{a0}")
            || line.contains("-\u{a0}")
            || line.contains(" \u{a0}")
    }) {
        "; this line or one above has a non-breaking space, so retype its spaces"
    } else if breaks::find(line).next().is_some() {
        "; remove the invisible line break (U+0085, U+2028 or U+2029) from this line"
    } else if text.starts_with(['{', '/']) && text.split_ascii_whitespace().any(is_json_comment) {
        NO_COMMENTS
    } else if line.contains("{{") {
        "; render the template first"
    } else {
        ""
    };
    let message = format!("invalid YAML at column {}: {}{remedy}", marker.col() + 1, error.info());
    Note { line: first_line + marker.line().saturating_sub(1), message }
}

struct Reader<'a> {
    tree: Tree<'a>,
    /// The end of the last token that was accounted for.
    cursor: usize,
    /// Nodes by the parser's anchor number.
    anchors: Vec<Id>,
}

/// A node's anchor number, or 0, and its tag.
type Properties<'a> = (usize, Option<&'a Tag>);

impl<'a> Reader<'a> {
    #[inline]
    fn take(&mut self, event: Event<'a>, span: &Span) -> Result<(), Note> {
        let range = span.byte_range().unwrap_or_default();
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.scalar(value, &style, (anchor_id, tag.as_deref()), range.end)
            }
            Event::MappingStart { style, anchor_id, tag, .. } => {
                self.open(Shape::Map { flow: style == StructureStyle::Flow }, (anchor_id, tag.as_deref()))
            }
            Event::SequenceStart { style, anchor_id, tag, .. } => {
                self.open(Shape::List { flow: style == StructureStyle::Flow }, (anchor_id, tag.as_deref()))
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                self.close();
                Ok(())
            }
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(anchor_id).copied().unwrap_or_default();
                let [slot, lead, _] = self.places((0, None));
                let id =
                    self.add(Shape::Alias(target), Cow::default(), [slot, lead, lead, range.end], (0, None))?;
                if self.tree.open.iter().any(|(open, _)| *open == target) {
                    return Err(self.tree.note(id, "an alias stands inside its own anchor"));
                }
                Ok(())
            }
            Event::DocumentStart { .. } if !self.tree.nodes.is_empty() => {
                let message =
                    "a second document starts here; put `---` on a line of its own before it".into();
                Err(Note { line: self.tree.line_at(range.start), message })
            }
            Event::DocumentStart { explicit: true, .. } => {
                self.cursor = range.end;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn is_in_block(&self) -> bool {
        self.tree.open.last().is_some_and(|(parent, _)| !self.tree[*parent].is_flow())
    }

    fn byte(&self, at: usize) -> u8 {
        self.tree.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    /// The slot, lead and start of the node that comes next.
    #[inline]
    fn places(&mut self, (anchor, tag): Properties) -> [usize; 3] {
        let text = self.tree.text;
        let mut slot = self.cursor;
        let mut lead = skip_trivia(text, slot);
        if let Some(&(parent, children)) = self.tree.open.last() {
            let node = &self.tree[parent];
            let indicator = match node.shape {
                Shape::Map { .. } if children % 2 == 1 => Some(b':'),
                Shape::List { flow: false } => Some(b'-'),
                _ => (node.is_flow() && children > 0).then_some(b','),
            };
            let mut regular = indicator.is_none_or(|indicator| self.byte(lead) == indicator);
            if regular && indicator.is_some() {
                slot = lead + 1;
                lead = skip_trivia(text, slot);
            }
            if node.is_map() && children % 2 == 0 && self.byte(lead) == b'?' && self.byte(lead + 1) <= b' ' {
                regular = false;
                slot = lead + 1;
                lead = skip_trivia(text, slot);
            }
            self.tree.nodes[parent as usize].irregular |= !regular;
        }
        let mut start = lead;
        for _ in 0..usize::from(anchor != 0) + usize::from(tag.is_some()) {
            start = skip_trivia(text, self.property_end(start));
        }
        [slot, lead, start]
    }

    fn property_end(&self, start: usize) -> usize {
        let rest = &self.tree.text[start..];
        let stops: &[char] = if rest.starts_with("!<") { &[] } else { &[',', ']', '}'] };
        start + rest.find(|c: char| c <= ' ' || stops.contains(&c)).unwrap_or(rest.len())
    }

    #[inline]
    fn add(
        &mut self,
        shape: Shape,
        value: Cow<'a, str>,
        at: [usize; 4],
        props: Properties,
    ) -> Result<Id, Note> {
        let id = self.tree.push(shape, value, at)?;
        self.cursor = at[3];
        self.tree.nodes[id as usize].tagged = props.1.is_some();
        if props.0 != 0 {
            self.anchors.resize(self.anchors.len().max(props.0 + 1), 0);
            self.anchors[props.0] = id;
        }
        Ok(id)
    }

    fn open(&mut self, shape: Shape, properties: Properties) -> Result<(), Note> {
        let [slot, lead, start] = self.places(properties);
        // A pair in a flow list, as in `[a: b]`, is a map without braces.
        let bracket = match shape {
            Shape::Map { flow: true } => Some(self.byte(start) == b'{'),
            Shape::List { flow: true } => Some(true),
            _ => None,
        };
        let inside = start + usize::from(bracket == Some(true));
        let id = self.add(shape, Cow::default(), [slot, lead, start, inside], properties)?;
        self.tree.nodes[id as usize].irregular = bracket == Some(false);
        Ok(())
    }

    fn close(&mut self) {
        let text = self.tree.text;
        if let Some(&(id, _)) = self.tree.open.last()
            && self.tree[id].is_flow()
            && matches!(self.byte(self.tree[id].start as usize), b'{' | b'[')
        {
            let next = skip_trivia(text, self.cursor);
            let bracket = if self.byte(next) == b',' { skip_trivia(text, next + 1) } else { next };
            self.cursor = text.ceil_char_boundary(bracket + 1);
        }
        self.tree.close(self.cursor);
    }

    #[inline]
    fn scalar(
        &mut self,
        value: Cow<'a, str>,
        style: &ScalarStyle,
        props: Properties,
        end: usize,
    ) -> Result<(), Note> {
        let [slot, mut lead, mut start] = self.places(props);
        let (quoting, value, end) = match style {
            ScalarStyle::Plain { implicit, .. } if *implicit || value.is_empty() => {
                // An omitted value sits right after its indicator, or after its last property.
                let mut end = slot;
                while skip_trivia(self.tree.text, end) < start {
                    end = self.property_end(skip_trivia(self.tree.text, end)).max(end + 1);
                }
                (lead, start) = (lead.min(end), end);
                (Quoting::Plain, Cow::default(), end)
            }
            // YAML would join such a comment to the key after it.
            ScalarStyle::Plain { .. }
                if is_json_comment(&value) && value.contains('"') && !self.is_in_block() =>
            {
                return Err(Note {
                    line: self.tree.line_at(start),
                    message: format!("this is no key{NO_COMMENTS}"),
                });
            }
            ScalarStyle::Plain { .. } => (Quoting::Plain, value, end),
            ScalarStyle::SingleQuoted { .. } => (Quoting::Single, value, end),
            ScalarStyle::DoubleQuoted { .. } => (Quoting::Double, value, end),
            _ => (Quoting::Block, value, self.block_scalar_end(start, end)),
        };
        let (shape, value) = scalar::read(value, quoting, props.1)
            .map_err(|message| Note { line: self.tree.line_at(start), message })?;
        self.add(shape, value, [slot, lead, start, end.max(start)], props).map(drop)
    }

    /// The end of a block scalar's last line. Blank lines after it are its own only if it keeps them (`|+`).
    fn block_scalar_end(&self, start: usize, end: usize) -> usize {
        let text = self.tree.text;
        let header_end = line_end(text, start);
        let keeps =
            text[start..header_end].split([' ', '\t']).next().is_some_and(|header| header.contains('+'));
        let body = &text[header_end..end.max(header_end)];
        let mut last = line_end(text, header_end + body.trim_end_matches([' ', '\n', '\r']).len());
        while keeps && line_end(text, next_line(text, last)) < end && last < text.len() {
            last = line_end(text, next_line(text, last));
        }
        last
    }
}
