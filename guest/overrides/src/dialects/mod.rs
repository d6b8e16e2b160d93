//! Translates each dialect's documents into rules.

pub mod karmada;
pub mod kubeadmiral;
pub mod native;
pub mod overriders;

use sartor_sdk::manifest::decode::{decode, without_nulls};
use sartor_sdk::{Invalid, Json, Setup, Stage, Target};

use crate::plan::{Dialect, Edit, Plan};

/// An `OverridePolicy` or `ClusterOverridePolicy`, of either project.
struct Foreign<Spec> {
    /// Its position among the documents.
    position: usize,
    name: String,
    /// Absent for the cluster-wide kind.
    namespace: Option<String>,
    spec: Spec,
}

fn read_all<Spec: serde::de::DeserializeOwned>(
    documents: &[Json],
    setup: &Setup,
) -> Result<Vec<Foreign<Spec>>, (usize, Invalid)> {
    let mut seen = std::collections::BTreeSet::new();
    let read = |(document, position): (&Json, usize)| {
        let policy = read(document, position, setup).map_err(|invalid| (position, invalid))?;
        if !seen.insert((policy.namespace.clone(), policy.name.clone())) {
            return Err((
                position,
                Invalid::new("/metadata/name", "another policy of this kind has the same name"),
            ));
        }
        Ok(policy)
    };
    documents.iter().zip(0..).map(read).collect()
}

fn read<Spec: serde::de::DeserializeOwned>(
    document: &Json,
    position: usize,
    setup: &Setup,
) -> Result<Foreign<Spec>, Invalid> {
    const FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
    if let Some(unknown) = document.members().iter().find(|member| !FIELDS.contains(&member.key())) {
        let message = format!("unknown field; a policy has only {}", FIELDS.join(", "));
        return Err(Invalid::new(sartor_sdk::manifest::pointer::join("", unknown.key()), message));
    } else if !document["apiVersion"].str_or_empty().ends_with("/v1alpha1") {
        return Err(Invalid::new("/apiVersion", "only version v1alpha1 is known"));
    }
    let metadata = &document["metadata"];
    let name =
        metadata["name"].as_str().ok_or_else(|| Invalid::new("/metadata", "the policy needs a name"))?;
    let namespace =
        metadata["namespace"].as_str().filter(|name| !name.is_empty()).unwrap_or(&setup.default_namespace);
    let spec = document.get("spec").ok_or_else(|| Invalid::new("", "the policy needs a spec"))?;
    let spec = if spec.is_null() { Json::empty_object() } else { without_nulls(spec, "value") };
    Ok(Foreign {
        position,
        name: name.into(),
        namespace: (document["kind"] == "OverridePolicy").then(|| namespace.into()),
        spec: decode(&spec.text()).map_err(|invalid| invalid.under("/spec"))?,
    })
}

/// The plans for a policy's rules, given the edits of each that selects the target, with their paths.
///
/// On files each rule has its own, so that traces can name it. Elsewhere they must settle together.
fn plans(dialect: Dialect, rules: Vec<Option<Vec<Edit>>>, setup: &Setup) -> Vec<(String, Plan)> {
    if setup.stages != [Stage::Render] || rules.iter().all(Option::is_none) {
        return vec![(String::new(), Plan::Edits(dialect, rules.into_iter().flatten().collect()))];
    }
    let plan = |(edits, at): (Option<_>, usize)| {
        Some((format!("/spec/overrideRules/{at}"), Plan::Edits(dialect, vec![edits?])))
    };
    rules.into_iter().zip(0..).filter_map(plan).collect()
}

fn target(setup: &Setup) -> Result<&Target, Invalid> {
    let missing =
        || Invalid::new("", "it selects clusters, and no target is given; pass --target or --target-label");
    setup.target.as_ref().ok_or_else(missing)
}

/// Refuses edits that would be made again each time an object passes, unless they run on files alone.
fn check_repeatable(edits: &[Edit], setup: &Setup) -> Result<(), Invalid> {
    match edits.iter().find_map(Edit::why_unrepeatable) {
        Some(why) if setup.stages.iter().any(|stage| *stage != Stage::Render) => {
            Err(Invalid::new("", format!("this works only on files: {why}")))
        }
        _ => Ok(()),
    }
}
