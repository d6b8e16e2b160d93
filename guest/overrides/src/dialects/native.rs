//! A Policy's own settings. All that can be checked without an object is checked here.

use sartor_sdk::manifest::decode::each;
use sartor_sdk::manifest::{names, pointer};
use sartor_sdk::{Invalid, Rule, Selector, Setup, flags};

use super::overriders::{
    FlagsEntry, ImageEntry, MetadataEntry, Overriders, VariablesEntry, WordsEntry, containers,
};
use crate::edits::images::check_part;
use crate::plan::{Component, Dialect, Edit, ListOperator, Mirrors, Operator, Plan};
use sartor_sdk::manifest::image::{HUB, Image, canonical_registry, is_registry};

pub fn rule(settings: Overriders, setup: &Setup) -> Result<Rule<Plan>, Invalid> {
    each("/image", &settings.image, check_image)?;
    each("/command", &settings.command, check_words)?;
    each("/args", &settings.args, check_words)?;
    each("/envs", &settings.envs, check_variables)?;
    each("/labels", &settings.labels, |entry| check_metadata(entry, names::check_key, names::check_value))?;
    each("/annotations", &settings.annotations, |entry| {
        check_metadata(entry, names::check_annotation_key, |_| Ok(()))
    })?;
    let edits = settings.edits(mirrors(&settings)?, each("/flags", &settings.flags, flags_edit)?)?;
    if edits.is_empty() {
        return Err(Invalid::new(
            "",
            "there is nothing to do; set image, mirrors, flags, labels or another overrider",
        ));
    }
    super::check_repeatable(&edits, setup).map_err(|invalid| invalid.under("/jsonpatch"))?;

    let selectors =
        if edits.iter().any(|edit| matches!(edit, Edit::ImageAt(..) | Edit::Metadata(..) | Edit::Patch(_))) {
            vec![Selector::default()]
        } else {
            let others =
                (!settings.image_paths.is_empty()).then(|| Selector::kinds(settings.image_paths.keys()));
            others.into_iter().chain([Selector::pods()]).collect()
        };
    Ok(Rule::new(Plan::Edits(Dialect::Native, vec![edits]), selectors))
}

fn at(path: &str) -> impl Fn(String) -> Invalid {
    move |why| Invalid::new(path, why)
}

fn check_image(entry: &ImageEntry) -> Result<(), Invalid> {
    if !entry.image_path.is_empty() {
        pointer::check(&entry.image_path).map_err(at("/imagePath"))?;
    }
    each("/operations", &entry.operations, |step| {
        let value = &step.value;
        let sample = match (step.operator, step.image_component) {
            (Operator::Delete, _) => return Ok(()),
            (Operator::AddIfAbsent, _) if value.is_empty() => {
                return Err(Invalid::new("", "give the value to add"));
            }
            _ if value.is_empty() => return Ok(()),
            (_, Component::Registry) => format!("{value}/app"),
            (_, Component::Repository) => format!("example.com/{value}:1"),
            (_, Component::Tag) => format!("app:{value}"),
            (_, Component::Digest) => format!("app@{value}"),
        };
        check_part(step.image_component, value)
            .and_then(|()| Image::parse(&sample, true).map(drop))
            .map_err(at("/value"))
    })
    .map(drop)
}

fn check_words(entry: &WordsEntry) -> Result<(), Invalid> {
    let is_named = entry.container_name.is_some() || !entry.container_names.is_empty();
    match (entry.operator, &entry.value) {
        (ListOperator::Append | ListOperator::Overwrite, None) => Err(Invalid::new("", "give a value")),
        (ListOperator::Append, Some(values)) if values.is_empty() => {
            Err(Invalid::new("/value", "give a word to append"))
        }
        (ListOperator::Overwrite, _) | (ListOperator::Delete, None) if !is_named => {
            Err(Invalid::new("", "overwriting or clearing the list needs containerNames; [\"*\"] means all"))
        }
        _ => Ok(()),
    }
}

fn check_variables(entry: &VariablesEntry) -> Result<(), Invalid> {
    if entry.operator != Operator::Delete && entry.value.as_ref().is_none_or(Vec::is_empty) {
        return Err(Invalid::new("", "give a value"));
    }
    each("/value", entry.value.iter().flatten(), |variable| match (&variable.value, &variable.value_from) {
        (Some(value), Some(_)) if !value.is_empty() => {
            Err(Invalid::new("", "use value or valueFrom, not both"))
        }
        _ => Ok(()),
    })
    .map(drop)
}

type Check = fn(&str) -> Result<(), String>;

