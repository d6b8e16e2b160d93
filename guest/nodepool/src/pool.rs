//! Admits the creation, update and deletion of a NodePool.

use sartor_sdk::manifest::selector::Requirement;
use sartor_sdk::{Context, Json, Stage, Stop};

use crate::{faults, keys, unprocessable};

const SCOPE_METADATA: [[&str; 3]; 2] = [["", "v1", "services"], ["discovery.k8s.io", "v1", "endpointslices"]];

/// How many members a refusal to delete names.
const NAMED_MEMBERS: usize = 3;

pub fn admit(pool: &mut Json, context: &Context) -> Result<(), Stop> {
    if context.stage == Stage::Update {
        let old = context.old_object.as_ref().unwrap_or(pool);
        return faults::first_new(pool, old)
            .map_or(Ok(()), |fault| Err(Stop::deny(fault.path, fault.message)));
    }
    // Defaults would replace a field of the wrong type.
    if let Some(fault) = faults::of_shape(pool).into_iter().next() {
        return Err(unprocessable(fault));
    }
    set_defaults(pool);
    if context.stage == Stage::Create {
        pool.remove("status");
    }
    if is_older_version(pool) {
        let version = pool["apiVersion"].str_or_empty();
        context.warn(format!("{version} loses fields in conversion; write apps.openyurt.io/v1beta2"));
        if pool["spec"]["hostNetwork"].as_bool() == Some(true) && !has_host_network(pool) {
            context.warn(format!("spec.hostNetwork is lost; set the annotation {}", keys::HOST_NETWORK));
        }
    }
    faults::all(pool).into_iter().next().map_or(Ok(()), |fault| Err(unprocessable(fault)))
}

pub fn refuse_if_in_use(pool: &Json, context: &Context) -> Result<(), Stop> {
    let name = pool["metadata"]["name"].str_or_empty();
    let membership = [Requirement::equals(keys::MEMBERSHIP, name)];
    let members = context.find(keys::NODE_KIND, "", &membership, NAMED_MEMBERS as u32 + 1)?;
    if members.is_empty() {
        return Ok(());
    }
    let names = members.iter().take(NAMED_MEMBERS).map(|node| node["metadata"]["name"].str_or_empty());
    let names = names.collect::<Vec<_>>().join(", ");
    let more = if members.len() > NAMED_MEMBERS { " and more" } else { "" };
    let remedy = format!("remove the label {} from them first", keys::MEMBERSHIP);
    Err(Stop::deny("/metadata/name", format!("{name:?} still has Nodes ({names}{more}); {remedy}")))
}

/// Whether the pool is of a version that has no leader election.
pub fn is_older_version(pool: &Json) -> bool {
    matches!(pool["apiVersion"].str_or_empty(), "apps.openyurt.io/v1alpha1" | "apps.openyurt.io/v1beta1")
}

/// Whether the pool has host networking once it is converted to v1beta2.
pub fn has_host_network(pool: &Json) -> bool {
    if is_older_version(pool) {
        pool["metadata"]["annotations"][keys::HOST_NETWORK] == "true"
    } else {
        pool["spec"]["hostNetwork"].as_bool() == Some(true)
    }
}

fn set_defaults(pool: &mut Json) {
    let has_leaders = !is_older_version(pool);
    let spec = pool.child("spec");
    if spec["type"].str_or_empty().is_empty() {
        spec.set("type", "Edge");
    }
    if has_leaders {
        set_leader_defaults(spec);
    }
    let label = spec["type"].str_or_empty().to_ascii_lowercase();
    pool.child("metadata").child("labels").set(keys::TYPE, label);
}

fn set_leader_defaults(spec: &mut Json) {
    const FIELDS: [&str; 3] = ["group", "version", "resource"];
    if spec["leaderElectionStrategy"].str_or_empty().is_empty() {
        spec.set("leaderElectionStrategy", "random");
    }
    if spec["leaderReplicas"].as_i64().is_none_or(|replicas| replicas <= 0) {
        spec.set("leaderReplicas", 1);
    }
    for wanted in SCOPE_METADATA {
        let is_wanted = |entry: &Json| FIELDS.map(|field| entry[field].str_or_empty()) == wanted;
        if !spec["poolScopeMetadata"].items().iter().any(is_wanted) {
            spec.child("poolScopeMetadata").items_mut().push(Json::object(FIELDS.into_iter().zip(wanted)));
        }
    }
}
