//! Other projects' real manifests, if `SARTOR_CORPUS` names a folder of them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

pub fn corpus(part: &str) -> Option<Vec<(PathBuf, String)>> {
    let root = std::env::var_os("SARTOR_CORPUS").map(PathBuf::from).filter(|root| root.is_dir());
    let root = root.or_else(|| left_out("SARTOR_CORPUS names no folder"))?;
    let files = sartor::engine::Source::files_in(&root.join(part), &[]).into_iter().map(Result::unwrap);
    let files: Vec<_> = files.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect();
    assert!(!files.is_empty());
    Some(files)
}

fn job() -> String {
    std::fs::read_to_string(repository().join("bench/jobs/files.yaml")).unwrap()
}

#[test]
fn every_file_comes_out_identical_when_no_policy_matches() {
    let idle =
        policy("idle", "module: tolerations, match: {names: [nothing]}, settings: {notReadySeconds: 1}");
    for (path, text) in corpus("").unwrap_or_default() {
        assert!(render(&idle, "", &text).passed() == text, "{}", path.display());
    }
}

/// What the benchmark's job is meant to do, written without sartor.
fn intended(mut object: Value) -> Value {
    let kind = object["kind"].as_str().unwrap().to_owned();
    if kind == "Deployment" {
        object["metadata"]["labels"]["region"] = "beijing".into();
        for list in ["containers", "initContainers"].map(|list| format!("/spec/template/spec/{list}")) {
            for container in object.pointer_mut(&list).and_then(Value::as_array_mut).into_iter().flatten() {
                let image = container["image"].as_str().unwrap();
                let rest = image
                    .split_once('/')
                    .filter(|(host, _)| host.contains(['.', ':']))
                    .map_or(image, |(_, rest)| rest);
                container["image"] = format!("registry.example.com/{rest}").into();
            }
        }
    }
    let spec = match &*kind {
        "Pod" => &mut object["spec"],
        "Deployment" | "ReplicationController" | "YurtStaticSet" => &mut object["spec"]["template"]["spec"],
        _ => return object,
    };
    let mut list = spec["tolerations"].as_array().cloned().unwrap_or_default();
    for (key, seconds) in [("not-ready", 40), ("unreachable", 20)] {
        let key = format!("node.kubernetes.io/{key}");
        list.push(
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}),
        );
    }
    spec["tolerations"] = list.into();
    object
}

#[test]
fn kubectl_reads_exactly_the_intended_change_and_a_second_pass_changes_nothing() {
    let Some((kubectl, files)) = tool("kubectl").zip(corpus("")) else { return };
    let (mut before, mut after) = (String::new(), String::new());
    for (path, text) in files {
        let once = render(&job(), "", &text).passed();
        assert!(render(&job(), "", &once).passed() == once, "{}", path.display());
        let kept = |line: &&str| !line.contains("image:");
        let mut remaining = once.lines();
        assert!(
            text.lines().filter(kept).all(|line| remaining.any(|other| other == line)),
            "{}",
            path.display()
        );
        if once != text {
            before += &format!("---\n{text}\n");
            after += &format!("---\n{once}\n");
        }
    }
    let expected: Vec<Value> = kubectl_reads(&kubectl, &before).into_iter().map(intended).collect();
    let found = kubectl_reads(&kubectl, &after);
    assert!(found.len() == expected.len() && found.len() > 50);
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
}

#[test]
fn the_openyurt_chart_gets_a_new_address() {
    let Some(files) = corpus("openyurt/yurthub.yaml") else { return };
    let hub = policy(
        "hub",
        "module: server-address, match: {names: [yurt-hub]}, settings: {servers: ['https://edge.test:6443']}",
    );
    let (cloud, edge) = files[0].1.rsplit_once("https://192.0.2.11:6443").unwrap();
    assert_eq!(render(&hub, "", &files[0].1).clean(), format!("{cloud}https://edge.test:6443{edge}"));
}

#[test]
fn kube_prometheus_is_mirrored_whole() {
    let Some(files) = corpus("kube-prometheus") else { return };
    let folder = Path::new(&files[0].0).parent().unwrap();
    let policy = repository().join("policies/registry-mirror/policy.yaml");
    let scratch = Scratch::with(&[]);
    let output = Run::of(scratch.command(SARTOR).args(["render", "-p"]).arg(policy).arg(folder), "").clean();
    let (mirrored, others): (Vec<&str>, Vec<&str>) =
        output.lines().partition(|line| line.contains("mirror.example.com/"));
    assert_eq!(mirrored.len(), 15);
    let is_missed = |line: &&&str| {
        ["quay.io/", "registry.k8s.io/", "ghcr.io/", "image: grafana"].iter().any(|name| line.contains(name))
    };
    assert_eq!(others.iter().find(is_missed), None);
}
