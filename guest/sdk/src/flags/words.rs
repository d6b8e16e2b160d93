//! Where the words of a shell script or systemd unit start and end.

use super::Syntax;

/// How a shell script writes `'` within single quotes.
pub(super) const APOSTROPHE: &str = r"'\''";

/// Stands in for an escaped character or a closing quote, after which the word goes on.
const IN_WORD: char = '_';

/// A place where a flag could start.
pub(super) struct Start {
    pub at: usize,
    /// The quote that is open there. A command substitution starts with none.
    pub quote: Option<char>,
    /// Where those quotes or that substitution end, or else the script.
    pub limit: usize,
}

/// Each such place outside comments.
pub(super) fn word_starts(script: &str, syntax: Syntax) -> Vec<Start> {
    let mut starts: Vec<Start> = Vec::new();
    // What closes each open quote or substitution, with the starts that lie directly within it.
    let mut open: Vec<(char, Vec<usize>)> = Vec::new();
    let (mut previous, mut in_comment, mut line_is_blank) = ('\n', false, true);
    let is_shell = syntax == Syntax::Shell;
    let mut chars = script.char_indices();
    while let Some((at, mut c)) = chars.next() {
        let closer = open.last().map(|(closer, _)| *closer);
        let quote = closer.filter(|closer| matches!(closer, '"' | '\''));
        let is_literal = is_shell && quote == Some('\'');
        let opens_comment = match syntax {
            Syntax::Shell => c == '#' && quote.is_none() && (previous == '(' || ends_word(previous, None)),
            Syntax::Unit => matches!(c, '#' | ';') && line_is_blank,
        };
        match c {
            _ if in_comment || opens_comment => in_comment = c != '\n',
            '\\' if !is_literal => c = if matches!(chars.next(), Some((_, '\n'))) { '\n' } else { IN_WORD },
            '\'' if is_literal && script[at..].starts_with(APOSTROPHE) => {
                chars.nth(2);
                c = IN_WORD;
            }
            _ if closer == Some(c) || (c == '\n' && !is_shell) => {
                for start in open.pop().unwrap_or_default().1 {
                    starts[start].limit = at;
                }
                c = if c == '\n' { c } else { IN_WORD };
            }
            '"' | '\'' if quote.is_none() => open.push((c, Vec::new())),
            '(' if is_shell && !is_literal && (quote.is_none() || previous == '$') => {
                open.push((')', Vec::new()))
            }
            '`' if is_shell && !is_literal => open.push((c, Vec::new())),
            '-' if previous.is_whitespace() || previous == '=' || Some(previous) == quote => {
                if let Some((_, within)) = open.last_mut() {
                    within.push(starts.len());
                }
                starts.push(Start { at, quote, limit: script.len() });
            }
            _ => {}
        }
        line_is_blank = c == '\n' || (line_is_blank && c.is_whitespace());
        previous = c;
    }
    starts
}

pub(super) fn ends_word(c: char, open_quote: Option<char>) -> bool {
    c.is_whitespace() || (open_quote.is_none() && ";&|<>)".contains(c))
}

/// Skips spaces and continued lines.
pub(super) fn skip_blanks(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\t']);
    text.strip_prefix("\\\n").or(text.strip_prefix("\\\r\n")).map_or(text, skip_blanks)
}

/// The length of the first word of `text`, all of which lies within `open_quote`.
pub(super) fn word_length(text: &str, open_quote: Option<char>, syntax: Syntax) -> usize {
    let mut closers = Vec::new();
    let mut previous = ' ';
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        let in_quotes = closers.last() == Some(&'"');
        match c {
            // Within the quotes, this can only start an `APOSTROPHE`.
            '\'' if open_quote == Some(c) && syntax == Syntax::Shell => drop(chars.nth(2)),
            _ if closers.last() == Some(&c) => drop(closers.pop()),
            _ if closers.last() == Some(&'\'') && syntax == Syntax::Shell && open_quote.is_none() => {}
            '\\' if closers.is_empty() && text[at + 1..].starts_with(['\n', '\r']) => return at,
            '\\' if open_quote == Some('\'') && text[at + 1..].starts_with(APOSTROPHE) => {}
            '\\' => drop(chars.next()),
            _ if closers.last() == Some(&'\'') => {}
            _ if closers.is_empty() && ends_word(c, open_quote) => return at,
            '"' | '`' => closers.push(c),
            '\'' if !in_quotes && (open_quote.is_none() || at == 0 || !closers.is_empty()) => closers.push(c),
            '(' if previous == '$' || (!in_quotes && open_quote.is_none()) => closers.push(')'),
            '{' if previous == '$' => closers.push('}'),
            _ => {}
        }
        previous = c;
    }
    text.len()
}