fn check_metadata(entry: &MetadataEntry, check_key: Check, check_value: Check) -> Result<(), Invalid> {
    entry.value.iter().filter(|_| entry.operator != Operator::Delete).try_for_each(|(key, value)| {
        check_key(key).and_then(|()| check_value(value)).map_err(at(&pointer::join("/value", key)))
    })
}

fn flags_edit(entry: &FlagsEntry) -> Result<Edit, Invalid> {
    if !entry.set.is_null() && !entry.set.is_object() {
        return Err(Invalid::new("/set", "give a map from flags to values, such as {--v: 4}"));
    }
    let mut set = Vec::new();
    for member in entry.set.members() {
        let (flag, path) = (member.key(), pointer::join("/set", member.key()));
        flags::check_name(flag).map_err(at(&path))?;
        let value = member
            .value
            .as_str()
            .ok_or_else(|| Invalid::new(&path, "give one value; a switch takes true"))?;
        if entry.delete.iter().any(|deleted| deleted == flag) {
            return Err(Invalid::new(path, "the flag is deleted too; keep one of the two"));
        }
        set.push((flag.to_owned(), value.to_owned()));
    }
    each("/delete", &entry.delete, |flag| flags::check_name(flag).map_err(at("")))?;
    Ok(Edit::Flags(containers(&entry.container_name, &entry.container_names)?, set, entry.delete.clone()))
}

fn mirrors(settings: &Overriders) -> Result<Option<Edit>, Invalid> {
    if settings.mirrors.is_empty() {
        let is_unused = !settings.image_paths.is_empty() || !settings.image_flags.is_empty();
        return if is_unused {
            Err(Invalid::new("", "imagePaths and imageFlags need mirrors"))
        } else {
            Ok(None)
        };
    }
    let mut prefixes: Vec<(String, Option<String>)> = Vec::new();
    let mut destinations = Vec::new();
    for (source, mirror) in &settings.mirrors {
        let path = pointer::join("/mirrors", source);
        let (sources, mirror) = (full_prefixes(source).map_err(at(&path))?, mirror.trim_end_matches('/'));
        let own = full_prefixes(mirror).map_err(at(&path))?;
        // Mapping a prefix to itself exempts it.
        let replacement = (own != sources).then(|| mirror.to_owned());
        destinations
            .extend(own.into_iter().filter(|_| replacement.is_some()).map(|prefix| (prefix, path.clone())));
        prefixes.extend(sources.into_iter().map(|prefix| (prefix, replacement.clone())));
    }
    // What is in a mirror stays there, so that twice equals once.
    for (prefix, path) in destinations {
        match prefixes.iter().find(|(known, _)| *known == prefix) {
            Some((_, Some(next))) => {
                return Err(Invalid::new(path, format!("{prefix} is mirrored in turn; name {next} here")));
            }
            Some(_) => {}
            None => prefixes.push((prefix, None)),
        }
    }
    let mut longest_first = std::collections::BTreeMap::new();
    longest_first
        .extend(prefixes.into_iter().map(|(prefix, to)| ((std::cmp::Reverse(prefix.len()), prefix), to)));

    each("/imageFlags", &settings.image_flags, |flag| flags::check_name(flag).map_err(at("")))?;
    let mut paths = Vec::new();
    for (kind, pointers) in &settings.image_paths {
        each(&pointer::join("/imagePaths", kind), &pointers.0, |path| pointer::check(path).map_err(at("")))?;
        paths.push((
            kind.strip_prefix("core/").map_or(kind.clone(), |name| format!("/{name}")),
            pointers.0.clone(),
        ));
    }
    let prefixes = longest_first.into_iter().map(|((_, prefix), to)| (prefix, to)).collect();
    Ok(Some(Edit::Mirrors(Mirrors { prefixes, paths, flags: settings.image_flags.clone() })))
}

/// The normalised names that a prefix may stand for. `nginx` is an account or an official image.
fn full_prefixes(prefix: &str) -> Result<Vec<String>, String> {
    let prefix = prefix.trim_end_matches('/');
    Image::parse(&format!("{prefix}/app"), true).map_err(|_| {
        format!("{prefix:?} is not a prefix of image names; write host[/path], with no scheme or tag")
    })?;
    let (first, rest) = prefix.split_once('/').unwrap_or((prefix, ""));
    let (registry, path) = if is_registry(first) { (canonical_registry(first), rest) } else { (HUB, prefix) };
    Ok(match path {
        "" => vec![registry.into()],
        _ if registry == HUB && !path.contains('/') && path != "library" => {
            vec![format!("{HUB}/{path}"), format!("{HUB}/library/{path}")]
        }
        _ => vec![format!("{registry}/{path}")],
    })
}
