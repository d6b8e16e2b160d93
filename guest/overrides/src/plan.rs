//! The edits that all three dialects are translated into.

use sartor_sdk::Json;
use sartor_sdk::manifest::selector::StringMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub enum Plan {
    /// Groups of edits, one for each rule that selects the target.
    Edits(Dialect, Vec<Vec<Edit>>),
    /// Any object that gets this plan is an error.
    Fail(String),
    /// The object names a KubeAdmiral policy, in this label, that is not loaded.
    Unbound(String),
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum Dialect {
    Native,
    KubeAdmiral,
    Karmada,
}

/// Globs of container names. None selects every container.
pub type Containers = Vec<String>;

#[derive(Deserialize, Serialize)]
pub enum Edit {
    Images(Containers, Vec<ImageOperation>),
    /// The image at a JSON Pointer.
    ImageAt(String, Vec<ImageOperation>),
    Mirrors(Mirrors),
    /// `command` or `args`. Without values, `Delete` clears the list.
    Words(Containers, WordList, ListOperator, Option<Vec<String>>),
    /// Flags to set, and flags to delete.
    Flags(Containers, Vec<(String, String)>, Vec<String>),
    Variables(Containers, Operator, Option<Vec<Json>>),
    /// Labels or annotations, and whether the pod template gets them too.
    Metadata(MetadataMap, Operator, StringMap, bool),
    Patch(Vec<PatchOperation>),
    /// A patch of the document in the string at a JSON Pointer.
    Embedded(String, Format, Vec<PatchOperation>),
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Operator {
    AddIfAbsent,
    #[default]
    Overwrite,
    Delete,
    Set,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ListOperator {
    Append,
    #[default]
    Overwrite,
    Delete,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum WordList {
    Command,
    Args,
}

impl WordList {
    pub fn key(self) -> &'static str {
        if self == Self::Command { "command" } else { "args" }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum MetadataMap {
    Labels,
    Annotations,
}

impl MetadataMap {
    pub fn key(self) -> &'static str {
        if self == Self::Labels { "labels" } else { "annotations" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Component {
    Registry,
    Repository,
    Tag,
    Digest,
}

#[derive(Deserialize, Serialize)]
pub struct ImageOperation(pub Component, pub ImageOperator, pub String);

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum ImageOperator {
    AddIfAbsent,
    /// An empty value clears the component.
    Set,
    Clear,
    Concatenate,
}

#[derive(Deserialize, Serialize)]
pub struct Mirrors {
    /// Normalised prefixes with their replacements, longest first. A mirror maps to nothing.
    pub prefixes: Vec<(String, Option<String>)>,
    /// Kinds with the JSON Pointers of their images.
    pub paths: Vec<(String, Vec<String>)>,
    pub flags: Vec<String>,
}

#[derive(Deserialize, Serialize)]
pub struct PatchOperation {
    pub operator: PatchOperator,
    pub path: String,
    pub value: Json,
    pub create_parents: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum PatchOperator {
    Add,
    Remove,
    Replace,
    Test,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub enum Format {
    Json,
    Yaml,
}

impl Edit {
    /// Why nobody could tell from an object whether this edit has been made, if that is so.
    pub fn why_unrepeatable(&self) -> Option<String> {
        match self {
            Self::Images(_, operations) | Self::ImageAt(_, operations) => {
                let concatenates =
                    operations.iter().any(|operation| operation.1 == ImageOperator::Concatenate);
                concatenates
                    .then(|| "an image `add` appends its value again on each pass; use `replace`".into())
            }
            Self::Patch(operations) | Self::Embedded(_, _, operations) => {
                let path = &operations.iter().find(|operation| operation.removes_by_index())?.path;
                Some(format!(
                    "removing {path} takes another item on each pass; replace the whole list instead"
                ))
            }
            _ => None,
        }
    }
}

impl PatchOperation {
    fn removes_by_index(&self) -> bool {
        let (parent, last) = self.path.rsplit_once('/').unwrap_or_default();
        let is_map = parent == "/data" || ["/labels", "/annotations"].iter().any(|map| parent.ends_with(map));
        self.operator == PatchOperator::Remove && last.parse::<i64>().is_ok() && !is_map
    }
}
