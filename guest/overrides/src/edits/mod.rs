//! Runs a [`Plan`] on one object.

mod containers;
mod embedded;
mod go_yaml;
pub mod images;
mod metadata;
pub mod patch;

use std::cell::Cell;

use sartor_sdk::{Context, Json, Stage, Stop};

use crate::plan::{Dialect, Edit, Plan};

/// The maps and lists under `metadata` that KubeAdmiral creates before it patches.
const ALWAYS_THERE: [&str; 3] = ["labels", "annotations", "finalizers"];

/// How many passes edits that feed each other get to settle.
const MAX_PASSES: usize = 4;

struct Editor<'a> {
    dialect: Dialect,
    /// Whether to give upstream's very results and errors, even where a second pass would differ.
    is_exact: bool,
    context: &'a Context,
    /// Whether any edit found the container or field that it is for.
    applied: Cell<bool>,
}

pub fn run(plan: &Plan, object: &mut Json, context: &Context) -> Result<(), Stop> {
    let (dialect, rules) = match plan {
        Plan::Edits(_, rules) if rules.is_empty() => {
            return Err(Stop::NotApplicable("no rule selects the target".into()));
        }
        Plan::Edits(dialect, rules) => (*dialect, rules),
        Plan::Fail(why) => return Err(why.clone().into()),
        Plan::Unbound(label) => {
            let name = &object["metadata"]["labels"][label.as_str()];
            return Err(format!(
                "label {label} names {name}, which is not loaded; load it or drop the label"
            )
            .into());
        }
    };
    let is_exact = dialect != Dialect::Native && context.stage == Stage::Render;
    let editor = Editor { dialect, is_exact, context, applied: Cell::new(false) };
    let edits = || rules.iter().flatten();
    let one_pass =
        is_exact || edits().any(|edit| edit.why_unrepeatable().is_some()) || settles_at_once(rules);
    for _ in 0..MAX_PASSES {
        let before = object.clone();
        rules.iter().try_for_each(|rule| editor.rule(rule, object))?;
        if !editor.applied.get() && edits().next().is_some() {
            return Err(Stop::NotApplicable("it has no container or field that the settings name".into()));
        } else if one_pass || *object == before {
            return Ok(());
        }
    }
    Err("its edits change the object again on every pass; remove the entry that undoes another"
        .to_owned()
        .into())
}

/// Whether no edit can make work for another, or for itself. That spares the commonest plans a second pass.
fn settles_at_once(rules: &[Vec<Edit>]) -> bool {
    use crate::plan::{ImageOperator, MetadataMap};
    let field = |edit: &Edit| match edit {
        Edit::Images(_, operations) => match &operations[..] {
            [only] if only.1 == ImageOperator::Set && !only.2.is_empty() => Some(0),
            _ => None,
        },
        Edit::Metadata(MetadataMap::Labels, ..) => Some(1),
        Edit::Metadata(MetadataMap::Annotations, ..) => Some(2),
        _ => None,
    };
    let mut seen = [false; 3];
    rules
        .iter()
        .flatten()
        .all(|edit| field(edit).is_some_and(|field| !std::mem::replace(&mut seen[field], true)))
}

impl Editor<'_> {
    fn rule(&self, edits: &[Edit], object: &mut Json) -> Result<(), Stop> {
        let as_found = object.clone();
        let images =
            edits.iter().take_while(|edit| matches!(edit, Edit::Images(..) | Edit::ImageAt(..))).count();
        edits[..images].iter().try_for_each(|edit| self.edit(edit, object))?;
        if self.dialect == Dialect::KubeAdmiral {
            self.undo_overlapped_images(edits, &as_found, object);
        }
        edits[images..].iter().try_for_each(|edit| self.edit(edit, object))
    }

    fn edit(&self, edit: &Edit, object: &mut Json) -> Result<(), Stop> {
        match edit {
            Edit::Images(names, operations) => {
                self.each_container(object, names, |container| self.container_image(container, operations))
            }
            Edit::ImageAt(path, operations) => self.image_at(object, path, operations),
            Edit::Mirrors(mirrors) => self.mirror(object, mirrors),
            Edit::Words(names, list, operator, values) => self.each_container(object, names, |container| {
                self.words(container, *list, *operator, values.as_deref())
            }),
            Edit::Flags(names, set, delete) => self.each_container(object, names, |container| {
                containers::flags(container, set, delete, self.context)
            }),
            Edit::Variables(names, operator, values) => self.each_container(object, names, |container| {
                self.variables(container, *operator, values.as_deref())
            }),
            Edit::Metadata(map, operator, values, pod_template) => {
                self.applied.set(true);
                Ok(self.metadata(object, *map, *operator, values, *pod_template)?)
            }
            Edit::Patch(operations) => {
                self.applied.set(true);
                Ok(self.patch_object(object, operations)?)
            }
            Edit::Embedded(path, format, operations) => {
                self.applied.set(true);
                Ok(self.patch_embedded(object, path, *format, operations)?)
            }
        }
    }

    /// KubeAdmiral's other overriders read the object as the rule found it and write whole lists and maps back.
    /// An `imagePath` into one of those loses its change.
    fn undo_overlapped_images(&self, edits: &[Edit], as_found: &Json, object: &mut Json) {
        use sartor_sdk::manifest::pointer::is_within;
        for edit in edits {
            let Edit::ImageAt(path, _) = edit else { continue };
            let in_container = |names: &[String], key: &str| {
                let (container, _) = path.split_once(&format!("/{key}/")).unwrap_or_default();
                !container.is_empty()
                    && names.iter().any(|name| as_found.at(container)["name"] == name.as_str())
            };
            let is_overlapped = edits.iter().any(|later| match later {
                Edit::Words(names, list, ..) => in_container(names, list.key()),
                Edit::Variables(names, ..) => in_container(names, "env"),
                Edit::Metadata(map, ..) => is_within(path, &format!("/metadata/{}", map.key())),
                _ => false,
            });
            if let Some(image) = object.pointer_mut(path).filter(|_| is_overlapped) {
                *image = as_found.at(path).clone();
            }
        }
    }
}

/// Refuses a field that is there and is not what an edit needs.
fn expect(value: &Json, key: &str, has_type: fn(&Json) -> bool, wanted: &str) -> Result<(), String> {
    if value[key].is_null() || has_type(&value[key]) {
        Ok(())
    } else {
        Err(format!("{key} is {}; make it {wanted}", value[key].type_name()))
    }
}
