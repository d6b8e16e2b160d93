//! A Node's membership of a pool.

use sartor_sdk::manifest::pointer;
use sartor_sdk::{Context, Json, Stage, Stop};

use crate::pool::has_host_network;
use crate::{HOST_NETWORK, MEMBERSHIP, POOL_KIND, attributes};

/// What named the pool before `MEMBERSHIP` did.
const DESIRED: &str = "apps.openyurt.io/desired-nodepool";
const EDGE_WORKER: &str = "openyurt.io/is-edge-worker";
const CONVERSION_CONTROLLER: &str = ":yurt-manager-yurt-node-conversion-controller";

fn label<'a>(node: &'a Json, key: &str) -> &'a str {
    node["metadata"]["labels"][key].str_or_empty()
}

fn deny(key: &str, message: String) -> Stop {
    Stop::deny(pointer::join("/metadata/labels", key), message)
}

pub fn evaluate(node: &mut Json, context: &Context) -> Result<(), Stop> {
    let name = [MEMBERSHIP, DESIRED]
        .iter()
        .map(|key| label(node, key))
        .find(|name| !name.is_empty())
        .unwrap_or_default()
        .to_owned();
    let old = context.old_object.as_ref();
    old.map_or(Ok(()), |old| check_update(node, old, &name, context))?;
    if name.is_empty() {
        attributes::carry(node, &Json::NULL, context);
        return Ok(());
    }
    let Some(pool) = context.get(POOL_KIND, "", &name)? else {
        let message = format!("the NodePool {name:?} does not exist; create it first");
        // A kubelet must still be able to update a Node whose pool has gone.
        if context.stage == Stage::Reconcile || old.is_some_and(|old| label(old, MEMBERSHIP) == name) {
            context.warn(message);
            return Ok(());
        }
        return Err(deny(MEMBERSHIP, message));
    };
    let labels = node.child("metadata").child("labels");
    labels.set(MEMBERSHIP, name);
    if has_host_network(&pool) {
        labels.set(HOST_NETWORK, "true");
    }
    attributes::carry(node, &pool["spec"], context);
    Ok(())
}

fn check_update(node: &Json, old: &Json, pool: &str, context: &Context) -> Result<(), Stop> {
    let was = label(old, MEMBERSHIP);
    if !was.is_empty() && !pool.is_empty() && was != pool {
        return Err(deny(
            MEMBERSHIP,
            format!("it cannot change from {was:?} to {pool:?}; remove the label, then add the new one"),
        ));
    }
    let (was, now) = (label(old, HOST_NETWORK), label(node, HOST_NETWORK));
    if !was.is_empty() && was != now {
        return Err(deny(
            HOST_NETWORK,
            format!("it cannot change from {was:?} to {now:?}; join the machine as a new Node"),
        ));
    }
    let may_convert = context.user.as_ref().is_none_or(|user| {
        user.name.starts_with("system:node:")
            || (user.name.starts_with("system:serviceaccount:") && user.name.ends_with(CONVERSION_CONTROLLER))
    });
    let now = label(node, EDGE_WORKER);
    if label(old, EDGE_WORKER) != now && !may_convert {
        return Err(deny(
            EDGE_WORKER,
            format!(
                "only the node or OpenYurt may make it {now:?}; add or remove {MEMBERSHIP} to convert the node"
            ),
        ));
    }
    Ok(())
}
