//! What can be wrong with a NodePool.
//!
//! Each message names its value and no position, so equal messages mean the same fault.

use std::collections::BTreeSet;

use sartor_sdk::manifest::toleration::Taint;
use sartor_sdk::manifest::{names, pointer};
use sartor_sdk::{Invalid, Json};

use crate::attributes::{MAX_ANNOTATION_BYTES, check_annotation, check_label, check_taint, size, slot};
use crate::keys;
use crate::pool::{has_host_network, is_older_version};

/// Every fault: first those that OpenYurt finds, in its order, then those that it lets through.
pub fn all(pool: &Json) -> Vec<Invalid> {
    [of_shape(pool), of_settings(pool), of_attributes(pool), of_leaders(pool)].concat()
}

/// The first fault that an update brings. A stored one must not block it, or finalizers could never go.
pub fn first_new(pool: &Json, old: &Json) -> Option<Invalid> {
    let stored: BTreeSet<String> = all(old).into_iter().map(|fault| fault.message).collect();
    let is_new = |fault: &Invalid| !stored.contains(&fault.message);
    let checks =
        [of_shape(pool), of_settings(pool), of_changes(pool, old), of_attributes(pool), of_leaders(pool)];
    checks.into_iter().flatten().find(is_new)
}

pub fn of_shape(pool: &Json) -> Vec<Invalid> {
    const SHAPES: [(&str, &str); 13] = [
        ("/metadata/labels", "a map"),
        ("/spec", "a map"),
        ("/spec/annotations", "a map"),
        ("/spec/type", "a string"),
        ("/spec/hostNetwork", "a boolean"),
        ("/spec/interConnectivity", "a boolean"),
        ("/spec/labels", "a map"),
        ("/spec/taints", "a list"),
        ("/spec/enableLeaderElection", "a boolean"),
        ("/spec/leaderElectionStrategy", "a string"),
        ("/spec/leaderReplicas", "a number"),
        ("/spec/leaderNodeLabelSelector", "a map"),
        ("/spec/poolScopeMetadata", "a list"),
    ];
    let fault = |(path, wanted): (&str, &str)| {
        let found = pool.at(path);
        (!found.is_null() && found.type_name() != wanted)
            .then(|| Invalid::new(path, format!("{found} is {}; make it {wanted}", found.type_name())))
    };
    let mut faults: Vec<_> = SHAPES.into_iter().filter_map(fault).collect();
    let replicas = &pool["spec"]["leaderReplicas"];
    if replicas.as_number().is_some_and(|number| number.parse::<i32>().is_err()) {
        let message = format!("{replicas} is not a 32-bit integer; use a count such as 1");
        faults.push(Invalid::new("/spec/leaderReplicas", message));
    }
    faults
}

fn of_settings(pool: &Json) -> Vec<Invalid> {
    let spec = &pool["spec"];
    let mut faults = of_map(pool, "/spec/annotations", check_annotation);
    let bytes = size(&spec["annotations"]);
    if bytes > MAX_ANNOTATION_BYTES {
        let message = format!("{bytes} bytes are too many; shorten them to {MAX_ANNOTATION_BYTES}");
        faults.push(Invalid::new("/spec/annotations", message));
    }
    let pool_type = spec["type"].str_or_empty();
    if !matches!(pool_type, "Edge" | "Cloud") {
        faults.push(Invalid::new("/spec/type", format!("{pool_type:?} is not a type; use Edge or Cloud")));
    }
    if pool_type == "Cloud" && asks_for_host_network(pool) {
        let message = "a Cloud pool cannot have hostNetwork true; turn it off, or use the type Edge";
        faults.push(Invalid::new(host_network_field(pool), message));
    }
    let strategy = spec["leaderElectionStrategy"].str_or_empty();
    if !is_older_version(pool) && !matches!(strategy, "random" | "mark") {
        let message = format!("{strategy:?} is not a strategy; use random or mark");
        faults.push(Invalid::new("/spec/leaderElectionStrategy", message));
    }
    faults
}

fn of_changes(pool: &Json, old: &Json) -> Vec<Invalid> {
    let immutable = |pool: &Json| -> [Json; 3] {
        let is_connected = pool["spec"]["interConnectivity"].as_bool() == Some(true);
        [pool["spec"]["type"].str_or_empty().into(), asks_for_host_network(pool).into(), is_connected.into()]
    };
    let fields = ["/spec/type".into(), host_network_field(pool), "/spec/interConnectivity".into()];
    let changes = fields.into_iter().zip(immutable(old)).zip(immutable(pool));
    let fault = |((field, was), now): ((String, Json), Json)| {
        let message = || format!("it cannot change from {was} to {now}; keep {was}, or create another pool");
        (was != now).then(|| Invalid::new(field, message()))
    };
    changes.filter_map(fault).collect()
}

fn of_attributes(pool: &Json) -> Vec<Invalid> {
    let mut faults = of_map(pool, "/spec/labels", check_label);
    let mut slots = BTreeSet::new();
    for (at, entry) in pool["spec"]["taints"].items().iter().enumerate() {
        let repeat = (!slots.insert(slot(entry))).then(|| {
            let taint = Taint::of(entry);
            Invalid::new("", format!("{taint} has the key and effect of an earlier taint; remove one"))
        });
        faults.extend(
            check_taint(entry).err().or(repeat).map(|fault| fault.under(&format!("/spec/taints/{at}"))),
        );
    }
    faults
}

fn of_leaders(pool: &Json) -> Vec<Invalid> {
    const SELECTOR: &str = "/spec/leaderNodeLabelSelector";
    let spec = &pool["spec"];
    let mut faults =
        of_map(pool, SELECTOR, |key, value| names::check_key(key).and(names::check_value(value)));
    if let Some(replicas) = spec["leaderReplicas"].as_i64().filter(|replicas| *replicas < 0) {
        faults.push(Invalid::new("/spec/leaderReplicas", format!("{replicas} is negative; use 1 or more")));
    }
    if spec["leaderElectionStrategy"] == "mark" && !pool.at(SELECTOR).has_children() {
        faults.push(Invalid::new(SELECTOR, "the strategy mark needs a selector; give one, or use random"));
    }
    // A stored fault is harmless only until the election starts.
    if spec["enableLeaderElection"].as_bool() == Some(true) {
        let blocked = |fault: &Invalid| {
            Invalid::new("/spec/enableLeaderElection", format!("it cannot be true with this fault: {fault}"))
        };
        faults.extend(faults.iter().map(blocked).collect::<Vec<_>>());
    }
    faults
}

fn of_map(pool: &Json, path: &str, check: fn(&str, &str) -> Result<(), String>) -> Vec<Invalid> {
    let faults = pool.at(path).members().iter().filter_map(|member| {
        let (key, value) = (member.key(), &member.value);
        let why = match value.as_str() {
            None if !value.is_null() => format!("{value} is {}; put it in quotes", value.type_name()),
            text => check(key, text.unwrap_or_default()).err()?,
        };
        Some(Invalid::new(pointer::join(path, key), format!("in the entry {key:?}, {why}")))
    });
    faults.collect()
}

/// Counts v1beta1's own field too, which OpenYurt 1.6 obeys and later versions drop.
fn asks_for_host_network(pool: &Json) -> bool {
    has_host_network(pool) || pool["spec"]["hostNetwork"].as_bool() == Some(true)
}

fn host_network_field(pool: &Json) -> String {
    if is_older_version(pool) && pool["spec"]["hostNetwork"].is_null() {
        pointer::join("/metadata/annotations", keys::HOST_NETWORK)
    } else {
        "/spec/hostNetwork".into()
    }
}
