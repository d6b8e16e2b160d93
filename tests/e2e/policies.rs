//! Matching, order, targets and variables.

use serde_json::{Value, json};

use crate::support::*;

fn marking(name: &str, rest: &str) -> String {
    policy(
        name,
        &format!(
            "module: overrides, settings: {{jsonpatch: [{{operator: add, path: /ran/-, value: {name}, createParents: true}}]}}, {rest}"
        ),
    )
}

fn object(version: &str, kind: &str, namespace: &str, name: &str, labels: Value) -> String {
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace, "labels": labels}}).to_string()
}

fn ran(policies: &str, arguments: &str, input: &str) -> Vec<Value> {
    values(&render(policies, arguments, input).passed()).iter().map(|object| object["ran"].clone()).collect()
}

#[test]
fn each_condition_narrows_and_exclude_vetoes() {
    let policies = [
        marking("a-kind", "match: {kinds: [apps/Deployment]}"),
        marking("b-glob", "match: {namespaces: ['team-*'], names: ['we?']}"),
        marking("c-regex", "match: {names: ['/^db-\\d+$/']}"),
        marking(
            "d-label",
            "match: {labelSelector: {matchExpressions: [{key: tier, operator: In, values: [1, 2]}]}}",
        ),
        marking("e-except", "exclude: {kinds: [Deployment], namespaces: [team-a]}"),
    ];
    let input = [
        object("apps/v1", "Deployment", "team-a", "web", json!({"tier": "2"})),
        object("other.test/v1", "Deployment", "", "db-12", json!({})),
        object("v1", "Node", "", "web", json!({"tier": "3"})),
    ];
    let expected =
        [json!(["a-kind", "b-glob", "d-label"]), json!(["c-regex", "e-except"]), json!(["e-except"])];
    assert_eq!(ran(&policies.concat(), "-n team-b", &input.concat()), expected);
}

#[test]
fn policies_run_by_order_then_name_and_match_the_result_so_far() {
    let label = policy(
        "label",
        "module: overrides, order: -1, settings: {labels: [{operator: set, value: {new: x}}]}",
    );
    let wants = "match: {labelSelector: {matchLabels: {new: x}}}";
    let policies = [
        marking("z", "order: -3"),
        marking("b", wants),
        marking("a", ""),
        marking("early", &format!("order: -2, {wants}")),
        label,
    ];
    assert_eq!(
        ran(&policies.concat(), "", &object("v1", "Pod", "", "a", json!({}))),
        [json!(["z", "a", "b"])]
    );
}

#[test]
fn audit_reports_and_changes_nothing() {
    let run = render(&mirror().replace("module:", "mode: audit, module:"), "", POD);
    assert_eq!(run.says(&["audit: would change spec.containers[0].image"]).passed(), POD);
}

#[test]
fn a_failing_policy_may_be_skipped_whole() {
    let broken = policy(
        "broken",
        "module: overrides, onError: skip, settings: {jsonpatch: [{path: /a, value: 1}, {path: /b/c}]}",
    );
    let run = render(&(broken + &mirror()), "", POD).says(&["policy broken: skipped: /b/c"]);
    assert_eq!(run.passed(), POD.replace("nginx", "m.test/library/nginx"));
}

#[test]
fn variables_keep_their_type_and_stay_text() {
    let value = "{whole: '${target.vars.list}', count: '${target.vars.count}', text: '${target.name}/${target.labels.a.b/c}:${target.vars.tag} ${HOME} ${target.x}', raw: '${target.vars.raw}'}";
    let policies = overrides(&format!("jsonpatch: [{{path: /ran, value: {value}}}]"))
        + &target("edge", "a.b/c: no", "list: [1, x], count: 3, tag: 1.10, raw: \"a\\nb: ${target.name}\"");
    let expected = json!({"whole": [1, "x"], "count": 4, "text": "edge/no:1.10 ${HOME} ${target.x}", "raw": "a\nb: ${target.name}"});
    assert_eq!(ran(&policies, "-o json --target edge --var count=4", POD), [expected]);
}

#[test]
fn an_undefined_variable_or_target_is_an_error_once_the_policy_applies() {
    let uses = overrides("mirrors: {docker.io: '${target.vars.mirror}'}");
    render(&uses, "--var miror=x", POD).fails(&["p.yaml:5", "no variable mirror; did you mean `miror`?"]);
    render(&uses, "", POD).fails(&["no target is given"]);
    let selective = uses.replace("module:", "match: {targets: {clusterSelector: {a: b}}}, module:");
    render(&selective, "", POD).fails(&["it selects targets, and none is given"]);
    assert_eq!(
        render(&selective, "--target-label a=c", POD).says(&["does not select the target"]).passed(),
        POD
    );
    render(&(uses + &target("edge-1", "", "")), "--target egde-1", POD).fails(&["did you mean `edge-1`?"]);
}

#[test]
fn a_target_may_be_a_file() {
    let uses = overrides("mirrors: {docker.io: '${target.vars.to}'}");
    let scratch = Scratch::with(&[("p.yaml", &uses), ("t.yaml", &target("a", "", "to: t.test"))]);
    assert!(scratch.sartor("render -p p.yaml --target t.yaml", POD).clean().contains("t.test/library/nginx"));
    scratch.write("t.yaml", "");
    scratch.sartor("render -p p.yaml --target t.yaml", POD).fails(&["t.yaml holds no target"]);
}

