//! A name as policies write it: exact, a glob or a `/regex/`.

use std::fmt;

use sartor_manifest::names::is_glob;
use wildmatch::WildMatch;

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Exact(String),
    /// With the text before its first wildcard.
    Glob(WildMatch, String),
    Regex(regex::Regex),
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if let Some(expression) = text.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            let last_line =
                |error: regex::Error| error.to_string().lines().last().unwrap_or_default().to_owned();
            regex::Regex::new(expression)
                .map(Self::Regex)
                .map_err(|error| format!("{text} is no regex: {}", last_line(error)))
        } else if text.contains(['^', '[', '(', '|', '\\']) {
            Err(format!("a glob has only * and ?; write a regex between slashes, as /{text}/"))
        } else if is_glob(text) {
            Ok(Self::Glob(WildMatch::new(text), text.split(['*', '?']).next().unwrap_or_default().into()))
        } else {
            Ok(Self::Exact(text.into()))
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == text,
            Self::Glob(glob, prefix) => text.starts_with(prefix) && glob.matches(text),
            Self::Regex(regex) => regex.is_match(text),
        }
    }

    pub fn exact(&self) -> Option<&str> {
        if let Self::Exact(exact) = self { Some(exact) } else { None }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(exact) => f.write_str(exact),
            Self::Glob(glob, _) => write!(f, "{glob}"),
            Self::Regex(regex) => write!(f, "/{regex}/"),
        }
    }
}
