//! Selectors of labels, nodes and clusters.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decode::{OneOrMany, each};
use crate::{Invalid, names};

/// Labels, annotations and the like.
pub type StringMap = BTreeMap<String, String>;

/// How a [`Requirement`] compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
pub enum Operator {
    /// The value is listed.
    In,
    /// The key is absent, or its value is not listed.
    NotIn,
    /// The key is present.
    Exists,
    /// The key is absent.
    DoesNotExist,
    /// The value is an integer greater than the one listed.
    Gt,
    /// The value is an integer less than the one listed.
    Lt,
}

/// A condition on one label or field.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The label or field.
    pub key: String,
    /// How to compare.
    pub operator: Operator,
    /// What to compare with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl Requirement {
    /// Requires `key` to be `value`.
    pub fn equals(key: &str, value: &str) -> Self {
        Self { key: key.into(), operator: Operator::In, values: vec![value.into()] }
    }

    /// Whether it holds where the key has `value`.
    pub fn holds(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let order = || Some(value?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
        }
    }

    /// Refuses what Kubernetes would refuse as a condition on a label.
    pub fn check(&self) -> Result<(), Invalid> {
        names::check_key(&self.key).map_err(|why| Invalid::new("/key", why))?;
        let (fits, needs) = match self.operator {
            Operator::In | Operator::NotIn => (!self.values.is_empty(), "at least one value"),
            Operator::Exists | Operator::DoesNotExist => (self.values.is_empty(), "no values"),
            Operator::Gt | Operator::Lt => {
                (matches!(&self.values[..], [only] if only.parse::<i64>().is_ok()), "exactly one integer")
            }
        };
        if !fits {
            return Err(Invalid::new("/values", format!("{:?} takes {needs}", self.operator)));
        }
        each("/values", &self.values, |value| {
            names::check_value(value).map_err(|why| Invalid::new("", why))
        })?;
        Ok(())
    }

    fn check_field(&self) -> Result<(), Invalid> {
        match self.operator {
            Operator::In | Operator::NotIn if self.values.len() == 1 => Ok(()),
            _ => Err(Invalid::new("", "a field takes In or NotIn with exactly one value")),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match self.operator {
            Operator::In if self.values.len() == 1 => write!(f, "{key}={values}"),
            Operator::In => write!(f, "{key} in ({values})"),
            Operator::NotIn => write!(f, "{key} notin ({values})"),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
            Operator::Gt => write!(f, "{key}>{values}"),
            Operator::Lt => write!(f, "{key}<{values}"),
        }
    }
}

/// Refuses a map that is not valid as labels.
pub fn check_labels(labels: &StringMap) -> Result<(), Invalid> {
    labels.iter().try_for_each(|(key, value)| {
        let checked = names::check_key(key).and_then(|()| names::check_value(value));
        checked.map_err(|why| Invalid::new(crate::pointer::join("", key), why))
    })
}

/// Kubernetes' label selector. An empty one selects everything.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must be present with these values.
    pub match_labels: StringMap,
    /// Further conditions, all of which must hold.
    pub match_expressions: Vec<Requirement>,
}

impl LabelSelector {
    /// All of its conditions, checked.
    pub fn requirements(&self) -> Result<Vec<Requirement>, Invalid> {
        check_labels(&self.match_labels).map_err(|error| error.under("/matchLabels"))?;
        each("/matchExpressions", &self.match_expressions, |requirement| match requirement.operator {
            Operator::Gt | Operator::Lt => Err(Invalid::new("/operator", "a label selector has no Gt or Lt")),
            _ => requirement.check(),
        })?;
        let equalities = self.match_labels.iter().map(|(key, value)| Requirement::equals(key, value));
        Ok(equalities.chain(self.match_expressions.iter().cloned()).collect())
    }
}

/// Conditions on a node or cluster, all of which must hold. An empty term matches nothing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Term {
    /// Conditions on labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
    /// Conditions on `metadata.name`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_fields: Vec<Requirement>,
}

/// The one field that a [`Term`] can select.
pub const NAME_FIELD: &str = "metadata.name";

impl Term {
    /// Whether it has no condition.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    /// The first condition that something with this name and these labels fails.
    pub fn first_unmet(&self, name: &str, labels: &StringMap) -> Option<&Requirement> {
        let field = |requirement: &&Requirement| {
            !requirement.holds(Some(if requirement.key == NAME_FIELD { name } else { "" }))
        };
        first_unmet(&self.match_expressions, labels).or_else(|| self.match_fields.iter().find(field))
    }

    /// Whether it selects something with this name and these labels.
    pub fn matches(&self, name: &str, labels: &StringMap) -> bool {
        !self.is_empty() && self.first_unmet(name, labels).is_none()
    }

    /// Refuses malformed conditions.
    pub fn check(&self) -> Result<(), Invalid> {
        each("/matchExpressions", &self.match_expressions, Requirement::check)?;
        each("/matchFields", &self.match_fields, Requirement::check_field).map(drop)
    }
}

/// The first of `requirements` that `labels` fail.
pub fn first_unmet<'a>(requirements: &'a [Requirement], labels: &StringMap) -> Option<&'a Requirement> {
    requirements
        .iter()
        .find(|requirement| !requirement.holds(labels.get(&requirement.key).map(String::as_str)))
}

/// Selects targets as KubeAdmiral's `targetClusters` does. Every criterion that is given must hold.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TargetSelector {
    /// Exact names.
    pub clusters: Vec<String>,
    /// Labels that must be present with these values.
    pub cluster_selector: StringMap,
    /// Terms, one of which must match.
    pub cluster_affinity: OneOrMany<Term>,
}

impl TargetSelector {
    /// Whether it has no criterion, and so selects every target.
    pub fn is_empty(&self) -> bool {
        self.clusters.is_empty() && self.cluster_selector.is_empty() && self.cluster_affinity.0.is_empty()
    }

    /// Refuses malformed criteria, reached or not.
    pub fn check(&self) -> Result<(), Invalid> {
        check_labels(&self.cluster_selector).map_err(|error| error.under("/clusterSelector"))?;
        each("/clusterAffinity", &self.cluster_affinity.0, Term::check).map(drop)
    }

    /// Whether it selects this target. As upstream, a malformed criterion is an error only once reached.
    pub fn matches(&self, name: &str, labels: &StringMap) -> Result<bool, Invalid> {
        if !self.clusters.is_empty() && !self.clusters.iter().any(|cluster| cluster == name) {
            return Ok(false);
        }
        check_labels(&self.cluster_selector).map_err(|error| error.under("/clusterSelector"))?;
        if self.cluster_selector.iter().any(|(key, value)| labels.get(key) != Some(value)) {
            return Ok(false);
        }
        for (at, term) in self.cluster_affinity.0.iter().enumerate() {
            let path = |list| format!("/clusterAffinity/{at}/{list}");
            each(&path("matchExpressions"), &term.match_expressions, Requirement::check)?;
            if first_unmet(&term.match_expressions, labels).is_none() {
                each(&path("matchFields"), &term.match_fields, Requirement::check_field)?;
                if term.matches(name, labels) {
                    return Ok(true);
                }
            }
        }
        Ok(self.cluster_affinity.0.is_empty())
    }
}
