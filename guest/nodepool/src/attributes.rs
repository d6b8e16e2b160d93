//! Carries a pool's labels, annotations and taints to a Node, and takes them away again.

use std::collections::{BTreeMap, BTreeSet};

use sartor_sdk::manifest::names;
use sartor_sdk::manifest::selector::StringMap;
use sartor_sdk::manifest::toleration::Taint;
use sartor_sdk::manifest::workload::string_map;
use sartor_sdk::{Context, Invalid, Json};

use crate::keys::{RECORD, RESERVED};

/// The API server's limit on all of an object's annotations.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// What a pool gives its Nodes. The JSON form is OpenYurt's record, so the two can share a cluster.
#[derive(Default, PartialEq, serde::Serialize)]
pub struct Attributes {
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    labels: StringMap,
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    annotations: StringMap,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    taints: Vec<Json>,
}

impl Attributes {
    /// Reads a pool's spec or a Node's record.
    pub fn of(source: &Json) -> Self {
        let normalised = |taint: &Json| {
            let fields = ["key", "value", "effect", "timeAdded"].map(|key| (key, &taint[key]));
            let given = fields.into_iter().filter(|(_, value)| !value.is_null() && **value != "");
            Json::object(given.map(|(key, value)| (key, value.clone())))
        };
        Self {
            labels: string_map(&source["labels"]),
            annotations: string_map(&source["annotations"]),
            taints: source["taints"].items().iter().map(normalised).collect(),
        }
    }

    /// What the Node's record holds; nothing if it has none or it is corrupt.
    fn recorded(node: &Json) -> Option<Self> {
        let record = Json::parse(node["metadata"]["annotations"][RECORD].as_str()?).ok()?;
        record.is_object().then(|| Self::of(&record))
    }

    /// The record, with the escapes that Go adds.
    fn record(&self) -> String {
        let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
        ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(Json::encode(self).to_string(), escape)
    }
}

/// Gives the Node its pool's attributes in place of the recorded ones. Without a pool, takes those away.
pub fn carry(node: &mut Json, pool: Option<&Json>, context: &Context) {
    let wanted = pool.map(|pool| Attributes::of(&pool["spec"])).unwrap_or_default();
    let recorded = Attributes::recorded(node);
    let is_corrupt = recorded.is_none() && node["metadata"]["annotations"].get(RECORD).is_some();
    if is_corrupt {
        context.warn(format!("its annotation {RECORD} is corrupt; remove by hand what a pool left on it"));
    }
    let is_record_stale = is_corrupt || *recorded.as_ref().unwrap_or(&Attributes::default()) != wanted;
    // An update may drop the record along with the membership.
    let previous =
        recorded.or_else(|| Attributes::recorded(context.old_object.as_ref()?)).unwrap_or_default();

    let mut edited = node.clone();
    let metadata = edited.child("metadata");
    carry_map(metadata, "labels", &previous.labels, &wanted.labels, check_label, context);
    carry_map(metadata, "annotations", &previous.annotations, &wanted.annotations, check_annotation, context);
    if pool.is_none() {
        remove_entry(metadata, "annotations", RECORD);
    } else if is_record_stale {
        metadata.child("annotations").set(RECORD, wanted.record());
    }
    if size(&metadata["annotations"]) > MAX_ANNOTATION_BYTES && pool.is_some() {
        return context
            .warn("its pool's attributes are left off: annotations would pass 256 KiB; shorten them");
    }
    carry_taints(&mut edited, &previous.taints, &wanted.taints, context);
    *node = edited;
}

