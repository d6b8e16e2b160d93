//! Karmada's `overriders` block.

use sartor_sdk::manifest::decode::each;
use sartor_sdk::manifest::selector::{StringMap, check_labels};
use sartor_sdk::manifest::{names, pointer};
use sartor_sdk::{Invalid, Json};
use serde::Deserialize;

use crate::plan::{
    Component, Edit, Format, ImageOperation, ImageOperator, ListOperator, MetadataMap, Operator,
    PatchOperation, PatchOperator, WordList,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Overriders {
    image_overrider: Vec<ImageEntry>,
    command_overrider: Vec<WordsEntry>,
    args_overrider: Vec<WordsEntry>,
    labels_overrider: Vec<MetadataEntry>,
    annotations_overrider: Vec<MetadataEntry>,
    field_overrider: Vec<FieldEntry>,
    plaintext: Vec<PlaintextEntry>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Add,
    Remove,
    Replace,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ImageEntry {
    predicate: Option<Predicate>,
    component: Component,
    operator: Verb,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Predicate {
    path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WordsEntry {
    container_name: String,
    operator: Verb,
    #[serde(default)]
    value: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MetadataEntry {
    operator: Verb,
    value: StringMap,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct FieldEntry {
    field_path: String,
    #[serde(default)]
    json: Vec<SubEntry>,
    #[serde(default)]
    yaml: Vec<SubEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SubEntry {
    sub_path: String,
    operator: Verb,
    value: Option<Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlaintextEntry {
    path: String,
    operator: Verb,
    #[serde(default)]
    value: Json,
}

impl Overriders {
    pub fn edits(&self) -> Result<Vec<Edit>, Invalid> {
        let mut edits = each("/imageOverrider", &self.image_overrider, ImageEntry::edit)?;
        edits.extend(each("/commandOverrider", &self.command_overrider, |entry| {
            entry.edit(WordList::Command)
        })?);
        edits.extend(each("/argsOverrider", &self.args_overrider, |entry| entry.edit(WordList::Args))?);
        edits.extend(each("/labelsOverrider", &self.labels_overrider, |entry| {
            check_labels(&entry.value).map_err(|invalid| invalid.under("/value"))?;
            Ok(entry.edit(MetadataMap::Labels))
        })?);
        edits.extend(each("/annotationsOverrider", &self.annotations_overrider, |entry| {
            entry
                .value
                .keys()
                .try_for_each(|key| names::check_annotation_key(key))
                .map_err(|why| Invalid::new("/value", why))?;
            Ok(entry.edit(MetadataMap::Annotations))
        })?);
        edits.extend(each("/fieldOverrider", &self.field_overrider, FieldEntry::edit)?);
        let operations = each("/plaintext", &self.plaintext, |entry| {
            Ok(operation(entry.operator, checked(&entry.path, "/path")?, entry.value.clone()))
        })?;
        edits.extend((!operations.is_empty()).then_some(Edit::Patch(operations)));
        Ok(edits)
    }
}

fn checked(path: &str, field: &str) -> Result<String, Invalid> {
    pointer::check(path).map(|()| path.into()).map_err(|why| Invalid::new(field, why))
}

fn operation(verb: Verb, path: String, value: Json) -> PatchOperation {
    let operator = match verb {
        Verb::Add => PatchOperator::Add,
        Verb::Remove => PatchOperator::Remove,
        Verb::Replace => PatchOperator::Replace,
    };
    PatchOperation { operator, path, value, create_parents: false }
}

impl ImageEntry {
    fn edit(&self) -> Result<Edit, Invalid> {
        if self.component == Component::Digest {
            return Err(Invalid::new("/component", "Karmada sets a digest through Tag"));
        }
        let operator = match self.operator {
            Verb::Add => ImageOperator::Concatenate,
            Verb::Remove => ImageOperator::Clear,
            Verb::Replace => ImageOperator::Set,
        };
        let operations = vec![ImageOperation(self.component, operator, self.value.clone())];
        Ok(match &self.predicate {
            Some(predicate) => Edit::ImageAt(checked(&predicate.path, "/predicate/path")?, operations),
            None => Edit::Images(Vec::new(), operations),
        })
    }
}

impl WordsEntry {
    fn edit(&self, list: WordList) -> Result<Edit, Invalid> {
        let operator = match self.operator {
            Verb::Add => ListOperator::Append,
            Verb::Remove => ListOperator::Delete,
            Verb::Replace => return Err(Invalid::new("/operator", "this list takes add or remove")),
        };
        Ok(Edit::Words(vec![self.container_name.clone()], list, operator, Some(self.value.clone())))
    }
}

impl MetadataEntry {
    fn edit(&self, map: MetadataMap) -> Edit {
        let operator = match self.operator {
            Verb::Add => Operator::Set,
            Verb::Remove => Operator::Delete,
            Verb::Replace => Operator::Overwrite,
        };
        Edit::Metadata(map, operator, self.value.clone(), false)
    }
}

impl FieldEntry {
    fn edit(&self) -> Result<Edit, Invalid> {
        let (format, key, entries) = match (self.json.is_empty(), self.yaml.is_empty()) {
            (false, true) => (Format::Json, "/json", &self.json),
            (true, false) => (Format::Yaml, "/yaml", &self.yaml),
            _ => return Err(Invalid::new("", "give either json or yaml")),
        };
        let operations = each(key, entries, |entry| match (entry.operator, &entry.value) {
            (Verb::Remove, Some(_)) => Err(Invalid::new("/value", "remove takes no value")),
            (Verb::Add | Verb::Replace, None) => Err(Invalid::new("", "give a value")),
            (verb, value) => {
                Ok(operation(verb, checked(&entry.sub_path, "/subPath")?, value.clone().unwrap_or_default()))
            }
        })?;
        Ok(Edit::Embedded(checked(&self.field_path, "/fieldPath")?, format, operations))
    }
}
