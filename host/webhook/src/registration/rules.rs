//! A webhook's `rules` and `namespaceSelector`: the coarse filter that an API server applies first.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::{ApiResource, GroupVersionKind};
use sartor::engine::{Coverage, Kind, Stage};
use serde_json::{Value, json};

/// A cluster must be able to write these to get sartor running, so they pass when it is down.
pub(super) const VITAL_KINDS: [&str; 3] = ["Lease", "Namespace", "Node"];

/// Nothing may stand between an operator and the policy that is to be fixed.
pub(super) const OWN_GROUP: &str = "sartor.dev";

/// The parts of `coverage` that are of vital kinds, and those that are not. Any kind is in both.
pub(super) fn split_vital(coverage: &[&Coverage]) -> (Vec<Coverage>, Vec<Coverage>) {
    let part = |vital: bool| {
        let narrowed = coverage.iter().map(|&coverage| {
            let all_vital =
                || vital.then(|| VITAL_KINDS.map(|name| Kind { name: name.into(), group: None }).into());
            let own = coverage.kinds.iter().map(|kinds| {
                kinds.iter().filter(|kind| VITAL_KINDS.contains(&&*kind.name) == vital).cloned().collect()
            });
            Coverage { kinds: own.into_iter().next().or_else(all_vital), ..coverage.clone() }
        });
        narrowed
            .filter(|coverage| coverage.kinds.as_ref().is_none_or(|kinds: &Vec<Kind>| !kinds.is_empty()))
            .collect()
    };
    (part(true), part(false))
}

pub(super) fn operation(stage: &Stage) -> String {
    stage.to_string().to_uppercase()
}

pub(super) fn of(coverage: &[Coverage], known: &[ApiResource]) -> Vec<Value> {
    let mut operations = BTreeMap::<(String, String), BTreeSet<String>>::new();
    for coverage in coverage {
        let all = match &coverage.kinds {
            Some(kinds) => kinds.iter().flat_map(|kind| resources(kind, known)).collect(),
            None => vec![("*".into(), "*".into())],
        };
        for (group, plural) in all.into_iter().filter(|(group, _)| group != OWN_GROUP) {
            if plural == "pods" && coverage.stages.contains(&Stage::Update) {
                operations
                    .entry((group.clone(), "pods/ephemeralcontainers".into()))
                    .or_default()
                    .insert(operation(&Stage::Update));
            }
            operations.entry((group, plural)).or_default().extend(coverage.stages.iter().map(operation));
        }
    }
    let rule = |((group, plural), operations)| json!({"apiGroups": [group], "apiVersions": ["*"], "resources": [plural], "operations": operations});
    operations.into_iter().map(rule).collect()
}

/// The groups and plural names that `kind` may stand for.
fn resources(kind: &Kind, known: &[ApiResource]) -> Vec<(String, String)> {
    let found = known.iter().filter(|resource| kind.includes(&resource.group, &resource.kind));
    let found: Vec<_> = found.map(|resource| (resource.group.clone(), resource.plural.clone())).collect();
    if !found.is_empty() {
        return found;
    }
    let guess = ApiResource::from_gvk(&GroupVersionKind::gvk("", "", &kind.name));
    vec![(kind.group.clone().unwrap_or("*".into()), guess.plural)]
}

pub(super) fn namespace_selector(coverage: &[Coverage]) -> Value {
    let expression = |operator, values| json!({"key": "kubernetes.io/metadata.name", "operator": operator, "values": values});
    let is_spared =
        |namespace: &&String| coverage.iter().all(|other| other.spared_namespaces.contains(namespace));
    let spared: BTreeSet<&String> =
        coverage.iter().flat_map(|coverage| &coverage.spared_namespaces).filter(is_spared).collect();
    let named = coverage.iter().map(|coverage| coverage.namespaces.as_ref()).collect::<Option<Vec<_>>>();
    let is_name = |name: &&String| name.len() <= 63 && sartor::manifest::names::is_subdomain(name);
    let named = named.map(|lists| lists.into_iter().flatten().filter(is_name).collect::<BTreeSet<_>>());
    let expressions =
        [("NotIn", Some(spared)), ("In", named)].into_iter().filter_map(|(operator, values)| {
            values.filter(|values| !values.is_empty()).map(|values| expression(operator, values))
        });
    json!({"matchExpressions": expressions.collect::<Vec<_>>()})
}
