//! Edits of labels and annotations.

use sartor_sdk::Json;
use sartor_sdk::manifest::selector::StringMap;

use super::{Editor, expect};
use crate::plan::{MetadataMap, Operator};

impl Editor<'_> {
    pub(super) fn metadata(
        &self,
        object: &mut Json,
        map: MetadataMap,
        operator: Operator,
        values: &StringMap,
        pod_template: bool,
    ) -> Result<(), String> {
        if operator == Operator::AddIfAbsent && values.is_empty() {
            return Err(format!("there is nothing to add to {}; give a value", map.key()));
        }
        values.iter().try_for_each(|(key, value)| self.entry(object, map, operator, key, value))?;

        let templates = self.context.pod_specs.iter().filter_map(|spec| spec.strip_suffix("/spec"));
        for path in templates.filter(|path| pod_template && !path.is_empty()) {
            let selector = object.at(path.rsplit_once('/').unwrap_or_default().0)["selector"].clone();
            let Some(template) = object.pointer_mut(path) else { continue };
            for (key, value) in values {
                let before = template.clone();
                self.entry(template, map, operator, key, value)?;
                if map == MetadataMap::Labels && selects_by(&selector, key) && *template != before {
                    self.context
                        .warn(format!("the pod template keeps its label {key}, which the selector uses"));
                    *template = before;
                }
            }
        }
        Ok(())
    }

    fn entry(
        &self,
        owner: &mut Json,
        map: MetadataMap,
        operator: Operator,
        key: &str,
        value: &str,
    ) -> Result<(), String> {
        expect(owner, "metadata", Json::is_object, "a map")?;
        expect(&owner["metadata"], map.key(), Json::is_object, "a map")?;
        match (operator, owner["metadata"][map.key()].get(key).is_some()) {
            (Operator::AddIfAbsent, true) if self.is_exact => {
                return Err(format!("{} has {key} already; use overwrite", map.key()));
            }
            (Operator::Set, _) | (Operator::AddIfAbsent, false) | (Operator::Overwrite, true) => {
                owner.child("metadata").child(map.key()).set(key, value);
            }
            (Operator::Delete, true) => drop(owner.child("metadata").child(map.key()).remove(key)),
            _ => {}
        }
        Ok(())
    }
}

/// Whether a label selector, or a ReplicationController's plain one, reads `key`.
fn selects_by(selector: &Json, key: &str) -> bool {
    selector[key].as_str().is_some()
        || selector["matchLabels"].get(key).is_some()
        || selector["matchExpressions"].items().iter().any(|requirement| requirement["key"] == key)
}
