//! Finds a flag in the text of a shell script or systemd unit.

use super::{Change, can_be_value, is_boolean, takes_place_of};

/// The language of a script.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    /// A POSIX shell.
    Shell,
    /// A systemd unit.
    Unit,
}

/// `script` with each use of `flag` outside comments changed as `decide` says, or `None` if it has none.
pub fn edit_script(
    script: &str,
    flag: &str,
    syntax: Syntax,
    mut decide: impl FnMut(Option<&str>) -> Change,
) -> Option<String> {
    let mut out = String::new();
    let (mut copied, mut found) = (0, false);
    for (at, quote) in word_starts(script, syntax) {
        let is_whole =
            |rest: &&str| rest.chars().next().is_none_or(|next| next == '=' || ends_word(next, quote));
        let Some(rest) = script[at..].strip_prefix(flag).filter(is_whole).filter(|_| at >= copied) else {
            continue;
        };
        found = true;
        let name_end = at + flag.len();
        let is_joined = rest.starts_with('=');
        let start = if is_joined { name_end + 1 } else { script.len() - skip_blanks(rest).len() };
        let opening = quote.filter(|quote| is_joined && script[..at].ends_with(*quote));
        let to_closing = opening.and_then(|quote| length_before(&script[start..], quote));
        // In quotes of its own a value may hold spaces, unless they lead to another flag.
        let to_closing = to_closing.filter(|length| !script[start..start + length].contains(" -"));
        let end = start + to_closing.unwrap_or_else(|| word_length(&script[start..], quote));
        let (inner, own_quote) = unquote(&script[start..end]);
        let has_value = is_joined || (start > name_end && start < end && can_be_value(inner));
        let written = |value: &str| quoted(value, own_quote, quote, syntax);
        let (range, text) = match decide(has_value.then_some(inner)) {
            Change::Keep => continue,
            Change::Set(value) if has_value && value == inner => continue,
            Change::Set(value) if is_joined || (has_value && takes_place_of(&value, inner)) => {
                (start..end, written(&value))
            }
            Change::Set(value) if has_value && !is_boolean(&value) => {
                (name_end..end, format!("={}", written(&value)))
            }
            Change::Set(value) => (name_end..name_end, format!("={}", quoted(&value, None, quote, syntax))),
            Change::Delete => {
                let end = if has_value { end } else { name_end };
                // Quotes around just this flag would leave an empty argument.
                let is_wrapped = quote
                    .is_some_and(|quote| script[..at].ends_with(quote) && script[end..].starts_with(quote));
                let (at, end) = (at - usize::from(is_wrapped), end + usize::from(is_wrapped));
                (script[..at].trim_end_matches(' ').len().max(copied)..end, String::new())
            }
        };
        out.extend([&script[copied..range.start], &text]);
        copied = range.end;
    }
    found.then(|| out + &script[copied..])
}

/// Each place outside comments where a flag could start, with the quote that is open there.
fn word_starts(script: &str, syntax: Syntax) -> Vec<(usize, Option<char>)> {
    let mut starts = Vec::new();
    let (mut quote, mut previous) = (None, '\n');
    let (mut in_comment, mut escaped, mut line_is_blank) = (false, false, true);
    for (at, c) in script.char_indices() {
        let opens_comment = match syntax {
            Syntax::Shell => c == '#' && quote.is_none() && previous.is_whitespace(),
            Syntax::Unit => matches!(c, '#' | ';') && line_is_blank,
        };
        match c {
            _ if in_comment || opens_comment => in_comment = c != '\n',
            _ if std::mem::take(&mut escaped) => {}
            '\\' => escaped = quote != Some('\''),
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if quote == Some(c) || (c == '\n' && syntax == Syntax::Unit) => quote = None,
            '-' if previous.is_whitespace() || matches!(previous, '"' | '\'' | '=') => {
                starts.push((at, quote))
            }
            _ => {}
        }
        line_is_blank = c == '\n' || (line_is_blank && c.is_whitespace());
        previous = c;
    }
    starts
}

fn ends_word(c: char, open_quote: Option<char>) -> bool {
    c.is_whitespace() || Some(c) == open_quote || (open_quote.is_none() && ";&|<>)".contains(c))
}

/// Skips spaces and continued lines.
fn skip_blanks(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\t']);
    text.strip_prefix("\\\n").or(text.strip_prefix("\\\r\n")).map_or(text, skip_blanks)
}

fn length_before(text: &str, quote: char) -> Option<usize> {
    let is_escaped = |at: usize| quote == '"' && (at - text[..at].trim_end_matches('\\').len()) % 2 == 1;
    text.match_indices(quote).map(|(at, _)| at).find(|at| !is_escaped(*at))
}

fn word_length(text: &str, open_quote: Option<char>) -> usize {
    let mut closers = Vec::new();
    let mut previous = ' ';
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            _ if closers.last() == Some(&c) => drop(closers.pop()),
            _ if closers.last() == Some(&'\'') => {}
            '\\' if closers.is_empty() && text[at + 1..].starts_with(['\n', '\r']) => return at,
            '\\' => drop(chars.next()),
            _ if closers.is_empty() && ends_word(c, open_quote) => return at,
            '"' | '`' => closers.push(c),
            '\'' if closers.last() != Some(&'"') && open_quote.is_none() => closers.push(c),
            '(' if previous == '$' => closers.push(')'),
            '{' if previous == '$' => closers.push('}'),
            _ => {}
        }
        previous = c;
    }
    text.len()
}

fn unquote(word: &str) -> (&str, Option<char>) {
    let inside = |quote| Some((word.strip_prefix(quote)?.strip_suffix(quote)?, Some(quote)));
    inside('"').or_else(|| inside('\'')).unwrap_or((word, None))
}

/// `value` as one word that means just itself, in its `own` quotes if it had any, within the `open` ones.
fn quoted(value: &str, own: Option<char>, open: Option<char>, syntax: Syntax) -> String {
    let is_safe = |c: char| {
        c.is_ascii_alphanumeric() || "-_.,:/=@+".contains(c) || (syntax == Syntax::Unit && "[]".contains(c))
    };
    let own = own.or((open.is_none() && (value.is_empty() || !value.chars().all(is_safe))).then_some('\''));
    let mut word: String = own.into_iter().collect();
    for c in value.chars() {
        match (c, own.or(open), syntax) {
            ('%' | '$', _, Syntax::Unit) => word.extend([c, c]),
            ('"' | '\'' | '\\', _, Syntax::Unit) | ('"' | '$' | '`' | '\\', Some('"'), _) => {
                word.extend(['\\', c])
            }
            ('\n', _, Syntax::Unit) => word.push_str("\\n"),
            ('\'', Some('\''), _) => word.push_str("'\\''"),
            _ => word.push(c),
        }
    }
    word.extend(own);
    word
}
