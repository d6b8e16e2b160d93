//! The conditions that policies and modules put on objects, and why one fails.

use std::fmt::Display;

use sartor_manifest::Invalid;
use sartor_manifest::decode::{OneOrMany, each};
use sartor_manifest::selector::Requirement;

use super::{Kind, Pattern, Subject};
use crate::load::spec::Match;
use crate::sandbox::wit;
use crate::{Request, Stage, User};

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Kinds(Vec<Kind>),
    /// The kinds that hold a pod spec.
    PodLevel(Vec<Kind>),
    ApiVersion(String),
    Namespaces(Vec<Pattern>),
    Namespaced,
    /// The object is not in this namespace, for this reason.
    NotNamespace(String, &'static str),
    Names(Vec<Pattern>),
    Label(Requirement),
    Stages(Vec<Stage>),
    Clients(Clients),
    /// The object is not of this kind, for this reason.
    NotKind(Kind, &'static str),
}

/// Users, groups and user agents, any of which will do.
#[derive(Clone, Debug)]
pub(crate) struct Clients([Vec<Pattern>; 3]);

impl Clients {
    pub fn include(&self, client: &str, user: Option<&User>) -> bool {
        let [users, groups, agents] = &self.0;
        (!client.is_empty() && any(agents, client))
            || user.is_some_and(|user| {
                any(users, &user.name) || user.groups.iter().any(|group| any(groups, group))
            })
    }

    pub fn name_users(&self) -> bool {
        self.0[..2].iter().any(|patterns| !patterns.is_empty())
    }
}

pub(crate) fn any(patterns: &[Pattern], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(text))
}

/// Conditions that must all hold.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selector(pub Vec<Condition>);

pub(crate) fn parse_all<T>(
    path: &str,
    texts: &OneOrMany<String>,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, Invalid> {
    each(path, &texts.0, |text| parse(text).map_err(|why| Invalid::new("", why)))
}

impl Selector {
    /// A policy's `match` or `exclude`, but for its targets.
    pub fn of_policy(given: &Match) -> Result<Self, Invalid> {
        let mut conditions = Vec::new();
        let mut push = |is_empty: bool, condition| conditions.extend((!is_empty).then_some(condition));
        let patterns = |path, texts| parse_all(path, texts, Pattern::parse);
        push(given.kinds.0.is_empty(), Condition::Kinds(parse_all("/kinds", &given.kinds, Kind::parse)?));
        push(
            given.namespaces.0.is_empty(),
            Condition::Namespaces(patterns("/namespaces", &given.namespaces)?),
        );
        push(given.names.0.is_empty(), Condition::Names(patterns("/names", &given.names)?));
        push(given.stages.0.is_empty(), Condition::Stages(given.stages.0.clone()));
        let clients = [
            patterns("/clients/users", &given.clients.users)?,
            patterns("/clients/groups", &given.clients.groups)?,
            parse_all("/clients/userAgents", &given.clients.user_agents, |agent| {
                Pattern::parse(&if agent.starts_with('/') {
                    agent.into()
                } else {
                    agent.to_ascii_lowercase()
                })
            })?,
        ];
        push(given.clients.is_empty(), Condition::Clients(Clients(clients)));
        let labels =
            given.label_selector.requirements().map_err(|invalid| invalid.under("/labelSelector"))?;
        conditions.extend(labels.into_iter().map(Condition::Label));
        Ok(Self(conditions))
    }

    /// A module's selector. `workloads` are the kinds that it gets if it asks for pod specs.
    pub fn of_module(given: wit::Selector, workloads: &[Kind]) -> Result<Self, String> {
        let kinds = given.kinds.iter().map(|kind| Kind::parse(kind)).collect::<Result<Vec<_>, _>>()?;
        let conditions = [
            (!kinds.is_empty()).then_some(Condition::Kinds(kinds)),
            given.pod_level.then(|| Condition::PodLevel(workloads.to_vec())),
            given.api_version.map(Condition::ApiVersion),
            given.namespaced.then_some(Condition::Namespaced),
            given.namespace.map(|namespace| Condition::Namespaces(vec![Pattern::Exact(namespace)])),
            given.name.map(|name| Condition::Names(vec![Pattern::Exact(name)])),
        ];
        let labels = given.labels.into_iter().map(|requirement| Condition::Label(requirement.into()));
        Ok(Self(conditions.into_iter().flatten().chain(labels).collect()))
    }

    pub fn holds(&self, subject: &Subject, request: &Request) -> bool {
        self.0.iter().all(|condition| condition.holds(subject, request))
    }

    /// Whether a condition lists `kind` by name.
    pub fn names_kind(&self, kind: &str) -> bool {
        let lists = |condition: &Condition| matches!(condition, Condition::Kinds(kinds) if kinds.iter().any(|k| k.name == kind));
        self.0.iter().any(lists)
    }
}

impl Condition {
    pub fn holds(&self, subject: &Subject, request: &Request) -> bool {
        match self {
            Self::Kinds(kinds) | Self::PodLevel(kinds) => kinds
                .iter()
                .any(|kind| kind.name == subject.kind && kind.includes(subject.group(), &subject.kind)),
            Self::ApiVersion(version) => *version == subject.api_version,
            Self::Namespaces(patterns) => any(patterns, &subject.namespace),
            Self::NotNamespace(namespace, _) => *namespace != subject.namespace,
            Self::Namespaced => !subject.namespace.is_empty(),
            Self::Names(patterns) => any(patterns, &subject.name),
            Self::Label(requirement) => {
                requirement.holds(subject.labels.get(&requirement.key).map(String::as_str))
            }
            Self::Stages(stages) => stages.contains(&request.stage),
            Self::Clients(clients) => clients.include(request.client, request.user),
            Self::NotKind(kind, _) => {
                kind.name != subject.kind || !kind.includes(subject.group(), &subject.kind)
            }
        }
    }

    /// Why it does not hold for `subject`.
    pub fn why_not(&self, subject: &Subject, request: &Request) -> String {
        match self {
            Self::Kinds(kinds) => format!("its kind is not {}", either(kinds)),
            Self::PodLevel(_) => {
                "its kind has no pod spec; for a custom resource, set spec.podSpecPaths".into()
            }
            Self::ApiVersion(version) => format!("its apiVersion is not {version}"),
            Self::Namespaces(_) | Self::Namespaced if subject.namespace.is_empty() => {
                "it names no namespace; give one with -n".into()
            }
            Self::Namespaces(patterns) => format!("its namespace is not {}", either(patterns)),
            Self::Namespaced => "it has no namespace".into(),
            Self::Names(patterns) => format!("its name is not {}", either(patterns)),
            Self::Label(requirement) => format!("its labels do not meet {requirement}"),
            Self::Stages(stages) if stages.is_empty() => {
                format!("the policy does not run at the {} stage", request.stage)
            }
            Self::Stages(stages) => format!("the stage is {}, not {}", request.stage, either(stages)),
            Self::Clients(_) => "the request is from none of match.clients".into(),
            Self::NotKind(_, reason) | Self::NotNamespace(_, reason) => (*reason).into(),
        }
    }
}

fn either(options: &[impl Display]) -> String {
    options.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
}
