//! Runs a module natively, for its unit tests.
//!
//! Matching is the host's job, so every rule of the stage is applied. `sartor test` runs the real thing.

use sartor_manifest::decode::decode;
use sartor_manifest::text::Document;
use sartor_manifest::workload::{group_of, pod_spec_path};

use crate::{Context, Json, Module, Setup, Stage, Stop};

/// The value of a YAML or JSON text.
///
/// # Panics
/// If the text is neither.
pub fn yaml(text: &str) -> Json {
    Document::parse_yaml(text).expect("valid YAML").value().clone()
}

/// A context for `object` at `stage`, in which lookups find `others`.
pub fn context(object: &Json, stage: Stage, others: Vec<Json>) -> Context {
    let pod_spec =
        pod_spec_path(group_of(object["apiVersion"].str_or_empty()), object["kind"].str_or_empty());
    Context {
        stage,
        old_object: None,
        namespace: object["metadata"]["namespace"].str_or_empty().into(),
        subresource: String::new(),
        user: None,
        client: String::new(),
        pod_specs: pod_spec.filter(|path| object.at(path).is_object()).map(Into::into).into_iter().collect(),
        warnings: Default::default(),
        others,
    }
}

/// What module `M` with these YAML `settings` makes of `object`. Invalid settings are a [`Stop::Error`].
pub fn evaluate<M: Module>(settings: &str, object: &Json, context: &Context) -> Result<Json, Stop> {
    let setup = Setup { target: None, stages: vec![context.stage], default_namespace: "default".into() };
    let rules = decode(&yaml(settings).text()).and_then(|settings| M::prepare(settings, &setup));
    let mut object = object.clone();
    for rule in rules.map_err(|invalid| invalid.to_string())? {
        if rule.stages.contains(&context.stage) {
            let plan = decode(&Json::encode(&rule.plan).text()).map_err(|invalid| invalid.to_string())?;
            M::evaluate(&plan, &mut object, context)?;
        }
    }
    Ok(object)
}

/// [`evaluate`] for an object in a YAML file.
pub fn render<M: Module>(settings: &str, object: &str) -> Result<Json, Stop> {
    let object = yaml(object);
    evaluate::<M>(settings, &object, &context(&object, Stage::Render, Vec::new()))
}
