use sartor_manifest::text::Document;

use super::*;

fn yaml(text: &str) -> Json {
    Document::parse_yaml(text).unwrap().value().clone()
}

fn placed(kind: &str, spec: &str) -> Json {
    let nodes = "[{metadata: {name: plain}}, {metadata: {name: cordoned}, spec: {unschedulable: true}},
        {metadata: {name: gpu}, spec: {taints: [{key: gpu, effect: NoExecute}]}}]";
    let (nodes, workload) =
        (Nodes::new(yaml(nodes).items()).unwrap(), yaml(&format!("{{kind: {kind}, spec: {{{spec}}}}}")));
    Json::parse(&place(&nodes, &workload, "/spec", &Options { grace_period_seconds: 50 }).unwrap().to_json())
        .unwrap()
}

#[test]
fn each_node_that_is_ruled_out_has_its_reason() {
    let expected = "[{reason: 'taint gpu:NoExecute is not tolerated', nodes: [gpu]}, {reason: it is cordoned, nodes: [cordoned]}]";
    assert_eq!(placed("Pod", "")["ruledOut"], yaml(expected));
}

#[test]
fn a_node_name_or_a_daemon_set_passes_a_cordon_but_not_no_execute() {
    assert_eq!(placed("Pod", "nodeName: cordoned")["feasible"], yaml("[cordoned]"));
    assert_eq!(placed("Pod", "nodeName: gpu")["feasible"], yaml("[]"));
    assert_eq!(placed("DaemonSet", "")["best"], yaml("[cordoned, plain]"));
}

#[test]
fn the_first_matching_toleration_sets_the_eviction_time() {
    let timed = |seconds| {
        format!(
            "{{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: {seconds}}}"
        )
    };
    for (kind, tolerations, expected) in [
        ("Pod", String::new(), "350"),
        ("Pod", format!("{}, {}", timed(15), timed(5)), "65"),
        ("Pod", format!("{{operator: Exists}}, {}", timed(5)), "null"),
        ("Pod", "{key: node.kubernetes.io/unreachable, value: x}".into(), "50"),
        ("DaemonSet", timed(5), "null"),
    ] {
        assert_eq!(
            placed(kind, &format!("tolerations: [{tolerations}]"))["eviction"]["unreachable"]["evictedAt"]
                .to_string(),
            expected
        );
    }
}
