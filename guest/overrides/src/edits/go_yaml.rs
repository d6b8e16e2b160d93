//! Writes YAML byte for byte as Kubernetes' Go library does, since Karmada's results are such text.

use std::cmp::Ordering;

use sartor_sdk::Json;
use sartor_sdk::manifest::text::Document;

/// A scalar folds at its first space past this column.
const WIDTH: usize = 80;

pub fn write(document: &Json) -> String {
    let mut writer = Writer::default();
    writer.value(document, 0, 2);
    writer.line(0);
    writer.out
}

#[derive(Default)]
struct Writer {
    out: String,
    column: usize,
}

impl Writer {
    fn push(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
    }

    fn newline(&mut self) {
        self.out.push('\n');
        self.column = 0;
    }

    /// Moves to `indent` on a fresh line.
    fn line(&mut self, indent: usize) {
        if self.column > 0 {
            self.newline();
        }
        self.push(&" ".repeat(indent));
    }

    /// Writes a collection whose entries stand at `indent`, or a scalar that continues at `continued`.
    fn value(&mut self, value: &Json, indent: usize, continued: usize) {
        let mut members = Vec::new();
        // Go's order is not total, so it cannot be given to `sort`.
        for member in value.members() {
            let before =
                |other: &&sartor_sdk::manifest::Member| natural_order(other.key(), member.key()).is_lt();
            members.insert(members.partition_point(before), member);
        }
        for (at, member) in members.into_iter().enumerate() {
            if at > 0 {
                self.line(indent);
            }
            let is_long = member.key().len() > 128 || member.key().contains('\n');
            self.push(if is_long { "? " } else { "" });
            self.string(member.key(), indent + 2, is_long);
            if is_long {
                self.line(indent);
            }
            self.push(":");
            let is_below = member.value.has_children() && !is_long;
            let inner = if is_below && member.value.is_array() { indent } else { indent + 2 };
            if is_below {
                self.line(inner)
            } else {
                self.push(" ")
            }
            self.value(&member.value, inner, indent + 2);
        }
        for (at, item) in value.items().iter().enumerate() {
            if at > 0 {
                self.line(indent);
            }
            self.push("- ");
            self.value(item, indent + 2, indent + 2);
        }
        match (value.as_str(), value.as_number()) {
            (Some(text), _) => self.string(text, continued, true),
            (_, Some(number)) => self.push(&go_number(number)),
            _ if !value.has_children() => self.push(&value.text()),
            _ => {}
        }
    }

    fn string(&mut self, text: &str, indent: usize, folds: bool) {
        let is_special = text.chars().any(|c| c != '\n' && !is_printable(c));
        if text.contains('\n') && !is_special && !text.contains(" \n") && !text.ends_with(' ') {
            self.literal(text, indent);
        } else if text.contains('\n') || is_special || reads_as_other_type(text) {
            self.folded(text, "\"", indent, folds);
        } else {
            self.folded(text, if can_be_plain(text) { "" } else { "'" }, indent, folds);
        }
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.push(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        self.push(match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        });
        self.newline();
        for line in text.split_terminator('\n') {
            if !line.is_empty() {
                self.line(indent);
                self.push(line);
            }
            self.newline();
        }
    }

    fn folded(&mut self, text: &str, quote: &str, indent: usize, folds: bool) {
        self.push(quote);
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let may_fold = folds
                && self.column > WIDTH
                && !before.is_empty()
                && !after.is_empty()
                && !before.ends_with(' ');
            match c {
                ' ' if may_fold && (quote == "\"" || !after.starts_with(' ')) => {
                    self.line(indent);
                    self.push(if after.starts_with(' ') { "\\" } else { "" });
                }
                '\'' if quote == "'" => self.push("''"),
                _ if quote == "\"" && (matches!(c, '"' | '\\') || !is_printable(c)) => self.push(&escape(c)),
                _ => self.push(c.encode_utf8(&mut [0; 4])),
            }
        }
        self.push(quote);
    }
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{feff}' | '\u{2028}' | '\u{2029}')
}

fn escape(c: char) -> String {
    let named = "\0\u{7}\u{8}\t\n\u{b}\u{c}\r\u{1b}\"\\\u{85}\u{2028}\u{2029}"
        .chars()
        .zip("0abtnvfre\"\\NLP".chars());
    match (named.into_iter().find(|(raw, _)| *raw == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (None, code @ ..0x100) => format!("\\x{code:02X}"),
        (None, code @ ..0x10000) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}

fn can_be_plain(text: &str) -> bool {
    let opens_structure =
        ["? ", "- ", "---", "..."].iter().any(|start| text.starts_with(start)) || matches!(text, "?" | "-");
    !opens_structure
        && !text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
}

fn reads_as_other_type(text: &str) -> bool {
    let digits = |part: &str, most: usize| {
        (1..=most).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    let is_base_60 = text
        .trim_start_matches(['+', '-'])
        .split('.')
        .next()
        .and_then(|whole| whole.split_once(':'))
        .is_some_and(|(first, rest)| {
            digits(first, usize::MAX)
                && rest.split(':').all(|part| digits(part, 2) && (part.len() == 1 || part < "60"))
        });
    let (date, time) =
        text.split_once(['T', 't', ' ']).map_or((text, None), |(date, time)| (date, Some(time)));
    let is_timestamp = matches!(date.split('-').collect::<Vec<_>>()[..],
            [year, month, day] if year.len() == 4 && digits(year, 4) && digits(month, 2) && digits(day, 2))
        && time.is_none_or(|time| {
            time.matches(':').count() >= 2 && time.chars().all(|c| "0123456789:.+-Z".contains(c))
        });
    let is_typed = || Document::parse_yaml(text).map_or(true, |document| document.value().as_str().is_none());
    text.is_empty() || is_base_60 || is_timestamp || (can_be_plain(text) && is_typed())
}

/// A number as Go prints it after reading it back from JSON.
fn go_number(number: &str) -> String {
    let Some(float) = number
        .parse::<f64>()
        .ok()
        .filter(|_| number.parse::<i64>().is_err() && number.parse::<u64>().is_err())
    else {
        return number.into();
    };
    let scientific = format!("{float:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent))
            if !(-4..21).contains(&exponent) || (exponent >= 6 && float.fract() != 0.0) =>
        {
            format!("{digits}e{exponent:+03}")
        }
        _ => float.to_string(),
    }
}

/// Runs of digits compare as numbers, and letters come after everything else.
fn natural_order(a: &str, b: &str) -> Ordering {
    let Some(((at, x), y)) = a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) else {
        return a.len().cmp(&b.len());
    };
    if x.is_alphabetic() || y.is_alphabetic() {
        return (x.is_alphabetic(), x).cmp(&(y.is_alphabetic(), y));
    }
    let continues_number = a[..at].chars().rev().take_while(char::is_ascii_digit).any(|digit| digit != '0');
    let number = |text: &str| {
        let digits = text[at..].bytes().take_while(u8::is_ascii_digit);
        let start = i64::from(continues_number && (x == '0' || y == '0'));
        digits.fold((start, 0), |(value, length), digit| {
            (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), length + 1)
        })
    };
    (number(a), x).cmp(&(number(b), y))
}
