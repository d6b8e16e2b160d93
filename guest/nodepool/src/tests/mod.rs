mod nodes;
mod pools;

use sartor_sdk::testing::{context, yaml};

use super::*;

fn pool(spec: &str) -> Json {
    yaml(&format!(
        "{{apiVersion: apps.openyurt.io/v1beta2, kind: NodePool, metadata: {{name: north}}, spec: {{{spec}}}}}"
    ))
}

fn node(labels: &str) -> Json {
    yaml(&format!("{{apiVersion: v1, kind: Node, metadata: {{name: n1, labels: {{{labels}}}}}, spec: {{}}}}"))
}

fn updating(old: &Json, others: Vec<Json>) -> Context {
    let mut context = context(old, Stage::Update, others);
    context.old_object = Some(old.clone());
    context
}

/// The result, checked to be the same the second time.
fn run(object: &Json, context: &Context) -> Result<Json, Stop> {
    let mut once = object.clone();
    NodePools::evaluate(&(), &mut once, context)?;
    let mut twice = once.clone();
    NodePools::evaluate(&(), &mut twice, context).unwrap();
    assert_eq!(twice, once);
    Ok(once)
}

fn at(stage: Stage, object: &Json, others: Vec<Json>) -> Result<Json, Stop> {
    run(object, &context(object, stage, others))
}

/// A denial as `code field`.
fn denial(result: Result<Json, Stop>) -> String {
    match result {
        Err(Stop::Deny { field, code, .. }) => format!("{code} {field}"),
        other => panic!("not denied: {other:?}"),
    }
}
