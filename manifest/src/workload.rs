//! Where Kubernetes' own kinds keep things.

use crate::Json;
use crate::selector::StringMap;

/// A kind that holds a pod spec.
pub struct Workload {
    /// Its API group; empty for the core group.
    pub group: &'static str,
    /// Its kind.
    pub kind: &'static str,
    /// The JSON Pointer of its pod spec.
    pub pod_spec: &'static str,
}

const TEMPLATE: &str = "/spec/template/spec";

/// The workloads that need no `podSpecPaths`.
pub const WORKLOADS: [Workload; 10] = [
    Workload { group: "", kind: "Pod", pod_spec: "/spec" },
    Workload { group: "", kind: "PodTemplate", pod_spec: "/template/spec" },
    Workload { group: "", kind: "ReplicationController", pod_spec: TEMPLATE },
    Workload { group: "apps", kind: "ReplicaSet", pod_spec: TEMPLATE },
    Workload { group: "apps", kind: "Deployment", pod_spec: TEMPLATE },
    Workload { group: "apps", kind: "StatefulSet", pod_spec: TEMPLATE },
    Workload { group: "apps", kind: "DaemonSet", pod_spec: TEMPLATE },
    Workload { group: "batch", kind: "Job", pod_spec: TEMPLATE },
    Workload { group: "batch", kind: "CronJob", pod_spec: "/spec/jobTemplate/spec/template/spec" },
    Workload { group: "apps.openyurt.io", kind: "YurtStaticSet", pod_spec: TEMPLATE },
];

/// The lists of containers in a pod spec.
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// The JSON Pointer of the pod spec in one of the [`WORKLOADS`].
pub fn pod_spec_path(group: &str, kind: &str) -> Option<&'static str> {
    let group = if group == "extensions" { "apps" } else { group };
    WORKLOADS.iter().find(|known| known.kind == kind && known.group == group).map(|known| known.pod_spec)
}

/// The API group of an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

/// Whether a kind that Kubernetes or OpenYurt defines has no namespace.
pub fn is_cluster_scoped(kind: &str) -> bool {
    const KINDS: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding \
        ClusterTrustBundle CustomResourceDefinition DeviceClass FlowSchema GatewayClass IPAddress IngressClass \
        MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node \
        NodePool PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass \
        ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
        ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass";
    KINDS.split(' ').any(|known| known == kind)
}

/// The kind of the object's controller, if it has one.
pub fn controller_kind(object: &Json) -> Option<&str> {
    let owners = object["metadata"]["ownerReferences"].items();
    owners.iter().find(|owner| owner["controller"].as_bool() == Some(true))?["kind"].as_str()
}

/// A map of labels or annotations. Numbers and booleans, which lack only quotes, count as their text.
pub fn string_map(map: &Json) -> StringMap {
    let text = |value: &Json| match value.as_str() {
        Some(text) => text.to_owned(),
        None if value.is_null() => String::new(),
        None => value.to_string(),
    };
    let mut strings = StringMap::new();
    strings.extend(map.members().iter().map(|member| (member.key().to_owned(), text(&member.value))));
    strings
}