fn carry_map(
    metadata: &mut Json,
    map: &str,
    previous: &StringMap,
    wanted: &StringMap,
    check: fn(&str, &str) -> Result<(), String>,
    context: &Context,
) {
    // A bad entry would make every write of the Node fail.
    let is_good = |(key, value): &(&String, &String)| {
        check(key, value)
            .map_err(|why| context.warn(format!("one of its pool's {map} is left off: {why}")))
            .is_ok()
    };
    let good: Vec<_> = wanted.iter().filter(is_good).map(|(key, value)| (&**key, value.into())).collect();
    if !good.is_empty() {
        metadata.child(map).set_all(good);
    }
    for key in previous.keys().filter(|key| !wanted.contains_key(*key) && !RESERVED.contains(&key.as_str())) {
        remove_entry(metadata, map, key);
    }
}

fn remove_entry(metadata: &mut Json, map: &str, key: &str) {
    if metadata[map].get(key).is_some() {
        metadata.child(map).remove(key);
        if !metadata[map].has_children() {
            metadata.remove(map);
        }
    }
}

fn carry_taints(node: &mut Json, previous: &[Json], wanted: &[Json], context: &Context) {
    let stored = context.old_object.as_ref().map_or(&[][..], |old| old["spec"]["taints"].items());
    let [was_given, is_given, was_stored] =
        [previous, wanted, stored].map(|list| list.iter().map(Taint::of).collect::<BTreeSet<_>>());
    let mut list: Vec<&Json> = node["spec"]["taints"].items().iter().collect();
    list.retain(|taint| !was_given.contains(&Taint::of(taint)) || is_given.contains(&Taint::of(taint)));
    // Reversed, so that the first of a repeated slot counts.
    let mut places: BTreeMap<_, _> =
        list.iter().enumerate().rev().map(|(at, taint)| (slot(taint), at)).collect();
    for taint in wanted {
        if let Err(fault) = check_taint(taint) {
            context.warn(format!("one of its pool's taints is left off: {}", fault.message));
            continue;
        }
        let at = *places.entry(slot(taint)).or_insert(list.len());
        match list.get(at).map(|own| Taint::of(own)) {
            None => list.push(taint),
            Some(own) if is_given.contains(&own) => {}
            // This update edits the pool's taint.
            Some(_) if was_stored.contains(&Taint::of(taint)) => list[at] = taint,
            Some(own) => {
                context.warn(format!("its own taint {own} hides its pool's {}; remove one", Taint::of(taint)))
            }
        }
    }
    let list: Vec<Json> = list.into_iter().cloned().collect();
    if list != node["spec"]["taints"].items() {
        node.child("spec").set_list("taints", list);
    }
}

/// A Node can have only one taint with each key and effect.
pub fn slot(entry: &Json) -> Taint<'_> {
    Taint { value: "", ..Taint::of(entry) }
}

/// The size of a map of annotations, as the API server counts it.
pub fn size(annotations: &Json) -> usize {
    annotations.members().iter().map(|member| member.key().len() + member.value.str_or_empty().len()).sum()
}

pub fn check_label(key: &str, value: &str) -> Result<(), String> {
    names::check_key(key)?;
    names::check_value(value)?;
    check_unreserved(key)
}

pub fn check_annotation(key: &str, _value: &str) -> Result<(), String> {
    names::check_annotation_key(key)?;
    check_unreserved(key)
}

fn check_unreserved(key: &str) -> Result<(), String> {
    if RESERVED.contains(&key) { Err(format!("OpenYurt reserves {key:?}; remove it")) } else { Ok(()) }
}

pub fn check_taint(entry: &Json) -> Result<(), Invalid> {
    let (taint, value) = (Taint::of(entry), &entry["value"]);
    if taint.key.is_empty() {
        Err(Invalid::new("/key", format!("{taint} has no key; give one")))
    } else if taint.effect.is_empty() {
        let remedy = "use NoSchedule, PreferNoSchedule or NoExecute";
        Err(Invalid::new("/effect", format!("{:?} has no effect; {remedy}", taint.key)))
    } else if !value.is_null() && value.as_str().is_none() {
        Err(Invalid::new("/value", format!("{value} is {}; put it in quotes", value.type_name())))
    } else {
        taint.check()
    }
}
