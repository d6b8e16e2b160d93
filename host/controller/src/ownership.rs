//! Leaves alone the fields that someone owns through server-side apply. Taking one makes their next apply fail.

use sartor::Json;
use sartor::manifest::pointer;

use crate::Finding;

/// `wanted` without its changes to such fields, and a finding for each of those.
pub(crate) fn spare(stored: &Json, mut wanted: Json, findings: &mut Vec<Finding>) -> Json {
    for entry in
        stored["metadata"]["managedFields"].items().iter().filter(|entry| entry["operation"] == "Apply")
    {
        let mut report = |path: &str| {
            findings.push(Finding::Owned(pointer::dotted(path), entry["manager"].str_or_empty().into()))
        };
        wanted = within(stored, Some(&wanted), &entry["fieldsV1"], "", &mut report).unwrap_or(wanted);
    }
    wanted
}

/// What may stand in place of `stored`, of which `owned` marks the owned parts.
fn within(
    stored: &Json,
    wanted: Option<&Json>,
    owned: &Json,
    path: &str,
    report: &mut dyn FnMut(&str),
) -> Option<Json> {
    let parts = || owned.members().iter().filter(|part| part.key() != ".");
    // With no parts it is owned as one value, unless it is a map to which anyone may add.
    let is_whole = !owned.has_children() && (stored.has_children() || !stored.is_object());
    let mut result = match wanted {
        Some(wanted) if wanted == stored => return Some(wanted.clone()),
        Some(wanted) if !is_whole && wanted.type_name() == stored.type_name() => wanted.clone(),
        _ => {
            report(path);
            return Some(stored.clone());
        }
    };
    for part in parts() {
        let (form, key) = part.key().split_once(':').unwrap_or_default();
        if form == "f" {
            let kept = stored
                .get(key)
                .and_then(|own| within(own, result.get(key), &part.value, &pointer::join(path, key), report));
            kept.into_iter().for_each(|kept| result.set(key, kept));
            continue;
        }
        // An item of a list is named by its keys, or by its value.
        let Ok(name) = Json::parse(key) else { continue };
        let position = |list: &Json| list.items().iter().position(|item| item.includes(&name));
        match (position(stored), position(&result)) {
            (Some(at), Some(now)) => {
                let kept =
                    within(&stored[at], Some(&result[now]), &part.value, &format!("{path}/{at}"), report);
                result.items_mut()[now] = kept.unwrap_or_default();
            }
            (Some(at), None) => {
                report(&format!("{path}/{at}"));
                let items = result.items_mut();
                items.insert(at.min(items.len()), stored[at].clone());
            }
            (None, _) => {}
        }
    }
    Some(result)
}

#[cfg(test)]
mod tests {
    use sartor::manifest::text::Document;

    use super::*;

    #[test]
    fn only_what_an_apply_owns_is_spared() {
        let owned = r#"{'f:spec': {'f:atomic': {}, 'f:empty': {}, 'f:map': {'f:a': {}}, 'f:set': {'v:"x"': {}},
            'f:list': {'k:{"name":"a"}': {'.': {}, 'f:image': {}}, 'k:{"name":"b"}': {}}}}"#;
        let managers = format!(
            "[{{manager: helm, operation: Apply, fieldsV1: {owned}}}, {{operation: Update, fieldsV1: {{'f:spec': {{}}}}}}]"
        );
        let object = |spec: &str| {
            Document::parse_yaml(&format!("{{metadata: {{managedFields: {managers}}}, spec: {spec}}}"))
                .unwrap()
                .value()
                .clone()
        };
        let stored = object(
            "{atomic: [1], empty: {}, map: {a: 1, b: 1}, set: [x], list: [{name: a, image: old}, {name: b}]}",
        );
        let wanted = object(
            "{atomic: [1, 2], empty: {k: 2}, map: {b: 2}, set: [z, x], list: [{name: c}, {name: a, image: new, k: 2}]}",
        );
        let allowed = object(
            "{atomic: [1], empty: {k: 2}, map: {a: 1, b: 2}, set: [z, x], list: [{name: c}, {name: b}, {name: a, image: old, k: 2}]}",
        );
        let mut findings = Vec::new();
        assert_eq!(spare(&stored, wanted, &mut findings), allowed);
        let fields: Vec<String> =
            findings.iter().map(|finding| finding.to_string().split(' ').next().unwrap().into()).collect();
        assert_eq!(fields, ["spec.atomic", "spec.map.a", "spec.list[0].image", "spec.list[1]"]);
    }
}
