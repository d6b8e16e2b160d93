//! `sartor schema`.

use anyhow::Result;
use sartor::engine::{API_VERSION, BUNDLED, Json, Runtime, policy_schema};
use sartor::manifest::text::to_pretty_json;

/// A schema that checks Policies and Targets, and lets other documents pass.
pub fn text() -> Result<String> {
    let runtime = Runtime::new(Default::default())?;
    let (mut policy, target) = policy_schema();
    let mut by_module = Vec::new();
    for bundled in BUNDLED {
        let settings = runtime.bundled(bundled).map_err(anyhow::Error::msg)?.settings_schema.clone();
        by_module.push(when([("module", bundled.name)], properties([("settings", lenient(&settings))])));
    }
    policy.child("properties").child("spec").set("allOf", by_module);
    let kinds = [("Policy", policy), ("Target", target)].map(|(kind, mut schema)| {
        schema.remove("$schema");
        let labels = schema.pointer_mut("/properties/metadata/properties/labels");
        labels.into_iter().for_each(|labels| *labels = lenient(labels));
        when([("apiVersion", API_VERSION), ("kind", kind)], schema)
    });
    let mut schema = Json::object([
        ("$schema", "http://json-schema.org/draft-07/schema#"),
        ("title", "sartor policy files"),
    ]);
    schema.set("allOf", kinds.to_vec());
    Ok(to_pretty_json(&schema) + "\n")
}

fn properties<const N: usize>(schemas: [(&str, Json); N]) -> Json {
    Json::object([("properties", Json::object(schemas))])
}

fn when<const N: usize>(fields: [(&str, &str); N], then: Json) -> Json {
    let mut condition = properties(fields.map(|(key, value)| (key, Json::object([("const", value)]))));
    condition.set("required", fields.iter().map(|(key, _)| *key).collect::<Json>());
    Json::object([("if", condition), ("then", then)])
}

/// What loading allows beyond a module's schema: a variable or null for any value, and any scalar for text.
fn lenient(schema: &Json) -> Json {
    let mut own = schema.clone();
    if !own.is_object() {
        return own;
    }
    own.remove("$schema");
    let inner = ["/properties/*", "/additionalProperties", "/items", "/anyOf/*"];
    for path in inner.iter().flat_map(|pattern| sartor::manifest::pointer::expand(schema, pattern)) {
        own.pointer_mut(&path).into_iter().for_each(|inner| *inner = lenient(inner));
    }
    if (own["type"] == "string" || own["type"][0] == "string") && own.get("enum").is_none() {
        own.set("type", ["string", "number", "boolean", "null"].into_iter().collect::<Json>());
        return own;
    }
    let mut reference = Json::object([("pattern", r"\$\{target\.")]);
    reference.set("type", ["string", "null"].into_iter().collect::<Json>());
    let description = own.remove("description").map(|text| ("description", text));
    Json::object(description.into_iter().chain([("anyOf", vec![own, reference].into())]))
}
