//! Cases whose expected values come from the real KubeAdmiral, Karmada and API server.

use serde_json::{Value, json};

use crate::support::*;

fn check_overrides(file: &str, cluster_version: &str, cluster_kind: &str) {
    for case in cases(file) {
        let (name, cluster) = (&case["name"], &case["cluster"]);
        let cluster_document = json!({
            "apiVersion": cluster_version,
            "kind": cluster_kind,
            "metadata": {"name": cluster["name"], "labels": cluster["labels"]},
            "spec": {"provider": cluster["provider"], "region": cluster["region"], "zones": cluster["zones"]},
        });
        let documents = case["policies"].as_array().unwrap().iter().chain([&cluster_document]);
        let policies: String = documents.map(|document| format!("{document}\n")).collect();
        let arguments = format!("-o json --target {}", cluster["name"].as_str().unwrap());
        let as_yaml = sartor::manifest::text::to_yaml(&sartor::Json::encode(&case["input"]));
        for input in [case["input"].to_string(), as_yaml] {
            let run = render(&policies, &arguments, &input);
            if case["error"] == true {
                assert_eq!((run.code, &*run.stdout), (2, ""), "{name}");
                assert!(!run.stderr.contains("the module crashed"), "{name}: {}", run.stderr);
            } else {
                assert_eq!(values(&run.stdout), [case["expected"].clone()], "{name}: {}", run.stderr);
            }
        }
    }
}

#[test]
fn kubeadmiral_policies_give_upstreams_results() {
    check_overrides("kubeadmiral.jsonl", "core.kubeadmiral.io/v1alpha1", "FederatedCluster");
}

#[test]
fn karmada_policies_give_upstreams_results() {
    check_overrides("karmada.jsonl", "cluster.karmada.io/v1alpha1", "Cluster");
}

#[test]
fn eviction_times_are_those_that_the_api_server_would_give() {
    for case in cases("tolerations.jsonl") {
        let times = format!(
            "notReadySeconds: {}, unreachableSeconds: {}",
            case["notReadySeconds"], case["unreachableSeconds"]
        );
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"tolerations": case["tolerations"]}});
        let output = render(
            &policy("times", &format!("module: tolerations, settings: {{{times}}}")),
            "",
            &pod.to_string(),
        );
        let mut result = values(&output.passed()).remove(0)["spec"]["tolerations"].take();
        for entry in result.as_array_mut().unwrap() {
            entry.as_object_mut().unwrap().retain(|_, value| value != "");
        }
        assert_eq!(result, case["expected"], "{}", case["name"]);
    }
}

fn foreign(group: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: {group}/v1alpha1, kind: ClusterOverridePolicy, metadata: {{name: p}}, spec: {{overrideRules: [{spec}]}}}}"
    )
}

#[test]
fn documented_kubeadmiral_spellings_load_where_they_are_unambiguous() {
    let pod = POD.replace(
        "  name: web\nspec",
        "  name: web\n  labels: {kubeadmiral.io/cluster-override-policy-name: p}\nspec",
    );
    let rule = |containers: &str| {
        let term = "{matchExpressions: [{key: region, operator: In, values: [north]}]}";
        let args = format!("[{{{containers} operator: append, value: [-v]}}]");
        foreign(
            "core.kubeadmiral.io",
            &format!("{{targetClusters: {{clusterAffinity: {term}}}, overriders: {{args: {args}}}}}"),
        )
    };
    let output = render(&rule("containerNames: [web],"), "--target-label region=north", &pod).clean();
    assert_eq!(output, format!("{pod}      args:\n        - -v\n"));
    render(&rule(""), "--target-label region=north", &pod).fails(&["missing field `containerName`"]);
    render(&rule("containerName: web,"), "", &pod).fails(&["no target is given"]);
}

#[test]
fn karmada_writes_embedded_yaml_as_kubernetes_own_library_does() {
    let Some(kubectl) = tool("kubectl") else { return };
    let long = "word ".repeat(40);
    let strings = [
        "plain",
        "",
        "yes",
        "0644",
        "1:30",
        "2024-01-02",
        "a: b",
        " lead",
        "it's #1",
        "- x",
        "-x",
        "tab\there",
        "é😀",
        "{{ a }}",
        "one\ntwo\n",
        "no end\nx",
        "kept\n\n",
        " in\ndent",
        "trail \nx",
        &long,
        long.trim(),
        &format!("\t{long} x"),
    ];
    let document = json!({
        "apiVersion": "a.test/v1", "kind": "Sample", "metadata": {"name": "n"}, "strings": strings,
        "x10": {"B": 1.5, "a": [[1, [2]], {"k": null, "l": []}], "_": {}, "on": true}, "x9": 1e-7, "x09": 2_500_000.5,
    });
    let scratch = Scratch::with(&[]);
    let arguments = ["patch", "--local", "-f", "-", "--type=merge", "-p", r#"{"new":1}"#, "-o", "yaml"];
    let expected = Run::of(scratch.command(kubectl).args(arguments), &document.to_string()).passed();

    let rule = "{overriders: {fieldOverrider: [{fieldPath: /data/a, yaml: [{subPath: /new, operator: add, value: 1}]}]}}";
    let input = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": document.to_string()}});
    let output: Vec<Value> =
        values(&render(&foreign("policy.karmada.io", rule), "", &input.to_string()).clean());
    assert_eq!(output[0]["data"]["a"].as_str().unwrap(), expected);
}
