//! Keeps a patch from making the API server refuse an update, or from restarting a running container.

use std::collections::{BTreeMap, HashMap, HashSet};

use sartor_manifest::Member;
use sartor_manifest::patch::put;
use sartor_manifest::toleration::SECONDS;
use sartor_manifest::workload::group_of;

use crate::Json;

/// What the API server lets nobody change, by group and kind.
#[rustfmt::skip]
const FIELDS: [(&str, &str, &[&str]); 16] = [
    ("", "Pod", &["/spec"]),
    ("", "Node", &["/spec/podCIDR", "/spec/podCIDRs", "/spec/providerID"]),
    ("", "PersistentVolume", &["/spec/nodeAffinity", "/spec/volumeMode", "/spec/csi", "/spec/hostPath", "/spec/local", "/spec/nfs"]),
    ("", "PersistentVolumeClaim", &["/spec/accessModes", "/spec/dataSource", "/spec/dataSourceRef", "/spec/selector",
        "/spec/storageClassName", "/spec/volumeMode", "/spec/volumeName"]),
    ("", "ResourceQuota", &["/spec/scopes"]),
    ("", "Secret", &["/type"]),
    ("", "Service", &["/spec/clusterIP", "/spec/clusterIPs", "/spec/healthCheckNodePort", "/spec/loadBalancerClass"]),
    ("apps", "DaemonSet", &["/spec/selector"]),
    ("apps", "Deployment", &["/spec/selector"]),
    ("apps", "ReplicaSet", &["/spec/selector"]),
    ("apps", "StatefulSet", &["/spec/selector", "/spec/serviceName", "/spec/volumeClaimTemplates", "/spec/podManagementPolicy"]),
    ("batch", "Job", &["/spec/template", "/spec/selector", "/spec/completions", "/spec/completionMode",
        "/spec/podFailurePolicy", "/spec/backoffLimitPerIndex", "/spec/managedBy", "/spec/successPolicy"]),
    ("rbac.authorization.k8s.io", "ClusterRoleBinding", &["/roleRef"]),
    ("rbac.authorization.k8s.io", "RoleBinding", &["/roleRef"]),
    ("scheduling.k8s.io", "PriorityClass", &["/value", "/preemptionPolicy"]),
    ("storage.k8s.io", "StorageClass", &["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"]),
];

/// What `immutable: true` freezes in a ConfigMap or Secret.
const FROZEN_DATA: [&str; 3] = ["/data", "/binaryData", "/immutable"];

/// `patched` without the changes to `sent` that take an immutable field anywhere but back to `stored`.
pub(super) fn keep(sent: &Json, patched: Json, stored: &Json) -> Json {
    let (group, kind) = (group_of(sent["apiVersion"].str_or_empty()), sent["kind"].str_or_empty());
    let listed = FIELDS.iter().filter(|known| (known.0, known.1) == (group, kind)).flat_map(|known| known.2);
    let frozen =
        FROZEN_DATA.iter().filter(|_| group.is_empty() && stored["immutable"].as_bool() == Some(true));
    let mut result = patched.clone();
    for path in listed.chain(frozen) {
        put(
            &mut result,
            path,
            restoring(sent.pointer(path), patched.pointer(path), stored.pointer(path)).as_ref(),
        );
    }
    if (group, kind) == ("", "Pod") {
        allow_pod_changes(result.child("spec"), &sent["spec"], &patched["spec"], &stored["spec"]);
    }
    result
}

/// `sent`, with just those of its changes in `patched` that agree with `stored`.
fn restoring(sent: Option<&Json>, patched: Option<&Json>, stored: Option<&Json>) -> Option<Json> {
    if patched == sent || sent == stored {
        return sent.cloned();
    }
    match (sent, patched, stored) {
        _ if patched == stored => stored.cloned(),
        (Some(sent), Some(patched), Some(stored)) if sent.is_object() && patched.is_object() => {
            let maps: [HashMap<_, _>; 3] =
                [sent, patched, stored].map(|map| map.members().iter().map(Member::pair).collect());
            let added = patched.members().iter().filter(|member| !maps[0].contains_key(member.key()));
            let entry = |key| {
                let [sent, patched, stored] = maps.each_ref().map(|map| map.get(key).copied());
                Some((key, restoring(sent, patched, stored)?))
            };
            Some(Json::object(sent.members().iter().chain(added).map(Member::key).filter_map(entry)))
        }
        (Some(sent), Some(patched), Some(stored))
            if sent.is_array() && sent.items().len() == patched.items().len() =>
        {
            let item = |at| restoring(sent.items().get(at), patched.items().get(at), stored.items().get(at));
            Some((0..sent.items().len()).filter_map(item).collect())
        }
        // What the policy added when the object was created has since gained the API server's defaults.
        (_, Some(patched), Some(stored)) if stored.includes(patched) => Some(stored.clone()),
        _ => sent.cloned(),
    }
}

/// Of a Pod's spec, tolerations may be added or retimed, and an image that its owner is changing may be edited.
fn allow_pod_changes(spec: &mut Json, sent: &Json, patched: &Json, stored: &Json) {
    let untimed = |entry: &Json| -> BTreeMap<String, String> {
        let members = entry.members().iter().filter(|member| member.key() != SECONDS);
        members.map(|member| (member.key().into(), member.value.to_string())).collect()
    };
    let count = patched["tolerations"].items().len();
    let wanted: HashSet<_> = patched["tolerations"].items().iter().map(untimed).collect();
    // A manifest lacks the entries that the API server injects, and gets them again.
    let is_manifest = sent["tolerations"].items().len() < stored["tolerations"].items().len();
    let keeps = |entry: &Json| wanted.contains(&untimed(entry));
    let (kept, injected) =
        stored["tolerations"].items().split_at(count.min(stored["tolerations"].items().len()));
    if kept.iter().all(keeps) && (is_manifest || injected.iter().all(keeps)) {
        spec.set_list("tolerations", patched["tolerations"].items().to_vec());
    }
    for list in ["initContainers", "containers"] {
        let patched = by_name(&patched[list]);
        for (at, container) in sent[list].items().iter().enumerate() {
            let edited = patched.get(container["name"].str_or_empty());
            if let Some(edited) = edited.filter(|_| container["image"] != stored[list][at]["image"])
                && let Some(own) = spec.pointer_mut(&format!("/{list}/{at}"))
            {
                own.set("image", edited["image"].clone());
            }
        }
    }
}

/// `sent` with just the ephemeral containers that are not stored yet taken from `patched`.
pub(super) fn only_new_debuggers(sent: &Json, patched: &Json, stored: &Json) -> Json {
    const LIST: &str = "/spec/ephemeralContainers";
    let (patched, stored) = (by_name(patched.at(LIST)), by_name(stored.at(LIST)));
    let containers = sent.at(LIST).items().iter().map(|container| {
        let name = container["name"].str_or_empty();
        patched.get(name).copied().filter(|_| !stored.contains_key(name)).unwrap_or(container).clone()
    });
    let mut result = sent.clone();
    result.child("spec").set_list("ephemeralContainers", containers.collect());
    result
}

fn by_name(containers: &Json) -> HashMap<&str, &Json> {
    containers.items().iter().map(|container| (container["name"].str_or_empty(), container)).collect()
}
