//! Defaults and validates OpenYurt NodePools, and carries their attributes to their Nodes.

mod attributes;
mod defaults;
mod node;
mod pool;
#[cfg(test)]
mod tests;

use sartor_sdk::{Context, Invalid, Json, Module, Rule, Selector, Setup, Stage, Stop};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const POOL_KIND: &str = "apps.openyurt.io/NodePool";
const NODE_KIND: &str = "/Node";
/// The label by which a Node belongs to a pool.
const MEMBERSHIP: &str = "apps.openyurt.io/nodepool";
/// On a Node a label; on a pool of an older version, an annotation.
const HOST_NETWORK: &str = "nodepool.openyurt.io/hostnetwork";

struct NodePools;

sartor_sdk::export!(NodePools);

/// The module has no settings.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {}

#[derive(Deserialize, Serialize)]
enum Plan {
    Pool,
    Node,
}

impl Module for NodePools {
    const NAME: &str = "nodepool";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Settings = Settings;
    type Plan = Plan;

    fn prepare(_: Settings, _: &Setup) -> Result<Vec<Rule<Plan>>, Invalid> {
        let rule = |plan, kind, looks_up: &str, last_stage| Rule {
            stages: vec![Stage::Render, Stage::Create, Stage::Update, last_stage],
            lookups: vec![looks_up.into()],
            ..Rule::new(plan, [Selector::kinds([kind])])
        };
        Ok(vec![
            rule(Plan::Pool, POOL_KIND, NODE_KIND, Stage::Delete),
            rule(Plan::Node, NODE_KIND, POOL_KIND, Stage::Reconcile),
        ])
    }

    fn evaluate(plan: &Plan, object: &mut Json, context: &Context) -> Result<(), Stop> {
        match plan {
            _ if !context.subresource.is_empty() => Ok(()),
            Plan::Pool => pool::evaluate(object, context),
            Plan::Node => node::evaluate(object, context),
        }
    }
}
