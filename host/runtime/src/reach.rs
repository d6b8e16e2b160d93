//! Says which policies may act on a request before its objects have been seen.

use std::hash::{DefaultHasher, Hash, Hasher};

use sartor_manifest::selector::StringMap;

use crate::matching::{Condition, Selector, any};
use crate::set::Rule;
use crate::{Policy, PolicySet, Stage, User};

/// What is known of a request. Whatever is absent may be anything.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prospect<'a> {
    /// Its stage.
    pub stage: Stage,
    /// The API group of its objects.
    pub group: &'a str,
    /// Their kind.
    pub kind: Option<&'a str>,
    /// Their namespace.
    pub namespace: Option<&'a str>,
    /// Their name.
    pub name: Option<&'a str>,
    /// Their labels.
    pub labels: Option<&'a StringMap>,
    /// The client's User-Agent up to its first slash, in lower case.
    pub client: Option<&'a str>,
    /// Who asks.
    pub user: Option<&'a User>,
}

/// The rules that may match the objects of a [`Prospect`].
pub struct Reach<'a> {
    set: &'a PolicySet,
    rules: Vec<&'a Rule>,
}

impl PolicySet {
    /// The rules that may match. An object of a request that none reaches comes out as it went in.
    pub fn reach(&self, prospect: &Prospect) -> Reach<'_> {
        let may_hold = |selector: &Selector| selector.0.iter().all(|it| holds(it, prospect) != Some(false));
        let must_hold = |selector: &Selector| selector.0.iter().all(|it| holds(it, prospect) == Some(true));
        let reaches = |rule: &&Rule| rule.any_of.iter().any(may_hold) && !rule.unless.iter().any(must_hold);
        let rules: Vec<&Rule> = self.rules.iter().filter(reaches).collect();
        Reach { set: self, rules }
    }
}

impl<'a> Reach<'a> {
    /// Whether no rule may match.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The first policy that may do more than report.
    pub fn enforcer(&self) -> Option<&'a Policy> {
        self.rules.iter().map(|rule| &self.set.policies[rule.policy]).find(|policy| !policy.is_audit)
    }

    /// Whether a result may depend on other objects.
    pub fn looks_up(&self) -> bool {
        self.rules.iter().any(|rule| !rule.lookups.is_empty())
    }

    /// The same for two reaches, within one process, if they do the same to objects.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for rule in &self.rules {
            let policy = &self.set.policies[rule.policy];
            if !policy.is_audit {
                let selectors = format!("{:?}", (&rule.any_of, &rule.unless));
                (&policy.module.digest, policy.skips_errors, &policy.pod_spec_paths, &rule.plan, selectors)
                    .hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

/// Whether `condition` holds, if that is known.
fn holds(condition: &Condition, prospect: &Prospect) -> Option<bool> {
    let Prospect { group, kind, namespace, .. } = *prospect;
    match condition {
        Condition::Kinds(kinds) | Condition::PodLevel(kinds) => {
            let is_possible = kinds.iter().any(|listed| listed.includes(group, kind.unwrap_or(&listed.name)));
            (kind.is_some() || !is_possible).then_some(is_possible)
        }
        Condition::NotKind(other, _) => kind.map(|kind| !other.includes(group, kind)),
        Condition::ApiVersion(_) => None,
        Condition::Namespaces(patterns) => namespace.map(|it| any(patterns, it)),
        Condition::NotNamespace(other, _) => namespace.map(|namespace| namespace != other),
        Condition::Namespaced => namespace.map(|namespace| !namespace.is_empty()),
        Condition::Names(patterns) => prospect.name.map(|it| any(patterns, it)),
        Condition::Label(wanted) => {
            prospect.labels.map(|labels| wanted.holds(labels.get(&wanted.key).map(String::as_str)))
        }
        Condition::Stages(stages) => Some(stages.contains(&prospect.stage)),
        Condition::Clients(clients) => {
            let fits = clients.include(prospect.client?, prospect.user);
            (fits || prospect.user.is_some() || !clients.name_users()).then_some(fits)
        }
    }
}
