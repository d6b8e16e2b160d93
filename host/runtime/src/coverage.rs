//! Says which requests a set may act on, for those who must ask an API server for them.

use sartor_manifest::selector::Requirement;

use crate::matching::{Condition, Pattern, Selector};
use crate::{Kind, PolicySet, Stage};

/// Requests that a rule may match. It errs only towards more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Coverage {
    /// These kinds; if absent, any.
    pub kinds: Option<Vec<Kind>>,
    /// These stages.
    pub stages: Vec<Stage>,
    /// These namespaces; if absent, any.
    pub namespaces: Option<Vec<String>>,
    /// None of these namespaces.
    pub spared_namespaces: Vec<String>,
    /// These names; if absent, any.
    pub names: Option<Vec<String>>,
    /// Labels that meet all of these.
    pub labels: Vec<Requirement>,
    /// Whether requests are meant to pass when the policy cannot run.
    pub is_optional: bool,
}

impl PolicySet {
    /// An object that none of these covers comes out as it went in.
    pub fn coverage(&self) -> Vec<Coverage> {
        let of_rules = self.rules.iter().flat_map(|rule| {
            let policy = &self.policies[rule.policy];
            rule.any_of.iter().map(|selector| Coverage {
                is_optional: policy.is_audit || policy.skips_errors,
                ..of(selector)
            })
        });
        of_rules
            .filter(|coverage| {
                !coverage.stages.is_empty() && coverage.kinds.as_ref().is_none_or(|kinds| !kinds.is_empty())
            })
            .collect()
    }
}

fn of(selector: &Selector) -> Coverage {
    let mut coverage = Coverage::default();
    let exact = |patterns: &[Pattern]| {
        patterns.iter().map(|pattern| pattern.exact().map(String::from)).collect::<Option<Vec<_>>>()
    };
    for condition in &selector.0 {
        match condition {
            Condition::Kinds(kinds) | Condition::PodLevel(kinds) => {
                let shared = |known: Vec<Kind>| {
                    known.iter().flat_map(|a| kinds.iter().filter_map(move |b| narrower(a, b))).collect()
                };
                coverage.kinds = Some(coverage.kinds.take().map_or_else(|| kinds.clone(), shared));
            }
            // The last is the rule's own, which lies within the policy's.
            Condition::Stages(stages) => coverage.stages.clone_from(stages),
            Condition::Namespaces(patterns) => {
                coverage.namespaces = exact(patterns).or(coverage.namespaces.take())
            }
            Condition::NotNamespace(namespace, _) => coverage.spared_namespaces.push(namespace.clone()),
            Condition::Names(patterns) => coverage.names = exact(patterns).or(coverage.names.take()),
            Condition::Label(requirement) => coverage.labels.push(requirement.clone()),
            Condition::ApiVersion(_)
            | Condition::Namespaced
            | Condition::Clients(_)
            | Condition::NotKind(..) => {}
        }
    }
    coverage
}

/// The kind that is both, if any is.
fn narrower(a: &Kind, b: &Kind) -> Option<Kind> {
    let agree = a.name == b.name && (a.group.is_none() || b.group.is_none() || a.group == b.group);
    agree.then(|| Kind { name: a.name.clone(), group: a.group.clone().or(b.group.clone()) })
}
