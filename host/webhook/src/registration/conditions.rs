//! A webhook's `matchConditions`: CEL that spares sartor the requests that no policy can match.

use std::collections::HashSet;

use sartor::engine::{Coverage, Kind};
use sartor::manifest::selector::{Operator, Requirement};
use serde_json::json;

use super::rules::{OWN_GROUP, VITAL_KINDS, operation};

/// The API server runs the expression for every request that the rules let through.
const MAX_LENGTH: usize = 16 << 10;

const NAMESPACE: &str = r#"request.?namespace.orValue("")"#;
const LABELS: &str = r#"(request.operation == "DELETE" ? oldObject : object).?metadata.?labels"#;

/// `coverage` without repeats, and with less detail until its expression is short enough.
pub(super) fn simplified(mut coverage: Vec<Coverage>) -> Vec<Coverage> {
    let steps: [fn(&mut Coverage); 5] = [
        |_| {},
        |coverage| coverage.names = None,
        |coverage| {
            let present = coverage.labels.iter_mut().filter(|label| label.operator == Operator::In);
            present.for_each(|label| (label.operator, label.values) = (Operator::Exists, Vec::new()));
        },
        |coverage| coverage.namespaces = None,
        // Without kinds, its labels are all that keeps a rule from every request.
        |coverage| coverage.labels.retain(|_| coverage.kinds.is_none()),
    ];
    for step in steps {
        let mut seen = HashSet::new();
        coverage.iter_mut().for_each(step);
        coverage.retain(|coverage| seen.insert(coverage.clone()));
        if any(&coverage.iter().collect::<Vec<_>>()).len() <= MAX_LENGTH {
            break;
        }
    }
    coverage
}

/// Holds for a request that any of `coverage` covers.
pub(super) fn any(coverage: &[&Coverage]) -> String {
    let each: Vec<String> = coverage.iter().map(|coverage| format!("({})", all(coverage))).collect();
    if each.is_empty() { "false".into() } else { each.join(" || ") }
}

pub(super) fn is_vital() -> String {
    format!("request.kind.kind in {}", json!(VITAL_KINDS))
}

/// A JSON string or list of strings is also one in CEL, so no name can break out.
fn all(coverage: &Coverage) -> String {
    let mut parts = vec![format!(
        "request.operation in {}",
        json!(coverage.stages.iter().map(operation).collect::<Vec<_>>())
    )];
    parts.push(match &coverage.kinds {
        Some(kinds) => format!("({})", kinds.iter().map(is_kind).collect::<Vec<_>>().join(" || ")),
        None => format!("request.kind.group != {}", json!(OWN_GROUP)),
    });
    parts
        .extend(coverage.namespaces.iter().map(|namespaces| format!("{NAMESPACE} in {}", json!(namespaces))));
    parts.push(format!("!({NAMESPACE} in {})", json!(coverage.spared_namespaces)));
    // An object with `generateName` has no name yet.
    parts.extend(coverage.names.iter().map(|names| {
        format!(r#"request.?name.orValue("") in {}"#, json!([&names[..], &[String::new()]].concat()))
    }));
    parts.extend(coverage.labels.iter().map(has_label));
    parts.join(" && ")
}

fn is_kind(kind: &Kind) -> String {
    let group = kind
        .group
        .as_ref()
        .map_or(String::new(), |group| format!(" && request.kind.group == {}", json!(group)));
    format!("request.kind.kind == {}{group}", json!(kind.name))
}

fn has_label(requirement: &Requirement) -> String {
    let label = format!("{LABELS}[?{}]", json!(requirement.key));
    let is_listed = format!("{label}.optMap(value, value in {}).orValue(false)", json!(requirement.values));
    match requirement.operator {
        Operator::In => is_listed,
        Operator::NotIn => format!("!{is_listed}"),
        Operator::DoesNotExist => format!("!{label}.hasValue()"),
        Operator::Exists | Operator::Gt | Operator::Lt => format!("{label}.hasValue()"),
    }
}
