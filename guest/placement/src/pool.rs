//! Lets a workload onto the nodes of an OpenYurt NodePool.

use sartor_sdk::Json;
use sartor_sdk::manifest::toleration::{STOCK_SECONDS, Taint, injected_tail};

pub const KIND: &str = "apps.openyurt.io/NodePool";
/// The label by which a Node belongs to a pool.
pub const LABEL: &str = "apps.openyurt.io/nodepool";

pub fn missing(name: &str) -> String {
    format!("the NodePool {name:?} does not exist; create it, or correct the policy's nodePool")
}

/// Tolerates each of the pool's taints, unless the workload has kept another pool.
pub fn tolerate(spec: &mut Json, pool: &Json, may_have_injected: bool) {
    if spec["nodeSelector"][LABEL] != pool["metadata"]["name"] {
        return;
    }
    let mut list = spec["tolerations"].items().to_vec();
    // The injected entries stay last, where later policies can tell them.
    let injected = if may_have_injected { injected_tail(&list, STOCK_SECONDS, STOCK_SECONDS) } else { 0 };
    for taint in pool["spec"]["taints"].items().iter().map(Taint::of) {
        // No Node can carry a malformed taint, and its toleration would be refused or match too much.
        let is_valid = !taint.key.is_empty() && !taint.effect.is_empty() && taint.check().is_ok();
        if is_valid && !list.iter().any(|entry| taint.is_tolerated_by(entry)) {
            list.insert(list.len() - injected, toleration(taint));
        }
    }
    spec.set_list("tolerations", list);
}

fn toleration(Taint { key, value, effect }: Taint) -> Json {
    let fields = [("key", key), ("operator", "Equal"), ("value", value), ("effect", effect)];
    Json::object(fields.into_iter().filter(|(_, text)| !text.is_empty()))
}
