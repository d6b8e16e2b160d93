use fastrand::Rng;
use sartor_sdk::User;

use super::*;

const MEMBER: &str = "apps.openyurt.io/nodepool: north";
const SITE: &str = "labels: {site: north}, taints: [{effect: NoSchedule, value: 'true', key: edge}]";
const MEMBERSHIP_DENIAL: &str = "422 /metadata/labels/apps.openyurt.io~1nodepool";

fn joined(spec: &str) -> Json {
    at(Stage::Create, &node(MEMBER), vec![pool(spec)]).unwrap()
}

fn record(node: &Json) -> &str {
    node["metadata"]["annotations"][keys::RECORD].str_or_empty()
}

#[test]
fn a_member_gets_the_attributes_and_upstreams_record() {
    let member = joined(SITE);
    assert_eq!(member["metadata"]["labels"], yaml(&format!("{{{MEMBER}, site: north}}")));
    assert_eq!(member["spec"], yaml("taints: [{key: edge, value: 'true', effect: NoSchedule}]"));
    let expected =
        r#"{"labels":{"site":"north"},"taints":[{"key":"edge","value":"true","effect":"NoSchedule"}]}"#;
    assert_eq!(record(&member), expected);
    assert_eq!(
        record(&joined("annotations: {b: '<&', a: ''}")),
        r#"{"annotations":{"a":"","b":"\u003c\u0026"}}"#
    );
    assert_eq!(joined(""), node(MEMBER));
}

#[test]
fn the_older_label_fills_the_membership_and_host_networking_is_marked() {
    let desired = "apps.openyurt.io/desired-nodepool: north";
    let expected = node(&format!("{desired}, {MEMBER}, nodepool.openyurt.io/hostnetwork: 'true'"));
    assert_eq!(at(Stage::Create, &node(desired), vec![pool("hostNetwork: true")]).unwrap(), expected);
    let unmarking = run(&node(""), &updating(&expected, vec![]));
    assert_eq!(denial(unmarking), "422 /metadata/labels/nodepool.openyurt.io~1hostnetwork");
}

#[test]
fn drift_is_repaired() {
    let member = joined(SITE);
    let mut drifted = member.clone();
    drifted.child("metadata").child("labels").remove("site");
    drifted.child("spec").child("taints").items_mut()[0].set("value", "false");
    assert_eq!(run(&drifted, &updating(&member, vec![pool(SITE)])).unwrap(), member);
    drifted.child("spec").remove("taints");
    assert_eq!(at(Stage::Reconcile, &drifted, vec![pool(SITE)]).unwrap(), member);
}

#[test]
fn a_changed_pool_replaces_what_it_gave() {
    let changed = "labels: {zone: a}, taints: [{key: edge, value: far, effect: NoSchedule}]";
    assert_eq!(at(Stage::Reconcile, &joined(SITE), vec![pool(changed)]).unwrap(), joined(changed));
    assert_eq!(record(&at(Stage::Reconcile, &joined(SITE), vec![pool("")]).unwrap()), "{}");
}

#[test]
fn leaving_cleans_up_even_if_the_update_drops_the_record() {
    let mut leaving = joined(SITE);
    leaving.child("metadata").remove("annotations");
    leaving.child("metadata").child("labels").set(keys::MEMBERSHIP, "");
    let left = run(&leaving, &updating(&joined(SITE), vec![])).unwrap();
    assert_eq!(left, node("apps.openyurt.io/nodepool: ''"));
}

#[test]
fn a_corrupt_record_is_replaced() {
    let mut corrupt = node(MEMBER);
    corrupt.child("metadata").child("annotations").set(keys::RECORD, "{\"labels\":");
    let context = context(&corrupt, Stage::Reconcile, vec![pool(SITE)]);
    assert_eq!(run(&corrupt, &context).unwrap(), joined(SITE));
    assert!(context.warnings()[0].contains("is corrupt"));
}

#[test]
fn what_the_api_server_would_refuse_is_not_carried() {
    let member = joined("labels: {a: '-', openyurt.io/is-edge-worker: 'true'}, taints: [{key: a}]");
    assert_eq!(member["metadata"]["labels"], yaml(MEMBER));
    assert_eq!(member["spec"], yaml("{}"));
    assert_eq!(joined(&format!("annotations: {{a: {}}}", "x".repeat(200 << 10))), node(MEMBER));
}

#[test]
fn a_missing_pool_stops_only_a_node_that_joins_it() {
    let member = joined(SITE);
    assert_eq!(denial(at(Stage::Create, &member, vec![])), MEMBERSHIP_DENIAL);
    assert_eq!(denial(run(&member, &updating(&node(""), vec![]))), MEMBERSHIP_DENIAL);
    for context in [updating(&member, vec![]), context(&member, Stage::Reconcile, vec![])] {
        assert_eq!(run(&member, &context).unwrap(), member);
        assert_eq!(
            context.warnings(),
            [r#"the NodePool "north" does not exist; create it, or remove the label"#]
        );
    }
}

#[test]
fn membership_cannot_change_in_place() {
    let context = updating(&node("apps.openyurt.io/nodepool: south"), vec![pool("")]);
    assert_eq!(denial(run(&node(MEMBER), &context)), MEMBERSHIP_DENIAL);
}

#[test]
fn only_kubelets_and_the_conversion_controller_mark_edge_workers() {
    let edge = node("openyurt.io/is-edge-worker: 'true'");
    let by = |name: &str| {
        let mut context = updating(&node(""), vec![]);
        context.user = Some(User { name: name.into(), groups: vec![] });
        run(&edge, &context)
    };
    assert_eq!(denial(by("alice")), "422 /metadata/labels/openyurt.io~1is-edge-worker");
    assert_eq!(by("system:node:n1").unwrap(), edge);
    assert_eq!(by("system:serviceaccount:kube-system:yurt-node-conversion-controller").unwrap(), edge);
}

fn random_spec(rng: &mut Rng, value: &str) -> String {
    let mut some = |entry: &dyn Fn(&str) -> String| {
        ["a", "b", "c"].into_iter().filter(|_| rng.bool()).map(entry).collect::<Vec<_>>().join(", ")
    };
    let (labels, annotations) = (some(&|key| format!("{key}: {value}")), some(&|key| format!("{key}: '<'")));
    let taints = some(&|key| format!("{{key: {key}, value: {value}, effect: NoSchedule}}"));
    format!("labels: {{{labels}}}, annotations: {{{annotations}}}, taints: [{taints}]")
}

#[test]
fn joining_and_leaving_restores_the_node_and_twice_equals_once() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut original = node("own: label");
        let own_taints = pool(&random_spec(rng, "own"))["spec"]["taints"].items().to_vec();
        original.child("spec").set_list("taints", own_taints);

        let mut member = original.clone();
        member.child("metadata").child("labels").set(keys::MEMBERSHIP, "north");
        member = run(&member, &updating(&original, vec![pool(&random_spec(rng, "first"))])).unwrap();
        member = at(Stage::Reconcile, &member, vec![pool(&random_spec(rng, "second"))]).unwrap();

        let mut leaving = member.clone();
        leaving.child("metadata").child("labels").remove(keys::MEMBERSHIP);
        assert_eq!(run(&leaving, &updating(&member, vec![])).unwrap(), original, "seed {seed}");
    }
}
