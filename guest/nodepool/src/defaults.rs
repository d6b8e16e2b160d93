//! What a new NodePool gets if it does not say.

use sartor_sdk::Json;

use crate::pool::is_current_version;

const TYPE_LABEL: &str = "nodepool.openyurt.io/type";
const SCOPE_METADATA: [[&str; 3]; 2] = [["", "v1", "services"], ["discovery.k8s.io", "v1", "endpointslices"]];

pub fn apply(pool: &mut Json) {
    let is_current = is_current_version(pool);
    let spec = pool.child("spec");
    let mut default = |key: &str, value: &str| {
        if spec[key].is_null() || spec[key] == "" {
            spec.set(key, value);
        }
    };
    default("type", "Edge");
    if is_current {
        default("leaderElectionStrategy", "random");
        if spec["leaderReplicas"].is_null()
            || spec["leaderReplicas"].as_i64().is_some_and(|replicas| replicas <= 0)
        {
            spec.set("leaderReplicas", 1);
        }
        for wanted in SCOPE_METADATA.map(|values| ["group", "version", "resource"].into_iter().zip(values)) {
            let is_wanted =
                |entry: &Json| wanted.clone().all(|(key, value)| entry[key].str_or_empty() == value);
            if !spec["poolScopeMetadata"].items().iter().any(is_wanted) {
                spec.child("poolScopeMetadata").items_mut().push(Json::object(wanted));
            }
        }
    }
    let label = spec["type"].str_or_empty().to_lowercase();
    pool.child("metadata").child("labels").set(TYPE_LABEL, label);
}
