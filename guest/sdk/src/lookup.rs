//! Lookups: the host's in a component, and a list's in a native test.
//!
//! They are plain functions, so that a module which calls neither imports neither, and starts sooner.

use sartor_manifest::selector::{Requirement, first_unmet};
use sartor_manifest::workload::string_map;

use crate::bindings::sartor::policy::lookup as host;
use crate::{Context, Json, glue};

pub(crate) fn get(
    context: &Context,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Result<Option<Json>, String> {
    if cfg!(target_arch = "wasm32") {
        return Ok(host::get(kind, namespace, name)?.as_deref().map(Json::from_valid));
    }
    Ok(find(context, kind, namespace, &[], u32::MAX)?
        .into_iter()
        .find(|object| object["metadata"]["name"] == name))
}

pub(crate) fn find(
    context: &Context,
    kind: &str,
    namespace: &str,
    labels: &[Requirement],
    limit: u32,
) -> Result<Vec<Json>, String> {
    if cfg!(target_arch = "wasm32") {
        let found = host::find(kind, namespace, &glue::requirements(labels), limit)?;
        return Ok(found.iter().map(|text| Json::from_valid(text)).collect());
    }
    let fits = |object: &&Json| {
        object["kind"].as_str() == kind.rsplit('/').next()
            && (namespace.is_empty() || object["metadata"]["namespace"] == namespace)
            && first_unmet(labels, &string_map(&object["metadata"]["labels"])).is_none()
    };
    Ok(context.others.iter().filter(fits).take(limit as usize).cloned().collect())
}
