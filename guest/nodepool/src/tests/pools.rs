use super::*;

const STORED: &str = "type: Edge, leaderElectionStrategy: random";

#[test]
fn defaults_are_set_and_status_is_cleared_only_at_create() {
    let mut given = pool("leaderReplicas: -2, poolScopeMetadata: [{version: v1, resource: services}]");
    given.set("status", yaml("readyNodeNum: 3"));
    let mut expected = pool(&format!(
        "{STORED}, leaderReplicas: 1, poolScopeMetadata: [{{version: v1, resource: services}},
            {{group: discovery.k8s.io, version: v1, resource: endpointslices}}]"
    ));
    expected.child("metadata").set("labels", yaml("nodepool.openyurt.io/type: edge"));
    assert_eq!(at(Stage::Create, &given, vec![]).unwrap(), expected);
    expected.set("status", given["status"].clone());
    assert_eq!(at(Stage::Render, &given, vec![]).unwrap(), expected);
}

#[test]
fn the_first_fault_is_reported() {
    for (spec, field) in [
        ("type: Fog, annotations: {'a b': c}", "annotations/a b"),
        (&format!("annotations: {{a: {}}}", "x".repeat(256 << 10)), "annotations"),
        ("type: edge, leaderElectionStrategy: x", "type"),
        ("type: Cloud, hostNetwork: true, leaderElectionStrategy: x", "hostNetwork"),
        ("leaderElectionStrategy: Mark, labels: {a: '-'}", "leaderElectionStrategy"),
        ("labels: {a: '-'}", "labels/a"),
        ("labels: {a: true}", "labels/a"),
        ("labels: {apps.openyurt.io/nodepool: south}", "labels/apps.openyurt.io~1nodepool"),
        ("taints: [{key: a}]", "taints/0/effect"),
        ("taints: [{key: a, effect: NoExecute}, {key: a, value: b, effect: NoExecute}]", "taints/1"),
        ("leaderElectionStrategy: mark", "leaderNodeLabelSelector"),
        ("leaderReplicas: 1.5", "leaderReplicas"),
        ("hostNetwork: 'true'", "hostNetwork"),
    ] {
        assert_eq!(denial(at(Stage::Create, &pool(spec), vec![])), format!("422 /spec/{field}"));
    }
}

#[test]
fn an_update_keeps_immutable_fields_and_gets_no_defaults() {
    let mut context = updating(&pool(STORED), vec![]);
    for (spec, field) in [
        ("type: Cloud, leaderElectionStrategy: random, interConnectivity: true", "type"),
        (&format!("{STORED}, hostNetwork: true, interConnectivity: true"), "hostNetwork"),
        (&format!("{STORED}, interConnectivity: true"), "interConnectivity"),
        (&format!("{STORED}, leaderReplicas: -1"), "leaderReplicas"),
        ("type: Edge", "leaderElectionStrategy"),
    ] {
        assert_eq!(denial(run(&pool(spec), &context)), format!("403 /spec/{field}"));
    }
    let same = pool(&format!("{STORED}, hostNetwork: false"));
    assert_eq!(run(&same, &context).unwrap(), same);
    context.subresource = "status".into();
    assert_eq!(run(&pool("type: Fog"), &context).unwrap(), pool("type: Fog"));
}

#[test]
fn a_stored_fault_blocks_only_the_updates_that_touch_it() {
    let faulty = "type: Fog, leaderElectionStrategy: mark, labels: {a: '-'}";
    let context = updating(&pool(faulty), vec![]);
    assert_eq!(run(&pool(faulty), &context).unwrap(), pool(faulty));
    assert_eq!(denial(run(&pool(&faulty.replace("'-'", "'-', b: '-'")), &context)), "403 /spec/labels/b");
    let electing = pool(&format!("{faulty}, enableLeaderElection: true"));
    assert_eq!(denial(run(&electing, &context)), "403 /spec/enableLeaderElection");
}

#[test]
fn an_older_version_gets_only_the_fields_that_it_has() {
    let mut older = pool("");
    older.set("apiVersion", "apps.openyurt.io/v1beta1");
    assert_eq!(at(Stage::Render, &older, vec![]).unwrap()["spec"], yaml("type: Edge"));
    older.child("spec").set("type", "Cloud");
    older.child("metadata").child("annotations").set(keys::HOST_NETWORK, "true");
    let expected = "422 /metadata/annotations/nodepool.openyurt.io~1hostnetwork";
    assert_eq!(denial(at(Stage::Render, &older, vec![])), expected);
}

#[test]
fn a_pool_with_members_cannot_be_deleted() {
    let member_of = |name| vec![node(&format!("apps.openyurt.io/nodepool: {name}"))];
    let message =
        r#""north" still has Nodes (n1); remove the label apps.openyurt.io/nodepool from them first"#;
    assert_eq!(at(Stage::Delete, &pool(""), member_of("north")), Err(Stop::deny("/metadata/name", message)));
    assert_eq!(at(Stage::Delete, &pool(""), member_of("south")), Ok(pool("")));
}
