//! What no patch may do, whichever module made it.

mod immutable;

use sartor_manifest::patch::put;
use sartor_manifest::workload::{controller_kind, group_of, pod_spec_path};

use crate::{Json, Request, Stage};

const IDENTITY: [&str; 3] = ["/kind", "/metadata/name", "/metadata/namespace"];

/// The part of one rule's change from `before` to `after` that may be made.
pub(crate) fn permitted(
    before: &Json,
    mut after: Json,
    request: &Request,
    is_foreign: bool,
) -> Result<Json, String> {
    if !after.is_object() {
        return Err(format!("its patch turns the object into {}", after.type_name()));
    }
    // On files, other projects' policies keep their own results.
    if is_foreign && request.stage == Stage::Render {
        return Ok(after);
    }
    if let Some(path) = IDENTITY.iter().find(|path| before.at(path) != after.at(path)) {
        return Err(format!("its patch changes {path}, and no policy may change a kind, name or namespace"));
    }
    // A file may move to another version. A client or API server decodes the result as the type that it knows.
    if request.stage != Stage::Render && before["apiVersion"] != after["apiVersion"] {
        return Err(
            "its patch changes /apiVersion, which only files allow; set match.stages to [render]".into()
        );
    }
    match request.stage {
        Stage::Read => {}
        Stage::Delete => after = before.clone(),
        _ if is_left_alone(before, request) || !matches!(request.subresource, "" | "ephemeralcontainers") => {
            after = before.clone()
        }
        Stage::Render => {}
        // A ReplicaSet that differs from its Deployment makes that create new ones without end.
        _ if controller_kind(before).is_some() => {
            if let Some(template) = template_path(before) {
                put(&mut after, template, before.pointer(template));
            }
        }
        _ => {}
    }
    Ok(after)
}

/// Why none of a change to `object` was [`permitted`].
pub(crate) fn why_unchanged(object: &Json, request: &Request) -> &'static str {
    if is_left_alone(object, request) {
        "no policy may change a mirror Pod or a terminating object"
    } else if request.stage == Stage::Delete || !request.subresource.is_empty() {
        "no policy may change the object of this request"
    } else {
        "no policy may change the pod template of an object that a controller owns"
    }
}

/// What may stay of all rules' changes to a stored object. Only their sum can be compared with what is stored.
pub(crate) fn storable(original: &Json, result: Json, request: &Request) -> Json {
    match (request.stage, request.old_object) {
        _ if result == *original => result,
        (Stage::Update, Some(stored)) if request.subresource == "ephemeralcontainers" => {
            immutable::only_new_debuggers(original, &result, stored)
        }
        (Stage::Create | Stage::Update, Some(stored)) => immutable::keep(original, result, stored),
        (Stage::Reconcile, _) => immutable::keep(original, result, original),
        _ => result,
    }
}

/// Whether a policy's failure must not hold up this request, as it would block the labelling or the removal of
/// something that already runs.
pub(crate) fn outlasts_failures(object: &Json, request: &Request) -> bool {
    let is_frozen = || matches!(object["kind"].str_or_empty(), "Pod" | "Job");
    request.stage == Stage::Update
        && request
            .old_object
            .is_some_and(|old| is_left_alone(old, request) || (is_frozen() && old["spec"] == object["spec"]))
}

fn is_left_alone(object: &Json, request: &Request) -> bool {
    let metadata = &object["metadata"];
    let is_mirror =
        object["kind"] == "Pod" && metadata["annotations"].get("kubernetes.io/config.mirror").is_some();
    // The API server clears the time of a new object, which any manifest may become.
    let is_new = matches!(request.stage, Stage::Render | Stage::Create) && request.old_object.is_none();
    is_mirror || !(is_new || metadata["deletionTimestamp"].is_null())
}

fn template_path(object: &Json) -> Option<&'static str> {
    let pod_spec =
        pod_spec_path(group_of(object["apiVersion"].str_or_empty()), object["kind"].str_or_empty())?;
    pod_spec.strip_suffix("/spec").filter(|template| !template.is_empty())
}
