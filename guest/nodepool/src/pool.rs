//! What may be created, changed and deleted of a NodePool.

use sartor_sdk::manifest::decode::each;
use sartor_sdk::manifest::selector::Requirement;
use sartor_sdk::manifest::toleration::Taint;
use sartor_sdk::manifest::{names, pointer};
use sartor_sdk::{Context, Invalid, Json, Stage, Stop};

use crate::attributes::{RECORD, is_same_taint};
use crate::{HOST_NETWORK, MEMBERSHIP, NODE_KIND, defaults};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const MEMBERS_NAMED: u32 = 3;

pub fn evaluate(pool: &mut Json, context: &Context) -> Result<(), Stop> {
    let denial = |code| move |fault: Invalid| Stop::Deny { field: fault.path, message: fault.message, code };
    match (context.stage, &context.old_object) {
        (Stage::Delete, _) => check_empty(pool, context),
        (Stage::Update, Some(old)) => {
            // A fault that is stored already must not block other edits, such as that of a finalizer.
            let is_new = |fault: &Invalid| !faults(old).contains(fault);
            faults(pool)
                .into_iter()
                .find(is_new)
                .or_else(|| changed_immutable(pool, old))
                .map(denial(403))
                .map_or(Ok(()), Err)
        }
        _ => {
            check_shapes(pool).map_err(denial(422))?;
            defaults::apply(pool);
            if context.stage == Stage::Create {
                pool.remove("status");
            }
            faults(pool).into_iter().next().map(denial(422)).map_or(Ok(()), Err)
        }
    }
}

pub fn is_current_version(pool: &Json) -> bool {
    !["/v1alpha1", "/v1beta1"].iter().any(|older| pool["apiVersion"].str_or_empty().ends_with(older))
}

pub fn has_host_network(pool: &Json) -> bool {
    pool["spec"]["hostNetwork"].as_bool() == Some(true)
        || (!is_current_version(pool) && pool["metadata"]["annotations"][HOST_NETWORK] == "true")
}

fn require(holds: bool, field: &str, message: impl FnOnce() -> String) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(format!("/spec/{field}"), message())) }
}

/// Every rule that `pool` breaks: first OpenYurt's, in its order, and then what it lets through.
fn faults(pool: &Json) -> Vec<Invalid> {
    let spec = &pool["spec"];
    let (kind, strategy, replicas) =
        (&spec["type"], &spec["leaderElectionStrategy"], &spec["leaderReplicas"]);
    let annotation_bytes = || {
        spec["annotations"]
            .members()
            .iter()
            .map(|entry| entry.key().len() + entry.value.str_or_empty().len())
            .sum::<usize>()
    };
    let elects_marked = spec["enableLeaderElection"].as_bool() == Some(true) && *strategy == "mark";
    let checks = [
        check_shapes(pool),
        check_map(spec, "annotations", |key, _| names::check_annotation_key(key)),
        require(annotation_bytes() <= MAX_ANNOTATION_BYTES, "annotations", || {
            "they are over 256 KiB; shorten them".into()
        }),
        require(*kind == "Edge" || *kind == "Cloud", "type", || {
            format!("{kind} is no type; use Edge or Cloud")
        }),
        require(*kind != "Cloud" || !has_host_network(pool), "hostNetwork", || {
            "true is not for a Cloud pool; drop it, or use type Edge".into()
        }),
        require(
            !is_current_version(pool) || *strategy == "random" || *strategy == "mark",
            "leaderElectionStrategy",
            || format!("{strategy} is no strategy; use random or mark"),
        ),
        check_map(spec, "labels", |key, value| {
            names::check_key(key).and_then(|()| names::check_value(value))
        }),
        check_own_keys(pool),
        check_taints(spec["taints"].items()),
        require(
            replicas.is_null() || replicas.as_i64().is_some_and(|count| count >= 0),
            "leaderReplicas",
            || format!("{replicas} is no count; use 1 or more"),
        ),
        check_map(spec, "leaderNodeLabelSelector", |key, value| {
            names::check_key(key).and_then(|()| names::check_value(value))
        }),
        require(
            !elects_marked || spec["leaderNodeLabelSelector"].has_children(),
            "leaderNodeLabelSelector",
            || "the strategy mark needs it; give the labels of the nodes that may lead".into(),
        ),
    ];
    checks.into_iter().filter_map(Result::err).collect()
}

