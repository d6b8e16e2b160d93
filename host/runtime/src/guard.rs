//! What no patch may do, whichever module made it.

use crate::{Json, Request, Stage};

const IDENTITY: [&str; 3] = ["/kind", "/metadata/name", "/metadata/namespace"];

/// The part of the change from `before` to `after` that may be made.
pub(crate) fn permitted(
    before: &Json,
    after: Json,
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
    let metadata = &before["metadata"];
    let is_mirror =
        before["kind"] == "Pod" && metadata["annotations"].get("kubernetes.io/config.mirror").is_some();
    let is_left_alone = is_mirror || !metadata["deletionTimestamp"].is_null();
    Ok(match request.stage {
        Stage::Read => after,
        Stage::Delete => before.clone(),
        _ if is_left_alone => before.clone(),
        _ => after,
    })
}
