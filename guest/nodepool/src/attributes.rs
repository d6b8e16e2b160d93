//! Carries a pool's labels, annotations and taints to a Node, and takes them back.

use sartor_sdk::manifest::toleration::Taint;
use sartor_sdk::manifest::workload::string_map;
use sartor_sdk::{Context, Json};

use crate::{HOST_NETWORK, MEMBERSHIP};

/// OpenYurt's record, on a Node, of what its pool last gave it.
pub const RECORD: &str = "nodepool.openyurt.io/previous-attributes";

const MAPS: [&str; 2] = ["labels", "annotations"];

pub fn is_same_taint(a: &Json, b: &Json) -> bool {
    a["key"] == b["key"] && a["effect"] == b["effect"]
}

/// Gives `node` the attributes in a pool's `spec`, which is null for a Node in no pool.
pub fn carry(node: &mut Json, spec: &Json, context: &Context) {
    let recorded = node["metadata"]["annotations"][RECORD].as_str().map(Json::parse);
    if recorded.is_none() && spec.is_null() {
        return;
    }
    let previous = recorded
        .transpose()
        .inspect_err(|_| context.warn(format!("{RECORD} is corrupt, so what it listed stays")));
    let (previous, wanted) = (previous.ok().flatten().unwrap_or_default(), record(spec));

    for map in MAPS {
        let is_dropped =
            |key: &&str| wanted[map].get(key).is_none() && ![MEMBERSHIP, HOST_NETWORK].contains(key);
        for key in previous[map].members().iter().map(|entry| entry.key()).filter(is_dropped) {
            if node["metadata"][map].get(key).is_some() {
                node.child("metadata").child(map).remove(key);
            }
        }
        for entry in wanted[map].members() {
            node.child("metadata").child(map).set(entry.key(), entry.value.clone());
        }
    }

    let find = |list: &Json, taint: &Json| {
        list["taints"].items().iter().find(|other| is_same_taint(other, taint)).cloned()
    };
    let mut taints = Vec::new();
    for own in node["spec"]["taints"].items() {
        match find(&wanted, own) {
            // It may have gained a `timeAdded`.
            Some(taint) => taints.push(if Taint::of(&taint) == Taint::of(own) { own.clone() } else { taint }),
            None if find(&previous, own).is_some() => {}
            None => taints.push(own.clone()),
        }
    }
    taints.extend(
        wanted["taints"].items().iter().filter(|taint| find(&node["spec"], taint).is_none()).cloned(),
    );
    if node["spec"]["taints"].items() != taints {
        node.child("spec").set_list("taints", taints);
    }

    if spec.is_null() {
        let metadata = node.child("metadata");
        metadata.child("annotations").remove(RECORD);
        if !metadata["annotations"].has_children() {
            metadata.remove("annotations");
        }
    } else if record(&previous) != wanted
        || node["metadata"]["annotations"][RECORD].is_null() && wanted.has_children()
    {
        node.child("metadata").child("annotations").set(RECORD, wanted.to_string());
    }
}

/// The attributes in `spec` as OpenYurt records them: keys sorted, and nothing that is empty.
fn record(spec: &Json) -> Json {
    let taint = |entry: &Json| {
        let fields = ["key", "value", "effect", "timeAdded"].map(|key| (key, entry[key].str_or_empty()));
        Json::object(fields.into_iter().filter(|(_, text)| !text.is_empty()))
    };
    let maps = MAPS.map(|map| (map, Json::object(string_map(&spec[map]))));
    let parts = maps.into_iter().chain([("taints", spec["taints"].items().iter().map(taint).collect())]);
    Json::object(parts.filter(|(_, part)| part.has_children()))
}
