//! What the fuzz targets share.

pub mod shell;

use sartor_manifest::Json;
use sartor_manifest::text::to_yaml;
use sartor_sdk::testing::{context, evaluate};
use sartor_sdk::{Module, Stage, Stop};
use serde_json::Value;

/// The texts of an input. The byte 0xff, which UTF-8 never has, stands between them.
pub fn fields(input: &[u8]) -> Option<Vec<&str>> {
    input.split(|byte| *byte == 0xff).map(|field| str::from_utf8(field).ok()).collect()
}

/// Rebuilds a value through the lazy accessors, so that the scanner is what is tested.
pub fn walk(json: &Json) -> Option<Value> {
    match json.as_str() {
        Some(text) => Some(text.into()),
        None if json.is_array() => json.items().iter().map(walk).collect(),
        None if json.is_object() => json.members().iter().map(|m| Some((m.key(), walk(&m.value)?))).collect(),
        None => serde_json::from_str(&json.text()).ok(),
    }
}

/// How many maps and lists lie within each other.
pub fn depth(json: &Json) -> usize {
    let children = json.items().iter().chain(json.members().iter().map(|member| &member.value));
    children.map(depth).max().unwrap_or(0) + usize::from(json.is_array() || json.is_object())
}

/// What module `M` makes of a Pod's only container.
pub fn render_container<M: Module>(settings: &Value, container: &Json) -> Result<Json, Stop> {
    let mut pod = Json::object([("apiVersion", "v1"), ("kind", "Pod")]);
    pod.child("spec").set("containers", vec![container.clone()]);
    let pod =
        evaluate::<M>(&to_yaml(&Json::encode(settings)), &pod, &context(&pod, Stage::Render, Vec::new()))?;
    Ok(pod["spec"]["containers"][0].clone())
}
