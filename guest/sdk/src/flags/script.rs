//! Finds a flag in the text of a shell script or systemd unit.

use super::words::{APOSTROPHE, Start, ends_word, skip_blanks, word_length, word_starts};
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
    let (mut copied, mut read) = (0, 0);
    for Start { mut at, mut quote, mut limit } in word_starts(script, syntax) {
        if at < read || !script[at..limit].starts_with(flag) {
            continue;
        }
        let mut name_end = at + flag.len();
        let opens_quotes = quote.is_some_and(|quote| script[..at].ends_with(quote) && at > read);
        let fills_quotes = |end: usize, limit: usize| opens_quotes && end == limit && limit < script.len();
        // In `"--a" "b"` the value stands outside the flag's quotes.
        if fills_quotes(name_end, limit) {
            (at, name_end, quote, limit) = (at - 1, name_end + 1, None, script.len());
        }
        let rest = &script[name_end..limit];
        if rest.starts_with(|next| next != '=' && !ends_word(next, quote)) {
            continue;
        }
        let is_joined = rest.starts_with('=');
        let start = if is_joined { name_end + 1 } else { limit - skip_blanks(rest).len() };
        let rest = &script[start..limit];
        // In quotes of its own a value may hold spaces, unless they lead to another flag.
        let takes_rest = is_joined && fills_quotes(limit, limit) && !rest.contains(" -");
        let end = if takes_rest { limit } else { start + word_length(rest, quote, syntax) };
        let (inner, own_quote) = unquote(&script[start..end]);
        let is_word = name_end < start && start < end && !rest.starts_with('#');
        let has_value = is_joined || (is_word && can_be_value(inner));
        read = if has_value { end } else { name_end };
        let written = |value: &str| quoted(value, own_quote, quote, syntax);
        let is_there =
            |value: &str| value == inner || quoted(value, None, quote, syntax) == script[start..end];
        let (range, text) = match decide(has_value.then_some(inner)) {
            Change::Keep => continue,
            Change::Set(value) if has_value && is_there(&value) => continue,
            Change::Set(value) if is_joined => (start..end, written(&value)),
            Change::Set(value)
                if has_value && takes_place_of(&value, inner) && stands_alone(&written(&value)) =>
            {
                (start..end, written(&value))
            }
            Change::Set(value) if has_value && !is_boolean(&value) => {
                (name_end..end, format!("={}", written(&value)))
            }
            Change::Set(value) => {
                // The word after a switch is an operand, which is still to be read.
                read = name_end;
                (name_end..name_end, format!("={}", quoted(&value, None, quote, syntax)))
            }
            Change::Delete => {
                // Quotes around just this flag would leave an empty argument.
                let quotes = usize::from(fills_quotes(read, limit));
                let before = script[..at - quotes].trim_end_matches(' ');
                let escaped_space = usize::from(before.ends_with('\\') && before.len() < at - quotes);
                read += quotes;
                ((before.len() + escaped_space).max(copied)..read, String::new())
            }
        };
        out.extend([&script[copied..range.start], &text]);
        copied = range.end;
    }
    (read > 0).then(|| out + &script[copied..])
}

/// Whether `word` is still seen to be a value when only a space parts it from its flag.
fn stands_alone(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('#')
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
    let word = own.map_or(value.into(), |own| format!("{own}{}{own}", escaped(value, own, syntax)));
    match open {
        // A shell reads the outer quotes first, whatever the inner ones are.
        Some(open) if own.is_none() || syntax == Syntax::Shell => escaped(&word, open, syntax),
        _ => word,
    }
}

fn escaped(text: &str, quote: char, syntax: Syntax) -> String {
    let mut out = String::new();
    for c in text.chars() {
        match (c, quote, syntax) {
            ('%' | '$', _, Syntax::Unit) => out.extend([c, c]),
            ('"' | '\'' | '\\', _, Syntax::Unit) | ('"' | '$' | '`' | '\\', '"', _) => out.extend(['\\', c]),
            ('\n', _, Syntax::Unit) => out.push_str("\\n"),
            ('\'', '\'', _) => out.push_str(APOSTROPHE),
            _ => out.push(c),
        }
    }
    out
}
