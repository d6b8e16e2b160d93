//! Cuts JSON that arrives in pieces of any size into whole values, holding only the one that is under way.

use super::Json;
use super::scan::{Container, literal_end, skip_space, string_end};

/// A part of a stream.
#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    /// A value of the stream, or an item of a list. It is an object.
    Item(Json),
    /// A member of a list's outer object, other than its items.
    Member(String, Json),
    /// The start of the items.
    Open,
    /// Their end.
    Close,
    /// The end of a list's outer object.
    End,
}

/// What may come next.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Value,
    List,
    FirstKey,
    Key,
    Colon,
    Member,
    AfterMember,
    FirstItem,
    Item,
    AfterItem,
    Nothing,
}

/// Takes bytes, and gives [`Frame`]s that have been checked.
pub struct Frames {
    buffer: Vec<u8>,
    /// How much of the buffer has been given out.
    taken: usize,
    expect: Expect,
    key: String,
    items_key: &'static str,
    container: Container,
    max_bytes: usize,
}

impl Frames {
    /// For objects that follow each other, as a watch's events do. Each may have `max_bytes`.
    pub fn of_values(max_bytes: usize) -> Self {
        let (buffer, key, container) = Default::default();
        Self { buffer, taken: 0, expect: Expect::Value, key, items_key: "", container, max_bytes }
    }

    /// For one object whose member `items_key` is a list of any length.
    pub fn of_list(items_key: &'static str, max_bytes: usize) -> Self {
        Self { expect: Expect::List, items_key, ..Self::of_values(max_bytes) }
    }

    /// Adds what has arrived.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next frame, unless more must arrive first. An error never quotes the stream.
    pub fn pull(&mut self) -> Result<Option<Frame>, String> {
        loop {
            self.taken = skip_space(&self.buffer, self.taken);
            let Some(byte) = self.buffer.get(self.taken) else { break };
            let (expect, frame) = match (self.expect, byte) {
                (Expect::List, b'{') => (Expect::FirstKey, None),
                (Expect::Colon, b':') => (Expect::Member, None),
                (Expect::AfterMember, b',') => (Expect::Key, None),
                (Expect::AfterItem, b',') => (Expect::Item, None),
                (Expect::FirstKey | Expect::AfterMember, b'}') => (Expect::Nothing, Some(Frame::End)),
                (Expect::FirstItem | Expect::AfterItem, b']') => (Expect::AfterMember, Some(Frame::Close)),
                (Expect::Member, b'[') if self.key == self.items_key => {
                    (Expect::FirstItem, Some(Frame::Open))
                }
                (Expect::Member, _) if self.key == self.items_key && *byte != b'n' => {
                    return Err(format!("its {} are no list", self.key));
                }
                (Expect::Value | Expect::FirstItem | Expect::Item, b'{')
                | (Expect::FirstKey | Expect::Key, b'"')
                | (Expect::Member, _) => match self.value()?.map(|value| self.take(value)) {
                    Some(None) => continue,
                    Some(frame) => return Ok(frame),
                    None => break,
                },
                _ => return Err("it is not the JSON that was expected".into()),
            };
            (self.expect, self.taken) = (expect, self.taken + 1);
            if frame.is_some() {
                return Ok(frame);
            }
        }
        // A new buffer, so that a waiting stream keeps no more room than its unfinished value takes.
        if self.taken > 0 {
            self.buffer = self.buffer.split_off(std::mem::take(&mut self.taken));
        }
        Ok(None)
    }

    /// Refuses a stream that ends here, with every frame pulled, if that is half-way.
    pub fn finish(&self) -> Result<(), String> {
        let is_whole = matches!(self.expect, Expect::Value | Expect::Nothing) && self.buffer.is_empty();
        is_whole.then_some(()).ok_or_else(|| "it ends half-way".into())
    }

    fn value(&mut self) -> Result<Option<Json>, String> {
        let rest = &self.buffer[self.taken..];
        // Something follows every scalar here, so one that reaches the end may go on.
        let length = match rest[0] {
            b'{' | b'[' => self.container.end(rest),
            b'"' => Some(string_end(rest, 0).0).filter(|end| *end < rest.len()),
            _ => Some(literal_end(rest, 0)).filter(|end| *end < rest.len()),
        };
        if length.unwrap_or(rest.len()) > self.max_bytes {
            return Err(format!("an object in it is over the limit of {} MiB", self.max_bytes >> 20));
        }
        let Some(length) = length else { return Ok(None) };
        let value = Json::checked(str::from_utf8(&rest[..length]).map_err(|_| "it is not valid UTF-8")?)?;
        (self.container, self.taken) = (Container::default(), self.taken + length);
        Ok(Some(value))
    }

    fn take(&mut self, value: Json) -> Option<Frame> {
        let (expect, frame) = match self.expect {
            Expect::FirstKey | Expect::Key => {
                self.key = value.str_or_empty().into();
                (Expect::Colon, None)
            }
            Expect::Member => {
                (Expect::AfterMember, Some(Frame::Member(std::mem::take(&mut self.key), value)))
            }
            Expect::Value => (Expect::Value, Some(Frame::Item(value))),
            _ => (Expect::AfterItem, Some(Frame::Item(value))),
        };
        self.expect = expect;
        frame
    }
}
