//! KubeAdmiral's policies, which an object picks by two labels.

use sartor_sdk::manifest::decode::each;
use sartor_sdk::manifest::selector::{Operator as Comparison, Requirement, TargetSelector};
use sartor_sdk::{Invalid, Json, Rule, Selector, Setup};
use serde::Deserialize;

use super::overriders::Overriders;
use super::{Foreign, check_repeatable, read_all, target};
use crate::plan::{Dialect, Operator, Plan};

const CLUSTER_LABEL: &str = "kubeadmiral.io/cluster-override-policy-name";
const NAMESPACED_LABEL: &str = "kubeadmiral.io/override-policy-name";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    override_rules: Vec<OverrideRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct OverrideRule {
    target_clusters: TargetSelector,
    overriders: Overriders,
}

pub fn rules(documents: &[Json], setup: &Setup) -> Result<Vec<Rule<Plan>>, (usize, Invalid)> {
    let policies: Vec<Foreign<Spec>> = read_all(documents, setup)?;
    let mut rules = Vec::new();
    for (label, namespaced) in [(CLUSTER_LABEL, false), (NAMESPACED_LABEL, true)] {
        let labels =
            vec![Requirement { key: label.into(), operator: Comparison::Exists, values: Vec::new() }];
        let mut unbound =
            Rule::new(Plan::Unbound(label.into()), [Selector { labels, namespaced, ..Selector::default() }]);
        for policy in policies.iter().filter(|policy| policy.namespace.is_some() == namespaced) {
            let labels = vec![Requirement::equals(label, &policy.name)];
            let bound = Selector { labels, namespace: policy.namespace.clone(), ..Selector::default() };
            for (path, plan) in plans(&policy.spec, setup).map_err(|invalid| (policy.position, invalid))? {
                rules.push(Rule {
                    document: Some(policy.position),
                    path,
                    ..Rule::new(plan, [bound.clone()])
                });
            }
            unbound.unless.push(bound);
        }
        rules.push(unbound);
    }
    Ok(rules)
}

/// What breaks KubeAdmiral's schema is refused now. Other faults wait for an object that names the policy.
fn plans(spec: &Spec, setup: &Setup) -> Result<Vec<(String, Plan)>, Invalid> {
    let mut fault = None;
    let selected = each("/spec/overrideRules", spec.override_rules.iter().zip(0..), |(rule, at)| {
        check_schema(&rule.overriders).map_err(|invalid| invalid.under("/overriders"))?;
        let selects = if rule.target_clusters.is_empty() {
            Ok(true)
        } else {
            let target = target(setup).map_err(|invalid| invalid.under("/targetClusters"))?;
            rule.target_clusters
                .matches(&target.name, &target.labels)
                .map_err(|invalid| invalid.under("/targetClusters"))
        };
        let edits =
            || rule.overriders.edits(None, Vec::new()).map_err(|invalid| invalid.under("/overriders"));
        match selects.and_then(|selects| selects.then(edits).transpose()) {
            Ok(Some(edits)) => check_repeatable(&edits, setup).map(|()| Some(edits)),
            Ok(None) => Ok(None),
            Err(invalid) => {
                fault.get_or_insert(invalid.under(&format!("/spec/overrideRules/{at}")));
                Ok(None)
            }
        }
    })?;
    Ok(match fault {
        Some(invalid) => vec![(String::new(), Plan::Fail(invalid.to_string()))],
        None => super::plans(Dialect::KubeAdmiral, selected, setup),
    })
}

/// Refuses the additions of the native form, which KubeAdmiral would not take, and requires what it requires.
fn check_schema(overriders: &Overriders) -> Result<(), Invalid> {
    let refuse = |is_used: bool, path: &str| match is_used {
        true => {
            Err(Invalid::new(path, "KubeAdmiral has no such setting; use a Policy with module: overrides"))
        }
        false => Ok(()),
    };
    let require = |is_named: bool, has_value: bool| match (is_named, has_value) {
        (false, _) => Err(Invalid::new("", "missing field `containerName`")),
        (_, false) => Err(Invalid::new("", "missing field `value`")),
        _ => Ok(()),
    };
    refuse(!overriders.mirrors.is_empty(), "/mirrors")?;
    refuse(!overriders.image_paths.is_empty(), "/imagePaths")?;
    refuse(!overriders.image_flags.is_empty(), "/imageFlags")?;
    refuse(!overriders.flags.is_empty(), "/flags")?;
    each("/image", &overriders.image, |entry| {
        each("/operations", &entry.operations, |step| refuse(step.operator == Operator::Set, "/operator"))
    })?;
    for (path, entries) in [("/command", &overriders.command), ("/args", &overriders.args)] {
        each(path, entries, |entry| {
            require(
                entry.container_name.is_some() || !entry.container_names.is_empty(),
                entry.value.is_some(),
            )
        })?;
    }
    each("/envs", &overriders.envs, |entry| {
        refuse(entry.operator == Operator::Set, "/operator")?;
        require(entry.container_name.is_some() || !entry.container_names.is_empty(), entry.value.is_some())
    })?;
    for (path, entries) in [("/labels", &overriders.labels), ("/annotations", &overriders.annotations)] {
        each(path, entries, |entry| {
            refuse(entry.operator == Operator::Set, "/operator")
                .and(refuse(entry.pod_template, "/podTemplate"))
        })?;
    }
    each("/jsonpatch", &overriders.jsonpatch, |entry| refuse(entry.create_parents, "/createParents"))
        .map(drop)
}
