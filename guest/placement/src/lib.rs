//! Narrows the nodes on which a workload may run, and says which of them it prefers.

mod affinity;
mod conflict;
mod pool;
#[cfg(test)]
mod properties;
mod settings;
#[cfg(test)]
mod tests;

use sartor_sdk::manifest::pointer;
use sartor_sdk::manifest::workload::{controller_kind, string_map};
use sartor_sdk::{Context, Invalid, Json, Module, Rule, Setup, Stage, Stop};

use conflict::Conflicts;
use settings::{OnConflict, Plan, Settings};

struct Placement;

sartor_sdk::export!(Placement);

impl Module for Placement {
    const NAME: &str = "placement";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Settings = Settings;
    type Plan = Plan;

    fn prepare(settings: Settings, _: &Setup) -> Result<Vec<Rule<Plan>>, Invalid> {
        let mut rule = Rule::for_pods(settings.plan()?);
        if rule.plan.node_pool.is_some() {
            rule.lookups.push(pool::KIND.into());
        }
        Ok(vec![rule])
    }

    fn evaluate(plan: &Plan, object: &mut Json, context: &Context) -> Result<(), Stop> {
        let is_pod = object["kind"] == "Pod";
        // Such a Pod is tied to one node already, and would stay Pending.
        if is_pod && controller_kind(object) == Some("DaemonSet") {
            return Ok(());
        }
        let conflicts = Conflicts::new(object, plan.on_conflict, context);
        // In a stored Pod, nodeName is the scheduler's choice rather than the author's.
        let is_scheduled = is_pod && !matches!(context.stage, Stage::Render | Stage::Create);

        context.each_pod_spec(object, |spec, path| {
            check_shapes(spec, path)?;
            select(spec, path, plan, &conflicts)?;
            if let Some(name) = &plan.node_name {
                pin(spec, path, name, &conflicts)?;
            }
            if let Err(too_many) = affinity::require(spec, &plan.required) {
                let field = format!("{path}{}", affinity::TERMS);
                conflicts.refuse(&field, spec.at(affinity::TERMS), too_many)?;
            }
            affinity::prefer(spec, &plan.preferred, plan.on_conflict == OnConflict::Overwrite);
            if let Some(name) = &plan.node_pool {
                match context.get(pool::KIND, "", name)? {
                    Some(pool) => pool::tolerate(spec, &pool, is_pod && context.stage != Stage::Render),
                    None if conflicts.is_frozen => context.warn(pool::missing(name)),
                    None => return Err(pool::missing(name).into()),
                }
            }
            if !is_scheduled && (!plan.node_selector.is_empty() || !plan.required.is_empty()) {
                warn_of_dead_ends(spec, plan, context);
            }
            Ok(())
        })
    }
}

/// Refuses fields of the wrong type, which an edit would silently replace.
fn check_shapes(spec: &Json, path: &str) -> Result<(), String> {
    const MAPS: [&str; 4] = ["/nodeSelector", "/affinity", "/affinity/nodeAffinity", affinity::REQUIRED];
    const LISTS: [&str; 3] = [affinity::TERMS, affinity::PREFERRED, "/tolerations"];
    let maps = MAPS.map(|field| (field, "a map"));
    for (field, wanted) in maps.into_iter().chain(LISTS.map(|field| (field, "a list"))) {
        let found = spec.at(field);
        if !found.is_null() && found.type_name() != wanted {
            return Err(format!("{path}{field} is {}; make it {wanted}", found.type_name()));
        }
    }
    Ok(())
}

fn select(spec: &mut Json, path: &str, plan: &Plan, conflicts: &Conflicts) -> Result<(), Stop> {
    let own = string_map(&spec["nodeSelector"]);
    for (key, wanted) in &plan.node_selector {
        let sets = match own.get(key) {
            None => true,
            Some(value) if value == wanted => false,
            Some(_) => {
                let field = pointer::join(&format!("{path}/nodeSelector"), key);
                conflicts.policy_wins(&field, &spec["nodeSelector"][key.as_str()], wanted)?
            }
        };
        if sets {
            spec.child("nodeSelector").set(key, wanted);
        }
    }
    Ok(())
}

fn pin(spec: &mut Json, path: &str, name: &str, conflicts: &Conflicts) -> Result<(), Stop> {
    let own = &spec["nodeName"];
    let is_free = own.is_null() || *own == "" || *own == name;
    if is_free || conflicts.policy_wins(&format!("{path}/nodeName"), own, name)? {
        spec.set("nodeName", name);
    }
    Ok(())
}

/// Tells of constraints that are valid, but may leave the Pod with nowhere to run.
fn warn_of_dead_ends(spec: &Json, plan: &Plan, context: &Context) {
    let pinned = spec["nodeName"].str_or_empty();
    if !pinned.is_empty() && plan.node_name.as_deref() != Some(pinned) {
        context.warn(format!(
            "nodeName {pinned:?} bypasses the scheduler, and the Pod fails unless that node meets the policy; \
             remove nodeName"
        ));
    }
    if affinity::is_unsatisfiable(spec) {
        context.warn("no node can meet both its nodeSelector and a required term; correct one of the two");
    }
}