#[test]
fn text_that_looks_like_a_number_is_taken_as_typed() {
    let settings =
        "image: [{operations: [{imageComponent: Tag, value: 553640e6}]}], flags: [{set: {--mode: 0755}}],
        labels: [{operator: set, value: {version: 20230921.12345678, country: no}}]";
    let output = render(&overrides(settings), "", POD).clean();
    for line in [
        "image: nginx:553640e6\n",
        "- --mode=0755\n",
        "version: \"20230921.12345678\"\n",
        "country: \"no\"\n",
    ] {
        assert!(output.contains(line), "{output}");
    }
    render(&overrides("jsonpatch: [{path: /a, value: 553640e6}]"), "", POD)
        .fails(&["553640e6", "put it in quotes"]);
}

#[test]
fn pod_level_rules_reach_every_workload_and_container_list() {
    let spec = json!({"initContainers": [{"image": "a"}], "containers": [{"image": "a"}], "ephemeralContainers": [{"image": "a"}]});
    let template = json!({"template": {"spec": spec}});
    let mut objects = vec![
        json!({"apiVersion": "v1", "kind": "Pod", "spec": spec}),
        json!({"apiVersion": "v1", "kind": "PodTemplate", "template": {"spec": spec}}),
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"jobTemplate": {"spec": template}}}),
        json!({"apiVersion": "x.test/v1", "kind": "Custom", "spec": {"workers": [template]}}),
    ];
    let templated = "/ReplicationController apps/ReplicaSet apps/Deployment apps/StatefulSet apps/DaemonSet batch/Job apps.openyurt.io/YurtStaticSet";
    for (group, kind) in templated.split(' ').map(|kind| kind.split_once('/').unwrap()) {
        objects.push(json!({"apiVersion": format!("{group}/v1").trim_start_matches('/'), "kind": kind, "spec": template}));
    }
    let covered: String = objects.iter().map(Value::to_string).collect();
    let other = json!({"apiVersion": "batch.volcano.sh/v1", "kind": "Job", "spec": template}).to_string();
    let policy =
        mirror().replace("module:", "podSpecPaths: {Custom: ['/spec/workers/*/template/spec']}, module:");
    assert_eq!(
        render(&policy, "", &format!("{covered}{other}")).clean(),
        covered.replace("\"a\"", "\"m.test/library/a\"") + &other
    );
}

#[test]
fn mirror_pods_are_left_alone_and_a_terminating_object_only_where_it_is_stored() {
    let with = |metadata| POD.replace("spec:", &format!("  {metadata}\nspec:"));
    let mirrored = with("annotations: {kubernetes.io/config.mirror: x}");
    assert_eq!(
        render(&mirror(), "", &mirrored).says(&["no policy may change a mirror Pod"]).passed(),
        mirrored
    );

    // Applying this file would create a Pod that runs.
    let terminating = with("deletionTimestamp: '2024-01-01T00:00:00Z'");
    let scratch = Scratch::with(&[
        ("p.yaml", &overrides("labels: [{operator: set, value: {a: b}}]")),
        ("old.yaml", &terminating),
    ]);
    assert!(scratch.sartor("render -p p.yaml", &terminating).clean().contains("a: b"));
    let checked = scratch.sartor("check -p p.yaml --old old.yaml", &terminating);
    assert_eq!(checked.says(&["no policy may change", "a terminating object"]).passed(), "");
}

#[test]
fn a_policy_that_matched_nothing_says_why() {
    let in_shop = mirror().replace("module:", "match: {namespaces: [shop]}, module:");
    let input = format!("kind: Service\n---\n{POD}");
    render(&in_shop, "", &input)
        .says(&[
            "p.yaml:4: policy edit matched nothing: the nearest object is Pod web, but it names no namespace",
        ])
        .passed();
    render(&in_shop, "-n other --strict", &input).fails(&["its namespace is not shop"]);
    let typo = overrides("args: [{containerNames: [wbe], operator: append, value: [a]}]");
    render(&typo, "", POD).says(&["it has no container or field that the settings name"]).passed();
}

#[test]
fn a_list_that_a_variable_empties_selects_nothing() {
    let with = |field: &str| {
        mirror()
            .replace("module:", &format!("{field}: {{kinds: [Pod], names: '${{target.vars.n}}'}}, module:"))
    };
    assert_eq!(
        render(&with("match"), "--var n=[] --strict", POD)
            .says(&["note:", "is empty for this target"])
            .passed(),
        POD
    );
    assert_ne!(render(&with("exclude"), "--var n=[]", POD).clean(), POD);
}

#[test]
fn a_secrets_name_and_key_are_text_and_a_bare_no_is_questioned() {
    let output = render(
        &overrides(
            "envs: [{operator: set, value: [{name: A, valueFrom: {secretKeyRef: {name: 123, key: no, optional: true}}}]}]",
        ),
        "-o json",
        POD,
    );
    assert_eq!(
        values(&output.clean())[0]["spec"]["containers"][0]["env"][0]["valueFrom"]["secretKeyRef"],
        json!({"name": "123", "key": "no", "optional": true})
    );
    render(&overrides("jsonpatch: [{path: /a, value: no}]"), "", POD).fails(&["YAML reads no as false"]);
}
