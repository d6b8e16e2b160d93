//! What a scalar means to kubectl, and which strings some YAML reader would take for something else.

use std::borrow::Cow;

use base64::Engine;
use granit_parser::Tag;

use super::tree::{Quoting, Shape};

#[inline]
pub(super) fn read<'a>(
    value: Cow<'a, str>,
    quoting: Quoting,
    tag: Option<&Tag>,
) -> Result<(Shape, Cow<'a, str>), String> {
    let resolves = match tag {
        None => quoting == Quoting::Plain,
        Some(tag) => match format!("{}{}", tag.handle(), tag.suffix()).strip_prefix("tag:yaml.org,2002:") {
            Some("binary") => return Ok((Shape::String(quoting), binary(&value)?.into())),
            Some("merge") => true,
            Some(name @ ("int" | "float" | "bool" | "null")) => {
                literal(&value)?.ok_or_else(|| format!("the value is not a valid !!{name}"))?;
                true
            }
            _ => false,
        },
    };
    Ok(match if resolves { literal(&value)? } else { None } {
        Some(Literal::AsWritten) => (Shape::Literal, value),
        Some(Literal::Respelled(json)) => (Shape::Literal, json),
        None if resolves && value == "<<" => (Shape::Merge, value),
        None => (Shape::String(quoting), value),
    })
}

fn binary(encoded: &str) -> Result<String, String> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>());
    Ok(String::from_utf8_lossy(&bytes.map_err(|_| "the !!binary value is not valid base64")?).into_owned())
}

enum Literal {
    AsWritten,
    Respelled(Cow<'static, str>),
}

/// The null, boolean or number that a plain scalar is in Go's YAML 1.1, if it is one.
#[inline]
fn literal(text: &str) -> Result<Option<Literal>, String> {
    let json = match text {
        "" | "~" | "null" | "Null" | "NULL" => "null",
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => "true",
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => "false",
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            return number(text);
        }
        _ => return Ok(None),
    };
    Ok(Some(Literal::Respelled(json.into())))
}

fn number(text: &str) -> Result<Option<Literal>, String> {
    if text.len() < 19
        && text.bytes().all(|byte| byte.is_ascii_digit())
        && (text == "0" || !text.starts_with('0'))
    {
        return Ok(Some(Literal::AsWritten));
    }
    if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN") {
        return Err(format!("{text} is a number that JSON cannot hold; put it in quotes"));
    }
    let digits = if text.contains('_') { Cow::Owned(text.replace('_', "")) } else { Cow::Borrowed(text) };
    let json = integer(&digits).map(|integer| integer.to_string()).or_else(|| {
        let is_decimal =
            digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'));
        let stray_underscore = text.starts_with("._") || (text.starts_with('.') && text.ends_with('_'));
        let float = digits
            .parse::<f64>()
            .ok()
            .filter(|float| is_decimal && !stray_underscore && float.is_finite())?;
        let is_moderate = float == 0.0 || (1e-6..1e21).contains(&float.abs());
        Some(if is_moderate { format!("{float}") } else { format!("{float:e}") })
    });
    Ok(json.map(|json| Literal::Respelled(json.into())))
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn integer(text: &str) -> Option<i128> {
    let magnitude = unsigned(text);
    let (radix, digits) = match magnitude.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &magnitude[2..]),
        [b'0', b'o' | b'O', ..] => (8, &magnitude[2..]),
        [b'0', b'b' | b'B', ..] => (2, &magnitude[2..]),
        [b'0', ..] => (8, magnitude),
        _ => (10, magnitude),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    if text.starts_with('-') { (-value >= i64::MIN.into()).then_some(-value) } else { Some(value) }
}

/// Whether a reader of YAML 1.1 or 1.2 could take `text`, unquoted, for anything but a string.
pub(super) fn is_ambiguous(text: &str) -> bool {
    const WORDS: [&str; 13] =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "~", "<<", "=", ""];
    let number = unsigned(text);
    let is_hex = number.replace('_', "").get(..2).is_some_and(|prefix| prefix.eq_ignore_ascii_case("0x"));
    // Integers in any base, floats, base-60 numbers and timestamps.
    let is_numeric = |byte: u8| {
        byte.is_ascii_digit()
            || b"_.:+- eEoObBtTzZ".contains(&byte)
            || (is_hex && b"xXaAcCdDfF".contains(&byte))
    };
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        || [".inf", ".nan"].iter().any(|word| word.eq_ignore_ascii_case(number))
        || (number.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == '_')
            && number.bytes().all(is_numeric))
}
