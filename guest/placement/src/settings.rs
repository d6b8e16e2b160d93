//! The module's settings, and the plan made from them.

use sartor_sdk::manifest::decode::each;
use sartor_sdk::manifest::names;
use sartor_sdk::manifest::selector::{NAME_FIELD, StringMap, Term, check_labels};
use sartor_sdk::{Invalid, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::affinity::{MAX_TERMS, is_same_term};
use crate::pool;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// Labels that a node must have.
    node_selector: StringMap,
    /// The one node to run on, bypassing the scheduler.
    node_name: Option<String>,
    /// Node selector terms, one of which must match as well as one of the workload's own.
    required: Vec<Term>,
    /// Weighted terms that rank the nodes.
    preferred: Vec<Preferred>,
    /// An OpenYurt NodePool to select, and whose taints to tolerate.
    node_pool: Option<String>,
    /// What to do where the workload has another selector value, node name or pool.
    on_conflict: OnConflict,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Preferred {
    /// From 1 to 100. The weights of all matching entries add up.
    weight: i64,
    /// The nodes that get the weight.
    preference: Term,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnConflict {
    #[default]
    Deny,
    Keep,
    Overwrite,
}

#[derive(Deserialize, Serialize)]
pub struct Plan {
    /// Includes the pool's membership label.
    pub node_selector: StringMap,
    pub node_name: Option<String>,
    pub required: Vec<Json>,
    pub preferred: Vec<Json>,
    pub node_pool: Option<String>,
    pub on_conflict: OnConflict,
}

impl Settings {
    pub fn plan(self) -> Result<Plan, Invalid> {
        let Self { mut node_selector, node_name, required, preferred, node_pool, on_conflict } = self;
        check_labels(&node_selector).map_err(|error| error.under("/nodeSelector"))?;
        if let Some(name) = &node_name {
            check_name(name).map_err(|error| error.under("/nodeName"))?;
        }
        if let Some(name) = &node_pool {
            select_pool(&mut node_selector, name).map_err(|error| error.under("/nodePool"))?;
        }
        if node_selector.is_empty() && node_name.is_none() && required.is_empty() && preferred.is_empty() {
            return Err(Invalid::new("", "set nodeSelector, nodeName, required, preferred or nodePool"));
        }
        if required.len() > MAX_TERMS {
            let message = format!("{} terms are more than {MAX_TERMS}; join some with In", required.len());
            return Err(Invalid::new("/required", message));
        }
        let required = each("/required", &required, |term| check_term(term).map(|()| Json::encode(term)))?;
        let preferred = each("/preferred", &preferred, Preferred::checked)?;
        each("/preferred", preferred.iter().enumerate(), |(at, entry)| {
            let is_same = |earlier: &Json| is_same_term(&earlier["preference"], &entry["preference"]);
            if preferred[..at].iter().any(is_same) {
                return Err(Invalid::new("/preference", "an earlier entry has this term; join the two"));
            }
            Ok(())
        })?;
        Ok(Plan { node_selector, node_name, required, preferred, node_pool, on_conflict })
    }
}

impl Preferred {
    fn checked(&self) -> Result<Json, Invalid> {
        if !(1..=100).contains(&self.weight) {
            return Err(Invalid::new("/weight", format!("{} is out of range; use 1 to 100", self.weight)));
        }
        check_term(&self.preference).map_err(|error| error.under("/preference"))?;
        Ok(Json::encode(self))
    }
}

fn select_pool(selector: &mut StringMap, name: &str) -> Result<(), Invalid> {
    check_name(name)?;
    names::check_value(name).map_err(|why| Invalid::new("", why))?;
    match selector.insert(pool::LABEL.into(), name.into()) {
        Some(other) if other != name => {
            Err(Invalid::new("", format!("nodeSelector selects the pool {other:?}; drop one of the two")))
        }
        _ => Ok(()),
    }
}

fn check_term(term: &Term) -> Result<(), Invalid> {
    if term.is_empty() {
        return Err(Invalid::new("", "an empty term matches no node; give matchExpressions or matchFields"));
    }
    term.check()?;
    each("/matchFields", &term.match_fields, |field| {
        if field.key != NAME_FIELD {
            return Err(Invalid::new(
                "/key",
                format!("{:?} cannot be selected; use {NAME_FIELD}", field.key),
            ));
        }
        each("/values", &field.values, |name| check_name(name))
    })
    .map(drop)
}

fn check_name(name: &str) -> Result<(), Invalid> {
    names::is_subdomain(name).then_some(()).ok_or_else(|| {
        let remedy = "use up to 253 lower-case letters, digits, '-' and '.'";
        Invalid::new("", format!("{name:?} is not a valid name; {remedy}"))
    })
}
