//! Writes values as new YAML or JSON text.

use std::fmt::Write;

use super::scalar::is_ambiguous;
use super::tree::Quoting;
use crate::Json;
use crate::json::write_string;

/// A value as a block-style YAML document.
pub fn to_yaml(value: &Json) -> String {
    let mut out = String::new();
    Style::default().block(value, 0, &mut out);
    out
}

/// A value as JSON, indented by two spaces.
pub fn to_pretty_json(value: &Json) -> String {
    let mut out = String::new();
    Style { json: true, ..Style::default() }.flow(value, Some(""), &mut out);
    out
}

/// The habits of the document that is written into.
#[derive(Clone, Copy, Debug)]
pub(super) struct Style<'a> {
    pub newline: &'a str,
    /// One level of indentation.
    pub step: &'a str,
    /// How far a list's dashes stand to the right of its key.
    pub list_indent: usize,
    pub json: bool,
    /// Whether a space follows commas and colons in flow style.
    pub spaced: bool,
    /// Whether text with line breaks may be written as a block scalar.
    pub block_scalars: bool,
}

impl Default for Style<'_> {
    fn default() -> Self {
        Self { newline: "\n", step: "  ", list_indent: 2, json: false, spaced: true, block_scalars: true }
    }
}

pub(super) fn pad(columns: usize, out: &mut String) {
    out.extend(std::iter::repeat_n(' ', columns));
}

impl Style<'_> {
    /// Writes whole lines at `column`, but for the indentation of the first.
    pub fn block(&self, value: &Json, column: usize, out: &mut String) {
        if !value.has_children() {
            self.inline(value, Quoting::Plain, false, out);
            return out.push_str(self.newline);
        }
        for at in 0..value.members().len() + value.items().len() {
            pad(if at == 0 { 0 } else { column }, out);
            self.block_entry(value, at, column, out);
        }
    }

    /// Writes the `at`th member or item of `container` likewise.
    pub fn block_entry(&self, container: &Json, at: usize, column: usize, out: &mut String) {
        let value = crate::diff::child(container, at);
        let inner = match container.members().get(at) {
            Some(member) => {
                // YAML allows a longer key only after a question mark.
                let is_long = member.key().len() > 160;
                out.push_str(if is_long { "? " } else { "" });
                self.string(member.key(), Quoting::Plain, false, out);
                if is_long {
                    out.push_str(self.newline);
                    pad(column, out);
                }
                out.push(':');
                self.column_below(value, column)
            }
            None => {
                out.push('-');
                column + 2
            }
        };
        if value.has_children() && container.is_object() {
            out.push_str(self.newline);
            pad(inner, out);
        } else {
            out.push(' ');
        }
        match value.as_str().and_then(|text| Some((text, self.block_header(text)?))) {
            Some((text, header)) => {
                out.push_str(header);
                out.push_str(self.newline);
                self.block_body(text, inner, out);
            }
            None => self.block(value, inner, out),
        }
    }

    /// The column of `value` as the block under a key at `column`.
    pub fn column_below(&self, value: &Json, column: usize) -> usize {
        column + if value.is_array() { self.list_indent } else { self.step.len() }
    }

    /// The header of a block scalar that holds exactly `text`, if one suits it.
    pub fn block_header(&self, text: &str) -> Option<&'static str> {
        let suits = self.block_scalars
            && text.contains('\n')
            && !text.starts_with([' ', '\t', '\n'])
            && text.chars().all(|c| matches!(c, '\n' | '\t') || is_printable(c));
        suits.then(|| match text.len() - text.trim_end_matches('\n').len() {
            0 => "|-",
            1 => "|",
            _ => "|+",
        })
    }

    pub fn block_body(&self, text: &str, column: usize, out: &mut String) {
        for line in text.split_terminator('\n') {
            pad(if line.is_empty() { 0 } else { column }, out);
            out.push_str(line);
            out.push_str(self.newline);
        }
    }

    /// Writes `value` on one line. A string gets the `wanted` quotes if they can hold it.
    pub fn inline(&self, value: &Json, wanted: Quoting, in_flow: bool, out: &mut String) {
        match value.as_str() {
            Some(text) => self.string(text, wanted, in_flow, out),
            None if value.is_object() || value.is_array() => self.flow(value, None, out),
            None => value.write(out),
        }
    }

    /// Writes `value` in flow style: on one line, or an entry a line below a line indented by `indent`.
    pub fn flow(&self, value: &Json, indent: Option<&str>, out: &mut String) {
        if !value.is_object() && !value.is_array() {
            return self.inline(value, Quoting::Plain, true, out);
        }
        let count = value.members().len() + value.items().len();
        let inner = indent.map(|indent| format!("{indent}{}", self.step));
        out.push(if value.is_object() { '{' } else { '[' });
        for at in 0..count {
            out.push_str(if at == 0 { "" } else { "," });
            match &inner {
                Some(inner) => out.extend([self.newline, inner]),
                None => pad(usize::from(at > 0 && self.spaced), out),
            }
            self.flow_entry(value, at, Quoting::Plain, inner.as_deref(), out);
        }
        if let Some(indent) = indent.filter(|_| count > 0) {
            out.extend([self.newline, indent]);
        }
        out.push(if value.is_object() { '}' } else { ']' });
    }

    /// Writes the `at`th member or item of `container` in flow style.
    pub fn flow_entry(
        &self,
        container: &Json,
        at: usize,
        wanted: Quoting,
        indent: Option<&str>,
        out: &mut String,
    ) {
        if let Some(member) = container.members().get(at) {
            self.string(member.key(), Quoting::Plain, true, out);
            out.push_str(if self.spaced { ": " } else { ":" });
        }
        let value = crate::diff::child(container, at);
        match value.as_str() {
            Some(text) => self.string(text, wanted, true, out),
            None => self.flow(value, indent, out),
        }
    }

    fn string(&self, text: &str, wanted: Quoting, in_flow: bool, out: &mut String) {
        match wanted {
            _ if self.json => write_string(text, out),
            Quoting::Plain | Quoting::Block if can_be_plain(text, in_flow) => out.push_str(text),
            Quoting::Single if text.chars().all(is_printable) => {
                out.extend(["'", &text.replace('\'', "''"), "'"])
            }
            _ => double_quoted(text, out),
        }
    }
}

/// Whether every YAML reader takes `c` as itself.
pub(super) fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn can_be_plain(text: &str, in_flow: bool) -> bool {
    let starts_well = match text.as_bytes() {
        [] | [b'-'] | [b'-', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => false,
        [first, ..] => !b" ?:,[]{}#&*!|>'\"%@`".contains(first),
    };
    let breaks_out = |pair: &[u8]| matches!(pair, b": " | b" #");
    starts_well
        && !text.ends_with(if in_flow { &[' ', '-'] } else { &[' ', ':'] })
        && text.chars().all(|c| is_printable(c) && !(in_flow && ",[]{}:?".contains(c)))
        && !text.as_bytes().windows(2).any(breaks_out)
        && !is_ambiguous(text)
}

fn double_quoted(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if is_printable(c) => out.push(c),
            _ => write!(out, "\\u{:04x}", u32::from(c)).expect("a String takes any text"),
        }
    }
    out.push('"');
}
