use sartor_sdk::User;
use sartor_sdk::testing::{context, evaluate, yaml};

use super::*;

fn pool(spec: &str) -> Json {
    yaml(&format!(
        "{{apiVersion: apps.openyurt.io/v1beta2, kind: NodePool, metadata: {{name: north}}, spec: {{{spec}}}}}"
    ))
}

fn node(labels: &str) -> Json {
    yaml(&format!(
        "{{kind: Node, metadata: {{name: a, labels: {{own: x, {labels}}}}}, spec: {{taints: [{{key: own, effect: NoSchedule}}]}}}}"
    ))
}

const IN_NORTH: &str = "apps.openyurt.io/nodepool: north";

fn run(object: &Json, stage: Stage, old: Option<&Json>, others: &[Json]) -> Result<Json, Stop> {
    let mut context = context(object, stage, others.to_vec());
    context.old_object = old.cloned();
    context.user = Some(User { name: "admin".into(), groups: Vec::new() });
    let mut object = object.clone();
    NodePools::evaluate(
        if object["kind"] == "Node" { &Plan::Node } else { &Plan::Pool },
        &mut object,
        &context,
    )
    .map(|()| object)
}

fn denial(result: Result<Json, Stop>) -> String {
    match result {
        Err(Stop::Deny { field, code, .. }) => format!("{code} {field}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_new_pool_gets_its_defaults() {
    let created = run(
        &pool("leaderReplicas: -1, poolScopeMetadata: [{version: v1, resource: services}]"),
        Stage::Create,
        None,
        &[],
    )
    .unwrap();
    let scope = "[{version: v1, resource: services}, {group: discovery.k8s.io, version: v1, resource: endpointslices}]";
    assert_eq!(
        created["spec"],
        yaml(&format!(
            "{{type: Edge, leaderElectionStrategy: random, leaderReplicas: 1, poolScopeMetadata: {scope}}}"
        ))
    );
    assert_eq!(created["metadata"]["labels"], yaml("nodepool.openyurt.io/type: edge"));
    assert!(evaluate::<NodePools>("any: 1", &created, &context(&created, Stage::Create, vec![])).is_err());
}

#[test]
fn bad_values_are_refused_by_field() {
    for (spec, field) in [
        ("annotations: {'a b': x}, type: Fog", "annotations/a b"),
        ("type: edge", "type"),
        ("type: Cloud, hostNetwork: true", "hostNetwork"),
        ("leaderElectionStrategy: Mark", "leaderElectionStrategy"),
        ("labels: {a: 'b c'}", "labels/a"),
        ("labels: {a: 1}", "labels/a"),
        ("taints: [{key: a, effect: Never}]", "taints/0/effect"),
        ("taints: [{key: a, effect: NoExecute}, {key: a, value: b, effect: NoExecute}]", "taints/1"),
        ("poolScopeMetadata: x", "poolScopeMetadata"),
        ("enableLeaderElection: true, leaderElectionStrategy: mark", "leaderNodeLabelSelector"),
    ] {
        assert_eq!(denial(run(&pool(spec), Stage::Create, None, &[])), format!("422 /spec/{field}"));
    }
}

#[test]
fn an_update_keeps_three_fields_and_is_not_blamed_for_old_faults() {
    let with = |rest: &str| {
        pool(&format!("type: Edge, leaderElectionStrategy: random, labels: {{a: 'b c'}}, {rest}"))
    };
    let update = |rest| run(&with(rest), Stage::Update, Some(&with("")), &[]);
    for (rest, field) in [
        ("type: Cloud", "type"),
        ("hostNetwork: true", "hostNetwork"),
        ("interConnectivity: true", "interConnectivity"),
        ("leaderReplicas: -1", "leaderReplicas"),
    ] {
        assert_eq!(denial(update(rest)), format!("403 /spec/{field}"));
    }
    assert_eq!(
        update("hostNetwork: false, leaderReplicas: 3"),
        Ok(with("hostNetwork: false, leaderReplicas: 3"))
    );
}

#[test]
fn only_an_empty_pool_can_be_deleted() {
    assert_eq!(denial(run(&pool(""), Stage::Delete, None, &[node(IN_NORTH)])), "403 /metadata/name");
    assert!(run(&pool(""), Stage::Delete, None, &[node("")]).is_ok());
}

#[test]
fn a_member_gets_attributes_with_openyurts_record_and_drift_is_repaired() {
    let pools = [pool(
        "hostNetwork: true, taints: [{effect: NoSchedule, key: edge, value: 'true'}], labels: {site: north}",
    )];
    let member = run(&node("apps.openyurt.io/desired-nodepool: north"), Stage::Create, None, &pools).unwrap();
    let record =
        r#"{"labels":{"site":"north"},"taints":[{"key":"edge","value":"true","effect":"NoSchedule"}]}"#;
    assert_eq!(member["metadata"]["annotations"][attributes::RECORD], record);
    assert_eq!(
        [MEMBERSHIP, HOST_NETWORK, "site"].map(|key| member["metadata"]["labels"][key].str_or_empty()),
        ["north", "true", "north"]
    );

    let mut drifted = member.clone();
    drifted.child("metadata").child("labels").remove("site");
    drifted.child("metadata").child("annotations").set(attributes::RECORD, "{");
    drifted.child("spec").child("taints").items_mut().pop();
    assert_eq!(run(&drifted, Stage::Reconcile, None, &pools), Ok(member));
}

#[test]
fn membership_changes_follow_the_rules() {
    let update = |old: &str, new: &str| run(&node(new), Stage::Update, Some(&node(old)), &[pool("")]);
    let south = "apps.openyurt.io/nodepool: south";
    assert!(
        denial(update(south, IN_NORTH)).ends_with("nodepool")
            && denial(update("", south)).ends_with("nodepool")
    );
    assert!(denial(update("nodepool.openyurt.io/hostnetwork: 'true'", "")).ends_with("hostnetwork"));
    assert!(denial(update("", "openyurt.io/is-edge-worker: 'true'")).ends_with("is-edge-worker"));
    assert!([update("", IN_NORTH), update(IN_NORTH, ""), update(south, south)].iter().all(Result::is_ok));
}

#[test]
fn a_node_that_leaves_after_any_pool_edits_is_as_it_came() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut member = node(IN_NORTH);
        for _ in 0..3 {
            let mut some = |entry: fn(char, u8) -> String| {
                "abc"
                    .chars()
                    .filter_map(|key| rng.bool().then(|| entry(key, rng.u8(..2))))
                    .collect::<String>()
            };
            let (labels, annotations) =
                (some(|key, n| format!("{key}: v{n},")), some(|key, n| format!("{key}: w{n},")));
            let taints = some(|key, n| format!("{{key: {key}, value: v{n}, effect: NoExecute}},"));
            let pools =
                [pool(&format!("labels: {{{labels}}}, annotations: {{{annotations}}}, taints: [{taints}]"))];
            member = run(&member, Stage::Reconcile, None, &pools).unwrap();
            assert_eq!(
                member["metadata"]["labels"],
                node(&format!("{labels} {IN_NORTH}"))["metadata"]["labels"],
                "seed {seed}"
            );
            assert_eq!(
                member["spec"]["taints"].items().len(),
                1 + pools[0]["spec"]["taints"].items().len(),
                "seed {seed}"
            );
            assert_eq!(run(&member, Stage::Reconcile, None, &pools).as_ref(), Ok(&member), "seed {seed}");
        }
        member.child("metadata").child("labels").remove(MEMBERSHIP);
        assert_eq!(run(&member, Stage::Reconcile, None, &[]), Ok(node("")), "seed {seed}");
    }
}
