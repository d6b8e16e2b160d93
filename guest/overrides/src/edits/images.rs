//! Edits of image references.

use sartor_sdk::flags::{self, Change};
use sartor_sdk::manifest::pointer;
use sartor_sdk::manifest::workload::group_of;
use sartor_sdk::{Json, Stop};

use super::Editor;
use crate::plan::{Component, Dialect, ImageOperation, ImageOperator, Mirrors};
use sartor_sdk::manifest::image::{Image, is_digest, is_registry, is_tag};

impl Editor<'_> {
    pub(super) fn container_image(
        &self,
        container: &mut Json,
        operations: &[ImageOperation],
    ) -> Result<(), String> {
        match container["image"].as_str() {
            // A patch or a partial manifest may leave the image to another file.
            None if container["image"].is_null() && self.dialect == Dialect::Native => {}
            None => return Err(format!("its image is {}; make it a string", container["image"].type_name())),
            Some(text) => container.set("image", self.image(text, operations)?),
        }
        Ok(())
    }

    pub(super) fn image_at(
        &self,
        object: &mut Json,
        path: &str,
        operations: &[ImageOperation],
    ) -> Result<(), Stop> {
        pointer::check(path)?;
        let paths =
            if self.dialect == Dialect::Native { pointer::expand(object, path) } else { vec![path.into()] };
        for path in paths {
            let found = object.at(&path);
            let text =
                found.as_str().ok_or_else(|| format!("{path} is {}, not an image", found.type_name()))?;
            let image = self.image(text, operations).map_err(|why| format!("{path}: {why}"))?;
            sartor_sdk::manifest::patch::replace(object, &path, image.into())?;
            self.applied.set(true);
        }
        Ok(())
    }

    fn image(&self, text: &str, operations: &[ImageOperation]) -> Result<String, String> {
        let limit_counts_host = self.dialect != Dialect::Karmada;
        let mut image = Image::parse(text, limit_counts_host)?;
        for operation in operations {
            self.operate(&mut image, operation)?;
        }
        let result = image.text();
        Image::parse(&result, limit_counts_host).map_err(|why| format!("the result {why}"))?;
        Ok(result)
    }

    fn operate(&self, image: &mut Image, operation: &ImageOperation) -> Result<(), String> {
        let ImageOperation(component, operator, value) = operation;
        if self.dialect == Dialect::Karmada && *component == Component::Tag {
            karmada_tag(image, *operator, value);
            return Ok(());
        }
        if !self.is_exact && !value.is_empty() && *operator != ImageOperator::Clear {
            let name = || Image { tag: String::new(), digest: String::new(), ..image.clone() }.text();
            let is_there = match component {
                // A registry with a path, or with no dot, reads back as part of the repository.
                Component::Registry => name().strip_prefix(value).is_some_and(|rest| rest.starts_with('/')),
                // With no registry before it, a repository's first segment may read back as one.
                Component::Repository => name() == *value,
                _ => false,
            };
            if is_there {
                return Ok(());
            }
        }
        let part = match component {
            Component::Registry => &mut image.registry,
            Component::Repository => &mut image.repository,
            Component::Tag => &mut image.tag,
            Component::Digest => &mut image.digest,
        };
        match operator {
            ImageOperator::AddIfAbsent if value.is_empty() => {
                return Err(format!("the {component:?} to add is empty"));
            }
            ImageOperator::AddIfAbsent if !part.is_empty() && self.is_exact => {
                return Err(format!("the image has the {component:?} {part:?} already; use overwrite"));
            }
            ImageOperator::AddIfAbsent if !part.is_empty() => {}
            ImageOperator::AddIfAbsent | ImageOperator::Set => {
                check_part(*component, value)?;
                part.clone_from(value);
            }
            ImageOperator::Clear => part.clear(),
            ImageOperator::Concatenate => part.push_str(value),
        }
        Ok(())
    }

    pub(super) fn mirror(&self, object: &mut Json, mirrors: &Mirrors) -> Result<(), Stop> {
        let mirror_field = |field: &mut Json| {
            if let Some(image) = field.as_str().and_then(|text| self.mirrored(text, mirrors)) {
                *field = image.into();
            }
        };
        self.each_container(object, &[], |container| {
            container.step_mut("image").map(mirror_field);
            for flag in &mirrors.flags {
                flags::edit(container, flag, |old| {
                    old.and_then(|old| self.mirrored(old, mirrors)).map_or(Change::Keep, Change::Set)
                });
            }
            Ok(())
        })?;
        let kind = object["kind"].str_or_empty().to_owned();
        let qualified = format!("{}/{kind}", group_of(object["apiVersion"].str_or_empty()));
        let own = mirrors.paths.iter().filter(|(listed, _)| *listed == kind || *listed == qualified);
        let patterns = own.flat_map(|(_, patterns)| patterns).map(String::as_str);
        let volumes = self.context.pod_specs.iter().map(|spec| format!("{spec}/volumes/*/image/reference"));
        for pattern in patterns.map(String::from).chain(volumes) {
            for path in pointer::expand(object, &pattern) {
                self.applied.set(true);
                object.pointer_mut(&path).map(mirror_field);
            }
        }
        Ok(())
    }

    /// The reference in its mirror, if it has one.
    fn mirrored(&self, text: &str, mirrors: &Mirrors) -> Option<String> {
        let parsed =
            Image::parse(text, true).inspect_err(|why| self.context.warn(format!("not mirrored: {why}")));
        let image = parsed.ok()?;
        let name = image.full_name();
        let (prefix, mirror) =
            mirrors.prefixes.iter().find(|(prefix, _)| pointer::is_within(&name, prefix))?;
        let repository = [mirror.as_ref()?, &name[prefix.len()..]].concat();
        // A host with no path after it would be read as an image on Docker Hub.
        let is_bare_host = !repository.contains('/') && is_registry(&repository);
        let result = Image { registry: String::new(), repository, ..image }.text();
        let fault = match Image::parse(&result, true) {
            _ if is_bare_host => format!("{text:?} would be left with just a host; give its mirror a path"),
            Err(why) => format!("the result {why}"),
            Ok(_) => return Some(result),
        };
        self.context.warn(format!("not mirrored: {fault}"));
        None
    }
}

/// Refuses a new tag or digest of the wrong shape.
pub fn check_part(component: Component, value: &str) -> Result<(), String> {
    match component {
        _ if value.is_empty() => Ok(()),
        Component::Tag if !is_tag(value) => {
            Err(format!("{value:?} is not a tag; use up to 128 letters, digits, '_', '.' and '-'"))
        }
        Component::Digest if !is_digest(value) => {
            Err(format!("{value:?} is not a digest; use sha256: and 64 hex digits"))
        }
        _ => Ok(()),
    }
}

/// Karmada has one slot for a tag or a digest, and the new text's shape decides which it is.
fn karmada_tag(image: &mut Image, operator: ImageOperator, value: &str) {
    let text = match operator {
        ImageOperator::Concatenate => {
            [if image.tag.is_empty() { &*image.digest } else { &image.tag }, value].concat()
        }
        _ => value.to_owned(),
    };
    (image.tag, image.digest) = match text {
        _ if operator == ImageOperator::Clear => Default::default(),
        tag if is_tag(&tag) => (tag, String::new()),
        digest if is_digest(&digest) => (String::new(), digest),
        _ => return,
    };
}
