//! Decides which rules an object gets, without calling a module.

mod condition;
mod index;
mod pattern;

use std::fmt;

use sartor_manifest::selector::StringMap;
use sartor_manifest::workload::{group_of, is_cluster_scoped, string_map};

use crate::{Json, Request};
pub(crate) use condition::{Condition, Selector, any, parse_all};
pub(crate) use index::Index;
pub(crate) use pattern::Pattern;

/// The parts of an object that rules match on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subject {
    /// Its `apiVersion`.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, or the request's; empty if it has none.
    pub namespace: String,
    /// Its name or, until it has one, its `generateName`.
    pub name: String,
    /// Its labels.
    pub labels: StringMap,
}

impl Subject {
    /// What rules see of `object`.
    pub fn of(object: &Json, request: &Request) -> Self {
        let text = |value: &Json| match value.as_str() {
            None if value.has_children() || value.is_null() => String::new(),
            text => text.map_or_else(|| value.to_string(), String::from),
        };
        let or = |text: String, other: &str| if text.is_empty() { other.to_owned() } else { text };
        let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
        let has_none = !request.namespace.is_empty() && is_cluster_scoped(&kind);
        Self {
            api_version: text(&object["apiVersion"]),
            namespace: or(text(&metadata["namespace"]), if has_none { "" } else { request.namespace }),
            name: or(text(&metadata["name"]), metadata["generateName"].str_or_empty()),
            labels: string_map(&metadata["labels"]),
            kind,
        }
    }

    /// Its API group; empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}

/// As `Deployment shop/web`.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&*self.namespace, &*self.name) {
            (_, "") => f.write_str(&self.kind),
            ("", name) => write!(f, "{} {name}", self.kind),
            (namespace, name) => write!(f, "{} {namespace}/{name}", self.kind),
        }
    }
}

/// A kind, in one API group or in any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    /// The kind's name.
    pub name: String,
    /// Its group, if that matters; empty for the core group.
    pub group: Option<String>,
}

impl Kind {
    /// Reads `Kind` or `group/Kind`. The core group is written `/Kind` or `core/Kind`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (group, name) = text.rsplit_once('/').map_or((None, text), |(group, name)| (Some(group), name));
        let is_version = |part: &str| {
            part.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
                && !part.contains('.')
        };
        if group.is_some_and(|group| group.contains('/') || is_version(group)) {
            Err(format!("{text:?} has a version; write Kind or group/Kind"))
        } else if !name.starts_with(|c: char| c.is_ascii_uppercase())
            || !name.chars().all(|c| c.is_ascii_alphanumeric())
        {
            Err(format!(
                "{text:?} is not a kind; write it as manifests do, such as Deployment or apps/Deployment"
            ))
        } else {
            Ok(Self {
                name: name.into(),
                group: group.map(|group| if group == "core" { "" } else { group }.into()),
            })
        }
    }

    /// Whether an object of this group and kind is one.
    pub fn includes(&self, group: &str, kind: &str) -> bool {
        self.name == kind && self.group.as_ref().is_none_or(|own| own == group)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_deref() {
            None | Some("") => f.write_str(&self.name),
            Some(group) => write!(f, "{group}/{}", self.name),
        }
    }
}
