//! Changes to a [`Json`]. Each copies just the containers above it.

use std::sync::Arc;

use super::{Child, Json, Lazy, Member, Positions, Repr, same_text};
use crate::pointer;

impl<T: Child> Lazy<T> {
    fn children_mut(self: &mut Arc<Self>) -> &mut Vec<T> {
        // Split before copying, so that both copies share their children.
        self.children();
        let own = Arc::make_mut(self);
        own.text = None;
        own.children.get_mut().expect("split above")
    }
}

impl Json {
    /// An array's items, to edit. Anything else becomes an empty array first.
    pub fn items_mut(&mut self) -> &mut Vec<Json> {
        match self.0 {
            Repr::Array(ref mut array) => array.children_mut(),
            _ => {
                *self = Self::empty_array();
                self.items_mut()
            }
        }
    }

    /// An object's members, to edit. Anything else becomes an empty object first.
    pub fn members_mut(&mut self) -> &mut Vec<Member> {
        match self.0 {
            Repr::Object(ref mut object) => object.children_mut(),
            _ => {
                *self = Self::empty_object();
                self.members_mut()
            }
        }
    }

    /// The value of `key`, to edit. An absent key is added last, as null.
    pub fn child(&mut self, key: &str) -> &mut Json {
        let members = self.members_mut();
        let at = members.iter().position(|member| same_text(member.key(), key)).unwrap_or_else(|| {
            members.push(Member { key: key.into(), value: Json::NULL });
            members.len() - 1
        });
        &mut members[at].value
    }

    /// Sets `key` where it stands, or adds it last.
    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        let value = value.into();
        if self.get(key) != Some(&value) {
            *self.child(key) = value;
        }
    }

    /// As [`Json::set`] for each of many different keys, without a search for each.
    pub fn set_all<'a>(&mut self, entries: impl IntoIterator<Item = (&'a str, Json)>) {
        let before = self.clone();
        let mut positions = Positions::new(before.members());
        for (key, value) in entries {
            match positions.find(key) {
                Some(at) => self.members_mut()[at].value = value,
                None => self.members_mut().push(Member { key: key.into(), value }),
            }
        }
    }

    /// Removes `key` and gives its value.
    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let at = self.members().iter().position(|member| same_text(member.key(), key))?;
        Some(self.members_mut().remove(at).value)
    }

    /// Makes `key` a list of `items`. A list that this empties is removed, and an empty one is not added.
    pub fn set_list(&mut self, key: &str, items: Vec<Json>) {
        if self[key].items() == items {
        } else if items.is_empty() {
            self.remove(key);
        } else {
            self.set(key, items);
        }
    }

    /// The existing member or item that one token of a JSON Pointer names, to edit.
    pub fn step_mut(&mut self, token: &str) -> Option<&mut Json> {
        self.step(token)?;
        if self.is_array() {
            self.items_mut().get_mut(pointer::index(token)?)
        } else {
            Some(self.child(token))
        }
    }

    /// The existing value at a JSON Pointer, to edit.
    pub fn pointer_mut(&mut self, pointer: &str) -> Option<&mut Json> {
        pointer::tokens(pointer).try_fold(self, |value, token| value.step_mut(&token))
    }
}
