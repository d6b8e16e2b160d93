//! Admits a Node: which pool it belongs to, and what follows from that.

use sartor_sdk::manifest::pointer;
use sartor_sdk::{Context, Invalid, Json, Stage, Stop};

use crate::attributes::carry;
use crate::keys::{DESIRED, EDGE_WORKER, HOST_NETWORK, MEMBERSHIP, POOL_KIND};
use crate::pool::has_host_network;
use crate::unprocessable;

pub fn admit(node: &mut Json, context: &Context) -> Result<(), Stop> {
    let old = context.old_object.as_ref().filter(|_| context.stage == Stage::Update);
    let name = pool_name(node).to_owned();
    if let Some(was) = old.map(|old| label(old, MEMBERSHIP))
        && !was.is_empty()
        && !name.is_empty()
        && was != name
    {
        let message =
            format!("it cannot change from {was:?} to {name:?}; remove the label, then add it again");
        return Err(refusal(naming_label(node), message));
    }
    if name.is_empty() {
        carry(node, None, context);
    } else if let Some(pool) = find_pool(node, old, context)? {
        let labels = node.child("metadata").child("labels");
        labels.set(MEMBERSHIP, name);
        // Another stored value is frozen, and replacing it would get the update refused.
        if has_host_network(&pool) && old.is_none_or(|old| matches!(label(old, HOST_NETWORK), "" | "true")) {
            labels.set(HOST_NETWORK, "true");
        }
        carry(node, Some(&pool), context);
    }
    old.map_or(Ok(()), |old| check_guarded_labels(node, old, context))
}

/// The pool that the Node names. A Node that is in it already gets a warning and none, if it cannot be had.
fn find_pool(node: &Json, old: Option<&Json>, context: &Context) -> Result<Option<Json>, Stop> {
    let name = pool_name(node);
    let is_member = context.stage == Stage::Reconcile || old.is_some_and(|old| pool_name(old) == name);
    let missing = || format!("the NodePool {name:?} does not exist; create it, or remove the label");
    let warning = match context.get(POOL_KIND, "", name) {
        Ok(None) if is_member => missing(),
        Ok(None) => return Err(refusal(naming_label(node), missing())),
        Err(Stop::Error(why)) if is_member && is_kubelet(context) => {
            format!("it was not checked against the NodePool {name:?}: {why}")
        }
        found => return found,
    };
    context.warn(warning);
    Ok(None)
}

fn check_guarded_labels(node: &Json, old: &Json, context: &Context) -> Result<(), Stop> {
    let (was, now) = (label(old, HOST_NETWORK), label(node, HOST_NETWORK));
    if !was.is_empty() && was != now {
        return Err(refusal(HOST_NETWORK, format!("it cannot change from {was:?} to {now:?}; keep {was:?}")));
    }
    let (was, now) = (label(old, EDGE_WORKER), label(node, EDGE_WORKER));
    match &context.user {
        Some(user) if was != now && !is_kubelet(context) && !is_conversion_controller(&user.name) => {
            let remedy = "to convert the Node, add it to a pool or remove it from one";
            Err(refusal(
                EDGE_WORKER,
                format!("{} may not change it from {was:?} to {now:?}; {remedy}", user.name),
            ))
        }
        _ => Ok(()),
    }
}

fn is_kubelet(context: &Context) -> bool {
    context.user.as_ref().is_some_and(|user| user.name.starts_with("system:node:"))
}

fn is_conversion_controller(user: &str) -> bool {
    user.starts_with("system:serviceaccount:kube-system:") && user.ends_with("node-conversion-controller")
}

fn label<'a>(node: &'a Json, key: &str) -> &'a str {
    node["metadata"]["labels"][key].str_or_empty()
}

/// The label from which the Node's pool is read.
fn naming_label(node: &Json) -> &'static str {
    if label(node, MEMBERSHIP).is_empty() { DESIRED } else { MEMBERSHIP }
}

fn pool_name(node: &Json) -> &str {
    label(node, naming_label(node))
}

fn refusal(label: &str, message: String) -> Stop {
    unprocessable(Invalid::new(pointer::join("/metadata/labels", label), message))
}
