//! Karmada's policies, which select their objects and run from the least specific to the most.

mod overriders;

use sartor_sdk::manifest::decode::each;
use sartor_sdk::manifest::selector::{LabelSelector, Operator, Requirement, first_unmet};
use sartor_sdk::{Invalid, Json, Rule, Selector, Setup, Target};
use serde::Deserialize;

use super::{Foreign, check_repeatable, plans, read_all, target};
use crate::plan::{Dialect, Edit, Plan};
use overriders::Overriders;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    resource_selectors: Vec<ResourceSelector>,
    override_rules: Vec<OverrideRule>,
    /// Deprecated upstream, with `overriders`: one rule without the list.
    target_cluster: Option<TargetCluster>,
    overriders: Overriders,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ResourceSelector {
    api_version: String,
    kind: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    name: String,
    label_selector: Option<Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct OverrideRule {
    target_cluster: Option<TargetCluster>,
    overriders: Overriders,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct TargetCluster {
    cluster_names: Vec<String>,
    exclude: Vec<String>,
    label_selector: Option<Json>,
    field_selector: FieldSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct FieldSelector {
    match_expressions: Vec<Requirement>,
}

/// How closely a selector names an object. Closer policies run later.
#[derive(Clone, Copy, PartialEq)]
enum Closeness {
    Kind,
    Labels,
    Name,
}

pub fn rules(documents: &[Json], setup: &Setup) -> Result<Vec<Rule<Plan>>, (usize, Invalid)> {
    // Keyed by phase, closeness and name, which is the order of running.
    let mut rules = std::collections::BTreeMap::new();
    for policy in read_all::<Spec>(documents, setup)? {
        let placed = |invalid: Invalid| (policy.position, invalid.under("/spec"));
        let selectors = selectors(&policy).map_err(placed)?;
        let phase = u32::from(policy.namespace.is_some());
        for closeness in [Closeness::Kind, Closeness::Labels, Closeness::Name] {
            let those = |keep: fn(u8, u8) -> bool| -> Vec<Selector> {
                let kept = selectors.iter().filter(|(other, _)| keep(*other as u8, closeness as u8));
                kept.map(|(_, selector)| selector.clone()).collect()
            };
            let any_of = those(|other, own| other == own);
            // A policy with no usable selector still gets a rule, so that its faults are found.
            if !any_of.is_empty() || (selectors.is_empty() && closeness == Closeness::Kind) {
                let selected = selected_rules(&policy.spec, setup).map_err(placed)?;
                for ((mut path, plan), at) in plans(Dialect::Karmada, selected, setup).into_iter().zip(0..) {
                    if policy.spec.override_rules.is_empty() {
                        path.clear();
                    }
                    let (unless, document) = (those(|other, own| other > own), Some(policy.position));
                    let key = (phase, closeness as u8, policy.name.clone(), policy.position, at);
                    rules.insert(
                        key,
                        Rule { unless, phase, document, path, ..Rule::new(plan, any_of.clone()) },
                    );
                }
            }
        }
    }
    Ok(rules.into_values().collect())
}

fn selectors(policy: &Foreign<Spec>) -> Result<Vec<(Closeness, Selector)>, Invalid> {
    let scope = Selector { namespace: policy.namespace.clone(), ..Selector::default() };
    if policy.spec.resource_selectors.is_empty() {
        return Ok(vec![(Closeness::Kind, scope)]);
    }
    let usable = each("/resourceSelectors", &policy.spec.resource_selectors, |given| {
        let namespace = Some(given.namespace.clone()).filter(|namespace| !namespace.is_empty());
        if let Some((own, _)) =
            policy.namespace.as_ref().zip(namespace.as_ref()).filter(|(own, named)| own != named)
        {
            return Err(Invalid::new(
                "/namespace",
                format!("the policy covers only {own}; use a ClusterOverridePolicy"),
            ));
        }
        let selector = Selector {
            api_version: Some(given.api_version.clone()),
            namespace: namespace.or(policy.namespace.clone()),
            ..Selector::kinds([&given.kind])
        };
        Ok(match &given.label_selector {
            _ if !given.name.is_empty() => {
                Some((Closeness::Name, Selector { name: Some(given.name.clone()), ..selector }))
            }
            Some(labels) => {
                requirements(labels)?.map(|labels| (Closeness::Labels, Selector { labels, ..selector }))
            }
            None => Some((Closeness::Kind, selector)),
        })
    })?;
    Ok(usable.into_iter().flatten().collect())
}

/// A label selector's conditions. A malformed one has `None`: upstream, it just fails to match.
fn requirements(selector: &Json) -> Result<Option<Vec<Requirement>>, Invalid> {
    match sartor_sdk::manifest::decode::decode::<LabelSelector>(&selector.text()) {
        Ok(selector) => Ok(selector.requirements().ok()),
        Err(invalid) if invalid.path.ends_with("/operator") => Ok(None),
        Err(invalid) => Err(invalid.under("/labelSelector")),
    }
}

fn selected_rules(spec: &Spec, setup: &Setup) -> Result<Vec<Option<Vec<Edit>>>, Invalid> {
    let selected = |cluster: &Option<TargetCluster>, overriders: &Overriders| {
        let edits = overriders.edits().map_err(|invalid| invalid.under("/overriders"))?;
        let selects = cluster.as_ref().map_or(Ok(true), |cluster| cluster.selects(setup));
        if !selects.map_err(|invalid| invalid.under("/targetCluster"))? {
            return Ok(None);
        }
        check_repeatable(&edits, setup).map(|()| Some(edits))
    };
    if spec.override_rules.is_empty() {
        return Ok(vec![selected(&spec.target_cluster, &spec.overriders)?]);
    } else if spec.target_cluster.is_some() || !spec.overriders.edits().is_ok_and(|edits| edits.is_empty()) {
        return Err(Invalid::new(
            "/overrideRules",
            "move the top-level targetCluster and overriders into a rule",
        ));
    }
    each("/overrideRules", &spec.override_rules, |rule| selected(&rule.target_cluster, &rule.overriders))
}

impl TargetCluster {
    fn selects(&self, setup: &Setup) -> Result<bool, Invalid> {
        let fields = &self.field_selector.match_expressions;
        each("/fieldSelector/matchExpressions", fields, |requirement| match requirement.operator {
            _ if !matches!(&*requirement.key, "provider" | "region" | "zone") => {
                Err(Invalid::new("/key", "a cluster's fields are provider, region and zone"))
            }
            Operator::In | Operator::NotIn => Ok(()),
            _ => Err(Invalid::new("/operator", "a cluster's fields take In or NotIn")),
        })?;
        let Some(labels) = self.label_selector.as_ref().map_or(Ok(Some(Vec::new())), requirements)? else {
            return Ok(false);
        };
        if self.cluster_names.is_empty() && self.exclude.is_empty() && labels.is_empty() && fields.is_empty()
        {
            return Ok(true);
        }
        let target = target(setup)?;
        Ok(!self.exclude.contains(&target.name)
            && (self.cluster_names.is_empty() || self.cluster_names.contains(&target.name))
            && first_unmet(&labels, &target.labels).is_none()
            && fields.iter().all(|requirement| field_holds(requirement, target)))
    }
}

fn field_holds(requirement: &Requirement, target: &Target) -> bool {
    let field = &target.vars[if requirement.key == "zone" { "zones" } else { &requirement.key }];
    let values = if field.is_array() { field.items() } else { std::slice::from_ref(field) };
    let mut set = values.iter().map(Json::str_or_empty).filter(|value| !value.is_empty());
    let overlaps = set.any(|value| requirement.values.iter().any(|listed| listed == value));
    // As a label selector, a condition on provider or region matches nothing without values.
    overlaps == (requirement.operator == Operator::In)
        && (requirement.key == "zone" || !requirement.values.is_empty())
}
