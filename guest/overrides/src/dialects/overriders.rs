//! KubeAdmiral's `overriders` block, with the additions that a Policy's settings may use.

use std::collections::BTreeMap;

use sartor_sdk::manifest::decode::{OneOrMany, each, without_nulls};
use sartor_sdk::manifest::pointer;
use sartor_sdk::manifest::selector::StringMap;
use sartor_sdk::{Invalid, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::edits::patch::IDENTITY;
use crate::plan::{
    Component, Containers, Edit, ImageOperation, ImageOperator, ListOperator, MetadataMap, Operator,
    PatchOperation, PatchOperator, WordList,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Overriders {
    /// Changes to the parts of image references.
    pub image: Vec<ImageEntry>,
    /// Replaces the longest prefix of each image's normalised name, and keeps tag and digest.
    pub mirrors: StringMap,
    /// More places for `mirrors`: JSON Pointers, by kind.
    pub image_paths: BTreeMap<String, OneOrMany<String>>,
    /// More places for `mirrors`: flags whose value is an image.
    pub image_flags: Vec<String>,
    pub command: Vec<WordsEntry>,
    pub args: Vec<WordsEntry>,
    /// Sets and deletes flags where they stand, in command or args.
    pub flags: Vec<FlagsEntry>,
    pub envs: Vec<VariablesEntry>,
    pub annotations: Vec<MetadataEntry>,
    pub labels: Vec<MetadataEntry>,
    pub jsonpatch: Vec<PatchEntry>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ImageEntry {
    #[serde(default)]
    pub container_names: Vec<String>,
    /// A JSON Pointer to an image in any kind, in place of the containers.
    #[serde(default)]
    pub image_path: String,
    pub operations: Vec<ImageStep>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ImageStep {
    pub image_component: Component,
    #[serde(default)]
    pub operator: Operator,
    #[serde(default)]
    pub value: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WordsEntry {
    pub container_name: Option<String>,
    #[serde(default)]
    pub container_names: Vec<String>,
    #[serde(default)]
    pub operator: ListOperator,
    pub value: Option<Vec<String>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct FlagsEntry {
    pub container_name: Option<String>,
    pub container_names: Vec<String>,
    /// Values by flag, such as `--v: 4`.
    #[schemars(with = "StringMap")]
    pub set: Json,
    pub delete: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct VariablesEntry {
    pub container_name: Option<String>,
    #[serde(default)]
    pub container_names: Vec<String>,
    #[serde(default)]
    pub operator: Operator,
    pub value: Option<Vec<Variable>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    pub value: Option<String>,
    #[schemars(with = "Option<BTreeMap<String, VariableSource>>")]
    pub value_from: Option<Json>,
}

/// One kind of `valueFrom`, whose fields are text but for `optional`.
#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only gives a schema")]
struct VariableSource {
    optional: Option<bool>,
    #[serde(flatten)]
    fields: StringMap,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct MetadataEntry {
    #[serde(default)]
    pub operator: Operator,
    pub value: StringMap,
    /// Changes the pod template too, but for labels that the selector uses.
    #[serde(default)]
    pub pod_template: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PatchEntry {
    /// add, remove, replace (the default) or test.
    #[serde(default)]
    pub operator: String,
    pub path: String,
    #[serde(default)]
    pub value: Json,
    /// Creates the maps and lists that lead to the path.
    #[serde(default)]
    pub create_parents: bool,
}

/// The containers that an entry names, in either spelling.
pub fn containers(one: &Option<String>, many: &[String]) -> Result<Containers, Invalid> {
    match one {
        Some(_) if !many.is_empty() => {
            Err(Invalid::new("/containerName", "use this or containerNames, not both"))
        }
        Some(name) => Ok(vec![name.clone()]),
        None => Ok(many.to_vec()),
    }
}

impl Overriders {
    /// The edits in KubeAdmiral's order. `mirrors` go after the images, and `flags` after the args.
    pub fn edits(&self, mirrors: Option<Edit>, flags: Vec<Edit>) -> Result<Vec<Edit>, Invalid> {
        let mut edits: Vec<Edit> = self.image.iter().map(ImageEntry::edit).chain(mirrors).collect();
        for (list, entries) in [(WordList::Command, &self.command), (WordList::Args, &self.args)] {
            edits.extend(each(&format!("/{}", list.key()), entries, |entry| {
                let names = containers(&entry.container_name, &entry.container_names)?;
                Ok(Edit::Words(names, list, entry.operator, entry.value.clone()))
            })?);
        }
        edits.extend(flags);
        edits.extend(each("/envs", &self.envs, |entry| {
            let names = containers(&entry.container_name, &entry.container_names)?;
            let json = |variable| without_nulls(&Json::encode(variable), "valueFrom");
            Ok(Edit::Variables(
                names,
                entry.operator,
                entry.value.as_ref().map(|all| all.iter().map(json).collect()),
            ))
        })?);
        for (map, entries) in
            [(MetadataMap::Annotations, &self.annotations), (MetadataMap::Labels, &self.labels)]
        {
            edits.extend(
                entries.iter().map(|entry| {
                    Edit::Metadata(map, entry.operator, entry.value.clone(), entry.pod_template)
                }),
            );
        }
        let operations = each("/jsonpatch", &self.jsonpatch, PatchEntry::operation)?;
        edits.extend((!operations.is_empty()).then_some(Edit::Patch(operations)));
        Ok(edits)
    }
}

impl ImageEntry {
    fn edit(&self) -> Edit {
        let operation = |step: &ImageStep| {
            let operator = match step.operator {
                Operator::AddIfAbsent => ImageOperator::AddIfAbsent,
                Operator::Overwrite | Operator::Set => ImageOperator::Set,
                Operator::Delete => ImageOperator::Clear,
            };
            ImageOperation(step.image_component, operator, step.value.clone())
        };
        let operations = self.operations.iter().map(operation).collect();
        if self.image_path.is_empty() {
            Edit::Images(self.container_names.clone(), operations)
        } else {
            Edit::ImageAt(self.image_path.clone(), operations)
        }
    }
}

impl PatchEntry {
    fn operation(&self) -> Result<PatchOperation, Invalid> {
        let operator = match self.operator.as_str() {
            "add" => PatchOperator::Add,
            "remove" => PatchOperator::Remove,
            "replace" | "" => PatchOperator::Replace,
            "test" => PatchOperator::Test,
            other => {
                return Err(Invalid::new(
                    "/operator",
                    format!("{other:?} is not add, remove, replace or test"),
                ));
            }
        };
        pointer::check(&self.path).map_err(|why| Invalid::new("/path", why))?;
        if IDENTITY.contains(&self.path.as_str()) {
            return Err(Invalid::new("/path", format!("{} may not be patched", self.path)));
        }
        let create_parents =
            self.create_parents && matches!(operator, PatchOperator::Add | PatchOperator::Replace);
        Ok(PatchOperation { operator, path: self.path.clone(), value: self.value.clone(), create_parents })
    }
}
