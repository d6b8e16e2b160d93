//! Follows the events of a watch that passes untouched, so that it can be ended between two.

use hyper::HeaderMap;
use hyper::header::CONTENT_ENCODING;
use sartor_server::Refusal;

use crate::protobuf::{self, PROTOBUF};
use crate::{JSON, media_type};

pub(crate) enum Framing {
    /// JSON, an event a line.
    Lines { is_between: bool },
    /// Protobuf, each event after four bytes of its length.
    Lengths { length: Vec<u8>, left: usize },
    /// Nothing can be added to it.
    Opaque,
}

impl Framing {
    pub fn of(headers: &HeaderMap) -> Self {
        match media_type(headers) {
            _ if headers.contains_key(CONTENT_ENCODING) => Self::Opaque,
            JSON => Self::Lines { is_between: true },
            PROTOBUF => Self::Lengths { length: Vec::new(), left: 0 },
            _ => Self::Opaque,
        }
    }

    pub fn is_between_events(&self) -> bool {
        match self {
            Self::Lines { is_between } => *is_between,
            Self::Lengths { length, left } => length.is_empty() && *left == 0,
            Self::Opaque => true,
        }
    }

    /// Passes over `bytes` or, with `to_first_end`, over as many as finish the event under way. Says how many.
    pub fn advance(&mut self, bytes: &[u8], to_first_end: bool) -> usize {
        let mut at = 0;
        while at < bytes.len() && !(to_first_end && self.is_between_events()) {
            let rest = &bytes[at..];
            at += match self {
                Self::Lines { is_between } => {
                    let end = to_first_end.then(|| rest.iter().position(|byte| *byte == b'\n')).flatten();
                    let end = end.unwrap_or(rest.len() - 1);
                    *is_between = rest[end] == b'\n';
                    end + 1
                }
                Self::Lengths { length, left: left @ 0 } => {
                    length.push(rest[0]);
                    if let Ok(whole) = length[..].try_into() {
                        *left = u32::from_be_bytes(whole) as usize;
                        length.clear();
                    }
                    1
                }
                Self::Lengths { left, .. } => {
                    let taken = rest.len().min(*left);
                    *left -= taken;
                    taken
                }
                Self::Opaque => rest.len(),
            };
        }
        at
    }

    pub fn error_event(&self, refusal: &Refusal) -> Vec<u8> {
        match self {
            Self::Lines { .. } => super::error_event(refusal).into(),
            Self::Lengths { .. } => protobuf::error_frame(refusal),
            Self::Opaque => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_an_event_is_found_wherever_the_stream_is_cut() {
        let lines = (|| Framing::Lines { is_between: true }) as fn() -> Framing;
        let lengths = || Framing::Lengths { length: Vec::new(), left: 0 };
        for (new, stream, ends) in [
            (lines, &b"{\"a\":1}\n{}\n"[..], [0, 8, 11]),
            (lengths, b"\0\0\0\x02\n\n\0\0\0\x01x", [0, 6, 11]),
        ] {
            for cut in 0..=stream.len() {
                let mut framing = new();
                assert_eq!(framing.advance(&stream[..cut], false), cut);
                let end = cut + framing.advance(&stream[cut..], true);
                assert_eq!(Some(end), ends.into_iter().find(|end| *end >= cut));
                assert!(framing.is_between_events());
            }
        }
    }
}
