//! Merges terms into a node affinity. The workload's terms stay JSON, so that unknown fields survive.

use sartor_sdk::Json;
use sartor_sdk::manifest::decode::decode;
use sartor_sdk::manifest::pointer;
use sartor_sdk::manifest::selector::Requirement;

pub const REQUIRED: &str = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
pub const TERMS: &str =
    "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
pub const PREFERRED: &str = "/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution";

/// Each policy multiplies the terms, and the scheduler tries each on every node.
pub const MAX_TERMS: usize = 128;

const LISTS: [&str; 2] = ["matchExpressions", "matchFields"];

/// ANDs the policy's terms into the workload's: (A or B) and (C or D) is AC, AD, BC or BD.
pub fn require(spec: &mut Json, policy: &[Json]) -> Result<(), String> {
    if policy.is_empty() {
        return Ok(());
    }
    if spec.at(REQUIRED).is_null() {
        *created(spec, TERMS) = policy.to_vec().into();
        return Ok(());
    }
    let own = spec.at(TERMS).items();
    let mut terms = Vec::new();
    for term in own {
        if is_empty(term) {
            // It matches nothing, and extending it would widen. A field unknown here may yet give it a meaning.
            if term.members().iter().any(|member| !LISTS.contains(&member.key())) {
                terms.push(term.clone());
            }
        } else if policy.iter().any(|wanted| contains(term, wanted)) {
            terms.push(term.clone());
        } else {
            terms.extend(policy.iter().map(|wanted| joined(term, wanted)));
        }
        if terms.len() > MAX_TERMS.max(own.len()) {
            return Err(format!(
                "its {} terms and the policy's {} multiply to more than {MAX_TERMS}; join some with In",
                own.len(),
                policy.len()
            ));
        }
    }
    if terms.is_empty() {
        terms.extend(own.first().cloned());
    }
    if terms != own {
        *created(spec, TERMS) = terms.into();
    }
    Ok(())
}

/// Adds each preference that the workload lacks. One that it has keeps its weight, unless `overwrites`.
pub fn prefer(spec: &mut Json, policy: &[Json], overwrites: bool) {
    for entry in policy {
        let is_same = |own: &Json| is_same_term(&own["preference"], &entry["preference"]);
        match spec.at(PREFERRED).items().iter().position(is_same) {
            None => created(spec, PREFERRED).items_mut().push(entry.clone()),
            Some(at) if overwrites => {
                created(spec, PREFERRED).items_mut()[at].set("weight", entry["weight"].clone());
            }
            Some(_) => {}
        }
    }
}

/// Whether each required term is empty, or fails on a label that the nodeSelector fixes.
pub fn is_unsatisfiable(spec: &Json) -> bool {
    let fails = |condition: &Json| {
        spec["nodeSelector"][condition["key"].str_or_empty()].as_str().is_some_and(|value| {
            decode::<Requirement>(&condition.text()).is_ok_and(|condition| !condition.holds(Some(value)))
        })
    };
    let is_dead = |term: &Json| is_empty(term) || term["matchExpressions"].items().iter().any(fails);
    !spec.at(REQUIRED).is_null() && spec.at(TERMS).items().iter().all(is_dead)
}

pub fn is_same_term(a: &Json, b: &Json) -> bool {
    contains(a, b) && contains(b, a)
}

fn is_empty(term: &Json) -> bool {
    LISTS.iter().all(|list| term[*list].items().is_empty())
}

/// Whether `term` has every condition of `other`.
fn contains(term: &Json, other: &Json) -> bool {
    LISTS.iter().all(|list| other[*list].items().iter().all(|condition| has(&term[*list], condition)))
}

fn has(conditions: &Json, wanted: &Json) -> bool {
    let is_subset =
        |a: &Json, b: &Json| a["values"].items().iter().all(|value| b["values"].items().contains(value));
    conditions.items().iter().any(|own| {
        own["key"] == wanted["key"]
            && own["operator"] == wanted["operator"]
            && is_subset(own, wanted)
            && is_subset(wanted, own)
    })
}

fn joined(own: &Json, wanted: &Json) -> Json {
    let mut term = own.clone();
    for list in LISTS {
        for condition in wanted[list].items().iter().filter(|condition| !has(&own[list], condition)) {
            term.child(list).items_mut().push(condition.clone());
        }
    }
    term
}

/// The value at `path`, with any missing maps above it added.
fn created<'a>(spec: &'a mut Json, path: &str) -> &'a mut Json {
    pointer::tokens(path).fold(spec, |parent, key| parent.child(&key))
}
