//! Keeps a patch from making the API server refuse an update, or from restarting a running container.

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
            let mut result = sent.clone();
            for key in sent.members().iter().chain(patched.members()).map(|member| member.key()) {
                match restoring(sent.get(key), patched.get(key), stored.get(key)) {
                    Some(value) => result.set(key, value),
                    None => drop(result.remove(key)),
                }
            }
            Some(result)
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
    let untimed = |entry: &Json| {
        let mut entry = entry.clone();
        entry.remove(SECONDS);
        entry
    };
    let wanted: Vec<Json> = patched["tolerations"].items().iter().map(untimed).collect();
    // A manifest lacks the entries that the API server injects, and gets them again.
    let is_manifest = sent["tolerations"].items().len() < stored["tolerations"].items().len();
    let keeps = |entry: &Json| wanted.contains(&untimed(entry));
    let (kept, injected) =
        stored["tolerations"].items().split_at(wanted.len().min(stored["tolerations"].items().len()));
    if kept.iter().all(keeps) && (is_manifest || injected.iter().all(keeps)) {
        spec.set_list("tolerations", patched["tolerations"].items().to_vec());
    }
    for list in ["initContainers", "containers"] {
        for (at, container) in sent[list].items().iter().enumerate() {
            let edited = patched[list].items().iter().find(|other| other["name"] == container["name"]);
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
    let namesake = |pod: &Json, container: &Json| {
        pod.at(LIST).items().iter().find(|other| other["name"] == container["name"]).cloned()
    };
    let own = |container| namesake(patched, container).filter(|_| namesake(stored, container).is_none());
    let containers =
        sent.at(LIST).items().iter().map(|container| own(container).unwrap_or_else(|| container.clone()));
    let mut result = sent.clone();
    result.child("spec").set_list("ephemeralContainers", containers.collect());
    result
}