fn check_shapes(pool: &Json) -> Result<(), Invalid> {
    let shapes = [
        ("a map", &["/spec", "/spec/labels", "/spec/annotations", "/spec/leaderNodeLabelSelector"][..]),
        ("a list", &["/spec/taints", "/spec/poolScopeMetadata"]),
        ("a boolean", &["/spec/hostNetwork", "/spec/interConnectivity", "/spec/enableLeaderElection"]),
    ];
    let mut fields = shapes
        .iter()
        .flat_map(|(wanted, paths)| paths.iter().map(move |path| (*path, *wanted, pool.at(path))));
    match fields.find(|(_, wanted, found)| !found.is_null() && found.type_name() != *wanted) {
        Some((path, wanted, found)) => {
            Err(Invalid::new(path, format!("it is {}; make it {wanted}", found.type_name())))
        }
        None => Ok(()),
    }
}

fn check_map(spec: &Json, field: &str, check: fn(&str, &str) -> Result<(), String>) -> Result<(), Invalid> {
    spec[field].members().iter().try_for_each(|entry| {
        let value =
            entry.value.as_str().ok_or_else(|| format!("{} is no string; put it in quotes", entry.value));
        value
            .and_then(|value| check(entry.key(), value))
            .map_err(|why| Invalid::new(pointer::join(&format!("/spec/{field}"), entry.key()), why))
    })
}

/// A pool must not write what decides membership, or the record of what it wrote.
fn check_own_keys(pool: &Json) -> Result<(), Invalid> {
    let named = &pool["spec"]["labels"][MEMBERSHIP];
    require(named.is_null() || *named == pool["metadata"]["name"], "labels", || {
        format!("{MEMBERSHIP}: {named} would move the members away; drop it")
    })?;
    require(pool["spec"]["annotations"].get(RECORD).is_none(), "annotations", || {
        format!("{RECORD} is kept by the controller; drop it")
    })
}

fn check_taints(taints: &[Json]) -> Result<(), Invalid> {
    each("/spec/taints", taints.iter().enumerate(), |(at, entry)| {
        let taint = Taint::of(entry);
        taint.check()?;
        if taint.key.is_empty() || taint.effect.is_empty() {
            Err(Invalid::new("", format!("{entry} is incomplete; give a key and an effect")))
        } else if !entry["value"].is_null() && entry["value"].as_str().is_none() {
            Err(Invalid::new("/value", format!("{} is no string; put it in quotes", entry["value"])))
        } else if taints[..at].iter().any(|earlier| is_same_taint(earlier, entry)) {
            Err(Invalid::new("", format!("{taint} repeats a key and effect; keep one")))
        } else {
            Ok(())
        }
    })
    .map(drop)
}

fn changed_immutable(pool: &Json, old: &Json) -> Option<Invalid> {
    let fields = |pool: &Json| -> [Json; 3] {
        let spec = &pool["spec"];
        // A manifest that was never stored lacks the default.
        let kind = spec["type"].as_str().filter(|kind| !kind.is_empty()).unwrap_or("Edge");
        [
            kind.into(),
            has_host_network(pool).into(),
            (spec["interConnectivity"].as_bool() == Some(true)).into(),
        ]
    };
    let mut all = ["type", "hostNetwork", "interConnectivity"].into_iter().zip(fields(old)).zip(fields(pool));
    let ((field, was), now) = all.find(|((_, was), now)| was != now)?;
    Some(Invalid::new(
        format!("/spec/{field}"),
        format!(
            "it is immutable, and cannot change from {was} to {now}; create a new pool and move the nodes"
        ),
    ))
}

fn check_empty(pool: &Json, context: &Context) -> Result<(), Stop> {
    let name = pool["metadata"]["name"].str_or_empty();
    let members = context.find(NODE_KIND, "", &[Requirement::equals(MEMBERSHIP, name)], MEMBERS_NAMED)?;
    if members.is_empty() {
        return Ok(());
    }
    let names: Vec<&str> = members.iter().map(|node| node["metadata"]["name"].str_or_empty()).collect();
    Err(Stop::deny(
        "/metadata/name",
        format!(
            "{name} still has nodes, such as {}; remove their label {MEMBERSHIP} first",
            names.join(", ")
        ),
    ))
}
