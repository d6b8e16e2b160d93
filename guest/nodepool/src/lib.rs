//! Defaults and validates OpenYurt NodePools, and carries their labels, annotations and taints to member Nodes.

mod attributes;
mod faults;
mod keys;
mod node;
mod pool;
#[cfg(test)]
mod tests;

use sartor_sdk::{Context, Invalid, Json, Module, Rule, Selector, Setup, Stage, Stop};

struct NodePools;

sartor_sdk::export!(NodePools);

/// This module has no settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {}

impl Module for NodePools {
    const NAME: &str = "nodepool";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Settings = Settings;
    type Plan = ();

    fn prepare(_: Settings, _: &Setup) -> Result<Vec<Rule<()>>, Invalid> {
        use Stage::{Create, Delete, Reconcile, Render, Update};
        let rule = |kind: &str, stages: &[Stage], lookup: Option<&str>| Rule {
            stages: stages.to_vec(),
            lookups: lookup.into_iter().map(Into::into).collect(),
            ..Rule::new((), [Selector::kinds([kind])])
        };
        Ok(vec![
            rule(keys::POOL_KIND, &[Render, Create, Update], None),
            rule(keys::POOL_KIND, &[Delete], Some(keys::NODE_KIND)),
            rule(keys::NODE_KIND, &[Render, Create, Update, Reconcile], Some(keys::POOL_KIND)),
        ])
    }

    fn evaluate((): &(), object: &mut Json, context: &Context) -> Result<(), Stop> {
        if !context.subresource.is_empty() {
            Ok(())
        } else if object["kind"] == "Node" {
            node::admit(object, context)
        } else if context.stage == Stage::Delete {
            pool::refuse_if_in_use(object, context)
        } else {
            pool::admit(object, context)
        }
    }
}

/// Refuses an object with the status Invalid.
fn unprocessable(Invalid { path, message }: Invalid) -> Stop {
    Stop::Deny { field: path, message, code: 422 }
}
