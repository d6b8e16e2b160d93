//! Narrows a module's rules to what their policy and their surroundings allow.

use std::sync::Arc;

use sartor_manifest::Invalid;
use sartor_manifest::workload::{WORKLOADS, group_of};

use crate::matching::{Condition, Selector};
use crate::sandbox::wit;
use crate::set::Rule;
use crate::{API_VERSION, Kind, SYSTEMD_UNIT, Stage};

const KUBE_SYSTEM: &str = "kube-system";

pub(crate) struct Bounds<'a> {
    pub matches: Selector,
    pub exclude: Option<Selector>,
    pub stages: Vec<Stage>,
    /// The custom resources that hold pod specs.
    pub custom_workloads: Vec<Kind>,
    /// The kinds that may be looked up; any for a bundled module.
    pub granted: Option<Vec<Kind>>,
    /// In a cluster, sartor's own namespace.
    pub own_namespace: Option<&'a str>,
}

impl Bounds<'_> {
    pub fn rule(&self, given: wit::Rule, policy: usize) -> Result<Rule, Invalid> {
        let unusable = |why: String| Invalid::new("/spec", why);
        let workloads = self.workloads();
        let selectors = |given: Vec<wit::Selector>| -> Result<Vec<Selector>, Invalid> {
            given
                .into_iter()
                .map(|selector| Selector::of_module(selector, &workloads).map_err(unusable))
                .collect()
        };
        let lookups = given
            .lookups
            .iter()
            .map(|kind| Kind::parse(kind).map_err(unusable))
            .collect::<Result<Arc<[_]>, _>>()?;
        if let Some(kind) = lookups.iter().find(|kind| !self.grants(kind)) {
            return Err(Invalid::new(
                "/spec/module",
                format!("the module looks up {kind}; to allow that, list it in spec.lookups"),
            ));
        }
        let stages: Vec<Stage> =
            self.stages.iter().copied().filter(|stage| given.stages.contains(&(*stage).into())).collect();
        let is_placed = given.document.is_some() || given.path.is_empty();
        Ok(Rule {
            policy,
            phase: given.phase as usize,
            any_of: selectors(given.any_of)?
                .iter()
                .map(|selector| self.narrowed(selector, &stages))
                .collect::<Result<_, _>>()?,
            unless: selectors(given.unless)?.into_iter().chain(self.exclude.clone()).collect(),
            path: if is_placed { given.path } else { format!("/spec/settings{}", given.path) },
            lookups,
            plan: given.plan,
        })
    }

    fn grants(&self, kind: &Kind) -> bool {
        let covers =
            |grant: &Kind| grant.name == kind.name && (grant.group.is_none() || grant.group == kind.group);
        self.granted.as_ref().is_none_or(|granted| granted.iter().any(covers))
    }

    /// The kinds that pod-level rules get. Editing stored templates fights GitOps tools and starts rollouts, so
    /// in a cluster that must be asked for.
    fn workloads(&self) -> Vec<Kind> {
        let kind = |group: &str, name: &str| Kind { name: name.into(), group: Some(group.into()) };
        if self.own_namespace.is_some()
            && !self.matches.0.iter().any(|condition| matches!(condition, Condition::Kinds(_)))
        {
            return vec![kind("", "Pod")];
        }
        let former = WORKLOADS
            .iter()
            .filter(|known| known.group == "apps")
            .map(|known| kind("extensions", known.kind));
        WORKLOADS
            .iter()
            .map(|known| kind(known.group, known.kind))
            .chain(former)
            .chain(self.custom_workloads.clone())
            .collect()
    }

    fn narrowed(&self, own: &Selector, stages: &[Stage]) -> Result<Selector, Invalid> {
        let mut selector = self.matches.clone();
        selector.0.push(Condition::Stages(stages.into()));
        selector.0.extend(own.0.iter().cloned());
        if self.granted.is_some() && !self.matches.names_kind("Secret") {
            let reason = "a module that is not bundled gets Secrets only if match.kinds names them";
            selector.0.push(Condition::NotKind(Kind { name: "Secret".into(), group: None }, reason));
        }
        if !selector.names_kind(SYSTEMD_UNIT) {
            let unit = Kind { name: SYSTEMD_UNIT.into(), group: Some(group_of(API_VERSION).into()) };
            selector.0.push(Condition::NotKind(unit, "it is a systemd unit, not a manifest"));
        }
        let Some(own_namespace) = self.own_namespace else { return Ok(selector) };

        // A module that picks its objects by a label, as KubeAdmiral does, gets only those that ask for it.
        let has_kinds =
            |condition: &Condition| matches!(condition, Condition::Kinds(_) | Condition::PodLevel(_));
        if !selector.0.iter().any(has_kinds)
            && !own.0.iter().any(|condition| matches!(condition, Condition::Label(_)))
        {
            let why = "in a cluster, this would cover every kind; name its kinds in match.kinds or, for Karmada, resourceSelectors";
            return Err(Invalid::new("/spec", why));
        }
        let names_kube_system = |condition: &Condition| matches!(condition, Condition::Namespaces(patterns) if patterns.iter().any(|pattern| pattern.exact() == Some(KUBE_SYSTEM)));
        if !selector.0.iter().any(names_kube_system) {
            selector.0.push(Condition::NotNamespace(
                KUBE_SYSTEM.into(),
                "kube-system is covered only where it is named",
            ));
        }
        selector
            .0
            .push(Condition::NotNamespace(own_namespace.into(), "sartor's own namespace is never covered"));
        Ok(selector)
    }
}
